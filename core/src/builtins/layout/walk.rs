//! Strided walks over a tensor, in as few axes and as wide a unit as possible.

use super::shapes::layout_permute;
use crate::builtins::shape::{numel, strides};
use crate::eval::{Eval, Ints, MAX_LIST, mul};
use crate::fault;

/// The most bytes, up to 16, that divide every one of `counts` elements of `width` bytes.
pub(crate) fn widest_unit(width: i64, counts: impl IntoIterator<Item = i64>) -> i64 {
    let bits = counts.into_iter().fold(16, |bits, count| bits | count.wrapping_mul(width));
    1 << bits.trailing_zeros()
}

/// Rows of units, which lie in order in the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StridedWalk {
    /// The bytes in a unit, which everything else counts.
    pub unit: i64,
    pub offset: i64,
    pub columns: i64,
    pub column_stride: i64,
    pub rows: i64,
    /// The axes that number the rows, innermost first. There is at least one.
    pub dims: Ints,
    pub strides: Ints,
}

/// Lengths and strides, innermost first. Axes past the count have length 1.
fn merge(axes: impl Iterator<Item = (i64, i64)>) -> Eval<([(i64, i64); MAX_LIST], usize)> {
    let mut merged = [(1i64, 0i64); MAX_LIST];
    let mut count = 0;
    for (length, stride) in axes.filter(|&(length, _)| length != 1) {
        match merged[..count].last_mut() {
            Some((inner, step)) if inner.checked_mul(*step) == Some(stride) => *inner = mul(*inner, length)?,
            _ => {
                *merged.get_mut(count).ok_or(fault!("a walk has too many axes"))? = (length, stride);
                count += 1;
            }
        }
    }
    Ok((merged, count))
}

/// Walks `shape` from `offset` along `strides`, over elements of `width` bytes. A width of 16 keeps to elements.
pub fn layout_walk(shape: &[i64], strides: &[i64], offset: i64, width: i64) -> Eval<StridedWalk> {
    let (axes, _) = merge(shape.iter().copied().zip(strides.iter().copied()).rev())?;
    let unit = match axes[0] {
        (length, 1) => widest_unit(width, axes[1..].iter().map(|&(_, stride)| stride).chain([length, offset])),
        _ => width,
    };
    let lanes = unit.checked_div(width).filter(|&lanes| lanes > 0).ok_or(fault!("no dtype has {} bytes", width))?;
    let outer = axes[1..].iter().map(|&(length, stride)| (length, stride / lanes));
    let (axes, count) = merge([(axes[0].0 / lanes, axes[0].1)].into_iter().chain(outer))?;
    let outer = &axes[1..count.max(2)];
    let dims = Ints::collect(outer.iter().map(|&(length, _)| length))?;
    let strides = Ints::collect(outer.iter().map(|&(_, stride)| stride))?;
    let (columns, column_stride) = axes[0];
    Ok(StridedWalk { unit, offset: offset / lanes, columns, column_stride, rows: numel(&dims)?, dims, strides })
}

/// Walks a tensor with its axes in `order`.
pub fn layout_permute_walk(shape: &[i64], order: &[i64], width: i64) -> Eval<StridedWalk> {
    layout_walk(&layout_permute(shape, order)?, &layout_permute(&strides(shape)?, order)?, 0, width)
}

/// Walks a tensor that is broadcast to `out`.
pub fn layout_expand_walk(shape: &[i64], out: &[i64], width: i64) -> Eval<StridedWalk> {
    let own = strides(shape)?;
    let own = shape.iter().zip(&*own).map(|(&length, &stride)| if length == 1 { 0 } else { stride });
    layout_walk(out, &Ints::collect((shape.len()..out.len()).map(|_| 0).chain(own))?, 0, width)
}

/// Walks a tensor that is repeated along each axis.
pub fn layout_tile_walk(shape: &[i64], repeats: &[i64], width: i64) -> Eval<StridedWalk> {
    let lengths = Ints::collect(repeats.iter().zip(shape).flat_map(|(&times, &length)| [times, length]))?;
    layout_walk(&lengths, &Ints::collect(strides(shape)?.iter().flat_map(|&stride| [0, stride]))?, 0, width)
}

/// A permutation, as a batch of matrices to transpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransposedPlane {
    /// The output's innermost axis.
    pub height: i64,
    /// The input's innermost axis.
    pub width: i64,
    pub count: i64,
    /// The product of the axes that lie between those two in the output.
    pub between: i64,
    /// The axes that number the planes, as in a walk.
    pub dims: Ints,
    pub strides: Ints,
}

/// The planes of a permutation's walk. Fails when the innermost axis stays in place.
pub fn layout_plane(walk: &StridedWalk) -> Eval<TransposedPlane> {
    let axis = walk.strides.iter().position(|&stride| stride == 1).ok_or(fault!("the innermost axis stays"))?;
    let without = |list: &[i64], only: i64| match list.len() {
        1 => Ints::of(&[only]),
        _ => Ints::join(&list[..axis], &list[axis + 1..]),
    };
    let (dims, strides) = (without(&walk.dims, 1)?, without(&walk.strides, 0)?);
    let (count, between) = (numel(&dims)?, numel(&walk.dims[..axis])?);
    Ok(TransposedPlane { height: walk.columns, width: walk.dims[axis], count, between, dims, strides })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contiguous_runs_merge_and_widen() {
        let walk = layout_permute_walk(&[2, 3, 5, 2, 4], &[0, 2, 1, 3, 4], 4).unwrap();
        assert_eq!((walk.unit, walk.columns, walk.column_stride), (16, 2, 1));
        assert_eq!((&*walk.dims, &*walk.strides), (&[3, 5, 2][..], &[10, 2, 30][..]));
        assert_eq!(layout_walk(&[8], &[1], 2, 2).unwrap().unit, 4);
        assert_eq!(layout_walk(&[8], &[-1], 7, 4).unwrap().unit, 4);
        assert_eq!(layout_walk(&[], &[], 0, 8).unwrap().rows, 1);
    }

    #[test]
    fn a_run_of_one_unit_is_an_element() {
        let plane = layout_plane(&layout_permute_walk(&[7, 3, 5, 2], &[2, 1, 0, 3], 2).unwrap()).unwrap();
        assert_eq!((plane.height, plane.width, plane.between, &*plane.strides), (7, 5, 3, &[5][..]));
        assert!(layout_plane(&layout_permute_walk(&[7, 5, 3], &[1, 0, 2], 4).unwrap()).is_err());
    }

    #[test]
    fn a_tile_of_rank_eight_has_sixteen_axes() {
        assert_eq!(layout_tile_walk(&[3; 8], &[2; 8], 4).unwrap().dims.len(), 15);
    }
}
