//! Stage 3: the dtype assignments that an op accepts, and the kernels that each pass needs.
//!
//! A pass's kernels form a tree over the atoms that its template reads. All assignments share the tree,
//! and so share the emitted code; a leaf is a slot in which each assignment has its own kernel, or none.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::{self, Prospects};
use crate::diagnostic::{Diagnostic, Result};
use crate::dtype::DType;
use crate::fold::{Facts, Tree};
use crate::ir::{Expr, Given, Op, Type, Value};
use crate::kernel::{Kernel, Kiln, Request, Stop};
use crate::model::{Declared, Operator, Pass, TypeRef, Variant};

const MAX_ASSIGNMENTS: usize = 4096;
/// Bounds the search where many leaves turn out to be the same kernel.
const MAX_LEAVES: usize = 4096;
const DEFAULT_MAX_KERNELS: usize = 256;
/// The most rounds of a group that get kernels of their own.
const MAX_ROUNDS: i64 = 256;

pub(crate) struct Specialised {
    pub op: Arc<Operator>,
    /// A dtype for each type variable.
    pub assignments: Vec<Vec<DType>>,
    pub slots: Vec<Slot>,
    /// For each pass of each variant, the way to its slot. `None` if it can never run.
    pub trees: Vec<Vec<Option<Tree<usize>>>>,
    pub kernels: BTreeMap<u64, Arc<Kernel>>,
}

pub(crate) struct Slot {
    pub variant: usize,
    pub pass: usize,
    /// The kernel of each assignment.
    pub kernels: Vec<Option<u64>>,
}

/// With `only`, there are kernels for no other calls.
pub(crate) fn specialise(
    op: Arc<Operator>,
    kiln: &mut Kiln<'_>,
    portable: bool,
    only: Option<&[catalog::Call]>,
) -> std::result::Result<Specialised, Vec<Diagnostic>> {
    let (assignments, facts): (Vec<_>, Vec<_>) = assignments(&op)?.into_iter().unzip();
    let starts = op.declared.iter().map(|call| start(&op, call, &facts)).collect::<Result<Vec<_>>>()?;
    // Another crate's op may be large without its templates multiplying anything.
    let passes: usize = op.variants.iter().map(|variant| variant.passes.len()).sum();
    let usual = DEFAULT_MAX_KERNELS.max(if portable { 0 } else { 4 * passes * assignments.len() });
    let mut search = Search {
        op: &op,
        kiln,
        assignments: &assignments,
        only: only.map(Prospects::new),
        decided: Vec::new(),
        slots: Vec::new(),
        kernels: BTreeMap::new(),
        leaves: 0,
        max_kernels: op.max_kernels.unwrap_or(usual).saturating_mul(starts.len().max(1)),
    };
    let mut errors = Vec::new();
    let mut trees = Vec::new();
    // For each stage and assignment, whether a variant serves it on WebGPU's default limits.
    let mut served = vec![vec![op.variants.is_empty(); assignments.len()]; op.stages.len()];
    for (v, variant) in op.variants.iter().enumerate() {
        let passes = (0..variant.passes.len())
            .map(|pass| search.pass(v, pass, &facts, &starts).map_err(|error| errors.push(error)).ok().flatten());
        trees.push(passes.collect::<Vec<_>>());
        for (a, served) in served[variant.stage].iter_mut().enumerate().filter(|(_, served)| portable && !**served) {
            let mut facts = baseline(&facts[a]);
            let mut slots =
                trees[v].iter().flatten().flat_map(|tree| reachable(tree, &mut facts)).collect::<Vec<_>>().into_iter();
            *served = !facts.refutes(&Expr::all([variant.requires.clone(), variant.when.clone()]))
                && slots.all(|slot| search.slots[slot].kernels[a].is_none_or(|id| search.kernels[&id].is_portable()));
        }
        if search.kernels.len() > search.max_kernels {
            break;
        }
    }
    let unserved = served.iter().find_map(|stage| stage.iter().position(|served| !served));
    if let Some(a) = unserved.filter(|_| portable && errors.is_empty()) {
        let error = op.span.error(format!("no variant of {} runs on WebGPU's default limits", op.name));
        let hint =
            "add one that requires nothing, within 256 invocations, 16384 bytes of workgroup memory and 8 buffers";
        errors.push(error.note(format!("dtypes: {}", describe(&op, &assignments[a]))).hint(hint));
    }
    let Search { slots, kernels, .. } = search;
    if errors.is_empty() { Ok(Specialised { op, assignments, slots, trees, kernels }) } else { Err(errors) }
}

