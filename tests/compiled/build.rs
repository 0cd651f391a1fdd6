#[path = "../../onnx/tests/compiler/proto.rs"]
mod proto;

use std::path::PathBuf;

use opkiln_onnx::{Compiler, Model};
use proto::*;

fn save(name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = PathBuf::from(std::env::var_os("OUT_DIR").unwrap()).join(name);
    // Writing it anew would have Cargo run this script at every build.
    if std::fs::read(&path).ok().as_deref() != Some(bytes.as_ref()) {
        std::fs::write(&path, bytes).unwrap();
    }
    path
}

fn named(name: &str, model: Message) -> Model {
    Model::new(name, save(&format!("{name}.onnx"), model))
}

/// Its weights are `first`, `first` + 1, and so on.
fn dense(first: u8, activation: &str) -> Message {
    let nodes = [node("MatMul", "x w", "product"), node("Add", "product shift", "sum"), node(activation, "sum", "y")];
    let nodes = nodes.into_iter().zip(["times", "plus", "last"]).map(|(node, name)| node.bytes(3, name));
    let inputs = [port("x", F32, "batch 2"), port("shift", F32, "batch 1")];
    model(21, graph(inputs, nodes, "y").holding([floats("w", &[2, 10], (first..first + 20).map(f32::from))]))
}

/// The greatest element, as many times as its index says.
fn repeating() -> Message {
    let nodes = [node("ArgMax", "x", "at"), node("ReduceMax", "x", "best"), node("Tile", "best at", "y")];
    model(21, graph([port("x", F32, "n")], nodes, "y"))
}

/// Doubles `x` for some rounds, or until its sum passes 100, and collects the sums.
fn doubling() -> Message {
    let nodes = [
        node("Add", "z z", "twice"),
        node("ReduceSum", "twice", "sum").with("keepdims", 0),
        node("Less", "sum hundred", "more"),
    ];
    let body = graph([port("i", I64, ""), port("on", BOOL, ""), port("z", F32, "n")], nodes, "more twice sum");
    let nodes = [node("Loop", "rounds _ x", "last sums").with("body", body)];
    let inputs = [port("x", F32, "n"), port("rounds", I64, "")];
    model(21, graph(inputs, nodes, "last sums").holding([floats("hundred", &[], [100.0])]))
}

/// 2^24 + 1 is no `f32`.
fn exact() -> Message {
    let nodes = [
        node("Size", "x", "size"),
        node("Cast", "size", "real").with("to", F64),
        node("Add", "real large", "sum"),
        node("Cast", "sum", "whole").with("to", I64),
    ];
    let large = tensor("large", F64, &[]).bytes(9, 16_777_216f64.to_le_bytes());
    model(21, graph([port("x", F32, "n")], nodes, "sum whole").holding([large]))
}

/// `Outer` multiplies by its attribute, through `Inner`, and then takes a Softmax of an older opset than the model's.
fn calling() -> Message {
    let passed = |node: Message, name: &str| node.bytes(5, new().bytes(1, name).bytes(21, "factor"));
    let cast = node("CastLike", "whole a", "real");
    let inner = function(
        "own",
        "Inner",
        "a",
        [passed(node("Constant", "", "whole"), "value_int"), cast, node("Mul", "a real", "b")],
        "b",
    );
    let nodes =
        [passed(node("Inner", "a", "scaled").domain("own"), "factor"), node("Softmax", "scaled", "b").with("axis", 0)];
    let outer = function("own", "Outer", "a", nodes, "scaled b").bytes(11, 3.write(new().bytes(1, "factor")));
    let nodes =
        [node("Outer", "x", "thrice").domain("own"), node("Outer", "x", "_ even").domain("own").with("factor", 0)];
    let functions = [inner.bytes(9, new().int(2, 21)), outer.bytes(9, new().int(2, 11))];
    model(21, graph([port("x", F32, "2 2")], nodes, "thrice even")).importing("own", 1).all(25, functions)
}

