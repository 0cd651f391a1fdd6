use opkiln::{Element, Gpu, Packed, Plan, Tensor, f16, ops};

use crate::{both_modes, gpu, host, words};

#[test]
fn every_dtype_survives_a_round_trip() {
    fn check<T: Element>(gpu: &Gpu, code: i64) {
        let values = [T::LOWEST, T::HIGHEST, T::default()];
        assert_eq!(Tensor::from_slice(gpu, &values, [3]).unwrap().to_vec().unwrap(), values);
        assert_eq!(Tensor::scalar(gpu, T::HIGHEST).unwrap().to_vec().unwrap(), [T::HIGHEST]);
        assert_eq!(Tensor::<T>::zeros(gpu, [3]).unwrap().to_vec().unwrap(), [T::default(); 3]);
        assert_eq!(Tensor::<T>::from_slice(gpu, &[], [2, 0]).unwrap().to_vec().unwrap(), []);
        assert_eq!((T::ONNX_CODE, size_of::<T::Stored>()), (code, T::DTYPE.stored_bytes()));
    }
    let gpu = gpu();
    let checks: [fn(&Gpu, i64); 11] = [
        check::<f32>,
        check::<u8>,
        check::<i8>,
        check::<u16>,
        check::<i16>,
        check::<i32>,
        check::<i64>,
        check::<bool>,
        check::<f16>,
        check::<u32>,
        check::<u64>,
    ];
    for (check, code) in checks.into_iter().zip([1, 2, 3, 4, 5, 6, 7, 9, 10, 12, 13]) {
        check(&gpu, code);
    }
}

#[test]
fn reads_can_be_awaited() {
    let gpu = gpu();
    let flipped = ops::bitwise_not(&words(&gpu, &[1, 2])).unwrap();
    assert_eq!(pollster::block_on(flipped.read()).unwrap(), [!1, !2]);
    pollster::block_on(gpu.check_async()).unwrap();
}

#[test]
fn a_read_gives_the_values_at_its_call() {
    let gpu = gpu();
    let x = words(&gpu, &[1]);
    let (bytes, any) = (Tensor::from_bytes(&gpu, &[1], [1]).unwrap(), opkiln::dynamic::AnyTensor::from(x.clone()));
    let (first, first_bytes, packed) = (x.read(), any.read_bytes(), bytes.read_bytes());
    x.write(&[2]).unwrap();
    bytes.write(&[Packed(2)]).unwrap();
    let second = x.read();
    ops::BitwiseNot::new().run_into(&x, &x).unwrap();
    drop(x.read());
    assert_eq!([pollster::block_on(second).unwrap(), pollster::block_on(first).unwrap()], [[2], [1]]);
    assert_eq!(pollster::block_on(first_bytes).unwrap(), [1, 0, 0, 0]);
    assert_eq!(pollster::block_on(packed).unwrap(), [1]);
    assert_eq!(x.to_vec().unwrap(), [!2]);
}

#[test]
fn futures_can_go_to_other_threads() {
    fn sendable(_: impl Send) {}
    let gpu = gpu();
    let (x, plan) = (words(&gpu, &[1]), gpu.capture(|| Ok(())).unwrap());
    sendable((x.read(), gpu.check_async(), gpu.ready(), plan.profile_async()));
    pollster::block_on(gpu.ready()).unwrap();
}

#[test]
fn bytes_pack_and_unpack_at_every_length() {
    let gpu = gpu();
    for len in [0, 1, 2, 3, 4, 5, 1027] {
        let bytes: Vec<u8> = (0..len).map(|i| (i * 37 + 200) as u8).collect();
        let slots = Tensor::from_bytes(&gpu, &bytes, [len]).unwrap().unpack().unwrap();
        assert_eq!(slots.to_vec().unwrap(), bytes);
        assert_eq!(slots.pack().unwrap().to_vec().unwrap(), bytes.into_iter().map(Packed).collect::<Vec<_>>());
    }
}

