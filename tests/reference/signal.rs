//! The `signal` ops. A transform is its definition: a sum over the whole line for each bin.

use std::f64::consts::TAU;

use opkiln::DType;
use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, wrap};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(vec![match case.op.as_str() {
        "DFT" => dft(case),
        "STFT" => stft(case),
        "HannWindow" => window(case, [0.5, 0.5, 0.0]),
        "HammingWindow" => window(case, [case.float("alpha").unwrap_or(0.54), case.float("beta").unwrap_or(0.46), 0.0]),
        "BlackmanWindow" => window(case, [0.42, 0.5, 0.08]),
        "MelWeightMatrix" => mel_weight_matrix(case),
        _ => return None,
    }])
}

fn host(case: &Case, port: &str) -> Option<usize> {
    Some(case.host_ints(port)?[0] as usize)
}

/// The real and the imaginary part of each value.
fn complex(array: &Array) -> Vec<[f64; 2]> {
    let parts: Vec<_> = array.iter().map(Number::float).collect();
    parts.chunks(array.shape()[array.shape().len() - 1]).map(|own| [own[0], *own.get(1).unwrap_or(&0.0)]).collect()
}

/// The sine and the cosine of each angle that a transform has.
struct Roots(Vec<(f64, f64)>);

impl Roots {
    fn new(length: usize, sign: f64) -> Self {
        Self((0..length).map(|n| (sign * TAU * n as f64 / length as f64).sin_cos()).collect())
    }

    /// The real or the imaginary part of one bin.
    fn sum(&self, bin: usize, part: usize, value: impl Fn(usize) -> [f64; 2]) -> f64 {
        let (mut sum, mut angle) = (0.0, 0);
        for n in 0..self.0.len() {
            let ([re, im], (sin, cos)) = (value(n), self.0[angle]);
            sum += if part == 0 { re * cos - im * sin } else { re * sin + im * cos };
            angle += bin;
            angle -= if angle >= self.0.len() { self.0.len() } else { 0 };
        }
        sum
    }
}

fn dft(case: &Case) -> Array {
    let (input, inverse, onesided) = (case.input("input"), case.flag("inverse", false), case.flag("onesided", false));
    let mut shape = input.shape().to_vec();
    let (axis, last) = (wrap(case.host_ints("axis").map_or(-2, |axis| axis[0]), shape.len()), shape.len() - 1);
    let (given, inner, is_real) = (shape[axis], shape[axis + 1..last].iter().product::<usize>(), inverse && onesided);
    let length = host(case, "dft_length").unwrap_or_else(|| if is_real { 2 * (given - 1) } else { given });
    let (bins, parts) = (if onesided && !inverse { length / 2 + 1 } else { length }, if is_real { 1 } else { 2 });
    (shape[axis], shape[last]) = (bins, parts);
    let (values, roots) = (complex(&input), Roots::new(length, if inverse { 1.0 } else { -1.0 }));
    Array::from_fn(input.dtype(), &shape, move |index| {
        let (at, part) = (index / parts, index % parts);
        let start = at / (inner * bins) * given * inner + at % inner;
        let value = |n: usize| if n < given { values[start + n * inner] } else { [0.0; 2] };
        let whole = |n: usize| match is_real && n > length / 2 {
            true => [value(length - n)[0], -value(length - n)[1]],
            false => value(n),
        };
        roots.sum(at / inner % bins, part, whole) / if inverse { length as f64 } else { 1.0 }
    })
}

fn stft(case: &Case) -> Array {
    let (signal, step) = (case.input("signal"), host(case, "frame_step").unwrap());
    let (batch, samples) = (signal.shape()[0], signal.shape()[1]);
    let window: Vec<_> = match case.optional("window") {
        Some(window) => window.iter().map(Number::float).collect(),
        None => vec![1.0; host(case, "frame_length").unwrap_or(samples)],
    };
    let length = window.len();
    let (frames, bins) =
        ((samples - length) / step + 1, if case.flag("onesided", true) { length / 2 + 1 } else { length });
    let (values, roots) = (complex(&signal), Roots::new(length, -1.0));
    Array::from_fn(signal.dtype(), &[batch, frames, bins, 2], move |index| {
        let frame = index / (2 * bins);
        let start = frame / frames * samples + frame % frames * step;
        roots.sum(index / 2 % bins, index % 2, |n| values[start + n].map(|part| part * window[n]))
    })
}

fn window(case: &Case, [a, b, c]: [f64; 3]) -> Array {
    let size = host(case, "size").unwrap();
    let period = size as f64 - if case.flag("periodic", true) { 0.0 } else { 1.0 };
    Array::from_fn(case.dtype("output_datatype").unwrap_or(DType::F32), &[size], move |n| {
        let angle = TAU * n as f64 / period;
        a - b * angle.cos() + c * (2.0 * angle).cos()
    })
}

fn mel_weight_matrix(case: &Case) -> Array {
    let [bands, length, rate] = ["num_mel_bins", "dft_length", "sample_rate"].map(|port| host(case, port).unwrap());
    let [low, high] =
        ["lower_edge_hertz", "upper_edge_hertz"].map(|port| (case.input(port).at(0).float() / 700.0).ln_1p());
    let edge = move |i: usize| {
        let hertz = 700.0 * (low + (high - low) * i as f64 / (bands + 2) as f64).exp_m1();
        ((length + 1) as f64 * hertz / rate as f64).floor()
    };
    Array::from_fn(case.dtype("output_datatype").unwrap_or(DType::F32), &[length / 2 + 1, bands], move |index| {
        let (bin, [start, peak, end]) = ((index / bands) as f64, [0, 1, 2].map(|i| edge(index % bands + i)));
        match bin.total_cmp(&peak) {
            std::cmp::Ordering::Less => ((bin - start) / (peak - start)).max(0.0),
            std::cmp::Ordering::Equal => 1.0,
            std::cmp::Ordering::Greater => ((end - bin) / (end - peak)).max(0.0),
        }
    })
}
