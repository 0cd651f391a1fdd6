//! The `attention` ops. scripts/random_models/nodes.py compares them with ONNX Runtime.

use opkiln::DType::{self, F16, F32, I32, I64};
use opkiln::ErrorKind::{Fault, Invalid, Unsupported};
use opkiln::conformance::Array;

use crate::harness::{Rng, Trial, around, on_matrices};

fn ints(values: &[i64]) -> Array {
    Array::new(I32, &[values.len()], values.iter().copied())
}

fn close(trial: Trial, dtype: DType) -> Trial {
    if dtype == F16 { trial.tolerance(2e-3, 2e-3) } else { trial.tolerance(2e-5, 1e-4) }
}

/// Six query heads and two KV heads of 16, for samples that have `lengths` tokens after the call.
fn group_query(rng: &mut Rng, dtype: DType, [tokens, capacity]: [usize; 2], lengths: &[i64]) -> Trial {
    let (batch, last) = (lengths.len(), lengths.iter().map(|length| length - 1).collect::<Vec<_>>());
    let mut trial = Trial::new("GroupQueryAttention").attr("num_heads", 6).attr("kv_num_heads", 2);
    for port in ["past_key", "past_value"] {
        trial = trial.input(port, rng.array(dtype, &[batch, 2, capacity, 16]));
    }
    let trial = trial.input("query", rng.array(dtype, &[batch, tokens, 160])).input("seqlens_k", ints(&last));
    close(trial.input("total_sequence_length", Array::new(I32, &[], [capacity as i64])), dtype)
}

fn rotated(mut trial: Trial, rng: &mut Rng, dtype: DType, positions: usize) -> Trial {
    for port in ["cos_cache", "sin_cache"] {
        trial = trial.input(port, rng.uniform(dtype, &[positions, 8], -0.7, 0.7));
    }
    trial.attr("do_rotary", true)
}

#[test]
fn windows_and_sinks_around_every_tile() {
    let (mut rng, on_matrices) = (Rng::new(1), on_matrices("GroupQueryAttention", "cooperative"));
    for (round, (tokens, keys)) in [1, 5, 6, 21, 22, 43].into_iter().zip(around(&[640, 64])).enumerate() {
        for dtype in [F32, F16] {
            let lengths: Vec<_> = (0..if tokens > 6 { 16 } else { 1 }).map(|i| (keys - 4 * i) as i64).collect();
            let mut trial = group_query(&mut rng, dtype, [tokens, keys + round % 2], &lengths).want("present_key");
            trial = rotated(trial, &mut rng, dtype, keys).input("head_sink", rng.uniform(dtype, &[6], -3.0, 12.0));
            let [variant, _] = trial.attr("local_window_size", [-1, 33, 2][round % 3]).check();
            assert!(dtype == F32 || tokens <= 6 || on_matrices.is_none() || variant == on_matrices);
        }
    }
}

#[test]
fn empty_batches_and_calls_with_no_token() {
    let mut rng = Rng::new(2);
    for (tokens, lengths) in [(0, &[3, 0][..]), (2, &[])] {
        let trial = group_query(&mut rng, F32, [tokens, 4], lengths).want("present_key").want("present_value");
        rotated(trial, &mut rng, F32, 4).check();
    }
    let crossed = Trial::new("MultiHeadAttention").attr("num_heads", 2).input("query", rng.array(F32, &[1, 2, 8]));
    crossed.input("key", rng.array(F32, &[1, 0, 8])).input("value", rng.array(F32, &[1, 0, 8])).check();
}

/// Two new tokens of one sample, in a cache of three pages of two.
fn paged(rng: &mut Rng, starts: &[i64], past: i64, pages: [i64; 2]) -> Trial {
    let mut trial = Trial::new("PagedAttention").attr("num_heads", 1).attr("kv_num_heads", 1);
    for port in ["key_cache", "value_cache"] {
        trial = trial.input(port, rng.array(F32, &[3, 2, 1, 4]));
    }
    let trial = trial.input("query", rng.array(F32, &[2, 12])).input("cumulative_sequence_length", ints(starts));
    close(trial.input("past_seqlens", ints(&[past])).input("block_table", Array::new(I32, &[1, 2], pages)), F32)
}

