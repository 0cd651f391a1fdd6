//! A device's compiled kernels, and those that its driver refused.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError, RwLock};

use super::work::Label;
use super::{Gpu, lock};
use crate::backend::Handle;
use crate::error::error;
use crate::kernel::Kernel;
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(super) struct Pipelines {
    /// By the kernels' slots. A refused one is never tried again.
    slots: RwLock<Vec<Option<Handle>>>,
    /// Zero on most devices, which spares each call a look at `slots`.
    refusals: AtomicUsize,
    last_refusal: Mutex<Option<Error>>,
}

impl Pipelines {
    fn get(&self, slot: usize) -> Option<Handle> {
        self.slots.read().unwrap_or_else(PoisonError::into_inner).get(slot)?.clone()
    }

    pub fn note_refusal(&self, error: &Error) {
        *lock(&self.last_refusal) = Some(error.clone());
        self.refusals.fetch_add(1, Ordering::Release);
    }
}

impl Gpu {
    /// How many pipelines have been compiled. New shapes add none, unless they take a new variant.
    pub fn pipeline_count(&self) -> usize {
        let slots = self.0.pipelines.slots.read().unwrap_or_else(PoisonError::into_inner);
        slots.iter().flatten().filter(|pipeline| !pipeline.is_refused()).count()
    }

    /// Compiles on first use, outside every lock, so that other threads go on.
    pub(crate) fn pipeline(&self, kernel: &Kernel, label: &Label) -> Result<Handle> {
        let pipeline = match self.0.pipelines.get(kernel.slot()) {
            Some(pipeline) => pipeline,
            None => self.compile(kernel, label)?,
        };
        if pipeline.is_refused() { Err(self.refusal(format_args!("the driver refused {label}"))) } else { Ok(pipeline) }
    }

    #[cold]
    fn compile(&self, kernel: &Kernel, label: &Label) -> Result<Handle> {
        let pipeline = match self.backend().create_pipeline(&label.to_string(), kernel, self.caps()) {
            Err(error) if error.kind() == ErrorKind::Device => {
                self.failure()?;
                self.0.pipelines.note_refusal(&error);
                let refused = Handle::new(());
                refused.refuse();
                refused
            }
            compiled => compiled?,
        };
        let mut slots = self.0.pipelines.slots.write().unwrap_or_else(PoisonError::into_inner);
        let len = slots.len().max(kernel.slot() + 1);
        slots.resize(len, None);
        Ok(slots[kernel.slot()].get_or_insert(pipeline).clone())
    }

    /// It grows whenever the driver refuses a pipeline.
    pub(crate) fn refusal_count(&self) -> usize {
        self.0.pipelines.refusals.load(Ordering::Acquire)
    }

    pub(crate) fn refuses(&self, kernel: &Kernel) -> bool {
        self.refusal_count() > 0 && self.0.pipelines.get(kernel.slot()).is_some_and(|pipeline| pipeline.is_refused())
    }

    /// `what`, with the driver's last words.
    #[cold]
    pub(crate) fn refusal(&self, what: std::fmt::Arguments<'_>) -> Error {
        match &*lock(&self.0.pipelines.last_refusal) {
            Some(cause) => error!(Unsupported, "{what}, on {} ({cause})", self.name()),
            None => error!(Unsupported, "{what}"),
        }
    }
}
