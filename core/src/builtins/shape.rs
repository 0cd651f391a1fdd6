//! Shapes and axes.

use crate::eval::{Eval, Ints, Scalar, mul};
use crate::fault;

/// The number of elements.
pub fn numel(shape: &[i64]) -> Eval<i64> {
    shape.iter().try_fold(1, |product, &dim| mul(product, dim))
}

fn position(shape: &[i64], axis: i64) -> Eval<usize> {
    let wrapped = axis.checked_rem_euclid(shape.len() as i64);
    wrapped.map(|axis| axis as usize).ok_or(fault!("a scalar has no axis {}", axis))
}

/// The length of `axis`, which wraps modulo the rank.
pub fn dim(shape: &[i64], axis: i64) -> Eval<i64> {
    Ok(shape[position(shape, axis)?])
}

/// The product of the axes before `axis`.
pub fn outer(shape: &[i64], axis: i64) -> Eval<i64> {
    numel(&shape[..position(shape, axis)?])
}

/// The product of the axes after `axis`.
pub fn inner(shape: &[i64], axis: i64) -> Eval<i64> {
    numel(&shape[position(shape, axis)? + 1..])
}

/// The product of all axes but `axis`.
pub fn rows(shape: &[i64], axis: i64) -> Eval<i64> {
    mul(outer(shape, axis)?, inner(shape, axis)?)
}

/// `list[:n]`
pub fn prefix(list: &[i64], n: i64) -> Eval<Ints> {
    Ints::slice(list, 0, n)
}

/// `list[n:]`
pub fn suffix(list: &[i64], n: i64) -> Eval<Ints> {
    Ints::slice(list, n, i64::MAX)
}

/// `n` times `value`.
pub fn fill(value: i64, n: i64) -> Eval<Ints> {
    Ints::collect((0..n).map(|_| value))
}

/// `shape` with `axis` of length `n`.
pub fn with_dim(shape: &[i64], axis: i64, n: i64) -> Eval<Ints> {
    let axis = position(shape, axis)?;
    Ints::collect(shape.iter().enumerate().map(|(i, &dim)| if i == axis { n } else { dim }))
}

/// `shape` with axis `from` moved to position `to`.
pub fn move_axis(shape: &[i64], from: i64, to: i64) -> Eval<Ints> {
    let (from, to) = (position(shape, from)?, position(shape, to)?);
    let rest = || shape[..from].iter().chain(&shape[from + 1..]).copied();
    Ints::collect(rest().take(to).chain([shape[from]]).chain(rest().skip(to)))
}

/// The row-major strides, in elements.
pub fn strides(shape: &[i64]) -> Eval<Ints> {
    Ints::try_collect((1..=shape.len()).map(|next| numel(&shape[next..])))
}

/// Whether `-rank <= axis < rank`.
pub fn valid_axis(axis: i64, rank: i64) -> bool {
    axis < rank && axis.saturating_add(rank) >= 0
}

/// `axis`, counted from the front.
pub fn wrap_axis(axis: i64, rank: i64) -> Eval<i64> {
    if !valid_axis(axis, rank) {
        return Err(fault!("axis {} is outside rank {}", axis, rank));
    }
    Ok(if axis < 0 { axis + rank } else { axis })
}

/// Whether `axes` names `axis`, counting from either end.
pub fn has_axis(axes: &[i64], axis: i64, rank: i64) -> bool {
    let wrapped = |axis: i64| axis.checked_rem_euclid(rank);
    rank > 0 && axes.iter().any(|&listed| wrapped(listed) == wrapped(axis))
}

/// Whether the shapes are equal.
pub fn same_shape(a: &[i64], b: &[i64]) -> bool {
    a == b
}

/// Whether no entry repeats, and each is in `low..high`.
pub fn is_unique_int_list(list: &[i64], low: i64, high: i64) -> bool {
    list.iter().enumerate().all(|(i, x)| (low..high).contains(x) && !list[..i].contains(x))
}

/// A scalar of any dtype, as the nearest float.
pub fn scalar_value(scalar: Scalar) -> f64 {
    scalar.float()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: &[i64] = &[2, 3, 5, 7];

    #[test]
    fn axes_wrap_modulo_the_rank() {
        assert_eq!((dim(SHAPE, -1), dim(SHAPE, 5)), (Ok(7), Ok(3)));
        assert_eq!((outer(SHAPE, -2), inner(SHAPE, 1), rows(SHAPE, 2)), (Ok(6), Ok(35), Ok(42)));
        assert!(dim(&[], 0).is_err());
        assert!(has_axis(&[-1], 3, 4) && !has_axis(&[0], 1, 4) && !has_axis(&[0], 0, 0));
    }

    #[test]
    fn checked_axes_do_not() {
        assert_eq!(wrap_axis(-4, 4), Ok(0));
        assert_eq!(wrap_axis(4, 4).unwrap_err().to_string(), "axis 4 is outside rank 4");
        assert!(!valid_axis(-5, 4) && !valid_axis(0, 0) && !valid_axis(i64::MIN, 4));
    }

    #[test]
    fn lists() {
        assert_eq!(*move_axis(SHAPE, 0, -1).unwrap(), [3, 5, 7, 2]);
        assert_eq!(*move_axis(SHAPE, 2, 0).unwrap(), [5, 2, 3, 7]);
        assert_eq!(*strides(SHAPE).unwrap(), [105, 35, 7, 1]);
        assert_eq!(*with_dim(SHAPE, -1, 1).unwrap(), [2, 3, 5, 1]);
        assert_eq!((&*prefix(SHAPE, -3).unwrap(), &*suffix(SHAPE, 3).unwrap()), (&[2][..], &[7][..]));
        assert!(fill(1, i64::MAX).is_err() && numel(&[i64::MAX, 2]).is_err());
        assert!(
            is_unique_int_list(&[1, 0], 0, 2) && !is_unique_int_list(&[1, 1], 0, 2) && !is_unique_int_list(&[2], 0, 2)
        );
    }
}