/// `facts`, on a device with no optional feature but f16.
fn baseline(facts: &Facts) -> Facts {
    let lacks = |facts: Facts, field| facts.with(&Expr::given(Given::Device(field), Type::Bool), &Value::Bool(false));
    ["subgroups", "matrices"].into_iter().fold(facts.clone(), lacks)
}

/// The slots that a call can reach without a yes from any question about the device.
fn reachable(tree: &Tree<usize>, facts: &mut Facts) -> Vec<usize> {
    fn asks_device(expr: &Expr) -> bool {
        matches!(expr.op, Op::Given(Given::Device(_), _)) || (expr.depth < 8 && expr.args.iter().any(asks_device))
    }
    match tree {
        Tree::Leaf(slot) => vec![*slot],
        // The manifest chose by the device's limits, which is taken on trust here and checked at each call.
        Tree::Fork(atom, _) if asks_device(atom) && facts.fold(atom).is_err() => Vec::new(),
        Tree::Fork(atom, arms) => {
            let known = facts.fold(atom).ok();
            let arms = arms.iter().filter(|(values, _)| known.as_ref().is_none_or(|known| values.contains(known)));
            arms.flat_map(|(_, tree)| reachable(tree, facts)).collect()
        }
    }
}

fn describe(op: &Operator, assignment: &[DType]) -> String {
    let pairs =
        op.signature.type_vars.iter().zip(assignment).map(|(var, dtype)| format!("{} = {}", var.name, dtype.name));
    pairs.collect::<Vec<_>>().join(", ")
}

/// What holds whenever a variant is tried.
fn preconditions(op: &Operator) -> impl Iterator<Item = Expr> {
    op.checks.iter().map(|check| check.condition.clone()).chain([op.when.clone()])
}

pub(crate) fn assignments(op: &Operator) -> Result<Vec<(Vec<DType>, Facts)>> {
    let vars = &op.signature.type_vars;
    if vars.iter().fold(1usize, |count, var| count.saturating_mul(var.dtypes.len())) > MAX_ASSIGNMENTS {
        let error = op.span.error(format!("{} has more than {MAX_ASSIGNMENTS} assignments of dtypes", op.name));
        return Err(error.hint("let ports share a type variable"));
    }
    let mut all = vec![(Vec::new(), Facts::default())];
    for var in vars {
        let extend = |(dtypes, facts): &(Vec<DType>, Facts), dtype: DType| {
            ([&dtypes[..], &[dtype]].concat(), facts.with(&var.atom, &Value::text(dtype.name)))
        };
        all = all.iter().flat_map(|partial| var.dtypes.iter().map(|dtype| extend(partial, *dtype))).collect();
    }
    let accepts = Expr::all(preconditions(op));
    all.retain_mut(|(_, facts)| !facts.refutes(&accepts) && (op.variants.is_empty() || has_variants(op, facts)));
    if all.is_empty() {
        let error = op.span.error(format!("{} accepts no dtypes at all", op.name));
        return Err(error.hint("a check or every variant's `when` is always false"));
    }
    Ok(all)
}

/// Whether every stage that is needed may find a variant.
fn has_variants(op: &Operator, facts: &mut Facts) -> bool {
    let mut stages = op.stages.iter().enumerate();
    stages.all(|(stage, own)| {
        facts.refutes(&own.is_needed) || op.variants_of(stage).any(|(_, variant)| !facts.refutes(&variant.when))
    })
}

