//! Capturing a run of ops once, to replay it with no shape logic, allocation or binding left to do.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use crate::Result;
use crate::backend::{CommandList, Usage};
use crate::error::error;
use crate::gpu::readback::Mapping;
use crate::gpu::work::{Label, Work};
use crate::gpu::{Gpu, Lease};
use crate::kernel::Kernel;

/// Two timestamps for each, in a query set of WebGPU's greatest size.
const STEPS_PER_QUERY_SET: usize = 2048;

struct Capture {
    gpu: Gpu,
    work: Box<Work>,
    /// A lease on every block that the plan uses, by its id.
    held: HashMap<u64, Lease>,
    /// The ids of the blocks that ops filled during the capture, by size. Only these are reused.
    intermediates: HashMap<u64, Vec<u64>>,
}

thread_local! {
    static CAPTURE: RefCell<Option<Capture>> = const { RefCell::new(None) };
}

/// `f` of this thread's capture, if it is on `gpu`.
fn capturing<T>(gpu: &Gpu, f: impl FnOnce(&mut Capture) -> T) -> Option<T> {
    CAPTURE
        .try_with(|capture| capture.borrow_mut().as_mut().filter(|capture| capture.gpu == *gpu).map(f))
        .ok()
        .flatten()
}

pub(crate) fn refuse_in_capture(gpu: &Gpu, what: &str) -> Result<()> {
    capturing(gpu, |_| Err(error!(Invalid, "{what} can't be part of a capture, which runs nothing"))).unwrap_or(Ok(()))
}

/// A block for an op to fill. In a capture, that is an earlier one which only the plan still holds, if there is one.
pub(crate) fn lease(gpu: &Gpu, bytes: u64) -> Result<Lease> {
    let reuse = |capture: &mut Capture| {
        let ids = capture.intermediates.entry(gpu.size_class(bytes)).or_default();
        let dead =
            ids.iter().rev().map(|id| &capture.held[id]).find(|lease| lease.is_sole() && !lease.block.is_shared());
        if let Some(lease) = dead {
            return Ok(lease.clone());
        }
        let lease = gpu.lease(bytes)?;
        ids.push(lease.block.id);
        capture.held.insert(lease.block.id, lease.clone());
        Ok(lease)
    };
    capturing(gpu, reuse).unwrap_or_else(|| gpu.lease(bytes))
}

/// Hands a call's dispatches to the capture, or else to the batch.
pub(crate) fn commit(gpu: &Gpu, work: &Work) -> Result<()> {
    let captured = capturing(gpu, |capture| {
        for bound in work.launches.iter().flat_map(|launch| work.bound(launch)) {
            capture.held.entry(bound.block.id).or_insert_with(|| Lease::new(gpu, bound.block.clone()));
        }
        capture.work.append(work);
    });
    captured.map_or_else(|| gpu.enqueue(work), Ok)
}

/// Ends the capture when it drops, so that a panic doesn't leave the thread capturing.
struct Capturing;

impl Drop for Capturing {
    fn drop(&mut self) {
        CAPTURE.take();
    }
}

impl Gpu {
    fn trace<T>(&self, ops: impl FnOnce() -> Result<T>) -> Result<(T, Capture)> {
        if CAPTURE.with_borrow(Option::is_some) {
            return Err(error!(Invalid, "a capture can't start inside another"));
        }
        CAPTURE.set(Some(Capture {
            gpu: self.clone(),
            work: Box::default(),
            held: HashMap::new(),
            intermediates: HashMap::new(),
        }));
        let _guard = Capturing;
        let output = ops()?;
        Ok((output, CAPTURE.take().ok_or_else(|| error!(Invalid, "the capture ended early"))?))
    }

    /// Records the ops that `ops` calls on this thread as a [`Plan`], and runs none of them.
    ///
    /// Earlier work is flushed. Uploads inside `ops` happen once, now. A read, a write or another capture is an error.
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
        self.flush()?;
        let (output, capture) = self.trace(ops)?;
        Ok(Plan { output, recording: Recording::new(capture)? })
    }

    /// The dispatches that `ops` would make, with their variants and their WGSL. It runs and compiles nothing.
    ///
    /// Tensors that `ops` makes hold no values.
    pub fn explain<T>(&self, ops: impl FnOnce() -> Result<T>) -> Result<Vec<Step>> {
        Ok(self.trace(ops)?.1.steps())
    }

    /// Compiles the pipelines that `ops` would use, and runs nothing. Other threads can use the `Gpu` meanwhile.
    ///
    /// Tensors that `ops` makes hold no values.
    pub fn warm_up<T>(&self, ops: impl FnOnce() -> Result<T>) -> Result<()> {
        self.explain(ops)?.iter().try_for_each(|step| self.pipeline(step.kernel, &step.label).map(drop))
    }
}