/// Attention of the tokens x to `memory`, by four heads of `size`. Its `mask` is added, or else hides keys behind `fill`.
/// If it `is_safe`, the Softmax's NaNs become zeros.
fn attending(memory: &str, size: i64, fill: Option<f32>, is_safe: bool) -> Message {
    let (mut nodes, mut weights) = (Vec::new(), vec![ints("heads", &[4], [0, 0, 4, size])]);
    for (name, tokens, order) in [("q", "x", [0, 2, 1, 3]), ("k", memory, [0, 2, 3, 1]), ("v", memory, [0, 2, 1, 3])] {
        let step = f32::from(name.as_bytes()[0]);
        weights.push(floats(&format!("w{name}"), &[2, 4 * size], (0..8 * size).map(|i| (i as f32 * step).sin())));
        nodes.push(node("MatMul", &format!("{tokens} w{name}"), &format!("{name}1")));
        nodes.push(node("Reshape", &format!("{name}1 heads"), &format!("{name}2")));
        nodes.push(node("Transpose", &format!("{name}2"), name).with("perm", order));
    }
    weights.extend([floats("fill", &[], [fill.unwrap_or(0.0)]), floats("zero", &[], [0.0])]);
    let masked = if fill.is_some() { node("Where", "hidden fill s", "t") } else { node("Add", "s mask", "t") };
    nodes.extend([node("MatMul", "q k", "s"), node("Less", "mask zero", "hidden"), masked]);
    nodes.extend([node("Softmax", "t", "p"), node("IsNaN", "p", "lost"), node("Where", "lost zero p", "safe")]);
    nodes.push(node("MatMul", if is_safe { "safe v" } else { "p v" }, "y"));
    let tokens = if memory == "x" { "b keys 2" } else { "b queries 2" };
    let inputs = [port("x", F32, tokens), port("memory", F32, "b keys 2"), port("mask", F32, "b 1 1 keys")];
    model(21, graph(inputs, nodes, "y").holding(weights))
}

/// Attention of heads that join the batch, by a Reshape whose count of tokens may be 0.
fn merging() -> Message {
    let shape = [node("Shape", "x", "last").with("start", 2), node("Concat", "rest last", "shape").with("axis", 0)];
    let keys = [node("Reshape", "x shape", "q"), node("Transpose", "q", "k").with("perm", [0, 2, 1])];
    let products = [node("MatMul", "q k", "s"), node("Softmax", "s", "p"), node("MatMul", "p q", "y")];
    let nodes = shape.into_iter().chain(keys).chain(products);
    model(21, graph([port("x", F32, "b 2 tokens 4")], nodes, "y").holding([ints("rest", &[1], [-1])]))
}

fn awkward() -> Message {
    const TEXT: &str = "*/ \"#]\n\n```\npanic!()\n```\n\n    panic!()\n\n[link] <b> \u{202e}";
    let (a, b, c) = ("fn", "\"){panic!()}//\n", "\u{202e}é{0}");
    let nodes =
        [node("Sub", &format!("{a} {b}"), c).bytes(3, TEXT), node("Neg", c, "self"), node("Abs", "gpu", "Self")];
    let inputs = [port(a, F32, "*/\"{}").bytes(3, TEXT), port(b, F32, "`"), port("gpu", F32, "-1")];
    model(21, graph(inputs, nodes, "self Self")).bytes(6, TEXT)
}

/// The spectra of frames of 16, under a window of ones.
fn framing() -> Message {
    let constants = [ints("step", &[], [16]), floats("window", &[16], [1.0; 16])];
    model(21, graph([port("x", F32, "1 n 1")], [node("STFT", "x step window", "y")], "y").holding(constants))
}

/// Two states change places, one gains `x`, and `before` is the other's old value.
fn swapping() -> Message {
    let nodes = [node("Add", "a x", "next_b"), node("Identity", "b", "next_a"), node("Identity", "b", "before")];
    let inputs = [port("a", F32, "n"), port("x", F32, "m"), port("b", F32, "n")];
    model(21, graph(inputs, nodes, "next_b before next_a"))
}

