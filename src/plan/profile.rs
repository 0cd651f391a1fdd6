//! Timing each step of a plan on the GPU.

use std::time::Duration;

use super::recording::Recording;
use crate::Result;
use crate::backend::{Submission, submit_timed};
use crate::error::error;
use crate::gpu::mapping::{Mapping, Wait};

/// wgpu takes two or three of Metal's command buffers for each pass, and loses the device when 4,096 are unsubmitted.
/// The application's own count too.
const STEPS_PER_SUBMISSION: usize = 128;

impl Recording {
    pub fn profile(&self, block: bool) -> impl Future<Output = Result<Vec<Duration>>> {
        let parts = self.submit_timed();
        async move {
            let mut times = Vec::new();
            for (ticks, period) in parts? {
                ticks.finish(&self.gpu, Wait::fully_if(block)).await?;
                let time =
                    |[start, end]: [u64; 2]| Duration::from_nanos((end.saturating_sub(start) as f64 * period) as u64);
                ticks.read(&self.gpu, &mut |bytes| {
                    times.extend(bytes.chunks(16).map(bytemuck::pod_read_unaligned).map(time))
                })?;
            }
            Ok(times)
        }
    }

    /// Gives the ticks of each submission, with the nanoseconds in one.
    fn submit_timed(&self) -> Result<Vec<(Mapping, f64)>> {
        self.check_can_run("profiling a plan")?;
        let (gpu, backend, len) = (&self.gpu, self.gpu.backend(), self.list.commands.len());
        if !gpu.caps().timestamps && !self.steps.is_empty() {
            return Err(error!(Unsupported, "profiling needs the device feature TIMESTAMP_QUERY"));
        }
        let mut parts = Vec::new();
        gpu.bypass(self.job(), true, &mut |batch| {
            let commands = &self.restorers().cloned().collect::<Vec<_>>();
            backend.submit(Submission { commands, immediates: &self.list.immediates, ..Default::default() })?;
            for start in (self.restored.len()..len).step_by(STEPS_PER_SUBMISSION) {
                let range = start..len.min(start + STEPS_PER_SUBMISSION);
                let size = 16 * range.len() as u64;
                let buffer = gpu.readback_buffer(size)?;
                let period = submit_timed(backend, &self.list, range, &buffer)?;
                parts.push((Mapping::start(gpu, buffer, size, batch), f64::from(period)));
                backend.throttle()?;
            }
            Ok(())
        })?;
        Ok(parts)
    }
}
