//! Conv.

use opkiln::conformance::{Array, Case};

use super::linalg::{Operand, dot};
use super::support::{Read, unravel};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    (case.op == "Conv").then(|| vec![conv(case)])
}

/// One spatial axis.
#[derive(Clone, Copy)]
struct Axis {
    input: i64,
    output: i64,
    stride: i64,
    dilation: i64,
    before: i64,
}

fn axes(case: &Case, input: &[usize], kernel: &[usize]) -> Vec<Axis> {
    let rank = input.len();
    let entry = |name: &str, at: usize, default: i64| case.ints(name).map_or(default, |list| list[at]);
    let axis = |i: usize| {
        let (input, stride, dilation) = (input[i] as i64, entry("strides", i, 1), entry("dilations", i, 1));
        let span = (kernel[i] as i64 - 1) * dilation + 1;
        let same = (((input + stride - 1) / stride - 1) * stride + span - input).max(0);
        let (before, total) = match case.text("auto_pad") {
            Some("SAME_UPPER") => (same / 2, same),
            Some("SAME_LOWER") => ((same + 1) / 2, same),
            _ => (entry("pads", i, 0), entry("pads", i, 0) + entry("pads", rank + i, 0)),
        };
        Axis { input, output: (input + total - span).div_euclid(stride) + 1, stride, dilation, before }
    };
    (0..rank).map(axis).collect()
}

fn conv(case: &Case) -> Array {
    let (x, w, bias) = (case.input("x"), case.input("w"), case.optional("bias"));
    let (all_channels, filters, channels) = (x.shape()[1], w.shape()[0], w.shape()[1]);
    let per_group = filters / case.int("group").unwrap_or(1) as usize;
    let kernel = &w.shape()[2..];
    let axes = axes(case, &x.shape()[2..], kernel);
    let output: Vec<usize> = axes.iter().map(|axis| axis.output as usize).collect();
    let [plane, pixels, taps] = [&x.shape()[2..], &output, kernel].map(|shape| shape.iter().product::<usize>());

    // For each output pixel, the taps that lie on the input, and where.
    let all_taps: Vec<_> = (0..taps).map(|tap| unravel(tap, kernel)).collect();
    let window = |pixel: usize| -> Vec<(usize, usize)> {
        let pixel = unravel(pixel, &output);
        let under = |tap: &[usize]| {
            axes.iter().zip(&pixel).zip(tap).try_fold(0, |at, ((axis, &out), &tap)| {
                let coordinate = out as i64 * axis.stride + tap as i64 * axis.dilation - axis.before;
                (0..axis.input).contains(&coordinate).then_some(at * axis.input + coordinate)
            })
        };
        all_taps.iter().enumerate().filter_map(|(number, tap)| Some((number, under(tap)? as usize))).collect()
    };
    let windows: Vec<_> = (0..pixels).map(window).collect();

    let shape = [&[x.shape()[0], filters], &output[..]].concat();
    let (weights, values) = (Operand::new(&w), Operand::new(&x));
    Array::from_fn(x.dtype(), &shape, move |index| {
        let (image, filter) = (index / pixels / filters, index / pixels % filters);
        let first = image * all_channels + filter / per_group * channels;
        let pairs = windows[index % pixels].iter().flat_map(|&(tap, at)| {
            (0..channels)
                .map(move |channel| ((filter * channels + channel) * taps + tap, (first + channel) * plane + at))
        });
        dot(&weights, &values, pairs).float() + bias.as_ref().map_or(0.0, |bias| bias.at(filter).float())
    })
}
