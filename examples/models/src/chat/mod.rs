//! The command `chat`: one question, and a greedy answer.

mod check;
#[path = "../../../generate/src/decoder.rs"]
mod decoder;
#[allow(warnings, clippy::all)]
mod fused {
    include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
}
mod linear;
mod model;

use std::io::{Write, stdout};
use std::time::Instant;

use anyhow::{Error, Result, ensure};
use clap::{ArgGroup, Args, ValueEnum, value_parser};
use opkiln::ops::text::Sample;
use opkiln::{Float, Gpu, f16, ops};
use tokenizers::Tokenizer;

use crate::{Common, bench};
use decoder::Decoder;
use model::{MAX_CONTEXT, SmolLm, VOCABULARY};

const REPOSITORY: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
/// The system prompt of the model's chat template.
const SYSTEM: &str = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";
const END_OF_TURN: u32 = 2;

#[derive(Args)]
#[command(group(ArgGroup::new("task").required(true)))]
pub struct Options {
    /// What to ask
    #[arg(group = "task")]
    question: Option<String>,
    /// The weights' format [default: f32, or all three with --bench and --check]
    #[arg(long)]
    dtype: Option<Dtype>,
    /// The most tokens to generate
    #[arg(long, default_value_t = 256, value_parser = value_parser!(u16).range(1..))]
    max_tokens: u16,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Dtype {
    F32,
    F16,
    Q4,
}

impl Dtype {
    fn name(self) -> &'static str {
        ["f32", "f16", "q4"][self as usize]
    }
}

pub fn run(options: &Options) -> Result<()> {
    let gpu = Gpu::new()?;
    if options.common.bench {
        bench::print_adapter(&gpu);
    }
    let dtypes = match (options.dtype, &options.question) {
        (Some(dtype), _) => &[dtype],
        (None, Some(_)) => &[Dtype::F32],
        (None, None) => Dtype::value_variants(),
    };
    dtypes.iter().try_for_each(|&dtype| match dtype {
        Dtype::F32 => options.run_in::<f32>(&gpu, dtype),
        Dtype::F16 | Dtype::Q4 => options.run_in::<f16>(&gpu, dtype),
    })
}

impl Options {
    fn run_in<T: Float>(&self, gpu: &Gpu, dtype: Dtype) -> Result<()> {
        let max_tokens = usize::from(self.max_tokens);
        let load = |prompt: &[u32]| {
            let (length, capacity) = (prompt.len(), prompt.len() + max_tokens);
            ensure!(capacity <= MAX_CONTEXT, "{length} prompt tokens and {max_tokens} more are over {MAX_CONTEXT}");
            let model = SmolLm::<T>::load(gpu, self.common.weights(REPOSITORY)?, dtype == Dtype::Q4, capacity)?;
            Ok(Decoder::new(gpu, Sample::new(), move |tokens: &_, length: &_| model.forward(tokens, length))?)
        };
        if self.common.bench {
            let prompt = Vec::from_iter(0..64);
            return time(&load(&prompt)?, &prompt, max_tokens, dtype, self.common.profile);
        }
        let tokenizer = self.common.tokenizer(REPOSITORY, VOCABULARY)?;
        let Some(question) = &self.question else { return check::run(&tokenizer, load, max_tokens, dtype) };
        let prompt = prompt(&tokenizer, question)?;
        answer(&load(&prompt)?, &tokenizer, &prompt, max_tokens)
    }
}

fn prompt(tokenizer: &Tokenizer, question: &str) -> Result<Vec<u32>> {
    let text = format!(
        "<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    );
    Ok(tokenizer.encode(text, false).map_err(Error::from_boxed)?.get_ids().to_vec())
}

fn answer<T: Float>(decoder: &Decoder<T>, tokenizer: &Tokenizer, prompt: &[u32], max_tokens: usize) -> Result<()> {
    decoder.feed(prompt)?;
    let (step, mut text) = (decoder.step()?, tokenizer.decode_stream(true));
    for token in decoder.tokens(&step, max_tokens).take_while(|token| !matches!(token, Ok(END_OF_TURN))) {
        write!(stdout(), "{}", text.step(token?).map_err(Error::from_boxed)?.unwrap_or_default())?;
        stdout().flush()?;
    }
    Ok(writeln!(stdout())?)
}

/// The time for each token of an answer, all of which the host reads.
fn time<T: Float>(decoder: &Decoder<T>, prompt: &[u32], tokens: usize, dtype: Dtype, with_profile: bool) -> Result<()> {
    const ANSWERS: usize = 3;
    let (id, step) = (format!("smollm2-decode-{}", dtype.name()), decoder.step()?);
    decoder.feed(prompt)?;
    let answer = |tokens: usize| -> Result<f64> {
        decoder.length.write(&[prompt.len() as i64])?;
        let start = Instant::now();
        // The first token is the prompt's.
        decoder.tokens(&step, tokens + 1).try_for_each(|token| token.map(drop))?;
        Ok(start.elapsed().as_secs_f64() / tokens as f64)
    };
    answer(tokens.min(8))?;
    bench::ensure_finite(&id, &ops::cast(step.output())?)?;
    bench::print_time(&id, (0..ANSWERS).map(|_| answer(tokens)).collect::<Result<_>>()?);
    decoder.length.write(&[(prompt.len() + tokens / 2) as i64 - 4])?;
    if with_profile { bench::profile(&id, &step) } else { Ok(()) }
}
