//! An application with its own device: it draws a frame, finds its edges with a plan, and saves a PNG.
//!
//! `scripts/run filter [OUTPUT.png]`

mod edges;
mod scene;

use std::error::Error;
use std::fs::File;

use opkiln::Packed;
use opkiln::wgpu31::{self as interop, wgpu};

/// A row of RGBA8 must be a multiple of 256 bytes to be copied out of a texture.
const SIDE: usize = 512;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("filtered.png".into());
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: interop::features(&adapter),
        required_limits: interop::limits(&adapter, wgpu::Limits::default()),
        ..Default::default()
    }))?;
    let scene = scene::Scene::new(&device, SIDE as u32);
    let buffer = |label| {
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST;
        let (label, size) = (Some(label), (SIDE * SIDE * 4) as u64);
        device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false })
    };
    let (drawn, filtered) = (buffer("drawn"), buffer("filtered"));

    // Once: tensors over the application's buffers, and a plan from one to the other.
    let gpu = interop::gpu(&device, &queue)?;
    let input = interop::tensor::<Packed<u8>>(&gpu, &drawn, 0, [SIDE, SIDE, 4])?;
    let output = interop::tensor::<Packed<u8>>(&gpu, &filtered, 0, [SIDE, SIDE, 4])?;
    let plan = gpu.capture(|| edges::edges(&input)?.pack_into(&output))?;

    // Each frame: the application's own encoder, pass and submission.
    let mut encoder = device.create_command_encoder(&Default::default());
    scene.draw_into(&mut encoder, &drawn);
    interop::record(&plan, &mut encoder.begin_compute_pass(&Default::default()))?;
    queue.submit([encoder.finish()]);

    let bytes = output.to_bytes()?;
    let file = File::create(&path).map_err(|cause| format!("can't write {}: {cause}", path.display()))?;
    let mut png = png::Encoder::new(file, SIDE as u32, SIDE as u32);
    png.set_color(png::ColorType::Rgba);
    png.write_header()?.write_image_data(&bytes)?;
    println!("Saved {}, filtered in {} dispatches on {}.", path.display(), plan.steps().len(), gpu.name());
    Ok(())
}
