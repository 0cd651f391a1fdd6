//! Textures: to tensors, from them, and in plans.

mod drawing;
#[path = "../support/pictures.rs"]
mod pictures;
mod reading;
mod swaps;

use opkiln::Gpu;
use opkiln::texture::Filter;

use crate::host::wgpu::{self, Features};
use crate::{host, interop};

const FILTERS: [Filter; 3] = [Filter::Nearest, Filter::Linear, Filter::Antialiased];

/// One with WebGPU's defaults, and one with immediates and all the formats that the adapter has.
fn devices() -> [Gpu; 2] {
    let ((device, queue), adapter) = interop::devices();
    let formats = Features::TEXTURE_FORMAT_16BIT_NORM
        | Features::TEXTURE_FORMAT_NV12
        | Features::BGRA8UNORM_STORAGE
        | Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES;
    let mut descriptor = host::device_descriptor(&adapter);
    descriptor.required_features |= adapter.features() & formats;
    let rich = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    [host::gpu(&device, &queue).unwrap(), host::gpu(&rich.0, &rich.1).unwrap()]
}

fn has(gpu: &Gpu, features: Features) -> bool {
    host::device(gpu).unwrap().0.features().contains(features)
}

fn blank(gpu: &Gpu, descriptor: &wgpu::TextureDescriptor<'_>) -> wgpu::Texture {
    host::device(gpu).unwrap().0.create_texture(descriptor)
}

fn pixels([width, height]: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
    (0..height).flat_map(move |y| (0..width).map(move |x| [x, y]))
}

/// A pixel's place in a rectangle of `[x, y, width, height]`, if it has one.
fn within([left, top, width, height]: [u32; 4], [x, y]: [u32; 2]) -> Option<[u32; 2]> {
    ((left..left + width).contains(&x) && (top..top + height).contains(&y)).then(|| [x - left, y - top])
}
