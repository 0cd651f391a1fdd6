//! Checks compiled models against their cases, or runs one on random inputs.

mod built;
mod check;
mod compare;
mod cosine;
mod find;
mod ports;
mod speed;
#[path = "../../../benches/support/timing.rs"]
mod timing;
mod trial;
mod value;

use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let done = match &args[..] {
        [flag, rest @ ..] if flag == "--try" => trial::run(rest),
        all => check::run(all),
    };
    done.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn open_gpu(is_baseline: bool) -> Result<opkiln::Gpu> {
    let gpu = if is_baseline { opkiln::Gpu::baseline() } else { opkiln::Gpu::new() }?;
    println!("{}{}", gpu.name(), if is_baseline { ", on WebGPU's default limits" } else { "" });
    Ok(gpu)
}
