//! The short forms on `Tensor` and `AnyTensor`.

use opkiln::ErrorKind::Invalid;
use opkiln::dynamic::AnyTensor;
use opkiln::{DType, Number, Result, Tensor, bf16, f16, ops};

use crate::{assert_error, both_modes, gpu, words};

#[test]
fn a_number_takes_its_tensor_s_dtype() {
    fn of<T: Number>(gpu: &opkiln::Gpu, value: f64) -> Result<T> {
        let scalar = Tensor::<T>::zeros(gpu, [3])?.scalar_like(value)?;
        assert_eq!(scalar.rank(), 0);
        Ok(scalar.to_vec()?[0])
    }
    let gpu = &gpu();
    assert_eq!((of(gpu, 0.1).unwrap(), of(gpu, 0.1).unwrap()), (0.1f32, bf16::from_f32(0.1)));
    assert!(!gpu.supports_f16() || of::<f16>(gpu, -0.1).unwrap() == f16::from_f32(-0.1));
    assert_eq!((of(gpu, -128.0).unwrap(), of(gpu, 255.0).unwrap()), (i8::MIN, u8::MAX));
    assert_eq!((of(gpu, -5e12).unwrap(), of(gpu, 1e19).unwrap()), (-5_000_000_000_000i64, 10u64.pow(19)));
    assert_error(of::<u8>(gpu, 256.0), Invalid, &["256", "uint8"]);
    assert_error(of::<u64>(gpu, -1.0), Invalid, &["-1"]);
    for value in [0.5, f64::NAN, f64::INFINITY, 2f64.powi(63)] {
        assert_error(of::<i64>(gpu, value), Invalid, &["int64"]);
    }
}

#[test]
fn a_number_is_no_step_of_a_plan_and_is_restored() {
    for gpu in both_modes() {
        let x = words(&gpu, &[7]).reshape([]).unwrap();
        let add = || x.scalar_like(2).and_then(|sum| ops::Add::new().run_into(&sum, &x, &sum).map(|()| sum));
        let plan = gpu.capture(add).unwrap();
        plan.run().and_then(|()| plan.run()).unwrap();
        assert_eq!(plan.output().to_vec().unwrap(), [9]);
        let plain = gpu.capture(|| ops::add(&x, &x.scalar_like(2)?)).unwrap();
        assert_eq!(plain.steps().len(), 1);
    }
}

#[test]
fn a_cast_and_a_view() {
    let gpu = gpu();
    let (x, like) = (words(&gpu, &[1, 2, 3, 4, 5, 6]), Tensor::<f32>::zeros(&gpu, [2, 3]).unwrap());
    let view = x.reshape(like.shape()).unwrap();
    x.write(&[6, 5, 4, 3, 2, 1]).unwrap();
    let reals = view.cast::<f32>().unwrap();
    assert_eq!((reals.shape(), reals.to_vec().unwrap()), (like.shape(), vec![6.0, 5.0, 4.0, 3.0, 2.0, 1.0]));
    assert_error(x.reshape([0, 3]), Invalid, &["[0, 3]", "has 6"]);
}

#[test]
fn any_tensor_is_zeroed_and_written() {
    let x = AnyTensor::zeros(&gpu(), DType::I16, [2]).unwrap();
    assert_eq!(x.to_bytes().unwrap(), [0; 4]);
    x.write(&[0xfe, 0xff, 3, 0]).unwrap();
    assert_eq!(x.typed::<i16>().unwrap().to_vec().unwrap(), [-2, 3]);
    assert_error(x.write(&[1, 0]), Invalid, &["2 elements", "has 1"]);
}

#[test]
#[expect(deprecated)]
fn resize_without_its_builder_is_deprecated() {
    assert_error(ops::resize(&words(&gpu(), &[1])), Invalid, &["sizes"]);
}

#[test]
#[expect(deprecated)]
fn split_without_its_builder_is_deprecated() {
    assert_error(ops::split(&words(&gpu(), &[1])), Invalid, &["num_outputs"]);
}
