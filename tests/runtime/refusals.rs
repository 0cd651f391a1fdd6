//! Buffers that the application has mapped or destroyed.

use opkiln::ErrorKind::Invalid;
use opkiln::{Tensor, ops};

use crate::host::wgpu::{self, BufferUsages};
use crate::interop::own_device;
use crate::{assert_error, host, words};

const CAUSE: &[&str] = &["mapped, destroyed"];

fn buffer(device: &wgpu::Device, mapped_at_creation: bool) -> wgpu::Buffer {
    let usage = BufferUsages::STORAGE;
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 8, usage, mapped_at_creation })
}

#[test]
fn only_the_work_on_a_bad_buffer_fails_with_what_follows_from_it() {
    for is_mapped in [true, false] {
        let (device, queue) = own_device();
        let gpu = host::gpu(&device, &queue).unwrap();
        let (frame, x) = (buffer(&device, is_mapped), words(&gpu, &[1, 2]));
        let imported = host::tensor::<u32>(&gpu, &frame, 0, [2]).unwrap();
        ops::BitwiseNot::new().run_into(&x, &x).unwrap();
        let bad = ops::bitwise_not(&ops::bitwise_not(&imported).unwrap()).unwrap();
        // This gets the buffer that the first of those two ops was to fill.
        let good = ops::bitwise_not(&x).unwrap();
        if !is_mapped {
            frame.destroy();
        }
        assert_eq!([good.to_vec().unwrap(), x.to_vec().unwrap()], [[1, 2], [!1, !2]]);
        assert_error(gpu.flush(), Invalid, CAUSE);
        gpu.check().unwrap();
        assert_error(bad.to_vec(), Invalid, CAUSE);
        assert_error(ops::bitwise_not(&bad), Invalid, CAUSE);
        assert_error(imported.to_vec(), Invalid, CAUSE);
        assert_error(imported.write(&[3, 4]), Invalid, CAUSE);
        if is_mapped {
            frame.unmap();
            imported.write(&[3, 4]).unwrap();
            ops::BitwiseNot::new().run_into(&imported, &bad).unwrap();
            assert_eq!(bad.to_vec().unwrap(), [!3, !4]);
        }
        gpu.check().unwrap();
    }
}

#[test]
fn a_plan_on_a_bad_buffer_fails_as_a_whole() {
    // The longer one spans several submissions.
    for steps in [3, 301] {
        let (device, queue) = own_device();
        let gpu = host::gpu(&device, &queue).unwrap();
        let frame = buffer(&device, true);
        let imported = host::tensor::<u32>(&gpu, &frame, 0, [2]).unwrap();
        let plan = gpu.capture(|| (0..steps).try_fold(imported.clone(), |x, _| ops::bitwise_not(&x))).unwrap();
        assert_error(plan.run().and_then(|()| gpu.flush()), Invalid, CAUSE);
        assert_error(plan.output().to_vec(), Invalid, CAUSE);
        frame.unmap();
        plan.run().unwrap();
        assert_eq!(plan.output().to_vec().unwrap(), [!0; 2]);
    }
}

#[test]
fn an_exported_buffer_can_be_destroyed_too() {
    let (device, queue) = own_device();
    let gpu = host::gpu(&device, &queue).unwrap();
    let x = Tensor::<u32>::zeros(&gpu, [2]).unwrap();
    host::buffer(&x).unwrap().buffer.destroy();
    let good = ops::bitwise_not(&words(&gpu, &[1])).unwrap();
    assert_error(x.to_vec(), Invalid, CAUSE);
    assert_error(x.write(&[1, 2]), Invalid, CAUSE);
    assert_error(ops::bitwise_or(&x, &x).and_then(|y| y.to_vec()), Invalid, CAUSE);
    assert_eq!(good.to_vec().unwrap(), [!1]);
}
