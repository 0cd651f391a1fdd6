//! A thread's trace: while it has one, the thread's ops are collected there, and none runs.
//!
//! What they make has no buffer and no values, so a trace costs no memory on the device.

use std::cell::RefCell;

use foldhash::HashMap;

use super::contents::Gap;
use super::work::Work;
use super::{Block, Gpu, Lease};
use crate::Result;
use crate::error::error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Capture,
    Explain,
    WarmUp,
    WarmUpAnyShape,
}

/// Where a block of a trace comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Outside,
    Op,
    Zeros,
    Upload,
}

/// Some of a model's nodes, by name.
#[derive(Clone, Copy)]
pub enum Nodes {
    One(&'static str),
    Many(&'static [&'static str]),
}

impl Nodes {
    pub(crate) const NONE: Self = Self::Many(&[]);

    pub(crate) fn names(&self) -> &[&'static str] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        }
    }

    /// Makes them the nodes of the traced launches that have none yet.
    pub(crate) fn claim(self) {
        tracing(|trace| {
            trace.nodes.resize(trace.work.launches.len(), self);
            Some(())
        });
    }
}

pub(crate) struct Trace {
    pub gpu: Gpu,
    purpose: Purpose,
    pub work: Box<Work>,
    /// By launch, as far as a model has claimed any.
    pub nodes: Vec<Nodes>,
    /// A lease on every block that was made or bound, by its id.
    pub held: HashMap<u64, (Lease, Origin)>,
    /// Whether a plan will fill what the ops made.
    pub is_kept: bool,
    /// Calls reach these through the trace, so that a program which never makes one links neither.
    hold: fn(&mut Self, &Lease, Origin),
    add: fn(&Gpu, &Work, Purpose) -> Result<()>,
}

impl Drop for Trace {
    fn drop(&mut self) {
        for (lease, origin) in self.held.values().filter(|_| !self.is_kept) {
            if *origin == Origin::Op && lease.block.contents.batch() == Err(Gap::Captured) {
                lease.block.contents.empty(Gap::Abandoned);
            }
        }
    }
}

thread_local! {
    static TRACE: RefCell<Option<Trace>> = const { RefCell::new(None) };
}

/// `f` of this thread's trace, on whichever device.
fn tracing<T>(f: impl FnOnce(&mut Trace) -> Option<T>) -> Option<T> {
    TRACE.try_with(|trace| trace.borrow_mut().as_mut().and_then(f)).ok().flatten()
}

/// Ends the trace when it drops, so that a panic doesn't leave the thread tracing.
struct Tracing;

impl Drop for Tracing {
    fn drop(&mut self) {
        TRACE.take();
    }
}

impl Gpu {
    pub(crate) fn trace<T>(&self, purpose: Purpose, ops: impl FnOnce() -> Result<T>) -> Result<(T, Trace)> {
        if TRACE.with_borrow(Option::is_some) {
            return Err(error!(Invalid, "a capture can't start inside another"));
        }
        let (work, nodes, held) = Default::default();
        let hold =
            |trace: &mut Trace, lease: &Lease, origin| _ = trace.held.insert(lease.block.id, (lease.clone(), origin));
        TRACE.set(Some(Trace {
            gpu: self.clone(),
            purpose,
            work,
            nodes,
            held,
            is_kept: false,
            hold,
            add: Self::add_to_trace,
        }));
        let _guard = Tracing;
        let output = ops()?;
        Ok((output, TRACE.take().ok_or_else(|| error!(Invalid, "the capture ended early"))?))
    }

    /// That of this thread's trace, if it is on this device.
    pub(crate) fn purpose(&self) -> Option<Purpose> {
        tracing(|trace| (trace.gpu == *self).then_some(trace.purpose))
    }

    pub(crate) fn refuse_in_trace(&self, what: &str) -> Result<()> {
        self.purpose().map_or(Ok(()), |_| Err(error!(Invalid, "{what} can't be part of a capture, which runs nothing")))
    }

    /// Work on this device would run at once during another's trace, and be missing from its plan.
    pub(crate) fn refuse_in_others_trace(&self) -> Result<()> {
        match tracing(|trace| (trace.gpu != *self).then(|| trace.gpu.clone())) {
            Some(other) => {
                Err(error!(Invalid, "this work is on another device, {self:?}, than the capture's {other:?}"))
            }
            None => Ok(()),
        }
    }

    /// A block for an op to fill.
    pub(crate) fn lease_for_op(&self, bytes: u64) -> Result<Lease> {
        let Some(purpose) = self.purpose() else { return self.lease_spare(bytes) };
        let lease = Lease::new(self, Block::new(self.size_class(bytes)));
        lease.block.contents.empty(if purpose == Purpose::Capture { Gap::Captured } else { Gap::Traced });
        self.note_made(&lease, Origin::Op);
        Ok(lease)
    }

    pub(crate) fn note_made(&self, lease: &Lease, origin: Origin) {
        tracing(|trace| {
            (trace.gpu == *self && trace.purpose == Purpose::Capture).then(|| (trace.hold)(trace, lease, origin))
        });
    }

    /// Hands a call's dispatches to the trace, or else to the batch.
    pub(crate) fn commit(&self, work: &Work) -> Result<()> {
        match tracing(|trace| Some((trace.gpu == *self, trace.purpose, trace.add))) {
            _ if work.launches.is_empty() => Ok(()),
            None => self.enqueue(work),
            Some((false, ..)) => self.refuse_in_others_trace(),
            Some((true, purpose, add)) => add(self, work, purpose),
        }
    }

    fn add_to_trace(&self, work: &Work, purpose: Purpose) -> Result<()> {
        // Compiling now lets a variant that the driver refuses give way.
        for launch in work.launches.iter().filter(|_| purpose != Purpose::Explain) {
            self.pipeline(launch.kernel, &launch.label)?;
        }
        tracing(|trace| {
            for block in work.bounds().iter().map(|bound| &bound.block).filter(|_| purpose == Purpose::Capture) {
                trace.held.entry(block.id).or_insert_with(|| (Lease::new(self, block.clone()), Origin::Outside));
            }
            trace.work.append(work);
            Some(())
        });
        Ok(())
    }
}
