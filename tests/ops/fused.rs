//! The `fused` ops.

use opkiln::DType::{F32, I32};
use opkiln::ErrorKind::{Fault, Invalid, Unsupported};
use opkiln::Tensor;
use opkiln::conformance::Array;
use opkiln::dynamic::{self, AnyTensor, Args};

use crate::harness::{RUNNERS, Rng, Trial, around};

#[test]
fn a_name_that_two_domains_have_means_onnx_s_op() {
    for (name, domain) in [("Gelu", "ai.onnx"), ("ai.onnx.Gelu", "ai.onnx"), ("com.microsoft.Gelu", "com.microsoft")] {
        let op = dynamic::op(name).unwrap();
        assert_eq!((op.domain(), op.name()), (domain, "Gelu"));
    }
    let x = Rng::new(1).array(F32, &[5]);
    let trial = |op| Trial::new(op).input("a", x.clone()).attr("approximate", "tanh").tolerance(0.0, 3e-6);
    trial("Gelu").check();
    trial("com.microsoft.Gelu").fails(Invalid, "approximate");
}

fn with(op: &str, shapes: &[(&str, &[usize])]) -> Trial {
    let mut rng = Rng::new(shapes.len() as u64);
    shapes.iter().fold(Trial::new(op), |trial, (port, shape)| trial.input(port, rng.array(F32, shape)))
}

#[test]
fn skip_norms_around_the_sizes_of_their_teams() {
    for (op, hidden) in ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"].into_iter().zip([1024, 2048]) {
        for hidden in around(&[4, 256, hidden]) {
            let shapes: [(_, &[_]); 4] =
                [("x", &[2, 3, hidden]), ("skip", &[3, hidden]), ("gamma", &[hidden]), ("bias", &[hidden])];
            with(op, &shapes).want("sum").tolerance(1e-5, 1e-5).check();
        }
    }
}

#[test]
fn the_sum_may_replace_the_residual() {
    let gpu = RUNNERS[0].gpu();
    let tensor = |values: [f32; 4]| Tensor::from_slice(gpu, &values, [4]).unwrap();
    let (x, residual, gamma) = (tensor([1.0, -1.0, 3.0, 0.0]), tensor([1.0, -1.0, -1.0, 2.0]), tensor([1.0; 4]));
    let op = dynamic::op("SkipSimplifiedLayerNormalization").unwrap();
    let [x, residual, gamma] = [x, residual, gamma].map(AnyTensor::from);
    let args = Args::new().input("x", &x).input("skip", &residual).input("gamma", &gamma);
    op.run(gpu, &args.output_into("y", &x).output_into("sum", &residual)).unwrap();
    assert_eq!(residual.typed::<f32>().unwrap().to_vec().unwrap(), [2.0, -2.0, 2.0, 2.0]);
    let normal = x.typed::<f32>().unwrap().to_vec().unwrap();
    assert!(normal.iter().zip([1.0, -1.0, 1.0, 1.0]).all(|(got, want)| (got - want).abs() < 1e-6), "{normal:?}");
}

#[test]
fn products_read_every_transposition_where_it_lies() {
    let stored = |[rows, columns]: [usize; 2], swaps: bool, turns: bool| {
        let [first, last] = if swaps { [columns, rows] } else { [rows, columns] };
        if turns { [first, 2, 3, last] } else { [2, 3, first, last] }
    };
    for [m, k, n] in [[3, 5, 2], [2, 36, 12], [9, 37, 1], [17, 35, 19]] {
        for flags in 0..16 {
            let [swaps_a, swaps_b, turns_a, turns_b] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
            let (a, b) = (stored([m, k], swaps_a, turns_a), stored([k, n], swaps_b, turns_b));
            let trial = with("FusedMatMul", &[("a", &a), ("b", &b)]).attr("transA", swaps_a).attr("transB", swaps_b);
            trial.attr("transBatchA", turns_a).attr("transBatchB", turns_b).tolerance(1e-4, 1e-5).check();
        }
    }
}

#[test]
fn bad_input_is_refused() {
    let skip = |skip: &[usize]| with("SkipLayerNormalization", &[("x", &[2, 3, 4]), ("skip", skip), ("gamma", &[4])]);
    for shape in [&[2, 1, 4][..], &[1], &[], &[1, 2, 3, 4]] {
        skip(shape).fails(Invalid, "skip has shape");
    }
    with("BiasGelu", &[("a", &[2, 3]), ("b", &[1])]).fails(Invalid, "as long as the last axis");
    with("BiasSplitGelu", &[("x", &[3]), ("bias", &[3])]).fails(Invalid, "even length");
    with("BiasSoftmax", &[("x", &[3, 4]), ("bias", &[2, 4])]).attr("is_inner_broadcast", true).fails(Invalid, "repeat");
    with("GatedRMSNorm", &[("x", &[2, 3]), ("scale", &[2]), ("gate", &[2, 3])]).fails(Invalid, "scale's length, 2");
    let projected = [("a", &[1, 2][..]), ("b", &[1, 2]), ("c", &[1, 3]), ("gate_weight", &[3, 1])];
    with("GatedAdd", &projected).fails(Unsupported, "gate_weight");
    let groups = with("GroupNorm", &[("x", &[1, 4, 6]), ("gamma", &[6]), ("beta", &[6])]).attr("activation", 0i64);
    groups.attr("groups", 4i64).fails(Invalid, "6 channels don't form 4");
    with("FusedMatMul", &[("a", &[2, 3]), ("b", &[3, 2])]).attr("transBatchA", true).fails(Invalid, "at least 3");

    let tables = [("word_embedding", &[5, 4][..]), ("position_embedding", &[2, 4]), ("gamma", &[4]), ("beta", &[4])];
    let embed = |ids: &[i64]| {
        with("EmbedLayerNormalization", &tables).input("input_ids", Array::new(I32, &[1, ids.len()], ids.to_vec()))
    };
    embed(&[0, 5]).fails(Fault, "outside its embedding");
    embed(&[-1]).fails(Fault, "outside its embedding");
    embed(&[0, 1, 2]).fails(Invalid, "3 tokens");
}
