//! A kernel as the generator leaves it: validated WGSL, and what it asks of a device.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::eval::Eval;
use crate::gpu::caps::{Caps, MOST_TURNS};

/// How a kernel uses a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// With the size of one element, which is the least that can be bound.
    Read(u32),
    Write(u32),
    /// With their size in bytes.
    Params(u32),
    /// A texture that is loaded from.
    Texture,
    /// A storage texture.
    Store(Texels),
}

/// A storage texture's format. The first four need no feature of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Texels {
    Rgba8,
    Rgba16,
    Rgba32,
    R32,
    Bgra8,
    R8,
}

/// The most workgroups along an axis that every device allows.
const LONGEST_AXIS: i64 = 65535;

type Override = (&'static str, fn(&Caps) -> Eval<i64>);

pub struct Kernel {
    body: &'static str,
    pub(crate) bindings: &'static [Access],
    workgroup_size: [u32; 3],
    workgroup_bytes: u32,
    grid_width: i64,
    /// The params' variable, less its address space. Without it, the body declares them as a uniform.
    params_variable: Option<&'static str>,
    f16: bool,
    subgroups: bool,
    matrices: bool,
    pub(crate) overrides: &'static [Override],
    /// Where each `Gpu` keeps this kernel's pipeline. Zero until the first use.
    slot: AtomicUsize,
}

/// Why a variant can't run on a device.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Misfit {
    DTypes,
    Refused,
    Feature(&'static str),
    /// What, how much of it is needed, and the limit.
    Limit(&'static str, i64, i64),
    /// How many turns its loops may take, on a driver that cuts them.
    Turns(i64),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DTypes => f.write_str("has no kernel for these dtypes"),
            Self::Refused => f.write_str("has a kernel that the driver refused"),
            Self::Feature(feature) => write!(f, "needs the device feature {feature}"),
            Self::Limit(what, needed, limit) => write!(f, "needs {needed} {what}, and the device allows {limit}"),
            Self::Turns(turns) => {
                write!(f, "loops up to {turns} times, and the driver, lavapipe before Mesa 26, stops at {MOST_TURNS}")
            }
        }
    }
}

impl Kernel {
    pub const fn new(
        body: &'static str,
        bindings: &'static [Access],
        workgroup_size: [u32; 3],
        workgroup_bytes: u32,
    ) -> Self {
        Self {
            body,
            bindings,
            workgroup_size,
            workgroup_bytes,
            grid_width: LONGEST_AXIS,
            params_variable: None,
            f16: false,
            subgroups: false,
            matrices: false,
            overrides: &[],
            slot: AtomicUsize::new(0),
        }
    }

    pub const fn params(self, variable: &'static str) -> Self {
        Self { params_variable: Some(variable), ..self }
    }

    pub const fn grid_width(self, grid_width: i64) -> Self {
        Self { grid_width, ..self }
    }

    pub const fn f16(self) -> Self {
        Self { f16: true, ..self }
    }

    pub const fn subgroups(self) -> Self {
        Self { subgroups: true, ..self }
    }

    pub const fn matrices(self) -> Self {
        Self { matrices: true, ..self }
    }

    pub const fn overrides(self, overrides: &'static [Override]) -> Self {
        Self { overrides, ..self }
    }

    pub(crate) fn slot(&self) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let claim = |slot| (slot == 0).then(|| NEXT.fetch_add(1, Ordering::Relaxed));
        match self.slot.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            Ok(_) => self.slot.load(Ordering::Relaxed),
            Err(slot) => slot,
        }
    }

    /// `count` workgroups, as the grid that this kernel unfolds.
    pub(crate) fn fold(&self, count: i64) -> [i64; 3] {
        match count {
            ..=LONGEST_AXIS => [count, 1, 1],
            _ => [self.grid_width, (count - 1) / self.grid_width + 1, 1],
        }
    }

    /// The binding number and the size of the params.
    pub(crate) fn params_binding(&self) -> Option<(usize, u32)> {
        self.bindings.iter().enumerate().find_map(|(number, access)| match access {
            Access::Params(size) => Some((number, *size)),
            _ => None,
        })
    }

    pub(crate) fn uses_immediates(&self, caps: &Caps) -> bool {
        self.params_variable.is_some() && self.params_binding().is_some_and(|(_, size)| size <= caps.max_immediate_size)
    }

    pub(crate) fn misfit(&self, caps: &Caps) -> Option<Misfit> {
        let features = [
            (self.f16 && !caps.f16, "SHADER_F16"),
            (self.subgroups && !caps.subgroups, "SUBGROUP"),
            (self.matrices && !caps.matrices, "EXPERIMENTAL_COOPERATIVE_MATRIX"),
        ];
        let [x, y, z] = self.workgroup_size.map(i64::from);
        let buffers = self.bindings.len() - usize::from(self.params_binding().is_some());
        let limits = [
            ("invocations in a workgroup", x * y * z, caps.max_invocations),
            ("invocations along x", x, caps.max_workgroup_x),
            ("invocations along y", y, caps.max_workgroup_y),
            ("invocations along z", z, caps.max_workgroup_z),
            ("bytes of workgroup memory", self.workgroup_bytes.into(), caps.max_workgroup_bytes),
            ("storage buffers", buffers as i64, caps.max_storage_buffers),
        ];
        let feature = features.iter().find(|(lacks, _)| *lacks).map(|(_, name)| Misfit::Feature(name));
        feature.or_else(|| {
            limits
                .iter()
                .find(|(_, needed, limit)| needed > limit)
                .map(|&(what, needed, limit)| Misfit::Limit(what, needed, limit))
        })
    }

    /// The whole shader, as this device takes it.
    pub(crate) fn wgsl(&self, caps: &Caps) -> String {
        // Browsers require the line for subgroups, and naga rejects it.
        let enables = [
            (self.f16, "f16"),
            (self.subgroups && caps.is_browser, "subgroups"),
            (self.matrices, "wgpu_cooperative_matrix"),
        ];
        let mut wgsl: String =
            enables.iter().filter(|(used, _)| *used).map(|(_, name)| format!("enable {name};\n")).collect();
        wgsl += self.body;
        match (self.params_variable, self.params_binding()) {
            (Some(variable), _) if self.uses_immediates(caps) => wgsl + &format!("var<immediate> {variable}\n"),
            (Some(variable), Some((number, _))) => {
                wgsl + &format!("@group(0) @binding({number}) var<uniform> {variable}\n")
            }
            _ => wgsl,
        }
    }
}
