//! The yardstick for memory-bound ops: a hand-written vec4 copy of 256 MiB, in plain wgpu.

use std::error::Error;

use opkiln::wgpu31::{self, wgpu};
use opkiln::{Gpu, Tensor};

const WORDS: usize = 1 << 26;
/// Read and written.
pub const BYTES: usize = 2 * 4 * WORDS;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> input: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4<u32>>;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = id.y * 32768u * 256u + id.x;
    output[i] = input[i];
}";

pub fn micros(gpu: &Gpu) -> Result<f64, Box<dyn Error>> {
    let (device, queue) = wgpu31::device(gpu)?;
    let words: Vec<u32> = (0..WORDS as u32).map(|i| (i ^ i >> 13).wrapping_mul(0x9e37_79b9).rotate_left(i)).collect();
    let tensors = [Tensor::from_slice(gpu, &words, [WORDS])?, Tensor::zeros(gpu, [WORDS])?];
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(SHADER.into()),
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some("copy"),
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let entry = |binding: u32| {
        let resource = wgpu::BindingResource::Buffer(wgpu31::buffer(&tensors[binding as usize])?);
        Ok::<_, opkiln::Error>(wgpu::BindGroupEntry { binding, resource })
    };
    let layout = &pipeline.get_bind_group_layout(0);
    let bind_group =
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &[entry(0)?, entry(1)?] });
    let micros = crate::timing::micros(|runs| {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bind_group, &[]);
        (0..runs).for_each(|_| pass.dispatch_workgroups(32768, 2, 1));
        drop(pass);
        queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely()).map(drop)
    })?;
    if tensors[1].to_vec()? != words {
        return Err("the copy is wrong".into());
    }
    Ok(micros)
}
