//! x × cos + turned(x) × sin, where `turned` makes (−b, a) of each pair (a, b) of a head's elements.
//!
//! The tables have a value for each element, and the call takes them so: nothing says that a pair's two are equal.

use opkiln_codegen::catalog::Partial;

use super::heads::BY_TOKEN;
use super::{Made, dims, is_same};
use crate::graph::Attribute::Int;
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::program::Var;
use crate::tensor::Elem;

impl Placer<'_> {
    /// The result of the call of RotaryEmbedding, and the value in the shape that `made` gives it.
    pub(super) fn rotary(&mut self, made: &Made) -> Option<(Var, OnGpu)> {
        let orders = made.either_way().filter(|_| &*made.node.op == "Add")?;
        orders.into_iter().find_map(|[straight, across]| {
            let (straight, across) = (self.made_by("Mul", straight)?, self.made_by("Mul", across)?);
            across.either_way()?.into_iter().find_map(|[turned, sin]| {
                let (x, is_interleaved) = self.unturned(turned)?;
                let [_, cos] = straight.either_way()?.into_iter().find(|[own, _]| is_same(own, &x))?;
                self.rotated(&x, [cos, sin], is_interleaved)
            })
        })
    }

    /// The x of which `value` is turned(x), and whether its pairs are neighbours. Otherwise they are half a head apart.
    fn unturned(&mut self, value: &Value) -> Option<(Value, bool)> {
        let (lengths, reshape) = (dims(value)?, self.made_by("Reshape", value));
        let is_interleaved = reshape.is_some();
        let concat = self.made_by("Concat", reshape.as_ref().map_or(Some(value), |own| own.input(0))?)?;
        let [Some(left), Some(right)] = &concat.inputs[..] else { return None };
        let is_last = |axis: i64| axis == -1 || axis + 1 == (lengths.len() + usize::from(is_interleaved)) as i64;
        // Neighbours are stacked along a new last axis.
        let mut unstacked = |value: &Value| {
            if !is_interleaved {
                return Some(value.clone());
            }
            let unsqueeze = self.made_by("Unsqueeze", value)?;
            let is_stacked = matches!(self.known_ints(unsqueeze.input(1)?)?[..], [axis] if is_last(axis));
            unsqueeze.input(0).filter(|_| is_stacked).cloned()
        };
        let (negated, a) = (unstacked(left)?, unstacked(right)?);
        let b = self.made_by("Neg", &negated)?.input(0)?.clone();
        let size =
            lengths.last()?.int().filter(|size| size % 2 == 0 && concat.node.int("axis").is_some_and(is_last))?;
        let (second, step) = if is_interleaved { (1, 2) } else { (size / 2, 1) };
        let mut whole = |half: &Value, start: i64| {
            let part = self.part(&*self.maker(half)?)?;
            let is_half = (part.axis + 1, part.start, part.step) == (lengths.len(), start, step)
                && dims(half)?.last()?.int() == Some(size / 2);
            (is_half && dims(&part.whole)? == lengths).then_some(part.whole)
        };
        let (x, other) = (whole(&a, 0)?, whole(&b, second)?);
        is_same(&x, &other).then_some((x, is_interleaved))
    }

    /// The call, if the tables are certain to have a row for each token, and the same for every head.
    fn rotated(&mut self, x: &Value, tables: [&Value; 2], is_interleaved: bool) -> Option<(Var, OnGpu)> {
        let (lengths, one) = (dims(x)?, Partial::Int(1));
        let own = dims(tables[0]).filter(|own| Some(own) == dims(tables[1]).as_ref())?;
        let own = [vec![one.clone(); lengths.len().checked_sub(own.len())?], own].concat();
        let (tokens, heads, is_by_head) = match (&lengths[..], &own[..]) {
            ([_, tokens, _], [_, rows, _]) if rows == tokens => (tokens, &one, false),
            ([_, heads, tokens, _], [_, Partial::Int(1), rows, _]) if rows == tokens => (tokens, heads, true),
            ([_, tokens, heads, _], [_, rows, Partial::Int(1), _]) if rows == tokens => (tokens, heads, false),
            _ => return None,
        };
        let (heads, size) = (heads.int().filter(|heads| *heads > 0)?, lengths.last()?.int()?);
        if (own[0] != one && own[0] != lengths[0]) || own.last() != lengths.last() {
            return None;
        }
        let shape = vec![Item::of_length(&own[0])?, Item::of_length(tokens)?, Item::Int(size)];
        let (reshape, shape) =
            (self.node_of("Reshape", [("allowzero", Int(1))]), Value::host(Elem::I64, vec![3], shape));
        let mut rows = |table: &Value| self.call_like(&reshape, &[Some(table.clone()), Some(shape.clone())]);
        let [cos, sin] = [rows(tables[0])?, rows(tables[1])?].map(|own| Some(Value::Tensor(own)));
        let node = self.node_of("RotaryEmbedding", [("angles_by_element", Int(1)), ("num_heads", Int(heads))]);
        let node = node.with("interleaved", Int(is_interleaved.into()));

        // Where a Transpose splits the heads, it moves behind the call, and an Attention can then absorb it.
        let unsplit = is_by_head.then(|| self.untransposed(x, &BY_TOKEN)).filter(|(_, order)| order.is_sorted());
        let input = match &unsplit {
            None if is_by_head => x.clone(),
            _ => self.as_tokens(unsplit.as_ref().map_or(x, |(own, _)| own), heads * size)?,
        };
        let y = self.call_like(&node, &[Some(input), cos, sin])?;
        let call = y.var;
        let y = match unsplit {
            Some(_) => self.by_head(y, heads, size)?,
            None if is_by_head || lengths.len() == 3 => y,
            None => self.compute("Reshape", [&Value::Tensor(y), &Self::ints([0, 0, heads, size])])?.on_gpu()?.clone(),
        };
        Some((call, y))
    }
}
