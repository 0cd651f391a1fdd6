//! LSTM, GRU and RNN.

use opkiln::DType::{self, F16, F32, I32};
use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::{Array, Attribute};

use crate::harness::{Rng, Trial, around};

const OPS: [&str; 3] = ["LSTM", "GRU", "RNN"];
const ACTIVATIONS: &str =
    "Sigmoid Tanh Relu Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign Softplus";

fn names(names: &[&str]) -> Attribute {
    Attribute::Texts(names.iter().map(|name| name.to_string()).collect())
}

/// A layer's gates, and its activations in one direction.
fn counts(op: &str) -> (usize, usize) {
    [(4, 3), (3, 2), (1, 1)][OPS.iter().position(|own| *own == op).unwrap()]
}

/// A forward layer with only its required inputs.
fn plain(rng: &mut Rng, op: &str, [steps, batch, size, hidden]: [usize; 4]) -> Trial {
    let rows = counts(op).0 * hidden;
    let trial = Trial::new(op).input("x", rng.array(F32, &[steps, batch, size]));
    trial.input("w", rng.array(F32, &[1, rows, size])).input("r", rng.array(F32, &[1, rows, hidden]))
}

/// A layer with a random choice of options. Its weights are small enough for no error to grow from step to step.
fn layer(rng: &mut Rng, op: &str, dtype: DType, [steps, batch, size, hidden]: [usize; 4]) -> Trial {
    let (direction, batch_first) = (rng.pick(&["forward", "reverse", "bidirectional"]), rng.flip());
    let (directions, rows) = (if direction == "bidirectional" { 2 } else { 1 }, counts(op).0 * hidden);
    let ordered = |a, b, c| if batch_first { [b, a, c] } else { [a, b, c] };
    let mut trial = Trial::new(op).attr("direction", direction).attr("layout", batch_first).want("y_h");
    trial = trial.input("x", rng.array(dtype, &ordered(steps, batch, size)));
    for (port, columns) in [("w", size), ("r", hidden)] {
        let bound = 1.0 / (columns.max(1) as f64).sqrt();
        trial = trial.input(port, rng.uniform(dtype, &[directions, rows, columns], -bound, bound));
    }
    let state = ordered(directions, batch, hidden).to_vec();
    let mut optional = vec![("b", vec![directions, 2 * rows]), ("initial_h", state.clone())];
    if op == "LSTM" {
        optional.extend([("initial_c", state), ("p", vec![directions, 3 * hidden])]);
        trial = trial.attr("input_forget", rng.flip()).want("y_c");
    } else if op == "GRU" {
        trial = trial.attr("linear_before_reset", rng.flip());
    }
    for (port, shape) in optional {
        if rng.flip() {
            trial = trial.input(port, rng.uniform(dtype, &shape, -1.0, 1.0));
        }
    }
    if rng.flip() {
        trial = trial.input("sequence_lens", rng.uniform(I32, &[batch], 0, steps));
    }
    if rng.below(4) == 0 {
        trial = trial.attr("clip", 0.75);
    }
    trial.tolerance(1e-5, if dtype == F16 { 1e-3 } else { 1e-5 })
}

#[test]
fn small_layers_with_any_options() {
    let mut rng = Rng::new(1);
    for round in 0..90 {
        let sizes = [9, 4, 9, 20].map(|longest| 1 + rng.below(longest));
        let trial = layer(&mut rng, OPS[round % 3], if round % 5 == 0 { F16 } else { F32 }, sizes);
        assert_eq!(trial.check(), [Some("sequence"); 2]);
    }
}

#[test]
fn around_the_slices_and_the_largest_small_layer() {
    let mut rng = Rng::new(2);
    for (op, largest) in [("LSTM", 143), ("GRU", 165), ("RNN", 256)] {
        for hidden in around(&[16, 32, 64, 85, 128, largest]) {
            let variant = layer(&mut rng, op, F32, [3, 2, 4, hidden]).check()[1];
            assert_eq!(variant, Some(if hidden <= largest { "sequence" } else { "steps" }), "{op} {hidden}");
        }
    }
}

#[test]
fn large_layers_around_their_rows() {
    let mut rng = Rng::new(3);
    for (op, hidden) in [("LSTM", 144), ("GRU", 168), ("RNN", 324)] {
        for batch in [1, 3, 4, 7, 8, 9] {
            assert_eq!(layer(&mut rng, op, F32, [3, batch, 4, hidden]).check(), [Some("steps"); 2]);
        }
    }
}

#[test]
fn around_the_tiles_of_the_inputs() {
    let mut rng = Rng::new(4);
    for (steps, size) in around(&[8, 32, 64]).zip(around(&[300, 16, 32])) {
        layer(&mut rng, "GRU", F32, [steps, 1, size, 22]).check();
        layer(&mut rng, "LSTM", F32, [steps, 1, size, 33]).check_on_two_cores();
    }
}

