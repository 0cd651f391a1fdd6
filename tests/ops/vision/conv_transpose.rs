//! ConvTranspose.

use opkiln::DType::{F16, F32};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use super::{close, list};
use crate::harness::{FLOATS, Rng, Trial, around, on_matrices};

#[test]
fn any_geometry() {
    let mut rng = Rng::new(1);
    for _ in 0..150 {
        let (axes, dtype) = (rng.pick(&[1, 1, 2, 2, 2, 3, 6]), rng.pick(&FLOATS));
        let most = [6, 4, 2].get(axes - 1).copied().unwrap_or(1);
        let (input, kernel) = (rng.shape(axes, most + 1), rng.shape(axes, most.max(2)));
        let strides = list(&mut rng, axes, 1, most as i64);
        let dilations = list(&mut rng, axes, 1, most as i64);
        let extra: Vec<i64> = (0..axes).map(|i| rng.between(0, strides[i].max(dilations[i]) - 1)).collect();
        let full = |i: usize| (input[i] as i64 - 1) * strides[i] + (kernel[i] as i64 - 1) * dilations[i] + 1 + extra[i];
        let pads: Vec<i64> = (0..2 * axes).map(|i| rng.between(0, (full(i % axes) - 1) / 2)).collect();
        let output: Vec<i64> = (0..axes).map(|i| rng.between(1, full(i) + most as i64 - 1)).collect();

        let (groups, channels, maps) = (1 + rng.below(2), rng.pick(&[1, 2, 9]), 1 + rng.below(3));
        let x = [&[1 + rng.below(2), groups * channels][..], &input].concat();
        let w = [&[groups * channels, maps][..], &kernel].concat();
        let mut trial = close(Trial::new("ConvTranspose"), dtype).attr("group", groups as i64);
        trial = trial.attr("strides", strides).attr("dilations", dilations).attr("output_padding", extra);
        trial = match rng.pick(&["NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]) {
            "NOTSET" => trial.attr("pads", pads),
            auto_pad => trial.attr("auto_pad", auto_pad),
        };
        if rng.below(3) == 0 {
            trial = trial.attr("output_shape", output);
        }
        if rng.flip() {
            trial = trial.input("bias", rng.array(dtype, &[groups * maps]));
        }
        trial.input("x", rng.array(dtype, &x)).input("w", rng.array(dtype, &w)).check();
    }
}

#[test]
fn sizes_around_the_tiles() {
    let mut rng = Rng::new(2);
    for (length, (maps, channels)) in around(&[64, 128]).zip(around(&[32, 8]).zip(around(&[16, 9]))) {
        let trial = close(Trial::new("ConvTranspose"), F32).attr("strides", vec![2i64]);
        let trial = trial.input("x", rng.array(F32, &[2, channels, length]));
        assert_eq!(trial.input("w", rng.array(F32, &[channels, maps, 2])).check(), [Some("tiled"); 2]);
    }
}

#[test]
fn matrices_around_the_tiles() {
    let mut rng = Rng::new(5);
    let Some(variant) = on_matrices("ConvTranspose", "cooperative") else { return };
    for (length, (maps, channels)) in around(&[64, 128]).zip(around(&[64, 32]).zip(around(&[40, 64]))) {
        let trial = close(Trial::new("ConvTranspose"), F16).attr("strides", vec![2i64]).attr("group", 2);
        let trial = trial.input("x", rng.array(F16, &[2, 2 * channels, length]));
        assert_eq!(trial.input("w", rng.array(F16, &[2 * channels, maps, 2])).check_on_two_cores().0, Some(variant));
    }
}

#[test]
fn halves_are_summed_in_f32() {
    // Each tap's sum is past f16's range, and exact in f32. The two that reach an output nearly cancel.
    for (channels, maps) in [(4, 1), (512, 4)] {
        let x = Array::from_fn(F16, &[1, channels, 3], |_| 200.0);
        let w = Array::from_fn(F16, &[channels, maps, 2], |i| [100.0, -99.875][i % 2]);
        Trial::new("ConvTranspose").attr("pads", vec![1i64, 1]).input("x", x).input("w", w).check();
    }
}

#[test]
fn empty_batches_and_channels() {
    let mut rng = Rng::new(3);
    for (batch, channels, maps) in [(0, 2, 3), (2, 0, 3), (2, 2, 0)] {
        let trial = Trial::new("ConvTranspose").input("x", rng.array(F32, &[batch, channels, 4]));
        trial.input("w", rng.array(F32, &[channels, maps, 2])).input("bias", rng.array(F32, &[maps])).check();
    }
}

#[test]
fn bad_arguments_are_refused() {
    let mut rng = Rng::new(4);
    let x = Trial::new("ConvTranspose").input("x", rng.array(F32, &[1, 4, 3]));
    x.clone().input("w", rng.array(F32, &[4, 2])).fails(Invalid, "w has rank 2");
    x.clone().input("w", rng.array(F32, &[2, 4, 2])).fails(Invalid, "w takes 2");
    let call = x.input("w", rng.array(F32, &[4, 2, 2]));
    call.clone().attr("group", 3).fails(Invalid, "3 groups");
    call.clone().attr("group", 0).fails(Invalid, "group 0");
    call.clone().input("bias", rng.array(F32, &[4])).fails(Invalid, "2 output channels");
    for (name, value, text) in [
        ("kernel_shape", vec![3i64], "kernel_shape"),
        ("strides", vec![0], "stride 0"),
        ("output_padding", vec![1], "output_padding 1"),
        ("output_shape", vec![1, 2, 4], "output_shape has 3"),
        ("pads", vec![3, 2], "from length 3 to -1"),
    ] {
        call.clone().attr(name, value).fails(Invalid, text);
    }
}
