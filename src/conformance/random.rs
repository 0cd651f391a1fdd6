//! Seeded arrays. Each element is a hash of the seed and its index, so none depends on another.

use super::{Array, Number};
use crate::DType;

/// SplitMix64's output function.
fn mix(seed: u64, index: usize) -> u64 {
    let scramble = |mut x: u64| {
        x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    scramble(scramble(seed).wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

impl Array {
    /// Roughly normal values: each is the sum of four uniform ones.
    pub fn normal(dtype: DType, shape: &[usize], seed: u64, mean: f64, deviation: f64) -> Self {
        Self::from_fn(dtype, shape, move |index| {
            let bits = mix(seed, index);
            let sum = (bits & 0xffff) + ((bits >> 16) & 0xffff) + ((bits >> 32) & 0xffff) + (bits >> 48);
            mean + deviation * (sum as f64 / 65535.0 - 2.0) * 1.732_050_807_568_877_2
        })
    }

    /// Uniform values from `low` to `high`. For an integer dtype, both ends are included.
    pub fn uniform(dtype: DType, shape: &[usize], seed: u64, low: impl Into<Number>, high: impl Into<Number>) -> Self {
        let (low, high) = (low.into(), high.into());
        let count = high.int().saturating_sub(low.int()).saturating_add(1).max(1);
        Self::from_fn(dtype, shape, move |index| {
            let bits = mix(seed, index);
            if dtype.is_float() {
                Number::Float(low.float() + (high.float() - low.float()) * (bits as f64 / u64::MAX as f64))
            } else {
                Number::Int(low.int().saturating_add(i128::from(bits) % count))
            }
        })
    }

    /// Standard normal floats, or integers from the dtype's whole range.
    pub fn random(dtype: DType, shape: &[usize], seed: u64) -> Self {
        match dtype {
            _ if dtype.is_float() => Self::normal(dtype, shape, seed, 0.0, 1.0),
            DType::Bool | DType::PackedBool => Self::uniform(dtype, shape, seed, 0, 1),
            _ => Self::from_fn(dtype, shape, move |index| mix(seed, index)),
        }
    }

    /// A shuffle of `0..n`.
    pub fn permutation(dtype: DType, shape: &[usize], seed: u64) -> Self {
        let mut order: Vec<usize> = (0..shape.iter().product()).collect();
        order.sort_by_cached_key(|&index| mix(seed, index));
        Self::new(dtype, shape, order)
    }
}
