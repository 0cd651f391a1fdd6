//! The `norm` ops.

use opkiln::DType::{self, F16, F32};
use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::conformance::Array;

use crate::harness::{FLOATS, Rng, Trial, around};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A row length for each kernel: on chip with few and many vectors and scalars, then streamed, then split.
const LENGTHS: [usize; 7] = [8, 1000, 7, 2051, 8196, 8193, 20001];

fn close(trial: Trial, dtype: DType, absolute: f64) -> Trial {
    trial.tolerance(absolute.max(if dtype == F16 { 1e-7 } else { 0.0 }), if dtype == F16 { 1e-3 } else { 1e-5 })
}

fn trial(op: &str, x: Array) -> Trial {
    let dtype = x.dtype();
    let trial = Trial::new(op).input("x", x);
    match op {
        "Hardmax" => trial,
        "Softmax" | "LpNormalization" | "RMSNormalization" | "LRN" => close(trial, dtype, 1e-37),
        _ => close(trial, dtype, 5e-6),
    }
}

/// A trial with a random scale, and a bias unless the op has none.
fn weighted(rng: &mut Rng, op: &str, x: Array, weights: &[usize]) -> Trial {
    let dtype = x.dtype();
    let trial = trial(op, x).input("scale", rng.array(dtype, weights));
    if op == "RMSNormalization" { trial } else { trial.input("bias", rng.array(dtype, weights)) }
}

fn batch(rng: &mut Rng, x: Array, channels: usize, [weights, statistics]: [DType; 2]) -> Trial {
    trial("BatchNormalization", x)
        .input("scale", rng.array(weights, &[channels]))
        .input("bias", rng.array(weights, &[channels]))
        .input("mean", rng.array(statistics, &[channels]))
        .input("variance", rng.uniform(statistics, &[channels], 0.5, 2.0))
}

/// Rows that start with each of `starts`, and go on with `rest`.
fn rows_starting(starts: &'static [[f64; 2]], length: usize, rest: f64) -> Array {
    Array::from_fn(F32, &[starts.len(), length], move |i| *starts[i / length].get(i % length).unwrap_or(&rest))
}

#[test]
fn any_axis_at_any_rank() {
    let mut rng = Rng::new(1);
    for op in ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"] {
        for round in 0..24 {
            let mut shape = rng.shape(1 + round % 8, 3);
            *shape.last_mut().unwrap() *= rng.pick(&[1, 4, 5]);
            let axis = if rng.flip() { -1 } else { rng.below(shape.len()) as i64 };
            let dtype = rng.pick(&FLOATS);
            let trial = trial(op, rng.array(dtype, &shape)).attr("axis", axis);
            if op == "LpNormalization" { trial.attr("p", rng.between(1, 2)) } else { trial }.check();
        }
    }
}

#[test]
fn lengths_around_every_boundary() {
    let mut rng = Rng::new(2);
    for n in around(&[4, 8, 32, 256, 1024, 2048, 8192]).chain([1, 260, 384, 576, 8188, 8196, 16385, 65540]) {
        let shape = [if n > 2000 { 1 } else { 3 }, n];
        trial("Softmax", rng.array(F32, &shape)).check();
        let x = rng.array(F32, &shape);
        weighted(&mut rng, "LayerNormalization", x, &[n]).want("mean").want("inv_std_dev").check();
    }
    for n in around(&[64, 1024]) {
        trial("Softmax", rng.array(F32, &[n, 36])).attr("axis", 0).check();
    }
}

#[test]
fn every_op_on_every_kernel() {
    let mut rng = Rng::new(3);
    for (round, n) in LENGTHS.into_iter().enumerate() {
        let x = rng.array(FLOATS[(round + 1) % 2], &[1, 2, n]);
        for op in ["LogSoftmax", "Hardmax", "LpNormalization"] {
            trial(op, x.clone()).check();
        }
        trial("MeanVarianceNormalization", x.clone()).attr("axes", vec![-1]).check();
        weighted(&mut rng, "RMSNormalization", x.clone(), &[n]).check();
        weighted(&mut rng, "InstanceNormalization", x, &[2]).check();
    }
}

#[test]
fn rows_that_fit_take_one_dispatch() {
    let mut rng = Rng::new(4);
    for (n, variant) in [(384, "on_chip_vec4"), (8192, "on_chip_vec4"), (8191, "on_chip"), (8196, "streamed")] {
        let x = rng.array(F32, &[1, n]);
        assert_eq!(weighted(&mut rng, "RMSNormalization", x, &[n]).check(), [Some(variant); 2]);
    }
}

