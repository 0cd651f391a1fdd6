//! A value of which the build may know only a part.

use std::fmt;

use opkiln_core::eval::Scalar;

use crate::ir::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Partial {
    Unknown,
    /// An integer that only the run knows. Two with one number are equal.
    Open(u32),
    Bool(bool),
    Int(i64),
    Float(f64),
    Scalar(Scalar),
    Text(String),
    List(Vec<Partial>),
    /// A dict, or the members of a record.
    Dict(Vec<(Partial, Partial)>),
}

impl Partial {
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Int(*value),
            Value::Float(value) => Self::Float(*value),
            Value::Scalar(value) => Self::Scalar(*value),
            Value::Str(text) => Self::Text(text.to_string()),
            Value::List(items) => Self::List(items.iter().map(Self::of).collect()),
            Value::Dict(pairs) => Self::Dict(pairs.iter().map(|(key, own)| (Self::of(key), Self::of(own))).collect()),
        }
    }

    /// The value, if all of it is known.
    pub(crate) fn whole(&self) -> Option<Value> {
        Some(match self {
            Self::Unknown | Self::Open(_) => return None,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Float(value) => Value::Float(*value),
            Self::Scalar(value) => Value::Scalar(*value),
            Self::Text(text) => Value::text(text),
            Self::List(items) => Value::List(items.iter().map(Self::whole).collect::<Option<_>>()?),
            Self::Dict(pairs) => {
                Value::Dict(pairs.iter().map(|(key, own)| key.whole().zip(own.whole())).collect::<Option<_>>()?)
            }
        })
    }

    pub fn int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub fn list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub(crate) fn ints(&self) -> Option<Vec<i64>> {
        self.list()?.iter().map(Self::int).collect()
    }

    /// Whether the two are equal, if that is certain either way.
    pub(crate) fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Open(a), Self::Open(b)) if a == b => Some(true),
            (Self::List(a), Self::List(b)) => {
                let each = || a.iter().zip(b).map(|(a, b)| a.equals(b));
                if a.len() != b.len() || each().any(|same| same == Some(false)) {
                    return Some(false);
                }
                each().all(|same| same.is_some()).then_some(true)
            }
            _ => Some(self.whole()? == other.whole()?),
        }
    }

    /// What holds of a value that is one of the two.
    pub fn either(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::List(a), Self::List(b)) if a.len() == b.len() => {
                Self::List(a.iter().zip(b).map(|(a, b)| a.either(b)).collect())
            }
            _ if self == other => self.clone(),
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for Partial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.whole()) {
            (_, Some(value)) => value.fmt(f),
            (Self::List(items), _) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            _ => f.write_str("?"),
        }
    }
}
