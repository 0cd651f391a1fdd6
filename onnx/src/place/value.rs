//! What the compiler knows of a value, and where that value is.

use std::rc::Rc;

use opkiln_codegen::catalog::Partial;
use opkiln_core::DType;

use super::{Placed, invalid};
use crate::program::{Arg, Type, Var};
use crate::tensor::{Elem, Number, Tensor};

#[derive(Clone)]
pub(super) enum Value {
    /// In the file, and nowhere else yet.
    Constant(Rc<Tensor>),
    Host(Rc<Host>),
    /// On the host, with one axis whose length only the run knows.
    List(Elem, Var),
    Tensor(OnGpu),
    /// With the shape of every element. `None` while it has none.
    Sequence(Var, DType, Option<Partial>),
    Optional(Var, Rc<Form>),
    /// Of a node that has a problem.
    Poison,
}

/// A tensor of a known shape, each of whose elements is a constant or a variable.
pub(super) struct Host {
    pub elem: Elem,
    pub shape: Vec<usize>,
    pub items: Vec<Item>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Item {
    Int(i64),
    Float(f64),
    Var(Var),
}

#[derive(Clone)]
pub(super) struct OnGpu {
    pub var: Var,
    pub dtype: DType,
    /// A list of known and open lengths, unless even the rank is unknown. An open length's number is its variable's.
    pub shape: Partial,
    /// The variable that an op of the run made this memory for, if it is certain that one did.
    pub origin: Option<Var>,
}

/// What two branches, or all rounds of a loop, have in common.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Host(Elem, Vec<usize>),
    Tensor(DType, Partial),
    Sequence(DType, Option<Partial>),
    Optional(Rc<Form>),
}

impl Value {
    pub fn host(elem: Elem, shape: Vec<usize>, items: Vec<Item>) -> Self {
        Self::Host(Host { elem, shape, items }.into())
    }

    pub fn number(elem: Elem, item: Item) -> Self {
        Self::host(elem, Vec::new(), vec![item])
    }

    pub fn elem(&self) -> Placed<Elem> {
        match self {
            Self::Constant(tensor) => Ok(tensor.elem),
            Self::Host(host) => Ok(host.elem),
            Self::List(elem, _) => Ok(*elem),
            Self::Tensor(tensor) => Ok(Elem::Of(tensor.dtype)),
            _ => invalid("it takes a tensor, and is given a sequence or an optional"),
        }
    }

    pub fn on_gpu(&self) -> Option<&OnGpu> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// The shape of a tensor, if all of it is known.
    pub fn known_shape(&self) -> Option<Vec<usize>> {
        match self {
            Self::Constant(tensor) => Some(tensor.shape.clone()),
            Self::Host(host) => Some(host.shape.clone()),
            Self::Tensor(tensor) => tensor.shape.list()?.iter().map(|dim| dim.int()?.try_into().ok()).collect(),
            _ => None,
        }
    }
}

pub(super) fn known(shape: &[usize]) -> Partial {
    Partial::List(shape.iter().map(|length| Partial::Int(*length as i64)).collect())
}

/// The number of elements, or as near as a `usize` gets.
pub(super) fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, length| count.saturating_mul(*length))
}

pub(super) fn number_type(elem: Elem) -> Type {
    if elem.is_float() { Type::Float } else { Type::Int }
}

pub(super) fn list_type(elem: Elem) -> Type {
    if elem.is_float() { Type::Floats } else { Type::Ints }
}

impl Item {
    pub fn int(self) -> Option<i64> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }

    pub fn is_known(self) -> bool {
        !matches!(self, Self::Var(_))
    }

    pub fn of_length(length: &Partial) -> Option<Self> {
        match length {
            Partial::Int(length) => Some(Self::Int(*length)),
            Partial::Open(var) => Some(Self::Var(Var(*var))),
            _ => None,
        }
    }
}

impl From<Var> for Item {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl From<i64> for Item {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<f64> for Item {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<Number> for Item {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::Float(value) => Self::Float(value),
        }
    }
}

impl From<Item> for Arg {
    fn from(item: Item) -> Self {
        match item {
            Item::Int(value) => Self::Int(value),
            Item::Float(value) => Self::Float(value.to_bits()),
            Item::Var(var) => Self::Var(var),
        }
    }
}

pub(super) fn slice(items: &[Item]) -> Arg {
    Arg::Slice(items.iter().copied().map(Arg::from).collect())
}

impl Form {
    /// Of its variables.
    pub fn types(&self) -> Vec<Type> {
        match self {
            Self::Host(elem, shape) => vec![number_type(*elem); count(shape)],
            Self::Tensor(dtype, _) => vec![Type::Tensor(*dtype)],
            Self::Sequence(dtype, _) => vec![Type::Sequence(*dtype)],
            Self::Optional(inner) => inner.types().into_iter().map(|ty| Type::Optional(ty.into())).collect(),
        }
    }

    /// As it is known outside a block, whose variables start at `first`.
    pub fn outside(&self, first: Var) -> Self {
        match self {
            Self::Host(..) => self.clone(),
            Self::Tensor(dtype, shape) => Self::Tensor(*dtype, outside(shape, first)),
            Self::Sequence(dtype, shape) => Self::Sequence(*dtype, shape.as_ref().map(|shape| outside(shape, first))),
            Self::Optional(inner) => Self::Optional(inner.outside(first).into()),
        }
    }
}

pub(super) fn outside(shape: &Partial, first: Var) -> Partial {
    match shape {
        Partial::List(dims) => Partial::List(dims.iter().map(|dim| outside(dim, first)).collect()),
        Partial::Open(var) if *var >= first.0 => Partial::Unknown,
        other => other.clone(),
    }
}

/// What holds for the elements of two sequences.
pub(super) fn either(a: &Option<Partial>, b: &Option<Partial>) -> Option<Partial> {
    a.iter().chain(b).cloned().reduce(|a, b| a.either(&b))
}
