//! The WGSL that `env.wgsl.resourceDeclarations` stands for.
//!
//! The variable of the params is left out: the runtime appends it, as immediates or as a uniform.

use super::{Stop, settled};
use crate::fold::{Facts, Unknown};
use crate::ir::Value;
use crate::model::{Params, Pass, Resource};

/// In the plain form, a binding with no `name` has its port's, and no array has a length.
pub(super) fn write(pass: &Pass, facts: &mut Facts, is_plain: bool) -> Result<String, Stop> {
    let mut text = String::new();
    for (number, binding) in pass.bindings.iter().enumerate() {
        let name = binding.port_name.as_ref().filter(|_| is_plain).unwrap_or(&binding.name);
        let variable = |access, ty| format!("@group(0) @binding({number}) var<storage, {access}> {name}: {ty};\n");
        text += &match &binding.resource {
            Resource::Tensor { element_type, writable, .. } => {
                let element = settled(element_type, facts, "the element type", &binding.span)?;
                // A length that only a call settles is the size of the range that is bound.
                let length = match binding.length.as_ref().filter(|_| !is_plain).map(|length| facts.fold(length)) {
                    Some(Ok(Value::Int(length @ 1..))) => format!(", {length}"),
                    Some(Err(Unknown::Needs(atom))) => return Err(Stop::Needs(atom)),
                    _ => String::new(),
                };
                variable(if *writable { "read_write" } else { "read" }, format!("array<{element}{length}>"))
            }
            Resource::Fault { reports_index: true, .. } => {
                variable("read_write", "array<atomic<u32>, 4>".into()) + &index_raisers(name)
            }
            Resource::Fault { .. } => {
                variable("read_write", "atomic<u32>".into())
                    + &format!("fn {name}_raise() {{\n    atomicStore(&{name}, 1u);\n}}\n")
            }
            Resource::Params(params) => params_struct(name, params),
        };
    }
    Ok(text)
}

/// The runtime's words are what was raised, the index and the bound. Whoever first sets bit 1 writes the last three.
fn index_raisers(name: &str) -> String {
    format!(
        "fn {name}_raise() {{
    atomicOr(&{name}[0], 1u);
}}
fn {name}_raise_index({name}_index: vec2<u32>, {name}_bound: u32) {{
    if (atomicOr(&{name}[0], 3u) & 2u) == 0u {{
        atomicStore(&{name}[1], {name}_index.x);
        atomicStore(&{name}[2], {name}_index.y);
        atomicStore(&{name}[3], {name}_bound);
    }}
}}
"
    )
}

/// naga allows no array in immediates, so a list is several `vec4` members and a function that indexes them.
fn params_struct(variable: &str, params: &Params) -> String {
    let mut members = String::new();
    let mut accessors = String::new();
    for field in &params.fields {
        let (name, ty) = (&field.name, field.ty.wgsl());
        let Some(len) = field.len else {
            members += &format!("    {name}: {ty},\n");
            continue;
        };
        let name = name.trim_end_matches('_');
        let mut vector = format!("{variable}.{name}_0");
        for i in 0..len.div_ceil(4) {
            members += &format!("    {name}_{i}: vec4<{ty}>,\n");
            if i > 0 {
                vector = format!("select({vector}, {variable}.{name}_{i}, i >= {}u)", 4 * i);
            }
        }
        accessors += &format!("fn {variable}_{name}(i: u32) -> {ty} {{\n    return {vector}[i & 3u];\n}}\n");
    }
    format!("struct {} {{\n{members}}}\n{accessors}", params.struct_name)
}
