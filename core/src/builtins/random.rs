//! What the random ops work out on the host.

use crate::eval::Eval;
use crate::fault;

/// The numbers `(first + i) × 2^scale`, for each `i` below `count`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RandomSteps {
    pub first: i64,
    pub count: i64,
    pub scale: i64,
}

/// A seed as a word of the generator's key. Both zeros are one seed, and so are all NaNs.
pub fn random_seed_bits(seed: f64) -> i64 {
    if seed.is_nan() { 0x7fc0_0000 } else { (seed as f32 + 0.0).to_bits().into() }
}

/// Even steps, each of which fits an `i32` and rounds down to an f16 or an f32 in `[low, high)`.
///
/// Where `low` is `high` there are none, and `first` is the dtype's nearest value.
pub fn random_steps(low: f64, high: f64, half: bool) -> Eval<RandomSteps> {
    if !(low as f32).is_finite() || !(high as f32).is_finite() {
        return Err(fault!("low and high must be finite"));
    }
    let (fraction_bits, least_exponent) = if half { (10, -24) } else { (23, -149) };
    let round = if low == high { f64::round_ties_even } else { f64::ceil };
    let [low, high] = [low, high].map(|bound| {
        let last_place = power_of_two((exponent(bound) - fraction_bits).max(least_exponent));
        round(bound / last_place) * last_place
    });
    let scale = exponent(low.abs().max(high.abs())).max(least_exponent) - 30;
    let [first, end] = [low, high].map(|bound| (bound / power_of_two(scale)).ceil() as i64);
    Ok(RandomSteps { first, count: end - first, scale })
}

fn exponent(x: f64) -> i64 {
    (x.abs().to_bits() >> 52) as i64 - 1023
}

fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(low: f64, high: f64, half: bool) -> (i64, i64, i64) {
        let RandomSteps { first, count, scale } = random_steps(low, high, half).unwrap();
        (first, count, scale)
    }

    #[test]
    fn steps_span_the_values_of_the_dtype() {
        assert_eq!(steps(0.0, 1.0, false), (0, 1 << 30, -30));
        assert_eq!(steps(-3.0, 2.0, true), (-3 << 29, 5 << 29, -29));
        assert_eq!(steps(2048.5, 2050.5, true), (2050 << 19, 2 << 19, -19));
        assert_eq!(steps(2048.5, 2049.5, true).1, 0);
        assert_eq!(steps(2048.5, 2048.5, true), (2048 << 19, 0, -19));
        assert_eq!(steps(0.0, 0.0, false), (0, 0, -179));
        assert_eq!(steps(f32::MIN.into(), f32::MAX.into(), false).1, (1 << 32) - 256);
        assert!(random_steps(0.0, f64::NAN, false).is_err() && random_steps(-1e300, 0.0, true).is_err());
    }

    #[test]
    fn equal_seeds_have_equal_bits() {
        assert_eq!([0.0, -0.0, 1.0].map(random_seed_bits), [0, 0, 0x3f80_0000]);
        assert_eq!(random_seed_bits(f64::NAN), random_seed_bits(-f64::NAN));
    }
}
