//! The `math` ops.

use std::f64::consts::PI;

use opkiln::DType;
use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, broadcast, common_shape, map, zip};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    if let Some(f) = function(&case.op) {
        return Some(vec![each(case, |a| a, f)]);
    }
    Some(vec![match case.op.as_str() {
        "Abs" => each(case, i128::abs, f64::abs),
        "Neg" => each(case, |a| -a, |a| -a),
        "Sign" => each(case, i128::signum, |a| if a == 0.0 { a } else { a.signum() }),
        "Add" => pairs(case, |a, b| a + b, |a, b| a + b),
        "Sub" => pairs(case, |a, b| a - b, |a, b| a - b),
        "Mul" => pairs(case, i128::wrapping_mul, |a, b| a * b),
        "Div" => pairs(case, |a, b| a.checked_div(b).unwrap_or(0), |a, b| a / b),
        "Mod" if case.flag("fmod", false) => pairs(case, |a, b| a.checked_rem(b).unwrap_or(0), |a, b| a % b),
        "Mod" => pairs(case, |a, b| if b == 0 { 0 } else { (a % b + b) % b }, floored_remainder),
        "Pow" => {
            let dtype = case.input("a").dtype();
            zip(&case.input("a"), &case.input("b"), dtype, move |a, b| power(a, b, dtype))
        }
        "Cast" => cast(case.input("a"), case.dtype("to")?),
        "CastLike" => cast(case.input("a"), case.input("like").dtype()),
        "Clip" => {
            let [min, max] = ["min", "max"].map(|port| case.optional(port).map(|bound| bound.at(0)));
            map(case.input("a"), case.input("a").dtype(), move |a| {
                let raised = min.map_or(a, |min| larger(a, min));
                max.map_or(raised, |max| smaller(raised, max))
            })
        }
        "Max" => fold(case, |values| values.into_iter().reduce(larger).unwrap()),
        "Min" => fold(case, |values| values.into_iter().reduce(smaller).unwrap()),
        "Sum" => fold(case, |values| values.iter().map(|x| x.float()).sum::<f64>().into()),
        "Mean" => fold(case, |values| (values.iter().map(|x| x.float()).sum::<f64>() / values.len() as f64).into()),
        _ => return None,
    }])
}

/// The real function that an op of floats alone stands for.
pub fn function(op: &str) -> Option<fn(f64) -> f64> {
    Some(match op {
        "Acos" => f64::acos,
        "Acosh" => f64::acosh,
        "Asin" => f64::asin,
        "Asinh" => f64::asinh,
        "Atan" => f64::atan,
        "Atanh" => f64::atanh,
        "Ceil" => f64::ceil,
        "Cos" => f64::cos,
        "Cosh" => f64::cosh,
        "Erf" => erf,
        "Exp" => f64::exp,
        "Expm1" => f64::exp_m1,
        "Floor" => f64::floor,
        "Log" => f64::ln,
        "Log1p" => f64::ln_1p,
        "Reciprocal" => f64::recip,
        "Round" => f64::round_ties_even,
        "Sin" => f64::sin,
        "Sinh" => f64::sinh,
        "Sqrt" => f64::sqrt,
        "Tan" => f64::tan,
        "Tanh" => f64::tanh,
        _ => return None,
    })
}

/// By the series of positive terms near zero, where it converges fast.
fn erf(x: f64) -> f64 {
    if x.abs() >= 2.0 {
        return (1.0 - erfc(x.abs())).copysign(x);
    }
    let series = (1..40).rev().fold(1.0, |rest, n| 1.0 + rest * 2.0 * x * x / f64::from(2 * n + 1));
    2.0 / PI.sqrt() * x * (-x * x).exp() * series
}

/// By Laplace's continued fraction far from zero, where 1 - erf would cancel.
pub fn erfc(x: f64) -> f64 {
    if x >= 2.0 {
        let fraction = (1..60).rev().fold(x, |rest, n| x + f64::from(n) / 2.0 / rest);
        return (-x * x).exp() / PI.sqrt() / fraction;
    }
    1.0 - erf(x)
}

fn each(case: &Case, int: fn(i128) -> i128, float: fn(f64) -> f64) -> Array {
    map(case.input("a"), case.input("a").dtype(), move |a| match a {
        Number::Int(a) => Number::Int(int(a)),
        Number::Float(a) => Number::Float(float(a)),
    })
}

fn pairs(case: &Case, int: fn(i128, i128) -> i128, float: fn(f64, f64) -> f64) -> Array {
    zip(&case.input("a"), &case.input("b"), case.input("a").dtype(), move |a, b| match a {
        Number::Int(a) => Number::Int(int(a, b.int())),
        Number::Float(a) => Number::Float(float(a, b.float())),
    })
}

fn fold(case: &Case, f: fn(Vec<Number>) -> Number) -> Array {
    let inputs = case.variadic("inputs");
    let shape = common_shape(inputs.iter().map(Array::shape));
    let inputs: Vec<Array> = inputs.iter().map(|input| broadcast(input, &shape)).collect();
    Array::from_fn(inputs[0].dtype(), &shape, move |index| f(inputs.iter().map(|input| input.at(index)).collect()))
}

fn floored_remainder(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

pub fn less(a: Number, b: Number) -> bool {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => a < b,
        _ => a.float() < b.float(),
    }
}

fn larger(a: Number, b: Number) -> Number {
    if less(a, b) || b.float().is_nan() { b } else { a }
}

fn smaller(a: Number, b: Number) -> Number {
    if less(b, a) || b.float().is_nan() { b } else { a }
}

fn power(base: Number, exponent: Number, dtype: DType) -> Number {
    let whole = exponent.float().fract() == 0.0 && exponent.int().unsigned_abs() < 1 << 64;
    let odd = whole && exponent.int() % 2 != 0;
    match base {
        Number::Float(base) if whole => {
            let size = base.abs().powf(exponent.float());
            Number::Float(if odd { size.copysign(base) } else { size })
        }
        Number::Float(base) => Number::Float(base.powf(exponent.float())),
        Number::Int(base) if whole && exponent.int() < 0 && base.abs() != 1 => Number::Int(0),
        Number::Int(base) if whole => Number::Int((0..64).rev().fold(1i128, |power, bit| {
            power.wrapping_mul(power).wrapping_mul(if exponent.int().abs() >> bit & 1 == 1 { base } else { 1 })
        })),
        Number::Int(base) if base >= 0 && exponent.float() == 0.5 => Number::Int(base.isqrt()),
        Number::Int(base) => whole_part((base as f64).powf(exponent.float()), dtype),
    }
}

/// ONNX leaves values out of range undefined: these are opkiln's documented results.
fn whole_part(x: f64, dtype: DType) -> Number {
    match dtype {
        DType::I64 => (x as i64).into(),
        DType::U64 => (x as u64).into(),
        DType::U32 => (x as u32).into(),
        _ if dtype.bits() < 8 && Number::from(x as i32).to(dtype) != Number::from(x as i32) => 0.into(),
        _ => (x as i32).into(),
    }
}

fn cast(input: Array, to: DType) -> Array {
    map(input, to, move |x| match x {
        Number::Float(x) if !to.is_float() && to != DType::Bool => whole_part(x, to),
        _ => x,
    })
}
