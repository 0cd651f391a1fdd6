//! The public functions that bring wgpu's textures in.

use std::hash::BuildHasher;

use super::interop::backend;
use super::wgpu::{self, TextureAspect, TextureFormat, TextureUsages};
use crate::backend::Handle;
use crate::error::error;
use crate::gpu::{Block, Lease};
use crate::kernel::Texels;
use crate::texture::{Format, Texture, Yuv};
use crate::{Gpu, Result};

const FORMATS: &[(TextureFormat, Format)] = &[
    (TextureFormat::Rgba8Unorm, Format::new("Rgba8Unorm").stored_as(Texels::Rgba8)),
    (TextureFormat::Rgba8UnormSrgb, Format::new("Rgba8UnormSrgb").srgb()),
    (TextureFormat::Bgra8Unorm, Format::new("Bgra8Unorm").stored_as(Texels::Bgra8)),
    (TextureFormat::Bgra8UnormSrgb, Format::new("Bgra8UnormSrgb").srgb()),
    (TextureFormat::Rgb10a2Unorm, Format::new("Rgb10a2Unorm")),
    (TextureFormat::Rgba16Float, Format::new("Rgba16Float").stored_as(Texels::Rgba16)),
    (TextureFormat::Rgba32Float, Format::new("Rgba32Float").stored_as(Texels::Rgba32)),
    (TextureFormat::R8Unorm, Format::new("R8Unorm").gray().stored_as(Texels::R8)),
    (TextureFormat::R16Unorm, Format::new("R16Unorm").gray()),
    (TextureFormat::R16Float, Format::new("R16Float").gray()),
    (TextureFormat::R32Float, Format::new("R32Float").gray().stored_as(Texels::R32)),
];

/// Your texture's first mip level, with no copy, for [`ToTensor`](crate::texture::ToTensor) and
/// [`ToTexture`](crate::texture::ToTexture). [`Texture`] lists the formats.
///
/// It makes a view, so keep the result for as long as you keep the texture.
pub fn texture(gpu: &Gpu, texture: &wgpu::Texture) -> Result<Texture> {
    let Some((_, format)) = FORMATS.iter().find(|(own, _)| *own == texture.format()) else {
        let names: Vec<_> = FORMATS.iter().map(|(_, format)| format.name).collect();
        let (given, names) = (texture.format(), names.join(", "));
        return Err(error!(Unsupported, "the texture is {given:?}, and opkiln takes {names}, or NV12 by `nv12`"));
    };
    let plane = plane(gpu, texture, TextureAspect::All)?;
    Ok(wrap([plane.clone(), plane], texture, texture.usage(), *format))
}

/// A video frame in two planes, which reads as RGB: `luma` in `R8Unorm`, and `chroma` in `Rg8Unorm` at half its size,
/// rounded up. Give a texture of the format `NV12` as both.
///
/// Each pair of chroma samples serves its two by two pixels.
pub fn nv12(gpu: &Gpu, luma: &wgpu::Texture, chroma: &wgpu::Texture, yuv: Yuv) -> Result<Texture> {
    let [size, given] = [luma, chroma].map(|plane| [plane.width(), plane.height()]);
    let half = size.map(|len| len.div_ceil(2));
    let aspects = match (luma.format(), chroma.format()) {
        (TextureFormat::NV12, _) if luma == chroma => [TextureAspect::Plane0, TextureAspect::Plane1],
        (TextureFormat::R8Unorm, TextureFormat::Rg8Unorm) if given == half => [TextureAspect::All; 2],
        (TextureFormat::R8Unorm, TextureFormat::Rg8Unorm) => {
            return Err(error!(Invalid, "the chroma of {size:?} pixels has the size {half:?}, and this has {given:?}"));
        }
        (luma, chroma) => {
            let wanted = "NV12's planes are R8Unorm and Rg8Unorm, or one NV12 texture";
            return Err(error!(Invalid, "{wanted}, and these are {luma:?} and {chroma:?}"));
        }
    };
    let planes = [plane(gpu, luma, aspects[0])?, plane(gpu, chroma, aspects[1])?];
    Ok(wrap(planes, luma, luma.usage() & chroma.usage(), Format { yuv: Some(yuv), ..Format::new("NV12") }))
}

fn wrap(planes: [Lease; 2], texture: &wgpu::Texture, usage: TextureUsages, format: Format) -> Texture {
    let [can_be_read, can_be_written] =
        [TextureUsages::TEXTURE_BINDING, TextureUsages::STORAGE_BINDING].map(|needed| usage.contains(needed));
    Texture { planes, size: [texture.width(), texture.height()], format, can_be_read, can_be_written }
}

fn plane(gpu: &Gpu, texture: &wgpu::Texture, aspect: TextureAspect) -> Result<Lease> {
    let found = (texture.dimension(), texture.depth_or_array_layers(), texture.sample_count());
    if let (dimension, layers, samples) = found
        && found != (wgpu::TextureDimension::D2, 1, 1)
    {
        let wanted = "a texture must be D2 with one layer and one sample";
        return Err(error!(Invalid, "{wanted}, and this one is {dimension:?} with {layers} and {samples}"));
    }
    if !texture.usage().intersects(TextureUsages::TEXTURE_BINDING | TextureUsages::STORAGE_BINDING) {
        let wanted = "a texture needs the usage TEXTURE_BINDING to be read, or STORAGE_BINDING to be written";
        return Err(error!(Invalid, "{wanted}, and this one has {:?}", texture.usage()));
    }
    let (label, mip_level_count) = (Some("opkiln"), Some(1));
    let descriptor = wgpu::TextureViewDescriptor { label, aspect, mip_level_count, ..Default::default() };
    let view = backend(gpu)?.create(|| Handle::new(texture.create_view(&descriptor)));
    let view = view.map_err(|cause| error!(Invalid, "the texture can't be bound on this device: {cause}"))?;
    // wgpu 30 numbers textures and buffers alike, so this has another seed than a buffer's identity.
    let identity = foldhash::quality::FixedState::with_seed(1).hash_one(texture);
    Ok(Lease::new(gpu, Block::of_texture(view, identity)))
}
