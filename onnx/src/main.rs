//! Inspects a model, and prints what it becomes.

use std::io::Write;
use std::process::ExitCode;

use opkiln_codegen::catalog::locate_opkiln;
use opkiln_onnx::{Compiler, Model};

const USAGE: &str = "usage: opkiln-onnx <inspect|rust> MODEL [OPTION]...

  inspect   print its inputs, outputs and opsets, its calls and their nodes, what is unsupported, and where it reads back
  rust      print its code

  --dim NAME=N      fix a dim of the inputs; may be repeated
  --output VALUE    an output in the place of the model's own; may be repeated
  --state IN=OUT    an input and the output that is its next value, with * for any text; may be repeated
  --narrow-f64      compute doubles as f32 on the GPU
  --f16             run the f32 products in f16
  --no-fusion       make each node a call of its own
  --ops DIR         a folder of your own ops; may be repeated
  --templates DIR   a folder of their templates; may be repeated
  --opkiln DIR      the opkiln crate; by default, this command's checkout, or else the one that Cargo uses here";

fn main() -> ExitCode {
    match run() {
        Ok(text) => {
            // A reader that stops early, such as `head`, is no failure.
            let _ = std::io::stdout().write_all(text.as_bytes());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<String, Box<dyn std::error::Error>> {
    let mut args = std::env::args_os().skip(1);
    if std::env::args_os().any(|arg| arg == "--help" || arg == "-h") {
        return Ok(format!("{USAGE}\n"));
    }
    let command = args.next().filter(|command| command == "inspect" || command == "rust").ok_or(USAGE)?;
    let mut model = Model::new("Model", args.next().ok_or(USAGE)?);
    let (mut compiler, mut runtime, mut outputs) = (Compiler::new(), None, Vec::new());
    while let Some(flag) = args.next() {
        let mut value = || args.next().and_then(|value| value.into_string().ok()).ok_or(USAGE);
        match flag.to_str() {
            Some("--dim") => {
                let setting = value()?;
                let (name, length) = setting.rsplit_once('=').ok_or(USAGE)?;
                model = model.dim(name, length.parse().map_err(|_| USAGE)?);
            }
            Some("--state") => {
                let setting = value()?;
                let (input, output) = setting.split_once('=').ok_or(USAGE)?;
                model = model.state(input, output);
            }
            Some("--output") => outputs.push(value()?),
            Some("--narrow-f64") => model = model.narrow_f64(),
            Some("--f16") => model = model.in_f16(),
            Some("--no-fusion") => model = model.without_fusion(),
            Some("--ops") => compiler = compiler.ops(value()?),
            Some("--templates") => compiler = compiler.templates(value()?),
            Some("--opkiln") => runtime = Some(value()?),
            _ => return Err(USAGE.into()),
        }
    }
    let runtime = runtime
        .or_else(own_checkout)
        .or_else(locate_opkiln)
        .ok_or("Cargo knows no opkiln crate here: name its folder with --opkiln")?;
    let compiler = compiler.runtime(runtime).with(if outputs.is_empty() { model } else { model.outputs(outputs) });
    if command == "inspect" {
        return Ok(compiler.inspect()?);
    }
    let mut compiled = compiler.compile_with(false)?;
    compiled.models.remove(0)?;
    Ok(compiled.files.remove("models/Model.rs").unwrap_or_default())
}

fn own_checkout() -> Option<String> {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    std::path::Path::new(root).join("ops").is_dir().then(|| root.to_owned())
}
