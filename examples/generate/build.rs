use std::error::Error;

use opkiln_onnx::{Compiler, Model};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=MODEL");
    let folder = std::env::var("MODEL").map_err(|_| "set MODEL to the absolute path of an export's folder")?;
    let model = Model::new("Llm", format!("{folder}/model.onnx")).state("past_key_values.*", "present.*");
    Ok(Compiler::new().with(model).build()?)
}
