//! The pools and ConvTranspose.

use opkiln::DType;
use opkiln::conformance::{Array, Case, Number};

use super::super::support::{Read, ravel, unravel};
use super::combinations;

#[derive(Clone, Copy)]
struct Axis {
    input: i64,
    output: i64,
    kernel: i64,
    stride: i64,
    dilation: i64,
    before: i64,
    after: i64,
}

impl Axis {
    fn span(self) -> i64 {
        (self.kernel - 1) * self.dilation + 1
    }
}

/// The spatial axes as the attributes give them, with no output length yet.
fn spatial_axes(case: &Case, x: &Array, kernel: &[i64]) -> Vec<Axis> {
    let entry = |name, at: usize, default| case.ints(name).and_then(|list| list.get(at).copied()).unwrap_or(default);
    let axis = |i: usize| Axis {
        input: x.shape()[i + 2] as i64,
        output: 0,
        kernel: kernel[i],
        stride: entry("strides", i, 1),
        dilation: entry("dilations", i, 1),
        before: entry("pads", i, 0),
        after: entry("pads", kernel.len() + i, 0),
    };
    (0..kernel.len()).map(axis).collect()
}

fn output_shape(batch: usize, channels: usize, axes: &[Axis]) -> Vec<usize> {
    [batch, channels].into_iter().chain(axes.iter().map(|axis| axis.output as usize)).collect()
}

/// `f` of each window's pixels, as their indices in `x` and their values.
fn pool<N: Into<Number>>(case: &Case, dtype: DType, f: impl Fn(&[(usize, f64)]) -> N + Send + Sync + 'static) -> Array {
    let x = case.input("x");
    let mut axes = spatial_axes(case, &x, &case.ints("kernel_shape").unwrap());
    for axis in &mut axes {
        let room = (axis.input + axis.before + axis.after - axis.span()) as f64 / axis.stride as f64;
        match case.text("auto_pad").unwrap_or("NOTSET") {
            "NOTSET" if case.flag("ceil_mode", false) => {
                axis.output = room.ceil() as i64 + 1;
                axis.output -= i64::from((axis.output - 1) * axis.stride >= axis.input + axis.before);
            }
            "NOTSET" | "VALID" => axis.output = room.floor() as i64 + 1,
            same => {
                axis.output = (axis.input + axis.stride - 1) / axis.stride;
                let total = ((axis.output - 1) * axis.stride + axis.span() - axis.input).max(0);
                axis.before = (total + i64::from(same == "SAME_LOWER")) / 2;
            }
        }
    }
    let shape = output_shape(x.shape()[0], x.shape()[1], &axes);
    Array::from_fn(dtype, &shape.clone(), move |index| {
        let at = unravel(index, &shape);
        let mut pixels = vec![vec![at[0]], vec![at[1]]];
        for (axis, &output) in axes.iter().zip(&at[2..]) {
            let taps = (0..axis.kernel).map(|tap| output as i64 * axis.stride + tap * axis.dilation - axis.before);
            pixels.push(taps.filter(|pixel| (0..axis.input).contains(pixel)).map(|pixel| pixel as usize).collect());
        }
        let indices = combinations(&pixels).map(|pixel| ravel(&pixel, x.shape()));
        f(&indices.map(|index| (index, x.at(index).float())).collect::<Vec<_>>())
    })
}

pub fn average_pool(case: &Case) -> Array {
    let size: i64 = case.ints("kernel_shape").unwrap().iter().product();
    let whole = case.flag("count_include_pad", false);
    pool(case, case.input("x").dtype(), move |pixels| {
        pixels.iter().map(|(_, value)| value).sum::<f64>() / if whole { size as f64 } else { pixels.len() as f64 }
    })
}

pub fn lp_pool(case: &Case) -> Array {
    let p = case.int("p").unwrap_or(2) as f64;
    pool(case, case.input("x").dtype(), move |pixels| {
        pixels.iter().map(|(_, value)| value.abs().powf(p)).sum::<f64>().powf(1.0 / p)
    })
}

