//! softmax(scale × q × kᵀ + mask) × v, read back from its last product.
//!
//! A tanh may cap the scores. There may be two masks, or a Where that gives a constant for the scores that a bool mask
//! hides. Between any two steps, a Reshape may merge the batch and the heads, or split them.

use std::collections::HashSet;
use std::rc::Rc;

use opkiln_codegen::catalog::Partial;
use opkiln_core::DType;

use super::{Made, dims, is_same};
use crate::graph::Graph;
use crate::place::Placer;
use crate::place::value::Value;

/// The operands as the products take them, so the keys are transposed.
pub(super) struct Terms {
    pub operands: [Value; 3],
    pub masks: Vec<Mask>,
    pub scale: f32,
    /// The softcap, or 0.
    pub cap: f32,
    /// Whether a query whose keys are all masked gives zeros, and not NaN.
    pub is_safe: bool,
}

#[derive(Clone)]
pub(super) struct Mask {
    pub tensor: Value,
    /// The lengths of the scores where it meets them.
    pub scores: Vec<Partial>,
    /// For a bool mask: where it hides a key, and the score that this gets.
    pub hides: Option<(bool, f64)>,
}

/// Whether a MatMul takes a Softmax, perhaps by way of the ops that exporters put between them.
pub(in crate::place) fn has_attention(graph: &Graph) -> bool {
    let mut shares = HashSet::new();
    graph.nodes.iter().any(|node| {
        let takes_shares = node.inputs.iter().flatten().any(|id| shares.contains(id));
        if &*node.op == "Softmax" || (takes_shares && matches!(&*node.op, "Cast" | "Identity" | "Reshape" | "Where")) {
            shares.extend(node.output(0));
        }
        (takes_shares && &*node.op == "MatMul") || node.graphs().any(has_attention)
    })
}

impl Placer<'_> {
    pub(super) fn attention_terms(&mut self, made: &Made) -> Option<Terms> {
        let (shares, v) = (made.input(0).filter(|_| &*made.node.op == "MatMul")?, made.input(1)?);
        let (softmax, is_safe) = self.softmax(&self.uncast(shares, [DType::F32, DType::F16]))?;
        let (logits, axis) = (softmax.input(0)?, softmax.node.int("axis").unwrap_or(-1));
        if axis != -1 && axis + 1 != dims(logits)?.len() as i64 {
            return None;
        }
        let (mut ways, is_sum) = (Vec::new(), |mask: &Mask| mask.hides.is_none());
        for (scores, last) in self.unmasked(&self.uncast(logits, [DType::F16, DType::F32])) {
            ways.push((scores.clone(), Vec::from_iter(last.clone())));
            let Some(last) = last.filter(is_sum) else { continue };
            let both = |(scores, first): (_, Option<_>)| Some((scores, vec![first.filter(is_sum)?, last.clone()]));
            ways.extend(self.unmasked(&scores).into_iter().filter_map(both));
        }
        ways.into_iter().find_map(|(scores, masks)| {
            let (product, outer, cap) = self.uncapped(&scores);
            let product = self.made_by("MatMul", &self.matrices(&product))?;
            let ((q, q_scale), (k, k_scale)) = (self.unscaled(product.input(0)?), self.unscaled(product.input(1)?));
            let scale = Some((outer * q_scale * k_scale) as f32).filter(|scale| scale.is_normal())?;
            let is_of_one_dtype = q.elem().ok()? == v.elem().ok()?;
            is_of_one_dtype.then(|| Terms { operands: [q, k, v.clone()], masks, scale, cap, is_safe })
        })
    }

    /// The Softmax that gave `value`, and whether its NaNs became zeros on the way, as in PyTorch's exports.
    fn softmax(&mut self, value: &Value) -> Option<(Rc<Made>, bool)> {
        let Some(choice) = self.made_by("Where", value) else { return Some((self.made_by("Softmax", value)?, false)) };
        let (test, shares) = (self.made_by("IsNaN", choice.input(0)?)?, choice.input(2)?);
        let is_safe = is_same(test.input(0)?, shares) && self.number(choice.input(1)?, shares)? == 0.0;
        Some((self.maker(shares).filter(|made| is_safe && &*made.node.op == "Softmax")?, true))
    }

    /// `value` before its views, and before a Cast with which a model in f16 takes its Softmax in f32.
    fn uncast(&self, value: &Value, [from, to]: [DType; 2]) -> Value {
        let (value, has) =
            (self.matrices(value), |own: &Value, dtype| own.on_gpu().is_some_and(|own| own.dtype == dtype));
        let before = self.made_by("Cast", &value).and_then(|cast| cast.input(0).cloned());
        before.filter(|own| has(own, from) && has(&value, to)).map_or(value, |own| self.matrices(&own))
    }

    /// Each way to take `logits` as scores and a mask.
    fn unmasked(&mut self, logits: &Value) -> Vec<(Value, Option<Mask>)> {
        let made = self.sole_maker(&self.matrices(logits));
        let mask = |tensor: &Value, scores: &Value, hides| {
            Some((scores.clone(), Some(Mask { tensor: tensor.clone(), scores: dims(scores)?, hides })))
        };
        match made.as_ref().map(|made| (&*made.node.op, &made.inputs[..])) {
            Some(("Add", [Some(a), Some(b)])) => [mask(b, a, None), mask(a, b, None)].into_iter().flatten().collect(),
            Some(("Where", [Some(condition), Some(a), Some(b)])) => {
                let hiding = |(hides, constant, scores): (bool, _, &Value)| {
                    let score = self.number(constant, scores).filter(|score| *score < f64::INFINITY)?;
                    mask(condition, scores, Some((hides, score)))
                };
                [(true, a, b), (false, b, a)].into_iter().filter_map(hiding).collect()
            }
            _ => vec![(logits.clone(), None)],
        }
    }

    /// `scores` as cap × tanh(scale × product / cap), or with a cap of 0 as scale × product: the product, scale and cap.
    fn uncapped(&mut self, scores: &Value) -> (Value, f64, f32) {
        let (value, outer) = self.unscaled(&self.matrices(scores));
        let tanh = self.made_by("Tanh", &value).filter(|_| outer > 0.0 && (outer as f32).is_normal());
        let Some(inner) = tanh.as_ref().and_then(|tanh| tanh.input(0)) else { return (value, outer, 0.0) };
        let (product, scale) = self.unscaled(inner);
        (product, scale * outer, outer as f32)
    }

    /// `value` as another times a constant, which may be 1.
    fn unscaled(&mut self, value: &Value) -> (Value, f64) {
        let mut factors = Vec::new();
        let constant = self.factors(value, &mut factors, 0);
        <[_; 1]>::try_from(factors).map_or((value.clone(), 1.0), |[only]| (only, constant))
    }
}
