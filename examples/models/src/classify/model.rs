//! ResNet-18, with each batch norm folded into the convolution before it.

use anyhow::Result;
use opkiln::{Gpu, Tensor, ops};

use crate::weights::Weights;

const CLASSES: usize = 1000;
const STAGES: [usize; 4] = [64, 128, 256, 512];

pub struct ResNet {
    stem: Conv,
    blocks: Vec<Block>,
    weight: Tensor<f32>,
    bias: Tensor<f32>,
}

struct Block {
    first: Conv,
    second: Conv,
    /// Where the block changes the shape.
    shortcut: Option<Conv>,
}

impl ResNet {
    pub fn load(gpu: &Gpu, mut weights: Weights) -> Result<Self> {
        let w = &mut weights;
        let mut inputs = STAGES[0];
        let stem = Conv::load(gpu, w, ["conv1", "bn1"], [inputs, 3, 7, 7], 2)?;
        let mut blocks = Vec::new();
        for (stage, outputs) in (1..).zip(STAGES) {
            for index in 0..2 {
                let mut conv = |names: [&str; 2], inputs, size, stride| {
                    let [conv, norm] = names.map(|name| format!("layer{stage}.{index}.{name}"));
                    Conv::load(gpu, w, [&conv, &norm], [outputs, inputs, size, size], stride)
                };
                let shrinks = inputs != outputs;
                blocks.push(Block {
                    first: conv(["conv1", "bn1"], inputs, 3, if shrinks { 2 } else { 1 })?,
                    second: conv(["conv2", "bn2"], outputs, 3, 1)?,
                    shortcut: shrinks.then(|| conv(["downsample.0", "downsample.1"], inputs, 1, 2)).transpose()?,
                });
                inputs = outputs;
            }
        }
        let (weight, bias) = (w.tensor(gpu, "fc.weight", &[CLASSES, inputs])?, w.tensor(gpu, "fc.bias", &[CLASSES])?);
        weights.finish(&["num_batches_tracked"])?;
        Ok(Self { stem, blocks, weight, bias })
    }

    /// From normalised pixels, (pictures, 3, height, width), to logits, (pictures, CLASSES).
    pub fn forward(&self, pixels: &Tensor<f32>) -> opkiln::Result<Tensor<f32>> {
        // Relu commutes with the pool, after which it has a quarter of the elements.
        let pool = ops::MaxPool::new(&[3, 3]).strides(&[2, 2]).pads(&[1; 4]);
        let mut x = ops::relu(&pool.run(&self.stem.forward(pixels)?)?)?;
        for block in &self.blocks {
            let change = block.second.forward(&ops::relu(&block.first.forward(&x)?)?)?;
            if let Some(shortcut) = &block.shortcut {
                x = shortcut.forward(&x)?;
            }
            x = ops::relu(&ops::add(&x, &change)?)?;
        }
        let features = ops::flatten(&ops::global_average_pool(&x)?)?;
        ops::Gemm::new().trans_b(true).c(&self.bias).run(&features, &self.weight)
    }
}

struct Conv {
    op: ops::Conv,
    filters: Tensor<f32>,
}

impl Conv {
    fn load(gpu: &Gpu, w: &mut Weights, [conv, norm]: [&str; 2], shape: [usize; 4], stride: i64) -> Result<Self> {
        let mut filters = w.values(&format!("{conv}.weight"), &shape)?;
        let mut vector = |part: &str| w.values(&format!("{norm}.{part}"), &shape[..1]);
        let (scale, mut bias) = (vector("weight")?, vector("bias")?);
        let (mean, variance) = (vector("running_mean")?, vector("running_var")?);
        for (channel, filter) in filters.chunks_mut(shape[1..].iter().product()).enumerate() {
            let factor = scale[channel] / (variance[channel] + 1e-5).sqrt();
            filter.iter_mut().for_each(|weight| *weight *= factor);
            bias[channel] -= mean[channel] * factor;
        }
        let bias = Tensor::from_slice(gpu, &bias, [shape[0]])?;
        Ok(Self {
            op: ops::Conv::new().strides(&[stride; 2]).pads(&[shape[2] as i64 / 2; 4]).bias(&bias),
            filters: Tensor::from_slice(gpu, &filters, shape)?,
        })
    }

    fn forward(&self, x: &Tensor<f32>) -> opkiln::Result<Tensor<f32>> {
        self.op.run(x, &self.filters)
    }
}
