//! The function that compiles every kernel that a call could take at another shape.
//!
//! What a call keeps from shape to shape is fixed: its device, its dtypes, which ports it uses, and its attributes
//! other than lists. A guard or a fork on only those is evaluated. Any other may go either way.

use std::collections::{BTreeSet, HashSet};

use proc_macro2::TokenStream;
use quote::quote;

use super::Unit;
use super::expr::Emitter;
use crate::diagnostic::Result;
use crate::fold::Tree;
use crate::ir::{Expr, Given, Level, Op, Type, Value};
use crate::model::{AttributeKind, Operator};

/// Some fixed conditions, and the slots that a pass can reach when they all hold.
type Reach = (Vec<Expr>, BTreeSet<usize>);

pub(super) fn function(unit: &Unit<'_>) -> Result<TokenStream> {
    let op = unit.op;
    if op.variants.is_empty() {
        return Ok(TokenStream::new());
    }
    let mut body = TokenStream::new();
    for (variant, trees) in op.variants.iter().zip(&unit.specialised.trees) {
        let mut passes = TokenStream::new();
        for (pass, tree) in variant.passes.iter().zip(trees).filter_map(|(pass, tree)| Some((pass, tree.as_ref()?))) {
            let mut reaches = Vec::new();
            reach(tree, op, pass.when.iter().flat_map(|when| fixed_terms(when, op)).collect(), &mut reaches);
            for (conditions, slots) in reaches {
                let (variant, pass, fields) = (&variant.id, &pass.id, slots.iter().map(|slot| &unit.slots[*slot]));
                passes.extend(guarded(
                    conditions,
                    op,
                    quote!(call.warm(&#variant, &#pass, &[#(kernels.#fields),*])?;),
                )?);
            }
        }
        if !passes.is_empty() {
            let conditions = [&op.stages[variant.stage].is_needed, &variant.requires, &variant.when]
                .into_iter()
                .flat_map(|guard| fixed_terms(guard, op));
            body.extend(guarded(conditions.collect(), op, passes)?);
        }
    }
    let (builder, count) = (&unit.builder, super::names::index(op.signature.type_vars.len()));
    Ok(quote! {
        /// Compiles every kernel that this call could take at any shape.
        #[cold]
        #[inline]
        fn warm(
            op: &super::#builder,
            call: &rt::Call<'_>,
            types: [rt::DType; #count],
            kernels: Option<&'static Kernels>,
        ) -> rt::Result<()> {
            let caps = call.caps();
            let Some(kernels) = kernels else { return Ok(()) };
            #body
            Ok(())
        }
    })
}

fn guarded(conditions: Vec<Expr>, op: &Operator, code: TokenStream) -> Result<TokenStream> {
    let (condition, mut emitter) = (Expr::all(conditions), Emitter::new(op));
    if let Some(known) = emitter.known(&condition) {
        return Ok(if known == Value::Bool(true) { code } else { TokenStream::new() });
    }
    let guard = emitter.guard(&condition)?;
    let locals: TokenStream =
        [Level::Op, Level::Variant, Level::Pass].into_iter().map(|level| emitter.pending(level)).collect();
    Ok(if locals.is_empty() { quote!(if #guard { #code }) } else { quote!({ #locals if #guard { #code } }) })
}

fn reach(tree: &Tree<usize>, op: &Operator, conditions: Vec<Expr>, reaches: &mut Vec<Reach>) {
    match tree {
        Tree::Leaf(slot) => match reaches.iter_mut().find(|(own, _)| *own == conditions) {
            Some((_, slots)) => slots.extend([*slot]),
            None => reaches.push((conditions, [*slot].into())),
        },
        Tree::Fork(atom, arms) => {
            let equals = |value: &Value| match value {
                Value::Bool(true) => atom.clone(),
                Value::Bool(false) => atom.negated(),
                _ => atom.equals(&Expr::constant(value.clone())),
            };
            let is_fixed = is_fixed(atom, op, &mut HashSet::new());
            for (values, tree) in arms {
                let taken = is_fixed.then(|| Expr::any(values.iter().map(equals)));
                reach(tree, op, conditions.iter().cloned().chain(taken).collect(), reaches);
            }
        }
    }
}

/// The fixed conditions that must hold for `guard` to.
fn fixed_terms(guard: &Expr, op: &Operator) -> Vec<Expr> {
    let (mut terms, mut pending, mut seen) = (Vec::new(), vec![guard], HashSet::new());
    while let Some(term) = pending.pop() {
        match term.unnamed() {
            _ if !seen.insert(term.id) => {}
            all if all.op == Op::And => pending.extend(all.args.iter().rev()),
            _ if is_fixed(term, op, &mut HashSet::new()) => terms.push(term.clone()),
            _ => {}
        }
    }
    terms
}

/// `seen` spares a second look at a shared node: had the first found it open, the walk would have ended.
fn is_fixed(expr: &Expr, op: &Operator, seen: &mut HashSet<u64>) -> bool {
    let expr = expr.unnamed();
    match &expr.op {
        Op::Given(Given::Attribute(i) | Given::AttributeSet(i), _) => {
            !matches!(op.signature.attributes[*i].kind, AttributeKind::Plain(Type::Ints | Type::Floats))
        }
        Op::Given(given, _) => matches!(
            given,
            Given::TypeVar(_)
                | Given::InputPresent(_)
                | Given::OutputWanted(_)
                | Given::Device(_)
                | Given::MatrixConfig(..)
        ),
        _ => !seen.insert(expr.id) || expr.args.iter().all(|arg| is_fixed(arg, op, seen)),
    }
}
