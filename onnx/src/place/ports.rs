//! The model's own inputs and outputs.

use std::collections::{HashMap, HashSet};

use opkiln_codegen::catalog::Partial;

use super::convert::MAX_OPEN;
use super::value::{Form, Value, count, list_type, slice};
use super::{Placed, Placer};
use crate::error::Result;
use crate::graph::{self, Dim, Name, Port};
use crate::program::{Action, Arg, Effect, Input, Life, Output, Step, Type, Var};
use crate::tensor::Elem;

impl Placer<'_> {
    pub(super) fn inputs(&mut self, ports: &[Port]) -> Result<Vec<Input>> {
        let (mut inputs, mut named) = (Vec::new(), HashMap::new());
        for port in ports {
            (self.node, self.hint) = (port.name.clone(), port.name.clone());
            let placed = self.model_input(port, &mut named);
            if let Some((input, value)) = self.note(placed, || format!("the input {:?}", port.name))? {
                self.values[port.id.0] = value;
                inputs.push(input);
            }
        }
        Ok(inputs)
    }

    /// `named` has the variable of each dim that an earlier input has. `run` checks that the others agree.
    fn model_input(&mut self, port: &Port, named: &mut HashMap<Name, Var>) -> Placed<(Input, Value)> {
        let (mut port, demand) = (port.clone(), self.demands[port.id.0]);
        let next = self.states.get(&port.id).copied();
        if let (graph::Type::Tensor(elem @ (Elem::Of(_) | Elem::Double), dims), None) = (&port.ty, next) {
            let fixed = |dim: &Dim| if let Dim::Fixed(length) = dim { Some(*length) } else { None };
            let shape = dims.as_ref().and_then(|dims| dims.iter().map(fixed).collect::<Option<Vec<_>>>());
            let is_host = match &shape {
                // A few integers cost less to upload than to read back.
                Some(shape) => count(shape) <= MAX_OPEN && demand.on_host() && !(demand.on_gpu() && elem.is_float()),
                None => dims.as_ref().is_some_and(|dims| dims.len() == 1) && demand.is_only_an_argument(),
            };
            if is_host {
                let var = self.var(list_type(*elem), Life::Run);
                let value = shape.map_or(Value::List(*elem, var), |shape| self.spread(*elem, var, shape));
                return Ok((Input { port, var, next }, value));
            }
        }
        let form = self.form_of_type(&port.ty)?;
        let var = self.vars_for(std::slice::from_ref(&form))[0];
        if let Some((elem, _)) = port.ty.tensor_mut() {
            *elem = Elem::Of(self.dtype(*elem)?);
        }
        let (graph::Type::Tensor(_, Some(dims)), Form::Tensor(dtype, _)) = (&port.ty, &form) else {
            return Ok((Input { port, var, next }, self.unpack(&form, &mut [var].into_iter())?));
        };
        let length = |(axis, dim): (usize, &Dim)| match dim {
            Dim::Fixed(length) => Partial::Int(*length as i64),
            Dim::Named(name) => {
                self.hint = name.clone();
                Partial::Open(
                    named
                        .entry(name.clone())
                        .or_insert_with(|| self.length("dim", [Arg::Var(var), Arg::Int(axis as i64)]))
                        .0,
                )
            }
            Dim::Any => Partial::Unknown,
        };
        let shape = Partial::List(dims.iter().enumerate().map(length).collect());
        let value = Value::Tensor(self.tensor(var, *dtype, &shape, None)?);
        Ok((Input { port, var, next }, value))
    }

    pub(super) fn outputs(&mut self, ports: &[Port], inputs: &[Input]) -> Result<Vec<(Output, Arg)>> {
        let mut named = HashMap::new();
        for Input { port, .. } in inputs {
            if let (graph::Type::Tensor(_, Some(dims)), Value::Tensor(tensor)) = (&port.ty, &self.values[port.id.0]) {
                let lengths = tensor.shape.list().unwrap_or_default().iter().zip(dims);
                named.extend(lengths.filter_map(|(own, dim)| {
                    if let Partial::Open(var) = own { Some((*var, dim.clone())) } else { None }
                }));
            }
        }
        let (mut outputs, mut given) = (Vec::new(), HashSet::new());
        let stored: HashSet<_> = self.states.values().collect();
        for (_, port) in ports.iter().enumerate().filter(|(position, _)| !stored.contains(position)) {
            (self.node, self.hint) = (port.name.clone(), port.name.clone());
            let placed = self.model_output(port, &named, &mut given);
            outputs.extend(self.note(placed, || format!("the output {:?}", port.name))?);
        }
        Ok(outputs)
    }

    /// It shares its memory with no input, weight or other output. `given` has the origins of the earlier ones.
    fn model_output(
        &mut self,
        port: &Port,
        named: &HashMap<u32, Dim>,
        given: &mut HashSet<Var>,
    ) -> Placed<(Output, Arg)> {
        let (mut value, is_optional) = (self.value(port.id)?, matches!(port.ty, graph::Type::Optional(_)));
        if !is_optional && port.ty != graph::Type::Other {
            value = self.unwrapped(value)?;
        }
        if let (Ok(Elem::Double), false) = (value.elem(), self.narrows)
            && let Some(host) = self.as_host(&value, super::convert::MAX_KNOWN)?
        {
            let ty = graph::Type::Tensor(Elem::Double, Some(host.shape.iter().copied().map(Dim::Fixed).collect()));
            let list = self.helper("joined", [Arg::Slice(vec![slice(&host.items)])], Type::Floats);
            return Ok((Output { port: Port { ty, ..port.clone() }, ty: Type::Floats }, Arg::Clone(list)));
        }
        let mut form = self.off_host(self.form(&value)?)?;
        let (copy, var) = match &value {
            Value::Sequence(var, ..) => ("copies", *var),
            Value::Optional(var, held) => {
                (if let Form::Tensor(..) = **held { "copy_given" } else { "copies_given" }, *var)
            }
            _ => ("copy", self.upload(&value)?.var),
        };
        let mut result = var;
        if !matches!(&value, Value::Tensor(tensor) if tensor.origin.is_some_and(|origin| given.insert(origin))) {
            result = self.vars_for(std::slice::from_ref(&form))[0];
            self.add(vec![result], Action::Step(Step::Helper(copy, Vec::new(), vec![Arg::Var(var)], Effect::CanFail)));
        }
        let mut result = Arg::Clone(result);
        if is_optional && !matches!(form, Form::Optional(_)) {
            (form, result) = (Form::Optional(form.into()), Arg::Some(result.into()));
        }
        Ok((
            Output { port: Port { ty: inferred(&form, &port.ty, named), ..port.clone() }, ty: form.types().remove(0) },
            result,
        ))
    }
}

