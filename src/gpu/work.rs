//! The dispatches of one call, before they are bound: on the stack, so that a call that fails leaves no trace.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::{SmallVec, smallvec};

use super::refusals::Refusals;
use super::{Block, Gpu};
use crate::Result;
use crate::backend::{Command, CommandList, Handle, Params, Slice};
use crate::kernel::{Access, Kernel};

/// Each binding has a range of its own in a placeholder, as browsers refuse writable ranges that overlap.
pub(crate) const PLACEHOLDER_STEP: u64 = 1024;
pub(super) const PLACEHOLDER_BYTES: u64 = 64 * PLACEHOLDER_STEP;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Label {
    pub op: &'static str,
    pub variant: &'static str,
    pub pass: &'static str,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.op, self.variant, self.pass)
    }
}

/// A range of a block that a kernel binds.
#[derive(Clone)]
pub(crate) struct Bound {
    pub block: Arc<Block>,
    pub offset: u64,
    pub size: u64,
    /// Whether the dispatch depends on what the tensor holds. An output does if it is updated in place.
    pub is_input: bool,
    /// Whether the dispatch writes it. [`Work::launch`] sets this.
    pub is_output: bool,
}

impl Bound {
    pub fn new(block: Arc<Block>, offset: u64, size: u64) -> Self {
        Self { block, offset, size, is_input: false, is_output: false }
    }

