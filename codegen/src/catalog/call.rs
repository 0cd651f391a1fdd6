//! One node's call of an op: its attributes and dtypes, and what follows for its outputs.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use opkiln_core::DType as Row;

use super::Op;
use super::infer::Inference;
use super::partial::Partial;
use crate::dtype::{BFLOAT16, DType};
use crate::ir::{Type, Value, digest};
use crate::model::{Attribute, AttributeKind, Packing, Part, TypeRef};

#[derive(Clone)]
pub struct Call {
    pub(super) op: Arc<Op>,
    /// The caller's dtype for each type variable, once [`outputs`](Self::outputs) has settled them.
    pub(super) given: Vec<DType>,
    /// The same as kernels see them, which is never packed.
    pub(super) types: Vec<DType>,
    bound: Vec<Option<DType>>,
    pub(super) attributes: Vec<Option<Value>>,
    /// For each port, its host value or its tensors' shapes.
    pub(super) inputs: Vec<Vec<Partial>>,
    pub(super) wanted: Vec<bool>,
}

/// Why an op can't serve a node.
#[derive(Clone, Debug)]
pub enum Refusal {
    Unsupported(String),
    Invalid(String),
}

pub struct Output {
    pub dtype: Row,
    pub shape: Partial,
    /// The input port whose memory it shares.
    pub view_of: Option<usize>,
}

impl Call {
    pub fn new(op: Arc<Op>) -> Self {
        let signature = &op.operator.signature;
        Self {
            given: Vec::new(),
            types: Vec::new(),
            bound: vec![None; signature.type_vars.len()],
            attributes: vec![None; signature.attributes.len()],
            inputs: vec![Vec::new(); signature.inputs.len()],
            wanted: signature.outputs.iter().map(|port| !port.optional).collect(),
            op,
        }
    }

    pub fn op(&self) -> &Op {
        &self.op
    }

