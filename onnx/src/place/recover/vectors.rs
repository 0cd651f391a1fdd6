//! Small steps on one vector, such as the scale and the shift that a style gives a norm, where a dispatch costs more
//! than the arithmetic.

use opkiln_codegen::catalog::Partial;

use super::{Made, dims};
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value, known};

/// A product with more weights takes longer than a copy's dispatch.
const MAX_WEIGHTS: usize = 1 << 19;

impl Placer<'_> {
    /// A Slice of a vector's product is the product by those columns of the weights, which are cut out at load.
    pub(super) fn sliced_product(&mut self, made: &Made, y: &OnGpu) -> Option<OnGpu> {
        let part = self.part(made).filter(|part| part.step == 1)?;
        let (whole, shape) = (self.unviewed(&part.whole, false), Value::Tensor(y.clone()).known_shape()?);
        let product = self.maker(&whole).filter(|made| &*made.node.op == "Gemm")?;
        let [Partial::Int(1), Partial::Int(width)] = dims(&whole)?[..] else { return None };
        let weights = product.input(1)?.known_shape()?.iter().product::<usize>();
        let is_weight = |value: &Value| self.is_fixed(value);
        if dims(&part.whole)?[part.axis] != Partial::Int(width)
            || weights > MAX_WEIGHTS
            || !product.inputs[1..].iter().flatten().all(is_weight)
        {
            return None;
        }
        let [start, end] = [part.start, part.start + shape[part.axis] as i64].map(|own| Self::ints([own]));
        let mut inputs = product.inputs.clone();
        let axis = Self::ints([(product.node.int("transB").unwrap_or(0) == 0).into()]);
        inputs[1] = Some(self.compute("Slice", [product.input(1)?, &start, &end, &axis])?);
        if let Some(bias) =
            product.input(2).filter(|bias| bias.known_shape().is_none_or(|own| own.iter().any(|n| *n != 1)))
        {
            inputs[2] = Some(self.compute("Slice", [bias, &start, &end, &Self::ints([-1])])?);
        }
        let cut = self.call_like(&product.node, &inputs)?;
        let cut = self.remember(cut, product.node.clone(), inputs)?;
        self.viewed(Value::Tensor(cut), &shape)
    }

    /// A number that is added to a view of a product is added before the view, where it can be an epilogue.
    pub(super) fn added_before_view(&mut self, made: &Made, y: &OnGpu) -> Option<OnGpu> {
        made.either_way().filter(|_| &*made.node.op == "Add")?.into_iter().find_map(|[view, constant]| {
            let (product, number) = (self.unviewed(view, true), self.number(constant, view)?);
            self.made_by("Gemm", &product).filter(|_| self.made_by("Gemm", view).is_none())?;
            let shape = Value::Tensor(y.clone()).known_shape()?;
            let sum = self.compute("Add", [&product, &Value::number(product.elem().ok()?, Item::Float(number))])?;
            self.viewed(sum, &shape)
        })
    }

    /// What `value` is a view of, or else itself. With `sole`, nothing else may take the view.
    fn unviewed(&self, value: &Value, sole: bool) -> Value {
        let made = if sole { self.sole_maker(value) } else { self.maker(value) };
        let view = made.filter(|made| matches!(&*made.node.op, "Unsqueeze" | "Reshape"));
        view.and_then(|made| made.input(0).cloned()).unwrap_or_else(|| value.clone())
    }

    fn viewed(&mut self, value: Value, shape: &[usize]) -> Option<OnGpu> {
        self.viewed_as(&value, known(shape).list()?.to_vec())?.on_gpu().cloned()
    }
}
