//! Finding a device, and learning what it can do.

use super::device::Device;
use super::wgpu::{self, Features};
use crate::error::error;
use crate::gpu::caps::{Caps, Vendor, cuts_loops};
use crate::{Gpu, Result};

const NO_ADAPTER: &str = "Install a GPU driver. On Debian or Ubuntu without a GPU, Mesa's software driver will do: \
    apt-get install mesa-vulkan-drivers libvulkan1";
/// With this variable set, a Metal device that has matrices counts as having subgroups of 32, as Apple's GPUs do.
const METAL_MATRICES: &str = "OPKILN_METAL_MATRICES";

#[cfg_attr(all(feature = "wgpu30", feature = "wgpu31"), allow(dead_code))]
pub(crate) async fn request(baseline: bool) -> Result<Gpu> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Err(error!(
            NoAdapter,
            "wgpu was built with no back end: enable opkiln's feature `backends`, or one of wgpu's"
        ));
    }
    let mut instance = wgpu::InstanceDescriptor::new_without_display_handle();
    instance.backends = wgpu::Backends::PRIMARY;
    let instance = wgpu::Instance::new(instance.with_env());
    let power_preference = wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
    let adapter =
        instance.request_adapter(&wgpu::RequestAdapterOptions { power_preference, ..Default::default() }).await;
    let adapter = adapter.map_err(|cause| error!(NoAdapter, "there is no GPU adapter ({cause}). {NO_ADAPTER}"))?;
    let descriptor = if baseline {
        wgpu::DeviceDescriptor { required_features: adapter.features() & Features::SHADER_F16, ..Default::default() }
    } else {
        super::device_descriptor(&adapter)
    };
    let (device, queue) =
        adapter.request_device(&descriptor).await.map_err(|cause| error!(Device, "can't open the GPU: {cause}"))?;
    adopt(Some(&adapter), &device, &queue)
}

pub(super) fn adopt(adapter: Option<&wgpu::Adapter>, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Gpu> {
    let (features, limits, info) = (device.features(), device.limits(), device.adapter_info());
    let matrices = features.contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    let configs = adapter.filter(|_| matrices).map(wgpu::Adapter::cooperative_matrix_properties).unwrap_or_default();
    let is_f16 = |scalar| match scalar {
        wgpu::CooperativeScalarType::F16 => Some(true),
        wgpu::CooperativeScalarType::F32 => Some(false),
        _ => None,
    };
    let configs = configs.iter().filter_map(|config| {
        Some((
            [config.m_size, config.n_size, config.k_size].map(i64::from),
            is_f16(config.ab_type)?,
            is_f16(config.cr_type)?,
        ))
    });
    let bytes = |limit: u64| limit.min(1 << 62) as i64 & !3;
    // wgpu reports subgroups of 4 to 64 on Metal, which keeps the matrix kernels out: none has run there.
    let is_opted_in = matrices && info.backend == wgpu::Backend::Metal && std::env::var_os(METAL_MATRICES).is_some();
    let subgroup_sizes = if is_opted_in { [32; 2] } else { [info.subgroup_min_size, info.subgroup_max_size] };
    let caps = Caps {
        f16: features.contains(Features::SHADER_F16),
        subgroups: features.contains(Features::SUBGROUP),
        subgroup_ids: features.contains(Features::SUBGROUP) && info.backend != wgpu::Backend::BrowserWebGpu,
        matrices,
        matrix_configs: configs.collect(),
        subgroup_min_size: subgroup_sizes[0].into(),
        subgroup_max_size: subgroup_sizes[1].into(),
        max_buffer_size: bytes(limits.max_buffer_size),
        max_binding_size: bytes(limits.max_storage_buffer_binding_size.min(limits.max_buffer_size)),
        max_uniform_size: bytes(limits.max_uniform_buffer_binding_size),
        max_storage_buffers: limits.max_storage_buffers_per_shader_stage.into(),
        storage_alignment: limits.min_storage_buffer_offset_alignment.into(),
        uniform_alignment: limits.min_uniform_buffer_offset_alignment as usize,
        max_workgroup_bytes: limits.max_compute_workgroup_storage_size.into(),
        max_invocations: limits.max_compute_invocations_per_workgroup.into(),
        max_workgroup_x: limits.max_compute_workgroup_size_x.into(),
        max_workgroup_y: limits.max_compute_workgroup_size_y.into(),
        max_workgroup_z: limits.max_compute_workgroup_size_z.into(),
        max_workgroups: limits.max_compute_workgroups_per_dimension.into(),
        max_immediate_size: if features.contains(Features::IMMEDIATES) { limits.max_immediate_size } else { 0 },
        timestamps: features.contains(Features::TIMESTAMP_QUERY),
        is_browser: info.backend == wgpu::Backend::BrowserWebGpu,
        is_software: info.device_type == wgpu::DeviceType::Cpu,
        cuts_loops: cuts_loops(&info.name, &info.driver_info),
        vendor: Vendor::from_pci_id(info.vendor),
        profile: crate::gpu::profile::guess(&info.name, info.device_type == wgpu::DeviceType::DiscreteGpu),
        name: info.name,
    };
    Gpu::on(Box::new(Device::new(device.clone(), queue.clone())), caps)
}
