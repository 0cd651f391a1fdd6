//! The shapes that layout ops give.

use crate::builtins::shape::{numel, strides, wrap_axis};
use crate::eval::{Eval, Ints, MAX_LIST, add, at, mul};
use crate::fault;

/// For each of `rank` axes, its place in `axes`, if it is there.
pub(crate) fn places(axes: &[i64], rank: usize) -> Eval<[Option<usize>; MAX_LIST]> {
    let mut places = [None; MAX_LIST];
    for (place, &axis) in axes.iter().enumerate() {
        let slot = places.get_mut(wrap_axis(axis, rank as i64)? as usize);
        if slot.ok_or(fault!("rank {} is too high", rank as i64))?.replace(place).is_some() {
            return Err(fault!("axis {} is named twice", axis));
        }
    }
    Ok(places)
}

/// `shape`, unless a length is negative.
pub fn layout_shape(shape: &[i64]) -> Eval<Ints> {
    Ints::try_collect(shape.iter().map(|&n| if n < 0 { Err(fault!("length {} is negative", n)) } else { Ok(n) }))
}

/// `0..rank`
pub fn layout_axes(rank: i64) -> Eval<Ints> {
    Ints::collect(0..rank)
}

/// `0..rank`, backwards.
pub fn layout_reversed_axes(rank: i64) -> Eval<Ints> {
    Ints::collect((0..rank).rev())
}

/// `list[i]` for each `i` of `order`.
pub fn layout_permute(list: &[i64], order: &[i64]) -> Eval<Ints> {
    Ints::try_collect(order.iter().map(|&i| at(list, i)))
}

/// Reshape's result: `wanted`, with its -1 and its zeros filled in.
pub fn layout_reshape(shape: &[i64], wanted: &[i64], allow_zero: bool) -> Eval<Ints> {
    let lengths = Ints::try_collect(wanted.iter().enumerate().map(|(axis, &n)| match n {
        0 if !allow_zero => shape.get(axis).copied().ok_or(fault!("the input has no axis {} to copy", axis as i64)),
        _ if n < -1 => Err(fault!("length {} is negative", n)),
        _ => Ok(n),
    }))?;
    let count = numel(shape)?;
    let known = lengths.iter().filter(|&&n| n != -1).try_fold(1, |product, &n| mul(product, n))?;
    match lengths.iter().filter(|&&n| n == -1).count() {
        0 if known == count => Ok(lengths),
        0 => Err(fault!("the input has {} elements, and the new shape {}", count, known)),
        1 if known == 0 => Err(fault!("-1 has no one value beside a length of 0")),
        1 if count % known == 0 => Ints::collect(lengths.iter().map(|&n| if n == -1 { count / known } else { n })),
        1 => Err(fault!("the input's {} elements are not a multiple of {}", count, known)),
        many => Err(fault!("{} lengths are -1, and only one may be", many as i64)),
    }
}

/// `shape` without `axes`, which must have length 1.
pub fn layout_squeeze(shape: &[i64], axes: &[i64]) -> Eval<Ints> {
    let listed = places(axes, shape.len())?;
    Ints::try_collect(shape.iter().zip(listed).filter_map(|(&n, place)| match place {
        None => Some(Ok(n)),
        Some(place) => (n != 1).then_some(Err(fault!("axis {} has length {}, not 1", axes[place], n))),
    }))
}

/// `shape` without its axes of length 1.
pub fn layout_squeeze_all(shape: &[i64]) -> Eval<Ints> {
    Ints::collect(shape.iter().copied().filter(|&n| n != 1))
}

/// `shape` with axes of length 1 at `axes` of the result.
pub fn layout_unsqueeze(shape: &[i64], axes: &[i64]) -> Eval<Ints> {
    let rank = shape.len() + axes.len();
    let listed = places(axes, rank)?;
    let mut old = shape.iter().copied();
    Ints::collect((0..rank).map(|axis| if let Some(Some(_)) = listed.get(axis) { 1 } else { old.next().unwrap_or(1) }))
}

