//! A pass's bindings.

use super::scope::Scope;
use super::{Context, identifier, params};
use crate::diagnostic::{Result, Span};
use crate::ir::{DTypeFact, Expr, Op, Type};
use crate::model::{Binding, Resource, Scratch, Signature, Source};
use crate::read::json::{Json, Kind};

const MAX_BINDINGS: usize = 64;
/// Not keywords, but a binding of such a name would hide what every kernel is declared with.
const DECLARED_WITH: [&str; 7] = ["array", "atomic", "f16", "f32", "i32", "u32", "main"];

/// A name as WGSL can have it: a reserved word gains an underscore.
pub(super) fn wgsl_name(name: &str, span: &Span) -> Result<String> {
    let name = identifier(name, span)?;
    let is_reserved = naga::keywords::wgsl::RESERVED.iter().chain(&DECLARED_WITH).any(|word| *word == name);
    Ok(if is_reserved { name + "_" } else { name })
}

pub(super) fn check_all(
    pass: &Json,
    variant: &Json,
    scratch: &[Scratch],
    scope: &Scope<'_>,
    context: Context<'_>,
) -> Result<Vec<Binding>> {
    let mut entries = Vec::new();
    let list = pass.get("bindings").or(variant.get("bindings")).map_or_else(|| pass.require("bindings"), Ok)?;
    expand(list, None, context.op, &mut entries, &mut 0)?;
    let mut bindings = Vec::new();
    for (json, name) in &entries {
        bindings.push(binding(json, name.as_ref(), scratch, scope, context)?);
    }
    if let Some(params) = params::from_maps(&[context.op, variant, pass], scope)? {
        bindings.push(Binding::new("params".into(), pass.span.clone(), Resource::Params(params)));
    }
    settle_names(&mut bindings);
    for (i, new) in bindings.iter().enumerate() {
        for old in &bindings[..i] {
            let clash = match (&old.resource, &new.resource) {
                (Resource::Params(_), Resource::Params(_)) => "a pass has one set of params".to_owned(),
                _ if old.name == new.name => format!("two bindings are named `{}`", new.name),
                (Resource::Tensor { writable: a, .. }, Resource::Tensor { writable: b, .. })
                    if (*a || *b) && old.tensors().any(|own| new.tensors().any(|other| own == other)) =>
                {
                    format!("`{}` is bound again as `{}`, and one of the two is writable", old.name, new.name)
                }
                _ => continue,
            };
            return Err(new.span.error(clash).hint("rename or remove one of the two"));
        }
    }
    Ok(bindings)
}

/// Leaves a pass one set of names where the other has a name twice.
fn settle_names(bindings: &mut [Binding]) {
    let repeats = |name: fn(&Binding) -> &String| {
        (1..bindings.len()).any(|i| bindings[..i].iter().any(|other| name(other) == name(&bindings[i])))
    };
    let (by_key, by_port) = (repeats(|own| &own.name), repeats(|own| own.port_name.as_ref().unwrap_or(&own.name)));
    for binding in bindings.iter_mut().filter(|_| by_key || by_port) {
        if let Some(name) = binding.port_name.take().filter(|_| by_key) {
            binding.name = name;
        }
    }
}

/// A pass's `viewAlias`, as numbers of ports. There are none if some pair can never be the same memory.
pub(super) fn aliases(pass: &Json, bindings: &[Binding], context: Context<'_>) -> Result<Vec<(usize, usize)>> {
    let Signature { inputs, outputs, .. } = context.signature;
    let plain = bindings.iter().filter(|own| own.choices.is_empty());
    let mut names: Vec<_> = plain.filter_map(|own| Some((own.name.as_str(), own.source()?))).collect();
    for (ports, source) in [(inputs, Source::Input as fn(_) -> _), (outputs, Source::Output)] {
        names.extend(ports.iter().zip(0..).flat_map(|(port, i)| [(&*port.name, source(i)), (&*port.onnx, source(i))]));
    }
    let mut pairs = Vec::new();
    for pair in pass.get("viewAlias").into_iter().flat_map(Json::one_or_many) {
        let [input, output] = match &pair.kind {
            Kind::List(both) if both.len() == 2 => [&both[0], &both[1]],
            _ => {
                pair.only_keys("input output")?;
                [pair.require("input")?, pair.require("output")?]
            }
        };
        pairs.push(match (input.one_of("binding", &names)?, output.one_of("binding", &names)?) {
            (Source::Input(i), Source::Output(o)) => {
                [&inputs[i], &outputs[o]].iter().all(|port| !port.variadic && port.storage.is_none()).then_some((i, o))
            }
            (Source::Scratch(_), _) | (_, Source::Scratch(_)) => None,
            _ => return Err(pair.error("this isn't a pair of an input and an output").hint("name the input first")),
        });
    }
    Ok(pairs.into_iter().collect::<Option<_>>().unwrap_or_default())
}

/// Flattens lists and names into binding objects, each with the name that it was reached by.
fn expand(
    json: &Json,
    name: Option<&Json>,
    op: &Json,
    entries: &mut Vec<(Json, Option<Json>)>,
    steps: &mut usize,
) -> Result<()> {
    *steps += 1;
    if *steps > 4 * MAX_BINDINGS || entries.len() == MAX_BINDINGS {
        return Err(json
            .error(format!("a pass has more than {MAX_BINDINGS} bindings"))
            .hint("does a list hold itself?"));
    }
    match &json.kind {
        Kind::List(items) => return items.iter().try_for_each(|item| expand(item, None, op, entries, steps)),
        Kind::Str(text) => match op.get("bindings").and_then(|shared| shared.get(text)) {
            Some(shared) => return expand(shared, Some(json), op, entries, steps),
            None => entries.push((json.with(Kind::Map(Vec::new())), Some(json.clone()))),
        },
        _ => entries.push((json.clone(), name.cloned())),
    }
    Ok(())
}

