//! What the generator made of an op, for reports and for docs/ops.md.

use std::collections::BTreeSet;

use crate::dtype::{self, DType};
use crate::emit::names::markdown;
use crate::model::{AttributeKind, Part, Port};
use crate::specialise::Specialised;

/// The head of the table that [`row`] fills.
pub(crate) const HEAD: &str = "| Op | Opsets | Inputs → outputs | dtypes | Attributes | Variants | Kernels | Limits |\n\
    |---|---|---|---|---|---|---|---|\n";

fn dtypes(dtypes: &[DType]) -> String {
    let group = dtype::GROUPS.iter().find(|(.., group)| dtype::same_set(group, dtypes));
    group
        .map_or_else(|| dtypes.iter().map(|dtype| dtype.rust).collect::<Vec<_>>().join(" "), |group| group.0.to_owned())
}

pub(crate) fn versions(opsets: &std::ops::RangeInclusive<i64>) -> String {
    let (first, last) = (opsets.start(), opsets.end());
    if first == last { first.to_string() } else { format!("{first} to {last}") }
}

fn ports(ports: &[Port]) -> String {
    let port = |port: &Port| {
        let marks = [(port.variadic, "…"), (port.optional, "?"), (port.host.is_some(), " (host)")];
        let marks: String = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
        let position = port.position.map(|position| format!(" (ONNX's input {position})"));
        format!("`{}`{marks}{}", port.name, position.unwrap_or_default())
    };
    ports.iter().map(port).collect::<Vec<_>>().join(", ")
}

pub(crate) fn row(specialised: &Specialised) -> String {
    let (op, signature) = (&specialised.op, &specialised.op.signature);
    let vars = signature.type_vars.iter().enumerate().map(|(var, own)| {
        let kept: BTreeSet<_> = specialised.assignments.iter().map(|assignment| assignment[var].name).collect();
        let plain = own.dtypes.iter().copied().filter(|dtype| kept.contains(dtype.name) && own.accepts(*dtype));
        // Every variable with both floats has it.
        let others = own.packed.iter().filter(|dtype| **dtype != dtype::BFLOAT16);
        let packed: String = match own.packed.len() == dtype::packed().count() {
            true => ", packed".into(),
            false => others.map(|dtype| format!(" `{}`", dtype.rust)).collect(),
        };
        format!("{}: {}{packed}", own.name, dtypes(&plain.collect::<Vec<_>>()))
    });
    let attributes = signature.attributes.iter().map(|attribute| match (&attribute.default, &attribute.kind) {
        (_, AttributeKind::DType(var)) => format!("`{}` (is {})", attribute.name, signature.type_vars[*var].name),
        (Some(default), _) => format!("`{}` = {}", attribute.name, markdown(&default.to_string())),
        (None, _) => format!("`{}`{}", attribute.name, if attribute.required { "" } else { "?" }),
    });
    let limits = op.checks.iter().filter(|check| check.is_limit).map(|check| {
        let part = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Value(_, source) => format!("`{}`", source.replace('|', "/")),
        };
        markdown(&check.message.iter().map(part).collect::<String>())
    });
    let variants = op.variants.iter().map(|variant| markdown(&variant.id)).collect::<Vec<_>>().join(", ");
    let cells = [
        if op.domain == "ai.onnx" { op.name.clone() } else { format!("{}.{}", markdown(&op.domain), op.name) },
        op.opsets.as_ref().map(versions).unwrap_or_default(),
        format!("{} → {}", ports(&signature.inputs), ports(&signature.outputs)),
        vars.collect::<Vec<_>>().join("; "),
        attributes.collect::<Vec<_>>().join(", "),
        if variants.is_empty() { "a view".into() } else { variants },
        specialised.kernels.len().to_string(),
        limits.collect::<Vec<_>>().join("; "),
    ];
    format!("| {} |\n", cells.join(" | "))
}
