//! Where a step's time goes, when it is recorded into one pass of our own and waited for.

use std::error::Error;
use std::time::Instant;

use opkiln::Plan;
use opkiln::wgpu31::{self, wgpu};
use serde_json::{Value, json};

const RUNS: usize = 101;

/// In microseconds. The GPU's own time lies within the wait.
pub fn medians<T>(plan: &Plan<T>, rewind: impl Fn() -> opkiln::Result<()>) -> Result<Value, Box<dyn Error>> {
    let gpu = plan.gpu();
    let (device, queue) = wgpu31::device(gpu)?;
    let query_set =
        &device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 });
    let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    let ticks =
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 16, usage, mapped_at_creation: false });
    let mut times: [Vec<f64>; 5] = Default::default();
    for _ in 0..RUNS {
        rewind().and_then(|()| gpu.check())?;
        let mut last = Instant::now();
        let mut lap = |stage: usize| {
            times[stage].push(std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64() * 1e6)
        };
        let mut encoder = device.create_command_encoder(&Default::default());
        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        });
        wgpu31::record(
            plan,
            &mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes }),
        )?;
        encoder.resolve_query_set(query_set, 0..2, &ticks, 0);
        lap(0);
        let commands = encoder.finish();
        lap(1);
        queue.submit([commands]);
        lap(2);
        device.poll(wgpu::PollType::wait_indefinitely())?;
        lap(3);
        let both = wgpu31::tensor::<u64>(gpu, &ticks, 0, [2])?.to_vec()?;
        times[4].push((both[1] - both[0]) as f64 * f64::from(queue.get_timestamp_period()) / 1e3);
    }
    let [encode, finish, submit, wait, own] = times.map(|mut all| {
        all.sort_by(f64::total_cmp);
        all[RUNS / 2].round()
    });
    Ok(json!({"task": "stages", "encode": encode, "finish": finish, "submit": submit, "wait": wait, "gpu": own}))
}
