//! A frame to a model's input: the time of one dispatch in a run of them, after its result is checked.
//!
//! It calls no op, so `OPKILN_OPS=none cargo bench --bench textures` builds none.

#[path = "../tests/support/pictures.rs"]
mod pictures;
#[path = "support/timing.rs"]
mod timing;

use opkiln::texture::{Filter, ToTensor, Yuv};
use opkiln::wgpu31::{self as host, wgpu::TextureFormat};
use opkiln::{Gpu, Tensor};
use pictures::Picture;
use reference::texture::resized;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Frames take turns, as a camera's do, so that the last run doesn't leave the next one's pixels in a cache.
const FRAMES: u32 = 4;

fn micros(frames: &[Picture], side: u32, filter: Filter) -> Result<f64> {
    let (gpu, size, area) = (frames[0].texture.gpu(), frames[0].texture.size(), (side * side) as usize);
    let reader = ToTensor::new(side, side).filter(filter).scale([2.0]).bias([-1.0]);
    let input = Tensor::<f32>::zeros(gpu, [1, 3, side as usize, side as usize])?;
    let mut plans = Vec::new();
    for frame in frames {
        let plan = plans.push_mut(gpu.capture(|| reader.run_into(&frame.texture, &input))?);
        plan.run()?;
        let values = input.to_vec()?;
        for i in (0..area).step_by(997).chain([area - 1]) {
            let wanted = resized(filter, |x, y| frame.color(x, y), size, [side; 2], [i as u32 % side, i as u32 / side]);
            if !(0..3).all(|c| (f64::from(values[c * area + i]) - (2.0 * wanted[c] - 1.0)).abs() < 2e-5) {
                return Err(format!("{:?} with {reader:?} is wrong at pixel {i}", frame.texture).into());
            }
        }
    }
    let batch = |runs| plans.iter().cycle().take(runs).try_for_each(|plan| plan.run()).and_then(|()| gpu.check());
    Ok(timing::micros(batch)?)
}

fn main() -> Result<()> {
    let gpu = Gpu::new()?;
    println!("{}\n{:40} {:>5} {:>12} {:>12}", gpu.name(), "From", "To", "Linear", "Antialiased");
    for size in [[1920, 1080], [3840, 2160]] {
        for format in
            [TextureFormat::Rgba8Unorm, TextureFormat::Bgra8UnormSrgb, TextureFormat::Rgba16Float, TextureFormat::NV12]
        {
            let frame = |seed| match format {
                TextureFormat::NV12 => Picture::nv12(&gpu, Yuv::Bt709, size, seed),
                _ => Picture::new(&gpu, format, size, seed),
            };
            let frames: Vec<_> = (0..FRAMES).map(frame).collect();
            for side in [224, 640] {
                let (linear, smooth) =
                    (micros(&frames, side, Filter::Linear)?, micros(&frames, side, Filter::Antialiased)?);
                println!("{:40} {side:5} {linear:9.1} us {smooth:9.1} us", format!("{:?}", frames[0].texture));
            }
        }
    }
    Ok(())
}
