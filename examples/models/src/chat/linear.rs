//! A linear layer without bias, whose weights are floats or 4-bit blocks.

use anyhow::Result;
use opkiln::ops::microsoft::MatMulNBits;
use opkiln::{Float, Gpu, Packed, Tensor, ops};

use crate::weights::upload;

/// The weights that share a scale.
const BLOCK: usize = 32;

pub enum Linear<T: Float> {
    Dense(Tensor<T>),
    Quantised { op: Box<MatMulNBits>, codes: Tensor<Packed<u8>>, scales: Tensor<T> },
}

impl<T: Float> Linear<T> {
    /// `weights` has a row of `inputs` for each output.
    pub fn new(gpu: &Gpu, weights: &[f32], inputs: usize, quantised: bool) -> Result<Self> {
        let (outputs, blocks) = (weights.len() / inputs, inputs / BLOCK);
        if !quantised {
            return Ok(Self::Dense(upload(gpu, weights, &[outputs, inputs])?));
        }
        let (scales, codes): (Vec<_>, Vec<_>) = weights.as_chunks().0.iter().map(quantise).unzip();
        Ok(Self::Quantised {
            op: Box::new(MatMulNBits::new(inputs as i64, outputs as i64, BLOCK as i64)),
            codes: Tensor::from_bytes(gpu, codes.as_flattened(), [outputs, blocks, BLOCK / 2])?,
            scales: upload(gpu, &scales, &[outputs, blocks])?,
        })
    }

    pub fn forward(&self, x: &Tensor<T>) -> opkiln::Result<Tensor<T>> {
        match self {
            Self::Dense(weights) => ops::Gemm::new().trans_b(true).run(x, weights),
            Self::Quantised { op, codes, scales } => op.run(x, codes, scales),
        }
    }

    /// `residual + forward(x)`. The sum takes no dispatch of its own where it can pass as the bias.
    pub fn add_to(&self, residual: &Tensor<T>, x: &Tensor<T>) -> opkiln::Result<Tensor<T>> {
        match (self, residual.shape()) {
            (Self::Dense(weights), _) => ops::Gemm::new().trans_b(true).c(residual).run(x, weights),
            (Self::Quantised { op, codes, scales }, [1, 1, _]) => {
                op.clone().bias(&ops::reshape(residual, &[-1])?).run(x, codes, scales)
            }
            (Self::Quantised { .. }, _) => ops::add(residual, &self.forward(x)?),
        }
    }
}

/// A scale, and codes from 0 to 15 that stand for -8 to 7 times it. The largest weight gets -8.
fn quantise(block: &[f32; BLOCK]) -> (f32, [u8; BLOCK / 2]) {
    let largest = block.iter().fold(0.0f32, |best, &weight| if weight.abs() > best.abs() { weight } else { best });
    let scale = largest / -8.0;
    let code = |index: usize| ((block[index] / scale + 8.5) as u8).min(15);
    (scale, std::array::from_fn(|byte| code(2 * byte) | code(2 * byte + 1) << 4))
}
