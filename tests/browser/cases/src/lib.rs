//! The native runners' checks, on files that the page has fetched.
#![allow(dead_code, reason = "the modules of tests/models also read from a disk")]

#[allow(unused_imports, reason = "which are used depends on the models")]
mod built;
#[path = "../../../models/src/compare.rs"]
mod compare;
#[path = "../../../models/src/ports.rs"]
mod ports;
#[path = "../../../models/src/value.rs"]
mod value;

use std::collections::HashMap;

use opkiln::conformance::Runner;
use opkiln::{Gpu, dynamic};
use wasm_bindgen::prelude::*;

use built::{Built, MODELS, Port};
use compare::Tolerance;
use ports::Input;
use value::Value;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A model case's files, by their paths in it.
#[wasm_bindgen]
#[derive(Default)]
pub struct Folder(HashMap<String, Vec<u8>>);

#[wasm_bindgen]
impl Folder {
    pub fn empty() -> Self {
        Self::default()
    }

    pub fn add(&mut self, path: String, bytes: Vec<u8>) {
        self.0.insert(path, bytes);
    }

    fn file(&self, path: &str) -> Result<&[u8]> {
        Ok(self.0.get(path).ok_or_else(|| format!("there is no {path}"))?)
    }

    fn values(&self, prefix: &str, ports: &[Port]) -> Result<Vec<Value>> {
        let value = |(i, port)| Value::decode(self.file(&format!("{prefix}_{i}.pb"))?, port, false);
        ports.iter().enumerate().map(value).collect()
    }
}

#[wasm_bindgen]
pub struct Cases {
    ops: Runner,
    /// Another, as the runner's poisons every output.
    gpu: Gpu,
}

#[wasm_bindgen]
impl Cases {
    pub async fn open() -> std::result::Result<Cases, JsError> {
        Ok(Self { ops: Runner::new(Gpu::request().await?, dynamic::ops()), gpu: Gpu::request().await? })
    }

    /// A line for each case in a file.
    pub async fn run_ops(&self, path: &str, bytes: &[u8]) -> Vec<String> {
        let report = self.ops.run_bytes(path, bytes).await;
        report.cases().map(|(op, name, outcome)| format!("{outcome} ({op} {name})")).collect()
    }

    /// The files that were compiled.
    pub fn models() -> Vec<String> {
        MODELS.iter().map(|built| built.path.to_owned()).collect()
    }

    /// The line for one of them, on the data set in the folder `set`.
    pub async fn run_model(&self, number: usize, folder: &Folder, set: &str) -> String {
        let (built, path) = (&MODELS[number], MODELS[number].path);
        let outcome = self.check(built, folder, set).await;
        outcome.map_or_else(|error| format!("FAILED: {error} ({path} {set})"), |()| format!("passed ({path} {set})"))
    }

    async fn check(&self, built: &Built, folder: &Folder, set: &str) -> Result<()> {
        let inputs = folder.values(&format!("{set}/input"), built.inputs)?;
        let inputs: Vec<_> = inputs.into_iter().map(|value| Input::new(&self.gpu, value)).collect();
        let outputs = (built.run)(&self.gpu, folder, &inputs).await?;
        for (i, want) in folder.values(&format!("{set}/output"), built.outputs)?.iter().enumerate() {
            let tolerance = Tolerance::parse(folder.file("data.json").unwrap_or(b"{}"), i)?;
            tolerance.compare(&outputs[i].read().await?, want).map_err(|why| format!("output {i}: {why}"))?;
        }
        Ok(())
    }
}
