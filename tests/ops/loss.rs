//! The `loss` ops.

use opkiln::DType::{F16, F32, I32, I64};
use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::Array;

use crate::harness::{FLOATS, Rng, Trial, around};

/// Each op, and its names for the scores, the labels and the weights.
const OPS: [[&str; 4]; 2] = [
    ["NegativeLogLikelihoodLoss", "input", "target", "weight"],
    ["SoftmaxCrossEntropyLoss", "scores", "labels", "weights"],
];
const REDUCTIONS: [&str; 3] = ["none", "sum", "mean"];

fn loss(op: [&str; 4], scores: Array, labels: Array) -> Trial {
    let relative = if scores.dtype() == F16 { 1e-3 } else { 1e-5 };
    let trial = Trial::new(op[0]).input(op[1], scores).input(op[2], labels).tolerance(1e-6, relative);
    if op == OPS[1] { trial.want("log_prob") } else { trial }
}

fn random(rng: &mut Rng, op: [&str; 4], shape: &[usize]) -> Trial {
    let labels = rng.uniform(I64, &[&shape[..1], &shape[2..]].concat(), 0, shape[1] as i64 - 1);
    loss(op, rng.uniform(F32, shape, -9.0, 0.0), labels)
}

#[test]
fn any_rank_weights_and_ignored_label() {
    let mut rng = Rng::new(1);
    for round in 0..96 {
        let (op, dtype, rank) = (OPS[round % 2], rng.pick(&FLOATS), 2 + rng.below(4));
        let mut shape = rng.shape(rank, 5);
        shape[rng.pick(&[0, rank - 1]) * usize::from(rank > 2)] -= rng.below(2);
        let (classes, ignored) = (shape[1], rng.pick(&[None, Some(0), Some(-100), Some(255)]));
        let own = rng.uniform(I64, &[&shape[..1], &shape[2..]].concat(), 0, classes as i64 - 1);
        let label = |own: Array| move |i| ignored.filter(|_| i % 3 == 0).unwrap_or(own.at(i).int() as i64);
        let labels = Array::from_fn(rng.pick(&[I32, I64]), own.shape(), label(own.clone()));
        let mut trial =
            loss(op, rng.uniform(dtype, &shape, -9.0, 0.0), labels).attr("reduction", REDUCTIONS[round % 3]);
        if rng.flip() {
            trial = trial.input(op[3], rng.uniform(dtype, &[classes], 0.1, 2.0));
        }
        ignored.into_iter().fold(trial, |trial, label| trial.attr("ignore_index", label)).check();
    }
}

#[test]
fn around_workgroups_and_shares() {
    let mut rng = Rng::new(2);
    for (round, size) in around(&[2, 256, 1024, 1280]).enumerate() {
        for (op, shape) in [(OPS[0], [size, 3, 1]), (OPS[1], [1, 3, size]), (OPS[1], [3, size, 1])] {
            random(&mut rng, op, &shape).attr("reduction", REDUCTIONS[(round + round / 3) % 3]).check();
        }
    }
    // Several samples to an invocation, and classes that are split among workgroups.
    random(&mut rng, OPS[0], &[5000, 2]).check_on_two_cores();
    random(&mut rng, OPS[1], &[2, 70_001]).check();
    random(&mut rng, OPS[1], &[1, 20_001, 3]).check();
}

#[test]
fn scores_that_are_large_or_not_finite() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    let rows =
        [[1e4, 9999.0, -1e4], [0.0, -infinity, 1.0], [-infinity, 0.0, 1.0], [0.0, nan, 1.0], [0.0, infinity, 1.0]];
    let scores = Array::new(F32, &[6, 3], rows.concat().into_iter().chain([-infinity; 3]));
    loss(OPS[1], scores.clone(), Array::new(I64, &[6], [0; 6])).attr("reduction", "none").check();
    // Those of an ignored sample don't reach the mean.
    loss(OPS[1], scores, Array::new(I64, &[6], [1, 0, 7, 7, 7, 7])).attr("ignore_index", 7).check();
}

#[test]
fn a_small_loss_keeps_its_digits() {
    let trial = loss(OPS[1], Array::new(F32, &[1, 2], [20.0, 0.0]), Array::new(I64, &[1], [0]));
    trial.tolerance(0.0, 1e-5).check();
}

#[test]
fn bad_arguments_are_named() {
    for op in OPS {
        let call = |shape: &[usize], labels: Array| loss(op, Array::random(F32, shape, 1), labels);
        let label = |dtype, label: i64| Array::new(dtype, &[1], [label]);
        for bad in [label(I64, 3), label(I64, 1 << 32), label(I32, -1)] {
            call(&[1, 3], bad).attr("ignore_index", u32::MAX as i64).fails(Fault, "a label is out of range");
        }
        call(&[1, 0], label(I64, 0)).fails(Fault, "a label is out of range");
        call(&[1], label(I64, 0)).fails(Invalid, "the scores have rank 1");
        call(&[1, 3, 2], label(I64, 0)).fails(Invalid, "the scores need [1, 2]");
        call(&[1, 3], label(I64, 0)).input(op[3], Array::random(F32, &[2], 1)).fails(Invalid, "there are 3 classes");
    }
}
