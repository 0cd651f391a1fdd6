//! Calls with packed dtypes. No op has kernels for those: it runs on wider copies, and its results are packed again.

use smallvec::SmallVec;

use super::{Call, Dispatch, OpInfo, Outputs, Tensors, support};
use crate::gpu::work::Label;
use crate::tensor::convert::Conversion;
use crate::tensor::{RawTensor, transfer};
use crate::{DType, Gpu, Result};

/// How an op takes packed dtypes.
#[derive(Clone, Copy)]
pub struct Packing {
    /// For each type variable, a bit for each packed dtype that it can be.
    pub takes: &'static [u64],
    pub way: Way,
    /// Of the results.
    pub conversion: Conversion,
}

#[derive(Clone, Copy)]
pub enum Way {
    Widened,
    /// The op is the conversion itself, from its first input to its output.
    Direct,
    /// Its outputs are views, so no element is touched.
    Viewed,
}

/// The dtypes that an op's kernels see.
#[inline(always)]
pub fn working<const N: usize>(mut types: [DType; N]) -> [DType; N] {
    types.iter_mut().for_each(|dtype| *dtype = dtype.work());
    types
}

impl Packing {
    /// As [`Call::run`]. Inlined, this leaves the rest of the module out of a program that has no packed dtype.
    #[inline(always)]
    pub fn run(
        self,
        info: &'static OpInfo,
        types: &[DType],
        gpu: Option<&Gpu>,
        inputs: Tensors<'_>,
        targets: Tensors<'_>,
        dispatch: Dispatch<'_>,
    ) -> Result<Outputs> {
        if types.iter().any(|dtype| dtype.is_packed()) {
            return self.run_packed(info, types, gpu, [inputs, targets], dispatch);
        }
        Call::run(info, types, gpu, inputs, targets, dispatch)
    }

    fn run_packed(
        self,
        info: &'static OpInfo,
        types: &[DType],
        gpu: Option<&Gpu>,
        [inputs, targets]: [Tensors<'_>; 2],
        dispatch: Dispatch<'_>,
    ) -> Result<Outputs> {
        let is_taken = |(dtype, takes): (&DType, &u64)| !dtype.is_packed() || takes >> *dtype as u32 & 1 == 1;
        let is_sound = !self.conversion.keeps_bits || types.iter().all(|dtype| dtype.bits() == types[0].bits());
        Call::run(info, types, gpu, inputs, targets, &|call| match self.way {
            _ if !types.iter().zip(self.takes).all(is_taken) => Err(support::unsupported_dtypes(types)),
            _ if !is_sound => Err(support::invalid(format_args!("the two dtypes must have the same width"))),
            Way::Widened => call.widened(self.conversion, dispatch),
            Way::Direct => call.convert_into_output(0, call.inputs[0][0], self.conversion, "convert"),
            Way::Viewed => dispatch(call),
        })
    }
}

impl Call<'_> {
    /// The caller's dtype for a type variable, where the kernels may see a wider one.
    pub fn given(&self, var: usize) -> DType {
        self.given[var]
    }

    fn label(&self, pass: &'static str) -> Label {
        Label { op: self.info.name, variant: "packed", pass }
    }

    /// Makes the next output of `port` from `from`.
    fn convert_into_output(
        &mut self,
        port: usize,
        from: &RawTensor,
        how: Conversion,
        pass: &'static str,
    ) -> Result<()> {
        self.output(port, &from.dims())?;
        let (label, (_, to)) = (self.label(pass), &self.outputs.0[self.outputs.0.len() - 1]);
        if from.dtype() == to.dtype() {
            transfer::copy(&mut self.work, self.info.name, from, to);
        } else {
            how.add_to(&mut self.work, label, from, to);
        }
        Ok(())
    }

    fn widened(&mut self, conversion: Conversion, dispatch: Dispatch<'_>) -> Result<()> {
        let (info, gpu, label) = (self.info, self.gpu, self.label("widen"));
        let types: SmallVec<[DType; 4]> = self.types.iter().map(|dtype| dtype.work()).collect();
        // A port whose manifest fixes it as packed is bound as it is.
        let stand_in = |port: &super::Port, tensor: &RawTensor| {
            RawTensor::intermediate(gpu, port.dtype.resolve(&types).unwrap_or(tensor.dtype()), tensor.shape())
        };
        let (mut inputs, mut targets) = (Vec::new(), Vec::new());
        for (port, given) in info.inputs.iter().zip(self.inputs) {
            let widen = |tensor: &&RawTensor| {
                if port.raw || port.dtype.resolve(&types) == Some(tensor.dtype()) {
                    return Ok(RawTensor::clone(tensor));
                }
                stand_in(port, tensor).inspect(|wide| Conversion::PLAIN.add_to(&mut self.work, label, tensor, wide))
            };
            inputs.push(given.iter().map(widen).collect::<Result<Vec<_>>>()?);
        }
        for (port, given) in info.outputs.iter().zip(self.targets) {
            targets.push(given.iter().map(|target| stand_in(port, target)).collect::<Result<Vec<_>>>()?);
        }
        let lists = [&inputs, &targets].map(|side| side.iter().map(Vec::from_iter).collect::<Vec<_>>());
        let ports = lists.each_ref().map(|side| side.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let indirect = targets.iter().flatten().map(|_| false).collect();
        let mut inner = Call::new(info, &types, gpu, [&ports[0], &ports[1]], indirect);
        inner.given = self.types;
        std::mem::swap(&mut inner.work, &mut self.work);
        inner.start_stage(0);
        dispatch(&mut inner)?;
        inner.finish()?;
        std::mem::swap(&mut inner.work, &mut self.work);
        for (port, result) in &inner.outputs.0 {
            if self.targets.is_empty() && info.outputs[*port].dtype.resolve(self.types) == Some(result.dtype()) {
                self.outputs.0.push((*port, result.clone()));
            } else {
                self.convert_into_output(*port, result, conversion, "narrow")?;
            }
        }
        // Their buffers must not go back to the pool before the work is committed.
        self.scratch.extend(inner.scratch.drain(..).chain(inner.outputs.0.drain(..)));
        self.scratch.extend(inputs.iter().chain(&targets).flatten().map(|tensor| (0, tensor.clone())));
        Ok(())
    }
}
