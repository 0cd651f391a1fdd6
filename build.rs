//! Runs the generator on the enabled op sets.

use std::{env, path::Path};

use opkiln_codegen::Generator;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let enabled = |feature: &str| env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_some();
    // For a short loop while working on a few ops: a list of ops and sets, to build those alone.
    let only = env::var("OPKILN_OPS").unwrap_or_default();
    let chosen = |name: &str| only.is_empty() || only.split(',').any(|chosen| chosen == name);
    let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    println!("cargo::rerun-if-env-changed=OPKILN_OPS\ncargo::rerun-if-changed=ops");
    println!("cargo::metadata=root={}", env::var("CARGO_MANIFEST_DIR")?);
    println!("cargo::metadata=version={}", env!("CARGO_PKG_VERSION"));

    let mut folders = Vec::new();
    for set in Path::new("ops").read_dir()?.flatten().map(|set| set.path()).filter(|set| enabled(&name(set))) {
        let ops = set.read_dir()?.flatten().map(|op| op.path()).filter(|op| op.is_dir());
        folders.extend(ops.filter(|op| chosen(&name(&set)) || chosen(&name(op))));
    }
    folders.sort();
    let generator = Generator::new().for_opkiln().runtime("").dynamic(enabled("dynamic"));
    Ok(folders.into_iter().fold(generator, Generator::ops).build()?)
}
