//! Stage 2: from a manifest to an [`Operator`], checking keys, names, types and cycles.

mod binding;
mod conditional;
mod declared;
pub(crate) mod device;
pub(crate) mod functions;
mod graph;
mod grid;
mod infer;
pub(crate) mod lower;
mod narrow;
pub(crate) mod parameters;
mod params;
mod scope;
mod signature;
pub(crate) mod types;
mod variant;
mod webgpu;

pub(crate) use graph::operator as graph;
pub(crate) use lower::NAMESPACES;
pub(crate) use signature::attribute_atom;

use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Result, Span, gather};
use crate::fold::{Facts, Unknown};
use crate::ir::{DTypeFact, Expr, Given, Level, Op, Type, Value};
use crate::model::{
    AttributeKind, Binding, Check, Operator, OutputShape, Part, Port, Scratch, Signature, Source, TypeRef, Variant,
};
use crate::read::SearchPath;
use crate::read::json::{Json, Key};
use scope::Scope;

const KEYS: &str = "name domain sinceVersion opsets formatVersion $schema inputs outputs attributes \
    attributeConstraints typeConstraints typeDefaults tunables derive checks limits when maxKernels extends parameters \
    packing deprecatedFunction";

/// What the parts of an op are checked against.
#[derive(Clone, Copy)]
struct Context<'a> {
    op: &'a Json,
    signature: &'a Signature,
    search: &'a SearchPath,
}

/// With `default_limits`, the op sees WebGPU's defaults for the limits that shape a kernel.
pub(crate) fn operator(
    op: &Json,
    search: &SearchPath,
    calls: &[&Call],
    default_limits: bool,
) -> std::result::Result<Operator, Vec<Diagnostic>> {
    last_stage(op, search, calls, default_limits, &[])
}

/// The same, after stages whose scratch tensors are `earlier`.
fn last_stage(
    op: &Json,
    search: &SearchPath,
    calls: &[&Call],
    default_limits: bool,
    earlier: &[Scratch],
) -> std::result::Result<Operator, Vec<Diagnostic>> {
    check_keys(op, "params bindings passes variants graph")?;
    let signature = signature::check(op, calls)?;
    let context = Context { op, signature: &signature, search };
    let scope = root_scope(context, default_limits)?;
    let outputs = op.map("outputs")?.iter().zip(&signature.outputs);
    let mut results = gather(outputs.map(|((_, json), port)| output_shape(json, port, &scope, &signature)))?;
    let checks = all_checks(&scope, context)?;
    let when = Expr::all(scope.guards(op, "when")?);
    let variants = variant::check_all(&scope, context, earlier)?;
    if variants.is_empty() && results.iter().any(|result| result.view.is_none()) {
        return Err(op.error("the op has no variants").hint("add \"variants\", or make every output a `view`").into());
    }
    for (output, result) in results.iter_mut().enumerate() {
        result.in_place = result.in_place.or_else(|| only_aliased(&variants, output));
    }
    Ok(Operator { results, checks, when, variants, ..head(op, calls, signature)? })
}

/// An op may have those that all have, and `others`.
fn check_keys(op: &Json, others: &str) -> Result<()> {
    if let Some(version) = op.get("formatVersion").filter(|version| version.int().ok() != Some(1)) {
        return Err(version.error("this generator reads `formatVersion` 1").hint("update opkiln"));
    }
    op.only_keys(&format!("{KEYS} {others}"))?;
    parameters::declared(op).map(drop)
}

