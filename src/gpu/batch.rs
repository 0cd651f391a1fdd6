//! The work that is recorded and not yet submitted: one compute pass.
//!
//! The batch's lock puts all threads' work in one order, so what a block [holds](super::contents) changes under it.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::contents::{CALLER, UPLOADED};
use super::refusals::Refusals;
use super::work::{Bound, Work};
use super::{Block, Gpu, lock};
use crate::backend::verdicts::ARE_LATE;
use crate::backend::{Command, CommandList, Download, Params, Submission};
use crate::{Error, Result};

/// A batch is submitted at this many dispatches, so that the GPU runs one while the CPU encodes the next.
const MAX_COMMANDS: usize = 128;
/// Or once it touches this much memory. A submission idles the GPU for some 10 µs, and this keeps a fast one busy for 2 ms.
const MAX_TRAFFIC: u64 = 8 << 30;
/// Uploads wait in staging memory until a submission, so they count for more.
const UPLOAD_WEIGHT: u64 = 64;
pub(super) const UNIFORM_BYTES: usize = 64 << 10;

pub(super) struct Batch {
    /// Counts from 1. A block that has this number is used by this batch.
    pub number: u64,
    list: CommandList,
    traffic: u64,
    /// Params for the ring. One buffer serves every batch, as its write is ordered with the submissions.
    uniforms: Vec<u8>,
    /// Once the device is lost, any tensor may hold garbage. So the error stays.
    failure: Option<Error>,
    pub refusals: Refusals,
    /// How many dispatches have been submitted, and how many reads.
    sent: [u64; 2],
}

/// One call's dispatches, or one run of a plan. It fails or succeeds as a whole.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub bounds: &'a [Bound],
    /// The plan's number, if it is one.
    pub writer: u64,
    pub traffic: u64,
}

impl Batch {
    pub fn new() -> Self {
        let list = CommandList {
            commands: Vec::with_capacity(MAX_COMMANDS),
            immediates: Vec::with_capacity(256 * MAX_COMMANDS),
        };
        let uniforms = Vec::with_capacity(UNIFORM_BYTES);
        Self { number: 1, list, traffic: 0, uniforms, failure: None, refusals: Refusals::default(), sent: [0; 2] }
    }

