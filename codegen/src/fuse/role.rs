//! What an op can be in a group, as its passes and templates show.

use std::sync::Arc;

use super::Argument;
use super::group::{Kind, MAX_BINDINGS};
use crate::diagnostic::{Result, Source as File};
use crate::ir::{Expr, Given, Op, Type};
use crate::model::{Binding, Field, Operator, Pass, Resource, Source, TypeRef, Variant};
use crate::specialise;

const MAP: &str = "elementwise/map.wgsl.jinja";
const FOLD: &str = "elementwise/fold.wgsl.jinja";
const PRELUDE: &str = "elementwise/prelude.wgsl.jinja";
const EPILOGUE: &str = "\"fuse/epilogue.wgsl.jinja\"";
/// The params by which those templates find the elements.
const WALK: [&str; 7] = ["first", "end", "last_axis", "dims", "a_strides", "b_strides", "c_strides"];
/// Leaves room for a chain's params within the limit.
const MAX_ANCHOR_BYTES: u32 = 384;

/// An op that a graph calls.
#[derive(Clone)]
pub(crate) struct Callee {
    pub op: Arc<Operator>,
    pub role: Role,
}

#[derive(Clone)]
pub(crate) enum Role {
    Step(Arc<Step>),
    /// Its kernels take an epilogue, which may bind so many tensors.
    Anchor {
        room: usize,
    },
    Other,
}

/// An elementwise op.
pub(crate) struct Step {
    /// The variant that takes one element at a time.
    pub(super) variant: usize,
    pub operands: Vec<StepOperand>,
    /// The params that its `apply` may read.
    pub(super) fields: Vec<Field>,
}

pub(crate) struct StepOperand {
    pub port: usize,
    pub item: usize,
    /// The shape that it broadcasts as, where that isn't its own.
    pub seen_as: Option<Expr>,
}

impl Callee {
    pub fn new(op: Operator) -> Result<Self> {
        let role = match step(&op) {
            Some(step) => Role::Step(step.into()),
            None => room(&op)?.map_or(Role::Other, |room| Role::Anchor { room }),
        };
        Ok(Self { op: op.into(), role })
    }
}

impl Role {
    /// A variadic op is a step only with two operands.
    pub(crate) fn with_counts(&self, count: impl Fn(usize) -> usize) -> Self {
        match self {
            Self::Step(step) if step.operands.iter().any(|own| own.item > 0 && count(own.port) != 2) => Self::Other,
            role => role.clone(),
        }
    }

    pub(super) fn for_call(&self, inputs: &[Argument]) -> Self {
        self.with_counts(|port| inputs[port].operands().len())
    }

    pub fn kind(&self) -> Kind {
        match self {
            // Any operand may be a number, which takes 12 bytes.
            Self::Step(step) => Kind::Step {
                bytes: step.fields.iter().map(Field::bytes).sum::<u32>() + 12 * step.operands.len() as u32,
            },
            Self::Anchor { room } => Kind::Anchor { room: *room },
            Self::Other => Kind::Other,
        }
    }

    /// Whether a step broadcasts an operand by its own shape, so that an earlier step can give it.
    pub fn walks(&self, port: usize, item: usize) -> bool {
        let is_it = |own: &StepOperand| (own.port, own.item) == (port, item) && own.seen_as.is_none();
        matches!(self, Self::Step(step) if step.operands.iter().any(is_it))
    }
}

