//! Stage 7: cuts the statements into functions, and ends each tensor's life at its last use.
//!
//! The runtime gives the next op a buffer that was let go, so this is all that planning memory takes.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::program::{Action, Arg, Block, Life, Program, Statement, Step, Var, Variable};

/// The most statements in one function. rustc's time grows faster than a function's length.
const MAX_STATEMENTS: usize = 32;

pub(crate) fn allocate(program: &mut Program) {
    let vars = &program.vars;
    // A weight that is kept as it is needs no code.
    let is_code = |own: &Statement| {
        !matches!(own.action, Action::Step(Step::Weight(_))) || vars[own.results[0]].life != Life::Kept
    };
    let (code, listed) = std::mem::take(&mut program.load.statements).into_iter().partition(is_code);
    (program.load.statements, program.listed) = (code, listed);
    for block in [&mut program.load, &mut program.run] {
        let mut sole = HashSet::new();
        find_sole_tensors(block, &mut sole);
        cut(block, vars);
        Allocator { vars, sole }.block(block, BTreeSet::new());
    }
}

/// The tensors that an op made, and that no view, clone or sequence shares.
fn find_sole_tensors(block: &Block, sole: &mut HashSet<Var>) {
    block.visit(&mut |statement| match &statement.action {
        Action::Step(Step::Op(op)) if !op.is_view => sole.extend(&statement.results),
        Action::Step(Step::Helper("dim" | "dims" | "size" | "read" | "copy", ..)) => {}
        Action::Step(_) => statement.uses().iter().for_each(|var| _ = sole.remove(var)),
        Action::Loop(own) => own.initial.iter().for_each(|arg| arg.visit(&mut |var| _ = sole.remove(&var))),
        _ => {}
    });
    block.visit(&mut |statement| {
        let results = statement.blocks().iter().flat_map(|inner| &inner.results);
        results.for_each(|arg| arg.visit(&mut |var| _ = sole.remove(&var)));
    });
}

/// How many statements a function has for it.
fn size(statement: &Statement) -> usize {
    match statement.action {
        Action::Part(..) => 1,
        _ => 1 + statement.blocks().iter().flat_map(|block| &block.statements).map(size).sum::<usize>(),
    }
}

/// Makes runs of statements into functions, and runs of those, until few are left.
fn cut(block: &mut Block, vars: &Vec<Variable>) {
    block.statements.iter_mut().flat_map(Statement::blocks_mut).for_each(|inner| cut(inner, vars));
    while block.statements.iter().map(size).sum::<usize>() > MAX_STATEMENTS {
        let mut live = HashSet::new();
        block.results.iter().for_each(|arg| arg.visit(&mut |var| _ = live.insert(var)));
        let mut parts = Vec::new();
        while !block.statements.is_empty() {
            let sizes =
                block.statements.iter().rev().scan(0, |total, own| Some(std::mem::replace(total, *total + size(own))));
            let taken = sizes.take_while(|before| *before < MAX_STATEMENTS).count();
            let statements = block.statements.split_off(block.statements.len() - taken);
            let defined = statements.iter().flat_map(|statement| &statement.results).copied();
            let results: Vec<_> = defined.filter(|var| live.contains(var) && vars[*var].life != Life::Kept).collect();
            let node = statements[0].node.clone();
            let body = Block { statements, results: results.iter().copied().map(Arg::Clone).collect(), failure: None };
            let uses = body.uses();
            live.extend(uses.iter().copied());
            let parameters =
                uses.into_iter().filter(|var| vars[*var].life != Life::Kept).map(|var| (var, false)).collect();
            parts.push(Statement { results, action: Action::Part(body, parameters), node });
        }
        block.statements = parts.into_iter().rev().collect();
    }
}

struct Allocator<'a> {
    vars: &'a Vec<Variable>,
    sole: HashSet<Var>,
}

