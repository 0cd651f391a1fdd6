//! One kernel in plain wgpu, as an application would run it without opkiln.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::error::Error;

use opkiln::wgpu31::wgpu;
use wgpu::util::DeviceExt;

pub struct Kernel<'a> {
    device: &'a wgpu::Device,
    queue: &'a wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
}

impl<'a> Kernel<'a> {
    pub fn new((device, queue): (&'a wgpu::Device, &'a wgpu::Queue), wgsl: &str) -> Self {
        let source = wgpu::ShaderSource::Wgsl(wgsl.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        Self { device, queue, pipeline }
    }

    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> wgpu::Buffer {
        let (contents, usage) =
            (bytemuck::cast_slice(values), wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC);
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    }

    pub fn bind(&self, buffers: &[&wgpu::Buffer]) -> wgpu::BindGroup {
        let entries = buffers
            .iter()
            .zip(0..)
            .map(|(buffer, binding)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        let (layout, entries) = (&self.pipeline.get_bind_group_layout(0), &entries.collect::<Vec<_>>());
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    }

    /// Submits one pass, with a dispatch for each bind group.
    pub fn submit<'g>(&self, groups: impl IntoIterator<Item = &'g wgpu::BindGroup>, [x, y]: [u32; 2]) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        for group in groups {
            pass.set_bind_group(0, group, &[]);
            pass.dispatch_workgroups(x, y, 1);
        }
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }

    pub fn wait(&self) -> Result<(), wgpu::PollError> {
        self.device.poll(wgpu::PollType::wait_indefinitely()).map(drop)
    }

    pub fn download<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer) -> Result<Vec<T>, Box<dyn Error>> {
        let (size, usage) = (buffer.size(), wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST);
        let readback =
            self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &readback, 0, size);
        self.queue.submit([encoder.finish()]);
        readback.map_async(wgpu::MapMode::Read, .., |_| ());
        self.wait()?;
        Ok(bytemuck::pod_collect_to_vec(&readback.get_mapped_range(..)?))
    }
}
