//! The timing method, which is the same as that of `../timing.py`.

use std::time::Instant;

use burn::tensor::{Device, capture};

use crate::Result;
use crate::ops::Job;
use crate::workloads::Workload;

const WARM_UPS: usize = 3;
/// An idle GPU lowers its clock, and takes a while under load to raise it again.
const WAKING_SECONDS: f64 = 0.5;
const BATCHES: usize = 5;
const BATCH_SECONDS: f64 = 0.04;
/// Below this, the host's work for each call may hide the kernel's time.
const SHORT_MICROS: f64 = 100.0;
/// Where the peers set the target, they get the benefit of the doubt for longer.
const SHORT_REFERENCE_MICROS: f64 = 1000.0;
const RECORDED_CALLS: usize = 32;

pub struct Timing {
    pub micros: f64,
    pub note: String,
}

/// Microseconds per call: the median of several batches, each with one wait at its end.
fn median_micros(mut call: impl FnMut() -> Result<()>, device: &Device) -> Result<f64> {
    let mut batch = |calls: usize| -> Result<f64> {
        let start = Instant::now();
        for _ in 0..calls {
            call()?;
        }
        device.sync()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    let mut seconds = f64::INFINITY;
    for _ in 0..WARM_UPS {
        seconds = batch(1)?;
    }
    // A lone call's time is mostly the wait, so earlier batches size the timed ones.
    let filling = |seconds: f64| (BATCH_SECONDS / seconds).ceil() as usize;
    let start = Instant::now();
    while start.elapsed().as_secs_f64() < WAKING_SECONDS {
        seconds = batch(filling(seconds))?;
    }
    let calls = filling(seconds);
    let mut times = (0..BATCHES).map(|_| batch(calls)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2] * 1e6)
}

fn eager_micros(job: &Job, device: &Device) -> Result<f64> {
    let call = || {
        // Fusion drops work whose result is gone before a flush, and merges the calls between two.
        let _output = (job.call)();
        Ok(device.flush()?)
    };
    median_micros(call, device)
}

fn replayed_micros(job: &Job, device: &Device) -> Result<f64> {
    let call = |_| {
        let output = (job.call)();
        device.flush().expect("a flush while recording failed");
        output
    };
    let calls = || Vec::from_iter((0..RECORDED_CALLS).map(call));
    let mut graph = capture(device, calls);
    if !graph.is_hardware() {
        return Err("burn could not record the calls".into());
    }
    let replay = || {
        // SAFETY: `job` holds the inputs and `graph` the outputs, and only this thread uses them.
        unsafe { graph.replay() };
        Ok(device.flush()?)
    };
    Ok(median_micros(replay, device)? / RECORDED_CALLS as f64)
}

/// The time of one op once its kernels are compiled and tuned.
pub fn steady(workload: &Workload, job: &Job, device: &Device) -> Result<Timing> {
    device.sync()?;
    (job.call)().read_one()?;
    let mut micros = eager_micros(job, device)? / job.ops as f64;
    let mut notes = Vec::from_iter(job.note.map(String::from));
    let short = match workload.against.as_str() {
        "peers" => SHORT_REFERENCE_MICROS,
        _ => SHORT_MICROS,
    };
    if micros < short && job.ops == 1 {
        match replayed_micros(job, device) {
            Ok(replayed) => {
                notes.push(format!("eager: {micros:.1} µs; replayed: {replayed:.1} µs"));
                micros = micros.min(replayed);
            }
            Err(error) => notes.push(format!("not replayed: {error}")),
        }
    }
    let note = notes.join("; ");
    Ok(Timing { micros, note })
}

/// The time from the first call, with the inputs ready, until its result is on the host.
pub fn first_result(job: &Job, device: &Device) -> Result<Timing> {
    device.sync()?;
    let start = Instant::now();
    (job.call)().read_one()?;
    Ok(Timing {
        micros: start.elapsed().as_secs_f64() * 1e6,
        note: "the first matmul of a process, with compilation and autotune".into(),
    })
}
