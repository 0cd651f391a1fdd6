//! Ten times the items take about ten times as long. This has a process of its own, so that no other test is timed.

use std::time::{Duration, Instant};

use opkiln::{Gpu, Tensor, ops};

/// What is quadratic takes 100 times as long or more. A busy machine gets several tries.
fn assert_linear(what: &str, time: impl Fn(&Gpu, usize) -> Duration) {
    let ratio = |_| {
        let [small, large] = [2_000, 20_000].map(|count| time(&Gpu::new().unwrap(), count).as_secs_f64());
        println!("{what}: {small:.3} s and {large:.3} s");
        large / small
    };
    assert!((0..3).map(ratio).any(|ratio| ratio < 25.0), "{what}");
}

fn timed<T>(work: impl FnOnce() -> opkiln::Result<T>) -> Duration {
    let start = Instant::now();
    let _kept = work().unwrap();
    start.elapsed()
}

fn scalars(gpu: &Gpu, count: usize) -> Vec<Tensor<u32>> {
    (0..count).map(|_| Tensor::zeros(gpu, [1]).unwrap()).collect()
}

#[test]
fn cost_grows_with_the_job() {
    assert_linear("explain", |gpu, count| {
        let x = Tensor::scalar(gpu, 1u32).unwrap();
        timed(|| gpu.explain(|| (0..count).map(|_| ops::bitwise_not(&x)).collect::<opkiln::Result<Vec<_>>>()))
    });
    assert_linear("Split.run_into", |gpu, count| {
        let (x, parts) = (Tensor::<u32>::zeros(gpu, [count]).unwrap(), scalars(gpu, count));
        let (split, parts) = (ops::Split::new().num_outputs(count as i64), Vec::from_iter(&parts));
        gpu.warm_up(|| split.run(&x)).and_then(|()| gpu.check()).unwrap();
        timed(|| split.run_into(&x, &parts))
    });
    assert_linear("eviction", |gpu, count| {
        drop(scalars(gpu, count));
        gpu.check().unwrap();
        gpu.set_memory_limit(Some(gpu.memory().idle));
        timed(|| (0..count / 2).map(|_| Tensor::<u32>::zeros(gpu, [128])).collect::<opkiln::Result<Vec<_>>>())
    });
}
