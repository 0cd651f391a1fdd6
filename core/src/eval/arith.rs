//! Integer arithmetic that fails where Rust's would wrap or panic.

use super::Eval;
use crate::fault;

pub fn add(a: i64, b: i64) -> Eval<i64> {
    a.checked_add(b).ok_or(fault!("{} + {} overflows", a, b))
}

pub fn sub(a: i64, b: i64) -> Eval<i64> {
    a.checked_sub(b).ok_or(fault!("{} - {} overflows", a, b))
}

pub fn mul(a: i64, b: i64) -> Eval<i64> {
    a.checked_mul(b).ok_or(fault!("{} * {} overflows", a, b))
}

pub fn abs(a: i64) -> Eval<i64> {
    a.checked_abs().ok_or(fault!("abs({}) overflows", a))
}

pub fn pow(a: i64, b: i64) -> Eval<i64> {
    // Every elementwise call makes its masks so.
    if let (2, 0..63) = (a, b) {
        return Ok(1 << b);
    }
    let power = u32::try_from(b).ok().and_then(|b| a.checked_pow(b));
    power.ok_or(fault!("pow({}, {}) is not a 64-bit integer", a, b))
}

/// The quotient, rounded down.
pub fn floor_div(a: i64, b: i64) -> Eval<i64> {
    let quotient = a.checked_div(b).ok_or(fault!("can't divide {} by {}", a, b))?;
    Ok(quotient - i64::from(a % b != 0 && (a < 0) != (b < 0)))
}

/// The quotient, rounded up.
pub fn ceil_div(a: i64, b: i64) -> Eval<i64> {
    Ok(floor_div(a, b)? + i64::from(a % b != 0))
}

/// [`ceil_div`] where `b` is positive, so that it can't fail.
#[inline]
pub fn ceil_div_positive(a: i64, b: i64) -> i64 {
    a.div_euclid(b) + i64::from(a % b != 0)
}

/// The product of some of a tensor's dims. No tensor exists for which that overflows.
pub fn elements(dims: &[i64]) -> i64 {
    dims.iter().product()
}

/// The remainder, with the divisor's sign.
pub fn rem(a: i64, b: i64) -> Eval<i64> {
    Ok(a.wrapping_sub(floor_div(a, b)?.wrapping_mul(b)))
}

/// True division.
pub fn div(a: f64, b: f64) -> Eval<f64> {
    if b == 0.0 { Err(fault!("can't divide {} by 0", a as i64)) } else { Ok(a / b) }
}

/// The least `n >= 0` with `2^n >= a`.
pub fn log2_ceil(a: i64) -> i64 {
    (a.max(1) as u64).next_power_of_two().trailing_zeros().into()
}

/// The least power of two that is at least `a`.
pub fn pow2_ceil(a: i64) -> Eval<i64> {
    pow(2, log2_ceil(a))
}

/// The nearest float.
#[inline]
pub fn float(a: i64) -> f64 {
    a as f64
}

/// `a` as an integer, if it is one.
pub fn whole(a: f64) -> Eval<i64> {
    if a.fract() == 0.0 && a.abs() < 2f64.powi(63) {
        Ok(a as i64)
    } else {
        Err(fault!("a number near {} is not a whole 64-bit one", a as i64))
    }
}

/// `list[index]`, where a negative index counts from the end.
pub fn at<T: Copy>(list: &[T], index: i64) -> Eval<T> {
    let len = list.len() as i64;
    let position = usize::try_from(if index < 0 { index + len } else { index }).ok();
    let item = position.and_then(|position| list.get(position));
    item.copied().ok_or(fault!("index {} is outside a list of {}", index, len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_rounds_as_jinja_does() {
        for (a, b, floor, ceil, remainder) in
            [(7, 2, 3, 4, 1), (-7, 2, -4, -3, 1), (7, -2, -4, -3, -1), (-6, -2, 3, 3, 0)]
        {
            assert_eq!((floor_div(a, b), ceil_div(a, b), rem(a, b)), (Ok(floor), Ok(ceil), Ok(remainder)));
        }
    }

    #[test]
    fn faults_hold_their_values() {
        assert_eq!(ceil_div(5, 0).unwrap_err().to_string(), "can't divide 5 by 0");
        assert!(rem(i64::MIN, -1).is_err() && mul(i64::MAX, 2).is_err() && pow2_ceil(i64::MAX).is_err());
        assert!(whole(1.75).is_err() && whole(f64::NAN).is_err() && whole(1e19).is_err());
    }
}
