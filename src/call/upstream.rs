//! What only upstream's keys need of a call. An op that uses none of them links none of this.

use super::Call;
use super::support::Stored;
use crate::Result;
use crate::error::error;
use crate::gpu::work::PLACEHOLDER_STEP;
use crate::kernel::{Access, Kernel};
use crate::tensor::transfer;

/// An attribute that takes an integer as well as a float. A float counts as an `f32`, as in ONNX.
pub trait Real {
    fn real(self) -> f64;
}

macro_rules! real {
    ($($type:ty as $through:ty),*) => {$(
        impl Real for $type {
            fn real(self) -> f64 {
                self as $through as f64
            }
        }
    )*};
}
real!(i32 as i64, i64 as i64, f32 as f32, f64 as f32);

impl Call<'_> {
    /// The shape of an output that the manifest has no rule for: the one that was `set`, or else its target's.
    pub fn given_shape(&self, port: usize, set: Option<&[i64]>, is_wanted: bool) -> Result<Option<Stored<i64>>> {
        let target = self.targets.get(port).and_then(|targets| targets.first());
        let shape = set.map(Stored::from).or_else(|| Some(target?.dims()[..].into()));
        let name = self.info.outputs[port].name;
        if is_wanted && shape.is_none() {
            return Err(error!(
                Invalid,
                "the caller gives the shape of {name}: set shape_of_{name}, or run into a tensor"
            ));
        }
        Ok(shape)
    }

    /// Whether each pair of an input and an output is one range of a buffer, so that a pass between them is skipped.
    pub fn passes_over(&mut self, pairs: &[(usize, usize)]) -> bool {
        let (inputs, targets) = (self.inputs, self.targets);
        let same = |&(input, output): &(usize, usize)| match (inputs[input], targets.get(output)) {
            ([input], Some([target])) if input.coincides_with(target) => Some((*input, output)),
            _ => None,
        };
        if !pairs.iter().all(|pair| same(pair).is_some()) {
            return false;
        }
        // Where other passes read the input, the output is scratch until the end, and must hold what its target does.
        for (input, port) in pairs.iter().filter_map(same) {
            if let Some(output) = super::nth(&self.outputs.0, port, 0).filter(|output| !output.coincides_with(input)) {
                transfer::copy(&mut self.work, self.info.name, input, output);
            }
        }
        true
    }

    /// Cuts the last binding, which is `number` in the kernel, to `length` elements.
    ///
    /// `fixed` has a bit for each binding whose array has its length in the shader.
    pub fn cut_binding(
        &mut self,
        name: &str,
        kernel: Option<&Kernel>,
        fixed: u64,
        number: usize,
        length: i64,
    ) -> Result<()> {
        let Some(&(Access::Read(least) | Access::Write(least))) = kernel.map(|kernel| &kernel.bindings[number]) else {
            return Ok(());
        };
        let count = if fixed >> number & 1 == 1 { Ok(1) } else { u64::try_from(length) };
        let count = count.map_err(|_| error!(Invalid, "the binding {name} would have the length {length}"))?;
        let bytes = count.saturating_mul(least.into());
        // An absent or empty tensor gets a placeholder.
        let bound = self.work.last_bound().filter(|bound| bound.size > 0);
        let size = bound.as_ref().map_or(0, |bound| bound.size);
        if bytes > if size > 0 { size } else { PLACEHOLDER_STEP } {
            return Err(error!(
                Invalid,
                "the binding {name} has the length {length}, or {bytes} bytes, and its tensor has {size}"
            ));
        }
        bound.into_iter().for_each(|bound| bound.size = bytes.next_multiple_of(4));
        Ok(())
    }

    /// Folds `count` workgroups over the axes that aren't pinned.
    pub fn launch_pinned(
        &mut self,
        pass: &'static str,
        kernel: Option<&'static Kernel>,
        count: i64,
        pins: [Option<i64>; 3],
    ) -> Result<()> {
        let folds = kernel.filter(|_| pins.iter().flatten().count() == 1);
        let mut free = folds.map_or([count, 1, 1], |kernel| kernel.fold(count)).into_iter();
        self.launch(pass, kernel, pins.map(|pin| pin.or_else(|| free.next()).unwrap_or(1)))
    }
}
