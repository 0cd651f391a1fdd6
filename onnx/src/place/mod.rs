//! Stages 3 and 4: finds each value's dtype and shape, and where it is computed, and writes the statements for it.
//!
//! They are one walk, as shapes are host values too. A value is a constant, host arithmetic, computed at load from the
//! weights, or on the GPU. Work that repeats earlier work is dropped here, so that equal lengths are one variable.

mod arithmetic;
mod control;
mod convert;
mod demand;
mod einsum;
mod gpu;
mod layout;
mod lengths;
mod ports;
mod problems;
mod recover;
mod sequences;
mod settle;
mod state;
mod value;

use std::collections::{HashMap, HashSet};

use opkiln_codegen::catalog::{Catalog, Refusal};

pub(crate) use problems::Problems;

use crate::error::{MAX_FOLDED, Result, refuse};
use crate::graph::{Attribute, Graph, INTERNAL, Id, Imported, MICROSOFT, NEWEST_OPSET, Name, Node, ONNX};
use crate::program::{Action, Arg, Block, Effect, Life, Program, Statement, Step, Type, Var, Variable};
use crate::tensor::Elem;
use demand::Demand;
use lengths::Lengths;
use value::{Form, Value};

/// Why a node gives no values.
enum Stop {
    Refused(Refusal),
    /// One of its inputs has none.
    Poisoned,
    /// Nothing more can be learned of the model.
    Fatal(crate::Error),
}

type Placed<T> = std::result::Result<T, Stop>;

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<crate::Error> for Stop {
    fn from(error: crate::Error) -> Self {
        Self::Fatal(error)
    }
}

fn invalid<T>(message: impl ToString) -> Placed<T> {
    Err(Refusal::Invalid(message.to_string()).into())
}

fn unsupported<T>(what: impl ToString) -> Placed<T> {
    Err(Refusal::Unsupported(what.to_string()).into())
}

/// A block that is being written.
#[derive(Default)]
struct Scope {
    statements: Vec<Statement>,
    done: HashMap<(Step, Vec<Type>), Vec<Var>>,
    /// Whether it does again what the run has done around it, so that the work there can be dropped.
    is_sealed: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// Whether doubles on the GPU are `f32`.
    pub narrows: bool,
    pub fuses: bool,
    /// Whether products of `f32` are made `f16` later.
    pub halves: bool,
}

struct Placer<'a> {
    catalog: &'a Catalog,
    narrows: bool,
    names: &'a [Name],
    states: &'a HashMap<Id, usize>,
    in_place: &'a HashSet<Id>,
    /// Whether matrices of floats may be laid out for a few rows at a time, as a model with state mostly runs so.
    decodes: bool,
    /// By [`Id`].
    demands: Vec<Demand>,
    values: Vec<Value>,
    vars: Vec<Variable>,
    lengths: Lengths,
    /// Whether there is one to recover.
    has_attention: bool,
    /// The load's, the run's, and then those inside it.
    scopes: Vec<Scope>,
    /// What each loop was last found to carry.
    carried: HashMap<*const Node, Vec<Form>>,
    /// `None` without fusion.
    history: Option<recover::History>,
    folded: usize,
    problems: Problems,
    /// The node in hand, and the name of its first output.
    node: Name,
    hint: Name,
}

/// With problems, the program lacks what they touch.
pub(crate) fn place(model: &Imported, catalog: &Catalog, options: Options) -> Result<(Program, Problems)> {
    let Options { narrows, fuses, halves } = options;
    let mut placer = Placer {
        catalog,
        narrows,
        names: &model.names,
        states: &model.states,
        in_place: &model.in_place,
        decodes: !model.states.is_empty() && !halves,
        demands: demand::find(model, catalog)?,
        values: vec![Value::Poison; model.names.len()],
        vars: Vec::new(),
        lengths: Lengths::default(),
        has_attention: fuses && recover::has_attention(&model.graph),
        scopes: vec![Scope::default(), Scope::default()],
        carried: HashMap::new(),
        history: fuses.then(|| recover::History::new(&model.graph, model.names.len())),
        folded: 0,
        problems: Problems::default(),
        node: "".into(),
        hint: "".into(),
    };
    let inputs = placer.inputs(&model.inputs)?;
    placer.graph(&model.graph)?;
    let (outputs, results) = placer.outputs(&model.outputs, &inputs)?.into_iter().unzip();
    placer.store_state(&model.outputs, &inputs)?;
    let [run, load] = [results, Vec::new()].map(|results| placer.close(results));
    let (replaced, (listed, absorbed)) =
        (placer.history.map(recover::History::replaced).unwrap_or_default(), Default::default());
    Ok((Program { vars: placer.vars, load, listed, run, inputs, outputs, replaced, absorbed }, placer.problems))
}

