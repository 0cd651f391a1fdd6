//! CenterCropPad's geometry.

use super::layout::pad::{PadAmounts, layout_pad};
use super::shape::wrap_axis;
use crate::eval::{Eval, Ints, at, sub};
use crate::fault;

/// The pads that bring `axes` of `shape` to `lengths`. The end of an axis gains or loses the larger half.
pub fn center_padding(shape: &[i64], lengths: &[i64], axes: &[i64]) -> Eval<PadAmounts> {
    if lengths.len() != axes.len() {
        return Err(fault!("shape has {} entries for {} axes", lengths.len() as i64, axes.len() as i64));
    }
    let (mut before, mut after) = (Ints::default(), Ints::default());
    for (&length, &axis) in lengths.iter().zip(axes) {
        if length < 0 {
            return Err(fault!("length {} of axis {} is negative", length, axis));
        }
        let gain = sub(length, at(shape, wrap_axis(axis, shape.len() as i64)?)?)?;
        before.push(gain / 2)?;
        after.push(gain - gain / 2)?;
    }
    layout_pad(shape, &Ints::join(&before, &after)?, axes, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_takes_the_odd_element() {
        let amounts = center_padding(&[7, 4, 2], &[5, 4], &[-1, 0]).unwrap();
        assert_eq!(*amounts.shape, [4, 4, 5]);
        assert_eq!((&*amounts.skipped, &*amounts.before), (&[1, 0, 0][..], &[0, 0, 1][..]));
    }

    #[test]
    fn bad_arguments_are_named() {
        let message = |lengths: &[i64], axes: &[i64]| center_padding(&[3, 3], lengths, axes).unwrap_err().to_string();
        assert_eq!(message(&[1], &[0, 1]), "shape has 1 entries for 2 axes");
        assert_eq!(message(&[-1], &[1]), "length -1 of axis 1 is negative");
        assert_eq!(message(&[1, 1], &[1, -1]), "axis -1 is named twice");
    }
}