/// Tile's result.
pub fn layout_tile_shape(shape: &[i64], repeats: &[i64]) -> Eval<Ints> {
    if repeats.len() != shape.len() {
        return Err(fault!(
            "repeats has {} entries, but the input has {} axes",
            repeats.len() as i64,
            shape.len() as i64
        ));
    }
    let repeated = |(&n, &times): (&i64, &i64)| match times {
        ..0 => Err(fault!("can't repeat an axis {} times", times)),
        _ => mul(n, times),
    };
    Ints::try_collect(shape.iter().zip(repeats).map(repeated))
}

/// A strided part of a tensor, in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SliceWindow {
    pub shape: Ints,
    pub strides: Ints,
    pub offset: i64,
}

/// The part of a tensor that Slice takes.
pub fn layout_slice(shape: &[i64], starts: &[i64], ends: &[i64], axes: &[i64], steps: &[i64]) -> Eval<SliceWindow> {
    let count = starts.len() as i64;
    for (list, fault) in [
        (ends, fault!("there are {} starts, but {} ends", count, ends.len() as i64)),
        (axes, fault!("there are {} starts, but {} axes", count, axes.len() as i64)),
        (steps, fault!("there are {} starts, but {} steps", count, steps.len() as i64)),
    ] {
        if list.len() != starts.len() {
            return Err(fault);
        }
    }
    let mut window = SliceWindow { shape: Ints::default(), strides: Ints::default(), offset: 0 };
    for ((&n, &stride), place) in shape.iter().zip(&*strides(shape)?).zip(places(axes, shape.len())?) {
        let (start, end, step) = place.map_or((0, n, 1), |i| (starts[i], ends[i], steps[i]));
        let [start, end] = [start, end].map(|bound| if bound < 0 { bound + n } else { bound });
        let (start, span) = match step {
            0 => return Err(fault!("the step on axis {} is 0", window.shape.len() as i64)),
            _ if n == 0 => (0, 0),
            1.. => (start.clamp(0, n), end.clamp(0, n) - start.clamp(0, n)),
            _ => (start.clamp(0, n - 1), start.clamp(0, n - 1) - end.clamp(-1, n - 1)),
        };
        let length = (span.max(0) as u64).div_ceil(step.unsigned_abs()) as i64;
        window.shape.push(length)?;
        // A step that is never taken may be too large to multiply.
        window.strides.push(if length > 1 { mul(step, stride)? } else { 0 })?;
        window.offset = add(window.offset, mul(start, stride)?)?;
    }
    Ok(window)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reshape_fills_in_lengths() {
        assert_eq!(*layout_reshape(&[2, 3, 4], &[0, -1], false).unwrap(), [2, 12]);
        assert_eq!(*layout_reshape(&[0, 3], &[3, 0], true).unwrap(), [3, 0]);
        assert_eq!(*layout_reshape(&[0, 3], &[-1, 6], false).unwrap(), [0, 6]);
        for wanted in [&[-1, -1][..], &[5, -1], &[-2, -3], &[0, 0, 0], &[7], &[i64::MAX, 2]] {
            assert!(layout_reshape(&[2, 3], wanted, false).is_err(), "{wanted:?}");
        }
    }

    #[test]
    fn axes_count_from_either_end_and_never_repeat() {
        assert_eq!(*layout_unsqueeze(&[2, 3], &[-1, 0]).unwrap(), [1, 2, 3, 1]);
        assert_eq!(*layout_squeeze(&[1, 2, 1], &[-1]).unwrap(), [1, 2]);
        assert_eq!(layout_squeeze(&[1, 2], &[0, -2]).unwrap_err().to_string(), "axis -2 is named twice");
        assert!(layout_unsqueeze(&[2], &(0..40).collect::<Vec<_>>()).is_err());
    }

    #[test]
    fn slices_take_any_bounds() {
        let window = layout_slice(&[4, 5], &[i64::MAX], &[i64::MIN], &[-1], &[-2]).unwrap();
        assert_eq!((&*window.shape, &*window.strides, window.offset), (&[4, 3][..], &[5, -2][..], 4));
        assert_eq!(*layout_slice(&[4, 5], &[-1], &[i64::MIN], &[0], &[i64::MIN]).unwrap().shape, [1, 5]);
        assert_eq!(*layout_slice(&[0], &[0], &[-9], &[0], &[-1]).unwrap().shape, [0]);
    }
}
