//! all-MiniLM-L6-v2: a BERT encoder, whose tokens are averaged into one unit vector.

use anyhow::Result;
use opkiln::{Gpu, Tensor, ops};

use crate::weights::Weights;

pub const VOCABULARY: usize = 30522;
pub const WIDTH: usize = 384;
const HIDDEN: usize = 1536;
const HEADS: i64 = 12;
const LAYERS: usize = 6;
const POSITIONS: usize = 512;

/// Sentences, padded to the longest.
pub struct Batch {
    ids: Tensor<i64>,
    lengths: Tensor<i64>,
    /// (sentences, 1, tokens): 1 for a token and 0 for padding.
    mask: Tensor<f32>,
}

impl Batch {
    pub fn new(gpu: &Gpu, sentences: &[Vec<u32>]) -> Result<Self> {
        let (count, tokens) = (sentences.len(), sentences.iter().map(Vec::len).max().unwrap_or(0));
        let slots = || sentences.iter().flat_map(|ids| (0..tokens).map(|index| ids.get(index)));
        let ids: Vec<_> = slots().map(|id| id.map_or(0, |id| i64::from(*id))).collect();
        let mask: Vec<_> = slots().map(|id| f32::from(id.is_some())).collect();
        let lengths: Vec<_> = sentences.iter().map(|ids| ids.len() as i64).collect();
        Ok(Self {
            ids: Tensor::from_slice(gpu, &ids, [count, tokens])?,
            lengths: Tensor::from_slice(gpu, &lengths, [count])?,
            mask: Tensor::from_slice(gpu, &mask, [count, 1, tokens])?,
        })
    }
}

pub struct MiniLm {
    words: Tensor<f32>,
    positions: Tensor<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    qkv: Linear,
    mix: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    output_norm: Norm,
}

impl MiniLm {
    pub fn load(gpu: &Gpu, mut weights: Weights) -> Result<Self> {
        let w = &mut weights;
        // Every token has type 0, so that embedding is added to the positions' once.
        let types = w.values("embeddings.token_type_embeddings.weight", &[2, WIDTH])?;
        let positions = w.tensor(gpu, "embeddings.position_embeddings.weight", &[POSITIONS, WIDTH])?;
        let model = Self {
            words: w.tensor(gpu, "embeddings.word_embeddings.weight", &[VOCABULARY, WIDTH])?,
            positions: ops::add(&positions, &Tensor::from_slice(gpu, &types[..WIDTH], [WIDTH])?)?,
            norm: Norm::load(gpu, w, "embeddings")?,
            layers: (0..LAYERS).map(|index| Layer::load(gpu, w, index)).collect::<Result<_>>()?,
        };
        weights.finish(&["pooler.", "position_ids"])?;
        Ok(model)
    }

    /// A unit vector for each sentence: (sentences, 1, WIDTH).
    pub fn forward(&self, batch: &Batch) -> opkiln::Result<Tensor<f32>> {
        let positions = ops::slice(&self.positions, &[0], &[batch.ids.shape()[1] as i64])?;
        let mut x = self.norm.of_sum(&ops::gather(&self.words, &batch.ids)?, &positions)?;
        let attention = ops::Attention::new().q_num_heads(HEADS).kv_num_heads(HEADS).nonpad_kv_seqlen(&batch.lengths);
        for layer in &self.layers {
            let qkv = ops::Split::new().axis(-1).num_outputs(3).run(&layer.qkv.forward(&x)?)?;
            let attended = attention.run(&qkv[0], &qkv[1], &qkv[2])?;
            x = layer.attention_norm.of_sum(&x, &layer.mix.forward(&attended)?)?;
            let hidden = ops::gelu(&layer.up.forward(&x)?)?;
            x = layer.output_norm.of_sum(&x, &layer.down.forward(&hidden)?)?;
        }
        // The tokens' sum has the direction of their mean.
        ops::lp_normalization(&ops::mat_mul(&batch.mask, &x)?)
    }
}

impl Layer {
    fn load(gpu: &Gpu, w: &mut Weights, index: usize) -> Result<Self> {
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let qkv = ["attention.self.query", "attention.self.key", "attention.self.value"].map(name);
        Ok(Self {
            qkv: Linear::load(gpu, w, &qkv, [WIDTH, WIDTH])?,
            mix: Linear::load(gpu, w, &[name("attention.output.dense")], [WIDTH, WIDTH])?,
            attention_norm: Norm::load(gpu, w, &name("attention.output"))?,
            up: Linear::load(gpu, w, &[name("intermediate.dense")], [HIDDEN, WIDTH])?,
            down: Linear::load(gpu, w, &[name("output.dense")], [WIDTH, HIDDEN])?,
            output_norm: Norm::load(gpu, w, &name("output"))?,
        })
    }
}

struct Linear {
    weight: Tensor<f32>,
    bias: Tensor<f32>,
}

impl Linear {
    /// Layers that share an input, as one whose output is theirs side by side.
    fn load(gpu: &Gpu, w: &mut Weights, names: &[String], [outputs, inputs]: [usize; 2]) -> Result<Self> {
        let (mut weight, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            weight.extend(w.values(&format!("{name}.weight"), &[outputs, inputs])?);
            bias.extend(w.values(&format!("{name}.bias"), &[outputs])?);
        }
        Ok(Self {
            weight: Tensor::from_slice(gpu, &weight, [bias.len(), inputs])?,
            bias: Tensor::from_slice(gpu, &bias, [bias.len()])?,
        })
    }

    fn forward(&self, x: &Tensor<f32>) -> opkiln::Result<Tensor<f32>> {
        ops::Gemm::new().trans_b(true).c(&self.bias).run(x, &self.weight)
    }
}

struct Norm {
    scale: Tensor<f32>,
    bias: Tensor<f32>,
}

impl Norm {
    fn load(gpu: &Gpu, w: &mut Weights, name: &str) -> Result<Self> {
        Ok(Self {
            scale: w.tensor(gpu, &format!("{name}.LayerNorm.weight"), &[WIDTH])?,
            bias: w.tensor(gpu, &format!("{name}.LayerNorm.bias"), &[WIDTH])?,
        })
    }

    fn of_sum(&self, a: &Tensor<f32>, b: &Tensor<f32>) -> opkiln::Result<Tensor<f32>> {
        ops::LayerNormalization::new().epsilon(1e-12).bias(&self.bias).run(&ops::add(a, b)?, &self.scale)
    }
}