    pub fn input(self) -> Self {
        Self { is_input: true, ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Launch {
    pub kernel: &'static Kernel,
    pub label: Label,
    pub grid: [u32; 3],
    /// Ranges of the [`Work`]'s lists.
    pub bound: Range<usize>,
    pub params: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Work {
    pub launches: SmallVec<[Launch; 16]>,
    bound: SmallVec<[Bound; 64]>,
    params: SmallVec<[u8; 2048]>,
}

impl Work {
    /// Where the next launch's bindings and params start.
    fn open(&self) -> (usize, usize) {
        self.launches.last().map_or((0, 0), |last| (last.bound.end, last.params.end))
    }

    pub fn bind(&mut self, gpu: &Gpu, bound: Option<Bound>) {
        // An empty range stands for an absent tensor, until `launch` puts a placeholder there.
        self.bound.push(bound.unwrap_or_else(|| Bound::new(gpu.0.placeholders[0].clone(), 0, 0)));
    }

    pub fn last_bound(&mut self) -> Option<&mut Bound> {
        self.bound.last_mut()
    }

    /// Sets a field of the next launch's params.
    pub fn param(&mut self, offset: usize, value: impl Pod) {
        let (start, bytes) = (self.open().1 + offset, bytemuck::bytes_of(&value));
        self.zero_params_to(start + bytes.len());
        self.params[start..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Goes past `end`, so that the next fields find room too.
    fn zero_params_to(&mut self, end: usize) {
        while self.params.len() < end {
            self.params.extend_from_slice(&[0; 256]);
        }
    }

    /// Ends a launch, with the bindings and params given since the last.
    pub fn launch(&mut self, gpu: &Gpu, kernel: &'static Kernel, label: Label, grid: [u32; 3]) {
        if grid.contains(&0) {
            return self.abandon();
        }
        let (first_bound, first_param) = self.open();
        for ((number, least, writes), bound) in storage_bindings(kernel).zip(&mut self.bound[first_bound..]) {
            if bound.size < least.max(1) {
                let block = gpu.0.placeholders[usize::from(writes)].clone();
                *bound = Bound::new(block, u64::from(number) * PLACEHOLDER_STEP, PLACEHOLDER_STEP);
            }
            bound.is_output = writes;
        }
        let end = first_param + kernel.params_binding().map_or(0, |(_, size)| size as usize);
        self.zero_params_to(end);
        self.params.truncate(end);
        let (bound, params) = (first_bound..self.bound.len(), first_param..self.params.len());
        self.launches.push(Launch { kernel, label, grid, bound, params });
    }

    /// Whether the last launch writes a buffer that it binds again. wgpu would refuse the whole batch for that.
    pub fn last_launch_aliases(&self) -> bool {
        let Some(launch) = self.launches.last() else { return false };
        self.bound(launch).filter(|bound| bound.is_output).any(|written| {
            let identity = written.block.identity();
            let mut others =
                self.bound(launch).filter(|other| !std::ptr::eq(*other, written) && other.block.identity() == identity);
            others.any(|other| !other.is_output || other.offset == written.offset)
        })
    }

    /// Drops the bindings and params given since the last launch.
    pub fn abandon(&mut self) {
        let (bound, params) = self.open();
        self.bound.truncate(bound);
        self.params.truncate(params);
    }

    pub fn truncate(&mut self, launches: usize) {
        self.launches.truncate(launches);
        self.abandon();
    }

    pub fn bound(&self, launch: &Launch) -> impl Iterator<Item = &Bound> + Clone {
        self.bound[launch.bound.clone()].iter()
    }

    /// The bindings of all launches, in order.
    pub fn bounds(&self) -> &[Bound] {
        &self.bound
    }

    pub fn bounds_mut(&mut self) -> &mut [Bound] {
        &mut self.bound
    }

    /// Adds the launches of `other`.
    pub fn append(&mut self, other: &Self) {
        let (bound, params) = self.open();
        let shift = |range: &Range<usize>, by: usize| range.start + by..range.end + by;
        let moved = |launch: &Launch| Launch {
            bound: shift(&launch.bound, bound),
            params: shift(&launch.params, params),
            ..*launch
        };
        self.launches.extend(other.launches.iter().map(moved));
        self.bound.extend(other.bound.iter().cloned());
        self.params.extend_from_slice(&other.params);
    }

    /// Adds a launch to `list`. Params that can't be immediates are added to `uniforms`, which `bind_group` must bind.
    pub fn encode(
        &self,
        launch: &Launch,
        gpu: &Gpu,
        [pipeline, bind_group]: [Handle; 2],
        list: &mut CommandList,
        uniforms: &mut Vec<u8>,
    ) {
        let bytes = &self.params[launch.params.clone()];
        let params = if bytes.is_empty() {
            Params::None
        } else if launch.kernel.uses_immediates(gpu.caps()) {
            list.immediates.extend_from_slice(bytes);
            Params::Immediate(list.immediates.len() - bytes.len()..list.immediates.len())
        } else {
            let offset = uniforms.len();
            uniforms.extend_from_slice(bytes);
            uniforms.resize(uniforms.len().next_multiple_of(gpu.caps().uniform_alignment), 0);
            Params::Uniform(offset as u32)
        };
        list.commands.push(Command { pipeline, bind_group, params, grid: launch.grid });
    }

    /// What identifies a launch's bind group.
    pub fn key(&self, launch: &Launch) -> SmallVec<[u64; 49]> {
        let mut key: SmallVec<_> = smallvec![launch.kernel.slot() as u64];
        for bound in self.bound(launch) {
            key.push(bound.block.id);
            key.push(bound.offset);
            key.push(bound.size);
        }
        key
    }

    pub fn create_bind_group(
        &self,
        launch: &Launch,
        gpu: &Gpu,
        pipeline: &Handle,
        uniforms: &Handle,
    ) -> Result<Handle> {
        let mut entries = Vec::new();
        for ((number, ..), Bound { block, offset, size, .. }) in storage_bindings(launch.kernel).zip(self.bound(launch))
        {
            entries.push((number, Slice { buffer: gpu.place(block)?, offset: *offset, size: *size }));
        }
        let params = launch.kernel.params_binding().filter(|_| !launch.kernel.uses_immediates(gpu.caps()));
        entries.extend(
            params.map(|(number, size)| (number as u32, Slice { buffer: uniforms, offset: 0, size: size.into() })),
        );
        gpu.backend().create_bind_group(pipeline, &entries).map_err(|cause| {
            gpu.failure().err().unwrap_or_else(|| Refusals::blame(&self.bound[launch.bound.clone()], cause))
        })
    }

    /// The room that a launch's params take in a uniform buffer.
    pub fn uniform_bytes(launch: &Launch, gpu: &Gpu) -> usize {
        let is_uniform = !launch.kernel.uses_immediates(gpu.caps());
        if is_uniform { launch.params.len().next_multiple_of(gpu.caps().uniform_alignment) } else { 0 }
    }
}

/// The number, the least size, and whether it is written, of each binding but the params.
fn storage_bindings(kernel: &Kernel) -> impl Iterator<Item = (u32, u64, bool)> {
    kernel.bindings.iter().zip(0..).filter_map(|(access, number)| match *access {
        Access::Read(least) => Some((number, least.into(), false)),
        Access::Write(least) => Some((number, least.into(), true)),
        Access::Texture => Some((number, 0, false)),
        Access::Store(_) => Some((number, 0, true)),
        Access::Params(_) => None,
    })
}
