//! An op's type variables, ports and attributes.

use std::collections::HashMap;

use proc_macro2::Ident;

use super::{identifier, infer, lower, types};
use crate::declare::Call;
use crate::diagnostic::Result;
use crate::dtype::{self, DType};
use crate::emit::names;
use crate::fold::Facts;
use crate::ir::{Expr, Given, Op, Type, Value};
use crate::model::{Attribute, AttributeKind, Packing, Port, Signature, Storage, TypeRef, TypeVar};
use crate::read::json::{Json, Key, Kind};

const HOST_TYPES: [(&str, Type); 5] = [
    ("int", Type::Int),
    ("ints", Type::Ints),
    ("float", Type::Float),
    ("floats", Type::Floats),
    ("scalar", Type::Scalar),
];

const PACKINGS: [(&str, Packing); 4] = [
    ("rounds", Packing::Rounds),
    ("saturates", Packing::Saturates),
    ("converts", Packing::Converts),
    ("keepsBits", Packing::KeepsBits),
];

pub(super) fn check(op: &Json, calls: &[&Call]) -> Result<Signature> {
    let constraints = op.map("typeConstraints")?.iter().enumerate();
    let mut vars = constraints.map(|(var, (key, dtypes))| type_var(var, key, dtypes)).collect::<Result<Vec<_>>>()?;
    for (key, default) in op.map("typeDefaults")? {
        let var = var_named(&vars, &Json { kind: Kind::Str(key.text.clone()), span: key.span.clone() })?;
        vars[var].default = Some(type_ref(&vars, default)?);
    }
    let ports =
        |side, keys| op.map(side)?.iter().map(|(key, json)| port(key, json, keys, &vars)).collect::<Result<_>>();
    let inputs = ports("inputs", "dtype onnx position shape rank optional layout storage narrowing host variadic")?;
    let outputs =
        ports("outputs", "dtype onnx shape rank optional layout storage narrowing variadic count view inPlace")?;
    let mut signature = Signature { type_vars: vars, inputs, outputs, ..Signature::default() };
    signature.packing = op.get("packing").map(|json| packing(json, &signature)).transpose()?.unwrap_or_default();
    if signature.outputs.is_empty() && op.get("graph").is_none() {
        return Err(op.get("outputs").unwrap_or(op).error("an op needs an output").hint("add one"));
    }
    let attributes = infer::attributes(op, calls)?;
    for (key, json) in attributes.entries()? {
        if json.get("type").is_none()
            && json.get("default").map(lower::data).transpose()?.is_some_and(|value| value.ty == Type::Literal)
        {
            continue;
        }
        let attribute = attribute(key, json, &signature)?;
        set_type_default(&attribute, json, &mut signature.type_vars);
        signature.attributes.push(attribute);
    }
    for (i, (port, (_, json))) in signature.outputs.iter().zip(op.map("outputs")?).enumerate() {
        if json.get("shape").is_none() && !port.variadic {
            signature.attributes.push(Attribute {
                name: format!("shape_of_{}", port.name),
                description: format!("The shape of the output `{}`, unless the op runs into a tensor.", port.name),
                kind: AttributeKind::Plain(Type::Ints),
                default: None,
                required: false,
                values: Vec::new(),
                choices: Vec::new(),
                is_number: false,
                is_text: false,
                element_of: None,
                shape_of: Some(i),
            });
        }
    }
    let members = op.map("inputs")?.iter().chain(attributes.entries()?).chain(op.map("outputs")?);
    let optional = op.map("outputs")?.iter().zip(&signature.outputs).filter(|(_, port)| port.optional);
    let setters = optional.map(|((key, _), _)| (key, names::snake(&format!("with_{}", key.text))));
    check_distinct(members.map(|(key, _)| (key, names::snake(&key.text))).chain(setters))?;
    check_distinct(op.map("typeConstraints")?.iter().map(|(key, _)| (key, names::type_name(&key.text))))?;
    Ok(signature)
}

fn packing(json: &Json, signature: &Signature) -> Result<Packing> {
    let packing = json.one_of("packing", &PACKINGS)?;
    let is_tensor = |port: &Port| !port.optional && !port.variadic && port.host.is_none();
    let is_map =
        signature.inputs.first().is_some_and(is_tensor) && matches!(&signature.outputs[..], [y] if is_tensor(y));
    if matches!(packing, Packing::Converts | Packing::KeepsBits) && !is_map {
        let error = json.error("this packing makes the op's only output from its first input");
        return Err(error.hint("give the op a required tensor for each"));
    }
    Ok(packing)
}

