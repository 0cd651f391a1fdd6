//! The buffers behind tensors, and the bind groups that refer to them.
//!
//! wgpu tracks hazards by buffer, so each tensor has a buffer to itself. One that is let go can be reused
//! at once: work on it that is still pending comes earlier in the same queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use foldhash::HashMap;

use super::{Gpu, lock};
use crate::backend::{Handle, Usage};
use crate::error::error;
use crate::{ErrorKind, Result};

/// Idle buffers may take this much, or as much as tensors have at their peak.
const IDLE_FLOOR: u64 = 64 << 20;
const MAX_BIND_GROUPS: usize = 8192;

pub(crate) struct Block {
    pub buffer: Handle,
    pub id: u64,
    /// What it counts for in the pool: zero if the pool didn't make it.
    pub size: u64,
    leases: AtomicUsize,
    /// The last batch that used it.
    pub last_batch: AtomicU64,
    /// Whether the application may hold the buffer, so that it can't be recycled.
    is_shared: AtomicBool,
}

impl Block {
    fn new(buffer: Handle, size: u64) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { buffer, id, size, leases: 0.into(), last_batch: 0.into(), is_shared: (size == 0).into() })
    }

    /// A buffer from outside the pool.
    pub fn foreign(buffer: Handle) -> Arc<Self> {
        Self::new(buffer, 0)
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    /// The application can bring one buffer in as several blocks.
    pub fn is_buffer_of(&self, other: &Self, gpu: &Gpu) -> bool {
        self.id == other.id
            || (self.is_shared() && other.is_shared() && gpu.backend().same_buffer(&self.buffer, &other.buffer))
    }

    pub fn share(&self) {
        self.is_shared.store(true, Ordering::Relaxed);
    }
}

/// A claim on a block. The count is the block's own, so that a recycled block needs no allocation.
pub(crate) struct Lease {
    pub gpu: Gpu,
    pub block: Arc<Block>,
}

impl Lease {
    pub fn new(gpu: &Gpu, block: Arc<Block>) -> Self {
        block.leases.fetch_add(1, Ordering::Relaxed);
        Self { gpu: gpu.clone(), block }
    }

    pub fn is_sole(&self) -> bool {
        self.block.leases.load(Ordering::Acquire) == 1
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        Self::new(&self.gpu, self.block.clone())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.block.leases.fetch_sub(1, Ordering::AcqRel) == 1 {
            lock(&self.gpu.0.pool).release(&self.block);
        }
    }
}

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
    /// By size. The last one in is the first out, so that a loop meets the same bind groups again.
    idle: HashMap<u64, Vec<Arc<Block>>>,
    /// By the kernel's slot, and then the block, offset and size of each binding.
    bind_groups: HashMap<Box<[u64]>, Handle>,
}

impl Pool {
    fn release(&mut self, block: &Arc<Block>) {
        self.stats.in_use -= block.size;
        if block.is_shared()
            || self.stats.limit.is_some_and(|limit| self.stats.in_use + self.stats.idle + block.size > limit)
        {
            return self.forget(&[block.id]);
        }
        self.stats.idle += block.size;
        self.idle.entry(block.size).or_default().push(block.clone());
    }

    /// A bind group would keep these buffers alive. `ids` are sorted.
    fn forget(&mut self, ids: &[u64]) {
        self.bind_groups.retain(|key, _| key[1..].iter().step_by(3).all(|id| ids.binary_search(id).is_err()));
    }

    /// Frees the buffers that were idle longest, until at most `bytes` are.
    fn shrink_idle_to(&mut self, bytes: u64) {
        if self.stats.idle <= bytes {
            return;
        }
        let mut blocks: Vec<_> = self.idle.drain().flat_map(|(_, blocks)| blocks).collect();
        blocks.sort_by_key(|block| block.last_batch.load(Ordering::Relaxed));
        let mut freed = Vec::new();
        for block in blocks {
            if self.stats.idle > bytes {
                self.stats.idle -= block.size;
                freed.push(block.id);
            } else {
                self.idle.entry(block.size).or_default().push(block);
            }
        }
        freed.sort_unstable();
        self.forget(&freed);
    }

    fn take(&mut self, size: u64, gpu: &Gpu) -> Result<Arc<Block>> {
        let block = match self.idle.get_mut(&size).and_then(Vec::pop) {
            Some(block) => {
                self.stats.idle -= size;
                block
            }
            None => self.create(size, gpu)?,
        };
        self.stats.in_use += size;
        self.stats.peak = self.stats.peak.max(self.stats.in_use);
        Ok(block)
    }

    fn create(&mut self, size: u64, gpu: &Gpu) -> Result<Arc<Block>> {
        let MemoryStats { in_use, peak, limit, .. } = self.stats;
        let limit = limit.unwrap_or(u64::MAX);
        let room = limit.checked_sub(in_use + size).ok_or_else(|| {
            error!(
                OutOfMemory,
                "a buffer of {size} bytes, with {in_use} in use, would pass the memory limit of {limit}"
            )
        })?;
        self.shrink_idle_to(room.min(peak.max(IDLE_FLOOR)));
        let create = || gpu.backend().create_buffer(size, Usage::Storage);
        let buffer = match create() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.shrink_idle_to(0);
                gpu.backend().poll(true)?;
                create().map_err(|error| {
                    crate::Error::new(error.kind(), format_args!("{error}, for {size} bytes with {in_use} in use"))
                })
            }
            created => created,
        }?;
        self.stats.buffers_created += 1;
        Ok(Block::new(buffer, size))
    }

    pub fn bind_group(&mut self, key: &[u64], create: impl FnOnce() -> Result<Handle>) -> Result<Handle> {
        if let Some(group) = self.bind_groups.get(key) {
            return Ok(group.clone());
        }
        if self.bind_groups.len() == MAX_BIND_GROUPS {
            self.bind_groups.clear();
        }
        Ok(self.bind_groups.entry(key.into()).or_insert(create()?).clone())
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

    /// How much memory tensors hold, and how much is kept for reuse.
    pub fn memory(&self) -> MemoryStats {
        lock(&self.0.pool).stats
    }

    /// Bounds the memory in use and kept for reuse. A tensor that would pass the limit is an `OutOfMemory` error.
    pub fn set_memory_limit(&self, bytes: Option<u64>) {
        let mut pool = lock(&self.0.pool);
        pool.stats.limit = bytes;
        let room = bytes.map_or(u64::MAX, |limit| limit.saturating_sub(pool.stats.in_use));
        pool.shrink_idle_to(room);
    }

    /// Frees the memory that is kept for reuse, as soon as the work that is pending on it is done.
    pub fn trim(&self) {
        let mut pool = lock(&self.0.pool);
        pool.shrink_idle_to(0);
        pool.stats.peak = pool.stats.in_use;
    }
}
