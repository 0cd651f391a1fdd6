//! Each workload as a call of burn's public API, on random inputs that stay on the GPU.

use burn::nn::RmsNormConfig;
use burn::tensor::ops::{AttentionModuleOptions, ConvOptions};
use burn::tensor::quantization::{QuantScheme, QuantValue, ScaleDtype};
use burn::tensor::{DType, Device, Distribution, Int, Tensor, TensorData, activation, module};

use crate::Result;
use crate::workloads::Workload;

const CHAIN_OPS: usize = 1000;

/// A result of any rank and kind.
pub trait Output {
    /// Reads one element back, which surfaces a kernel that failed to compile or launch.
    fn read_one(&self) -> Result<()>;
}

macro_rules! impl_output {
    ($($tensor:ty),*) => {$(
        impl<const D: usize> Output for $tensor {
            fn read_one(&self) -> Result<()> {
                // Without the sync, fusion could compute that element alone.
                self.device().sync()?;
                self.clone().slice([(); D].map(|()| 0..1)).try_into_data()?;
                Ok(())
            }
        }
    )*};
}
impl_output!(Tensor<D>, Tensor<D, Int>);

impl<A: Output, B: Output> Output for (A, B) {
    fn read_one(&self) -> Result<()> {
        self.0.read_one().and(self.1.read_one())
    }
}

pub struct Job {
    pub call: Box<dyn Fn() -> Box<dyn Output>>,
    /// How many ops a call's time is divided among.
    pub ops: usize,
    /// Where the call differs from the ONNX op.
    pub note: Option<&'static str>,
}

impl Job {
    fn new<T: Output + 'static>(call: impl Fn() -> T + 'static) -> Self {
        Self { call: Box::new(move || Box::new(call())), ops: 1, note: None }
    }

    /// A job on clones of `inputs`, which also keeps burn from writing over them.
    fn on<I: Clone + 'static, T: Output + 'static>(inputs: I, op: impl Fn(I) -> T + 'static) -> Self {
        Self::new(move || op(inputs.clone()))
    }

    fn noting(self, note: &'static str) -> Self {
        let note = Some(note);
        Self { note, ..self }
    }
}

struct Inputs<'a> {
    workload: &'a Workload,
    device: &'a Device,
    dtype: DType,
}

impl Inputs<'_> {
    fn random<const D: usize>(&self, shape: [usize; D]) -> Tensor<D> {
        let values = Distribution::Uniform(-1.0, 1.0);
        Tensor::random(shape, values, (self.device, self.dtype))
    }

    fn get<const D: usize>(&self, input: usize) -> Tensor<D> {
        self.random(self.workload.shape(input))
    }

    fn pair<const D: usize>(&self) -> (Tensor<D>, Tensor<D>) {
        (self.get(0), self.get(1))
    }
}

