//! The `norm` ops.

use opkiln::DType;
use opkiln::conformance::{Array, Case, Number};

use super::reduce::{Rows, floats, winner};
use super::support::{Read, broadcast, wrap};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let along = || Rows::along(&case.input("x"), case.int("axis").unwrap_or(-1));
    let epsilon = |default: f32| case.float("epsilon").unwrap_or(default.into());
    Some(match case.op.as_str() {
        "Softmax" => vec![each(along(), log_sum_exp, |x, (top, log)| (x - top - log).exp())],
        "LogSoftmax" => vec![each(along(), log_sum_exp, |x, (top, log)| x - top - log)],
        "Hardmax" => vec![along().map(case.input("x").dtype(), |row| {
            let best = winner(&row, false, false);
            (0..row.len()).map(|at| (Some(at) == best).into()).collect()
        })],
        "LpNormalization" => {
            let p = case.int("p").unwrap_or(2) as f64;
            let norm = move |row: &[Number]| floats(row).map(|x| x.abs().powf(p)).sum::<f64>().powf(1.0 / p);
            vec![each(along(), norm, |x, norm| if norm == 0.0 { 0.0 } else { x / norm })]
        }
        "MeanVarianceNormalization" => {
            let (x, axes, epsilon) = (case.input("x"), case.ints("axes").unwrap_or(vec![0, 2, 3]), epsilon(1e-9));
            let named = |axis| axes.iter().any(|&listed| wrap(listed, x.shape().len()) == axis);
            let rows = Rows::new(&x, |axis| axes.is_empty() || named(axis));
            vec![each(rows, moments, move |x, (mean, variance)| (x - mean) / (variance.sqrt() + epsilon))]
        }
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => trailing(case, epsilon(1e-5)),
        "InstanceNormalization" | "GroupNormalization" => vec![groups(case, epsilon(1e-5))],
        "BatchNormalization" => batch(case, epsilon(1e-5)),
        "LRN" => vec![local_response(case)],
        _ => return None,
    })
}

/// `f` of each element, and of the `measure` of its row.
fn each<M: Copy>(
    rows: Rows,
    measure: impl Fn(&[Number]) -> M + Send + Sync + 'static,
    f: impl Fn(f64, M) -> f64 + Send + Sync + 'static,
) -> Array {
    let dtype = rows.x.dtype();
    rows.map(dtype, move |row| {
        let measured = measure(&row);
        floats(&row).map(|x| f(x, measured).into()).collect()
    })
}

/// The greatest element, and the logarithm of the sum of exp(x - greatest).
fn log_sum_exp(row: &[Number]) -> (f64, f64) {
    let top = floats(row).fold(f64::NEG_INFINITY, f64::max);
    (top, floats(row).map(|x| (x - top).exp()).sum::<f64>().ln())
}

/// The mean and the population variance.
fn moments(row: &[Number]) -> (f64, f64) {
    let mean = floats(row).sum::<f64>() / row.len() as f64;
    (mean, floats(row).map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64)
}

/// `x` in another shape, and as `float32`, so that what is computed from it isn't rounded to `float16`.
fn view(x: &Array, shape: &[usize]) -> Array {
    let x = x.clone();
    Array::from_fn(DType::F32, shape, move |index| x.at(index))
}

fn standardized(rows: Rows, epsilon: f64) -> Array {
    each(rows, moments, move |x, (mean, variance)| (x - mean) / (variance + epsilon).sqrt())
}

/// `normal * scale + bias`, with the dtype and the shape given. The weights broadcast to `normal`.
fn weighted(normal: Array, scale: Array, bias: Option<Array>, dtype: DType, shape: &[usize]) -> Array {
    let (scale, bias) = (broadcast(&scale, normal.shape()), bias.map(|bias| broadcast(&bias, normal.shape())));
    Array::from_fn(dtype, shape, move |i| {
        normal.at(i).float() * scale.at(i).float() + bias.as_ref().map_or(0.0, |bias| bias.at(i).float())
    })
}

