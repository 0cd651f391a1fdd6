use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::texture::{Channels, Filter, Fit, ToTensor, Transfer, Yuv};
use opkiln::{Float, Tensor, f16};
use reference::texture::{Color, resized, transferred};

use super::pictures::{Picture, descriptor};
use super::{FILTERS, blank, devices, has, pixels, within};
use crate::host::wgpu::TextureFormat::{self, *};
use crate::host::wgpu::{self, Features, TextureUsages};
use crate::{assert_error, host};

const READ: TextureUsages = TextureUsages::TEXTURE_BINDING;

/// Compares with `wanted` of each pixel, which gives the tensor's channels in order.
#[track_caller]
pub fn check<T: Float + Into<f64>>(tensor: &Tensor<T>, is_nhwc: bool, what: &str, wanted: impl Fn([u32; 2]) -> Color) {
    let (values, shape) = (tensor.to_vec().unwrap(), tensor.shape());
    let [channels, height, width] = if is_nhwc { [3, 1, 2] } else { [1, 2, 3] }.map(|axis| shape[axis]);
    let tolerance = if size_of::<T>() == 2 { 1e-3 } else { 1e-5 };
    for (i, pixel) in pixels([width as u32, height as u32]).enumerate() {
        for (channel, wanted) in wanted(pixel).into_iter().take(channels).enumerate() {
            let got = values[if is_nhwc { i * channels + channel } else { channel * width * height + i }].into();
            let is_near = (got - wanted).abs() <= tolerance * wanted.abs().max(1.0);
            assert!(is_near, "{what}: channel {channel} at {pixel:?} is {got}, not {wanted}");
        }
    }
}

#[test]
fn every_format_matches_the_reference() {
    let colors = [Rgba8Unorm, Rgba8UnormSrgb, Bgra8Unorm, Bgra8UnormSrgb, Rgb10a2Unorm, Rgba16Float, Rgba32Float];
    let size = [37, 23];
    for gpu in devices() {
        let formats = colors.into_iter().chain([R8Unorm, R16Unorm, R16Float, R32Float]);
        let plain = formats.filter(|format| has(&gpu, format.required_features()));
        let video =
            [Yuv::Bt601, Yuv::Bt601Full, Yuv::Bt709, Yuv::Bt709Full].map(|yuv| Picture::nv12(&gpu, yuv, size, 1));
        for picture in plain.map(|format| Picture::new(&gpu, format, size, 1)).chain(video) {
            for transfer in [Transfer::Identity, Transfer::SrgbToLinear, Transfer::LinearToSrgb] {
                for (filter, to) in FILTERS.into_iter().flat_map(|filter| [(filter, [10, 7]), (filter, [41, 23])]) {
                    let reader = ToTensor::new(to[0], to[1]).filter(filter).transfer(transfer).channels(Channels::Rgba);
                    let source = |x, y| transferred(transfer, picture.color(x, y));
                    let (x, what) =
                        (reader.run::<f32>(&picture.texture).unwrap(), format!("{:?} {reader:?}", picture.texture));
                    check(&x, false, &what, |at| resized(filter, source, size, to, at));
                }
            }
        }
    }
}

#[test]
fn a_texture_of_nv12_reads_as_its_planes_do() {
    let [_, gpu] = devices();
    if !has(&gpu, Features::TEXTURE_FORMAT_NV12) {
        return println!("NOT CHECKED: the adapter has no NV12");
    }
    let planes = Picture::nv12(&gpu, Yuv::Bt709, [16, 8], 3);
    let texture = blank(&gpu, &descriptor(NV12, [16, 8], READ | TextureUsages::COPY_DST));
    let chroma = &planes.chroma.as_ref().unwrap().0;
    for (plane, aspect) in [(&planes.first, wgpu::TextureAspect::Plane0), (chroma, wgpu::TextureAspect::Plane1)] {
        let to = wgpu::TexelCopyTextureInfo { aspect, ..texture.as_image_copy() };
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(16), ..Default::default() };
        host::device(&gpu).unwrap().1.write_texture(to, &plane.bytes, layout, plane.texture.size());
    }
    let x = ToTensor::new(16, 8).run::<f32>(&host::nv12(&gpu, &texture, &texture, Yuv::Bt709).unwrap()).unwrap();
    check(&x, false, "NV12", |[x, y]| planes.color(x, y));
}

