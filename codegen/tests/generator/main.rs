//! The generator on one small op, as it is and with each kind of fault.
//!
//! `UPDATE_SNAPSHOTS=1 cargo test -p opkiln-codegen` rewrites the snapshots.

mod aliases;
mod bindings;
mod command;
mod declared;
mod faults;
mod graphs;
mod limits;
mod opaque;
mod output;
mod saving;
mod skeletons;

use std::fs;
use std::path::Path;

use opkiln_codegen::{Call, Generator};

const MANIFEST: &str = include_str!("../fixtures/Scale/manifest.json");
const TEMPLATE: &str = include_str!("../fixtures/Scale/scale.wgsl.jinja");
const RUNTIME: &str = "tests/fixtures/runtime";

/// The generated files as one text, or the error. Each `test` has a folder of its own, with accents in its path.
fn generate(test: &str, manifest: impl AsRef<[u8]>, template: impl AsRef<[u8]>) -> Result<String, String> {
    generate_for(test, manifest, template, Vec::new())
}

fn generate_for(
    test: &str,
    manifest: impl AsRef<[u8]>,
    template: impl AsRef<[u8]>,
    calls: Vec<Call>,
) -> Result<String, String> {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("généré {test}/set"));
    let folder = root.join("Scale");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("manifest.json"), manifest).unwrap();
    fs::write(folder.join("scale.wgsl.jinja"), template).unwrap();
    match calls
        .into_iter()
        .fold(Generator::new(), Generator::declare)
        .for_opkiln()
        .runtime(RUNTIME)
        .ops(&folder)
        .generate()
    {
        Ok(generated) => Ok(generated.files().map(|(path, text)| format!("==== {path}\n{text}")).collect()),
        Err(error) => Err(error.to_string().replace(&format!("{}/", root.display()), "")),
    }
}

/// With each `(old, new)` replaced in the first file that has it.
fn generate_edited(test: &str, edits: &[(&str, &str)]) -> Result<String, String> {
    let mut files = [MANIFEST.to_owned(), TEMPLATE.to_owned()];
    for (old, new) in edits {
        let file = files.iter_mut().find(|file| file.contains(old)).unwrap_or_else(|| panic!("no file has {old}"));
        *file = file.replacen(old, new, 1);
    }
    generate(test, &files[0], &files[1])
}

#[track_caller]
fn assert_snapshot(name: &str, actual: &str) {
    let path = format!("tests/snapshots/{name}.txt");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, actual).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == actual, "{path} differs from:\n{actual}");
}
