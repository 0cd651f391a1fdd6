//! Random expressions, compiled by rustc, give what the fold gives: the same value, or a failure.
//!
//! `OPKILN_SEED` picks other expressions.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use opkiln_core::eval::Scalar;
use serde_json::json;

use super::random::Random;
use super::*;
use crate::builtins::PROFILE;
use crate::model::Part;
use crate::read::SearchPath;

const ROUNDS: usize = 9;

/// One call of the op.
struct Inputs {
    dtype: &'static str,
    x: &'static [i64],
    bias: Option<&'static [i64]>,
    parts: &'static [&'static [i64]],
    n: i64,
    maybe: Option<i64>,
    alpha: f32,
    flag: bool,
    axes: &'static [i64],
    weights: &'static [f32],
    mode: &'static str,
    fill: u32,
}

#[rustfmt::skip]
const CALLS: [Inputs; 4] = [
    Inputs { dtype: "float32", x: &[2, 5, 6], bias: Some(&[6]), parts: &[&[3], &[2, 1]], n: 3, maybe: Some(1),
        alpha: 0.1, flag: true, axes: &[0, -1], weights: &[1.0, 2.0], mode: "a", fill: 0x3fc0_0000 },
    Inputs { dtype: "float16", x: &[1, 1, 4, 2], bias: Some(&[1, 3, 2]), parts: &[&[2], &[2], &[]], n: -1, maybe: Some(2),
        alpha: -2.0, flag: false, axes: &[1, 2, 3], weights: &[0.5, -1.5, 3.0], mode: "b", fill: 0xc400 },
    Inputs { dtype: "int8", x: &[], bias: None, parts: &[&[0]], n: 0, maybe: None,
        alpha: f32::NAN, flag: true, axes: &[], weights: &[], mode: "ab", fill: -5i32 as u32 },
    Inputs { dtype: "uint64", x: &[7, 0, 3], bias: None, parts: &[&[3], &[2]], n: i64::MIN, maybe: Some(i64::MAX),
        alpha: f32::INFINITY, flag: false, axes: &[i64::MAX], weights: &[f32::MAX], mode: "a", fill: 9 },
];

fn ints(items: &[i64]) -> Value {
    Value::List(items.iter().copied().map(Value::Int).collect())
}

impl Inputs {
    fn scalar(&self) -> Scalar {
        Scalar { dtype: DType::named(self.dtype).unwrap().row, bits: self.fill.into() }
    }

    fn value(&self, given: &Given, op: &Operator) -> Value {
        match given {
            Given::TypeVar(_) => Value::text(self.dtype),
            Given::InputShape(0) => ints(self.x),
            Given::InputShape(1) => ints(self.bias.unwrap_or_default()),
            Given::InputShape(_) => Value::List(self.parts.iter().map(|part| ints(part)).collect()),
            Given::InputPresent(_) => Value::Bool(self.bias.is_some()),
            Given::AttributeSet(i) => Value::Bool(op.signature.attributes[*i].name == "fill" || self.maybe.is_some()),
            Given::Attribute(i) => match op.signature.attributes[*i].name.as_str() {
                "n" => Value::Int(self.n),
                "maybe" => Value::Int(self.maybe.unwrap_or_default()),
                "alpha" => Value::Float(self.alpha.into()),
                "flag" => Value::Bool(self.flag),
                "axes" => ints(self.axes),
                "weights" => Value::List(self.weights.iter().map(|weight| Value::Float((*weight).into())).collect()),
                "mode" => Value::text(self.mode),
                _ => Value::Scalar(self.scalar()),
            },
            Given::Device("f16") => Value::Bool(self.flag),
            Given::Device(_) => Value::Int(1 << 28),
            _ => {
                let Type::Record(record) = &*PROFILE else { unreachable!() };
                let profile = opkiln_core::builtins::profile::Profile::with_cores(20);
                let costs = [profile.stage_latency, profile.store, profile.extra_pass].map(Value::Float);
                let values = [profile.cores, profile.round_cores].map(Value::Int).into_iter().chain(costs);
                Value::Dict(record.members.iter().map(|member| Value::text(&member.0)).zip(values).collect())
            }
        }
    }

    /// `facts`, with all that `expr` is given.
    fn settle(&self, expr: &Expr, op: &Operator, facts: Facts) -> Facts {
        match &expr.op {
            Op::Given(given, _) => facts.with(expr, &self.value(given, op)),
            _ => expr.args.iter().fold(facts, |facts, arg| self.settle(arg, op, facts)),
        }
    }

    /// The same as arguments in stage.rs.
    fn rust(&self) -> String {
        let Self { x, parts, n, maybe, flag, axes, weights, fill, .. } = self;
        let (dtype, mode) = (names::dtype(DType::named(self.dtype).unwrap()), names::camel(self.mode));
        let (alpha, present, bias) = (self.alpha.to_bits(), self.bias.map(drop), self.bias.unwrap_or_default());
        let parts: String = parts.iter().map(|part| format!("&{part:?}, ")).collect();
        format!(
            "&Op {{ n: {n}, maybe: {maybe:?}, alpha: f32::from_bits({alpha}), flag: {flag}, axes: vec!{axes:?},
            weights: vec!{weights:?}, mode: Mode::{mode}, fill: Some(rt::Scalar {{ dtype: {dtype}, bits: {fill} }}),
            bias: {present:?} }}, &Call(&{x:?}, &{bias:?}, &[{parts}]), [{dtype}],
            &Caps {{ f16: {flag}, max_buffer_size: 1 << 28, profile: rt::profile::Profile::with_cores(20) }}"
        )
    }
}

