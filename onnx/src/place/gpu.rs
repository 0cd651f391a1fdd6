//! A node as a call of an op.

use std::sync::Arc;

use opkiln_codegen::catalog::{self, Call, Partial, Refusal, Takes};
use opkiln_core::DType;

use super::convert::scalar;
use super::value::{OnGpu, Value};
use super::{Placed, Placer, Stop, unsupported};
use crate::graph::{Attribute, Id, Node, ONNX};
use crate::program::{Arg, Life, Op, Step, Type};
use crate::tensor::Elem;

/// A call, and its inputs so far.
pub(super) struct Pending {
    call: Call,
    /// By port.
    args: Vec<Option<Arg>>,
    tensors: Vec<(usize, OnGpu)>,
    pub is_in_place: bool,
}

impl Pending {
    fn set(&mut self, port: usize, arg: Arg) {
        self.args.resize(self.args.len().max(port + 1), None);
        self.args[port] = Some(arg);
    }

    /// Gives the first port a whole sequence, whose elements are joined along `axis`.
    pub fn add_sequence(&mut self, arg: Arg, dtype: DType, shape: &Partial, axis: i64) -> Placed<()> {
        self.set(0, Arg::Through("borrowed", arg.into()));
        let shape = with_unknown(shape, axis);
        (0..2).try_for_each(|_| Ok(self.call.add_input(0, Some(dtype), shape.clone())?))
    }
}

/// `shape`, with nothing known of one axis.
pub(super) fn with_unknown(shape: &Partial, axis: i64) -> Partial {
    let Some(dims) = shape.list().filter(|dims| !dims.is_empty()) else { return shape.clone() };
    let axis = axis.rem_euclid(dims.len() as i64) as usize;
    Partial::List(
        dims.iter().enumerate().map(|(i, dim)| if i == axis { Partial::Unknown } else { dim.clone() }).collect(),
    )
}

