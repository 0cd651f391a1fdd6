//! Readback buffers, and waiting for the device's callbacks.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::{Gpu, lock};
use crate::Result;
use crate::backend::verdicts::ARE_LATE;
use crate::backend::{Handle, Usage};
use crate::error::error;

/// Readback buffers of this size are kept, as a decoding loop reads a few bytes at each step.
pub(super) const SMALL_READ: u64 = 64 << 10;
const MAX_SPARE: usize = 8;

/// More than a frame loop makes for one read. An executor that has nothing else to do makes them in microseconds.
const FREE_POLLS: u32 = 64;
const NAP: Duration = Duration::from_millis(1);

/// How long one poll of a future may wait for the device. A browser never does.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    Never,
    /// For a nap, once it is plain that an executor spins on the future.
    Briefly,
    Fully,
}

impl Wait {
    pub fn fully_if(blocks: bool) -> Self {
        if blocks { Self::Fully } else { Self::Briefly }
    }
}

/// Whether something that the device does in its own time has succeeded.
#[derive(Clone)]
pub(crate) struct Signal {
    state: Arc<Mutex<(Option<bool>, Vec<Waker>)>>,
    /// The last one that it depends on.
    submission: Option<Handle>,
}

impl Signal {
    /// For something that needs only what has been submitted so far.
    pub fn new(gpu: &Gpu) -> Self {
        Self { state: Arc::default(), submission: gpu.backend().latest() }
    }

    pub fn callback(&self) -> Box<dyn FnOnce(bool) + Send> {
        let state = self.state.clone();
        Box::new(move |succeeded| {
            let (_, wakers) = std::mem::replace(&mut *lock(&state), (Some(succeeded), Vec::new()));
            wakers.into_iter().for_each(Waker::wake);
        })
    }

    pub fn outcome(&self) -> Option<bool> {
        lock(&self.state).0
    }

    pub async fn wait(&self, gpu: &Gpu, wait: Wait) -> Result<bool> {
        let mut polls = 0u32;
        let outcome = poll_fn(|context| {
            polls = polls.saturating_add(1);
            let timeout = match wait {
                Wait::Fully if !ARE_LATE => None,
                Wait::Briefly if !ARE_LATE && polls > FREE_POLLS => Some(NAP),
                _ => Some(Duration::ZERO),
            };
            if self.outcome().is_none() {
                gpu.backend().poll(self.submission.as_ref(), timeout)?;
            }
            match &mut *lock(&self.state) {
                (Some(succeeded), _) => return Poll::Ready(Ok(*succeeded)),
                // A browser calls back by itself. Elsewhere only polling does, and opkiln starts no thread for it.
                (_, wakers) if gpu.caps().is_browser => wakers.push(context.waker().clone()),
                _ => context.waker().wake_by_ref(),
            }
            Poll::Pending
        });
        outcome.await.map_err(|error| lock(&gpu.0.batch).fail(error))
    }
}

/// A readback buffer that is being mapped.
#[derive(Clone)]
pub(crate) struct Mapping {
    buffer: Handle,
    size: u64,
    /// The batch in which the buffer was filled.
    pub(super) batch: u64,
    pub(super) signal: Signal,
}

impl Mapping {
    pub fn start(gpu: &Gpu, buffer: Handle, size: u64, batch: u64) -> Self {
        let signal = Signal::new(gpu);
        gpu.backend().map(&buffer, size, signal.callback());
        Self { buffer, size, batch, signal }
    }

    /// Waits until the buffer is mapped, and known to hold what was copied to it.
    pub async fn finish(&self, gpu: &Gpu, wait: Wait) -> Result<()> {
        let succeeded = self.signal.wait(gpu, wait).await?;
        if ARE_LATE {
            gpu.verdicts_on(self.batch).await;
        }
        let mut batch = lock(&gpu.0.batch);
        match (batch.refusals.is_void(self.batch), succeeded) {
            (true, _) => Err(batch.refusals.cause()),
            (_, false) => Err(batch.fail(error!(Device, "the device is lost: a read from it failed"))),
            _ => Ok(()),
        }
    }

    pub fn read(&self, gpu: &Gpu, read: &mut dyn FnMut(&[u8])) -> Result<()> {
        gpu.backend().read_mapped(&self.buffer, self.size, read)?;
        let mut spare = lock(&gpu.0.spare_readbacks);
        if self.size <= SMALL_READ && spare.len() < MAX_SPARE {
            spare.push(self.buffer.clone());
        }
        Ok(())
    }
}

impl Gpu {
    pub(crate) fn readback_buffer(&self, size: u64) -> Result<Handle> {
        let spare = if size <= SMALL_READ { lock(&self.0.spare_readbacks).pop() } else { None };
        spare.map_or_else(|| self.backend().create_buffer(size.max(SMALL_READ), Usage::Readback), Ok)
    }

    /// Waits until a browser has judged every call up to the end of a batch.
    async fn verdicts_on(&self, batch: u64) {
        poll_fn(|context| {
            lock(&self.0.batch).settle(self);
            if self.backend().verdicts().are_in(batch) {
                return Poll::Ready(());
            }
            self.backend().verdicts().listen(context.waker());
            Poll::Pending
        })
        .await
    }
}
