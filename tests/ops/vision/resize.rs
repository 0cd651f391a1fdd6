//! Resize.

use opkiln::DType::{Bool, F16, F32, I8, I32, U8};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use super::close;
use crate::harness::{ALL, FLOATS, INTS, Rng, Trial, around};

const TRANSFORMS: [&str; 6] =
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"];
const ROUNDINGS: [&str; 4] = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];

fn floats(values: &[f64]) -> Array {
    Array::new(F32, &[values.len()], values.iter().copied())
}

/// A Resize of up to four random axes, and a shape for it.
fn random_resize(rng: &mut Rng) -> (Trial, Vec<usize>) {
    let rank = rng.pick(&[1, 2, 2, 3, 3, 4, 4, 5, 8]);
    let shape = rng.shape(rank, [12, 9, 6, 4, 3].get(rank - 1).copied().unwrap_or(2));
    let order = Array::permutation(I32, &[rank], rng.seed());
    let mut axes: Vec<usize> = order.iter().map(|axis| axis.int() as usize).collect();
    axes.truncate(1 + rng.below(4));
    let (count, transform) = (axes.len(), rng.pick(&TRANSFORMS));
    let mut trial = Trial::new("Resize").attr("coordinate_transformation_mode", transform);
    trial = if rng.flip() {
        let scales: Vec<f64> = (0..count).map(|_| rng.pick(&[0.3, 0.5, 0.6, 1.0, 1.1, 1.5, 2.0, 2.7])).collect();
        trial.input("scales", floats(&scales))
    } else {
        let sizes: Vec<i64> = axes.iter().map(|&axis| rng.between(1, 2 * shape[axis] as i64)).collect();
        let policy = rng.pick(&["stretch", "stretch", "not_larger", "not_smaller"]);
        trial.ints("sizes", &sizes).attr("keep_aspect_ratio_policy", policy)
    };
    if transform == "tf_crop_and_resize" {
        let roi: Vec<f64> = (0..2 * count).map(|_| rng.between(-2, 12) as f64 / 10.0).collect();
        trial = trial.input("roi", floats(&roi)).attr("extrapolation_value", rng.pick(&[2.5, -300.0]));
    }
    let axes: Vec<i64> = axes.iter().map(|&axis| axis as i64 - rng.pick(&[0, rank as i64])).collect();
    (trial.attr("axes", axes), shape)
}

#[test]
fn nearest_copies_any_dtype_along_any_axes() {
    let mut rng = Rng::new(1);
    for _ in 0..300 {
        let ((trial, shape), dtype) = (random_resize(&mut rng), rng.pick(&ALL));
        trial.attr("nearest_mode", rng.pick(&ROUNDINGS)).input("x", rng.array(dtype, &shape)).check();
    }
}

#[test]
fn filters_along_any_axes() {
    let mut rng = Rng::new(2);
    for _ in 0..300 {
        let ((trial, shape), dtype) = (random_resize(&mut rng), rng.pick(&FLOATS));
        let trial = close(trial, dtype).attr("mode", rng.pick(&["linear", "cubic"])).attr("antialias", rng.flip());
        let trial = trial.attr("exclude_outside", rng.flip()).attr("cubic_coeff_a", rng.pick(&[-0.5, -0.75]));
        trial.input("x", rng.array(dtype, &shape)).check();
    }
}

#[test]
fn nearest_lands_on_the_right_side_of_every_boundary() {
    for (input, output) in [(2, 82), (6, 4), (14, 21), (49, 7), (50, 99), (3, 12_291), (70_002, 11_667)] {
        let resize = Trial::new("Resize").input("x", Array::from_fn(I32, &[input], |i| i)).ints("sizes", &[output]);
        for (transform, rounding) in [0, 3, 4].into_iter().flat_map(|i| ROUNDINGS.map(|mode| (TRANSFORMS[i], mode))) {
            resize.clone().attr("coordinate_transformation_mode", transform).attr("nearest_mode", rounding).check();
        }
    }
}

#[test]
fn linear_keeps_its_precision_far_along_an_axis() {
    let resize = close(Trial::new("Resize"), F32).attr("mode", "linear").ints("sizes", &[1001]);
    resize.input("x", Rng::new(3).array(F32, &[300_007])).check();
}