impl Placer<'_> {
    fn graph(&mut self, graph: &Graph) -> Result<()> {
        let outer = (self.node.clone(), self.hint.clone());
        for node in &graph.nodes {
            if self.demand(node).is_none() {
                continue;
            }
            self.node = node.name.clone();
            self.hint = node.outputs.iter().flatten().next().map_or(&node.name, |id| &self.names[id.0]).clone();
            let placed = self.node(node);
            let values = self.note(placed, || format!("the {} node {:?}", node.full_op(), node.name))?;
            let values = values.unwrap_or_default();
            self.history.iter_mut().for_each(|history| history.note_uses(node, &values));
            let values = values.into_iter().chain(std::iter::repeat(Value::Poison));
            for (id, value) in node.outputs.iter().zip(values).filter_map(|(id, value)| Some(((*id)?, value))) {
                self.values[id.0] = value;
            }
            if self.folded > MAX_FOLDED {
                refuse!("its folded constants have more than {MAX_FOLDED} elements in all, which is the limit");
            }
        }
        (self.node, self.hint) = outer;
        Ok(())
    }

    /// Adds a refusal to the problems.
    fn note<T>(&mut self, placed: Placed<T>, place: impl FnOnce() -> String) -> Result<Option<T>> {
        match placed {
            Ok(value) => return Ok(Some(value)),
            Err(Stop::Refused(refusal)) => self.problems.add(refusal, place()),
            Err(Stop::Fatal(error)) => return Err(error),
            Err(Stop::Poisoned) => {}
        }
        Ok(None)
    }

    fn node(&mut self, node: &Node) -> Placed<Vec<Value>> {
        let own = self.catalog.find_own(&node.domain, &node.op);
        let is_standard = own.is_none() && &*node.domain == ONNX;
        if is_standard && !(1..=NEWEST_OPSET).contains(&node.version) {
            return unsupported(format_args!("opset {}, as the newest is {NEWEST_OPSET}", node.version));
        }
        if is_standard || (own.is_none() && &*node.domain == INTERNAL) {
            let values = self.without_kernel(node)?;
            if let Some(values) = values {
                if node.outputs.iter().skip(values.len()).any(Option::is_some) {
                    return invalid(format_args!(
                        "it gives {} outputs, and lists {}",
                        values.len(),
                        node.outputs.len()
                    ));
                }
                return Ok(values);
            }
        }
        let Some(op) = self.catalog.find(&node.domain, &node.op).map_err(crate::Error::from)? else {
            // What its subgraphs lack is listed too.
            self.only_check(node)?;
            return unsupported(format_args!("the op {}", node.full_op()));
        };
        if let Some(opsets) = op.opsets().filter(|opsets| !opsets.contains(&node.version)) {
            let (op, version) = (node.full_op(), node.version);
            return unsupported(format_args!(
                "the op {op} of opset {version}, outside {} to {}",
                opsets.start(),
                opsets.end()
            ));
        }
        let call = self.call(op, node)?;
        let inputs =
            node.inputs.iter().map(|id| id.map(|id| self.value(id)).transpose()).collect::<Placed<Vec<_>>>()?;
        if is_standard && let Some(values) = self.on_host(node, &inputs)? {
            return Ok(values);
        }
        if node.output(0).is_some_and(|y| self.in_place.contains(&y)) {
            return self.cached_attention(node, &inputs);
        }
        let mut values = self.on_gpu(node, call, &inputs)?;
        if is_standard {
            self.settle_lengths(node, &inputs, &mut values)?;
        }
        match (&*node.domain, &*node.op) {
            _ if own.is_some() => {}
            (ONNX, _) | (MICROSOFT, "MatMulNBits") => self.recover(node, inputs, &mut values),
            (MICROSOFT, "SkipSimplifiedLayerNormalization") => _ = self.split_skip_norm(node, &inputs, &mut values),
            _ => {}
        }
        Ok(values)
    }

    /// The ops that have no manifest, or need no kernel here.
    fn without_kernel(&mut self, node: &Node) -> Placed<Option<Vec<Value>>> {
        let value = match (&*node.domain, &*node.op) {
            (ONNX, "Constant") => match node.attribute("value") {
                Some(Attribute::Tensor(tensor)) => Value::Constant(tensor.clone()),
                _ => return invalid("it has no value"),
            },
            (ONNX, "Identity") => self.input(node, 0)?,
            (ONNX, "Shape") => self.shape(node)?,
            (ONNX, "Size") => self.size(node)?,
            (ONNX, "Cast") if node.version >= 6 => self.cast(node, Elem::from_code(node.int("to").unwrap_or(0)))?,
            (ONNX, "CastLike") => self.cast(node, self.input(node, 1)?.elem()?)?,
            (ONNX, "Einsum") if node.version >= 12 => return Ok(self.einsum(node)?.map(|value| vec![value])),
            (ONNX, "If") => return self.branches(node).map(Some),
            (ONNX, "Loop") => return self.rounds(node).map(Some),
            (INTERNAL, "Stream") => Value::number(Elem::I64, self.step(Step::Stream, &[Type::Int])[0].into()),
            _ => return Ok(self.of_sequences(node)?.map(|value| vec![value])),
        };
        Ok(Some(vec![value]))
    }

    fn demand(&self, node: &Node) -> Demand {
        Demand::of(&node.outputs, &self.demands)
    }

    fn value(&self, id: Id) -> Placed<Value> {
        match &self.values[id.0] {
            Value::Poison => Err(Stop::Poisoned),
            value => Ok(value.clone()),
        }
    }

    fn input(&self, node: &Node, position: usize) -> Placed<Value> {
        node.input(position).map_or_else(|| invalid(format_args!("input {position} is missing")), |id| self.value(id))
    }

    fn var(&mut self, ty: Type, life: Life) -> Var {
        self.vars.push(Variable { ty, hint: self.hint.clone(), life });
        Var(self.vars.len() as u32 - 1)
    }

    fn found(&self, key: &(Step, Vec<Type>)) -> Option<&Vec<Var>> {
        let first = self.scopes.iter().rposition(|scope| scope.is_sealed).unwrap_or(1);
        let seen = self.scopes[first..].iter().rev().chain(&self.scopes[..1]);
        seen.into_iter().find_map(|scope| scope.done.get(key)).filter(|_| key.0 != Step::Stream)
    }

    /// The results of a step, which is added unless it has been taken. One that makes tensors from nothing but weights
    /// and constants is taken at load.
    fn step(&mut self, step: Step, types: &[Type]) -> Vec<Var> {
        let key = (step, types.to_vec());
        if let Some(results) = self.found(&key) {
            return results.clone();
        }
        let mut is_fixed = types.iter().all(|ty| matches!(ty, Type::Tensor(_)));
        key.0.args().into_iter().for_each(|arg| arg.visit(&mut |var| is_fixed &= self.vars[var].life == Life::Load));
        let (life, scope) = if is_fixed { (Life::Load, 0) } else { (Life::Run, self.scopes.len() - 1) };
        let results: Vec<_> = types.iter().map(|ty| self.var(ty.clone(), life)).collect();
        let statement =
            Statement { results: results.clone(), action: Action::Step(key.0.clone()), node: self.node.clone() };
        self.scopes[scope].statements.push(statement);
        self.scopes[scope].done.insert(key, results.clone());
        results
    }

    /// A call of a function of `rt::model` that can't fail.
    fn helper(&mut self, name: &'static str, args: impl Into<Vec<Arg>>, ty: Type) -> Var {
        self.step(Step::Helper(name, Vec::new(), args.into(), Effect::None), &[ty])[0]
    }

    fn try_helper(&mut self, name: &'static str, args: impl Into<Vec<Arg>>, ty: Type) -> Var {
        self.step(Step::Helper(name, Vec::new(), args.into(), Effect::CanFail), &[ty])[0]
    }

    /// Adds a statement of the run that is never a repeat.
    fn add(&mut self, results: Vec<Var>, action: Action) {
        let (innermost, node) = (self.scopes.len() - 1, self.node.clone());
        self.scopes[innermost].statements.push(Statement { results, action, node });
    }

    /// Ends the innermost scope.
    fn close(&mut self, results: Vec<Arg>) -> Block {
        Block { statements: self.scopes.pop().unwrap_or_default().statements, results, failure: None }
    }
}
