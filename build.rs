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

    let (mut folders, mut absent) = (Vec::new(), Vec::new());
    for set in Path::new("ops").read_dir()?.flatten().map(|set| set.path()).filter(|set| set.is_dir()) {
        let ops = set.read_dir()?.flatten().map(|op| op.path()).filter(|op| op.is_dir());
        let list = if enabled(&name(&set)) { &mut folders } else { &mut absent };
        list.extend(ops.filter(|op| chosen(&name(&set)) || chosen(&name(op))));
    }
    folders.sort();
    absent.sort();
    // `Tensor::cast` calls that op.
    println!("cargo::rustc-check-cfg=cfg(has_cast)");
    if folders.iter().any(|op| op.ends_with("Cast")) {
        println!("cargo::rustc-cfg=has_cast");
    }
    let generator = Generator::new().for_opkiln().runtime("").dynamic(enabled("dynamic"));
    let generator = absent.into_iter().fold(generator, Generator::absent);
    Ok(folders.into_iter().fold(generator, Generator::ops).build()?)
}
