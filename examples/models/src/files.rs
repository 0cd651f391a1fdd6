//! Finds a model's files, in a folder or on the Hugging Face hub.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use hf_hub::api::sync::ApiBuilder;
use tokenizers::Tokenizer;

use crate::Common;
use crate::weights::Weights;

impl Common {
    fn path(&self, repository: &str, name: &str) -> Result<PathBuf> {
        if let Some(folder) = &self.model {
            return Ok(folder.join(name));
        }
        let download = ApiBuilder::from_env().build().and_then(|hub| hub.model(repository.into()).get(name));
        download.map_err(|error| anyhow!("can't download {name} of {repository} (--model takes a folder): {error}"))
    }

    pub fn weights(&self, repository: &str) -> Result<Weights> {
        if self.bench && self.model.is_none() {
            return Ok(Weights::random());
        }
        Weights::open(self.path(repository, "model.safetensors")?)
    }

    /// The tokenizer, without the padding and truncation that its file may ask for.
    pub fn tokenizer(&self, repository: &str, vocabulary: usize) -> Result<Tokenizer> {
        let path = self.path(repository, "tokenizer.json")?;
        let read = Tokenizer::from_file(&path).map_err(anyhow::Error::from_boxed);
        let mut tokenizer = read.with_context(|| format!("can't read {}", path.display()))?;
        let size = tokenizer.get_vocab_size(true);
        ensure!(size == vocabulary, "{} has {size} tokens, but {repository} has {vocabulary}", path.display());
        tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::from_boxed)?;
        Ok(tokenizer)
    }
}
