//! Compiles each model in the folder `MODELS`, and lists them for the program.

use std::error::Error;
use std::path::Path;

use opkiln_onnx::{Compiler, Model};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=MODELS");
    let root = std::env::var("MODELS").map_err(|_| "set MODELS to the folder that scripts/decoders wrote")?;
    let (mut compiler, mut list) = (Compiler::new(), String::new());
    for (i, entry) in Path::new(&root).read_dir()?.enumerate() {
        let folder = entry?;
        for (name, fuses) in [(format!("Fused{i}"), true), (format!("Plain{i}"), false)] {
            let model = Model::new(&name, folder.path().join("model.onnx")).state("past_key_values.*", "present.*");
            compiler = compiler.with(if fuses { model } else { model.without_fusion() });
            list += &format!("({:?}, {fuses}, loader!({name})),", folder.file_name());
        }
    }
    compiler.build()?;
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("list.rs"), format!("&[{list}]"))?)
}
