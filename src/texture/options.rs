//! What both directions have in common: their options, and the params and the grid of resample.wgsl.

use smallvec::{SmallVec, smallvec};

use super::placement::Rect;
use crate::error::error;
use crate::gpu::work::{Label, Work};
use crate::kernel::Kernel;
use crate::{Gpu, Result};

pub(super) const WORKGROUP_SIZE: [u32; 3] = [32, 4, 1];
pub(super) const PARAMS_BYTES: u32 = 128;
/// The kernels place pixels exactly, by multiples of the product of the two lengths in an `i32`.
const MAX_PRODUCT: u64 = 1 << 28;
/// One invocation sums them, and some drivers end its loops at 65,535 turns.
const MAX_TAPS: u64 = 60_000;

/// How a pixel is made from those of another size. Both are taken as squares that tile the same picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The one under its centre.
    Nearest,
    /// The four nearest to its centre, as OpenCV's `INTER_LINEAR`.
    #[default]
    Linear,
    /// As `Linear`, but wider when it shrinks a picture, so that every pixel counts: Pillow's `BILINEAR`.
    Antialiased,
}

/// A tensor's channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channels {
    /// One. From a picture in colour, it is BT.601's luma.
    Gray,
    /// Red, green and blue.
    Rgb,
    /// Blue, green and red.
    Bgr,
    /// With alpha, which is 1 where a texture has none.
    Rgba,
}

impl Channels {
    pub(super) fn count(self) -> usize {
        match self {
            Self::Gray => 1,
            Self::Rgb | Self::Bgr => 3,
            Self::Rgba => 4,
        }
    }
}

/// A curve for red, green and blue, which is applied before the filter.
///
/// It acts on a texture's values as they are stored, so it makes no difference whether the format's name ends in `Srgb`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transfer {
    /// None: a byte stands for itself over 255, as in the image files that most models were trained on.
    #[default]
    Identity,
    /// From sRGB's encoding to linear light.
    SrgbToLinear,
    /// From linear light, as a renderer leaves it in a texture of floats, to sRGB's encoding.
    LinearToSrgb,
}

/// One value for all channels, or one for each.
pub(super) type ByChannel = SmallVec<[f32; 4]>;

pub(super) fn spread(name: &str, values: &[f32], channels: usize) -> Result<[f32; 4]> {
    if values.len() != 1 && values.len() != channels {
        return Err(error!(Invalid, "{name} has {} values, and the tensor has {channels} channels", values.len()));
    }
    Ok(std::array::from_fn(|channel| values[channel % values.len()]))
}

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub filter: Filter,
    pub channels: Option<Channels>,
    pub transfer: Transfer,
    pub scale: ByChannel,
    pub bias: ByChannel,
    pub is_nhwc: bool,
}

impl Default for Options {
    fn default() -> Self {
        let (filter, channels, transfer) = Default::default();
        Self { filter, channels, transfer, scale: smallvec![1.0], bias: smallvec![0.0], is_nhwc: false }
    }
}

/// The setters of a builder's `options`.
macro_rules! setters {
    () => {
        /// How it resizes. The default is [`Linear`](super::Filter::Linear).
        pub fn filter(mut self, filter: super::Filter) -> Self {
            self.options.filter = filter;
            self
        }

        /// The tensor's channels.
        pub fn channels(mut self, channels: super::Channels) -> Self {
            self.options.channels = Some(channels);
            self
        }

        /// The curve that colours go through. By default there is none.
        pub fn transfer(mut self, transfer: super::Transfer) -> Self {
            self.options.transfer = transfer;
            self
        }

        /// What values are multiplied by: one number, or one for each of the tensor's channels, in their order.
        pub fn scale(mut self, scale: impl AsRef<[f32]>) -> Self {
            self.options.scale = scale.as_ref().into();
            self
        }

        /// What is added after the [`scale`](Self::scale), in the same form.
        pub fn bias(mut self, bias: impl AsRef<[f32]>) -> Self {
            self.options.bias = bias.as_ref().into();
            self
        }

        /// Has the tensor's channels last. By default they come before its rows.
        pub fn nhwc(mut self) -> Self {
            self.options.is_nhwc = true;
            self
        }
    };
}
pub(super) use setters;

/// One dispatch, whose bindings are given.
pub(super) struct Resampling {
    pub op: &'static str,
    pub kernel: &'static Kernel,
    pub from: Rect,
    pub to: Rect,
    /// How many pixels are written, across and down.
    pub written: [u32; 2],
    pub tensor_size: [u32; 2],
    pub channels: Channels,
    /// The fields that resample.wgsl leaves to each kernel.
    pub colors: [[f32; 4]; 2],
    pub words: [u32; 2],
}

impl Resampling {
    pub fn commit(&self, options: &Options, gpu: &Gpu, work: &mut Work) -> Result<()> {
        let (Self { from, to, .. }, count) = (self, self.channels.count());
        let lengths = [0, 1].map(|axis| [from.size[axis], to.size[axis]].map(u64::from));
        let grid = [0, 1].map(|axis| self.written[axis].div_ceil(WORKGROUP_SIZE[axis]));
        let is_too_long = |[from, to]: &[u64; 2]| from * to > MAX_PRODUCT;
        if lengths.iter().any(is_too_long) || i64::from(grid[0].max(grid[1])) > gpu.caps().max_workgroups {
            let (from, to) = (from.size, self.written);
            return Err(error!(Unsupported, "a side is too long for resizing {from:?} pixels to {to:?}"));
        }
        let [across, down] = lengths.map(|[from, to]| from.min((2 * from).div_ceil(to)));
        let taps = (across + 2) * down;
        if options.filter == Filter::Antialiased && taps > MAX_TAPS {
            let (from, to) = (from.size, to.size);
            return Err(error!(
                Unsupported,
                "antialiasing {from:?} pixels to {to:?} takes {taps} for each, and the limit is {MAX_TAPS}"
            ));
        }
        let [width, height] = self.tensor_size;
        let (pixel_stride, channel_stride) = if options.is_nhwc { (count as u32, 1) } else { (1, width * height) };
        let choices =
            [options.filter as u8, options.transfer as u8, count as u8, (self.channels == Channels::Bgr).into()];
        work.param(0, [from.origin, from.size, to.origin, to.size]);
        work.param(32, [spread("the scale", &options.scale, count)?, spread("the bias", &options.bias, count)?]);
        work.param(64, self.colors);
        work.param(
            96,
            [self.written, self.words, [width, pixel_stride], [channel_stride, u32::from_le_bytes(choices)]],
        );
        let variant = ["nearest", "linear", "antialiased"][options.filter as usize];
        work.launch(gpu, self.kernel, Label { op: self.op, variant, pass: "main" }, [grid[0], grid[1], 1]);
        gpu.commit(work)
    }
}
