//! Sample: its exact draws, and their frequencies.

use opkiln::DType::{F16, F32, I64};
use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::Array;

use crate::harness::{FLOATS, Rng, Trial, around};

fn sample(logits: Array, temperature: f64, top_k: i64, top_p: f64) -> Trial {
    Trial::new("Sample")
        .input("logits", logits)
        .attr("temperature", temperature)
        .attr("top_k", top_k)
        .attr("top_p", top_p)
}

#[test]
fn every_filter_around_the_slices() {
    let mut rng = Rng::new(1);
    for (round, classes) in around(&[2, 4, 256, 1024, 2048, 4096]).chain([50_257]).enumerate() {
        for (temperature, top_k, top_p) in
            [(0.0, 3, 0.5), (1.5, 0, 1.0), (3.0, 40, 1.0), (0.7, 0, 0.9), (2.0, 300, 0.6)]
        {
            let rows = rng.pick(&[1, 3]);
            let steps = rng.pick(&[1, rows]);
            let (logits, step) = (rng.array(FLOATS[round % 2], &[rows, classes]), rng.array(I64, &[steps]));
            sample(logits, temperature, top_k, top_p)
                .input("step", step)
                .attr("seed", rng.between(-9, 9) << 30)
                .check();
        }
    }
}

/// The shares of each token among many rows of the same logits, in each mode.
fn shares(logits: &'static [f64], [temperature, top_k, top_p]: [f64; 3]) -> [Vec<f64>; 2] {
    const ROWS: usize = 1000;
    let rows = Array::from_fn(F32, &[ROWS, logits.len()], |i| logits[i % logits.len()]);
    sample(rows, temperature, top_k as i64, top_p).outputs().map(|outputs| {
        let share = |token| outputs[0].iter().filter(|own| own.int() == token as i128).count() as f64 / ROWS as f64;
        (0..logits.len()).map(share).collect()
    })
}

#[test]
fn draws_follow_the_probabilities_that_are_kept() {
    const LN_2: f64 = std::f64::consts::LN_2;
    // Weights of 1, 8, 0, 2 and 4, on both sides of zero.
    const LOGITS: &[f64] = &[-2.0 * LN_2, LN_2, f64::NEG_INFINITY, -LN_2, 0.0];
    let cases: [(_, [f64; 5]); 6] = [
        ([1.0, 0.0, 1.0], [1.0, 8.0, 0.0, 2.0, 4.0]),
        ([0.5, 0.0, 1.0], [1.0, 64.0, 0.0, 4.0, 16.0]),
        ([1.0, 3.0, 1.0], [0.0, 8.0, 0.0, 2.0, 4.0]),
        ([1.0, 0.0, 0.83], [0.0, 8.0, 0.0, 2.0, 4.0]),
        // Of the three that top-k leaves, two make up 0.83.
        ([1.0, 3.0, 0.83], [0.0, 8.0, 0.0, 0.0, 4.0]),
        ([1.0, 0.0, 0.0], [0.0, 8.0, 0.0, 0.0, 0.0]),
    ];
    for (options, weights) in cases {
        for (share, weight) in shares(LOGITS, options).concat().into_iter().zip(weights.repeat(2)) {
            let p = weight / weights.iter().sum::<f64>();
            assert!((share - p).abs() <= 4.5 * (p * (1.0 - p) / 1e3).sqrt(), "{options:?}: {share} is not {p}");
        }
    }
}

#[test]
fn ties_are_all_kept_and_the_first_is_the_likeliest() {
    assert_eq!(shares(&[-1.0, -0.0, 0.0], [0.0, 0.0, 1.0])[0], [0.0, 1.0, 0.0]);
    let drawn = &shares(&[-1.0, -0.0, 0.0], [1.0, 1.0, 1.0])[0];
    assert!(drawn[0] == 0.0 && drawn[1] > 0.4 && drawn[2] > 0.4, "{drawn:?}");
    assert_eq!(shares(&[9.0, f64::INFINITY], [1.0, 0.0, 0.5])[0], [0.0, 1.0]);
}

#[test]
fn bad_input_is_refused() {
    let row = |values: [f64; 2]| Array::new(F16, &[2], values);
    sample(row([0.0, f64::NAN]), 0.0, 0, 1.0).fails(Fault, "NaN");
    sample(row([f64::NEG_INFINITY; 2]), 1.0, 1, 0.5).fails(Fault, "no logit above minus infinity");
    sample(row([0.0; 2]), -1.0, 0, 1.0).fails(Invalid, "temperature is -1");
    sample(row([0.0; 2]), 1.0, -1, 1.0).fails(Invalid, "top_k is -1");
    sample(row([0.0; 2]), 1.0, 0, 1.5).fails(Invalid, "top_p is 1.5");
    sample(row([0.0; 2]), 1.0, 0, 1.0).input("step", Array::new(I64, &[2], [0, 1])).fails(Invalid, "step has 2");
    sample(Array::new(F32, &[2, 0], [0.0; 0]), 0.0, 0, 1.0).fails(Invalid, "no tokens");
}