impl Placer<'_> {
    /// A call with the node's attributes. Each one that the op lacks is a problem of its own.
    pub(super) fn call(&mut self, op: Arc<catalog::Op>, node: &Node) -> Placed<Pending> {
        let (mut call, mut is_whole) = (Call::new(op), true);
        for (name, attribute) in &node.attributes {
            let set = self.attribute(&call, name, attribute).and_then(|value| Ok(call.set_attribute(name, &value)?));
            is_whole &= self.note(set, || format!("the {} node {:?}", node.full_op(), node.name))?.is_some();
        }
        if is_whole {
            Ok(Pending { call, args: Vec::new(), tensors: Vec::new(), is_in_place: false })
        } else {
            Err(Stop::Poisoned)
        }
    }

    /// A call of one of ONNX's ops, in the place of the node in hand.
    pub(super) fn standard_call(&mut self, op: &str, attributes: &[(&str, i64)]) -> Placed<Pending> {
        let node = Node::new(&self.node, op, Vec::new(), Vec::new());
        let node = attributes.iter().fold(node, |node, (name, value)| node.with(name, Attribute::Int(*value)));
        self.standard_node(&node)
    }

    /// The same for a node that isn't in the graph.
    pub(super) fn standard_node(&mut self, node: &Node) -> Placed<Pending> {
        match self.catalog.find(ONNX, &node.op).map_err(crate::Error::from)? {
            Some(op) => self.call(op, node),
            None => unsupported(format_args!("the op {}", node.op)),
        }
    }

    fn attribute(&mut self, call: &Call, name: &str, attribute: &Attribute) -> Placed<Partial> {
        let float = |value: &f32| Partial::Float((*value).into());
        Ok(match attribute {
            Attribute::Int(code) if *code != 0 && call.op().names_dtype(name) => {
                Partial::Int(self.dtype(Elem::from_code(*code))?.onnx_code())
            }
            Attribute::Int(value) => Partial::Int(*value),
            Attribute::Float(value) => float(value),
            Attribute::Text(text) => Partial::Text(text.to_string()),
            Attribute::Ints(values) => Partial::List(values.iter().copied().map(Partial::Int).collect()),
            Attribute::Floats(values) => Partial::List(values.iter().map(float).collect()),
            Attribute::Texts(texts) => {
                Partial::List(texts.iter().map(|text| Partial::Text(text.to_string())).collect())
            }
            Attribute::Tensor(tensor) if tensor.count() == 1 => {
                // The host may have a use for a double, so it is refused only once the op is known to run.
                let dtype = if tensor.elem == Elem::Double { DType::F32 } else { self.dtype(tensor.elem)? };
                tensor.numbers()?.first().map_or(Partial::Unknown, |number| scalar(dtype, (*number).into()))
            }
            _ => Partial::Unknown,
        })
    }

    pub(super) fn add_input(&mut self, pending: &mut Pending, position: usize, value: &Value) -> Placed<()> {
        let (op, elem) = (pending.call.op(), value.elem()?);
        let Some((port, takes)) = op.port(position, self.dtype(elem).ok()) else {
            return unsupported(format_args!("input {position} of {}", op.name()));
        };
        if !matches!(takes, Takes::Tensor | Takes::Tensors | Takes::Packed) {
            let dtype = (takes == Takes::Scalar).then(|| self.dtype(elem)).transpose()?;
            let (arg, known) = self.host_argument(value, takes)?;
            pending.set(port, arg);
            return Ok(pending.call.add_input(port, dtype, known)?);
        }
        let dtype = self.dtype(elem)?;
        let tensor =
            self.upload_as(value, if takes == Takes::Packed && dtype == DType::U8 { DType::PackedU8 } else { dtype })?;
        pending.call.add_input(port, Some(dtype), tensor.shape.clone())?;
        match (pending.args.get_mut(port), takes) {
            (Some(Some(Arg::Slice(others))), _) => others.push(Arg::Var(tensor.var)),
            (_, Takes::Tensors) => pending.set(port, Arg::Slice(vec![Arg::Var(tensor.var)])),
            _ => pending.set(port, Arg::Var(tensor.var)),
        }
        pending.tensors.push((port, tensor));
        Ok(())
    }

    pub(super) fn on_gpu(&mut self, node: &Node, mut pending: Pending, inputs: &[Option<Value>]) -> Placed<Vec<Value>> {
        for (_, attribute) in &node.attributes {
            if let Attribute::Tensor(tensor) = attribute {
                self.dtype(tensor.elem)?;
            }
        }
        for (position, value) in
            inputs.iter().enumerate().filter_map(|(position, value)| Some((position, value.as_ref()?)))
        {
            self.add_input(&mut pending, position, value)?;
        }
        let is_wanted = |id: &Option<Id>| id.is_some_and(|id| !self.demands[id.0].is_none()) && !pending.is_in_place;
        let wanted: Vec<_> = node.outputs.iter().map(is_wanted).collect();
        self.finish(pending, &wanted)
    }

    /// Makes the call. An output that is neither `wanted` nor required is poison.
    pub(super) fn finish(&mut self, pending: Pending, wanted: &[bool]) -> Placed<Vec<Value>> {
        let Pending { mut call, args, tensors, is_in_place } = pending;
        let outputs = call.outputs(wanted).map_err(|refusal| with_shapes(refusal, &tensors))?;
        let types: Vec<_> = outputs.iter().flatten().map(|output| Type::Tensor(output.dtype)).collect();
        let target = tensors.iter().find(|(port, _)| call.op().in_place() == Some(*port));
        let keeps = |(_, tensor): &(usize, OnGpu)| {
            tensor.shape != Partial::Unknown && outputs.iter().flatten().all(|own| own.shape == tensor.shape)
        };
        let op = Op {
            keeps_shape: target.is_some_and(keeps),
            is_split: call.op().has_variadic_output(),
            is_view: outputs.iter().flatten().any(|output| output.view_of.is_some()),
            outputs: outputs.iter().map(Option::is_some).collect(),
            inputs: args,
            is_in_place,
            call,
        };
        if op.is_split && op.call.op().count_outputs() > 1 {
            return unsupported(format_args!("{}, which has a variadic output beside others", op.call.op().name()));
        }
        let mut vars = self.step(Step::Op(op.into()), &types).into_iter();
        let value = |output: &Option<catalog::Output>| {
            let Some((output, var)) = output.as_ref().and_then(|output| Some((output, vars.next()?))) else {
                return Ok(Value::Poison);
            };
            let origin = match output.view_of {
                Some(input) => tensors.iter().find(|(port, _)| *port == input).and_then(|(_, tensor)| tensor.origin),
                None => Some(var).filter(|var| self.vars[*var].life == Life::Run),
            };
            Ok(Value::Tensor(self.tensor(var, output.dtype, &output.shape, origin)?))
        };
        outputs.iter().map(value).collect()
    }

    /// Makes a call of Split, whose outputs stay one sequence.
    pub(super) fn finish_as_sequence(&mut self, pending: Pending, dtype: DType) -> Placed<crate::program::Var> {
        let Pending { mut call, args, .. } = pending;
        call.settle_types()?;
        let op = Op {
            call,
            inputs: args,
            outputs: vec![true],
            is_split: false,
            is_view: false,
            keeps_shape: false,
            is_in_place: false,
        };
        Ok(self.step(Step::Op(op.into()), &[Type::Sequence(dtype)])[0])
    }
}

fn with_shapes(refusal: Refusal, tensors: &[(usize, OnGpu)]) -> Refusal {
    let shapes: Vec<_> =
        tensors.iter().take(8).map(|(_, tensor)| format!("{} {}", tensor.dtype, tensor.shape)).collect();
    match refusal {
        Refusal::Invalid(why) if !shapes.is_empty() => Refusal::Invalid(format!("{why} (of {})", shapes.join(", "))),
        other => other,
    }
}
