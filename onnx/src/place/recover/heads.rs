//! Has Attention read its heads where they lie, with no Transpose, Slice or Expand before it.

use opkiln_codegen::catalog::Partial;

use super::dims;
use super::windows::{Axis, Window, run_of};
use crate::graph::Attribute::{Int, Ints};
use crate::graph::Node;
use crate::place::Placer;
use crate::place::value::{OnGpu, Value};
use crate::program::Var;

/// Swaps the tokens and the heads.
pub(super) const BY_TOKEN: [i64; 4] = [0, 2, 1, 3];

/// The heads of Q, K or V, which lie side by side in each token of a window's whole.
struct Heads {
    window: Window,
    count: i64,
    size: i64,
}

impl Heads {
    fn fills_whole(&self) -> bool {
        self.count * self.size == self.window.pitch
    }
}

impl Placer<'_> {
    /// A call of Attention like `node`'s that reads its `inputs` from earlier tensors: its result, and the node's.
    pub(super) fn attention_in_place(&mut self, node: &Node, inputs: &[Option<Value>]) -> Option<(Var, OnGpu)> {
        let [Some(q), Some(k), Some(v), rest @ ..] = inputs else { return None };
        let has_past = rest.iter().skip(1).take(2).any(Option::is_some);
        let rank = dims(q).filter(|_| !has_past && node.attribute("first_heads").is_none())?.len();
        let counts = ["q_num_heads", "kv_num_heads", "kv_num_heads"].map(|name| node.int(name));
        let (heads, is_windowed) = [true, false].into_iter().find_map(|cuts| {
            let mut find = |value, count| self.heads(value, rank, count, cuts);
            let mut heads = [find(q, counts[0])?, find(k, counts[1])?, find(v, counts[2])?];
            // Rows are counted in heads, and those of V are at a fixed distance from K's.
            let is_of_one_size = heads.iter().all(|own| own.size == heads[0].size);
            if is_of_one_size && self.join_products(&mut heads).is_none() {
                self.join_products(&mut heads[1..]);
            }
            let is_aligned = |own: &Heads| own.window.first % own.size == 0 && own.window.pitch % own.size == 0;
            let fit = is_of_one_size && heads.iter().all(is_aligned) && heads[1].window.pitch == heads[2].window.pitch;
            let is_windowed = !heads.iter().all(Heads::fills_whole);
            (heads[1].count == heads[2].count && (fit || !is_windowed)).then_some((heads, is_windowed))
        })?;
        if rank == 3 && !is_windowed {
            return None;
        }
        let [q, k, v] = &heads;
        let mut node = node.clone().with("q_num_heads", Int(q.count)).with("kv_num_heads", Int(k.count));
        if is_windowed {
            node.set("first_heads", Ints(heads.iter().map(|own| own.window.first / own.size).collect()));
            node.set("head_size", Int(q.size));
        }
        let tokens = heads.iter().map(|own| self.as_tokens(&own.window.whole, own.window.pitch).map(Some));
        let inputs = [&tokens.collect::<Option<Vec<_>>>()?, rest].concat();
        let y = self.call_like(&node, &inputs)?;
        Some((y.var, if rank == 3 { y } else { self.by_head(y, q.count, v.size)? }))
    }

    /// `value`, whose axes after the first two have `width` elements, with those as one.
    pub(super) fn as_tokens(&mut self, value: &Value, width: i64) -> Option<Value> {
        if dims(value)?.len() == 3 {
            return Some(value.clone());
        }
        self.compute("Reshape", [value, &Self::ints([0, 0, width])])
    }

    /// `[batch, tokens, heads × size]` as `[batch, heads, tokens, size]`, by a Transpose that a later rule may undo.
    pub(super) fn by_head(&mut self, tokens: OnGpu, heads: i64, size: i64) -> Option<OnGpu> {
        let split = self.compute("Reshape", [&Value::Tensor(tokens), &Self::ints([0, 0, heads, size])])?;
        self.transposed(&split, &BY_TOKEN)?.on_gpu().cloned()
    }

    /// The heads that `value` has several times each, side by side.
    pub(super) fn unrepeated(&mut self, value: &Value) -> Option<Value> {
        let made = self.maker(value)?;
        let expand =
            if &*made.node.op == "Reshape" { self.maker(&self.same_matrices(value, &made)?)? } else { made.clone() };
        let single = expand.input(0).filter(|_| &*expand.node.op == "Expand")?;
        let [batch, Partial::Int(heads), tokens, size] = &dims(value)?[..] else { return None };
        let (fewer, many) = match (&dims(single)?[..], &dims(made.input(0)?)?[..]) {
            ([_, Partial::Int(1), _, _], _) if &*made.node.op == "Expand" => (single.clone(), *heads),
            ([_, count, Partial::Int(1), _, _], [own, Partial::Int(kept), Partial::Int(times), _, _])
                if own == batch && *count == Partial::Int(*kept) =>
            {
                let unsqueeze = self.maker(single).filter(|own| matches!(&*own.node.op, "Unsqueeze" | "Reshape"))?;
                let fewer = unsqueeze.input(0).filter(|own| dims(own).is_some_and(|own| own.get(1) == Some(count)))?;
                (fewer.clone(), kept.checked_mul(*times)?)
            }
            _ => return None,
        };
        let fits = |own: &[Partial]| matches!(own, [b, _, t, s] if (b, t, s) == (batch, tokens, size));
        let mut stacked = dims(single)?;
        stacked.drain(2..stacked.len() - 2);
        (many == *heads && fits(&stacked) && dims(&fewer)? == stacked).then_some(fewer)
    }

    /// An input of Attention of `rank`, which has `count` heads if the node says so.
    fn heads(&mut self, value: &Value, rank: usize, count: Option<i64>, cuts: bool) -> Option<Heads> {
        let window = self.window(value, cuts)?;
        let (width, own) = match (rank, &window.axes[..]) {
            (3, [Axis::Batch, Axis::Token, inner]) => (run_of(&[*inner])?, count?),
            (4, [Axis::Batch, heads, Axis::Token, size]) => (run_of(&[*heads, *size])?, dims(value)?[1].int()?),
            _ => return None,
        };
        let fits = own > 0 && width % own == 0 && count.is_none_or(|count| count == own);
        fits.then(|| Heads { window, count: own, size: width / own })
    }

    /// Makes them windows of one product, if each is all of a product of one input.
    fn join_products(&mut self, heads: &mut [Heads]) -> Option<()> {
        let wholes = heads.iter().map(|own| (own.window.is_sole && own.fills_whole()).then_some(&own.window.whole));
        let whole = self.joined(&wholes.collect::<Option<Vec<_>>>()?)?;
        let [_, _, Partial::Int(pitch)] = dims(&whole)?[..] else { return None };
        let mut first = 0;
        for own in heads {
            (own.window.whole, own.window.pitch, own.window.first) = (whole.clone(), pitch, first);
            first += own.count * own.size;
        }
        Some(())
    }
}