fn root_scope(context: Context<'_>, default_limits: bool) -> std::result::Result<Scope<'_>, Vec<Diagnostic>> {
    let mut scope = Scope::root();
    webgpu::define(&mut scope, default_limits);
    define_globals(&mut scope, context)?;
    scope.derive(context.op)?;
    Ok(scope)
}

fn all_checks(scope: &Scope<'_>, context: Context<'_>) -> std::result::Result<Vec<Check>, Vec<Diagnostic>> {
    let mut checks = implied_checks(scope, context)?;
    for (section, is_limit) in [("checks", false), ("limits", true)] {
        let entries = context.op.map(section)?.iter();
        checks.extend(gather(entries.map(|(key, message)| check(key, message, is_limit, scope)))?);
    }
    Ok(checks)
}

/// The op, without what it computes.
fn head(op: &Json, calls: &[&Call], signature: Signature) -> Result<Operator> {
    let name = op.require("name")?;
    let max_kernels = op.get("maxKernels").map(Json::int).transpose()?;
    let domain = op.text("domain")?.filter(|domain| !domain.is_empty()).unwrap_or("ai.onnx");
    Ok(Operator {
        since_version: op.get("sinceVersion").map(Json::int).transpose()?,
        opsets: op.get("opsets").map(opsets).transpose()?,
        description: op.text("description")?.unwrap_or_default().to_owned(),
        deprecated_function: op.text("deprecatedFunction")?.map(str::to_owned),
        max_kernels: max_kernels.map(|most| most.try_into().unwrap_or(0)),
        declared: declared::check_all(calls, &signature)?,
        ..Operator::new(identifier(name.str()?, &name.span)?, domain, name.span.clone(), signature)
    })
}

fn opsets(json: &Json) -> Result<std::ops::RangeInclusive<i64>> {
    match json.one_or_many().iter().map(Json::int).collect::<Result<Vec<_>>>()?[..] {
        [first, last] if (1..=last).contains(&first) => Ok(first..=last),
        _ => Err(json.error("`opsets` is a first version and a last one").hint("write it as [13, 29]")),
    }
}

/// The input that `output` can be, because every pass that binds that input is then skipped.
fn only_aliased(variants: &[Variant], output: usize) -> Option<usize> {
    let passes = || variants.iter().flat_map(|variant| &variant.passes);
    let pair = *passes().flat_map(|pass| &pass.aliases).find(|pair| pair.1 == output)?;
    let is_input = |(source, _)| source == Source::Input(pair.0);
    let mut readers = passes().filter(|pass| pass.bindings.iter().flat_map(Binding::tensors).any(is_input));
    readers.all(|pass| pass.aliases == [pair]).then_some(pair.0)
}

/// A function of the expression language on known values, for a template.
pub(crate) fn evaluate(function: &str, args: &[Value], span: &Span) -> std::result::Result<Value, String> {
    fn written(value: &Value, span: &Span) -> Result<Expr> {
        match value {
            Value::List(items) => {
                types::list(items.iter().map(|item| written(item, span)).collect::<Result<_>>()?, span)
            }
            other => Ok(Expr::constant(other.clone())),
        }
    }
    let args = args.iter().map(|arg| Ok((written(arg, span)?, span.clone()))).collect::<Result<Vec<_>>>();
    let call =
        args.and_then(|args| functions::call(function, &args, span)).map_err(|error| error.message().to_owned())?;
    // A template that asks about f16 only runs where there is f16.
    match Facts::default().with(&device::feature("f16"), &Value::Bool(true)).fold(&call) {
        Ok(value) => Ok(value),
        Err(Unknown::Failed(reason)) => Err(reason),
        Err(_) => Err(format!("`{function}` has no value at build time")),
    }
}

/// A name that can go into Rust and WGSL.
fn identifier(name: &str, span: &Span) -> Result<String> {
    if name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Ok(name.to_owned());
    }
    Err(span
        .error(format!("`{name}` can't be a name"))
        .hint("use ASCII letters, digits and `_`, and start with a letter"))
}

