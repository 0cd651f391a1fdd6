//! The `stateful` ops. Those that ONNX has a form of are brought into that form.

mod delta_net;

use opkiln::conformance::{Array, Attribute, Case};

use super::attention::{reshaped, sample_of};
use super::sequence;
use super::support::{Read, map, unravel};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "com.microsoft.LinearAttention" => linear_attention(case),
        "LinearAttentionGate" => gates(case),
        "GatedDeltaNet" => delta_net::reference(case),
        "com.microsoft.CausalConvWithState" => causal_conv(case),
        "VarlenCausalConvWithState" => varlen_conv(case),
        "EngramGate" => engram_gate(case),
        "NGramHashMapping" => ngram_hashes(case),
        _ => return None,
    })
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// The outputs of ONNX's `op`, with these inputs, and these attributes before the case's.
fn standard(op: &str, case: &Case, inputs: &[(&str, Option<Array>)], attributes: &[(&str, usize)]) -> Vec<Array> {
    let mut plain = Case::new(op);
    plain.inputs = inputs.iter().filter_map(|(port, array)| Some((port.to_string(), array.clone()?))).collect();
    let own = attributes.iter().map(|(name, value)| (name.to_string(), Attribute::from(*value as i64)));
    plain.attrs = own.chain(case.attrs.clone()).collect();
    sequence::reference(&plain).unwrap()
}

/// `length` items of the first axis, from `first` on.
fn rows(x: &Array, first: usize, length: usize) -> Array {
    let (x, each) = (x.clone(), x.shape()[1..].iter().product::<usize>());
    Array::from_fn(x.dtype(), &[&[length], &x.shape()[1..]].concat(), move |at| x.at(first * each + at))
}

/// `[batch, a, b…]` as `[batch, b, a]`.
fn transposed(x: &Array) -> Array {
    let (x, a, b) = (x.clone(), x.shape()[1], x.shape()[2..].iter().product::<usize>());
    Array::from_fn(x.dtype(), &[x.shape()[0], b, a], move |at| x.at(at - at % (a * b) + at % a * b + at / a % b))
}

fn newest_past(case: &Case) -> Option<Array> {
    let (past, window) = (case.optional("past_state")?, case.int("state_window").unwrap_or(0) as usize);
    Some(if window == 0 { past } else { reshaped(&rows(&past, window - 1, 1), &past.shape()[1..]) })
}

/// The states that a `state_window` holds. `after` gives the state after so many tokens.
fn window_of(case: &Case, tokens: usize, after: impl Fn(usize) -> Array) -> Array {
    let (last, window) = (after(tokens), case.int("state_window").unwrap_or(0) as usize);
    let slot = |back: usize| (back < tokens.max(1)).then(|| after(tokens - back));
    let (slots, each): (Vec<_>, _) = ((0..window).rev().map(slot).collect(), last.len());
    let element = move |at: usize| slots[at / each].as_ref().map_or(0.0, |state| state.at(at % each).float());
    if window == 0 { last } else { Array::from_fn(last.dtype(), &[&[window], last.shape()].concat(), element) }
}

fn linear_attention(case: &Case) -> Vec<Array> {
    let [query_heads, value_heads] = ["q_num_heads", "kv_num_heads"].map(|name| case.int(name).unwrap() as usize);
    let [batch, tokens, width] = *case.input("query").shape().first_chunk().unwrap();
    let (size, rule) = (width / query_heads, case.text("update_rule").unwrap_or("gated_delta"));
    let heads = [("kv_num_heads", case.input("key").shape()[2] / size), ("v_num_heads", value_heads)];
    let run = |count: usize| {
        let start = |port: &'static str, is_used: bool| {
            let cut = |x: Array| {
                let width = x.shape()[2];
                let source = move |at: usize| at / (count * width) * tokens * width + at % (count * width);
                Array::from_fn(x.dtype(), &[batch, count, width], move |at| x.at(source(at)))
            };
            (port, case.optional(port).filter(|_| is_used).map(cut))
        };
        let [query, key, value] = ["query", "key", "value"].map(|port| start(port, true));
        let (decay, beta) = (start("decay", rule.contains("gated")), start("beta", rule.contains("delta")));
        standard("LinearAttention", case, &[query, key, value, decay, beta, ("past_state", newest_past(case))], &heads)
    };
    vec![run(tokens).remove(0), window_of(case, tokens, |count| run(count).remove(1))]
}

