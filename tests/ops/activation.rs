//! The `activation` ops.

use opkiln::DType::{F16, F32, I8, I16, I32, I64, U32, U64};
use opkiln::ErrorKind;
use opkiln::conformance::{Array, Case};

use crate::harness::{FLOATS, NUMBERS, Rng, Trial, around};
use crate::math::accuracy::measure;
use crate::math::{column, edges, mixed_shape, normal_edges, within};
use reference::activation::function;

#[test]
fn functions_stay_within_their_bounds() {
    let bounds: [(f64, &[&str]); 4] = [
        (0.5, &["LeakyRelu", "ThresholdedRelu"]),
        (3.0, &["Elu", "Celu", "Selu", "HardSwish", "Softsign"]),
        (5.0, &["Sigmoid", "Softplus", "Swish", "Mish"]),
        (8.0, &["Gelu"]),
    ];
    let mut failures = Vec::new();
    for (bound, ops) in bounds {
        for op in ops {
            failures.extend(measure(op, &Trial::new(op), &function(op, &Case::new(op)).unwrap(), bound));
        }
    }
    // Far below zero, exp multiplies the rounding error of its argument by up to 80.
    let mut case = Case::new("Gelu");
    case.attrs.push(("approximate".into(), "tanh".into()));
    let trial = Trial::new("Gelu").attr("approximate", "tanh");
    failures.extend(measure("Gelu (tanh)", &trial, &function("Gelu", &case).unwrap(), 256.0));
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn attributes_reach_the_kernels() {
    let mut rng = Rng::new(1);
    for (dtype, alpha) in [(F32, 0.3), (F32, -1.5), (F16, 2.0)] {
        for input in [normal_edges(dtype), rng.uniform(dtype, &[256], -6.0, 6.0)] {
            let trial = |op| Trial::new(op).attr("alpha", alpha).input("a", input.clone());
            for op in ["LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Swish"] {
                within(trial(op), dtype, 1e-5).check();
            }
            within(trial("Selu").attr("gamma", 0.75), dtype, 1e-6).check();
            // The sum cancels near the lower corner, so its error is absolute.
            trial("HardSigmoid").attr("beta", 0.6).tolerance(if dtype == F32 { 1.2e-7 } else { 5e-4 }, 0.0).check();
        }
    }
}

#[test]
fn rectifiers_on_every_dtype() {
    for dtype in [F32, F16, I32, I8, I16, I64] {
        Trial::new("Relu").input("a", edges(dtype)).check();
    }
    for dtype in [F32, F16, I32, U32, I64, U64] {
        let values = normal_edges(dtype);
        let n = values.len();
        let rows = Array::new(dtype, &[n, n], (0..n * n).map(|i| values.at(i % n)));
        Trial::new("PRelu").input("a", rows).input("slope", column(values)).tolerance(1.2e-38, 0.0).check();
    }
}

#[test]
fn slopes_broadcast_at_any_rank() {
    let mut rng = Rng::new(2);
    for round in 0..45 {
        let (shape, dtype) = (mixed_shape(&mut rng, round % 9), rng.pick(&[F32, F16, I64]));
        let slope = rng.broadcasting_to(&shape);
        Trial::new("PRelu").input("a", rng.array(dtype, &shape)).input("slope", rng.array(dtype, &slope)).check();
    }
}

#[test]
fn shrink_is_exact_for_integers() {
    for dtype in NUMBERS {
        for (bias, lambd) in [(0.0, 0.5), (1.5, 1.5), (2.0, 2.0), (7.25, 1.0), (-2.5, -3.5), (3.0, 5e9)] {
            let shrink = Trial::new("Shrink").attr("bias", bias).attr("lambd", lambd);
            shrink.input("a", normal_edges(dtype)).check();
        }
    }
}

#[test]
fn gates_at_lengths_around_every_boundary() {
    let mut rng = Rng::new(3);
    for (n, dtype) in around(&[1, 4, 2048, 16384]).flat_map(|n| FLOATS.map(|dtype| (n, dtype))) {
        let gate = match rng.below(3) {
            0 => Trial::new("GeGLU"),
            1 => Trial::new("GeGLU").attr("approximate", "tanh"),
            _ => Trial::new("SwiGLU").attr("alpha", 1.702),
        };
        within(gate.input("a", rng.array(dtype, &[n])).input("b", rng.array(dtype, &[n])), dtype, 3e-6).check();
    }
}

#[test]
fn an_f16_gate_is_not_rounded_before_the_product() {
    let (a, b) = (Array::new(F16, &[2], [-6.0, -22.0]), Array::new(F16, &[2], [6e4; 2]));
    for op in ["GeGLU", "SwiGLU"] {
        within(Trial::new(op).input("a", a.clone()).input("b", b.clone()), F16, 0.0).check();
    }
}

#[test]
fn bad_arguments_are_refused() {
    let mut rng = Rng::new(4);
    let (row, grid) = (rng.array(F32, &[3]), rng.array(F32, &[2, 3]));
    Trial::new("PRelu").input("a", row.clone()).input("slope", grid.clone()).fails(ErrorKind::Invalid, "[2, 3]");
    for op in ["GeGLU", "SwiGLU"] {
        Trial::new(op).input("a", grid.clone()).input("b", row.clone()).fails(ErrorKind::Invalid, "must equal");
    }
    Trial::new("Gelu").attr("approximate", "fast").input("a", row.clone()).fails(ErrorKind::Invalid, "approximate");
    Trial::new("Celu").attr("alpha", 0.0).input("a", row).fails(ErrorKind::Invalid, "alpha");
    Trial::new("Shrink").attr("bias", 1e30).input("a", edges(I64)).fails(ErrorKind::Unsupported, "bias");
}
