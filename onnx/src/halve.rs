//! Runs an f32 model's products in f16, and keeps their results so for as long as the ops after them can take it.
//!
//! Each such call gives an f16 twin of its result, and a Cast then makes the result itself. Pruning drops the Casts that
//! nothing needs, and fusion absorbs most of the rest.

use std::collections::HashMap;
use std::sync::Arc;

use opkiln_codegen::catalog::{self, Call, Catalog, Partial, Refusal};
use opkiln_core::DType;

use crate::error::{Error, Result};
use crate::graph::{Name, ONNX};
use crate::program::{Action, Arg, Block, Life, Op, Program, Statement, Step, Type, Var, Variable};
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

struct Halver<'a> {
    catalog: &'a Catalog,
    cast: Arc<catalog::Op>,
    vars: &'a mut Vec<Variable>,
    absorbed: &'a mut HashMap<Var, Vec<Name>>,
    load: &'a mut Vec<Statement>,
    /// The place in `load` of what makes each of its variables.
    makers: HashMap<Var, usize>,
    /// Each f16 twin, and whether it is what the f32 tensor is made from.
    twins: HashMap<Var, (Var, bool)>,
}

pub(crate) fn halve(program: &mut Program, catalog: &Catalog) -> Result<()> {
    let cast = catalog.find(ONNX, "Cast")?.filter(|_| catalog.find_own(ONNX, "Cast").is_none());
    let cast = cast.ok_or_else(|| Error::new("running in f16 needs opkiln's own Cast"))?;
    let Program { vars, absorbed, load, run, .. } = program;
    let (makers, load) = (load.makers(), &mut load.statements);
    Halver { catalog, cast, vars, absorbed, load, makers, twins: HashMap::new() }.block(run)
}