fn binding(
    json: &Json,
    entry: Option<&Json>,
    scratch: &[Scratch],
    scope: &Scope<'_>,
    context: Context<'_>,
) -> Result<Binding> {
    if json.get("from").is_some() {
        let plain = |json: &Json| binding(json, entry, scratch, scope, context);
        return super::conditional::binding(json, scope, context.signature, &plain);
    }
    json.only_keys("arg scratch name semantic elementType width buffer item fault reportsIndex struct length from")?;
    let named = |default: &str, resource| -> Result<Binding> {
        Ok(Binding::new(wgsl_name(json.text("name")?.unwrap_or(default), &json.span)?, json.span.clone(), resource))
    };
    if let Some(fields) = json.get("struct") {
        let name = entry.map_or(Ok("params"), Json::str)?;
        return named(name, Resource::Params(params::from_struct(fields, scope)?));
    }
    if let Some(message) = json.text("fault")? {
        let reports_index = json.flag("reportsIndex")?;
        return named("fault", Resource::Fault { message: message.to_owned(), reports_index });
    }
    if let Some(key) = json.get("reportsIndex") {
        return Err(key.error("only a fault reports an index").hint("add \"fault\" with a message, or remove this"));
    }
    let signature = context.signature;
    let mut tensors = Vec::new();
    for (ports, source) in [(&signature.inputs, Source::Input as fn(_) -> _), (&signature.outputs, Source::Output)] {
        for (i, port) in ports.iter().enumerate() {
            if let (None, Some(dtype)) = (&port.host, port.dtype) {
                tensors.push((&port.name, &port.onnx, source(i), signature.stored_name(dtype, [port]), port.variadic));
            }
        }
    }
    for (i, Scratch { id, dtype, .. }) in scratch.iter().enumerate() {
        tensors.push((id, id, Source::Scratch(i), dtype.clone(), false));
    }
    let by_name = tensors.iter().map(|tensor| (tensor.0.as_str(), tensor));
    let choices: Vec<_> = by_name.chain(tensors.iter().filter(|t| t.0 != t.1).map(|t| (t.1.as_str(), t))).collect();
    let explicit = json.get("arg").or(json.get("scratch"));
    let guesses = [json.get("semantic"), entry, json.get("name")].into_iter().flatten();
    let guess = guesses.clone().find(|name| name.one_of("", &choices).is_ok()).or(guesses.clone().next());
    let name = explicit.or(guess).ok_or_else(|| json.error("this binds nothing").hint("add \"arg\" or \"scratch\""))?;
    let (own_name, _, source, dtype, variadic) = name.one_of("tensor", &choices)?;

    let access = json.get("buffer").map(|buffer| buffer.get("type").unwrap_or(buffer));
    let is_input = matches!(source, Source::Input(_));
    let writable = match access {
        Some(access) => access.one_of("kind of buffer", &[("storage", true), ("read-only-storage", false)])?,
        None => !is_input,
    };
    // Only the model compiler can tell that nothing else needs an input's old values, so only its ops may write one.
    if writable && is_input && context.op.text("domain")? != Some("opkiln") {
        return Err(access
            .unwrap_or(json)
            .error(format!("the input `{own_name}` is read-only"))
            .hint("write \"read-only-storage\""));
    }
    let element_type = match json.get("elementType") {
        Some(text) => interpolate(text, scope, "dtypes")?,
        None => dtype.apply(Op::Fact(DTypeFact::Wgsl), Type::Str),
    };
    let element_type = match json.get("width") {
        Some(width) => super::functions::vector_type(element_type, &scope.typed(width, &Type::Int)?),
        None => element_type,
    };
    let item = if *variadic { Some(json.require("item")?) } else { json.get("item") };
    let item = item.map(|item| scope.typed(item, &Type::Int)).transpose()?;
    let mut binding = named(own_name, Resource::Tensor { source: *source, item, element_type, writable })?;
    let key = wgsl_name(entry.unwrap_or(name).str()?, &json.span).ok();
    if let Some(key) = key.filter(|key| json.get("name").is_none() && *key != binding.name) {
        binding.port_name = Some(std::mem::replace(&mut binding.name, key));
    }
    binding.length = json.get("length").map(|length| self::length(length, scope)).transpose()?;
    Ok(binding)
}

fn length(json: &Json, scope: &Scope<'_>) -> Result<Expr> {
    match json.str().ok().and_then(|text| text.strip_prefix('$')) {
        Some(name) => super::types::coerce(scope.lowering().text(name, &json.span, 1)?, &Type::Int, &json.span),
        None => scope.typed(json, &Type::Int),
    }
}

/// A string in which `$name` is a named value, or else a type variable, looked up in `namespace`.
pub(super) fn interpolate(json: &Json, scope: &Scope<'_>, namespace: &str) -> Result<Expr> {
    let join = |a: Expr, b: Expr| Expr::new(Op::Join, Type::Str, vec![a, b]);
    let mut pieces = json.str()?.splitn(MAX_BINDINGS, '$');
    let head = pieces.next().unwrap_or_default();
    let (mut text, mut at) = (Expr::text(head), head.len());
    for piece in pieces {
        let (name, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        let var = format!("{namespace}.{name}");
        let path = if !scope.defines(name) && scope.defines(&var) { &var } else { name };
        let value = scope.lowering().path(path, &json.span.within_string(at..at + 1 + name.len()))?;
        text = join(join(text, value), Expr::text(rest));
        at += 1 + piece.len();
    }
    Ok(text)
}
