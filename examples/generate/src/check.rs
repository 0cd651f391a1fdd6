//! Compares each step with ONNX Runtime's CPU provider, feeding that one's tokens.

use anyhow::{Result, ensure};
use opkiln::{Float, Tensor, ops};
use serde::Deserialize;

use crate::decoder::Decoder;

/// The most RMS error in a step's logits. Both sides round to f16 between nodes.
const MAX_ERROR: f32 = 0.05;

#[derive(Deserialize)]
struct Reference {
    stride: usize,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    tokens: Vec<u32>,
    likeliest: i64,
    /// Of every `stride`th token of the vocabulary.
    logits: Vec<f32>,
}

pub fn run<T: Float>(decoder: &Decoder<T>, reference: &[u8]) -> Result<()> {
    let (Reference { stride, steps }, plan) = (serde_json::from_slice(reference)?, decoder.step()?);
    let (mut same, mut worst) = (0, 0.0f32);
    for step in &steps {
        let logits = match step.tokens[..] {
            [token] => {
                decoder.token.write(&[token.into()]).and_then(|()| plan.run()).map(|()| plan.output().clone())?
            }
            _ => decoder.feed(&step.tokens)?,
        };
        let logits: Tensor<f32> = ops::cast(&logits)?;
        let errors = logits.to_vec()?.into_iter().step_by(stride).zip(&step.logits).map(|(ours, theirs)| ours - theirs);
        let error = (errors.map(|error| error * error).sum::<f32>() / step.logits.len() as f32).sqrt();
        ensure!(error <= MAX_ERROR, "the logits after {:?} are off by {error} RMS", step.tokens);
        (same, worst) = (same + usize::from(decoder.token.to_vec()? == [step.likeliest]), worst.max(error));
    }
    println!(
        "{same} of {} tokens are ONNX Runtime's, and no step's logits are off by over {worst:.3} RMS",
        steps.len()
    );
    println!("a step is {} dispatches", plan.steps().len());
    Ok(())
}
