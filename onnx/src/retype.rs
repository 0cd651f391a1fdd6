//! Runs some of a model's calls in another float dtype.
//!
//! Each such call gives a twin of its result, and a Cast then makes the result itself. Pruning drops the Casts that
//! nothing needs, and fusion absorbs most of the rest.

use std::collections::HashMap;

use opkiln_codegen::catalog::{Call, Catalog, Partial, Refusal};
use opkiln_core::DType;

use crate::error::{Error, Result};
use crate::graph::{Name, ONNX};
use crate::program::{Action, Arg, Block, Life, Op, Program, Statement, Step, Type, Var, Variable};

/// The call in the other dtype, if it is to be.
type Policy = fn(&Retyper<'_>, &Op) -> Option<Call>;

pub(crate) struct Retyper<'a> {
    pub catalog: &'a Catalog,
    pub vars: &'a mut Vec<Variable>,
    /// Of the twins.
    dtype: DType,
    policy: Policy,
    absorbed: &'a mut HashMap<Var, Vec<Name>>,
    load: &'a mut Vec<Statement>,
    /// The place in `load` of what makes each of its variables.
    makers: HashMap<Var, usize>,
    /// Each twin, and whether it is what the tensor is made from.
    twins: HashMap<Var, (Var, bool)>,
}

pub(crate) fn retype(program: &mut Program, catalog: &Catalog, dtype: DType, policy: Policy) -> Result<()> {
    let Program { vars, absorbed, load, run, .. } = program;
    let (makers, load) = (load.makers(), &mut load.statements);
    Retyper { catalog, vars, dtype, policy, absorbed, load, makers, twins: HashMap::new() }.block(run)
}

impl Retyper<'_> {
    pub fn is_from_twin(&self, var: Var) -> bool {
        self.twins.get(&var).is_some_and(|(_, is_source)| *is_source)
    }

    /// Of one of the load's variables.
    pub fn maker(&self, var: Var) -> &Statement {
        &self.load[self.makers[&var]]
    }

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
            let gives_tensors = statement.results.iter().all(|var| matches!(self.vars[*var].ty, Type::Tensor(_)));
            // One that updates its inputs must have those, and not their twins.
            match statement.op().filter(|op| gives_tensors && !op.is_in_place).and_then(|op| (self.policy)(self, op)) {
                Some(call) => self.replace(&statement, call, &mut block.statements, &mut own)?,
                None => block.statements.push(statement),
            }
        }
        own.iter().for_each(|var| _ = self.twins.remove(var));
        Ok(())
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
        self.vars.push(Variable { ty: Type::Tensor(self.dtype), hint: hint.clone(), life: *life });
        self.twins.insert(var, (twin, is_source));
        twin
    }

    fn cast(&self, from: Var, to: Var, shape: Partial, node: &Name) -> Result<Statement> {
        let dtype = |var: Var| if let Type::Tensor(dtype) = self.vars[var].ty { dtype } else { self.dtype };
        let (source, target) = (dtype(from), dtype(to));
        // A constant in the code is written in the twins' dtype in the first place, so that a kernel can take it as a param.
        if let Some(maker) = self.makers.get(&from).map(|i| &self.load[*i]).filter(|maker| maker.literal().is_some())
            && let Action::Step(Step::Helper(name, types, args, effect)) = &maker.action
        {
            let step = Step::Helper(name, vec![Type::Tensor(target), types[1].clone()], args.clone(), *effect);
            return Ok(Statement { results: vec![to], action: Action::Step(step), node: node.clone() });
        }
        let cast = self.catalog.find(ONNX, "Cast")?.ok_or_else(|| Error::new("opkiln's Cast is missing"))?;
        let mut call = Call::new(cast);
        call.set_attribute("to", &Partial::Int(target.onnx_code())).map_err(refused)?;
        call.add_input(0, Some(source), shape).and_then(|()| call.settle_types()).map_err(refused)?;
        Ok(Statement { results: vec![to], action: Op::plain(call, vec![Some(Arg::Var(from))]), node: node.clone() })
    }
}

fn refused(refusal: Refusal) -> Error {
    let (Refusal::Invalid(why) | Refusal::Unsupported(why)) = refusal;
    Error::new(format_args!("it can't run in another dtype: {why}"))
}
