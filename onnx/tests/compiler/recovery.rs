//! Which spelled-out ops become one call. Random graphs check the values: see .ci/onnx.

use opkiln_onnx::Model;

use crate::proto::*;
use crate::{compiler, folder, save};

fn calls(dims: &str, nodes: &str, outputs: &str, fuses: bool) -> String {
    calls_in(&report(dims, nodes, outputs, |model| if fuses { model } else { model.without_fusion() }))
}

pub fn calls_in(report: &str) -> String {
    report.lines().find_map(|line| line.strip_prefix("Calls: ")).expect(report).to_owned()
}

/// The report on `nodes`, each written `output = Op input…`, with x of `dims`. A name that is a number is that constant,
/// and `T0213` is a Transpose.
pub fn report(dims: &str, nodes: &str, outputs: &str, options: impl Fn(Model) -> Model) -> String {
    let mut weights =
        vec![ints("last", &[1], [-1]), ints("first", &[1], [0]), floats("filters", &[4, 4, 1], [1.0; 16])];
    weights.extend([
        floats("matrix", &[4, 4], [1.0; 16]),
        ints("heads", &[4], [0, 0, 2, 2]),
        ints("second", &[1], [1]),
    ]);
    weights.extend([("row", &[4][..]), ("column", &[4, 1])].map(|(name, dims)| floats(name, dims, [1.0; 4])));
    let numbers: std::collections::BTreeSet<_> =
        nodes.split([' ', ';']).filter(|word| word.parse::<f32>().is_ok()).collect();
    weights.extend(numbers.into_iter().map(|name| floats(name, &[], name.parse())));
    let parse = |text: &str| {
        let (output, (op, inputs)) =
            text.split_once(" = ").map(|(output, call)| (output, call.split_once(' ').unwrap())).unwrap();
        let order = op
            .strip_prefix('T')
            .and_then(|axes| axes.chars().map(|axis| axis.to_digit(10).map(i64::from)).collect::<Option<Vec<_>>>());
        order.map_or(node(op, inputs, output), |order| node("Transpose", inputs, output).with("perm", order))
    };
    let graph = graph([port("x", F32, dims)], nodes.split("; ").map(parse), outputs).holding(weights);
    let model = save(&folder(), model(21, graph));
    compiler().with(options(model)).inspect().unwrap()
}

const GELU: &str = "u = Div x 1.4142135; e = Erf u; g = Add 1 e; h = Mul x 0.5; y = Mul h g";
const NORM: &str = "m = ReduceMean x last; d = Sub x m; q = Pow d 2; v = ReduceMean q last; s = Add v 1e-5; r = Sqrt s; \
    n = Div d r; w = Mul n row; y = Add w row";

#[test]
fn activations_are_recovered_in_any_grouping() {
    let tanh = "q = Mul x x; k = Mul q 0.044715; p = Add k 1; t = Mul x 0.7978846; u = Mul t p; e = Tanh u; g = Add e 1; \
        h = Mul x g; y = Div h 2";
    for (nodes, op) in [
        (GELU, "Gelu 1"),
        (tanh, "Gelu 1"),
        ("u = Mul x 1.702; g = Sigmoid u; y = Mul g x", "Swish 1"),
        ("u = Add x 3; g = Clip u 0 6; h = Mul x g; y = Div h 6", "HardSwish 1"),
    ] {
        assert_eq!(calls("n", nodes, "y", true), op);
    }
}

#[test]
fn norms_are_recovered_with_their_weights() {
    assert_eq!(calls("n 4", NORM, "y", true), "LayerNormalization 1");
    assert_eq!(calls("n 4", &NORM.replace("Sub x m", "Identity x"), "w", true), "RMSNormalization 1");
    assert_eq!(calls("n 4", NORM, "y d", true), "LayerNormalization 1, ReduceMean 1, Sub 1");
}

#[test]
fn constants_of_each_channel_go_into_the_weights() {
    let nodes = "c = Conv x filters; b = BatchNormalization c row row row row; s = Mul b column; y = Add 2 s";
    assert_eq!(calls("n 4 4", nodes, "y", true), "Conv 1");
    assert_eq!(calls("n 4 4", nodes, "y c", true), "BatchNormalization 1, Conv 1");
    assert_eq!(calls("n 4 4", "c = Conv x filters; y = Add c row", "y", true), "ConvAdd 1");
}

#[test]
fn near_misses_stay_as_they_are() {
    for (dims, nodes) in [
        ("n", GELU.replace("1.4142135", "1.4142")),
        ("n", GELU.replace("0.5", "0.51")),
        ("n 4", NORM.replace("q last", "q first")),
        ("n 4", NORM.replace("Pow d 2", "Pow x 2")),
    ] {
        let calls = calls(dims, &nodes, "y", true);
        assert!(!calls.contains("Gelu") && !calls.contains("Normalization"), "{calls}");
    }
    // The last dim may turn out to be 1, which the weights would widen.
    assert_eq!(calls("4 n", NORM, "y", true), "LayerNormalizationMulAdd 1");
}

const ATTENTION: &str = "h = Reshape x heads; q = T0213 h; k = T0231 h; v = T0213 h; s = MatMul q k; d = Div s 8; \
    m = ReduceMean x last; n = T021 m; o = Unsqueeze n second; a = Add o d; p = Softmax a; w = MatMul p v; y = T0213 w";

#[test]
fn attention_absorbs_its_transposes() {
    assert_eq!(calls("b t 4", ATTENTION, "y", true), "Attention 1, ReduceMean 1, Reshape 3, Transpose 1, Unsqueeze 1");
    let plain = "k = T021 x; q = Mul x 0.5; s = MatMul q k; p = Softmax s; y = MatMul p x";
    assert_eq!(calls("b t 4", plain, "y", true), "Attention 1");
}

#[test]
fn what_only_looks_like_attention_stays() {
    for (nodes, outputs) in [
        // The mask has the tokens where the batch is, and so may widen it.
        (ATTENTION.replace("T021 m", "T120 m"), "y"),
        (ATTENTION.replace("Softmax", "LogSoftmax"), "y"),
        (ATTENTION.replace("Div s 8", "Div s 0"), "y"),
        (ATTENTION.into(), "y p"),
    ] {
        assert!(!calls("b t 4", &nodes, outputs, true).contains("Attention"), "{nodes}");
    }
}

#[test]
fn fusion_can_be_turned_off() {
    assert_eq!(calls("n", GELU, "y", false), "Add 1, Div 1, Erf 1, Mul 2");
}
