//! From your textures to tensors and back, in one dispatch each.
//!
//! `texture` and `nv12`, in the module `wgpu31` or `wgpu30`, bring a texture in.
//!
//! ```
//! use opkiln::texture::{Fit, Texture, ToTensor, ToTexture};
//! # use opkiln::{Result, Tensor};
//! # fn f(camera: &Texture, overlay: &Texture, model: impl Fn(&Tensor<f32>) -> Result<Tensor<f32>>) -> Result<()> {
//! let prepare = ToTensor::new(640, 640).fit(Fit::Letterbox).scale([2.0]).bias([-1.0]);
//! let mask = model(&prepare.run(camera)?)?;
//! ToTexture::new().placement(prepare.placement(camera)?).run(&mask, overlay)?;
//! # Ok(())
//! # }
//! ```

mod options;
mod placement;
pub(crate) mod to_tensor;
pub(crate) mod to_texture;

use std::fmt;

pub use options::{Channels, Filter, Transfer};
pub use placement::{Fit, Placement};
pub use to_tensor::ToTensor;
pub use to_texture::ToTexture;

use crate::error::error;
use crate::gpu::Lease;
use crate::gpu::work::Bound;
use crate::kernel::Texels;
use crate::{Gpu, Result};

/// A texture of yours, on a [`Gpu`]. It is a cheap handle.
///
/// | Formats | Read, with `TEXTURE_BINDING` | Written, with `STORAGE_BINDING` |
/// |---|---|---|
/// | `Rgba8Unorm`, `Rgba16Float`, `Rgba32Float`, `R32Float` | Yes | Yes |
/// | `Bgra8Unorm`, `R8Unorm` | Yes | Where the device lets them have that usage |
/// | `Rgba8UnormSrgb`, `Bgra8UnormSrgb`, `Rgb10a2Unorm`, `R16Unorm`, `R16Float`, NV12 | Yes | No |
///
/// opkiln submits in batches: [`flush`](Gpu::flush) before you overwrite, draw or present a texture that it has used.
#[derive(Clone)]
pub struct Texture {
    /// The same twice, unless it is NV12.
    pub(crate) planes: [Lease; 2],
    pub(crate) size: [u32; 2],
    pub(crate) format: Format,
    pub(crate) can_be_read: bool,
    pub(crate) can_be_written: bool,
}

/// How a video frame's samples stand for colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Yuv {
    /// BT.601, with luma from 16 to 235: most webcams, and video in standard definition.
    Bt601,
    /// BT.601, from 0 to 255: JPEG, and phones' cameras.
    Bt601Full,
    /// BT.709, with luma from 16 to 235: most video in high definition.
    Bt709,
    /// BT.709, from 0 to 255.
    Bt709Full,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub name: &'static str,
    /// Whether the device decodes what it loads.
    pub is_srgb: bool,
    pub is_gray: bool,
    pub yuv: Option<Yuv>,
    /// What a kernel writes it as, if one can.
    pub texels: Option<Texels>,
}

impl Format {
    pub const fn new(name: &'static str) -> Self {
        Self { name, is_srgb: false, is_gray: false, yuv: None, texels: None }
    }

    pub const fn srgb(self) -> Self {
        Self { is_srgb: true, ..self }
    }

    pub const fn gray(self) -> Self {
        Self { is_gray: true, ..self }
    }

    pub const fn stored_as(self, texels: Texels) -> Self {
        Self { texels: Some(texels), ..self }
    }
}

impl Texture {
    /// The width and the height.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// The device that it is on.
    pub fn gpu(&self) -> &Gpu {
        &self.planes[0].gpu
    }

    fn bound(&self, plane: usize) -> Bound {
        // Its size only counts towards a batch's traffic.
        Bound::new(self.planes[plane].block.clone(), 0, 2 * u64::from(self.size[0]) * u64::from(self.size[1]))
    }

    pub(crate) fn check_usage(&self, is_written: bool) -> Result<()> {
        match is_written {
            false if !self.can_be_read => Err(error!(Invalid, "{self:?} needs the usage TEXTURE_BINDING to be read")),
            true if !self.can_be_written => {
                Err(error!(Invalid, "{self:?} needs the usage STORAGE_BINDING to be written"))
            }
            _ => Ok(()),
        }
    }

    fn check_device(&self, what: &str, gpu: &Gpu) -> Result<()> {
        if gpu != self.gpu() {
            return Err(error!(Invalid, "{what} is on another device, {gpu:?}, than the texture's {:?}", self.gpu()));
        }
        Ok(())
    }
}

impl fmt::Debug for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Texture({}", self.format.name)?;
        self.format.yuv.iter().try_for_each(|yuv| write!(f, " {yuv:?}"))?;
        write!(f, " {}x{})", self.size[0], self.size[1])
    }
}
