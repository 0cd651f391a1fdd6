//! LinearAttention.

use opkiln::DType::{self, F16, F32};
use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::conformance::Array;

use crate::harness::{FLOATS, Rng, Trial, around};

/// Keys are shorter than 1, which keeps the delta rule stable.
fn attention(rng: &mut Rng, dtype: DType, heads: [usize; 3], [batch, tokens, rows, columns]: [usize; 4]) -> Trial {
    let bound = (rows as f64).sqrt().recip();
    let trial = Trial::new("LinearAttention").input("query", rng.array(dtype, &[batch, tokens, heads[0] * rows]));
    let trial = trial.input("key", rng.uniform(dtype, &[batch, tokens, heads[1] * rows], -bound, bound));
    let trial = trial.input("value", rng.array(dtype, &[batch, tokens, heads[2] * columns]));
    let trial = trial.attr("q_num_heads", heads[0] as i64).attr("kv_num_heads", heads[1] as i64);
    let trial = if heads[2] == heads[1] { trial } else { trial.attr("v_num_heads", heads[2] as i64) };
    trial.tolerance(2e-5, if dtype == F16 { 1e-3 } else { 1e-5 })
}

/// With a random rule, kinds of decay and beta, and past.
fn any(rng: &mut Rng, dtype: DType, heads: [usize; 3], dims: [usize; 4]) -> Trial {
    let (mut trial, [batch, tokens, rows, columns]) = (attention(rng, dtype, heads, dims), dims);
    let rule = rng.pick(&["linear", "gated", "delta", "gated_delta"]);
    if rule.contains("gated") {
        let width = heads[2] * rng.pick(&[1, rows]);
        trial = trial.input("decay", rng.uniform(dtype, &[batch, tokens, width], -0.5, 0.0));
    }
    if rule.contains("delta") {
        let width = rng.pick(&[1, heads[2]]);
        trial = trial.input("beta", rng.uniform(dtype, &[batch, tokens, width], 0.0, 1.0));
    }
    if rng.flip() {
        let state = rng.pick(&[dtype, F32]);
        trial = trial.input("past_state", rng.array(state, &[batch, heads[2], rows, columns]));
    }
    trial.attr("update_rule", rule)
}

#[test]
fn any_rule_heads_and_state() {
    let mut rng = Rng::new(1);
    for round in 0..72 {
        let heads = rng.pick(&[[1, 1, 1], [2, 2, 2], [6, 2, 2], [3, 1, 1], [2, 2, 6], [1, 1, 2]]);
        let dims = [rng.pick(&[0, 1, 1, 2, 2]), rng.pick(&[0, 1, 2, 7, 8, 9, 17]), 1 + rng.below(18), 1 + rng.below(5)];
        let trial = any(&mut rng, FLOATS[round % 2], heads, dims).attr("scale", rng.pick(&[0.0, 0.25, -1.0]));
        if rng.flip() { trial.want("states") } else { trial }.check();
    }
}

#[test]
fn sizes_around_the_lanes_and_the_columns_of_a_workgroup() {
    let mut rng = Rng::new(2);
    let sizes = around(&[64, 128, 256]).zip(around(&[32, 16, 8])).chain([(512, 5), (1023, 2), (1024, 3)]);
    for (rows, columns) in sizes {
        for tokens in [1, 9] {
            any(&mut rng, F32, [2, 2, 2], [1, tokens, rows, columns]).check();
        }
    }
}

#[test]
fn a_decay_of_minus_infinity_forgets_the_state() {
    let decay = Array::new(F32, &[1, 3, 1], [0.0, f64::NEG_INFINITY, -1.0]);
    let trial = attention(&mut Rng::new(3), F32, [1; 3], [1, 3, 4, 2]);
    trial.attr("update_rule", "gated").input("decay", decay).want("states").check();
}

#[test]
fn bad_arguments_are_named() {
    let mut rng = Rng::new(4);
    let mut call = |heads, rows, rule: &str| attention(&mut rng, F32, heads, [1, 3, rows, 2]).attr("update_rule", rule);
    let noise = |shape: &[usize]| Array::random(F32, shape, 1);
    call([3, 2, 2], 4, "linear").fails(Invalid, "the 3 query heads must be a positive multiple of the 2");
    call([2, 2, 3], 4, "linear").fails(Invalid, "the 3 value heads must be a multiple");
    call([4, 2, 4], 4, "linear").fails(Invalid, "v_num_heads needs as many query heads");
    call([1; 3], 4, "linear").attr("v_num_heads", -1).fails(Invalid, "can't be negative");
    call([1; 3], 1025, "linear").fails(Unsupported, "at most 1,024");
    call([1; 3], 4, "gated").fails(Invalid, "decay must be given");
    call([1; 3], 4, "linear").input("beta", noise(&[1, 3, 1])).fails(Invalid, "beta must be given");
    call([1; 3], 4, "gated").input("decay", noise(&[1, 3, 2])).fails(Invalid, "[1, 3, 1] or [1, 3, 4]");
    call([1; 3], 4, "delta").input("beta", noise(&[1, 3, 2])).fails(Invalid, "beta has shape [1, 3, 2]");
    call([1; 3], 4, "linear").input("past_state", noise(&[1, 1, 2, 4])).fails(Invalid, "must have [1, 1, 4, 2]");
}
