//! GroupedMatMul.

use opkiln::DType::{self, F16, F32, I32, I64};
use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::Array;

use crate::harness::{FLOATS, Rng, Trial, around, on_matrices};

/// Weights are scaled to give results of about 1. They are transposed, and have a bias, at random.
fn grouped(rng: &mut Rng, dtype: DType, indices: Array, [groups, k, n]: [usize; 3]) -> Trial {
    let (bound, transposed) = ((k.max(1) as f64).sqrt().recip(), rng.pick(&[0, 0, 1, -2]));
    let shape = if transposed == 0 { [groups, k, n] } else { [groups, n, k] };
    let mut trial = Trial::new("GroupedMatMul").input("x", rng.array(dtype, &[indices.shape()[0], k]));
    if rng.flip() {
        trial = trial.input("bias", rng.array(dtype, &[groups, n]));
    }
    let trial = trial.input("weights", rng.uniform(dtype, &shape, -bound, bound)).input("group_indices", indices);
    trial.attr("transB", transposed).tolerance(1e-5, if dtype == F16 { 1e-3 } else { 1e-5 })
}

#[test]
fn few_picks_of_any_size() {
    let mut rng = Rng::new(1);
    for round in 0..60 {
        let (groups, k, n) = (4 + rng.below(3), rng.pick(&[0, 1, 4, 7, 36, 130]), rng.pick(&[0, 1, 4, 5, 68]));
        let (dtype, shape) = (rng.pick(&[I32, I64]), [rng.below(4), rng.pick(&[0, 1, 1, 2, 3])]);
        let indices = rng.uniform(dtype, &shape, 0, groups as i64 - 1);
        grouped(&mut rng, FLOATS[round % 2], indices, [groups, k, n]).check();
    }
    for k in [9000, 9001, 9004, 9008] {
        grouped(&mut rng, F32, Array::new(I32, &[1, 2], [1, 0]), [2, k, 4]).check();
    }
}

#[test]
fn groups_that_are_empty_or_around_a_tile() {
    let mut rng = Rng::new(2);
    let sizes: Vec<_> = [0, 1, 0].into_iter().chain(around(&[32, 64])).chain([128, 1]).collect();
    let mut picks: Vec<_> = sizes.iter().enumerate().flat_map(|(group, size)| vec![group; *size]).collect();
    picks.sort_by_cached_key(|_| rng.below(1 << 20));
    for (k, n) in around(&[16]).zip(around(&[64])).chain([(0, 3)]) {
        let indices = Array::new(I64, &[picks.len() / 2, 2], picks.clone());
        assert_eq!(grouped(&mut rng, F32, indices, [sizes.len(), k, n]).check(), [Some("tiles_thin"); 2]);
    }
    for (k, n) in [(8, 136), (72, 8), (136, 64)] {
        let indices = Array::new(I32, &[picks.len(), 1], picks.clone());
        let [variant, _] = grouped(&mut rng, F16, indices, [sizes.len(), k, n]).check();
        assert_eq!(variant, on_matrices("GroupedMatMul", "cooperative").or(Some("tiles_thin")));
    }
    for (k, n) in [(4, 132), (20, 68)] {
        let indices = rng.uniform(I32, &[65, 3], 0, 2);
        assert_eq!(grouped(&mut rng, F32, indices, [3, k, n]).check_on_two_cores().0, Some("tiles_medium"));
    }
}

#[test]
fn many_picks_are_sorted_in_spans_and_many_groups_not_at_all() {
    let mut rng = Rng::new(3);
    for (picks, groups, sorts) in [(4097, 3, true), (8192, 1, true), (3072, 1024, true), (3075, 1025, false)] {
        let indices = rng.uniform(I64, &[picks, 1], 0, groups as i64 - 1);
        let [_, variant] = grouped(&mut rng, F32, indices, [groups, 2, 3]).check();
        assert_eq!(variant == Some("tiles_thin"), sorts);
    }
}

#[test]
fn bad_arguments_are_named() {
    let mut rng = Rng::new(4);
    for (picks, dtype, bad) in [(1, I32, -1i64), (1, I64, 1 << 32), (40, I64, -1), (40, I32, 2)] {
        let indices = Array::from_fn(dtype, &[picks, 1], move |i| if i == picks / 2 { bad } else { 1 });
        grouped(&mut rng, F32, indices, [2, 3, 3]).fails(Fault, &bad.to_string());
    }
    let call = |x: &[usize], weights: &[usize], indices: &[usize]| {
        let trial = Trial::new("GroupedMatMul").input("x", Array::random(F32, x, 1));
        trial
            .input("weights", Array::random(F32, weights, 2))
            .input("group_indices", Array::from_fn(I64, indices, |_| 0))
    };
    call(&[2, 3], &[3, 4], &[2, 1]).fails(Invalid, "must have ranks 2, 3 and 2");
    call(&[2, 3], &[1, 4, 3], &[2, 1]).fails(Invalid, "a token has 3 elements, and the weights take 4");
    call(&[2, 3], &[1, 3, 4], &[3, 1]).fails(Invalid, "2 tokens, and indices for 3");
    call(&[2, 3], &[0, 3, 4], &[2, 1]).fails(Invalid, "no group to select");
    call(&[2, 3], &[1, 3, 4], &[2, 1]).input("bias", rng.array(F32, &[4])).fails(Invalid, "must have [1, 4]");
}
