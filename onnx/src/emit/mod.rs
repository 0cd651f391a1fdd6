//! Stage 8: Rust, written with `quote`, parsed with `syn` and printed with `prettyplease`.
//!
//! A model's names and docs reach it only as string literals, as escaped Markdown, or cut down to ASCII identifiers.

mod interface;
mod state;
mod statements;
mod weights;

use std::collections::{BTreeMap, HashSet};

use opkiln_codegen::catalog;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use crate::error::{Error, Result};
use crate::graph::Imported;
use crate::program::{Program, Type};

pub(crate) use interface::port_names;

/// The most bytes of a variable's name that come from the model.
const MAX_HINT: usize = 40;

/// The contents of a model's module. `ops` must be in its scope.
pub(crate) fn module(name: &Ident, file: &str, model: &Imported, program: &Program) -> Result<String> {
    let table = weights::Table::new(model, program)?;
    let mut writer = statements::Writer::new(name, program, &table);
    let inputs: Vec<_> = program.inputs.iter().map(|input| (input.var, false)).collect();
    let results: Vec<_> = program.outputs.iter().map(|output| output.ty.clone()).collect();
    writer.function(&format_ident!("prepare"), &program.load, &[], &[], true)?;
    writer.function(&format_ident!("forward"), &program.run, &inputs, &results, false)?;
    let calls = program.calls().into_iter().map(|call| call.pipelines()).map(|path| (path.to_string(), path));
    let pipelines = calls.collect::<BTreeMap<_, _>>().into_values();
    let head = print(interface::items(name, file, model, program, &table))?;
    let tail = print(quote!(const PIPELINES: &[&[rt::model::Pipeline]] = &[#(#pipelines),*];))?;
    Ok([head, writer.finish(), table.items()?, tail].join("\n"))
}

/// The file that a crate includes. Each model's module is in the file of its name, and may have state.
pub(crate) fn root(models: &[(Ident, bool)]) -> Result<String> {
    let allow = quote!(#[allow(warnings, clippy::all, clippy::pedantic)]);
    let modules = models.iter().map(|(name, has_state)| {
        let state = has_state.then(|| format_ident!("{name}State"));
        let (outputs, file) = (format_ident!("{name}Outputs"), format!("models/{name}.rs"));
        let module = format_ident!("opkiln_model_{name}");
        quote! {
            #[allow(unused_imports)]
            pub use #module::{#name, #outputs, #state};
            #allow
            mod #module {
                use ::opkiln::__private as rt;
                use super::opkiln_ops as ops;
                include!(#file);
            }
        }
    });
    print(quote! {
        #(#modules)*
        #allow
        mod opkiln_ops {
            include!("models/ops/ops.rs");
        }
    })
}

fn print(tokens: TokenStream) -> Result<String> {
    let file =
        syn::parse2(tokens).map_err(|error| Error::new(format_args!("the generated Rust doesn't parse: {error}")))?;
    Ok(prettyplease::unparse(&file))
}

/// A name in snake case, which its `number` keeps apart from all others.
fn numbered(hint: &str, number: u32) -> String {
    let name = catalog::snake(hint).to_string().to_lowercase();
    let name = name[name.len().saturating_sub(MAX_HINT)..].trim_matches('_');
    format!("{}{name}_{number}", if name.starts_with(|c: char| c.is_ascii_lowercase()) { "" } else { "v" })
}

/// Each name in snake case, with a number added to one that is `taken` or that an earlier one has.
fn distinct<'a>(names: impl Iterator<Item = &'a str>, taken: &[&str]) -> Vec<Ident> {
    let mut taken: HashSet<_> = taken.iter().map(|name| (*name).to_owned()).collect();
    let name = |(position, name): (usize, &str)| {
        let mut name = catalog::snake(name).to_string().to_lowercase();
        while !taken.insert(name.clone()) {
            name = format!("{}_{position}", name.trim_end_matches('_'));
        }
        format_ident!("{name}")
    };
    names.enumerate().map(name).collect()
}

fn index(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

fn tuple(items: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    match &items.into_iter().collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        items => quote!((#(#items),*)),
    }
}

fn rust_type(ty: &Type) -> TokenStream {
    match ty {
        Type::Int => quote!(i64),
        Type::Float => quote!(f64),
        Type::Ints => quote!(Vec<i64>),
        Type::Floats => quote!(Vec<f64>),
        Type::Tensor(dtype) => {
            let element = catalog::element(*dtype);
            quote!(rt::Tensor<#element>)
        }
        Type::Sequence(dtype) => {
            let tensor = rust_type(&Type::Tensor(*dtype));
            quote!(Vec<#tensor>)
        }
        Type::Optional(inner) => {
            let inner = rust_type(inner);
            quote!(Option<#inner>)
        }
    }
}
