//! AveragePool, LpPool and MaxPool.

use opkiln::DType::{self, F16, F32, I8, U8};
use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::conformance::Array;

use super::{close, list};
use crate::harness::{FLOATS, Rng, Trial, around};

/// A pool with random geometry, and a shape that it fits. Some windows cover only padding.
fn random_pool(rng: &mut Rng, op: &str) -> (Trial, Vec<usize>) {
    let axes = rng.pick(&[1, 2, 2, 2, 3, 4, 6]);
    let most = if axes > 3 { 2 } else { 4 };
    let kernel = if axes == 2 && rng.flip() { vec![rng.between(2, 3); 2] } else { list(rng, axes, 1, most) };
    let dilations = if rng.flip() { list(rng, axes, 1, most - 1) } else { vec![1; axes] };
    let auto_pad = rng.pick(&["NOTSET", "NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]);
    let pads = list(rng, 2 * axes, 0, if auto_pad == "NOTSET" { most - 1 } else { 0 });
    let mut shape = rng.shape(2, 2);
    for axis in 0..axes {
        let least = ((kernel[axis] - 1) * dilations[axis] + 1 - pads[axis] - pads[axes + axis]).max(1);
        shape.push(rng.between(least, least + most - 1) as usize);
    }
    let trial = Trial::new(op).attr("kernel_shape", kernel).attr("dilations", dilations).attr("pads", pads);
    (trial.attr("strides", list(rng, axes, 1, 3)).attr("auto_pad", auto_pad).attr("ceil_mode", rng.flip()), shape)
}

#[test]
fn average_pool_of_any_geometry() {
    let mut rng = Rng::new(1);
    for _ in 0..120 {
        let ((trial, shape), dtype) = (random_pool(&mut rng, "AveragePool"), rng.pick(&FLOATS));
        close(trial, dtype).attr("count_include_pad", rng.flip()).input("x", rng.array(dtype, &shape)).check();
    }
}

#[test]
fn lp_pool_of_any_geometry() {
    let mut rng = Rng::new(2);
    for _ in 0..80 {
        let ((trial, shape), dtype) = (random_pool(&mut rng, "LpPool"), rng.pick(&FLOATS));
        close(trial, dtype).attr("p", rng.between(1, 5)).input("x", rng.array(dtype, &shape)).check();
    }
}

#[test]
fn max_pool_of_any_geometry() {
    let mut rng = Rng::new(3);
    for _ in 0..120 {
        let ((trial, shape), dtype) = (random_pool(&mut rng, "MaxPool"), rng.pick(&[F32, F16, I8, U8]));
        let trial = trial.input("x", rng.array(dtype, &shape));
        trial.check();
        trial.attr("storage_order", rng.flip()).want("indices").check();
    }
}

/// Every 2 x 2 window of `values`, each in a plane of its own.
fn all_windows(dtype: DType, values: &'static [f64]) -> Array {
    let n = values.len();
    Array::from_fn(dtype, &[1, n.pow(4), 2, 2], move |i| values[i / 4 / n.pow(i as u32 % 4) % n])
}

#[test]
fn ties_nan_and_infinities() {
    const VALUES: &[f64] = &[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, -2.0];
    for dtype in FLOATS {
        let pool = |op| Trial::new(op).attr("kernel_shape", vec![2i64, 2]).input("x", all_windows(dtype, VALUES));
        pool("MaxPool").check();
        pool("MaxPool").want("indices").check();
        close(pool("AveragePool"), dtype).check();
        for p in 1..4 {
            close(pool("LpPool"), dtype).attr("p", p).check();
        }
    }
    let lowest = Trial::new("MaxPool").attr("kernel_shape", vec![2i64, 2]).want("indices");
    lowest.input("x", all_windows(I8, &[-128.0, 127.0])).check();
}

/// Each plane repeats one of the 2 x 2 windows, so that a workgroup's invocations hold different kinds of value.
#[test]
fn large_windows_merge_ties_nan_and_infinities() {
    const VALUES: &[f64] = &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -2.0];
    let windows = all_windows(F32, VALUES);
    let x = Array::from_fn(F32, &[1, 125, 2052], move |i| windows.at(i / 2052 * 4 + i % 2052 % 3));
    let pool = |op| Trial::new(op).attr("kernel_shape", vec![2052i64]).input("x", x.clone());
    assert_eq!(pool("MaxPool").check(), [Some("team"); 2]);
    assert_eq!(pool("MaxPool").want("indices").check(), [Some("indices_team"); 2]);
    close(pool("AveragePool"), F32).check();
    close(pool("LpPool"), F32).attr("p", 3).check();
}

#[test]
fn sums_and_powers_do_not_overflow() {
    let mut rng = Rng::new(4);
    let pool = |op| Trial::new(op).attr("kernel_shape", vec![40i64]);
    close(pool("AveragePool"), F16).input("x", rng.uniform(F16, &[1, 3, 42], 5e4, 6e4)).check();
    close(pool("LpPool"), F16).input("x", rng.uniform(F16, &[1, 3, 42], 1e3, 2e3)).check();
    for high in [1e-20, 1e20] {
        pool("LpPool").attr("p", 12).input("x", rng.uniform(F32, &[1, 3, 42], 0.0, high)).tolerance(0.0, 1e-5).check();
    }
}

#[test]
fn sizes_around_workgroups_and_runs() {
    let mut rng = Rng::new(5);
    let pool = Trial::new("MaxPool").attr("kernel_shape", vec![1i64]);
    for shape in around(&[256]).map(|n| [1, 1, n]).chain([[0, 2, 3], [2, 0, 3], [1, 5, 60_001]]) {
        pool.clone().input("x", rng.array(F16, &shape)).check();
    }
}

#[test]
fn bad_pools_are_refused() {
    let mut rng = Rng::new(6);
    for op in ["AveragePool", "LpPool", "MaxPool"] {
        let pool = |kernel: &[i64]| Trial::new(op).attr("kernel_shape", kernel.to_vec());
        let x = rng.array(F32, &[1, 2, 5]);
        pool(&[2]).input("x", rng.array(F32, &[2, 5])).fails(Invalid, "rank 2");
        pool(&[2, 2]).input("x", x.clone()).fails(Invalid, "2 axes");
        pool(&[0]).input("x", x.clone()).fails(Invalid, "kernel size 0");
        pool(&[6]).input("x", x.clone()).fails(Invalid, "spans 6");
        let pool = pool(&[2]).input("x", x);
        pool.clone().attr("strides", vec![0i64]).fails(Invalid, "stride 0");
        pool.clone().attr("pads", vec![1i64]).fails(Invalid, "1 pads");
        pool.clone().attr("pads", vec![1i64, 1]).attr("auto_pad", "VALID").fails(Invalid, "auto_pad");
        pool.attr("pads", vec![1i64 << 32, 0]).attr("dilations", vec![1i64 << 32]).fails(Unsupported, "reach");
    }
    let norm = Trial::new("LpPool").attr("kernel_shape", vec![1i64]).input("x", rng.array(F32, &[1, 1, 1]));
    norm.attr("p", 0).fails(Invalid, "p is 0");
}
