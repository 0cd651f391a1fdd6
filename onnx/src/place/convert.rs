//! Bringing a value to where it is needed: up to the GPU, or back to the host.

use std::rc::Rc;

use opkiln_codegen::catalog::{Partial, Takes};
use opkiln_core::{DType, host};

use super::value::{Host, Item, OnGpu, Value, count, known, list_type, number_type, slice};
use super::{Placed, Placer, invalid, unsupported};
use crate::program::{Action, Arg, Effect, Life, Op, Step, Type, Var, Weight};
use crate::tensor::Elem;

/// The most elements of a constant that is written into the code, and so shared with its equals.
const MAX_LITERAL: usize = 16;
/// The most elements of a host value that only the run knows. Each is a variable.
pub(super) const MAX_OPEN: usize = 64;
/// The most elements of a folded constant. Anything larger is computed on the GPU, at load.
pub(super) const MAX_KNOWN: usize = 4096;
pub(super) const MAX_RANK: usize = 8;

impl Placer<'_> {
    /// The dtype that elements have on the GPU.
    pub(super) fn dtype(&self, elem: Elem) -> Placed<DType> {
        match elem {
            Elem::Of(dtype) => Ok(dtype),
            Elem::Double if self.narrows => Ok(DType::F32),
            Elem::Double => unsupported("float64 on the GPU (`Model::narrow_f64`, or --narrow-f64, makes it float32)"),
            other => unsupported(format_args!("the dtype {other}")),
        }
    }

    /// A tensor, with a variable for each length that is unknown.
    pub(super) fn tensor(&mut self, var: Var, dtype: DType, shape: &Partial, origin: Option<Var>) -> Placed<OnGpu> {
        let Some(dims) = shape.list() else { return Ok(OnGpu { var, dtype, shape: Partial::Unknown, origin }) };
        if dims.len() > MAX_RANK {
            return unsupported(format_args!("a tensor of rank {}, as the limit is {MAX_RANK}", dims.len()));
        }
        let lengths = dims.iter().map(|dim| dim.int().map_or(1, |length| length.max(0) as u128));
        if lengths.fold(dtype.stored_bytes() as u128, u128::saturating_mul) > u32::MAX.into() {
            return unsupported(format_args!("a tensor of {dtype} {shape}, as the limit is 4 GiB"));
        }
        let length = |(axis, dim): (usize, &Partial)| match dim {
            Partial::Int(0..) | Partial::Open(_) => dim.clone(),
            _ => Partial::Open(self.length("dim", [Arg::Var(var), Arg::Int(axis as i64)]).0),
        };
        Ok(OnGpu { var, dtype, shape: Partial::List(dims.iter().enumerate().map(length).collect()), origin })
    }

    /// A helper's result that is never negative.
    pub(super) fn length(&mut self, helper: &'static str, args: impl Into<Vec<Arg>>) -> Var {
        let var = self.helper(helper, args, Type::Int);
        self.lengths.insert(var);
        var
    }

    pub(super) fn upload(&mut self, value: &Value) -> Placed<OnGpu> {
        self.upload_as(value, self.dtype(value.elem()?)?)
    }

    /// For a weight of bytes or a view of one, the same of the packed weight, which then never takes 32-bit slots.
    fn packed_view(&mut self, var: Var, dtype: DType) -> Option<Var> {
        let mut made = self.scopes[0].statements.iter().filter(|_| dtype == DType::PackedU8);
        let step = match &made.find(|own| own.results == [var])?.action {
            Action::Step(weight @ Step::Weight(_)) => weight.clone(),
            Action::Step(Step::Op(op)) if op.is_view => {
                let (op, Some(Some(Arg::Var(viewed)))) = (op.clone(), op.inputs.first().cloned()) else { return None };
                let (call, mut inputs) = (op.call.retyped(&[0], dtype)?, op.inputs.clone());
                inputs[0] = Some(Arg::Var(self.packed_view(viewed, dtype)?));
                Step::Op(Op { call, inputs, outputs: op.outputs.clone(), ..*op }.into())
            }
            _ => return None,
        };
        let packed = self.step(step, &[Type::Tensor(dtype)])[0];
        self.vars[packed.0 as usize].hint = self.vars[var].hint.clone();
        Some(packed)
    }

    /// `dtype` is the value's own, its packed form, or `f32` for doubles.
    pub(super) fn upload_as(&mut self, value: &Value, dtype: DType) -> Placed<OnGpu> {
        let (ty, number) = (Type::Tensor(dtype), number_type(value.elem()?));
        let helper = |name, args| Step::Helper(name, vec![ty.clone(), number.clone()], args, Effect::CanFail);
        let (step, shape) = match value {
            Value::Tensor(tensor) if tensor.dtype == dtype => return Ok(tensor.clone()),
            Value::Constant(tensor) if tensor.count() > MAX_LITERAL => {
                (Step::Weight(Weight(tensor.clone())), known(&tensor.shape))
            }
            Value::Tensor(tensor) if let Some(var) = self.packed_view(tensor.var, dtype) => {
                return Ok(OnGpu { var, dtype, ..tensor.clone() });
            }
            _ if dtype == DType::PackedU8 => {
                let slots = self.upload(value)?;
                (Step::Helper("packed", Vec::new(), vec![Arg::Var(slots.var)], Effect::CanFail), slots.shape)
            }
            Value::List(_, var) => {
                (helper("upload_list", vec![Arg::Gpu, Arg::Var(*var)]), Partial::List(vec![Partial::Unknown]))
            }
            _ => {
                let Some(host) = self.as_host(value, usize::MAX)? else { return invalid("a tensor has another dtype") };
                let shape: Vec<_> = host.shape.iter().map(|length| Item::Int(*length as i64)).collect();
                (helper("upload", vec![Arg::Gpu, slice(&host.items), slice(&shape)]), known(&host.shape))
            }
        };
        let var = self.step(step, &[ty])[0];
        if let (Value::Constant(tensor), false) = (value, self.vars[var].life == Life::Run) {
            self.vars[var.0 as usize].hint =
                Some(&tensor.name).filter(|name| !name.is_empty()).unwrap_or(&self.hint).clone();
        }
        // A plan uploads once, so this is no op's own memory.
        self.tensor(var, dtype, &shape, None)
    }

    /// The value, if the host has it without a read, and it has at most `most` elements.
    pub(super) fn as_host(&mut self, value: &Value, most: usize) -> Placed<Option<Rc<Host>>> {
        Ok(match value {
            Value::Host(host) if host.items.len() <= most => Some(host.clone()),
            Value::Constant(tensor) if tensor.count() <= most && tensor.elem.width().is_some() => {
                self.folded += tensor.count();
                let items = tensor.numbers()?.into_iter().map(Item::from).collect();
                Some(Host { elem: tensor.elem, shape: tensor.shape.clone(), items }.into())
            }
            _ => None,
        })
    }

    fn reading(tensor: &OnGpu) -> (Step, Vec<Type>) {
        let elem = Elem::Of(tensor.dtype);
        let generics = vec![Type::Tensor(tensor.dtype), number_type(elem)];
        (Step::Helper("read", generics, vec![Arg::Var(tensor.var)], Effect::Reads), vec![list_type(elem)])
    }

    pub(super) fn is_read(&self, tensor: &OnGpu) -> bool {
        self.found(&Self::reading(tensor)).is_some()
    }

    /// A tensor's elements, on the host. They are one list, unless they are few and their count is known.
    pub(super) fn read(&mut self, value: &Value) -> Placed<Value> {
        let (elem, Value::Tensor(tensor)) = (value.elem()?, value) else {
            if let Elem::Other(_) = value.elem()? {
                self.dtype(value.elem()?)?;
            }
            return Ok(self.as_host(value, usize::MAX)?.map_or(value.clone(), Value::Host));
        };
        let shape = value.known_shape().filter(|shape| count(shape) <= MAX_OPEN);
        let (step, types) = Self::reading(tensor);
        let list = self.step(step, &types)[0];
        Ok(shape.map_or(Value::List(elem, list), |shape| self.spread(elem, list, shape)))
    }

    /// A list that is known to fill `shape`.
    pub(super) fn spread(&mut self, elem: Elem, list: Var, shape: Vec<usize>) -> Value {
        let item = |i: usize| self.try_helper("item", [Arg::Var(list), Arg::Int(i as i64)], number_type(elem)).into();
        let items = (0..count(&shape)).map(item).collect();
        Value::host(elem, shape, items)
    }

    /// The one element of a tensor, on the host.
    fn only(&mut self, value: &Value) -> Placed<Item> {
        match self.read(value)? {
            Value::List(elem, list) => Ok(self.try_helper("only", [Arg::Var(list)], number_type(elem)).into()),
            Value::Host(host) if host.items.len() == 1 => Ok(host.items[0]),
            _ => invalid(format_args!(
                "it needs one value, and gets the shape {:?}",
                value.known_shape().unwrap_or_default()
            )),
        }
    }

    /// The same as an integer. A float loses its fraction, as OneHot's depth does.
    pub(super) fn int(&mut self, value: &Value) -> Placed<Item> {
        let item = self.only(value)?;
        Ok(self.cast_item(item, value.elem()?, Elem::I64).unwrap_or(item))
    }

    /// The argument for a host port, and what is known of it.
    pub(super) fn host_argument(&mut self, value: &Value, takes: Takes) -> Placed<(Arg, Partial)> {
        let elem = value.elem()?;
        let partial = |item: Item, is_float: bool| match item {
            Item::Int(value) => Partial::Int(value),
            Item::Float(value) => Partial::Float((value as f32).into()),
            Item::Var(var) if !is_float => Partial::Open(var.0),
            Item::Var(_) => Partial::Unknown,
        };
        match takes {
            Takes::Int => self.int(value).map(|item| (item.into(), partial(item, false))),
            Takes::Scalar => {
                let (dtype, item) = (self.dtype(elem)?, self.only(value)?);
                Ok((Arg::Element(dtype, Box::new(item.into())), scalar(dtype, item)))
            }
            _ if elem.is_float() != (takes != Takes::Ints) => invalid(format_args!(
                "it needs {}, and gets {elem}",
                if takes == Takes::Ints { "integers" } else { "floats" }
            )),
            Takes::Float => self.only(value).map(|item| (Arg::Single(Box::new(item.into())), partial(item, true))),
            _ => Ok(match self.read(value)? {
                Value::Host(host) => {
                    let arg = |item: &Item| {
                        if elem.is_float() { Arg::Single(Box::new((*item).into())) } else { (*item).into() }
                    };
                    let known = host.items.iter().map(|item| partial(*item, elem.is_float())).collect();
                    (Arg::Slice(host.items.iter().map(arg).collect()), Partial::List(known))
                }
                Value::List(_, list) if elem.is_float() => {
                    (Arg::Through("singles", Arg::Var(list).into()), Partial::Unknown)
                }
                Value::List(_, list) => (Arg::Var(list), Partial::Unknown),
                _ => return invalid("it needs a list of numbers"),
            }),
        }
    }
}

pub(super) fn scalar(dtype: DType, item: Item) -> Partial {
    match item {
        Item::Int(value) => Partial::Scalar(host::int_scalar(dtype, value)),
        Item::Float(value) => Partial::Scalar(host::float_scalar(dtype, value)),
        Item::Var(_) => Partial::Unknown,
    }
}
