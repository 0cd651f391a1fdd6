//! Measures each float function against `f64`. `--nocapture` prints the table in docs/ops/elementwise.md.

use opkiln::DType::{self, F16, F32, U32};
use opkiln::conformance::{Array, Number};
use opkiln::f16;

use super::edges;
use crate::harness::{Rng, Trial};

/// Below this, an f32 error counts in absolute terms: a step on the way may have been flushed to zero.
const SMALLEST: f64 = 1e-36;

/// The error of `got`, in steps of `dtype` at the true value.
fn ulps(dtype: DType, got: f64, want: f64) -> f64 {
    let rounded = Number::from(want).to(dtype).float();
    if !got.is_finite() || !rounded.is_finite() {
        return if got == rounded || (got.is_nan() && want.is_nan()) { 0.0 } else { f64::INFINITY };
    }
    let exponent = want.abs().log2().floor();
    let step = match dtype {
        F16 => (exponent.max(-14.0) - 10.0).exp2(),
        _ if want.abs() < SMALLEST => SMALLEST,
        _ => (exponent - 23.0).exp2(),
    };
    (got - want).abs() / step
}

/// Floats of every size and sign, dense where functions bend, and next to 1 and to multiples of pi/2.
pub fn sweep(seed: u64) -> Array {
    let mut rng = Rng::new(seed);
    let mut values: Vec<f64> = edges(F32).iter().map(Number::float).collect();
    values.extend(rng.array(U32, &[16384]).iter().map(|bits| f64::from(f32::from_bits(bits.int() as u32))));
    for size in [1.0, 4.0, 16.0, 100.0, 7000.0] {
        values.extend(rng.uniform(F32, &[8192], -size, size).iter().map(Number::float));
    }
    values.extend((-512..512).flat_map(|step| [1.0, -1.0].map(|one| one + f64::from(step) * 2f64.powi(-24))));
    values.extend((1..6000).map(|k| f64::from(k) * std::f64::consts::FRAC_PI_2));
    values.truncate(values.len() / 4 * 4);
    Array::new(F32, &[values.len()], values)
}

/// Every f16.
pub fn halves() -> Array {
    Array::from_fn(F16, &[65536], |bits| f16::from_bits(bits as u16).to_f64())
}

/// The worst error of `trial` in either mode, and the index where it is.
fn worst(trial: &Trial, want: &[f64]) -> (f64, usize) {
    let outputs = trial.outputs();
    let errors = outputs.iter().flat_map(|outputs| {
        let got = &outputs[0];
        want.iter().enumerate().map(|(i, &want)| (ulps(got.dtype(), got.at(i).float(), want), i))
    });
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

/// Prints the worst errors of a unary op, and describes those past `bound` (f32) or about half a step (f16).
pub fn measure(name: &str, trial: &Trial, f: &dyn Fn(f64) -> f64, bound: f64) -> Vec<String> {
    let mut failures = Vec::new();
    let errors = [(sweep(1), bound), (halves(), 0.51)].map(|(input, bound)| {
        let want: Vec<f64> = input.iter().map(|x| f(x.float())).collect();
        let (error, at) = worst(&trial.clone().input("a", input.clone()), &want);
        if error > bound {
            failures.push(format!("{name}({}) in {} is off by {error} ulp", input.at(at), input.dtype()));
        }
        error
    });
    println!("| {name} | {:.2} | {:.3} | {bound} |", errors[0], errors[1]);
    failures
}

#[test]
fn functions_stay_within_their_bounds() {
    let bounds: [(f64, &[&str]); 4] = [
        (0.5, &["Reciprocal", "Sqrt"]),
        (2.0, &["Exp", "Expm1", "Log", "Log1p", "Acos", "Cosh"]),
        (3.0, &["Sin", "Cos", "Asin", "Atan", "Sinh", "Tanh", "Erf"]),
        (5.0, &["Tan", "Asinh", "Acosh", "Atanh"]),
    ];
    let mut failures = Vec::new();
    for (bound, ops) in bounds {
        for op in ops {
            failures.extend(measure(op, &Trial::new(op), &reference::math::function(op).unwrap(), bound));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn pow_and_div_stay_within_their_bounds() {
    for (op, dtype, bound) in [("Pow", F32, 4.0), ("Pow", F16, 0.51), ("Div", F32, 0.5), ("Div", F16, 0.501)] {
        let a = if dtype == F32 { sweep(2) } else { halves() };
        // Exponents that take each base anywhere in the dtype's range, and a little past it.
        let range = if dtype == F32 { 140.0 } else { 20.0 };
        let reach = Rng::new(3).uniform(F32, a.shape(), -range, range);
        let b = (0..a.len()).map(|i| match (op, a.at(i).float()) {
            ("Pow", base) if base < 0.0 => (reach.at(i).float() / (-base).log2()).round(),
            ("Pow", base) => reach.at(i).float() / base.log2(),
            _ => a.at(i * 7919 % a.len()).float(),
        });
        let b = Array::new(dtype, a.shape(), b);
        let f = if op == "Pow" { f64::powf } else { |a, b| a / b };
        let want: Vec<f64> = a.iter().zip(b.iter()).map(|(a, b)| f(a.float(), b.float())).collect();
        let (error, at) = worst(&Trial::new(op).input("a", a.clone()).input("b", b.clone()), &want);
        println!("| {op} in {dtype} | {error:.3} | {bound} |");
        assert!(error <= bound, "{op}({}, {}) in {dtype} is off by {error} ulp", a.at(at), b.at(at));
    }
}