/// Each assignment, with what a declared call settles. It needs no kernel if it can't be that call's, or has nothing to do.
fn start(op: &Operator, call: &Declared, assignments: &[Facts]) -> Result<Vec<State>> {
    let shapes = op.results.iter().zip(&op.signature.outputs).filter(|(_, port)| !port.optional && !port.variadic);
    // A shape that can't be computed refutes this.
    let sound = shapes.map(|(result, _)| result.shape.test(Op::Compare("=="), &result.shape));
    let accepts = Expr::all([call.condition.clone()].into_iter().chain(preconditions(op)).chain(sound));
    let mut is_taken = false;
    let state = |facts: &Facts| {
        let mut facts = call.facts.iter().fold(facts.clone(), |facts, (atom, value)| facts.with(atom, value));
        let is_empty = |shape| matches!(shape, Ok(Value::List(dims)) if dims.contains(&Value::Int(0)));
        let is_idle = op.variants.is_empty() || op.results.iter().all(|result| is_empty(facts.fold(&result.shape)));
        let fits = !facts.refutes(&accepts) && (is_idle || has_variants(op, &mut facts));
        is_taken |= fits;
        if fits && !is_idle { State::Open(facts) } else { State::Settled(None) }
    };
    let states = assignments.iter().map(state).collect();
    let error = || op.span.error(format!("{} doesn't accept the declared call {}", op.name, call.text));
    if is_taken {
        Ok(states)
    } else {
        Err(error().hint("a check, an output's shape or every variant's `when` rules it out"))
    }
}

#[derive(Clone)]
enum State {
    Open(Facts),
    Settled(Option<u64>),
}

struct Search<'a, 'k> {
    op: &'a Operator,
    kiln: &'a mut Kiln<'k>,
    assignments: &'a [Vec<DType>],
    only: Option<Prospects<'a>>,
    /// The forks on the way to the leaf in hand.
    decided: Vec<(Expr, Value)>,
    slots: Vec<Slot>,
    kernels: BTreeMap<u64, Arc<Kernel>>,
    leaves: usize,
    max_kernels: usize,
}

impl Search<'_, '_> {
    /// A pass's tree. With declared calls, it asks first which of them a call is.
    fn pass(&mut self, v: usize, p: usize, facts: &[Facts], starts: &[Vec<State>]) -> Result<Option<Tree<usize>>> {
        self.leaves = 0;
        if starts.is_empty() {
            return self.explore(v, p, facts.iter().cloned().map(State::Open).collect());
        }
        let mut arms = Vec::new();
        for ((number, states), call) in (0..).zip(starts).zip(&self.op.declared) {
            self.leaves = 0;
            let tree = self.explore(v, p, states.clone());
            let tree = tree.map_err(|error| error.note(format!("for the declared call {}", call.text)))?;
            arms.extend(tree.map(|tree| (Value::Int(number), tree)));
        }
        Ok(Tree::fork(Declared::atom(), arms))
    }

