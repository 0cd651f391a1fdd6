//! Stage 6: makes one call of each chain of elementwise ops, with the product, norm or reduction that it follows.

use std::collections::{HashMap, HashSet};

use opkiln_codegen::catalog::group::{self, Candidate, Kind, Read};
use opkiln_codegen::catalog::{Catalog, Link};

use crate::error::Result;
use crate::graph::Name;
use crate::program::{Arg, Block, Op, Program, Statement, Type, Var, Variable};

struct Fuser<'a> {
    catalog: &'a Catalog,
    vars: &'a Vec<Variable>,
    absorbed: &'a mut HashMap<Var, Vec<Name>>,
    /// The tensors of one float that the code spells out. A kernel takes them as params, and saves a binding.
    numbers: HashMap<Var, Arg>,
}

pub(crate) fn fuse(program: &mut Program, catalog: &Catalog) -> Result<()> {
    let is_float = |var: Var| matches!(program.vars[var].ty, Type::Tensor(dtype) if dtype.is_float());
    let number = |statement: &Statement| match statement.literal()? {
        [number @ Arg::Float(_)] if is_float(statement.results[0]) => Some((statement.results[0], number.clone())),
        _ => None,
    };
    let numbers = program.load.statements.iter().filter_map(number).collect();
    Fuser { catalog, vars: &program.vars, absorbed: &mut program.absorbed, numbers }.block(&mut program.run)
}

impl Fuser<'_> {
    fn block(&mut self, block: &mut Block) -> Result<()> {
        block.statements.iter_mut().flat_map(Statement::blocks_mut).try_for_each(|inner| self.block(inner))?;
        let (makers, mut kept) = (block.makers(), HashSet::new());
        block.results.iter().for_each(|arg| arg.visit(&mut |var| _ = kept.insert(var)));
        let candidates = block.statements.iter().map(|own| self.candidate(own, &makers, block.statements.len(), &kept));
        let groups = group::find(&candidates.collect::<Vec<_>>());
        let mut statements: Vec<_> = std::mem::take(&mut block.statements).into_iter().map(Some).collect();
        for group in groups {
            let members: Vec<_> = group.into_iter().filter_map(|i| statements[i].take()).collect();
            block.statements.push(self.join(members)?);
        }
        Ok(())
    }

    fn candidate(
        &self,
        statement: &Statement,
        makers: &HashMap<Var, usize>,
        count: usize,
        kept: &HashSet<Var>,
    ) -> Candidate {
        let read =
            |var: Var, can_join| Read { tensor: makers.get(&var).copied().unwrap_or(count + var.0 as usize), can_join };
        let kind = statement.op().map_or(Kind::Other, |op| op.call.kind());
        let likeness = statement.op().filter(|_| !matches!(kind, Kind::Other)).map_or(0, |op| op.call.likeness());
        let reads = match (statement.op(), kind) {
            (Some(op), Kind::Step { .. }) => {
                let tensors = op.tensors(self.vars).into_iter().filter(|(_, var)| !self.numbers.contains_key(var));
                tensors.map(|([port, item], var)| read(var, op.call.can_join(port, item))).collect()
            }
            _ => statement.uses().into_iter().map(|var| read(var, false)).collect(),
        };
        Candidate { kind, likeness, reads, is_kept: statement.results.iter().any(|var| kept.contains(var)) }
    }

    /// Puts what the group `made` first where the order is free, so that more groups share an op and its kernels.
    fn order_operands(&self, statement: &mut Statement, made: &[Var]) {
        let commutes = |op: &&Op| op.is_among("Add Mul Sum", self.catalog);
        let Some(op) = statement.op().filter(commutes) else { return };
        let place = |var: &Var| made.iter().position(|own| own == var);
        if let [(_, a), (_, b)] = &op.tensors(self.vars)[..]
            && place(a) < place(b)
        {
            let swapped = [Arg::Var(*b), Arg::Var(*a)];
            let inputs =
                if op.inputs.len() == 1 { vec![Some(Arg::Slice(swapped.into()))] } else { swapped.map(Some).into() };
            statement.action = Op::plain(op.call.swapped(), inputs);
        }
    }

    /// A group as one statement, in the place of its last.
    fn join(&mut self, mut group: Vec<Statement>) -> Result<Statement> {
        if group.len() == 1 {
            return Ok(group.remove(0));
        }
        let made: Vec<_> = group.iter().map(|own| own.results[0]).collect();
        group.iter_mut().for_each(|own| self.order_operands(own, &made));
        let ops: Vec<_> = group.iter().filter_map(Statement::op).collect();
        let is_step = |op: &Op| matches!(op.call.kind(), Kind::Step { .. });
        let links = |op: &Op| {
            let mut links = vec![Vec::new(); op.inputs.len()];
            for ([port, _], var) in op.tensors(self.vars).into_iter().filter(|_| is_step(op)) {
                links[port].push(match made.iter().position(|own| *own == var) {
                    Some(member) => Link::Made(member),
                    None if self.numbers.contains_key(&var) => Link::Number,
                    None => Link::Tensor(var.0),
                });
            }
            links
        };
        let (call, extras) = self.catalog.fuse(&ops.iter().map(|op| (&op.call, links(op))).collect::<Vec<_>>())?;
        let mut inputs = if is_step(ops[0]) { Vec::new() } else { ops[0].inputs.clone() };
        inputs.resize(call.op().count_inputs() - extras.len(), None);
        for [member, port, item] in extras {
            let var =
                ops[member].tensors(self.vars).into_iter().find(|(at, _)| *at == [port, item]).map(|(_, var)| var);
            inputs.push(
                var.map(|var| self.numbers.get(&var).map_or(Arg::Var(var), |own| Arg::Single(own.clone().into()))),
            );
        }
        let nodes =
            |own: &Statement| self.absorbed.remove(&own.results[0]).into_iter().flatten().chain([own.node.clone()]);
        let (nodes, last) = (group.iter().flat_map(nodes).collect(), group.remove(group.len() - 1));
        self.absorbed.insert(last.results[0], nodes);
        Ok(Statement { action: Op::plain(call, inputs), ..last })
    }
}
