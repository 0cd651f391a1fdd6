//! Declaring state, and where a cache is updated in place.

use opkiln_onnx::Model;

use crate::proto::*;
use crate::{assert_says, compile, compiler, folder, save};

#[test]
fn a_declaration_that_fits_nothing_is_refused() {
    let inputs = [port("h.0", F32, "n"), port("h.1", F32, "?"), port("count", I64, "1")];
    let nodes = [node("Neg", "h.0", "next.0"), node("Neg", "h.1", "next.1")];
    let model = save(&folder(), model(21, graph(inputs, nodes, "next.0 next.1")));
    let refused = |model: Model, parts: &[&str]| assert_says(&compile(model).unwrap_err(), parts);
    refused(model.clone().state("g.*", "next.*"), &["no input fits the state \"g.*\"", "\"h.0\""]);
    refused(model.clone().state("h.*", "new.*"), &["the state \"h.0\" has no output \"new.0\""]);
    refused(model.clone().state("h.0", "next.0").state("h.0", "next.1"), &["declared as state twice"]);
    refused(model.clone().state("count", "next.0"), &["it is float32, and its state is int64 [1]"]);
    assert_says(&compile(model.clone().state("h.*", "next.*")).unwrap(), &["n: usize, h_1_axis_0: usize"]);
    assert_says(
        &compile(model.state("h.*", "next.*").shape("h.1", [3])).unwrap(),
        &["pub fn new_state(&self, n: usize)"],
    );
}

/// A product `qkv`, and then `nodes`, with two caches as state.
fn decoder(nodes: Vec<Message>, outputs: &str) -> Model {
    let inputs = [port("x", F32, "1 n 8"), port("last", 6, "1"), port("total", 6, "")];
    let inputs = inputs.into_iter().chain(["past_k", "past_v"].map(|name| port(name, F32, "1 1 c 8")));
    let graph = graph(inputs, [vec![node("MatMul", "x w", "qkv")], nodes].concat(), outputs);
    let file = model(21, graph.holding([floats("w", &[8, 24], [0.5; 192])])).importing("com.microsoft", 1);
    save(&folder(), file).state("past_*", "next_*")
}

/// The calls and the code of one with an attention, and more nodes and outputs.
fn calls(attention: impl Fn(Message) -> Message, others: Vec<Message>, outputs: &str) -> String {
    let own = node("GroupQueryAttention", "qkv _ _ past_k past_v last total", "y next_k next_v");
    let own = attention(own.domain("com.microsoft").with("num_heads", 1).with("kv_num_heads", 1));
    let model = decoder([vec![own], others].concat(), outputs);
    compiler().with(model.clone()).inspect().unwrap() + &compile(model).unwrap()
}

#[test]
fn a_cache_is_written_in_place_only_if_nothing_else_reads_it() {
    let plain = calls(|own| own, Vec::new(), "y next_k next_v");
    assert_says(&plain, &["State:\n  \"past_k\"", "CachedAttention 1, CachedProjection 1", "run_in_place"]);
    assert!(!plain.contains("rt::model::store"));
    let smooth = calls(|own| own.with("smooth_softmax", 1), Vec::new(), "y next_k next_v");
    assert!(smooth.contains("run_in_place") && !smooth.contains("CachedAttention"));
    for read in ["past_k", "next_v"] {
        let copying = calls(|own| own, vec![node("Neg", read, "z")], "y z next_k next_v");
        assert!(copying.contains("rt::model::store") && !copying.contains("run_in_place"), "{copying}");
    }
}

#[test]
fn a_node_that_is_wrong_is_refused_with_state_too() {
    let attention = |inputs: &str, heads: i64, kv_heads: i64| {
        let own = node("GroupQueryAttention", &format!("{inputs} past_k past_v last total"), "y next_k next_v");
        let own = own.domain("com.microsoft").with("num_heads", heads).with("kv_num_heads", kv_heads);
        compile(decoder(vec![own], "y next_k next_v")).unwrap_err()
    };
    assert_says(&attention("_ qkv _", 1, 1), &["`query` is missing"]);
    assert_says(&attention("qkv _ _", 1 - (1 << 57), 1 << 56), &["GroupQueryAttention"]);
}

#[test]
fn a_skip_norm_is_split_only_where_its_shapes_are_certain() {
    let calls = |skip: &str| {
        let nodes = [node("SkipSimplifiedLayerNormalization", "x skip gamma", "y").domain("com.microsoft")];
        let graph = graph([port("x", F32, "1 n 8"), port("skip", F32, skip)], nodes, "y");
        let file = model(21, graph.holding([floats("gamma", &[8], [1.0; 8])])).importing("com.microsoft", 1);
        compiler().with(save(&folder(), file)).inspect().unwrap()
    };
    assert_says(&calls("1 n 8"), &["Calls: Add 1, RMSNormalization 1"]);
    assert_says(&calls("1 m 8"), &["Calls: SkipSimplifiedLayerNormalization 1"]);
    assert!(!calls("2 3 1").contains("RMSNormalization"));
}
