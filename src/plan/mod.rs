//! Capturing a run of ops once, to replay it with no shape logic, allocation or binding left to do.

mod allocate;
mod profile;
mod recording;
mod step;
mod swap;

use std::fmt;
use std::time::Duration;

pub use step::Step;

use crate::backend::Command;
use crate::gpu::trace::Purpose;
use crate::tensor::transfer;
use crate::{Gpu, Result};
use recording::Recording;

impl Gpu {
    /// Records the ops that `ops` calls on this thread as a [`Plan`], and runs none of them.
    ///
    /// Earlier work is flushed. Uploads inside `ops` happen once, now. A read, a write, another capture or an op on
    /// another device is an error. What the ops make holds no values until the plan has run.
    ///
    /// ```
    /// # use opkiln::{Gpu, Tensor, ops};
    /// # let gpu = Gpu::new()?;
    /// let input = Tensor::<u32>::zeros(&gpu, [2])?;
    /// let plan = gpu.capture(|| ops::bitwise_not(&input))?;
    /// input.write(&[0, 7])?;
    /// plan.run()?;
    /// assert_eq!(plan.output().to_vec()?, [!0, !7]);
    /// # Ok::<(), opkiln::Error>(())
    /// ```
    pub fn capture<T>(&self, ops: impl FnOnce() -> Result<T>) -> Result<Plan<T>> {
        self.submit()?;
        let (output, trace) = self.trace(Purpose::Capture, ops)?;
        Ok(Plan { output, recording: Recording::new(trace)? })
    }

    /// The dispatches that `ops` would make, with their variants and their WGSL. It runs and compiles nothing.
    ///
    /// Tensors that the ops make hold no values, and it is an error to read them.
    pub fn explain<T>(&self, ops: impl FnOnce() -> Result<T>) -> Result<Vec<Step>> {
        Ok(Step::all(&self.trace(Purpose::Explain, ops)?.1))
    }

    /// Compiles the pipelines that `ops` would use, and runs nothing. Other threads can use the `Gpu` meanwhile.
    ///
    /// Tensors that the ops make hold no values, and it is an error to read them.
    pub fn warm_up<T>(&self, ops: impl FnOnce() -> Result<T>) -> Result<()> {
        self.trace(Purpose::WarmUp, ops).map(drop)
    }

    /// As [`warm_up`](Self::warm_up), for every kernel that these calls could take at any shape.
    ///
    /// After it, they compile nothing as long as their dtypes, their optional ports and their attributes stay the same.
    /// Host inputs and attributes that are lists may change. It takes several times as long.
    pub fn warm_up_any_shape<T>(&self, ops: impl FnOnce() -> Result<T>) -> Result<()> {
        transfer::warm_up(self)?;
        self.trace(Purpose::WarmUpAnyShape, ops).map(drop)
    }
}

/// A run of ops, resolved once by [`Gpu::capture`], with the value that the closure returned.
///
/// It keeps every tensor that it touches alive, and intermediates whose lives don't overlap share memory.
/// Shapes and attributes are fixed; [write](crate::Tensor::write) to its inputs to give it new contents, or
/// [swap](Self::swap_tensor) them.
///
/// A tensor that was made in the capture, and that the plan overwrites, starts each run as it was made, unless you
/// wrote it since the last run. So make state that is to last from run to run before the capture.
pub struct Plan<T> {
    output: T,
    recording: Recording,
}

impl<T> Plan<T> {
    /// Queues the plan's dispatches, after the work so far.
    pub fn run(&self) -> Result<()> {
        self.recording.run()
    }

    /// What the captured closure returned. Its tensors hold the results of the last run.
    pub fn output(&self) -> &T {
        &self.output
    }

    /// The dispatches, in order.
    pub fn steps(&self) -> &[Step] {
        &self.recording.steps
    }

    /// The device that it runs on.
    pub fn gpu(&self) -> &Gpu {
        &self.recording.gpu
    }

    /// Runs the plan once, and gives the GPU's time for each of its [`steps`](Self::steps).
    ///
    /// It needs the device feature `TIMESTAMP_QUERY`. Each step gets a pass of its own, so tiny ones seem slower than in a run.
    #[cfg(not(target_family = "wasm"))]
    pub fn profile(&self) -> Result<Vec<Duration>> {
        pollster::block_on(self.recording.profile(true))
    }

    /// As [`profile`](Self::profile), without blocking. This is the way in a browser.
    pub fn profile_async(&self) -> impl Future<Output = Result<Vec<Duration>>> {
        self.recording.profile(false)
    }

    /// Shows one run's dispatches and their immediates to `encode`, for the application's own pass.
    pub(crate) fn lend(&self, encode: &mut Encode<'_>) -> Result<()> {
        self.recording.lend(encode)
    }
}

type Encode<'a> = dyn FnMut(&mut dyn Iterator<Item = &Command>, &[u8]) + 'a;

impl<T: fmt::Debug> fmt::Debug for Plan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("steps", &self.steps().len()).field("output", &self.output).finish()
    }
}
