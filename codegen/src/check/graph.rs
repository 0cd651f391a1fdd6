//! A manifest whose `graph` calls other ops.

use std::collections::{BTreeMap, HashSet};

use super::scope::Scope;
use super::{Context, signature, types};
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Span};
use crate::fuse::{Argument, Arguments, Callee, Graph, Operand, Place, Tensor, result_id};
use crate::ir::{Expr, Op, Type, Value};
use crate::library::Library;
use crate::model::{AttributeKind, Operator, Scratch, Signature, Stage, TypeRef, Variant};
use crate::read::SearchPath;
use crate::read::json::{Json, Key, Kind};
use crate::read::syntax::{self, Ast, Form};

type Batch<T> = Result<T, Vec<Diagnostic>>;

const MAX_CALLS: usize = 256;
/// What an operator means where a tensor is among its operands.
const OPERATORS: [(Form, &str); 13] = [
    (Form::Binary("+"), "add"),
    (Form::Binary("-"), "sub"),
    (Form::Binary("*"), "mul"),
    (Form::Binary("/"), "div"),
    (Form::Binary("=="), "equal"),
    (Form::Binary("<"), "less"),
    (Form::Binary("<="), "lessOrEqual"),
    (Form::Binary(">"), "greater"),
    (Form::Binary(">="), "greaterOrEqual"),
    (Form::Binary("and"), "and"),
    (Form::Binary("or"), "or"),
    (Form::Unary("-"), "neg"),
    (Form::Unary("not"), "not"),
];

pub(crate) fn operator(
    op: &Json,
    search: &SearchPath,
    calls: &[&Call],
    default_limits: bool,
    library: &Library,
) -> Batch<Operator> {
    if op.get("variants").is_some() {
        return before_variants(op, search, calls, default_limits, library);
    }
    super::check_keys(op, "graph")?;
    // The outputs follow from the graph, so they join the signature last.
    let mut bare = op.clone();
    bare.take("outputs");
    let mut signature = signature::check(&bare, calls)?;
    let context = Context { op: &bare, signature: &signature, search };
    let mut reader = Reader::new(super::root_scope(context, default_limits)?, &signature, library);
    let entries = op.require("graph")?.entries()?;
    entries.iter().try_for_each(|(key, json)| reader.entry(key, json))?;
    let outputs = reader.outputs(op, entries)?;
    let (checks, when) = (super::all_checks(&reader.scope, context)?, Expr::all(reader.scope.guards(op, "when")?));
    let graph = reader.graph;
    signature.outputs = signature::check(&with_outputs(op, &outputs, &signature)?, calls)?.outputs;
    let tensors: Vec<_> = outputs.into_iter().map(|(_, tensor)| tensor).collect();
    Ok(graph.finish(&tensors, Operator { checks, when, ..super::head(op, calls, signature)? })?)
}

/// An op with variants of its own, which run after the graph, and bind its unread entries as scratch.
fn before_variants(
    op: &Json,
    search: &SearchPath,
    calls: &[&Call],
    default_limits: bool,
    library: &Library,
) -> Batch<Operator> {
    let signature = signature::check(op, calls)?;
    let context = Context { op, signature: &signature, search };
    let mut reader = Reader::new(super::root_scope(context, default_limits)?, &signature, library);
    let entries = op.require("graph")?.entries()?;
    entries.iter().try_for_each(|(key, json)| reader.entry(key, json))?;
    let Reader { graph, tensors, read, .. } = reader;
    let mut first = graph.finish(&[], super::head(op, calls, signature::check(op, calls)?)?)?;

    let mut earlier = first.intermediates.clone();
    for (key, _) in entries.iter().filter(|(key, _)| !read.contains(&key.text)) {
        let made = if let Place::Made(number) = tensors[&key.text].place { Some(result_id(number)) } else { None };
        let Some(scratch) = earlier.iter_mut().find(|own| Some(&own.id) == made.as_ref()) else {
            let error = key.span.error(format!("`{}` is the memory of an input or of another entry", key.text));
            return Err(error.hint("bind that instead").into());
        };
        scratch.id.clone_from(&key.text);
    }
    // Each stage keeps as many numbers as its largest variant has scratch tensors.
    for stage in 0..first.stages.len() {
        let largest = first.variants_of(stage).map(|(_, own)| &own.scratch).max_by_key(|scratch| scratch.len());
        earlier.extend(largest.into_iter().flatten().map(|own| Scratch { id: String::new(), ..own.clone() }));
    }
    let (own, stage) = (super::last_stage(op, search, calls, default_limits, &earlier)?, first.stages.len());
    first.stages.push(Stage { is_needed: Expr::bool(true), first_scratch: earlier.len() });
    first.variants.extend(own.variants.into_iter().map(|variant| Variant { stage, ..variant }));
    let checks = own.checks.into_iter().chain(first.checks).collect();
    Ok(Operator { results: own.results, checks, when: Expr::all([own.when, first.when]), ..first })
}

