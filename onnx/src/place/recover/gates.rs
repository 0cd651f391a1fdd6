//! Squeeze and excitation: x × gate(second(relu(first(mean(x))))), where each layer is a convolution of one pixel.

use opkiln_codegen::catalog::Partial;
use opkiln_core::DType;

use super::{Made, dims, is_same};
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::program::Var;
use crate::tensor::Elem;

/// One workgroup computes both layers, so each may have only so many weights, and the first so many outputs.
const MAX_WEIGHTS: usize = 1 << 14;
const MAX_HIDDEN: usize = 256;
/// A mean moves before a layer that has at most so many inputs for each output. That spares three passes over those.
const MAX_NARROWING: usize = 4;

/// A convolution that maps each pixel's channels, and keeps the pixels.
struct Layer {
    x: Value,
    matrix: Value,
    bias: Value,
    inputs: usize,
    outputs: usize,
}

impl Placer<'_> {
    /// The result of the call that has both layers, and the product.
    pub(super) fn excited(&mut self, made: &Made) -> Option<(Var, OnGpu)> {
        made.either_way().filter(|_| &*made.node.op == "Mul")?.into_iter().find_map(|[x, gate]| {
            let gate = self.sole_maker(gate).filter(|gate| matches!(&*gate.node.op, "Sigmoid" | "HardSigmoid"))?;
            let second = self.layer(&*self.sole_maker(gate.input(0)?)?)?;
            let first = self.layer(&*self.sole_maker(self.made_by("Relu", &second.x)?.input(0)?)?)?;
            let is_one_pixel = dims(&first.x)?.get(2..)?.iter().all(|length| *length == Partial::Int(1));
            if !is_one_pixel
                || first.outputs > MAX_HIDDEN
                || first.inputs.max(second.outputs) * first.outputs > MAX_WEIGHTS
            {
                return None;
            }
            let first = self.before_layer(x, &first).unwrap_or(first);
            let node = self.internal("Bottleneck", []);
            let layers =
                self.call_like(&node, &[first.x, first.matrix, second.matrix, first.bias, second.bias].map(Some))?;
            let call = layers.var;
            let gate = Value::Tensor(self.call_like(&gate.node, &[Some(Value::Tensor(layers))])?);
            Some((call, self.compute("Mul", [x, &gate])?.on_gpu()?.clone()))
        })
    }

    /// Where `first` takes the mean of `x`, and a layer made that: the two as one, on the mean of that layer's input.
    /// The gate then doesn't wait for `x`, and can be in its epilogue.
    fn before_layer(&mut self, x: &Value, first: &Layer) -> Option<Layer> {
        let mean = self.sole_maker(&first.x).filter(|mean| mean.input(0).is_some_and(|own| is_same(own, x)))?;
        let rank = dims(x)?.len() as i64;
        let is_of_pixels = match &*mean.node.op {
            "GlobalAveragePool" => true,
            "ReduceMean" => self.mean_of(&mean)?.1 as i64 == rank - 2,
            _ => false,
        };
        let earlier = self.layer(&*self.maker(x).filter(|_| is_of_pixels)?)?;
        if earlier.inputs > MAX_NARROWING * earlier.outputs || earlier.inputs * first.outputs > MAX_WEIGHTS {
            return None;
        }
        let matrix = self.compute("MatMul", [&first.matrix, &earlier.matrix])?;
        let carried = self.compute("MatMul", [&first.matrix, &earlier.bias])?;
        let bias = self.compute("Add", [&carried, &first.bias])?;
        let x = self.compute("GlobalAveragePool", [&earlier.x])?;
        Some(Layer { x, matrix, bias, inputs: earlier.inputs, outputs: first.outputs })
    }

    /// In f16, a product of weights would be rounded a second time.
    fn layer(&mut self, conv: &Made) -> Option<Layer> {
        let (x, filters) = (conv.input(0).filter(|_| &*conv.node.op == "Conv")?, conv.input(1)?);
        let [outputs, inputs, ref window @ ..] = filters.known_shape()?[..] else { return None };
        let is_all = |name, value| conv.node.ints(name).unwrap_or_default().iter().all(|own| *own == value);
        let is_pointwise = window.iter().all(|length| *length == 1) && is_all("strides", 1) && is_all("pads", 0);
        let is_dense = conv.node.int("group").unwrap_or(1) == 1 && inputs.min(outputs) > 0;
        let is_fixed = conv.inputs[1..].iter().flatten().all(|weight| self.is_fixed(weight));
        if !(is_pointwise && is_dense && is_fixed && x.on_gpu()?.dtype == DType::F32) {
            return None;
        }
        let matrix = self.compute("Reshape", [filters, &Self::ints([outputs as i64, inputs as i64])])?;
        let zero = Value::number(Elem::F32, Item::Float(0.0));
        let bias = conv.input(2).cloned().or_else(|| self.compute("Expand", [&zero, &Self::ints([outputs as i64])]))?;
        Some(Layer { x: x.clone(), matrix, bias, inputs, outputs })
    }
}
