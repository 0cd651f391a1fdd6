//! The filter.

use opkiln::{Packed, Tensor, ops};

/// The Sobel gradient's length, in each colour. `frame` is (height, width, RGBA), and so is the result.
pub fn edges(frame: &Tensor<Packed<u8>>) -> opkiln::Result<Tensor<u8>> {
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
