//! One call of an op: the machinery that its generated `dispatch` function steers.
//!
//! Nothing is recorded until `dispatch` has returned `Ok`, so an error leaves the `Gpu` as it was.

mod outputs;
mod params;
mod port;
pub(crate) mod support;
mod upstream;

use smallvec::SmallVec;

pub use outputs::Outputs;
pub use port::{OpInfo, Port, TypeRef};
pub use upstream::Real;

use crate::error::error;
use crate::eval::{Ints, Shapes};
use crate::gpu::caps::{Caps, MOST_TURNS};
use crate::gpu::work::{Label, Work};
use crate::kernel::{Kernel, Misfit};
use crate::tensor::{RawTensor, transfer};
use crate::{DType, Error, ErrorKind, Gpu, Result, plan};

/// The tensors of each port: none if it is absent, and any number if it is variadic.
type Tensors<'a> = &'a [&'a [&'a RawTensor]];

pub struct Call<'a> {
    info: &'static OpInfo,
    types: &'a [DType],
    gpu: &'a Gpu,
    inputs: Tensors<'a>,
    /// The caller's outputs. It is empty if the call makes its own.
    targets: Tensors<'a>,
    outputs: Outputs,
    /// What must be copied into a target at the end.
    copies: SmallVec<[(RawTensor, &'a RawTensor); 2]>,
    /// Each with the number of its intermediate.
    scratch: SmallVec<[(usize, RawTensor); 8]>,
    scratch_count: usize,
    work: Work,
    variant: &'static str,
    /// Why the variant being tried can't run.
    misfit: Option<Misfit>,
    /// The same for the last variant that was given up.
    last_misfit: Option<(&'static str, Misfit)>,
}

impl<'a> Call<'a> {
    pub fn run(
        info: &'static OpInfo,
        types: &[DType],
        gpu: Option<&Gpu>,
        inputs: Tensors<'_>,
        targets: Tensors<'_>,
        dispatch: &dyn Fn(&mut Call<'_>) -> Result<()>,
    ) -> Result<Outputs> {
        let run = || {
            let gpu = info.check(types, gpu, inputs, targets)?;
            let mut call = Call {
                info,
                types,
                gpu,
                inputs,
                targets,
                outputs: Outputs::default(),
                copies: SmallVec::new(),
                scratch: SmallVec::new(),
                scratch_count: 0,
                work: Work::default(),
                variant: "",
                misfit: None,
                last_misfit: None,
            };
            dispatch(&mut call)?;
            call.check_target_counts()?;
            for (from, to) in &call.copies {
                transfer::copy(&mut call.work, info.name, from, to);
            }
            plan::commit(gpu, &call.work)?;
            Ok(std::mem::take(&mut call.outputs))
        };
        run().map_err(|error: Error| error.in_op(info.name, &info.describe(inputs)))
    }

    pub fn caps(&self) -> &'a Caps {
        self.gpu.caps()
    }

    pub fn shape(&self, input: usize) -> Ints {
        self.inputs[input].first().map(|tensor| tensor.dims()).unwrap_or_default()
    }

    pub fn shapes(&self, input: usize) -> Shapes<'a> {
        Shapes::Inputs(&self.inputs[input])
    }

    pub fn try_variant(&mut self, id: &'static str) {
        self.variant = id;
    }

    /// Whether the variant can run. If not, its dispatches and scratch are dropped.
    pub fn variant_fits(&mut self) -> bool {
        let Some(misfit) = self.misfit.take() else { return true };
        self.last_misfit = Some((self.variant, misfit));
        self.work.clear();
        self.scratch.clear();
        self.scratch_count = 0;
        false
    }

    pub fn no_variant(&self) -> Error {
        match self.last_misfit {
            Some((variant, misfit)) => error!(Unsupported, "no variant can run this call: `{variant}` {misfit}"),
            None => error!(Unsupported, "no variant takes this call on this device"),
        }
    }

    pub fn scratch(&mut self, dtype: DType, shape: &[i64], count: i64) -> Result<()> {
        let shape = support::extents("a scratch tensor", shape)?;
        // An empty one needs no buffer: its binding gets a placeholder.
        for _ in support::counter(count)?.filter(|_| !shape.contains(&0)) {
            match RawTensor::intermediate(self.gpu, dtype, &shape) {
                Ok(tensor) => self.scratch.push((self.scratch_count, tensor)),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    let bytes =
                        shape.iter().fold(dtype.stored_bytes() as i64, |bytes, dim| bytes.saturating_mul(*dim as i64));
                    if bytes <= self.caps().max_binding_size {
                        return Err(error);
                    }
                    self.misfit =
                        Some(Misfit::Limit("bytes in one scratch tensor", bytes, self.caps().max_binding_size));
                }
                Err(error) => return Err(error),
            }
        }
        self.scratch_count += 1;
        Ok(())
    }

    pub fn bind_input(&mut self, port: usize, item: i64) {
        let tensor = usize::try_from(item).ok().and_then(|item| self.inputs[port].get(item));
        self.work.bind(tensor.map(|tensor| tensor.bound()));
    }

    pub fn bind_output(&mut self, port: usize, item: i64) {
        self.work.bind(nth(&self.outputs.0, port, item).map(RawTensor::bound));
    }

    pub fn bind_scratch(&mut self, intermediate: usize, item: i64) {
        self.work.bind(nth(&self.scratch, intermediate, item).map(RawTensor::bound));
    }

    pub fn bind_fault(&mut self, message: &'static str) -> Result<()> {
        self.work.bind(Some(self.gpu.fault_flag(self.info.name, message)?));
        Ok(())
    }

    /// Rules the variant out if the next pass loops for longer than a driver that cuts loops lets it.
    pub fn count_turns(&mut self, turns: i64) {
        self.misfit = self.misfit.or((turns > MOST_TURNS).then_some(Misfit::Turns(turns)));
    }

    pub fn launch_folded(&mut self, pass: &'static str, kernel: Option<&'static Kernel>, count: i64) -> Result<()> {
        self.launch(pass, kernel, kernel.map_or([0; 3], |kernel| kernel.fold(count)))
    }

    /// Ends a pass, with the bindings and params given since the last.
    pub fn launch(&mut self, pass: &'static str, kernel: Option<&'static Kernel>, grid: [i64; 3]) -> Result<()> {
        if grid.iter().any(|size| *size < 0) {
            return Err(error!(Invalid, "the pass `{pass}` has a grid of {grid:?}"));
        }
        let (limit, widest) = (self.caps().max_workgroups, grid[0].max(grid[1]).max(grid[2]));
        let too_wide = (widest > limit).then_some(Misfit::Limit("workgroups along one axis", widest, limit));
        self.misfit = self
            .misfit
            .or(too_wide)
            .or_else(|| kernel.map_or(Some(Misfit::DTypes), |kernel| kernel.misfit(self.caps())));
        match kernel.filter(|_| self.misfit.is_none()) {
            Some(kernel) => {
                let label = Label { op: self.info.name, variant: self.variant, pass };
                self.work.launch(self.gpu, kernel, label, grid.map(|size| size as u32));
                if self.work.last_launch_aliases(self.gpu) {
                    return Err(error!(
                        Unsupported,
                        "the pass `{pass}` of `{}` binds a buffer that it writes twice", self.variant
                    ));
                }
            }
            None => self.work.abandon(),
        }
        Ok(())
    }
}

/// The `item`th tensor that is tagged with `number`. Tags never fall.
fn nth(tagged: &[(usize, RawTensor)], number: usize, item: i64) -> Option<&RawTensor> {
    let first = tagged.partition_point(|(tag, _)| *tag < number);
    tagged.get(first.checked_add(item.try_into().ok()?)?).filter(|(tag, _)| *tag == number).map(|(_, tensor)| tensor)
}
