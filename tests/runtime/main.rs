//! The runtime, through the typed API: tensors, ordering, aliasing, errors, plans, memory and interop.

mod aliasing;
mod caches;
mod captured_state;
#[cfg(target_os = "linux")]
mod device_loss;
mod errors;
mod faults;
mod interop;
mod memory;
mod packed;
mod plans;
mod readings;
mod refusals;
mod res_net;
mod selection;
mod shorthand;
mod tensors;
mod textures;
mod unfilled;

use opkiln::{Error, ErrorKind, Gpu, Tensor};

#[cfg(not(feature = "wgpu31"))]
use opkiln::wgpu30 as host;
#[cfg(feature = "wgpu31")]
use opkiln::wgpu31 as host;

fn gpu() -> Gpu {
    Gpu::new().unwrap_or_else(|error| panic!("{error}"))
}

/// Params travel as immediates on the one, and as uniforms on the other.
fn both_modes() -> [Gpu; 2] {
    [gpu(), Gpu::baseline().unwrap()]
}

fn words(gpu: &Gpu, values: &[u32]) -> Tensor<u32> {
    Tensor::from_slice(gpu, values, [values.len()]).unwrap()
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error:?}");
}
