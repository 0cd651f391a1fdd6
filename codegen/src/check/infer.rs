//! The types of attributes that state none.
//!
//! Upstream's manifests are read by JavaScript, so they give no types, write `1.0` as `1`, and needn't list a string's
//! values. Rust needs all three. They come from how the manifest uses each attribute, and from the declared calls.

use std::collections::BTreeMap;

use crate::builtins::BUILTINS;
use crate::declare::Call;
use crate::diagnostic::Result;
use crate::ir::{Type, Value};
use crate::read::json::{Json, Kind};
use crate::read::syntax::{self, Ast, Form};

/// ONNX's names for attributes of each type, for where the manifest shows nothing else.
const FLOATS: &str = "alpha beta gamma delta epsilon bias lambd scale softcap momentum ratio spatial_scale clip \
    extrapolation_value cubic_coeff_a mask_filter_value swiglu_limit activation_alpha activation_beta low high mean value";
const INT_LISTS: &str = "axes perm pads strides dilations kernel_shape output_padding output_shape shape sizes split \
    starts ends steps repeats pooled_shape block_shape image_shape";
const FLOAT_LISTS: &str = "scales roi";
/// The keys whose strings are no expressions.
const PROSE: [&str; 4] = ["description", "provenance", "attributes", "attributeConstraints"];

/// What one attribute is used as.
#[derive(Default)]
struct Uses {
    read: bool,
    tested: bool,
    number: bool,
    float: bool,
    list: bool,
    texts: Vec<String>,
}

#[derive(Default)]
struct Scan {
    uses: BTreeMap<String, Uses>,
    /// The `derive` entries that only hand an attribute on.
    aliases: BTreeMap<String, String>,
    has_params: bool,
}

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

/// The op's attributes, with their constraints and with what can be told of their types.
pub(super) fn attributes(op: &Json, calls: &[&Call]) -> Result<Json> {
    let mut attributes = op.get("attributes").cloned().unwrap_or(op.with(Kind::Map(Vec::new())));
    for (key, constraints) in op.map("attributeConstraints")? {
        constraints.only_keys("required values")?;
        attributes.set(&key.text, constraints.clone());
    }
    attributes.entries()?;
    let mut scan = Scan::default();
    scan.json(op, "", "");
    // An alias may be used in a part of the file that comes before it.
    if !scan.aliases.is_empty() {
        scan.json(op, "", "");
    }
    for (name, value) in calls.iter().flat_map(|call| &call.values) {
        scan.uses.entry(name.clone()).or_default().note(value);
    }
    for (name, _) in scan.uses.iter().filter(|(_, uses)| uses.read && uses.tested) {
        if attributes.get(name).is_none() {
            attributes.set(name, op.with(Kind::Map(Vec::new())));
        }
    }
    if let Kind::Map(entries) = &mut attributes.kind {
        for (key, attribute) in entries.iter_mut().filter(|(_, json)| json.entries().is_ok()) {
            let uses = scan.uses.remove(&key.text).unwrap_or_default();
            // In `params`, which is ours, a value's type is its field's, so it must stay what it says.
            complete(attribute, &key.text, uses, !scan.has_params);
        }
    }
    Ok(attributes)
}

fn complete(attribute: &mut Json, name: &str, mut uses: Uses, may_widen: bool) {
    if attribute.get("type").or(attribute.get("values")).is_some() {
        return;
    }
    let default = attribute.get("default").map(|default| default.kind.clone());
    let is_float_list = is_in(FLOAT_LISTS, name) || uses.float;
    let is_named_list = !uses.number && (is_in(INT_LISTS, name) || is_in(FLOAT_LISTS, name));
    let ty = match default {
        Some(Kind::Str(text)) => {
            uses.texts.retain(|other| *other != text);
            uses.texts.insert(0, text);
            "string"
        }
        None if !uses.texts.is_empty() => "string",
        None if uses.list || is_named_list => ["ints", "floats"][usize::from(is_float_list)],
        Some(Kind::List(items)) if items.iter().all(|item| item.int().is_ok()) && is_float_list && may_widen => {
            "floats"
        }
        None | Some(Kind::Int(_)) if may_widen && (uses.float || is_in(FLOATS, name)) => "number",
        Some(Kind::Float(_)) if may_widen && name == "value" => "number",
        _ => return,
    };
    attribute.set("type", attribute.with(Kind::Str(ty.into())));
    if ty == "string" {
        let values = uses.texts.into_iter().map(|text| attribute.with(Kind::Str(text))).collect();
        attribute.set("values", attribute.with(Kind::List(values)));
    }
}

impl Uses {
    /// The attribute stands where `value` could.
    fn note(&mut self, value: &Value) {
        match value {
            Value::Str(text) if !self.texts.iter().any(|own| **own == **text) => self.texts.push(text.to_string()),
            Value::Float(_) => self.float = true,
            Value::Int(_) => self.number = true,
            Value::List(items) => {
                self.list = true;
                self.float |= items.iter().any(|item| matches!(item, Value::Float(_)));
            }
            _ => {}
        }
    }

