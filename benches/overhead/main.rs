//! What opkiln costs beside a hand-written wgpu program doing the same work. `--json` prints JSON lines.

#[path = "../support/by_hand.rs"]
mod by_hand;
mod chain;
#[path = "../../tests/support/counting.rs"]
mod counting;
#[path = "../support/timing.rs"]
mod timing;

use std::time::Instant;

use opkiln::{Gpu, Tensor, ops, wgpu31};
use serde_json::json;

use by_hand::Kernel;
use chain::{PRODUCTS, SUMS};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIDE: usize = 4096;
const MATMUL: &str = "
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var sum = 0.0;
    for (var k = 0u; k < 4096u; k++) {
        sum += a[id.y * 4096u + k] * b[k * 4096u + id.x];
    }
    y[id.y * 4096u + id.x] = sum;
}";

fn main() -> Result<()> {
    let empty = std::env::temp_dir().join(format!("opkiln-shaders-{}", std::process::id()));
    std::fs::create_dir(&empty)?;
    // SAFETY: there is no other thread yet.
    unsafe {
        // With the drivers' shader caches off, a first result costs what it does on a new machine.
        std::env::set_var("__GL_SHADER_DISK_CACHE", "0");
        // In case the driver still reads what earlier runs wrote.
        std::env::set_var("__GL_SHADER_DISK_CACHE_PATH", &empty);
        std::env::set_var("MESA_SHADER_CACHE_DISABLE", "true");
    }
    let is_json = std::env::args().any(|arg| arg == "--json");
    let report = |id: &str, by: &str, micros: f64| match is_json {
        true => println!("{}", json!({"id": id, "impl": by, "micros": micros})),
        false => println!("{id:17} {by:8} {micros:12.2} us"),
    };
    let gpu = Gpu::new()?;
    println!(
        "{}",
        if is_json { json!({"impl": "opkiln", "adapter": gpu.name()}).to_string() } else { gpu.name().into() }
    );

    let [ours, theirs] = first_result(&gpu)?;
    report("first-result", "opkiln", ours);
    report("first-result", "by-hand", theirs);
    for chain in [SUMS, PRODUCTS] {
        let [calls, plan] = chain.micros(&gpu)?;
        report(chain.id, "opkiln", calls);
        report(&format!("{}-plan", chain.id), "opkiln", plan);
        report(chain.id, "by-hand", chain.micros_by_hand(&gpu)?);
    }
    for (id, count) in [("allocations", allocations(&gpu)?), ("new-pipelines", new_pipelines(&gpu)?)] {
        match is_json {
            true => println!("{}", json!({"id": id, "impl": "opkiln", "count": count})),
            false => println!("{id:17} {:8} {count:12}", "opkiln"),
        }
    }
    Ok(std::fs::remove_dir_all(empty)?)
}

/// The upload, the compilation, the product and the download: ours, and then a hand-written one's.
fn first_result(gpu: &Gpu) -> Result<[f64; 2]> {
    // Small whole numbers, so that every order of summing gives the same result.
    let matrix = |seed: u32| (0..(SIDE * SIDE) as u32).map(|i| (i.wrapping_mul(seed) >> 29) as f32).collect::<Vec<_>>();
    let (a, b) = (matrix(0x9e37_79b9), matrix(0x85eb_ca6b));

    let start = Instant::now();
    let upload = |values| Tensor::from_slice(gpu, values, [SIDE, SIDE]);
    let ours = ops::mat_mul(&upload(&a)?, &upload(&b)?)?.to_vec()?;
    let our_time = start.elapsed();

    let start = Instant::now();
    let kernel = Kernel::new(wgpu31::device(gpu)?, MATMUL);
    let y = kernel.upload(&a);
    kernel.submit([&kernel.bind(&[&kernel.upload(&a), &kernel.upload(&b), &y])], [SIDE as u32 / 16; 2]);
    let theirs = kernel.download::<f32>(&y)?;
    let times = [our_time, start.elapsed()].map(|time| time.as_secs_f64() * 1e6);
    if ours == theirs { Ok(times) } else { Err("the two products differ".into()) }
}

/// Of 50 warm calls and a replay of them. That is less than a batch, as wgpu allocates when one is submitted.
fn allocations(gpu: &Gpu) -> Result<usize> {
    let ones = SUMS.upload(gpu)?;
    let plan = gpu.capture(|| SUMS.call(&ones, 50))?;
    let mut count = 0;
    for _warming in 0..4 {
        gpu.check()?;
        let before = counting::allocations();
        SUMS.call(&ones, 50)?;
        plan.run()?;
        count = counting::allocations() - before;
    }
    Ok(count)
}

/// Made by 1000 new shapes on warm variants.
fn new_pipelines(gpu: &Gpu) -> Result<usize> {
    let run = |rows: usize, columns: usize| {
        let (x, row) = (Tensor::<f32>::zeros(gpu, [rows, columns])?, Tensor::zeros(gpu, [columns])?);
        ops::softmax(&ops::add(&x, &row)?)
    };
    run(2, 4)?;
    run(2, 3)?;
    let warm = gpu.pipeline_count();
    (0..1000).try_for_each(|i| run(3 + i / 3, 2 + i % 3).map(drop))?;
    gpu.check()?;
    Ok(gpu.pipeline_count() - warm)
}
