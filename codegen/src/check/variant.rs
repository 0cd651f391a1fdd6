//! Variants, their scratch tensors, and their passes.

use super::scope::Scope;
use super::{Context, binding, device, grid, narrow, signature};
use crate::diagnostic::{Diagnostic, Result};
use crate::dtype::DType;
use crate::ir::{Expr, Given, Level, Type};
use crate::kernel::NARROW_TEMPLATE;
use crate::model::{Group, Pass, Scratch, TypeRef, Variant};
use crate::read::json::{Json, Kind};
use crate::read::overlay;

type Batch<T> = std::result::Result<T, Vec<Diagnostic>>;

/// Passes can bind the `earlier` scratch tensors too, which are numbered before a variant's own.
pub(super) fn check_all(scope: &Scope<'_>, context: Context<'_>, earlier: &[Scratch]) -> Batch<Vec<Variant>> {
    let mut variants: Vec<(f64, Variant)> = Vec::new();
    let mut errors = Vec::new();
    for json in context.op.list("variants")? {
        match variant(json, scope, context, earlier) {
            Ok(new) if variants.iter().any(|(_, old)| old.id == new.id) => {
                errors
                    .push(json.require("id")?.error(format!("two variants are named `{}`", new.id)).hint("rename one"));
            }
            Ok(new) => variants.push((json.get("priority").map_or(Ok(0.0), priority)?, new)),
            Err(batch) => errors.extend(batch),
        }
    }
    variants.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    if errors.is_empty() { Ok(variants.into_iter().map(|(_, variant)| variant).collect()) } else { Err(errors) }
}

fn priority(json: &Json) -> Result<f64> {
    match &json.kind {
        Kind::Int(int) => Ok(*int as f64),
        Kind::Float(float) => Ok(*float),
        // As a family writes one that it makes from several names.
        Kind::Str(text) => text.parse::<i64>().map(|int| int as f64).map_err(|_| json.expected("a number")),
        _ => Err(json.expected("a number")),
    }
}

fn superseded_by(json: &Json, op: &Json) -> Result<Vec<String>> {
    let Some(names) = json.get("supersededBy") else { return Ok(Vec::new()) };
    let others = op.list("variants")?.iter().filter(|other| !std::ptr::eq(*other, json));
    let ids: Vec<_> = others.filter_map(|other| other.text("id").ok()?).map(|id| (id, id)).collect();
    names.one_or_many().iter().map(|name| name.one_of("variant", &ids).map(str::to_owned)).collect()
}

fn variant(json: &Json, outer: &Scope<'_>, context: Context<'_>, earlier: &[Scratch]) -> Batch<Variant> {
    json.only_keys(
        "id name priority when demoteWhen supersededBy requires derive params bindings intermediates passes",
    )?;
    let when = Expr::all(outer.guards(json, "when")?);
    let demote_when = Some(outer.guards(json, "demoteWhen")?).filter(|guards| !guards.is_empty()).map(Expr::any);
    let mut scope = outer.child(Level::Variant);
    scope.derive(json)?;
    let scratch = json.list("intermediates")?.iter().map(|json| scratch(json, &scope, context));
    let mut scratch = earlier.iter().cloned().map(Ok).chain(scratch).collect::<Result<Vec<_>>>()?;
    let mut list = List { variant: json, scratch: &scratch, context, passes: Vec::new() };
    list.add(json, &[], &scope)?;
    let mut passes = list.passes;
    narrow::add_stand_ins(&mut scratch, &mut passes, &scope, context)?;
    Ok(Variant {
        id: json.require("id")?.str()?.to_owned(),
        stage: 0,
        requires: device::requirements(json, outer)?,
        when,
        demote_when,
        superseded_by: superseded_by(json, context.op)?,
        scratch: scratch.split_off(earlier.len()),
        passes,
    })
}

/// A variant's passes, out of their groups.
struct List<'a> {
    variant: &'a Json,
    scratch: &'a [Scratch],
    context: Context<'a>,
    passes: Vec<Pass>,
}

