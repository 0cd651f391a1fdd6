use opkiln::ErrorKind::Invalid;
use opkiln::{Packed, Tensor, ops};

use crate::host::wgpu::util::DeviceExt;
use crate::host::wgpu::{self, BufferUsages};
use crate::{assert_error, host, words};

/// An application's device, with no features. wgpu's own handler panics on any error that opkiln lets through.
pub fn own_device() -> (wgpu::Device, wgpu::Queue) {
    devices().0
}

pub fn devices() -> ((wgpu::Device, wgpu::Queue), wgpu::Adapter) {
    let mut instance = wgpu::InstanceDescriptor::new_without_display_handle();
    instance.backends = wgpu::Backends::PRIMARY;
    let adapter = pollster::block_on(wgpu::Instance::new(instance).request_adapter(&Default::default()));
    let adapter = adapter.expect("install a GPU driver, or mesa-vulkan-drivers and libvulkan1");
    (pollster::block_on(adapter.request_device(&Default::default())).unwrap(), adapter)
}

fn buffer(device: &wgpu::Device, contents: &[u32], usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(contents),
        usage,
    })
}

#[test]
fn tensors_over_two_ranges_of_one_buffer() {
    let (device, queue) = own_device();
    let gpu = host::gpu(&device, &queue).unwrap();
    let mut expected: Vec<u32> = (0..192).collect();
    let shared = buffer(&device, &expected, BufferUsages::STORAGE);
    let [whole, first, second] =
        [(0, 192), (0, 5), (256, 5)].map(|(offset, len)| host::tensor::<u32>(&gpu, &shared, offset, [len]).unwrap());
    ops::BitwiseNot::new().run_into(&first, &second).unwrap();
    first.write(&[9; 5]).unwrap();
    let bytes = host::tensor::<Packed<u8>>(&gpu, &shared, 512, [5]).unwrap();
    bytes.write(&[Packed(1); 5]).unwrap();
    let high = host::tensor::<Packed<u8>>(&gpu, &shared, 256, [1]).unwrap();
    Tensor::from_slice(&gpu, &[7u8], [1]).unwrap().pack_into(&high).unwrap();
    expected[..5].fill(9);
    expected[64..69].copy_from_slice(&[0xffff_ff07, !1, !2, !3, !4]);
    expected[128..130].copy_from_slice(&[0x0101_0101, 1]);
    assert_eq!(whole.to_vec().unwrap(), expected);
}

#[test]
fn wrong_buffers_are_refused() {
    let ((device, queue), adapter) = devices();
    let gpu = host::gpu_with_adapter(&adapter, &device, &queue).unwrap();
    let storage = buffer(&device, &[5; 70], BufferUsages::STORAGE);
    assert_error(
        host::tensor::<u32>(&gpu, &buffer(&device, &[0], BufferUsages::VERTEX), 0, [1]),
        Invalid,
        &["STORAGE", "VERTEX"],
    );
    assert_error(host::tensor::<u32>(&gpu, &storage, 4, [1]), Invalid, &["offset 4", "256"]);
    assert_error(host::tensor::<u32>(&gpu, &storage, 256, [7]), Invalid, &["28 bytes", "280"]);
    assert_error(host::tensor::<u32>(&gpu, &storage, u64::MAX - 255, [64]), Invalid, &["280"]);
    let (other, _) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    assert_error(
        host::tensor::<u32>(&gpu, &buffer(&other, &[0], BufferUsages::STORAGE), 0, [1]),
        Invalid,
        &["this device"],
    );
    assert_eq!(host::tensor::<u32>(&gpu, &storage, 256, [6]).unwrap().to_vec().unwrap(), [5; 6]);
}

#[test]
fn a_buffer_that_was_handed_out_is_never_recycled() {
    let (device, queue) = own_device();
    let gpu = host::gpu(&device, &queue).unwrap();
    let handed = host::buffer(&ops::bitwise_not(&words(&gpu, &[1, 2])).unwrap()).unwrap().buffer.clone();
    let _later: Vec<_> = (0..4).map(|_| words(&gpu, &[0, 0])).collect();
    assert_eq!(host::tensor::<u32>(&gpu, &handed, 0, [2]).unwrap().to_vec().unwrap(), [!1, !2]);
}

#[test]
fn a_plan_is_recorded_into_the_applications_pass() {
    let (device, queue) = own_device();
    let gpu = host::gpu(&device, &queue).unwrap();
    let frame = buffer(&device, &[0; 3], BufferUsages::STORAGE | BufferUsages::COPY_DST);
    let input = host::tensor::<u32>(&gpu, &frame, 0, [3]).unwrap();
    let plan = gpu.capture(|| ops::bitwise_xor(&ops::bitwise_not(&input)?, &words(&gpu, &[0xff]))).unwrap();
    let output = plan.output().clone();
    let mut encoder = device.create_command_encoder(&Default::default());
    host::record(&plan, &mut encoder.begin_compute_pass(&Default::default())).unwrap();
    // What the plan held must not be handed to these before the application submits.
    drop(plan);
    let later: Vec<_> = (0..4).map(|_| words(&gpu, &[7; 3])).collect();
    queue.write_buffer(&frame, 0, bytemuck::cast_slice(&[1u32, 2, 3]));
    queue.submit([encoder.finish()]);
    assert_eq!(output.to_vec().unwrap(), [!1 ^ 0xff, !2 ^ 0xff, !3 ^ 0xff]);
    assert!(later.iter().all(|tensor| tensor.to_vec().unwrap() == [7; 3]));
}
