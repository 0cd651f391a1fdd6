//! The kernels as a browser gets them, so that a browser's own compiler can check them.

use std::collections::HashSet;

use serde_json::{Map, json};

use crate::Result;
use crate::dynamic::Op;
use crate::gpu::caps::Caps;
use crate::kernel::Access;
use crate::tensor::transfer;

/// A browser with every standard feature, and the limits of a desktop GPU.
fn roomy_browser() -> Caps {
    Caps {
        is_browser: true,
        f16: true,
        subgroups: true,
        subgroup_min_size: 4,
        subgroup_max_size: 128,
        max_storage_buffers: i64::MAX,
        max_workgroup_bytes: i64::MAX,
        max_invocations: 1024,
        max_workgroup_x: 1024,
        max_workgroup_y: 1024,
        max_workgroup_z: 64,
        max_workgroups: 65535,
        ..Caps::default()
    }
}

/// A JSON list of each distinct kernel of `ops` and of the runtime that a browser can select.
pub fn browser_kernels(ops: &[&Op]) -> Result<String> {
    let caps = roomy_browser();
    let of_ops = ops.iter().flat_map(|op| op.kernels.iter().map(|kernel| (op.name(), *kernel)));
    let mut seen = HashSet::new();
    let mut listed = Vec::new();
    for (op, kernel) in of_ops.chain([("Tensor", &transfer::KERNEL)]) {
        if kernel.misfit(&caps).is_some() || !seen.insert(std::ptr::from_ref(kernel)) {
            continue;
        }
        let constants = kernel.overrides.iter().map(|(name, value)| Ok((name.to_string(), value(&caps)?.into())));
        let bindings = kernel.bindings.iter().map(|access| match access {
            Access::Read(size) => json!({"type": "read-only-storage", "minBindingSize": size}),
            Access::Write(size) => json!({"type": "storage", "minBindingSize": size}),
            Access::Params(size) => json!({"type": "uniform", "minBindingSize": size, "hasDynamicOffset": true}),
        });
        listed.push(json!({
            "op": op,
            "code": kernel.wgsl(&caps),
            "constants": constants.collect::<Result<Map<_, _>>>()?,
            "bindings": bindings.collect::<Vec<_>>(),
        }));
    }
    Ok(json!(listed).to_string())
}
