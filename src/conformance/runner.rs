//! Running cases on a device.

use std::fmt;
use std::path::Path;

use opkiln_core::host::encoding;

use super::keys::{brief, clip};
use super::{Array, Attribute, Case, Expected, Number, Outcome, POISON, Report, file, ports};
use crate::dynamic::{AnyTensor, Args, Op, Port, Value, position};
use crate::error::error;
use crate::eval::Scalar;
use crate::gpu::mapping::Wait;
use crate::tensor::RawTensor;
use crate::{DType, Gpu, Result};

/// Far more than any list of axes or sizes. A host value is written out in full.
const MAX_HOST_VALUES: usize = 1 << 16;
/// An op's error may quote a name or a list from the case.
const MAX_MESSAGE: usize = 2000;

type Reference = dyn Fn(&Case) -> Option<Vec<Array>> + Send + Sync;

/// Runs cases of some ops on one device.
pub struct Runner {
    gpu: Gpu,
    ops: Vec<&'static Op>,
    reference: Box<Reference>,
    samples: Option<usize>,
}

impl Runner {
    /// A runner for `ops`. From now on `gpu` poisons each output before its kernel runs, which is slow.
    pub fn new(gpu: Gpu, ops: &[&'static Op]) -> Self {
        gpu.start_poisoning();
        Self::sampling(gpu, ops, usize::MAX)
    }

    /// A runner for large cases, as in a benchmark: it poisons nothing, and compares `samples` elements of each output.
    #[doc(hidden)]
    pub fn sampling(gpu: Gpu, ops: &[&'static Op], samples: usize) -> Self {
        Self {
            gpu,
            ops: ops.to_vec(),
            reference: Box::new(|_| None),
            samples: Some(samples).filter(|n| *n < usize::MAX),
        }
    }

    /// Sets what computes the outputs that a case has no data for.
    ///
    /// It gets the case with opkiln's names for the op and its ports, and gives every output in the op's order.
    #[must_use]
    pub fn reference(self, reference: impl Fn(&Case) -> Option<Vec<Array>> + Send + Sync + 'static) -> Self {
        Self { reference: Box::new(reference), ..self }
    }

    /// The device.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The op of this name, if the runner has it.
    pub fn op(&self, name: &str) -> Option<&'static Op> {
        self.ops.iter().copied().find(|op| op.answers_to(name))
    }

    /// Runs a case file, or every one below a folder. A file or a case that can't be read counts as a failed case.
    pub fn run_path(&self, path: impl AsRef<Path>) -> Result<Report> {
        let mut report = Report::default();
        for path in file::find(path.as_ref(), 0)? {
            report.merge(pollster::block_on(self.run_file(file::read(&path))));
        }
        Ok(report)
    }

    /// Runs the contents of a case file. This is the way in a browser.
    #[doc(hidden)]
    pub async fn run_bytes(&self, path: &str, bytes: &[u8]) -> Report {
        self.run_file(file::parse(path.as_ref(), bytes)).await
    }

    async fn run_file(&self, file: Result<file::File>) -> Report {
        let failed = |error: crate::Error| Outcome::Failed(error.to_string());
        let file::File { op, cases, warnings } = match file {
            Ok(file) => file,
            Err(error) => {
                return Report {
                    cases: vec![("unreadable".into(), "file".into(), failed(error))],
                    warnings: Vec::new(),
                };
            }
        };
        let mut report = Report { cases: Vec::new(), warnings };
        for (name, case) in cases {
            let outcome = match case {
                Ok(case) => self.run_case(&case).await,
                Err(error) => failed(error),
            };
            report.cases.push((op.clone(), name, outcome));
        }
        report
    }

    /// Runs one case.
    pub fn run(&self, case: &Case) -> Outcome {
        pollster::block_on(self.run_case(case))
    }

    async fn run_case(&self, case: &Case) -> Outcome {
        if let Some(reason) = &case.skip {
            return Outcome::Skipped(reason.clone());
        }
        let Some(op) = self.op(&case.op) else {
            return Outcome::Skipped(format!("{} isn't among the ops that were built", brief(&case.op)));
        };
        let judged = async {
            let case = ports::fit(case, op)?;
            self.try_judge(op, &case, &self.upload(&case)?).await
        };
        judged.await.unwrap_or_else(|error| Outcome::Failed(clip(&error, MAX_MESSAGE)))
    }

    /// A case's arguments, with its tensors on the device.
    #[doc(hidden)]
    pub fn upload(&self, case: &Case) -> Result<Args> {
        let op = self.require(case)?;
        let mut args = Args::new();
        for (name, array) in &case.inputs {
            args = match position(op.inputs(), name).map(|port| &op.inputs()[port]) {
                Some(port) if port.is_host() => args.input(name, host_value(name, array)?),
                port => {
                    let tensor = self.tensor(array, port.is_some_and(Port::is_packed));
                    let named = |why: crate::Error| crate::Error::new(why.kind(), format_args!("{name}: {why}"));
                    args.input(name, tensor.map_err(named)?)
                }
            };
        }
        for (name, attribute) in &case.attrs {
            let value = match attribute {
                Attribute::Number(number) => numbers([*number].into_iter()),
                Attribute::List(list) => numbers(list.iter().copied()),
                Attribute::Text(text) => text.as_str().into(),
                Attribute::Texts(texts) => texts.iter().map(String::as_str).collect::<Vec<_>>().as_slice().into(),
                Attribute::Tensor(array) => host_value(name, array)?,
            };
            args = args.attribute(name, value);
        }
        let needs_targets = ports::needs_targets(case, op);
        case.outputs.iter().try_fold(args, |args, (name, expected)| match (expected.dtype, &expected.shape) {
            (Some(dtype), Some(shape)) if needs_targets => {
                Ok(args.output_into(name, &AnyTensor(RawTensor::intermediate(&self.gpu, dtype, shape)?)))
            }
            _ => Ok(args.output(name)),
        })
    }

    /// A case's outputs, unjudged, in the op's order.
    pub fn outputs(&self, case: &Case) -> Result<Vec<Array>> {
        let op = self.require(case)?;
        let args = ports::fit(case, op).and_then(|case| self.upload(&case));
        let outputs = op.call(&self.gpu, &args.map_err(|error| error.in_op(op.label(), ""))?)?;
        outputs.0.iter().map(|(_, tensor)| Ok(pollster::block_on(download(tensor))?.0)).collect()
    }

    /// Runs `op` on arguments from [`upload`](Self::upload), and compares its outputs with the case's.
    #[doc(hidden)]
    pub fn judge(&self, op: &Op, case: &Case, args: &Args) -> Outcome {
        pollster::block_on(self.try_judge(op, case, args)).unwrap_or_else(|error| Outcome::Failed(error.to_string()))
    }

    async fn try_judge(&self, op: &Op, case: &Case, args: &Args) -> Result<Outcome> {
        if case.outputs.is_empty() {
            return Ok(Outcome::Skipped("the case lists no output".into()));
        }
        // An op's own variant counts before those of the ops that its graph calls, which have a dot.
        let steps = self.gpu.explain(|| op.call(&self.gpu, args))?;
        let variant = steps.iter().map(crate::Step::variant).min_by_key(|variant| variant.contains('.'));
        let refusals = self.gpu.refusal_count();
        let outputs = op.call(&self.gpu, args)?.0;
        if self.gpu.refusal_count() > refusals {
            return Err(self.gpu.refusal(format_args!("the call gave up a variant, as the driver refused a kernel")));
        }
        let needs_reference = case.outputs.iter().any(|(_, expected)| expected.values.is_none());
        let reference = if needs_reference { (self.reference)(&with_own_names(case, op)) } else { None };
        for (i, port) in op.outputs().iter().enumerate() {
            let expected: Vec<_> =
                case.outputs.iter().filter(|(name, _)| position(op.outputs(), name) == Some(i)).collect();
            let tensors: Vec<_> = outputs.iter().filter(|(own, _)| *own == i).collect();
            let count = match (&expected[..], &reference) {
                ([], _) => continue,
                // One entry with no data stands for all of a variadic port.
                ([(_, only)], Some(reference)) if port.is_variadic() && only.values.is_none() => {
                    reference.len().saturating_sub(i)
                }
                _ => expected.len(),
            };
            if tensors.len() != count {
                return Ok(Outcome::Failed(format!("{} has {} tensors, expected {count}", port.name(), tensors.len())));
            }
            for (item, ((_, tensor), (_, expected))) in tensors.into_iter().zip(expected.iter().cycle()).enumerate() {
                let Some(want) = expected.values.as_ref().or_else(|| reference.as_ref()?.get(i + item)) else {
                    return Ok(Outcome::Skipped(format!(
                        "{} has no data, and there is no reference for it",
                        port.name()
                    )));
                };
                let (got, intact) = download(tensor).await?;
                let compared = self.compare(expected, &got, want);
                // A view has its input's bytes after it.
                if let Err(why) = compared.and(if variant.is_some() { intact } else { Ok(()) }) {
                    return Ok(Outcome::Failed(format!(
                        "{}, on {}: {why}",
                        port.name(),
                        variant.unwrap_or("no kernel")
                    )));
                }
            }
        }
        Ok(Outcome::Passed { variant })
    }

    /// Compares all elements, or else those at both ends and a seeded choice from between.
    fn compare(&self, expected: &Expected, got: &Array, want: &Array) -> std::result::Result<(), String> {
        let len = got.len();
        let Some(samples) = self.samples.filter(|samples| *samples < len) else {
            return expected.compare(got, want, &mut (0..len));
        };
        let between = Array::uniform(DType::U64, &[samples], 1, 0, len - 1);
        let ends = (0..samples / 16).chain(len - samples / 16..len);
        let indices: Vec<_> = ends.chain(between.iter().map(|index| index.int() as usize)).collect();
        // In a large case, one element of a reference can be a long sum.
        std::thread::scope(|scope| {
            let parts = indices.chunks(indices.len().div_ceil(cores()).max(1));
            let parts: Vec<_> =
                parts.map(|part| scope.spawn(|| expected.compare(got, want, &mut part.iter().copied()))).collect();
            parts.into_iter().try_for_each(|part| part.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn require(&self, case: &Case) -> Result<&'static Op> {
        self.op(&case.op).ok_or_else(|| error!(Unsupported, "{} isn't among the ops that were built", case.op))
    }

    fn tensor(&self, array: &Array, packed: bool) -> Result<AnyTensor> {
        let dtype = if packed && array.dtype() == DType::U8 { DType::PackedU8 } else { array.dtype() };
        RawTensor::check_fits(&self.gpu, dtype, array.shape())?;
        let part = |first: usize, count: usize| {
            let fields = (first..array.len().min(first + count)).map(|i| array.at(i).to_scalar(dtype).bits);
            encoding::from_fields(fields, dtype.stored_bits())
        };
        // Each part is whole bytes.
        let share = array.len().div_ceil(cores()).max(1 << 20).next_multiple_of(4);
        let bytes = std::thread::scope(|scope| {
            let others = (share..array.len()).step_by(share).map(|first| scope.spawn(move || part(first, share)));
            let (others, mut bytes) = (others.collect::<Vec<_>>(), part(0, share));
            for other in others {
                bytes.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            bytes
        });
        RawTensor::from_bytes(&self.gpu, dtype, array.shape(), &bytes).map(AnyTensor)
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("gpu", &self.gpu).finish_non_exhaustive()
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A tensor's values, and whether a kernel left its bytes well formed and the poison after them alone.
async fn download(tensor: &RawTensor) -> Result<(Array, std::result::Result<(), String>)> {
    let (gpu, range) = (tensor.gpu(), tensor.with_slack());
    let bytes = gpu.read(Some(range))?.finish(Wait::Fully, <[u8]>::to_vec).await?;
    let (dtype, end) = (tensor.dtype(), tensor.bytes() as usize);
    let overrun = (end..bytes.len()).find(|at| gpu.poisons() && bytes[*at] != POISON.to_le_bytes()[at % 4]);
    let slot =
        move |i: usize| Number::from_scalar(Scalar { dtype, bits: encoding::field(&bytes, dtype.stored_bits(), i) });
    let is_narrow = !dtype.is_float() && dtype.bits() < 32;
    let unwrapped = (0..if is_narrow { tensor.len() } else { 0 }).find(|i| slot(*i) != slot(*i).to(dtype));
    let intact = match (overrun, unwrapped) {
        (Some(at), _) => Err(format!("byte {} past the end was written", at - end)),
        (_, Some(i)) => Err(format!("at {i} the slot holds {}, which is no {dtype}", slot(i))),
        _ => Ok(()),
    };
    // A case gives a packed integer as the plain one.
    Ok((Array::from_fn(DType::from_onnx_code(dtype.onnx_code()).unwrap_or(dtype), tensor.shape(), slot), intact))
}

fn numbers(numbers: impl Iterator<Item = Number>) -> Value {
    let numbers: Vec<_> = numbers.collect();
    let int = |number: &Number| if let Number::Int(int) = number { i64::try_from(*int).ok() } else { None };
    let ints: Option<Vec<i64>> = numbers.iter().map(int).collect();
    ints.map_or_else(|| numbers.iter().map(|number| number.float() as f32).collect::<Vec<_>>().into(), Value::from)
}

fn host_value(name: &str, array: &Array) -> Result<Value> {
    match array.len() {
        1 => Ok(Value(crate::dynamic::Kind::Element(array.at(0).to_scalar(array.dtype())))),
        ..=MAX_HOST_VALUES => Ok(numbers(array.iter())),
        _ => Err(error!(Invalid, "{name} is {array:?}, and a host value has at most {MAX_HOST_VALUES} elements")),
    }
}

fn with_own_names(case: &Case, op: &Op) -> Case {
    let mut case = case.clone();
    // A copy of an op with other tunables has them after its name.
    case.op = op.label().split('[').next().unwrap_or_default().to_owned();
    for (name, _) in &mut case.inputs {
        *name = position(op.inputs(), name).map_or(name.as_str(), |port| op.inputs()[port].name()).to_owned();
    }
    case
}
