//! One way to time everything: batches of back-to-back runs, each ending in a wait, by the wall clock.

use std::cell::Cell;
use std::time::{Duration, Instant};

const BATCH_SECONDS: f64 = 0.02;
const BATCHES: usize = 5;
/// A GPU that has been idle for a second or so lowers its clock, and takes a while under load to raise it again.
const IDLE: Duration = Duration::from_millis(1000);
const WAKING: Duration = Duration::from_millis(500);

thread_local!(static LAST_BUSY: Cell<Option<Instant>> = const { Cell::new(None) });

/// The median time of one run, in microseconds. `batch(n)` does n runs and waits for them.
pub fn micros<E>(mut batch: impl FnMut(usize) -> Result<(), E>) -> Result<f64, E> {
    let mut seconds = |runs: usize| {
        let start = Instant::now();
        batch(runs).map(|()| start.elapsed().as_secs_f64())
    };
    let (start, is_awake) = (Instant::now(), LAST_BUSY.get().is_some_and(|then| then.elapsed() < IDLE));
    seconds(1)?;
    let mut runs = 1;
    loop {
        if seconds(runs)? < BATCH_SECONDS && runs < 1 << 20 {
            runs *= 2;
        } else if is_awake || start.elapsed() > WAKING {
            break;
        }
    }
    let mut times = (0..BATCHES).map(|_| seconds(runs)).collect::<Result<Vec<_>, E>>()?;
    LAST_BUSY.set(Some(Instant::now()));
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2] / runs as f64 * 1e6)
}
