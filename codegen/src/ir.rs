//! Checked expressions: typed trees whose names are resolved.
//!
//! Nodes are shared, and two that compute the same thing have the same `id`, wherever they were written.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use opkiln_core::eval::Scalar;

use crate::builtins::{Builtin, Record};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Bool(bool),
    Int(i64),
    Float(f64),
    Scalar(Scalar),
    Str(Arc<str>),
    List(Vec<Value>),
    /// A dict, or the members of a record.
    Dict(Vec<(Value, Value)>),
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |items: Vec<String>| items.join(", ");
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Scalar(value) => match value.integer() {
                Some(integer) => write!(f, "{integer}"),
                None => write!(f, "{:?}", value.float()),
            },
            Self::Str(value) => f.write_str(value),
            Self::List(items) => write!(f, "[{}]", joined(items.iter().map(Self::to_string).collect())),
            Self::Dict(pairs) => write!(f, "{{{}}}", joined(pairs.iter().map(|(k, v)| format!("{k}: {v}")).collect())),
        }
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Bool(value) => value.hash(state),
            Self::Int(value) => value.hash(state),
            Self::Float(value) => value.to_bits().hash(state),
            Self::Scalar(value) => value.hash(state),
            Self::Str(value) => value.hash(state),
            Self::List(items) => items.hash(state),
            Self::Dict(pairs) => pairs.hash(state),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum Type {
    Bool,
    Int,
    Float,
    Str,
    Ints,
    Floats,
    Shapes,
    Scalar,
    Record(Arc<Record>),
    /// A dict, or a list of anything but numbers. Like a string, it exists only at build time.
    Literal,
    /// Of something that has no value, such as an unset tunable.
    Missing,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "a bool",
            Self::Int => "an int",
            Self::Float => "a float",
            Self::Str => "a string",
            Self::Ints => "a list of ints",
            Self::Floats => "a list of floats",
            Self::Shapes => "a list of shapes",
            Self::Scalar => "a scalar",
            Self::Record(record) => return write!(f, "a {} record", record.name),
            Self::Literal => "a dict or a list",
            Self::Missing => "something unset",
        })
    }
}

/// How deep in an op a name is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    Op,
    Variant,
    Pass,
}

