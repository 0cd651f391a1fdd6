//! A linear layer and a softmax.

use opkiln::{Gpu, Tensor, ops};

fn main() -> opkiln::Result<()> {
    let gpu = Gpu::new()?;
    let x = Tensor::from_slice(&gpu, &[1.0f32, -2.5, 0.5, 4.0], [2, 2])?;
    let weights = Tensor::from_slice(&gpu, &[0.5, 1.0, -1.0, 0.25, 0.0, 2.0], [2, 3])?;
    let bias = Tensor::from_slice(&gpu, &[0.1, 0.2, 0.3], [3])?;

    let logits = ops::add(&ops::mat_mul(&x, &weights)?, &bias)?;
    let probabilities = ops::Softmax::new().axis(1).run(&logits)?;
    println!("{:?} on {}", probabilities.to_vec()?, gpu.name());
    Ok(())
}
