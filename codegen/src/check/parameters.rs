//! What skeletons ask of the ops that extend them.
//!
//! A declaration only ever explains a failure. An op that replaces whatever reads a parameter needn't give it.

use crate::diagnostic::{Diagnostic, Result};
use crate::read::SearchPath;
use crate::read::json::{Json, Key, Kind};

/// Each parameter, with its description.
pub(super) fn declared(op: &Json) -> Result<Vec<(&Key, &str)>> {
    let entries = op.map("parameters")?.iter().filter(|(_, text)| !matches!(text.kind, Kind::Null));
    entries.map(|(key, text)| Ok((key, text.str()?))).collect()
}

/// `errors`, with those that come of a missing parameter replaced by one that lists all that are missing.
pub(crate) fn explain(mut errors: Vec<Diagnostic>, op: &Json, search: &SearchPath) -> Vec<Diagnostic> {
    let (given, missing): (Vec<_>, Vec<_>) =
        declared(op).unwrap_or_default().into_iter().partition(|(key, _)| is_given(&key.text, op, search));
    let count = errors.len();
    errors.retain(|error| !missing.iter().any(|(key, _)| is_about(error, &key.text)));
    if errors.len() == count {
        return errors;
    }
    let mut error = op.get("name").unwrap_or(op).error("the op lacks parameters that its skeletons ask for");
    for (key, description) in missing {
        error = error.note(format!("`{}`, for {}: {description}", key.text, key.span.source.name));
    }
    if !given.is_empty() {
        let names: Vec<_> = given.iter().map(|(key, _)| key.text.as_str()).collect();
        error = error.note(format!("these have a value already, which the op may replace: {}", names.join(", ")));
    }
    errors.insert(0, error.hint("a bare name is an entry of `derive`, and a template goes in the op's folder"));
    errors
}

fn is_template(name: &str) -> bool {
    name.ends_with(".jinja")
}

fn is_given(name: &str, op: &Json, search: &SearchPath) -> bool {
    if is_template(name) {
        search.find(name).is_some()
    } else if name.contains('.') {
        name.split('.').try_fold(op, Json::get).is_some()
    } else {
        derives(op, name)
    }
}

/// Whether `part`, or a variant or a pass in it, has the `derive` entry `name`.
fn derives(part: &Json, name: &str) -> bool {
    match &part.kind {
        Kind::List(items) => items.iter().any(|item| derives(item, name)),
        Kind::Map(entries) => {
            part.get("derive").is_some_and(|derive| derive.get(name).is_some())
                || entries.iter().any(|(_, value)| derives(value, name))
        }
        _ => false,
    }
}

fn is_about(error: &Diagnostic, name: &str) -> bool {
    match name.rsplit('.').next() {
        // Jinja doesn't name what an `include` lacks.
        _ if error.place().and_then(|text| text.strip_prefix("include ")) == Some(name) => true,
        Some(last) if !is_template(name) => error.message().contains(&format!("`{last}`")),
        _ => error.message().contains(name),
    }
}
