//! Compiles the models below the paths in `MODEL_PATHS`, a line each, and lists them for the program.

#[path = "src/find.rs"]
mod find;

use std::error::Error;
use std::path::Path;

use opkiln_onnx::{Compiler, Interface, Model, PortInfo};

fn variable(name: &str) -> String {
    println!("cargo::rerun-if-env-changed={name}");
    std::env::var(name).unwrap_or_default()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (narrows, refused) = (!variable("NARROW_F64").is_empty(), variable("REFUSED_BY_RUSTC"));
    let mut files = Vec::new();
    for path in variable("MODEL_PATHS").lines() {
        println!("cargo::rerun-if-changed={path}");
        files.extend(find::models(Path::new(path)).map_err(|error| error.to_string())?);
    }
    let is_refused = |(i, _): &(usize, _)| refused.split_whitespace().any(|name| name == format!("M{i}"));
    let (left_out, files): (Vec<_>, Vec<_>) = files.iter().enumerate().partition(is_refused);
    let models = files.iter().map(|(i, file)| with_state(Model::new(&format!("M{i}"), file), file));
    let models = models.map(|model| if narrows { model.narrow_f64() } else { model });
    let halves = !variable("IN_F16").is_empty();
    let models = models.map(|model| if halves { model.in_f16() } else { model });
    let fuses = variable("NO_FUSION").is_empty();
    let models = models.map(|model| if fuses { model } else { model.without_fusion() });
    let compiled = models.fold(Compiler::new(), Compiler::with).build_each()?.models;

    let compiled = compiled.into_iter().map(|result| result.map_err(|error| error.to_string()));
    let left_out =
        left_out.into_iter().map(|own| (own, Err("rustc refuses the code that was generated for it".into())));
    let entry = |((i, file), result): ((usize, &std::path::PathBuf), Result<Interface, String>)| {
        let built = result.map_or_else(|message| format!("Err({message:?})"), |own| format!("Ok({})", glue(i, &own)));
        format!("({:?}, {built}),\n", find::key(file))
    };
    let entries: String = files.into_iter().zip(compiled).chain(left_out).map(entry).collect();
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("list.rs"), format!("&[\n{entries}]"))?)
}

/// Declares what the case's data.json has under `state`: patterns of inputs, each with that of their next values.
fn with_state(model: Model, file: &Path) -> Model {
    let data = std::fs::read(file.with_file_name("data.json")).unwrap_or_default();
    let data: serde_json::Value = serde_json::from_slice(&data).unwrap_or_default();
    let pairs = data["state"].as_object().into_iter().flatten();
    pairs.fold(model, |model, (input, output)| model.state(input, output.as_str().unwrap_or_default()))
}

/// A run's state starts as a copy of its inputs, and ends as its outputs.
fn glue(number: usize, Interface { inputs, outputs, reads_back }: &Interface) -> String {
    let (kept, given): (Vec<_>, Vec<_>) = inputs.iter().enumerate().partition(|(_, port)| port.is_state);
    let mut arguments: String = given.iter().map(|(i, _)| format!("_inputs[{i}].get()?, ")).collect();
    let mut state: String =
        kept.iter().map(|(i, port)| format!("{}: copy(_inputs[{i}].get()?)?, ", port.ident)).collect();
    if !state.is_empty() {
        (state, arguments) = (format!("let state = M{number}State {{ {state} }};"), arguments + "&state");
    }
    let field =
        |port: &PortInfo| format!("boxed({}.{}), ", if port.is_state { "state" } else { "outputs" }, port.ident);
    let fields: String = outputs.iter().map(field).collect();
    let [inputs, outputs] = [inputs, outputs].map(|ports| ports.iter().map(port).collect::<String>());
    format!(
        "Built {{ inputs: &[{inputs}], outputs: &[{outputs}], reads_back: {reads_back}, load: |gpu, path| {{
            let model = M{number}::load(gpu, path)?;
            Ok(Box::new(move |_inputs| {{
                {state}
                let outputs = model.run({arguments})?;
                Ok(Vec::from([{fields}]))
            }}))
        }} }}"
    )
}

fn port(PortInfo { name, dtype, dims, is_sequence, is_optional, .. }: &PortInfo) -> String {
    let dtype = dtype.map_or("None".into(), |dtype| format!("Some(DType::{dtype:?})"));
    let dims = dims.as_ref().map_or("None".into(), |dims| format!("Some(&{dims:?})"));
    format!(
        "Port {{ name: {name:?}, dtype: {dtype}, dims: {dims}, is_sequence: {is_sequence}, is_optional: {is_optional} }}, "
    )
}
