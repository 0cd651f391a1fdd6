//! Bernoulli, Dropout and Multinomial. ONNX leaves their draws open, so these follow docs/ops/random.md.

use opkiln::DType;
use opkiln::conformance::{Array, Case};

use super::random::threefry;
use super::support::Read;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    match case.op.as_str() {
        "Bernoulli" => bernoulli(case),
        "Dropout" => dropout(case),
        "Multinomial" => multinomial(case),
        _ => None,
    }
}

/// The generator's key, given the seed's word. With neither a seed nor a stream, it can't be foreseen.
fn key(case: &Case, seed: Option<u32>) -> Option<[u32; 4]> {
    let stream = case.host_ints("stream").map(|stream| stream[0]);
    let [low, high] = [0, 32].map(|shift| (stream.unwrap_or(0) >> shift) as u32);
    (seed.is_some() || stream.is_some()).then_some([seed.unwrap_or(0), low, high, 0])
}

fn float_key(case: &Case) -> Option<[u32; 4]> {
    key(case, case.float("seed").map(|seed| (seed as f32 + 0.0).to_bits()))
}

fn succeeds(word: u32, probability: f64) -> bool {
    f64::from(word) + 1.0 <= probability * 2f64.powi(32)
}

fn bernoulli(case: &Case) -> Option<Vec<Array>> {
    let (input, key) = (case.input("input"), float_key(case)?);
    let (dtype, shape) = (case.dtype("dtype").unwrap_or(input.dtype()), input.shape().to_vec());
    let word = move |i: usize| threefry([(i / 4) as u32, 2, 0, 0], key)[i % 4];
    Some(vec![Array::from_fn(dtype, &shape, move |i| succeeds(word(i), input.at(i).float()))])
}

fn dropout(case: &Case) -> Option<Vec<Array>> {
    let (data, seed) = (case.input("data"), case.int("seed"));
    let ratio = match case.host_ints("training_mode") {
        Some(mode) if mode[0] != 0 => case.optional("ratio").map_or(0.5, |ratio| ratio.at(0).float()),
        _ => 0.0,
    };
    let key = if ratio == 0.0 { [0; 4] } else { key(case, seed.map(|seed| seed as u32))? };
    let word = move |i: usize| threefry([(i / 4) as u32, 4, (seed.unwrap_or(0) >> 32) as u32, 0], key)[i % 4];
    let (shape, is_kept) = (data.shape().to_vec(), move |i| !succeeds(word(i), ratio));
    let scaled =
        Array::from_fn(data.dtype(), &shape, move |i| data.at(i).float() * f64::from(is_kept(i)) / (1.0 - ratio));
    Some(vec![scaled, Array::from_fn(DType::Bool, &shape, is_kept)])
}

fn multinomial(case: &Case) -> Option<Vec<Array>> {
    let (input, key) = (case.input("input"), float_key(case)?);
    let (batch, classes, draws) = (input.shape()[0], input.shape()[1], case.int("sample_size").unwrap_or(1) as usize);
    let levels = (1..).find(|&levels| 32usize.pow(levels) >= classes)?;
    let mut drawn = Vec::new();
    for row in 0..batch {
        let logits = (0..classes).map(|class| input.at(row * classes + class).float());
        let greatest = logits.clone().fold(f64::NEG_INFINITY, f64::max);
        let weights: Vec<_> = logits.map(|logit| (logit - greatest).exp()).collect();
        for draw in 0..draws {
            let mut range = 0..classes;
            for level in (1..=levels).rev() {
                let width = 32usize.pow(level - 1);
                let parts: Vec<f64> = weights[range.clone()].chunks(width).map(|part| part.iter().sum()).collect();
                let word = threefry([draw as u32, 3, row as u32, level], key)[0];
                let mut rest = f64::from(word >> 8) / 2f64.powi(24) * parts.iter().sum::<f64>();
                let part = parts.iter().position(|weight| {
                    rest -= weight;
                    rest < 0.0
                })?;
                range = range.start + part * width..range.end.min(range.start + (part + 1) * width);
            }
            drawn.push(range.start as i64);
        }
    }
    Some(vec![Array::new(case.dtype("dtype").unwrap_or(DType::I32), &[batch, draws], drawn)])
}
