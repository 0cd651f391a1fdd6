//! A language model's loop. The token and its position stay on the GPU, so one plan serves every step.

use opkiln::ops::text::Sample;
use opkiln::{Float, Gpu, Plan, Result, Tensor, ops};

/// From new tokens, shaped (1, tokens), and the count of all tokens with them, shaped (1, 1), to logits.
pub trait Forward<T: Float>: Fn(&Tensor<i64>, &Tensor<i64>) -> Result<Tensor<T>> {}

impl<T: Float, F: Fn(&Tensor<i64>, &Tensor<i64>) -> Result<Tensor<T>>> Forward<T> for F {}

pub struct Decoder<'a, T: Float> {
    forward: Box<dyn Forward<T> + 'a>,
    sample: Sample,
    /// The one that was picked last, which the cache doesn't have yet.
    pub token: Tensor<i64>,
    /// How many tokens the cache has.
    pub length: Tensor<i64>,
}

impl<'a, T: Float> Decoder<'a, T> {
    pub fn new(gpu: &Gpu, sample: Sample, forward: impl Forward<T> + 'a) -> Result<Self> {
        let (token, length) = (Tensor::zeros(gpu, [1, 1])?, Tensor::zeros(gpu, [1, 1])?);
        Ok(Self { forward: Box::new(forward), sample: sample.step(&length), token, length })
    }

    /// Adds a prompt, or a part of one, and picks the token after it. Gives that token's logits.
    pub fn feed(&self, tokens: &[u32]) -> Result<Tensor<T>> {
        let ids: Vec<_> = tokens.iter().copied().map(i64::from).collect();
        self.advance(&Tensor::from_slice(self.token.gpu(), &ids, [1, ids.len()])?)
    }

    fn advance(&self, tokens: &Tensor<i64>) -> Result<Tensor<T>> {
        let count = Tensor::from_slice(tokens.gpu(), &[tokens.len() as i64], [1, 1])?;
        let length = ops::add(&self.length, &count)?;
        let mut logits = (self.forward)(tokens, &length)?;
        ops::Identity::new().run_into(&length, &self.length)?;
        if logits.shape()[1] > 1 {
            logits = ops::Slice::new().axes(&[1]).run(&logits, &[-1], &[i64::MAX])?;
        }
        self.sample.run_into(&logits, &self.token).map(|()| logits)
    }

    /// The plan that adds the token that was picked last, and picks the next.
    pub fn step(&self) -> Result<Plan<Tensor<T>>> {
        self.token.gpu().capture(|| self.advance(&self.token))
    }

    /// The token that was picked last, and those after it, `count` in all. Each step is queued before the last one's
    /// token is read, so the GPU never waits for the host. A step that finds the cache full gives an error.
    pub fn tokens(&self, step: &Plan<Tensor<T>>, count: usize) -> impl Iterator<Item = Result<u32>> {
        let mut reading = Some(self.token.start_read());
        (1..=count).map_while(move |number| {
            let next = (number < count).then(|| step.run().and_then(|()| self.token.start_read()));
            let tokens = std::mem::replace(&mut reading, next)?.and_then(|reading| reading.wait());
            Some(tokens.map(|tokens| tokens[0] as u32))
        })
    }
}
