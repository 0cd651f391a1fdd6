//! Bernoulli, Dropout and Multinomial: their exact draws, and their frequencies.

use opkiln::DType::{Bool, F16, F32, I32, I64};
use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::Array;

use crate::harness::{ALL, FLOATS, Rng, Trial, around};

/// The size of a sample.
const N: usize = 1 << 15;

fn keyed(rng: &mut Rng, op: &str) -> Trial {
    Trial::new(op).attr("seed", rng.between(-99, 99) << rng.pick(&[0, 32])).ints("stream", &[rng.between(-9, 9)])
}

fn training(trial: Trial, ratio: f64) -> Trial {
    trial.input("ratio", Array::new(F32, &[], [ratio])).input("training_mode", Array::new(Bool, &[], [true]))
}

/// Checks that `value` is a share `p` of the sample, within 4.5 standard errors.
#[track_caller]
fn assert_share(sample: &Array, value: i128, p: f64) {
    let found = sample.iter().filter(|own| own.int() == value).count() as f64 / N as f64;
    assert!((found - p).abs() <= 4.5 * (p * (1.0 - p) / N as f64).sqrt(), "{value} is {found} of all, and not {p}");
}

#[test]
fn bernoulli_in_every_dtype_and_around_blocks() {
    let mut rng = Rng::new(1);
    for (round, size) in around(&[1, 4, 8, 1024]).enumerate() {
        let input = rng.uniform(FLOATS[round % 2], &[size], 0.0, 1.0);
        keyed(&mut rng, "Bernoulli").input("input", input.clone()).check();
        keyed(&mut rng, "Bernoulli").input("input", input).attr("dtype", ALL[round % 11]).check();
    }
}

#[test]
fn dropout_around_blocks() {
    let mut rng = Rng::new(2);
    for size in around(&[1, 4, 8, 1024]) {
        for (dtype, tolerance) in [(F32, 2e-7), (F16, 1e-3)] {
            let trial = keyed(&mut rng, "Dropout").input("data", rng.array(dtype, &[size])).want("mask");
            trial.clone().input("ratio", Array::new(F32, &[], [7.0])).check();
            training(trial, rng.pick(&[0.0, 0.1, 0.5, 0.9])).tolerance(0.0, tolerance).check();
        }
    }
    let special = Array::from_fn(F32, &[32], |i| [f64::NAN, f64::INFINITY][i % 2]);
    training(keyed(&mut rng, "Dropout").input("data", special), 0.5).check();
}

#[test]
fn multinomial_around_the_levels_of_its_tree() {
    let mut rng = Rng::new(3);
    for (round, classes) in around(&[2, 4, 32, 64, 1024]).chain([32_769]).enumerate() {
        // Equal weights add up exactly, so no device's rounding can move a draw.
        let (shape, dtype) = ([rng.pick(&[0, 1, 2, 3, 3]), classes], FLOATS[round % 2]);
        let allowed = rng.array(Bool, &shape);
        let logit = move |i: usize| {
            if allowed.at(i).int() == 1 || i.is_multiple_of(classes) { 300.0 } else { f64::NEG_INFINITY }
        };
        let trial = keyed(&mut rng, "Multinomial").input("input", Array::from_fn(dtype, &shape, logit));
        trial.attr("sample_size", rng.pick(&[0, 1, 30, 65])).attr("dtype", rng.pick(&[I32, I64])).check();
    }
}

#[test]
fn frequencies_match_the_probabilities() {
    let mut rng = Rng::new(4);
    for p in [0.0, 0.01, 0.3, 1.0] {
        let input = Array::from_fn(F32, &[N], move |_| p);
        assert_share(&keyed(&mut rng, "Bernoulli").input("input", input).outputs()[0][0], 1, p);
    }
    let dropout = training(keyed(&mut rng, "Dropout").input("data", Array::from_fn(F32, &[N], |_| 3)), 0.25);
    assert_share(&dropout.outputs()[0][0], 4, 0.75);

    let shares = [(0, 0.1), (31, 0.2), (32, 0.05), (1023, 0.4), (1099, 0.25), (500, 0.0)];
    let logit = move |i: usize| shares.iter().find(|own| own.0 == i).map_or(0.0f64, |own| own.1).ln() - 200.0;
    let trial = keyed(&mut rng, "Multinomial").input("input", Array::from_fn(F32, &[1, 1100], logit));
    let drawn = trial.attr("sample_size", N as i64).outputs()[0].remove(0);
    shares.into_iter().for_each(|(class, p)| assert_share(&drawn, class as i128, p));
}

#[test]
fn a_call_with_no_seed_draws_anew() {
    let halves = Array::from_fn(F32, &[64, 4], |_| 0.5);
    let dropout = training(Trial::new("Dropout").input("data", halves.clone()), 0.5);
    for trial in ["Bernoulli", "Multinomial"]
        .map(|op| Trial::new(op).input("input", halves.clone()))
        .into_iter()
        .chain([dropout])
    {
        assert!(!trial.outputs()[0][0].iter().eq(trial.outputs()[0][0].iter()));
    }
}

#[test]
fn bad_arguments_are_named() {
    let call = |op, values: &[f64]| Trial::new(op).input("input", Array::new(F32, &[1, values.len()], values.to_vec()));
    for p in [-0.1, 1.1, f64::NAN] {
        call("Bernoulli", &[0.5, p]).fails(Fault, "a probability is NaN or outside 0 to 1");
        training(Trial::new("Dropout").input("data", Array::random(F32, &[2], 1)), p).fails(Invalid, "and below 1");
    }
    call("Multinomial", &[0.0, f64::NAN]).fails(Fault, "a NaN or plus infinity");
    call("Multinomial", &[0.0, f64::INFINITY]).fails(Fault, "a NaN or plus infinity");
    call("Multinomial", &[f64::NEG_INFINITY; 40]).fails(Fault, "no class above minus infinity");
    call("Multinomial", &[]).fails(Invalid, "no classes");
    call("Multinomial", &[0.0]).attr("sample_size", -1).fails(Invalid, "sample_size -1 is negative");
}
