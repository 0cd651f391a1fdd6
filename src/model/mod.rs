//! What the code of a compiled model calls. A program with no model links none of it.

mod sequence;
mod state;
mod values;
mod weights;

use std::sync::atomic::{AtomicU64, Ordering};

pub use opkiln_core::host;
pub use pollster::block_on;
pub use sequence::*;
pub use state::*;
pub use values::*;
pub use weights::{Encoding, File, Kept, Place, Weight, Weights};

use crate::error::error;
use crate::gpu::caps::Caps;
use crate::gpu::trace::Nodes;
use crate::gpu::work::Label;
use crate::kernel::Kernel;
use crate::tensor::transfer;
use crate::{Gpu, Result};

/// Names the nodes of a call, in its error and in a plan's steps.
pub trait At {
    fn at(self, node: &'static str) -> Self;
    fn at_all(self, nodes: &'static [&'static str]) -> Self;
}

impl<T> At for Result<T> {
    #[inline(never)]
    fn at(self, node: &'static str) -> Self {
        Nodes::One(node).claim();
        self.map_err(|error| error.with_context(format_args!(", at the node {node:?}")))
    }

    #[inline(never)]
    fn at_all(self, nodes: &'static [&'static str]) -> Self {
        Nodes::Many(nodes).claim();
        self.map_err(|error| error.with_context(format_args!(", at the nodes {nodes:?}")))
    }
}

/// Until the result is dropped, ops may take spare buffers that are larger than they need.
pub fn start_run(gpu: &Gpu) -> impl Sized + '_ {
    Nodes::NONE.claim();
    gpu.start_sharing()
}

/// The end of a branch that no run can get through.
pub fn fail<T>(message: &'static str) -> Result<T> {
    Err(error!(Invalid, "{message}"))
}

/// Checks an input's shape. Each axis has its name in the model, and its length if that is settled.
#[inline(never)]
pub fn check_shape(input: &str, shape: &[usize], axes: &[(&str, Option<usize>)]) -> Result<()> {
    let wrong = |why: std::fmt::Arguments<'_>| {
        let wanted = axes.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        Err(error!(Invalid, "the input {input:?} has the shape {shape:?}, and must be [{wanted}]: {why}"))
    };
    if shape.len() != axes.len() {
        return wrong(format_args!("its rank is {}, not {}", shape.len(), axes.len()));
    }
    for (axis, (length, (name, wanted))) in shape.iter().zip(axes).enumerate() {
        match wanted {
            Some(wanted) if wanted == length => {}
            Some(wanted) if *name == wanted.to_string() => {
                return wrong(format_args!("axis {axis} is {length}, not {wanted}"));
            }
            Some(wanted) => return wrong(format_args!("axis {axis} is {length}, and {name} is {wanted}")),
            None => {}
        }
    }
    Ok(())
}

/// Checks how many values a host input has.
pub fn check_count(input: &str, count: usize, wanted: usize) -> Result<()> {
    if count == wanted { Ok(()) } else { Err(error!(Invalid, "the input {input:?} has {count} values, not {wanted}")) }
}

/// A kernel of one of a model's ops: its op, variant and pass, and whether a device can take that variant.
pub struct Pipeline(pub [&'static str; 3], pub &'static Kernel, pub fn(&Caps) -> bool);

/// The pipelines of some ops, and the runtime's own.
pub const fn count_pipelines(ops: &[&[Pipeline]]) -> usize {
    let (mut count, mut i) = (1, 0);
    while i < ops.len() {
        (count, i) = (count + ops[i].len(), i + 1);
    }
    count
}

/// Compiles one of those, if the device can run it.
pub fn compile_pipeline(gpu: &Gpu, ops: &[&[Pipeline]], index: usize) -> Result<()> {
    let count = count_pipelines(ops);
    match ops.iter().copied().flatten().nth(index) {
        Some(Pipeline([op, variant, pass], kernel, runs))
            if runs(gpu.caps()) && kernel.misfit(gpu.caps()).is_none() =>
        {
            // A variant that the driver refuses gives way to the next.
            gpu.pipeline(kernel, &Label { op, variant, pass })
                .map(drop)
                .or_else(|error| if gpu.refuses(kernel) { Ok(()) } else { Err(error) })
        }
        Some(_) => Ok(()),
        None if index < count => transfer::warm_up(gpu),
        None => Err(error!(Invalid, "there is no pipeline {index}, as the model has {count}")),
    }
}

/// Gives each random node that runs a stream of numbers of its own.
#[derive(Debug, Default)]
pub struct Streams(AtomicU64);

impl Streams {
    pub fn seed(&self, seed: u64) {
        // An odd factor near 2^64 / φ keeps the streams of nearby seeds far apart.
        self.0.store(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15), Ordering::Relaxed);
    }

    pub fn take(&self) -> i64 {
        self.0.fetch_add(1, Ordering::Relaxed) as i64
    }
}

/// How many dispatches and reads the device has been sent.
pub fn traffic(gpu: &Gpu) -> Result<[u64; 2]> {
    gpu.submit().map(|()| gpu.sent())
}