fn gates(case: &Case) -> Vec<Array> {
    let [a, bias, scale] = ["a", "dt_bias", "decay_scale"].map(|port| case.input(port));
    let (dtype, b) = (a.dtype(), case.optional("b").unwrap_or(a.clone()));
    let decay = Array::from_fn(dtype, a.clone().shape(), move |at| {
        scale.at(at % scale.len()).float() * softplus(a.at(at).float() + bias.at(at % bias.len()).float())
    });
    vec![decay, map(b, dtype, |b| sigmoid(b.float()))]
}

fn convolved(case: &Case, input: Array, past: Option<Array>) -> Vec<Array> {
    let [weight, bias] = ["weight", "bias"].map(|port| (port, case.optional(port)));
    standard("CausalConvWithState", case, &[("input", Some(input)), weight, bias, ("past_state", past)], &[])
}

fn causal_conv(case: &Case) -> Vec<Array> {
    let (given, is_last) = (case.input("input"), case.flag("channels_last", false));
    let state_is_last = case.int("state_channels_last").filter(|order| *order >= 0).map_or(is_last, |order| order == 1);
    let input = if is_last { transposed(&given) } else { given.clone() };
    let past = newest_past(case).map(|past| if state_is_last { transposed(&past) } else { past });
    let [batch, channels, tokens] = *input.shape().first_chunk().unwrap();
    let after = |count: usize| {
        let input = input.clone();
        let start = Array::from_fn(input.dtype(), &[batch, channels, count], move |at| {
            input.at(at / count * tokens + at % count)
        });
        let state = convolved(case, start, past.clone()).remove(1);
        let axes = if is_last { &given.shape()[2..] } else { &[channels] };
        if state_is_last { reshaped(&transposed(&state), &[&[batch, state.shape()[2]], axes].concat()) } else { state }
    };
    let output = convolved(case, input.clone(), past.clone()).remove(0);
    vec![if is_last { reshaped(&transposed(&output), given.shape()) } else { output }, window_of(case, tokens, after)]
}

fn varlen_conv(case: &Case) -> Vec<Array> {
    let [input, starts, past] = ["input", "cumulative_sequence_length", "initial_state"].map(|port| case.input(port));
    let ([batch, channels, history], dtype) = (*past.shape().first_chunk().unwrap(), input.dtype());
    let start = |sample: usize| starts.at(sample).int() as usize;
    let samples: Vec<_> =
        (0..batch).map(|sample| rows(&input, start(sample), start(sample + 1) - start(sample))).collect();
    let alone = |(sample, own): (usize, &Array)| {
        convolved(case, transposed(&reshaped(own, &[1, own.shape()[0], channels])), Some(rows(&past, sample, 1)))
    };
    let results: Vec<_> = samples.iter().enumerate().map(alone).collect();
    let (states, each) = (results.clone(), channels * history);
    let output = Array::from_fn(dtype, input.shape(), move |at| {
        let (sample, start) = sample_of(&starts, at / channels);
        let own = &results[sample][0];
        own.at(at % channels * own.shape()[2] + at / channels - start)
    });
    let shape = [batch, case.int("state_update_capacity").unwrap_or(0) as usize, channels];
    let counts = case.optional("capture_count");
    let captured = Array::from_fn(dtype, &shape, move |at| {
        let [sample, token, channel] = unravel(at, &shape)[..] else { unreachable!() };
        let is_kept = token < samples[sample].shape()[0] && (token as i128) < counts.as_ref().unwrap().at(sample).int();
        if is_kept { samples[sample].at(token * channels + channel).float() } else { 0.0 }
    });
    vec![output, Array::from_fn(dtype, past.shape(), move |at| states[at / each][1].at(at % each)), captured]
}