    /// An error is the device's loss, or else the refusal of a download from a buffer that `is_exposed`.
    /// The refusal of dispatches is left with the tensors that they were to fill.
    pub fn submit(&mut self, gpu: &Gpu, downloads: &[Download<'_>], is_exposed: bool) -> Result<()> {
        self.settle(gpu);
        self.sent[0] += self.list.commands.len() as u64;
        self.sent[1] += u64::from(!downloads.is_empty());
        let sent = if self.failure.is_none() { self.send(gpu, downloads, is_exposed) } else { Ok(Ok(())) };
        self.begin_next(gpu);
        let downloaded = sent.map_err(|error| self.fail(error))?;
        self.failure.clone().map_or(downloaded, Err)
    }

    fn send(&mut self, gpu: &Gpu, downloads: &[Download<'_>], is_exposed: bool) -> Result<Result<()>> {
        let (backend, CommandList { commands, immediates }) = (gpu.backend(), &self.list);
        if !self.uniforms.is_empty() {
            backend.write(&gpu.0.ring, 0, &self.uniforms, false)?;
        }
        let is_exposed = is_exposed || self.refusals.is_watching();
        let whole = Submission { commands, immediates, downloads, is_exposed };
        let downloaded = match backend.submit(whole) {
            Err(_) if is_exposed => self.refusals.salvage(backend, whole, self.number)?,
            sent => Ok(sent?),
        };
        backend.throttle().map(|()| downloaded)
    }

    fn begin_next(&mut self, gpu: &Gpu) {
        self.list.commands.clear();
        self.list.immediates.clear();
        self.uniforms.clear();
        self.refusals.stop_watching();
        self.traffic = 0;
        self.number += 1;
        if ARE_LATE {
            gpu.backend().verdicts().begin_batch(self.number);
        }
    }

    /// Takes in a browser's verdicts. Any work since a call that it refused may rest on that call, so all is void.
    pub fn settle(&mut self, gpu: &Gpu) {
        while ARE_LATE && let Some((first, error)) = gpu.backend().verdicts().next_error() {
            gpu.forget_refused(&error);
            if self.refusals.void(first..=self.number, error) {
                self.begin_next(gpu);
            }
        }
    }

    /// Keeps an error that casts doubt on every tensor.
    pub fn fail(&mut self, error: Error) -> Error {
        self.failure.get_or_insert(error).clone()
    }

    pub fn flush(&mut self, gpu: &Gpu) -> Result<()> {
        self.settle(gpu);
        if self.list.commands.is_empty() && self.traffic == 0 && self.failure.is_none() {
            return Ok(());
        }
        self.submit(gpu, &[], false)
    }

    fn submit_if_full(&mut self, gpu: &Gpu) -> Result<()> {
        if self.list.commands.len() >= MAX_COMMANDS || self.traffic >= MAX_TRAFFIC {
            self.submit(gpu, &[], false)
        } else {
            Ok(())
        }
    }

    fn start(&mut self, job: Job<'_>) -> Result<()> {
        self.refusals.check_inputs(job.bounds)?;
        self.refusals.watch(job.bounds, self.list.commands.len());
        Ok(())
    }

    /// Submits in the middle of a job, if one more dispatch with these params wouldn't fit.
    fn make_room(&mut self, gpu: &Gpu, job: Job<'_>, uniform_bytes: usize) -> Result<()> {
        if self.list.commands.len() < MAX_COMMANDS && self.uniforms.len() + uniform_bytes <= UNIFORM_BYTES {
            return Ok(());
        }
        self.refusals.forget_last_job();
        self.submit(gpu, &[], false)?;
        self.refusals.check_last_job().inspect_err(|_| Refusals::spoil(job.bounds))?;
        self.refusals.watch(job.bounds, 0);
        Ok(())
    }

    /// Notes what a job has done to its blocks.
    fn finish(&mut self, gpu: &Gpu, job: Job<'_>) {
        for bound in job.bounds {
            bound.block.last_batch.store(self.number, Ordering::Relaxed);
            if bound.is_output {
                bound.block.contents.fill(self.number);
                bound.block.contents.set_writer(job.writer);
                gpu.0.faults.note_use(bound);
            }
        }
        self.traffic += job.traffic;
    }
}

impl Gpu {
    pub(crate) fn sent(&self) -> [u64; 2] {
        lock(&self.0.batch).sent
    }

    /// Submits the work so far, without waiting for it.
    ///
    /// It fails, once, if the device has refused some work, as it does on a buffer of yours that is mapped or destroyed.
    pub fn flush(&self) -> Result<()> {
        let mut batch = lock(&self.0.batch);
        batch.flush(self).and_then(|()| batch.refusals.report())
    }

    /// As [`flush`](Self::flush), for a caller that the refusal of earlier work doesn't concern.
    pub(crate) fn submit(&self) -> Result<()> {
        lock(&self.0.batch).flush(self)
    }

    /// Fails if the device is known to be lost.
    pub(crate) fn failure(&self) -> Result<()> {
        lock(&self.0.batch).failure.clone().map_or(Ok(()), Err)
    }

    /// Fails if a block holds no values.
    pub(crate) fn check_filled(&self, block: &Block) -> Result<()> {
        lock(&self.0.batch).refusals.check_filled(block, "the tensor")
    }

    /// Adds a call's dispatches to the batch.
    pub(crate) fn enqueue(&self, work: &Work) -> Result<()> {
        // Everything that can fail comes before anything is recorded.
        let mut handles = SmallVec::<[_; 16]>::new();
        for launch in &work.launches {
            handles.push(self.bind_group(work, launch)?);
        }
        let bounds = work.bounds();
        let job = Job { bounds, writer: CALLER, traffic: bounds.iter().map(|bound| bound.size).sum() };
        let batch = &mut *lock(&self.0.batch);
        batch.start(job)?;
        for (launch, handles) in work.launches.iter().zip(handles) {
            batch.make_room(self, job, Work::uniform_bytes(launch, self))?;
            work.encode(launch, self, handles, &mut batch.list, &mut batch.uniforms);
        }
        batch.finish(self, job);
        batch.submit_if_full(self)
    }

    /// Adds a plan's dispatches to the batch. They are drawn under its lock.
    pub(crate) fn replay<'a>(
        &self,
        job: Job<'_>,
        commands: impl Iterator<Item = &'a Command>,
        immediates: &[u8],
    ) -> Result<()> {
        let batch = &mut *lock(&self.0.batch);
        batch.start(job)?;
        for command in commands {
            batch.make_room(self, job, 0)?;
            let params = match &command.params {
                Params::Immediate(range) => {
                    let start = batch.list.immediates.len();
                    batch.list.immediates.extend_from_slice(&immediates[range.clone()]);
                    Params::Immediate(start..start + range.len())
                }
                other => other.clone(),
            };
            batch.list.commands.push(Command { params, ..command.clone() });
        }
        batch.finish(self, job);
        batch.submit_if_full(self)
    }

    /// Accounts for a job that `encode` puts somewhere else than in the batch, after submitting that if `flushes`.
    /// It gets the batch's number.
    pub(crate) fn bypass(&self, job: Job<'_>, flushes: bool, encode: &mut dyn FnMut(u64) -> Result<()>) -> Result<()> {
        let batch = &mut *lock(&self.0.batch);
        if flushes {
            batch.flush(self)?;
        }
        batch.refusals.check_inputs(job.bounds)?;
        if let Err(cause) = encode(batch.number) {
            return Err(batch.refusals.give_up(job.bounds, cause));
        }
        batch.finish(self, Job { traffic: 0, ..job });
        Ok(())
    }

    /// Writes whole words to a block, after the work so far.
    pub(crate) fn upload(&self, block: &Block, offset: u64, bytes: &[u8]) -> Result<()> {
        let buffer = self.place(block)?;
        let batch = &mut *lock(&self.0.batch);
        // The write would overtake this batch. An exposed buffer may be in it under another block.
        let is_in_batch = block.is_exposed() || block.last_batch.load(Ordering::Relaxed) == batch.number;
        if is_in_batch && !batch.list.commands.is_empty() {
            batch.submit(self, &[], false)?;
        }
        if let Err(cause) = self.backend().write(buffer, offset, bytes, block.is_exposed()) {
            let cause = if block.is_exposed() { Refusals::blame_application(&cause) } else { cause };
            return Err(batch.failure.clone().unwrap_or(cause));
        }
        block.contents.fill(UPLOADED);
        block.contents.set_writer(CALLER);
        batch.traffic += UPLOAD_WEIGHT * (bytes.len() as u64).max(64 << 10);
        batch.submit_if_full(self)
    }
}
