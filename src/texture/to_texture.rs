//! From a model's output to a texture.

use opkiln_core::Class;

use super::options::{Options, PARAMS_BYTES, Resampling, WORKGROUP_SIZE, setters};
use super::placement::Rect;
use super::{Channels, Placement, Texture};
use crate::error::error;
use crate::gpu::work::Work;
use crate::kernel::{Access, Kernel, Texels};
use crate::tensor::RawTensor;
use crate::{DType, Element, Result, Tensor};

const OP: &str = "ToTexture";

macro_rules! kernel {
    ($texels:ident, $format:literal) => {
        Kernel::new(
            concat!(
                include_str!("resample.wgsl"),
                include_str!("to_texture.wgsl"),
                concat!("@group(0) @binding(2) var picture: texture_storage_2d<", $format, ", write>;\n"),
            ),
            &[Access::Read(4), Access::Read(16), Access::Store(Texels::$texels), Access::Params(PARAMS_BYTES)],
            WORKGROUP_SIZE,
            0,
        )
        .params("params: Params;")
    };
}

/// In the order of [`Texels`].
pub(crate) static KERNELS: [Kernel; 6] = [
    kernel!(Rgba8, "rgba8unorm"),
    kernel!(Rgba16, "rgba16float"),
    kernel!(Rgba32, "rgba32float"),
    kernel!(R32, "r32float"),
    kernel!(Bgra8, "bgra8unorm"),
    kernel!(R8, "r8unorm"),
];

/// Draws a picture or a mask into a texture, in one dispatch and with no other memory.
///
/// The tensor has one, three or four channels, as `[channels, height, width]` with or without a leading 1, or it is
/// `[height, width]`. Its values are scaled, take the bias, become colours, go through the [transfer](Self::transfer),
/// and are resized to the texture. 0 is black and 1 is white, so bytes need a scale of 1 / 255. Where the tensor has no
/// alpha, that is 1.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ToTexture {
    placement: Option<Placement>,
    palette: Option<Tensor<f32>>,
    options: Options,
}

impl ToTexture {
    /// One that stretches the whole tensor over the whole texture.
    pub fn new() -> Self {
        Self::default()
    }

    /// Undoes a [`ToTensor`](super::ToTensor): it leaves out a letterbox's bars, and writes only what was cropped.
    ///
    /// Where the tensor or the texture has another size than then, the rectangles are scaled to whole pixels of it.
    pub fn placement(self, placement: Placement) -> Self {
        Self { placement: Some(placement), ..self }
    }

    /// Colours a mask of one channel. Each value is rounded, and picks a row of `palette`, which has the shape
    /// `[colours, 4]` and holds RGBA. A value that has no row gives transparent black.
    pub fn palette(self, palette: &Tensor<f32>) -> Self {
        Self { palette: Some(palette.clone()), ..self }
    }

    setters!();

    /// Queues the dispatch.
    pub fn run<T: Element>(&self, tensor: &Tensor<T>, texture: &Texture) -> Result<()> {
        self.dispatch(tensor.raw(), texture).map_err(|error| error.in_op(OP, ""))
    }

    /// The tensor's channels, and its width and height.
    fn layout(&self, tensor: &RawTensor) -> Result<(Channels, [u32; 2])> {
        let (count, height, width) = match (tensor.shape(), self.options.is_nhwc) {
            (&[height, width], _) => (1, height, width),
            (&[count, height, width] | &[1, count, height, width], false) => (count, height, width),
            (&[height, width, count] | &[1, height, width, count], true) => (count, height, width),
            _ => (0, 0, 0),
        };
        let by_count = || [Channels::Gray, Channels::Rgb, Channels::Rgba].into_iter().find(|own| own.count() == count);
        match self.options.channels.or_else(by_count) {
            Some(channels) if channels.count() == count && tensor.len() > 0 => {
                Ok((channels, [width as u32, height as u32]))
            }
            _ => {
                let order = if self.options.is_nhwc { "NHWC" } else { "NCHW" };
                let wanted = self.options.channels.map_or("1, 3 or 4 channels".into(), |own| format!("{own:?}"));
                Err(error!(Invalid, "{tensor:?} isn't one picture in {order} with {wanted}"))
            }
        }
    }

    /// How many colours the palette has, if there is one.
    fn colors(&self, channels: Channels, texture: &Texture) -> Result<u32> {
        let Some(palette) = &self.palette else { return Ok(0) };
        texture.check_device("the palette", palette.gpu())?;
        match (palette.shape(), channels) {
            (&[colors @ 1..=0x100_0000, 4], Channels::Gray) => Ok(colors as u32),
            (shape, Channels::Gray) => Err(error!(Invalid, "the palette has the shape {shape:?}, not [1 to 2^24, 4]")),
            _ => Err(error!(Invalid, "a palette colours one channel, and the tensor has {}", channels.count())),
        }
    }

    fn dispatch(&self, tensor: &RawTensor, texture: &Texture) -> Result<()> {
        let Some(texels) = texture.format.texels else {
            let hint = "write an Rgba8Unorm or Rgba16Float texture, and draw that with wgpu's TextureBlitter";
            return Err(error!(Unsupported, "a kernel can't write the format {}: {hint}", texture.format.name));
        };
        texture.check_usage(true)?;
        texture.check_device("the tensor", tensor.gpu())?;
        let (gpu, (channels, tensor_size)) = (texture.gpu(), self.layout(tensor)?);
        if texture.format.is_gray && channels != Channels::Gray {
            return Err(error!(Invalid, "{texture:?} has one channel, and the tensor has {}", channels.count()));
        }
        let words = [kind(tensor.dtype()), self.colors(channels, texture)?];
        let (to, from) = match self.placement {
            Some(placement) => placement.resized(texture.size, tensor_size),
            None => (Rect::whole(texture.size), Rect::whole(tensor_size)),
        };
        let work = &mut Work::default();
        work.bind(gpu, Some(tensor.bound().input()));
        work.bind(gpu, self.palette.as_ref().map(|palette| palette.raw().bound().input()));
        work.bind(gpu, Some(texture.bound(0)));
        let (kernel, written, colors) = (&KERNELS[texels as usize], to.size, Default::default());
        let resampling = Resampling { op: OP, kernel, from, to, written, tensor_size, channels, colors, words };
        resampling.commit(&self.options, gpu, work)
    }
}

/// The case of the shader's `element`.
fn kind(dtype: DType) -> u32 {
    match dtype {
        DType::F32 => 0,
        DType::F16 => 1,
        DType::BF16 => 2,
        DType::U64 => 5,
        DType::I64 => 6,
        _ if dtype.class() == Class::Signed => 4,
        _ => 3,
    }
}
