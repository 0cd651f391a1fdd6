//! What a device can do. Manifests read these fields as `device.*`.

#[derive(Clone, Debug, Default)]
pub struct Caps {
    pub f16: bool,
    pub subgroups: bool,
    /// The builtins `subgroup_id` and `num_subgroups`. In a browser they are an extension, which wgpu doesn't report.
    pub subgroup_ids: bool,
    pub matrices: bool,
    pub subgroup_min_size: i64,
    pub subgroup_max_size: i64,
    pub max_buffer_size: i64,
    pub max_binding_size: i64,
    pub max_uniform_size: i64,
    pub max_storage_buffers: i64,
    pub storage_alignment: i64,
    pub max_workgroup_bytes: i64,
    pub max_invocations: i64,
    pub max_workgroup_x: i64,
    pub max_workgroup_y: i64,
    pub max_workgroup_z: i64,
    pub max_workgroups: i64,
    pub is_software: bool,
    /// Whether the driver ends a shader's loops after `MOST_TURNS` in all, and goes on as if they had finished.
    pub cuts_loops: bool,
    pub vendor: Vendor,
    pub profile: opkiln_core::builtins::profile::Profile,
    /// M, N and K; whether the operands are f16; whether the sums are.
    pub(crate) matrix_configs: Vec<([i64; 3], bool, bool)>,
    pub(crate) uniform_alignment: usize,
    /// Zero without immediates.
    pub(crate) max_immediate_size: u32,
    pub(crate) timestamps: bool,
    pub(crate) is_browser: bool,
    pub(crate) name: String,
}

pub(crate) const MOST_TURNS: i64 = 65535;

/// Mesa's software driver cuts loops in version 22, and doesn't in 26. Those between count as cutting them.
pub(crate) fn cuts_loops(adapter: &str, driver: &str) -> bool {
    let major = || driver.split_once("Mesa ")?.1.split('.').next()?.parse::<u32>().ok();
    adapter.starts_with("llvmpipe") && major().is_none_or(|major| major < 26)
}

impl Caps {
    /// Whether the device has cooperative matrices of these sizes and types.
    pub fn multiplies(&self, sizes: [i64; 3], from_f16: bool, to_f16: bool) -> bool {
        self.matrix_configs.contains(&(sizes, from_f16, to_f16))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
    Apple,
    Arm,
    Qualcomm,
    #[default]
    Other,
}

impl Vendor {
    pub(crate) fn from_pci_id(id: u32) -> Self {
        match id {
            0x10de => Self::Nvidia,
            0x1002 => Self::Amd,
            0x8086 => Self::Intel,
            0x106b => Self::Apple,
            0x13b5 => Self::Arm,
            0x5143 => Self::Qualcomm,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::cuts_loops;

    #[test]
    fn only_an_old_or_unknown_lavapipe_cuts_loops() {
        let lavapipe = |driver| cuts_loops("llvmpipe (LLVM 15.0.6, 256 bits)", driver);
        assert!(lavapipe("Mesa 22.3.6 (LLVM 15.0.6)") && lavapipe("") && !lavapipe("Mesa 26.2.3 (LLVM 23.1.1)"));
        assert!(!cuts_loops("AMD Radeon Graphics (RADV RENOIR)", "Mesa 22.3.6"));
    }
}
