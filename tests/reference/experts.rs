//! The `experts` ops, but for DynamicQuantizeLSTM, which is among the recurrent layers.

use std::collections::HashMap;
use std::sync::Mutex;

use opkiln::DType;
use opkiln::conformance::{Array, Case};

use super::activation::function;
use super::support::{Read, broadcast, permuted, ravel, unravel, wrap};

/// NF4's levels are quantiles of the normal distribution, as bitsandbytes rounded them.
const NORMAL_LEVELS: [f32; 16] = [
    -1.0,
    -0.6961928,
    -0.52507305,
    -0.3949175,
    -0.28444138,
    -0.18477343,
    -0.091050036,
    0.0,
    0.0795803,
    0.1609302,
    0.2461123,
    0.33791524,
    0.44070983,
    0.562617,
    0.72295684,
    1.0,
];
/// FP4's levels, in twelfths. The others are their negatives.
const FLOAT_LEVELS: [f64; 8] = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(vec![match case.op.as_str() {
        "GatherBlockQuantized" => gather(case),
        "MatMulBnb4" => mat_mul_bnb4(case),
        "com.microsoft.QLinearConv" => linear_conv(case),
        "MoE" | "QMoE" => mixture(case),
        _ => return None,
    }])
}

/// Bytes as their fields along the last axis, the lowest first.
fn fields(bytes: Array, bits: usize) -> Array {
    let mut shape = bytes.shape().to_vec();
    *shape.last_mut().unwrap() *= 8 / bits;
    Array::from_fn(DType::I32, &shape, move |i| (bytes.at(i * bits / 8).int() >> (i * bits % 8)) % (1 << bits))
}

fn gather(case: &Case) -> Array {
    let (data, indices, scales) = (case.input("data"), case.input("indices"), case.input("scales"));
    let (bits, is_bytes) = (case.int("bits").unwrap_or(4) as usize, data.dtype() == DType::U8);
    let elements = |stored: Array| if is_bytes { fields(stored, bits) } else { stored };
    let (table, zero_points) = (elements(data), case.optional("zero_points").map(elements));
    let [axis, cut] = [("gather_axis", 0), ("quantize_axis", 1)]
        .map(|(name, default)| wrap(case.int(name).unwrap_or(default), table.shape().len()));
    let block = Some(case.int("block_size").unwrap_or(128) as usize).filter(|size| *size > 0).unwrap_or(usize::MAX);
    let mut blocks = table.shape().to_vec();
    blocks[cut] = blocks[cut].div_ceil(block);
    let scales = broadcast(&scales, &blocks);
    let shape = [&table.shape()[..axis], indices.shape(), &table.shape()[axis + 1..]].concat();
    Array::from_fn(scales.dtype(), &shape.clone(), move |index| {
        let (mut at, length) = (unravel(index, &shape), table.shape()[axis] as i128);
        let picked = at.splice(axis..axis + indices.shape().len(), [0]).collect::<Vec<_>>();
        let position = indices.at(ravel(&picked, indices.shape())).int();
        if !(-length..length).contains(&position) {
            return 0.0;
        }
        at[axis] = position.rem_euclid(length) as usize;
        let stored = table.at(ravel(&at, table.shape())).float();
        at[cut] /= block;
        let middle = if is_bytes { f64::from(1 << (bits - 1)) } else { 0.0 };
        let zero_point = zero_points.as_ref().map_or(middle, |all| all.at(ravel(&at, all.shape())).float());
        (stored - zero_point) * scales.at(ravel(&at, &blocks)).float()
    })
}

fn mat_mul_bnb4(case: &Case) -> Array {
    let (a, codes, absmax) = (case.input("a"), fields(case.input("b"), 4), case.input("absmax"));
    let [columns, rows, block, kind] =
        ["K", "N", "block_size", "quant_type"].map(|name| case.int(name).unwrap() as usize);
    let weight = move |at: usize| {
        let code = codes.at(at ^ 1).int() as usize;
        let float = FLOAT_LEVELS[code % 8] / if code < 8 { 12.0 } else { -12.0 };
        absmax.at(at / block).float() * if kind == 0 { float } else { NORMAL_LEVELS[code].into() }
    };
    let (n, k, strides) =
        if case.flag("transB", true) { (rows, columns, [columns, 1]) } else { (columns, rows, [1, columns]) };
    let shape = [&a.shape()[..a.shape().len() - 1], &[n]].concat();
    Array::from_fn(a.dtype(), &shape, move |index| {
        (0..k).map(|i| a.at(index / n * k + i).float() * weight(index % n * strides[0] + i * strides[1])).sum::<f64>()
    })
}

fn linear_conv(case: &Case) -> Array {
    let mut into: Vec<_> = (0..case.input("x").shape().len()).collect();
    let (mut back, mut plain) = (into.clone(), case.clone());
    if case.flag("channels_last", false) {
        into[1..].rotate_right(1);
        back[1..].rotate_left(1);
    }
    plain.op = "QLinearConv".into();
    plain.inputs.iter_mut().filter(|(port, _)| port == "x").for_each(|(_, x)| *x = permuted(x, &into));
    permuted(&super::reference(&plain).unwrap()[0], &back)
}

type Matrix = Vec<Vec<f32>>;

