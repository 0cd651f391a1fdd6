//! softmax(scale × q × kᵀ + mask) × v, with the heads on the second of four axes, or among the batch.
//!
//! In the place of the sum, a Where may give a constant for the scores that a bool mask hides.

use opkiln_codegen::catalog::Partial;

use super::{Made, dims};
use crate::graph::Attribute::{Float, Int};
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::program::Var;
use crate::tensor::Elem;

/// The operands as the products take them, so the keys are transposed.
struct Terms {
    operands: [Value; 3],
    mask: Option<Mask>,
    scale: f32,
}

struct Mask {
    tensor: Value,
    /// For a bool mask: where it hides a key, and the score that this gets.
    hides: Option<(bool, f64)>,
}

impl Placer<'_> {
    /// The result of the call of Attention, and the value in the shape that `made` gives it.
    pub(super) fn attention(&mut self, made: &Made) -> Option<(Var, OnGpu)> {
        if &*made.node.op == "Attention" {
            return self.attention_in_place(&made.node, &made.inputs);
        }
        let Terms { operands: [q, k, v], mask, scale } = self.attention_terms(made)?;
        let [q_dims, k_dims, v_dims] = [dims(&q)?, dims(&k)?, dims(&v)?];
        let (batch, [queries, size]) = q_dims.split_last_chunk().filter(|(batch, _)| matches!(batch.len(), 1 | 2))?;
        let ([_, keys], [values, value_size]) = (k_dims.strip_prefix(batch)?, v_dims.strip_prefix(batch)?) else {
            return None;
        };
        let heads = batch.get(1).map_or(Some(1), Partial::int)?;
        if heads.min(size.int()?).min(value_size.int()?) < 1 || (mask.is_some() && values != keys) {
            return None;
        }
        let counts = [("q_num_heads", Int(heads)), ("kv_num_heads", Int(heads))];
        let mut node = self.node_of("Attention", counts).with("scale", Float(scale)).with("plain_softmax", Int(1));
        if let Some(Mask { hides: Some((_, score)), .. }) = mask {
            node.set("hidden_score", Float(score as f32));
        }
        let mask = match mask {
            Some(mask) => Some(self.fitted(mask, batch, queries, keys)?),
            None => None,
        };
        // With three axes, they are the tokens of one head.
        let k = self.transposed(&k, if batch.len() == 1 { &[0, 2, 1] } else { &[0, 1, 3, 2] })?;
        let inputs = [Some(q), Some(k), Some(v), mask];
        self.attention_in_place(&node, &inputs).or_else(|| self.call_like(&node, &inputs).map(|y| (y.var, y)))
    }

    /// A mask as the op takes it, if it can widen none of the scores' axes. Along the keys, that is an error either way.
    fn fitted(&mut self, mask: Mask, batch: &[Partial], queries: &Partial, keys: &Partial) -> Option<Value> {
        let Mask { mut tensor, hides } = mask;
        let lengths = dims(&tensor).filter(|own| own.len() <= batch.len() + 2)?;
        let mut pairs = lengths.iter().rev().skip(1).zip(batch.iter().chain([queries]).rev());
        let history = self.history.as_ref()?;
        if !pairs.all(|(own, wanted)| history.broadcasts(own, wanted)) {
            return None;
        }
        if let Some((true, _)) = hides {
            let kept = self.maker(&tensor).filter(|made| &*made.node.op == "Not").and_then(|not| not.input(0).cloned());
            tensor = kept.or_else(|| self.compute("Not", [&tensor]))?;
        }
        if lengths.last() != Some(keys) {
            tensor =
                self.compute("Expand", [&tensor, &Value::host(Elem::I64, vec![1], vec![Item::of_length(keys)?])])?;
        }
        if batch.len() == 1 && lengths.len() == 3 {
            tensor = self.compute("Unsqueeze", [&tensor, &Self::ints([1])])?;
        }
        Some(tensor)
    }

    fn attention_terms(&mut self, made: &Made) -> Option<Terms> {
        let softmax = self.made_by("Softmax", made.input(0).filter(|_| &*made.node.op == "MatMul")?)?;
        let (logits, axis) = (softmax.input(0)?, softmax.node.int("axis").unwrap_or(-1));
        if axis != -1 && axis + 1 != dims(logits)?.len() as i64 {
            return None;
        }
        self.unmasked(logits).into_iter().find_map(|(scores, mask)| {
            let (product, outer) = self.unscaled(&scores);
            let product = self.made_by("MatMul", &product)?;
            let ((q, q_scale), (k, k_scale)) = (self.unscaled(product.input(0)?), self.unscaled(product.input(1)?));
            let scale = Some((outer * q_scale * k_scale) as f32).filter(|scale| scale.is_normal())?;
            Some(Terms { operands: [q, k, made.input(1)?.clone()], mask, scale })
        })
    }

    /// Each way to take `logits` as scores and a mask.
    fn unmasked(&mut self, logits: &Value) -> Vec<(Value, Option<Mask>)> {
        let made = self.sole_maker(logits);
        let mask = |tensor: &Value, hides| Some(Mask { tensor: tensor.clone(), hides });
        match made.as_ref().map(|made| (&*made.node.op, &made.inputs[..])) {
            Some(("Add", [Some(a), Some(b)])) => vec![(a.clone(), mask(b, None)), (b.clone(), mask(a, None))],
            Some(("Where", [Some(condition), Some(a), Some(b)])) => {
                let hiding = |(hides, constant, scores): (bool, _, &Value)| {
                    let score = self.number(constant, scores).filter(|score| *score < f64::INFINITY)?;
                    Some((scores.clone(), mask(condition, Some((hides, score)))))
                };
                [(true, a, b), (false, b, a)].into_iter().filter_map(hiding).collect()
            }
            _ => vec![(logits.clone(), None)],
        }
    }

    /// `value` as another times a constant, which may be 1.
    fn unscaled(&mut self, value: &Value) -> (Value, f64) {
        let mut factors = Vec::new();
        let constant = self.factors(value, &mut factors, 0);
        <[_; 1]>::try_from(factors).map_or((value.clone(), 1.0), |[only]| (only, constant))
    }
}
