use opkiln::ErrorKind::{Device, Invalid, Unsupported};
use opkiln::dynamic::{self, Args};
use opkiln::{Gpu, Tensor, f16, ops};

use crate::interop::own_device;
use crate::{assert_error, gpu, host, words};

#[test]
fn bad_tensors_are_refused_with_their_values_and_the_gpu_goes_on() {
    let (gpu, other) = (Gpu::baseline().unwrap(), gpu());
    let x = words(&gpu, &[1, 2, 3]);
    assert_error(Tensor::from_slice(&gpu, &[1u32; 5], [2, 3]), Invalid, &["[2, 3]", "6", "5"]);
    assert_error(x.write(&[1]), Invalid, &["[3]", "has 1"]);
    assert_error(Tensor::<u32>::zeros(&gpu, [usize::MAX, 2]), Invalid, &["overflows"]);
    assert_error(Tensor::<u32>::zeros(&gpu, [0, usize::MAX, 2]), Invalid, &["overflows"]);
    assert_error(Tensor::<u32>::zeros(&gpu, [1; 9]), Unsupported, &["rank 9", "8"]);
    assert_error(Tensor::<u32>::zeros(&gpu, [1 << 26]), Unsupported, &["268435456", "134217728"]);
    let (row, column) = (Tensor::<u32>::zeros(&gpu, [1 << 14]).unwrap(), Tensor::zeros(&gpu, [1 << 14, 1]).unwrap());
    assert_error(ops::bitwise_or(&row, &column), Unsupported, &["BitwiseOr", "1073741824", "134217728"]);
    assert_error(ops::bitwise_or(&x, &words(&other, &[1])), Invalid, &["BitwiseOr", "b is on another device"]);
    assert_error(ops::BitwiseNot::new().run_into(&x, &words(&other, &[0; 3])), Invalid, &["y is on another device"]);
    assert_error(ops::BitwiseNot::new().run_into(&x, &row), Invalid, &["[16384]", "[3]"]);
    assert_error(ops::bitwise_or(&x, &row), Invalid, &["3 and 16384", "a: uint32[3]"]);
    assert_eq!(ops::bitwise_not(&x).unwrap().to_vec().unwrap(), [!1, !2, !3]);
}

#[test]
fn f16_needs_its_feature() {
    let (device, queue) = own_device();
    let gpu = host::gpu(&device, &queue).unwrap();
    let bits = Tensor::scalar(&gpu, 1u16).unwrap();
    assert_error(Tensor::scalar(&gpu, f16::ONE), Unsupported, &["SHADER_F16"]);
    assert_error(ops::bit_cast::<u16, f16>(&bits), Unsupported, &["BitCast", "SHADER_F16"]);
    assert_eq!(ops::bitwise_not(&bits).unwrap().to_vec().unwrap(), [0xfffe]);
}

#[test]
fn a_lost_device_is_an_error() {
    let (device, queue) = own_device();
    let gpu = host::gpu(&device, &queue).unwrap();
    let x = words(&gpu, &[1]);
    let pending = ops::bitwise_not(&x).unwrap();
    device.destroy();
    assert_error(pending.to_vec(), Device, &["lost"]);
    assert_error(gpu.check(), Device, &["lost"]);
    assert_error(
        Tensor::<u32>::zeros(&gpu, [9999]).and_then(|y| ops::bitwise_and(&x, &y)?.to_vec()),
        Device,
        &["lost"],
    );
}

#[test]
fn calls_by_name_check_their_names() {
    let gpu = gpu();
    let x = words(&gpu, &[1]);
    let (shift, args) = (dynamic::op("ai.onnx.BitShift").unwrap(), Args::new().input("X", &x).input("b", &x));
    assert_error(dynamic::op("Shift"), Unsupported, &["Shift"]);
    assert_error(shift.run(&gpu, &args), Invalid, &["BitShift", "direction is required"]);
    assert_error(shift.run(&gpu, &args.clone().attribute("direction", "UP")), Invalid, &["UP", "LEFT"]);
    assert_error(shift.run(&gpu, &args.clone().attribute("way", 1)), Invalid, &["way", "direction"]);
    assert_error(shift.run(&gpu, &args.clone().input("Q", &x)), Invalid, &["no input Q"]);
    let floats = Args::new().input("a", &Tensor::scalar(&gpu, 1f32).unwrap());
    assert_error(dynamic::op("BitwiseNot").unwrap().run(&gpu, &floats), Unsupported, &["float32"]);
    shift.run(&gpu, &args.attribute("direction", "LEFT").output_into("Z", &x.clone().into())).unwrap();
    assert_eq!(x.to_vec().unwrap(), [2]);
}
