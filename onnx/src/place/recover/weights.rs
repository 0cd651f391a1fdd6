//! A constant scale or shift of each channel, folded at load into the weights of the op before it.

use opkiln_core::DType;

use super::Made;
use crate::graph::Node;
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::tensor::Elem;

/// A call whose input 1 multiplies each channel of its output, and whose input 2 is added to it.
struct Affine {
    node: Node,
    inputs: Vec<Option<Value>>,
    channels: usize,
    rank: usize,
}

impl Placer<'_> {
    pub(super) fn folded_into_weights(&mut self, made: &Made) -> Option<OnGpu> {
        let Affine { node, inputs, .. } = match &*made.node.op {
            "BatchNormalization" if made.node.int("training_mode").unwrap_or(0) == 0 => self.normalised(made)?,
            op @ ("Mul" | "Add") => made.either_way()?.into_iter().find_map(|[y, constant]| {
                let affine = self.affine(y)?;
                let each = self.for_each_channel(constant, &affine)?;
                if op == "Mul" { self.scaled(affine, &each) } else { self.shifted(affine, &each) }
            })?,
            _ => return None,
        };
        let y = self.call_like(&node, &inputs)?;
        self.remember(y, node, inputs)
    }

    /// In f16, the weights would be rounded a second time, and might overflow.
    fn affine(&self, y: &Value) -> Option<Affine> {
        let (made, tensor) = (self.sole_maker(y)?, y.on_gpu().filter(|tensor| tensor.dtype == DType::F32)?);
        let is_weight = |value: &Value| self.is_fixed(value) && matches!(value.elem(), Ok(Elem::F32));
        let is_affine = matches!(&*made.node.op, "Conv" | "ConvTranspose" | "BatchNormalization");
        if !is_affine
            || made.node.int("training_mode").unwrap_or(0) != 0
            || !made.inputs[1..].iter().flatten().all(is_weight)
        {
            return None;
        }
        let (dims, mut inputs) = (tensor.shape.list()?, made.inputs.clone());
        inputs.resize(inputs.len().max(3), None);
        Some(Affine { node: made.node.clone(), inputs, channels: dims.get(1)?.int()? as usize, rank: dims.len() })
    }

    /// `constant` as a list with an element for each channel, if that is how it broadcasts.
    fn for_each_channel(&mut self, constant: &Value, affine: &Affine) -> Option<Value> {
        let shape = constant.known_shape().filter(|_| self.is_fixed(constant))?;
        let fits = |(axis, length): (usize, &usize)| *length == 1 || (axis == 1 && *length == affine.channels);
        if !(affine.rank.checked_sub(shape.len())?..).zip(&shape).all(fits) {
            return None;
        }
        let list = self.compute("Reshape", [constant, &Self::ints([-1])])?;
        if shape.contains(&affine.channels) {
            Some(list)
        } else {
            self.compute("Expand", [&list, &Self::ints([affine.channels as i64])])
        }
    }

    fn scaled(&mut self, mut affine: Affine, factors: &Value) -> Option<Affine> {
        // Its filters have their output channels on another axis.
        let weights = affine.inputs[1].clone().filter(|_| &*affine.node.op != "ConvTranspose")?;
        let ones = std::iter::repeat_n(1, weights.known_shape()?.len().checked_sub(1)?);
        let column = self.compute("Reshape", [factors, &Self::ints([-1].into_iter().chain(ones))])?;
        affine.inputs[1] = Some(self.compute("Mul", [&weights, &column])?);
        if let Some(bias) = &mut affine.inputs[2] {
            *bias = self.compute("Mul", [bias, factors])?;
        }
        Some(affine)
    }

    fn shifted(&mut self, mut affine: Affine, shifts: &Value) -> Option<Affine> {
        let sum = affine.inputs[2].as_ref().map_or(Some(shifts.clone()), |bias| self.compute("Add", [bias, shifts]))?;
        affine.inputs[2] = Some(sum);
        Some(affine)
    }

    fn normalised(&mut self, norm: &Made) -> Option<Affine> {
        let affine = self.affine(norm.input(0)?)?;
        let fits = |value: &&Value| self.is_fixed(value) && value.known_shape() == Some(vec![affine.channels]);
        let [scale, bias, mean, variance] = [1, 2, 3, 4].map(|position| norm.input(position).filter(fits));
        let epsilon = Value::number(Elem::F32, Item::Float(norm.node.float("epsilon").unwrap_or(1e-5).into()));
        let square = self.compute("Add", [variance?, &epsilon])?;
        let deviation = self.compute("Sqrt", [&square])?;
        let factors = self.compute("Div", [scale?, &deviation])?;
        // The mean comes off the old bias first, as the two are often close.
        let opposite = self.compute("Neg", [mean?])?;
        let centred = self.shifted(affine, &opposite)?;
        let scaled = self.scaled(centred, &factors)?;
        self.shifted(scaled, bias?)
    }
}
