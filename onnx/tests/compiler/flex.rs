//! Which calls a FlexAttention becomes. Random graphs check the values: see .ci/onnx.

use crate::proto::*;
use crate::recovery::calls_in;
use crate::{assert_refused, compiler, folder, save};

/// With a subgraph of one node, which takes `s` and the outer `mask` and gives `t`.
fn flex(modifier: Option<(&str, &str, &str)>) -> Vec<u8> {
    let mut call = node("FlexAttention", "q k k", "y").domain("ai.onnx.preview");
    if let Some((name, op, outputs)) = modifier {
        call = call.with(name, graph([port("s", F32, "b 4 l n")], [node(op, "s mask", "t")], outputs));
    }
    let ports = [port("q", F32, "b 4 l 8"), port("k", F32, "b 2 n 8"), port("mask", F32, "l n")];
    model(26, graph(ports, [call], "y")).importing("ai.onnx.preview", 1).as_ref().to_vec()
}

fn calls(modifier: Option<(&str, &str, &str)>) -> String {
    calls_in(&compiler().with(save(&folder(), flex(modifier))).inspect().unwrap())
}

#[test]
fn it_is_attention_unless_a_subgraph_needs_the_scores() {
    assert_eq!(calls(None), "Attention 1");
    assert!(calls(Some(("score_mod", "Add", "t"))).contains("Attention"));
    for modifier in [("score_mod", "Mul", "t"), ("prob_mod", "Add", "t")] {
        assert!(calls(Some(modifier)).contains("Softmax"));
    }
}

#[test]
fn a_subgraph_gives_one_output() {
    assert_refused(flex(Some(("score_mod", "Add", "t t"))), &["one input and one output"]);
}
