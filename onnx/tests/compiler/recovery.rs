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
/// and one like `[1,2]` a list of integers. `T0213` is a Transpose, and `Concat:1` has that axis.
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
    let lists: std::collections::BTreeSet<_> = nodes.split([' ', ';']).filter(|word| word.starts_with('[')).collect();
    weights.extend(lists.into_iter().map(|name| {
        let items: Vec<i64> = name.trim_matches(['[', ']']).split(',').map(|item| item.parse().unwrap()).collect();
        ints(name, &[items.len() as i64], items)
    }));
    weights.extend([floats("wide", &[4, 12], [1.0; 48]), floats("other", &[4, 4], [2.0; 16])]);
    weights.extend([floats("third", &[4, 4], [3.0; 16]), floats("half", &[1], [0.5])]);
    let parse = |text: &str| {
        let (output, (op, inputs)) =
            text.split_once(" = ").map(|(output, call)| (output, call.split_once(' ').unwrap())).unwrap();
        if let Some((op, axis)) = op.split_once(':') {
            return node(op, inputs, output).with("axis", axis.parse::<i64>().unwrap());
        }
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

/// TensorFlow's forms.
const ERFC: &str = "n = Neg x; u = Mul n 0.70710677; e = Erf u; g = Sub 1 e; h = Mul 0.5 x; y = Mul h g";
const DISTRIBUTED: &str = "m = ReduceMean x last; d = Sub x m; q = Mul d d; v = ReduceMean q last; s = Add v 1e-5; \
    r = Sqrt s; i = Reciprocal r; f = Mul i row; a = Mul x f; c = Mul m f; b = Sub row c; y = Add a b";

#[test]
fn activations_are_recovered_in_any_grouping() {
    let tanh = "q = Mul x x; k = Mul q 0.044715; p = Add k 1; t = Mul x 0.7978846; u = Mul t p; e = Tanh u; g = Add e 1; \
        h = Mul x g; y = Div h 2";
    for (nodes, op) in [
        (GELU, "Gelu 1"),
        (tanh, "Gelu 1"),
        (ERFC, "Gelu 1"),
        ("i = Identity x; u = Div i 1.4142135; e = Erf u; g = Add e 1; h = Mul i g; y = Mul h half", "Gelu 1"),
        ("u = Mul x 1; g = Sigmoid u; y = Mul x g", "Swish 1"),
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
    let bare =
        DISTRIBUTED.replace("Mul i row", "Identity i").replace("c = Mul m f; b = Sub row c", "c = Neg m; b = Mul c f");
    for nodes in [DISTRIBUTED, &bare] {
        assert_eq!(calls("n 4", nodes, "y", true), "LayerNormalization 1");
    }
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
        ("n", ERFC.replace("Neg", "Identity")),
        ("n", ERFC.replace("Sub 1 e", "Sub e 1")),
        ("n 4", DISTRIBUTED.replace("Sub row c", "Sub c row")),
        ("n 4", DISTRIBUTED.replace("Mul m f", "Mul m i")),
        ("n 4", DISTRIBUTED.replace("Mul m f", "Mul v f")),
        ("n 4", DISTRIBUTED.replace("Mul x f", "Mul d f")),
        ("n 4", DISTRIBUTED.replace("x last", "x first")),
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
    assert_eq!(calls("b t 4", ATTENTION, "y", true), "Attention 1, ReduceMean 1, Reshape 2, Unsqueeze 1");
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

/// The calls that are no views.
pub fn dispatches(dims: &str, nodes: &str, outputs: &str) -> String {
    let is_view = |call: &&str| ["Reshape ", "Squeeze ", "Unsqueeze "].iter().any(|view| call.starts_with(view));
    calls(dims, nodes, outputs, true).split(", ").filter(|call| !is_view(call)).collect::<Vec<_>>().join(", ")
}

/// Attention of the tokens a, b and c.
const OF_THREE: &str = "ah = Reshape a heads; bh = Reshape b heads; ch = Reshape c heads; q = T0213 ah; k = T0231 bh; \
    v = T0213 ch; s = MatMul q k; p = Softmax s; w = MatMul p v; y = T0213 w";
const PROJECTED: &str = "e = MatMul x matrix; f = Add row e; a = Mul f 0.5; b = MatMul x other; g = MatMul x third; \
    c = Add g row";

#[test]
fn projections_of_one_input_are_one_product() {
    let of = |projections: &str, outputs| dispatches("b t 4", &format!("{projections}; {OF_THREE}"), outputs);
    assert_eq!(of(PROJECTED, "y"), "Attention 1, MatMulAddMul 1");
    let cross = format!("n = Neg x; {}", PROJECTED.replace("x matrix", "n matrix"));
    assert_eq!(of(&cross, "y"), "Attention 1, MatMulAdd 1, MatMulAddMul 1, Neg 1");
    let apart = "Attention 1, MatMul 1, MatMulAdd 1, MatMulAddMul 1";
    // The keys would be computed twice.
    assert_eq!(of(PROJECTED, "y b"), apart);
    assert_eq!(of(PROJECTED, "y bh"), apart);
    assert_eq!(of(&PROJECTED.replace("Add g row", "Add g x"), "y"), apart);
    assert_eq!(of(&format!("n = Neg x; {}", PROJECTED.replace("x third", "n third")), "y"), format!("{apart}, Neg 1"));
}

#[test]
fn attention_reads_the_parts_of_a_product_in_place() {
    let of = |parts: &str| dispatches("b t 4", &format!("j = MatMul x wide; {parts}; {OF_THREE}"), "y");
    assert_eq!(of("a b c = Split:2 j [4,4,4]"), "Attention 1, MatMul 1");
    let slices = "c = Slice j [0] [4] last; a = Slice j [4] [8] last; b = Slice j [-4] [99] last";
    assert_eq!(of(slices), "Attention 1, MatMul 1");
    for (old, new) in [("[4] [8] last", "[3] [7] last"), ("[4] [8] last", "[7] [3] last last")] {
        assert!(of(&slices.replace(old, new)).contains("Slice"), "{new}");
    }
    let stacked = "j = MatMul x wide; h = Reshape j [0,0,3,2,2]; t = T20314 h; a b c = Split:0 t [1,1,1]; \
        q = Squeeze a first; u = Squeeze b first; v = Squeeze c first; k = T0132 u; s = MatMul q k; p = Softmax s; \
        w = MatMul p v; y = T0213 w";
    assert_eq!(dispatches("b t 4", stacked, "y"), "Attention 1, MatMul 1");
    // Each head has its three together.
    let mixed = stacked.replace("3,2,2", "2,3,2").replace("T20314", "T30214");
    assert_eq!(dispatches("b t 4", &mixed, "y"), "Attention 1, MatMul 1, Split 1, Transpose 2");
}

#[test]
fn a_where_with_a_constant_is_a_mask() {
    let of = |choice: &str| {
        dispatches("b t 4", &ATTENTION.replace("a = Add o d", &format!("c = Less o 0; a = {choice}")), "y")
    };
    assert_eq!(of("Where c d -1e4"), "Attention 1, Less 1, ReduceMean 1");
    assert_eq!(of("Where c -inf d"), "Attention 1, LessNot 1, ReduceMean 1");
    for choice in ["Where c d o", "Where c inf d", "Where c NaN d"] {
        assert!(!of(choice).contains("Attention"), "{choice}");
    }
}

const ROTARY: &str = "g = Reshape x [0,0,1,4]; h = T0213 g; u = Unsqueeze x second; c = Cos u; s = Sin u; \
    a = Slice h [0] [2] last; b = Slice h [2] [99] last; n = Neg b; t = Concat:-1 n a; \
    l = Mul h c; r = Mul s t; z = Add l r; y = T0213 z";

#[test]
fn rotary_embeddings_are_recovered_in_both_forms() {
    let interleaved = ROTARY.replace("[0] [2] last", "[0] [4] last [2]").replace("[2] [99] last", "[1] [4] last [2]");
    let stacked = "m = Unsqueeze n last; o = Unsqueeze a last; p = Concat:4 m o; t = Reshape p [0,0,0,4]";
    for nodes in [ROTARY, &interleaved.replace("t = Concat:-1 n a", stacked)] {
        assert_eq!(dispatches("b t 4", nodes, "y"), "Cos 1, RotaryEmbedding 1, Sin 1");
    }
    for nodes in [
        interleaved,
        ROTARY.replace("t = Concat:-1 n a", stacked),
        ROTARY.replace("-1 n a", "-1 a n"),
        ROTARY.replace("Neg b", "Neg a"),
        ROTARY.replace("Neg b", "Abs b"),
        ROTARY.replace("[0] [2]", "[1] [3]"),
        ROTARY.replace("Mul h c", "Mul u c"),
        // The tables have their tokens where the heads are, and widen the result.
        ROTARY.replace("x second", "x [2]"),
    ] {
        assert!(!dispatches("b t 4", &nodes, "y").contains("Rotary"), "{nodes}");
    }
}

#[test]
fn a_product_by_one_matrix_absorbs_a_transpose() {
    assert_eq!(calls("b 4 t", "t = T021 x; y = MatMul t matrix", "y", true), "Gemm 1");
    assert_eq!(calls("n 4", "t = T10 x; y = MatMul x t", "y", true), "Gemm 1");
    assert_eq!(calls("n 4", "t = T10 x; y = Gemm t x", "y", true), "Gemm 1");
    assert_eq!(calls("b 4 t", "t = T201 x; y = MatMul t matrix", "y", true), "MatMul 1, Transpose 1");
    assert_eq!(calls("b t 4", "t = T021 x; y = MatMul t x", "y", true), "MatMul 1, Transpose 1");
}

const EXCITATION: &str = "c = Conv x filters row; m = ReduceMean c last; a = Conv m filters; r = Relu a; \
    b = Conv r filters row; g = Sigmoid b; y = Mul c g";

#[test]
fn a_gate_of_channels_is_one_call_before_the_convolution_that_it_scales() {
    let of = |nodes: &str, outputs| dispatches("n 4 t", nodes, outputs);
    assert_eq!(of(EXCITATION, "y"), "Bottleneck 1, ConvSigmoidMul 1, GlobalAveragePool 1");
    // Only a mean passes through a convolution.
    let largest = EXCITATION.replace("ReduceMean", "ReduceMax");
    assert_eq!(of(&largest, "y"), "Bottleneck 1, Conv 1, ReduceMax 1, SigmoidMul 1");
    assert_eq!(of(EXCITATION, "y m"), "Bottleneck 1, Conv 1, ReduceMean 1, SigmoidMul 1");
    for (nodes, outputs) in [
        (EXCITATION.replace("Relu", "Abs"), "y"),
        (EXCITATION.replace("c last", "c first"), "y"),
        (EXCITATION.into(), "y r"),
    ] {
        assert!(!of(&nodes, outputs).contains("Bottleneck"), "{nodes}");
    }
}

#[test]
fn fusion_can_be_turned_off() {
    assert_eq!(calls("n", GELU, "y", false), "Add 1, Div 1, Erf 1, Mul 2");
}

#[test]
fn a_mask_fits_the_tokens_that_a_broadcast_made_of_its_own() {
    let of = |tokens: &str| {
        let mask = "m = ReduceMean x last; n = T021 m; e = Add m n; o = Unsqueeze e second";
        let nodes = ATTENTION.replace("m = ReduceMean x last; n = T021 m; o = Unsqueeze n second", mask);
        let cut = format!("l = Slice x [0] [512] second; z = {tokens}; h = Reshape z heads");
        calls("1 t 4", &nodes.replace("h = Reshape x heads", &cut), "y", true)
    };
    assert!(of("Add l x").contains("Attention"));
    assert!(!of("Add l l").contains("Attention"));
}

#[test]
fn a_transpose_of_single_axes_is_a_view() {
    assert_eq!(dispatches("1 t 4", "u = T102 x; y = Relu u", "y"), "Relu 1");
    assert_eq!(dispatches("1 t 4", "u = T201 x; y = Relu u", "y"), "Relu 1, Transpose 1");
    assert_eq!(dispatches("b t 4", "u = T102 x; y = Relu u", "y"), "Relu 1, Transpose 1");
}

#[test]
fn a_norm_of_an_open_length_takes_weights_by_channel() {
    let by_channel = NORM.replace("row", "column");
    assert_eq!(dispatches("b 4 t", &by_channel, "y"), "InstanceNormalization 1");
    assert_eq!(dispatches("b 4 t", &NORM.replace("n row", "n column"), "y"), "InstanceNormalizationAdd 1");
    assert_eq!(dispatches("b c t", &by_channel, "y"), "LayerNormalizationMulAdd 1");
}

#[test]
fn the_parts_of_one_vectors_product_are_products() {
    let nodes = "g = Gemm x wide; u = Unsqueeze g last; a = Slice u [0] [4] second; b = Add a 1; c = Slice u [4] [12] second; \
        y = Concat:1 b c";
    assert_eq!(dispatches("1 4", nodes, "y"), "Concat 1, Gemm 1, GemmAdd 1");
    assert_eq!(dispatches("2 4", nodes, "y"), "Add 1, Concat 1, Gemm 1, Slice 2");
}
