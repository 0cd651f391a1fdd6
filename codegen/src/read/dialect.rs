//! Rewrites a manifest of dialect 1.0 in dialect 2.x, and drops upstream's notes. Every value keeps its place in the file.

use super::json::{Json, Key, Kind};
use crate::diagnostic::Result;

/// Keys for upstream's tools, which change no result.
const NOTES: &str = "tunableDescriptions attributeDescriptions subgroupCollectivesWidth submitAfter profile";

pub(super) fn upgrade(op: &mut Json) -> Result<()> {
    let is_list = |key| op.get(key).is_some_and(|ports| matches!(ports.kind, Kind::List(_)));
    if is_list("inputs") || is_list("outputs") {
        name_ports(op)?;
        for section in ["attributes", "tunables"] {
            for value in children(op, section) {
                let default = std::mem::replace(value, value.with(Kind::Map(Vec::new())));
                value.set("default", default);
            }
        }
    }
    describe_attributes(op);
    rename(op, "bindingSets", "bindings");
    upgrade_part(op)
}

/// An op, a variant, a group or a pass, and those within it.
fn upgrade_part(part: &mut Json) -> Result<()> {
    drop_notes(part);
    part.get_mut("requires").into_iter().for_each(drop_notes);
    part.take("constants").into_iter().for_each(|constants| derive(part, constants));
    if let Some(mut source) = part.take("source") {
        source.only_keys("kind shader inputs")?;
        part.set("shader", source.require("shader")?.clone());
        source.take("inputs").into_iter().for_each(|inputs| derive(part, inputs));
    }
    ["variants", "passes"].into_iter().try_for_each(|key| children(part, key).into_iter().try_for_each(upgrade_part))
}

pub(super) fn drop_notes(part: &mut Json) {
    NOTES.split(' ').for_each(|key| drop(part.take(key)));
}

/// Adds named values to a part's `derive`. One that only hands an entry on under its own name adds nothing.
fn derive(part: &mut Json, mut values: Json) {
    if let (Kind::Map(entries), Some(own)) = (&mut values.kind, part.get("derive")) {
        entries.retain(|(key, value)| value.str().ok() != Some(&key.text) || own.get(&key.text).is_none());
    }
    part.set("derive", values);
}

/// An attribute with no default may be named only among the descriptions.
fn describe_attributes(op: &mut Json) {
    let Some(descriptions) = op.take("attributeDescriptions") else { return };
    let object = |entries| descriptions.with(Kind::Map(entries));
    let described = descriptions.entries().unwrap_or_default().iter().map(|(key, text)| {
        let mut attribute = object(Vec::new());
        text.str().into_iter().for_each(|_| attribute.set("description", text.clone()));
        (key.clone(), attribute)
    });
    op.set("attributes", object(described.collect()));
}

fn name_ports(op: &mut Json) -> Result<()> {
    let args = op.take("args").unwrap_or(op.with(Kind::Map(Vec::new())));
    for (_, arg) in args.entries()?.iter().filter(|(_, arg)| arg.str().is_err()) {
        arg.only_keys("kind semantic role required dtype narrowing")?;
        arg.get("kind").map(|kind| kind.one_of("kind of argument", &[("tensor", ())])).transpose()?;
    }
    for side in ["inputs", "outputs"] {
        if let Some(ports) = op.get_mut(side) {
            let named = ports.items()?.iter().map(|port| name_port(port, side, args.entries()?));
            ports.kind = Kind::Map(named.collect::<Result<_>>()?);
        }
    }
    Ok(())
}

/// A port goes by its argument's name, and its role is ONNX's name.
fn name_port(port: &Json, side: &str, args: &[(Key, Json)]) -> Result<(Key, Json)> {
    let role = port.require("role")?;
    let text = role.str()?;
    let is_for_port = |(key, arg): &&(Key, Json)| arg.get("semantic").unwrap_or(arg).str().unwrap_or(&key.text) == text;
    let is_on_side =
        |(_, arg): &&(Key, Json)| (arg.text("role").ok().flatten() == Some("output")) == (side == "outputs");
    let candidates = args.iter().filter(is_for_port);
    let mut port = port.clone();
    rename(&mut port, "role", "onnx");
    let Some((key, arg)) = candidates.clone().find(is_on_side).or(candidates.clone().next()) else {
        return Ok((Key { text: text.to_owned(), span: role.span.clone(), object: port.span.clone() }, port));
    };
    for (from, to) in [("dtype", "storage"), ("narrowing", "narrowing")] {
        arg.get(from).into_iter().for_each(|value| port.set(to, value.clone()));
    }
    Ok((key.clone(), port))
}

fn children<'a>(object: &'a mut Json, key: &str) -> Vec<&'a mut Json> {
    object.get_mut(key).map(Json::children_mut).unwrap_or_default()
}

fn rename(object: &mut Json, from: &str, to: &str) {
    if let Some(value) = object.take(from) {
        object.set(to, value);
    }
}
