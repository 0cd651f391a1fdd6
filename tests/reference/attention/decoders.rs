//! Attention over a cache whose lengths are tensors.

use std::collections::HashMap;

use opkiln::DType::F32;
use opkiln::conformance::{Array, Case};

use super::rotary::rotated;
use super::{attend, bias_at, count, heads_in, index, reshaped, sample_of, scores};
use crate::llm::{dims, get, grid};
use crate::support::Read;

/// The new queries, keys and values by head, normalised and rotated. `position` takes a sample and a token.
fn new_heads(
    case: &Case,
    [batch, tokens]: [usize; 2],
    position: impl Fn(usize, usize) -> usize + Clone + Send + Sync + 'static,
) -> [Array; 3] {
    let (query, heads, kv_heads) = (case.input("query"), count(case, "num_heads"), count(case, "kv_num_heads"));
    let (key, width) = (case.optional("key"), *query.shape().last().unwrap());
    let size = width / if key.is_some() { heads } else { heads + 2 * kv_heads };
    let new = key.filter(|key| key.shape().len() == 3).map_or(tokens, |key| key.shape()[1]);
    let part = |port: &str, before: usize| match case.optional(port) {
        Some(own) => heads_in(&own, [batch, kv_heads, new, size], 0, size),
        None => heads_in(&query, [batch, kv_heads, new, size], before * size, size),
    };
    let prepared = |x: Array, name: &str| {
        let (dtype, gains) = (x.dtype(), case.optional(&format!("{name}_norm_weight")));
        let epsilon = case.float(&format!("{name}_norm_epsilon")).or(case.float("qk_norm_epsilon")).unwrap_or(1e-6);
        let mut x = grid(F32, dims(&x), move |at @ [b, h, t, c]| {
            let Some(gains) = &gains else { return get(&x, at) };
            let squares: f64 = (0..size).map(|c| get(&x, [b, h, t, c]).powi(2)).sum();
            get(&x, at) * gains.at(c).float() / (squares / size as f64 + epsilon).sqrt()
        });
        if case.flag("do_rotary", false) {
            let (first, position) = (case.int("rotary_offset").unwrap_or(0) as usize, position.clone());
            x = rotated(case, x, first, 1.0, move |b, t, _| position(b, t));
        }
        grid(dtype, dims(&x), move |at| get(&x, at))
    };
    let queries = heads_in(&query, [batch, heads, tokens, size], 0, size);
    [prepared(queries, "q"), prepared(part("key", heads), "k"), part("value", heads + kv_heads)]
}

/// Whether the query at `position` sees key `j` of `total`.
fn sight(case: &Case) -> impl Fn(usize, usize, usize) -> bool + use<> {
    let is_causal = case.flag("causal", case.flag("is_causal", true));
    let window = case.int("local_window_size").and_then(|window| usize::try_from(window).ok());
    move |position, j, total| {
        j < total && (j <= position || !is_causal) && window.is_none_or(|window| j + window > position.min(total - 1))
    }
}

/// Whether a head's layout lets the query at `position` see key `j`.
fn layouts(case: &Case) -> impl Fn(usize, usize, usize) -> bool + use<> {
    let given = case.optional("block_row_indices").zip(case.optional("block_col_indices"));
    let block = case.int("sparse_block_size").unwrap_or(1) as usize;
    move |head, position, j| {
        let Some((rows, columns)) = &given else { return true };
        let layout = head % rows.shape()[0];
        let [first, end] = [0, 1].map(|next| index(rows, layout * rows.shape()[1] + position / block + next));
        (first..end).any(|entry| index(columns, layout * columns.shape()[1] + entry) == j / block)
    }
}

