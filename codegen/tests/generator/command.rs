//! The `opkiln-codegen` command.

use std::process::Command;

use crate::RUNTIME;

/// What it printed: on success to standard output, and on failure to standard error.
fn run(args: &[&str]) -> Result<String, String> {
    let output =
        Command::new(env!("CARGO_BIN_EXE_opkiln-codegen")).args(args).args(["--opkiln", RUNTIME]).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn it_checks_and_prints_a_folder() {
    let print = |what| run(&[what, "tests/fixtures"]).unwrap();
    assert!(print("check").contains(" 8 kernels"));
    assert!(print("rust").contains("pub fn scale<T: rt::AnyFloat>("));
    assert_eq!(print("wgsl").matches("fn main(").count(), 8);
    let call = "Scale shapes.x=[2,3] factor=0.5 mode=negated";
    let declared = run(&["rust", "tests/fixtures", "--declare", call]).unwrap();
    assert!(declared.contains("(x: [2, 3], factor: 0.5, mode: negated)"));
    assert!(print("markdown").contains("| Scale |  | `x` → `y` | T: floats |"));
}

#[test]
fn it_says_how_to_use_it() {
    assert!(run(&["--help"]).unwrap().starts_with("usage:"));
    assert!(run(&["check"]).unwrap_err().starts_with("usage:"));
    assert!(run(&["check", "src"]).unwrap_err().contains("there is no manifest.json in or below src"));
    assert!(run(&["check", "nowhere"]).unwrap_err().contains("can't read nowhere"));
}
