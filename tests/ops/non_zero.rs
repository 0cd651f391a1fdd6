//! NonZero.

use opkiln::DType::{self, Bool, F16, F32, I32, I64, U8, U32};
use opkiln::conformance::Array;

use crate::harness::{ALL, Rng, Trial, around};
use crate::layout::any_shape;

/// Of every 256 elements, about `kept` are random, and the rest are zeros.
fn sparse(rng: &mut Rng, dtype: DType, shape: &[usize], kept: i128) -> Array {
    let (values, dice) = (rng.array(dtype, shape), rng.array(U8, shape));
    Array::from_fn(dtype, shape, move |i| if dice.at(i).int() < kept { values.at(i) } else { 0.into() })
}

fn check(x: Array) -> &'static str {
    Trial::new("NonZero").input("x", x).check()[1].unwrap()
}

#[test]
fn any_rank_and_dtype() {
    let mut rng = Rng::new(1);
    for round in 0..99 {
        let (shape, kept) = (any_shape(&mut rng, round % 9), rng.pick(&[0, 30, 128, 256]));
        check(sparse(&mut rng, ALL[round % 11], &shape, kept));
    }
}

#[test]
fn around_runs_tiles_and_shares() {
    let mut rng = Rng::new(2);
    for size in around(&[1, 8, 128, 256, 2048, 8192, 10240]) {
        for (dtype, kept) in [(F16, 128), (F32, 256), (I64, 2), (Bool, 0)] {
            let variant = check(sparse(&mut rng, dtype, &[size], kept));
            assert_eq!(variant, if size <= 8192 { "alone" } else { "shared" });
        }
    }
}

#[test]
fn many_shares_of_several_tiles() {
    let size = 1031 * 2039;
    check(Array::from_fn(U32, &[1031, 2039], |i| i64::from(i * i % 1009 < 300 && i / 50_000 % 3 != 1)));
    check(Array::from_fn(Bool, &[size], move |i| i64::from(i == size - 1)));
}

#[test]
fn only_zeros_of_either_sign_are_zero() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    let inputs = [
        Array::new(F32, &[6], [-0.0, 0.0, nan, -infinity, 1e-45, -1e-45]),
        Array::new(F16, &[6], [-0.0, 0.0, nan, -infinity, 6e-8, -6e-8]),
        Array::new(I32, &[6], [0, 0, i32::MIN, 1 << 15, 1, -1]),
        Array::new(I64, &[6], [0, 0, i64::MIN, 1 << 31, 1 << 32, -1]),
    ];
    for x in inputs {
        for outputs in Trial::new("NonZero").input("x", x).outputs() {
            let values: Vec<_> = outputs.iter().flat_map(Array::iter).map(|n| n.int()).collect();
            assert_eq!(values, [2, 3, 4, 5, 0, 0, 4]);
        }
    }
}

#[test]
fn an_empty_input_may_have_long_axes() {
    check(Array::from_fn(F32, &[0, 1 << 33], |_| 1.0));
}
