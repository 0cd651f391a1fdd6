//! The `attention` ops. Each finds its queries, keys, values and bias, and leaves the rest to ONNX's Attention.

mod decoders;
mod encoders;
mod rotary;

use opkiln::DType::F32;
use opkiln::conformance::{Array, Case};

use super::llm::{self, dims, get, grid, in_rank};
use super::support::Read;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "GroupQueryAttention" | "SparseAttention" => decoders::cached(case),
        "PagedAttention" => decoders::paged(case),
        "MultiHeadAttention" | "DecoderMaskedMultiHeadAttention" => encoders::multi_head(case),
        "com.microsoft.Attention" | "QAttention" => encoders::projected(case),
        "PackedAttention" | "PackedMultiHeadAttention" => vec![encoders::packed(case)],
        "com.microsoft.RotaryEmbedding" | "MRotaryEmbedding" => vec![rotary::positioned(case)],
        "GemmaRotaryEmbedding" => rotary::gemma(case),
        _ => return None,
    })
}

fn count(case: &Case, attribute: &str) -> usize {
    case.int(attribute).unwrap() as usize
}

fn index(array: &Array, at: usize) -> usize {
    array.at(at).int() as usize
}

/// The sample that a packed token belongs to, and where that starts.
pub fn sample_of(starts: &Array, token: usize) -> (usize, usize) {
    let sample = (0..).find(|sample| index(starts, sample + 1) > token).unwrap();
    (sample, index(starts, sample))
}

/// The heads that start at column `first` of each token of `x`, `step` apart. They are `[batch, heads, tokens, size]`.
fn heads_in(x: &Array, shape: [usize; 4], first: usize, step: usize) -> Array {
    let (x, width) = (x.clone(), x.len() / (shape[0] * shape[2]).max(1));
    grid(x.dtype(), shape, move |[b, h, t, c]| x.at((b * shape[2] + t) * width + first + h * step + c).float())
}

/// A bias on the scores, whose first two axes broadcast.
fn bias_at(bias: &Option<Array>, [b, h, i, j]: [usize; 4]) -> f64 {
    bias.as_ref().map_or(0.0, |bias| get(bias, [b % dims(bias)[0], h % dims(bias)[1], i, j]))
}

/// Y by token, and the scores before and after the softmax. `bias` is `None` for a key that a query doesn't see.
fn attend(
    case: &Case,
    [query, key, value]: [Array; 3],
    bias: impl Fn([usize; 4]) -> Option<f64> + Send + Sync + 'static,
) -> [Array; 3] {
    let ([batch, heads, queries, _], keys) = (dims(&query), dims(&key)[2]);
    // A sink is one more key, of zeros.
    let with_sink = |x: Array| {
        let [batch, heads, _, size] = dims(&x);
        grid(x.dtype(), [batch, heads, keys + 1, size], move |at| if at[2] < keys { get(&x, at) } else { 0.0 })
    };
    let (sinks, is_smooth) = (case.optional("head_sink"), case.int("smooth_softmax") == Some(1));
    let mask = grid(F32, [batch, heads, queries, keys + 1], move |at| {
        let sink = || sinks.as_ref().map(|sinks| sinks.at(at[1]).float()).or(is_smooth.then_some(0.0));
        if at[3] < keys { bias(at) } else { sink() }.unwrap_or(f64::NEG_INFINITY)
    });
    let mut plain = Case::new("Attention");
    let ports = [("query", query), ("key", with_sink(key)), ("value", with_sink(value)), ("attn_mask", mask)];
    plain.inputs = ports.map(|(port, array)| (port.to_owned(), array)).into();
    for name in ["scale", "softcap"] {
        plain.attrs.extend(case.float(name).filter(|value| *value != 0.0).map(|value| (name.into(), value.into())));
    }
    let [[y, before], [_, after]] = [2, 3].map(|mode| {
        let mut plain = plain.clone();
        plain.attrs.push(("qk_matmul_output_mode".into(), i64::from(mode).into()));
        let outputs = llm::reference(&plain).unwrap();
        [outputs[0].clone(), outputs[3].clone()]
    });
    [in_rank(y, 3), before, after]
}

/// The first `keys` columns of a score matrix, with `hidden` for minus infinity.
fn scores(matrix: Array, keys: usize, hidden: f64) -> Array {
    let [batch, heads, queries, _] = dims(&matrix);
    grid(matrix.dtype(), [batch, heads, queries, keys], move |at| {
        Some(get(&matrix, at)).filter(|score| *score != f64::NEG_INFINITY).unwrap_or(hidden)
    })
}

pub fn reshaped(x: &Array, shape: &[usize]) -> Array {
    let x = x.clone();
    Array::from_fn(x.dtype(), shape, move |index| x.at(index))
}