pub fn max_pool(case: &Case) -> Vec<Array> {
    fn best(pixels: &[(usize, f64)]) -> Option<(usize, f64)> {
        let beats = |next: f64, best: f64| next > best || (best.is_nan() && !next.is_nan());
        pixels.iter().copied().reduce(|best, next| if beats(next.1, best.1) { next } else { best })
    }
    let x = case.input("x");
    let nothing = match x.dtype() {
        DType::I8 => -128.0,
        DType::U8 => 0.0,
        _ => f64::NAN,
    };
    let values = pool(case, x.dtype(), move |pixels| best(pixels).map_or(nothing, |(_, value)| value));
    let column_major = case.flag("storage_order", false);
    let indices = pool(case, DType::I64, move |pixels| {
        let Some((index, _)) = best(pixels) else { return -1 };
        let (mut at, mut shape) = (unravel(index, x.shape()), x.shape().to_vec());
        if column_major {
            at[2..].reverse();
            shape[2..].reverse();
        }
        ravel(&at, &shape) as i64
    });
    vec![values, indices]
}

pub fn conv_transpose(case: &Case) -> Array {
    let (x, w, bias) = (case.input("x"), case.input("w"), case.optional("bias"));
    let kernel: Vec<i64> = w.shape()[2..].iter().map(|&size| size as i64).collect();
    let mut axes = spatial_axes(case, &x, &kernel);
    let auto_pad = case.text("auto_pad").unwrap_or("NOTSET");
    for (i, axis) in axes.iter_mut().enumerate() {
        let full = axis.stride * (axis.input - 1) + axis.span() + case.ints("output_padding").map_or(0, |list| list[i]);
        let same = auto_pad.starts_with("SAME").then_some(axis.input * axis.stride);
        let wanted = case.ints("output_shape").map(|shape| shape[i]).or(same);
        axis.output = wanted.unwrap_or(full - axis.before - axis.after);
        let half = (full - axis.output) as f64 / 2.0;
        axis.before = match auto_pad {
            "SAME_UPPER" => half.floor() as i64,
            "SAME_LOWER" => half.ceil() as i64,
            _ if wanted.is_some() => half.ceil().max(0.0) as i64,
            _ => axis.before,
        };
    }
    let groups = case.int("group").unwrap_or(1) as usize;
    let (channels, maps) = (x.shape()[1] / groups, w.shape()[1]);
    let shape = output_shape(x.shape()[0], groups * maps, &axes);
    Array::from_fn(x.dtype(), &shape.clone(), move |index| {
        let at = unravel(index, &shape);
        // Pairs of a coordinate in x and one in w.
        let along = |(axis, &output): (&Axis, &usize)| {
            let sources = (0..axis.kernel).map(|tap| (output as i64 + axis.before - tap * axis.dilation, tap));
            let hits = sources.filter(|(at, _)| at % axis.stride == 0 && (0..axis.input).contains(&(at / axis.stride)));
            hits.map(|(at, tap)| ((at / axis.stride) as usize, tap as usize)).collect()
        };
        let pairs: Vec<Vec<_>> = axes.iter().zip(&at[2..]).map(along).collect();
        let [area, taps] = [&x, &w].map(|array| array.shape()[2..].iter().product::<usize>());
        let mut sum = bias.as_ref().map_or(0.0, |bias| bias.at(at[1]).float());
        for pair in combinations(&pairs) {
            let (pixel, tap): (Vec<_>, Vec<_>) = pair.into_iter().unzip();
            let (pixel, tap) = (ravel(&pixel, &x.shape()[2..]), ravel(&tap, &w.shape()[2..]));
            for channel in (0..channels).map(|channel| at[1] / maps * channels + channel) {
                let weight = w.at((channel * maps + at[1] % maps) * taps + tap).float();
                sum += x.at((at[0] * x.shape()[1] + channel) * area + pixel).float() * weight;
            }
        }
        sum
    })
}