fn define_globals<'a>(scope: &mut Scope<'a>, Context { op, signature, .. }: Context<'a>) -> Result<()> {
    device::define(scope);
    scope.define("slotTypes".into(), functions::slot_types());
    for (i, var) in signature.type_vars.iter().enumerate() {
        let stored = signature.stored_name(TypeRef::Var(i), signature.ports());
        scope.define(format!("logicalDtypes.{}", var.name), var.atom.clone());
        scope.define(format!("callerCodes.{}", var.name), Expr::given(Given::CallerCode(i), Type::Int));
        scope.define(format!("dtypes.{}", var.name), stored.apply(Op::Fact(DTypeFact::Wgsl), Type::Str));
    }
    for (key, tunable) in op.map("tunables")? {
        scope.define_tunable(key, tunable)?;
    }
    for (i, attribute) in signature.attributes.iter().enumerate() {
        let given = |ty: &Type| {
            let value = signature::attribute_atom(attribute, i, ty);
            if attribute.required || attribute.default.is_some() {
                return value;
            }
            let reason = format!("the attribute {} isn't set", attribute.name);
            value.only_if(&Expr::given(Given::AttributeSet(i), Type::Bool), reason)
        };
        let value = match &attribute.kind {
            AttributeKind::Plain(ty) => given(ty),
            AttributeKind::Scalar(_) => given(&Type::Scalar),
            AttributeKind::DType(var) => signature.type_vars[*var].atom.apply(Op::Fact(DTypeFact::OnnxCode), Type::Int),
        };
        scope.define(format!("attrs.{}", attribute.name), value);
    }
    // What is left has a value that no call can set, such as a list of strings.
    for (key, attribute) in op.map("attributes")? {
        if let Some(value) = attribute.get("default") {
            scope.define(format!("attrs.{}", key.text), lower::data(value)?);
        }
    }
    // A port's own name wins over another port's ONNX name.
    let names: [fn(&Port) -> &str; 2] = [|port| &port.name, |port| &port.onnx];
    for name_of in names {
        for (i, port) in signature.inputs.iter().enumerate() {
            define_input(scope, i, port, name_of(port), signature);
        }
        for (i, (port, (_, json))) in signature.outputs.iter().zip(op.map("outputs")?).enumerate() {
            let name = name_of(port);
            let present = define_port(scope, port, name, Given::OutputWanted(i), signature);
            if json.get("inPlace").is_some() {
                scope.define(format!("inPlace.{name}"), Expr::given(Given::InPlace(i), Type::Bool));
            }
            if let Some(attribute) = signature::shape_attribute(signature, i) {
                let mut shape = Expr::given(Given::Attribute(attribute), Type::Ints);
                if port.optional {
                    shape = shape.only_if(&present, format!("the output {} isn't asked for", port.name));
                }
                let shape = shape.named(&format!("{}_shape", port.name), Level::Op);
                scope.define(format!("ranks.{name}"), shape.apply(Op::Len, Type::Int));
                scope.define(format!("shapes.{name}"), shape);
            } else if !port.variadic {
                scope.define_shape(name, &port.name, json.require("shape")?);
            }
        }
    }
    Ok(())
}

/// Defines what inputs and outputs both have, and gives `present`.
fn define_port(scope: &mut Scope<'_>, port: &Port, name: &str, present: Given, signature: &Signature) -> Expr {
    let present = if port.optional { Expr::given(present, Type::Bool) } else { Expr::bool(true) };
    scope.define(format!("present.{name}"), present.clone());
    if let Some(dtype) = port.dtype {
        scope.define(format!("tensorDtypes.{name}"), signature.stored_name(dtype, [port]));
    }
    present
}

fn define_input(scope: &mut Scope<'_>, i: usize, port: &Port, name: &str, signature: &Signature) {
    let present = define_port(scope, port, name, Given::InputPresent(i), signature);
    let mut define = |namespace: &str, value: Expr| {
        let reason = format!("the input {} isn't given", port.name);
        scope
            .define(format!("{namespace}.{name}"), if port.optional { value.only_if(&present, reason) } else { value });
    };
    if let Some(ty) = &port.host {
        return define("values", Expr::given(Given::HostInput(i), ty.clone()));
    }
    let shape = Expr::given(Given::InputShape(i), if port.variadic { Type::Shapes } else { Type::Ints });
    let shape = shape.named(&format!("{}_shape", port.name), Level::Op);
    if !port.variadic {
        define("ranks", shape.apply(Op::Len, Type::Int));
    }
    define("shapes", shape);
}