#[test]
fn crops_fits_channels_and_layouts() {
    // A crop, the fit and the tensor's size, and then the rectangles in the texture and in the tensor.
    let cases = [
        ([0, 0, 40, 20], Fit::Letterbox, [13, 13], [0, 0, 40, 20], [0, 3, 13, 7]),
        ([3, 1, 5, 18], Fit::Letterbox, [35, 36], [3, 1, 5, 18], [12, 0, 10, 36]),
        ([0, 7, 40, 1], Fit::Letterbox, [5, 4], [0, 7, 40, 1], [0, 1, 5, 1]),
        ([1, 0, 39, 20], Fit::Cover, [9, 9], [10, 0, 20, 20], [0, 0, 9, 9]),
        ([39, 19, 1, 1], Fit::Stretch, [3, 5], [39, 19, 1, 1], [0, 0, 3, 5]),
        ([5, 3, 30, 10], Fit::Stretch, [1, 1], [5, 3, 30, 10], [0, 0, 1, 1]),
    ];
    let orders = [(Channels::Gray, 1), (Channels::Rgb, 3), (Channels::Bgr, 3), (Channels::Rgba, 4)];
    let (scale, bias, padding) = ([2.0, -1.0, 0.5, 3.0], [0.25, 1.0, -2.0, 0.0], [0.1, 0.2, 0.3, 0.4]);
    for gpu in devices() {
        let pictures = [Picture::new(&gpu, Bgra8UnormSrgb, [40, 20], 2), Picture::nv12(&gpu, Yuv::Bt601, [40, 20], 2)];
        for (i, (crop, fit, size, from, to)) in cases.into_iter().cycle().take(72).enumerate() {
            let (filter, (channels, count), is_nhwc) = (FILTERS[i / 24], orders[i / 6 % 4], i % 5 < 2);
            let picture = &pictures[i / 7 % 2];
            let reader =
                ToTensor::new(size[0], size[1]).crop(crop[0], crop[1], crop[2], crop[3]).fit(fit).filter(filter);
            let reader =
                reader.channels(channels).scale(&scale[..count]).bias(&bias[..count]).padding(&padding[..count]);
            let reader = if is_nhwc { reader.nhwc() } else { reader };
            let source = |x, y| match (channels, picture.color(from[0] + x, from[1] + y)) {
                (Channels::Gray, [r, g, b, _]) => [0.299 * r + 0.587 * g + 0.114 * b; 4],
                (Channels::Bgr, [r, g, b, a]) => [b, g, r, a],
                (_, color) => color,
            };
            let wanted = |at| {
                let color = within(to, at).map(|at| resized(filter, source, [from[2], from[3]], [to[2], to[3]], at));
                let color = color.unwrap_or(padding.map(f64::from));
                [0, 1, 2, 3].map(|i| color[i] * f64::from(scale[i]) + f64::from(bias[i]))
            };
            let (x, what) = (reader.run::<f32>(&picture.texture).unwrap(), format!("{reader:?}"));
            assert_eq!(
                (x.shape()[if is_nhwc { 3 } else { 1 }], x.len()),
                (count, count * (size[0] * size[1]) as usize)
            );
            check(&x, is_nhwc, &what, wanted);
            if gpu.supports_f16() {
                check(&reader.run::<f16>(&picture.texture).unwrap(), is_nhwc, &what, wanted);
            }
            let placement = reader.placement(&picture.texture).unwrap();
            let corners =
                |[x, y, width, height]: [u32; 4]| [[x, y], [x + width, y + height]].map(|own| own.map(|at| at as f32));
            assert_eq!(corners(to).map(|corner| placement.to_texture(corner)), corners(from));
            assert_eq!(corners(from).map(|corner| placement.to_tensor(corner)), corners(to));
        }
    }
}

