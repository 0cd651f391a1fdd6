//! A call of a graph, whose stages each pick a variant of their own. Any other call has one stage.

use super::{Call, support};
use crate::tensor::RawTensor;
use crate::{DType, Result};

/// What the earlier stages left.
#[derive(Clone, Copy, Default)]
pub(super) struct Start {
    launches: usize,
    tensors: usize,
    first_scratch: usize,
}

impl Call<'_> {
    /// A scratch tensor that all stages see. They are numbered before the variants' own.
    pub fn intermediate(&mut self, dtype: DType, shape: &[i64]) -> Result<()> {
        let shape = support::extents("a tensor between two ops", shape)?;
        if !shape.contains(&0) {
            self.scratch.push((self.scratch_count, RawTensor::intermediate(self.gpu, dtype, &shape)?));
        }
        self.scratch_count += 1;
        Ok(())
    }

    /// Its variants number their scratch from `first_scratch`.
    pub fn start_stage(&mut self, first_scratch: usize) {
        self.stage = Start { launches: self.work.launches.len(), tensors: self.scratch.len(), first_scratch };
        (self.scratch_count, self.last_misfit) = (first_scratch, None);
    }

    pub(super) fn restart_stage(&mut self) {
        self.work.truncate(self.stage.launches);
        self.scratch.truncate(self.stage.tensors);
        self.scratch_count = self.stage.first_scratch;
    }

    pub fn bind_nothing(&mut self) {
        self.work.bind(self.gpu, None);
    }
}
