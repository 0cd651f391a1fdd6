//! A read that a loop polls, with no executor.

use std::fmt;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use super::RawTensor;
use crate::error::error;
use crate::gpu::lock;
use crate::gpu::mapping::Wait;
use crate::{Result, Storable};

#[cfg(not(target_family = "wasm"))]
type Values<T> = Pin<Box<dyn Future<Output = Result<Vec<T>>> + Send>>;
#[cfg(target_family = "wasm")]
type Values<T> = Pin<Box<dyn Future<Output = Result<Vec<T>>>>>;

/// A read that [`Tensor::start_read`](crate::Tensor::start_read) has submitted.
///
/// It gives the values that the tensor held at that call, and any fault that the GPU had met by then. It borrows
/// nothing, so it can be kept from frame to frame, and it may be dropped at any time.
#[must_use = "a read that nobody polls or waits for only costs time"]
pub struct Reading<T: Storable> {
    /// Gone once it has given its result. The mutex only makes the reading `Sync`.
    values: Mutex<Option<Values<T>>>,
    #[cfg(not(target_family = "wasm"))]
    submitted: (crate::Gpu, crate::gpu::mapping::Signal),
}

impl<T: Storable> Reading<T> {
    pub(super) fn start(tensor: &RawTensor) -> Result<Self> {
        let (read, count, len) = (tensor.start_read()?, tensor.len(), tensor.bytes() as usize);
        Ok(Self {
            #[cfg(not(target_family = "wasm"))]
            submitted: read.signal(),
            values: Mutex::new(Some(Box::pin(read.finish(Wait::Never, move |bytes| T::decode(&bytes[..len], count))))),
        })
    }

    /// The elements, if they have arrived. It never blocks. In a browser they arrive only after the page has yielded.
    ///
    /// It gives them, or an error, once. To poll again after that is an `Invalid` error.
    pub fn poll(&mut self) -> Result<Option<Vec<T>>> {
        let slot = &mut *lock(&self.values);
        let values = slot.as_mut().ok_or_else(|| error!(Invalid, "this read has already given its result"))?;
        let Poll::Ready(result) = values.as_mut().poll(&mut Context::from_waker(Waker::noop())) else {
            return Ok(None);
        };
        *slot = None;
        result.map(Some)
    }

    /// Waits for the elements, and not for any work that was queued after the read.
    #[cfg(not(target_family = "wasm"))]
    pub fn wait(mut self) -> Result<Vec<T>> {
        let (gpu, signal) = &self.submitted;
        pollster::block_on(signal.wait(gpu, Wait::Fully))?;
        // Another thread's poll may still be running the callbacks.
        loop {
            match self.poll()? {
                Some(values) => return Ok(values),
                None => std::thread::yield_now(),
            }
        }
    }
}

impl<T: Storable> fmt::Debug for Reading<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reading({})", T::KIND)
    }
}
