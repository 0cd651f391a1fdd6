//! The command `embed`: how alike sentences are.

mod model;

use anyhow::{Error, Result, ensure};
use clap::{ArgGroup, Args};
use opkiln::Gpu;
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use crate::{Common, bench};
use model::{Batch, MiniLm, VOCABULARY, WIDTH};

const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// Where sentence-transformers cuts this model's input.
const MAX_TOKENS: usize = 256;

#[derive(Args)]
#[command(group(ArgGroup::new("task").required(true)))]
pub struct Options {
    /// Two or more sentences
    #[arg(group = "task", num_args = 2..)]
    sentences: Vec<String>,
    #[command(flatten)]
    common: Common,
}

pub fn run(Options { sentences, common }: &Options) -> Result<()> {
    let gpu = Gpu::new()?;
    let model = MiniLm::load(&gpu, common.weights(REPOSITORY)?)?;
    if common.bench {
        return time(&gpu, &model, common.profile);
    }
    let mut tokenizer = common.tokenizer(REPOSITORY, VOCABULARY)?;
    let truncation = TruncationParams { max_length: MAX_TOKENS, ..Default::default() };
    tokenizer.with_truncation(Some(truncation)).map_err(Error::from_boxed)?;
    let embed = |sentences: &[String]| embeddings(&gpu, &model, &tokenizer, sentences);
    if common.check {
        return check(embed);
    }
    let vectors = embed(sentences)?;
    for first in 0..sentences.len() {
        for second in first + 1..sentences.len() {
            let similarity = cosine(&vectors[first], &vectors[second]);
            println!("{similarity:6.3}  {:?}  {:?}", sentences[first], sentences[second]);
        }
    }
    Ok(())
}

fn embeddings(gpu: &Gpu, model: &MiniLm, tokenizer: &Tokenizer, sentences: &[String]) -> Result<Vec<Vec<f32>>> {
    let encodings = tokenizer.encode_batch(sentences.to_vec(), true).map_err(Error::from_boxed)?;
    let ids: Vec<_> = encodings.iter().map(|encoding| encoding.get_ids().to_vec()).collect();
    let vectors = model.forward(&Batch::new(gpu, &ids)?)?.to_vec()?;
    Ok(vectors.chunks(WIDTH).map(<[f32]>::to_vec).collect())
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn check(embed: impl Fn(&[String]) -> Result<Vec<Vec<f32>>>) -> Result<()> {
    const MIN_COSINE: f64 = 0.9999;
    #[derive(Deserialize)]
    struct Reference {
        sentences: Vec<String>,
        embeddings: Vec<Vec<f32>>,
    }
    let Reference { sentences, embeddings } = serde_json::from_str(include_str!("../../reference/embed.json"))?;
    let padded = embed(&sentences)?;
    for (index, expected) in embeddings.iter().enumerate() {
        let alone = cosine(&embed(&sentences[index..=index])?[0], expected);
        let padded = cosine(&padded[index], expected);
        println!("cosine to PyTorch: {alone:.9} alone, {padded:.9} in a padded batch");
        ensure!(alone >= MIN_COSINE && padded >= MIN_COSINE, "{:?} is under {MIN_COSINE}", sentences[index]);
    }
    Ok(())
}

fn time(gpu: &Gpu, model: &MiniLm, with_profile: bool) -> Result<()> {
    const TOKENS: u32 = 128;
    bench::print_adapter(gpu);
    for count in [1, 32] {
        let sentences: Vec<Vec<u32>> = (0..count).map(|row| (row * TOKENS..(row + 1) * TOKENS).collect()).collect();
        let batch = Batch::new(gpu, &sentences)?;
        bench::time(&format!("minilm-{count}x{TOKENS}"), &gpu.capture(|| model.forward(&batch))?, with_profile)?;
    }
    Ok(())
}