#[test]
fn more_rows_than_a_grid_axis_holds() {
    trial("Softmax", Rng::new(5).array(F32, &[70001, 2])).check();
}

#[test]
fn masked_and_large_scores() {
    const STARTS: &[[f64; 2]] =
        &[[0.0, -INF], [1000.0, 1001.0], [-1e30, -1e30], [3e38, -3e38], [NAN, 0.0], [INF, 0.0], [-INF, -INF]];
    for n in LENGTHS {
        for op in ["Softmax", "LogSoftmax", "Hardmax"] {
            trial(op, rows_starting(STARTS, n, -INF)).check();
        }
    }
}

#[test]
fn a_large_mean_costs_no_precision() {
    let mut rng = Rng::new(6);
    for n in LENGTHS {
        let x = Array::normal(F32, &[1, 2, n], rng.seed(), 1e6, 1.0);
        weighted(&mut rng, "LayerNormalization", x.clone(), &[n]).want("mean").want("inv_std_dev").check();
        weighted(&mut rng, "GroupNormalization", x.clone(), &[2]).attr("num_groups", 1).check();
        batch(&mut rng, x, 2, [F32; 2]).attr("training_mode", true).want("running_var").check();
    }
}

#[test]
fn constant_rows_give_zero() {
    for n in LENGTHS {
        let x = Array::from_fn(F32, &[4, n], move |i| [0.0, 0.1, 12345.678, -7e9][i / n]);
        Trial::new("MeanVarianceNormalization").input("x", x).attr("axes", vec![1]).check();
        Trial::new("LpNormalization").input("x", Array::from_fn(F32, &[n], |_| 0.0)).check();
    }
}

#[test]
fn nan_and_infinities_stay_in_their_row() {
    const STARTS: &[[f64; 2]] = &[[1.0, NAN], [INF, 1.0], [1.0, -INF], [INF, -INF], [1.0, 5.0]];
    let mut rng = Rng::new(7);
    for n in LENGTHS {
        let x = rows_starting(STARTS, n, 2.0);
        weighted(&mut rng, "LayerNormalization", x.clone(), &[n]).want("mean").want("inv_std_dev").check();
        weighted(&mut rng, "RMSNormalization", x.clone(), &[n]).check();
        trial("LpNormalization", x).check();
    }
}

#[test]
fn squares_may_leave_the_range() {
    let mut rng = Rng::new(8);
    for p in [1, 2] {
        let x = rows_starting(&[[3e38, -2e38], [1e25, 2e25], [1e-25, 3e-25], [2e-37, 1e-37]], 8, 0.0);
        trial("LpNormalization", x).attr("p", p).check();
    }
    let x = rng.uniform(F16, &[2, 2, 256], -60000.0, 60000.0);
    weighted(&mut rng, "RMSNormalization", x.clone(), &[256]).check();
    weighted(&mut rng, "LayerNormalization", x.clone(), &[256]).check();
    trial("LRN", x).attr("size", 3).check();
}

#[test]
fn weights_broadcast() {
    let mut rng = Rng::new(9);
    for round in 0..48 {
        let mut shape = rng.shape(1 + round % 8, 3);
        *shape.last_mut().unwrap() *= rng.pick(&[1, 4]);
        let axis = rng.below(shape.len());
        let mut weights = || if rng.flip() { shape[axis..].to_vec() } else { rng.broadcasting_to(&shape) };
        let (scale, bias) = (weights(), weights());
        let (dtype, other) = (rng.pick(&FLOATS), rng.pick(&FLOATS));
        let (x, axis) = (rng.array(dtype, &shape), axis as i64 - shape.len() as i64 * rng.between(0, 1));
        let rms = Trial::new("RMSNormalization").input("x", x.clone()).input("scale", rng.array(other, &scale));
        close(rms, other, 0.0).attr("axis", axis).attr("epsilon", 0.25).check();
        let layer = trial("LayerNormalization", x).input("scale", rng.array(dtype, &scale)).attr("axis", axis);
        let layer = if rng.flip() { layer.input("bias", rng.array(dtype, &bias)) } else { layer };
        layer.want(rng.pick(&["mean", "inv_std_dev"])).check();
    }
}

