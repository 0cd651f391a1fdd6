//! LSTM, GRU, RNN and DynamicQuantizeLSTM. Each step needs the one before, so a layer is computed whole.

use opkiln::conformance::{Array, Attribute, Case, Number};

use super::support::{Read, permuted};

type Activation = Box<dyn Fn(f64) -> f64>;

fn activations(case: &Case, usual: &[&str]) -> Vec<Activation> {
    let names = match case.attr("activations") {
        Some(Attribute::Texts(names)) => names.iter().map(String::as_str).collect(),
        _ => usual.repeat(2),
    };
    let [mut alphas, mut betas] = ["activation_alpha", "activation_beta"]
        .map(|name| case.numbers(name).unwrap_or_default().into_iter().map(|x| x.float() as f32 as f64));
    let one = |name: &str| -> Activation {
        let (alpha, beta) = match name {
            "Affine" | "ScaledTanh" => (alphas.next().unwrap_or(1.0), betas.next().unwrap_or(0.0)),
            "HardSigmoid" => (alphas.next().unwrap_or(0.2), betas.next().unwrap_or(0.5)),
            "LeakyRelu" => (alphas.next().unwrap_or(0.01), 0.0),
            "ThresholdedRelu" | "Elu" => (alphas.next().unwrap_or(1.0), 0.0),
            _ => (0.0, 0.0),
        };
        match name {
            "Sigmoid" => Box::new(|x| 1.0 / (1.0 + (-x).exp())),
            "Tanh" => Box::new(f64::tanh),
            "Relu" => Box::new(|x| if x < 0.0 { 0.0 } else { x }),
            "Affine" => Box::new(move |x| alpha * x + beta),
            "LeakyRelu" => Box::new(move |x| if x < 0.0 { alpha * x } else { x }),
            "ThresholdedRelu" => Box::new(move |x| if x < alpha { 0.0 } else { x }),
            "ScaledTanh" => Box::new(move |x| alpha * (beta * x).tanh()),
            "HardSigmoid" => Box::new(move |x| (alpha * x + beta).clamp(0.0, 1.0)),
            "Elu" => Box::new(move |x| if x < 0.0 { alpha * x.exp_m1() } else { x }),
            "Softsign" => Box::new(|x| x / (1.0 + x.abs())),
            "Softplus" => Box::new(|x| x.exp().ln_1p()),
            other => panic!("there is no activation {other}"),
        }
    };
    names.into_iter().map(one).collect()
}

/// One direction of a layer.
struct Cell<'a> {
    case: &'a Case,
    w: &'a [f64],
    r: &'a [f64],
    biases: (&'a [f64], &'a [f64]),
    peepholes: &'a [f64],
    activations: &'a [Activation],
}

/// `weights` times `vector`, plus `bias`.
fn affine(weights: &[f64], vector: &[f64], bias: &[f64]) -> Vec<f64> {
    let row = |i: usize| weights[i * vector.len()..].iter().zip(vector).map(|(a, b)| a * b).sum::<f64>();
    bias.iter().enumerate().map(|(i, bias)| row(i) + bias).collect()
}

impl Cell<'_> {
    /// `fed` is `h` as the recurrent weights get it.
    fn step(&self, x: &[f64], fed: &[f64], h: &mut [f64], c: &mut [f64]) {
        let (hidden, clip) = (h.len(), self.case.float("clip").unwrap_or(f64::INFINITY));
        let activate = |nth: usize, sum: f64| self.activations[nth](sum.clamp(-clip, clip));
        let (inputs, recurrent) = (affine(self.w, x, self.biases.0), affine(self.r, fed, self.biases.1));
        let sum = |gate: usize, unit: usize| inputs[gate * hidden + unit] + recurrent[gate * hidden + unit];
        match self.case.op.as_str() {
            "RNN" => (0..hidden).for_each(|unit| h[unit] = activate(0, sum(0, unit))),
            "GRU" => {
                let reset: Vec<_> = (0..hidden).map(|unit| activate(0, sum(1, unit))).collect();
                let times_reset = |values: &[f64]| -> Vec<_> { reset.iter().zip(values).map(|(a, b)| a * b).collect() };
                let carried = if self.case.flag("linear_before_reset", false) {
                    times_reset(&recurrent[2 * hidden..])
                } else {
                    affine(&self.r[2 * hidden * hidden..], &times_reset(h), &self.biases.1[2 * hidden..])
                };
                for unit in 0..hidden {
                    let update = activate(0, sum(0, unit));
                    h[unit] =
                        (1.0 - update) * activate(1, inputs[2 * hidden + unit] + carried[unit]) + update * h[unit];
                }
            }
            _ => {
                let is_coupled = self.case.flag("input_forget", false);
                for unit in 0..hidden {
                    let gate =
                        |nth: usize, cell| activate(0, sum(nth, unit) + self.peepholes[nth * hidden + unit] * cell);
                    let input = gate(0, c[unit]);
                    let forget = if is_coupled { 1.0 - input } else { gate(2, c[unit]) };
                    c[unit] = forget * c[unit] + input * activate(1, sum(3, unit));
                    h[unit] = gate(1, c[unit]) * self.activations[2](c[unit]);
                }
            }
        }
    }
}

