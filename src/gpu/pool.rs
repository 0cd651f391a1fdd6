//! The allocator of tensors' buffers.
//!
//! wgpu tracks hazards by buffer, so each tensor has a buffer to itself. One that is let go can be reused
//! at once: work on it that is still pending comes earlier in the same queue.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use super::contents::UPLOADED;
use super::{Block, Gpu, Lease, lock};
use crate::backend::{Handle, Usage};
use crate::error::error;
use crate::{ErrorKind, Result};

/// Idle buffers may take this much, or as much as tensors have at their peak.
const IDLE_FLOOR: u64 = 64 << 20;
/// A tensor that is known to be let go soon may take a spare buffer of up to this many times its size.
pub(crate) const MAX_OVERSIZE: u64 = 4;

/// The memory of a [`Gpu`]'s tensors, in bytes. Buffers that you lend it don't count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by tensors and plans.
    pub in_use: u64,
    /// Kept for reuse.
    pub idle: u64,
    /// The most that was in use at once since the last [`trim`](Gpu::trim).
    pub peak: u64,
    /// The limit on `in_use + idle`.
    pub limit: Option<u64>,
    /// How many buffers have been made.
    pub buffers_created: u64,
}

#[derive(Default)]
pub(super) struct Pool {
    stats: MemoryStats,
    /// By size, each with the count of releases before it. The last one in is the first out, so that a loop meets
    /// the same bind groups again.
    idle: HashMap<u64, VecDeque<(u64, Arc<Block>)>>,
    releases: u64,
    /// How many compiled models are running.
    models: usize,
}

/// While there is one, what ops make is taken to be let go soon.
pub(crate) struct Sharing<'a>(&'a Gpu);

impl Drop for Sharing<'_> {
    fn drop(&mut self) {
        lock(&self.0.0.pool).models -= 1;
    }
}

impl Pool {
    pub fn release(&mut self, block: &Arc<Block>, gpu: &Gpu) {
        if block.buffer().is_none() {
            return;
        }
        self.stats.in_use -= block.size;
        if !block.can_be_recycled()
            || self.stats.limit.is_some_and(|limit| self.stats.in_use + self.stats.idle + block.size > limit)
        {
            return lock(&gpu.0.bind_groups).forget(block);
        }
        self.stats.idle += block.size;
        self.releases += 1;
        self.idle.entry(block.size).or_default().push_back((self.releases, block.clone()));
    }

    /// Frees the buffers that were idle longest, until at most `bytes` are. There are some 200 sizes at most.
    pub fn shrink_idle_to(&mut self, bytes: u64, gpu: &Gpu) {
        while self.stats.idle > bytes {
            let oldest = self.idle.values_mut().min_by_key(|blocks| blocks.front().map_or(u64::MAX, |(age, _)| *age));
            let Some((_, block)) = oldest.and_then(VecDeque::pop_front) else { return };
            self.stats.idle -= block.size;
            lock(&gpu.0.bind_groups).forget(&block);
        }
    }

    fn reuse(&mut self, size: u64) -> Option<Arc<Block>> {
        let (_, block) = self.idle.get_mut(&size)?.pop_back()?;
        self.stats.idle -= size;
        Some(block)
    }

    /// The size of the best buffer for an op's output. Under a limit, only the least is sure to leave room.
    fn size_for_op(&self, size: u64) -> u64 {
        if self.models == 0 || self.stats.limit.is_some() || self.idle.get(&size).is_some_and(|own| !own.is_empty()) {
            return size;
        }
        let spare = self.idle.iter().filter(|(_, blocks)| !blocks.is_empty()).map(|(own, _)| *own);
        spare.filter(|own| (size..=size * MAX_OVERSIZE).contains(own)).min().unwrap_or(size)
    }

    fn count_in(&mut self, size: u64) {
        self.stats.in_use += size;
        self.stats.peak = self.stats.peak.max(self.stats.in_use);
    }

