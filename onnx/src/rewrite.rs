//! Stage 5: drops what no output needs, and finds what the model must keep of its load.

use std::collections::{HashMap, HashSet};

use crate::graph::Name;
use crate::program::{Action, Block, Effect, Life, Program, Statement, Step, Var};

#[derive(Default)]
struct Pruner {
    live: HashSet<Var>,
    /// For each tensor that a rewrite gave, those that it replaced.
    replaced: HashMap<Var, Vec<Var>>,
    /// For a tensor that nothing needs any more, the one whose call does its work.
    heirs: HashMap<Var, Var>,
    /// Last first.
    absorbed: HashMap<Var, Vec<Name>>,
}

pub(crate) fn prune(program: &mut Program) {
    let mut pruner = Pruner::default();
    program.replaced.drain(..).for_each(|(old, new)| pruner.replaced.entry(new).or_default().push(old));
    pruner.block(&mut program.run);
    pruner.heirs.clear();
    pruner.block(&mut program.load);
    program.absorbed.extend(pruner.absorbed.into_iter().map(|(var, nodes)| (var, nodes.into_iter().rev().collect())));
}

/// Prunes for the last time.
pub(crate) fn keep(program: &mut Program) {
    prune(program);
    for var in program.run.uses() {
        let life = &mut program.vars[var.0 as usize].life;
        *life = if *life == Life::Run { Life::Run } else { Life::Kept };
    }
}

impl Pruner {
    fn block(&mut self, block: &mut Block) {
        block.results.iter().for_each(|arg| arg.visit(&mut |var| _ = self.live.insert(var)));
        for mut statement in std::mem::take(&mut block.statements).into_iter().rev() {
            let is_live = statement.results.iter().any(|var| self.live.contains(var))
                || matches!(statement.action, Action::Step(Step::Helper(.., Effect::Stays)));
            self.bequeath(&statement, is_live);
            if !is_live {
                continue;
            }
            if let Action::If(_, branches) = &mut statement.action {
                for branch in branches {
                    let mut results = statement.results.iter();
                    branch.results.retain(|_| results.next().is_some_and(|var| self.live.contains(var)));
                }
                statement.results.retain(|var| self.live.contains(var));
            }
            statement.blocks_mut().iter_mut().for_each(|inner| self.block(inner));
            self.live.extend(statement.uses());
            block.statements.push(statement);
        }
        block.statements.reverse();
    }

    /// Gives a dead call's node to the call that does its work.
    fn bequeath(&mut self, statement: &Statement, is_live: bool) {
        let (Some(op), Some(result)) = (statement.op(), statement.results.first()) else { return };
        let Some(heir) = if is_live { Some(result) } else { self.heirs.get(result) }.copied() else { return };
        let uses = if is_live { Vec::new() } else { statement.uses() };
        for var in self.replaced.remove(result).into_iter().flatten().chain(uses) {
            self.heirs.entry(var).or_insert(heir);
        }
        if !is_live && !op.is_view {
            self.absorbed.entry(heir).or_default().push(statement.node.clone());
        }
    }
}
