//! DeformConv.

use opkiln::DType::{self, F16, F32};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::{Array, Case, Expected, Outcome, Runner};

use crate::harness::{FLOATS, RUNNERS, Rng, Trial, around};
use crate::vision::list;

/// Weights are scaled to give results of about 1. In f16, each sample is rounded too.
fn deform(rng: &mut Rng, dtype: DType, x: &[usize], w: &[usize], offset: &[usize]) -> Trial {
    let bound = (w[1..].iter().product::<usize>().max(1) as f64).sqrt().recip();
    let trial = Trial::new("DeformConv").input("x", rng.array(dtype, x));
    let trial = trial.input("w", rng.uniform(dtype, w, -bound, bound)).input("offset", rng.array(dtype, offset));
    if dtype == F16 { trial.tolerance(1e-3, 1e-3) } else { trial.tolerance(1e-5, 1e-5) }
}

#[test]
fn any_geometry_groups_and_mask() {
    let mut rng = Rng::new(1);
    for round in 0..48 {
        let (dtype, axes, images) = (FLOATS[round % 2], 1 + round % 3, rng.pick(&[0, 1, 1, 2, 3]));
        let (groups, offset_groups) = (1 + rng.below(3), 1 + rng.below(3));
        let (depth, filters) = (offset_groups * rng.pick(&[0, 1, 1, 2, 9]), groups * (1 + rng.below(4)));
        let (kernel, strides, dilations) = (rng.shape(axes, 3), list(&mut rng, axes, 1, 3), list(&mut rng, axes, 1, 2));
        let pads = list(&mut rng, 2 * axes, 0, 2);
        let least = |i: usize| (kernel[i] as i64 - 1) * dilations[i] + 1 - pads[i] - pads[axes + i];
        let image: Vec<_> = (0..axes).map(|i| least(i).max(0) as usize + rng.below(5)).collect();
        let output: Vec<_> = (0..axes).map(|i| ((image[i] as i64 - least(i)) / strides[i] + 1) as usize).collect();
        let fields = offset_groups * kernel.iter().product::<usize>();
        let (x, w) = ([&[images, groups * depth], &image[..]].concat(), [&[filters, depth], &kernel[..]].concat());
        let mut trial = deform(&mut rng, dtype, &x, &w, &[&[images, fields * axes], &output[..]].concat());
        if rng.flip() {
            trial = trial.input("mask", rng.uniform(dtype, &[&[images, fields], &output[..]].concat(), 0.0, 1.0));
        }
        if rng.flip() {
            trial = trial.input("bias", rng.array(dtype, &[filters]));
        }
        let trial = trial.attr("group", groups as i64).attr("offset_group", offset_groups as i64);
        trial.attr("strides", strides).attr("dilations", dilations).attr("pads", pads).check();
    }
}

#[test]
fn around_tiles_and_with_split_sums() {
    let mut rng = Rng::new(2);
    for (pixels, filters) in around(&[64, 128]).zip(around(&[32, 64])) {
        let trial = deform(&mut rng, F32, &[2, 9, pixels], &[filters, 9, 1], &[2, 1, pixels]);
        trial.check();
        trial.check_on_two_cores();
    }
    deform(&mut rng, F32, &[2, 700, 6], &[3, 700, 3], &[2, 3, 4]).input("bias", rng.array(F32, &[3])).check();
}

/// Its samples just pass 96 MiB, and the second band starts inside an image and overlaps the first.
#[test]
fn a_large_output_is_computed_in_bands() {
    let (gpu, op) = (RUNNERS[1].gpu(), RUNNERS[1].op("DeformConv").unwrap());
    let runner = Runner::sampling(gpu.clone(), &[op], 300).reference(reference::reference);
    let (mut rng, mut case, mut expected) = (Rng::new(4), Case::new("DeformConv"), Expected::default());
    let inputs = [("x", [3, 32, 8200]), ("w", [2, 32, 32]), ("offset", [3, 32, 8195])];
    case.inputs.extend(inputs.map(|(port, shape)| (port.into(), rng.array(F32, &shape))));
    case.attrs.push(("pads".into(), vec![13i64, 13].into()));
    (expected.tolerance, expected.rel_tolerance) = (2e-4, 1e-5);
    case.outputs.push(("y".into(), expected));
    let args = runner.upload(&case).unwrap();
    let steps = gpu.explain(|| op.run(gpu, &args)).unwrap();
    assert!(steps.len() >= 4, "each band takes two dispatches");
    let outcome = runner.run(&case);
    assert!(matches!(outcome, Outcome::Passed { .. }), "{outcome}");
}

#[test]
fn offsets_that_are_huge_or_not_finite() {
    let offsets = [1e9, -1e9, 4294967296.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -6.5, 0.5];
    let trial = Trial::new("DeformConv").input("x", Array::from_fn(F32, &[1, 1, 8], |i| i as f64 + 1.0));
    trial.input("w", Array::new(F32, &[1, 1, 1], [2.0])).input("offset", Array::new(F32, &[1, 1, 8], offsets)).check();
}

#[test]
fn bad_arguments_are_named() {
    let call = |offset: &[usize]| deform(&mut Rng::new(3), F32, &[1, 4, 5], &[6, 4, 2], offset);
    call(&[1, 2, 5]).fails(Invalid, "offset has shape [1, 2, 5], and must have [1, 2, 4]");
    let good = || call(&[1, 2, 4]);
    good().attr("group", 2).fails(Invalid, "x has 4 channels, but w takes 4 in each of 2 groups");
    good().attr("offset_group", 3).fails(Invalid, "4 channels don't divide into 3 offset groups");
    good().attr("offset_group", 0).fails(Invalid, "must be positive");
    good().attr("kernel_shape", vec![3]).fails(Invalid, "kernel_shape [3] differs");
    good().input("bias", Array::random(F32, &[5], 1)).fails(Invalid, "there are 6 filters");
    good().input("mask", Array::random(F32, &[1, 1, 4], 1)).fails(Invalid, "mask has shape [1, 1, 4]");
}
