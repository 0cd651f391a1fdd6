//! Whether a block holds its tensor's values, and what wrote them.
//!
//! This follows call order, not the GPU's progress: a block counts as filled once the work that fills it is queued.

use std::sync::atomic::{AtomicU64, Ordering};

/// Why a tensor holds no values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gap {
    Captured,
    Traced,
    Abandoned,
    Refused,
}

impl Gap {
    const ALL: [Self; 4] = [Self::Captured, Self::Traced, Self::Abandoned, Self::Refused];

    pub fn reason(self) -> &'static str {
        match self {
            Self::Captured => "it was made in a capture, and its plan has not run",
            Self::Traced => "it was made in `explain` or `warm_up`, which run nothing",
            Self::Abandoned => "it was made in a capture that failed",
            Self::Refused => "the work that was to fill it failed",
        }
    }
}

/// Batches count from 1, so this is none of them.
pub(super) const UPLOADED: u64 = 0;
/// Plans count from 1 too.
pub(super) const CALLER: u64 = 0;

#[derive(Default)]
pub(crate) struct Contents {
    /// The batch that filled it, or a [`Gap`], counted down from the greatest number.
    state: AtomicU64,
    /// The plan that wrote it last.
    writer: AtomicU64,
}

impl Contents {
    pub(super) fn fill(&self, batch: u64) {
        self.state.store(batch, Ordering::Relaxed);
    }

    pub(super) fn empty(&self, gap: Gap) {
        self.state.store(!(gap as u64), Ordering::Relaxed);
    }

    /// The batch that filled it.
    pub fn batch(&self) -> Result<u64, Gap> {
        let state = self.state.load(Ordering::Relaxed);
        if !state < Gap::ALL.len() as u64 { Err(Gap::ALL[!state as usize]) } else { Ok(state) }
    }

    pub fn set_writer(&self, plan: u64) {
        self.writer.store(plan, Ordering::Relaxed);
    }

    pub fn writer(&self) -> u64 {
        self.writer.load(Ordering::Relaxed)
    }
}
