//! GatedDeltaNet. The columns of a state don't depend on each other, so each is a recurrence of its own.

use std::sync::{Arc, OnceLock};

use opkiln::DType::F32;
use opkiln::conformance::{Array, Case};

use super::{sigmoid, softplus};
use crate::support::{Read, unravel};

struct Net {
    case: Case,
    /// Where each sample starts, and where the last ends.
    starts: Vec<usize>,
    /// The key heads, the key size, the value heads and the value size.
    dims: [usize; 4],
    /// For each token and value head.
    terms: Vec<OnceLock<Terms>>,
    /// For each sample, value head and column.
    runs: Vec<OnceLock<Run>>,
}

struct Terms {
    query: Vec<f64>,
    key: Vec<f64>,
    value: Vec<f64>,
    /// One, or one for each row.
    factors: Vec<f64>,
    beta: Option<f64>,
}

/// A column's last state, and its unscaled output and its delta for each token.
type Run = [Vec<f64>; 3];

impl Net {
    fn terms(&self, token: usize, head: usize) -> &Terms {
        let (case, [key_heads, rows, heads, columns]) = (&self.case, self.dims);
        let (at, shared) = (token * heads + head, head / (heads / key_heads));
        let line = |port: &str, before: usize, [head, heads, size]: [usize; 3]| -> Vec<f64> {
            let (x, first) = match case.optional("key") {
                Some(_) => (case.input(port), (token * heads + head) * size),
                None => (case.input("query"), token * self.width() + before * key_heads * rows + head * size),
            };
            let own: Vec<_> = (0..size).map(|c| x.at(first + c).float()).collect();
            let length = (own.iter().map(|x| x * x).sum::<f64>() + 1e-12).sqrt();
            if before < 2 && case.flag("qk_l2_norm", false) { own.iter().map(|x| x / length).collect() } else { own }
        };
        let factor = |row: usize| {
            let Some(decay) = case.optional("decay") else { return 1.0 };
            let given = decay.at(at * self.decays() + row).float();
            let Some(kind) = case.text("gate_activation").filter(|kind| *kind != "none") else { return given.exp() };
            let (bias, rate) = (case.input("dt_bias"), case.input("a_log").at(head).float().exp());
            let biased = given + bias.at(if bias.len() == heads { head } else { head * rows + row }).float();
            match kind {
                "softplus" | "qwen" => (-rate * softplus(biased)).exp(),
                _ => (case.float("gate_lower_bound").unwrap_or(-5.0) * sigmoid(rate * biased)).exp(),
            }
        };
        let rate = |beta: f64| if case.text("beta_activation") == Some("sigmoid") { sigmoid(beta) } else { beta };
        self.terms[at].get_or_init(|| Terms {
            query: line("query", 0, [shared, key_heads, rows]),
            key: line("key", 1, [shared, key_heads, rows]),
            value: line("value", 2, [head, heads, columns]),
            factors: (0..self.decays()).map(factor).collect(),
            beta: case.optional("beta").map(|beta| rate(beta.at(at).float())),
        })
    }

    /// Of a token whose queries, keys and values are packed.
    fn width(&self) -> usize {
        2 * self.dims[0] * self.dims[1] + self.dims[2] * self.dims[3]
    }

    /// For each token and value head.
    fn decays(&self) -> usize {
        let by_row = self.case.optional("decay").is_some_and(|decay| decay.len() > self.terms.len());
        if by_row { self.dims[1] } else { 1 }
    }

    fn run(&self, sample: usize, head: usize, column: usize) -> &Run {
        let ([_, rows, heads, columns], past) = (self.dims, self.case.optional("initial_state"));
        let at = (sample * heads + head) * columns + column;
        self.runs[at].get_or_init(|| {
            let first = |row| past.as_ref().map_or(0.0, |past| past.at(at * rows + row).float());
            let (mut state, mut outputs, mut deltas) = ((0..rows).map(first).collect::<Vec<_>>(), vec![], vec![]);
            let along = |vector: &[f64], state: &[f64]| vector.iter().zip(state).map(|(a, b)| a * b).sum::<f64>();
            for token in self.starts[sample]..self.starts[sample + 1] {
                let Terms { query, key, value, factors, beta } = self.terms(token, head);
                state.iter_mut().zip(factors.iter().cycle()).for_each(|(own, factor)| *own *= factor);
                let delta = beta.map_or(value[column], |beta| beta * (value[column] - along(key, &state)));
                state.iter_mut().zip(key).for_each(|(own, key)| *own += key * delta);
                outputs.push(along(query, &state));
                deltas.push(delta);
            }
            [state, outputs, deltas]
        })
    }

