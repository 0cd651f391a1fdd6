//! Values that ops make from scalars.

use crate::DType;
use crate::eval::{Eval, Scalar};
use crate::fault;

/// A scalar as a kernel sees it.
pub fn layout_bits(scalar: Scalar) -> i64 {
    scalar.kernel_bits() as i64
}

/// Range's sequence, in integers. For a float, they count 2^`scale` times its least subnormal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RangeSteps {
    pub count: i64,
    pub start: i64,
    pub delta: i64,
    pub scale: i64,
}

/// The steps from `start` to `limit`.
pub fn layout_range(start: Scalar, limit: Scalar, delta: Scalar) -> Eval<RangeSteps> {
    if delta.float() == 0.0 {
        return Err(fault!("delta is 0"));
    }
    if let (Some(start), Some(limit), Some(delta)) = (start.integer(), limit.integer(), delta.integer()) {
        let count = (((limit - start) * delta.signum()).max(0) as u128).div_ceil(delta.unsigned_abs());
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        return Ok(RangeSteps { count, start: start as i64, delta: delta as i64, scale: 0 });
    }
    let least = if start.dtype == DType::F16 { -24 } else { -149 };
    let [start, limit, delta] = [start, limit, delta].map(Scalar::float);
    if ![start, limit, delta].iter().all(|x| x.is_finite()) {
        return Err(fault!("start, limit and delta must be finite"));
    }
    // The largest value takes 62 bits.
    let exponent = (start.abs().max(limit.abs()).to_bits() >> 52) as i64 - 1023;
    let scale = (exponent - 61 - least).max(0);
    let per_unit = f64::from_bits(((1023 - least - scale) as u64) << 52);
    let [start_units, delta_units] = [start, delta].map(|x| (x * per_unit).round() as i64);
    Ok(RangeSteps {
        count: ((limit - start) / delta).ceil().max(0.0) as i64,
        start: start_units,
        delta: delta_units,
        scale,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn float(value: f32) -> Scalar {
        Scalar { dtype: DType::F32, bits: value.to_bits().into() }
    }

    #[test]
    fn integers_span_their_whole_range() {
        let [start, limit, delta] =
            [i64::MAX, i64::MIN, i64::MIN].map(|x| Scalar { dtype: DType::I64, bits: x as u64 });
        assert_eq!(layout_range(start, limit, delta).unwrap().count, 2);
        assert_eq!(layout_range(limit, start, delta).unwrap().count, 0);
    }

    #[test]
    fn floats_become_fixed_point() {
        let [start, limit, delta] = [-1.0f32, 0.6, 0.25].map(float);
        let steps = RangeSteps { count: 7, start: -1 << 61, delta: 1 << 59, scale: 88 };
        assert_eq!(layout_range(start, limit, delta), Ok(steps));
        assert!(layout_range(start, float(f32::NAN), delta).is_err());
    }
}
