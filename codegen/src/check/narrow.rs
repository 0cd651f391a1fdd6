//! Ports of 64-bit integers that kernels see as 32 bits.
//!
//! The caller's tensors stay what they are. A scratch tensor stands in for each such port, and a variant gains passes
//! that fill it first, or widen it last. They are written as a manifest would write them.

use std::sync::Arc;

use super::scope::Scope;
use super::{Context, variant};
use crate::diagnostic::{Diagnostic, Source as File};
use crate::kernel::NARROW_TEMPLATE;
use crate::model::{Pass, Port, Resource, Scratch, Source, TypeRef};
use crate::read::json::{Json, Kind};

pub(super) fn add_stand_ins(
    scratch: &mut Vec<Scratch>,
    passes: &mut Vec<Pass>,
    scope: &Scope<'_>,
    context: Context<'_>,
) -> Result<(), Vec<Diagnostic>> {
    let signature = context.signature;
    let inputs = signature.inputs.iter().enumerate().map(|(i, port)| (Source::Input(i), port));
    let outputs = signature.outputs.iter().enumerate().map(|(i, port)| (Source::Output(i), port));
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for (source, port) in inputs.chain(outputs).filter(|(_, port)| port.storage.is_some()) {
        let bindings = passes.iter_mut().flat_map(|pass| &mut pass.bindings);
        let mut bindings = bindings
            .filter(|binding| matches!(binding.resource, Resource::Tensor { source: own, .. } if own == source))
            .peekable();
        if bindings.peek().is_none() {
            continue;
        }
        let is_input = matches!(source, Source::Input(_));
        let text = written(port, is_input, scratch.len(), context);
        let json = Json::parse(&Arc::new(File { name: format!("the storage of {}", port.name), text }))?;
        // The op's own params and named bindings are none of this pass's business.
        let nothing = json.with(Kind::Map(Vec::new()));
        let context = Context { op: &nothing, ..context };
        scratch.push(variant::scratch(json.require("scratch")?, scope, context)?);
        let pass = variant::pass(json.require("pass")?, &nothing, scratch, scope, context)?;
        bindings.for_each(|binding| binding.stand_in = pass.when.clone().map(|when| (scratch.len() - 1, when)));
        if is_input { &mut first } else { &mut last }.push(pass);
    }
    passes.splice(..0, first);
    passes.extend(last);
    Ok(())
}

fn written(port: &Port, is_input: bool, number: usize, context: Context<'_>) -> String {
    let (name, id) = (&port.name, format!("standIn{number}For{}", port.name));
    let (stored, saturates) = port.storage.map_or(("", false), |storage| (storage.dtype.name, storage.saturates));
    let dtype = match port.dtype {
        Some(TypeRef::Var(var)) => format!("logicalDtypes.{}", context.signature.type_vars[var].name),
        Some(TypeRef::Fixed(dtype)) => format!("'{}'", dtype.name),
        None => String::new(),
    };
    let is_wide = format!("present.{name} and dtypeBits({dtype}) == 64");
    let mut bindings = vec![
        serde_json::json!({"arg": name, "name": "wide", "elementType": "vec2<u32>"}),
        serde_json::json!({"scratch": id, "name": "slots", "elementType": "u32"}),
    ];
    let is_checked = is_input && !saturates;
    bindings.extend(
        is_checked.then(|| serde_json::json!({"fault": format!("{name} holds a value that doesn't fit {stored}")})),
    );
    let pass = serde_json::json!({
        "id": format!("{} {name}", if is_input { "narrow" } else { "widen" }),
        "shader": NARROW_TEMPLATE,
        "when": is_wide,
        "derive": {
            "narrows": is_input,
            "isChecked": is_checked,
            "wideIsSigned": format!("isSigned({dtype})"),
            "slotIsSigned": format!("isSigned('{stored}')"),
        },
        "bindings": bindings,
        "dispatch": {"threads": format!("numel(shapes.{name})"), "workgroupSize": 256},
    });
    let scratch =
        serde_json::json!({"id": id, "dtype": stored, "shape": format!("shapes.{name} if {is_wide} else [0]")});
    format!("{:#}", serde_json::json!({"scratch": scratch, "pass": pass}))
}
