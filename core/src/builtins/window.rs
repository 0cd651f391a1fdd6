//! Sliding windows, seen from the image that they lie on: how far they reach, and how they overlap.

use super::conv::ConvWindow;
use crate::eval::{Eval, Ints, add, ceil_div, mul, sub};
use crate::fault;

/// How the windows that cover one pixel are found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WindowOverlap {
    /// For each axis, how many windows apart they are.
    pub periods: Ints,
    /// The most windows to try before the first is found, over all axes.
    pub search: i64,
    /// The most turns that three nested loops over them take.
    pub turns: i64,
}

/// The overlap of windows of the size `kernel`.
pub fn window_overlap(kernel: &[i64], window: &ConvWindow) -> Eval<WindowOverlap> {
    let mut overlap = WindowOverlap::default();
    let mut covering = 1;
    let steps = window.strides.iter().zip(window.dilations.iter());
    for ((&size, &windows), (&stride, &dilation)) in kernel.iter().zip(window.output.iter()).zip(steps) {
        let (mut common, mut rest) = (stride, dilation);
        while let Some(next) = common.checked_rem(rest) {
            (common, rest) = (rest, next);
        }
        let period = ceil_div(dilation, common)?;
        overlap.periods.push(period)?;
        overlap.search = add(overlap.search, period.min(windows))?;
        // A loop takes a turn for each window. Leaving it takes one, and one for each loop inside it.
        let leaving = mul(covering, (kernel.len() + 1 - overlap.periods.len()) as i64)?;
        covering = mul(covering, ceil_div(size, ceil_div(stride, common)?)?.min(ceil_div(windows, period)?))?;
        overlap.turns = add(overlap.turns, add(leaving, covering)?)?;
    }
    // The axes that the image lacks are outer loops of one turn.
    Ok(WindowOverlap { turns: add(overlap.turns, 7)?, ..overlap })
}

/// The longest of the padded axes, the strides and the dilations.
pub fn window_reach(image: &[i64], window: &ConvWindow) -> Eval<i64> {
    let steps = window.strides.iter().chain(window.dilations.iter()).copied().max().unwrap_or(0);
    let mut axes = image.iter().zip(window.before.iter().zip(window.after.iter()));
    axes.try_fold(steps, |most, (&length, (&before, &after))| Ok(most.max(add(add(length, before)?, after)?)))
}

/// What `counts` windows span along each axis, less the pads. An empty `strides` or `pads` is ONNX's default.
pub fn window_spans(counts: &[i64], kernel: &[i64], strides: &[i64], pads: &[i64]) -> Eval<Ints> {
    let (rank, count) = (counts.len(), |list: &[i64]| list.len() as i64);
    if kernel.len() != rank {
        return Err(fault!("the kernel has {} axes, and the input {} spatial axes", count(kernel), count(counts)));
    }
    if ![0, rank].contains(&strides.len()) {
        return Err(fault!("there are {} strides for {} spatial axes", count(strides), count(counts)));
    }
    if ![0, 2 * rank].contains(&pads.len()) {
        return Err(fault!("there are {} pads for {} spatial axes, and each needs two", count(pads), count(counts)));
    }
    Ints::try_collect(counts.iter().zip(kernel).enumerate().map(|(axis, (&windows, &size))| {
        let stride = strides.get(axis).copied().unwrap_or(1);
        let [before, after] = [axis, rank + axis].map(|at| pads.get(at).copied().unwrap_or(0));
        if size < 1 || stride < 1 {
            return Err(fault!("kernel size {} and stride {} must be positive", size, stride));
        }
        if before.min(after) < 0 {
            return Err(fault!("pad {} is negative", before.min(after)));
        }
        sub(add(mul(sub(windows, 1)?, stride)?, size)?, add(before, after)?)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtins::conv::conv_window;

    #[test]
    fn a_dilation_spreads_the_windows_that_cover_a_pixel() {
        let window = conv_window(&[40, 40], &[3, 6], &[1, 4], &[1, 6], &[0, 1, 0, 2], 0, false).unwrap();
        let overlap = window_overlap(&[3, 6], &window).unwrap();
        assert_eq!((&*overlap.periods, overlap.search, overlap.turns), (&[1, 3][..], 4, 21));
        assert_eq!(window_reach(&[40, 40], &window), Ok(43));
        assert!(window_overlap(&[1], &ConvWindow::default()).is_ok());
    }

    #[test]
    fn spans_undo_a_pool() {
        assert_eq!(*window_spans(&[4, 2], &[3, 2], &[2, 1], &[1, 0, 1, 0]).unwrap(), [7, 3]);
        assert_eq!(window_spans(&[4], &[2], &[], &[0, -1]).unwrap_err().to_string(), "pad -1 is negative");
        assert!(window_spans(&[4], &[2], &[i64::MAX], &[]).is_err() && window_spans(&[4], &[], &[], &[]).is_err());
    }

    #[test]
    fn a_window_along_the_outermost_axis_takes_six_turns() {
        let window = conv_window(&[1; 3], &[100, 1, 1], &[1; 3], &[1; 3], &[99, 0, 0, 99, 0, 0], 0, false).unwrap();
        assert_eq!(window_overlap(&[100, 1, 1], &window).unwrap().turns, 610);
    }
}
