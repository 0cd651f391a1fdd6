//! The `llm` ops.

use std::sync::{Arc, OnceLock};

use opkiln::DType;
use opkiln::conformance::{Array, Case};

use super::support::{Read, ravel};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "Attention" => attention(case),
        "RotaryEmbedding" => vec![rotary_embedding(case)],
        "MatMulNBits" => vec![mat_mul_n_bits(case)],
        _ => return None,
    })
}

/// The array of rank 4 whose elements are `element` of their coordinates.
pub fn grid(dtype: DType, shape: [usize; 4], element: impl Fn([usize; 4]) -> f64 + Send + Sync + 'static) -> Array {
    let [_, heads, tokens, size] = shape;
    Array::from_fn(dtype, &shape, move |i| {
        element([i / size / tokens / heads, i / size / tokens % heads, i / size % tokens, i % size])
    })
}

pub fn dims(array: &Array) -> [usize; 4] {
    array.shape().try_into().unwrap()
}

pub fn get(array: &Array, [batch, head, token, column]: [usize; 4]) -> f64 {
    let shape = array.shape();
    array.at(((batch * shape[1] + head) * shape[2] + token) * shape[3] + column).float()
}

/// `array` as `[batch, heads, tokens, size]`.
pub fn by_head(array: Array, heads: Option<i64>) -> Array {
    let &[batch, tokens, hidden] = array.shape() else { return array };
    let heads = heads.unwrap() as usize;
    let size = hidden / heads;
    grid(array.dtype(), [batch, heads, tokens, size], move |[b, h, t, c]| {
        array.at((b * tokens + t) * hidden + h * size + c).float()
    })
}

/// `array`, back in the layout of an input of this rank.
pub fn in_rank(array: Array, rank: usize) -> Array {
    let [batch, heads, tokens, size] = dims(&array);
    if rank == 4 {
        return array;
    }
    Array::from_fn(array.dtype(), &[batch, tokens, heads * size], move |i| {
        get(&array, [i / size / heads / tokens, i / size % heads, i / size / heads % tokens, i % size])
    })
}

pub fn joined(past: Option<Array>, new: Array) -> Array {
    let Some(past) = past else { return new };
    let ([batch, heads, tokens, size], before) = (dims(&new), dims(&past)[2]);
    grid(new.dtype(), [batch, heads, before + tokens, size], move |[b, h, t, c]| {
        if t < before { get(&past, [b, h, t, c]) } else { get(&new, [b, h, t - before, c]) }
    })
}

/// Lists of numbers that are computed when they are first needed, since many outputs share each.
struct Memo(Vec<OnceLock<Vec<f64>>>);

impl Memo {
    fn new(count: usize) -> Self {
        Self(vec![OnceLock::new(); count])
    }

    fn get(&self, index: usize, compute: impl FnOnce() -> Vec<f64>) -> &[f64] {
        self.0[index].get_or_init(compute)
    }
}

/// An array of rank 4, read a token at a time.
struct Tokens {
    array: Array,
    known: Memo,
}

impl Tokens {
    fn new(array: &Array) -> Self {
        Self { array: array.clone(), known: Memo::new(dims(array)[..3].iter().product()) }
    }

    fn get(&self, [b, h, t]: Row) -> &[f64] {
        let [_, heads, tokens, size] = dims(&self.array);
        let index = (b * heads + h) * tokens + t;
        self.known.get(index, || (0..size).map(|c| self.array.at(index * size + c).float()).collect())
    }
}

/// A sample, a head and a token.
type Row = [usize; 3];

struct Scores {
    query: Tokens,
    key: Tokens,
    mask: Option<Array>,
    lengths: Option<Array>,
    past: i64,
    scale: f64,
    softcap: f64,
    causal: bool,
    window: [i64; 2],
    softmaxes: Memo,
}

impl Scores {
    fn kv_head(&self, head: usize) -> usize {
        head / (dims(&self.query.array)[1] / dims(&self.key.array)[1])
    }

    fn raw(&self, [b, h, i]: Row, j: usize) -> f64 {
        let (query, key) = (self.query.get([b, h, i]), self.key.get([b, self.kv_head(h), j]));
        self.scale * query.iter().zip(key).map(|(q, k)| q * k).sum::<f64>()
    }

    fn capped(&self, row: Row, j: usize) -> f64 {
        let raw = self.raw(row, j);
        if self.softcap > 0.0 { self.softcap * (raw / self.softcap).tanh() } else { raw }
    }

    /// What is added to a score, unless the key is hidden.
    fn bias(&self, [b, h, i]: Row, j: usize) -> Option<f64> {
        let length = self.lengths.as_ref().map(|lengths| lengths.at(b).int() as i64);
        let ahead = j as i64 - i as i64 - length.map_or(self.past, |length| length - dims(&self.query.array)[2] as i64);
        let [left, right] = self.window;
        if length.is_some_and(|length| j as i64 >= length)
            || (self.causal && ahead > 0)
            || (left >= 0 && -ahead > left)
            || (right >= 0 && ahead > right)
        {
            return None;
        }
        let Some(mask) = &self.mask else { return Some(0.0) };
        let shape = mask.shape();
        if j >= shape[shape.len() - 1] {
            return None;
        }
        let own: Vec<usize> = [b, h, i, j][4 - shape.len()..].iter().zip(shape).map(|(at, dim)| at % dim).collect();
        let value = mask.at(ravel(&own, shape)).float();
        match mask.dtype() {
            DType::Bool => (value != 0.0).then_some(0.0),
            _ => (value != f64::NEG_INFINITY).then_some(value),
        }
    }

    fn biased(&self, row: Row, j: usize) -> f64 {
        self.bias(row, j).map_or(f64::NEG_INFINITY, |bias| self.capped(row, j) + bias)
    }