fn output_shape(json: &Json, port: &Port, scope: &Scope<'_>, signature: &Signature) -> Result<OutputShape> {
    let input = |key: &str| {
        let (needs_one, what) = match key {
            "view" => (true, "required input of the same dtype"),
            _ => (false, "input of the same dtype"),
        };
        let alike = |input: &Port| {
            input.host.is_none() && !input.variadic && !(needs_one && input.optional) && input.dtype == port.dtype
        };
        let choices: Vec<_> = signature.inputs.iter().zip(0..).filter(|(input, _)| alike(input)).collect();
        let choices: Vec<_> = choices.into_iter().map(|(input, i)| (input.name.as_str(), i)).collect();
        json.get(key).map(|name| name.one_of(what, &choices)).transpose()
    };
    json.get("rank").map(|rank| scope.typed(rank, &Type::Int)).transpose()?;
    let (shape, count) = if port.variadic {
        if signature.outputs.last().is_some_and(|last| last.name != port.name) {
            return Err(json.error("only the last output can be variadic").hint("move it to the end"));
        }
        let mut item = scope.child(Level::Op);
        item.define("index".into(), Expr::given(Given::Index, Type::Int));
        (item.typed(json.require("shape")?, &Type::Ints)?, Some(scope.typed(json.require("count")?, &Type::Int)?))
    } else {
        (scope.lowering().path(&format!("shapes.{}", port.name), &json.span)?, None)
    };
    Ok(OutputShape { shape, count, view: input("view")?, in_place: input("inPlace")? })
}

/// The checks that a given tensor's `rank` and `shape`, and an attribute's `values`, stand for.
fn implied_checks(scope: &Scope<'_>, Context { op, signature, .. }: Context<'_>) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let mut require = |actual: Expr, condition: Expr, what: String, wanted: Part| {
        let message = vec![
            Part::Text(format!("{what} is ")),
            Part::Value(actual.clone(), what),
            Part::Text(", not ".into()),
            wanted,
        ];
        let condition =
            Expr::any(types::defined(&actual).map(|defined| defined.negated()).into_iter().chain([condition]));
        checks.push(Check { condition, message, is_limit: false });
    };
    let open_outputs = op.map("outputs")?.iter().filter(|(_, port)| port.get("shape").is_none());
    for (key, port) in op.map("inputs")?.iter().chain(open_outputs) {
        for (what, ty) in [("rank", Type::Int), ("shape", Type::Ints)] {
            if let Some(wanted) = port.get(what) {
                let actual = scope.lowering().path(&format!("{what}s.{}", key.text), &wanted.span)?;
                let wanted = scope.typed(wanted, &ty)?;
                let same = actual.test(Op::Compare("=="), &wanted);
                require(
                    actual,
                    same,
                    format!("the {what} of {}", key.text),
                    Part::Value(wanted, format!("that {what}")),
                );
            }
        }
    }
    for attribute in signature.attributes.iter().filter(|attribute| !attribute.values.is_empty()) {
        let actual = scope.lowering().path(&format!("attrs.{}", attribute.name), &op.span)?;
        if actual.ty == Type::Int {
            // Folding takes the attribute to be one of its values, so this must not be folded.
            let Op::Given(given, _) = &actual.args.get(1).unwrap_or(&actual).op else { continue };
            let values = attribute.values.iter().cloned().map(Expr::constant).collect();
            let allowed =
                Expr::new(Op::List, Type::Ints, values).test(Op::Contains, &Expr::given(given.clone(), Type::Int));
            let wanted = format!("one of {}", Value::List(attribute.values.clone()));
            require(actual, allowed, attribute.name.clone(), Part::Text(wanted));
        }
    }
    Ok(checks)
}

fn check(condition: &Key, message: &Json, is_limit: bool, scope: &Scope<'_>) -> Result<Check> {
    let lowering = scope.lowering();
    let condition = types::coerce(lowering.text(&condition.text, &condition.span, 0)?, &Type::Bool, &condition.span)?;
    let text = message.str()?;
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('{') {
        let unclosed = || message.error("a `{` in this message is never closed").hint("braces hold an expression");
        let (source, following) = after.split_once('}').ok_or_else(unclosed)?;
        let value = lowering.text(source, &message.span, text.len() - after.len())?;
        parts.extend([Part::Text(before.to_owned()), Part::Value(value, source.to_owned())]);
        rest = following;
    }
    parts.push(Part::Text(rest.to_owned()));
    Ok(Check { condition, message: parts, is_limit })
}
