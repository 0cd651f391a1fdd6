//! The kernels as a device gets them, so that compilers which no driver here has can check them.

use std::collections::HashSet;

use serde_json::{Map, json};

use crate::Result;
use crate::dynamic::Op;
use crate::gpu::caps::Caps;
use crate::kernel::{Access, Misfit};
use crate::tensor::{convert, transfer};
use crate::texture::{to_tensor, to_texture};

/// A browser with every standard feature, and WebGPU's default limits.
fn plain_browser() -> Caps {
    Caps {
        is_browser: true,
        f16: true,
        subgroups: true,
        subgroup_min_size: 4,
        subgroup_max_size: 128,
        max_storage_buffers: 8,
        max_workgroup_bytes: 16384,
        max_invocations: 256,
        max_workgroup_x: 256,
        max_workgroup_y: 256,
        max_workgroup_z: 64,
        max_workgroups: 65535,
        ..Caps::default()
    }
}

/// A JSON list of each distinct kernel of `ops` and of the runtime that a browser can select, or else a native device.
pub fn list_kernels(ops: &[&Op], is_browser: bool) -> Result<String> {
    let caps = match is_browser {
        true => plain_browser(),
        false => Caps { is_browser, matrices: true, max_immediate_size: 128, ..plain_browser() },
    };
    let of_ops = ops.iter().flat_map(|op| op.kernels.iter().map(|kernel| (op.label(), *kernel)));
    let mut seen = HashSet::new();
    let mut listed = Vec::new();
    let of_tensors = [&transfer::KERNEL, &convert::KERNEL].map(|kernel| ("Tensor", kernel));
    // A plain browser can't store the last two formats.
    let stores = &to_texture::KERNELS[..if is_browser { 4 } else { 6 }];
    let of_textures = stores.iter().chain([&to_tensor::F32, &to_tensor::F16]).map(|kernel| ("Texture", kernel));
    for (op, kernel) in of_ops.chain(of_tensors).chain(of_textures) {
        let misfit = kernel.misfit(&caps);
        if matches!(misfit, Some(Misfit::Feature(_))) || !seen.insert(std::ptr::from_ref(kernel)) {
            continue;
        }
        let constants = kernel.overrides.iter().map(|(name, value)| Ok((name.to_string(), value(&caps)?.into())));
        let code = kernel.wgsl(&caps);
        let bindings = kernel.bindings.iter().map(|access| match access {
            Access::Read(size) => json!({"type": "read-only-storage", "minBindingSize": size}),
            Access::Write(size) => json!({"type": "storage", "minBindingSize": size}),
            Access::Params(size) => json!({"type": "uniform", "minBindingSize": size, "hasDynamicOffset": true}),
            Access::Texture => json!({"sampleType": "unfilterable-float"}),
            Access::Store(_) => {
                let format = code.split_once("texture_storage_2d<").and_then(|(_, rest)| rest.split(',').next());
                json!({"format": format})
            }
        });
        listed.push(json!({
            "op": op,
            "fitsDefaultLimits": misfit.is_none(),
            "code": code,
            "constants": constants.collect::<Result<Map<_, _>>>()?,
            "bindings": bindings.collect::<Vec<_>>(),
        }));
    }
    Ok(json!(listed).to_string())
}
