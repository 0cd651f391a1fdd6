//! Resizing and colours, as the texture kernels must do them. Pictures are functions of a pixel, so one costs nothing.

use opkiln::texture::{Filter, Transfer, Yuv};

pub type Color = [f64; 4];

/// The source pixels along an axis that make the pixel `at`, with weights that sum to 1.
fn taps(filter: Filter, at: u32, from: u32, to: u32) -> Vec<(u32, f64)> {
    let center = (f64::from(at) + 0.5) * f64::from(from) / f64::from(to);
    match filter {
        Filter::Nearest => vec![(center as u32, 1.0)],
        Filter::Linear => {
            let position = (center - 0.5).clamp(0.0, f64::from(from - 1));
            vec![(position as u32, 1.0 - position.fract()), (position.ceil() as u32, position.fract())]
        }
        _ => {
            let radius = (f64::from(from) / f64::from(to)).max(1.0);
            let weight = |i| (i, 1.0 - (f64::from(i) + 0.5 - center).abs() / radius);
            let taps: Vec<_> = (0..from).map(weight).filter(|(_, weight)| *weight > 0.0).collect();
            let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
            taps.into_iter().map(|(i, weight)| (i, weight / total)).collect()
        }
    }
}

/// A pixel of a picture of the size `from`, after resizing it to `to`.
pub fn resized(
    filter: Filter,
    picture: impl Fn(u32, u32) -> Color,
    from: [u32; 2],
    to: [u32; 2],
    at: [u32; 2],
) -> Color {
    let [across, down] = [0, 1].map(|axis| taps(filter, at[axis], from[axis], to[axis]));
    let mut sum = [0.0; 4];
    for (y, row) in down {
        for &(x, column) in &across {
            sum.iter_mut().zip(picture(x, y)).for_each(|(sum, value)| *sum += row * column * value);
        }
    }
    sum
}

pub fn transferred(transfer: Transfer, [r, g, b, a]: Color) -> Color {
    let curve = |c: f64| match transfer {
        Transfer::SrgbToLinear if c <= 0.04045 => c / 12.92,
        Transfer::SrgbToLinear => ((c + 0.055) / 1.055).powf(2.4),
        Transfer::LinearToSrgb if c <= 0.0031308 => c * 12.92,
        Transfer::LinearToSrgb => 1.055 * c.powf(1.0 / 2.4) - 0.055,
        _ => c,
    };
    [curve(r), curve(g), curve(b), a]
}

/// By the coefficients that follow from BT.601 and BT.709, to six places.
pub fn from_yuv(yuv: Yuv, samples: [u8; 3]) -> Color {
    let [y, u, v] = samples.map(f64::from);
    let (y, u, v) = match yuv {
        Yuv::Bt601 | Yuv::Bt709 => ((y - 16.0) / 219.0, (u - 128.0) / 224.0, (v - 128.0) / 224.0),
        _ => (y / 255.0, (u - 128.0) / 255.0, (v - 128.0) / 255.0),
    };
    let color = match yuv {
        Yuv::Bt601 | Yuv::Bt601Full => [y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u, 1.0],
        _ => [y + 1.5748 * v, y - 0.187324 * u - 0.468124 * v, y + 1.8556 * u, 1.0],
    };
    color.map(|value| value.clamp(0.0, 1.0))
}
