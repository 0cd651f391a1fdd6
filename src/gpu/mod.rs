//! A device, with its memory, its pipelines and the work that is waiting for it.
//!
//! Locks are taken in the order batch, pool, bind groups. A [`Lease`] locks the pool when it drops, so none
//! may drop while the pool or the bind groups are locked.

mod batch;
mod bind_groups;
mod block;
#[allow(missing_docs, reason = "public only for generated code")]
pub(crate) mod caps;
mod contents;
mod faults;
pub(crate) mod mapping;
mod pipelines;
mod pool;
pub(crate) mod profile;
pub(crate) mod readback;
mod refusals;
pub(crate) mod trace;
pub(crate) mod work;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use batch::Job;
pub(crate) use block::{Block, Exposure, Lease};
pub(crate) use contents::Gap;
pub(crate) use pool::MAX_OVERSIZE;
pub use pool::MemoryStats;
pub(crate) use refusals::Refusals;

use crate::Result;
use crate::backend::{self, Backend, Handle, Usage};
use caps::Caps;

/// Enough submissions to keep the GPU fed, and few enough to bound what a caller who never reads can pile up.
pub(crate) const MAX_IN_FLIGHT: usize = 16;

/// A GPU, and the queue of work for it. Clones share both, and may be used from any thread.
///
/// Ops append to a batch, which is submitted on a read, on [`flush`](Self::flush), or once it holds enough
/// work. To use a device that you already have, see the modules `wgpu31` and `wgpu30`.
#[derive(Clone)]
pub struct Gpu(Arc<Inner>);

struct Inner {
    backend: Box<dyn Backend>,
    caps: Caps,
    pipelines: pipelines::Pipelines,
    batch: Mutex<batch::Batch>,
    /// The uniform buffer of the batch's params.
    ring: Handle,
    pool: Mutex<pool::Pool>,
    bind_groups: Mutex<bind_groups::BindGroups>,
    faults: faults::Faults,
    spare_readbacks: Mutex<Vec<Handle>>,
    /// The batch at which [`Gpu::ready`] last asked to hear of the GPU's progress, and the answer.
    milestone: Mutex<(u64, Option<mapping::Signal>)>,
    /// What is bound in the place of an absent or empty tensor: for reading, and for writing.
    placeholders: [Arc<Block>; 2],
    next_nonce: AtomicI64,
    #[cfg(feature = "conformance")]
    poisons: std::sync::atomic::AtomicBool,
}

/// A panic elsewhere leaves nothing half done that matters here.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    /// Opens the most powerful adapter, with every feature and limit that helps.
    ///
    /// wgpu's variables `WGPU_BACKEND` and `WGPU_POWER_PREF` steer the choice.
    #[cfg(not(target_family = "wasm"))]
    pub fn new() -> Result<Self> {
        pollster::block_on(Self::request())
    }

    /// As [`new`](Self::new), without blocking. This is the way in a browser.
    pub async fn request() -> Result<Self> {
        backend::request(false).await
    }

    /// Opens the adapter with WebGPU's default limits and no feature but f16, to test what any browser would run.
    #[cfg(not(target_family = "wasm"))]
    pub fn baseline() -> Result<Self> {
        pollster::block_on(backend::request(true))
    }

    pub(crate) fn on(backend: Box<dyn Backend>, caps: Caps) -> Result<Self> {
        let placeholder = || {
            let buffer = backend.create_buffer(work::PLACEHOLDER_BYTES, Usage::Storage);
            buffer.map(|buffer| Block::unpooled(buffer, &*backend))
        };
        let ring = backend.create_buffer(batch::UNIFORM_BYTES as u64, Usage::Uniform)?;
        Ok(Self(Arc::new(Inner {
            placeholders: [placeholder()?, placeholder()?],
            batch: Mutex::new(batch::Batch::new()),
            ring,
            faults: faults::Faults::new(&*backend)?,
            pipelines: pipelines::Pipelines::default(),
            bind_groups: Mutex::default(),
            spare_readbacks: Mutex::default(),
            milestone: Mutex::default(),
            pool: Mutex::default(),
            next_nonce: AtomicI64::new(foldhash::quality::RandomState::default().hash_one(0) as i64),
            #[cfg(feature = "conformance")]
            poisons: false.into(),
            backend,
            caps,
        })))
    }

    /// The adapter's name.
    pub fn name(&self) -> &str {
        &self.0.caps.name
    }

    /// Whether tensors of [`f16`](struct@crate::f16) work here.
    pub fn supports_f16(&self) -> bool {
        self.0.caps.f16
    }

    /// The most bytes that one tensor can take.
    pub fn max_tensor_bytes(&self) -> u64 {
        self.0.caps.max_binding_size as u64
    }

    pub(crate) fn caps(&self) -> &Caps {
        &self.0.caps
    }

    /// Another number each time, from an arbitrary start.
    pub(crate) fn nonce(&self) -> i64 {
        self.0.next_nonce.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    /// Empties the caches, as a browser has refused something that may be in one, and may be short of memory.
    fn forget_refused(&self, cause: &crate::Error) {
        self.0.pipelines.note_refusal(cause);
        lock(&self.0.pool).shrink_idle_to(0, self);
        *lock(&self.0.bind_groups) = bind_groups::BindGroups::default();
    }
}

/// Two are equal when one is a clone of the other, and so their tensors can be mixed.
impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Gpu {}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.name()).finish()
    }
}

/// The case runner fills fresh outputs and scratch with a pattern, to show what a kernel didn't write.
#[cfg(feature = "conformance")]
impl Gpu {
    pub(crate) fn start_poisoning(&self) {
        self.0.poisons.store(true, Ordering::Relaxed);
    }

    pub(crate) fn poisons(&self) -> bool {
        self.0.poisons.load(Ordering::Relaxed)
    }
}
