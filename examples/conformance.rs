//! Runs case files, or folders of them: `conformance [--baseline] [--verbose] PATH...`

use std::process::ExitCode;

use opkiln::conformance::{Report, Runner};
use opkiln::{Gpu, dynamic};

fn main() -> Result<ExitCode, opkiln::Error> {
    let (flags, paths): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|arg| arg.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    if paths.is_empty() || flags.iter().any(|flag| flag != "--baseline" && flag != "--verbose") {
        eprintln!("usage: conformance [--baseline] [--verbose] PATH...");
        return Ok(ExitCode::from(2));
    }
    let gpu = if has("--baseline") { Gpu::baseline() } else { Gpu::new() }?;
    println!("{}{}", gpu.name(), if has("--baseline") { ", on WebGPU's default limits" } else { "" });
    let runner = Runner::new(gpu, dynamic::ops()).reference(reference::reference);
    let mut report = Report::default();
    for path in &paths {
        report.merge(runner.run_path(path)?);
    }
    if has("--verbose") {
        println!("{report:#}")
    } else {
        println!("{report}")
    }
    Ok(if report.all_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