#[test]
fn lengths_and_indices_on_the_gpu_are_checked() {
    let rng = &mut Rng::new(5);
    for length in [0, -1, 5, i64::from(i32::MAX)] {
        group_query(rng, F32, [1, 4], &[2, length]).fails(Fault, "seqlens_k");
    }
    group_query(rng, F32, [2, 4], &[3]).input("query_seqlens", ints(&[3])).fails(Fault, "query_seqlens");
    rotated(group_query(rng, F32, [1, 4], &[4]), rng, F32, 3).fails(Fault, "outside cos_cache");

    paged(rng, &[0, 2], 2, [-1, 2]).attr("local_window_size", 1).check();
    for (starts, past, pages) in [([0, 2], 2, [-1, 2]), ([0, 2], 1, [0, 3]), ([0, 2], 3, [0, 1]), ([0, 1], 0, [0, 1])] {
        paged(rng, &starts, past, pages).fails(Fault, "outside the cache");
    }
    paged(rng, &[0, 2], 0, [0, 1]).input("slot_mapping", ints(&[0, 6])).fails(Fault, "a slot");

    for starts in [[0, 3, 2], [1, 2, 4], [0, 4, 4], [0, -1, 4]] {
        let trial = Trial::new("PackedMultiHeadAttention").attr("num_heads", 1);
        let trial = trial.input("query", rng.array(F32, &[4, 1, 3, 4])).input("token_offset", rng.array(I32, &[2, 3]));
        trial.input("cumulative_sequence_length", ints(&starts)).fails(Fault, "must rise");
    }
    let mut beams = Trial::new("MultiHeadAttention").attr("num_heads", 1).input("query", rng.array(F32, &[2, 1, 12]));
    for port in ["past_key", "past_value"] {
        beams = beams.input(port, rng.array(F32, &[2, 1, 2, 4]));
    }
    let beams = beams.ints("past_sequence_length", &[1]);
    beams.input("cache_indirection", Array::new(I32, &[1, 2, 2], [0, 9, 2, 9])).fails(Fault, "names no beam");

    for (op, ids) in [("com.microsoft.RotaryEmbedding", &[1][..]), ("MRotaryEmbedding", &[3, 1, 2])] {
        let mut trial = Trial::new(op).input("x", rng.array(F32, &[1, 1, 2, 2]));
        for port in ["cos_cache", "sin_cache"] {
            trial = trial.input(port, rng.array(F32, &[3, 1]));
        }
        let trial = if ids.len() == 3 { trial.attr("mrope_section", vec![0, 1, 0]) } else { trial };
        for position in [-1, 3, 1_i64 << 32] {
            let ids = Array::from_fn(I64, ids, move |_| position);
            trial.clone().input("position_ids", ids).fails(Fault, "outside the caches");
        }
    }
}

#[test]
fn bad_arguments_and_missing_options_are_named() {
    let rng = &mut Rng::new(6);
    let step = group_query(rng, F32, [1, 4], &[2]);
    step.clone().attr("do_rotary", true).fails(Invalid, "needs cos_cache");
    step.clone().attr("local_window_size", 0).fails(Invalid, "local_window_size is 0");
    step.clone().input("head_sink", rng.array(F32, &[2])).fails(Invalid, "head_sink");
    step.clone().input("attention_bias", rng.array(F32, &[1, 2, 1, 4])).fails(Invalid, "attention_bias");
    step.clone().attr("sliding_window_cache", true).fails(Unsupported, "sliding_window_cache");
    step.attr("k_quant_type", "PER_TENSOR").fails(Unsupported, "quantised cache");
    group_query(rng, F32, [5, 4], &[4]).fails(Invalid, "less than the 5 new tokens");
    paged(rng, &[0, 2], 0, [0, 1]).attr("kv_cache_layout", "LATENT").fails(Unsupported, "LATENT");

    let projected =
        Trial::new("com.microsoft.Attention").attr("num_heads", 2).input("input", rng.array(F32, &[1, 3, 4]));
    projected.clone().input("weights", rng.array(F32, &[5, 12])).fails(Invalid, "4 columns");
    projected.clone().input("weights", rng.array(F32, &[4, 9])).fails(Invalid, "multiples of the 2 heads");
    let projected = projected.input("weights", rng.array(F32, &[4, 12]));
    projected.clone().input("mask_index", ints(&[1, 2, 3])).fails(Invalid, "the mask has shape [3]");
    projected.clone().input("mask_index", rng.array(I32, &[1, 1, 3, 3])).fails(Unsupported, "rank 4");
    projected.attr("do_rotary", true).fails(Unsupported, "do_rotary");

    let crossed = Trial::new("MultiHeadAttention").attr("num_heads", 2).input("query", rng.array(F32, &[1, 2, 8]));
    let crossed = crossed.input("key", rng.array(F32, &[1, 3, 8]));
    crossed.clone().fails(Invalid, "none of the layouts");
    crossed.clone().input("value", rng.array(F32, &[1, 4, 8])).fails(Invalid, "value has shape [1, 4, 8]");
    crossed
        .input("value", rng.array(F32, &[1, 3, 8]))
        .attr("unidirectional", true)
        .fails(Unsupported, "unidirectional");
}