impl Capture {
    fn steps(&self) -> Vec<Step> {
        let launches = self.work.launches.iter();
        launches
            .map(|launch| Step { gpu: self.gpu.clone(), kernel: launch.kernel, label: launch.label, grid: launch.grid })
            .collect()
    }
}

/// One dispatch of an op.
#[derive(Clone)]
pub struct Step {
    gpu: Gpu,
    kernel: &'static Kernel,
    label: Label,
    grid: [u32; 3],
}

impl Step {
    /// The op's name.
    pub fn op(&self) -> &'static str {
        self.label.op
    }

    /// The variant that the call took. Variants may change from release to release.
    pub fn variant(&self) -> &'static str {
        self.label.variant
    }

    /// Which of the variant's passes this is.
    pub fn pass(&self) -> &'static str {
        self.label.pass
    }

    /// The workgroups along x, y and z.
    pub fn workgroups(&self) -> [u32; 3] {
        self.grid
    }

    /// The kernel, as this device compiles it.
    pub fn wgsl(&self) -> String {
        self.kernel.wgsl(self.gpu.caps())
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.label, self.grid)
    }
}

/// A run of ops, resolved once by [`Gpu::capture`], with the value that the closure returned.
///
/// It keeps every tensor that it touches alive, and intermediates whose lives don't overlap share memory.
/// Shapes and attributes are fixed; [write](crate::Tensor::write) to its inputs to give it new contents.
pub struct Plan<T> {
    output: T,
    recording: Recording,
}

struct Recording {
    gpu: Gpu,
    list: CommandList,
    steps: Vec<Step>,
    held: Vec<Lease>,
    traffic: u64,
}

impl Recording {
    fn new(capture: Capture) -> Result<Self> {
        let (gpu, work) = (&capture.gpu, &capture.work);
        let size = work.launches.iter().map(|launch| Work::uniform_bytes(launch, gpu)).sum::<usize>().max(4);
        let buffer = gpu.backend().create_buffer(size as u64, Usage::Uniform)?;
        let (mut list, mut uniforms, mut groups) = (CommandList::default(), Vec::new(), HashMap::new());
        for launch in &work.launches {
            let (pipeline, key) = (gpu.pipeline(launch.kernel, &launch.label)?, work.key(launch));
            if !groups.contains_key(&key) {
                groups.insert(key.clone(), work.create_bind_group(launch, gpu, &pipeline, &buffer)?);
            }
            work.encode(launch, gpu, [pipeline, groups[&key].clone()], &mut list, &mut uniforms);
        }
        uniforms.resize(size, 0);
        gpu.backend().write(&buffer, 0, &uniforms)?;
        let traffic = work.launches.iter().flat_map(|launch| work.bound(launch)).map(|bound| bound.size).sum();
        Ok(Self { steps: capture.steps(), gpu: capture.gpu, list, held: capture.held.into_values().collect(), traffic })
    }

    fn run(&self) -> Result<()> {
        refuse_in_capture(&self.gpu, "running a plan")?;
        self.gpu.replay(&self.list, self.held.iter().map(|lease| &*lease.block), self.traffic)
    }

    async fn profile(&self, block: bool) -> Result<Vec<Duration>> {
        refuse_in_capture(&self.gpu, "profiling a plan")?;
        self.gpu.flush()?;
        let mut parts = Vec::new();
        for start in (0..self.steps.len()).step_by(STEPS_PER_QUERY_SET) {
            let range = start..self.steps.len().min(start + STEPS_PER_QUERY_SET);
            let size = 16 * range.len() as u64;
            let buffer = self.gpu.readback_buffer(size)?;
            let period = self.gpu.backend().submit_timed(&self.list, range, &buffer)?;
            parts.push((Mapping::start(&self.gpu, buffer, size), f64::from(period)));
        }
        let mut times = Vec::new();
        for (ticks, period) in parts {
            ticks.finish(&self.gpu, block).await?;
            let time =
                |[start, end]: [u64; 2]| Duration::from_nanos((end.saturating_sub(start) as f64 * period) as u64);
            ticks.read(&self.gpu, &mut |bytes| {
                times.extend(bytes.chunks(16).map(bytemuck::pod_read_unaligned).map(time))
            })?;
        }
        Ok(times)
    }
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
    pub async fn profile_async(&self) -> Result<Vec<Duration>> {
        self.recording.profile(false).await
    }

    /// The dispatches, for the application's own pass.
    pub(crate) fn lend(&self) -> &CommandList {
        self.recording.held.iter().for_each(|lease| lease.block.share());
        &self.recording.list
    }
}

impl<T: fmt::Debug> fmt::Debug for Plan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("steps", &self.steps().len()).field("output", &self.output).finish()
    }
}