    /// Element `at` of a sample's `state_update`.
    fn captured(&self, sample: usize, capacity: usize, mut at: usize) -> f64 {
        let ([key_heads, rows, heads, columns], start) = (self.dims, self.starts[sample]);
        let is_active = self.case.host_ints("state_update_active") != Some(vec![0]);
        let count = self.case.input("capture_count").at(sample).int().max(0) as usize * usize::from(is_active);
        for (part, shape) in [[heads, self.decays()], [key_heads, rows], [heads, columns]].iter().enumerate() {
            let (token, head, c) = (at / shape[1] / shape[0], at / shape[1] % shape[0], at % shape[1]);
            match part {
                _ if token >= capacity => at -= capacity * shape[0] * shape[1],
                _ if token >= count.min(self.starts[sample + 1] - start) => break,
                0 => return self.terms(start + token, head).factors[c],
                1 => return self.terms(start + token, head * heads / key_heads).key[c],
                _ => return self.run(sample, head, c)[2][token],
            }
        }
        0.0
    }
}

pub fn reference(case: &Case) -> Vec<Array> {
    let (query, past) = (case.input("query"), case.optional("initial_state"));
    let (leading, dims) = match (query.shape(), case.optional("value"), past.as_ref().map(Array::shape)) {
        ([leading @ .., heads, rows], Some(value), _) => {
            let [value_heads, columns] = *value.shape().last_chunk().unwrap();
            (leading, [*heads, *rows, value_heads, columns])
        }
        ([leading @ .., width], _, Some(&[_, heads, columns, rows])) => {
            (leading, [(width - heads * columns) / 2 / rows, rows, heads, columns])
        }
        _ => unreachable!(),
    };
    let (tokens, [key_heads, rows, heads, columns]) = (leading.iter().product::<usize>(), dims);
    let starts: Vec<_> = match case.optional("cu_seqlens") {
        Some(starts) => starts.iter().map(|start| start.int() as usize).collect(),
        None => {
            let batch = past.map_or(leading[0], |past| past.shape()[0]);
            (0..=batch).map(|sample| sample * tokens / batch.max(1)).collect()
        }
    };
    let (batch, capacity) = (starts.len() - 1, case.int("state_update_capacity").unwrap_or(0) as usize);
    let terms = (0..tokens * heads).map(|_| OnceLock::new()).collect();
    let net =
        Arc::new(Net { case: case.clone(), starts, dims, terms, runs: vec![OnceLock::new(); batch * heads * columns] });
    let scale = case.float("scale").filter(|scale| *scale != 0.0).unwrap_or((rows as f64).sqrt().recip());
    let (last, updates, pitch) =
        (net.clone(), net.clone(), capacity * (heads * (net.decays() + columns) + key_heads * rows));
    let output = Array::from_fn(query.dtype(), &[leading, &[heads, columns]].concat(), move |at| {
        let [token, head, column] = unravel(at, &[tokens, heads, columns])[..] else { unreachable!() };
        let sample = net.starts.partition_point(|start| *start <= token) - 1;
        scale * net.run(sample, head, column)[1][token - net.starts[sample]]
    });
    let shape = [batch, heads, columns, rows];
    let state = Array::from_fn(F32, &shape, move |at| {
        let at = unravel(at, &shape);
        last.run(at[0], at[1], at[2])[0][at[3]]
    });
    vec![
        output,
        state,
        Array::from_fn(F32, &[batch, pitch], move |at| updates.captured(at / pitch, capacity, at % pitch)),
    ]
}
