//! Stage 5: drops what no output needs, and finds what the model must keep of its load.
//!
//! Fusion belongs after this, and before allocation.

use std::collections::HashSet;

use crate::program::{Action, Block, Life, Program, Var};

pub(crate) fn rewrite(program: &mut Program) {
    let mut live = HashSet::new();
    prune(&mut program.run, &mut live);
    for var in &live {
        let life = &mut program.vars[var.0 as usize].life;
        *life = if *life == Life::Run { Life::Run } else { Life::Kept };
    }
    prune(&mut program.load, &mut live);
}

fn prune(block: &mut Block, live: &mut HashSet<Var>) {
    block.results.iter().for_each(|arg| arg.visit(&mut |var| _ = live.insert(var)));
    for mut statement in std::mem::take(&mut block.statements).into_iter().rev() {
        if !statement.results.iter().any(|var| live.contains(var)) {
            continue;
        }
        if let Action::If(_, branches) = &mut statement.action {
            for branch in branches {
                let mut results = statement.results.iter();
                branch.results.retain(|_| results.next().is_some_and(|var| live.contains(var)));
            }
            statement.results.retain(|var| live.contains(var));
        }
        statement.blocks_mut().iter_mut().for_each(|inner| prune(inner, live));
        live.extend(statement.uses());
        block.statements.push(statement);
    }
    block.statements.reverse();
}
