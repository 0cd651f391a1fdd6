//! Textures of noise in each format, and the colours that their bytes stand for.

use opkiln::f16;
use opkiln::texture::{Texture, Yuv};
use reference::texture::{Color, from_yuv};

use crate::host;
use crate::host::wgpu::util::DeviceExt;
use crate::host::wgpu::{self, TextureFormat, TextureUsages};

/// A texture, with a copy of its bytes.
pub struct Plane {
    pub texture: wgpu::Texture,
    pub bytes: Vec<u8>,
}

fn noise(i: usize, seed: u32) -> u32 {
    let mixed = (i as u32 ^ seed << 27).wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b).rotate_left(13)
}

pub fn descriptor(
    format: TextureFormat,
    [width, height]: [u32; 2],
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        #[cfg(feature = "wgpu31")]
        texture_binding_view_dimension: None,
    }
}

impl Plane {
    /// Floats go from -0.5 to 1.5.
    pub fn new(gpu: &opkiln::Gpu, format: TextureFormat, size: [u32; 2], usage: TextureUsages, seed: u32) -> Self {
        let len = (size[0] * size[1] * format.block_copy_size(None).unwrap()) as usize;
        let float = |i| (noise(i, seed) >> 8) as f32 / 8_388_608.0 - 0.5;
        let word = |i: usize| match format {
            TextureFormat::Rgba16Float | TextureFormat::R16Float => {
                bytemuck::cast([2 * i, 2 * i + 1].map(|i| f16::from_f32(float(i))))
            }
            TextureFormat::Rgba32Float | TextureFormat::R32Float => float(i).to_bits(),
            _ => noise(i, seed),
        };
        let words: Vec<u32> = (0..len.div_ceil(4)).map(word).collect();
        let (bytes, (device, queue)) = (bytemuck::cast_slice(&words)[..len].to_vec(), host::device(gpu).unwrap());
        let descriptor = descriptor(format, size, usage);
        Self { texture: device.create_texture_with_data(queue, &descriptor, Default::default(), &bytes), bytes }
    }

    fn texel(&self, x: u32, y: u32) -> &[u8] {
        let len = self.texture.format().block_copy_size(None).unwrap() as usize;
        &self.bytes[(y * self.texture.width() + x) as usize * len..][..len]
    }

    /// The values as they are stored. One channel is a gray.
    pub fn color(&self, x: u32, y: u32) -> Color {
        use TextureFormat::*;
        let texel = self.texel(x, y);
        let word = |i: usize| bytemuck::pod_read_unaligned::<u32>(&texel[4 * i..][..4]);
        let half = |i: usize| bytemuck::pod_read_unaligned::<u16>(&texel[2 * i..][..2]);
        let channel = |i: usize| match self.texture.format() {
            Bgra8Unorm | Bgra8UnormSrgb => f64::from(texel[[2, 1, 0, 3][i]]) / 255.0,
            Rgb10a2Unorm => f64::from(word(0) >> (10 * i) & 1023) / if i == 3 { 3.0 } else { 1023.0 },
            R16Unorm => f64::from(half(i)) / 65535.0,
            Rgba16Float | R16Float => f16::from_bits(half(i)).into(),
            Rgba32Float | R32Float => f32::from_bits(word(i)).into(),
            _ => f64::from(texel[i]) / 255.0,
        };
        match self.texture.format().components() {
            1 => [channel(0), channel(0), channel(0), 1.0],
            _ => [0, 1, 2, 3].map(channel),
        }
    }
}

/// Something to read from.
pub struct Picture {
    pub texture: Texture,
    pub first: Plane,
    pub chroma: Option<(Plane, Yuv)>,
}

impl Picture {
    pub fn new(gpu: &opkiln::Gpu, format: TextureFormat, size: [u32; 2], seed: u32) -> Self {
        let first = Plane::new(gpu, format, size, TextureUsages::TEXTURE_BINDING, seed);
        Self { texture: host::texture(gpu, &first.texture).unwrap(), first, chroma: None }
    }

    pub fn nv12(gpu: &opkiln::Gpu, yuv: Yuv, size: [u32; 2], seed: u32) -> Self {
        let (Self { first, .. }, half) =
            (Self::new(gpu, TextureFormat::R8Unorm, size, seed), size.map(|len| len.div_ceil(2)));
        let chroma = Plane::new(gpu, TextureFormat::Rg8Unorm, half, TextureUsages::TEXTURE_BINDING, !seed);
        let texture = host::nv12(gpu, &first.texture, &chroma.texture, yuv).unwrap();
        Self { texture, first, chroma: Some((chroma, yuv)) }
    }

    pub fn color(&self, x: u32, y: u32) -> Color {
        let Some((chroma, yuv)) = &self.chroma else { return self.first.color(x, y) };
        let pair = chroma.texel(x / 2, y / 2);
        from_yuv(*yuv, [self.first.texel(x, y)[0], pair[0], pair[1]])
    }
}