/// Attention with one head of 8. Its keys are zeros and its values are `x`, so it gives the mean of all tokens so far.
fn averaging(dtype: i64) -> Message {
    let attention =
        node("GroupQueryAttention", "qkv _ _ past_keys past_values last total", "mean next_keys next_values");
    let attention = attention.domain("com.microsoft").with("num_heads", 1).with("kv_num_heads", 1);
    let inputs = [port("x", F32, "1 tokens 8"), port("last", 6, "1"), port("total", 6, "")];
    let caches = ["past_keys", "past_values"].map(|name| port(name, dtype, "1 1 capacity 8"));
    let weights = floats("w", &[8, 24], (0..8 * 24).map(|i| f32::from(i % 24 == 16 + i / 24)));
    let [narrow, wide] = [node("Cast", "product", "qkv").with("to", dtype), node("Cast", "mean", "y").with("to", F32)];
    let nodes = [node("MatMul", "x w", "product"), narrow, attention, wide];
    let graph = graph(inputs.into_iter().chain(caches), nodes, "y next_keys next_values");
    model(21, graph.holding([weights])).importing("com.microsoft", 1)
}

fn main() -> Result<(), opkiln_onnx::Error> {
    save("other-weights.onnx", dense(1, "Abs"));
    save("other-graph.onnx", dense(0, "Neg"));
    save("weights.bin", (0..20u8).map(f32::from).flat_map(f32::to_le_bytes).collect::<Vec<_>>());
    let of_x = |nodes: Vec<Message>, outputs| graph([port("x", F32, "n")], nodes, outputs);
    let outside = of_x(vec![node("Add", "x w", "y")], "y").holding([external("w", &[20], "weights.bin")]);
    let own = of_x(vec![node("Twice", "x", "a").domain("com.example"), node("Neg", "a", "y")], "y");
    let noise = of_x(vec![node("RandomNormalLike", "x", "a"), node("RandomNormalLike", "x", "b")], "a b");
    let same = of_x(vec![node("Identity", "x", "a"), node("Neg", "x", "b"), node("Flatten", "b", "c")], "a b c w");
    let attentions = [
        ("Added", attending("memory", 8, None, false)),
        ("Safe", attending("memory", 8, None, true)),
        ("Wide", attending("memory", 36, None, true)),
        ("Filled", attending("x", 8, Some(-1e4), false)),
        ("Odd", attending("memory", 5, Some(f32::NEG_INFINITY), false)),
        ("Merged", merging()),
    ];
    let builds = attentions.into_iter().flat_map(|(name, model)| {
        let [plain, half] = ["Plain", "Half"].map(|kind| named(&format!("{name}{kind}"), model.clone()));
        [named(name, model), plain.without_fusion(), half.in_f16()]
    });
    builds
        .fold(Compiler::new(), Compiler::with)
        .ops("ops")
        .with(named("Dense", dense(0, "Abs")))
        .with(named("Short", dense(0, "Abs")).dim("batch", 1).outputs(["product"]))
        .with(named("Halved", dense(0, "Abs")).in_f16())
        .with(named("Outside", model(21, outside)))
        .with(named("Own", model(21, own).importing("com.example", 1)))
        .with(named("Noise", model(21, noise)))
        .with(named("Same", model(21, same.holding([floats("w", &[20], [3.0; 20])]))))
        .with(named("Repeating", repeating()))
        .with(named("Doubling", doubling()))
        .with(named("Calling", calling()))
        .with(named("Exact", exact()))
        .with(named("Awkward", awkward()))
        .with(named("Framing", framing()))
        .with(named("Swapping", swapping()).state("a", "next_a").state("b", "next_b"))
        .with(named("Averaging", averaging(F32)).state("past_*", "next_*"))
        .with(named("Rounding", averaging(16)).state("past_*", "next_*"))
        .with(named("Filling", averaging(F32)).state("past_*", "next_*").outputs(["next_keys"]))
        .build()
}
