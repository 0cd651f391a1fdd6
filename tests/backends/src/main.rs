//! Translates kernels to HLSL and MSL with naga, and fails if that fails or defines a function twice.
//!
//! The kernels come on standard input, as `list_kernels native` prints them. An argument names a folder for the HLSL.
//! With `--msl`, the input is one kernel's WGSL, and its MSL is printed.

use std::collections::HashSet;
use std::error::Error;
use std::path::Path;
use std::{env, fs, io};

use naga::back::{hlsl, msl, pipeline_constants::process_overrides};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// One vector type under two names. It shows that the check can fail.
const ALIASED: &str = "alias V = vec4<f32>;
@group(0) @binding(0) var<storage, read_write> y: array<vec4<f32>>;
@compute @workgroup_size(1) fn main() { y[0] = V(); y[1] = vec4<f32>(); }";

fn to_hlsl(module: &Module, info: &ModuleInfo) -> Result<String> {
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_2,
        immediates_target: Some(hlsl::BindTarget { space: 1, ..Default::default() }),
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let mut text = String::new();
    let written = hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None)?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}

fn to_msl(module: &Module, info: &ModuleInfo) -> Result<String> {
    let policy = BoundsCheckPolicy::Restrict;
    let options = msl::Options {
        lang_version: (3, 0),
        bounds_check_policies: BoundsCheckPolicies { index: policy, buffer: policy, ..Default::default() },
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let (text, written) = msl::write_string(module, info, &options, &Default::default())?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}

/// Each definition starts a line, and runs to its first brace. The parameters' names don't tell two apart.
fn check_definitions(language: &str, text: &str) -> Result<()> {
    let mut seen = HashSet::new();
    let mut rest = text;
    while let Some((line, next)) = rest.split_once('\n') {
        if line.starts_with(|c: char| c.is_ascii_alphabetic()) && line.contains('(') && !line.ends_with(';') {
            let head = rest.split('{').next().unwrap_or_default();
            let (name, parameters) = head.split_once('(').unwrap_or_default();
            let types = parameters.split(',').map(|own| own.trim().rsplit_once(' ').map_or("", |(ty, _)| ty));
            let signature = format!("{name}({})", types.collect::<Vec<_>>().join(", "));
            if !seen.insert(signature.clone()) {
                return Err(format!("its {language} defines `{signature}` twice").into());
            }
        }
        rest = next;
    }
    Ok(())
}

/// Whether the kernel has HLSL, which goes to `file`. DirectX 12 has no cooperative matrices.
fn check(kernel: &Value, file: Option<&Path>) -> Result<bool> {
    let code = kernel["code"].as_str().ok_or("it has no code")?;
    let constants = kernel["constants"].as_object().into_iter().flatten();
    let constants = constants.filter_map(|(name, value)| Some((name.clone(), value.as_f64()?))).collect();
    let has_hlsl = !code.contains("enable wgpu_cooperative_matrix;");
    let mut capabilities = msl::supported_capabilities();
    if has_hlsl {
        capabilities &= hlsl::supported_capabilities();
    }
    let module = naga::front::wgsl::parse_str(code)?;
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module)?;
    let (module, info) = process_overrides(&module, &info, Some((ShaderStage::Compute, "main")), &constants)?;
    if has_hlsl {
        let text = to_hlsl(&module, &info)?;
        file.map_or(Ok(()), |file| fs::write(file, &text))?;
        check_definitions("HLSL", &text)?;
    }
    match to_msl(&module, &info) {
        // Metal's matrices are 8 by 8, so no device there selects a kernel with larger ones.
        Err(_) if code.contains("coop_mat16x16") => {}
        text => check_definitions("MSL", &text?)?,
    }
    Ok(has_hlsl)
}

/// For scripts/stand-in.
fn print_msl(wgsl: &str) -> Result<()> {
    let module = naga::front::wgsl::parse_str(wgsl)?;
    let info = Validator::new(ValidationFlags::all(), msl::supported_capabilities()).validate(&module)?;
    print!("{}", to_msl(&module, &info)?);
    Ok(())
}

fn main() -> Result<()> {
    let (input, argument) = (io::read_to_string(io::stdin())?, env::args_os().nth(1));
    if argument.as_ref().is_some_and(|argument| argument == "--msl") {
        return print_msl(&input);
    }
    if !check(&json!({"code": ALIASED}), None).is_err_and(|error| error.to_string().contains("twice")) {
        return Err("the check missed a function that is defined twice".into());
    }
    let kernels: Vec<Value> = serde_json::from_str(&input)?;
    let (mut with_hlsl, mut failed) = (0, 0);
    for (number, kernel) in kernels.iter().enumerate() {
        let name = format!("{}-{number}", kernel["op"].as_str().unwrap_or_default());
        let file = argument.as_ref().map(|folder| Path::new(folder).join(format!("{name}.hlsl")));
        match check(kernel, file.as_deref()) {
            Ok(has_hlsl) => with_hlsl += usize::from(has_hlsl),
            Err(error) => {
                failed += 1;
                println!("{name}: {error}");
            }
        }
    }
    println!("{with_hlsl} kernels have both HLSL and MSL.\n{} passed, {failed} failed", kernels.len() - failed);
    if failed == 0 && with_hlsl > 0 { Ok(()) } else { Err("not every kernel translates".into()) }
}
