//! An application with its own device: it draws a frame, finds its edges with a plan, and saves a PNG.
//!
//! `scripts/run filter [OUTPUT.png]`

mod scene;

use std::error::Error;
use std::fs::File;

use opkiln::wgpu31::{self as interop, wgpu};
use opkiln::{Packed, Tensor, ops};

/// A row of RGBA8 must be a multiple of 256 bytes to be copied out of a texture.
const SIDE: usize = 512;

/// The Sobel gradient's length, in each colour. `frame` is (height, width, RGBA), and so is the result.
fn edges(frame: &Tensor<Packed<u8>>) -> opkiln::Result<Tensor<u8>> {
    let gpu = frame.gpu();
    let sobel = [[-1., 0., 1., -2., 0., 2., -1., 0., 1.], [-1., -2., -1., 0., 0., 0., 1., 2., 1.]];
    let filters = Tensor::<f32>::from_slice(gpu, sobel.as_flattened(), [2, 1, 3, 3])?;
    let (opaque, white) = (Tensor::from_slice(gpu, &[0., 0., 0., 255.], [4])?, Tensor::scalar(gpu, 255.)?);

    // Each channel is an image of the batch.
    let pixels: Tensor<f32> = ops::cast(&frame.unpack()?)?;
    let planes = ops::unsqueeze(&ops::Transpose::new().perm(&[2, 0, 1]).run(&pixels)?, &[1])?;
    let gradients = ops::Conv::new().pads(&[1; 4]).run(&planes, &filters)?;
    let lengths = ops::ReduceL2::new().axes(&[1]).keepdims(false).run(&gradients)?;
    let pixels = ops::add(&ops::Transpose::new().perm(&[1, 2, 0]).run(&lengths)?, &opaque)?;
    ops::cast(&ops::Clip::new().max(&white).run(&pixels)?)
}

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
    let plan = gpu.capture(|| edges(&input)?.pack_into(&output))?;

    // Each frame: the application's own encoder, pass and submission.
    let mut encoder = device.create_command_encoder(&Default::default());
    scene.draw_into(&mut encoder, &drawn);
    interop::record(&plan, &mut encoder.begin_compute_pass(&Default::default()))?;
    queue.submit([encoder.finish()]);

    let bytes: Vec<u8> = output.to_vec()?.into_iter().map(|byte| byte.0).collect();
    let file = File::create(&path).map_err(|cause| format!("can't write {}: {cause}", path.display()))?;
    let mut png = png::Encoder::new(file, SIDE as u32, SIDE as u32);
    png.set_color(png::ColorType::Rgba);
    png.write_header()?.write_image_data(&bytes)?;
    println!("Saved {}, filtered in {} dispatches on {}.", path.display(), plan.steps().len(), gpu.name());
    Ok(())
}