/// GroupQueryAttention and SparseAttention.
pub fn cached(case: &Case) -> Vec<Array> {
    let [batch, tokens] = *case.input("query").shape().first_chunk().unwrap();
    let (is_sparse, longest) = (case.op == "SparseAttention", index(&case.input("total_sequence_length"), 0));
    let lengths = case.input(if is_sparse { "key_total_sequence_lengths" } else { "seqlens_k" });
    let total = move |b: usize| (lengths.at(b).int() + i128::from(!is_sparse)) as usize;
    let (counts, ids) = (case.optional("query_seqlens"), case.optional("position_ids"));
    let offset = {
        let (total, counts) = (total.clone(), counts.clone());
        move |b| total(b) - counts.as_ref().map_or(tokens.min(total(b)), |counts| index(counts, b))
    };
    let (first, is_prompt) = (offset.clone(), longest == tokens && counts.is_none());
    let [query, key, value] = new_heads(case, [batch, tokens], move |b, t| match &ids {
        Some(ids) if is_prompt => index(ids, 0) + t,
        Some(ids) => index(ids, b * tokens + t),
        None => first(b) + t,
    });
    let [keys, values] = [(key, "past_key"), (value, "past_value")].map(|(new, port)| {
        let (past, [_, heads, added, size]) = (case.optional(port), dims(&new));
        let capacity = past.as_ref().map_or(0, |past| dims(past)[2]).max(longest);
        let (total, offset, counts) = (total.clone(), offset.clone(), counts.clone());
        grid(new.dtype(), [batch, heads, capacity, size], move |at @ [b, h, t, c]| {
            let start = if added == 0 { total(b) } else { offset(b) };
            match t.checked_sub(start) {
                Some(t) if t < counts.as_ref().map_or(added, |counts| index(counts, b)) => get(&new, [b, h, t, c]),
                Some(_) if !is_sparse => 0.0,
                _ => get(past.as_ref().unwrap(), at),
            }
        })
    });
    let (sees, allows, bias) = (sight(case), layouts(case), case.optional("attention_bias"));
    let [y, before, after] = attend(case, [query, keys.clone(), values.clone()], move |at @ [b, h, i, j]| {
        (sees(offset(b) + i, j, total(b)) && allows(h, offset(b) + i, j)).then(|| bias_at(&bias, at))
    });
    let matrix = scores(if case.int("qk_output") == Some(1) { before } else { after }, longest, 0.0);
    [y, keys, values].into_iter().chain((!is_sparse).then_some(matrix)).collect()
}

/// Each token is a sample of its own here.
pub fn paged(case: &Case) -> Vec<Array> {
    let (starts, pasts) = (case.input("cumulative_sequence_length"), case.input("past_seqlens"));
    let (table, tokens) = (case.input("block_table"), case.input("query").shape()[0]);
    let (shape, pages) = (dims(&case.input("key_cache")), table.shape()[1]);
    // A token's sample, its position, and the sample's keys.
    let place = move |token: usize| {
        let (sample, start) = sample_of(&starts, token);
        let past = index(&pasts, sample);
        (sample, past + token - start, past + index(&starts, sample + 1) - start)
    };
    let slot = move |sample: usize, j: usize| index(&table, sample * pages + j / shape[1]) * shape[1] + j % shape[1];
    let written = |token: usize| match case.optional("slot_mapping") {
        Some(slots) => usize::try_from(slots.at(token).int()).ok(),
        None => Some(slot(place(token).0, place(token).1)),
    };
    let writers: HashMap<_, _> = (0..tokens).filter_map(|token| Some((written(token)?, token))).collect();
    let position = place.clone();
    let [query, key, value] = new_heads(case, [tokens, 1], move |token, _| position(token).1);
    let caches = [(key, "key_cache"), (value, "value_cache")].map(|(new, port)| {
        let (past, writers) = (case.input(port), writers.clone());
        grid(new.dtype(), shape, move |at @ [page, t, h, c]| {
            writers.get(&(page * shape[1] + t)).map_or_else(|| get(&past, at), |token| get(&new, [*token, h, 0, c]))
        })
    });
    let [keys, values] = caches.clone().map(|cache| {
        let (place, slot) = (place.clone(), slot.clone());
        grid(cache.dtype(), [tokens, shape[2], pages * shape[1], shape[3]], move |[token, h, j, c]| {
            get(&cache, [0, slot(place(token).0, j), h, c])
        })
    });
    let (sees, width) = (sight(case), dims(&query)[1] * shape[3]);
    let [y, ..] = attend(case, [query, keys, values], move |[token, _, _, j]| {
        let (_, position, total) = place(token);
        sees(position, j, total).then_some(0.0)
    });
    [reshaped(&y, &[tokens, width])].into_iter().chain(caches).collect()
}