impl List<'_> {
    /// Adds the passes of `owner`, which is the variant or the last of `groups`.
    fn add(&mut self, owner: &Json, groups: &[Group], scope: &Scope<'_>) -> Batch<()> {
        for json in owner.require("passes")?.items()? {
            if json.get("passes").is_some() {
                self.add_group(json, groups, scope)?;
                continue;
            }
            let whole = with_shared_pass(json, self.context.op)?;
            self.passes.push(Pass {
                groups: groups.to_vec(),
                ..pass(&whole, self.variant, self.scratch, scope, self.context)?
            });
        }
        Ok(())
    }

    fn add_group(&mut self, json: &Json, groups: &[Group], outer: &Scope<'_>) -> Batch<()> {
        json.only_keys("id name repeat passes")?;
        let repeat = json.require("repeat")?;
        repeat.only_keys("count index")?;
        let count = outer.typed(repeat.require("count")?, &Type::Int)?;
        let group = Group { first: self.passes.len(), local: format!("_round{}", groups.len()), count };
        let mut scope = outer.child(Level::Pass);
        scope.define("repeat.index".into(), group.counter());
        if let Some(name) = repeat.get("index") {
            let name = super::identifier(name.str()?, &name.span)?;
            scope.define(format!("repeat.{name}"), group.counter());
            // The bare name must hide nothing.
            if !outer.defines(&name) {
                scope.define(name, group.counter());
            }
        }
        self.add(json, &[groups, &[group]].concat(), &scope)
    }
}

pub(super) fn scratch(json: &Json, scope: &Scope<'_>, context: Context<'_>) -> Result<Scratch> {
    json.only_keys("id dtype shape count")?;
    let name = json.require("dtype")?;
    let text = name.str()?;
    let dtype = match signature::type_ref(&context.signature.type_vars, name) {
        Ok(dtype) => {
            context.signature.stored_name(dtype, context.signature.ports().filter(|_| matches!(dtype, TypeRef::Var(_))))
        }
        Err(_) if DType::named(text).is_some() => Expr::text(text),
        Err(_) if text.starts_with('$') => binding::interpolate(name, scope, "logicalDtypes")?,
        Err(unknown) => scope.typed(name, &Type::Str).map_err(|_| unknown)?,
    };
    let id = json.require("id")?;
    Ok(Scratch {
        id: super::identifier(id.str()?, &id.span)?,
        dtype,
        shape: scope.typed(json.require("shape")?, &Type::Ints)?,
        count: json.get("count").map_or(Ok(Expr::int(1)), |count| scope.typed(count, &Type::Int))?,
    })
}

/// A pass, laid over the one that it `use`s.
fn with_shared_pass(own: &Json, op: &Json) -> Result<Json> {
    own.entries()?;
    let mut chain = vec![own];
    let shared: Vec<_> = op.map("passes")?.iter().map(|(key, pass)| (key.text.as_str(), pass)).collect();
    while let Some(name) = chain[chain.len() - 1].get("use") {
        if chain.len() > shared.len() + 1 {
            return Err(name.error("this pass uses itself").hint("break the cycle"));
        }
        chain.push(name.one_of("pass", &shared)?);
    }
    let mut whole = own.with(Kind::Map(Vec::new()));
    chain.into_iter().rev().for_each(|layer| overlay(&mut whole, layer.clone()));
    Ok(whole)
}

pub(super) fn pass(
    json: &Json,
    variant: &Json,
    scratch: &[Scratch],
    outer: &Scope<'_>,
    context: Context<'_>,
) -> Batch<Pass> {
    json.only_keys("id name use shader when repeat derive params bindings viewAlias dispatch turns")?;
    let repeat = json.get("repeat").map(|count| outer.typed(count, &Type::Int)).transpose()?;
    let mut scope = outer.child(Level::Pass);
    if repeat.is_some() {
        scope.define("index".into(), Expr::given(Given::Index, Type::Int));
    }
    scope.derive(json)?;
    let shader = json.require("shader")?;
    if shader.str()? != NARROW_TEMPLATE {
        context.search.require(shader, "template")?;
    }
    let dispatch = json.require("dispatch")?;
    dispatch.only_keys("x y z workgroups threads gridStride workgroupSize")?;
    let workgroup_size = dispatch
        .get("workgroupSize")
        .map(|size| Ok::<_, Diagnostic>((scope.typed(size, &Type::Int)?, size.span.clone())));
    let bindings = binding::check_all(json, variant, scratch, &scope, context)?;
    Ok(Pass {
        id: json.text("id")?.or(json.text("use")?).unwrap_or("main").to_owned(),
        shader: shader.str()?.to_owned(),
        search: context.search.clone(),
        steps: Vec::new(),
        span: shader.span.clone(),
        when: Some(outer.guards(json, "when")?).filter(|guards| !guards.is_empty()).map(Expr::all),
        repeat,
        groups: Vec::new(),
        aliases: binding::aliases(json, &bindings, context)?,
        bindings,
        grid: grid::check(dispatch, &scope)?,
        turns: json.get("turns").map(|turns| scope.typed(turns, &Type::Int)).transpose()?,
        workgroup_size: workgroup_size.transpose()?,
        names: scope.flatten(&json.span)?.into(),
    })
}
