//! What a manifest can ask of the device.

use super::scope::Scope;
use crate::diagnostic::Result;
use crate::fold::Facts;
use crate::ir::{Expr, Given, Op, Type, Value};
use crate::read::json::Json;

/// Each name, and the field of the runtime's `Caps` that it reads.
const FEATURES: [(&str, &str); 5] = [
    ("shader-f16", "f16"),
    ("subgroups", "subgroups"),
    ("subgroup-id", "subgroup_ids"),
    ("subgroup-matrix", "matrices"),
    ("chromium-experimental-subgroup-matrix", "matrices"),
];
const LIMITS: [(&str, &str); 11] = [
    ("maxBufferSize", "max_buffer_size"),
    ("maxStorageBufferBindingSize", "max_binding_size"),
    ("maxUniformBufferBindingSize", "max_uniform_size"),
    ("maxStorageBuffersPerShaderStage", "max_storage_buffers"),
    ("minStorageBufferOffsetAlignment", "storage_alignment"),
    ("maxComputeWorkgroupStorageSize", "max_workgroup_bytes"),
    ("maxComputeInvocationsPerWorkgroup", "max_invocations"),
    ("maxComputeWorkgroupSizeX", "max_workgroup_x"),
    ("maxComputeWorkgroupSizeY", "max_workgroup_y"),
    ("maxComputeWorkgroupSizeZ", "max_workgroup_z"),
    ("maxComputeWorkgroupsPerDimension", "max_workgroups"),
];
const SUBGROUP_SIZES: [(&str, &str, &str); 2] =
    [("subgroupMinSize", "subgroup_min_size", ">="), ("subgroupMaxSize", "subgroup_max_size", "<=")];
const VENDORS: [&str; 7] = ["nvidia", "amd", "intel", "apple", "arm", "qualcomm", ""];

pub(crate) fn feature(field: &'static str) -> Expr {
    Expr::given(Given::Device(field), Type::Bool)
}

pub(super) fn profile() -> Expr {
    Expr::given(Given::Profile, crate::builtins::PROFILE.clone())
}

fn number(field: &'static str) -> Expr {
    Expr::given(Given::Device(field), Type::Int)
}

pub(super) fn define(scope: &mut Scope<'_>) {
    for (name, field) in FEATURES {
        scope.define(format!("device.features.{name}"), feature(field));
    }
    for (name, field) in LIMITS {
        scope.define(format!("device.limits.{name}"), number(field));
    }
    for (name, field, _) in SUBGROUP_SIZES {
        scope.define(format!("device.adapterInfo.{name}"), number(field));
    }
    scope.define("device.nonce".into(), Expr::given(Given::Nonce, Type::Int));
    scope.define("device.profile".into(), profile());
    scope.define("device.adapterInfo.isFallbackAdapter".into(), feature("is_software"));
    let vendor = Op::Given(Given::Device("vendor"), VENDORS.map(Value::text).into());
    scope.define("device.adapterInfo.vendor".into(), Expr::new(vendor, Type::Str, Vec::new()));
}

/// A variant's `requires`, as one condition.
pub(super) fn requirements(variant: &Json, scope: &Scope<'_>) -> Result<Expr> {
    let Some(requires) = variant.get("requires") else { return Ok(Expr::all([])) };
    requires.only_keys("features limits subgroupMinSize subgroupMaxSize subgroupMatrixConfigs")?;
    let mut terms = Vec::new();
    // It is asked of a device apart from any call.
    let constant = |json: &Json| match Facts::default().fold(&scope.typed(json, &Type::Int)?) {
        Ok(value) => Ok(Expr::constant(value)),
        Err(_) => Err(json.error("a requirement must be a constant").hint("compare with the device in `when`")),
    };
    for name in requires.list("features")? {
        terms.push(scope.lowering().path(&format!("device.features.{}", name.str()?), &name.span)?);
    }
    for (key, least) in requires.map("limits")? {
        let limit = scope.lowering().path(&format!("device.limits.{}", key.text), &key.span)?;
        terms.push(limit.test(Op::Compare(">="), &constant(least)?));
    }
    for (key, field, operator) in SUBGROUP_SIZES {
        if let Some(size) = requires.get(key) {
            terms.extend([feature("subgroups"), number(field).test(Op::Compare(operator), &constant(size)?)]);
        }
    }
    if let Some(configs) = requires.get("subgroupMatrixConfigs") {
        let configs = configs.items()?.iter().map(matrix_config).collect::<Result<Vec<_>>>()?;
        terms.extend([feature("subgroups"), feature("matrices"), Expr::any(configs)]);
    }
    let first_of_its_kind = |(i, term): &(usize, &Expr)| !terms[..*i].contains(term);
    Ok(Expr::all(terms.iter().enumerate().filter(first_of_its_kind).map(|(_, term)| term.clone())))
}

fn matrix_config(config: &Json) -> Result<Expr> {
    config.only_keys("componentType resultComponentType M N K")?;
    let types = [("f16", true), ("float16", true), ("f32", false), ("float32", false)];
    let operands = config.require("componentType")?;
    let result = config.get("resultComponentType").unwrap_or(operands);
    // wgpu has no matrices of integers.
    if [operands, result].iter().any(|name| ["i8", "u8", "i32", "u32"].contains(&name.str().unwrap_or_default())) {
        return Ok(Expr::bool(false));
    }
    let sizes = [config.require("M")?.int()?, config.require("N")?.int()?, config.require("K")?.int()?];
    let given = Given::MatrixConfig(sizes, operands.one_of("type", &types)?, result.one_of("type", &types)?);
    Ok(Expr::given(given, Type::Bool))
}
