//! Rewrites a manifest of dialect 1.0 in dialect 2.x. Every value keeps its place in the file.

use super::json::{Json, Key, Kind};
use crate::diagnostic::Result;

pub(super) fn upgrade(op: &mut Json) -> Result<()> {
    let is_list = |key| op.get(key).is_some_and(|ports| matches!(ports.kind, Kind::List(_)));
    if !is_list("inputs") && !is_list("outputs") {
        return Ok(());
    }
    let args = op.take("args").unwrap_or(op.with(Kind::Map(Vec::new())));
    for (_, arg) in args.entries()? {
        arg.only_keys("kind semantic role required")?;
        arg.require("kind")?.one_of("kind of argument", &[("tensor", ())])?;
    }
    for side in ["inputs", "outputs"] {
        if let Some(ports) = op.get_mut(side) {
            ports.kind = Kind::Map(ports.items()?.iter().map(|port| name_port(port, &args)).collect::<Result<_>>()?);
        }
    }
    for section in ["attributes", "tunables"] {
        for value in children(op, section) {
            let default = std::mem::replace(value, value.with(Kind::Map(Vec::new())));
            value.set("default", default);
        }
    }
    rename(op, "constants", "derive");
    rename(op, "bindingSets", "bindings");
    for variant in children(op, "variants") {
        rename(variant, "constants", "derive");
        for pass in children(variant, "passes") {
            rename(pass, "constants", "derive");
            if let Some(mut source) = pass.take("source") {
                source.only_keys("kind shader inputs")?;
                pass.set("shader", source.require("shader")?.clone());
                source.take("inputs").into_iter().for_each(|inputs| pass.set("derive", inputs));
            }
        }
    }
    Ok(())
}

/// A port goes by its argument's name, and its role is ONNX's name.
fn name_port(port: &Json, args: &Json) -> Result<(Key, Json)> {
    let role = port.require("role")?;
    let text = role.str()?;
    let arg = args.entries()?.iter().find(|(_, arg)| arg.text("semantic").is_ok_and(|semantic| semantic == Some(text)));
    let by_role = Key { text: text.to_owned(), span: role.span.clone(), object: port.span.clone() };
    let mut port = port.clone();
    rename(&mut port, "role", "onnx");
    Ok((arg.map_or(by_role, |(key, _)| key.clone()), port))
}

fn children<'a>(object: &'a mut Json, key: &str) -> Vec<&'a mut Json> {
    object.get_mut(key).map(Json::children_mut).unwrap_or_default()
}

fn rename(object: &mut Json, from: &str, to: &str) {
    if let Some(value) = object.take(from) {
        object.set(to, value);
    }
}
