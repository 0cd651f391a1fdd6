//! SmolLM2-135M: a Llama decoder, with a KV cache that is updated in place.

use anyhow::Result;
use opkiln::ops::microsoft::GroupQueryAttention;
use opkiln::{Float, Gpu, Tensor, ops};

use super::fused::opkiln::{CachedAttention, CachedProjection, GatedProjection, Positions};
use super::linear::Linear;
use crate::weights::{Weights, upload};

pub const VOCABULARY: usize = 49152;
pub const MAX_CONTEXT: usize = 8192;
const LAYERS: usize = 30;
const HEADS: usize = 9;
const KV_HEADS: usize = 3;
const HEAD_SIZE: usize = 64;
const WIDTH: usize = HEADS * HEAD_SIZE;
const KV_WIDTH: usize = KV_HEADS * HEAD_SIZE;
const HIDDEN: usize = 1536;
const ROPE_BASE: f32 = 100_000.0;

pub struct SmolLm<T: Float> {
    /// The output layer's weights too.
    words: Tensor<T>,
    cosines: Tensor<T>,
    sines: Tensor<T>,
    layers: Vec<Layer<T>>,
    norm: Tensor<T>,
    capacity: i64,
}

struct Layer<T: Float> {
    attention_norm: Tensor<T>,
    qkv: Linear<T>,
    keys: Tensor<T>,
    values: Tensor<T>,
    mix: Linear<T>,
    mlp_norm: Tensor<T>,
    gate: Linear<T>,
    up: Linear<T>,
    down: Linear<T>,
}

impl<T: Float> SmolLm<T> {
    /// Loads the model, with a cache for `capacity` tokens.
    pub fn load(gpu: &Gpu, mut weights: Weights, quantised: bool, capacity: usize) -> Result<Self> {
        let w = &mut weights;
        let pairs = HEAD_SIZE / 2;
        let angle = |at: usize| (at / pairs) as f32 / ROPE_BASE.powf((at % pairs) as f32 / pairs as f32);
        let (sines, cosines): (Vec<_>, Vec<_>) = (0..capacity * pairs).map(|at| angle(at).sin_cos()).unzip();
        let model = Self {
            words: w.tensor(gpu, "model.embed_tokens.weight", &[VOCABULARY, WIDTH])?,
            cosines: upload(gpu, &cosines, &[capacity, pairs])?,
            sines: upload(gpu, &sines, &[capacity, pairs])?,
            layers: (0..LAYERS).map(|index| Layer::load(gpu, w, index, quantised, capacity)).collect::<Result<_>>()?,
            norm: w.tensor(gpu, "model.norm.weight", &[WIDTH])?,
            capacity: capacity as i64,
        };
        weights.finish(&[])?;
        Ok(model)
    }

    /// Adds the tokens to the cache, which then has `length` of them, and gives the logits of the one after them.
    pub fn forward(&self, tokens: &Tensor<i64>, length: &Tensor<i64>) -> opkiln::Result<Tensor<T>> {
        let last: Tensor<i32> = ops::cast(&ops::sub(length, &Tensor::from_slice(length.gpu(), &[1], [1])?)?)?;
        let x = ops::gather(&self.words, tokens)?;
        let x = if tokens.len() == 1 { self.step(x, &last)? } else { self.prompt(x, &last)? };
        ops::Gemm::new().trans_b(true).run(&ops::rms_normalization(&x, &self.norm)?, &self.words)
    }

    /// One token, in five dispatches a layer.
    fn step(&self, mut x: Tensor<T>, last: &Tensor<i32>) -> opkiln::Result<Tensor<T>> {
        let positions = Positions::new().cosines(&self.cosines).sines(&self.sines).run(last, 1, self.capacity)?;
        for Layer { attention_norm, qkv, keys, values, mix, mlp_norm, gate, up, down } in &self.layers {
            let project = CachedProjection::new(HEADS as i64, HEAD_SIZE as i64).norm(attention_norm);
            let project = match qkv {
                Linear::Dense(matrix) => project.matrix(matrix),
                Linear::Quantised { codes, scales, .. } => project.codes(codes).scales(scales),
            };
            let queries = project.run(&x, &positions, keys, values)?;
            x = mix.add_to(&x, &CachedAttention::new(HEAD_SIZE as i64).run(&queries, keys, values, &positions)?)?;

            let gated = match gate {
                Linear::Dense(matrix) => GatedProjection::new().matrix(matrix),
                Linear::Quantised { codes, scales, .. } => GatedProjection::new().codes(codes).scales(scales),
            };
            let gated = match up {
                Linear::Dense(matrix) => gated.up_matrix(matrix),
                Linear::Quantised { codes, scales, .. } => gated.up_codes(codes).up_scales(scales),
            };
            x = down.add_to(&x, &gated.norm(mlp_norm).run(&x)?)?;
        }
        Ok(x)
    }

    /// Any number of tokens. It gives only the last one's result.
    fn prompt(&self, mut x: Tensor<T>, last: &Tensor<i32>) -> opkiln::Result<Tensor<T>> {
        let attention = GroupQueryAttention::new(HEADS as i64, KV_HEADS as i64).do_rotary(true);
        let attention = attention.cos_cache(&self.cosines).sin_cache(&self.sines);
        for layer in &self.layers {
            let qkv = layer.qkv.forward(&ops::rms_normalization(&x, &layer.attention_norm)?)?;
            let attention = attention.clone().past_key(&layer.keys).past_value(&layer.values);
            x = layer.mix.add_to(&x, &attention.run_in_place(&qkv, last, self.capacity)?)?;

            let normed = ops::rms_normalization(&x, &layer.mlp_norm)?;
            x = layer.down.add_to(&x, &ops::swi_glu(&layer.gate.forward(&normed)?, &layer.up.forward(&normed)?)?)?;
        }
        ops::Slice::new().axes(&[1]).run(&x, &[-1], &[i64::MAX])
    }
}

impl<T: Float> Layer<T> {
    fn load(gpu: &Gpu, w: &mut Weights, index: usize, quantised: bool, capacity: usize) -> Result<Self> {
        let name = |part: &str| format!("model.layers.{index}.{part}.weight");
        let attention_norm = w.tensor(gpu, &name("input_layernorm"), &[WIDTH])?;
        let mlp_norm = w.tensor(gpu, &name("post_attention_layernorm"), &[WIDTH])?;
        // Parts that share an input become one layer, whose output is theirs side by side.
        let mut linear = |parts: &[(&str, usize)], inputs: usize| {
            let parts = parts.iter().map(|&(part, outputs)| w.values(&name(part), &[outputs, inputs]));
            Linear::new(gpu, &parts.collect::<Result<Vec<_>>>()?.concat(), inputs, quantised)
        };
        let qkv = [("self_attn.q_proj", WIDTH), ("self_attn.k_proj", KV_WIDTH), ("self_attn.v_proj", KV_WIDTH)];
        Ok(Self {
            attention_norm,
            qkv: linear(&qkv, WIDTH)?,
            keys: Tensor::zeros(gpu, [1, KV_HEADS, capacity, HEAD_SIZE])?,
            values: Tensor::zeros(gpu, [1, KV_HEADS, capacity, HEAD_SIZE])?,
            mix: linear(&[("self_attn.o_proj", WIDTH)], WIDTH)?,
            mlp_norm,
            gate: linear(&[("mlp.gate_proj", HIDDEN)], WIDTH)?,
            up: linear(&[("mlp.up_proj", HIDDEN)], WIDTH)?,
            down: linear(&[("mlp.down_proj", WIDTH)], HIDDEN)?,
        })
    }
}
