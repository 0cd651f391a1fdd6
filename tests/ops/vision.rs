//! The `vision` ops, but for Conv and the global pools.

mod affine_grid;
mod conv_transpose;
mod grid_sample;
mod pool;
mod resize;
mod spread;

use opkiln::DType;

use crate::harness::{Rng, Trial};

/// Allows for f32 sums of a few dozen standard normal terms, and for rounding to f16.
pub fn close(trial: Trial, dtype: DType) -> Trial {
    trial.tolerance(1e-5, if dtype == DType::F16 { 1e-3 } else { 1e-5 })
}

pub fn list(rng: &mut Rng, count: usize, low: i64, high: i64) -> Vec<i64> {
    (0..count).map(|_| rng.between(low, high)).collect()
}
