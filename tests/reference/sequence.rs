//! The `sequence` ops, but for SimplifiedLayerNormalization, which is among the norms.

use std::sync::{Arc, OnceLock};

use opkiln::conformance::{Array, Case, Number};

use super::linalg::{Operand, dot};
use super::llm;
use super::support::{Read, unravel};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "CausalConvWithState" => causal_conv(case),
        "FlexAttention" => {
            let mut plain = case.clone();
            plain.op = "Attention".into();
            vec![llm::reference(&plain)?.remove(0)]
        }
        "GroupedMatMul" => vec![grouped_mat_mul(case)],
        "LinearAttention" => linear_attention(case),
        _ => return None,
    })
}

fn causal_conv(case: &Case) -> Vec<Array> {
    let (input, weight, bias) = (case.input("input"), case.input("weight"), case.optional("bias"));
    let (&[batch, channels, length], taps) = (input.shape().first_chunk().unwrap(), weight.shape()[2]);
    let (dtype, past, dilation) = (input.dtype(), case.optional("past_state"), case.int("dilation").unwrap_or(1));
    let history = (taps - 1) * dilation as usize;
    let joined = move |row: usize, at: usize| match at.checked_sub(history) {
        Some(time) => input.at(row * length + time).float(),
        None => past.as_ref().map_or(0.0, |past| past.at(row * history + at).float()),
    };
    let (kept, activates) = (joined.clone(), case.text("activation").is_some_and(|name| name != "none"));
    let output = Array::from_fn(dtype, &[batch, channels, length], move |index| {
        let (row, channel) = (index / length, index / length % channels);
        let term =
            |tap| weight.at(channel * taps + tap).float() * joined(row, index % length + tap * dilation as usize);
        let sum = (0..taps).map(term).sum::<f64>() + bias.as_ref().map_or(0.0, |bias| bias.at(channel).float());
        if activates { sum / (1.0 + (-sum).exp()) } else { sum }
    });
    let state = move |index| kept(index / history, length + index % history);
    vec![output, Array::from_fn(dtype, &[batch, channels, history], state)]
}

fn grouped_mat_mul(case: &Case) -> Array {
    let (x, weights, indices) = (case.input("x"), case.input("weights"), case.input("group_indices"));
    let (bias, transposed) = (case.optional("bias"), case.flag("transB", false));
    let (k, n, selections) = (x.shape()[1], weights.shape()[if transposed { 1 } else { 2 }], indices.shape()[1]);
    let (a, b) = (Operand::new(&x), Operand::new(&weights));
    Array::from_fn(x.dtype(), &[x.shape()[0], selections, n], move |index| {
        let (token, group, column) = (index / n / selections, indices.at(index / n).int() as usize, index % n);
        let weight = |i| group * k * n + if transposed { column * k + i } else { i * n + column };
        let sum = dot(&a, &b, (0..k).map(|i| (token * k + i, weight(i)))).float();
        sum + bias.as_ref().map_or(0.0, |bias| bias.at(group * n + column).float())
    })
}

/// The columns of a state don't depend on each other, so each is a recurrence of its own.
struct Recurrence {
    query: Vec<f64>,
    key: Vec<f64>,
    value: Array,
    past: Option<Array>,
    factors: Option<Vec<f64>>,
    beta: Option<Array>,
    /// Of the queries, the keys and the values.
    heads: [usize; 3],
    /// The batch, the tokens, the key size and the value size.
    dims: [usize; 4],
}

/// A column's state after its last token, and its output for each token.
type Run = (Vec<f64>, Vec<f64>);