fn step(op: &Operator) -> Option<Step> {
    let (variant, general) = op.variants.iter().enumerate().find(|(_, variant)| variant.id == "general")?;
    let ([pass], [output]) = (&general.passes[..], &op.signature.outputs[..]) else { return None };
    let is_variadic = op.signature.inputs.iter().any(|port| port.variadic);
    let is_shared = |name: &str| pass.search.find(name) == pass.search.shared().find(name);
    let is_plain = |pass: &Pass| pass.shader == MAP || (is_variadic && pass.shader == FOLD);
    let is_always = general.when.args.len() == usize::from(is_variadic) && general.requires.args.is_empty();
    let is_once = pass.when.is_none() && pass.repeat.is_none() && pass.groups.is_empty();
    let passes = || op.variants.iter().flat_map(|variant| &variant.passes);
    let [operands @ .., y, _] = &pass.bindings[..] else { return None };
    let is_map = pass.shader == MAP && is_shared(MAP) && is_shared(PRELUDE) && passes().all(is_plain);
    if !(is_map && is_always && is_once && y.source() == Some(Source::Output(0)) && output.storage.is_none()) {
        return None;
    }
    let (fields, shape) = (&pass.params()?.2.fields, &op.results[0].shape);
    let operand = |(binding, name): (&Binding, &str)| {
        let Resource::Tensor { source: Source::Input(port), item, .. } = &binding.resource else { return None };
        let item = match item.as_ref().map(|item| &item.op) {
            Some(Op::Const(crate::ir::Value::Int(item))) => usize::try_from(*item).ok()?,
            other => other.map_or(Some(0), |_| None)?,
        };
        let seen_as = match fields.iter().find(|field| field.name == format!("{name}_strides")) {
            Some(strides) if operands.len() > 1 => walked(&strides.value, shape)?,
            _ => shape.clone(),
        };
        let is_own = match &seen_as.unnamed().op {
            Op::Index => seen_as.unnamed().args[0] == Expr::given(Given::InputShape(*port), Type::Shapes),
            _ => seen_as == Expr::given(Given::InputShape(*port), Type::Ints),
        };
        let is_plain = binding.choices.is_empty() && binding.stand_in.is_none();
        is_plain.then(|| StepOperand { port: *port, item, seen_as: Some(seen_as).filter(|_| !is_own) })
    };
    let names = pass.names.get("operands")?.unnamed();
    if names.op != Op::List || names.args.len() != operands.len() {
        return None;
    }
    let named = ["a", "b", "c"]
        .into_iter()
        .take(operands.len())
        .map(|name| Some((operands.iter().find(|own| own.name == name)?, name)));
    Some(Step {
        variant,
        operands: named
            .map(|own| operand(own?))
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.len() == operands.len())?,
        fields: fields.iter().filter(|field| !WALK.contains(&field.name.as_str())).cloned().collect(),
    })
}

/// The operand's shape, of which `strides` are `mergeBroadcast`'s along `shape`.
fn walked(strides: &Expr, shape: &Expr) -> Option<Expr> {
    let Op::Member(operand @ 1..) = strides.unnamed().op else { return None };
    let walk = strides.unnamed().args[0].unnamed();
    let is_merge = matches!(&walk.op, Op::Call(builtin) if builtin.path().last() == Some("merge_broadcast"));
    (is_merge && walk.args[0] == *shape).then(|| walk.args[operand].clone())
}

/// How many more tensors the op's kernels can bind, if all that store its float result take an epilogue.
fn room(op: &Operator) -> Result<Option<usize>> {
    let (outputs, mut room) = (&op.signature.outputs, None::<usize>);
    if outputs[0].variadic || outputs[0].storage.is_some() || op.stages.len() > 1 || !op.intermediates.is_empty() {
        return Ok(None);
    }
    let mut assignments = specialise::assignments(op)?;
    assignments.retain(|(dtypes, _)| match outputs[0].dtype {
        Some(TypeRef::Var(var)) => dtypes[var].is_float(),
        other => matches!(other, Some(TypeRef::Fixed(dtype)) if dtype.is_float()),
    });
    let mut serves_floats = |variant: &&Variant| assignments.iter_mut().any(|(_, facts)| !facts.refutes(&variant.when));
    for pass in op.variants.iter().filter(&mut serves_floats).flat_map(|variant| &variant.passes) {
        if pass.bindings.iter().flat_map(Binding::tensors).any(|(source, _)| source == Source::Output(0)) {
            let buffers = pass.bindings.len() - usize::from(pass.params().is_some());
            let Some(own) = MAX_BINDINGS.checked_sub(buffers).filter(|_| takes_epilogue(pass)) else { return Ok(None) };
            room = Some(room.map_or(own, |least| least.min(own)));
        }
    }
    Ok(room)
}

pub(super) fn takes_epilogue(pass: &Pass) -> bool {
    let is_result = |binding: &&Binding| binding.tensors().any(|(source, _)| source == Source::Output(0));
    let is_plain =
        |binding: &Binding| binding.choices.is_empty() && binding.stand_in.is_none() && binding.length.is_none();
    let has_room = |(at, binding, params): (usize, &Binding, &crate::model::Params)| {
        at + 1 == pass.bindings.len()
            && binding.name == "params"
            && params.struct_name == "Params"
            && params.size <= MAX_ANCHOR_BYTES
    };
    let template = || File::read(&pass.search.find(&pass.shader)?).ok();
    pass.bindings.iter().find(is_result).is_some_and(is_plain)
        && pass.aliases.is_empty()
        && pass.steps.is_empty()
        && pass.params().is_none_or(has_room)
        && template().is_some_and(|file| file.text.contains(EPILOGUE))
}
