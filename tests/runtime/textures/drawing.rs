use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::texture::{Channels, Filter, Fit, Texture, ToTensor, ToTexture, Transfer};
use opkiln::{Element, Gpu, Tensor, bf16, f16};
use reference::texture::{Color, resized, transferred};

use super::pictures::{Picture, Plane};
use super::{FILTERS, devices, has, pixels, within};
use crate::host::wgpu::TextureFormat::{self, *};
use crate::host::wgpu::{self, BufferUsages, Features, TextureUsages};
use crate::{assert_error, host};

/// Something to draw on, which starts as noise.
pub struct Canvas(Plane, pub Texture);

impl Canvas {
    pub fn new(gpu: &Gpu, format: TextureFormat, size: [u32; 2]) -> Self {
        let plane = Plane::new(gpu, format, size, TextureUsages::STORAGE_BINDING | TextureUsages::COPY_SRC, 9);
        let texture = host::texture(gpu, &plane.texture).unwrap();
        Self(plane, texture)
    }

    /// Through wgpu's own copy.
    fn download(&self) -> Plane {
        let (gpu, Plane { texture, bytes }) = (self.1.gpu(), &self.0);
        let ((device, queue), row) = (host::device(gpu).unwrap(), bytes.len() / texture.height() as usize);
        let (stride, usage) = (row.next_multiple_of(256), BufferUsages::STORAGE | BufferUsages::COPY_DST);
        let size = stride as u64 * u64::from(texture.height());
        let buffer =
            &device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(stride as u32), ..Default::default() };
        let mut encoder = device.create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer, layout },
            texture.size(),
        );
        gpu.flush().unwrap();
        queue.submit([encoder.finish()]);
        let padded = host::tensor(gpu, buffer, 0, [size as usize]).unwrap().to_bytes().unwrap();
        Plane { texture: texture.clone(), bytes: padded.chunks(stride).flat_map(|own| &own[..row]).copied().collect() }
    }

    /// A pixel for which `wanted` has nothing must be as it was.
    #[track_caller]
    pub fn check(&self, what: &str, wanted: impl Fn([u32; 2]) -> Option<Color>) {
        let (drawn, format) = (self.download(), self.0.texture.format());
        for [x, y] in pixels(self.1.size()) {
            let wanted = wanted([x, y]).unwrap_or(self.0.color(x, y));
            for (got, wanted) in drawn.color(x, y).into_iter().zip(wanted).take(format.components().into()) {
                let (wanted, tolerance) = match format {
                    Rgba32Float | R32Float => (wanted, 1e-5 * wanted.abs().max(1.0)),
                    Rgba16Float => (wanted, 1e-3 * wanted.abs().max(1.0)),
                    // What Direct3D allows a conversion.
                    _ => (wanted.clamp(0.0, 1.0), 0.6 / 255.0),
                };
                assert!((got - wanted).abs() <= tolerance, "{what}: {format:?} at {x}, {y} is {got}, not {wanted}");
            }
        }
    }
}

#[test]
fn every_format_matches_the_reference() {
    let value = |channel: usize, x: u32, y: u32| ((7 * x + 31 * y) as f32 + 1.3 * channel as f32).sin();
    let (scale, bias, from) = ([0.5, 0.7, -0.4, 0.3], [0.5, 0.4, 0.6, 0.7], [11, 6]);
    let orders = [(Channels::Gray, 1), (Channels::Rgb, 3), (Channels::Bgr, 3), (Channels::Rgba, 4)];
    for gpu in devices() {
        let needs =
            [(Bgra8Unorm, Features::BGRA8UNORM_STORAGE), (R8Unorm, Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)];
        let extras = needs.into_iter().filter(|(_, feature)| has(&gpu, *feature)).map(|(format, _)| format);
        for (format, i) in extras
            .chain([Rgba8Unorm, Rgba16Float, Rgba32Float, R32Float])
            .flat_map(|own| (0..12).map(move |i| (own, i)))
        {
            let (channels, count) = orders[if format.components() == 1 { 0 } else { i % 4 }];
            let (filter, is_nhwc, to) = (FILTERS[i % 3], i >= 6, [[35, 13], [4, 5]][i / 3 % 2]);
            let transfer = [Transfer::Identity, Transfer::LinearToSrgb, Transfer::SrgbToLinear][i / 4];
            let (values, shape): (Vec<_>, _) = match is_nhwc {
                true => (
                    pixels(from).flat_map(|[x, y]| (0..count).map(move |c| value(c, x, y))).collect(),
                    vec![6, 11, count],
                ),
                false => (
                    (0..count).flat_map(|c| pixels(from).map(move |[x, y]| value(c, x, y))).collect(),
                    vec![1, count, 6, 11],
                ),
            };
            let writer = ToTexture::new().filter(filter).transfer(transfer).scale(&scale[..count]).bias(&bias[..count]);
            let writer = if channels == Channels::Bgr { writer.channels(channels) } else { writer };
            let (writer, canvas) = (if is_nhwc { writer.nhwc() } else { writer }, Canvas::new(&gpu, format, to));
            writer.run(&Tensor::from_slice(&gpu, &values, shape).unwrap(), &canvas.1).unwrap();
            let source = |x, y| {
                let [r, g, b, a] = [0, 1, 2, 3].map(|c| f64::from(value(c, x, y) * scale[c] + bias[c]));
                transferred(
                    transfer,
                    [[r, r, r, 1.0], [r, g, b, 1.0], [b, g, r, 1.0], [r, g, b, a]]
                        [orders.iter().position(|own| own.0 == channels).unwrap()],
                )
            };
            canvas.check(&format!("{writer:?}"), |at| Some(resized(filter, source, from, to, at)));
        }
    }
}

