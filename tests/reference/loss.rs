//! The `loss` ops.

use opkiln::DType;
use opkiln::conformance::{Array, Case};

use super::reduce::{Rows, floats};
use super::support::Read;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    match case.op.as_str() {
        "NegativeLogLikelihoodLoss" => {
            let input = case.input("input");
            Some(vec![loss(case, &input, case.input("target"), case.optional("weight"), input.dtype())])
        }
        "SoftmaxCrossEntropyLoss" => {
            let scores = case.input("scores");
            let (labels, weights) = (case.input("labels"), case.optional("weights"));
            let loss = loss(case, &log_softmax(&scores, DType::F32), labels, weights, scores.dtype());
            Some(vec![loss, log_softmax(&scores, scores.dtype())])
        }
        _ => None,
    }
}

fn log_softmax(scores: &Array, dtype: DType) -> Array {
    Rows::along(scores, 1).map(dtype, |row| {
        let greatest = floats(&row).fold(f64::NEG_INFINITY, f64::max);
        let logarithm = floats(&row).map(|x| (x - greatest).exp()).sum::<f64>().ln();
        floats(&row).map(|x| (x - greatest - logarithm).into()).collect()
    })
}

fn loss(case: &Case, log_probabilities: &Array, labels: Array, weights: Option<Array>, dtype: DType) -> Array {
    let (scores, shape, ignored) = (log_probabilities.clone(), labels.shape().to_vec(), case.int("ignore_index"));
    let (samples, classes, area) = (labels.len(), scores.shape()[1], shape[1..].iter().product::<usize>());
    let loss_and_weight = move |sample: usize| {
        let label = labels.at(sample).int() as i64;
        if Some(label) == ignored {
            return (0.0, 0.0);
        }
        let weight = weights.as_ref().map_or(1.0, |weights| weights.at(label as usize).float());
        (-weight * scores.at((sample / area * classes + label as usize) * area + sample % area).float(), weight)
    };
    if case.text("reduction") == Some("none") {
        return Array::from_fn(dtype, &shape, move |sample| loss_and_weight(sample).0);
    }
    let (sum, weight) = (0..samples).map(loss_and_weight).fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    Array::new(dtype, &[], [if case.text("reduction") == Some("sum") { sum } else { sum / weight }])
}
