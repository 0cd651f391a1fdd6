//! softmax(scale × q × kᵀ + mask) × v, with the heads on the second of four axes, or among the batch.

use opkiln_codegen::catalog::Partial;

use super::Made;
use crate::graph::Attribute::{Float, Int};
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::program::Var;
use crate::tensor::Elem;

/// Swaps the tokens and the heads.
const BY_TOKEN: [i64; 4] = [0, 2, 1, 3];

/// The operands as the products take them, so the keys are transposed.
struct Terms {
    operands: [Value; 3],
    mask: Option<Value>,
    scale: f32,
}

fn dims(value: &Value) -> Option<Vec<Partial>> {
    let known = || value.known_shape().map(|shape| shape.into_iter().map(|own| Partial::Int(own as i64)).collect());
    value.on_gpu().map_or_else(known, |tensor| tensor.shape.list().map(<[_]>::to_vec))
}

impl Placer<'_> {
    /// The result of the call of Attention, and the value in the shape that `made` gives it.
    pub(super) fn attention(&mut self, made: &Made) -> Option<(Var, OnGpu)> {
        let Terms { operands: [q, k, v], mut mask, scale } = self.attention_terms(made)?;
        let [q_dims, k_dims, v_dims] = [dims(&q)?, dims(&k)?, dims(&v)?];
        let (batch, [queries, size]) = q_dims.split_last_chunk().filter(|(batch, _)| matches!(batch.len(), 1 | 2))?;
        let ([_, keys], [_, value_size]) = (k_dims.strip_prefix(batch)?, v_dims.strip_prefix(batch)?) else {
            return None;
        };
        let heads = batch.get(1).map_or(Some(1), Partial::int)?;
        let [size, value_size] = [size.int()?, value_size.int()?];
        if heads.min(size).min(value_size) < 1 {
            return None;
        }
        if let Some(own) = &mut mask {
            // It must widen none of the other axes. Along the keys, that would be an error either way.
            let mask_dims = dims(own).filter(|mask_dims| mask_dims.len() <= q_dims.len())?;
            let mut pairs = mask_dims.iter().rev().skip(1).zip(batch.iter().chain([queries]).rev());
            if !pairs.all(|(own, wanted)| own == wanted || *own == Partial::Int(1)) || v_dims[batch.len()] != *keys {
                return None;
            }
            if mask_dims.last() != Some(keys) {
                *own = self.compute("Expand", [own, &Value::host(Elem::I64, vec![1], vec![Item::of_length(keys)?])])?;
            }
            if batch.len() == 1 && mask_dims.len() == 3 {
                *own = self.compute("Unsqueeze", [own, &Self::ints([1])])?;
            }
        }
        // With three axes, they are the tokens of one head.
        let is_by_token = |value, order: [i64; 4]| self.untransposed(value, &order).1.is_sorted();
        let by_token =
            batch.len() == 2 && is_by_token(&q, BY_TOKEN) && is_by_token(&k, [0, 3, 1, 2]) && is_by_token(&v, BY_TOKEN);
        let mut joined = |value: &Value, order: &[i64], size: i64| {
            let tokens = self.transposed(value, order)?;
            self.compute("Reshape", [&tokens, &Self::ints([0, 0, heads * size])])
        };
        let [q, k, v] = match (by_token, batch.len()) {
            (true, _) => {
                [joined(&q, &BY_TOKEN, size)?, joined(&k, &[0, 3, 1, 2], size)?, joined(&v, &BY_TOKEN, value_size)?]
            }
            (_, 1) => [q, self.transposed(&k, &[0, 2, 1])?, v],
            _ => [q, self.transposed(&k, &[0, 1, 3, 2])?, v],
        };
        let counts = [("q_num_heads", Int(heads)), ("kv_num_heads", Int(heads))];
        let node = self.node_of("Attention", counts).with("scale", Float(scale)).with("plain_softmax", Int(1));
        let y = self.call_like(&node, &[Some(q), Some(k), Some(v), mask])?;
        if !by_token {
            return Some((y.var, y));
        }
        let tokens = self.compute("Reshape", [&Value::Tensor(y.clone()), &Self::ints([0, 0, heads, value_size])])?;
        Some((y.var, self.transposed(&tokens, &BY_TOKEN)?.on_gpu()?.clone()))
    }

    fn attention_terms(&mut self, made: &Made) -> Option<Terms> {
        let softmax = self.made_by("Softmax", made.input(0).filter(|_| &*made.node.op == "MatMul")?)?;
        let (logits, axis) = (softmax.input(0)?, softmax.node.int("axis").unwrap_or(-1));
        if axis != -1 && axis + 1 != dims(logits)?.len() as i64 {
            return None;
        }
        let sum = self.made_by("Add", logits);
        let masked = sum.iter().flat_map(|sum| sum.either_way()).flatten().map(|[scores, mask]| (scores, Some(mask)));
        masked.chain([(logits, None)]).find_map(|(scores, mask)| {
            let (product, outer) = self.unscaled(scores);
            let product = self.made_by("MatMul", &product)?;
            let ((q, q_scale), (k, k_scale)) = (self.unscaled(product.input(0)?), self.unscaled(product.input(1)?));
            let scale = Some((outer * q_scale * k_scale) as f32).filter(|scale| scale.is_normal())?;
            Some(Terms { operands: [q, k, made.input(1)?.clone()], mask: mask.cloned(), scale })
        })
    }

    /// `value` as another times a constant, which may be 1.
    fn unscaled(&mut self, value: &Value) -> (Value, f64) {
        let mut factors = Vec::new();
        let constant = self.factors(value, &mut factors, 0);
        <[_; 1]>::try_from(factors).map_or((value.clone(), 1.0), |[only]| (only, constant))
    }
}