#[test]
fn integers_round_to_even_and_saturate() {
    // Doubling has weights that f32 holds exactly, so ties are true ones.
    let mut rng = Rng::new(4);
    for dtype in INTS.into_iter().chain([Bool]) {
        let x = if dtype.bits() == 8 { rng.array(dtype, &[3, 4, 5]) } else { rng.uniform(dtype, &[3, 4, 5], 0, 255) };
        for (mode, scales) in [("linear", [1.0, 2.0, 2.0]), ("linear", [2.0; 3]), ("cubic", [1.0, 2.0, 1.0])] {
            Trial::new("Resize").attr("mode", mode).input("x", x.clone()).input("scales", floats(&scales)).check();
        }
        let highest = (1i128 << (dtype.bits() - u32::from(dtype.is_signed()))) - 1;
        let ends = Array::new(dtype, &[2], [highest, highest + 1]);
        let corners = Trial::new("Resize").attr("coordinate_transformation_mode", "align_corners");
        corners.attr("mode", "linear").input("x", ends).ints("sizes", &[1]).check();
    }
}

#[test]
fn a_nan_spreads_only_where_it_has_weight() {
    let x = Array::from_fn(F32, &[3, 7, 7], |i| {
        [(24, f64::NAN), (73, f64::INFINITY)].iter().find(|it| it.0 == i).map_or(1.5, |it| it.1)
    });
    let resize = close(Trial::new("Resize"), F32).attr("coordinate_transformation_mode", "asymmetric").input("x", x);
    for scales in [[1.0, 2.0, 2.0], [2.0, 1.0, 2.0]] {
        resize.clone().attr("mode", "linear").input("scales", floats(&scales)).check();
    }
}

#[test]
fn extrapolated_values_are_exact() {
    for outside in [0.1, f64::INFINITY] {
        let crop = Trial::new("Resize").attr("coordinate_transformation_mode", "tf_crop_and_resize");
        let crop = crop.attr("mode", "cubic").attr("extrapolation_value", outside).ints("sizes", &[3, 11]);
        crop.input("roi", floats(&[2.0, 0.1, 3.0, 0.9])).input("x", Rng::new(5).array(F32, &[4, 5])).check();
    }
}

#[test]
fn scalars_empty_tensors_and_sizes_around_workgroups_and_runs() {
    let mut rng = Rng::new(6);
    Trial::new("Resize").input("x", rng.array(I8, &[])).check();
    for (shape, sizes) in [([0, 3], [0, 6]), ([2, 3], [2, 0]), ([0, 3], [4, 0])] {
        Trial::new("Resize").input("x", rng.array(U8, &shape)).ints("sizes", &sizes).check();
    }
    for mode in ["nearest", "linear"] {
        for (planes, width) in around(&[256]).map(|width| (1, width as i64)).chain([(5, 60_001)]) {
            let resize = close(Trial::new("Resize"), F16).attr("mode", mode).ints("sizes", &[planes, width]);
            resize.input("x", rng.array(F16, &[planes as usize, 9])).input("scales", floats(&[])).check();
        }
    }
}

#[test]
fn bad_arguments_are_refused() {
    let mut rng = Rng::new(7);
    let resize = Trial::new("Resize").input("x", rng.array(F32, &[2, 3]));
    resize.fails(Invalid, "not 0 and 0");
    resize.clone().ints("sizes", &[4]).fails(Invalid, "not 0 and 1");
    resize.clone().ints("sizes", &[4, -1]).fails(Invalid, "size -1");
    for (scale, text) in [(0.0, "positive"), (f64::NAN, "finite"), (1e30, "longer than")] {
        resize.clone().input("scales", floats(&[1.0, scale])).fails(Invalid, text);
    }
    let sized = resize.ints("sizes", &[4, 4]);
    sized.clone().input("scales", floats(&[2.0, 2.0])).fails(Invalid, "not 2 and 2");
    sized.clone().attr("axes", vec![0i64, 2]).fails(Invalid, "axis 2");
    sized.clone().attr("axes", vec![1i64, -1]).fails(Invalid, "twice");
    let crop = sized.attr("coordinate_transformation_mode", "tf_crop_and_resize");
    crop.fails(Invalid, "roi has 0");
    crop.input("roi", floats(&[0.0, 0.0, 1.0, f64::INFINITY])).fails(Invalid, "roi of axis 1");
    Trial::new("Resize").input("x", rng.array(F32, &[0])).ints("sizes", &[2]).fails(Invalid, "empty");
}