/// A workgroup takes 64 outputs of an integer product, and 1024 of a bitwise op, which is past some devices' largest tensor.
#[test]
fn more_than_65535_workgroups() {
    let gpu = gpu();
    let rows: Vec<u32> = (0..65_540).collect();
    let column = Tensor::from_slice(&gpu, &rows, [rows.len(), 1]).unwrap();
    let product = ops::mat_mul(&column, &Tensor::from_slice(&gpu, &[3; 64], [1, 64]).unwrap()).unwrap();
    assert!(product.to_vec().unwrap().into_iter().eq(rows.iter().flat_map(|row| [3 * row; 64])));

    let largest = host::device(&gpu).unwrap().0.limits().max_storage_buffer_binding_size / 4;
    let values: Vec<u32> = (0..largest.min(65_536 * 1024 + 1027) as u32).collect();
    let flipped = ops::bitwise_not(&words(&gpu, &values)).unwrap();
    assert!(flipped.to_vec().unwrap().into_iter().eq(values.into_iter().map(|x| !x)));
}

#[test]
fn a_write_does_not_overtake_earlier_ops() {
    for gpu in both_modes() {
        let x = words(&gpu, &[1]);
        let before = ops::bitwise_not(&x).unwrap();
        x.write(&[2]).unwrap();
        let after = ops::bitwise_not(&x).unwrap();
        assert_eq!([before.to_vec().unwrap(), after.to_vec().unwrap()], [[!1], [!2]]);
    }
}

#[test]
fn a_tensor_dropped_while_its_work_is_pending_corrupts_nothing() {
    for gpu in both_modes() {
        // Each upload gets the buffer that the last one's pending ops still read and write.
        let twice = |i| ops::bitwise_not(&ops::bitwise_not(&words(&gpu, &[i; 5])).unwrap()).unwrap();
        let results: Vec<_> = (0..300).map(twice).collect();
        for (i, result) in (0..).zip(results) {
            assert_eq!(result.to_vec().unwrap(), [i; 5]);
        }
        assert!(gpu.memory().buffers_created < 310);
    }
}

#[test]
fn eight_threads_share_one_gpu() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Gpu, Tensor<f16>, Plan<Tensor<f32>>, opkiln::Error, ops::BitShift)>();
    for gpu in both_modes() {
        std::thread::scope(|scope| {
            for thread in 0..8u32 {
                let gpu = &gpu;
                scope.spawn(move || {
                    for round in 0..40u32 {
                        let (len, mut expected) = (1 + (round + thread) as usize % 9, thread);
                        let mut x = words(gpu, &vec![thread; len]);
                        for step in 0..10 {
                            let key = (round * 10 + step).wrapping_mul(0x9e37_79b9) ^ thread;
                            x = ops::bitwise_xor(&x, &Tensor::scalar(gpu, key).unwrap()).unwrap();
                            expected ^= key;
                        }
                        assert_eq!(x.to_vec().unwrap(), vec![expected; len]);
                    }
                });
            }
        });
    }
}

#[test]
fn a_caller_can_see_the_variant_and_its_wgsl() {
    for (gpu, space) in both_modes().into_iter().zip(["var<immediate>", "var<uniform>"]) {
        let steps = |len| gpu.explain(|| ops::bitwise_not(&Tensor::<u32>::zeros(&gpu, [len])?)).unwrap();
        let variants = [8, 7, 20_001].map(|len| steps(len).iter().map(|step| step.variant()).collect::<Vec<_>>());
        assert_eq!(variants, [vec!["vec4"], vec!["general"], vec!["vec4_tail"; 2]]);
        assert!(steps(8)[0].wgsl().contains(space) && steps(0).is_empty());
    }
}

#[test]
fn new_shapes_make_no_new_pipelines() {
    let gpu = gpu();
    let run = |rows: usize, columns: usize| {
        let (a, b) = (Tensor::<u32>::zeros(&gpu, [rows, columns]).unwrap(), Tensor::zeros(&gpu, [columns]).unwrap());
        ops::bitwise_and(&a, &b).unwrap();
    };
    run(2, 4);
    run(2, 3);
    let warm = gpu.pipeline_count();
    (0..1000).for_each(|i| run(2 + i % 25, 2 + i / 25));
    assert_eq!(gpu.pipeline_count(), warm);
}
