//! Attention with a mask of padding, or of packed samples.

use opkiln::conformance::{Array, Case};

use super::{attend, bias_at, count, heads_in, index, reshaped, sample_of, scores};
use crate::llm::{by_head, dims, get, grid};
use crate::support::Read;

/// `input * weights + bias`, cut into queries, keys and values.
fn projection(case: &Case, [batch, tokens]: [usize; 2]) -> [Array; 3] {
    let (input, weights) = (case.input("input"), case.optional("weights").unwrap_or_else(|| case.input("weight")));
    let ([depth, columns], bias) = (*weights.shape().first_chunk().unwrap(), case.optional("bias"));
    let dtype = bias.as_ref().unwrap_or(&input).dtype();
    let [input_zero, weight_zero, input_scale, weight_scale] =
        ["input_zero_point", "weight_zero_point", "input_scale", "weight_scale"].map(|port| case.optional(port));
    let own = |x: &Option<Array>, column: usize, none: f64| x.as_ref().map_or(none, |x| x.at(column % x.len()).float());
    let left: Vec<_> = input.iter().map(|x| x.float() - own(&input_zero, 0, 0.0)).collect();
    let weight = |row, column| weights.at(row * columns + column).float() - own(&weight_zero, column, 0.0);
    let right: Vec<_> = (0..columns * depth).map(|at| weight(at % depth, at / depth)).collect();
    let projected = Array::from_fn(dtype, &[batch * tokens, columns], move |at| {
        let (row, column) = (at / columns, at % columns);
        let sum: f64 = left[row * depth..][..depth].iter().zip(&right[column * depth..]).map(|(a, b)| a * b).sum();
        sum * own(&input_scale, 0, 1.0) * own(&weight_scale, column, 1.0) + own(&bias, column, 0.0)
    });
    let (heads, widths) = (count(case, "num_heads"), case.ints("qkv_hidden_sizes"));
    let width = |part: usize| widths.as_ref().map_or(columns / 3, |widths| widths[part] as usize);
    [0, 1, 2].map(|part| {
        let size = width(part) / heads;
        heads_in(&projected, [batch, heads, tokens, size], part * width(0), size)
    })
}

/// Queries, keys and values by head, from any of their layouts, with the bias.
fn given_heads(case: &Case, [batch, tokens]: [usize; 2]) -> [Array; 3] {
    let (query, heads) = (case.input("query"), count(case, "num_heads"));
    let apart = |port: &str| match *case.input(port).shape() {
        [_, width] => heads_in(&case.input(port), [1, heads, tokens, width / heads], 0, width / heads),
        _ => by_head(case.input(port), Some(heads as i64)),
    };
    let parts = match (query.shape(), case.optional("key")) {
        (&[.., _, _, 3, size], None) => {
            [0, 1, 2].map(|part| heads_in(&query, [batch, heads, tokens, size], part * size, 3 * size))
        }
        (&[.., width], None) => {
            let size = width / 3 / heads;
            [0, 1, 2].map(|part| heads_in(&query, [batch, heads, tokens, size], part * width / 3, size))
        }
        (_, Some(both)) if let &[_, keys, _, _, size] = both.shape() => {
            let [key, value] = [0, 1].map(|part| heads_in(&both, [batch, heads, keys, size], part * size, 2 * size));
            [apart("query"), key, value]
        }
        _ => ["query", "key", "value"].map(apart),
    };
    let (is_crossed, width) =
        (case.optional("key").is_some_and(|key| key.shape().len() == 4), heads * dims(&parts[0])[3]);
    [0, 1, 2].map(|part| {
        let (x, bias) = (parts[part].clone(), case.optional("bias").filter(|_| part == 0 || !is_crossed));
        let size = dims(&x)[3];
        grid(x.dtype(), dims(&x), move |at @ [_, h, _, c]| {
            get(&x, at) + bias.as_ref().map_or(0.0, |bias| bias.at(part * width + h * size + c).float())
        })
    })
}

