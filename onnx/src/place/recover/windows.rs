//! Where a tensor that is only moved and cut out of another lies in that one.

use std::rc::Rc;

use opkiln_codegen::catalog::Partial;

use super::layouts::order_of;
use super::{Made, dims};
use crate::graph::Node;
use crate::place::Placer;
use crate::place::value::Value;

/// How many moves are looked through.
const MAX_DEPTH: usize = 8;

/// Every `step`th element of one axis from `start` on, for as long as the part is.
pub(super) struct Part {
    pub whole: Value,
    pub axis: usize,
    pub start: i64,
    pub step: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Axis {
    Batch,
    Token,
    /// It stays within a token.
    Inner {
        length: i64,
        stride: i64,
    },
}

/// A tensor within `whole`, whose first two axes are a batch and its tokens, and whose others are fixed.
#[derive(Clone)]
pub(super) struct Window {
    pub whole: Value,
    /// The elements of each token of `whole`.
    pub pitch: i64,
    /// Where it starts in each.
    pub first: i64,
    pub axes: Vec<Axis>,
    /// Whether nothing else takes a tensor on the way from `whole`.
    pub is_sole: bool,
}

/// The axes of a batch of tokens whose elements lie in order, and how many each has.
fn in_order(inner: &[Partial]) -> Option<(Vec<Axis>, i64)> {
    let (mut axes, mut stride) = (Vec::new(), 1i64);
    for length in inner.iter().rev() {
        let length = length.int().filter(|length| *length > 0)?;
        axes.push(Axis::Inner { length, stride });
        stride = stride.checked_mul(length)?;
    }
    Some((axes.into_iter().chain([Axis::Token, Axis::Batch]).rev().collect(), stride))
}

/// How many elements some axes cover, if those are adjacent and in order.
pub(super) fn run_of(axes: &[Axis]) -> Option<i64> {
    axes.iter().rev().try_fold(1, |count, axis| match *axis {
        Axis::Inner { length, stride } if length == 1 || stride == count => Some(count * length),
        _ => None,
    })
}

/// Counts from the end if it is negative.
fn wrapped(index: i64, length: i64) -> Option<i64> {
    Some(if index < 0 { index + length } else { index }).filter(|index| (0..length).contains(index))
}

impl Placer<'_> {
    /// Has later rules take each output of a Split as a Slice.
    pub(super) fn remember_parts(&mut self, split: &Node, inputs: &[Option<Value>], outputs: &[Value]) -> Option<()> {
        let (whole, mut start) = (inputs.first()?.as_ref()?, 0);
        let axis = wrapped(split.int("axis").unwrap_or(0), dims(whole)?.len() as i64)?;
        for output in outputs {
            let end = start + dims(output)?.get(axis as usize)?.int()?;
            let bounds = [start, end, axis].map(|own| Some(Self::ints([own])));
            let inputs = [Some(whole.clone())].into_iter().chain(bounds).collect();
            self.remember(output.on_gpu()?.clone(), self.node_of("Slice", []), inputs)?;
            start = end;
        }
        Some(())
    }

    /// What a Slice takes, if that is forwards along one axis of a fixed length.
    pub(super) fn part(&mut self, slice: &Made) -> Option<Part> {
        let whole = slice.input(0).filter(|_| &*slice.node.op == "Slice")?;
        let mut only = |position, default| match slice.input(position) {
            Some(list) => <[_; 1]>::try_from(self.known_ints(list)?).ok().map(|[own]| own),
            None => default,
        };
        let (start, axis, step, lengths) = (only(1, None)?, only(3, Some(0))?, only(4, Some(1))?, dims(whole)?);
        let axis = wrapped(axis, lengths.len() as i64)? as usize;
        let start = wrapped(start, lengths[axis].int()?)?;
        (step > 0).then(|| Part { whole: whole.clone(), axis, start, step })
    }

    /// `value` within the earliest tensor that it can be read from. Without `cuts`, that is one of the same size.
    pub(super) fn window(&mut self, value: &Value, cuts: bool) -> Option<Window> {
        self.window_within(value, cuts, MAX_DEPTH)
    }

    fn window_within(&mut self, value: &Value, cuts: bool, depth: usize) -> Option<Window> {
        let (lengths, is_sole) = (dims(value)?, self.sole_maker(value).is_some());
        let made = self.maker(value).filter(|_| depth > 0);
        if let Some(window) = made.and_then(|made| self.moved(made, &lengths, cuts, depth - 1)) {
            return Some(Window { is_sole: is_sole && window.is_sole, ..window });
        }
        let (axes, pitch) = in_order(lengths.get(2..)?)?;
        Some(Window { whole: value.clone(), pitch, first: 0, axes, is_sole: true })
    }

    /// The window of what `made` gives, which has `lengths`.
    fn moved(&mut self, made: Rc<Made>, lengths: &[Partial], cuts: bool, depth: usize) -> Option<Window> {
        let (op, x) = (&*made.node.op, made.input(0)?);
        if !(matches!(op, "Transpose" | "Reshape" | "Squeeze") || (cuts && matches!(op, "Slice" | "Gather"))) {
            return None;
        }
        let mut window = self.window_within(x, cuts, depth)?;
        let rank = window.axes.len() as i64;
        match op {
            "Transpose" => window.axes = order_of(&made)?.iter().map(|axis| window.axes[*axis as usize]).collect(),
            "Reshape" => {
                let count = run_of(window.axes.strip_prefix(&[Axis::Batch, Axis::Token])?)?;
                let inner = lengths.strip_prefix(&dims(x)?[..2])?;
                (window.axes, _) = in_order(inner).filter(|(_, own)| *own == count)?;
            }
            "Squeeze" => {
                let gone = self.known_ints(made.input(1)?)?.into_iter().map(|axis| wrapped(axis, rank));
                let gone = gone.collect::<Option<Vec<_>>>()?;
                if !gone.iter().all(|axis| matches!(window.axes[*axis as usize], Axis::Inner { length: 1, .. })) {
                    return None;
                }
                window.axes = (0..).zip(window.axes).filter(|(i, _)| !gone.contains(i)).map(|(_, own)| own).collect();
            }
            "Slice" => {
                let part = self.part(&made).filter(|part| part.step == 1)?;
                let Axis::Inner { length, stride } = &mut window.axes[part.axis] else { return None };
                *length = lengths.get(part.axis)?.int().filter(|length| *length > 0)?;
                window.first += part.start * *stride;
            }
            _ => {
                let axis = wrapped(made.node.int("axis").unwrap_or(0), rank)?;
                let Axis::Inner { length, stride } = window.axes.remove(axis as usize) else { return None };
                let [index] = self.known_ints(made.input(1)?)?[..] else { return None };
                window.first += wrapped(index, length)? * stride;
            }
        }
        // An index with axes, or an empty list of axes to squeeze, gives another rank.
        Some(window).filter(|window| window.axes.len() == lengths.len())
    }
}
