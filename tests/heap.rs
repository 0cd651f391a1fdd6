//! What opkiln does to the heap. These tests have a process of their own, as they count its allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering};

use opkiln::{Gpu, Tensor, ops};

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
static ALONE: Mutex<()> = Mutex::new(());

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size() as isize, Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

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
            let before = ALLOCATIONS.get();
            calls().unwrap();
            plan.run().unwrap();
            ALLOCATIONS.get() - before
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
            (LIVE_BYTES.load(Ordering::Relaxed).max(host), (gpu.memory().in_use + gpu.memory().idle).max(device))
        })
    });
    gpu.check().unwrap();
    assert!(tenths[1..].iter().all(|(host, device)| *host < tenths[0].0 + (1 << 20) && *device == tenths[0].1), "{tenths:?}");
}