#[test]
fn channels_in_groups_and_batches() {
    let mut rng = Rng::new(10);
    for round in 0..28 {
        let (mut shape, groups) = (rng.shape(2 + round % 7, 3), 1 + rng.below(3));
        *shape.last_mut().unwrap() *= rng.pick(&[1, 4]);
        shape[1] *= groups;
        let dtypes = [(); 3].map(|()| rng.pick(&FLOATS));
        let (x, channels) = (rng.array(dtypes[0], &shape), shape[1]);
        weighted(&mut rng, "GroupNormalization", x.clone(), &[channels]).attr("num_groups", groups).check();
        weighted(&mut rng, "InstanceNormalization", x.clone(), &[channels]).attr("epsilon", 0.5).check();
        let batch = batch(&mut rng, x.clone(), channels, [dtypes[1], dtypes[2]]);
        batch.check();
        let training =
            batch.attr("training_mode", true).attr("momentum", 0.75).want("running_mean").want("running_var");
        close(training, if dtypes[2] == F16 { F16 } else { dtypes[0] }, 5e-6).check();
        let axes: Vec<i64> = (0..shape.len() as i64).filter(|_| rng.flip()).collect();
        trial("MeanVarianceNormalization", x.clone()).attr("axes", axes).check();
        let window = trial("LRN", x).attr("size", rng.pick(&[1, 2, 3, 4, 5, 100]));
        window.attr("alpha", 0.5).attr("beta", rng.pick(&[0.75, 2.0])).attr("bias", 2.0).check();
    }
    let x = rng.array(F32, &[5]);
    batch(&mut rng, x, 1, [F32; 2]).attr("training_mode", true).check();
    trial("LRN", rng.array(F32, &[1, 3, 2])).attr("size", 3).attr("beta", 3.0).attr("bias", -2.0).check();
}

#[test]
fn empty_tensors() {
    let mut rng = Rng::new(11);
    for shape in [[0, 2, 3], [2, 0, 3], [2, 2, 0]] {
        let x = rng.array(F32, &shape);
        for op in ["Softmax", "Hardmax", "LpNormalization"] {
            trial(op, x.clone()).check();
        }
        trial("LRN", x.clone()).attr("size", 3).check();
        weighted(&mut rng, "InstanceNormalization", x.clone(), &[shape[1]]).check();
        weighted(&mut rng, "LayerNormalization", x.clone(), &[shape[2]]).want("mean").want("inv_std_dev").check();
        batch(&mut rng, x, shape[1], [F32; 2]).attr("training_mode", true).want("running_mean").check();
    }
}

#[test]
fn bad_calls_are_refused() {
    let mut rng = Rng::new(12);
    let x = rng.array(F32, &[2, 6, 4]);
    for op in ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"] {
        trial(op, x.clone()).attr("axis", 3).fails(Invalid, "axis 3 is outside rank 3");
    }
    trial("Softmax", rng.array(F32, &[])).fails(Invalid, "axis -1 is outside rank 0");
    trial("LpNormalization", x.clone()).attr("p", 3).fails(Invalid, "p must be 1 or 2, but is 3");
    trial("MeanVarianceNormalization", x.clone()).fails(Invalid, "rank 3");
    trial("LRN", x.clone()).attr("size", 0).fails(Invalid, "size must be at least 1, but is 0");
    weighted(&mut rng, "RMSNormalization", x.clone(), &[6]).fails(Invalid, "scale [6] doesn't broadcast");
    let layer = trial("LayerNormalization", x.clone()).input("scale", rng.array(F32, &[4]));
    layer.clone().input("bias", rng.array(F32, &[3])).fails(Invalid, "bias [3] doesn't broadcast");
    layer.clone().attr("axis", -4).fails(Invalid, "axis -4 is outside rank 3");
    layer.clone().attr("stash_type", 6).fails(Invalid, "stash_type 6");
    layer.attr("stash_type", 11).fails(Unsupported, "float64");
    weighted(&mut rng, "InstanceNormalization", x.clone(), &[4]).fails(Invalid, "each of 6 channels");
    for groups in [0, 4, -2] {
        let trial = weighted(&mut rng, "GroupNormalization", x.clone(), &[6]).attr("num_groups", groups);
        trial.fails(Invalid, "equal groups");
    }
    batch(&mut rng, x.clone(), 5, [F32; 2]).fails(Invalid, "each of 6 channels");
    batch(&mut rng, x, 6, [F32; 2]).want("running_mean").fails(Invalid, "need training_mode");
}
