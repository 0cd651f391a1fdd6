//! Loops that can't be split, on a driver that cuts them short: the longest call that it accepts must be right.
//!
//! CI runs these on Debian 12's lavapipe. Any other driver accepts them all, and must be right at the largest size.

use opkiln::DType::{F32, I32};
use opkiln::ErrorKind::{Fault, Unsupported};
use opkiln::conformance::Array;
use opkiln::{Tensor, ops};

use crate::harness::{Rng, Trial};

/// `trial` makes a call of a size. At `too_long`, its kernel loops more than 65,535 times.
#[track_caller]
fn right_or_refused(too_long: usize, trial: impl Fn(&mut Rng, usize) -> Trial) {
    let sized = |size| trial(&mut Rng::new(1), size);
    let Some(error) = sized(too_long).refusal() else {
        sized(too_long).check();
        return;
    };
    assert!(error.kind() == Unsupported && error.to_string().contains("lavapipe"), "{error:?}");
    let (mut accepted, mut refused) = (0, too_long);
    while refused - accepted > too_long.div_ceil(128) {
        let middle = (accepted + refused) / 2;
        *if sized(middle).refusal().is_some() { &mut refused } else { &mut accepted } = middle;
    }
    assert!(accepted >= too_long / 4, "the bound is far too cautious: it stops at {accepted}");
    sized(accepted).check();
}

/// The values rise from key to key, so that a sum which stops early is off.
fn attention(rng: &mut Rng, keys: usize, size: usize) -> Trial {
    let values = Array::from_fn(F32, &[1, 1, keys, 1], move |i| i as f64 / keys as f64);
    let trial = Trial::new("Attention").input("query", rng.array(F32, &[1, 1, 1, size]));
    trial.input("key", rng.array(F32, &[1, 1, keys, size])).input("value", values).tolerance(1e-7, 1e-4)
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn attention_over_many_keys() {
    right_or_refused(180_000, |rng, keys| attention(rng, keys, 3));
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn the_score_matrix_over_many_keys() {
    right_or_refused(2100, |rng, size| {
        attention(rng, 1024, size).attr("qk_matmul_output_mode", 3).want("qk_matmul_output")
    });
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn an_einsum_over_two_axes() {
    right_or_refused(8500, |_, length| {
        let rising = |length| Array::from_fn(I32, &[length], |i| i);
        Trial::new("Einsum").attr("equation", "i,j->").input("inputs", rising(length)).input("inputs", rising(1000))
    });
}

/// This is about the most that one dispatch takes. Past it, a layer takes one for each step, so it is never refused.
#[test]
#[ignore = "for a driver that cuts loops"]
fn a_recurrent_layer_over_many_steps() {
    let x = Array::from_fn(F32, &[16_000, 1, 1], |i| (i as f64).sin());
    let trial = Trial::new("RNN").input("x", x).input("w", Array::new(F32, &[1, 1, 1], [1.0]));
    let trial = trial.input("r", Array::new(F32, &[1, 1, 1], [0.5])).want("y_h").tolerance(1e-6, 0.0);
    assert_eq!(trial.check(), [Some("sequence"); 2]);
}

fn conv_transpose(rng: &mut Rng, x: &[usize], w: &[usize]) -> Trial {
    let trial = Trial::new("ConvTranspose").input("x", rng.uniform(F32, x, 0.5, 1.0));
    trial.input("w", rng.uniform(F32, w, 0.5, 1.0)).tolerance(0.0, 1e-4)
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn a_transposed_convolution_of_many_channels() {
    right_or_refused(17_000, |rng, channels| conv_transpose(rng, &[1, channels, 2, 2], &[channels, 1, 2, 2]));
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn a_transposed_convolution_with_a_large_filter() {
    // The pads leave one output, which every tap reaches.
    right_or_refused(1400, |rng, rows| {
        let pads = [rows as i64 - 1, 15];
        conv_transpose(rng, &[1, 1, rows, 16], &[1, 1, rows, 16]).attr("pads", pads.repeat(2))
    });
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn the_most_taps_of_a_grid_point_fit() {
    let mut rng = Rng::new(1);
    let trial = Trial::new("GridSample").attr("mode", "cubic").input("x", rng.array(F32, &[1, 1, 4, 4, 4, 4, 4, 4]));
    trial.input("grid", rng.uniform(F32, &[1, 1, 1, 1, 1, 1, 2, 6], -0.2, 0.2)).tolerance(1e-5, 1e-4).check();
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn long_slices_that_differ_only_at_their_ends() {
    right_or_refused(66_000, |_, length| {
        let x = Array::from_fn(F32, &[2, length], move |i| i == length - 1);
        Trial::new("Unique").input("x", x).attr("axis", 0).want("indices")
    });
}

/// The regions lie on the GPU, so only a read can refuse this.
#[test]
#[ignore = "for a driver that cuts loops"]
fn a_bin_of_many_pixels() {
    let gpu = opkiln::Gpu::new().unwrap();
    let pixels: Vec<_> = (0..90_000).map(|i| i as f32).collect();
    let x = Tensor::from_slice(&gpu, &pixels, [1, 1, 300, 300]).unwrap();
    let rois = Tensor::from_slice(&gpu, &[0.0, 0.0, 0.0, 299.0, 299.0], [1, 5]).unwrap();
    match ops::max_roi_pool(&x, &rois, &[1, 1]).unwrap().to_vec() {
        Ok(greatest) => assert_eq!(greatest, [89_999.0]),
        Err(error) => assert!(error.kind() == Fault && error.to_string().contains("lavapipe"), "{error:?}"),
    }
}

#[test]
#[ignore = "for a driver that cuts loops"]
fn linear_attention_over_many_tokens() {
    for (too_long, size) in [(14_000, 1), (2000, 1024)] {
        right_or_refused(too_long, |rng, tokens| {
            let mut trial = Trial::new("LinearAttention").attr("q_num_heads", 1).attr("kv_num_heads", 1);
            for (port, size) in [("query", size), ("key", size), ("value", 1), ("beta", 1)] {
                // Long keys are small, so that every token adds to the state and no element cancels.
                let bound = (size as f64).recip();
                trial = trial.input(port, rng.uniform(F32, &[1, tokens, size], bound / 2.0, bound));
            }
            trial.attr("update_rule", "delta").tolerance(0.0, 1e-4)
        });
    }
}

/// Along an outer axis, each turn also enters and leaves the loops of the others.
#[test]
#[ignore = "for a driver that cuts loops"]
fn an_integer_convolution_with_a_long_filter() {
    for (too_long, inner) in [(270_000, &[][..]), (24_000, &[1]), (14_000, &[1, 1])] {
        right_or_refused(too_long, |rng, taps| {
            let mut bytes = || rng.array(opkiln::DType::I8, &[&[1, 1, taps], inner].concat());
            Trial::new("ConvInteger").input("x", bytes()).input("w", bytes())
        });
    }
}
