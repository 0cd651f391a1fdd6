//! The call of Attention for [some terms](super::scores), with the heads on the second of four axes, or among the batch.

use opkiln_codegen::catalog::Partial;

use super::scores::{Mask, Terms};
use super::views::swapping_last;
use super::{Made, dims};
use crate::graph::Attribute::{Float, Int};
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::program::Var;
use crate::tensor::Elem;

fn leading(lengths: &[Partial]) -> Option<&[Partial]> {
    lengths.split_last_chunk::<2>().map(|(leading, _)| leading)
}

impl Placer<'_> {
    /// The result of the call of Attention, and the value in the shape that `made` gives it.
    pub(super) fn attention(&mut self, made: &Made) -> Option<(Var, OnGpu)> {
        if &*made.node.op == "Attention" {
            return self.attention_in_place(&made.node, &made.inputs);
        }
        let Terms { operands, masks, scale, cap, is_safe } = self.attention_terms(made)?;
        let outer = leading(&dims(made.input(0)?)?)?.to_vec();
        let batch = self.batch_and_heads(&operands[0], &masks)?;
        let ([q, k, v], kv_heads) = self.operands_under(&batch, &outer, &operands)?;
        let [q_dims, k_dims, v_dims] = [dims(&q)?, dims(&k)?, dims(&v)?];
        let ([queries, size], [keys, _], [values, value_size]) =
            (q_dims.last_chunk()?, k_dims.last_chunk()?, v_dims.last_chunk()?);
        let heads = batch.get(1).map_or(Some(1), Partial::int)?;
        if heads.min(size.int()?).min(value_size.int()?) < 1 || (!masks.is_empty() && values != keys) {
            return None;
        }
        let counts = [("q_num_heads", Int(heads)), ("kv_num_heads", Int(kv_heads))];
        let mut node = self.node_of("Attention", counts).with("scale", Float(scale)).with("softcap", Float(cap));
        node.set("plain_softmax", Int((!is_safe).into()));
        if let [Mask { hides: Some((_, score)), .. }] = masks[..] {
            node.set("hidden_score", Float(score as f32));
        }
        let masks = masks.into_iter().map(|mask| self.fitted(mask, &batch, queries)).collect::<Option<Vec<_>>>()?;
        let mask = match &masks[..] {
            [] => None,
            [first, second] => Some(self.compute("Add", [first, second])?),
            _ => Some(masks[0].clone()),
        };
        let inputs = [Some(q), Some(k), Some(v), mask.map_or(Some(None), |own| self.along(own, keys).map(Some))?];
        let in_place = self.attention_in_place(&node, &inputs);
        let (call, y) = in_place.or_else(|| self.call_like(&node, &inputs).map(|y| (y.var, y)))?;
        Some((call, self.viewed_under(&outer, &Value::Tensor(y))?.on_gpu()?.clone()))
    }

    /// The leading axes that the call gets. Heads that are among the batch get their own again, if they had one.
    fn batch_and_heads(&self, q: &Value, masks: &[Mask]) -> Option<Vec<Partial>> {
        let unmerged = self.maker(q).and_then(|made| self.same_matrices(q, &made));
        let shapes =
            masks.iter().map(|mask| mask.scores.clone()).chain([dims(q)?]).chain(unmerged.and_then(|own| dims(&own)));
        let has_heads = |own: &Vec<Partial>| matches!(own[..], [_, Partial::Int(_), _, _]);
        let lengths = shapes.into_iter().find(has_heads).or_else(|| dims(q))?;
        Some(leading(&lengths)?.to_vec()).filter(|batch| matches!(batch.len(), 1 | 2))
    }

    /// Q, K and V as the op takes them, and the heads of K and V. `outer` has the leading axes of the last product.
    fn operands_under(
        &mut self,
        batch: &[Partial],
        outer: &[Partial],
        operands: &[Value; 3],
    ) -> Option<([Value; 3], i64)> {
        let [q_dims, k_dims, v_dims] = [dims(&operands[0])?, dims(&operands[1])?, dims(&operands[2])?];
        let (inner, mut shared) = (leading(&q_dims)?, batch.to_vec());
        shared[1..].fill(Partial::Int(1));
        // One head of keys may serve all the queries by a broadcast.
        let is_shared =
            inner == batch && outer == batch && [&k_dims, &v_dims].iter().all(|own| leading(own) == Some(&shared));
        let is_alike = leading(&k_dims)? == inner && leading(&v_dims)? == outer;
        if !(is_shared || (is_alike && self.holds_as_many(inner, batch) && self.holds_as_many(outer, batch))) {
            return None;
        }
        let own = if is_shared { &shared } else { batch };
        let (q, k, v) =
            (self.under(batch, &operands[0])?, self.under(own, &operands[1])?, self.under(own, &operands[2])?);
        // With three axes, they are the tokens of one head.
        let k = self.transposed(&k, &swapping_last(batch.len() + 2))?;
        let heads = |value: &Value| dims(value).filter(|own| own.len() == 4).map_or(Some(1), |own| own[1].int());
        let fewer = self.unrepeated(&k).zip(self.unrepeated(&v)).filter(|(k, v)| heads(k) == heads(v));
        let (k, v) = fewer.unwrap_or((k, v));
        let kv_heads = heads(&k)?;
        Some(([q, k, v], kv_heads))
    }

    /// A mask under the call's leading axes, if it can widen none of the scores'.
    fn fitted(&mut self, mask: Mask, batch: &[Partial], queries: &Partial) -> Option<Value> {
        let Mask { mut tensor, scores, hides } = mask;
        let (lengths, met) = (dims(&tensor).filter(|own| own.len() <= scores.len())?, leading(&scores)?);
        let mut pairs = lengths.iter().rev().skip(1).zip(met.iter().chain([queries]).rev());
        if !pairs.all(|(own, wanted)| self.lengths.broadcasts(own, wanted)) || !self.holds_as_many(met, batch) {
            return None;
        }
        if let Some((true, _)) = hides {
            let kept = self.maker(&tensor).filter(|made| &*made.node.op == "Not").and_then(|not| not.input(0).cloned());
            tensor = kept.or_else(|| self.compute("Not", [&tensor]))?;
        }
        let own = leading(&lengths).unwrap_or_default();
        if met != batch && own.iter().all(|length| *length == Partial::Int(1)) {
            return if own.is_empty() { Some(tensor) } else { self.viewed_under(&[], &tensor) };
        }
        if met != batch {
            // Axes that the call merges can't broadcast apart.
            let whole = met.iter().chain(lengths.last_chunk::<2>()?);
            let asked = whole.clone().map(Item::of_length).collect::<Option<Vec<_>>>()?;
            if own != met {
                let wide = self.compute("Expand", [&tensor, &Value::host(Elem::I64, vec![asked.len()], asked)])?;
                tensor =
                    Value::Tensor(OnGpu { shape: Partial::List(whole.cloned().collect()), ..wide.on_gpu()?.clone() });
            }
            tensor = self.under(batch, &tensor)?;
        }
        if batch.len() == 1 && dims(&tensor)?.len() == 3 {
            tensor = self.compute("Unsqueeze", [&tensor, &Self::ints([1])])?;
        }
        Some(tensor)
    }

    /// A mask with a value for each key, as the op wants. One that would widen that axis is an error either way.
    fn along(&mut self, mask: Value, keys: &Partial) -> Option<Value> {
        if dims(&mask)?.last() == Some(keys) {
            return Some(mask);
        }
        self.compute("Expand", [&mask, &Value::host(Elem::I64, vec![1], vec![Item::of_length(keys)?])])
    }
}
