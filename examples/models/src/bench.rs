//! Timing and profiles, by the method of benches/peers and with its JSON lines.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opkiln::{Gpu, Plan, Tensor};
use serde_json::json;

const WARM_UPS: usize = 3;
const BATCHES: usize = 5;
const BATCH_SECONDS: f64 = 0.04;

pub fn print_adapter(gpu: &Gpu) {
    println!("{}", json!({"impl": "opkiln", "adapter": gpu.name()}));
}

/// Prints the median of `seconds`.
pub fn print_time(id: &str, mut seconds: Vec<f64>) {
    seconds.sort_by(f64::total_cmp);
    let micros = (seconds[seconds.len() / 2] * 1e7).round() / 10.0;
    println!("{}", json!({"id": id, "impl": "opkiln", "micros": micros}));
}

/// Times batches of back-to-back runs, each of which ends with one wait.
pub fn time(id: &str, plan: &Plan<Tensor<f32>>, with_profile: bool) -> Result<()> {
    let batch = |runs: usize| -> Result<f64> {
        let start = Instant::now();
        (0..runs).try_for_each(|_| plan.run())?;
        plan.gpu().check()?;
        Ok(start.elapsed().as_secs_f64() / runs as f64)
    };
    // A lone run's time is largely the wait, so each warm-up sizes the next batch.
    let runs = (0..WARM_UPS).try_fold(1, |runs, _| batch(runs).map(|each| (BATCH_SECONDS / each).ceil() as usize))?;
    ensure_finite(id, plan.output())?;
    print_time(id, (0..BATCHES).map(|_| batch(runs)).collect::<Result<_>>()?);
    if with_profile { profile(id, plan) } else { Ok(()) }
}

pub fn ensure_finite(id: &str, output: &Tensor<f32>) -> Result<()> {
    ensure!(output.to_vec()?.iter().all(|value| value.is_finite()), "{id} gave a value that isn't finite");
    Ok(())
}

/// Prints the GPU's time by op, variant and pass, from the fastest of a few runs of each step.
pub fn profile<T>(id: &str, plan: &Plan<T>) -> Result<()> {
    let mut times = plan.profile()?;
    for _ in 1..WARM_UPS {
        times.iter_mut().zip(plan.profile()?).for_each(|(best, time)| *best = time.min(*best));
    }
    let mut rows = BTreeMap::<String, (usize, Duration)>::new();
    for (step, time) in plan.steps().iter().zip(&times) {
        let row = rows.entry(format!("{}/{}/{}", step.op(), step.variant(), step.pass())).or_default();
        *row = (row.0 + 1, row.1 + *time);
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, (_, time))| Reverse(*time));
    let total: Duration = times.iter().sum();
    println!("{id:<48} {:>10} {:>11} {:>6}", "dispatches", "µs", "share");
    for (name, (count, time)) in rows.into_iter().chain([("all".into(), (times.len(), total))]) {
        let (micros, share) = (time.as_secs_f64() * 1e6, 100.0 * time.div_duration_f64(total));
        println!("  {name:<46} {count:>10} {micros:>11.1} {share:>5.1}%");
    }
    Ok(())
}