/// The attribute by which the caller gives an output's shape, if the manifest has no rule for it.
pub(super) fn shape_attribute(signature: &Signature, output: usize) -> Option<usize> {
    signature.attributes.iter().position(|attribute| attribute.shape_of == Some(output))
}

/// The value of attribute number `i`, when it is set.
pub(crate) fn attribute_atom(attribute: &Attribute, i: usize, ty: &Type) -> Expr {
    let values = if matches!(ty, Type::Str | Type::Int) { attribute.values.clone() } else { Vec::new() };
    Expr::new(Op::Given(Given::Attribute(i), values), ty.clone(), Vec::new())
}

/// A type variable that an attribute chooses has that attribute's default. An unset `value` is a float32 in ONNX.
fn set_type_default(attribute: &Attribute, json: &Json, vars: &mut [TypeVar]) {
    let (var, code) = match (&attribute.kind, attribute.element_of) {
        (AttributeKind::DType(var), _) => (*var, json.get("default").and_then(|code| code.int().ok())),
        (_, Some(var)) => (var, DType::named("float32").map(|dtype| dtype.row.onnx_code())),
        _ => return,
    };
    let var = &mut vars[var];
    var.default = var.default.or(var
        .dtypes
        .iter()
        .find(|dtype| Some(dtype.row.onnx_code()) == code)
        .copied()
        .map(TypeRef::Fixed));
}

/// The first output's type variable, if no required input binds it.
fn open_variable(signature: &Signature) -> Option<usize> {
    let Some(TypeRef::Var(var)) = signature.outputs.first()?.dtype else { return None };
    signature.inputs.iter().all(|input| input.optional || input.dtype != Some(TypeRef::Var(var))).then_some(var)
}

/// Names that differ in a manifest, such as `maxLen` and `max_len`, can be one in Rust.
fn check_distinct<'a>(names: impl Iterator<Item = (&'a Key, Ident)>) -> Result<()> {
    let mut taken = HashMap::new();
    for (key, name) in names {
        if let Some(other) = taken.insert(name.clone(), &key.text) {
            let error = key.span.error(format!("`{other}` and `{}` would both be `{name}` in Rust", key.text));
            return Err(error.hint("rename one of them"));
        }
    }
    Ok(())
}

fn dtype(json: &Json) -> Result<DType> {
    json.one_of("dtype", &dtype::ALL.map(|dtype| (dtype.name, dtype)))
}

fn type_var(var: usize, key: &Key, json: &Json) -> Result<TypeVar> {
    let mut dtypes = Vec::new();
    for item in json.one_or_many() {
        let name = item.str()?;
        match dtype::GROUPS.iter().find(|group| group.0 == name) {
            Some((.., group)) => dtypes.extend(*group),
            None if name == "packed" => dtypes.extend(dtype::packed()),
            None => dtypes.push(dtype::packed().find(|own| own.name == name).map_or_else(|| dtype(item), Ok)?),
        }
    }
    if dtypes.is_empty() || (1..dtypes.len()).any(|i| dtypes[..i].contains(&dtypes[i])) {
        return Err(json.error("a type variable needs one or more different dtypes").hint("list each dtype once"));
    }
    let (mut packed, mut dtypes): (Vec<_>, Vec<_>) = dtypes.into_iter().partition(|dtype| dtype.row.is_packed());
    if dtypes.iter().filter(|dtype| dtype.is_float()).count() == 2 && !packed.contains(&dtype::BFLOAT16) {
        packed.insert(0, dtype::BFLOAT16);
    }
    let stands_in = |dtype: &DType| !dtypes.contains(dtype) && packed.iter().any(|own| own.work() == *dtype);
    let stand_ins: Vec<_> = dtype::ALL.into_iter().filter(stands_in).collect();
    dtypes.extend(&stand_ins);
    let names = dtypes.iter().map(|dtype| Value::text(dtype.name)).collect();
    let atom = Expr::new(Op::Given(Given::TypeVar(var), names), Type::Str, Vec::new());
    Ok(TypeVar { name: identifier(&key.text, &key.span)?, dtypes, packed, stand_ins, atom, default: None })
}

