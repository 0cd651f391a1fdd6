//! The `llm` ops.

mod attention;
mod mat_mul_n_bits;
mod rotary_embedding;

use opkiln::DType;

use crate::harness::Trial;

/// Allows the error of sums near 1 that are rounded to `dtype`.
fn close(trial: Trial, dtype: DType) -> Trial {
    if dtype == DType::F16 { trial.tolerance(2e-3, 2e-3) } else { trial.tolerance(2e-5, 1e-4) }
}
