//! Models past a limit are refused before they cost much.

use std::time::{Duration, Instant};

use crate::proto::*;
use crate::{assert_refused, compile, folder, save};

#[track_caller]
fn assert_refused_quickly(model: Message, part: &str) {
    let start = Instant::now();
    assert_refused(model, &[part, "limit"]);
    assert!(start.elapsed() < Duration::from_secs(30), "it took {:?}", start.elapsed());
}

fn calling(functions: impl IntoIterator<Item = Message>) -> Message {
    let graph = graph([port("x", F32, "2")], [node("F0", "x", "y").domain("own")], "y");
    model(21, graph).importing("own", 1).all(25, functions)
}

#[test]
fn nodes_count_with_functions_written_out() {
    let chain = (0..200_001).map(|i| node("Neg", &format!("v{i}"), &format!("v{}", i + 1)));
    assert_refused_quickly(model(21, graph([port("v0", F32, "2")], chain, "v200001")), "200000 nodes");
    let twice =
        |i: usize| [("a", "b"), ("b", "c")].map(|(from, to)| node(&format!("F{}", i + 1), from, to).domain("own"));
    let doubling = (0..30).map(|i| function("own", &format!("F{i}"), "a", twice(i), "c"));
    assert_refused_quickly(calling(doubling), "200000 nodes");
}

fn nested(depth: usize) -> Message {
    let leaf = graph([], [node("Neg", "x", "y")], "y");
    let choice = |inner: Message| node("If", "c", "y").with("then_branch", inner).with("else_branch", leaf.clone());
    let inner = (1..depth).fold(leaf.clone(), |inner, _| graph([], [choice(inner)], "y"));
    model(21, graph([port("x", F32, "2"), port("c", BOOL, "")], [choice(inner)], "y"))
}

#[test]
fn nesting_is_bounded() {
    assert!(compile(save(&folder(), nested(31))).is_ok());
    assert_refused_quickly(nested(2000), "32 deep");
    assert_refused_quickly(calling([function("own", "F0", "a", [node("F0", "a", "b").domain("own")], "b")]), "32 deep");
}

#[test]
fn folded_constants_are_bounded() {
    let chain = (0..3000).map(|i| node("Add", &format!("v{i} one"), &format!("v{}", i + 1)));
    let ends = [node("ReduceMax", "v3000", "shape"), node("Reshape", "x shape", "y")];
    let weights = [ints("v0", &[4096], [0; 4096]), ints("one", &[], [1])];
    let graph = graph([port("x", F32, "n")], chain.chain(ends), "y").holding(weights);
    assert_refused_quickly(model(21, graph), "folded constants");
}

#[test]
fn a_huge_constant_is_never_made() {
    let filling =
        |length| model(21, graph([], [node("ConstantOfShape", "s", "y")], "y").holding([ints("s", &[2], [length; 2])]));
    assert!(compile(save(&folder(), filling(20_000))).unwrap().len() < 10_000);
    assert_refused_quickly(filling(1 << 20), "4 GiB");
}
