//! A call's outputs: new tensors, views, or the caller's own.

use smallvec::SmallVec;

use super::{Call, support};
use crate::error::error;
use crate::tensor::RawTensor;
use crate::{Result, Storable, Tensor};

/// Each with the number of its port.
#[derive(Default)]
pub struct Outputs(pub(crate) SmallVec<[(usize, RawTensor); 4]>);

impl Outputs {
    pub fn optional<T: Storable>(&mut self, port: usize) -> Result<Option<Tensor<T>>> {
        self.take(port).map(RawTensor::typed).transpose()
    }

    pub fn one<T: Storable>(&mut self, port: usize) -> Result<Tensor<T>> {
        self.optional(port)?.ok_or_else(|| error!(Invalid, "the op gave no output {port}"))
    }

    pub fn many<T: Storable>(&mut self, port: usize) -> Result<Vec<Tensor<T>>> {
        self.0.iter().filter(|(own, _)| *own == port).map(|(_, tensor)| tensor.clone().typed()).collect()
    }

    fn take(&mut self, port: usize) -> Option<RawTensor> {
        Some(self.0.remove(self.0.iter().position(|(own, _)| *own == port)?).1)
    }

    fn count(&self, port: usize) -> usize {
        self.0.len()
            - self.0.partition_point(|(own, _)| *own < port)
            - self.0.iter().rev().take_while(|(own, _)| *own > port).count()
    }
}

impl<'a> Call<'a> {
    /// The caller's tensor for the next output of `port`, once it is known to have the shape.
    fn target(&self, port: usize, shape: &[usize]) -> Result<Option<&'a RawTensor>> {
        let (name, item) = (self.info.outputs[port].name, self.outputs.count(port));
        let Some(&target) = self.targets.get(port).and_then(|targets| targets.get(item)) else { return Ok(None) };
        if target.shape() != shape {
            return Err(error!(
                Invalid,
                "the output {name} has the shape {:?}, and must have {shape:?}",
                target.shape()
            ));
        }
        Ok(Some(target))
    }

    /// Whether the caller's tensor for the next output of `port` shares a buffer with another argument.
    fn is_indirect(&self, port: usize) -> bool {
        let earlier: usize = self.targets[..port].iter().map(|targets| targets.len()).sum();
        self.indirect[earlier + self.outputs.count(port)]
    }

    fn new_output(&self, port: usize, shape: &[usize]) -> Result<RawTensor> {
        let dtype = self.info.outputs[port].dtype.resolve(self.types);
        RawTensor::intermediate(self.gpu, dtype.ok_or_else(|| support::unsupported_dtypes(self.types))?, shape)
    }

    pub fn output(&mut self, port: usize, shape: &[i64]) -> Result<()> {
        let shape = support::extents(self.info.outputs[port].name, shape)?;
        let tensor = match self.target(port, &shape)? {
            None => self.new_output(port, &shape)?,
            Some(target) if self.is_indirect(port) => {
                let scratch = self.new_output(port, &shape)?;
                self.copies.push((scratch.clone(), target));
                scratch
            }
            Some(target) => target.clone(),
        };
        self.outputs.0.push((port, tensor));
        Ok(())
    }

    /// Whether the caller's output is the very tensor that `input` is, and no other argument shares its buffer.
    pub fn is_in_place(&self, port: usize, input: usize) -> bool {
        let Some([target]) = self.targets.get(port) else { return false };
        let sharers =
            self.inputs.iter().chain(self.targets).copied().flatten().filter(|other| other.shares_buffer_with(target));
        matches!(self.inputs[input], [own] if own.coincides_with(target)) && sharers.count() == 2
    }

    /// An output that may be `input` itself.
    pub fn output_over(&mut self, port: usize, shape: &[i64], input: usize) -> Result<()> {
        if !self.is_in_place(port, input) {
            return self.output(port, shape);
        }
        let target = self.target(port, &support::extents(self.info.outputs[port].name, shape)?)?;
        self.in_place.push(port);
        self.outputs.0.extend(target.map(|target| (port, target.clone())));
        Ok(())
    }

    /// An output that is `input` under another shape. Into the caller's tensor, it is a copy.
    pub fn view(&mut self, port: usize, shape: &[i64], input: usize) -> Result<()> {
        let shape = support::extents(self.info.outputs[port].name, shape)?;
        let mut view = self.inputs[input][0].view(&shape)?;
        if let Some(target) = self.target(port, &shape)?.filter(|target| !target.coincides_with(&view)) {
            if target.shares_buffer_with(&view) {
                let scratch = self.new_output(port, &shape)?;
                crate::tensor::transfer::copy(&mut self.work, self.info.name, &view, &scratch);
                view = scratch;
            }
            self.copies.push((view.clone(), target));
        }
        self.outputs.0.push((port, view));
        Ok(())
    }

    pub fn has_nothing_to_do(&self) -> bool {
        self.outputs.0.iter().all(|(_, tensor)| tensor.len() == 0)
    }

    pub(super) fn check_target_counts(&self) -> Result<()> {
        for (i, (port, targets)) in self.info.outputs.iter().zip(self.targets).enumerate() {
            let count = self.outputs.count(i);
            if port.variadic && count != targets.len() {
                return Err(error!(
                    Invalid,
                    "the output {} has {} tensors, and must have {count}",
                    port.name,
                    targets.len()
                ));
            }
            if port.optional && count > targets.len() {
                return Err(error!(
                    Invalid,
                    "the optional output {} was asked for, and there is no tensor to put it in", port.name
                ));
            }
        }
        Ok(())
    }
}