/// A length that is neither known nor an input's keeps the name that the model gives it.
fn inferred(form: &Form, declared: &graph::Type, named: &HashMap<u32, Dim>) -> graph::Type {
    let declared = if let graph::Type::Tensor(_, Some(dims)) = declared { &dims[..] } else { &[] };
    let dims = |shape: &Partial| {
        let dims = shape.list()?;
        let dim =
            |(axis, dim): (usize, &Partial)| match (dim, declared.get(axis).filter(|_| declared.len() == dims.len())) {
                (Partial::Int(length), _) => Dim::Fixed(*length as usize),
                (Partial::Open(var), _) if let Some(name @ Dim::Named(_)) = named.get(var) => name.clone(),
                (_, Some(name @ Dim::Named(_))) => name.clone(),
                _ => Dim::Any,
            };
        Some(dims.iter().enumerate().map(dim).collect())
    };
    match form {
        Form::Host(elem, _) => graph::Type::Tensor(*elem, None),
        Form::Tensor(dtype, shape) => graph::Type::Tensor(Elem::Of(*dtype), dims(shape)),
        Form::Sequence(dtype, shape) => {
            graph::Type::Sequence(graph::Type::Tensor(Elem::Of(*dtype), shape.as_ref().and_then(dims)).into())
        }
        Form::Optional(inner) => graph::Type::Optional(inferred(inner, &graph::Type::Other, named).into()),
    }
}
