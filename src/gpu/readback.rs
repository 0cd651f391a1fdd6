//! Getting bytes back from the device, and with them the faults that kernels raised.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::work::Bound;
use super::{Block, Gpu, lock};
use crate::backend::{Backend, Download, Handle, Slice, Usage};
use crate::error::error;
use crate::{Error, ErrorKind, Result};

/// Each kind of fault has a flag, at an offset that can be bound. So kernels needn't know their op.
const FLAG_STEP: u64 = 256;
const MAX_FLAGS: usize = 256;
/// Readback buffers of this size are kept, as a decoding loop reads a few bytes at each step.
const SMALL_READ: u64 = MAX_FLAGS as u64 * FLAG_STEP;
const MAX_SPARE: usize = 8;

pub(super) struct Faults {
    flags: Arc<Block>,
    /// The op and the message of each flag.
    kinds: Mutex<Vec<(&'static str, &'static str)>>,
    /// Copies of the flags that nobody has looked at. They outlive a read that is dropped halfway.
    unread: Mutex<Vec<Arc<Mapping>>>,
    spare: Mutex<Vec<Handle>>,
}

impl Faults {
    pub fn new(backend: &dyn Backend) -> Result<Self> {
        let flags = Block::foreign(backend.create_buffer(SMALL_READ, Usage::Storage)?);
        Ok(Self { flags, kinds: Mutex::default(), unread: Mutex::default(), spare: Mutex::default() })
    }
}

/// A readback buffer that is being mapped.
pub(crate) struct Mapping {
    buffer: Handle,
    size: u64,
    progress: Arc<Mutex<Progress>>,
}

#[derive(Default)]
struct Progress {
    succeeded: Option<bool>,
    waker: Option<Waker>,
}

impl Mapping {
    pub fn start(gpu: &Gpu, buffer: Handle, size: u64) -> Self {
        let progress = Arc::<Mutex<Progress>>::default();
        let theirs = progress.clone();
        let done = move |succeeded| {
            let waker =
                std::mem::replace(&mut *lock(&theirs), Progress { succeeded: Some(succeeded), waker: None }).waker;
            waker.into_iter().for_each(Waker::wake);
        };
        gpu.backend().map(&buffer, size, Box::new(done));
        Self { buffer, size, progress }
    }

    pub async fn finish(&self, gpu: &Gpu, block: bool) -> Result<()> {
        let succeeded = poll_fn(|context| {
            let polled = gpu.backend().poll(block && lock(&self.progress).succeeded.is_none());
            let mut progress = lock(&self.progress);
            match (polled, progress.succeeded) {
                (Err(error), _) => return Poll::Ready(Err(error)),
                (_, Some(succeeded)) => return Poll::Ready(Ok(succeeded)),
                // A browser calls back by itself. Elsewhere only polling does, and opkiln starts no thread for it.
                _ if gpu.caps().is_browser => progress.waker = Some(context.waker().clone()),
                _ => context.waker().wake_by_ref(),
            }
            Poll::Pending
        });
        match succeeded.await {
            Ok(true) => Ok(()),
            Ok(false) => Err(gpu.fail(error!(Device, "the device is lost: a read from it failed"))),
            Err(error) => Err(gpu.fail(error)),
        }
    }

    pub fn read(&self, gpu: &Gpu, read: &mut dyn FnMut(&[u8])) -> Result<()> {
        gpu.backend().read_mapped(&self.buffer, self.size, read)?;
        let mut spare = lock(&gpu.0.faults.spare);
        if self.size <= SMALL_READ && spare.len() < MAX_SPARE {
            spare.push(self.buffer.clone());
        }
        Ok(())
    }
}

impl Gpu {
    /// Waits for the work so far, and reports any fault that the GPU met in it, as a read would.
    #[cfg(not(target_family = "wasm"))]
    pub fn check(&self) -> Result<()> {
        pollster::block_on(self.download(None, true, |_| ()))
    }

