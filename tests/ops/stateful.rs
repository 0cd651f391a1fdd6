//! The `stateful` ops. scripts/random_models/nodes.py compares them with ONNX Runtime.

use opkiln::DType::{F32, I32};
use opkiln::ErrorKind::{Fault, Invalid, Unsupported};
use opkiln::conformance::Array;

use crate::harness::{Rng, Trial, around};

fn ints(values: &[i64]) -> Array {
    Array::new(I32, &[values.len()], values.iter().copied())
}

fn delta_net(rng: &mut Rng, starts: &[i64], [tokens, rows, columns]: [usize; 3]) -> Trial {
    let mut trial = Trial::new("GatedDeltaNet").attr("qk_l2_norm", true).input("cu_seqlens", ints(starts));
    for (port, shape) in [("query", [tokens, 1, rows]), ("key", [tokens, 1, rows]), ("value", [tokens, 2, columns])] {
        trial = trial.input(port, rng.array(F32, &shape));
    }
    let trial = trial.input("decay", rng.uniform(F32, &[tokens, 2], -0.5, 0.0));
    let trial = trial.input("beta", rng.uniform(F32, &[tokens, 2], 0.0, 1.0));
    let trial = trial.input("initial_state", rng.array(F32, &[starts.len() - 1, 2, columns, rows]));
    trial.want("final_state").tolerance(2e-5, 1e-4)
}

fn packed_conv(rng: &mut Rng, starts: &[i64], tokens: usize) -> Trial {
    let trial = Trial::new("VarlenCausalConvWithState").input("input", rng.array(F32, &[tokens, 3]));
    let trial = trial.input("weight", rng.array(F32, &[3, 1, 4])).input("cumulative_sequence_length", ints(starts));
    trial.input("initial_state", rng.array(F32, &[starts.len() - 1, 3, 3])).tolerance(2e-5, 1e-4)
}

#[test]
fn delta_nets_around_the_lanes_and_the_columns_of_a_workgroup() {
    let rng = &mut Rng::new(1);
    for (rows, columns) in around(&[64, 256]).zip(around(&[32, 8])) {
        let trial = delta_net(rng, &[0, 7, 15, 24], [24, rows, columns]).attr("state_update_capacity", 8);
        trial.input("capture_count", ints(&[8, 8, 8])).want("state_update").check();
    }
}

#[test]
fn a_call_with_no_token_keeps_the_state() {
    let rng = &mut Rng::new(2);
    delta_net(rng, &[0, 0, 0], [0, 4, 3]).check();
    packed_conv(rng, &[0, 0], 0).check();
    let conv = Trial::new("com.microsoft.CausalConvWithState").input("input", rng.array(F32, &[1, 2, 0]));
    let conv = conv.input("weight", rng.array(F32, &[2, 1, 3])).input("past_state", rng.array(F32, &[3, 1, 2, 2]));
    conv.attr("state_window", 3).check();
    let mut linear = Trial::new("com.microsoft.LinearAttention").attr("q_num_heads", 1).attr("kv_num_heads", 1);
    for port in ["query", "key", "value"] {
        linear = linear.input(port, rng.array(F32, &[1, 0, 2]));
    }
    let linear = linear.attr("update_rule", "linear").attr("state_window", 3);
    linear.input("past_state", rng.array(F32, &[3, 1, 1, 2, 2])).check();
}

#[test]
fn offsets_and_sizes_on_the_gpu_are_checked() {
    let rng = &mut Rng::new(3);
    for starts in [[0, 5, 4], [1, 2, 4], [0, 2, 3], [0, -1, 4]] {
        delta_net(rng, &starts, [4, 4, 3]).fails(Fault, "must rise");
        packed_conv(rng, &starts, 4).fails(Fault, "must rise");
    }
    let hashes = Trial::new("NGramHashMapping").attr("max_ngram_size", 2).attr("n_head_per_ngram", 2).attr("pad_id", 0);
    let hashes = hashes.input("input_ids", rng.array(I32, &[1, 3])).input("multipliers", ints(&[3, 5]));
    hashes.clone().input("vocab_sizes", ints(&[7, 0])).fails(Fault, "isn't positive");
    hashes.input("vocab_sizes", ints(&[7])).fails(Invalid, "vocab_sizes must have the shape [2]");
}

#[test]
fn bad_arguments_and_missing_options_are_named() {
    let rng = &mut Rng::new(4);
    let net = delta_net(rng, &[0, 4], [4, 4, 3]);
    net.clone().attr("update_rule", "gated").fails(Invalid, "beta must be given for the delta rules");
    net.clone().attr("gate_activation", "softplus").fails(Invalid, "needs a_log and dt_bias");
    net.attr("state_update_capacity", 2).fails(Invalid, "capture_count");
    delta_net(rng, &[0, 1], [1, 1025, 1]).fails(Unsupported, "at most 1,024");
    packed_conv(rng, &[0, 4], 4).attr("group_size", 3).fails(Unsupported, "change by token");

    let conv = |rng: &mut Rng, input: &[usize], weight: &[usize]| {
        let trial = Trial::new("com.microsoft.CausalConvWithState").input("input", rng.array(F32, input));
        trial.input("weight", rng.array(F32, weight))
    };
    conv(rng, &[1, 2, 5], &[2, 1, 3]).attr("channels_last", true).fails(Invalid, "must have [5, 1");
    conv(rng, &[1, 2, 5, 5], &[2, 1, 3, 3]).attr("ndim", 2).fails(Unsupported, "ndim 2");
    conv(rng, &[1, 2, 5], &[2, 1, 3]).attr("state_length", 4).fails(Unsupported, "state_length");
}
