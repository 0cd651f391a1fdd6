//! Which calls share a kernel, and which run in f16.

use opkiln_onnx::Model;

use crate::recovery::{calls_in, report};

const LAYER: &str = "p = MatMul x matrix; b = Add row p; r = Relu b; y = Add r x";

fn calls(nodes: &str, outputs: &str) -> String {
    calls_in(&report("n 4", nodes, outputs, |model| model))
}

#[test]
fn a_value_that_is_needed_ends_a_group() {
    assert_eq!(calls(LAYER, "y"), "MatMulAddReluAdd 1");
    assert_eq!(calls(LAYER, "y b"), "MatMulAdd 1, ReluAdd 1");
    assert_eq!(calls(&format!("{LAYER}; z = MatMul r matrix"), "y z"), "Add 1, MatMul 1, MatMulAddRelu 1");
}

#[test]
fn groups_that_differ_in_constants_or_in_the_order_of_a_sum_share_an_op() {
    let nodes = "p = MatMul x matrix; a = Add p x; b = Mul a 2; q = MatMul b matrix; c = Add b q; y = Mul 3 c";
    assert_eq!(calls(nodes, "y"), "MatMulAddMul 2");
}

#[test]
fn a_chain_that_widens_a_result_is_no_epilogue() {
    assert_eq!(calls("m = ReduceMean x last; g = Sigmoid m; y = Mul g x", "y"), "ReduceMean 1, SigmoidMul 1");
}

#[test]
fn the_report_has_each_calls_nodes() {
    let nodes = "p = MatMul x matrix; u = Div p 1.4142135; e = Erf u; g = Add 1 e; h = Mul p 0.5; y = Mul h g";
    let report = report("n 4", nodes, "y", |model| model);
    assert!(
        report.contains("several nodes: 1\n  MatMulGelu: [\"p\", \"u\", \"e\", \"g\", \"h\", \"y\"]\n"),
        "{report}"
    );
}

#[test]
fn f16_lasts_from_a_product_to_what_needs_f32() {
    let halved = |nodes: &str| calls_in(&report("n 4", nodes, "y", |model| Model::in_f16(model).without_fusion()));
    let layers = "p = MatMul x matrix; b = Add row p; r = Relu b; y = MatMul r matrix";
    assert_eq!(halved(layers), "Add 1, Cast 2, MatMul 2, Relu 1");
    for (old, new) in [
        ("Relu b", "Exp b"),
        ("Relu b", "Mul b b"),
        ("Relu b", "Add b x"),
        ("Relu b", "Add b -1e9"),
        ("Relu b", "Add b 1e-9"),
    ] {
        assert!(halved(&layers.replace(old, new)).contains("Cast 4"), "{new}");
    }
}
