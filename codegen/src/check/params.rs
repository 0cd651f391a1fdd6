//! A pass's params.

use super::binding::wgsl_name;
use super::scope::Scope;
use super::types::{coerce, mismatch};
use crate::diagnostic::{Result, Span};
use crate::ir::Type;
use crate::model::{Field, FieldType, Params};
use crate::read::json::{Json, Kind};
use crate::read::overlay;

const DEFAULT_LIST_LEN: u32 = 8;
const MAX_LIST_LEN: u32 = 64;
const MAX_BYTES: u32 = 1024;
const TYPES: [(&str, FieldType); 5] = [
    ("u32", FieldType::U32),
    ("i32", FieldType::I32),
    ("f32", FieldType::F32),
    ("i64", FieldType::I64),
    ("bits", FieldType::Bits),
];

/// The `params` of an op, a variant and a pass, each laid over the one before.
pub(super) fn from_maps(owners: &[&Json], scope: &Scope<'_>) -> Result<Option<Params>> {
    let mut merged = owners[0].with(Kind::Map(Vec::new()));
    for params in owners.iter().filter_map(|owner| owner.get("params")) {
        overlay(&mut merged, params.clone());
    }
    let fields = merged.entries()?.iter().map(|(key, json)| match json.kind {
        Kind::Map(_) => {
            json.only_keys("type value")?;
            field(&key.text, &key.span, json.get("type"), json.require("value")?, scope)
        }
        _ => field(&key.text, &key.span, None, json, scope),
    });
    let fields = fields.collect::<Result<Vec<_>>>()?;
    if fields.is_empty() { Ok(None) } else { bounded(Params::packed(fields), &merged).map(Some) }
}

/// A binding's `struct`: a list of fields, or in dialect 1.0 `{name, fields}`.
pub(super) fn from_struct(json: &Json, scope: &Scope<'_>) -> Result<Params> {
    if let Kind::Map(_) = json.kind {
        json.only_keys("name fields")?;
    }
    let fields = json.get("fields").unwrap_or(json).items()?.iter().map(|json| {
        json.only_keys("name type value")?;
        let name = json.require("name")?;
        field(name.str()?, &name.span, json.get("type"), json.require("value")?, scope)
    });
    let name = wgsl_name(json.text("name")?.unwrap_or("Params"), &json.span)?;
    bounded(Params::new(&name, fields.collect::<Result<_>>()?), json)
}

fn field(name: &str, span: &Span, declared: Option<&Json>, json: &Json, scope: &Scope<'_>) -> Result<Field> {
    let value = scope.lowering().json(json)?;
    let (ty, len) = match (declared, &value.ty) {
        (Some(declared), _) => field_type(declared)?,
        (None, Type::Bool | Type::Int) => (FieldType::U32, None),
        (None, Type::Float) => (FieldType::F32, None),
        (None, Type::Scalar) => (FieldType::Bits, None),
        (None, Type::Ints) => (FieldType::U32, Some(DEFAULT_LIST_LEN)),
        (None, Type::Floats) => (FieldType::F32, Some(DEFAULT_LIST_LEN)),
        (None, _) => return Err(mismatch("a number or a list of numbers", &value, &json.span)),
    };
    let wanted = match (ty, len) {
        (FieldType::Bits, _) => Type::Scalar,
        (FieldType::F32, None) => Type::Float,
        (FieldType::F32, Some(_)) => Type::Floats,
        (_, None) => Type::Int,
        (_, Some(_)) => Type::Ints,
    };
    Ok(Field { name: wgsl_name(name, span)?, ty, len, offset: 0, value: coerce(value, &wanted, &json.span)? })
}

fn field_type(json: &Json) -> Result<(FieldType, Option<u32>)> {
    let Some((element, len)) = json.str()?.strip_suffix(']').and_then(|text| text.split_once('[')) else {
        return Ok((json.one_of("param type", &TYPES)?, None));
    };
    let len = len.parse().ok().filter(|len| (1..=MAX_LIST_LEN).contains(len));
    let len =
        len.ok_or_else(|| json.error(format!("a list holds 1 to {MAX_LIST_LEN} items")).hint("write it as `u32[8]`"))?;
    Ok((json.with(Kind::Str(element.to_owned())).one_of("type of list item", &TYPES[..3])?, Some(len)))
}

fn bounded(params: Params, json: &Json) -> Result<Params> {
    if !(1..=MAX_BYTES).contains(&params.size) {
        return Err(json
            .error(format!("params take 4 to {MAX_BYTES} bytes, and these take {}", params.size))
            .hint("change the fields"));
    }
    Ok(params)
}
