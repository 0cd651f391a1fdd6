//! Times the benchmark workloads on burn, and prints one JSON line for each.

mod ops;
mod timing;
mod workloads;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use burn::tensor::{Device, DeviceKind};
use serde_json::json;

use timing::Timing;
use workloads::Workload;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: opkiln-peer-burn [--workloads PATH] [--first-result] [ID...]";

struct Arguments {
    workloads: PathBuf,
    first_result: bool,
    ids: Vec<String>,
}

fn arguments() -> Result<Arguments> {
    let mut parsed = Arguments { workloads: "../shared/workloads.json".into(), first_result: false, ids: Vec::new() };
    let mut words = std::env::args().skip(1);
    while let Some(word) = words.next() {
        match word.as_str() {
            "--workloads" => parsed.workloads = words.next().ok_or(USAGE)?.into(),
            "--first-result" => parsed.first_result = true,
            flag if flag.starts_with('-') => return Err(USAGE.into()),
            _ => parsed.ids.push(word),
        }
    }
    Ok(parsed)
}

/// Prints the result of `measure`, or why there is none. burn reports most faults by panicking.
fn report(id: &str, measure: impl FnOnce() -> Result<Timing>) {
    let start = Instant::now();
    let outcome = catch_unwind(AssertUnwindSafe(measure)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(text.unwrap_or("burn panicked").into())
    });
    let line = match outcome {
        Ok(Timing { micros, note }) => {
            let micros = (micros * 1e3).round() / 1e3;
            let mut line = json!({"id": id, "impl": "burn", "micros": micros});
            if !note.is_empty() {
                line["note"] = note.into();
            }
            line
        }
        Err(error) => json!({"id": id, "impl": "burn", "error": error.to_string()}),
    };
    println!("{line}");
    eprintln!("burn: {id} took {:.1?}", start.elapsed());
}

fn run() -> Result<()> {
    let arguments = arguments()?;
    let all = workloads::load(&arguments.workloads)?;
    let find = |id: &str| {
        let found = all.iter().find(|workload| workload.id == id);
        found.ok_or_else(|| format!("no workload has the id `{id}`"))
    };
    let selected: Vec<&Workload> = if arguments.ids.is_empty() && !arguments.first_result {
        all.iter().collect()
    } else {
        let found = arguments.ids.iter().map(|id| find(id));
        found.collect::<std::result::Result<_, _>>()?
    };

    let device = Device::vulkan(DeviceKind::DefaultDevice);
    let adapter = device.identity().ok_or("the device has no name")?.name;
    println!("{}", json!({"impl": "burn", "adapter": adapter}));

    if arguments.first_result {
        let matmul = find("matmul")?;
        report("first-result", || timing::first_result(&ops::prepare(matmul, &device)?, &device));
    }
    for workload in selected {
        report(&workload.id, || timing::steady(workload, &ops::prepare(workload, &device)?, &device));
        device.memory_cleanup();
    }
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
