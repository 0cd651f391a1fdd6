//! Arithmetic on a model's host values, which the compiler folds with and generated code calls.
//!
//! Every integer and bool is an `i64`, and every float an `f64`. A result is brought back to its dtype by [`wrap`]
//! or a rounding. Edge cases give what the ops give on the GPU.

pub mod encoding;
pub mod float;

use crate::eval::{self, Scalar};
use crate::{Class, DType};

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty),*) -> $result:ty = $value:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name($($arg: $type),*) -> $result {
            $value
        }
    )*};
}

functions! {
    add(a: i64, b: i64) -> i64 = a.wrapping_add(b);
    sub(a: i64, b: i64) -> i64 = a.wrapping_sub(b);
    mul(a: i64, b: i64) -> i64 = a.wrapping_mul(b);
    /// Rounds toward zero.
    div(a: i64, b: i64) -> i64 = if b == 0 { 0 } else { a.wrapping_div(b) };
    /// With the dividend's sign.
    rem(a: i64, b: i64) -> i64 = a.checked_rem(b).unwrap_or(0);
    /// With the divisor's sign.
    modulo(a: i64, b: i64) -> i64 = eval::rem(a, b).unwrap_or(0);
    min(a: i64, b: i64) -> i64 = a.min(b);
    max(a: i64, b: i64) -> i64 = a.max(b);
    abs(a: i64) -> i64 = a.wrapping_abs();
    sign(a: i64) -> i64 = a.signum();
    equal(a: i64, b: i64) -> i64 = (a == b).into();
    less(a: i64, b: i64) -> i64 = (a < b).into();
    less_or_equal(a: i64, b: i64) -> i64 = (a <= b).into();
    and(a: i64, b: i64) -> i64 = a & b;
    or(a: i64, b: i64) -> i64 = a | b;
    xor(a: i64, b: i64) -> i64 = a ^ b;
    select(condition: i64, a: i64, b: i64) -> i64 = if condition != 0 { a } else { b };
    /// To a signed or an unsigned integer of some bits.
    wrap(a: i64, bits: i64, is_signed: i64) -> i64 = {
        let high = a << (64 - bits);
        if is_signed != 0 { high >> (64 - bits) } else { (high as u64 >> (64 - bits)) as i64 }
    };

    float_add(a: f64, b: f64) -> f64 = a + b;
    float_sub(a: f64, b: f64) -> f64 = a - b;
    float_mul(a: f64, b: f64) -> f64 = a * b;
    float_div(a: f64, b: f64) -> f64 = a / b;
    float_rem(a: f64, b: f64) -> f64 = a % b;
    float_min(a: f64, b: f64) -> f64 = if a < b || a.is_nan() { a } else { b };
    float_max(a: f64, b: f64) -> f64 = if a > b || a.is_nan() { a } else { b };
    float_abs(a: f64) -> f64 = a.abs();
    float_neg(a: f64) -> f64 = -a;
    float_sign(a: f64) -> f64 = if a == 0.0 { 0.0 } else { a.signum() };
    float_equal(a: f64, b: f64) -> i64 = (a == b).into();
    float_less(a: f64, b: f64) -> i64 = (a < b).into();
    float_less_or_equal(a: f64, b: f64) -> i64 = (a <= b).into();
    float_select(condition: i64, a: f64, b: f64) -> f64 = if condition != 0 { a } else { b };
    pow(a: f64, b: f64) -> f64 = a.powf(b);
    sqrt(a: f64) -> f64 = a.sqrt();
    exp(a: f64) -> f64 = a.exp();
    log(a: f64) -> f64 = a.ln();
    sin(a: f64) -> f64 = a.sin();
    cos(a: f64) -> f64 = a.cos();
    floor(a: f64) -> f64 = a.floor();
    ceil(a: f64) -> f64 = a.ceil();
    round(a: f64) -> f64 = a.round_ties_even();

    to_f64(a: i64) -> f64 = a as f64;
    /// Through an `f64` it would round twice.
    to_f32(a: i64) -> f64 = (a as f32).into();
    /// Drops the fraction, and saturates at 64 bits. NaN gives 0.
    to_int(a: f64) -> i64 = a as i64;
    round_to_f32(a: f64) -> f64 = (a as f32).into();
    round_to_f16(a: f64) -> f64 = float_scalar(DType::F16, a).float();
    round_to_bf16(a: f64) -> f64 = float_scalar(DType::BF16, a).float();
}

/// An integer as an element of a dtype that holds it.
pub fn int_scalar(dtype: DType, value: i64) -> Scalar {
    match dtype.class() {
        Class::Float => float_scalar(dtype, value as f64),
        _ => Scalar { dtype, bits: wrap(value, dtype.stored_bits().into(), 0) as u64 },
    }
}

/// A float as an element of a float dtype.
pub fn float_scalar(dtype: DType, value: f64) -> Scalar {
    let bits = if dtype == DType::F32 { (value as f32).to_bits() } else { float::Format::of(dtype).code(value) };
    Scalar { dtype, bits: bits.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_and_never_panic() {
        assert_eq!([wrap(200, 8, 1), wrap(-1, 16, 0), wrap(-5, 64, 1)], [-56, 65535, -5]);
        assert_eq!(
            [div(i64::MIN, -1), div(1, 0), rem(i64::MIN, -1), modulo(-7, 2), rem(-7, 2)],
            [i64::MIN, 0, 0, 1, -1]
        );
        assert_eq!(int_scalar(DType::I8, -3).integer(), Some(-3));
    }
}