fn var_named(vars: &[TypeVar], name: &Json) -> Result<usize> {
    name.one_of("type variable", &vars.iter().map(|var| var.name.as_str()).zip(0..).collect::<Vec<_>>())
}

pub(super) fn type_ref(vars: &[TypeVar], name: &Json) -> Result<TypeRef> {
    let vars = vars.iter().enumerate().map(|(i, var)| (var.name.as_str(), TypeRef::Var(i)));
    let fixed = dtype::ALL.map(|dtype| (dtype.name, TypeRef::Fixed(dtype)));
    name.one_of("dtype or type variable", &vars.chain(fixed).collect::<Vec<_>>())
}

fn port(key: &Key, json: &Json, keys: &str, vars: &[TypeVar]) -> Result<Port> {
    json.only_keys(keys)?;
    let host = json.get("host").map(|host| host.one_of("kind of host value", &HOST_TYPES)).transpose()?;
    let mut dtype = match host {
        None | Some(Type::Scalar) => Some(type_ref(vars, json.require("dtype")?)?),
        Some(_) => None,
    };
    let layout = json.get("layout");
    let is_raw = layout.map(|own| own.one_of("layout", &[("packed", false), ("raw", true)])).transpose()? == Some(true);
    let is_only_packed = matches!(dtype, Some(TypeRef::Var(var)) if vars[var].stand_ins == vars[var].dtypes);
    if is_raw != is_only_packed || (is_raw && (host.is_some() || !keys.contains("host"))) {
        let error = json.error("a type variable with only packed dtypes is for input tensors with the layout `raw`");
        return Err(error.hint("give the port both, or neither"));
    }
    if let Some(layout) = layout.filter(|_| !is_raw) {
        let is_bytes = match dtype {
            Some(TypeRef::Fixed(dtype)) => dtype.name == "uint8",
            Some(TypeRef::Var(var)) => vars[var].dtypes.iter().all(|dtype| dtype.name == "uint8"),
            None => false,
        };
        if !is_bytes || host.is_some() {
            return Err(layout.error("only a tensor of uint8 can be packed").hint("set \"dtype\" to \"uint8\""));
        }
        dtype = Some(TypeRef::Fixed(dtype::PACKED));
    }
    let (optional, variadic) = (json.flag("optional")?, json.flag("variadic")?);
    if variadic && (optional || host.is_some()) {
        return Err(key.span.error("a variadic port can't be optional or on the host").hint("remove one of the keys"));
    }
    let storage = storage(json, dtype, vars)?;
    if storage.is_some() && (variadic || host.is_some()) {
        return Err(key.span.error("only a port of one tensor has a `storage`").hint("remove the key"));
    }
    Ok(Port {
        name: identifier(&key.text, &key.span)?,
        onnx: json.text("onnx")?.unwrap_or(&key.text).to_owned(),
        position: json.get("position").map(position).transpose()?,
        description: json.text("description")?.unwrap_or_default().to_owned(),
        dtype,
        host,
        optional,
        variadic,
        storage,
        is_raw,
    })
}

fn position(json: &Json) -> Result<usize> {
    json.int()?.try_into().map_err(|_| json.expected("a position, from 0"))
}

/// `storage` and `narrowing`. They mean nothing to a port that never has 64 bits.
fn storage(json: &Json, dtype: Option<TypeRef>, vars: &[TypeVar]) -> Result<Option<Storage>> {
    let narrowing =
        json.get("narrowing").map(|how| how.one_of("narrowing", &[("checked", false), ("saturating", true)]));
    let saturates = narrowing.transpose()?;
    let is_wide = |dtype: &DType| dtype.row.bits() == 64;
    let may_be_wide = match dtype {
        Some(TypeRef::Var(var)) => vars[var].dtypes.iter().any(is_wide),
        Some(TypeRef::Fixed(dtype)) => is_wide(&dtype),
        None => false,
    };
    let Some(name) = json.get("storage").filter(|_| may_be_wide) else { return Ok(None) };
    let stored = match DType::named(name.str()?) {
        Some(dtype) => TypeRef::Fixed(dtype),
        None => type_ref(vars, name)?,
    };
    match stored {
        TypeRef::Fixed(dtype) if ["int32", "uint32"].contains(&dtype.name) => {
            Ok(Some(Storage { dtype, saturates: saturates.unwrap_or(false) }))
        }
        TypeRef::Fixed(dtype) if is_wide(&dtype) => Ok(None),
        _ if Some(stored) == dtype => Ok(None),
        _ => Err(name.error("a 64-bit port is stored as it is, or in 32 bits").hint("write \"int32\" or \"uint32\"")),
    }
}