impl Allocator<'_> {
    /// `owned` are the variables from outside that the block may move or drop.
    fn block(&self, block: &mut Block, mut owned: BTreeSet<Var>) {
        let statements = std::mem::take(&mut block.statements);
        let uses: Vec<_> = statements.iter().map(Statement::uses).collect();
        let mut last: HashMap<_, _> =
            uses.iter().enumerate().flat_map(|(i, uses)| uses.iter().map(move |var| (*var, i))).collect();
        let mut results = Vec::new();
        block.results.iter().for_each(|arg| arg.visit(&mut |var| results.push(var)));
        last.extend(results.iter().map(|var| (*var, usize::MAX)));
        self.drop(block, owned.iter().copied().filter(|var| !last.contains_key(var)));
        for (i, (mut statement, uses)) in statements.into_iter().zip(uses).enumerate() {
            let ending: BTreeSet<_> =
                uses.iter().copied().filter(|var| last[var] == i && owned.contains(var)).collect();
            let taken = self.statement(&mut statement, &movable(&uses, &ending));
            let made: Vec<_> =
                statement.results.iter().copied().filter(|var| self.vars[*var].life != Life::Kept).collect();
            owned.extend(&made);
            block.statements.push(statement);
            let unused = made.into_iter().filter(|var| !last.contains_key(var));
            self.drop(block, ending.difference(&taken).copied().chain(unused));
        }
        let movable = movable(&results, &owned);
        block.results.iter_mut().for_each(|arg| arg.move_where(&|var| movable.contains(&var)));
    }

    fn drop(&self, block: &mut Block, vars: impl Iterator<Item = Var>) {
        let vars: Vec<_> = vars.filter(|var| self.vars[*var].ty.holds_gpu_memory()).collect();
        if !vars.is_empty() {
            block.statements.push(Statement { results: Vec::new(), action: Action::Drop(vars), node: "".into() });
        }
    }

    /// Has a statement take what it can of the variables that it is the last to use, and gives those that it took.
    fn statement(&self, statement: &mut Statement, movable: &BTreeSet<Var>) -> BTreeSet<Var> {
        let take = |args: &mut [Arg]| {
            let taken = std::cell::RefCell::new(BTreeSet::new());
            args.iter_mut()
                .for_each(|arg| arg.move_where(&|var| movable.contains(&var) && taken.borrow_mut().insert(var)));
            taken.into_inner()
        };
        match &mut statement.action {
            Action::Step(Step::Helper(_, _, args, _)) => take(args),
            Action::Step(Step::Value(arg)) => take(std::slice::from_mut(arg)),
            Action::Step(Step::Op(op)) => {
                let target = op.call.op().in_place().and_then(|port| op.inputs.get(port)?.clone());
                let Some(Arg::Var(var)) = target else { return BTreeSet::new() };
                if !movable.contains(&var) || !self.sole.contains(&var) || !op.keeps_shape {
                    return BTreeSet::new();
                }
                statement.action = Action::Step(Step::Overwrite(op.clone(), var));
                [var].into()
            }
            Action::If(_, branches) => {
                branches.iter_mut().for_each(|branch| self.block(branch, movable.clone()));
                movable.clone()
            }
            Action::Loop(own) => {
                self.block(&mut own.body, own.carried.iter().copied().collect());
                take(&mut own.initial)
            }
            Action::Part(body, parameters) => {
                parameters.iter_mut().for_each(|(var, is_taken)| *is_taken = movable.contains(var));
                self.block(body, movable.clone());
                movable.clone()
            }
            Action::Step(_) | Action::Drop(_) => BTreeSet::new(),
        }
    }
}

/// Those of `candidates` that are mentioned just once.
fn movable(mentions: &[Var], candidates: &BTreeSet<Var>) -> BTreeSet<Var> {
    let mut counts = HashMap::<Var, usize>::new();
    mentions.iter().for_each(|var| *counts.entry(*var).or_default() += 1);
    counts.into_iter().filter(|(var, count)| *count == 1 && candidates.contains(var)).map(|(var, _)| var).collect()
}