    fn take(&mut self, size: u64, gpu: &Gpu) -> Result<Arc<Block>> {
        let Some(block) = self.reuse(size) else {
            let block = Block::new(size);
            return self.place(&block, gpu).map(|()| block);
        };
        self.count_in(size);
        block.contents.fill(UPLOADED);
        Ok(block)
    }

    fn place(&mut self, block: &Block, gpu: &Gpu) -> Result<()> {
        if block.buffer().is_some() {
            return Ok(());
        }
        let idle = self.reuse(block.size).inspect(|idle| lock(&gpu.0.bind_groups).forget(idle));
        let buffer = idle.and_then(|idle| idle.buffer().cloned()).map_or_else(|| self.create(block.size, gpu), Ok)?;
        block.set_buffer(buffer, gpu.backend());
        self.count_in(block.size);
        Ok(())
    }

    fn create(&mut self, size: u64, gpu: &Gpu) -> Result<Handle> {
        let MemoryStats { in_use, peak, limit, .. } = self.stats;
        let limit = limit.unwrap_or(u64::MAX);
        let room = limit.checked_sub(in_use + size).ok_or_else(|| {
            error!(
                OutOfMemory,
                "a buffer of {size} bytes, with {in_use} in use, would pass the memory limit of {limit}"
            )
        })?;
        self.shrink_idle_to(room.min(peak.max(IDLE_FLOOR)), gpu);
        let create = || gpu.backend().create_buffer(size, Usage::Storage);
        let buffer = match create() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.shrink_idle_to(0, gpu);
                gpu.backend().poll(None, None)?;
                create().map_err(|error| {
                    crate::Error::new(error.kind(), format_args!("{error}, for {size} bytes with {in_use} in use"))
                })
            }
            created => created,
        }?;
        self.stats.buffers_created += 1;
        Ok(buffer)
    }
}

impl Gpu {
    /// The size of the buffer for `bytes`: one of eight steps in each doubling, so that near sizes share buffers.
    pub(crate) fn size_class(&self, bytes: u64) -> u64 {
        let step = (bytes.next_power_of_two() / 16).max(256);
        bytes.max(1).next_multiple_of(step).min(self.caps().max_buffer_size as u64)
    }

    pub(crate) fn lease(&self, bytes: u64) -> Result<Lease> {
        let block = lock(&self.0.pool).take(self.size_class(bytes), self)?;
        Ok(Lease::new(self, block))
    }

    /// As [`lease`](Self::lease), but that the buffer may be larger while a model runs.
    pub(super) fn lease_spare(&self, bytes: u64) -> Result<Lease> {
        let mut pool = lock(&self.0.pool);
        let size = pool.size_for_op(self.size_class(bytes));
        pool.take(size, self).map(|block| Lease::new(self, block))
    }

    pub(crate) fn start_sharing(&self) -> Sharing<'_> {
        lock(&self.0.pool).models += 1;
        Sharing(self)
    }

    /// The buffer of a block that is leased. It gets one now if it has none.
    pub(crate) fn place<'a>(&self, block: &'a Block) -> Result<&'a Handle> {
        loop {
            match block.buffer() {
                Some(buffer) => return Ok(buffer),
                None => lock(&self.0.pool).place(block, self)?,
            }
        }
    }

    /// How much memory tensors hold, and how much is kept for reuse.
    pub fn memory(&self) -> MemoryStats {
        lock(&self.0.pool).stats
    }

    /// Bounds the memory in use and kept for reuse. A tensor that would pass the limit is an `OutOfMemory` error.
    pub fn set_memory_limit(&self, bytes: Option<u64>) {
        let mut pool = lock(&self.0.pool);
        pool.stats.limit = bytes;
        let room = bytes.map_or(u64::MAX, |limit| limit.saturating_sub(pool.stats.in_use));
        pool.shrink_idle_to(room, self);
    }

    /// Frees the memory that is kept for reuse, as soon as the work that is pending on it is done.
    pub fn trim(&self) {
        let mut pool = lock(&self.0.pool);
        pool.shrink_idle_to(0, self);
        pool.stats.peak = pool.stats.in_use;
    }
}
