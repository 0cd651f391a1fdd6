//! Tensors whose elements share a word.

use opkiln::small::{F8E4M3Fn, I4, U2};
use opkiln::{ErrorKind, Gpu, Packed, Storable, Tensor, bf16, ops};

use crate::{assert_error, both_modes, gpu};

fn round_trip<T: Storable>(gpu: &Gpu, values: &[T], raw: &[u8]) {
    let tensor = Tensor::from_slice(gpu, values, [values.len()]).unwrap();
    assert_eq!((tensor.to_vec().unwrap(), tensor.to_raw_data().unwrap()), (values.to_vec(), raw.to_vec()));
    assert_eq!(Tensor::<T>::from_raw_data(gpu, raw, [values.len()]).unwrap().to_vec().unwrap(), values);
    let other = Tensor::<T>::zeros(gpu, [values.len()]).unwrap();
    other.write_raw_data(raw).unwrap();
    assert_eq!(other.to_vec().unwrap(), values);
}

#[test]
fn they_lie_as_in_a_file() {
    let gpu = gpu();
    round_trip(&gpu, &[-1i8, 2, -128].map(Packed), &[255, 2, 128]);
    round_trip(&gpu, &[true, false, true].map(Packed), &[1, 0, 1]);
    round_trip(&gpu, &[-2i16, 258, 0].map(Packed), &[254, 255, 2, 1, 0, 0]);
    round_trip(&gpu, &[65535u16].map(Packed), &[255, 255]);
    round_trip(&gpu, &[1, -2, 7].map(I4), &[0xe1, 7]);
    round_trip(&gpu, &[3, 0, 1, 2, 1].map(U2), &[0b10_01_00_11, 1]);
    round_trip(&gpu, &[F8E4M3Fn(0x7e)], &[0x7e]);
    round_trip(&gpu, &[bf16::ONE], &[0x80, 0x3f]);
    round_trip(&gpu, &[-2i16], &[254, 255]);
    let short = Tensor::<I4>::from_raw_data(&gpu, &[0], [3]);
    assert_error(short, ErrorKind::Invalid, &["takes 2 bytes", "has 1"]);
}

#[test]
fn a_photo_casts_straight_to_floats_on_default_limits() {
    let (gpu, shape) = (Gpu::baseline().unwrap(), [3024, 4032, 3]);
    let bytes: Vec<u8> = (0..shape.iter().product()).map(|i: usize| (i % 251) as u8).collect();
    let photo = Tensor::<Packed<u8>>::from_raw_data(&gpu, &bytes, shape).unwrap();
    let floats = ops::cast::<_, opkiln::f16>(&photo).unwrap().to_vec().unwrap();
    assert!(floats.iter().zip(&bytes).all(|(float, byte)| float.to_f32() == f32::from(*byte)));
}

#[test]
fn they_work_in_plans_and_in_place() {
    for gpu in both_modes() {
        let halves = |values: [f32; 3]| values.map(bf16::from_f32);
        let x = Tensor::from_slice(&gpu, &halves([1.0, -2.5, 256.0]), [3]).unwrap();
        let one = Tensor::from_slice(&gpu, &[bf16::ONE], [1]).unwrap();
        let plan = gpu
            .capture(|| ops::Add::new().run_into(&x, &one, &x).and_then(|()| ops::cast::<_, Packed<i16>>(&x)))
            .unwrap();
        plan.run().unwrap();
        plan.run().unwrap();
        assert_eq!(x.to_vec().unwrap(), halves([3.0, -0.5, 256.0]));
        assert_eq!(plan.output().to_vec().unwrap(), [3, 0, 256].map(Packed));
    }
}