/// The manifest, with each output as a port that has a dtype and some shape.
fn with_outputs(op: &Json, outputs: &[(Key, Tensor)], signature: &Signature) -> Batch<Json> {
    let mut ports = Vec::new();
    for (key, tensor) in outputs {
        let json = |kind| Json { kind, span: key.span.clone() };
        let mut port =
            op.get("outputs").and_then(|ports| ports.get(&key.text)).cloned().unwrap_or(json(Kind::Map(vec![])));
        port.only_keys("onnx dtype")?;
        let dtype = match tensor.dtype {
            TypeRef::Var(var) => &signature.type_vars[var].name,
            TypeRef::Fixed(dtype) => dtype.name,
        };
        if let Some(stated) = port.get("dtype").filter(|stated| stated.str().ok() != Some(dtype)) {
            return Err(stated.error(format!("the graph makes `{}` {dtype}", key.text)).hint("leave this out").into());
        }
        port.set("dtype", json(Kind::Str(dtype.to_owned())));
        port.set("shape", json(Kind::List(Vec::new())));
        ports.push((key.clone(), port));
    }
    let mut whole = op.clone();
    whole.set("outputs", op.with(Kind::Map(ports)));
    Ok(whole)
}

struct Reader<'a> {
    scope: Scope<'a>,
    signature: &'a Signature,
    library: &'a Library,
    graph: Graph,
    callees: BTreeMap<String, Callee>,
    /// The inputs and the entries so far, and those of them that an entry reads.
    tensors: BTreeMap<String, Tensor>,
    read: HashSet<String>,
}

impl<'a> Reader<'a> {
    fn new(scope: Scope<'a>, signature: &'a Signature, library: &'a Library) -> Self {
        let ports = signature.inputs.iter().enumerate().filter(|(_, port)| port.host.is_none() && !port.variadic);
        let tensors =
            ports.filter_map(|(i, port)| Some((port.name.clone(), Tensor::of_port(i, port, port.dtype?)))).collect();
        let (callees, read) = Default::default();
        Self { scope, signature, library, graph: Graph::new(signature), callees, tensors, read }
    }

    fn entry(&mut self, key: &Key, json: &Json) -> Batch<()> {
        let name = super::identifier(&key.text, &key.span)?;
        if self.scope.defines(&name) || self.scope.defines(&format!("present.{name}")) {
            return Err(key.span.error(format!("`{name}` is an input or a `derive` entry")).hint("rename it").into());
        }
        let ast = syntax::parse_with(json.str()?, true)
            .map_err(|error| json.span.within_string(error.range).error(error.message).hint(error.hint))?;
        let Operand::Tensor(tensor) = self.operand(&ast, &json.span)? else {
            return Err(json.error("this is a number, and no tensor").hint("move it to `derive`").into());
        };
        self.scope.define(format!("ranks.{name}"), tensor.shape.apply(Op::Len, Type::Int));
        self.scope.define(format!("shapes.{name}"), tensor.shape.clone());
        self.tensors.insert(name, tensor);
        Ok(())
    }

    /// Those that the manifest lists, or else the entries that no other reads.
    fn outputs(&self, op: &Json, entries: &[(Key, Json)]) -> Batch<Vec<(Key, Tensor)>> {
        let unread = entries.iter().filter(|(key, _)| !self.read.contains(&key.text));
        let listed: Vec<_> = match op.get("outputs") {
            Some(ports) => ports.entries()?.iter().collect(),
            None => unread.clone().collect(),
        };
        if let Some((key, _)) = unread.clone().find(|(key, _)| listed.iter().all(|(own, _)| own.text != key.text)) {
            return Err(key.span.error(format!("nothing reads `{}`", key.text)).hint("list it in `outputs`").into());
        }
        let mut outputs: Vec<(Key, Tensor)> = Vec::new();
        for (key, _) in listed {
            let names = || entries.iter().map(|(own, _)| &own.text);
            let tensor = self.tensors.get(&key.text).filter(|_| names().any(|own| *own == key.text));
            let missing = || key.span.error(format!("the graph has no entry `{}`", key.text));
            let tensor = tensor.ok_or_else(|| missing().suggest(&key.text, names()))?;
            if matches!(tensor.place, Place::Input(_)) || outputs.iter().any(|(_, own)| own.place == tensor.place) {
                let error = key.span.error(format!("`{}` is the memory of an input or of another output", key.text));
                return Err(error.hint("an output needs an op that computes it").into());
            }
            outputs.push((key.clone(), tensor.clone()));
        }
        if outputs.is_empty() {
            return Err(op.require("graph")?.error("a graph needs an entry").hint("add one").into());
        }
        Ok(outputs)
    }

    fn mentions_tensor(&self, ast: &Ast) -> bool {
        match &ast.form {
            Form::Name(name) => self.tensors.contains_key(name),
            form => ast.args.iter().skip(usize::from(*form == Form::Call)).any(|arg| self.mentions_tensor(arg)),
        }
    }

