//! The Fourier transforms, the windows and the mel filter bank.

use std::f64::consts::TAU;

use opkiln::DType::{self, F16, F32, I64};
use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::conformance::Array;

use crate::harness::{Rng, Trial, around};

fn int(value: impl TryInto<i64>) -> Array {
    Array::new(I64, &[], [value.try_into().ok().unwrap()])
}

/// Standard normal values give bins of about `size`, and each may be off by a few roundings of that.
fn within_rounding(trial: Trial, dtype: DType, size: f64) -> Trial {
    trial.tolerance(3e-6 * size, if dtype == F16 { 1e-3 } else { 0.0 })
}

fn dft(rng: &mut Rng, dtype: DType, shape: &[usize], length: usize, inverse: bool) -> Trial {
    let trial = Trial::new("DFT").input("input", rng.array(dtype, shape)).input("dft_length", int(length));
    within_rounding(trial.attr("inverse", inverse), dtype, (length as f64).powf(if inverse { -0.5 } else { 0.5 }))
}

#[test]
fn every_short_length() {
    let mut rng = Rng::new(1);
    for length in 1..=130 {
        let shape = [1 + rng.below(3), length, 1 + rng.below(2)];
        dft(&mut rng, F32, &shape, length, length % 3 == 0).check();
    }
}

#[test]
fn around_what_one_workgroup_takes() {
    let mut rng = Rng::new(2);
    let direct = [256, 400, 512, 1024, 2048, 2187, 2401, 3125, 3584, 3840, 4096].map(|length| (length, "direct"));
    let staged = [2047, 2049, 3780, 4000, 4097, 4116, 8192].map(|length| (length, "staged"));
    for (length, variant) in direct.into_iter().chain(staged) {
        assert_eq!(dft(&mut rng, F32, &[length, 2], length, false).check(), [Some(variant); 2], "{length}");
    }
}

#[test]
fn around_the_lines_of_a_workgroup() {
    let mut rng = Rng::new(3);
    for (length, lines) in [(2, 256), (20, 128), (400, 9)]
        .into_iter()
        .flat_map(|(n, lines)| around(&[lines]).map(|own| (n, own)).collect::<Vec<_>>())
    {
        dft(&mut rng, F32, &[lines, length, 2], length, false).check();
        dft(&mut rng, F32, &[length, lines, 1], length, true).input("axis", int(0)).check();
    }
}

#[test]
fn any_axis_length_and_side() {
    let mut rng = Rng::new(4);
    for round in 0..120 {
        let (rank, dtype) = (1 + round % 4, if round % 5 == 0 { F16 } else { F32 });
        let (mut shape, axis, length, inverse) = (rng.shape(rank, 5), rng.below(rank), 1 + rng.below(24), rng.flip());
        shape[axis] = rng.below(20);
        shape.push(1 + rng.below(2));
        let trial = dft(&mut rng, dtype, &shape, length, inverse).attr("onesided", rng.flip());
        trial.input("axis", int(axis as i64 - if rng.flip() { rank as i64 + 1 } else { 0 })).check();
    }
}

/// The spectrum of one impulse has a closed form, so a long one needs no sums.
#[test]
fn three_passes_and_a_long_prime() {
    for length in [3usize.pow(11), 70_001] {
        let at = length / 3 + 7;
        let trial = Trial::new("DFT").input("input", Array::from_fn(F32, &[length, 1], move |n| n == at));
        for outputs in trial.outputs() {
            for bin in 0..length {
                let (sin, cos) = (-TAU * (at * bin % length) as f64 / length as f64).sin_cos();
                let [re, im] = [0, 1].map(|part| outputs[0].at(2 * bin + part).float());
                assert!((re - cos).hypot(im - sin) < 4e-6, "bin {bin} of {length} is {re} + {im} i");
            }
        }
    }
}

#[test]
fn more_lines_than_scratch_holds() {
    // A length of 17 is padded to 64.
    let lines = (1 << 22) / 64 + 3;
    let input = Array::from_fn(F32, &[lines, 1, 1], |line| line % 1009);
    let trial = Trial::new("DFT").input("input", input).input("dft_length", int(17)).attr("onesided", true);
    trial.tolerance(1e-3, 0.0).check_on_two_cores();
}

#[test]
fn a_nan_stays_in_its_line() {
    for length in [12, 13] {
        let input = Array::from_fn(F32, &[3, length, 1], move |i| if i == length { f64::NAN } else { 1.0 });
        for outputs in Trial::new("DFT").input("input", input).outputs() {
            let is_nan = |i: usize| outputs[0].at(2 * i).float().is_nan();
            assert!((0..3 * length).all(|i| is_nan(i) == (i / length == 1)));
        }
    }
}

#[test]
fn the_first_and_the_middle_bin_of_a_real_signal_are_real() {
    let mut rng = Rng::new(8);
    for length in [10, 20, 22, 400] {
        for outputs in dft(&mut rng, F32, &[length, 1], length, false).outputs() {
            assert_eq!([1, length + 1].map(|at| outputs[0].at(at).float()), [0.0; 2], "{length}");
        }
    }
}

