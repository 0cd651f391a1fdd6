//! Compares each step with PyTorch's in f32, feeding PyTorch's tokens.

use anyhow::{Result, ensure};
use opkiln::{Float, ops};
use serde::Deserialize;
use tokenizers::Tokenizer;

use super::Dtype;
use super::model::SmolLm;

#[derive(Deserialize)]
struct Reference {
    question: String,
    prompt: Vec<u32>,
    answer: Vec<u32>,
    /// Before each token of the answer, the logit of every `stride`th token of the vocabulary.
    logits: Vec<Vec<f32>>,
    stride: usize,
}

pub fn run<T: Float>(
    tokenizer: &Tokenizer,
    load: impl Fn(&[u32]) -> Result<SmolLm<T>>,
    max_tokens: usize,
    dtype: Dtype,
) -> Result<()> {
    let reference: Reference = serde_json::from_str(include_str!("../../reference/chat.json"))?;
    let prompt = super::prompt(tokenizer, &reference.question)?;
    ensure!(prompt == reference.prompt, "the prompt's tokens are {prompt:?}, not {:?}", reference.prompt);
    let model = load(&prompt)?;
    let (reader, decoder) = (model.stepper(prompt.len())?, model.stepper(1)?);

    let (steps, mut same, mut errors) = (reference.answer.len().min(max_tokens), 0, Vec::new());
    for step in 0..steps {
        let (stepper, tokens, start) = match step.checked_sub(1) {
            None => (&reader, &prompt[..], 0),
            Some(last) => (&decoder, &reference.answer[last..step], prompt.len() + last),
        };
        same += usize::from(stepper.step(tokens, start)? == reference.answer[step]);
        let logits: Vec<f32> = ops::cast(&stepper.plan.output().logits)?.to_vec()?;
        let pairs = logits.iter().step_by(reference.stride).zip(&reference.logits[step]);
        errors.extend(pairs.map(|(ours, theirs)| (ours - theirs).abs()));
    }
    let rms = (errors.iter().map(|error| error * error).sum::<f32>() / errors.len() as f32).sqrt();
    let (name, largest) = (dtype.name(), errors.into_iter().fold(0.0, f32::max));
    println!("{name}: {same} of {steps} greedy tokens are PyTorch's; logit error {rms:.1e} RMS, {largest:.1e} at most");
    ensure!(dtype != Dtype::F32 || same == steps, "in f32 they must all be");
    ensure!(rms.is_finite(), "a logit isn't finite");
    Ok(())
}
