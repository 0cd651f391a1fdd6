//! Declared calls, as facts for the fold and as conditions for the generated code.

use super::signature::{attribute_atom, shape_attribute};
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{Expr, Given, Op, Type, Value};
use crate::model::{AttributeKind, Declared, Port, Signature};

const MAX_CALLS: usize = 1024;

pub(super) fn check_all(calls: &[&Call], signature: &Signature) -> Result<Vec<Declared>> {
    if calls.len() > MAX_CALLS {
        let message = format!("{} has {} declared calls, and the limit is {MAX_CALLS}", calls[0].op, calls.len());
        return Err(Diagnostic::new(message).hint("move what varies into `params`"));
    }
    let mut all: Vec<Declared> = Vec::new();
    for call in calls {
        let mut builder = Builder { signature, facts: Vec::new(), terms: Vec::new(), parts: Vec::new() };
        builder.add(call).map_err(|error| error.note(format!("in a declared call of {}", call.op)))?;
        let Builder { facts, terms, parts, .. } = builder;
        let new = Declared { facts, condition: Expr::all(terms), text: format!("({})", parts.join(", ")) };
        if all.iter().all(|old| old.condition != new.condition) {
            all.push(new);
        }
    }
    Ok(all)
}

struct Builder<'a> {
    signature: &'a Signature,
    facts: Vec<(Expr, Value)>,
    terms: Vec<Expr>,
    parts: Vec<String>,
}

fn position(ports: &[Port], name: &str) -> Option<usize> {
    ports.iter().position(|port| port.name == name).or_else(|| ports.iter().position(|port| port.onnx == name))
}

fn at_most_one<T>(name: &str, mut values: impl Iterator<Item = T>) -> Result<Option<T>> {
    match (values.next(), values.next()) {
        (first, None) => Ok(first),
        _ => Err(Diagnostic::new(format!("`{name}` is given more than once")).hint("declare a call for each")),
    }
}

fn lengths(shape: &[usize]) -> Value {
    Value::List(shape.iter().map(|dim| Value::Int((*dim).try_into().unwrap_or(i64::MAX))).collect())
}

/// `value` as a call would hold it. Only a `number` keeps more of an integer than an `f32` does.
fn converted(value: &Value, ty: &Type, is_number: bool) -> Option<Value> {
    Some(match (value, ty) {
        (Value::Int(int @ (0 | 1)), Type::Bool) => Value::Bool(*int == 1),
        (Value::Bool(value), Type::Int) => Value::Int((*value).into()),
        (Value::Int(int), Type::Float) => Value::Float(if is_number { *int as f64 } else { (*int as f32).into() }),
        (Value::Float(float), Type::Float) if is_number && float.fract() == 0.0 => value.clone(),
        (Value::Float(float), Type::Float) if !float.is_nan() => Value::Float((*float as f32).into()),
        (Value::List(items), Type::Ints | Type::Floats) => {
            let ty = if *ty == Type::Ints { Type::Int } else { Type::Float };
            Value::List(items.iter().map(|item| converted(item, &ty, false)).collect::<Option<_>>()?)
        }
        (Value::Bool(_), Type::Bool) | (Value::Int(_), Type::Int) | (Value::Str(_), Type::Str) => value.clone(),
        _ => return None,
    })
}

fn mismatch(name: &str, value: &Value, wanted: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("`{name}` is {value}, and must be {wanted}"))
}

