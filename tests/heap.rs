//! What opkiln does to the heap. These tests have a process of their own, as they count its allocations.

#[path = "support/counting.rs"]
mod counting;
#[allow(dead_code)]
#[path = "support/pictures.rs"]
mod pictures;

use std::sync::Mutex;

use opkiln::texture::{ToTensor, ToTexture};
#[cfg(not(feature = "wgpu31"))]
use opkiln::wgpu30 as host;
#[cfg(feature = "wgpu31")]
use opkiln::wgpu31 as host;
use opkiln::{Gpu, Tensor, ops};

use host::wgpu::{TextureFormat, TextureUsages};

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

/// Every frame brings new textures, as a swap chain does, and polls a read.
#[test]
fn ten_thousand_frames_keep_memory_flat() {
    let _alone = ALONE.lock();
    let gpu = Gpu::new().unwrap();
    let texture = |usage| {
        let plane = pictures::Plane::new(&gpu, TextureFormat::Rgba8Unorm, [16, 9], usage, 0);
        host::texture(&gpu, &plane.texture).unwrap()
    };
    let textures = || [TextureUsages::TEXTURE_BINDING, TextureUsages::STORAGE_BINDING].map(texture);
    let ([camera, screen], reader) = (textures(), ToTensor::new(8, 8));
    let draw = || reader.run::<f32>(&camera).and_then(|x| ToTexture::new().run(&x, &screen).map(|()| x));
    let mut plan = gpu.capture(draw).unwrap();
    let (mut reading, mut arrived, wanted) = (None, 0, reader.run::<f32>(&camera).unwrap().to_vec().unwrap());
    let tenths = [(); 10].map(|()| {
        for _ in 0..1000 {
            let [frame, next] = textures();
            plan.swap_texture(&camera, &frame).and_then(|()| plan.swap_texture(&screen, &next)).unwrap();
            plan.run().and_then(|()| reader.run::<f32>(&frame)).and_then(|_| gpu.flush()).unwrap();
            if let Some(values) = reading.get_or_insert_with(|| plan.output().start_read().unwrap()).poll().unwrap() {
                assert_eq!(values, wanted);
                (reading, arrived) = (None, arrived + 1);
            }
        }
        gpu.check().unwrap();
        (counting::live_bytes(), gpu.memory().buffers_created)
    });
    // wgpu's pools grow until the most frames have been in flight. This is under 64 bytes a frame.
    assert!(tenths[9].0 - tenths[1].0 < 500_000 && tenths[9].1 == tenths[0].1 && arrived > 100, "{tenths:?} {arrived}");
}
