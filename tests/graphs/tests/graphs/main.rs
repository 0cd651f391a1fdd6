//! A graph gives what its calls give one by one, in both device modes.

mod by_hand;
mod random;

use opkiln::dynamic::{AnyTensor, Args};
use opkiln::{DType, Gpu, Result, Tensor};
use opkiln_graphs::DYNAMIC;
use opkiln_graphs::random::Rng;

/// With few cores, so that small shapes reach the variants for large ones.
fn devices() -> [Gpu; 2] {
    [Gpu::new(), Gpu::baseline()].map(Result::unwrap).map(|mut gpu| {
        let mut profile = gpu.device_profile();
        profile.cores = 4;
        gpu.set_device_profile(profile).unwrap();
        gpu
    })
}

fn run(op: &str, gpu: &Gpu, args: &Args) -> Result<Vec<AnyTensor>> {
    DYNAMIC.iter().find(|own| own.name() == op).unwrap().run(gpu, args)
}

fn cast(x: &AnyTensor, to: DType) -> AnyTensor {
    run("Cast", x.gpu(), &Args::new().input("a", x).attribute("to", to)).unwrap().remove(0)
}

/// Whole numbers from -2 to 2.
fn noise(gpu: &Gpu, rng: &mut Rng, dtype: DType, shape: &[usize]) -> AnyTensor {
    let values: Vec<_> = (0..shape.iter().product()).map(|_| rng.below(5) as f32 - 2.0).collect();
    cast(&Tensor::from_slice(gpu, &values, shape).unwrap().into(), dtype)
}

/// `tolerance` is a share of the largest element.
#[track_caller]
fn assert_close(got: &AnyTensor, want: &AnyTensor, tolerance: f32, case: &str) {
    assert_eq!((got.dtype(), got.shape()), (want.dtype(), want.shape()), "{case}");
    if !want.dtype().is_float() {
        return assert_eq!(got.to_bytes().unwrap(), want.to_bytes().unwrap(), "{case}");
    }
    let [got, want] = [got, want].map(|own| cast(own, DType::F32).typed::<f32>().unwrap().to_vec().unwrap());
    let bound = tolerance * want.iter().fold(1.0, |most, own| own.abs().max(most));
    let wrong = got.iter().zip(&want).position(|(got, want)| (got - want).abs() > bound || got.is_nan());
    assert_eq!(wrong.map(|at| (at, got[at], want[at])), None, "{case}");
}

/// A few roundings.
fn tolerance(dtype: DType) -> f32 {
    if dtype == DType::F16 { 4e-3 } else { 1e-6 }
}
