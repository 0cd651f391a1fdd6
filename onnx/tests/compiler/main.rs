//! The compiler on models that it must refuse, and on what it must say of others. tests/compiled runs its code.

mod bad_files;
mod einsum;
mod exports;
mod flex;
mod fused;
mod fusion;
mod fuzz;
mod limits;
mod placement;
mod problems;
mod proto;
mod recovery;
mod state;

use std::path::{Path, PathBuf};

use opkiln_onnx::{Compiler, Model};

/// An empty folder of the test's own.
fn folder() -> PathBuf {
    let name = std::thread::current().name().unwrap().replace("::", "-");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn compiler() -> Compiler {
    Compiler::new().runtime(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn save(folder: &Path, model: impl AsRef<[u8]>) -> Model {
    std::fs::write(folder.join("model.onnx"), model).unwrap();
    Model::new("Model", folder.join("model.onnx"))
}

/// The model's Rust, or the message.
fn compile(model: Model) -> Result<String, String> {
    let mut compiled = compiler().with(model).compile_with(false).map_err(|error| error.to_string())?;
    compiled.models.remove(0).map_err(|error| error.to_string())?;
    Ok(compiled.files.remove("models/Model.rs").unwrap())
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} aren't all in:\n{text}");
}

#[track_caller]
fn assert_refused(model: impl AsRef<[u8]>, parts: &[&str]) {
    assert_says(&compile(save(&folder(), model)).expect_err("it compiled"), parts);
}