impl Recurrence {
    /// A column of an output head's state after `count` tokens, and its unscaled output for each.
    fn run(&self, [sample, head, column]: [usize; 3], count: usize) -> Run {
        let ([batch, tokens, rows, columns], all) = (self.dims, self.heads[0].max(self.heads[2]));
        let place = |token: usize, of: usize| token * self.heads[of] + head / (all / self.heads[of]);
        let past = |row| self.past.as_ref().map(|past| past.at((place(sample, 2) * rows + row) * columns + column));
        let mut state: Vec<_> = (0..rows).map(|row| past(row).map_or(0.0, Number::float)).collect();
        let along = |vector: &[f64], state: &[f64]| vector.iter().zip(state).map(|(a, b)| a * b).sum::<f64>();
        let mut outputs = Vec::new();
        for token in (0..count).map(|token| sample * tokens + token) {
            if let Some(factors) = &self.factors {
                let each = factors.len() / (batch * tokens * self.heads[2]);
                (0..rows).for_each(|row| state[row] *= factors[place(token, 2) * each + row % each]);
            }
            let key = &self.key[place(token, 1) * rows..][..rows];
            let mut update = self.value.at(place(token, 2) * columns + column).float();
            if let Some(beta) = &self.beta {
                let rate = beta.at(if beta.shape()[2] == 1 { token } else { place(token, 2) }).float();
                update = rate * (update - along(key, &state));
            }
            state.iter_mut().zip(key).for_each(|(own, key)| *own += key * update);
            outputs.push(along(&self.query[place(token, 0) * rows..], &state));
        }
        (state, outputs)
    }
}

fn linear_attention(case: &Case) -> Vec<Array> {
    let (query, value, past) = (case.input("query"), case.input("value"), case.optional("past_state"));
    let [query_heads, key_heads] = ["q_num_heads", "kv_num_heads"].map(|name| case.int(name).unwrap() as usize);
    let value_heads = case.int("v_num_heads").filter(|heads| *heads > 0).map_or(key_heads, |heads| heads as usize);
    let (&[batch, tokens, width], heads) = (query.shape().first_chunk().unwrap(), query_heads.max(value_heads));
    let (rows, columns) = (width / query_heads, value.shape()[2] / value_heads);
    let scale = case.float("scale").filter(|scale| *scale != 0.0).unwrap_or((rows as f64).sqrt().recip());
    let state_dtype = past.as_ref().unwrap_or(&query).dtype();
    let floats = |array: &Array| array.iter().map(Number::float).collect();
    let recurrence = Arc::new(Recurrence {
        query: floats(&query),
        key: floats(&case.input("key")),
        factors: case.optional("decay").map(|decay| decay.iter().map(|own| own.float().exp()).collect()),
        beta: case.optional("beta"),
        heads: [query_heads, key_heads, value_heads],
        dims: [batch, tokens, rows, columns],
        value,
        past,
    });
    let runs: Arc<Vec<OnceLock<_>>> = Arc::new(vec![OnceLock::new(); batch * heads * columns]);
    let partial = recurrence.clone();
    let whole = move |[sample, head, column]: [usize; 3], read: &dyn Fn(&Run) -> f64| {
        read(
            runs[(sample * heads + head) * columns + column]
                .get_or_init(|| recurrence.run([sample, head, column], tokens)),
        )
    };
    let (last, sharing) = (whole.clone(), heads / value_heads);
    let output = Array::from_fn(query.dtype(), &[batch, tokens, heads * columns], move |index| {
        let at = unravel(index, &[batch, tokens, heads, columns]);
        whole([at[0], at[2], at[3]], &|(_, outputs)| scale * outputs[at[1]])
    });
    let shape = [batch, value_heads, rows, columns];
    let present = Array::from_fn(state_dtype, &shape, move |index| {
        let at = unravel(index, &shape);
        last([at[0], at[1] * sharing, at[3]], &|(state, _)| state[at[2]])
    });
    let shape = [batch, tokens, value_heads, rows, columns];
    let states = Array::from_fn(state_dtype, &shape, move |index| {
        let at = unravel(index, &shape);
        partial.run([at[0], at[2] * sharing, at[4]], at[1] + 1).0[at[3]]
    });
    vec![output, present, states]
}