#[test]
fn every_dtype_is_drawn_by_its_value() {
    fn draw<T: Element>(gpu: &Gpu, values: [T; 3], wanted: [f64; 3]) {
        let canvas = Canvas::new(gpu, R32Float, [3, 1]);
        ToTexture::new().run(&Tensor::from_slice(gpu, &values, [1, 3]).unwrap(), &canvas.1).unwrap();
        canvas.check(&T::DTYPE.to_string(), |[x, _]| Some([wanted[x as usize]; 4]));
    }
    let ([_, gpu], reals) = (devices(), [-1.5, 0.25, 7.0]);
    if gpu.supports_f16() {
        draw(&gpu, reals.map(f16::from_f64), reals);
    }
    draw(&gpu, reals.map(bf16::from_f64), reals);
    draw(&gpu, [true, false, true], [1.0, 0.0, 1.0]);
    draw(&gpu, [0u8, 9, 255], [0.0, 9.0, 255.0]);
    draw(&gpu, [-128i8, -1, 5], [-128.0, -1.0, 5.0]);
    draw(&gpu, [u32::MAX, 1, 0], [u32::MAX.into(), 1.0, 0.0]);
    draw(&gpu, [-1i64, 3, -1 << 40], [-1.0, 3.0, -(2f64.powi(40))]);
    draw(&gpu, [u64::MAX, 3, 1 << 32], [2f64.powi(64), 3.0, 2f64.powi(32)]);
}

#[test]
fn a_small_mask_goes_back_through_a_letterbox_in_its_palette() {
    for gpu in devices() {
        let frame = Picture::new(&gpu, Rgba8Unorm, [60, 40], 0);
        let placement =
            ToTensor::new(16, 16).crop(10, 4, 40, 20).fit(Fit::Letterbox).placement(&frame.texture).unwrap();
        let class = |x, y| i64::from((x + 2 * y) % 5) - 1;
        let mask = Tensor::from_slice(&gpu, &pixels([8, 8]).map(|[x, y]| class(x, y)).collect::<Vec<_>>(), [1, 8, 8]);
        let colors = [[1.0, 0.0, 0.0, 0.6], [0.0, 1.0, 0.0, 1.0], [0.2, 0.4, 0.6, 0.8]];
        let palette = Tensor::from_slice(&gpu, colors.as_flattened(), [3, 4]).unwrap();
        let canvas = Canvas::new(&gpu, Rgba8Unorm, [30, 20]);
        ToTexture::new().placement(placement).palette(&palette).run(&mask.unwrap(), &canvas.1).unwrap();
        let source = |x, y| colors.get(class(x, y + 2) as usize).map_or([0.0; 4], |color| color.map(f64::from));
        canvas.check("a mask", |at| {
            within([5, 2, 20, 10], at).map(|at| resized(Filter::Linear, source, [8, 4], [20, 10], at))
        });
    }
}

#[test]
fn a_wrong_texture_or_tensor_is_named() {
    let [gpu, other] = devices();
    let zeros = |shape: &[usize]| Tensor::<f32>::zeros(&gpu, shape).unwrap();
    let (canvas, writer, x) = (Canvas::new(&gpu, Rgba8Unorm, [4, 4]).1, ToTexture::new, zeros(&[3, 2, 2]));
    let readable = |format| Picture::new(&gpu, format, [4, 4], 0).texture;
    assert_error(writer().run(&x, &readable(Bgra8UnormSrgb)), Unsupported, &["ToTexture", "Bgra8UnormSrgb"]);
    assert_error(writer().run(&x, &readable(Rgba8Unorm)), Invalid, &["STORAGE_BINDING"]);
    assert_error(writer().run(&x, &Canvas::new(&gpu, R32Float, [4, 4]).1), Invalid, &["R32Float", "has 3"]);
    for shape in [&[2, 3, 4, 4][..], &[2, 4, 4], &[4], &[3, 0, 4]] {
        assert_error(writer().run(&zeros(shape), &canvas), Invalid, &[&format!("{shape:?}"), "NCHW"]);
    }
    assert_error(writer().channels(Channels::Rgba).run(&x, &canvas), Invalid, &["Rgba"]);
    assert_error(writer().palette(&zeros(&[2, 4])).run(&x, &canvas), Invalid, &["palette", "has 3"]);
    assert_error(writer().palette(&zeros(&[2, 3])).run(&zeros(&[2, 2]), &canvas), Invalid, &["palette", "[2, 3]"]);
    assert_error(writer().run(&Tensor::<f32>::zeros(&other, [2, 2]).unwrap(), &canvas), Invalid, &["another device"]);
}
