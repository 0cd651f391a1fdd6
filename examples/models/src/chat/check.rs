//! Compares each step with PyTorch's in f32, feeding PyTorch's tokens.

use anyhow::{Result, ensure};
use opkiln::{Float, ops};
use serde::Deserialize;
use tokenizers::Tokenizer;

use super::Dtype;
use super::decoder::Decoder;

#[derive(Deserialize)]
struct Reference {
    question: String,
    prompt: Vec<u32>,
    answer: Vec<u32>,
    /// Before each token of the answer, the logit of every `stride`th token of the vocabulary.
    logits: Vec<Vec<f32>>,
    /// The same, with the weights rounded to 4 bits.
    q4_logits: Vec<Vec<f32>>,
    stride: usize,
}

/// The most RMS error in the logits, against PyTorch on the same weights.
const MAX_F32_ERROR: f32 = 1e-3;
const MAX_F16_ERROR: f32 = 0.05;

pub fn run<T: Float>(
    tokenizer: &Tokenizer,
    load: impl Fn(&[u32]) -> Result<Decoder<'static, T>>,
    max_tokens: usize,
    dtype: Dtype,
) -> Result<()> {
    let reference: Reference = serde_json::from_str(include_str!("../../reference/chat.json"))?;
    let prompt = super::prompt(tokenizer, &reference.question)?;
    ensure!(prompt == reference.prompt, "the prompt's tokens are {prompt:?}, not {:?}", reference.prompt);
    let decoder = load(&prompt)?;

    let (steps, mut same, mut sampled) = (reference.answer.len().min(max_tokens), 0, Vec::new());
    for step in 0..steps {
        let tokens = step.checked_sub(1).map_or(&prompt[..], |last| &reference.answer[last..step]);
        let logits: Vec<f32> = ops::cast(&decoder.feed(tokens)?)?.to_vec()?;
        same += usize::from(decoder.token.to_vec()? == [i64::from(reference.answer[step])]);
        sampled.extend(logits.into_iter().step_by(reference.stride));
    }
    println!("{}: {same} of {steps} greedy tokens are PyTorch's", dtype.name());
    let mut error = print_error("PyTorch", &sampled, &reference.logits);
    if dtype == Dtype::Q4 {
        error = print_error("PyTorch on the same 4-bit weights", &sampled, &reference.q4_logits);
    }
    let limit = if dtype == Dtype::F32 { MAX_F32_ERROR } else { MAX_F16_ERROR };
    ensure!(error <= limit, "the RMS error is over {limit}");
    ensure!(dtype != Dtype::F32 || same == steps, "in f32 every token must be PyTorch's");
    Ok(())
}

/// Gives the RMS error.
fn print_error(against: &str, ours: &[f32], theirs: &[Vec<f32>]) -> f32 {
    let errors = ours.iter().zip(theirs.iter().flatten()).map(|(ours, theirs)| (ours - theirs).abs());
    let rms = (errors.clone().map(|error| error * error).sum::<f32>() / ours.len() as f32).sqrt();
    println!("  logit error against {against}: {rms:.1e} RMS, {:.1e} at most", errors.fold(0.0, f32::max));
    rms
}
