//! RMSNormalization, LayerNormalization and InstanceNormalization, over the last axes.

use opkiln_codegen::catalog::Partial;

use super::{Made, dims, is_same};
use crate::graph::Attribute::{Float, Int};
use crate::graph::Node;
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::tensor::Elem;

const BY_CHANNEL: &str = "InstanceNormalization";

impl Placer<'_> {
    /// d / √(mean(d²) + ε), where d may be x − mean(x).
    pub(super) fn norm(&mut self, made: &Made) -> Option<OnGpu> {
        let orders = made.either_way()?;
        let (d, square) = match (&*made.node.op, orders[0]) {
            ("Div", [d, root]) => (d, self.under_root(root)?),
            ("Mul", _) => orders
                .into_iter()
                .find_map(|[d, factor]| Some((d, self.under_inverse_root(&*self.sole_maker(factor)?)?)))?,
            _ => return None,
        };
        let (axes, epsilon) = self.mean_square(&square, d)?;
        let (op, x) = self.uncentred(d, axes).map_or(("RMSNormalization", d.clone()), |x| ("LayerNormalization", x));
        self.bare_norm(op, x, axes, epsilon)
    }

    /// TensorFlow's x × f + (bias − mean(x) × f), where f = scale / √(variance + ε). It may lack the scale or the bias.
    pub(super) fn distributed_norm(&mut self, made: &Made) -> Option<OnGpu> {
        made.either_way().filter(|_| &*made.node.op == "Add")?.into_iter().find_map(|[scaled, shift]| {
            let (scaled, shift) = (self.made_by("Mul", scaled)?, self.sole_maker(shift)?);
            let (bias, centre) = match &*shift.node.op {
                "Sub" => (shift.input(0).cloned(), self.made_by("Mul", shift.input(1)?)?),
                "Mul" => (None, shift),
                _ => return None,
            };
            scaled.either_way()?.into_iter().find_map(|[x, factor]| {
                let [mean, _] = centre.either_way()?.into_iter().find(|[_, own]| is_same(own, factor))?;
                let mean = if bias.is_some() { mean.clone() } else { self.made_by("Neg", mean)?.input(0)?.clone() };
                let (square, scale) = self.over_root(&*self.maker(factor)?)?;
                let d = self.deviation(&square)?;
                let ((axes, epsilon), centred) = (self.mean_square(&square, &d)?, self.mean_of(&*self.maker(&mean)?)?);
                if !(is_same(&self.uncentred(&d, axes)?, x) && is_same(&centred.0, x) && centred.1 == axes) {
                    return None;
                }
                let bare = self.bare_norm("LayerNormalization", x.clone(), axes, epsilon)?;
                [("Mul", scale), ("Add", bias.clone())].into_iter().try_fold(bare, |y, (op, weight)| {
                    let (normed, Some(weight)) = (Value::Tensor(y.clone()), weight) else { return Some(y) };
                    self.weighted(op, &normed, &weight)
                        .or_else(|| self.compute(op, [&normed, &weight])?.on_gpu().cloned())
                })
            })
        })
    }

    /// A norm that has no scale yet, times one; or one that has no bias yet, plus one.
    pub(super) fn weighted_norm(&mut self, made: &Made) -> Option<OnGpu> {
        made.either_way()?.into_iter().find_map(|[normed, weight]| self.weighted(&made.node.op, normed, weight))
    }

    fn weighted(&mut self, op: &str, normed: &Value, weight: &Value) -> Option<OnGpu> {
        let norm = self.sole_maker(normed)?;
        match (op, &*norm.node.op, norm.inputs.len()) {
            ("Mul", BY_CHANNEL, 1) | ("Add", BY_CHANNEL, 2) => return self.weighted_by_channel(&norm, weight),
            ("Mul", "LayerNormalization" | "RMSNormalization", 1) | ("Add", "LayerNormalization", 2) => {}
            _ => return None,
        }
        // A weight of any other shape might widen the result.
        let (x, own) = (norm.input(0)?.on_gpu()?, self.upload(weight).ok()?);
        let (rank, axis) = (x.shape.list()?.len(), norm.node.int("axis").unwrap_or(-1));
        let row = row(x, if axis < 0 { axis.unsigned_abs() as usize } else { rank.checked_sub(axis as usize)? })?;
        let leading = own.shape.list().filter(|dims| dims.len() <= rank)?.strip_suffix(row)?;
        if leading.iter().any(|length| *length != Partial::Int(1)) {
            return None;
        }
        let inputs = [&norm.inputs[..], &[Some(weight.clone())]].concat();
        let y = self.call_like(&norm.node, &inputs)?;
        self.remember(y, norm.node.clone(), inputs)
    }

    /// The next weight of an InstanceNormalization, if it is certain to have one value for each channel.
    fn weighted_by_channel(&mut self, norm: &Made, weight: &Value) -> Option<OnGpu> {
        let (lengths, own) = (dims(norm.input(0)?)?, dims(weight)?);
        let wanted = |axis: usize| if axis == 1 { lengths[1].clone() } else { Partial::Int(1) };
        let first = lengths.len().checked_sub(own.len()).filter(|first| *first <= 1)?;
        if !(first..).zip(own).all(|(axis, length)| length == wanted(axis)) {
            return None;
        }
        let list = self.compute("Reshape", [weight, &Self::ints([-1])])?;
        self.instance_norm(&norm.node, [&norm.inputs[..], &[Some(list)]].concat())
    }

    /// Later rules may give it the weights that `inputs` lack.
    fn instance_norm(&mut self, node: &Node, inputs: Vec<Option<Value>>) -> Option<OnGpu> {
        let (x, mut all) = (inputs.first()?.as_ref()?, inputs.clone());
        let channels = Self::ints([dims(x)?.get(1)?.int()?]);
        for neutral in [1.0, -0.0].get(inputs.len() - 1..)? {
            all.push(Some(self.compute("Expand", [&Value::number(x.elem().ok()?, Item::Float(*neutral)), &channels])?));
        }
        let y = self.call_like(node, &all)?;
        self.remember(y, node.clone(), inputs)
    }

    /// A norm of the last `axes` that later rules may give its weights.
    fn bare_norm(&mut self, op: &str, x: Value, axes: usize, epsilon: f64) -> Option<OnGpu> {
        // A row of an open length can have no fixed scale, without which LayerNormalization reads it twice.
        let is_open = row(x.on_gpu()?, axes)?.iter().any(|length| length.int().is_none());
        if op == "LayerNormalization" && is_open && dims(&x)?.len() == axes + 2 && dims(&x)?[1].int().is_some() {
            return self.instance_norm(&self.node_of(BY_CHANNEL, [("epsilon", Float(epsilon as f32))]), vec![Some(x)]);
        }
        let node = self.node_of(op, [("axis", Int(-(axes as i64))), ("epsilon", Float(epsilon as f32))]);
        // The op needs a scale, and is quickest with one of the row's shape.
        let lengths = row(x.on_gpu()?, axes)?.iter().map(|length| Item::Int(length.int().unwrap_or(1))).collect();
        let one = Value::number(x.elem().ok()?, Item::Float(1.0));
        let ones = self.compute("Expand", [&one, &Value::host(Elem::I64, vec![axes], lengths)])?;
        let y = self.call_like(&node, &[Some(x.clone()), Some(ones)])?;
        self.remember(y, node, vec![Some(x)])
    }

    /// If `value` is mean(d²) + ε, over how many last axes, and that ε.
    fn mean_square(&mut self, value: &Value, d: &Value) -> Option<(usize, f64)> {
        let (mean, epsilon) = self.offset(value)?;
        let (squares, axes) = self.mean_of(&*self.made_by("ReduceMean", &mean)?)?;
        let is_square = self.polynomial(&squares, d.on_gpu()?)? == [0.0, 0.0, 1.0, 0.0];
        (is_square && (0.0..f64::INFINITY).contains(&epsilon)).then_some((axes, epsilon))
    }

    /// The only d for which `value` can be mean(d²) + ε.
    fn deviation(&mut self, value: &Value) -> Option<Value> {
        let (mean, _) = self.offset(value)?;
        self.maker(self.maker(&mean)?.input(0)?)?.input(0).cloned()
    }

    /// What is under the root where `made` is 1 / √s, or a scale times that, with the scale.
    fn over_root(&mut self, made: &Made) -> Option<(Value, Option<Value>)> {
        if &*made.node.op != "Mul" {
            return Some((self.under_inverse_root(made)?, None));
        }
        made.either_way()?.into_iter().find_map(|[inverse, scale]| {
            Some((self.under_inverse_root(&*self.sole_maker(inverse)?)?, Some(scale.clone())))
        })
    }

    fn under_root(&self, value: &Value) -> Option<Value> {
        self.made_by("Sqrt", value)?.input(0).cloned()
    }

    fn under_inverse_root(&mut self, made: &Made) -> Option<Value> {
        match (&*made.node.op, made.input(0)?, made.input(1)) {
            ("Reciprocal", root, _) => self.under_root(root),
            ("Div", one, Some(root)) if self.number(one, root) == Some(1.0) => self.under_root(root),
            ("Pow", square, Some(exponent)) if self.number(exponent, square) == Some(-0.5) => Some(square.clone()),
            _ => None,
        }
    }

    /// What a ReduceMean takes, and of how many last axes, if it takes no others and keeps them.
    pub(super) fn mean_of(&mut self, mean: &Made) -> Option<(Value, usize)> {
        let (x, axes) = (mean.input(0)?, self.as_host(mean.input(1)?, 8).ok()??);
        let rank = x.on_gpu()?.shape.list()?.len() as i64;
        let from_end = |axis: &Item| axis.int().map(|axis| if axis < 0 { axis } else { axis - rank });
        let axes = axes.items.iter().map(from_end).collect::<Option<Vec<_>>>()?;
        let are_last = !axes.is_empty() && (-(axes.len() as i64)..0).all(|axis| axes.contains(&axis));
        (&*mean.node.op == "ReduceMean" && mean.node.int("keepdims") != Some(0) && are_last)
            .then(|| (x.clone(), axes.len()))
    }

    /// The x of which `d` is x − mean(x), over as many `axes`.
    fn uncentred(&mut self, d: &Value, axes: usize) -> Option<Value> {
        let difference = self.maker(d).filter(|made| &*made.node.op == "Sub")?;
        let (x, own) = self.mean_of(&*self.maker(difference.input(1)?)?)?;
        (own == axes && is_same(&x, difference.input(0)?)).then_some(x)
    }
}

/// The lengths of the last `axes`.
fn row(x: &OnGpu, axes: usize) -> Option<&[Partial]> {
    x.shape.list().and_then(|dims| dims.get(dims.len().checked_sub(axes)?..))
}
