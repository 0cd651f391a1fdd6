//! The public functions that name wgpu's types.

use std::any::Any;

use super::device::{Device, encode};
use super::wgpu::{self, BufferUsages, Features};
use crate::backend::{Handle, Slice};
use crate::error::error;
use crate::tensor::RawTensor;
use crate::{Gpu, Plan, Result, Storable, Tensor};

/// The stable features of `adapter` that opkiln makes use of. It needs none of them.
pub fn features(adapter: &wgpu::Adapter) -> Features {
    adapter.features() & (Features::SHADER_F16 | Features::SUBGROUP | Features::IMMEDIATES | Features::TIMESTAMP_QUERY)
}

/// `base`, with the limits that opkiln makes use of raised to the adapter's. It needs only WebGPU's defaults.
pub fn limits(adapter: &wgpu::Adapter, base: wgpu::Limits) -> wgpu::Limits {
    let most = adapter.limits();
    wgpu::Limits {
        max_buffer_size: most.max_buffer_size,
        max_storage_buffer_binding_size: most.max_storage_buffer_binding_size,
        max_storage_buffers_per_shader_stage: most.max_storage_buffers_per_shader_stage,
        max_compute_workgroup_storage_size: most.max_compute_workgroup_storage_size,
        max_compute_invocations_per_workgroup: most.max_compute_invocations_per_workgroup,
        max_compute_workgroup_size_x: most.max_compute_workgroup_size_x,
        max_compute_workgroup_size_y: most.max_compute_workgroup_size_y,
        max_immediate_size: most.max_immediate_size,
        ..base
    }
}

/// The device that [`Gpu::new`] asks for: [`features`], [`limits`], and cooperative matrices if the adapter has them.
///
/// Those are an experimental feature of wgpu, and this opts in to it.
pub fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    let matrices = adapter.features() & Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
    let mut descriptor = wgpu::DeviceDescriptor {
        label: Some("opkiln"),
        required_features: features(adapter) | matrices,
        required_limits: limits(adapter, wgpu::Limits::default().or_worse_values_from(&adapter.limits())),
        ..Default::default()
    };
    if !matrices.is_empty() {
        // SAFETY: the token only acknowledges that wgpu's experimental features may have bugs. The kernels
        // that use this one keep their matrix loads and stores in bounds themselves.
        #[allow(unsafe_code)]
        let token = unsafe { wgpu::ExperimentalFeatures::enabled() };
        descriptor.experimental_features = token;
    }
    descriptor
}

/// A [`Gpu`] on your device and queue. It sets no callback on them, and starts no thread.
///
/// opkiln submits in batches: [`flush`](Gpu::flush) before you submit work of your own that touches its tensors.
pub fn gpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Gpu> {
    super::setup::adopt(None, device, queue)
}

/// As [`gpu`], and with cooperative matrices if the device has them. Only the adapter knows their sizes.
pub fn gpu_with_adapter(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Gpu> {
    super::setup::adopt(Some(adapter), device, queue)
}

pub(super) fn backend(gpu: &Gpu) -> Result<&Device> {
    (gpu.backend() as &dyn Any)
        .downcast_ref()
        .ok_or_else(|| error!(Invalid, "this Gpu is on another major version of wgpu"))
}

/// The device and the queue that `gpu` works on.
pub fn device(gpu: &Gpu) -> Result<(&wgpu::Device, &wgpu::Queue)> {
    backend(gpu).map(|backend| (&backend.device, &backend.queue))
}

/// A tensor over your buffer, from `offset`, with no copy.
///
/// The buffer needs `STORAGE` usage, and `offset` the device's `min_storage_buffer_offset_alignment`. It must
/// hold the elements [as they are stored](crate::Element::Stored), and reach to the next multiple of four bytes.
pub fn tensor<T: Storable>(
    gpu: &Gpu,
    buffer: &wgpu::Buffer,
    offset: u64,
    shape: impl AsRef<[usize]>,
) -> Result<Tensor<T>> {
    backend(gpu)?;
    if !buffer.usage().contains(BufferUsages::STORAGE) {
        return Err(error!(
            Invalid,
            "a tensor's buffer needs the usage STORAGE, and this one has {:?}",
            buffer.usage()
        ));
    }
    let handle = Handle::new(buffer.clone());
    let whole = Slice { buffer: &handle, offset, size: buffer.size() };
    RawTensor::import(gpu, whole, T::KIND, shape.as_ref())?.typed()
}

/// The range of a buffer that holds a tensor, rounded up to four bytes. An empty tensor has none.
///
/// This [flushes](Gpu::flush), so what you submit next sees the tensor's contents. From now on the buffer
/// is yours too: opkiln never recycles it. One that opkiln made has the usages `STORAGE`, `COPY_SRC`,
/// `COPY_DST`, `VERTEX` and `INDEX`.
///
/// opkiln can't see what you write to the buffer. So a tensor that no kernel has filled yet is zeroed and counts as
/// filled, and a plan no longer restores one that was made in its capture.
pub fn buffer<T: Storable>(tensor: &Tensor<T>) -> Result<wgpu::BufferBinding<'_>> {
    backend(tensor.gpu())?;
    let Slice { buffer, offset, size } = tensor.raw().export()?;
    Ok(wgpu::BufferBinding { buffer: buffer.get(), offset, size: wgpu::BufferSize::new(size) })
}

/// Records a plan into your compute pass, which counts as a run of it. It neither submits nor polls.
///
/// The pass's pipeline, bind group 0 and immediates are left changed. Ops that you called outside the plan
/// come before it only if you [`flush`](Gpu::flush) before you submit. The plan's buffers are never recycled
/// after this, as opkiln can't know when you are done with them.
pub fn record<T>(plan: &Plan<T>, pass: &mut wgpu::ComputePass<'_>) -> Result<()> {
    backend(plan.gpu())?;
    plan.lend(&mut |commands, immediates| encode(pass, commands, immediates))
}
