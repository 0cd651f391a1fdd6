//! The faults that kernels raise, and whom to tell.
//!
//! Each kind of fault has a flag for each thread, at an offset that can be bound, so kernels needn't know their op or
//! their caller. Every read copies the flags and clears them. The first read to see a fault reports it, and so does
//! the next read of each thread whose work had that flag.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::batch::Batch;
use super::mapping::{Mapping, SMALL_READ};
use super::work::Bound;
use super::{Block, Gpu, lock};
use crate::backend::verdicts::ARE_LATE;
use crate::backend::{Backend, Shared, Slice, Usage};
use crate::error::error;
use crate::{Error, ErrorKind, Result};

const FLAG_STEP: u64 = 256;
/// Four words: what was raised, and then an index of 64 bits and its bound.
const FLAG_BYTES: usize = 16;
/// The bit of the first word that says that the others are set.
const HAS_INDEX: u32 = 2;
const MAX_FLAGS: usize = (SMALL_READ / FLAG_STEP) as usize;
/// Past this many flags, threads share them, so that new kinds still find room.
const MAX_PRIVATE_FLAGS: usize = MAX_FLAGS / 2;

/// A thread, which may have ended.
#[derive(Clone)]
pub(super) struct Thread(Weak<()>);

impl Thread {
    pub fn current() -> Self {
        thread_local!(static LIFE: Arc<()> = Arc::default());
        Self(LIFE.try_with(Arc::downgrade).unwrap_or_default())
    }

    fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl PartialEq for Thread {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

pub(super) struct Faults {
    block: Arc<Block>,
    /// The first flag brings it, so a program whose ops raise no faults links none of its code.
    ledger: OnceLock<Box<Mutex<dyn Keeping>>>,
}

/// What the [`Ledger`] does for the methods of [`Faults`].
trait Keeping: Shared {
    fn flag(&mut self, op: &'static str, message: &'static str) -> Result<usize>;
    fn count(&self) -> usize;
    fn note_use(&mut self, flag: usize);
    fn expect(&mut self, copy: &Mapping);
    fn collect(&mut self, gpu: &Gpu, batch: &Batch) -> Result<Option<Mapping>>;
    fn report(&mut self, reader: &Thread, batch: u64) -> Result<()>;
}

#[derive(Default)]
struct Ledger {
    flags: Vec<Flag>,
    /// The flags that work since the last copy has bound, with the threads that queued it.
    uses: Vec<(usize, Thread)>,
    /// Copies of the flags that nobody has looked at, with their uses. They outlive a read that is dropped halfway.
    unread: VecDeque<(Mapping, Vec<(usize, Thread)>)>,
    untold: Vec<Notice>,
}

struct Flag {
    op: &'static str,
    message: &'static str,
    owner: Thread,
}

/// A fault that has yet to be reported: to one thread, or else to whichever reads next.
struct Notice {
    to: Option<Thread>,
    flag: usize,
    batch: u64,
    index: Option<(i64, u32)>,
}

impl Faults {
    pub fn new(backend: &dyn Backend) -> Result<Self> {
        let block = Block::unpooled(backend.create_buffer(SMALL_READ, Usage::Storage)?, backend);
        Ok(Self { block, ledger: OnceLock::new() })
    }

    fn with<T>(&self, work: impl FnOnce(&mut dyn Keeping) -> T) -> Option<T> {
        self.ledger.get().map(|ledger| work(&mut *lock(ledger)))
    }

    /// Notes that this thread has queued work that writes `bound`, if that is a flag.
    pub fn note_use(&self, bound: &Bound) {
        if Arc::ptr_eq(&bound.block, &self.block) {
            self.with(|ledger| ledger.note_use((bound.offset / FLAG_STEP) as usize));
        }
    }

    /// The flags that are given out.
    pub fn slice<'a>(&'a self, gpu: &Gpu) -> Result<Slice<'a>> {
        let size = self.with(|ledger| ledger.count()).unwrap_or(0).max(1) as u64 * FLAG_STEP;
        Ok(Slice { buffer: gpu.place(&self.block)?, offset: 0, size })
    }

    /// Takes over a copy of the flags that was just submitted, unless there are none yet.
    pub fn take_over(&self, copy: &Mapping) -> bool {
        self.with(|ledger| ledger.expect(copy)).is_some()
    }

    /// Looks at the copies that have arrived, and gives the oldest that hasn't.
    pub fn collect(&self, gpu: &Gpu, batch: &Batch) -> Result<Option<Mapping>> {
        self.with(|ledger| ledger.collect(gpu, batch)).unwrap_or(Ok(None))
    }

    /// Fails with the faults, up to the end of `batch`, that `reader` is to hear of.
    pub fn report(&self, reader: &Thread, batch: u64) -> Result<()> {
        self.with(|ledger| ledger.report(reader, batch)).unwrap_or(Ok(()))
    }
}

