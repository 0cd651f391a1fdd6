//! Variants, their scratch tensors, and their passes.

use super::scope::Scope;
use super::{Context, binding, device, signature, types};
use crate::diagnostic::{Diagnostic, Result};
use crate::dtype::DType;
use crate::ir::{Arith, Expr, Given, Level, Type};
use crate::model::{Grid, Pass, Scratch, Variant};
use crate::read::json::{Json, Kind};
use crate::read::overlay;

type Batch<T> = std::result::Result<T, Vec<Diagnostic>>;

/// The most workgroups along a dimension that every device allows.
const GRID_WIDTH: i64 = 65535;

pub(super) fn check_all(scope: &Scope<'_>, context: Context<'_>) -> Batch<Vec<Variant>> {
    let mut variants: Vec<(i64, Variant)> = Vec::new();
    let mut errors = Vec::new();
    for json in context.op.list("variants")? {
        match variant(json, scope, context) {
            Ok(new) if variants.iter().any(|(_, old)| old.id == new.id) => {
                errors
                    .push(json.require("id")?.error(format!("two variants are named `{}`", new.id)).hint("rename one"));
            }
            Ok(new) => variants.push((json.get("priority").map_or(Ok(0), Json::int)?, new)),
            Err(batch) => errors.extend(batch),
        }
    }
    variants.sort_by_key(|(priority, _)| std::cmp::Reverse(*priority));
    if errors.is_empty() { Ok(variants.into_iter().map(|(_, variant)| variant).collect()) } else { Err(errors) }
}

fn variant(json: &Json, outer: &Scope<'_>, context: Context<'_>) -> Batch<Variant> {
    json.only_keys("id name priority when demoteWhen requires derive params intermediates passes")?;
    let when = Expr::all(outer.guards(json, "when")?);
    let demote_when = Some(outer.guards(json, "demoteWhen")?).filter(|guards| !guards.is_empty()).map(Expr::any);
    let mut scope = outer.child(Level::Variant);
    scope.derive(json)?;
    let scratch = json.list("intermediates")?.iter().map(|json| scratch(json, &scope, context));
    let scratch = scratch.collect::<Result<Vec<_>>>()?;
    let passes = json.require("passes")?.items()?.iter().map(|own| {
        let whole = with_shared_pass(own, context.op)?;
        pass(&whole, json, &scratch, &scope, context)
    });
    let passes = passes.collect::<Batch<_>>()?;
    Ok(Variant {
        id: json.require("id")?.str()?.to_owned(),
        requires: device::requirements(json)?,
        when,
        demote_when,
        scratch,
        passes,
    })
}

fn scratch(json: &Json, scope: &Scope<'_>, context: Context<'_>) -> Result<Scratch> {
    json.only_keys("id dtype shape count")?;
    let name = json.require("dtype")?;
    let text = name.str()?;
    let dtype = match signature::type_ref(&context.signature.type_vars, name) {
        Ok(dtype) => context.signature.dtype_name(dtype),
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

fn pass(json: &Json, variant: &Json, scratch: &[Scratch], outer: &Scope<'_>, context: Context<'_>) -> Batch<Pass> {
    json.only_keys("id name use shader when repeat derive params bindings dispatch turns")?;
    let repeat = json.get("repeat").map(|count| outer.typed(count, &Type::Int)).transpose()?;
    let mut scope = outer.child(Level::Pass);
    if repeat.is_some() {
        scope.define("index".into(), Expr::given(Given::Index, Type::Int));
    }
    scope.derive(json)?;
    let shader = json.require("shader")?;
    context.search.require(shader, "template")?;
    let dispatch = json.require("dispatch")?;
    dispatch.only_keys("x y z workgroups threads gridStride workgroupSize")?;
    let workgroup_size = dispatch
        .get("workgroupSize")
        .map(|size| Ok::<_, Diagnostic>((scope.typed(size, &Type::Int)?, size.span.clone())));
    Ok(Pass {
        id: json.text("id")?.or(json.text("use")?).unwrap_or("main").to_owned(),
        shader: shader.str()?.to_owned(),
        span: shader.span.clone(),
        when: Some(outer.guards(json, "when")?).filter(|guards| !guards.is_empty()).map(Expr::all),
        repeat,
        bindings: binding::check_all(json, variant, scratch, &scope, context)?,
        grid: grid(dispatch, &scope)?,
        turns: json.get("turns").map(|turns| scope.typed(turns, &Type::Int)).transpose()?,
        workgroup_size: workgroup_size.transpose()?,
        names: scope.flatten(&json.span)?.into(),
    })
}

fn grid(dispatch: &Json, scope: &Scope<'_>) -> Result<Grid> {
    let forms: Vec<_> = ["x", "workgroups", "threads", "gridStride"]
        .into_iter()
        .filter_map(|key| Some((key, dispatch.get(key)?)))
        .collect();
    let has_depth = dispatch.get("y").or(dispatch.get("z")).is_some();
    let count = |json: Option<&Json>| json.map_or(Ok(Expr::int(1)), |json| scope.typed(json, &Type::Int));
    let exact = |[x, y, z]: [Option<&Json>; 3]| Ok(Grid::Exact([count(x)?, count(y)?, count(z)?]));
    let workgroups = |threads: &Json| {
        let size = dispatch.require("workgroupSize")?;
        let args = [(scope.lowering().json(threads)?, threads.span.clone()), (count(Some(size))?, size.span.clone())];
        types::arithmetic(Arith::CeilDiv, &args)
    };
    match (&forms[..], has_depth) {
        ([("x", _)], _) => exact(["x", "y", "z"].map(|key| dispatch.get(key))),
        ([("workgroups", Json { kind: Kind::List(sizes), .. })], false) if sizes.len() <= 3 => {
            exact([0, 1, 2].map(|i| sizes.get(i)))
        }
        ([("workgroups", groups)], false) => Ok(Grid::Folded(count(Some(groups))?)),
        ([("threads", threads)], false) => Ok(Grid::Folded(workgroups(threads)?)),
        ([(_, threads)], false) => Ok(Grid::Folded(workgroups(threads)?.arith(Arith::Min, &Expr::int(GRID_WIDTH)))),
        _ => {
            let hint = "give `x` (with `y` and `z`), or one of `workgroups`, `threads` and `gridStride`";
            Err(dispatch.error("a dispatch takes exactly one form of grid").hint(hint))
        }
    }
}
