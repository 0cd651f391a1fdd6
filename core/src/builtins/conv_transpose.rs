//! ConvTranspose's geometry.

use super::conv::{ConvWindow, conv_window};
use crate::eval::{Eval, Ints, add, ceil_div, floor_div, mul, sub};
use crate::fault;

const SAME_UPPER: i64 = 1;
const SAME_LOWER: i64 = 2;

/// The window of the convolution that is transposed, with the transpose's `output`. Arguments are as for
/// [`conv_window`]. A pad is negative where the output is longer than the input reaches.
#[expect(clippy::too_many_arguments, reason = "one for each of ONNX's attributes")]
pub fn conv_transpose_window(
    input: &[i64],
    kernel: &[i64],
    strides: &[i64],
    dilations: &[i64],
    pads: &[i64],
    output_padding: &[i64],
    output_shape: &[i64],
    auto_pad: i64,
) -> Eval<ConvWindow> {
    // On axes that any kernel fits, the forward window only checks the attributes and fills in their defaults.
    let endless = Ints::collect(input.iter().map(|_| i64::MAX / 2))?;
    let given = conv_window(&endless, kernel, strides, dilations, pads, auto_pad, false)?;
    let rank = input.len() as i64;
    if ![0, input.len()].contains(&output_padding.len()) {
        return Err(fault!("output_padding has {} values for {} spatial axes", output_padding.len() as i64, rank));
    }
    if ![0, input.len()].contains(&output_shape.len()) {
        return Err(fault!("output_shape has {} values for {} spatial axes", output_shape.len() as i64, rank));
    }

    let same = auto_pad == SAME_UPPER || auto_pad == SAME_LOWER;
    let mut window = ConvWindow { strides: given.strides, dilations: given.dilations, ..ConvWindow::default() };
    for (axis, (&length, &size)) in input.iter().zip(kernel).enumerate() {
        let (stride, dilation) = (given.strides[axis], given.dilations[axis]);
        let extra = output_padding.get(axis).copied().unwrap_or(0);
        if !(0..stride.max(dilation)).contains(&extra) {
            return Err(fault!(
                "output_padding {} must be from 0 to below stride {} or dilation {}",
                extra,
                stride,
                dilation
            ));
        }
        let full = add(add(mul(length - 1, stride)?, extra)?, add(mul(size - 1, dilation)?, 1)?)?;
        let output = match output_shape.get(axis) {
            Some(&output) => output,
            None if same => mul(length, stride)?,
            None => sub(full, add(given.before[axis], given.after[axis])?)?,
        };
        if length < 1 || output < 1 {
            return Err(fault!("spatial axis {} would go from length {} to {}", axis as i64, length, output));
        }
        let total = sub(full, output)?;
        let before = match auto_pad {
            SAME_UPPER => floor_div(total, 2)?,
            SAME_LOWER => ceil_div(total, 2)?,
            _ if output_shape.is_empty() => given.before[axis],
            _ => ceil_div(total, 2)?.max(0),
        };
        window.output.push(output)?;
        window.before.push(before)?;
        window.after.push(total - before)?;
    }
    Ok(window)
}

/// A bound on every coordinate and step that a kernel meets in a transposed `window`.
pub fn conv_transpose_reach(window: &ConvWindow) -> Eval<i64> {
    (0..window.output.len()).try_fold(0, |reach, axis| {
        let padded = add(add(window.output[axis], window.before[axis].max(0))?, window.after[axis].max(0))?;
        Ok(reach.max(padded).max(window.strides[axis]).max(window.dilations[axis]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pads_come_from_the_output_shape() {
        let parts = |pads: &[i64], shape: &[i64], auto_pad| {
            let window = conv_transpose_window(&[3], &[3], &[2], &[], pads, &[], shape, auto_pad).unwrap();
            (window.output[0], window.before[0], window.after[0])
        };
        assert_eq!([parts(&[], &[], 0), parts(&[2, 1], &[], 0)], [(7, 0, 0), (4, 2, 1)]);
        assert_eq!([parts(&[], &[], SAME_UPPER), parts(&[], &[], SAME_LOWER)], [(6, 0, 1), (6, 1, 0)]);
        assert_eq!([parts(&[0, 3], &[4], 0), parts(&[], &[9], 0)], [(4, 2, 1), (9, 0, -2)]);
        assert_eq!(parts(&[], &[8], SAME_UPPER), (8, -1, 0));
    }
}