impl Keeping for Ledger {
    fn flag(&mut self, op: &'static str, message: &'static str) -> Result<usize> {
        let (thread, flags) = (Thread::current(), &mut self.flags);
        let is_same = |a: &str, b: &str| std::ptr::eq(a, b) || a == b;
        let find = |is_fit: &dyn Fn(&Thread) -> bool| {
            flags.iter().position(|flag| is_fit(&flag.owner) && is_same(flag.op, op) && is_same(flag.message, message))
        };
        let own = find(&|owner| *owner == thread);
        let flag = own.or_else(|| find(&|owner| !owner.is_alive() || flags.len() >= MAX_PRIVATE_FLAGS));
        let flag = flag.unwrap_or(flags.len());
        match flags.get_mut(flag) {
            Some(flag) => flag.owner = thread,
            None if flag < MAX_FLAGS => flags.push(Flag { op, message, owner: thread }),
            None => return Err(error!(Unsupported, "a Gpu tells at most {MAX_FLAGS} kinds of fault apart")),
        }
        Ok(flag)
    }

    fn count(&self) -> usize {
        self.flags.len()
    }

    fn note_use(&mut self, flag: usize) {
        let entry = (flag, Thread::current());
        if !self.uses.contains(&entry) {
            self.uses.retain(|(_, thread)| thread.is_alive());
            self.uses.push(entry);
        }
    }

    fn expect(&mut self, copy: &Mapping) {
        // The list keeps its room, so that a warm call allocates nothing.
        self.unread.push_back((copy.clone(), self.uses.clone()));
        self.uses.clear();
    }

    fn collect(&mut self, gpu: &Gpu, batch: &Batch) -> Result<Option<Mapping>> {
        let has_arrived = |copy: &Mapping| {
            copy.signal.outcome().is_some() && (!ARE_LATE || gpu.backend().verdicts().are_in(copy.batch))
        };
        while let Some((copy, uses)) = self.unread.pop_front_if(|(copy, _)| has_arrived(copy)) {
            if copy.signal.outcome() == Some(true) && !batch.refusals.is_void(copy.batch) {
                copy.read(gpu, &mut |bytes| self.take_in(bytes, &uses, copy.batch))?;
            }
        }
        Ok(self.unread.front().map(|(copy, _)| copy.clone()))
    }

    fn report(&mut self, reader: &Thread, batch: u64) -> Result<()> {
        let Ledger { flags, untold, .. } = self;
        let is_due = |notice: &mut Notice| notice.batch <= batch && notice.to.as_ref().is_none_or(|to| to == reader);
        let (mut first, mut others, mut told) = (None, String::new(), Vec::new());
        for Notice { flag, index, .. } in untold.extract_if(.., is_due) {
            let Flag { op, message, .. } = flags[flag];
            if told.contains(&flag) {
                continue;
            }
            told.push(flag);
            let values = index.map(|(index, bound)| format!(": it is {index}, and the bound is {bound}"));
            let text = format!("{message}{}", values.unwrap_or_default());
            match first {
                None => first = Some((op, text)),
                Some(_) => others += &format!("; also {op}: {text}"),
            }
        }
        first.map_or(Ok(()), |(op, text)| Err(Error::new(ErrorKind::Fault, text).in_op(op, &others)))
    }
}

impl Ledger {
    fn take_in(&mut self, copy: &[u8], uses: &[(usize, Thread)], batch: u64) {
        for (flag, bytes) in copy.chunks(FLAG_STEP as usize).enumerate() {
            let [raised, low, high, bound]: [u32; 4] = bytemuck::pod_read_unaligned(&bytes[..FLAG_BYTES]);
            if raised == 0 {
                continue;
            }
            let index = (raised & HAS_INDEX != 0).then_some((i64::from(high as i32) << 32 | i64::from(low), bound));
            self.untold.retain(|notice| notice.to.as_ref().is_none_or(Thread::is_alive));
            let users = uses.iter().filter(|(own, _)| *own == flag).map(|(_, thread)| Some(thread.clone()));
            for to in users.chain([None]) {
                if !self.untold.iter().any(|notice| notice.flag == flag && notice.to == to) {
                    self.untold.push(Notice { to, flag, batch, index });
                }
            }
        }
    }
}

impl Gpu {
    /// The flag that a kernel of `op` sets to raise `message`, for this thread.
    pub(crate) fn fault_flag(&self, op: &'static str, message: &'static str) -> Result<Bound> {
        let Faults { block, ledger } = &self.0.faults;
        let flag = lock(ledger.get_or_init(|| Box::new(Mutex::new(Ledger::default())))).flag(op, message)?;
        Ok(Bound::new(block.clone(), flag as u64 * FLAG_STEP, FLAG_BYTES as u64))
    }
}
