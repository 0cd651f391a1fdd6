//! Finds a model's files, in a folder or on the Hugging Face hub.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use tokenizers::Tokenizer;

use crate::weights::Weights;
use crate::{Common, hub};

impl Common {
    fn path(&self, repository: &str, name: &str) -> Result<PathBuf> {
        if let Some(folder) = &self.model {
            return Ok(folder.join(name));
        }
        let failed = |error| anyhow!("can't download {name} of {repository} (--model takes a folder): {error}");
        hub::fetch(repository, name).map_err(failed)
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