    fn explore(&mut self, v: usize, p: usize, mut states: Vec<State>) -> Result<Option<Tree<usize>>> {
        let variant = &self.op.variants[v];
        let pass = &variant.passes[p];
        let is_needed = &self.op.stages[variant.stage].is_needed;
        let guards = [is_needed, &variant.requires, &variant.when].into_iter().chain(&pass.when).cloned();
        let guard = Expr::all(guards.chain(preconditions(self.op)));
        for a in 0..states.len() {
            let State::Open(facts) = &mut states[a] else { continue };
            let is_unused = |only: &mut Prospects<'_>| !only.allow(&self.assignments[a], &guard, &self.decided);
            if self.only.as_mut().is_some_and(is_unused) || facts.refutes(&guard) {
                states[a] = State::Settled(None);
                continue;
            }
            match self.kernel(pass, a, facts, &guard) {
                Ok(kernel) => states[a] = State::Settled(Some(self.keep(kernel, variant, pass)?)),
                Err(Stop::Error(error)) => {
                    // The template may print the round that it is in.
                    if let Some((counter, rounds)) = open_rounds(pass, &mut states) {
                        if self.op.max_kernels.is_none() {
                            self.max_kernels += rounds as usize * states.len();
                        }
                        return self.fork(v, p, &states, counter, (0..rounds).map(Value::Int).collect());
                    }
                    let dtypes = describe(self.op, &self.assignments[a]);
                    return Err(error.note(format!(
                        "in {}, variant `{}`, pass `{}`, with {dtypes}",
                        self.op.name, variant.id, pass.id
                    )));
                }
                Err(Stop::Needs(atom)) => return self.fork(v, p, &states, atom.clone(), atom.domain()),
            }
        }
        self.leaves += 1;
        if self.leaves > MAX_LEAVES {
            return Err(self.too_many(format!("more than {MAX_LEAVES} combinations of values to try"), variant, pass));
        }
        let kernels: Vec<_> =
            states.iter().map(|state| if let State::Settled(id) = state { *id } else { None }).collect();
        if kernels.iter().all(Option::is_none) {
            return Ok(None);
        }
        let slot = self.slots.iter().position(|slot| slot.kernels == kernels).unwrap_or_else(|| {
            self.slots.push(Slot { variant: v, pass: p, kernels });
            self.slots.len() - 1
        });
        Ok(Some(Tree::Leaf(slot)))
    }

    fn fork(
        &mut self,
        v: usize,
        p: usize,
        states: &[State],
        atom: Expr,
        values: Vec<Value>,
    ) -> Result<Option<Tree<usize>>> {
        let mut arms = Vec::new();
        for value in values {
            let decide = |state: &State| match state {
                State::Open(facts) => State::Open(facts.with(&atom, &value)),
                State::Settled(id) => State::Settled(*id),
            };
            self.decided.push((atom.clone(), value.clone()));
            let tree = self.explore(v, p, states.iter().map(decide).collect());
            self.decided.pop();
            arms.extend(tree?.map(|tree| (value, tree)));
        }
        Ok(Tree::fork(atom, arms))
    }

    fn kernel(
        &mut self,
        pass: &Pass,
        a: usize,
        facts: &mut Facts,
        guard: &Expr,
    ) -> std::result::Result<Arc<Kernel>, Stop> {
        let signature = &self.op.signature;
        let fixed = signature.inputs.iter().chain(&signature.outputs).filter_map(|port| match port.dtype {
            Some(TypeRef::Fixed(dtype)) => Some(dtype),
            _ => None,
        });
        let has_f16 = fixed.chain(self.assignments[a].iter().copied()).any(|dtype| dtype.wgsl == "f16");
        self.kiln.kernel(Request { pass, facts, guard, has_f16 })
    }

    fn keep(&mut self, kernel: Arc<Kernel>, variant: &Variant, pass: &Pass) -> Result<u64> {
        let id = kernel.id;
        self.kernels.insert(id, kernel);
        if self.kernels.len() > self.max_kernels {
            return Err(self.too_many(format!("more than {} kernels", self.max_kernels), variant, pass));
        }
        Ok(id)
    }

    fn too_many(&self, what: String, variant: &Variant, pass: &Pass) -> Diagnostic {
        pass.span
            .error(format!("{} has {what}", self.op.name))
            .note(format!(
                "the limit was passed in variant `{}`; each value that a template reads multiplies its kernels",
                variant.id
            ))
            .hint("move an option into `params`, key on width rather than dtype, or raise `maxKernels`")
    }
}

/// The counter of the outermost group whose round is undecided and whose count is known, and the most rounds it has.
fn open_rounds(pass: &Pass, states: &mut [State]) -> Option<(Expr, i64)> {
    pass.groups.iter().find_map(|group| {
        let mut open =
            states.iter_mut().filter_map(|state| if let State::Open(facts) = state { Some(facts) } else { None });
        let rounds =
            open.try_fold(1, |most: i64, facts| match (facts.fold(&group.counter()), facts.fold(&group.count)) {
                (Err(_), Ok(Value::Int(count @ ..=MAX_ROUNDS))) => Some(most.max(count)),
                _ => None,
            });
        Some((group.counter(), rounds?))
    })
}