impl Halver<'_> {
    fn block(&mut self, block: &mut Block) -> Result<()> {
        // The tensors whose twins this block makes, and so takes with it.
        let mut own = Vec::new();
        for mut statement in std::mem::take(&mut block.statements) {
            statement.blocks_mut().iter_mut().try_for_each(|inner| self.block(inner))?;
            if let Action::Step(Step::Helper("dim" | "dims" | "size", _, args, _)) = &mut statement.action
                && let Some(Arg::Var(var)) = args.first_mut()
            {
                *var = self.twins.get(var).map_or(*var, |(twin, _)| *twin);
            }
            match statement.op().and_then(|op| self.retyped(op, &statement.results)) {
                Some(call) => self.replace(&statement, call, &mut block.statements, &mut own)?,
                None => block.statements.push(statement),
            }
        }
        own.iter().for_each(|var| _ = self.twins.remove(var));
        Ok(())
    }

    /// The call in f16, if it is to be.
    fn retyped(&self, op: &Op, results: &[Var]) -> Option<Call> {
        let mut singles = op.tensors(self.vars);
        singles.retain(|(_, var)| self.vars[*var].ty == Type::Tensor(DType::F32));
        let (given, fixed): (Vec<_>, Vec<_>) = singles.iter().partition(|(_, var)| self.vars[*var].life == Life::Run);
        let ports = |tensors: &[([usize; 2], Var)]| tensors.iter().map(|([port, _], _)| *port).collect::<Vec<_>>();
        if given.is_empty() || results.iter().any(|var| !matches!(self.vars[*var].ty, Type::Tensor(_))) {
            return None;
        }
        if op.is_among(PRODUCTS, self.catalog) {
            let ports: Vec<_> = ports(&singles).into_iter().filter(|port| *port < 3).collect();
            return op.call.retyped(&ports, DType::F16).filter(|_| !ports.is_empty());
        }
        let is_half = |(_, var): &(_, Var)| self.twins.get(var).is_some_and(|(_, is_source)| *is_source);
        let is_square = op.is_among("Mul", self.catalog) && matches!(&given[..], [(_, a), (_, b)] if a == b);
        if !op.is_among(FOLLOWERS, self.catalog) || is_square || !given.iter().all(is_half) {
            return None;
        }
        let call = op.call.retyped(&ports(&given), DType::F16)?;
        let fits =
            |([port, item], var): &([usize; 2], Var)| call.input(*port, *item).0 == DType::F32 || self.fits(*var);
        fixed.iter().all(fits).then_some(call)
    }

    /// Whether a constant is known to keep its precision in f16: it is zeros, or its largest element is well in range.
    fn fits(&self, var: Var) -> bool {
        let float = |arg: &Arg| if let Arg::Float(bits) = arg { f64::from_bits(*bits) } else { f64::NAN };
        let statement = &self.load[self.makers[&var]];
        let values: Vec<_> = match (&statement.action, statement.literal(), statement.op()) {
            (_, Some(items), _) => items.iter().map(float).collect(),
            (Action::Step(Step::Weight(weight)), ..) if weight.0.count() <= MAX_CHECKED => {
                let float = |number| if let Number::Float(value) = number { value } else { f64::NAN };
                weight.0.numbers().map_or(vec![f64::NAN], |numbers| numbers.into_iter().map(float).collect())
            }
            (.., Some(op)) if op.is_view || op.is_among("Concat Expand", self.catalog) => {
                return op.tensors(self.vars).iter().all(|(_, var)| self.fits(*var));
            }
            _ => return false,
        };
        let largest = values.iter().map(|value| value.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
        largest == 0.0 || HALF_RANGE.contains(&largest)
    }

    fn replace(
        &mut self,
        statement: &Statement,
        mut call: Call,
        block: &mut Vec<Statement>,
        own: &mut Vec<Var>,
    ) -> Result<()> {
        let Some(op) = statement.op() else { return Ok(()) };
        let mut inputs = op.inputs.clone();
        for ([port, item], var) in op.tensors(self.vars) {
            let (dtype, shape) = call.input(port, item);
            if self.vars[var].ty == Type::Tensor(dtype) {
                continue;
            }
            if !self.twins.contains_key(&var) {
                let twin = self.twin(var, false);
                let cast = self.cast(var, twin, shape, &statement.node)?;
                if self.vars[var].life == Life::Run {
                    own.push(var);
                    block.push(cast)
                } else {
                    self.load.push(cast)
                }
            }
            match &mut inputs[port] {
                Some(Arg::Slice(items)) => items[item] = Arg::Var(self.twins[&var].0),
                arg => *arg = Some(Arg::Var(self.twins[&var].0)),
            }
        }
        let (mut results, mut casts) = (statement.results.clone(), Vec::new());
        for (result, output) in
            results.iter_mut().zip(call.outputs(&op.outputs).map_err(refused)?.into_iter().flatten())
        {
            if self.vars[*result].ty != Type::Tensor(output.dtype) {
                let single = std::mem::replace(result, self.twin(*result, true));
                casts.push(self.cast(*result, single, output.shape, &statement.node)?);
            }
        }
        let absorbed = self.absorbed.remove(&statement.results[0]);
        self.absorbed.extend(absorbed.map(|nodes| (results[0], nodes)));
        let op = Op { call, inputs, outputs: op.outputs.clone(), ..*op };
        block.push(Statement { results, action: Action::Step(Step::Op(op.into())), node: statement.node.clone() });
        block.extend(casts);
        Ok(())
    }

    fn twin(&mut self, var: Var, is_source: bool) -> Var {
        let (twin, Variable { hint, life, .. }) = (Var(self.vars.len() as u32), &self.vars[var]);
        self.vars.push(Variable { ty: Type::Tensor(DType::F16), hint: hint.clone(), life: *life });
        self.twins.insert(var, (twin, is_source));
        twin
    }

    fn cast(&self, from: Var, to: Var, shape: Partial, node: &Name) -> Result<Statement> {
        let (source, target) = if self.vars[to].ty == Type::Tensor(DType::F16) {
            (DType::F32, DType::F16)
        } else {
            (DType::F16, DType::F32)
        };
        // A constant in the code is written as f16 in the first place, and so stays one that a kernel can take as a param.
        if let Some(maker) = self.makers.get(&from).map(|i| &self.load[*i]).filter(|maker| maker.literal().is_some())
            && let Action::Step(Step::Helper(name, types, args, effect)) = &maker.action
        {
            let step = Step::Helper(name, vec![Type::Tensor(target), types[1].clone()], args.clone(), *effect);
            return Ok(Statement { results: vec![to], action: Action::Step(step), node: node.clone() });
        }
        let mut call = Call::new(self.cast.clone());
        call.set_attribute("to", &Partial::Int(target.onnx_code())).map_err(refused)?;
        call.add_input(0, Some(source), shape).and_then(|()| call.settle_types()).map_err(refused)?;
        Ok(Statement { results: vec![to], action: Op::plain(call, vec![Some(Arg::Var(from))]), node: node.clone() })
    }
}

fn refused(refusal: Refusal) -> Error {
    let (Refusal::Invalid(why) | Refusal::Unsupported(why)) = refusal;
    Error::new(format_args!("it can't run in f16: {why}"))
}
