//! bfloat16 and the dtypes of 2 to 8 bits, which ops take through wider copies.

use opkiln::DType::{self, *};
use opkiln::conformance::{Array, Case};
use opkiln::dynamic;

use crate::cases::{case_file, is_wanted};
use crate::harness::{ALL, RUNNERS, Rng, Trial, around};

const SMALL: [DType; 10] = [BF16, I4, U4, I2, U2, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F4E2M1];

fn converted(array: &Array, dtype: DType) -> Array {
    Array::new(dtype, array.shape(), array.iter())
}

fn same(a: &Array, b: &Array) -> bool {
    let equal = |(a, b): (f64, f64)| a == b || (a.is_nan() && b.is_nan());
    (a.dtype(), a.shape()) == (b.dtype(), b.shape())
        && a.iter().zip(b.iter()).all(|(a, b)| equal((a.float(), b.float())))
}

#[test]
fn casts_between_any_two_round_once() {
    let mut rng = Rng::new(1);
    for small in SMALL {
        for other in ALL.into_iter().chain(SMALL) {
            for (from, to) in [(small, other), (other, small)] {
                let (length, scale) = (rng.pick(&[1, 3, 61, 203]), rng.pick(&[0.01, 3.0, 300.0]));
                let x = match from.is_float() {
                    true => Array::normal(from, &[length], rng.seed(), 0.0, scale),
                    false => rng.array(from, &[length]),
                };
                Trial::new("Cast").attr("to", to).attr("saturate", 0).input("a", x).check();
            }
        }
    }
    for length in around(&[1, 1024, 8192]) {
        Trial::new("Cast").attr("to", I4).input("a", rng.array(I32, &[length])).check();
        Trial::new("Cast").attr("to", F32).input("a", rng.array(BF16, &[length])).check();
    }
}

#[test]
fn a_float8_saturates_unless_told_not_to() {
    let x = Array::new(F32, &[4], [464.0, 465.0, -1e9, f64::INFINITY]);
    let cast = |to, saturate: i64| Trial::new("Cast").attr("to", to).attr("saturate", saturate).input("a", x.clone());
    for (to, saturate, expected) in [
        (F8E4M3Fn, 1, [448.0, 448.0, -448.0, 448.0]),
        (F8E4M3Fn, 0, [448.0, f64::NAN, f64::NAN, f64::NAN]),
        (F8E5M2, 1, [448.0, 448.0, -57344.0, 57344.0]),
        (F8E5M2, 0, [448.0, 448.0, f64::NEG_INFINITY, f64::INFINITY]),
        (F4E2M1, 0, [6.0, 6.0, -6.0, 6.0]),
    ] {
        let expected = Array::new(to, &[4], expected);
        assert!(cast(to, saturate).outputs().iter().all(|got| same(&got[0], &expected)), "{to} {saturate}");
    }
}

#[test]
fn a_float_past_a_few_bits_is_zero() {
    let x = Array::new(F32, &[5], [-9.0, -8.5, 7.9, 8.0, 1e20]);
    let [got, _] = Trial::new("Cast").attr("to", I4).input("a", x).outputs();
    assert!(same(&got[0], &Array::new(I4, &[5], [0, -8, 7, 0, 0])));
}

#[test]
fn ops_that_move_data_take_them_at_any_offset() {
    let mut rng = Rng::new(2);
    for dtype in SMALL {
        let x = rng.array(dtype, &[3, 5, 7]);
        Trial::new("Transpose").input("input", x.clone()).check();
        Trial::new("Reshape").input("input", x.clone()).ints("shape", &[-1, 3]).check();
        Trial::new("Concat")
            .attr("axis", 2)
            .input("inputs", x.clone())
            .input("inputs", rng.array(dtype, &[3, 5, 1]))
            .check();
        Trial::new("Gather").attr("axis", 1).input("data", x).input("indices", rng.uniform(I64, &[4], -5, 4)).check();
    }
}

#[test]
fn integers_of_a_few_bits_are_quantised_to_their_own_range() {
    let mut rng = Rng::new(3);
    for dtype in [I4, U4, I2, U2] {
        let (scale, zero) = (rng.uniform(F32, &[5, 3], 0.1, 0.5), rng.array(dtype, &[5, 3]));
        for (op, x) in [("QuantizeLinear", F32), ("DequantizeLinear", dtype)] {
            let trial = Trial::new(op).attr("block_size", 8).input("x", rng.array(x, &[5, 21]));
            trial.input("scale", scale.clone()).input("zero_point", zero.clone()).check();
        }
    }
}

/// The first case of each op that has f32 in and out, and takes bfloat16 for all its f32 inputs.
#[test]
fn bfloat16_gives_what_f32_does_rounded_once() {
    let (runner, mut checked) = (&RUNNERS[0], Vec::new());
    for op in dynamic::ops().iter().filter(|op| is_wanted(op) && !["BitCast", "QuantizeLinear"].contains(&op.name())) {
        for case in Case::read_file(case_file(op)).unwrap() {
            let [narrow, wide] = [BF16, F32].map(|dtype| {
                let mut case = case.clone();
                let singles = case.inputs.iter_mut().filter(|(_, array)| array.dtype() == F32);
                singles.for_each(|(_, array)| *array = converted(&converted(array, BF16), dtype));
                case
            });
            let got = runner.outputs(&narrow).ok().filter(|got| got.iter().any(|array| array.dtype() == BF16));
            let Some(got) = got else { continue };
            for (got, wide) in got.iter().zip(runner.outputs(&wide).unwrap()) {
                assert!(same(got, &converted(&wide, got.dtype())), "{op:?} {}", case.name);
            }
            checked.push(op.label());
            break;
        }
    }
    for name in ["Add", "Attention", "Conv", "Gelu", "Gemm", "LayerNormalization", "LSTM", "MatMul", "Softmax", "Split"]
    {
        assert_eq!(checked.contains(&name), runner.op(name).is_some_and(is_wanted), "{name}");
    }
}
