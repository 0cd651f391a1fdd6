//! The `random` ops: their exact values, and their statistics.

use opkiln::DType::{self, F16, F32, I32};
use opkiln::ErrorKind::Invalid;
use opkiln::dynamic::{self, Args};
use opkiln::{Gpu, Result};
use reference::random::threefry;

use crate::harness::{ALL, FLOATS, Rng, Trial, around};
use crate::layout::any_shape;

const OPS: [&str; 2] = ["RandomUniform", "RandomNormal"];
/// The size of a sample.
const N: usize = 1 << 17;
/// How many standard errors a statistic may be off by. Chance does that once in 150,000 times.
const SIGMAS: f64 = 4.5;

fn call(op: &str, dtype: DType, shape: &[usize]) -> Trial {
    let shape: Vec<_> = shape.iter().map(|&n| n as i64).collect();
    close(Trial::new(op).attr("shape", shape).attr("dtype", dtype), op, dtype)
}

/// Uniform values are exact. A standard normal one may be 8 places off at its largest, and so round to another f16.
fn close(trial: Trial, op: &str, dtype: DType) -> Trial {
    if op.contains("Uniform") { trial } else { trial.tolerance(4e-6, if dtype == F16 { 1e-3 } else { 0.0 }) }
}

fn values(trial: Trial) -> Vec<f64> {
    trial.outputs()[1][0].iter().map(|x| x.float()).collect()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let n = values.len() as f64;
    values.sum::<f64>() / n
}

/// A sample that should have a mean of 0 and a variance of 1.
fn standard(op: &str, dtype: DType, seed: f64, stream: i64) -> Vec<f64> {
    let trial = call(op, dtype, &[N]).attr("seed", seed).ints("stream", &[stream]);
    let (trial, centre, deviation) = match op {
        "RandomUniform" => (trial.attr("low", -2.0).attr("high", 6.0), 2.0, 8.0 / 12f64.sqrt()),
        _ => (trial.attr("mean", 1.0).attr("scale", 3.0), 1.0, 3.0),
    };
    values(trial).iter().map(|x| (x - centre) / deviation).collect()
}

#[track_caller]
fn assert_uncorrelated(a: &[f64], b: &[f64], what: &str) {
    let error = (a.len().min(b.len()) as f64).sqrt().recip();
    let plain = mean(a.iter().zip(b).map(|(a, b)| a * b));
    // The variance of each factor is at most 2.
    let of_squares = mean(a.iter().zip(b).map(|(a, b)| (a * a - 1.0) * (b * b - 1.0))) / 2.0;
    assert!(plain.abs().max(of_squares.abs()) < SIGMAS * error, "{what}: {plain}, and {of_squares} of squares");
}

#[test]
fn the_generator_gives_its_known_answers() {
    assert_eq!(threefry([0; 4], [0; 4]), [0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8]);
    assert_eq!(threefry([!0; 4], [!0; 4]), [0x2a881696, 0x57012287, 0xf6c7446e, 0xa16a6732]);
}

#[test]
fn values_match_the_reference_at_any_size() {
    let mut rng = Rng::new(1);
    for size in around(&[1, 4, 7, 1024, 2048, 20_000]) {
        for (op, dtype) in OPS.into_iter().flat_map(|op| FLOATS.map(|dtype| (op, dtype))) {
            let (seed, stream) = (rng.array(F32, &[]).at(0).float(), rng.between(i64::MIN, i64::MAX));
            call(op, dtype, &[size]).attr("seed", seed).ints("stream", &[stream]).check();
        }
    }
}

#[test]
fn like_ops_take_any_input() {
    let mut rng = Rng::new(2);
    for round in 0..44 {
        let (op, dtype) = (["RandomUniformLike", "RandomNormalLike"][round % 2], FLOATS[round / 22]);
        let shape = any_shape(&mut rng, round % 9);
        let like = |input| close(Trial::new(op), op, dtype).input("input", input).ints("stream", &[round as i64]);
        like(rng.array(ALL[round % 11], &shape)).attr("dtype", dtype).check();
        like(rng.array(dtype, &shape)).check();
    }
    assert!(Trial::new("RandomNormalLike").input("input", rng.array(I32, &[2])).refusal().is_some());
}

#[test]
fn uniform_values_stay_in_their_interval() {
    let most = f64::from(f32::MAX);
    let both = [(0.0, 1.0), (-1.0, 0.0), (-0.3, 0.7), (0.9995, 1.0005), (-65504.0, 65504.0), (-1e-7, 2e-7)];
    let halves = [(2047.5, 2050.5), (-2050.5, -2047.5), (0.0, 1e-30), (-1e-30, 3.0)];
    let singles = [(-most, most), (1.0, 1.0000001), (-1e-44, 1e-44), (1e-30, 1e30), (-1e30, -1e-30), (1e-39, 2e-38)];
    for (dtype, bounds) in [(F16, &both[..]), (F32, &both), (F16, &halves), (F32, &singles)] {
        for &(low, high) in bounds {
            let trial = call(OPS[0], dtype, &[20_000]).attr("seed", 3.0).attr("low", low).attr("high", high);
            trial.check();
            let interval = low as f32..high as f32;
            assert!(values(trial).iter().all(|&x| interval.contains(&(x as f32))), "{dtype} in {interval:?}");
        }
    }
    call(OPS[0], F16, &[3]).attr("seed", 3.0).attr("low", 0.1).attr("high", 0.1).check();
}