/// An op whose one check prints each entry.
fn operator(entries: &[(char, String)], folder: &Path) -> Operator {
    let derive: Vec<_> =
        entries.iter().enumerate().map(|(i, (_, text))| format!("\"e{i}\": {}", json!(text))).collect();
    let message: String = (0..entries.len()).map(|i| format!("{{e{i}}}")).collect();
    let manifest = format!(
        r#"{{"name": "Any", "typeConstraints": {{"T": "all"}}, "tunables": {{"UNSET": {{}}}},
        "inputs": {{"x": {{"dtype": "T"}}, "bias": {{"dtype": "T", "optional": true}}, "parts": {{"dtype": "T", "variadic": true}}}},
        "outputs": {{"y": {{"dtype": "T", "shape": "shapes.x", "view": "x"}}}},
        "attributes": {{"n": {{"type": "int", "default": 0}}, "maybe": {{"type": "int"}}, "alpha": {{"default": 1.0}},
            "flag": {{"default": false}}, "axes": {{"type": "ints", "default": [0]}}, "weights": {{"default": [0.5]}},
            "mode": {{"default": "a", "values": ["a", "b", "ab"]}}, "fill": {{"type": "scalar", "of": "T"}}}},
        "checks": {{"attrs.flag": "{message}"}}, "derive": {{{}}}}}"#,
        derive.join(",\n")
    );
    let (path, search) = (folder.join("manifest.json"), SearchPath(Vec::new()));
    fs::write(&path, manifest).unwrap();
    let manifest = crate::read::manifest(&path, &search).unwrap();
    crate::check::operator(&manifest, &search, &[], false).map_err(crate::Error::new).unwrap()
}

/// A function for each expression, and a `main` that runs them all on each call.
fn program(op: &Operator, exprs: &[&Expr]) -> String {
    let mut text = include_str!("stage.rs").to_owned();
    for (i, expr) in exprs.iter().enumerate() {
        let mut emitter = Emitter::new(op);
        let value = emitter.printed(expr).map_err(|error| crate::Error::from(error.note(format!("in e{i}")))).unwrap();
        let (name, locals) = (format_ident!("e{i}_of"), emitter.close(Level::Op));
        let function = quote!(fn #name(op: &Op, call: &Call, types: [rt::DType; 1], caps: &Caps) {
            #locals
            show(#i, &(#value));
        });
        // As the generator prints it.
        text += &prettyplease::unparse(&syn::parse2(function).unwrap_or_else(|error| panic!("e{i}: {error}")));
    }
    let all: String = (0..exprs.len()).map(|i| format!("e{i}_of, ")).collect();
    let calls: String =
        CALLS.iter().map(|call| format!("for each in [{all}] {{ each({}); }}\n", call.rust())).collect();
    text + &format!("fn main() {{ {calls} }}")
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{:.6000}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn compile_and_run(program: &str, folder: &Path) -> String {
    let rustc = || {
        let mut command = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        command.args(["--edition=2024", "--out-dir"]).arg(folder).arg("-L").arg(folder);
        command
    };
    let core = Path::new(env!("CARGO_MANIFEST_DIR")).join("../core/src/lib.rs");
    run(rustc().args(["--crate-type=lib", "--crate-name=opkiln_core"]).arg(core));
    fs::write(folder.join("program.rs"), program).unwrap();
    run(rustc().args(["--extern", "opkiln_core"]).arg(folder.join("program.rs")));
    run(&mut Command::new(folder.join("program")))
}

#[test]
fn compiled_expressions_agree_with_the_fold() {
    let seed = env::var("OPKILN_SEED").map_or(1, |seed| seed.parse().unwrap());
    let folder = env::current_exe().unwrap().with_file_name(format!("expressions-{seed}"));
    fs::create_dir_all(&folder).unwrap();
    let entries = Random::entries(seed, ROUNDS);
    let op = operator(&entries, &folder);
    let parts = op.checks.iter().flat_map(|check| &check.message);
    let exprs: Vec<_> =
        parts.filter_map(|part| if let Part::Value(expr, _) = part { Some(expr) } else { None }).collect();
    let printed = compile_and_run(&program(&op, &exprs), &folder);
    assert_eq!(printed.lines().count(), CALLS.len() * entries.len());

    let (mut lines, mut failures, mut differences) = (printed.lines(), 0, Vec::new());
    for (number, call) in CALLS.iter().enumerate() {
        for (i, (expr, line)) in exprs.iter().zip(&mut lines).enumerate() {
            let compiled = line.split_once(' ').unwrap().1;
            let folded = call.settle(expr, &op, Facts::default()).fold(expr);
            failures += usize::from(folded.is_err());
            let agrees = match (&folded, &expr.ty) {
                (Ok(value), Type::Record(record)) => {
                    compiled == format!("{} {{ {} }}", record.name, value.to_string().trim_matches(['{', '}']))
                }
                // Rust leaves open which of two zeros is the lesser.
                (Ok(value), _) => compiled.replace("-0.0", "0.0") == value.to_string().replace("-0.0", "0.0"),
                (Err(Unknown::Failed(_)), _) => compiled.starts_with("unknown ("),
                (Err(_), _) => false,
            };
            if !agrees {
                differences.push(format!("call {number}, e{i} = {}: {compiled}, but {folded:.200?}", entries[i].1));
            }
        }
    }
    assert!(differences.is_empty(), "{} differ:\n{:.8000}", differences.len(), differences.join("\n"));
    let all = printed.lines().count();
    assert!((all / 10..all * 6 / 10).contains(&failures), "{failures} of {all} fail, so one side is hardly tested");
}