    /// `text` is the JSON string that `ast` is a part of.
    fn operand(&mut self, ast: &Ast, text: &Span) -> Batch<Operand> {
        let span = text.within_string(ast.range.clone());
        let value = (!self.mentions_tensor(ast)).then(|| self.scope.lowering().ast(ast, text));
        let operator = OPERATORS.iter().find(|(form, _)| *form == ast.form);
        match (&ast.form, value, operator) {
            (_, Some(Ok(value)), _) => Ok(Operand::Number(types::numbers(&[(value, span)])?.remove(0), Expr::list([]))),
            (Form::Name(name), None, _) => {
                self.read.insert(name.clone());
                Ok(Operand::Tensor(self.tensors[name].clone()))
            }
            (Form::Name(name), Some(Err(_)), _) => {
                Err(span.error(format!("there is no tensor `{name}`")).suggest(name, self.tensors.keys()).into())
            }
            (Form::Call, ..) if let Some(name) = dotted(&ast.args[0]) => {
                self.call(&name, &ast.args[1..], text, &text.within_string(ast.args[0].range.clone()))
            }
            (_, _, Some((_, name))) => self.call(name, &ast.args, text, &span),
            (_, Some(Err(error)), _) => Err(error.into()),
            _ => Err(span.error("this can't be done with a tensor").hint("call an op, as in `where(c, a, b)`").into()),
        }
    }

    fn call(&mut self, name: &str, args: &[Ast], text: &Span, span: &Span) -> Batch<Operand> {
        if !self.callees.contains_key(name) {
            self.callees.insert(name.to_owned(), self.library.find(name, span)?);
        }
        let callee = self.callees[name].clone();
        let (own, mut arguments, mut next) = (&callee.op.signature, Arguments::none(&callee.op.signature), 0);
        let mut given = HashSet::new();
        for arg in args {
            let place = text.within_string(arg.range.clone());
            let (name, value) = match (&arg.form, own.inputs.get(next)) {
                (Form::Keyword(name), _) => (name, &arg.args[0]),
                (_, Some(port)) => {
                    next += usize::from(!port.variadic);
                    (&port.name, arg)
                }
                (_, None) => {
                    let error = place.error(format!("{} has no more inputs", callee.op.name));
                    return Err(error.hint("give an attribute by name, as in `axis=1`").into());
                }
            };
            let port = own.inputs.iter().position(|port| port.name == *name);
            if !given.insert(name) && port.is_none_or(|port| !own.inputs[port].variadic) {
                return Err(place.error(format!("`{name}` is given twice")).hint("remove one of the two").into());
            }
            match (port, own.attributes.iter().position(|attribute| attribute.name == *name)) {
                (Some(port), _) => match (&own.inputs[port].host, &mut arguments.inputs[port]) {
                    (Some(ty), input) => *input = Argument::Host(self.value(value, text, ty)?),
                    (None, Argument::Operands(operands)) => operands.push(self.operand(value, text)?),
                    (None, input) => *input = Argument::Operands(vec![self.operand(value, text)?]),
                },
                (_, Some(attribute)) => match &own.attributes[attribute].kind {
                    AttributeKind::Plain(ty) => arguments.attributes[attribute] = Some(self.value(value, text, ty)?),
                    AttributeKind::DType(var) => arguments.types[*var] = Some(self.dtype(value, text)?),
                    AttributeKind::Scalar(_) => return Err(no_scalar(&place)),
                },
                _ => {
                    let names = own.inputs.iter().map(|port| &port.name);
                    let names = names.chain(own.attributes.iter().map(|attribute| &attribute.name));
                    return Err(place.error(format!("{} has no `{name}`", callee.op.name)).suggest(name, names).into());
                }
            }
        }
        if self.graph.len() == MAX_CALLS {
            return Err(span.error(format!("a graph has at most {MAX_CALLS} calls")).hint("split it").into());
        }
        Ok(Operand::Tensor(self.graph.call(&callee, arguments, span)?))
    }

    fn value(&self, ast: &Ast, text: &Span, ty: &Type) -> Batch<Expr> {
        let span = text.within_string(ast.range.clone());
        if *ty == Type::Scalar {
            return Err(no_scalar(&span));
        }
        if self.mentions_tensor(ast) {
            return Err(span.error(format!("expected {ty}, found a tensor")).hint("its shape is in `shapes`").into());
        }
        Ok(types::coerce(self.scope.lowering().ast(ast, text)?, ty, &span)?)
    }

    fn dtype(&self, ast: &Ast, text: &Span) -> Batch<TypeRef> {
        let span = text.within_string(ast.range.clone());
        let name = match &ast.form {
            Form::Name(name) => name.clone(),
            Form::Literal(Value::Str(name)) => name.to_string(),
            _ => return Err(span.error("expected a dtype or a type variable").hint("write `float16`, or `T`").into()),
        };
        Ok(signature::type_ref(&self.signature.type_vars, &Json { kind: Kind::Str(name), span })?)
    }
}

/// A name, which may have a domain before it.
fn dotted(ast: &Ast) -> Option<String> {
    match &ast.form {
        Form::Name(name) => Some(name.clone()),
        Form::Member(name) => Some(format!("{}.{name}", dotted(&ast.args[0])?)),
        _ => None,
    }
}

fn no_scalar(span: &Span) -> Vec<Diagnostic> {
    span.error("a graph can't give a `scalar`").hint("leave it at its default").into()
}
