//! What opkiln does to the heap. These tests have a process of their own, as they count its allocations.

#[path = "support/counting.rs"]
mod counting;

use std::sync::Mutex;

use opkiln::{Gpu, Tensor, ops};

static ALONE: Mutex<()> = Mutex::new(());

/// wgpu allocates when a batch is submitted, so this stays within one batch.
#[test]
fn warm_calls_and_replays_allocate_nothing() {
    let _alone = ALONE.lock();
    for gpu in [Gpu::new().unwrap(), Gpu::baseline().unwrap()] {
        let (x, row) = (Tensor::<u32>::zeros(&gpu, [3, 5]).unwrap(), Tensor::zeros(&gpu, [5]).unwrap());
        let calls = || {
            let y = (0..10).try_fold(x.clone(), |y, _| ops::bitwise_xor(&ops::bitwise_not(&y)?, &row))?;
            ops::BitwiseOr::new().run_into(&x, &y, &x)
        };
        let plan = gpu.capture(calls).unwrap();
        let counts = [(); 5].map(|()| {
            gpu.check().unwrap();
            let before = counting::allocations();
            calls().unwrap();
            plan.run().unwrap();
            counting::allocations() - before
        });
        assert!(counts[0] > 0 && counts[4] == 0, "{counts:?}");
    }
}

#[test]
fn a_million_ops_with_changing_shapes_and_no_read_keep_memory_flat() {
    let _alone = ALONE.lock();
    let gpu = Gpu::new().unwrap();
    let inputs: Vec<_> = (1..=500).map(|len| Tensor::<u32>::zeros(&gpu, [len]).unwrap()).collect();
    // The most of each over a tenth of the run, as the work in flight comes and goes.
    let tenths = [(); 10].map(|()| {
        (0..100_000).fold((0, 0), |(host, device), i| {
            ops::bitwise_not(&inputs[i * 7 % inputs.len()]).unwrap();
            (counting::live_bytes().max(host), (gpu.memory().in_use + gpu.memory().idle).max(device))
        })
    });
    gpu.check().unwrap();
    assert!(
        tenths[1..].iter().all(|(host, device)| *host < tenths[0].0 + (1 << 20) && *device == tenths[0].1),
        "{tenths:?}"
    );
}
