//! The parts that Concat joins and Split cuts.

use super::walk::widest_unit;
use crate::builtins::shape::{dim, inner, outer, with_dim, wrap_axis};
use crate::eval::{Eval, Ints, Shapes, add, at, ceil_div, mul, sub};
use crate::fault;

/// Four neighbouring parts of each row of the whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowParts {
    /// The bytes in a unit, which everything else counts.
    pub unit: i64,
    pub rows: i64,
    /// The length of a whole row.
    pub pitch: i64,
    /// Where the first part begins in a row.
    pub offset: i64,
    /// Where each part ends, from `offset`. Parts past the last are empty.
    pub ends: Ints,
}

/// `lengths` begins with the first of the four, and `before` adds up the parts before it.
fn parts(
    whole: &[i64],
    axis: i64,
    before: i64,
    mut lengths: impl Iterator<Item = Eval<i64>>,
    width: i64,
) -> Eval<RowParts> {
    let slice = inner(whole, axis)?;
    let (pitch, offset) = (mul(dim(whole, axis)?, slice)?, mul(before, slice)?);
    let mut ends = [0; 4];
    let mut end = 0;
    for slot in &mut ends {
        end = add(end, mul(lengths.next().unwrap_or(Ok(0))?, slice)?)?;
        *slot = end;
    }
    let unit = widest_unit(width, ends.into_iter().chain([pitch, offset]));
    let lanes = ceil_div(unit, width)?;
    let ends = Ints::of(&ends.map(|end| end / lanes))?;
    Ok(RowParts { unit, rows: outer(whole, axis)?, pitch: pitch / lanes, offset: offset / lanes, ends })
}

/// Concat's result.
pub fn layout_concat_shape(shapes: Shapes<'_>, axis: i64) -> Eval<Ints> {
    let first = shapes.at(0)?;
    let joined = wrap_axis(axis, first.len() as i64)? as usize;
    let mut total = 0;
    for (input, shape) in (0..).zip(shapes.iter()) {
        if shape.len() != first.len() {
            return Err(fault!(
                "input {} has rank {}, but input 0 has {}",
                input,
                shape.len() as i64,
                first.len() as i64
            ));
        }
        if let Some(other) = (0..first.len()).find(|&other| other != joined && shape[other] != first[other]) {
            return Err(fault!("input {} has length {} on axis {}, unlike input 0", input, shape[other], other as i64));
        }
        total = add(total, shape[joined])?;
    }
    with_dim(&first, axis, total)
}

/// The four inputs of Concat from `first` on.
pub fn layout_concat_parts(shapes: Shapes<'_>, whole: &[i64], axis: i64, first: i64, width: i64) -> Eval<RowParts> {
    let mut lengths = shapes.iter().map(|shape| dim(&shape, axis));
    let before = lengths.by_ref().take(first as usize).try_fold(0, |sum, length| add(sum, length?))?;
    parts(whole, axis, before, lengths, width)
}

/// The sum of Split's lengths, unless one is negative.
pub fn layout_split_total(lengths: &[i64]) -> Eval<i64> {
    lengths.iter().try_fold(0, |sum, &n| if n < 0 { Err(fault!("length {} is negative", n)) } else { add(sum, n) })
}

/// The length of part `index`: from `lengths`, or if there are none, of `count` equal parts of `total`.
pub fn layout_split_length(total: i64, lengths: &[i64], count: i64, index: i64) -> Eval<i64> {
    if !lengths.is_empty() {
        return at(lengths, index);
    }
    let even = ceil_div(total, count)?;
    Ok(sub(total, mul(even, index)?)?.min(even).max(0))
}

/// The four outputs of Split from `first` on.
pub fn layout_split_parts(
    whole: &[i64],
    lengths: &[i64],
    count: i64,
    axis: i64,
    first: i64,
    width: i64,
) -> Eval<RowParts> {
    let total = dim(whole, axis)?;
    let before = match lengths.get(..first as usize) {
        Some(earlier) => layout_split_total(earlier)?,
        None => mul(ceil_div(total, count)?, first)?.min(total),
    };
    parts(whole, axis, before, (first..count).map(|index| layout_split_length(total, lengths, count, index)), width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_takes_its_own_unit() {
        let shapes = Shapes::Lists(&[&[3, 4], &[3, 0], &[3, 8], &[3, 4], &[3, 1], &[3, 3]]);
        let whole = layout_concat_shape(shapes, -1).unwrap();
        let [a, b] = [0, 4].map(|first| layout_concat_parts(shapes, &whole, -1, first, 4).unwrap());
        assert_eq!((a.unit, a.rows, a.pitch, a.offset, &*a.ends), (16, 3, 5, 0, &[1, 1, 3, 4][..]));
        assert_eq!((b.unit, b.pitch, b.offset, &*b.ends), (4, 20, 16, &[1, 4, 4, 4][..]));
    }

    #[test]
    fn equal_parts_round_up() {
        assert_eq!([0, 1, 2, 3].map(|index| layout_split_length(5, &[], 4, index).unwrap()), [2, 2, 1, 0]);
        let parts = layout_split_parts(&[11], &[], 6, 0, 4, 4).unwrap();
        assert_eq!((parts.offset, &*parts.ends), (8, &[2, 3, 3, 3][..]));
    }
}