    fn note_like(&mut self, other: &Ast) {
        match (&other.form, other.args.first().map(|first| &first.form)) {
            (Form::Literal(value), _) => self.note(value),
            (Form::List | Form::Slice, _) => self.list = true,
            (Form::Member(_), Some(Form::Name(name))) if name == "shapes" => self.list = true,
            (Form::Call, Some(Form::Name(name))) => {
                self.list |= BUILTINS.get(name).is_some_and(|builtin| builtin.result == Type::Ints);
            }
            _ => {}
        }
    }
}

impl Scan {
    fn json(&mut self, json: &Json, key: &str, parent: &str) {
        match &json.kind {
            Kind::Str(text) if text.contains("attrs") || self.mentions_alias(text) => {
                let Ok(ast) = syntax::parse(text) else { return };
                self.ast(&ast);
                match self.source(&ast) {
                    Some(name) if parent == "derive" => drop(self.aliases.insert(key.to_owned(), name)),
                    Some(name) if key == "shape" => self.uses.entry(name).or_default().list = true,
                    Some(name) => self.uses.entry(name).or_default().number = true,
                    None => {}
                }
            }
            Kind::List(items) => items.iter().for_each(|item| self.json(item, "", key)),
            Kind::Map(entries) => {
                self.has_params |= key == "params" && parent != "bindings";
                if let (Ok(Some("f32")), Ok(Some(text))) = (json.text("type"), json.text("value"))
                    && let Some(uses) = syntax::parse(text).ok().and_then(|ast| self.uses_of(&ast))
                {
                    uses.float = true;
                }
                let entries = entries.iter().filter(|(own, _)| !PROSE.contains(&own.text.as_str()));
                entries.for_each(|(own, value)| self.json(value, &own.text, key));
            }
            _ => {}
        }
    }

    fn mentions_alias(&self, text: &str) -> bool {
        let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        !self.aliases.is_empty() && words.any(|word| self.aliases.contains_key(word))
    }

    /// The attribute whose value this is, at least when it is set.
    fn source(&self, ast: &Ast) -> Option<String> {
        match (&ast.form, &ast.args[..]) {
            (Form::Member(name), [owner]) if is_attrs(owner) => Some(name.clone()),
            (Form::Name(name), _) => self.aliases.get(name).cloned(),
            (Form::Filter(filter), [value, _]) if filter == "default" => self.source(value),
            (Form::If, [_, then, otherwise]) => self.source(then).or_else(|| self.source(otherwise)),
            _ => None,
        }
    }

    fn uses_of(&mut self, ast: &Ast) -> Option<&mut Uses> {
        let name = self.source(ast)?;
        Some(self.uses.entry(name).or_default())
    }

    fn ast(&mut self, ast: &Ast) {
        ast.args.iter().for_each(|arg| self.ast(arg));
        if let (Form::Call, [Ast { form: Form::Name(function), .. }, owner, name]) = (&ast.form, &ast.args[..])
            && let (true, Form::Literal(Value::Str(name))) = (function == "has" && is_attrs(owner), &name.form)
        {
            self.uses.entry(name.to_string()).or_default().tested = true;
        }
        for (i, arg) in ast.args.iter().enumerate() {
            if let Some(uses) = self.uses_of(arg) {
                note_use(uses, ast, i);
            }
        }
        if let (Form::Member(_), Some(uses)) = (&ast.form, self.uses_of(ast)) {
            uses.read = true;
        }
    }
}

fn is_attrs(ast: &Ast) -> bool {
    matches!(&ast.form, Form::Name(name) if name == "attrs")
}

/// The attribute is argument `i` of `ast`.
fn note_use(uses: &mut Uses, ast: &Ast, i: usize) {
    match (&ast.form, &ast.args[..], i) {
        (Form::Index | Form::Slice | Form::Member(_), _, 0) | (Form::Binary("in" | "not in"), _, 1) => uses.list = true,
        (Form::Filter(filter), [_], _) if filter == "length" => uses.list = true,
        (Form::Filter(_), [_, other], 0) | (Form::If, [_, _, other], 1) | (Form::If, [_, other, _], 2) => {
            uses.note_like(other);
        }
        (Form::Binary("==" | "!="), [a, b], _) => uses.note_like(if i == 0 { b } else { a }),
        (Form::Binary("+"), [a, b], _) => match if i == 0 { b } else { a } {
            Ast { form: Form::Literal(_), .. } => uses.number = true,
            other => uses.note_like(other),
        },
        (Form::Binary("in" | "not in"), [_, choices], 0) | (Form::Index, [choices, _], 1) => {
            let keys = choices.args.iter().step_by(if choices.form == Form::Dict { 2 } else { 1 });
            keys.filter(|key| matches!(key.form, Form::Literal(_))).for_each(|key| uses.note_like(key));
            uses.number |= choices.form != Form::Dict;
        }
        (Form::Call, [Ast { form: Form::Name(function), .. }, ..], 1..) => {
            match BUILTINS.get(function).and_then(|builtin| builtin.params.get(i - 1)) {
                Some(Type::Ints) => uses.list = true,
                Some(Type::Floats) => (uses.list, uses.float) = (true, true),
                _ if i == 1 && (function == "len" || function == "has") => uses.list = true,
                _ => uses.number = true,
            }
        }
        (Form::Binary("~" | "and" | "or") | Form::Unary("not") | Form::If, ..) => {}
        _ => uses.number = true,
    }
}
