//! Which calls ONNX Runtime's own ops become. Random nodes check the values: see .ci/onnx.

use crate::proto::*;
use crate::recovery::calls_in;
use crate::{assert_refused, compile, compiler, folder, save};

const UINT8: i64 = 2;

fn theirs(op: &str, inputs: &str, outputs: &str) -> Message {
    node(op, inputs, outputs).domain("com.microsoft")
}

/// Of `x`, with 32 columns, and of `ids`. The weights `q` and `scales` are a 32 x 32 matrix of 4 bits.
fn of(nodes: impl IntoIterator<Item = Message>) -> Message {
    let weights = [
        floats("w", &[32, 32], [1.0; 1024]),
        floats("row", &[32], [1.0; 32]),
        tensor("q", UINT8, &[32, 1, 16]).bytes(9, [7; 512]),
        floats("scales", &[32, 1], [1.0; 32]),
        ints("table", &[2], [32, 16]),
    ];
    let ports = [port("x", F32, "n 32"), port("ids", I64, "n")];
    model(21, graph(ports, nodes, "y").holding(weights)).importing("com.microsoft", 1)
}

fn calls(nodes: impl IntoIterator<Item = Message>) -> String {
    calls_in(&compiler().with(save(&folder(), of(nodes))).inspect().unwrap())
}

fn n_bits(inputs: &str, outputs: &str) -> Message {
    theirs("MatMulNBits", inputs, outputs).with("K", 32).with("N", 32).with("block_size", 32)
}

#[test]
fn they_fuse_as_their_standard_forms_do() {
    let product = || node("MatMul", "x w", "p");
    let standard = calls([product(), node("Add", "p row", "s"), node("Gelu", "s", "y")]);
    assert_eq!(calls([product(), theirs("BiasGelu", "p row", "y")]), standard);
    assert_eq!(calls([theirs("GemmFastGelu", "x w row", "y")]), standard);
    let gemm = theirs("FusedGemm", "x w row", "p").with("activation", "Relu");
    assert_eq!(calls([gemm, node("Add", "p x", "y")]), "GemmReluAdd 1");
}

#[test]
fn their_own_kernels_take_an_epilogue() {
    let residual = || node("Add", "p x", "y");
    assert_eq!(calls([theirs("FusedMatMul", "x w", "p").with("transB", 1), residual()]), "FusedMatMulAdd 1");
    assert_eq!(calls([theirs("SkipLayerNormalization", "x x row", "p"), residual()]), "SkipLayerNormalizationAdd 1");
    assert_eq!(calls([n_bits("x q scales", "p"), residual()]), "MatMulNBitsAdd 1");
}

#[test]
fn a_tied_table_is_never_in_slots() {
    let gather = theirs("GatherBlockQuantized", "rows ids scales", "e").with("block_size", 32);
    let nodes = [node("Reshape", "q table", "rows"), gather, n_bits("e q scales", "y")];
    let rust = compile(save(&folder(), of(nodes))).unwrap();
    assert!(rust.contains("reshape::<rt::Packed<u8>>") && !rust.contains("Kept<u8>"), "{rust}");
    assert!(!rust.contains("model::packed("), "{rust}");
}

#[test]
fn a_node_that_is_amiss_is_refused_under_its_own_name() {
    assert_refused(of([theirs("Gelu", "x", "y").with("approximate", "tanh")]), &["`approximate` of Gelu"]);
    assert_refused(of([theirs("BiasGelu", "x", "y")]), &["com.microsoft.BiasGelu", "`B` is missing"]);
    let leaky = theirs("FusedGemm", "x w", "y").with("activation", "LeakyRelu");
    assert_refused(of([leaky]), &["com.microsoft.FusedGemm", "activation_alpha"]);
}
