//! A model's state, and the choice of the kernels that serve a few tokens at a time.

use crate::error::error;
use crate::gpu::work::Work;
use crate::tensor::transfer;
use crate::{Result, Storable, Tensor};

/// Checks that `next` can be the state's value. A run does so for all of them before it stores any.
#[inline(never)]
pub fn check_next<T: Storable>(state: &Tensor<T>, next: &Tensor<T>) -> Result<()> {
    let (own, next) = (state.shape(), next.shape());
    if own != next {
        return Err(error!(Invalid, "a state keeps its shape {own:?}, and its next value has the shape {next:?}"));
    }
    Ok(())
}

#[inline(never)]
pub fn store<T: Storable>(state: &Tensor<T>, next: &Tensor<T>) -> Result<()> {
    let mut work = Work::default();
    transfer::copy(&mut work, "Tensor", next.raw(), state.raw());
    state.gpu().commit(&work)
}

/// Marks the result of a call that has updated the state, which is why the call is made even if nothing takes that.
pub fn updated<T: Storable>(_: &Tensor<T>) -> Result<()> {
    Ok(())
}

/// Whether `x` has at most `most` rows, on a device where a kernel can bind so many `buffers`.
pub fn has_few_rows<T: Storable>(x: &Tensor<T>, most: usize, buffers: i64) -> i64 {
    let row = x.shape().last().copied().unwrap_or(1);
    (!x.is_empty() && x.len() <= most * row && buffers <= x.gpu().caps().max_storage_buffers).into()
}
