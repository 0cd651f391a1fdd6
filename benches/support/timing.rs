//! One way to time everything: batches of back-to-back runs, each ending in a wait, by the wall clock.

use std::time::Instant;

const BATCH_SECONDS: f64 = 0.02;
const BATCHES: usize = 5;

/// The median time of one run, in microseconds. `batch(n)` does n runs and waits for them.
pub fn micros<E>(mut batch: impl FnMut(usize) -> Result<(), E>) -> Result<f64, E> {
    let mut seconds = |runs: usize| {
        let start = Instant::now();
        batch(runs).map(|()| start.elapsed().as_secs_f64())
    };
    // Growing the batch also warms the caches and the clocks.
    seconds(1)?;
    let mut runs = 1;
    while seconds(runs)? < BATCH_SECONDS && runs < 1 << 20 {
        runs *= 2;
    }
    let mut times = (0..BATCHES).map(|_| seconds(runs)).collect::<Result<Vec<_>, E>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2] / runs as f64 * 1e6)
}