pub fn prepare(workload: &Workload, device: &Device) -> Result<Job> {
    let dtype = match workload.dtype.as_str() {
        "float32" => DType::F32,
        "float16" => DType::F16,
        "uint32" => DType::U32,
        other => return Err(format!("no mapping for the dtype {other}").into()),
    };
    let inputs = Inputs { workload, device, dtype };
    let axis = workload.attr("axis").or(workload.noted("axis"));
    let matrix = || inputs.get::<2>(0);

    Ok(match (workload.op.as_str(), axis) {
        ("BitwiseNot", _) => {
            let values = Distribution::Uniform(0.0, f64::from(i32::MAX));
            let x = Tensor::<1, Int>::random(workload.shape::<1>(0), values, (device, dtype));
            Job::on(x, |x| x.bitwise_not())
        }
        ("BitCast", _) => return Err("burn's tensors have no bit cast".into()),
        ("Add", _) => Job::on(inputs.pair::<2>(), |(a, b)| a + b),
        ("Mul", _) => Job::on(inputs.pair::<2>(), |(a, b)| a * b),
        ("Cast", _) => Job::on(matrix(), |x| x.cast(DType::F16)),
        ("Gelu", _) => Job::on(matrix(), activation::gelu),
        // A permutation only changes strides. Flattening it moves the data.
        ("Transpose", _) if workload.rank() == 2 => Job::on(matrix(), |x| x.transpose().flatten::<1>(0, 1)),
        ("Transpose", _) => {
            let perm: [usize; 4] = workload.attr("perm").ok_or("no perm")?;
            Job::on(inputs.get::<4>(0), move |x| x.permute(perm).flatten::<1>(0, 3))
        }
        ("Concat", Some(axis)) => Job::on(inputs.pair::<2>(), move |(a, b)| Tensor::cat(vec![a, b], axis)),
        ("Gather", _) => {
            let rows = shuffled(workload.shape::<2>(0)[0], device);
            Job::on((matrix(), rows), |(x, rows)| x.select(0, rows))
        }
        ("TopK", _) => {
            let k = workload.noted("k =").ok_or("the note gives no k")?;
            Job::on(matrix(), move |x| x.topk_with_indices(k, 1))
        }
        ("ReduceSum", Some(axis)) => Job::on(matrix(), move |x| x.sum_dim(axis)),
        ("ReduceSum", None) => Job::on(matrix(), |x| x.sum()),
        ("ArgMax", Some(axis)) => Job::on(matrix(), move |x| x.argmax(axis)),
        ("CumSum", Some(axis)) => Job::on(matrix(), move |x| x.cumsum(axis)),
        ("Softmax", _) => Job::on(matrix(), |x| activation::softmax(x, 1)),
        ("LayerNormalization", _) => Job::on((matrix(), inputs.get(1), inputs.get(2)), |(x, scale, bias)| {
            module::layer_norm(x, scale, Some(bias), 1e-5)
        }),
        ("RMSNormalization", _) => {
            let mut norm = RmsNormConfig::new(workload.shape::<1>(1)[0]).init(device);
            norm.gamma = burn::module::Param::from_tensor(inputs.get(1));
            Job::on(matrix(), move |x| norm.forward(x))
        }
        ("Gemm", _) if workload.attr("transB") == Some(1) => {
            Job::on(inputs.pair::<2>(), |(a, b)| a.matmul(b.transpose()))
        }
        ("MatMul" | "Gemm", _) => Job::on(inputs.pair::<2>(), |(a, b)| a.matmul(b)),
        ("Conv", _) => conv(&inputs),
        ("Attention", _) => attention(&inputs)?,
        ("MatMulNBits", _) => matmul_4bit(&inputs)?,
        ("Chain", _) => {
            let job = Job::on(inputs.pair::<1>(), |(x, step)| (0..CHAIN_OPS).fold(x, |x, _| x + step.clone()));
            let ops = CHAIN_OPS;
            Job { ops, ..job }.noting("fusion, while on, merges many additions into each kernel")
        }
        ("ChainMatMul", _) => {
            let sixteenths = Tensor::<2>::full([16, 16], 0.0625, (device, dtype));
            let job = Job::on(sixteenths, |step| (0..CHAIN_OPS).fold(step.clone(), |x, _| x.matmul(step.clone())));
            Job { ops: CHAIN_OPS, ..job }
        }
        ("TenOps", _) => Job::on((matrix(), inputs.get::<2>(1), inputs.get::<2>(2)), |(a, b, c)| {
            // Each value is moved into its last use, so fusion stores none but the result.
            let t = ((a.clone() * b.clone() + c).abs() - a).tanh();
            (activation::relu(t.clone().mul_scalar(2.0f32)) + t).max_pair(b.neg())
        }),
        ("Horner", _) => Job::on((matrix(), inputs.get::<2>(1), inputs.get::<2>(2)), |(a, b, c)| {
            let inner = ((a.clone() * b.clone() + c.clone()) * a.clone()).sub_scalar(0.5f32);
            activation::relu((inner * a.clone() + b) * a.clone() + c) - a
        }),
        (other, _) => return Err(format!("no mapping for the op {other}").into()),
    })
}

fn shuffled(count: usize, device: &Device) -> Tensor<1, Int> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let mut indices = Vec::from_iter(0..count as i64);
    indices.sort_by_cached_key(|index| hasher.hash_one(index));
    Tensor::from_data(TensorData::new(indices, [count]), (device, DType::I64))
}

fn conv(inputs: &Inputs) -> Job {
    let [top, left, ..] = inputs.workload.attr("pads").unwrap_or([0; 4]);
    let groups = inputs.workload.attr("group").unwrap_or(1);
    Job::on(inputs.pair(), move |(x, weight)| {
        let options = ConvOptions::new([1, 1], [top, left], [1, 1], groups);
        module::conv2d(x, weight, None, options)
    })
    .noting("the output stays channels-last in memory")
}

fn attention(inputs: &Inputs) -> Result<Job> {
    let [batch, heads, queries, width] = inputs.workload.shape(0);
    let [_, kv_heads, ..] = inputs.workload.shape::<4>(1);
    let is_causal = inputs.workload.attr("is_causal") == Some(1);
    if is_causal && heads != kv_heads {
        return Err("burn's attention has no grouped heads".into());
    }
    // With no mask, the heads of a group are just more queries on one KV head.
    let query = inputs.random([batch, kv_heads, heads / kv_heads * queries, width]);
    let options = AttentionModuleOptions { is_causal, ..Default::default() };
    Ok(Job::on((query, inputs.get(1), inputs.get(2)), move |(query, key, value)| {
        module::attention(query, key, value, None, None, options)
    }))
}

fn matmul_4bit(inputs: &Inputs) -> Result<Job> {
    let attr = |name| {
        let value = inputs.workload.attr::<usize>(name);
        value.ok_or_else(|| format!("no attribute {name}"))
    };
    if attr("bits")? != 4 {
        return Err("only 4-bit weights are mapped".into());
    }
    let scheme = QuantScheme::default()
        .with_value(QuantValue::Q4F)
        .per_block([1, u8::try_from(attr("block_size")?)?], ScaleDtype::F16);
    let weight = inputs.random([attr("N")?, attr("K")?]);
    let operands = (inputs.get::<2>(0), weight.quantize_dynamic(&scheme));
    Ok(Job::on(operands, |(x, weight)| x.matmul(weight.transpose())).noting("burn's own symmetric 4-bit blocks"))
}
