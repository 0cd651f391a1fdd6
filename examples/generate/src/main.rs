//! Continues a text with a language model that ONNX Runtime GenAI's builder exported. build.rs compiles it.

mod check;
mod decoder;

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Error, Result};
use clap::Parser;
use opkiln::Gpu;
use opkiln::ops::text::Sample;
use serde_json::Value;
use tokenizers::Tokenizer;

use decoder::Decoder;

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

/// Continues a text with the model in the folder MODEL
#[derive(Parser)]
struct Options {
    /// The start of the text, with any tokens of the model's chat template
    #[arg(required_unless_present = "check")]
    prompt: Option<String>,
    /// The most tokens to generate
    #[arg(long, default_value_t = 256)]
    max_tokens: usize,
    /// How many tokens the cache holds
    #[arg(long, default_value_t = 2048)]
    capacity: usize,
    /// At 0, always the likeliest token
    #[arg(long, default_value_t = 0.0)]
    temperature: f32,
    /// Draw from only so many tokens, unless it is 0
    #[arg(long, default_value_t = 0)]
    top_k: i64,
    /// Draw from the likeliest tokens whose probabilities add up to this
    #[arg(long, default_value_t = 1.0)]
    top_p: f32,
    #[arg(long, default_value_t = 0)]
    seed: i64,
    /// Compare with the folder's steps.json, which scripts/decoders writes
    #[arg(long)]
    check: bool,
}

fn main() -> Result<()> {
    let (options, folder, gpu) = (Options::parse(), Path::new(env!("MODEL")), Gpu::new()?);
    let config: Value = serde_json::from_slice(&read(&folder.join("genai_config.json"))?)?;
    let head_size = config["model"]["decoder"]["head_size"].as_u64().context("genai_config.json has no head_size")?;

    let model = Llm::load(&gpu, folder.join("model.onnx"))?;
    let state = model.new_state(1, options.capacity, head_size as usize)?;
    let sample = Sample::new().temperature(options.temperature).top_k(options.top_k).top_p(options.top_p);
    // The export only adds its attention mask up, so the count of tokens can stand for it.
    let forward = |tokens: &_, length: &_| Ok(model.run(tokens, length, &state)?.logits);
    let decoder = Decoder::new(&gpu, sample.seed(options.seed), forward)?;
    let Some(prompt) = options.prompt else { return check::run(&decoder, &read(&folder.join("steps.json"))?) };

    let tokenizer = Tokenizer::from_bytes(read(&folder.join("tokenizer.json"))?).map_err(Error::from_boxed)?;
    let ends = &config["model"]["eos_token_id"];
    let ends = ends.as_array().map_or(std::slice::from_ref(ends), Vec::as_slice);
    let ids = tokenizer.encode(prompt, true).map_err(Error::from_boxed)?;
    anyhow::ensure!(!ids.is_empty(), "the prompt has no tokens");
    decoder.feed(ids.get_ids())?;
    let (step, mut text) = (decoder.step()?, tokenizer.decode_stream(true));
    for token in decoder.tokens(&step, options.max_tokens) {
        let token = token?;
        if ends.contains(&token.into()) {
            break;
        }
        write!(stdout(), "{}", text.step(token).map_err(Error::from_boxed)?.unwrap_or_default())?;
        stdout().flush()?;
    }
    Ok(writeln!(stdout())?)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("can't read {}", path.display()))
}
