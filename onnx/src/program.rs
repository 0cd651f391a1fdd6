//! A model as statements on variables, each of which is given its value once.

use std::collections::{BTreeSet, HashMap};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use opkiln_codegen::catalog::{Call, Catalog};
use opkiln_core::DType;

use crate::graph::{INTERNAL, Name, ONNX, Port};
use crate::tensor::Tensor;

pub(crate) struct Program {
    /// By [`Var`].
    pub vars: Vec<Variable>,
    /// What follows from the weights alone.
    pub load: Block,
    /// The weights that are kept as they are. Allocation takes them out of `load`.
    pub listed: Vec<Statement>,
    pub run: Block,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    /// Each tensor that a rewrite gives in another way, with the one that it gives.
    pub replaced: Vec<(Var, Var)>,
    /// The earlier nodes that a call stands for too, by its first result.
    pub absorbed: HashMap<Var, Vec<Name>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Var(pub u32);

pub(crate) struct Variable {
    pub ty: Type,
    /// What it is named after.
    pub hint: Name,
    pub life: Life,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Life {
    Run,
    Load,
    /// Made at load, and held by the model.
    Kept,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// An `i64`, which holds any integer or bool.
    Int,
    /// An `f64`.
    Float,
    Ints,
    Floats,
    Tensor(DType),
    Sequence(DType),
    Optional(Box<Type>),
}

pub(crate) struct Input {
    /// With the dtype that the caller gives.
    pub port: Port,
    pub var: Var,
    /// If it is state, the place of its next value among the file's outputs.
    pub next: Option<usize>,
}

pub(crate) struct Output {
    /// With the type that was inferred.
    pub port: Port,
    pub ty: Type,
}

#[derive(Default)]
pub(crate) struct Block {
    pub statements: Vec<Statement>,
    pub results: Vec<Arg>,
    /// Why no run gets through it, if none does.
    pub failure: Option<String>,
}

pub(crate) struct Statement {
    pub results: Vec<Var>,
    pub action: Action,
    pub node: Name,
}

pub(crate) enum Action {
    Step(Step),
    If(Arg, [Block; 2]),
    Loop(Box<Loop>),
    /// A function of its own, with its parameters, and whether it takes each by value.
    Part(Block, Vec<(Var, bool)>),
    Drop(Vec<Var>),
}

/// An action whose results follow from what it says, so that a second one is the first over again.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Op(Rc<Op>),
    /// An op that writes over one of its inputs, and gives that.
    Overwrite(Rc<Op>, Var),
    /// A function of `rt::model`, with its type arguments.
    Helper(&'static str, Vec<Type>, Vec<Arg>, Effect),
    Value(Arg),
    Weight(Weight),
    /// The exception: each one is new.
    Stream,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Op {
    pub call: Call,
    /// By port.
    pub inputs: Vec<Option<Arg>>,
    /// Which of the node's outputs are results.
    pub outputs: Vec<bool>,
    /// Whether the results are the parts of a variadic output.
    pub is_split: bool,
    pub is_view: bool,
    /// Whether its output is certain to have the shape of the input that it can overwrite.
    pub keeps_shape: bool,
    /// Whether its optional outputs are written over their inputs, and so are no results.
    pub is_in_place: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    None,
    CanFail,
    /// It waits for the GPU.
    Reads,
    /// It can fail, and stays even with no results: it changes the model's state, or checks what the build assumed.
    Stays,
}

#[derive(Clone)]
pub(crate) struct Weight(pub Rc<Tensor>);

/// Its results are what is carried when it ends.
pub(crate) struct Loop {
    pub limit: Arg,
    pub round: Var,
    /// The first says whether to go on.
    pub carried: Vec<Var>,
    pub initial: Vec<Arg>,
    pub body: Block,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arg {
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    /// A number by value, and anything else by reference.
    Var(Var),
    /// By value. It is cloned, unless allocation finds that it can be moved.
    Clone(Var),
    Move(Var),
    Slice(Vec<Arg>),
    Vec(Vec<Arg>),
    Gpu,
    None,
    Some(Box<Arg>),
    /// An `f32`, from a float.
    Single(Box<Arg>),
    /// An element of a dtype, from a number.
    Element(DType, Box<Arg>),
    /// A reference to what a function of `rt::model` makes of it.
    Through(&'static str, Box<Arg>),
}

impl Program {
    pub fn calls(&self) -> Vec<&Call> {
        [self.load.calls(), self.run.calls()].concat()
    }

    /// The nodes that a statement stands for.
    pub fn nodes<'a>(&'a self, statement: &'a Statement) -> Vec<&'a Name> {
        let earlier = statement.results.first().and_then(|var| self.absorbed.get(var)).into_iter().flatten();
        let mut seen = std::collections::HashSet::new();
        earlier.chain([&statement.node]).filter(|node| seen.insert(*node)).collect()
    }
}

impl PartialEq for Weight {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Weight {}

impl Hash for Weight {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

impl std::ops::Index<Var> for Vec<Variable> {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self[var.0 as usize]
    }
}

impl Type {
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Float)
    }

    pub fn holds_gpu_memory(&self) -> bool {
        matches!(self, Self::Tensor(_) | Self::Sequence(_) | Self::Optional(_))
    }
}

impl Arg {
    /// Shows each mention of a variable.
    pub fn visit(&self, see: &mut impl FnMut(Var)) {
        match self {
            Self::Var(var) | Self::Clone(var) | Self::Move(var) => see(*var),
            Self::Slice(items) | Self::Vec(items) => items.iter().for_each(|item| item.visit(see)),
            Self::Some(inner) | Self::Single(inner) | Self::Element(_, inner) | Self::Through(_, inner) => {
                inner.visit(see)
            }
            Self::Int(_) | Self::Float(_) | Self::Gpu | Self::None => {}
        }
    }

    /// Moves the variables that `can_move`, in the place of cloning them.
    pub fn move_where(&mut self, can_move: &impl Fn(Var) -> bool) {
        match self {
            Self::Clone(var) if can_move(*var) => *self = Self::Move(*var),
            Self::Vec(items) => items.iter_mut().for_each(|item| item.move_where(can_move)),
            Self::Some(inner) => inner.move_where(can_move),
            _ => {}
        }
    }
}

impl Step {
    pub fn args(&self) -> Vec<&Arg> {
        match self {
            Self::Op(op) | Self::Overwrite(op, _) => op.inputs.iter().flatten().collect(),
            Self::Helper(_, _, args, _) => args.iter().collect(),
            Self::Value(arg) => vec![arg],
            Self::Weight(_) | Self::Stream => Vec::new(),
        }
    }
}

impl Op {
    /// Each tensor that it is given, with its port and its place there.
    pub fn tensors(&self, vars: &[Variable]) -> Vec<([usize; 2], Var)> {
        let mut tensors = Vec::new();
        for (port, arg) in self.inputs.iter().enumerate().filter_map(|(port, arg)| Some((port, arg.as_ref()?))) {
            let items = if let Arg::Slice(items) = arg { items } else { std::slice::from_ref(arg) };
            tensors.extend(items.iter().enumerate().filter_map(|(item, arg)| match arg {
                Arg::Var(var) if matches!(vars[var.0 as usize].ty, Type::Tensor(_)) => Some(([port, item], *var)),
                _ => None,
            }));
        }
        tensors
    }

    /// Whether it is opkiln's own op of one of some names.
    pub fn is_among(&self, names: &str, catalog: &Catalog) -> bool {
        let op = self.call.op();
        let is_named = names.split_whitespace().any(|name| name == op.name());
        is_named && [ONNX, INTERNAL].contains(&op.domain()) && catalog.find_own(op.domain(), op.name()).is_none()
    }

    /// A call with one result, which is a new tensor.
    pub fn plain(call: Call, inputs: Vec<Option<Arg>>) -> Action {
        let op = Self {
            call,
            inputs,
            outputs: vec![true],
            is_split: false,
            is_view: false,
            keeps_shape: false,
            is_in_place: false,
        };
        Action::Step(Step::Op(op.into()))
    }
}

impl Statement {
    pub fn op(&self) -> Option<&Op> {
        if let Action::Step(Step::Op(op) | Step::Overwrite(op, _)) = &self.action { Some(op) } else { None }
    }

    /// The elements of the tensor that it makes, if they are written in the code.
    pub fn literal(&self) -> Option<&[Arg]> {
        let Action::Step(Step::Helper("upload", _, args, _)) = &self.action else { return None };
        if let [_, Arg::Slice(items), _] = &args[..] { Some(items) } else { None }
    }

    pub fn blocks(&self) -> &[Block] {
        match &self.action {
            Action::If(_, branches) => branches,
            Action::Loop(own) => std::slice::from_ref(&own.body),
            Action::Part(body, _) => std::slice::from_ref(body),
            Action::Step(_) | Action::Drop(_) => &[],
        }
    }

    pub fn blocks_mut(&mut self) -> &mut [Block] {
        match &mut self.action {
            Action::If(_, branches) => branches,
            Action::Loop(own) => std::slice::from_mut(&mut own.body),
            Action::Part(body, _) => std::slice::from_mut(body),
            Action::Step(_) | Action::Drop(_) => &mut [],
        }
    }

    /// Each mention of a variable from outside it. All those in a block count as one.
    pub fn uses(&self) -> Vec<Var> {
        let (args, own) = match &self.action {
            Action::Step(step) => (step.args(), Vec::new()),
            Action::If(condition, _) => (vec![condition], Vec::new()),
            Action::Loop(own) => {
                (own.initial.iter().chain([&own.limit]).collect(), [&own.carried[..], &[own.round]].concat())
            }
            Action::Part(..) | Action::Drop(_) => Default::default(),
        };
        let mut inner: BTreeSet<_> = self.blocks().iter().flat_map(Block::uses).collect();
        own.iter().for_each(|var| _ = inner.remove(var));
        let mut uses = Vec::from_iter(inner);
        args.into_iter().for_each(|arg| arg.visit(&mut |var| uses.push(var)));
        uses
    }
}

impl Block {
    /// The place of the statement that makes each of its own variables.
    pub fn makers(&self) -> HashMap<Var, usize> {
        self.statements.iter().enumerate().flat_map(|(i, own)| own.results.iter().map(move |var| (*var, i))).collect()
    }

    /// The variables from outside it.
    pub fn uses(&self) -> BTreeSet<Var> {
        let mut uses: BTreeSet<_> = self.statements.iter().flat_map(Statement::uses).collect();
        self.results.iter().for_each(|arg| arg.visit(&mut |var| _ = uses.insert(var)));
        self.statements.iter().flat_map(|statement| &statement.results).for_each(|var| _ = uses.remove(var));
        uses
    }

    /// Shows every statement, in inner blocks too.
    pub fn visit<'a>(&'a self, see: &mut impl FnMut(&'a Statement)) {
        for statement in &self.statements {
            see(statement);
            statement.blocks().iter().for_each(|block| block.visit(see));
        }
    }

    pub fn calls(&self) -> Vec<&Call> {
        let mut calls = Vec::new();
        self.visit(&mut |statement| calls.extend(statement.op().map(|op| &op.call)));
        calls
    }

    /// The nodes for which it waits for the GPU.
    pub fn reads(&self) -> Vec<&Name> {
        let mut nodes = Vec::new();
        self.visit(&mut |statement| {
            if let Action::Step(Step::Helper(.., Effect::Reads)) = statement.action {
                nodes.push(&statement.node);
            }
        });
        nodes
    }
}
