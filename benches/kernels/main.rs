//! Checks and times the cases of each op's bench.json. docs/testing.md has the options.

#[path = "../support/by_hand.rs"]
mod by_hand;
mod copy;
#[path = "../support/timing.rs"]
mod timing;
mod workload;

use std::process::ExitCode;

use opkiln::conformance::{Outcome, Runner};
use opkiln::dynamic::{self, Args, Op};
use opkiln::wgpu31::{self, wgpu};
use opkiln::{Gpu, Result};
use serde_json::json;

use workload::{Metric, Workload};

const SAMPLES: usize = 512;
const FLAGS: [&str; 4] = ["--bench", "--json", "--baseline", "--sweep"];

fn main() -> std::result::Result<ExitCode, Box<dyn std::error::Error>> {
    let (flags, ids): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|arg| arg.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    let mut workloads = workload::read_all()?;
    let is_known = |id: &String| id == "copy" || workloads.iter().any(|workload| workload.answers_to(id));
    if let Some(unknown) =
        flags.iter().find(|flag| !FLAGS.contains(&flag.as_str())).or(ids.iter().find(|id| !is_known(id)))
    {
        return Err(format!("{unknown} is no option, workload, op or set; the options are {:?}", &FLAGS[1..]).into());
    }
    workloads.retain(|workload| ids.is_empty() || ids.iter().any(|id| workload.answers_to(id)));

    let gpu = if has("--baseline") { as_in_a_browser()? } else { Gpu::new()? };
    let runner = Runner::sampling(gpu.clone(), dynamic::ops(), SAMPLES).reference(reference::reference);
    eprintln!("{}{}", gpu.name(), if has("--baseline") { ", with no optional feature but f16" } else { "" });
    let report = |id: &str, micros: f64, row: String| {
        // With --json, the table makes way on stdout.
        if has("--json") {
            println!("{}", json!({"id": id, "impl": "opkiln", "micros": micros}));
            eprintln!("{id:32} {micros:10.1} us  {row}");
        } else {
            println!("{id:32} {micros:10.1} us  {row}");
        }
    };
    let copy_micros = copy::micros(&Gpu::new()?)?;
    let copy_rate = copy::BYTES as f64 / copy_micros;
    report("copy", copy_micros, format!("{:8.1} GB/s", copy_rate / 1e3));

    let mut failures = 0;
    for workload in &workloads {
        let (id, own) = (&workload.case.name, workload.op.label());
        let args = runner.upload(&workload.case)?;
        let is_candidate =
            |op: &Op| has("--sweep") && op.label().strip_prefix(own).is_some_and(|rest| rest.starts_with('['));
        let candidates = dynamic::ops().iter().filter(|op| op.label() == own || is_candidate(op));
        // Side by side, since the driver takes a while to compile each.
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let (runner, args) = (&runner, &args);
            let judge = |op| (op, scope.spawn(move || runner.judge(op, &workload.case, args)));
            let judging: Vec<_> = candidates.copied().map(judge).collect();
            judging.into_iter().map(|(op, outcome)| (op, outcome.join().expect("a check panicked"))).collect()
        });
        for (op, outcome) in outcomes {
            let tunables = &op.label()[own.len()..];
            match outcome {
                Outcome::Passed { variant } => {
                    let micros = time(&gpu, op, &args)?;
                    let row = format!("{}  {} {tunables}", rates(workload, micros, copy_rate), variant.unwrap_or("-"));
                    report(&if has("--json") { format!("{id}{tunables}") } else { id.clone() }, micros, row);
                }
                outcome => {
                    failures += 1;
                    eprintln!("{id:32} {tunables} {outcome}");
                }
            }
        }
        drop(args);
        gpu.trim();
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// As `Gpu::baseline`, but with the adapter's largest buffers, which a page may ask for and some workloads need.
fn as_in_a_browser() -> std::result::Result<Gpu, Box<dyn std::error::Error>> {
    let instance = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor { backends: wgpu::Backends::PRIMARY, ..instance }.with_env());
    let power_preference = wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let adapter = pollster::block_on(instance.request_adapter(&options))?;
    let wgpu::Limits { max_buffer_size, max_storage_buffer_binding_size, .. } = adapter.limits();
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: adapter.features() & wgpu::Features::SHADER_F16,
        required_limits: wgpu::Limits { max_buffer_size, max_storage_buffer_binding_size, ..Default::default() },
        ..Default::default()
    }))?;
    Ok(wgpu31::gpu(&device, &queue)?)
}

/// Through a plan, so that this is the kernels' time and not that of looking arguments up by name.
fn time(gpu: &Gpu, op: &Op, args: &Args) -> Result<f64> {
    let plan = gpu.capture(|| op.run(gpu, args))?;
    timing::micros(|runs| (0..runs).try_for_each(|_| plan.run()).and_then(|()| gpu.check()))
}

fn rates(workload: &Workload, micros: f64, copy_rate: f64) -> String {
    let rate = |metric: &Metric| match metric {
        Metric::Bytes(bytes) => format!("{:8.1} GB/s {:5.2} of copy", bytes / micros / 1e3, bytes / micros / copy_rate),
        Metric::Operations(operations) => format!("{:8.2} TFLOP/s", operations / micros / 1e6),
    };
    let target = workload.target.iter().map(|(against, ratio)| format!("(target {ratio} of {against})"));
    workload.metrics.iter().map(rate).chain(target).collect::<Vec<_>>().join(" ")
}
