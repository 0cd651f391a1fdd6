//! CausalConvWithState.

use opkiln::DType::{self, F16, F32};
use opkiln::ErrorKind::Invalid;

use crate::harness::{FLOATS, Rng, Trial};

fn conv(rng: &mut Rng, dtype: DType, input: &[usize], weight: &[usize]) -> Trial {
    let trial = Trial::new("CausalConvWithState").input("input", rng.array(dtype, input));
    trial.input("weight", rng.array(dtype, weight)).tolerance(1e-5, if dtype == F16 { 1e-3 } else { 1e-5 })
}

#[test]
fn any_length_taps_and_dilation() {
    let mut rng = Rng::new(1);
    for round in 0..120 {
        let (dtype, batch, channels) = (FLOATS[round % 2], rng.pick(&[0, 1, 1, 2, 2, 3]), 1 + rng.below(5));
        let (length, taps, dilation) =
            (rng.pick(&[0, 1, 2, 4, 8, 12, 65, 260]), 1 + rng.below(9), rng.pick(&[1, 1, 3]));
        let mut trial = conv(&mut rng, dtype, &[batch, channels, length], &[channels, 1, taps]);
        if rng.flip() {
            trial = trial.input("bias", rng.array(dtype, &[channels]));
        }
        if rng.flip() {
            trial = trial.input("past_state", rng.array(dtype, &[batch, channels, (taps - 1) * dilation]));
        }
        trial.attr("dilation", dilation as i64).attr("activation", rng.pick(&["none", "silu", "swish"])).check();
    }
    conv(&mut rng, F32, &[1, 2, 3], &[2, 1, 1]).attr("dilation", i64::MAX).check();
}

#[test]
fn bad_arguments_are_named() {
    let mut rng = Rng::new(2);
    conv(&mut rng, F32, &[2, 3], &[2, 1, 1]).fails(Invalid, "must have rank 3");
    conv(&mut rng, F32, &[1, 2, 3], &[2, 2, 1]).fails(Invalid, "weight has shape [2, 2, 1]");
    conv(&mut rng, F32, &[1, 2, 3], &[2, 1, 0]).fails(Invalid, "one tap or more");
    let good = conv(&mut rng, F32, &[1, 2, 3], &[2, 1, 3]);
    good.clone().attr("dilation", 0).fails(Invalid, "dilation 0");
    good.clone().input("bias", rng.array(F32, &[3])).fails(Invalid, "there are 2 channels");
    good.input("past_state", rng.array(F32, &[1, 2, 3])).fails(Invalid, "must have [1, 2, 2]");
}
