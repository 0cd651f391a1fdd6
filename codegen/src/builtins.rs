//! The core's builtins, in the generator's types and values.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use heck::ToLowerCamelCase;
use opkiln_core::eval::Eval;
use opkiln_core::table;

use crate::ir::{Type, Value};

#[derive(Debug)]
pub(crate) struct Builtin {
    row: &'static table::Builtin,
    pub params: Vec<Type>,
    pub result: Type,
    pub fallible: bool,
}

/// The type of a record. Its value is a dict, by the members' names in expressions.
#[derive(Debug)]
pub(crate) struct Record {
    pub name: &'static str,
    /// The modules under `builtins`, and then the struct.
    pub path: &'static [&'static str],
    /// Each member's name in expressions, its name in Rust, and its type.
    pub members: Vec<(String, &'static str, Type)>,
}

/// The builtins by the name that expressions call them.
pub(crate) static BUILTINS: LazyLock<BTreeMap<String, Arc<Builtin>>> = LazyLock::new(|| {
    let builtin = |row: &'static table::Builtin| {
        let table::Signature { params, result, fallible } = (row.signature)();
        let builtin = Builtin { row, params: params.iter().map(type_of).collect(), result: type_of(&result), fallible };
        (row.name.to_lower_camel_case(), builtin.into())
    };
    table::BUILTINS.iter().copied().flatten().map(builtin).collect()
});

/// The type of `device.profile`.
pub(crate) static PROFILE: LazyLock<Type> = LazyLock::new(|| type_of(&table::profile_type()));

impl Builtin {
    /// The modules under `builtins`, and then the function.
    pub fn path(&self) -> impl Iterator<Item = &'static str> {
        self.row.module.split("::").map(str::trim).chain([self.row.name])
    }

    /// Runs the code that a call would run.
    pub fn call(&self, args: &[Value]) -> Eval<Value> {
        let args: Vec<_> = args.iter().zip(&self.params).map(|(arg, ty)| to_table(arg, ty)).collect();
        self.row.call(&args).map(from_table)
    }
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.row.name == other.row.name
    }
}

impl Hash for Builtin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.row.name.hash(state);
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Hash for Record {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}

fn type_of(ty: &table::Type) -> Type {
    match ty {
        table::Type::Bool => Type::Bool,
        table::Type::Int => Type::Int,
        table::Type::Float => Type::Float,
        table::Type::Scalar => Type::Scalar,
        table::Type::Ints => Type::Ints,
        table::Type::Floats => Type::Floats,
        table::Type::Shapes => Type::Shapes,
        table::Type::Record(path, members) => {
            let members = members.iter().map(|(rust, ty)| (rust.to_lower_camel_case(), *rust, type_of(ty))).collect();
            Type::Record(Arc::new(Record { name: path[path.len() - 1], path, members }))
        }
    }
}

fn to_table(value: &Value, ty: &Type) -> table::Value {
    match (value, ty) {
        (Value::Bool(value), _) => table::Value::Bool(*value),
        (Value::Int(value), _) => table::Value::Int(*value),
        (Value::Float(value), _) => table::Value::Float(*value),
        (Value::Scalar(value), _) => table::Value::Scalar(*value),
        (Value::List(items), _) => table::Value::List(items.iter().map(|item| to_table(item, ty)).collect()),
        (Value::Dict(pairs), Type::Record(record)) => {
            let members = record.members.iter().zip(pairs);
            table::Value::Record(members.map(|((_, rust, ty), (_, value))| (*rust, to_table(value, ty))).collect())
        }
        // No builtin takes these, and none takes this, so the call fails.
        (Value::Str(_) | Value::Dict(_), _) => table::Value::Record(Vec::new()),
    }
}

fn from_table(value: table::Value) -> Value {
    match value {
        table::Value::Bool(value) => Value::Bool(value),
        table::Value::Int(value) => Value::Int(value),
        table::Value::Float(value) => Value::Float(value),
        table::Value::Scalar(value) => Value::Scalar(value),
        table::Value::List(items) => Value::List(items.into_iter().map(from_table).collect()),
        table::Value::Record(members) => {
            let pair = |(rust, value): (&str, _)| (Value::text(&rust.to_lower_camel_case()), from_table(value));
            Value::Dict(members.into_iter().map(pair).collect())
        }
    }
}
