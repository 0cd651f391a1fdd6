//! What a template sees. Names are folded as the template reads them, and every read is noted.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use heck::ToShoutySnakeCase;
use minijinja::value::{Object, ObjectRepr, Value as Jinja};
use minijinja::{Error, ErrorKind};

use super::upstream::{self, Manner};
use crate::check::NAMESPACES;
use crate::diagnostic::Span;
use crate::fold::{Facts, Unknown};
use crate::ir::{Expr, Given, Op, Value};

/// The detail of the error that stops a template at a value that it can't have.
pub(super) const REFUSED: &str = "not known at build time";
const DECLARATIONS: &str = "env.wgsl.resourceDeclarations";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Read {
    Undefined,
    Known(Value),
    Device(Expr),
    Late,
    Failed(String),
}

/// A dotted path, and what it stood for.
pub(super) type Reading = (String, Read);

/// What `path` stands for, or the atom that must be decided first.
pub(super) fn read(names: &BTreeMap<String, Expr>, path: &str, facts: &mut Facts) -> Result<Read, Expr> {
    // A type variable's bare name is its WGSL type.
    let Some(value) = names.get(path).or_else(|| names.get(&format!("dtypes.{path}"))) else {
        return Ok(Read::Undefined);
    };
    Ok(match facts.fold(value) {
        Ok(value) => Read::Known(value),
        Err(Unknown::Needs(atom)) => return Err(atom),
        Err(Unknown::Device) => Read::Device(facts.residue(value)),
        Err(Unknown::Late) => Read::Late,
        Err(Unknown::Failed(_)) if path.starts_with("tunables.") || path.starts_with("attrs.") => Read::Undefined,
        Err(Unknown::Failed(reason)) => Read::Failed(reason),
    })
}

pub(super) fn override_name(path: &str) -> String {
    format!("{}_OVERRIDE", path.to_shouty_snake_case())
}

#[derive(Default)]
pub(super) struct Log {
    pub facts: Facts,
    pub reads: Vec<Reading>,
    pub needs: Option<Expr>,
    /// The last read that was refused.
    pub refused: Option<Reading>,
    /// The device values that were read and not printed since.
    pub unprinted: Vec<String>,
    pub declares: bool,
}

pub(super) struct Context {
    pub names: Arc<BTreeMap<String, Expr>>,
    pub declarations: String,
    pub manner: Arc<Manner>,
    /// The manifest's `shader`.
    pub span: Span,
    pub log: Mutex<Log>,
}

impl Context {
    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn root(self: &Arc<Self>) -> Jinja {
        Jinja::from_object(Namespace { context: self.clone(), prefix: String::new() })
    }

    /// Upstream's flags are 0 and 1.
    fn is_attribute(&self, path: &str) -> bool {
        self.names.get(path).is_some_and(|value| matches!(value.unnamed().op, Op::Given(Given::Attribute(_), _)))
    }

    fn get(self: &Arc<Self>, path: String) -> Option<Jinja> {
        let mut log = self.log();
        if path == DECLARATIONS {
            log.declares = true;
            return Some(self.declarations.as_str().into());
        }
        let stop = || Some(Error::new(ErrorKind::InvalidOperation, REFUSED).into());
        let read = match read(&self.names, &path, &mut log.facts) {
            Ok(read) => read,
            Err(atom) => {
                log.needs.get_or_insert(atom);
                return stop();
            }
        };
        if log.needs.is_none() && !log.reads.iter().any(|(earlier, _)| *earlier == path) {
            log.reads.push((path.clone(), read.clone()));
        }
        let within = |prefix| Some(Jinja::from_object(Namespace { context: self.clone(), prefix }));
        match read {
            Read::Known(Value::Bool(flag)) if self.manner.is_upstream() && self.is_attribute(&path) => {
                Some(i64::from(flag).into())
            }
            Read::Known(value) if self.manner.is_upstream() => Some(jinja(&upstream::whole(value))),
            Read::Known(value) => Some(jinja(&value)),
            Read::Undefined if self.manner.offers(&path) => Some(upstream::function(path, self.span.clone())),
            Read::Undefined if path == "repeat" && self.names.get("repeat.index").is_none() => None,
            Read::Undefined if path == "source" => within(String::new()),
            Read::Undefined if NAMESPACES.contains(&path.as_str()) || path == "env" || path == "env.wgsl" => {
                within(path + ".")
            }
            Read::Undefined => None,
            Read::Device(_) => {
                log.unprinted.push(path.clone());
                Some(Jinja::from_object(Override { context: self.clone(), path }))
            }
            Read::Late | Read::Failed(_) => {
                log.refused = Some((path, read));
                stop()
            }
        }
    }
}

pub(super) fn jinja(value: &Value) -> Jinja {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::Float(value) => (*value).into(),
        Value::Scalar(value) => value.integer().map_or_else(|| value.float().into(), Jinja::from),
        Value::Str(value) => (&**value).into(),
        Value::List(items) => items.iter().map(jinja).collect::<Vec<_>>().into(),
        Value::Dict(pairs) => Jinja::from_pairs(pairs.iter().map(|(key, value)| (jinja(key), jinja(value)))),
    }
}

struct Namespace {
    context: Arc<Context>,
    prefix: String,
}

impl fmt::Debug for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.prefix)
    }
}

impl Object for Namespace {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        self.context.get(format!("{}{}", self.prefix, key.as_str()?))
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut minijinja::State<'_, '_>,
        method: &str,
        args: &[Jinja],
    ) -> Result<Jinja, Error> {
        match (self.prefix.as_str(), method, args) {
            ("device.features.", "has", [name]) => {
                let has = self.get_value(name).filter(|has| has.kind() == minijinja::value::ValueKind::Bool);
                has.ok_or_else(|| Error::new(ErrorKind::InvalidOperation, format!("unknown feature {name}")))
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}

/// A value of the device. It prints as the name of its `override`.
struct Override {
    context: Arc<Context>,
    path: String,
}

impl fmt::Debug for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

impl Object for Override {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut log = self.context.log();
        if let Some(last) = log.unprinted.iter().rposition(|path| *path == self.path) {
            log.unprinted.remove(last);
        }
        f.write_str(&override_name(&self.path))
    }
}
