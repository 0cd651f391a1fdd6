//! Compiles the models below the paths in `MODEL_PATHS`, a line each, and lists them for the page.

#[allow(dead_code)]
#[path = "../../models/src/find.rs"]
mod find;

use std::path::Path;

use opkiln_onnx::{Compiler, Interface, Model, PortInfo};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=MODEL_PATHS");
    let paths = std::env::var("MODEL_PATHS").unwrap_or_default();
    let files = paths.lines().map(|path| find::models(Path::new(path))).collect::<Result<Vec<_>, _>>()?.concat();
    let models = files.iter().enumerate().map(|(i, file)| Model::new(&format!("M{i}"), file));
    let mut entries = String::new();
    for (i, built) in models.fold(Compiler::new(), Compiler::with).build_each()?.models.into_iter().enumerate() {
        entries += &entry(i, &files[i], &built?);
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("list.rs"), format!("&[\n{entries}]"))?)
}

fn entry(number: usize, file: &Path, Interface { inputs, outputs, reads_back, .. }: &Interface) -> String {
    let arguments: String = (0..inputs.len()).map(|i| format!("_inputs[{i}].get()?, ")).collect();
    let run = if *reads_back { format!("run_async({arguments}).await") } else { format!("run({arguments})") };
    let fields: String = outputs.iter().map(|port| format!("boxed(outputs.{}), ", port.ident)).collect();
    let port = |PortInfo { dtype, is_sequence, is_optional, .. }: &PortInfo| {
        let dtype = dtype.map_or("None".into(), |dtype| format!("Some(DType::{dtype:?})"));
        format!("Port {{ dtype: {dtype}, is_sequence: {is_sequence}, is_optional: {is_optional} }}, ")
    };
    let [inputs, outputs] = [inputs, outputs].map(|ports| ports.iter().map(port).collect::<String>());
    format!(
        "Built {{ path: {file:?}, inputs: &[{inputs}], outputs: &[{outputs}], run: |gpu, folder, _inputs| Box::pin(async {{
            let model = M{number}::from_bytes.load(gpu, folder, M{number}::EXTERNAL_FILES)?;
            let outputs = model.{run}?;
            Ok(Vec::from([{fields}]))
        }}) }},\n"
    )
}