/// The case of a mixture, and what has been computed of it. A large one is only sampled.
struct Mixture {
    case: Case,
    matrices: HashMap<(&'static str, usize), Option<Matrix>>,
    tokens: HashMap<usize, Vec<f64>>,
}

/// The rows of one of an expert's matrices, if the case has it.
fn matrix(case: &Case, name: &str, expert: usize) -> Option<Matrix> {
    let port = |part: &str| case.optional(&format!("{name}_{part}"));
    let bits = case.int(&format!("{name}_expert_weight_bits")).or(case.int("expert_weight_bits")).unwrap_or(4) as usize;
    let (weights, scales) = (port("weights")?, port("scales"));
    let weights = if scales.is_some() { fields(weights, bits) } else { weights };
    let zero_points = port("zero_points").map(|own| fields(own, bits));
    let size = case.int("block_size").filter(|size| *size > 0).map_or(usize::MAX, |size| size as usize);
    let weight = |row: usize, i: usize| {
        let stored = weights.at(ravel(&[expert, row, i], weights.shape())).float();
        let Some(scales) = &scales else { return stored };
        let of_block = |all: &Array| all.at(ravel(&[expert, row, i / size][..all.shape().len()], all.shape())).float();
        (stored - zero_points.as_ref().map_or(f64::from(1 << (bits - 1)), of_block)) * of_block(scales)
    };
    let row = |row: usize| (0..weights.shape()[2]).map(|i| weight(row, i) as f32).collect();
    Some((0..weights.shape()[1]).map(row).collect())
}

/// One of an expert's layers on a vector, if the case has it.
fn layer(mixture: &mut Mixture, name: &'static str, expert: usize, x: &[f64]) -> Option<Vec<f64>> {
    let (case, bias) = (&mixture.case, mixture.case.optional(&format!("{name}_bias")));
    let rows = mixture.matrices.entry((name, expert)).or_insert_with(|| matrix(case, name, expert)).as_ref()?;
    let shift = |row: usize| bias.as_ref().map_or(0.0, |bias| bias.at(expert * rows.len() + row).float());
    let dot = |weights: &[f32]| weights.iter().zip(x).map(|(weight, x)| f64::from(*weight) * x).sum::<f64>();
    Some(rows.iter().enumerate().map(|(row, weights)| dot(weights) + shift(row)).collect())
}

fn expert(mixture: &mut Mixture, number: usize, x: &[f64]) -> Vec<f64> {
    let case = mixture.case.clone();
    let (first, kind) = (layer(mixture, "fc1", number, x).unwrap(), case.text("activation_type").unwrap_or("relu"));
    let pairs: Vec<(f64, f64)> = match (kind.ends_with("glu"), case.int("swiglu_fusion").unwrap_or(0)) {
        (true, 1) => first.chunks(2).map(|pair| (pair[0], pair[1])).collect(),
        (true, 2) => first.iter().copied().zip(first[first.len() / 2..].iter().copied()).collect(),
        _ => first.iter().copied().zip(layer(mixture, "fc3", number, x).unwrap_or(vec![1.0; first.len()])).collect(),
    };
    let mut tanh = Case::new("Gelu");
    tanh.attrs.push(("approximate".into(), "tanh".into()));
    let (gelu, limit) = (function("Gelu", &tanh).unwrap(), case.float("swiglu_limit").unwrap_or(f64::INFINITY));
    let (alpha, beta) = (case.float("activation_alpha").unwrap_or(1.0), case.float("activation_beta").unwrap_or(0.0));
    let swish = |x: f64, alpha: f64| x / (1.0 + (-alpha * x).exp());
    let activate = |(gate, linear): (f64, f64)| match kind {
        "relu" => gate.max(0.0) * linear,
        "relu2" => gate.max(0.0).powi(2) * linear,
        "gelu" | "geglu" => gelu(gate) * linear,
        "silu" => swish(gate, 1.0) * linear,
        "identity" => gate * linear,
        _ if case.flag("swiglu_limit_after_activation", false) => {
            swish(gate, alpha).min(limit) * (linear.clamp(-limit, limit) + beta)
        }
        _ => swish(gate.min(limit), alpha) * (linear.clamp(-limit, limit) + beta),
    };
    layer(mixture, "fc2", number, &pairs.into_iter().map(activate).collect::<Vec<_>>()).unwrap()
}

fn token(mixture: &mut Mixture, token: usize) -> Vec<f64> {
    let case = mixture.case.clone();
    let row = |all: Array| {
        let length = *all.shape().last().unwrap();
        (0..length).map(|i| all.at(token * length + i).float()).collect::<Vec<_>>()
    };
    let (x, logits, given) = (row(case.input("x")), row(case.input("router_probs")), case.optional("router_weights"));
    let mut picks: Vec<_> = (0..logits.len()).rev().collect();
    picks.sort_by(|a, b| logits[*b].partial_cmp(&logits[*a]).unwrap());
    picks.truncate(case.int("k").unwrap_or(1) as usize);
    let normalizes = case.flag("normalize_routing_weights", false) || (case.op == "QMoE" && given.is_none());
    let powers: Vec<_> = logits.iter().map(|logit| (logit - logits[picks[0]]).exp()).collect();
    let shares = given.map_or_else(|| powers.iter().map(|power| power / powers.iter().sum::<f64>()).collect(), row);
    let total = if normalizes { picks.iter().map(|pick| shares[*pick]).sum() } else { 1.0 };
    picks.iter().fold(vec![0.0; x.len()], |sums, pick| {
        sums.iter().zip(expert(mixture, *pick, &x)).map(|(sum, result)| sum + result * shares[*pick] / total).collect()
    })
}

fn mixture(case: &Case) -> Array {
    let (x, (matrices, tokens)) = (case.input("x"), Default::default());
    let (hidden, shared) = (*x.shape().last().unwrap(), Mutex::new(Mixture { case: case.clone(), matrices, tokens }));
    Array::from_fn(x.dtype(), x.shape(), move |index| {
        let (mixture, number) = (&mut *shared.lock().unwrap(), index / hidden);
        if !mixture.tokens.contains_key(&number) {
            let results = token(mixture, number);
            mixture.tokens.insert(number, results);
        }
        mixture.tokens[&number][index % hidden]
    })
}
