//! RoiAlign and MaxRoiPool.

use opkiln::DType::{F32, I64};
use opkiln::ErrorKind::{Fault, Invalid, Unsupported};
use opkiln::conformance::Array;

use crate::harness::{FLOATS, Rng, Trial};
use crate::vision::{close, list};

#[test]
fn roi_align_of_regions_in_and_around_the_image() {
    let mut rng = Rng::new(1);
    for round in 0..60 {
        let (dtype, images, regions) = (FLOATS[round % 2], 1 + rng.below(3), rng.below(7));
        let shape = [images, rng.below(10), 1 + rng.below(9), 1 + rng.below(9)];
        let reach = rng.pick(&[2.0, 2.0, 30.0]);
        let trial = Trial::new("RoiAlign")
            .input("x", rng.array(dtype, &shape))
            .input("rois", rng.uniform(dtype, &[regions, 4], -reach, 9.0 + reach))
            .input("batch_indices", rng.uniform(I64, &[regions], 0, images as i64 - 1))
            .attr("coordinate_transformation_mode", rng.pick(&["half_pixel", "output_half_pixel"]))
            .attr("mode", rng.pick(&["avg", "max"]))
            .attr("output_height", rng.between(1, 4))
            .attr("output_width", rng.between(1, 4))
            .attr("sampling_ratio", rng.pick(&[0, 0, 1, 2, 3]))
            .attr("spatial_scale", rng.pick(&[1.0, 0.7, 0.3]));
        close(trial, dtype).check();
    }
}

#[test]
fn max_roi_pool_of_regions_in_and_around_the_image() {
    let mut rng = Rng::new(2);
    for round in 0..60 {
        let (dtype, images, regions) = (FLOATS[round % 2], 1 + rng.below(3), rng.below(7));
        let shape = [images, rng.below(10), rng.below(20), 1 + rng.below(20)];
        // Halves, which are ties to round.
        let row = |_| [list(&mut rng, 1, 0, images as i64 - 1), list(&mut rng, 2, -8, 20), list(&mut rng, 2, 8, 50)];
        let rois = (0..regions).flat_map(row).flatten().zip([1.0, 0.5, 0.5, 0.5, 0.5].into_iter().cycle());
        let rois = Array::new(dtype, &[regions, 5], rois.map(|(n, unit)| n as f64 * unit));
        let trial = Trial::new("MaxRoiPool").input("x", rng.array(dtype, &shape)).input("rois", rois);
        trial.attr("pooled_shape", list(&mut rng, 2, 1, 7)).attr("spatial_scale", rng.pick(&[1.0, 0.7, 2.0])).check();
    }
}

fn align(rois: &[f64], image: i64) -> Trial {
    let trial = Trial::new("RoiAlign").input("x", Array::from_fn(F32, &[2, 1, 4, 4], |_| 1));
    trial.input("rois", Array::new(F32, &[1, rois.len()], rois.to_vec())).ints("batch_indices", &[image])
}

fn pool(rois: &[f64], bins: &[i64]) -> Trial {
    let x = Array::new(F32, &[1, 1, 1, 3], [f64::NEG_INFINITY, f64::NAN, 1.0]);
    let trial = Trial::new("MaxRoiPool").input("x", x).attr("pooled_shape", bins.to_vec());
    trial.input("rois", Array::new(F32, &[1, rois.len()], rois.to_vec()))
}

#[test]
fn a_huge_region_has_only_a_few_samples_in_the_image() {
    // Six rows of six samples, at the whole numbers from -1 to 4.
    for outputs in align(&[-65536.0, -65536.0, 65536.0, 65536.0], 0).outputs() {
        assert_eq!(outputs[0].at(0).float(), 36.0 / 2f64.powi(34));
    }
}

#[test]
fn a_bin_keeps_nan_and_minus_infinity() {
    pool(&[0.0, 0.0, 0.0, 2.0, 0.0], &[1, 3]).check();
    pool(&[0.0, 0.0, 0.0, 2.0, 0.0], &[1, 1]).check();
}

#[test]
fn a_bad_region_fails_the_next_read() {
    for image in [2, -1, 1 << 32] {
        align(&[0.0, 0.0, 1.0, 1.0], image).fails(Fault, "batch index is out of range");
    }
    for corner in [f64::NAN, f64::INFINITY, -1e7] {
        align(&[0.0, corner, 1.0, 1.0], 0).fails(Fault, "a coordinate that is NaN, or beyond");
        pool(&[0.0, 0.0, 0.0, corner, 1.0], &[1, 1]).fails(Fault, "a coordinate that is NaN, or beyond");
    }
    pool(&[1.0, 0.0, 0.0, 1.0, 1.0], &[1, 1]).fails(Fault, "batch index is out of range");
}

#[test]
fn bad_arguments_are_named() {
    align(&[0.0; 5], 0).fails(Invalid, "needs a row of 4");
    align(&[0.0; 4], 0).attr("output_width", 0).fails(Invalid, "output_width 0 must be positive");
    align(&[0.0; 4], 0).attr("sampling_ratio", -1).fails(Invalid, "sampling_ratio -1 is negative");
    align(&[0.0; 4], 0).attr("sampling_ratio", 1025).fails(Unsupported, "sampling_ratio 1025 is above 1024");
    align(&[0.0; 4], 0).attr("spatial_scale", f64::NAN).fails(Invalid, "must be finite");
    pool(&[0.0; 4], &[1, 1]).fails(Invalid, "needs a row of 5");
    pool(&[0.0; 5], &[2]).fails(Invalid, "must be two positive lengths");
    pool(&[0.0; 5], &[2, 0]).fails(Invalid, "must be two positive lengths");
}
