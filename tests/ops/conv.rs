//! Conv.

use std::collections::BTreeSet;

use opkiln::DType::{F16, F32};
use opkiln::conformance::Array;
use opkiln::{DType, ErrorKind};

use crate::harness::{FLOATS, Rng, Trial, around, can_take, on_matrices};
use crate::linalg::{exact, whole};

/// A convolution with a bias, in as many groups as the shapes imply.
fn conv(rng: &mut Rng, dtype: DType, x: &[usize], w: &[usize]) -> Trial {
    exact("Conv", dtype)
        .attr("group", x[1].checked_div(w[1]).unwrap_or(1) as i64)
        .input("x", whole(rng, dtype, x))
        .input("w", whole(rng, dtype, w))
        .input("bias", whole(rng, dtype, &w[..1]))
}

#[test]
fn any_geometry() {
    let mut rng = Rng::new(1);
    for round in 0..150 {
        let rank = 1 + round % 3;
        let mut list = |length: usize, low, high| -> Vec<i64> { (0..length).map(|_| rng.between(low, high)).collect() };
        let (strides, dilations, pads) = (list(rank, 1, 3), list(rank, 1, 2), list(2 * rank, 0, 3));
        let kernel = rng.shape(rank, 6 - rank);
        let input: Vec<usize> = kernel.iter().map(|size| 2 * size - 1 + rng.below(5)).collect();
        let (images, groups, channels) = (1 + rng.below(2), 1 + rng.below(3), 1 + rng.below(4));
        let x = [&[images, groups * channels], &input[..]].concat();
        let w = [&[groups * rng.pick(&[1, 2, 5, 9]), channels], &kernel[..]].concat();
        let dtype = rng.pick(&FLOATS);
        let trial = conv(&mut rng, dtype, &x, &w).attr("strides", strides).attr("dilations", dilations);
        match rng.pick(&["NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]) {
            "NOTSET" => trial.attr("pads", pads).check(),
            mode => trial.attr("auto_pad", mode).check(),
        };
    }
}

#[test]
fn sizes_around_every_boundary() {
    let mut rng = Rng::new(2);
    for size in around(&[4, 16, 32, 64]) {
        for [channels, filters, length] in [[size, 5, 12], [4, size, 12], [4, 5, size]] {
            conv(&mut rng, F32, &[3, 2 * channels, length], &[2 * filters, channels, 1]).check();
            conv(&mut rng, F32, &[2, channels, length], &[filters, channels, 3]).check();
        }
    }
}

#[test]
#[ignore = "slow on a software driver"]
fn depthwise_filters() {
    let mut rng = Rng::new(3);
    for size in [3, 5, 7] {
        for (stride, width, variant) in [(1, 12, "depthwise_vec4"), (1, 11, "depthwise"), (2, 12, "depthwise")] {
            for (dtype, height, multiplier) in [(F32, 17, 1), (F32, 1, 1), (F16, 8, 3)] {
                let trial = conv(&mut rng, dtype, &[2, 3, height, width], &[3 * multiplier, 1, size, size]);
                let taken = trial.attr("strides", vec![stride; 2]).attr("auto_pad", "SAME_UPPER").check();
                assert_eq!(taken, [Some(variant); 2]);
            }
        }
        for pads in [[0, 0, 0, 0], [4, size as i64 / 2, 0, size as i64 / 2], [1, 6, 2, 0]] {
            conv(&mut rng, F32, &[1, 2, 9, 8], &[2, 1, size, size]).attr("pads", pads.to_vec()).check();
        }
    }
}

#[test]
#[ignore = "slow on a software driver"]
fn depthwise_filters_of_nine() {
    let mut rng = Rng::new(8);
    for (dtype, height, width) in [(F32, 13, 16), (F16, 3, 4)] {
        let trial = conv(&mut rng, dtype, &[2, 3, height, width], &[6, 1, 9, 9]).attr("pads", vec![4i64; 4]);
        assert_eq!(trial.check(), [Some("depthwise_vec4"); 2]);
    }
}

#[test]
fn groups_of_few_filters() {
    let mut rng = Rng::new(9);
    for (round, length) in around(&[256]).enumerate() {
        let filters = [1, 4, 7][round];
        let trial = conv(&mut rng, FLOATS[round % 2], &[1, 540, length], &[540 * filters, 1, 2]);
        assert_eq!(trial.attr("pads", vec![1i64, 0]).check(), [Some("patch"); 2]);
    }
    let trial = conv(&mut rng, F32, &[3, 540, 19, 11], &[810, 2, 3, 2]).attr("pads", vec![2i64, 0, 1, 3]);
    assert_eq!(trial.attr("strides", vec![2i64, 1]).attr("dilations", vec![1i64, 2]).check(), [Some("patch"); 2]);
}

#[test]
fn matrices_at_any_geometry() {
    let mut rng = Rng::new(10);
    let Some(variant) = on_matrices("Conv", "cooperative") else { return };
    // The variant for 16 x 16 matrices takes only large products, so it gets more images.
    let work = if variant == "cooperative" { 1usize << 19 } else { 1 };
    for (round, filters) in around(&[32, 64, 96, 128]).enumerate() {
        let rank = 1 + round % 3;
        let mut list = |length: usize, low, high| -> Vec<i64> { (0..length).map(|_| rng.between(low, high)).collect() };
        let (strides, dilations, pads) = (list(rank, 1, 2), list(rank, 1, 2), list(2 * rank, 0, 1));
        let kernel: Vec<usize> = rng.shape(rank, 2).iter().map(|size| size + usize::from(rank < 3)).collect();
        let input: Vec<usize> = kernel.iter().map(|size| 2 * size + rng.below(5)).collect();
        let (groups, channels) = (1 + rng.below(2), rng.pick(&[7, 8, 9, 20, 33]));
        let reach = |i: usize| input[i] as i64 + pads[i] + pads[i + rank] - (kernel[i] as i64 - 1) * dilations[i] - 1;
        let each: usize = (0..rank).map(|i| kernel[i] * (reach(i) / strides[i] + 1) as usize).product();
        let x = [&[1 + work.div_ceil(each * channels * filters * groups), groups * channels], &input[..]].concat();
        let w = [&[groups * filters, channels], &kernel[..]].concat();
        let trial = conv(&mut rng, F16, &x, &w).attr("strides", strides).attr("dilations", dilations);
        assert_eq!(trial.attr("pads", pads).check_on_two_cores().0, Some(variant));
    }
}

#[test]
fn every_matrix_tile_with_ragged_edges() {
    let mut rng = Rng::new(11);
    if !can_take("Conv", "cooperative") {
        return;
    }
    let mut tiles = BTreeSet::new();
    for filters in around(&[64, 96, 128]) {
        for images in [1, 4, 9] {
            let (variant, tile) = conv(&mut rng, F16, &[images, 264, 8, 7], &[filters, 264, 1, 1]).check_on_two_cores();
            assert_eq!(variant, Some("cooperative_pointwise"));
            tiles.insert(tile);
            for height in [9, 10] {
                let trial = conv(&mut rng, F16, &[images, 67, height, 8], &[filters, 67, 2, 2]);
                assert_eq!(trial.check_on_two_cores().0, Some("cooperative"));
            }
        }
    }
    assert_eq!(tiles.len(), 4, "{tiles:?}");
    assert_eq!(conv(&mut rng, F16, &[1, 509, 7, 7], &[333, 509, 3, 3]).check()[0], Some("cooperative"));
    assert_eq!(conv(&mut rng, F16, &[3, 2064, 8], &[34, 1032, 1]).check()[0], Some("cooperative_pointwise"));
}

#[test]
fn small_pointwise_products() {
    let mut rng = Rng::new(12);
    for (round, filters) in around(&[16, 32]).enumerate() {
        let (groups, channels) = (1 + round % 2, 116 + 12 * round);
        let (x, w) = ([3, groups * channels, 4 + 4 * round], [groups * filters, channels, 1]);
        assert_eq!(conv(&mut rng, F32, &x, &w).check(), [Some("sliced"); 2]);
    }
    for (round, channels) in around(&[32, 256, 512]).enumerate() {
        let (groups, images) = (1 + round % 3, 1 + round % 8);
        let (x, w) = ([images, groups * channels, 1, 1], [groups * (1 + round), channels, 1, 1]);
        assert_eq!(conv(&mut rng, FLOATS[round % 2], &x, &w).check(), [Some("dot"); 2]);
    }
}

/// Filters of one tap and whole units of channels are read where they lie, and images in quads are too.
#[test]
fn matrices_skip_what_needs_no_packing() {
    let mut rng = Rng::new(13);
    let Some(variant) = on_matrices("Conv", "cooperative") else { return };
    for channels in around(&[72]) {
        let trial = conv(&mut rng, F16, &[5, 2 * channels, 7, 7], &[66, channels, 1, 1]);
        assert_eq!(trial.check_on_two_cores().0, Some(variant));
    }
    let variant = if variant == "cooperative" { "cooperative_pointwise" } else { variant };
    for (filters, pixels) in around(&[64, 128]).zip([4, 12, 60, 68, 132, 196]) {
        let trial = conv(&mut rng, F16, &[5, 136, pixels], &[filters, 136, 1]);
        assert_eq!(trial.check_on_two_cores().0, Some(variant));
    }
}

#[test]
fn long_sums_are_split() {
    let mut rng = Rng::new(4);
    for dtype in FLOATS {
        conv(&mut rng, dtype, &[2, 202, 5, 3], &[14, 101, 3, 3]).attr("pads", vec![1i64; 4]).check();
        conv(&mut rng, dtype, &[2, 1000, 2, 4], &[7, 1000, 1, 1]).check();
        conv(&mut rng, dtype, &[1, 1, 2100], &[1, 1, 2050]).check();
    }
}

#[test]
#[ignore = "slow on a software driver"]
fn every_tile_with_ragged_edges() {
    let mut rng = Rng::new(5);
    let mut taken = BTreeSet::new();
    let shapes: [(DType, &[usize], &[usize]); 4] = [
        (F32, &[6, 3, 76, 76], &[125, 3, 2, 2]),
        (F16, &[3, 2, 76, 76], &[61, 2, 3, 3]),
        (F32, &[2, 36, 92, 91], &[61, 36, 1, 1]),
        (F32, &[1, 9, 21, 21, 22], &[61, 9, 2, 2, 2]),
    ];
    for (dtype, x, w) in shapes {
        taken.extend(conv(&mut rng, dtype, x, w).check().into_iter().flatten());
    }
    assert!(["tiles_large", "tiles_medium", "tiles_small"].iter().all(|id| taken.contains(id)), "{taken:?}");
}

#[test]
fn empty_operands() {
    let mut rng = Rng::new(6);
    conv(&mut rng, F32, &[0, 2, 4], &[3, 2, 2]).check();
    conv(&mut rng, F32, &[1, 2, 4], &[0, 2, 2]).check();
    for filters in [1, 5] {
        conv(&mut rng, F32, &[1, 0, 4], &[filters, 0, 2]).check();
        conv(&mut rng, F32, &[1, 2, 0], &[filters, 2, 2]).attr("pads", vec![1i64, 2]).check();
    }
}

/// Each partial sum is past the largest f16, and the total is zero.
#[test]
fn halves_are_summed_in_f32() {
    for [filters, channels] in [[1, 1], [1, 2], [8, 2]] {
        let w = Array::from_fn(F16, &[filters, channels, 3, 3], |index| [300.0, 0.0, -300.0][index / 3 % 3]);
        let x = Array::from_fn(F16, &[1, channels, 4, 4], |_| 250.0);
        Trial::new("Conv").input("x", x).input("w", w).check();
    }
}

#[test]
fn bad_operands_are_refused() {
    let mut rng = Rng::new(7);
    let mut shaped =
        |x: &[usize], w: &[usize]| Trial::new("Conv").input("x", rng.array(F32, x)).input("w", rng.array(F32, w));
    let good = shaped(&[1, 4, 5], &[3, 4, 2]);
    let refused = [
        (shaped(&[1, 4], &[3, 4]), "rank 2"),
        (shaped(&[1, 4, 5], &[3, 4, 2, 2]), "rank 4"),
        (shaped(&[1, 4, 5], &[3, 2, 2]), "4 channels"),
        (shaped(&[1, 4, 5], &[3, 2, 2]).attr("group", 2), "3 filters"),
        (shaped(&[1, 4, 5], &[3, 4, 6]), "spans 6"),
        (shaped(&[1, 4, 5], &[3, 4, 0]), "size 0"),
        (good.clone().attr("group", 0), "group 0"),
        (good.clone().attr("kernel_shape", vec![3i64]), "kernel_shape"),
        (good.clone().attr("strides", vec![0i64]), "stride 0"),
        (good.clone().attr("dilations", vec![1i64, 1]), "2 dilations"),
        (good.clone().attr("pads", vec![1i64, -1]), "pad -1"),
        (good.clone().attr("pads", vec![1i64, 1]).attr("auto_pad", "VALID"), "auto_pad"),
        (good.clone().input("bias", Array::new(F32, &[2], [0, 0])), "bias"),
    ];
    for (trial, text) in refused {
        trial.fails(ErrorKind::Invalid, text);
    }
    shaped(&[1; 6], &[1; 6]).fails(ErrorKind::Unsupported, "4 spatial axes");
    good.attr("pads", vec![1i64 << 31, 0]).attr("strides", vec![1i64 << 30]).fails(ErrorKind::Unsupported, "2^30");
}
