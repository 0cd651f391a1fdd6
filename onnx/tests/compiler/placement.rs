//! Where values end up, as `inspect` and the generated code show it.

use crate::proto::*;
use crate::{assert_says, compile, compiler, folder, save};

fn inspect(graph: Message) -> String {
    compiler().with(save(&folder(), model(21, graph))).inspect().unwrap()
}

#[test]
fn shape_arithmetic_stays_on_the_host() {
    let nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape first", "rows"),
        node("Mul", "rows factor", "more"),
        node("Concat", "more rest", "wanted").with("axis", 0),
        node("Reshape", "x wanted", "y"),
    ];
    let inputs = [port("x", F32, "n 6"), port("factor", I64, "")];
    let report = inspect(graph(inputs, nodes, "y").holding([ints("first", &[1], [0]), ints("rest", &[1], [-1])]));
    let parts =
        ["Opsets: ai.onnx 21", "\"x\": float32 [n, 6]\n", "\"factor\": int64 [], on the host", "Calls: Reshape 1\n"];
    assert_says(&report, &parts);
    assert_says(&report, &["\"y\": float32 [?, ?]", "Reads back: nothing"]);
}

#[test]
fn one_read_serves_all_that_follows_from_it() {
    let nodes = [
        node("ArgMax", "x", "at"),
        node("Add", "at one", "next"),
        node("Slice", "x at next", "best"),
        node("Tile", "best next", "y"),
    ];
    let report = inspect(graph([port("x", F32, "n")], nodes, "y").holding([ints("one", &[], [1])]));
    assert_says(&report, &["Reads back: 1\n  for the node \"next\""]);
}

#[test]
fn dead_and_repeated_nodes_are_dropped() {
    let nodes = [node("Exp", "x", "a"), node("Exp", "x", "b"), node("Warp", "x", "unused"), node("Add", "a b", "y")];
    assert_says(&inspect(graph([port("x", F32, "n")], nodes, "y")), &["Calls: ExpAdd 1\n", "\"y\": float32 [n]"]);
}

#[test]
fn what_follows_from_weights_is_computed_at_load_and_a_last_use_is_in_place() {
    let nodes = [
        node("Transpose", "w", "turned"),
        node("MatMul", "x turned", "product"),
        node("ScatterND", "product at row", "y"),
    ];
    let weights = [floats("w", &[20, 10], [0.5; 200]), ints("at", &[1], [0]), floats("row", &[20], [0.0; 20])];
    let graph = graph([port("x", F32, "n 10")], nodes, "y").holding(weights);
    let rust = compile(save(&folder(), model(21, graph))).unwrap();
    let (load, run) = rust.split_once("fn prepare").unwrap().1.split_once("fn forward").unwrap();
    assert!(load.contains("ops::transpose") && !run.contains("ops::transpose("), "{rust}");
    assert_says(run, &["ops::mat_mul", "run_into"]);
}

#[test]
fn results_that_are_sized_by_data_are_cut_to_one_count() {
    let unique =
        graph([port("x", F32, "n 3")], [node("Unique", "x", "y first at counts").with("axis", 0)], "y at counts");
    assert_says(&inspect(unique), &["Reads back: 1\n", "\"y\": float32 [?, 3]", "\"at\": int64 [n]", "Slice 2"]);
    let inputs = [port("boxes", F32, "1 n 4"), port("scores", F32, "1 80 n")];
    let boxes = graph(inputs, [node("NonMaxSuppression", "boxes scores most", "y")], "y");
    assert_says(&inspect(boxes.holding([ints("most", &[], [9])])), &["Reads back: 1\n", "\"y\": int64 [?, 3]"]);
}

#[test]
fn each_random_node_draws_from_a_stream_of_its_own() {
    let nodes = [node("Bernoulli", "x", "a"), node("Bernoulli", "x", "b"), node("Multinomial", "x", "c")];
    let rust = compile(save(&folder(), model(21, graph([port("x", F32, "n 3")], nodes, "a b c")))).unwrap();
    assert_eq!(rust.matches("streams.take()").count(), 3, "{rust}");
}

#[test]
fn an_old_roi_align_moves_no_region() {
    let inputs = || [port("x", F32, "1 2 8 8"), port("rois", F32, "n 4"), port("images", I64, "n")];
    for (opset, is_old) in [(10, true), (16, false)] {
        let model = model(opset, graph(inputs(), [node("RoiAlign", "x rois images", "y")], "y"));
        let rust = compile(save(&folder(), model)).unwrap();
        assert_eq!(rust.contains("OutputHalfPixel"), is_old, "{rust}");
    }
}