#[test]
fn frames_of_any_length_and_step() {
    let mut rng = Rng::new(5);
    for round in 0..60 {
        let (dtype, length) = (if round % 5 == 0 { F16 } else { F32 }, 1 + rng.below(40));
        let shape = [rng.below(4), length + rng.below(90), 1 + rng.below(2)];
        let step = if round == 7 { i64::MAX } else { rng.between(1, 50) };
        let mut trial = Trial::new("STFT").input("signal", rng.array(dtype, &shape)).input("frame_step", int(step));
        if round % 3 != 0 {
            trial = trial.input("window", rng.uniform(dtype, &[length], 0.0, 1.0));
        }
        if round % 3 != 1 {
            trial = trial.input("frame_length", int(length));
        }
        within_rounding(trial.attr("onesided", rng.flip()), dtype, (length as f64).sqrt()).check();
    }
}

#[test]
fn no_lines() {
    let mut rng = Rng::new(6);
    for shape in [[0, 4, 3, 2], [2, 4, 0, 1]] {
        dft(&mut rng, F32, &shape, 4, false).input("axis", int(1)).check();
    }
}

#[test]
fn windows_of_any_size() {
    for op in ["HannWindow", "HammingWindow", "BlackmanWindow"] {
        for (size, periodic) in around(&[1, 4, 256, 10_000]).flat_map(|size| [(size, false), (size, true)]) {
            Trial::new(op).input("size", int(size)).attr("periodic", periodic).tolerance(5e-7, 0.0).check();
        }
        Trial::new(op).input("size", int(-1)).fails(Invalid, "size is -1");
    }
}

fn mel(bands: i64, length: i64, rate: i64, [lower, upper]: [f64; 2]) -> Trial {
    let trial = Trial::new("MelWeightMatrix").input("num_mel_bins", int(bands)).input("dft_length", int(length));
    let trial = trial.input("sample_rate", int(rate)).input("lower_edge_hertz", Array::new(F32, &[], [lower]));
    trial.input("upper_edge_hertz", Array::new(F32, &[], [upper]))
}

#[test]
fn filter_banks_of_any_size() {
    let mut rng = Rng::new(7);
    for bands in around(&[1, 14, 28, 128]) {
        let (length, rate) = (rng.between(0, 1100), rng.pick(&[8000, 16_000, 44_100]));
        mel(bands as i64, length, rate, [rng.between(0, 300) as f64 * 0.37, rng.between(3000, 9000) as f64]).check();
    }
}

#[test]
fn bad_input() {
    let zeros = |shape: &[usize]| Array::from_fn(F32, shape, |_| 0);
    let dft = |shape: &[usize]| Trial::new("DFT").input("input", zeros(shape));
    dft(&[2]).fails(Invalid, "input has rank 1");
    dft(&[4, 3]).fails(Invalid, "input's last axis is 3");
    dft(&[0, 2]).fails(Invalid, "length is 0");
    dft(&[1, 2]).attr("inverse", true).attr("onesided", true).fails(Invalid, "length is 0");
    dft(&[4, 2]).input("dft_length", int(-3)).fails(Invalid, "length is -3");
    dft(&[4, 2]).input("dft_length", int(i64::MAX)).fails(Unsupported, "33554432 at most");
    for axis in [-1, 2, 3, -4] {
        dft(&[3, 4, 2]).input("axis", int(axis)).fails(Invalid, &format!("axis is {axis}"));
    }
    let stft =
        |shape: &[usize], step: i64| Trial::new("STFT").input("signal", zeros(shape)).input("frame_step", int(step));
    stft(&[1, 8], 2).fails(Invalid, "rank");
    stft(&[1, 8, 3], 2).fails(Invalid, "signal's last axis is 3");
    stft(&[1, 8, 1], 0).fails(Invalid, "frame_step is 0");
    stft(&[1, 8, 1], 2).input("frame_length", int(9)).fails(Invalid, "a frame has 9 samples");
    stft(&[1, 8, 1], 2)
        .input("frame_length", int(4))
        .input("window", zeros(&[5]))
        .fails(Invalid, "window has 5 elements");
    mel(-1, 16, 8000, [0.0, 1.0]).fails(Invalid, "num_mel_bins is -1");
    mel(1 << 20, 16, 8000, [0.0, 1.0]).fails(Unsupported, "65536 at most");
    mel(4, -2, 8000, [0.0, 1.0]).fails(Invalid, "dft_length is -2");
    mel(4, 16, 0, [0.0, 1.0]).fails(Invalid, "sample_rate is 0");
    for edges in [[-1.0, 1.0], [2.0, 1.0], [0.0, f64::NAN], [0.0, f64::INFINITY]] {
        mel(4, 16, 8000, edges).fails(Invalid, "the edges are");
    }
}
