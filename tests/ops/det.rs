//! Det.

use opkiln::DType::{self, F16, F32};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use crate::harness::{Rng, Trial, around};

fn det(x: Array) -> Trial {
    Trial::new("Det").input("x", x)
}

/// Each is near a shuffled identity, so it is well conditioned, but only with the right pivots.
fn shuffled(rng: &mut Rng, dtype: DType, count: usize, side: usize) -> Trial {
    let (noise, mut ones) = (rng.array(F32, &[count, side, side]), Vec::new());
    for _ in 0..count {
        let mut order = Vec::from_iter(0..side);
        order.sort_by_cached_key(|_| rng.below(1 << 20));
        ones.extend(order);
    }
    let value =
        move |i: usize| f64::from(ones[i / side] == i % side) + 0.2 * noise.at(i).float() / (side as f64).sqrt();
    det(Array::from_fn(dtype, &[count, side, side], value)).tolerance(0.0, if dtype == F16 { 1e-3 } else { 1e-5 })
}

#[test]
fn any_side_and_count() {
    let mut rng = Rng::new(1);
    for side in around(&[1, 4, 8, 16, 64]) {
        for (dtype, count) in [(F32, 3), (F16, 2), (F32, if side < 10 { 65 } else { 1 })] {
            let variants = shuffled(&mut rng, dtype, count, side).check();
            assert_eq!(variants, [Some(if side <= 4 { "small" } else { "steps" }); 2]);
        }
        shuffled(&mut rng, F32, 0, side).check();
    }
}

#[test]
fn only_the_whole_product_can_leave_the_range() {
    for side in [4, 6] {
        let diagonal = |values: [f64; 4]| {
            let value = move |i: usize| if i / side == i % side { *values.get(i / side).unwrap_or(&1.0) } else { 0.0 };
            det(Array::from_fn(F32, &[side, side], value)).tolerance(0.0, 1e-6)
        };
        for values in [[1e30, 1e30, -1e-30, 1e-30], [1e-30, 1e-30, 1e30, 1e30], [1e30, -1e30, 1.0, 1.0], [1e-30; 4]] {
            diagonal(values).check();
        }
    }
}

#[test]
fn equal_columns_give_zero_and_a_nan_gives_nan() {
    for side in [2, 3, 4, 7] {
        let twins = Array::from_fn(F32, &[side, side], move |i| {
            ((i / side * 7 + (i % side).max(1) * (i / side).pow(2)) as f64).cos()
        });
        let nans =
            Array::from_fn(
                F32,
                &[side * side, side, side],
                move |i| if i % (side * side + 1) == 0 { f64::NAN } else { 0.0 },
            );
        for (zeros, nans) in det(twins).outputs().into_iter().zip(det(nans).outputs()) {
            assert_eq!(zeros[0].at(0).float(), 0.0);
            assert!(nans[0].iter().all(|value| value.float().is_nan()));
        }
    }
}

#[test]
fn bad_input() {
    let mut rng = Rng::new(2);
    det(rng.array(F32, &[3])).fails(Invalid, "x has rank 1");
    det(rng.array(F32, &[2, 3, 4])).fails(Invalid, "x's matrices are 3 by 4");
}