fn attribute(key: &Key, json: &Json, signature: &Signature) -> Result<Attribute> {
    json.only_keys("default required values type of")?;
    let kind = attribute_kind(key, json, signature)?;
    let (mut default, mut values) = (None, Vec::new());
    let is_strings = json.text("type")? == Some("strings");
    let is_text = json.text("type")? == Some("text");
    if let Some(default) = json.get("default").filter(|_| is_strings || is_text) {
        return Err(default.error("an attribute of this type has no default").hint("read it with `| default([])`"));
    }
    if let AttributeKind::Plain(ty) = &kind {
        let ty = if is_strings { &Type::Str } else { ty };
        default = json.get("default").map(|value| constant(value, ty)).transpose()?;
        values = json.list("values")?.iter().map(|value| constant(value, ty)).collect::<Result<_>>()?;
        let spelling = |value: &Value| names::camel(&value.to_string());
        let repeats =
            (1..values.len()).any(|i| values[..i].iter().any(|other| spelling(other) == spelling(&values[i])));
        if *ty == Type::Str && (values.is_empty() || repeats) {
            let error = key.span.error("a string attribute becomes an enum, so it needs distinct `values`");
            return Err(error.hint("add \"values\": [...]"));
        }
        if let Some(value) = default.as_ref().filter(|value| !values.is_empty() && !values.contains(value)) {
            let error = json.require("default")?.error(format!("the default `{value}` isn't among the `values`"));
            return Err(error.suggest(&value.to_string(), values.iter().map(Value::to_string)));
        }
    }
    let choices = if is_strings { std::mem::take(&mut values) } else { Vec::new() };
    Ok(Attribute {
        name: identifier(&key.text, &key.span)?,
        description: json.text("description")?.unwrap_or_default().to_owned(),
        required: json.flag("required")? && default.is_none(),
        is_number: json.text("type")? == Some("number"),
        element_of: open_variable(signature).filter(|_| {
            key.text == "value"
                && matches!(kind, AttributeKind::Plain(Type::Float | Type::Int | Type::Floats | Type::Ints))
        }),
        shape_of: None,
        kind,
        default,
        values,
        choices,
        is_text,
    })
}

fn constant(json: &Json, ty: &Type) -> Result<Value> {
    match (&json.kind, ty) {
        (Kind::Int(value @ (0 | 1)), Type::Bool) => Ok(Value::Bool(*value == 1)),
        _ => {
            let value = Facts::default().fold(&types::coerce(lower::data(json)?, ty, &json.span)?).ok();
            let fits = |value: &Value| !matches!(value, Value::Float(float) if (*float as f32).is_infinite());
            value.filter(fits).ok_or_else(|| json.expected(&ty.to_string()))
        }
    }
}

fn attribute_kind(key: &Key, json: &Json, signature: &Signature) -> Result<AttributeKind> {
    let of = || var_named(&signature.type_vars, json.require("of")?);
    if let Some(name) = json.get("type") {
        let others = [("number", Type::Float), ("bool", Type::Bool), ("string", Type::Str), ("dtype", Type::Missing)];
        let coded = [("strings", Type::Ints), ("text", Type::Ints)];
        return Ok(match name.one_of("attribute type", &[&HOST_TYPES[..], &others, &coded].concat())? {
            Type::Missing => AttributeKind::DType(of()?),
            Type::Scalar => AttributeKind::Scalar(of()?),
            ty => AttributeKind::Plain(ty),
        });
    }
    if let ("to" | "dtype" | "output_dtype", Some(var)) = (key.text.as_str(), open_variable(signature)) {
        return Ok(AttributeKind::DType(var));
    }
    let values = json.list("values")?;
    let is = |value: i64| values.iter().any(|json| matches!(json.kind, Kind::Int(own) if own == value));
    if values.len() == 2 && is(0) && is(1) {
        return Ok(AttributeKind::Plain(Type::Bool));
    }
    let Some(example) = json.get("default").or(values.first()) else { return Ok(AttributeKind::Plain(Type::Int)) };
    match lower::data(example)?.ty.clone() {
        Type::Literal => Err(example.expected("a number, a string or a list of numbers")),
        ty => Ok(AttributeKind::Plain(ty)),
    }
}
