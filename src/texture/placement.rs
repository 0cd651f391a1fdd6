//! Which rectangle of a texture becomes which rectangle of a tensor.

use crate::Result;
use crate::error::error;

/// What happens where the picture and the tensor differ in their proportions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fit {
    /// The whole picture fills the whole tensor.
    #[default]
    Stretch,
    /// The whole picture lies in the tensor's middle, between bars of [padding](super::ToTensor::padding).
    Letterbox,
    /// The picture's middle fills the whole tensor.
    Cover,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rect {
    pub origin: [u32; 2],
    pub size: [u32; 2],
}

/// `len` × `to` / `from`, to the nearest whole number.
fn rescale(len: u32, from: u32, to: u32) -> u32 {
    let [len, from, to] = [len, from, to].map(u128::from);
    ((2 * len * to + from) / (2 * from)).min(u32::MAX.into()) as u32
}

impl Rect {
    pub fn whole(size: [u32; 2]) -> Self {
        Self { origin: [0; 2], size }
    }

    /// The largest one in its middle with the proportions of `[width, height]`.
    fn middle(self, [width, height]: [u32; 2]) -> Self {
        let [across, down] = self.size;
        let size = [rescale(width, height, down).clamp(1, across), rescale(height, width, across).clamp(1, down)];
        Self { origin: [0, 1].map(|axis| self.origin[axis] + (self.size[axis] - size[axis]) / 2), size }
    }

    /// The same part of a picture of the size `from`, in one of the size `to`.
    fn resized(self, from: [u32; 2], to: [u32; 2]) -> Self {
        let edge = |axis: usize, at| rescale(at, from[axis], to[axis]);
        let origin = [0, 1].map(|axis| edge(axis, self.origin[axis]).min(to[axis] - 1));
        let size = [0, 1].map(|axis| (edge(axis, self.origin[axis] + self.size[axis]) - origin[axis]).max(1));
        Self { origin, size }
    }

    fn map(self, to: Self, point: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| {
            let share = (f64::from(point[axis]) - f64::from(self.origin[axis])) / f64::from(self.size[axis]);
            (f64::from(to.origin[axis]) + share * f64::from(to.size[axis])) as f32
        })
    }
}

/// Where [`ToTensor`](super::ToTensor) puts a texture's pixels, and so the way back for a model's boxes and masks.
///
/// Points are `[x, y]` in pixels from the top left corner, so the first pixel's centre is `[0.5, 0.5]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    texture_size: [u32; 2],
    tensor_size: [u32; 2],
    pub(super) in_texture: Rect,
    pub(super) in_tensor: Rect,
}

impl Placement {
    pub(super) fn new(texture_size: [u32; 2], crop: Option<Rect>, tensor_size: [u32; 2], fit: Fit) -> Result<Self> {
        let (crop @ Rect { origin, size }, whole) =
            (crop.unwrap_or(Rect::whole(texture_size)), Rect::whole(tensor_size));
        if (0..2).any(|axis| size[axis] == 0 || origin[axis].saturating_add(size[axis]) > texture_size[axis]) {
            return Err(error!(
                Invalid,
                "the crop of {size:?} pixels at {origin:?} is empty, or leaves the texture's {texture_size:?}"
            ));
        }
        if tensor_size.contains(&0) {
            return Err(error!(Invalid, "the tensor's width and height are {tensor_size:?}, and can't be 0"));
        }
        let (in_texture, in_tensor) = match fit {
            Fit::Stretch => (crop, whole),
            Fit::Letterbox => (crop, whole.middle(size)),
            Fit::Cover => (crop.middle(tensor_size), whole),
        };
        Ok(Self { texture_size, tensor_size, in_texture, in_tensor })
    }

    /// The rectangles in a texture and in a tensor of other sizes, neither of them empty.
    pub(super) fn resized(&self, texture_size: [u32; 2], tensor_size: [u32; 2]) -> (Rect, Rect) {
        (
            self.in_texture.resized(self.texture_size, texture_size),
            self.in_tensor.resized(self.tensor_size, tensor_size),
        )
    }

    /// The point of the texture that a point of the tensor shows. One in a letterbox's bar lies outside the picture.
    pub fn to_texture(&self, point: [f32; 2]) -> [f32; 2] {
        self.in_tensor.map(self.in_texture, point)
    }

    /// The inverse of [`to_texture`](Self::to_texture).
    pub fn to_tensor(&self, point: [f32; 2]) -> [f32; 2] {
        self.in_texture.map(self.in_tensor, point)
    }
}