    fn bind(&mut self, what: &str, port: Option<TypeRef>, row: Row) -> Result<(), Refusal> {
        let (op, dtype) = (&self.op.operator, DType::of(row));
        let unsupported = || Refusal::Unsupported(format!("{} with {row} as {what}", op.name));
        match port {
            Some(TypeRef::Fixed(own)) if own.name != dtype.name => Err(unsupported()),
            Some(TypeRef::Var(var)) if !op.signature.type_vars[var].accepts(dtype) => Err(unsupported()),
            Some(TypeRef::Var(var)) => match self.bound[var].replace(dtype).filter(|other| *other != dtype) {
                Some(other) => Err(Refusal::Invalid(format!("{what} is {row}, and must be {} here", other.name))),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    pub fn set_attribute(&mut self, name: &str, value: &Partial) -> Result<(), Refusal> {
        let op = self.op.clone();
        let attributes = &op.operator.signature.attributes;
        let Some(i) = attributes.iter().position(|own| own.name == name) else {
            return Err(Refusal::Unsupported(format!("the attribute `{name}` of {}", op.name())));
        };
        let unsupported = || Refusal::Unsupported(format!("{} with `{name}` = {value}", op.name()));
        match (&attributes[i].kind, value) {
            // ONNX's code for no dtype at all.
            (AttributeKind::DType(_), Partial::Int(0)) => return Ok(()),
            (AttributeKind::DType(var), Partial::Int(code)) => {
                let row = Row::from_onnx_code(*code).ok_or_else(unsupported)?;
                return self.bind(&format!("`{name}`"), Some(TypeRef::Var(*var)), row);
            }
            (AttributeKind::Scalar(var), Partial::Scalar(scalar)) => {
                self.bind(&format!("`{name}`"), Some(TypeRef::Var(*var)), scalar.dtype)?;
                self.attributes[i] = Some(Value::Scalar(*scalar));
            }
            _ if !attributes[i].choices.is_empty() => {
                self.attributes[i] = Some(positions(value, &attributes[i].choices).ok_or_else(unsupported)?);
            }
            _ if attributes[i].is_text => {
                let Partial::Text(text) = value else { return Err(unsupported()) };
                self.attributes[i] = Some(Value::List(text.bytes().map(|byte| Value::Int(byte.into())).collect()));
            }
            (AttributeKind::Plain(ty), _) => {
                let value = value.whole().and_then(|value| converted(&value, ty));
                let allowed = |value: &Value| is_allowed(&attributes[i], value);
                let value = value.filter(allowed).ok_or_else(unsupported)?;
                // ONNX's floats have 32 bits, and so have the builder's.
                let default = attributes[i].default.as_ref().and_then(|default| converted(default, ty));
                self.attributes[i] = Some(value).filter(|value| default.as_ref() != Some(value));
            }
            _ => return Err(unsupported()),
        }
        Ok(())
    }

    /// Gives a port its host value, or the shape of its next tensor.
    pub fn add_input(&mut self, port: usize, dtype: Option<Row>, value: Partial) -> Result<(), Refusal> {
        let op = self.op.clone();
        let own = &op.operator.signature.inputs[port];
        self.inputs[port].push(value);
        let dtype = dtype.map(|dtype| if own.is_raw && dtype == Row::U8 { Row::PackedU8 } else { dtype });
        dtype.map_or(Ok(()), |dtype| self.bind(&format!("`{}`", own.onnx), own.dtype, dtype))
    }

    /// The same call, with `dtype` for the inputs `ports` and for all that share a type variable with one.
    pub fn retyped(&self, ports: &[usize], dtype: Row) -> Option<Self> {
        let (mut call, signature) = (self.clone(), &self.op.operator.signature);
        for port in ports {
            let Some(TypeRef::Var(var)) = signature.inputs[*port].dtype else { return None };
            let mut hosts = signature
                .inputs
                .iter()
                .zip(&self.inputs)
                .filter(|(own, given)| own.host.is_some() && !given.is_empty());
            if hosts.any(|(own, _)| own.dtype == Some(TypeRef::Var(var))) {
                return None;
            }
            call.bound[var] = Some(DType::of(dtype));
        }
        call.settle_types().ok().map(|()| call)
    }

    /// The same call with `f32` for bfloat16, if that only saves it the conversions.
    pub fn widened(&self) -> Option<Self> {
        let (mut call, signature) = (self.clone(), &self.op.operator.signature);
        let is_narrow =
            |dtype: Option<TypeRef>| matches!(dtype, Some(TypeRef::Var(var)) if self.given[var] == BFLOAT16);
        let mut inputs = signature.inputs.iter().zip(&self.inputs);
        let has_scalar = inputs.any(|(own, given)| own.host.is_some() && !given.is_empty() && is_narrow(own.dtype))
            || self.attributes.iter().any(|value| matches!(value, Some(Value::Scalar(own)) if own.dtype == Row::BF16));
        if has_scalar || signature.packing != Packing::Rounds {
            return None;
        }
        call.bound = self.given.iter().map(|own| Some(if *own == BFLOAT16 { own.work() } else { *own })).collect();
        call.settle_types().ok().map(|()| call)
    }

    /// An input's dtype, and the shape of one of its tensors.
    pub fn input(&self, port: usize, item: usize) -> (Row, Partial) {
        let dtype = self.dtype(self.op.operator.signature.inputs[port].dtype);
        (dtype, self.inputs[port].get(item).cloned().unwrap_or(Partial::Unknown))
    }

    /// The dtype of a port, once [`outputs`](Self::outputs) has settled it.
    pub(super) fn dtype(&self, port: Option<TypeRef>) -> Row {
        match port {
            Some(TypeRef::Var(var)) => self.given[var].row,
            Some(TypeRef::Fixed(dtype)) => dtype.row,
            None => Row::I64,
        }
    }

    /// Gives every type variable its dtype. [`outputs`](Self::outputs) does so too.
    pub fn settle_types(&mut self) -> Result<(), Refusal> {
        let (op, signature) = (&self.op, &self.op.operator.signature);
        let missing =
            signature.inputs.iter().zip(&self.inputs).find(|(port, given)| !port.optional && given.is_empty());
        if let Some((port, _)) = missing {
            return Err(Refusal::Invalid(format!("the input `{}` is missing", port.onnx)));
        }
        let is_set = |i: usize| match signature.attributes[i].kind {
            AttributeKind::DType(var) => self.bound[var].is_some(),
            _ => self.attributes[i].is_some(),
        };
        if let Some((_, own)) = signature.attributes.iter().enumerate().find(|(i, own)| own.required && !is_set(*i)) {
            return Err(Refusal::Invalid(format!("the attribute `{}` is missing", own.name)));
        }
        let settle = |var: usize| {
            let is_open = signature.type_vars[var].default.is_none() && signature.type_vars[var].is_open();
            let default = Some(op.default_of(var)).filter(|_| !(is_open && signature.is_required(var)));
            let dtype = self.bound[var].or_else(|| match default? {
                TypeRef::Fixed(dtype) => Some(dtype),
                TypeRef::Var(other) => self.bound[other],
            });
            dtype.ok_or_else(|| Refusal::Invalid("nothing gives the dtype of an output".into()))
        };
        let given = (0..self.bound.len()).map(settle).collect::<Result<Vec<_>, _>>()?;
        let types: Vec<_> = given.iter().map(|dtype| dtype.work()).collect();
        let is_taken = signature.takes_directly(&given).unwrap_or_else(|| op.assignments.contains(&types));
        if !is_taken || signature.type_vars.iter().zip(&given).any(|(var, dtype)| !var.accepts(*dtype)) {
            let names: Vec<_> = given.iter().map(|dtype| dtype.name).collect();
            return Err(Refusal::Unsupported(format!("{} of {}", op.name(), names.join(" with "))));
        }
        (self.given, self.types) = (given, types);
        Ok(())
    }

    /// Checks the call as far as it is known. `wanted` says which of the node's outputs are used, and one that is
    /// optional and isn't gets `None`.
    pub fn outputs(&mut self, wanted: &[bool]) -> Result<Vec<Option<Output>>, Refusal> {
        self.settle_types()?;
        let op = self.op.clone();
        let (operator, ports) = (&op.operator, &op.operator.signature.outputs);
        let variadic = ports.iter().position(|port| port.variadic);
        if variadic.is_none() && wanted.iter().skip(ports.len()).any(|wanted| *wanted) {
            return Err(Refusal::Unsupported(format!("{} with more than {} outputs", op.name(), ports.len())));
        }
        self.wanted.iter_mut().zip(wanted).for_each(|(own, wanted)| *own |= wanted);
        let mut inference = Inference::new(self, Partial::Unknown);
        for check in operator.checks.iter().filter(|_| self.has_kernels()) {
            if inference.value(&check.condition).map_err(Refusal::Invalid)? == Partial::Bool(false) {
                let part = |part: &Part| match part {
                    Part::Text(text) => text.clone(),
                    Part::Value(value, _) => inference.value(value).unwrap_or(Partial::Unknown).to_string(),
                };
                let message: String = check.message.iter().map(part).collect();
                let limit = || Refusal::Unsupported(format!("{} where {message}", op.name()));
                return Err(if check.is_limit { limit() } else { Refusal::Invalid(message) });
            }
        }
        let mut outputs = Vec::new();
        for (i, (port, result)) in ports.iter().zip(&operator.results).enumerate() {
            let output = |shape| Some(Output { dtype: self.dtype(port.dtype), shape, view_of: result.view });
            let Some(count) = &result.count else {
                let shape = self.wanted[i].then(|| inference.value(&result.shape)).transpose();
                outputs.push(shape.map_err(Refusal::Invalid)?.and_then(output));
                continue;
            };
            let listed = wanted.len().saturating_sub(i) as i64;
            if let Some(count) = inference.value(count).map_err(Refusal::Invalid)?.int().filter(|own| *own != listed) {
                return Err(Refusal::Invalid(format!("it gives {count} outputs, and the node lists {listed}")));
            }
            for index in 0..listed {
                let shape = Inference::new(self, Partial::Int(index)).value(&result.shape);
                outputs.push(output(shape.map_err(Refusal::Invalid)?));
            }
        }
        Ok(outputs)
    }

    /// Whether a type variable is a packed dtype, so that the runtime converts.
    pub fn is_packed(&self) -> bool {
        self.given != self.types
    }

    /// Whether the op's own kernels run, and not just a conversion.
    pub fn has_kernels(&self) -> bool {
        self.op.operator.signature.takes_directly(&self.given).is_none()
    }

    /// All but the inputs, which the caller knows better.
    pub(super) fn identity(&self) -> u64 {
        digest((&self.op.folder, &self.given, &self.attributes, &self.wanted))
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Call {}

impl Hash for Call {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// `value` as a builder would hold it.
fn converted(value: &Value, ty: &Type) -> Option<Value> {
    Some(match (value, ty) {
        (Value::Int(int), Type::Bool) => Value::Bool(*int != 0),
        (Value::Int(int), Type::Float) => Value::Float(*int as f64),
        (Value::Float(float), Type::Float) => Value::Float((*float as f32).into()),
        (Value::List(items), Type::Ints | Type::Floats) => {
            let ty = if *ty == Type::Ints { Type::Int } else { Type::Float };
            Value::List(items.iter().map(|item| converted(item, &ty)).collect::<Option<_>>()?)
        }
        (Value::Bool(_), Type::Bool) | (Value::Int(_), Type::Int) | (Value::Str(_), Type::Str) => value.clone(),
        _ => return None,
    })
}

/// Where each of a list's strings is among `choices`. Exporters differ in the case of their letters.
fn positions(list: &Partial, choices: &[Value]) -> Option<Value> {
    let position = |item: &Partial| {
        let Partial::Text(text) = item else { return None };
        Some(Value::Int(choices.iter().position(|choice| choice.to_string().eq_ignore_ascii_case(text))? as i64))
    };
    list.list()?.iter().map(position).collect::<Option<_>>().map(Value::List)
}

fn is_allowed(attribute: &Attribute, value: &Value) -> bool {
    attribute.values.is_empty() || attribute.values.contains(value) || matches!(value, Value::Bool(_))
}
