//! The `random` ops. ONNX leaves their values open, so these follow docs/ops/random.md.

use std::f64::consts::TAU;

use opkiln::DType;
use opkiln::conformance::{Array, Case};

use super::support::Read;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let is_normal = match case.op.as_str() {
        "RandomUniform" | "RandomUniformLike" => false,
        "RandomNormal" | "RandomNormalLike" => true,
        _ => return None,
    };
    let (shape, dtype) = match case.optional("input") {
        Some(input) => (input.shape().to_vec(), input.dtype()),
        None => (case.ints("shape")?.iter().map(|&n| n as usize).collect(), DType::F32),
    };
    let dtype = case.dtype("dtype").unwrap_or(dtype);
    // With neither, the values can't be foreseen.
    let (seed, stream) = match (case.float("seed"), case.host_ints("stream")) {
        (None, None) => return None,
        (seed, stream) => (seed.unwrap_or(0.0) as f32 + 0.0, stream.map_or(0, |stream| stream[0])),
    };
    let key = [seed.to_bits(), stream as u32, (stream >> 32) as u32, 0];
    let word = move |i: usize| threefry([(i / 4) as u32, is_normal.into(), 0, 0], key)[i % 4];
    let float = |name, default| case.float(name).unwrap_or(default);
    Some(vec![if is_normal {
        let (mean, scale) = (float("mean", 0.0), float("scale", 1.0));
        let largest = if dtype == DType::F16 { 65504.0 } else { f32::MAX.into() };
        let value = move |i: usize| mean + scale * standard_normal(word(i & !1), word(i | 1))[i % 2];
        Array::from_fn(dtype, &shape, move |i| value(i).clamp(-largest, largest))
    } else {
        let (low, high) = (float("low", 0.0), float("high", 1.0));
        Array::from_fn(dtype, &shape, move |i| uniform(word(i), low, high, dtype))
    }])
}

/// Threefry-4x32 with 20 rounds.
pub fn threefry(counter: [u32; 4], key: [u32; 4]) -> [u32; 4] {
    const TURNS: [[u32; 2]; 8] = [[10, 26], [11, 21], [13, 27], [23, 5], [6, 20], [17, 11], [25, 10], [18, 20]];
    let keys = [key[0], key[1], key[2], key[3], key.iter().fold(0x1bd1_1bda, |parity, word| parity ^ word)];
    let add_key = |words: [u32; 4], n: usize| -> [u32; 4] {
        std::array::from_fn(|i| words[i].wrapping_add(keys[(n + i) % 5]).wrapping_add([0, 0, 0, n as u32][i]))
    };
    let mut words = add_key(counter, 0);
    for round in 0..20 {
        let pairs = if round % 2 == 0 { [(0, 1), (2, 3)] } else { [(0, 3), (2, 1)] };
        for ((a, b), turn) in pairs.into_iter().zip(TURNS[round % 8]) {
            words[a] = words[a].wrapping_add(words[b]);
            words[b] = words[b].rotate_left(turn) ^ words[a];
        }
        if round % 4 == 3 {
            words = add_key(words, round / 4 + 1);
        }
    }
    words
}

/// The greatest power of two that isn't above `x`, which is an f32 or larger than the least one.
fn leading_bit(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & (0x7ff << 52))
}

fn round_down(x: f64, dtype: DType) -> f64 {
    let (precision, least) = if dtype == DType::F16 { (10, -24) } else { (23, -149) };
    let spacing = (leading_bit(x) / 2f64.powi(precision)).max(2f64.powi(least));
    (x / spacing).floor() * spacing
}

fn uniform(word: u32, low: f64, high: f64, dtype: DType) -> f64 {
    if low == high {
        return low;
    }
    let [low, high] = [low, high].map(|bound| -round_down(-bound, dtype));
    let step = leading_bit(low.abs().max(high.abs())) / 2f64.powi(30);
    let [first, end] = [low, high].map(|bound| (bound / step).ceil() as i128);
    round_down((first + (((end - first) * i128::from(word)) >> 32)) as f64 * step, dtype)
}

fn standard_normal(radial: u32, angular: u32) -> [f64; 2] {
    let radius = (-2.0 * (round_down((radial | 1).into(), DType::F32) / 2f64.powi(32)).ln()).sqrt();
    let angle = TAU * f64::from(angular) / 2f64.powi(32);
    [radius * angle.cos(), radius * angle.sin()]
}
