//! GridSample.

use opkiln::DType::{Bool, F16, F32, I16, U8};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use super::close;
use crate::harness::{ALL, FLOATS, INTS, Rng, Trial, around};

const PADDINGS: [&str; 3] = ["zeros", "border", "reflection"];

/// A GridSample with random padding, and the shapes of its inputs.
fn random_sample(rng: &mut Rng, mode: &str, axes: usize) -> (Trial, Vec<usize>, Vec<usize>) {
    let x = [rng.shape(2, 2), rng.shape(axes, if axes > 3 { 2 } else { 6 })].concat();
    let grid = [&x[..1], &rng.shape(axes, [9, 5, 3].get(axes - 1).copied().unwrap_or(1)), &[axes]].concat();
    let trial = Trial::new("GridSample").attr("mode", mode).attr("padding_mode", rng.pick(&PADDINGS));
    (trial.attr("align_corners", rng.flip()), x, grid)
}

/// Multiples of `step`, up to `count` of them from zero.
fn multiples(rng: &mut Rng, shape: &[usize], step: f32, count: i32) -> Array {
    let steps = rng.uniform(I16, shape, -count, count);
    Array::from_fn(F32, shape, move |i| steps.at(i).float() as f32 * step)
}

#[test]
fn floats_in_every_mode() {
    let mut rng = Rng::new(1);
    for _ in 0..200 {
        let (mode, axes) = (rng.pick(&["linear", "nearest", "cubic"]), rng.pick(&[1, 2, 2, 2, 3, 6]));
        let (trial, x, grid) = random_sample(&mut rng, mode, axes);
        let (dtype, grid_dtype, reach) = (rng.pick(&FLOATS), rng.pick(&[F32, F32, F16]), rng.pick(&[1.2, 6.0]));
        let grid = rng.uniform(grid_dtype, &grid, -reach, reach);
        close(trial, dtype).input("x", rng.array(dtype, &x)).input("grid", grid).check();
    }
}

#[test]
fn nearest_copies_any_dtype_and_rounds_ties_to_even() {
    let mut rng = Rng::new(2);
    for round in 0..110 {
        let (trial, x, grid) = random_sample(&mut rng, "nearest", 1 + round % 3);
        let grid = multiples(&mut rng, &grid, [0.1, 0.25][round % 2], 14);
        trial.input("x", rng.array(ALL[round % 11], &x)).input("grid", grid).check();
    }
}

#[test]
fn integers_are_truncated_and_saturate() {
    // On a grid of eighths, f32 holds every weight and sum exactly.
    let mut rng = Rng::new(3);
    for dtype in INTS.into_iter().chain([Bool]) {
        for (mode, axes) in [("linear", 2), ("cubic", 1), ("cubic", 1)] {
            let (trial, x, grid) = random_sample(&mut rng, mode, axes);
            let x = if dtype.bits() == 8 { rng.array(dtype, &x) } else { rng.uniform(dtype, &x, 0, 255) };
            trial.input("x", x).input("grid", multiples(&mut rng, &grid, 0.125, 10)).check();
        }
    }
    let flat = Trial::new("GridSample").attr("mode", "cubic").attr("padding_mode", "border");
    let flat = flat.input("x", Array::from_fn(U8, &[1, 1, 5, 5], |_| 201));
    for outputs in flat.input("grid", rng.array(F32, &[1, 8, 8, 2])).outputs() {
        assert!(outputs[0].iter().all(|value| value.int() == 201));
    }
}

#[test]
fn wild_coordinates_lie_outside() {
    let wild = [f64::NAN, f64::NEG_INFINITY, -1e30, 1e30, f64::INFINITY];
    for axes in [1, 2] {
        let shape = |last: &[usize]| [&[1, 1][..axes], last].concat();
        let grid = Array::from_fn(F32, &shape(&[5, axes]), move |i| if i % axes == 0 { wild[i / axes] } else { 0.0 });
        for (padding, x, want) in
            [("zeros", [f64::NAN; 2], [0.0; 5]), ("border", [3.0, 7.0], [3.0, 3.0, 3.0, 7.0, 7.0])]
        {
            let sample = Trial::new("GridSample").attr("padding_mode", padding).input("grid", grid.clone());
            for outputs in sample.input("x", Array::new(F32, &shape(&[1, 2]), x)).outputs() {
                assert_eq!(outputs[0].iter().map(|value| value.float()).collect::<Vec<_>>(), want);
            }
        }
    }
}

#[test]
fn empty_tensors_and_sizes_around_workgroups_and_runs() {
    let mut rng = Rng::new(4);
    let sizes = around(&[256]).map(|width| [1, 1, width]).chain([[0, 2, 3], [2, 0, 3], [2, 2, 0], [2, 5, 30_001]]);
    for [batch, channels, width] in sizes {
        let sample = Trial::new("GridSample").attr("mode", "nearest");
        let sample = sample.input("x", rng.array(F16, &[batch, channels, 3, 4]));
        sample.input("grid", rng.array(F32, &[batch, 1, width, 2])).check();
    }
}

#[test]
fn bad_shapes_are_refused() {
    let mut rng = Rng::new(5);
    let bad: [(&[usize], &[usize], &str); 5] = [
        (&[1, 2], &[1, 0], "x has rank 2"),
        (&[1, 2, 3], &[1, 4, 4, 1], "grid has rank 4"),
        (&[1, 2, 3], &[2, 4, 1], "batch of 2"),
        (&[1, 2, 3], &[1, 4, 2], "2 coordinates"),
        (&[1, 2, 0], &[1, 4, 1], "no pixels"),
    ];
    for (x, grid, text) in bad {
        Trial::new("GridSample").input("x", rng.array(F32, x)).input("grid", rng.array(F32, grid)).fails(Invalid, text);
    }
}