impl Builder<'_> {
    fn add(&mut self, call: &Call) -> Result<()> {
        let Signature { inputs, outputs, attributes, type_vars, .. } = self.signature;
        let mut values = call.values.clone();
        let mut shapes = Vec::new();
        for (name, shape) in &call.shapes {
            let open_output = position(outputs, name).and_then(|i| shape_attribute(self.signature, i));
            match (position(inputs, name).filter(|i| inputs[*i].host.is_none()), open_output) {
                (Some(i), _) => shapes.push((i, lengths(shape))),
                (_, Some(attribute)) => values.push((attributes[attribute].name.clone(), lengths(shape))),
                _ => {
                    let tensors = inputs.iter().filter(|port| port.host.is_none()).map(|port| &port.name);
                    return Err(Diagnostic::new(format!("`{name}` takes no shape from a call")).suggest(name, tensors));
                }
            }
        }
        let hosts = inputs.iter().filter(|port| port.host.is_some());
        let names = attributes.iter().map(|own| &own.name).chain(hosts.flat_map(|port| [&port.name, &port.onnx]));
        if let Some((name, _)) = values.iter().find(|(name, _)| !names.clone().any(|own| own == name)) {
            return Err(Diagnostic::new(format!("there is no attribute or host input `{name}`")).suggest(name, names));
        }
        let value_of = |names: [&str; 2]| {
            at_most_one(names[0], values.iter().filter(|(name, _)| names.contains(&name.as_str())).map(|pair| &pair.1))
        };
        for (i, port) in inputs.iter().enumerate() {
            match &port.host {
                Some(ty) => self.host(i, port, ty, value_of([&port.name, &port.onnx])?)?,
                None => self.tensor(i, port, shapes.iter().filter(|pair| pair.0 == i).map(|pair| pair.1.clone()))?,
            }
        }
        for (i, attribute) in attributes.iter().enumerate() {
            self.attribute(i, value_of([&attribute.name; 2].map(String::as_str))?)?;
        }
        for (name, dtype) in &call.dtypes {
            let names = type_vars.iter().map(|var| &var.name);
            let unknown =
                || Diagnostic::new(format!("there is no type variable `{name}`")).suggest(name, names.clone());
            self.dtype(names.clone().position(|own| own == name).ok_or_else(unknown)?, dtype)?;
        }
        Ok(())
    }

    fn settle(&mut self, atom: Expr, value: Value) {
        let constant = |value: &Value, ty| Expr::new(Op::Const(value.clone()), ty, Vec::new());
        let equals = |actual: Expr, value: &Value| actual.test(Op::Compare("=="), &constant(value, actual.ty.clone()));
        match (&value, &atom.ty) {
            (Value::Bool(holds), _) => self.terms.push(if *holds { atom.clone() } else { atom.negated() }),
            (Value::List(shapes), Type::Shapes) => {
                self.terms.push(equals(atom.apply(Op::Len, Type::Int), &Value::Int(shapes.len() as i64)));
                let item = |i| Expr::new(Op::Index, Type::Ints, vec![atom.clone(), Expr::int(i)]);
                self.terms.extend((0..).zip(shapes).map(|(i, shape)| equals(item(i), shape)));
            }
            _ => self.terms.push(equals(atom.clone(), &value)),
        }
        self.facts.push((atom, value));
    }

    fn name(&mut self, name: &str, atom: Expr, value: Value) {
        self.parts.push(format!(
            "{name}: {}",
            if let Value::Float(x) = value { (x as f32).to_string() } else { value.to_string() }
        ));
        self.settle(atom, value);
    }

    fn presence(&mut self, given: Given, is_there: bool) {
        self.settle(Expr::given(given, Type::Bool), Value::Bool(is_there));
    }

    fn tensor(&mut self, i: usize, port: &Port, shapes: impl Iterator<Item = Value>) -> Result<()> {
        let (ty, shape) = match port.variadic {
            true => (Type::Shapes, Some(shapes.collect::<Vec<_>>()).filter(|all| !all.is_empty()).map(Value::List)),
            false => (Type::Ints, at_most_one(&port.name, shapes)?),
        };
        if port.optional {
            self.presence(Given::InputPresent(i), shape.is_some());
        }
        shape.into_iter().for_each(|shape| self.name(&port.name, Expr::given(Given::InputShape(i), ty.clone()), shape));
        Ok(())
    }

    fn host(&mut self, i: usize, port: &Port, ty: &Type, value: Option<&Value>) -> Result<()> {
        if port.optional && *ty != Type::Scalar {
            self.presence(Given::InputPresent(i), value.is_some());
        }
        if let Some(value) = value {
            let wanted = if *ty == Type::Scalar { "left open".to_owned() } else { ty.to_string() };
            let value = converted(value, ty, false).ok_or_else(|| mismatch(&port.name, value, wanted))?;
            self.name(&port.name, Expr::given(Given::HostInput(i), ty.clone()), value);
        }
        Ok(())
    }

    fn attribute(&mut self, i: usize, value: Option<&Value>) -> Result<()> {
        let own = &self.signature.attributes[i];
        let ty = match (&own.kind, value) {
            (AttributeKind::Plain(_), None) if own.shape_of.is_some() => return Ok(()),
            (AttributeKind::Plain(ty), _) => ty,
            (_, None) => return Ok(()),
            (AttributeKind::Scalar(_), Some(value)) => return Err(mismatch(&own.name, value, "left open")),
            (AttributeKind::DType(var), Some(value)) => {
                let mut dtypes = self.signature.type_vars[*var].dtypes.iter();
                let coded = dtypes.find(|dtype| Value::Int(dtype.row.onnx_code()) == *value);
                return self.dtype(*var, &coded.map_or_else(|| value.to_string(), |dtype| dtype.name.to_owned()));
            }
        };
        if !own.required && own.default.is_none() {
            self.presence(Given::AttributeSet(i), value.is_some());
        }
        let Some(value) = value.or(own.default.as_ref()) else { return Ok(()) };
        let value = converted(value, ty, own.is_number).ok_or_else(|| mismatch(&own.name, value, ty))?;
        if !own.values.is_empty()
            && !own.values.iter().any(|allowed| converted(allowed, ty, false).as_ref() == Some(&value))
        {
            return Err(mismatch(&own.name, &value, format!("one of {}", Value::List(own.values.clone()))));
        }
        self.name(&own.name, attribute_atom(own, i, ty), value);
        Ok(())
    }

    /// Each assignment has its dtypes among its facts already, so this is only a condition.
    fn dtype(&mut self, var: usize, name: &str) -> Result<()> {
        let var = &self.signature.type_vars[var];
        if var.dtypes.iter().all(|dtype| dtype.name != name) {
            let error = Diagnostic::new(format!("`{}` can't be `{name}`", var.name));
            return Err(error.suggest(name, var.dtypes.iter().map(|dtype| dtype.name)));
        }
        self.parts.push(format!("{}: {name}", var.name));
        self.terms.push(var.atom.test(Op::Compare("=="), &Expr::text(name)));
        Ok(())
    }
}
