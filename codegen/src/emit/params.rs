//! The statements that set a pass's params.
//!
//! Most params are the same in all of an op's passes. Those are written once, which spares rustc much of its time.

use std::collections::{HashMap, HashSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::expr::Emitter;
use super::names;
use crate::diagnostic::Result;
use crate::ir::{Expr, Given, Level, Op, digest};
use crate::model::{Field, FieldType, Operator, Resource};

/// How many of an op's passes open their params with each run of fields.
pub(super) struct Openings(HashMap<u64, usize>);

impl Openings {
    pub fn of(op: &Operator) -> Self {
        let mut counts = HashMap::new();
        for binding in op.variants.iter().flat_map(|variant| &variant.passes).flat_map(|pass| &pass.bindings) {
            if let Resource::Params(params) = &binding.resource {
                openings(&params.fields).for_each(|run| *counts.entry(run).or_default() += 1);
            }
        }
        Self(counts)
    }

    pub fn statements(&self, fields: &[Field], emitter: &mut Emitter<'_>) -> Result<TokenStream> {
        let savings = openings(fields).enumerate().map(|(last, run)| (last * (self.0[&run] - 1), last + 1));
        let common = savings.filter(|(saved, _)| *saved > 0).max().map_or(0, |(_, length)| length);
        let mut write =
            |fields: &[Field]| fields.iter().map(|own| field(own, emitter)).collect::<Result<TokenStream>>();
        let (first, rest) = (write(&fields[..common])?, write(&fields[common..])?);
        let first = (common > 0).then(|| emitter.shared(first));
        Ok(quote!(#first #rest))
    }
}

/// A digest of the first field, of the first two, and so on, while they need only the op's own values.
fn openings(fields: &[Field]) -> impl Iterator<Item = u64> {
    fields.iter().take_while(|own| is_the_ops_own(&own.value, &mut HashSet::new())).scan(0, |run, own| {
        *run = digest((*run, &own.name, own.offset, own.value.id));
        Some(*run)
    })
}

/// Whether a value needs no local of a variant, a pass or a loop.
fn is_the_ops_own(value: &Expr, seen: &mut HashSet<u64>) -> bool {
    match &value.op {
        Op::Named(_, level) => *level == Level::Op,
        Op::Given(Given::Index | Given::Local(_), _) => false,
        _ => !seen.insert(value.id) || value.args.iter().all(|arg| is_the_ops_own(arg, seen)),
    }
}

fn field(field: &Field, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    let kind = match field.ty {
        FieldType::I64 => "i64",
        FieldType::Bits => "bits",
        ty => ty.wgsl(),
    };
    let (name, offset, value) = (&field.name, names::index(field.offset as usize), emitter.argument(&field.value)?);
    if let (FieldType::U32, None, Some(attempt)) = (field.ty, field.len, super::expr::unwrapped(&value)) {
        return Ok(quote!(call.try_param_u32(#name, #offset, #attempt);));
    }
    let function = format_ident!("param_{kind}{}", if field.len.is_some() { "s" } else { "" });
    let len = field.len.map(|len| names::index(len as usize)).into_iter();
    Ok(quote!(call.#function(#name, #offset, #value #(, #len)*);))
}
