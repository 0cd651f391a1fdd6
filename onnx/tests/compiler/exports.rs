//! The forms that PyTorch's exporters give attention and its neighbours. Random graphs check the values: see .ci/onnx.

use crate::recovery::dispatches;

/// The batch, the tokens, and three tensors of two heads.
const HEADS: &str = "d = Shape x; b = Gather d first; t = Gather d second; l = Concat:0 b t [-1] [2]; \
    e = MatMul x matrix; f = MatMul x other; g = MatMul x third; \
    eh = Reshape e l; fh = Reshape f l; gh = Reshape g l; q = T0213 eh; k = T0213 fh; v = T0213 gh";
const PLAIN: &str = "kt = T0132 k; s = MatMul q kt; p = Softmax s; w = MatMul p v; y = T0213 w";
const FUSED: &str = "Attention 1, MatMul 1";
const MERGED: &str = "n = Mul [2] b; m = Concat:0 n [-1] [2]; qm = Reshape q m; km = Reshape k m; vm = Reshape v m; \
    kt = T021 km; s = MatMul qm kt; p = Softmax s; u = MatMul p vm; h = Concat:0 b [2] t [2]; w = Reshape u h; y = T0213 w";

fn of(nodes: &str) -> String {
    dispatches("b t 4", &format!("{HEADS}; {nodes}"), "y")
}

#[track_caller]
fn assert_stays(nodes: &str) {
    assert!(!of(nodes).contains("Attention"), "{nodes}");
}

#[test]
fn a_softmax_may_lose_its_nans() {
    let safe = PLAIN.replace("p = Softmax s", "o = Softmax s; i = IsNaN o; p = Where i 0 o");
    assert_eq!(of(&safe), FUSED);
    for (old, new) in [("i 0 o", "i 1 o"), ("i 0 o", "i o 0"), ("IsNaN o", "IsNaN s"), ("IsNaN", "IsInf")] {
        assert_stays(&safe.replace(old, new));
    }
}

#[test]
fn the_heads_may_be_among_the_batch() {
    assert_eq!(of(MERGED), FUSED);
    let keys = "m = Concat:0 [-1] t [2]; km = Reshape k m; ks = T021 km; h = Concat:0 b [2] [2] t; kt = Reshape ks h";
    assert_eq!(of(&PLAIN.replace("kt = T0132 k", keys)), FUSED);
    let masked = "c = Concat:0 b [2] t t; a = Reshape s c; r = ReduceMean q last; z = Add a r; j = Concat:0 n t t; \
        o = Reshape z j; p = Softmax o";
    assert!(of(&MERGED.replace("p = Softmax s", masked)).contains("Attention"));
    // This Reshape moves scores from row to row.
    assert_stays(&MERGED.replace("p = Softmax s", &masked.replace("b [2] t t", "b t t [2]")));
}

#[test]
fn scores_may_have_a_cap_and_two_masks() {
    let capped = PLAIN.replace("p = Softmax s", "a = Div s 50; h = Tanh a; c = Mul h 50; p = Softmax c");
    assert_eq!(of(&capped), FUSED);
    assert_stays(&capped.replace("h 50", "h -50"));
    let masks = "r = ReduceMean x last; i = Unsqueeze r second; j = T0132 i; a = Add s i; c = Add j a; p = Softmax c";
    assert_eq!(of(&PLAIN.replace("p = Softmax s", masks)), "Add 1, Attention 1, MatMul 1, ReduceMean 1");
}

#[test]
fn repeated_heads_are_read_once() {
    let repeated = "j = MatMul x wide; jh = Reshape j l; all = T0213 jh; m = Concat:0 b [2] [3] t [2]; \
        h = Concat:0 b [6] t [2]; ku = Unsqueeze k [2]; ke = Expand ku m; kr = Reshape ke h; vu = Unsqueeze v [2]; \
        ve = Expand vu m; vr = Reshape ve h; kt = T0132 kr; s = MatMul all kt; p = Softmax s; w = MatMul p vr; y = T0213 w";
    assert_eq!(of(repeated), FUSED);
    // The copies of a head are not side by side.
    let tiled = repeated.replace("b [2] [3]", "b [3] [2]").replace("k [2]", "k [1]").replace("v [2]", "v [1]");
    assert!(of(&tiled).contains("Expand 2"));
}

#[test]
fn a_range_has_the_length_that_it_counts() {
    let of = |bounds: &str| {
        let mask = format!(
            "n = Squeeze t; one = Squeeze [1]; two = Squeeze [2]; zero = Sub one one; more = Add two n; \
            r = Range {bounds}; c = Unsqueeze r second; i = Less c r; a = Where i -1e4 s; p = Softmax a"
        );
        of(&PLAIN.replace("p = Softmax s", &mask)).contains("Attention")
    };
    assert!(of("zero n one") && of("two more one"));
    assert!(!of("one n one") && !of("zero more one") && !of("zero n two"));
}

#[test]
fn a_gemm_of_merged_rows_takes_an_epilogue() {
    let nodes = "d = Shape x; r = Reshape x [-1,4]; g = Gemm r matrix row; u = Reshape g d; y = Relu u";
    assert_eq!(dispatches("b 3 4", nodes, "y"), "GemmRelu 1");
    assert_eq!(dispatches("b 3 4", &nodes.replace("matrix row", "matrix r"), "y"), "Gemm 1, Relu 1");
    assert_eq!(dispatches("b 3 4", &nodes.replace("g d", "g [-1,4,3]"), "y"), "Gemm 1, Relu 1");
}

#[test]
fn a_convolution_adds_the_zeros_of_a_pad() {
    let of = |pad: &str| dispatches("n 4 t", &format!("p = Pad x {pad}; y = Conv p filters"), "y");
    for pad in ["[0,0,1,0,0,2]", "[0,0,1,0,0,2] 0", "[0,0,0,0,0,0] 5"] {
        assert_eq!(of(pad), "Conv 1");
    }
    for pad in ["[0,0,1,0,0,2] 5", "[0,0,-1,0,0,2]", "[1,0,1,0,0,2]"] {
        assert_eq!(of(pad), "Conv 1, Pad 1");
    }
}

#[test]
fn a_move_that_changes_nothing_is_dropped() {
    let of =
        |moved: &str| dispatches("n 4", &format!("p = MatMul x matrix; d = Shape x; m = {moved}; y = Relu m"), "y");
    for moved in ["Expand p d", "Reshape p d", "Tile p [1,1]", "Slice p [0] [4] last"] {
        assert_eq!(of(moved), "MatMulRelu 1");
    }
    assert_eq!(of("Slice p [3] [-5] last [-1]"), "MatMul 1, Relu 1, Slice 1");
}
