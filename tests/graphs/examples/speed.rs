//! Times some graphs, each beside an op that does as much without them.

#[path = "../../../benches/support/timing.rs"]
mod timing;

use opkiln::{Float, Gpu, Result, Tensor, f16};
use opkiln_graphs as ops;

const CALLS: usize = 8;
const SIDE: usize = 4096;

fn noise<T: Float>(gpu: &Gpu, shape: &[usize]) -> Result<Tensor<T>> {
    let values =
        (0..shape.iter().product::<usize>() as u32).map(|i| (i.wrapping_mul(0x9e37_79b9) >> 16) as f32 / 65536.0 - 0.5);
    ops::cast::<f32, T>(&Tensor::from_slice(gpu, &values.collect::<Vec<_>>(), shape)?)
}

fn time<T: Float>(name: &str, gpu: &Gpu, call: impl Fn() -> Result<Tensor<T>>) -> Result<()> {
    let plan = gpu.capture(|| (0..CALLS).try_for_each(|_| call().map(drop)))?;
    let micros = timing::micros(|runs| (0..runs).try_for_each(|_| plan.run()).and_then(|()| gpu.check()))?;
    println!("{name:24} {} {:9.1} us, in {} dispatches", T::DTYPE, micros / CALLS as f64, plan.steps().len() / CALLS);
    Ok(())
}

fn products<T: Float + ops::mat_mul::DtypeT>(gpu: &Gpu) -> Result<()> {
    let (x, w, b) = (noise::<T>(gpu, &[SIDE; 2])?, noise(gpu, &[SIDE; 2])?, noise(gpu, &[SIDE])?);
    time("MatMul", gpu, || ops::mat_mul(&x, &w))?;
    time("MatMul and a bias", gpu, || ops::biased(&x, &w, &b))?;
    time("MatMul, a bias and Gelu", gpu, || ops::dense(&x, &w, &b))
}

fn main() -> Result<()> {
    let gpu = Gpu::new()?;
    println!("{}", gpu.name());
    let (x, row, column) =
        (noise::<f32>(&gpu, &[2 * SIDE; 2])?, noise(&gpu, &[2 * SIDE])?, noise(&gpu, &[2 * SIDE, 1])?);
    time("Neg", &gpu, || ops::neg(&x))?;
    time("Ten arithmetic ops", &gpu, || ops::horner(&x, &row, &column))?;
    time("Ten with Tanh and Max", &gpu, || ops::ten(&x, &row, &column))?;
    products::<f32>(&gpu).and_then(|()| products::<f16>(&gpu))
}