/// Y, the two caches and the scores.
fn masked(case: &Case, [query, key, value]: [Array; 3], pasts: [Option<Array>; 2]) -> Vec<Array> {
    let ([batch, heads, tokens, _], new) = (dims(&query), dims(&key)[2]);
    let held = pasts[0].as_ref().map_or(0, |past| dims(past)[2]);
    let shares = pasts[0].is_some() && case.flag("past_present_share_buffer", case.op == "MultiHeadAttention");
    let given = case.optional("past_sequence_length").filter(|_| shares).map(|length| index(&length, 0));
    let (past, capacity) = given.map_or((held, held + new), |past| (past, held));
    let caches = [(key, pasts[0].clone()), (value, pasts[1].clone())].map(|(own, before)| {
        grid(own.dtype(), [batch, heads, capacity, dims(&own)[3]], move |at @ [b, h, t, c]| match &before {
            Some(before) if t < past || t >= past + new => get(before, at),
            _ => get(&own, [b, h, t - past, c]),
        })
    });
    let [keys, values] = caches.clone().map(|cache| {
        let beams = case.optional("cache_indirection");
        grid(cache.dtype(), [batch, heads, past + new, dims(&cache)[3]], move |[b, h, t, c]| {
            let source = |beams: &Array| b - b % beams.shape()[1] + index(beams, b * beams.shape()[2] + t);
            get(&cache, [beams.as_ref().filter(|_| t < past).map_or(b, source), h, t, c])
        })
    });
    let (mask, bias) =
        (case.optional("key_padding_mask").or(case.optional("mask_index")), case.optional("attention_bias"));
    let (filter, is_causal) = (case.float("mask_filter_value").unwrap_or(-1e4), case.flag("unidirectional", false));
    let [y, matrix, _] = attend(case, [query, keys, values], move |at @ [b, _, i, j]| {
        let is_kept = mask.as_ref().is_none_or(|mask| match *mask.shape() {
            [length] => {
                (j as i128) < mask.at(b).int() && (length != 2 * batch || j as i128 >= mask.at(batch + b).int())
            }
            [_, keys] => mask.at(b * keys + j).int() > 0,
            _ => mask.at((b * tokens + i) * (past + new) + j).int() > 0,
        });
        (!is_causal || tokens == 1 || j <= past + i).then(|| bias_at(&bias, at) + if is_kept { 0.0 } else { filter })
    });
    [y].into_iter().chain(caches).chain([scores(matrix, past + new, f32::MIN.into())]).collect()
}

pub fn multi_head(case: &Case) -> Vec<Array> {
    let heads = given_heads(case, *case.input("query").shape().first_chunk().unwrap());
    masked(case, heads, ["past_key", "past_value"].map(|port| case.optional(port)))
}

pub fn projected(case: &Case) -> Vec<Array> {
    let half = |part: usize| {
        let past = case.optional("past")?;
        Some(Array::from_fn(past.dtype(), &past.clone().shape()[1..], move |at| past.at(part * past.len() / 2 + at)))
    };
    let outputs = masked(case, projection(case, *case.input("input").shape().first_chunk().unwrap()), [0, 1].map(half));
    let (y, length) = (outputs[0].clone(), outputs[1].len());
    let shape = [&[2], outputs[1].shape()].concat();
    vec![y.clone(), Array::from_fn(y.dtype(), &shape, move |at| outputs[1 + at / length].at(at % length))]
}

/// All tokens are one sample here, whose queries see the keys of their own.
pub fn packed(case: &Case) -> Array {
    let tokens = case.optional("input").unwrap_or_else(|| case.input("query")).shape()[0];
    let heads =
        if case.op == "PackedAttention" { projection(case, [1, tokens]) } else { given_heads(case, [1, tokens]) };
    let (starts, bias) = (case.input("cumulative_sequence_length"), case.optional("attention_bias"));
    let [y, ..] = attend(case, heads, move |[_, h, i, j]| {
        let (sample, start) = sample_of(&starts, i);
        (start..index(&starts, sample + 1)).contains(&j).then(|| bias_at(&bias, [sample, h, i - start, j - start]))
    });
    reshaped(&y, &y.shape()[1..])
}
