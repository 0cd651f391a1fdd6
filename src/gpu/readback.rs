//! Getting bytes back from the device, and with them the faults that kernels raised.
//!
//! A read takes its place in the queue when it is called. Its future only waits for the bytes.

use super::faults::Thread;
use super::mapping::{Mapping, Signal, Wait};
use super::work::Bound;
use super::{Gpu, MAX_IN_FLIGHT, lock};
use crate::Result;
use crate::backend::verdicts::ARE_LATE;
use crate::backend::{Download, Slice};

/// A read that is submitted.
pub(crate) struct Read {
    gpu: Gpu,
    thread: Thread,
    flags: Mapping,
    /// Whether it is for this read to hand their buffer back.
    owns_flags: bool,
    data: Option<Mapping>,
}

impl Read {
    /// What tells that the read's submission has run.
    #[cfg(not(target_family = "wasm"))]
    pub fn signal(&self) -> (Gpu, Signal) {
        (self.gpu.clone(), self.flags.signal.clone())
    }

    /// Shows the bytes to `read`, once they are there.
    async fn show(self, wait: Wait, read: &mut (dyn FnMut(&[u8]) + Send)) -> Result<()> {
        let (gpu, faults) = (&self.gpu, &self.gpu.0.faults);
        self.flags.finish(gpu, wait).await?;
        if self.owns_flags {
            self.flags.read(gpu, &mut |_| ())?;
        }
        match &self.data {
            Some(data) => data.finish(gpu, wait).await.and_then(|()| data.read(gpu, read))?,
            None => read(&[]),
        }
        // Another thread's read may have taken this one's faults with it.
        let earlier = || faults.collect(gpu, &lock(&gpu.0.batch));
        while let Some(copy) = earlier()?.filter(|copy| copy.batch <= self.flags.batch) {
            copy.signal.wait(gpu, wait).await?;
        }
        faults.report(&self.thread, self.flags.batch)
    }

    /// `decode` of the bytes.
    pub async fn finish<T: Default + Send>(self, wait: Wait, decode: impl Fn(&[u8]) -> T + Send + Sync) -> Result<T> {
        let mut decoded = T::default();
        self.show(wait, &mut |bytes| decoded = decode(bytes)).await.map(|()| decoded)
    }
}

impl Gpu {
    /// Waits for the work so far, and reports any fault that the GPU met in it, as a read would.
    #[cfg(not(target_family = "wasm"))]
    pub fn check(&self) -> Result<()> {
        pollster::block_on(self.start_check(true))
    }

    /// As [`check`](Self::check), without blocking. This is the way in a browser.
    pub fn check_async(&self) -> impl Future<Output = Result<()>> {
        self.start_check(false)
    }

    fn start_check(&self, block: bool) -> impl Future<Output = Result<()>> {
        let read = self.refuse_in_trace("a read").and_then(|()| self.read(None));
        async move { read?.finish(Wait::fully_if(block), |_| ()).await.and_then(|()| lock(&self.0.batch).refusals.report()) }
    }

    /// Waits until the GPU is at most a few submissions behind. It reads nothing, and leaves the GPU work to do.
    ///
    /// A page that never reads awaits this once a frame, so that work doesn't pile up. Natively a call that finds the
    /// GPU far behind waits by itself, and this is ready at once.
    pub async fn ready(&self) -> Result<()> {
        if !ARE_LATE {
            return self.failure();
        }
        let batch = lock(&self.0.batch).number;
        let behind = {
            let (last, milestone) = &mut *lock(&self.0.milestone);
            (batch - *last >= MAX_IN_FLIGHT as u64 / 2).then(|| {
                let next = Signal::new(self);
                self.backend().when_done(next.callback());
                *last = batch;
                milestone.replace(next)
            })
        };
        if let Some(milestone) = behind.flatten() {
            milestone.wait(self, Wait::Never).await?;
        }
        self.failure()
    }

    /// Submits the work so far, and then a copy of `source`.
    pub(crate) fn read(&self, source: Option<Bound>) -> Result<Read> {
        let (faults, source) = (&self.0.faults, source.filter(|source| source.size > 0));
        let batch = &mut *lock(&self.0.batch);
        batch.settle(self);
        faults.collect(self, batch)?;
        let mut from = vec![(faults.slice(self)?, true)];
        if let Some(Bound { block, offset, size, .. }) = &source {
            batch.refusals.check_filled(block, "the tensor")?;
            from.push((Slice { buffer: self.place(block)?, offset: *offset, size: *size }, false));
        }
        let to = from.iter().map(|(from, _)| self.readback_buffer(from.size)).collect::<Result<Vec<_>>>()?;
        let downloads: Vec<_> = from.iter().zip(&to).map(|(&(from, clear), to)| Download { from, to, clear }).collect();
        let number = batch.number;
        batch.submit(self, &downloads, source.as_ref().is_some_and(|source| source.block.is_exposed()))?;
        let flags = Mapping::start(self, to[0].clone(), downloads[0].from.size, number);
        let owns_flags = !faults.take_over(&flags);
        // The work that fills it may just have been refused.
        source.iter().try_for_each(|source| batch.refusals.check_filled(&source.block, "the tensor"))?;
        let data = downloads.get(1).map(|data| Mapping::start(self, data.to.clone(), data.from.size, number));
        Ok(Read { gpu: self.clone(), thread: Thread::current(), flags, owns_flags, data })
    }
}