#[test]
fn normal_values_are_finite() {
    for (dtype, largest) in [(F16, 65504.0), (F32, f32::MAX.into())] {
        let sample = values(call(OPS[1], dtype, &[1000]).attr("seed", 4.0).attr("scale", largest));
        assert!(sample.iter().all(|x| x.abs() <= largest) && sample.contains(&largest) && sample.contains(&-largest));
    }
}

#[test]
fn moments_and_histograms_fit() {
    let moments = [[0.0, 1.0, 0.0, 1.8, 0.0, 27.0 / 7.0, 0.0, 9.0], [0.0, 1.0, 0.0, 3.0, 0.0, 15.0, 0.0, 105.0]];
    let densities: [fn(f64) -> f64; 2] =
        [|_| 12f64.sqrt().recip(), |x| (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()];
    // Edges fall between the values of an f16: those of the uniform bins a hair below the ones that it rounds down to.
    let spans = [(-3f64.sqrt() - 1e-9, 3f64.sqrt() - 1e-9), (-3.2, 3.2)];
    for (i, dtype) in [(0, F32), (0, F16), (1, F32), (1, F16)] {
        let sample = standard(OPS[i], dtype, 5.0, 0);
        for power in 1..=4 {
            let (got, want) = (mean(sample.iter().map(|x| x.powi(power as i32))), moments[i][power - 1]);
            let error = ((moments[i][2 * power - 1] - want * want) / N as f64).sqrt();
            assert!((got - want).abs() < SIGMAS * error, "{} {dtype}: moment {power} is {got}", OPS[i]);
        }
        let (start, width) = (spans[i].0, (spans[i].1 - spans[i].0) / 64.0);
        let term = |bin: i32| {
            let from = start + f64::from(bin) * width;
            let density = mean((0..16).map(|k| densities[i](from + (f64::from(k) + 0.5) / 16.0 * width)));
            let seen = sample.iter().filter(|x| (from..from + width).contains(x)).count();
            (seen as f64 - density * width * N as f64).powi(2) / (density * width * N as f64)
        };
        // With 63 or 64 degrees of freedom, chance leaves this range less than once in 10,000 times.
        let chi_square: f64 = (0..64).map(term).sum();
        assert!((25.0..120.0).contains(&chi_square), "{} {dtype}: chi-square is {chi_square}", OPS[i]);
    }
}

#[test]
fn neighbours_streams_seeds_and_ops_are_uncorrelated() {
    let samples = OPS.map(|op| standard(op, F32, 1.0, 0));
    assert_uncorrelated(&samples[0], &samples[1], "the two ops");
    for (op, sample) in OPS.iter().zip(&samples) {
        for lag in [1, 2, 3, 4, 8, 1024, 2048] {
            assert_uncorrelated(sample, &sample[lag..], &format!("{op} at a lag of {lag}"));
        }
        for (seed, stream) in [(1.0, 1), (1.0, 1 << 32), (1.0, i64::MIN), (2.0, 0), (-1.0, 0), (1.0000001, 0)] {
            let (other, what) = (standard(op, F32, seed, stream), format!("{op} with seed {seed}, stream {stream}"));
            assert_uncorrelated(sample, &other, &what);
            assert_uncorrelated(&sample[4..], &other, &what);
        }
    }
}

#[test]
fn every_bit_of_the_stream_counts() {
    let first = |stream| values(call(OPS[0], F32, &[1]).ints("stream", &[stream]))[0].to_bits();
    let firsts: std::collections::BTreeSet<_> = (0..64).map(|bit| 1 << bit).chain([0]).map(first).collect();
    assert_eq!(firsts.len(), 65);
}

#[test]
fn unseeded_calls_differ_and_a_plan_repeats() -> Result<()> {
    let draw = |gpu: &Gpu| {
        let outputs = dynamic::op(OPS[1])?.run(gpu, &Args::new().attribute("shape", vec![16i64]))?;
        outputs[0].typed::<f32>()
    };
    let (gpu, other) = (Gpu::new()?, Gpu::new()?);
    let first = draw(&gpu)?.to_vec()?;
    assert_ne!(first, draw(&gpu)?.to_vec()?);
    assert_ne!(first, draw(&other)?.to_vec()?);

    let plan = gpu.capture(|| draw(&gpu))?;
    let replay = || plan.run().and_then(|()| plan.output().to_vec());
    assert_ne!(replay()?, first);
    assert_eq!(replay()?, replay()?);
    Ok(())
}

#[test]
fn bad_attributes_are_refused() {
    let uniform = |dtype, low: f64, high: f64| call(OPS[0], dtype, &[2]).attr("low", low).attr("high", high);
    uniform(F32, 2.0, 1.0).fails(Invalid, "low 2.0 is above high 1.0");
    uniform(F32, 0.0, f64::INFINITY).fails(Invalid, "must lie within");
    uniform(F32, f64::NAN, 1.0).fails(Invalid, "must lie within");
    uniform(F16, 0.0, 1e5).fails(Invalid, "±65504");
    uniform(F16, 2048.5, 2049.5).fails(Invalid, "no value from low 2048.5");
    call(OPS[1], F32, &[2]).attr("scale", f64::INFINITY).fails(Invalid, "must be finite");
    call(OPS[1], F32, &[2]).attr("mean", f64::NAN).fails(Invalid, "must be finite");
    Trial::new(OPS[1]).attr("shape", vec![2i64, -1]).fails(Invalid, "length -1 is negative");
}
