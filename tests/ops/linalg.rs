//! MatMul and Gemm.

use std::collections::BTreeSet;

use opkiln::DType::{F16, F32, I32, I64, U32, U64};
use opkiln::conformance::Array;
use opkiln::{DType, ErrorKind};

use crate::harness::{FLOATS, Rng, Trial, around, can_take, on_matrices};

/// Small whole numbers. Their sums are exact in any order, so one wrong term shows.
pub fn whole(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Array {
    let values = rng.uniform(I32, shape, -4, 4);
    Array::from_fn(dtype, shape, move |index| values.at(index))
}

/// A trial on [`whole`] numbers, which only the last rounding to f16 can change.
pub fn exact(op: &str, dtype: DType) -> Trial {
    Trial::new(op).tolerance(0.0, if dtype == F16 { 1e-3 } else { 0.0 })
}

fn mat_mul(rng: &mut Rng, dtype: DType, a: &[usize], b: &[usize]) -> Trial {
    exact("MatMul", dtype).input("a", whole(rng, dtype, a)).input("b", whole(rng, dtype, b))
}

fn gemm(rng: &mut Rng, dtype: DType, [m, n, k]: [usize; 3], [trans_a, trans_b]: [bool; 2]) -> Trial {
    let c = rng.broadcasting_to(&[m, n]);
    exact("Gemm", dtype)
        .attr("transA", trans_a)
        .attr("transB", trans_b)
        .attr("alpha", 0.5)
        .attr("beta", -2.0)
        .input("a", whole(rng, dtype, &if trans_a { [k, m] } else { [m, k] }))
        .input("b", whole(rng, dtype, &if trans_b { [n, k] } else { [k, n] }))
        .input("c", whole(rng, dtype, &c))
}

#[test]
fn batches_broadcast_at_any_rank() {
    let mut rng = Rng::new(1);
    for round in 0..84 {
        let batch = rng.shape(round % 7, 2);
        let (m, n, k) = (rng.pick(&[1, 3, 19]), rng.pick(&[1, 4, 18]), rng.pick(&[1, 4, 7, 35, 36]));
        let mut operand = |matrix: [usize; 2]| match rng.below(6) {
            0 => vec![k],
            _ => [rng.broadcasting_to(&batch), matrix.to_vec()].concat(),
        };
        let (a, b) = (operand([m, k]), operand([k, n]));
        mat_mul(&mut rng, F32, &a, &b).check();
    }
}

#[test]
fn gemm_keeps_leading_axes_and_broadcasts_c() {
    let mut rng = Rng::new(2);
    for round in 0..64 {
        let (mut result, trans_a) = (rng.shape(round % 8, 3), rng.flip());
        let (n, k) = (rng.pick(&[1, 5, 24]), rng.pick(&[3, 8, 35, 40]));
        let mut a = [&result[..], &[k]].concat();
        if trans_a && !result.is_empty() {
            a.swap(result.len() - 1, result.len());
        }
        result.push(n);
        let (dtype, c) = (rng.pick(&[F32, F32, I32]), rng.broadcasting_to(&result));
        exact("Gemm", dtype)
            .attr("transA", trans_a)
            .input("a", whole(&mut rng, dtype, &a))
            .input("b", whole(&mut rng, dtype, &[k, n]))
            .input("c", whole(&mut rng, dtype, &c))
            .check();
    }
}

#[test]
fn sizes_around_every_boundary() {
    let mut rng = Rng::new(3);
    for size in around(&[4, 8, 16, 32, 64, 128]) {
        for sizes in [[size, 36, 40], [33, size, 40], [33, 40, size], [1, size, 40], [3, 40, size], [size, 1, size]] {
            let (dtype, transposes) = (rng.pick(&FLOATS), [rng.below(4) == 0, rng.flip()]);
            gemm(&mut rng, dtype, sizes, transposes).check();
        }
    }
}

#[test]
fn short_sums_are_direct_until_there_are_many() {
    let mut rng = Rng::new(13);
    for k in [0, 1, 3, 4, 15, 16, 17, 31, 32] {
        for [m, n] in [[5, 7], [128, 128], [129, 128], [2, 8196], [5500, 3]] {
            let (dtype, transposes) = (rng.pick(&FLOATS), [rng.below(4) == 0, rng.flip()]);
            let taken = gemm(&mut rng, dtype, [m, n, k], transposes).check();
            assert_eq!(taken.map(|id| id == Some("direct")), [m * n <= 16384; 2]);
        }
    }
}

#[test]
fn long_sums_are_split() {
    let mut rng = Rng::new(4);
    for sizes in [[1, 1, 70_001], [1, 1, 70_000], [5, 8, 20_000], [2, 64, 3001], [33, 36, 1000], [20, 35, 1531]] {
        for dtype in FLOATS {
            for trans_b in [false, true] {
                gemm(&mut rng, dtype, sizes, [false, trans_b]).check();
            }
        }
    }
    mat_mul(&mut rng, F32, &[2, 1, 20, 900], &[3, 900, 20]).check();
}

#[test]
fn teams_slice_the_sums_of_small_products() {
    let mut rng = Rng::new(16);
    for (m, (n, k)) in around(&[16, 32, 48]).zip([28, 32, 36].into_iter().cycle().zip((100..).step_by(28))) {
        for trans_b in [false, true] {
            let taken = gemm(&mut rng, F32, [m, n, k], [false, trans_b]).check();
            assert_eq!(taken.map(|id| id == Some("sliced")), [!trans_b; 2]);
        }
    }
    assert_eq!(gemm(&mut rng, F16, [17, 36, 260], [false; 2]).check()[1], Some("sliced"));
    assert_eq!(mat_mul(&mut rng, F32, &[2, 1, 19, 132], &[3, 132, 20]).check(), [Some("sliced"); 2]);
}

#[test]
#[ignore = "slow on a software driver"]
fn every_tile_with_ragged_edges() {
    let mut rng = Rng::new(5);
    let mut taken = BTreeSet::new();
    let products = [
        (F32, [253, 16_892, 20], false),
        (F32, [67, 33_789, 9], true),
        (F32, [61, 16_892, 36], true),
        (F16, [63, 16_893, 27], false),
        (F32, [701, 764, 100], true),
        (F16, [703, 765, 67], false),
        (F16, [125, 16_888, 40], true),
    ];
    for (dtype, sizes, trans_b) in products {
        taken.extend(gemm(&mut rng, dtype, sizes, [false, trans_b]).check().into_iter().flatten());
    }
    assert!(["tiles_large", "tiles_medium", "tiles_small"].iter().all(|id| taken.contains(id)), "{taken:?}");
}

#[test]
fn matrices_around_every_tile() {
    let mut rng = Rng::new(14);
    let Some(variant) = on_matrices("Gemm", "cooperative_small") else { return };
    for (round, size) in around(&[16, 32, 64, 96, 128]).enumerate() {
        // From a depth of 64, `sliced` takes so small a product if its columns lie in quads.
        let short = 40 + 8 * (round % 3);
        let k = if size % 4 == 0 { short } else { 40 + 8 * round };
        assert_eq!(gemm(&mut rng, F16, [size, 72, short], [false; 2]).check()[0], Some(variant));
        assert_eq!(gemm(&mut rng, F16, [33, size, k], [false, true]).check()[0], Some(variant));
    }
    assert_eq!(gemm(&mut rng, F16, [9, 136, 2056], [false; 2]).check()[0], Some(variant));
    // The 8 x 8 variant pads these itself.
    for (sizes, transposes) in [([65, 68, 67], [false; 2]), ([66, 65, 72], [true, true]), ([64, 67, 65], [false, true])]
    {
        gemm(&mut rng, F16, sizes, transposes).check();
    }
}

#[test]
fn every_matrix_tile_with_ragged_edges() {
    let mut rng = Rng::new(15);
    if !can_take("Gemm", "cooperative_large") {
        return;
    }
    let mut tiles = BTreeSet::new();
    for m in around(&[16, 64, 96, 128, 256]) {
        for (n, k, trans_b) in [(248, 136, false), (255, 104, true), (260, 72, true), (251, 139, false)] {
            tiles.insert(gemm(&mut rng, F16, [m, n, k], [false, trans_b]).check_on_two_cores());
        }
    }
    let tiles: BTreeSet<_> = tiles.iter().filter(|(id, _)| id.unwrap().starts_with("coop")).map(|own| &own.1).collect();
    assert_eq!(tiles.len(), 4, "{tiles:?}");
}

/// Too slow for a software device, which has no 16 x 16 matrices anyway.
#[test]
fn cooperative_matrices_with_ragged_edges() {
    let mut rng = Rng::new(6);
    let has_matrices = can_take("Gemm", "cooperative_small");
    let taken = gemm(&mut rng, F16, [17, 24, 40], [false; 2]).check()[0];
    assert_eq!(taken == Some("cooperative_small"), has_matrices, "{taken:?}");
    if !has_matrices {
        return;
    }
    let products = [
        ([1401, 1528, 72], [false, false], "cooperative_large"),
        ([1401, 1531, 72], [false, true], "cooperative_large"),
        ([130, 77, 2056], [false, true], "cooperative_small"),
        ([513, 517, 1027], [false, false], "cooperative_padded"),
        ([515, 516, 1025], [true, true], "cooperative_padded"),
    ];
    for (sizes, transposes, variant) in products {
        assert_eq!(gemm(&mut rng, F16, sizes, transposes).check()[0], Some(variant));
    }
    assert_eq!(mat_mul(&mut rng, F16, &[2, 1, 67, 56], &[3, 56, 40]).check()[0], Some("cooperative_small"));
    assert_eq!(mat_mul(&mut rng, F16, &[4, 1, 257, 259], &[4, 259, 261]).check()[0], Some("cooperative_padded"));
}

#[test]
fn more_workgroups_than_one_grid_axis_holds() {
    let mut rng = Rng::new(7);
    mat_mul(&mut rng, U32, &[65_540, 1], &[1, 64]).check();
}

#[test]
#[ignore = "slow on a software driver"]
fn more_tiles_than_one_grid_axis_holds() {
    let mut rng = Rng::new(12);
    // A device with cooperative matrices takes them for both of these.
    let few = mat_mul(&mut rng, F16, &[300, 17, 40], &[300, 40, 16]).check();
    assert_eq!(mat_mul(&mut rng, F16, &[257, 1, 17, 40], &[256, 40, 16]).check(), few);
}

#[test]
fn empty_operands() {
    let mut rng = Rng::new(8);
    for dtype in [F32, F16, I64] {
        for sizes in [[0, 3, 2], [3, 0, 2], [3, 4, 0], [1, 1, 0], [40, 36, 0], [40, 35, 0]] {
            gemm(&mut rng, dtype, sizes, [false; 2]).check();
        }
        mat_mul(&mut rng, dtype, &[0, 2, 3], &[1, 3, 4]).check();
        mat_mul(&mut rng, dtype, &[0], &[0]).check();
    }
}

#[test]
fn integers_wrap_and_scale_exactly() {
    let mut rng = Rng::new(9);
    for dtype in [I32, U32, I64, U64] {
        let operands = |op, rng: &mut Rng| {
            Trial::new(op).input("a", rng.array(dtype, &[2, 5, 7])).input("b", rng.array(dtype, &[7, 9]))
        };
        operands("MatMul", &mut rng).check();
        for (alpha, beta) in [(1.0, 1.0), (-3.0, 1000.0), (0.5, 0.0), (0.1, -0.35)] {
            let c = rng.array(dtype, &[9]);
            operands("Gemm", &mut rng).input("c", c).attr("alpha", alpha).attr("beta", beta).check();
        }
        operands("Gemm", &mut rng).attr("alpha", 1e-30).fails(ErrorKind::Unsupported, "fixed-point");
    }
}

#[test]
fn integer_sums_are_shared_by_any_number_of_lanes() {
    let mut rng = Rng::new(19);
    for k in [127, 128, 193, 700, 2100, 4097, 16385] {
        Trial::new("MatMul").input("a", rng.array(I32, &[3, k])).input("b", rng.array(I32, &[k, 5])).check();
    }
}

/// Each partial sum is past the largest f16, and the total is zero.
#[test]
fn halves_are_summed_in_f32() {
    for [m, n, k] in [[2, 3, 6], [1, 1, 40], [1, 8, 40], [2, 3, 38], [40, 40, 64], [40, 41, 62]] {
        let a = Array::from_fn(F16, &[m, k], move |index| if index % k < k / 2 { 300.0 } else { -300.0 });
        Trial::new("MatMul").input("a", a).input("b", Array::from_fn(F16, &[k, n], |_| 250.0)).check();
    }
}

#[test]
fn an_infinity_stays_in_its_row_and_column() {
    for dtype in FLOATS {
        for [m, n, k] in [[3, 5, 7], [3, 5, 39], [2, 8, 44], [35, 37, 35], [35, 40, 40]] {
            let last_is_infinite = |shape: [usize; 2]| {
                Array::from_fn(dtype, &shape, move |i| if i + 1 == shape[0] * shape[1] { f64::INFINITY } else { 1.0 })
            };
            Trial::new("MatMul").input("a", last_is_infinite([m, k])).input("b", last_is_infinite([k, n])).check();
        }
    }
}

#[test]
fn a_zero_beta_ignores_c() {
    let mut rng = Rng::new(10);
    let operands =
        Trial::new("Gemm").input("a", whole(&mut rng, F32, &[2, 3])).input("b", whole(&mut rng, F32, &[3, 2]));
    operands.input("c", Array::new(F32, &[], [f64::NAN])).attr("beta", 0.0).check();
}

#[test]
fn bad_operands_are_refused() {
    let mut rng = Rng::new(11);
    let mut refused = |op, a: &[usize], b: &[usize], c: &[usize], text| {
        let mut trial = Trial::new(op).input("a", rng.array(F32, a)).input("b", rng.array(F32, b));
        if op == "Gemm" {
            trial = trial.input("c", rng.array(F32, c));
        }
        trial.fails(ErrorKind::Invalid, text);
    };
    refused("MatMul", &[2, 3], &[4, 2], &[], "3 columns, and the right side 4 rows");
    refused("MatMul", &[], &[1], &[], "scalar");
    refused("MatMul", &[2, 1, 1], &[3, 1, 1], &[], "lengths 2 and 3");
    refused("Gemm", &[2, 3], &[4, 2], &[], "3 columns, and the right side 4 rows");
    refused("Gemm", &[], &[1, 1], &[], "scalar");
    refused("Gemm", &[2, 3], &[3], &[], "rank 1");
    refused("Gemm", &[2, 3], &[3, 4], &[2], "doesn't broadcast");
    refused("Gemm", &[3], &[3, 4], &[1, 4], "doesn't broadcast");
}
