//! The models that the build compiled, each behind the same interface.

use std::pin::Pin;

use opkiln::{DType, Gpu};

use crate::ports::{Input, Output, boxed};
use crate::{Folder, Result};

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

pub static MODELS: &[Built] = include!(concat!(env!("OUT_DIR"), "/list.rs"));

type Running<'a> = Pin<Box<dyn Future<Output = Result<Vec<Box<dyn Output>>>> + 'a>>;

pub struct Built {
    pub path: &'static str,
    pub inputs: &'static [Port],
    pub outputs: &'static [Port],
    /// Loads it, and runs it once.
    pub run: for<'a> fn(&'a Gpu, &'a Folder, &'a [Input]) -> Running<'a>,
}

pub struct Port {
    pub dtype: Option<DType>,
    pub is_sequence: bool,
    pub is_optional: bool,
}

/// It stands in where a model has no such constant.
trait Whole {
    const EXTERNAL_FILES: &[&str] = &[];
}

impl<M> Whole for M {}

/// A model's `from_bytes`, which takes external data only if the model has some.
trait Loader<M, const HAS_EXTERNAL_DATA: bool> {
    fn load(self, gpu: &Gpu, folder: &Folder, external: &[&str]) -> Result<M>;
}

impl<M, F: Fn(&Gpu, &[u8]) -> opkiln::Result<M>> Loader<M, false> for F {
    fn load(self, gpu: &Gpu, folder: &Folder, _: &[&str]) -> Result<M> {
        Ok(self(gpu, folder.file("model.onnx")?)?)
    }
}

impl<M, F: Fn(&Gpu, &[u8], &[&[u8]]) -> opkiln::Result<M>> Loader<M, true> for F {
    fn load(self, gpu: &Gpu, folder: &Folder, external: &[&str]) -> Result<M> {
        let external = external.iter().map(|name| folder.file(name)).collect::<Result<Vec<_>>>()?;
        Ok(self(gpu, folder.file("model.onnx")?, &external)?)
    }
}