#[test]
fn every_activation_in_every_place() {
    let (mut rng, all): (_, Vec<_>) = (Rng::new(5), ACTIVATIONS.split(' ').collect());
    for op in OPS {
        for first in 0..all.len() {
            let chosen: Vec<_> = (0..2 * counts(op).1).map(|place| all[(first + 4 * place) % all.len()]).collect();
            let trial = layer(&mut rng, op, F32, [3, 2, 3, 5]).attr("activations", names(&chosen));
            let trial = trial.attr("activation_alpha", vec![0.3, 0.6, 0.2, 0.5, 0.4, 0.1]);
            trial.attr("activation_beta", vec![0.2, -0.4, 0.7, 0.1, 0.3, 0.6]).check();
        }
    }
    for name in all.into_iter().filter(|name| *name != "ScaledTanh") {
        layer(&mut rng, "RNN", F32, [2, 9, 3, 5]).attr("activations", names(&[name; 2])).check();
    }
}

#[test]
fn empty_axes() {
    let mut rng = Rng::new(6);
    for op in OPS {
        for sizes in [[0, 2, 3, 4], [2, 0, 3, 4], [2, 2, 0, 4], [9, 2, 0, 4], [2, 2, 3, 0], [0, 2, 3, 260]] {
            for _ in 0..3 {
                layer(&mut rng, op, F32, sizes).check();
            }
        }
    }
}

#[test]
fn a_nan_stays_in_its_sequence_and_padding_is_never_read() {
    let mut rng = Rng::new(7);
    for (op, hidden) in OPS.into_iter().flat_map(|op| [(op, 5), (op, 260)]) {
        let x = Array::new(F32, &[2, 4, 1], [1.0, f64::NAN, 1e30, -1e30, f64::NAN, 1.0, 1.0, 1.0]);
        let rows = counts(op).0 * hidden;
        let trial = Trial::new(op).input("x", x).input("sequence_lens", Array::new(I32, &[4], [1, 2, 2, 2]));
        let trial = trial.input("w", rng.array(F32, &[1, rows, 1])).want("y_h").tolerance(1e-5, 1e-5);
        let trial = trial.input("r", rng.uniform(F32, &[1, rows, hidden], -0.1, 0.1));
        trial.check();
        trial.attr("clip", 2.0).check();
    }
}

#[test]
fn bad_input() {
    let mut rng = Rng::new(8);
    let (lstm, zeros) = (plain(&mut rng, "LSTM", [3, 2, 4, 5]), |shape: &[usize]| Array::from_fn(F32, shape, |_| 0));
    let with = |name: &str, value: Attribute| lstm.clone().attr(name, value);
    with("hidden_size", 6.into()).fails(Invalid, "hidden_size is 6, and r has 5 columns");
    with("direction", "bidirectional".into()).fails(Invalid, "r has shape [1, 20, 5], and must have [2, 20, 5]");
    with("clip", (-1.0).into()).fails(Invalid, "clip is -1");
    with("activations", names(&["Tanh"; 2])).fails(Invalid, "activations has 2 entries, and must have 3");
    with("activations", names(&["Tanh", "Gelu", "Tanh"])).fails(Invalid, "activations has \"Gelu\"");
    with("activations", names(&["Tanh", "ScaledTanh", "Tanh"])).fails(Invalid, "activation 1 is ScaledTanh");
    with("activations", vec![0, 1, 1].into()).fails(Invalid, "a list of strings");
    for (port, shape) in [("b", &[1, 20][..]), ("p", &[1, 20]), ("initial_h", &[2, 1, 5]), ("initial_c", &[1, 2])] {
        lstm.clone().input(port, zeros(shape)).fails(Invalid, &format!("{port} has shape {shape:?}"));
    }
    let gru = |x: &[usize]| {
        Trial::new("GRU").input("x", zeros(x)).input("w", zeros(&[1, 3, 2])).input("r", zeros(&[1, 3, 1]))
    };
    gru(&[1, 1, 3]).fails(Invalid, "w has shape [1, 3, 2], and must have [1, 3, 3]");
    gru(&[1, 2]).fails(Invalid, "rank");
    let lengths = |values: &[i64]| Array::new(I32, &[values.len()], values.iter().copied());
    lstm.clone().input("sequence_lens", lengths(&[1])).fails(Invalid, "sequence_lens has shape [1]");
    for (hidden, values) in [(5, [3, 4]), (5, [-1, 0]), (260, [4, 0])] {
        plain(&mut rng, "RNN", [3, 2, 1, hidden])
            .input("sequence_lens", lengths(&values))
            .fails(Fault, "sequence_lens");
    }
}
