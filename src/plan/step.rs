//! What a caller can see of a dispatch.

use std::fmt;

use crate::Gpu;
use crate::gpu::trace::{Nodes, Trace};
use crate::gpu::work::{Label, Launch};
use crate::kernel::Kernel;

/// One dispatch of an op.
#[derive(Clone)]
pub struct Step {
    gpu: Gpu,
    kernel: &'static Kernel,
    label: Label,
    grid: [u32; 3],
    nodes: Nodes,
}

impl Step {
    pub(super) fn all(trace: &Trace) -> Vec<Self> {
        let step =
            |(&Launch { kernel, label, grid, .. }, nodes)| Self { gpu: trace.gpu.clone(), kernel, label, grid, nodes };
        let nodes = trace.nodes.iter().copied().chain(std::iter::repeat(Nodes::NONE));
        trace.work.launches.iter().zip(nodes).map(step).collect()
    }

    /// The op's name.
    pub fn op(&self) -> &'static str {
        self.label.op
    }

    /// The variant that the call took. Variants may change from release to release.
    pub fn variant(&self) -> &'static str {
        self.label.variant
    }

    /// Which of the variant's passes this is.
    pub fn pass(&self) -> &'static str {
        self.label.pass
    }

    /// The names of the nodes that its call stands for, if a compiled model made it.
    pub fn nodes(&self) -> &[&'static str] {
        self.nodes.names()
    }

    /// The workgroups along x, y and z.
    pub fn workgroups(&self) -> [u32; 3] {
        self.grid
    }

    /// The kernel, as this device compiles it.
    pub fn wgsl(&self) -> String {
        self.kernel.wgsl(self.gpu.caps())
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.label, self.grid)
    }
}
