//! One call of an op: the machinery that its generated `dispatch` function steers.
//!
//! Nothing is recorded until `dispatch` has returned `Ok`, so an error leaves the `Gpu` as it was.

mod outputs;
pub(crate) mod packed;
mod params;
mod port;
mod sharing;
mod stages;
pub(crate) mod support;
mod upstream;

use smallvec::SmallVec;

pub use outputs::Outputs;
pub use port::{OpInfo, Port, TypeRef};
pub use upstream::Real;

use crate::error::error;
use crate::eval::{Ints, Shapes};
use crate::gpu::caps::{Caps, MOST_TURNS};
use crate::gpu::trace::Purpose;
use crate::gpu::work::{Bound, Label, Work};
use crate::kernel::{Kernel, Misfit};
use crate::tensor::{RawTensor, transfer};
use crate::{DType, Error, ErrorKind, Gpu, Result};

/// The tensors of each port: none if it is absent, and any number if it is variadic.
type Tensors<'a> = &'a [&'a [&'a RawTensor]];
type Dispatch<'a> = &'a dyn Fn(&mut Call<'_>) -> Result<()>;

pub struct Call<'a> {
    info: &'static OpInfo,
    types: &'a [DType],
    /// The caller's, where `types` are those that packed ones are widened to.
    given: &'a [DType],
    gpu: &'a Gpu,
    inputs: Tensors<'a>,
    /// The caller's outputs. It is empty if the call makes its own.
    targets: Tensors<'a>,
    /// For each of them, whether it is written through scratch.
    indirect: SmallVec<[bool; 16]>,
    /// The ports whose outputs are updated in place.
    in_place: SmallVec<[usize; 2]>,
    outputs: Outputs,
    /// What must be copied into a target at the end.
    copies: SmallVec<[(RawTensor, &'a RawTensor); 2]>,
    /// Each with the number of its intermediate.
    scratch: SmallVec<[(usize, RawTensor); 8]>,
    scratch_count: usize,
    work: Work,
    stage: stages::Start,
    variant: &'static str,
    /// Why the variant being tried can't run.
    misfit: Option<Misfit>,
    /// The same for the last variant that was given up.
    last_misfit: Option<(&'static str, Misfit)>,
    /// Why a param of the pass in hand can't be written.
    bad_param: Option<Error>,
}

impl<'a> Call<'a> {
    /// Inlined, this leaves the sort of the targets out of a program that never gives any.
    #[inline(always)]
    pub fn run(
        info: &'static OpInfo,
        types: &[DType],
        gpu: Option<&Gpu>,
        inputs: Tensors<'_>,
        targets: Tensors<'_>,
        dispatch: Dispatch<'_>,
    ) -> Result<Outputs> {
        let find: Option<sharing::Find> = if targets.is_empty() { None } else { Some(sharing::indirect) };
        Self::run_with(info, types, gpu, [inputs, targets], find, dispatch)
    }

    fn run_with(
        info: &'static OpInfo,
        types: &[DType],
        gpu: Option<&Gpu>,
        [inputs, targets]: [Tensors<'_>; 2],
        find_indirect: Option<sharing::Find>,
        dispatch: Dispatch<'_>,
    ) -> Result<Outputs> {
        let attempt = |gpu| {
            let indirect = find_indirect.map_or(Ok(SmallVec::new()), |find| find(info, inputs, targets))?;
            let mut call = Call::new(info, types, gpu, [inputs, targets], indirect);
            dispatch(&mut call)?;
            call.finish()?;
            gpu.commit(&call.work)?;
            Ok(std::mem::take(&mut call.outputs))
        };
        let run = || {
            let gpu = info.check(types, gpu, inputs, targets)?;
            loop {
                let refusals = gpu.refusal_count();
                match attempt(gpu) {
                    // The driver refused a pipeline, whose variant now gives way to the next.
                    Err(_) if gpu.refusal_count() > refusals => {}
                    result => return result,
                }
            }
        };
        run().map_err(|error: Error| error.in_op(info.name, &info.describe(inputs)))
    }

    #[inline(always)]
    fn new(
        info: &'static OpInfo,
        types: &'a [DType],
        gpu: &'a Gpu,
        [inputs, targets]: [Tensors<'a>; 2],
        indirect: SmallVec<[bool; 16]>,
    ) -> Self {
        Self {
            info,
            types,
            given: types,
            gpu,
            inputs,
            targets,
            indirect,
            in_place: SmallVec::new(),
            outputs: Outputs::default(),
            copies: SmallVec::new(),
            scratch: SmallVec::new(),
            scratch_count: 0,
            work: Work::default(),
            stage: stages::Start::default(),
            variant: "",
            misfit: None,
            bad_param: None,
            last_misfit: None,
        }
    }

    /// Checks the caller's outputs, and fills those that were written through scratch.
    fn finish(&mut self) -> Result<()> {
        self.check_target_counts()?;
        for (from, to) in &self.copies {
            transfer::copy(&mut self.work, self.info.name, from, to);
        }
        Ok(())
    }

    pub fn caps(&self) -> &'a Caps {
        self.gpu.caps()
    }

    pub fn nonce(&self) -> i64 {
        self.gpu.nonce()
    }

    pub fn shape(&self, input: usize) -> Ints {
        self.inputs[input].first().map(|tensor| tensor.dims()).unwrap_or_default()
    }

    pub fn shapes(&self, input: usize) -> Shapes<'a> {
        Shapes::Inputs(&self.inputs[input])
    }

    /// Whether `dispatch` is to [`warm`](Self::warm) all of its kernels.
    pub fn warms_any_shape(&self) -> bool {
        self.gpu.purpose() == Some(Purpose::WarmUpAnyShape)
    }

    /// Compiles those of a pass's kernels that the device can run.
    #[cold]
    pub fn warm(&self, variant: &'static str, pass: &'static str, kernels: &[Option<&'static Kernel>]) -> Result<()> {
        for kernel in kernels.iter().flatten().filter(|kernel| kernel.misfit(self.caps()).is_none()) {
            match self.gpu.pipeline(kernel, &Label { op: self.info.name, variant, pass }) {
                Err(error) if !self.gpu.refuses(kernel) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn try_variant(&mut self, id: &'static str) {
        self.variant = id;
    }

    /// Whether the variant can run. If not, its dispatches and scratch are dropped.
    pub fn variant_fits(&mut self) -> bool {
        let Some(misfit) = self.misfit.take() else { return true };
        self.last_misfit = Some((self.variant, misfit));
        self.restart_stage();
        false
    }

    pub fn no_variant(&self) -> Error {
        match self.last_misfit {
            Some((variant, misfit @ Misfit::Refused)) => {
                self.gpu.refusal(format_args!("no variant can run this call: `{variant}` {misfit}"))
            }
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
        self.work.bind(self.gpu, tensor.map(|tensor| tensor.bound().input()));
    }

    pub fn bind_output(&mut self, port: usize, item: i64) {
        let bound = nth(&self.outputs.0, port, item).map(RawTensor::bound);
        self.work.bind(self.gpu, bound.map(|bound| Bound { is_input: self.in_place.contains(&port), ..bound }));
    }

    pub fn bind_scratch(&mut self, intermediate: usize, item: i64) {
        self.work.bind(self.gpu, nth(&self.scratch, intermediate, item).map(RawTensor::bound));
    }

    pub fn bind_fault(&mut self, message: &'static str) -> Result<()> {
        self.work.bind(self.gpu, Some(self.gpu.fault_flag(self.info.name, message)?));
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
        if let Some(error) = self.bad_param.take() {
            return Err(error);
        }
        if grid.iter().any(|size| *size < 0) {
            return Err(error!(Invalid, "the pass `{pass}` has a grid of {grid:?}"));
        }
        let (limit, widest) = (self.caps().max_workgroups, grid[0].max(grid[1]).max(grid[2]));
        let too_wide = (widest > limit).then_some(Misfit::Limit("workgroups along one axis", widest, limit));
        self.misfit = self
            .misfit
            .or(too_wide)
            .or_else(|| kernel.map_or(Some(Misfit::DTypes), |kernel| kernel.misfit(self.caps())))
            .or_else(|| kernel.is_some_and(|kernel| self.gpu.refuses(kernel)).then_some(Misfit::Refused));
        match kernel.filter(|_| self.misfit.is_none()) {
            Some(kernel) => {
                let label = Label { op: self.info.name, variant: self.variant, pass };
                self.work.launch(self.gpu, kernel, label, grid.map(|size| size as u32));
                if self.work.last_launch_aliases() {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tensor;
    use crate::kernel::Access;

    macro_rules! storing {
        ($value:literal) => {
            concat!(
                "@group(0) @binding(0) var<storage, read_write> y: array<u32>;",
                "@compute @workgroup_size(1) fn main() { y[0] = ",
                $value,
                "; }"
            )
        };
    }

    static INFO: OpInfo = OpInfo {
        name: "Seven",
        inputs: &[],
        outputs: &[Port {
            name: "y",
            onnx: "y",
            dtype: TypeRef::Fixed(DType::U32),
            optional: false,
            variadic: false,
            host: false,
            raw: false,
        }],
    };
    static REFUSED: Kernel = Kernel::new(storing!("nonsense"), &[Access::Write(4)], [1; 3], 0);
    static PLAIN: Kernel = Kernel::new(storing!("7u"), &[Access::Write(4)], [1; 3], 0);

    fn seven(gpu: &Gpu, variants: &[(&'static str, &'static Kernel)]) -> Result<Tensor<u32>> {
        let dispatch = |call: &mut Call<'_>| {
            call.output(0, &[1])?;
            for (id, kernel) in variants {
                call.try_variant(id);
                call.bind_output(0, 0);
                call.launch("main", Some(kernel), [1; 3])?;
                if call.variant_fits() {
                    return Ok(());
                }
            }
            Err(call.no_variant())
        };
        Call::run(&INFO, &[], Some(gpu), &[], &[], &dispatch)?.one(0)
    }

    #[test]
    fn a_pipeline_that_the_driver_refuses_gives_way_to_the_next_variant() {
        let variants = [("fast", &REFUSED), ("plain", &PLAIN)];
        let gpu = Gpu::new().unwrap();
        assert_eq!(seven(&gpu, &variants).unwrap().to_vec().unwrap(), [7]);
        assert_eq!((gpu.pipeline_count(), gpu.refusal_count()), (1, 1));
        let error = seven(&gpu, &variants[..1]).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("Seven/fast/main"), "{error:?}");

        let gpu = Gpu::new().unwrap();
        let plan = gpu.capture(|| seven(&gpu, &variants)).unwrap();
        plan.run().unwrap();
        assert_eq!((plan.steps()[0].variant(), plan.output().to_vec().unwrap()), ("plain", vec![7]));
    }
}
