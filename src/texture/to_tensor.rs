//! From a texture to a model's input.

use smallvec::smallvec;

use super::options::{ByChannel, Options, PARAMS_BYTES, Resampling, WORKGROUP_SIZE, setters, spread};
use super::placement::Rect;
use super::{Channels, Fit, Format, Placement, Texture, Yuv};
use crate::error::error;
use crate::gpu::work::Work;
use crate::kernel::{Access, Kernel};
use crate::tensor::RawTensor;
use crate::{DType, Float, Result, Tensor};

const OP: &str = "ToTensor";

macro_rules! kernel {
    ($type:literal, $bytes:literal) => {
        Kernel::new(
            concat!(
                include_str!("resample.wgsl"),
                include_str!("to_tensor.wgsl"),
                concat!("@group(0) @binding(2) var<storage, read_write> tensor: array<", $type, ">;\n"),
                concat!("fn store(i: u32, value: f32) { tensor[i] = ", $type, "(value); }\n"),
            ),
            &[Access::Texture, Access::Texture, Access::Write($bytes), Access::Params(PARAMS_BYTES)],
            WORKGROUP_SIZE,
            0,
        )
        .params("params: Params;")
    };
}

pub(crate) static F32: Kernel = kernel!("f32", 4);
pub(crate) static F16: Kernel = kernel!("f16", 2).f16();

/// Makes a tensor of `[1, channels, height, width]` from a texture, in one dispatch and with no other memory.
///
/// It crops, applies the [transfer](Self::transfer), resizes, pads, and then scales and adds the bias. Before that last
/// step, bytes go from 0 to 1. Its channels are RGB, even from BGRA, or gray where the texture has one.
#[derive(Clone, Debug)]
#[must_use]
pub struct ToTensor {
    size: [u32; 2],
    crop: Option<Rect>,
    fit: Fit,
    padding: ByChannel,
    options: Options,
}

impl ToTensor {
    /// For a tensor of this many pixels.
    pub fn new(width: u32, height: u32) -> Self {
        let (crop, fit, options) = Default::default();
        Self { size: [width, height], crop, fit, padding: smallvec![0.0], options }
    }

    /// Takes only this rectangle of the texture, as if it were the whole picture.
    pub fn crop(self, x: u32, y: u32, width: u32, height: u32) -> Self {
        Self { crop: Some(Rect { origin: [x, y], size: [width, height] }), ..self }
    }

    /// How the picture is fitted in. By default it is stretched.
    pub fn fit(self, fit: Fit) -> Self {
        Self { fit, ..self }
    }

    /// The values of a letterbox's bars before the [`scale`](Self::scale), in the same form. The default is 0.
    pub fn padding(self, padding: impl AsRef<[f32]>) -> Self {
        Self { padding: padding.as_ref().into(), ..self }
    }

    setters!();

    /// Where this puts the pixels of `texture`.
    pub fn placement(&self, texture: &Texture) -> Result<Placement> {
        Placement::new(texture.size, self.crop, self.size, self.fit).map_err(|error| error.in_op(OP, ""))
    }

    /// Queues the dispatch, into a new tensor.
    pub fn run<T: Float>(&self, texture: &Texture) -> Result<Tensor<T>> {
        let tensor = RawTensor::intermediate(texture.gpu(), T::KIND, &self.shape(texture));
        let tensor = tensor.map_err(|error| error.in_op(OP, ""))?.typed()?;
        self.run_into(texture, &tensor).map(|()| tensor)
    }

    /// As [`run`](Self::run), into a tensor that you have.
    pub fn run_into<T: Float>(&self, texture: &Texture, tensor: &Tensor<T>) -> Result<()> {
        let kernel = if T::KIND == DType::F16 { &F16 } else { &F32 };
        self.dispatch(kernel, texture, tensor.raw()).map_err(|error| error.in_op(OP, ""))
    }

    fn channels_of(&self, texture: &Texture) -> Channels {
        self.options.channels.unwrap_or(if texture.format.is_gray { Channels::Gray } else { Channels::Rgb })
    }

    fn shape(&self, texture: &Texture) -> [usize; 4] {
        let ([width, height], channels) = (self.size.map(|len| len as usize), self.channels_of(texture).count());
        if self.options.is_nhwc { [1, height, width, channels] } else { [1, channels, height, width] }
    }

    fn dispatch(&self, kernel: &'static Kernel, texture: &Texture, tensor: &RawTensor) -> Result<()> {
        let (gpu, shape, channels) = (texture.gpu(), self.shape(texture), self.channels_of(texture));
        texture.check_usage(false)?;
        texture.check_device("the tensor", tensor.gpu())?;
        if tensor.shape() != shape {
            return Err(error!(Invalid, "the tensor has the shape {:?}, and must have {shape:?}", tensor.shape()));
        }
        let Placement { in_texture: from, in_tensor: to, .. } = self.placement(texture)?;
        let (kind, yuv) = decoding(texture.format);
        let colors = [spread("the padding", &self.padding, channels.count())?, yuv];
        let work = &mut Work::default();
        for bound in [texture.bound(0).input(), texture.bound(1).input(), tensor.bound()] {
            work.bind(gpu, Some(bound));
        }
        let (written, tensor_size, words) = (self.size, self.size, [kind, 0]);
        let resampling = Resampling { op: OP, kernel, from, to, written, tensor_size, channels, colors, words };
        resampling.commit(&self.options, gpu, work)
    }
}

/// The shader's `kind`, and what it multiplies chroma by: V for red, U and V for green, and U for blue.
fn decoding(format: Format) -> (u32, [f32; 4]) {
    let Some(yuv) = format.yuv else { return (u32::from(format.is_gray) + 2 * u32::from(format.is_srgb), [0.0; 4]) };
    let (red, blue) = if matches!(yuv, Yuv::Bt601 | Yuv::Bt601Full) { (0.299, 0.114) } else { (0.2126, 0.0722) };
    let (kind, range) = if matches!(yuv, Yuv::Bt601 | Yuv::Bt709) { (3, 2.0 * 255.0 / 224.0) } else { (4, 2.0) };
    let (to_red, to_blue, green) = (range * (1.0 - red), range * (1.0 - blue), 1.0 - red - blue);
    (kind, [to_red, -to_blue * blue / green, -to_red * red / green, to_blue])
}