#[test]
fn a_photo_takes_one_dispatch_and_no_memory_but_the_output_on_default_limits() {
    let ([gpu, _], size) = (devices(), [4032, 3024]);
    let photo = Picture::new(&gpu, Rgba8UnormSrgb, size, 4);
    let reader = ToTensor::new(224, 224);
    let plan = gpu.capture(|| reader.run::<f32>(&photo.texture)).unwrap();
    plan.run().unwrap();
    assert_eq!(
        (plan.steps().len(), gpu.memory().buffers_created, plan.output().shape()),
        (1, 1, &[1, 3, 224, 224][..])
    );
    check(plan.output(), false, "a photo", |at| resized(Filter::Linear, |x, y| photo.color(x, y), size, [224; 2], at));

    let strip = ToTensor::new(32, 2).crop(0, 2900, 4032, 124).filter(Filter::Antialiased);
    let wanted = |at| resized(Filter::Antialiased, |x, y| photo.color(x, 2900 + y), [4032, 124], [32, 2], at);
    check(&strip.run::<f32>(&photo.texture).unwrap(), false, "a strip", wanted);
    let tiny = ToTensor::new(4, 4).filter(Filter::Antialiased);
    assert_error(tiny.run::<f32>(&photo.texture), Unsupported, &["ToTensor", "[4032, 3024]", "limit"]);
    assert_error(ToTensor::new(100_000, 1).run::<f32>(&photo.texture), Unsupported, &["too long", "100000"]);
}

#[test]
fn a_wrong_texture_or_option_is_named() {
    let [gpu, other] = devices();
    let plain = |format: TextureFormat, size, usage| blank(&gpu, &descriptor(format, size, usage));
    assert_error(host::texture(&gpu, &plain(Rgba8Uint, [4; 2], READ)), Unsupported, &["Rgba8Uint", "Rgba8Unorm"]);
    let drawn = plain(Rgba8Unorm, [4; 2], TextureUsages::RENDER_ATTACHMENT);
    assert_error(host::texture(&gpu, &drawn), Invalid, &["TEXTURE_BINDING", "RENDER_ATTACHMENT"]);
    let mut layered = descriptor(Rgba8Unorm, [4; 2], READ);
    layered.size.depth_or_array_layers = 6;
    assert_error(host::texture(&gpu, &blank(&gpu, &layered)), Invalid, &["one layer", "6"]);
    let luma = plain(R8Unorm, [5, 4], READ);
    assert_error(host::nv12(&gpu, &luma, &luma, Yuv::Bt601), Invalid, &["Rg8Unorm", "R8Unorm and R8Unorm"]);
    assert_error(host::nv12(&gpu, &luma, &plain(Rg8Unorm, [2; 2], READ), Yuv::Bt601), Invalid, &["[3, 2]", "[2, 2]"]);

    let (reader, gray) = (|| ToTensor::new(2, 2), host::texture(&gpu, &luma).unwrap());
    let run = |reader: ToTensor| reader.run::<f32>(&gray);
    assert_eq!(run(reader()).unwrap().shape(), [1, 1, 2, 2]);
    assert_error(run(reader().crop(3, 0, 3, 1)), Invalid, &["ToTensor", "crop", "[5, 4]"]);
    assert_error(run(reader().crop(u32::MAX, 0, 2, 1)), Invalid, &["crop"]);
    assert_error(run(reader().crop(0, 0, 0, 1)), Invalid, &["crop"]);
    assert_error(run(ToTensor::new(0, 2)), Invalid, &["[0, 2]"]);
    assert_error(run(ToTensor::new(1 << 15, 1 << 15)), Unsupported, &["limit"]);
    assert_error(run(reader().scale([1.0; 3])), Invalid, &["scale has 3", "1 channels"]);
    assert_error(run(reader().bias([])), Invalid, &["bias has 0"]);
    let into = |gpu, shape: &[usize]| reader().run_into(&gray, &Tensor::<f32>::zeros(gpu, shape).unwrap());
    assert_error(into(&gpu, &[1, 3, 2, 2]), Invalid, &["[1, 3, 2, 2]", "[1, 1, 2, 2]"]);
    assert_error(into(&other, &[1, 1, 2, 2]), Invalid, &["another device"]);
    let stored = host::texture(&gpu, &plain(Rgba8Unorm, [4; 2], TextureUsages::STORAGE_BINDING)).unwrap();
    assert_error(reader().run::<f32>(&stored), Invalid, &["TEXTURE_BINDING"]);
    let foreign = host::texture(&other, &luma).and_then(|texture| reader().run::<f32>(&texture));
    assert_error(foreign, Invalid, &["texture", "another device"]);

    let x = run(reader()).unwrap();
    luma.destroy();
    assert_error(x.to_vec(), Invalid, &["texture", "destroyed"]);
    assert!(host::texture(&gpu, &luma).and_then(|gone| reader().run::<f32>(&gone)?.to_vec()).is_err());
    assert_eq!(Tensor::scalar(&gpu, 7u32).unwrap().to_vec().unwrap(), [7]);
}
