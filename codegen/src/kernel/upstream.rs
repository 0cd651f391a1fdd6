//! How upstream's loader reads a template, where that differs from our way.
//!
//! JavaScript has one type of number, so `numel(shapes.x) / 4` prints as `2` there and as `2.0` here. And the
//! functions of expressions are in scope.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use minijinja::value::{Rest, Value as Jinja, ValueKind};
use minijinja::{Error, ErrorKind};

use super::context::jinja;
use crate::diagnostic::Span;
use crate::ir::Value;

/// The way in which an op's templates are being read.
#[derive(Default)]
pub(super) struct Manner {
    is_upstream: AtomicBool,
    /// The functions that a template has called. Others stay undefined, as `rows` may be a value that it tests for.
    functions: Mutex<BTreeSet<String>>,
}

impl Manner {
    pub fn set_upstream(&self, is_upstream: bool) {
        self.is_upstream.store(is_upstream, Ordering::Relaxed);
    }

    pub fn is_upstream(&self) -> bool {
        self.is_upstream.load(Ordering::Relaxed)
    }

    fn functions(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.functions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn offers(&self, function: &str) -> bool {
        self.is_upstream() && self.functions().contains(function)
    }

    /// Whether `error` is for want of a function that is offered from now on.
    pub fn learn(&self, error: &Error) -> bool {
        let name = error.detail().and_then(|detail| detail.split(' ').next());
        let name = name.filter(|_| self.is_upstream() && error.kind() == ErrorKind::UnknownFunction);
        name.is_some_and(|name| self.functions().insert(name.to_owned()))
    }
}

/// A float as an int, if it is whole.
pub(super) fn as_int(value: f64) -> Option<i64> {
    opkiln_core::eval::whole(value).ok()
}

/// `value`, with its whole floats as ints.
pub(super) fn whole(value: Value) -> Value {
    match value {
        Value::Float(float) => as_int(float).map_or(value, Value::Int),
        Value::List(items) => Value::List(items.into_iter().map(whole).collect()),
        Value::Dict(pairs) => Value::Dict(pairs.into_iter().map(|(key, value)| (key, whole(value))).collect()),
        other => other,
    }
}

pub(super) fn function(name: String, span: Span) -> Jinja {
    Jinja::from_function(move |args: Rest<Jinja>| -> Result<Jinja, Error> {
        let args = args.iter().map(|arg| value(arg, 0)).collect::<Result<Vec<_>, _>>()?;
        let result = crate::check::evaluate(&name, &args, &span);
        Ok(jinja(&whole(result.map_err(|why| Error::new(ErrorKind::InvalidOperation, why))?)))
    })
}

fn value(arg: &Jinja, depth: usize) -> Result<Value, Error> {
    Ok(match (arg.kind(), arg.as_str()) {
        (_, Some(text)) => Value::text(text),
        (ValueKind::Bool, _) => Value::Bool(arg.is_true()),
        (ValueKind::Number, _) if arg.is_integer() => Value::Int(arg.clone().try_into()?),
        (ValueKind::Number, _) => Value::Float(arg.clone().try_into()?),
        (ValueKind::Seq | ValueKind::Iterable, _) if depth < 4 => {
            Value::List(arg.try_iter()?.map(|item| value(&item, depth + 1)).collect::<Result<_, _>>()?)
        }
        (kind, _) => return Err(Error::new(ErrorKind::InvalidOperation, format!("a function takes no {kind}"))),
    })
}