fn trailing(case: &Case, epsilon: f64) -> Vec<Array> {
    let (x, scale) = (case.input("x"), case.input("scale"));
    let first = wrap(case.int("axis").unwrap_or(-1), x.shape().len());
    let rows = Rows::new(&view(&x, x.shape()), |axis| axis >= first);
    let result = |normal| weighted(normal, scale.clone(), case.optional("bias"), scale.dtype(), x.shape());
    if case.op != "LayerNormalization" {
        let mean_square = |row: &[Number]| floats(row).map(|x| x * x).sum::<f64>() / row.len() as f64;
        let (all, kept) = (rows.clone(), rows.kept.clone());
        let factors = Array::from_fn(DType::F32, &kept, move |row| 1.0 / (mean_square(&all.row(row)) + epsilon).sqrt());
        let y = result(each(rows, mean_square, move |x, square| x / (square + epsilon).sqrt()));
        return if case.op == "RMSNormalization" { vec![y] } else { vec![y, factors] };
    }
    let (for_mean, for_spread) = (rows.clone(), rows.clone());
    let mean = Array::from_fn(DType::F32, &rows.kept, move |row| moments(&for_mean.row(row)).0);
    let inverse = move |row| 1.0 / (moments(&for_spread.row(row)).1 + epsilon).sqrt();
    let inv_std_dev = Array::from_fn(DType::F32, &rows.kept, inverse);
    vec![result(standardized(rows, epsilon)), mean, inv_std_dev]
}

fn groups(case: &Case, epsilon: f64) -> Array {
    let x = case.input("x");
    let (items, channels, plane) = (x.shape()[0], x.shape()[1], x.shape()[2..].iter().product());
    let groups = case.int("num_groups").map_or(channels.max(1), |groups| groups as usize);
    let rows = Rows::new(&view(&x, &[items, groups, channels / groups, plane]), |axis| axis >= 2);
    let weights = |port| view(&case.input(port), &[groups, channels / groups, 1]);
    weighted(standardized(rows, epsilon), weights("scale"), Some(weights("bias")), x.dtype(), x.shape())
}

fn batch(case: &Case, epsilon: f64) -> Vec<Array> {
    let (x, mean, variance) = (case.input("x"), case.input("mean"), case.input("variance"));
    let (channels, plane) = (mean.len(), x.shape().iter().skip(2).product());
    let rows = Rows::new(&view(&x, &[x.shape()[0], channels, plane]), |axis| axis != 1);
    let momentum = case.float("momentum").unwrap_or(0.9f32.into());
    let running = |given: &Array, pick: fn((f64, f64)) -> f64| {
        let (given, rows) = (given.clone(), rows.clone());
        Array::from_fn(given.dtype(), &[channels], move |channel| {
            given.at(channel).float() * momentum + pick(moments(&rows.row(channel))) * (1.0 - momentum)
        })
    };
    let (running_mean, running_var) = (running(&mean, |both| both.0), running(&variance, |both| both.1));
    let normal = if case.flag("training_mode", false) {
        standardized(rows, epsilon)
    } else {
        Array::from_fn(DType::F32, rows.x.clone().shape(), move |index| {
            let channel = index / plane % channels;
            (rows.x.at(index).float() - mean.at(channel).float()) / (variance.at(channel).float() + epsilon).sqrt()
        })
    };
    let weights = |port| view(&case.input(port), &[channels, 1]);
    vec![weighted(normal, weights("scale"), Some(weights("bias")), x.dtype(), x.shape()), running_mean, running_var]
}

fn local_response(case: &Case) -> Array {
    let (x, size) = (case.input("x"), case.int("size").unwrap() as usize);
    let (alpha, beta) = (case.float("alpha").unwrap_or(1e-4f32.into()), case.float("beta").unwrap_or(0.75));
    let bias = case.float("bias").unwrap_or(1.0);
    Rows::along(&x, 1).map(x.dtype(), move |row| {
        let element = |c: usize| {
            let window = &row[c.saturating_sub((size - 1) / 2)..row.len().min(c + size / 2 + 1)];
            row[c].float() / (bias + alpha / size as f64 * floats(window).map(|x| x * x).sum::<f64>()).powf(beta)
        };
        (0..row.len()).map(|c| element(c).into()).collect()
    })
}
