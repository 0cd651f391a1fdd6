//! Checks a folder of ops, and prints what they become.

use std::io::Write;
use std::process::ExitCode;

use opkiln_codegen::catalog::locate_opkiln;
use opkiln_codegen::{Call, Generator, Value};

const USAGE: &str = "usage: opkiln-codegen <check|rust|wgsl|markdown> FOLDER... [OPTION]...

  check      check the ops in or below each folder, and count their kernels
  rust       print their Rust
  wgsl       print their kernels
  markdown   print a table of them

  --templates DIR   a folder of templates and skeletons; may be repeated
  --declare CALL    a call to specialise for, as 'Trilu shapes.input=[3,4] upper=0'; may be repeated
  --opkiln DIR      the opkiln crate; by default, the one that Cargo uses here";

fn main() -> ExitCode {
    match run() {
        Ok(text) => {
            // A reader that stops early, such as `head`, is no failure.
            let _ = std::io::stdout().write_all(text.as_bytes());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{}", error.to_string().trim_end());
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<String, Box<dyn std::error::Error>> {
    if std::env::args().any(|arg| arg == "--help" || arg == "-h") {
        return Ok(format!("{USAGE}\n"));
    }
    let mut args = std::env::args().skip(1);
    let command =
        args.next().filter(|command| ["check", "rust", "wgsl", "markdown"].contains(&command.as_str())).ok_or(USAGE)?;
    let (mut generator, mut runtime, mut folders) = (Generator::new(), None, 0);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--templates" => generator = generator.templates(args.next().ok_or(USAGE)?),
            "--declare" => generator = generator.declare(args.next().and_then(|call| parse_call(&call)).ok_or(USAGE)?),
            "--opkiln" => runtime = Some(args.next().ok_or(USAGE)?),
            flag if flag.starts_with('-') => return Err(USAGE.into()),
            _ => (generator, folders) = (generator.ops(arg), folders + 1),
        }
    }
    if folders == 0 {
        return Err(USAGE.into());
    }
    let runtime =
        runtime.or_else(locate_opkiln).ok_or("Cargo knows no opkiln crate here: name its folder with --opkiln")?;
    let generated = generator.runtime(runtime).generate()?;
    let listing = |suffix: &str| {
        let files = generated.files().filter(|(path, _)| path.ends_with(suffix));
        files.map(|(path, text)| format!("// ---- {path} ----\n{text}\n")).collect()
    };
    Ok(match command.as_str() {
        "check" => generated.report(),
        "rust" => listing(".rs"),
        "wgsl" => listing(".wgsl"),
        _ => generated.markdown(),
    })
}

fn parse_call(text: &str) -> Option<Call> {
    let mut words = text.split_whitespace();
    let call = Call::new(words.next()?);
    words.try_fold(call, |call, word| {
        let (name, text) = word.split_once('=')?;
        if let Some(port) = name.strip_prefix("shapes.") {
            return Some(call.shape(port, serde_json::from_str::<Vec<usize>>(text).ok()?));
        }
        let ints = || serde_json::from_str::<Vec<i64>>(text).ok().map(|list| Value::from(&list[..]));
        let floats = || serde_json::from_str::<Vec<f32>>(text).ok().map(|list| Value::from(&list[..]));
        let number = text.parse::<i64>().map(Value::from).or(text.parse::<f32>().map(Value::from));
        let value = number.ok().or(text.parse::<bool>().ok().map(Value::from)).or_else(ints).or_else(floats);
        Some(call.value(name, value.unwrap_or(text.into())))
    })
}
