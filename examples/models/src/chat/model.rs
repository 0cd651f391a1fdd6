//! SmolLM2-135M: a Llama decoder, with a KV cache that is updated in place.

use anyhow::Result;
use opkiln::{Float, Gpu, Plan, Tensor, ops};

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

/// All that changes between steps. It lies in tensors, so that one plan serves every position.
struct Input {
    tokens: Tensor<i64>,
    /// A position for each query, key and value head of each token.
    turns: Tensor<i64>,
    start: Tensor<i64>,
    end: Tensor<i64>,
}

pub struct Output<T: Float> {
    pub logits: Tensor<T>,
    likeliest: Tensor<i64>,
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
        };
        weights.finish(&[])?;
        Ok(model)
    }

    /// Adds the tokens to the cache, and predicts the one after them.
    fn forward(&self, input: &Input) -> opkiln::Result<Output<T>> {
        let tokens = input.tokens.len() as i64;
        let rotate = ops::RotaryEmbedding::new().num_heads(1).position_ids(&input.turns);
        let split = ops::Split::new().axis(-1).split(&[WIDTH as i64, KV_WIDTH as i64, KV_WIDTH as i64]);
        let append = ops::TensorScatter::new().write_indices(&input.start);
        let attention = ops::Attention::new().q_num_heads(HEADS as i64).kv_num_heads(KV_HEADS as i64);
        let attention = attention.is_causal(true).nonpad_kv_seqlen(&input.end);

        let mut x = ops::gather(&self.words, &input.tokens)?;
        for layer in &self.layers {
            let qkv = layer.qkv.forward(&ops::rms_normalization(&x, &layer.attention_norm)?)?;
            // Each head passes as a token of its own, so that one dispatch turns queries and keys but not values.
            let heads = rotate.run(&ops::reshape(&qkv, &[1, -1, HEAD_SIZE as i64])?, &self.cosines, &self.sines)?;
            let qkv = split.run(&ops::reshape(&heads, &[1, tokens, -1])?)?;
            append.run_into(&layer.keys, &qkv[1], &layer.keys)?;
            append.run_into(&layer.values, &qkv[2], &layer.values)?;
            x = layer.mix.add_to(&x, &attention.run(&qkv[0], &layer.keys, &layer.values)?)?;

            let normed = ops::rms_normalization(&x, &layer.mlp_norm)?;
            x = layer.down.add_to(&x, &ops::swi_glu(&layer.gate.forward(&normed)?, &layer.up.forward(&normed)?)?)?;
        }
        if tokens > 1 {
            x = ops::Slice::new().axes(&[1]).run(&x, &[-1], &[tokens])?;
        }
        let logits = ops::Gemm::new().trans_b(true).run(&ops::rms_normalization(&x, &self.norm)?, &self.words)?;
        Ok(Output { likeliest: ops::ArgMax::new().axis(-1).run(&logits)?, logits })
    }

    /// A plan that takes `tokens` at a time.
    pub fn stepper(&self, tokens: usize) -> Result<Stepper<T>> {
        let gpu = self.words.gpu();
        let input = Input {
            tokens: Tensor::zeros(gpu, [1, tokens])?,
            turns: Tensor::zeros(gpu, [1, tokens * (HEADS + 2 * KV_HEADS)])?,
            start: Tensor::zeros(gpu, [1])?,
            end: Tensor::zeros(gpu, [1])?,
        };
        Ok(Stepper { plan: gpu.capture(|| self.forward(&input))?, input })
    }
}

pub struct Stepper<T: Float> {
    input: Input,
    pub plan: Plan<Output<T>>,
}

impl<T: Float> Stepper<T> {
    /// Feeds `tokens` from position `start` on, and gives the likeliest next one.
    pub fn step(&self, tokens: &[u32], start: usize) -> Result<u32> {
        let (start, end) = (start as i64, (start + tokens.len()) as i64);
        // Position 0 turns by no angle.
        let turns = (start..end).flat_map(|position| [position; HEADS + KV_HEADS].into_iter().chain([0; KV_HEADS]));
        self.input.tokens.write(&tokens.iter().copied().map(i64::from).collect::<Vec<_>>())?;
        self.input.turns.write(&turns.collect::<Vec<_>>())?;
        self.input.start.write(&[start])?;
        self.input.end.write(&[end])?;
        self.plan.run()?;
        Ok(self.plan.output().likeliest.to_vec()?[0] as u32)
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
            keys: Tensor::zeros(gpu, [1, capacity, KV_WIDTH])?,
            values: Tensor::zeros(gpu, [1, capacity, KV_WIDTH])?,
            mix: linear(&[("self_attn.o_proj", WIDTH)], WIDTH)?,
            mlp_norm,
            gate: linear(&[("mlp.gate_proj", HIDDEN)], WIDTH)?,
            up: linear(&[("mlp.up_proj", HIDDEN)], WIDTH)?,
            down: linear(&[("mlp.down_proj", WIDTH)], HIDDEN)?,
        })
    }
}
