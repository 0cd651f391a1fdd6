//! MatMulNBits.

use std::collections::BTreeSet;

use opkiln::DType::{self, F16, F32, I32, U8};
use opkiln::ErrorKind::{Fault, Invalid, Unsupported};
use opkiln::conformance::Array;

use super::close;
use crate::harness::{FLOATS, Rng, Trial, around, on_matrices};

fn bare([k, n, bits, block_size]: [usize; 4]) -> Trial {
    let attrs = [("K", k), ("N", n), ("bits", bits), ("block_size", block_size)];
    attrs.into_iter().fold(Trial::new("MatMulNBits"), |trial, (name, value)| trial.attr(name, value as i64))
}

/// A product with the kind of zero points, and the bias, drawn at random.
fn product(rng: &mut Rng, dtype: DType, rows: &[usize], sizes: [usize; 4]) -> Trial {
    let kind = rng.below(3);
    product_with(rng, dtype, rows, sizes, [ZeroPoints::Packed, ZeroPoints::Floats, ZeroPoints::None][kind])
}

#[derive(Clone, Copy)]
enum ZeroPoints {
    Packed,
    Floats,
    None,
}

fn product_with(rng: &mut Rng, dtype: DType, rows: &[usize], sizes: [usize; 4], kind: ZeroPoints) -> Trial {
    let [k, n, bits, block_size] = sizes;
    let blocks = k.div_ceil(block_size);
    let per_column = |rng: &mut Rng, each| if rng.flip() { vec![n, each] } else { vec![n * each] };
    let (scales, zero_points) = (per_column(rng, blocks), per_column(rng, (blocks * bits).div_ceil(8)));
    let levels = f64::from(1 << bits);
    let mut trial = bare(sizes)
        .input("a", rng.array(dtype, &[rows, &[k]].concat()))
        .input("b", rng.array(U8, &[n, blocks, block_size * bits / 8]))
        .input("scales", rng.uniform(dtype, &scales, -0.5 / levels, 0.5 / levels));
    trial = match kind {
        ZeroPoints::Packed => trial.input("zero_points", rng.array(U8, &zero_points)),
        ZeroPoints::Floats => trial.input("float_zero_points", rng.uniform(dtype, &scales, 0.0, levels)),
        ZeroPoints::None => trial,
    };
    close(if rng.flip() { trial.input("bias", rng.array(dtype, &[n])) } else { trial }, dtype)
}

#[test]
fn few_rows_at_every_block_size() {
    let mut rng = Rng::new(1);
    for round in 0..144 {
        let (bits, block_size) = ([4, 8][round % 2], 16 << (round / 2 % 6));
        let k = rng.pick(&[1, 16, 32, block_size]) * (1 + rng.below(7));
        let (rows, n, dtype) =
            (rng.shape(round % 8, if round % 8 < 4 { 2 } else { 1 }), 1 + rng.below(20), rng.pick(&FLOATS));
        product(&mut rng, dtype, &rows, [k, n, bits, block_size]).check();
    }
}

#[test]
fn chunks_around_each_team_size() {
    let mut rng = Rng::new(2);
    for chunks in around(&[8, 32, 128]) {
        for k in [32 * chunks, 32 * chunks - 3] {
            product(&mut rng, FLOATS[chunks % 2], &[2], [k, 17, 4, 32]).check();
        }
    }
}

#[test]
fn columns_that_share_their_reads() {
    let mut rng = Rng::new(3);
    for (round, n) in around(&[1088]).chain([1025]).enumerate() {
        let bits = [4, 8][round / 2];
        let sizes = [[96, 32, 16, 528][round], n, bits, [64, 32, 128, 16][round]];
        assert_eq!(product(&mut rng, FLOATS[round % 2], &[4], sizes).check(), [Some("vector"); 2]);
    }
}

#[test]
fn rows_that_share_their_weights() {
    let mut rng = Rng::new(7);
    for (round, (m, n)) in [(3, 513), (4, 511), (5, 330), (12, 129)].into_iter().enumerate() {
        let sizes = [[96, 32, 288, 80][round], n, [4, 4, 4, 8][round], [64, 32, 32, 16][round]];
        let kind = [ZeroPoints::Packed, ZeroPoints::None][round / 2];
        let trial = product_with(&mut rng, FLOATS[round % 2], &[m], sizes, kind);
        assert_eq!(trial.check_on_two_cores().0, Some("vector_rows"));
    }
}

#[test]
fn matrices_around_every_tile() {
    let mut rng = Rng::new(8);
    let Some(variant) = on_matrices("MatMulNBits", "cooperative") else { return };
    let mut shapes: Vec<_> =
        around(&[32, 64]).zip(around(&[128, 64])).map(|(m, n)| (m, n, 8 * (m % 7 + n % 5))).collect();
    shapes.extend([(13, 70, 2056), (17, 3, 8)]);
    if variant == "cooperative" {
        shapes.extend(around(&[128, 256]).map(|m| (m, 254 + m % 3, 104 + 8 * (m % 4))));
    }
    let mut tiles = BTreeSet::new();
    for (m, n, k) in shapes {
        for bits in [4, 8] {
            let (block_size, kind) = (16 << rng.below(4), rng.pick(&[ZeroPoints::Packed, ZeroPoints::None]));
            let trial = product_with(&mut rng, F16, &[m], [k, n, bits, block_size], kind);
            // Only a device of many cores splits a sum.
            if k > 2048 {
                assert_eq!(trial.check()[0], Some(variant));
            } else {
                let (taken, tile) = trial.check_on_two_cores();
                assert_eq!(taken, Some(variant));
                tiles.insert(tile);
            }
        }
    }
    assert_eq!(tiles.len(), if variant == "cooperative" { 4 } else { 1 }, "{tiles:?}");
}

