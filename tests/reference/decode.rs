//! Sample, as docs/ops/decode.md defines its draws.

use opkiln::DType;
use opkiln::conformance::{Array, Case};

use super::random::threefry;
use super::support::Read;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let logits = (case.op == "Sample").then(|| case.input("logits"))?;
    let (classes, rows) = logits.shape().split_last()?;
    let token = |row: usize| {
        let own: Vec<_> = (0..*classes).map(|token| logits.at(row * classes + token).float()).collect();
        sample(case, row, &own) as i64
    };
    Some(vec![Array::new(DType::I64, rows, (0..rows.iter().product()).map(token))])
}

fn sample(case: &Case, row: usize, logits: &[f64]) -> usize {
    let temperature = case.float("temperature").unwrap_or(0.0);
    let mut sorted = logits.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let top_k = case.int("top_k").filter(|k| *k > 0).map_or(sorted.len(), |k| sorted.len().min(k as usize));
    let mut least = sorted[top_k - 1];
    if let Some(top_p) = case.float("top_p").filter(|p| *p < 1.0 && temperature > 0.0) {
        let weight = |logit: f64| ((logit - sorted[0]) / temperature).exp();
        let mut rest = top_p * sorted.iter().filter(|own| **own >= least).map(|own| weight(*own)).sum::<f64>();
        let is_enough = |logit: &&f64| {
            rest -= weight(**logit);
            rest <= 0.0
        };
        least = sorted.iter().find(is_enough).map_or(least, |own| own.max(least));
    }
    let words = |value: i64| [value as u32, (value >> 32) as u32];
    let step = case.optional("step").map_or(0, |step| step.at(row % step.len()).int() as i64);
    let ([low, high], [seed_low, seed_high]) = (words(step), words(case.int("seed").unwrap_or(0)));
    let score = |token: usize| {
        let word = threefry([(token / 4) as u32, row as u32, low, high], [seed_low, seed_high, 0, 0])[token % 4];
        let uniform = (f64::from(word) + 0.5) / 2f64.powi(32);
        logits[token] - temperature * (-(-uniform).ln_1p()).ln()
    };
    let kept = (0..logits.len()).filter(|token| logits[*token] >= least).map(|token| (token, score(token)));
    kept.reduce(|best, own| if own.1 > best.1 { own } else { best }).map_or(0, |(token, _)| token)
}