fn engram_gate(case: &Case) -> Vec<Array> {
    let (case, key) = (case.clone(), case.input("key"));
    let ([_, _, connections, size], epsilon) =
        (*key.shape().first_chunk().unwrap(), case.float("epsilon").unwrap_or(1e-5));
    let results = move |row: usize| {
        let line = |port: &str, row: usize| -> Vec<f64> {
            case.optional(port).map_or(vec![1.0; size], |x| (0..size).map(|c| x.at(row * size + c).float()).collect())
        };
        let norm = |x: &[f64], gains: &str| -> Vec<f64> {
            let root = (x.iter().map(|x| x * x).sum::<f64>() / size as f64 + epsilon).sqrt();
            x.iter().zip(line(gains, row % connections)).map(|(x, gain)| x / root * gain).collect()
        };
        let (key, query) = (norm(&line("key", row), "key_norm_scale"), norm(&line("query", row), "query_norm_scale"));
        let dot = key.iter().zip(query).map(|(k, q)| k * q).sum::<f64>() / (size as f64).sqrt();
        let gate = sigmoid(if dot == 0.0 { 0.0 } else { dot.abs().max(1e-6).sqrt().copysign(dot) });
        let gated: Vec<_> = line("value", row / connections).iter().map(|value| gate * value).collect();
        [gated.clone(), norm(&gated, "conv_norm_scale")]
    };
    let output = |which: usize| {
        let results = results.clone();
        Array::from_fn(key.dtype(), key.shape(), move |at| results(at / size)[which][at % size])
    };
    vec![output(0), output(1)]
}

fn ngram_hashes(case: &Case) -> Vec<Array> {
    let [ids, multipliers, sizes] = ["input_ids", "multipliers", "vocab_sizes"].map(|port| case.input(port));
    let [past, offsets, eos, segments] =
        ["past_ids", "head_offsets", "eos_token_id", "segment_ids"].map(|port| case.optional(port));
    let ([batch, tokens], dtype) = (*ids.shape().first_chunk().unwrap(), ids.dtype());
    let (history, each) =
        (case.int("max_ngram_size").unwrap() as usize - 1, case.int("n_head_per_ngram").unwrap() as usize);
    let resets = eos.is_some() && case.flag("reset_on_eos", false);
    let padding = eos.map_or(case.int("pad_id").unwrap().into(), |eos| eos.at(0).int());
    let joined = move |b: usize, at: usize| match at.checked_sub(history) {
        Some(t) => ids.at(b * tokens + t).int(),
        None => past.as_ref().map_or(padding, |past| past.at(b * history + at).int()),
    };
    let (kept, shape) = (joined.clone(), [batch, tokens, history * each]);
    let hashes = Array::from_fn(dtype, &shape, move |at| {
        let [b, t, head] = unravel(at, &shape)[..] else { unreachable!() };
        let segment = |back: usize| segments.as_ref().map(|own| own.at(b * tokens + t.saturating_sub(back)).int());
        let cuts =
            |back: usize| (resets && joined(b, history + t - back) == padding) || segment(back) != segment(back - 1);
        let id = |back: usize| if (1..=back).any(cuts) { padding } else { joined(b, history + t - back) };
        let mixed = (0..head / each + 2).fold(0, |mixed, back| mixed ^ (id(back) * multipliers.at(back).int()));
        let wrapped = opkiln::conformance::Number::from(mixed).to(dtype).int();
        wrapped.rem_euclid(sizes.at(head).int()) + offsets.as_ref().map_or(0, |offsets| offsets.at(head).int())
    });
    vec![hashes, Array::from_fn(dtype, &[batch, history], move |at| kept(at / history, tokens + at % history))]
}
