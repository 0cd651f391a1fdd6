//! Shape logic of the pools.

use super::conv::ConvWindow;
use crate::eval::{Eval, add, mul};

/// The largest coordinate that a kernel meets in sliding `window` over `input`, counted from the padding's start.
pub fn pool_reach(input: &[i64], kernel: &[i64], window: &ConvWindow) -> Eval<i64> {
    input.iter().zip(kernel).take(window.output.len()).enumerate().try_fold(0, |reach, (axis, (&length, &size))| {
        let last = add(mul(window.output[axis], window.strides[axis])?, mul(size, window.dilations[axis])?)?;
        Ok(reach.max(last).max(add(length, window.before[axis])?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtins::conv::conv_window;

    #[test]
    fn reach_covers_pads_and_dilations() {
        let reach = |dilation, pads: &[i64]| {
            pool_reach(&[8], &[2], &conv_window(&[8], &[2], &[4], &[dilation], pads, 0, false).unwrap()).unwrap()
        };
        assert_eq!(reach(1, &[]), 10);
        assert!(reach(1 << 31, &[1 << 31, 0]) > 1 << 32);
    }
}
