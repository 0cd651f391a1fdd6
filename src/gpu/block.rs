//! The memory behind a tensor, and claims on it.

use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::contents::Contents;
use super::{Gpu, lock};
use crate::backend::{Backend, Handle};

/// A buffer or the view of a texture, with what opkiln knows of it.
pub(crate) struct Block {
    /// With its identity. One that an op made in a trace has none until it is [placed](Gpu::place).
    buffer: OnceLock<(Handle, u64)>,
    pub id: u64,
    /// What it counts for in the pool: zero if the pool didn't make it.
    pub size: u64,
    leases: AtomicUsize,
    /// The last batch that used it.
    pub(super) last_batch: AtomicU64,
    exposure: AtomicU8,
    pub contents: Contents,
    /// Slots of the bind-group cache that may refer to it.
    pub(super) bind_groups: Mutex<Vec<u16>>,
}

/// How far a buffer has left opkiln's hands. It never comes back.
#[derive(Clone, Copy)]
pub(crate) enum Exposure {
    /// The application has recorded a plan that uses it, and may submit that at any time.
    Recorded = 1,
    /// The application holds it.
    Held = 2,
}

impl Block {
    /// One with no buffer yet.
    pub(super) fn new(size: u64) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            buffer: OnceLock::new(),
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            size,
            leases: 0.into(),
            last_batch: 0.into(),
            exposure: 0.into(),
            contents: Contents::default(),
            bind_groups: Mutex::default(),
        })
    }

    /// A buffer from outside the pool.
    pub fn unpooled(buffer: Handle, backend: &dyn Backend) -> Arc<Self> {
        let block = Self::new(0);
        block.set_buffer(buffer, backend);
        block
    }

    /// The application's texture. `identity` is the same for all of its views.
    pub fn of_texture(view: Handle, identity: u64) -> Arc<Self> {
        let block = Self::new(0);
        block.buffer.get_or_init(|| (view, identity));
        block.expose(Exposure::Held);
        block
    }

    pub(super) fn set_buffer(&self, buffer: Handle, backend: &dyn Backend) {
        self.buffer.get_or_init(|| (buffer.clone(), backend.identity(&buffer)));
    }

    pub fn buffer(&self) -> Option<&Handle> {
        self.buffer.get().map(|(buffer, _)| buffer)
    }

    /// The same for all blocks of one buffer, as the application can bring that in several times.
    pub fn identity(&self) -> u64 {
        self.buffer.get().map_or(self.id, |(_, identity)| *identity)
    }

    pub fn expose(&self, exposure: Exposure) {
        self.exposure.fetch_max(exposure as u8, Ordering::Relaxed);
    }

    /// Whether the application holds the buffer.
    pub fn is_exposed(&self) -> bool {
        self.exposure.load(Ordering::Relaxed) == Exposure::Held as u8
    }

    pub(super) fn can_be_recycled(&self) -> bool {
        self.size > 0
            && self.exposure.load(Ordering::Relaxed) == 0
            && self.buffer().is_some_and(|buffer| !buffer.is_refused())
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
            lock(&self.gpu.0.pool).release(&self.block, &self.gpu);
        }
    }
}
