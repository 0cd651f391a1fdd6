//! Work that the device refused, and the tensors that hold no values because of it or because nothing has run.
//!
//! wgpu refuses a whole submission for one buffer that the application has mapped or destroyed. Natively it says so at
//! once, and the batch's jobs are submitted again one by one, so only the job at fault fails, with those that use its
//! results. A browser says so later, and then all that was computed in between is void.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Block;
use super::contents::Gap;
use super::work::Bound;
use crate::backend::verdicts::ARE_LATE;
use crate::backend::{Backend, Handle, Submission};
use crate::error::error;
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(crate) struct Refusals {
    /// Where each job starts among the batch's commands and in `bounds`, from the first that binds an exposed buffer.
    jobs: Vec<(usize, usize)>,
    bounds: Vec<Bound>,
    last_job_failed: bool,
    /// The batches whose results a browser's refusal has cast doubt on, in order.
    void: Vec<RangeInclusive<u64>>,
    cause: Option<Error>,
    is_reported: bool,
}

impl Refusals {
    #[cold]
    pub fn blame_application(cause: &Error) -> Error {
        error!(Invalid, "a buffer or texture of the application's is mapped, destroyed or another device's ({cause})")
    }

    /// The error of a call on `bounds` that the device refused.
    pub fn blame(bounds: &[Bound], cause: Error) -> Error {
        let is_exposed = bounds.iter().any(|bound| bound.block.is_exposed());
        if is_exposed && cause.kind() == ErrorKind::Device { Self::blame_application(&cause) } else { cause }
    }

    /// Remembers a job that starts at `command`, if it may have to be submitted alone.
    pub fn watch(&mut self, bounds: &[Bound], command: usize) {
        if self.is_watching() || bounds.iter().any(|bound| bound.block.is_exposed()) {
            // A job without dispatches leaves its place to the next, so these lists are no longer than a batch's.
            if let Some((_, first)) = self.jobs.pop_if(|(start, _)| *start == command) {
                self.bounds.truncate(first);
            }
            self.jobs.push((command, self.bounds.len()));
            self.bounds.extend_from_slice(bounds);
        }
    }

    pub fn is_watching(&self) -> bool {
        !self.jobs.is_empty()
    }

    pub fn stop_watching(&mut self) {
        self.jobs.clear();
        self.bounds.clear();
    }

    /// Submits all that it can of a submission that was refused. The inner error is that of the downloads.
    #[cold]
    pub fn salvage(&mut self, backend: &dyn Backend, whole: Submission<'_>, batch: u64) -> Result<Result<()>> {
        let submit = |commands| backend.submit(Submission { commands, downloads: &[], ..whole });
        let end = (whole.commands.len(), self.bounds.len());
        submit(&whole.commands[..self.jobs.first().unwrap_or(&end).0])?;
        for i in 0..self.jobs.len() {
            let (start, end) = (self.jobs[i], *self.jobs.get(i + 1).unwrap_or(&end));
            let bounds = &self.bounds[start.1..end.1];
            let sent = self.first_gap(bounds).is_none().then(|| submit(&whole.commands[start.0..end.0]));
            self.last_job_failed = !matches!(sent, Some(Ok(())));
            if self.last_job_failed {
                Self::spoil(bounds);
            } else {
                bounds.iter().filter(|bound| bound.is_output).for_each(|bound| bound.block.contents.fill(batch));
            }
            if let Some(Err(cause)) = sent {
                (self.cause, self.is_reported) = (Some(Self::blame_application(&cause)), false);
            }
        }
        Ok(backend.submit(Submission { commands: &[], ..whole }).map_err(|cause| Self::blame_application(&cause)))
    }

    /// Marks the outputs of a job that failed.
    pub fn spoil(bounds: &[Bound]) {
        bounds.iter().filter(|bound| bound.is_output).for_each(|bound| bound.block.contents.empty(Gap::Refused));
    }

    /// Marks the outputs of a job that `cause` stopped halfway, which its caller is told of.
    pub fn give_up(&mut self, bounds: &[Bound], cause: Error) -> Error {
        Self::spoil(bounds);
        self.cause = Some(Self::blame(bounds, cause));
        self.cause()
    }

    /// Voids `batches`, unless an earlier refusal has voided the first, which then likely caused this one too.
    pub fn void(&mut self, batches: RangeInclusive<u64>, cause: Error) -> bool {
        if self.is_void(*batches.start()) {
            return false;
        }
        let adjoining = self.void.pop_if(|last| last.end() + 1 == *batches.start());
        self.void.push(*adjoining.as_ref().unwrap_or(&batches).start()..=*batches.end());
        (self.cause, self.is_reported, self.last_job_failed) = (Some(cause), false, true);
        true
    }

    pub fn is_void(&self, batch: u64) -> bool {
        let next = || self.void.get(self.void.partition_point(|batches| *batches.end() < batch));
        ARE_LATE && next().is_some_and(|batches| batches.contains(&batch))
    }

    pub fn forget_last_job(&mut self) {
        self.last_job_failed = false;
    }

    /// Fails if the newest job has been refused since [`forget_last_job`](Self::forget_last_job).
    pub fn check_last_job(&mut self) -> Result<()> {
        if self.last_job_failed { Err(self.cause()) } else { Ok(()) }
    }

    /// The latest refusal, which now counts as reported.
    pub fn cause(&mut self) -> Error {
        self.is_reported = true;
        self.cause.clone().unwrap_or_else(|| error!(Device, "the device refused some work"))
    }

    /// The latest refusal, if no error has told of it yet.
    pub fn report(&mut self) -> Result<()> {
        if self.cause.is_some() && !self.is_reported { Err(self.cause()) } else { Ok(()) }
    }

    fn gap(&self, block: &Block) -> Option<Gap> {
        match block.contents.batch() {
            Ok(batch) => {
                let is_void = self.is_void(batch) || (ARE_LATE && block.buffer().is_some_and(Handle::is_refused));
                is_void.then_some(Gap::Refused)
            }
            Err(gap) => Some(gap),
        }
    }

    /// The first input that neither holds values nor gets them earlier in the job.
    fn first_gap<'a>(&self, bounds: &'a [Bound]) -> Option<&'a Block> {
        let is_filled_in =
            |earlier: &[Bound], block| earlier.iter().any(|other| other.is_output && Arc::ptr_eq(&other.block, block));
        let mut inputs = bounds.iter().enumerate().filter(|(_, bound)| bound.is_input);
        let found =
            inputs.find(|(i, Bound { block, .. })| self.gap(block).is_some() && !is_filled_in(&bounds[..*i], block));
        found.map(|(_, bound)| &*bound.block)
    }

    pub fn check_inputs(&mut self, bounds: &[Bound]) -> Result<()> {
        self.first_gap(bounds).map_or(Ok(()), |block| self.check_filled(block, "an input"))
    }

    pub fn check_filled(&mut self, block: &Block, what: &str) -> Result<()> {
        match self.gap(block) {
            None => Ok(()),
            Some(gap @ Gap::Refused) => {
                let cause = self.cause();
                Err(Error::new(cause.kind(), format_args!("{what} holds no values, as {}: {cause}", gap.reason())))
            }
            Some(gap) => Err(error!(Invalid, "{what} holds no values: {}", gap.reason())),
        }
    }
}