    /// As [`check`](Self::check), without blocking. This is the way in a browser.
    pub async fn check_async(&self) -> Result<()> {
        self.download(None, false, |_| ()).await
    }

    /// The flag that a kernel of `op` sets to raise `message`.
    pub(crate) fn fault_flag(&self, op: &'static str, message: &'static str) -> Result<Bound> {
        let mut kinds = lock(&self.0.faults.kinds);
        let known = kinds.iter().position(|kind| std::ptr::eq(kind.0, op) && std::ptr::eq(kind.1, message));
        let flag = known.or_else(|| kinds.iter().position(|kind| *kind == (op, message))).unwrap_or(kinds.len());
        if flag == MAX_FLAGS {
            return Err(error!(Unsupported, "a Gpu tells at most {MAX_FLAGS} kinds of fault apart"));
        }
        if flag == kinds.len() {
            kinds.push((op, message));
        }
        Ok(Bound { block: self.0.faults.flags.clone(), offset: flag as u64 * FLAG_STEP, size: 4 })
    }

    pub(crate) fn readback_buffer(&self, size: u64) -> Result<Handle> {
        let spare = if size <= SMALL_READ { lock(&self.0.faults.spare).pop() } else { None };
        spare.map_or_else(|| self.backend().create_buffer(size.max(SMALL_READ), Usage::Readback), Ok)
    }

    /// `decode` of the bytes of `source`, once the work so far is done.
    pub(crate) async fn download<T>(
        &self,
        source: Option<Slice<'_>>,
        block: bool,
        decode: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        crate::plan::refuse_in_capture(self, "a read")?;
        let (flags, data) = self.start_download(source.filter(|source| source.size > 0))?;
        flags.finish(self, block).await?;
        let (mut decode, mut decoded) = (Some(decode), None);
        if let Some(data) = data {
            data.finish(self, block).await?;
            data.read(self, &mut |bytes| decoded = decode.take().map(|decode| decode(bytes)))?;
        }
        self.report_faults()?;
        decoded.or_else(|| Some(decode?(&[]))).ok_or_else(|| error!(Device, "a read gave nothing"))
    }

    fn start_download(&self, source: Option<Slice<'_>>) -> Result<(Arc<Mapping>, Option<Mapping>)> {
        let faults = &self.0.faults;
        let size = lock(&faults.kinds).len().max(1) as u64 * FLAG_STEP;
        let (flags, data) =
            (self.readback_buffer(size)?, source.map(|source| self.readback_buffer(source.size)).transpose()?);
        let mut downloads =
            vec![Download { from: Slice { buffer: &faults.flags.buffer, offset: 0, size }, to: &flags, clear: true }];
        downloads.extend(source.zip(data.as_ref()).map(|(from, to)| Download { from, to, clear: false }));
        self.submit(&downloads)?;
        let flags = Arc::new(Mapping::start(self, flags, size));
        lock(&faults.unread).push(flags.clone());
        Ok((flags, source.zip(data).map(|(source, buffer)| Mapping::start(self, buffer, source.size))))
    }

    fn report_faults(&self) -> Result<()> {
        let is_mapped = |flags: &mut Arc<Mapping>| lock(&flags.progress).succeeded == Some(true);
        let mapped: Vec<_> = lock(&self.0.faults.unread).extract_if(.., is_mapped).collect();
        let mut raised = Vec::new();
        for flags in mapped {
            flags.read(self, &mut |bytes| {
                let kinds = lock(&self.0.faults.kinds);
                raised.extend(
                    bytes
                        .iter()
                        .step_by(FLAG_STEP as usize)
                        .zip(&*kinds)
                        .filter(|(flag, _)| **flag != 0)
                        .map(|(_, kind)| *kind),
                );
            })?;
        }
        let Some(((op, message), others)) = raised.split_first() else { return Ok(()) };
        let others: String = others.iter().map(|(op, message)| format!("; also {op}: {message}")).collect();
        Err(Error::new(ErrorKind::Fault, message).in_op(op, &others))
    }
}