/// Neighbouring weights differ by one scale, which is lost if they are rounded to f16 before they are subtracted.
#[test]
fn weights_are_never_rounded_and_an_infinity_keeps_its_sign() {
    for (bits, bytes) in [(4, [0xef, 0xef]), (8, [0xff, 0xfe])] {
        let a = |i: usize| if i == 0 { f64::INFINITY } else { [1.0, -1.0][i % 2] * f64::from(i % 32 < 2) };
        bare([32, 64, bits, 32])
            .input("a", Array::from_fn(F16, &[16, 32], a))
            .input("b", Array::from_fn(U8, &[64, 1, 4 * bits], move |i| f64::from(bytes[i % 2])))
            .input("scales", Array::from_fn(F16, &[64, 1], |i| (1024 + 15 * i) as f64 / f64::from(1 << (10 + i % 12))))
            .check();
    }
}

#[test]
fn tiles_at_ragged_sizes() {
    let mut rng = Rng::new(4);
    let shapes = [(13, 6143, 15), (3009, 2, 97), (1535, 129, 1), (3072, 3, 64), (3073, 1, 17), (3010, 5, 48)];
    for (round, (m, n, k)) in shapes.into_iter().enumerate() {
        let sizes = [k, n, [4, 4, 8][round % 3], [16, 32][round / 3]];
        assert_eq!(product(&mut rng, FLOATS[round % 2], &[m], sizes).check()[1], Some("tiled"));
    }
}

#[test]
fn halves_are_summed_in_f32_and_weights_go_below_their_zero_point() {
    let constant = |dtype, shape: &[usize], value: f64| Array::from_fn(dtype, shape, move |_| value);
    // Each block's sum, -32 * 15 * 300, is past f16's range until it is scaled.
    let trial = bare([4096, 1, 4, 32])
        .input("a", constant(F16, &[1, 4096], 300.0))
        .input("b", constant(U8, &[1, 128, 16], 0.0))
        .input("scales", constant(F16, &[1, 128], 1.0 / 1024.0))
        .input("zero_points", constant(U8, &[1, 64], 255.0));
    assert!(trial.outputs().iter().all(|outputs| outputs[0].at(0).float() == -18000.0));
}

#[test]
fn empty_tensors() {
    let mut rng = Rng::new(5);
    for (m, k, n) in [(0, 32, 3), (2, 32, 0), (2, 0, 3), (3100, 0, 3)] {
        product(&mut rng, F32, &[m], [k, n, 4, 32]).check();
    }
}

#[test]
fn bad_input_is_refused() {
    let mut rng = Rng::new(6);
    let mut call = |sizes, [a, b, scales]: [&[usize]; 3]| {
        bare(sizes).input("a", rng.array(F32, a)).input("b", rng.array(U8, b)).input("scales", rng.array(F32, scales))
    };
    let shapes: [&[usize]; 3] = [&[2, 64], &[3, 2, 16], &[3, 2]];
    call([64, 3, 9, 32], shapes).fails(Invalid, "bits is 9");
    call([64, 3, 4, 24], shapes).fails(Invalid, "block_size is 24");
    call([64, 3, 4, 8], shapes).fails(Invalid, "block_size is 8");
    call([63, 3, 4, 32], shapes).fails(Invalid, "K, 63");
    call([64, 3, 8, 32], shapes).fails(Invalid, "[3, 2, 32]");
    call([64, 3, 4, 32], [&[], shapes[1], shapes[2]]).fails(Invalid, "K, 64");
    call([64, 3, 4, 32], [shapes[0], shapes[1], &[2, 3]]).fails(Invalid, "scales");
    call([64, 3, 3, 32], [shapes[0], &[3, 2, 12], shapes[2]]).fails(Unsupported, "bits is 3");
    let good = call([64, 3, 4, 32], shapes);
    good.clone().attr("weight_prepacked", 1i64).fails(Unsupported, "weight_prepacked");
    good.clone().attr("accuracy_level", 5i64).fails(Invalid, "is 5");
    good.clone().input("zero_points", rng.array(U8, &[3, 2])).fails(Invalid, "[3, 1]");
    good.clone().input("g_idx", rng.uniform(I32, &[63], 0, 1)).fails(Invalid, "g_idx must have the shape [64]");
    good.clone().input("g_idx", rng.uniform(I32, &[64], 2, 2)).fails(Fault, "no block");
    good.clone().input("bias", rng.array(F32, &[2])).fails(Invalid, "bias");
    let both = good.input("zero_points", rng.array(U8, &[3])).input("float_zero_points", rng.array(F32, &[6]));
    both.fails(Invalid, "exclude");
}
