//! Compress and Unique.

use opkiln::DType::{Bool, F16, F32, I32, I64, U32, U64};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use crate::harness::{ALL, Rng, Trial, around};
use crate::layout::any_shape;

/// Gives the call an axis of `shape`, counted from either end, or none. Also gives how many slices that makes.
fn any_axis(rng: &mut Rng, trial: Trial, shape: &[usize]) -> (Trial, usize) {
    if shape.is_empty() || rng.below(4) == 0 {
        return (trial, shape.iter().product());
    }
    let axis = rng.below(shape.len());
    (trial.attr("axis", axis as i64 - rng.pick(&[0, shape.len() as i64])), shape[axis])
}

fn unique(x: Array, sorted: bool) -> Trial {
    Trial::new("Unique").input("x", x).attr("sorted", sorted).want("indices").want("inverse_indices").want("counts")
}

#[test]
fn compress_any_axis_by_a_condition_of_any_length() {
    let mut rng = Rng::new(1);
    for round in 0..99 {
        let shape = any_shape(&mut rng, round % 6);
        let trial = Trial::new("Compress").input("input", rng.array(ALL[round % 11], &shape));
        let (trial, slices) = any_axis(&mut rng, trial, &shape);
        let length = if rng.flip() { slices } else { rng.below(slices + 3) };
        trial.input("condition", rng.array(Bool, &[length])).check();
    }
}

#[test]
fn compress_around_tiles_and_shares() {
    let mut rng = Rng::new(2);
    for size in around(&[1, 4, 1024, 4096, 6144]).chain([1024 * 1024 + 1029]) {
        let (low, high) = if size > 1 << 20 { (0, 1) } else { rng.pick(&[(0, 1), (0, 1), (0, 0), (1, 1)]) };
        let trial = Trial::new("Compress").input("input", Array::from_fn(U32, &[size], |i| i as i64 + 1));
        trial.input("condition", rng.uniform(Bool, &[size], low, high)).check();
    }
}

#[test]
fn unique_along_any_axis_in_either_order() {
    let mut rng = Rng::new(3);
    for round in 0..88 {
        let (shape, dtype) = (any_shape(&mut rng, round % 5), ALL[round % 11]);
        // Few values, so that whole slices repeat too.
        let kinds = rng.pick(&[2, 2, 5]);
        let (values, choices) = (rng.array(dtype, &[kinds]), rng.uniform(I32, &shape, 0, kinds as i64 - 1));
        let x = Array::from_fn(dtype, &shape, move |i| values.at(choices.at(i).int() as usize));
        let trial = unique(x, rng.flip());
        any_axis(&mut rng, trial, &shape).0.check();
    }
}

#[test]
fn unique_around_blocks_and_shares() {
    let mut rng = Rng::new(4);
    for (round, size) in around(&[1, 256, 1024, 2048, 4096]).chain([9001]).enumerate() {
        let (dtype, most) = ([I64, I32, F16][round % 3], rng.pick(&[0, 40, 30_000]));
        let values = rng.uniform(I32, &[size], -most, most);
        let elements = unique(Array::from_fn(dtype, &[size], move |i| values.at(i)), round % 2 == 0);
        assert_eq!(elements.check()[1], Some(if size > 0 { "elements" } else { "slices" }));
        let rows = unique(rng.uniform(I32, &[size, 3], -4, 4), round % 2 == 1).attr("axis", 0);
        assert_eq!(rows.check()[1], Some("slices"));
    }
}

#[test]
fn unique_orders_the_extremes() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    let floats = [nan, -0.0, infinity, 0.0, -nan, -infinity, 6e-8, -6e-8, 1e-45, -1e-45, 1.0, nan];
    let longs = [i64::MAX, -1, 1 << 32, i64::MIN, 0, 1 << 31, -1, (1 << 32) - 1, i64::MAX, 1, -(1 << 32), 0];
    let arrays = [F32, F16].map(|dtype| Array::new(dtype, &[12], floats));
    for x in arrays.into_iter().chain([I64, U64, I32, U32].map(|dtype| Array::new(dtype, &[12], longs))) {
        unique(x.clone(), true).check();
        unique(Array::from_fn(x.dtype(), &[2, 12], move |i| x.at(i % 12)), true).attr("axis", 1).check();
    }
}

#[test]
fn bad_arguments_are_named() {
    let mut rng = Rng::new(5);
    let compress = Trial::new("Compress").input("input", rng.array(F32, &[2, 3]));
    compress.clone().input("condition", rng.array(Bool, &[2, 3])).fails(Invalid, "condition has rank 2");
    compress.input("condition", rng.array(Bool, &[2])).attr("axis", 2).fails(Invalid, "axis 2 is outside rank 2");
    unique(rng.array(F32, &[4]), true).attr("axis", -2).fails(Invalid, "axis -2 is outside rank 1");
}