/// The `index`th of the runs of `length` in `values`.
fn run(values: &[f64], index: usize, length: usize) -> &[f64] {
    &values[index * length..][..length]
}

/// `values`, rounded to the 8-bit grid that spans `spanned` and zero. It is found in f32, as a tie may turn on that.
fn rounded(values: &[f64], spanned: impl Iterator<Item = f64>) -> Vec<f64> {
    let (low, high) = spanned.fold((0f32, 0f32), |(low, high), x| (low.min(x as f32), high.max(x as f32)));
    let scale = if low == high { 1.0 } else { (high - low) / 255.0 };
    let zero = (-low / scale).round_ties_even();
    values.iter().map(|x| f64::from((*x as f32 / scale).round_ties_even().clamp(-zero, 255.0 - zero) * scale)).collect()
}

/// DynamicQuantizeLSTM's weights, as LSTM has them.
fn dequantized(case: &Case, port: &str) -> Array {
    let [scale, zero] = ["scale", "zero_point"].map(|part| case.input(&format!("{port}_{part}")));
    let stored = permuted(&case.input(port), &[0, 2, 1]);
    let sharing = stored.len() / scale.len().max(1);
    Array::from_fn(scale.dtype(), stored.clone().shape(), move |i| {
        (stored.at(i).float() - zero.at(i / sharing).float()) * scale.at(i / sharing).float()
    })
}

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let usual: &[&str] = match case.op.as_str() {
        "LSTM" | "DynamicQuantizeLSTM" => &["Sigmoid", "Tanh", "Tanh"],
        "GRU" => &["Sigmoid", "Tanh"],
        "RNN" => &["Tanh"],
        _ => return None,
    };
    let is_quantized = case.op == "DynamicQuantizeLSTM";
    let [w, r] = ["w", "r"].map(|port| if is_quantized { dequantized(case, port) } else { case.input(port) });
    let (x, batch_first) = (case.input("x"), case.flag("layout", false));
    let (steps, batch, size) =
        (x.shape()[usize::from(batch_first)], x.shape()[usize::from(!batch_first)], x.shape()[2]);
    let (dtype, directions, rows, hidden) = (x.dtype(), r.shape()[0], r.shape()[1], r.shape()[2]);
    let values = |port: &str, count: usize| -> Vec<f64> {
        case.optional(port).map_or_else(|| vec![0.0; count], |array| array.iter().map(Number::float).collect())
    };
    let [mut x, w, r] = [x, w, r].map(|array| array.iter().map(Number::float).collect::<Vec<_>>());
    let [b, p] = [("b", 2 * rows), ("p", 3 * hidden)].map(|(port, count)| values(port, directions * count));
    let [mut h, mut c] = ["initial_h", "initial_c"].map(|port| values(port, directions * batch * hidden));
    let (mut y, activations) = (vec![0.0; steps * h.len()], activations(case, usual));
    let lengths = case.host_ints("sequence_lens").unwrap_or(vec![steps as i64; batch]);
    let longest = lengths.iter().max().map_or(0, |length| *length as usize);
    if is_quantized {
        x = rounded(&x, x[..longest * batch * size].iter().copied());
    }

    for direction in 0..directions {
        let cell = Cell {
            case,
            w: run(&w, direction, rows * size),
            r: run(&r, direction, rows * hidden),
            biases: run(&b, direction, 2 * rows).split_at(rows),
            peepholes: run(&p, direction, 3 * hidden),
            activations: &activations[direction * usual.len()..],
        };
        let state_of = |row: usize| if batch_first { row * directions + direction } else { direction * batch + row };
        let rows = || lengths.iter().map(|length| *length as usize).enumerate();
        for (row, _) in rows().filter(|(_, length)| *length == 0) {
            [&mut h, &mut c].into_iter().for_each(|all| all[state_of(row) * hidden..][..hidden].fill(0.0));
        }
        for step in 0..longest {
            let live = rows().filter(|(_, length)| step <= *length).flat_map(|(row, _)| run(&h, state_of(row), hidden));
            let fed = if is_quantized { rounded(&h, live.copied()) } else { h.clone() };
            for (row, length) in rows().filter(|(_, length)| step < *length) {
                let state = state_of(row);
                let [h, c] = [&mut h, &mut c].map(|all| &mut all[state * hidden..][..hidden]);
                let time =
                    if direction == 1 || case.text("direction") == Some("reverse") { length - 1 - step } else { step };
                let line = if batch_first { row * steps + time } else { time * batch + row };
                cell.step(run(&x, line, size), run(&fed, state, hidden), h, c);
                let line = if batch_first { line * directions + direction } else { time * directions * batch + state };
                y[line * hidden..][..hidden].copy_from_slice(h);
            }
        }
    }
    let (y_shape, state_shape) = match batch_first {
        true => ([batch, steps, directions, hidden], [batch, directions, hidden]),
        false => ([steps, directions, batch, hidden], [directions, batch, hidden]),
    };
    let mut outputs = vec![Array::new(dtype, &y_shape, y), Array::new(dtype, &state_shape, h)];
    outputs.extend(case.op.ends_with("LSTM").then(|| Array::new(dtype, &state_shape, c)));
    Some(outputs)
}
