//! The geometry of a window that slides over spatial axes: a convolution's, or a pool's.

use crate::eval::{Eval, Ints, add, ceil_div, mul};
use crate::fault;

/// A window's geometry, with every default filled in. Each list has one entry for each spatial axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ConvWindow {
    pub output: Ints,
    pub strides: Ints,
    pub dilations: Ints,
    /// The padding before and after the input.
    pub before: Ints,
    pub after: Ints,
}

const NOT_SET: i64 = 0;
const SAME_UPPER: i64 = 1;
const SAME_LOWER: i64 = 2;

/// Slides `kernel` over the spatial axes `input`. An empty `strides`, `dilations` or `pads` is ONNX's default.
///
/// `auto_pad` is 0 for NOTSET, 1 for SAME_UPPER, 2 for SAME_LOWER and 3 for VALID. `ceil_mode` applies to
/// explicit pads, and keeps a last, partial window unless it would start in the padding after the input.
pub fn conv_window(
    input: &[i64],
    kernel: &[i64],
    strides: &[i64],
    dilations: &[i64],
    pads: &[i64],
    auto_pad: i64,
    ceil_mode: bool,
) -> Eval<ConvWindow> {
    let rank = input.len();
    let count = |list: &[i64]| list.len() as i64;
    if kernel.len() != rank {
        return Err(fault!("the kernel has {} axes, and the input {} spatial axes", count(kernel), count(input)));
    }
    if ![0, rank].contains(&strides.len()) {
        return Err(fault!("there are {} strides for {} spatial axes", count(strides), count(input)));
    }
    if ![0, rank].contains(&dilations.len()) {
        return Err(fault!("there are {} dilations for {} spatial axes", count(dilations), count(input)));
    }
    if ![0, 2 * rank].contains(&pads.len()) {
        return Err(fault!("there are {} pads for {} spatial axes, and each needs two", count(pads), count(input)));
    }
    if let Some(&pad) = pads.iter().find(|&&pad| pad < 0) {
        return Err(fault!("pad {} is negative", pad));
    }
    if let Some(&pad) = pads.iter().find(|&&pad| pad != 0 && auto_pad != NOT_SET) {
        return Err(fault!("pad {} can't be combined with auto_pad", pad));
    }

    let mut window = ConvWindow::default();
    for (axis, (&length, &size)) in input.iter().zip(kernel).enumerate() {
        let [stride, dilation] = [strides, dilations].map(|list| list.get(axis).copied().unwrap_or(1));
        if size < 1 || stride < 1 || dilation < 1 {
            return Err(fault!("kernel size {}, stride {} and dilation {} must be positive", size, stride, dilation));
        }
        let span = add(mul(size - 1, dilation)?, 1)?;
        let (output, before, after) = if auto_pad == SAME_UPPER || auto_pad == SAME_LOWER {
            let output = ceil_div(length, stride)?;
            let total = (add(mul(output - 1, stride)?, span)? - length).max(0);
            let before = if auto_pad == SAME_UPPER { total / 2 } else { total - total / 2 };
            (output, before, total - before)
        } else {
            let [before, after] = [axis, rank + axis].map(|at| pads.get(at).copied().unwrap_or(0));
            let padded = add(add(length, before)?, after)?;
            let output = if ceil_mode && auto_pad == NOT_SET {
                let last = ceil_div(padded - span, stride)?;
                last + i64::from(mul(last, stride)? < length + before)
            } else {
                (padded - span).div_euclid(stride) + 1
            };
            if output < 1 && padded < span {
                let axis = axis as i64;
                return Err(fault!("the window spans {}, but spatial axis {} has {} with pads", span, axis, padded));
            }
            (output, before, after)
        };
        window.output.push(output)?;
        window.strides.push(stride)?;
        window.dilations.push(dilation)?;
        window.before.push(before)?;
        window.after.push(after)?;
    }
    Ok(window)
}

/// `list`, led by as many of `fill` as make it `rank` long, so that one kernel serves fewer axes too.
pub fn conv_axes(list: &[i64], rank: i64, fill: i64) -> Eval<Ints> {
    Ints::collect((list.len() as i64..rank).map(|_| fill).chain(list.iter().copied()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn explicit_pads() {
        let window = conv_window(&[7, 9], &[3, 2], &[2, 1], &[1, 3], &[1, 0, 0, 2], 0, false).unwrap();
        assert_eq!((&*window.output, &*window.before, &*window.after), (&[3, 8][..], &[1, 0][..], &[0, 2][..]));
        let plain = conv_window(&[5], &[5], &[], &[], &[], 3, false).unwrap();
        assert_eq!((&*plain.output, &*plain.strides, &*plain.dilations), (&[1][..], &[1][..], &[1][..]));
        assert_eq!(*conv_axes(&[4], 3, 1).unwrap(), [1, 1, 4]);
    }

    #[test]
    fn same_puts_the_odd_pad_on_its_side() {
        let same = |mode, stride| conv_window(&[6], &[4], &[stride], &[], &[], mode, false).unwrap();
        let parts = |window: ConvWindow| (window.output[0], window.before[0], window.after[0]);
        assert_eq!([same(1, 1), same(2, 1), same(1, 6)].map(parts), [(6, 1, 2), (6, 2, 1), (1, 0, 0)]);
    }

    #[test]
    fn ceil_mode_drops_a_window_that_starts_in_the_padding() {
        let output =
            |length, size, pads: &[i64]| conv_window(&[length], &[size], &[2], &[], pads, 0, true).unwrap().output[0];
        assert_eq!((output(4, 3, &[]), output(2, 1, &[]), output(2, 3, &[]), output(3, 2, &[1, 1])), (2, 1, 1, 2));
    }

    #[test]
    fn bad_geometry_fails() {
        let fails = |kernel: &[i64], strides: &[i64], pads: &[i64], mode| {
            conv_window(&[4], kernel, strides, &[], pads, mode, false).unwrap_err().to_string()
        };
        assert_eq!(fails(&[6], &[], &[1, 0], 0), "the window spans 6, but spatial axis 0 has 5 with pads");
        assert_eq!(fails(&[1], &[1, 1], &[], 0), "there are 2 strides for 1 spatial axes");
        assert_eq!(fails(&[1], &[], &[0, -1], 0), "pad -1 is negative");
        assert!(fails(&[1], &[0], &[], 0).contains("stride 0") && fails(&[1], &[], &[1, 1], 1).contains("auto_pad"));
        assert!(fails(&[1], &[], &[i64::MAX, 1], 0).contains("overflows"));
    }
}
