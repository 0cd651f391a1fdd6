//! The struct that holds a model's state.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::interface::{describe, doc};
use super::{distinct, index, port_names, rust_type};
use crate::graph::{Dim, Type};
use crate::program::{Input, Program};

/// Each is empty for a model with no state.
#[derive(Default)]
pub(super) struct State {
    pub definition: TokenStream,
    /// The model's method that makes it.
    pub constructor: TokenStream,
    /// Of `run`.
    pub parameter: TokenStream,
    /// Gives its fields the names of the inputs.
    pub unpacking: TokenStream,
}

impl State {
    pub fn new(model: &Ident, program: &Program) -> Self {
        let [names, _] = port_names(program);
        let (kept, given): (Vec<_>, Vec<_>) = program.inputs.iter().zip(names).partition(|(own, _)| own.next.is_some());
        let (inputs, fields): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
        if inputs.is_empty() {
            return Self::default();
        }
        // A dim with no name is a parameter of its own.
        let name = |field: &Ident, axis: usize, dim: &Dim| match dim {
            Dim::Named(name) => (name.to_string(), true),
            _ => (format!("{field}_axis_{axis}"), false),
        };
        let axes = |i: usize| dims(inputs[i]).iter().enumerate();
        let (mut open, mut places) = (Vec::new(), HashMap::new());
        for (i, field) in fields.iter().enumerate() {
            for key in
                axes(i).filter(|(_, dim)| !matches!(dim, Dim::Fixed(_))).map(|(axis, dim)| name(field, axis, dim))
            {
                places.entry(key.clone()).or_insert_with(|| (open.len(), open.push(key.0)).0);
            }
        }
        let lengths = distinct(open.iter().map(String::as_str), &["rt"]);
        let length = |field: &Ident, (axis, dim): (usize, &Dim)| match dim {
            Dim::Fixed(length) => index(*length).into_token_stream(),
            _ => lengths[places[&name(field, axis, dim)]].to_token_stream(),
        };
        let shapes =
            fields.iter().enumerate().map(|(i, field)| axes(i).map(|own| length(field, own)).collect::<Vec<_>>());
        let shapes = shapes.map(|shape| quote!(&[#(#shape),*] as &[usize]));
        let docs = inputs.iter().map(|input| doc(&describe(&input.port)));
        let types = inputs.iter().map(|input| rust_type(&program.vars[input.var].ty));
        let taken: Vec<_> = given.iter().map(|(_, name)| name.to_string()).collect();
        let own = distinct(["state"].into_iter(), &taken.iter().map(String::as_str).collect::<Vec<_>>()).remove(0);
        let (ty, own_doc) =
            (format_ident!("{model}State"), doc(&format!("What each run of [`{model}`] updates in place.")));
        Self {
            definition: quote! {
                #own_doc
                #[derive(Debug)]
                pub struct #ty {
                    #(#docs pub #fields: #types,)*
                }
            },
            constructor: quote! {
                /// A state of zeros, with these lengths. For a KV cache, that of the past tokens is its capacity.
                ///
                /// Make it before a capture, so that it lasts from one run of the plan to the next.
                pub fn new_state(&self, #(#lengths: usize),*) -> rt::Result<#ty> {
                    Ok(#ty { #(#fields: rt::Tensor::zeros(&self.gpu, #shapes)?),* })
                }
            },
            parameter: quote!(#own: &#ty),
            unpacking: quote!(let #ty { #(#fields),* } = #own;),
        }
    }
}

fn dims(input: &Input) -> &[Dim] {
    if let Type::Tensor(_, Some(dims)) = &input.port.ty { dims } else { &[] }
}
