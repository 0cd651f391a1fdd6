//! Sequences, which are `Vec`s of tensors at run time, and optionals, which are `Option`s.

use opkiln_codegen::catalog::Partial;
use opkiln_core::DType;

use super::gpu::with_unknown;
use super::value::{Form, Item, Value, either, slice};
use super::{Placed, Placer, invalid, unsupported};
use crate::graph::{self, Attribute, INTERNAL, Node, ONNX};
use crate::program::{Arg, Step, Type, Var};
use crate::tensor::Elem;

/// Its variable, its dtype, and the shape of every element.
type Sequence = (Var, DType, Option<Partial>);

/// `shape` with one more axis, at `axis` of the result.
pub(super) fn with_axis(shape: &Partial, axis: i64, length: Partial) -> Placed<Partial> {
    let Some(mut dims) = shape.list().map(<[_]>::to_vec) else { return Ok(Partial::Unknown) };
    match opkiln_core::builtins::shape::wrap_axis(axis, dims.len() as i64 + 1) {
        Ok(axis) => dims.insert(axis as usize, length),
        Err(fault) => return invalid(fault),
    }
    Ok(Partial::List(dims))
}

impl Placer<'_> {
    pub(super) fn of_sequences(&mut self, node: &Node) -> Placed<Option<Value>> {
        Ok(Some(match (&*node.domain, &*node.op) {
            (ONNX, "SequenceEmpty") => {
                let dtype = self.dtype(node.int("dtype").map_or(Elem::F32, Elem::from_code))?;
                Value::Sequence(self.step(Step::Value(Arg::Vec(Vec::new())), &[Type::Sequence(dtype)])[0], dtype, None)
            }
            (ONNX, "SequenceConstruct") => self.construct(node)?,
            (ONNX, "SequenceInsert") => self.insert(node)?,
            (ONNX, "SequenceErase") => {
                let (list, dtype, shape) = self.sequence(node)?;
                let position = self.position(node, 1)?.unwrap_or(Arg::Int(-1));
                Value::Sequence(
                    self.try_helper("erased", [Arg::Clone(list), position], Type::Sequence(dtype)),
                    dtype,
                    shape,
                )
            }
            // SequenceMap gives each round a tensor as it is.
            (INTERNAL, "Sample") if !matches!(self.input(node, 0)?, Value::Sequence(..)) => self.input(node, 0)?,
            (ONNX, "SequenceAt") | (INTERNAL, "Sample") => {
                let ((list, dtype, shape), position) = (self.sequence(node)?, self.int(&self.input(node, 1)?)?);
                let var = self.try_helper("element_at", [Arg::Var(list), position.into()], Type::Tensor(dtype));
                Value::Tensor(self.tensor(var, dtype, &shape.unwrap_or(Partial::Unknown), None)?)
            }
            (_, "SequenceLength") => {
                let mut lengths = Vec::new();
                self.sequence(node)?;
                for position in 0..node.inputs.len() {
                    if let Value::Sequence(list, ..) = self.input(node, position)? {
                        lengths.push(self.length("length", [Arg::Var(list)]).into());
                    }
                }
                self.common(lengths)?
            }
            (INTERNAL, "CommonLength") => {
                let lengths = (0..node.inputs.len()).map(|position| self.int(&self.input(node, position)?));
                let lengths = lengths.collect::<Placed<_>>()?;
                self.common(lengths)?
            }
            (ONNX, "SplitToSequence") => self.cut(node)?,
            (ONNX, "ConcatFromSequence") => {
                let (mut list, dtype, shape) = self.sequence(node)?;
                let (mut shape, axis) = (shape.unwrap_or(Partial::Unknown), node.int("axis").unwrap_or(0));
                if node.int("new_axis").is_some_and(|is_new| is_new != 0) {
                    shape = with_axis(&shape, axis, Partial::Unknown)?;
                    list = self.try_helper("unsqueezed", [Arg::Var(list), Arg::Int(axis)], Type::Sequence(dtype));
                }
                self.concat(list, dtype, &shape, axis)?
            }
            (ONNX, "Optional") => self.optional(node)?,
            (ONNX, "OptionalHasElement") => {
                let has = match node.input(0).map(|id| self.value(id)).transpose()? {
                    Some(Value::Optional(var, _)) => self.helper("is_given", [Arg::Var(var)], Type::Int).into(),
                    other => Item::Int(other.is_some().into()),
                };
                Value::number(Elem::BOOL, has)
            }
            (ONNX, "OptionalGetElement") => self.unwrapped(self.input(node, 0)?)?,
            _ => return Ok(None),
        }))
    }

    fn sequence(&self, node: &Node) -> Placed<Sequence> {
        match self.input(node, 0)? {
            Value::Sequence(list, dtype, shape) => Ok((list, dtype, shape)),
            _ => invalid("it takes a sequence"),
        }
    }

    fn position(&mut self, node: &Node, input: usize) -> Placed<Option<Arg>> {
        node.input(input).map(|id| Ok(self.int(&self.value(id)?)?.into())).transpose()
    }

    fn common(&mut self, mut lengths: Vec<Item>) -> Placed<Value> {
        lengths.dedup();
        let length = match lengths[..] {
            [only] => only,
            [Item::Int(a), Item::Int(b)] => {
                return invalid(format_args!("its inputs must have one length, and have {a} and {b}"));
            }
            _ => self.try_helper("common_length", [slice(&lengths)], Type::Int).into(),
        };
        Ok(Value::number(Elem::I64, length))
    }

    fn construct(&mut self, node: &Node) -> Placed<Value> {
        let tensors = (0..node.inputs.len().max(1)).map(|position| self.upload(&self.input(node, position)?));
        let tensors = tensors.collect::<Placed<Vec<_>>>()?;
        let dtype = tensors[0].dtype;
        if let Some(other) = tensors.iter().find(|tensor| tensor.dtype != dtype) {
            return invalid(format_args!("a sequence can't hold both {dtype} and {}", other.dtype));
        }
        let items = Arg::Vec(tensors.iter().map(|tensor| Arg::Clone(tensor.var)).collect());
        let shape = tensors.into_iter().fold(None, |all, tensor| either(&all, &Some(tensor.shape)));
        Ok(Value::Sequence(self.step(Step::Value(items), &[Type::Sequence(dtype)])[0], dtype, shape))
    }

    fn insert(&mut self, node: &Node) -> Placed<Value> {
        let ((list, dtype, shape), tensor) = (self.sequence(node)?, self.upload(&self.input(node, 1)?)?);
        if tensor.dtype != dtype {
            return invalid(format_args!("a sequence of {dtype} can't hold {}", tensor.dtype));
        }
        let (list, item, ty) = (Arg::Clone(list), Arg::Clone(tensor.var), Type::Sequence(dtype));
        let var = match self.position(node, 2)? {
            Some(position) => self.try_helper("inserted", [list, item, position], ty),
            None => self.helper("pushed", [list, item], ty),
        };
        Ok(Value::Sequence(var, dtype, either(&shape, &Some(tensor.shape))))
    }

    fn cut(&mut self, node: &Node) -> Placed<Value> {
        let (tensor, axis) = (self.upload(&self.input(node, 0)?)?, node.int("axis").unwrap_or(0));
        let given = node.input(1).map(|id| self.value(id)).transpose()?;
        let lengths = match &given {
            Some(Value::Tensor(own)) if own.shape == Partial::Unknown => {
                return unsupported("SplitToSequence by a `split` of unknown rank");
            }
            Some(list) if list.known_shape().is_none_or(|shape| !shape.is_empty()) => list.clone(),
            _ => {
                let each = given.as_ref().map_or(Ok(Item::Int(1)), |each| self.int(each))?;
                Value::List(
                    Elem::I64,
                    self.try_helper("equal_parts", [Arg::Var(tensor.var), Arg::Int(axis), each.into()], Type::Ints),
                )
            }
        };
        let (mut split, dtype, mut shape) =
            (self.standard_call("Split", &[("axis", axis)])?, tensor.dtype, with_unknown(&tensor.shape, axis));
        self.add_input(&mut split, 0, &Value::Tensor(tensor))?;
        self.add_input(&mut split, 1, &lengths)?;
        let mut list = self.finish_as_sequence(split, dtype)?;
        if given.is_none() && node.int("keepdims") == Some(0) {
            list = self.try_helper("squeezed", [Arg::Var(list), Arg::Int(axis)], Type::Sequence(dtype));
            if let Partial::List(dims) = &mut shape {
                dims.retain(|dim| *dim != Partial::Unknown);
            }
        }
        Ok(Value::Sequence(list, dtype, Some(shape)))
    }

    pub(super) fn concat(&mut self, list: Var, dtype: DType, shape: &Partial, axis: i64) -> Placed<Value> {
        let mut concat = self.standard_call("Concat", &[("axis", axis)])?;
        concat.add_sequence(Arg::Var(list), dtype, shape, axis)?;
        Ok(self.finish(concat, &[true])?.remove(0))
    }

    fn optional(&mut self, node: &Node) -> Placed<Value> {
        let (form, arg) = match (node.input(0), node.attribute("type")) {
            (None, Some(Attribute::Type(ty))) => (self.form_of_type(ty)?, Arg::None),
            _ => {
                let value = self.input(node, 0)?;
                let form = self.off_host(self.form(&value)?)?;
                (form.clone(), self.pack(&value, &Form::Optional(form.into()))?.remove(0))
            }
        };
        if let Form::Optional(_) = form {
            return unsupported("an optional that holds an optional");
        }
        let types = Form::Optional(form.clone().into()).types();
        Ok(Value::Optional(self.step(Step::Value(arg), &types)[0], form.into()))
    }

    /// What an optional holds. Any other value is itself.
    pub(super) fn unwrapped(&mut self, value: Value) -> Placed<Value> {
        let Value::Optional(var, form) = value else { return Ok(value) };
        let held = self.try_helper("given", [Arg::Clone(var)], form.types().remove(0));
        self.unpack(&form, &mut [held].into_iter())
    }

    /// Of a value that has a declared type, of whose lengths just the rank counts.
    pub(super) fn form_of_type(&self, ty: &graph::Type) -> Placed<Form> {
        let shape = |dims: &Option<Vec<_>>| {
            dims.as_ref().map_or(Partial::Unknown, |dims| Partial::List(vec![Partial::Unknown; dims.len()]))
        };
        match ty {
            graph::Type::Tensor(elem, dims) => Ok(Form::Tensor(self.dtype(*elem)?, shape(dims))),
            // Exporters state the shape of one element, and the others differ.
            graph::Type::Sequence(inner) if let graph::Type::Tensor(elem, _) = **inner => {
                Ok(Form::Sequence(self.dtype(elem)?, Some(Partial::Unknown)))
            }
            graph::Type::Optional(inner) if !matches!(**inner, graph::Type::Optional(_)) => {
                Ok(Form::Optional(self.form_of_type(inner)?.into()))
            }
            _ => unsupported("a type other than a tensor, a sequence of tensors, or an optional one of those"),
        }
    }
}
