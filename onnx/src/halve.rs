//! Runs an f32 model's products in f16, and keeps their results so for as long as the ops after them can take it.

use opkiln_codegen::catalog::{Call, Catalog};
use opkiln_core::DType;

use crate::error::{Result, refuse};
use crate::graph::ONNX;
use crate::program::{Action, Arg, Life, Op, Program, Step, Type, Var};
use crate::retype::{Retyper, retype};
use crate::tensor::Number;

/// Their first three inputs become f16, whatever they were.
const PRODUCTS: &str = "Attention Bottleneck Conv ConvTranspose Gemm MatMul";
/// They stay f16 where all that the run gives them is. Any other op might leave f16's range, or count with its result.
const FOLLOWERS: &str = "Abs Add AveragePool BatchNormalization Clip Concat DepthToSpace Elu Expand Flatten Gather Gelu \
    GlobalAveragePool GlobalMaxPool GroupNormalization HardSigmoid HardSwish InstanceNormalization LayerNormalization \
    LeakyRelu Max MaxPool Min Mish Mul Neg PRelu Pad RMSNormalization ReduceMax ReduceMean Relu Reshape Resize Selu \
    Sigmoid Slice SpaceToDepth Split Squeeze Sub Sum Swish Tanh Transpose Unsqueeze";
/// The most elements of a follower's constant. Each is looked at.
const MAX_CHECKED: usize = 1 << 20;
const HALF_RANGE: std::ops::RangeInclusive<f64> = 1.0 / 1024.0..=65504.0;

pub(crate) fn halve(program: &mut Program, catalog: &Catalog) -> Result<()> {
    if catalog.find_own(ONNX, "Cast").is_some() {
        refuse!("running in f16 needs opkiln's own Cast");
    }
    retype(program, catalog, DType::F16, halved)
}

/// Whether it is one of ONNX Runtime's, with no cache, and no bias on its scores, which may be past f16's range.
fn is_fused_attention(op: &Op, float_ports: &[usize], catalog: &Catalog) -> bool {
    let (domain, name) = (op.call.op().domain(), op.call.op().name());
    let is_named = domain == "com.microsoft" && matches!(name, "Attention" | "MultiHeadAttention");
    let is_plain = float_ports.iter().all(|port| *port < 4) && !op.outputs[1..].contains(&true);
    is_named && is_plain && catalog.find_own(domain, name).is_none()
}

/// The call in f16, if it is to be.
fn halved(retyper: &Retyper<'_>, op: &Op) -> Option<Call> {
    let mut singles = op.tensors(retyper.vars);
    singles.retain(|(_, var)| retyper.vars[*var].ty == Type::Tensor(DType::F32));
    let (given, fixed): (Vec<_>, Vec<_>) = singles.iter().partition(|(_, var)| retyper.vars[*var].life == Life::Run);
    let ports = |tensors: &[([usize; 2], Var)]| tensors.iter().map(|([port, _], _)| *port).collect::<Vec<_>>();
    if given.is_empty() {
        return None;
    }
    if op.is_among(PRODUCTS, retyper.catalog) {
        let ports: Vec<_> = ports(&singles).into_iter().filter(|port| *port < 3).collect();
        return op.call.retyped(&ports, DType::F16).filter(|_| !ports.is_empty());
    }
    if is_fused_attention(op, &ports(&singles), retyper.catalog) {
        return op.call.retyped(&ports(&singles), DType::F16);
    }
    let is_half = |(_, var): &(_, Var)| retyper.is_from_twin(*var);
    let is_square = op.is_among("Mul", retyper.catalog) && matches!(&given[..], [(_, a), (_, b)] if a == b);
    if !op.is_among(FOLLOWERS, retyper.catalog) || is_square || !given.iter().all(is_half) {
        return None;
    }
    let call = op.call.retyped(&ports(&given), DType::F16)?;
    let fits = |([port, item], var): &([usize; 2], Var)| {
        call.input(*port, *item).0 == DType::F32 || keeps_precision(retyper, *var)
    };
    fixed.iter().all(fits).then_some(call)
}

/// Whether a constant is known to keep its precision in f16: it is zeros, or its largest element is well in range.
fn keeps_precision(retyper: &Retyper<'_>, var: Var) -> bool {
    let float = |arg: &Arg| if let Arg::Float(bits) = arg { f64::from_bits(*bits) } else { f64::NAN };
    let statement = retyper.maker(var);
    let values: Vec<_> = match (&statement.action, statement.literal(), statement.op()) {
        (_, Some(items), _) => items.iter().map(float).collect(),
        (Action::Step(Step::Weight(weight)), ..) if weight.0.count() <= MAX_CHECKED => {
            let float = |number| if let Number::Float(value) = number { value } else { f64::NAN };
            weight.0.numbers().map_or(vec![f64::NAN], |numbers| numbers.into_iter().map(float).collect())
        }
        (.., Some(op)) if op.is_view || op.is_among("Concat Expand", retyper.catalog) => {
            return op.tensors(retyper.vars).iter().all(|(_, var)| keeps_precision(retyper, *var));
        }
        _ => return false,
    };
    let largest = values.iter().map(|value| value.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
    largest == 0.0 || HALF_RANGE.contains(&largest)
}