/// Something that a call supplies.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum Given {
    TypeVar(usize),
    /// ONNX's code of the dtype that the caller gave, which may be a packed one.
    CallerCode(usize),
    InputShape(usize),
    InputPresent(usize),
    HostInput(usize),
    OutputWanted(usize),
    InPlace(usize),
    Attribute(usize),
    AttributeSet(usize),
    /// The counter of a repeated pass or of a variadic output.
    Index,
    /// An int that the generated code holds under this name: a group's round, or the number of a declared call.
    Local(String),
    /// A field of the runtime's `Caps`.
    Device(&'static str),
    /// A number that the device has not given before.
    Nonce,
    /// The device's profile. A caller can set it, so it is no `override`.
    Profile,
    /// Whether the device multiplies cooperative matrices of M, N, K, from f16, into f16.
    MatrixConfig([i64; 3], bool, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Arith {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    CeilDiv,
    Rem,
    Min,
    Max,
    Pow,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Pow2Ceil,
    Log2Ceil,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum DTypeFact {
    Bytes,
    Bits,
    FractionBits,
    Wgsl,
    Slot,
    IsFloat,
    IsSigned,
    OnnxCode,
}

/// The dtype functions that both expressions and templates can call.
pub(crate) const DTYPE_FACTS: [(&str, DTypeFact, Type); 8] = [
    ("dtypeBytes", DTypeFact::Bytes, Type::Int),
    ("dtypeBits", DTypeFact::Bits, Type::Int),
    ("dtypeFractionBits", DTypeFact::FractionBits, Type::Int),
    ("wgslType", DTypeFact::Wgsl, Type::Str),
    ("slotDtype", DTypeFact::Slot, Type::Str),
    ("isFloat", DTypeFact::IsFloat, Type::Bool),
    ("isSigned", DTypeFact::IsSigned, Type::Bool),
    ("onnxDtypeCode", DTypeFact::OnnxCode, Type::Int),
];

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum Op {
    Const(Value),
    /// Has no value, for this reason.
    Missing(String),
    /// With the values that it can take, if they are few. A bool needs none.
    Given(Given, Vec<Value>),
    /// A named value, which becomes a local.
    Named(String, Level),
    Not,
    And,
    Or,
    If,
    /// `==`, `!=`, `<`, `<=`, `>` or `>=`, of two values of one type.
    Compare(&'static str),
    /// Of arguments that have the node's own type.
    Arith(Arith),
    /// To the node's type.
    Convert,
    /// Of strings, or of lists.
    Join,
    List,
    /// Keys and values, alternating.
    Dict,
    Len,
    Index,
    Slice,
    /// Whether the first argument holds the second.
    Contains,
    Fact(DTypeFact),
    Call(Arc<Builtin>),
    /// Of a record, by position.
    Member(usize),
}

#[derive(Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub args: Vec<Expr>,
    pub ty: Type,
    pub id: u64,
    pub depth: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Expr(Arc<Node>);

impl std::ops::Deref for Expr {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// A hash that is the same from build to build.
pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Expr {
    pub fn new(op: Op, ty: Type, args: Vec<Expr>) -> Self {
        let id = match op {
            Op::Named(..) => args[0].id,
            _ => digest((&op, &ty, args.iter().map(|arg| arg.id).collect::<Vec<_>>())),
        };
        let depth = args.iter().map(|arg| arg.depth + 1).max().unwrap_or(0);
        Self(Arc::new(Node { op, args, ty, id, depth }))
    }

    pub fn constant(value: Value) -> Self {
        let ty = match &value {
            Value::Bool(_) => Type::Bool,
            Value::Int(_) => Type::Int,
            Value::Float(_) => Type::Float,
            Value::Scalar(_) => Type::Scalar,
            Value::Str(_) => Type::Str,
            Value::List(_) | Value::Dict(_) => Type::Literal,
        };
        Self::new(Op::Const(value), ty, Vec::new())
    }

    pub fn int(value: i64) -> Self {
        Self::constant(Value::Int(value))
    }

    pub fn bool(value: bool) -> Self {
        Self::constant(Value::Bool(value))
    }

    pub fn text(value: &str) -> Self {
        Self::constant(Value::text(value))
    }

    /// A list of ints.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Op::List, Type::Ints, items.into_iter().collect())
    }

    pub fn missing(reason: String) -> Self {
        Self::new(Op::Missing(reason), Type::Missing, Vec::new())
    }

    pub fn given(given: Given, ty: Type) -> Self {
        Self::new(Op::Given(given, Vec::new()), ty, Vec::new())
    }

    pub fn named(self, name: &str, level: Level) -> Self {
        self.apply(Op::Named(name.to_owned(), level), self.ty.clone())
    }

    pub fn apply(&self, op: Op, ty: Type) -> Self {
        Self::new(op, ty, vec![self.clone()])
    }

    /// A bool of this and another value.
    pub fn test(&self, op: Op, other: &Self) -> Self {
        Self::new(op, Type::Bool, vec![self.clone(), other.clone()])
    }

    pub fn arith(&self, arith: Arith, other: &Self) -> Self {
        Self::new(Op::Arith(arith), self.ty.clone(), vec![self.clone(), other.clone()])
    }

    pub fn negated(&self) -> Self {
        self.apply(Op::Not, Type::Bool)
    }

    /// `then` if this holds, and else `otherwise`, which has the same type.
    pub fn choose(&self, then: Self, otherwise: Self) -> Self {
        Self::new(Op::If, then.ty.clone(), vec![self.clone(), then, otherwise])
    }

    pub fn equals(&self, other: &Self) -> Self {
        self.test(Op::Compare("=="), other)
    }

    /// `self` when `condition` holds, and else nothing, for a reason.
    pub fn only_if(self, condition: &Self, reason: String) -> Self {
        Self::new(Op::If, self.ty.clone(), vec![condition.clone(), self, Self::missing(reason)])
    }

    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Op::And, Type::Bool, terms.into_iter().collect())
    }

    pub fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Op::Or, Type::Bool, terms.into_iter().collect())
    }

    /// The value behind any names.
    pub fn unnamed(&self) -> &Self {
        if let Op::Named(..) = self.op { self.args[0].unnamed() } else { self }
    }

    /// The values that a bool or an enumerated input can take.
    pub fn domain(&self) -> Vec<Value> {
        match &self.unnamed().op {
            Op::Given(_, values) if !values.is_empty() => values.clone(),
            _ => vec![Value::Bool(true), Value::Bool(false)],
        }
    }
}
