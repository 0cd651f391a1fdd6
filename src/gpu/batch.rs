//! The work that is recorded and not yet submitted: one compute pass.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::work::{Launch, Work};
use super::{Block, Gpu, lock};
use crate::backend::{Backend, Command, CommandList, Download, Handle, Params};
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
    number: u64,
    list: CommandList,
    traffic: u64,
    /// Params for `ring`. One buffer serves every batch, as its write is ordered with the submissions.
    uniforms: Vec<u8>,
    ring: Handle,
    /// Once a submission has failed, any tensor may hold garbage. So the error stays.
    failure: Option<Error>,
}

impl Batch {
    pub fn new(ring: Handle) -> Self {
        let list = CommandList {
            commands: Vec::with_capacity(MAX_COMMANDS),
            immediates: Vec::with_capacity(256 * MAX_COMMANDS),
        };
        Self { number: 1, list, traffic: 0, uniforms: Vec::with_capacity(UNIFORM_BYTES), ring, failure: None }
    }

    fn submit(&mut self, backend: &dyn Backend, downloads: &[Download<'_>]) -> Result<()> {
        if self.failure.is_none() {
            let written = if self.uniforms.is_empty() { Ok(()) } else { backend.write(&self.ring, 0, &self.uniforms) };
            self.failure = written.and_then(|()| backend.submit(&self.list, downloads)).err();
        }
        self.list.commands.clear();
        self.list.immediates.clear();
        self.uniforms.clear();
        self.traffic = 0;
        self.number += 1;
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn submit_if_full(&mut self, backend: &dyn Backend) -> Result<()> {
        if self.list.commands.len() >= MAX_COMMANDS || self.traffic >= MAX_TRAFFIC {
            self.submit(backend, &[])
        } else {
            Ok(())
        }
    }
}

impl Gpu {
    /// Submits the work so far, without waiting for it.
    pub fn flush(&self) -> Result<()> {
        let mut batch = lock(&self.0.batch);
        if batch.list.commands.is_empty() && batch.traffic == 0 && batch.failure.is_none() {
            return Ok(());
        }
        batch.submit(self.backend(), &[])
    }

    /// Submits the work so far, and then the downloads.
    pub(super) fn submit(&self, downloads: &[Download<'_>]) -> Result<()> {
        lock(&self.0.batch).submit(self.backend(), downloads)
    }

    /// Keeps an error that casts doubt on every tensor.
    pub(super) fn fail(&self, error: Error) -> Error {
        lock(&self.0.batch).failure.get_or_insert(error).clone()
    }

    /// A launch's pipeline, and its bind group for the batch.
    pub(crate) fn bind_group(&self, work: &Work, launch: &Launch) -> Result<[Handle; 2]> {
        let pipeline = self.pipeline(launch.kernel, &launch.label)?;
        let create = || work.create_bind_group(launch, self, &pipeline, &self.0.ring);
        let bind_group = lock(&self.0.pool).bind_group(&work.key(launch), create)?;
        Ok([pipeline, bind_group])
    }

    /// Adds a call's dispatches to the batch.
    pub(crate) fn enqueue(&self, work: &Work) -> Result<()> {
        // Everything that can fail comes before anything is recorded.
        let mut handles = SmallVec::<[_; 16]>::new();
        for launch in &work.launches {
            handles.push(self.bind_group(work, launch)?);
        }
        let batch = &mut *lock(&self.0.batch);
        for (launch, handles) in work.launches.iter().zip(handles) {
            if batch.uniforms.len() + Work::uniform_bytes(launch, self) > UNIFORM_BYTES {
                batch.submit(self.backend(), &[])?;
            }
            for bound in work.bound(launch) {
                bound.block.last_batch.store(batch.number, Ordering::Relaxed);
                batch.traffic += bound.size;
            }
            work.encode(launch, self, handles, &mut batch.list, &mut batch.uniforms);
            batch.submit_if_full(self.backend())?;
        }
        Ok(())
    }

    /// Adds a plan's dispatches, which use `blocks`, to the batch.
    pub(crate) fn replay<'a>(
        &self,
        list: &CommandList,
        blocks: impl Iterator<Item = &'a Block>,
        traffic: u64,
    ) -> Result<()> {
        let batch = &mut *lock(&self.0.batch);
        for command in &list.commands {
            let params = match &command.params {
                Params::Immediate(range) => {
                    let start = batch.list.immediates.len();
                    batch.list.immediates.extend_from_slice(&list.immediates[range.clone()]);
                    Params::Immediate(start..start + range.len())
                }
                other => other.clone(),
            };
            batch.list.commands.push(Command { params, ..command.clone() });
            batch.submit_if_full(self.backend())?;
        }
        blocks.for_each(|block| block.last_batch.store(batch.number, Ordering::Relaxed));
        batch.traffic += traffic;
        batch.submit_if_full(self.backend())
    }

    /// Writes whole words to a block, after the work so far.
    pub(crate) fn upload(&self, block: &Block, offset: u64, bytes: &[u8]) -> Result<()> {
        let batch = &mut *lock(&self.0.batch);
        // The write would overtake this batch. A shared buffer may be in it under another block.
        let is_in_batch = block.is_shared() || block.last_batch.load(Ordering::Relaxed) == batch.number;
        if is_in_batch && !batch.list.commands.is_empty() {
            batch.submit(self.backend(), &[])?;
        }
        self.backend().write(&block.buffer, offset, bytes)?;
        batch.traffic += UPLOAD_WEIGHT * (bytes.len() as u64).max(64 << 10);
        batch.submit_if_full(self.backend())
    }
}