    fn probabilities(&self, row: Row) -> &[f64] {
        self.softmaxes.get(ravel(&row, &dims(&self.query.array)[..3]), || {
            let logits: Vec<f64> = (0..dims(&self.key.array)[2]).map(|j| self.biased(row, j)).collect();
            let top = logits.iter().copied().fold(f64::MIN, f64::max);
            let total: f64 = logits.iter().map(|x| (x - top).exp()).sum();
            logits.iter().map(|x| if total == 0.0 { 0.0 } else { (x - top).exp() / total }).collect()
        })
    }
}

fn attention(case: &Case) -> Vec<Array> {
    let query = by_head(case.input("query"), case.int("q_num_heads"));
    let key = joined(case.optional("past_key"), by_head(case.input("key"), case.int("kv_num_heads")));
    let value = joined(case.optional("past_value"), by_head(case.input("value"), case.int("kv_num_heads")));
    let ([batch, heads, queries, size], [_, _, keys, value_size]) = (dims(&query), dims(&value));
    let dtype = query.dtype();
    let scores = Arc::new(Scores {
        query: Tokens::new(&query),
        key: Tokens::new(&key),
        mask: case.optional("attn_mask"),
        lengths: case.optional("nonpad_kv_seqlen"),
        past: case.optional("past_key").map_or(0, |past| dims(&past)[2] as i64),
        scale: case.float("scale").unwrap_or(1.0 / (size as f64).sqrt()),
        softcap: case.float("softcap").unwrap_or(0.0),
        causal: case.flag("is_causal", false),
        window: ["left_window_size", "right_window_size"].map(|name| case.int(name).unwrap_or(-1)),
        softmaxes: Memo::new(batch * heads * queries),
    });
    let (weights, values, rows) = (scores.clone(), Tokens::new(&value), Memo::new(batch * heads * queries));
    let y = grid(dtype, [batch, heads, queries, value_size], move |[b, h, i, c]| {
        rows.get((b * heads + h) * queries + i, || {
            let mut sums = vec![0.0; value_size];
            for (j, p) in weights.probabilities([b, h, i]).iter().enumerate().filter(|(_, p)| **p != 0.0) {
                sums.iter_mut().zip(values.get([b, weights.kv_head(h), j])).for_each(|(sum, v)| *sum += p * v);
            }
            sums
        })[c]
    });
    let mode = case.int("qk_matmul_output_mode").unwrap_or(0);
    let matrix = grid(dtype, [batch, heads, queries, keys], move |[b, h, i, j]| match mode {
        0 => scores.raw([b, h, i], j),
        1 => scores.capped([b, h, i], j),
        2 => scores.biased([b, h, i], j),
        _ => scores.probabilities([b, h, i])[j],
    });
    vec![in_rank(y, case.input("query").shape().len()), key, value, matrix]
}

fn rotary_embedding(case: &Case) -> Array {
    let x = by_head(case.input("x"), case.int("num_heads"));
    let (cos, sin, positions) = (case.input("cos_cache"), case.input("sin_cache"), case.optional("position_ids"));
    let (half, interleaved) = (*cos.shape().last().unwrap(), case.flag("interleaved", false));
    let tokens = dims(&x)[2];
    let y = grid(x.dtype(), dims(&x), move |[b, h, t, c]| {
        let own = |column| get(&x, [b, h, t, column]);
        if c >= 2 * half {
            return own(c);
        }
        let line = match &positions {
            Some(ids) => ids.at(b % ids.shape()[0] * tokens + t).int().rem_euclid(cos.shape()[0] as i128) as usize,
            None => b % cos.shape()[0] * tokens + t,
        };
        let pair = if interleaved { c / 2 } else { c % half };
        let (first, second) = if interleaved { (2 * pair, 2 * pair + 1) } else { (pair, pair + half) };
        let (cos, sin) = (cos.at(line * half + pair).float(), sin.at(line * half + pair).float());
        if c == first { cos * own(first) - sin * own(second) } else { sin * own(first) + cos * own(second) }
    });
    in_rank(y, case.input("x").shape().len())
}

fn mat_mul_n_bits(case: &Case) -> Array {
    let (a, b, scales, bias) = (case.input("a"), case.input("b"), case.input("scales"), case.optional("bias"));
    let (zero_points, float_zero_points) = (case.optional("zero_points"), case.optional("float_zero_points"));
    let [k, n, block_size] = ["K", "N", "block_size"].map(|name| case.int(name).unwrap() as usize);
    let (bits, blocks) = (case.int("bits").unwrap_or(4) as usize, k.div_ceil(block_size));
    let groups = case.host_ints("g_idx");
    let field = move |packed: &Array, column: usize, index: usize| {
        let byte = packed.at(column * (packed.len() / n) + index * bits / 8).int();
        ((byte >> (index * bits % 8)) % (1 << bits)) as f64
    };
    let mut shape = a.shape().to_vec();
    *shape.last_mut().unwrap() = n;
    Array::from_fn(a.dtype(), &shape, move |index| {
        let (row, column) = (index / n, index % n);
        let terms = (0..k).map(|depth| {
            let block = groups.as_ref().map_or(depth / block_size, |groups| groups[depth] as usize);
            let zero_point = match (&zero_points, &float_zero_points) {
                (Some(packed), _) => field(packed, column, block),
                (_, Some(floats)) => floats.at(column * blocks + block).float(),
                _ => f64::from(1 << (bits - 1)),
            };
            let weight = (field(&b, column, depth) - zero_point) * scales.at(column * blocks + block).float();
            a.at(row * k + depth).float() * weight
        });
        terms.sum::<f64>() + bias.as_ref().map_or(0.0, |bias| bias.at(column).float())
    })
}
