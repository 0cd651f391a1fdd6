//! What the runtime knows of an op by name, and the entry point that takes its arguments by name.

use proc_macro2::TokenStream;
use quote::quote;

use super::expr::Emitter;
use super::{Unit, names};
use crate::diagnostic::Result;
use crate::ir::Type;
use crate::model::{Attribute, AttributeKind, Port, TypeRef};

fn type_ref(dtype: Option<TypeRef>) -> TokenStream {
    match dtype {
        Some(TypeRef::Var(var)) => {
            let var = names::index(var);
            quote!(rt::TypeRef::Var(#var))
        }
        Some(TypeRef::Fixed(dtype)) => {
            let dtype = names::dtype(dtype);
            quote!(rt::TypeRef::Fixed(#dtype))
        }
        None => quote!(rt::TypeRef::None),
    }
}

fn port(port: &Port) -> TokenStream {
    let Port { name, onnx, optional, variadic, is_raw, .. } = port;
    let (dtype, host) = (type_ref(port.dtype), port.host.is_some());
    quote!(rt::Port {
        name: #name, onnx: #onnx, dtype: #dtype, optional: #optional, variadic: #variadic, host: #host, raw: #is_raw
    })
}

/// The ports, which every call checks its tensors against.
pub(super) fn info(unit: &Unit<'_>) -> TokenStream {
    let (name, signature) = (&unit.label, &unit.op.signature);
    let (inputs, outputs) = (signature.inputs.iter().map(port), signature.outputs.iter().map(port));
    quote!(static INFO: rt::OpInfo = rt::OpInfo { name: #name, inputs: &[#(#inputs),*], outputs: &[#(#outputs),*] };)
}

fn attribute(attribute: &Attribute) -> Option<TokenStream> {
    let (name, field) = (&attribute.name, super::setting(&attribute.name));
    let mut value = match attribute.kind {
        AttributeKind::DType(_) => return None,
        AttributeKind::Plain(Type::Str) => {
            let kind = super::enum_name(attribute);
            let choices = attribute.values.iter().map(|value| {
                let (text, variant) = (value.to_string(), names::camel(&value.to_string()));
                quote!((#text, #kind::#variant))
            });
            quote!(args.choice(#name, &[#(#choices),*])?)
        }
        _ if !attribute.choices.is_empty() => {
            let choices = attribute.choices.iter().map(ToString::to_string);
            quote!(args.positions(#name, &[#(#choices),*])?)
        }
        _ if attribute.is_text => quote!(args.bytes(#name)?),
        _ => quote!(args.attribute(#name)?),
    };
    if let Some(default) = &attribute.default {
        let default = super::builder::default_value(default, attribute);
        value = quote!(#value.unwrap_or(#default));
    } else if attribute.required {
        value = quote!(rt::required("attribute", #name, #value)?);
    }
    Some(quote!(#field: #value))
}

pub(super) fn entry(unit: &Unit<'_>) -> Result<TokenStream> {
    let (builder, op) = (&unit.builder, unit.op);
    let signature = &op.signature;
    let attributes = signature.attributes.iter().filter_map(attribute);
    let (mut optional, mut required) = (Vec::new(), Vec::new());
    for (i, port) in signature.inputs.iter().enumerate() {
        let (name, field, i) = (&port.name, super::setting(&port.name), names::index(i));
        match (port.optional, &port.host) {
            (true, _) => optional.push(quote!(#field: args.input(#i)?)),
            (false, None) => required.push(quote!(&args.tensors(#i)?)),
            (false, Some(Type::Ints)) => {
                required.push(quote!(&rt::required::<rt::Stored<i64>>("input", #name, args.input(#i)?)?))
            }
            (false, Some(Type::Floats)) => {
                required.push(quote!(&rt::required::<rt::Stored<f32>>("input", #name, args.input(#i)?)?))
            }
            (false, Some(_)) => required.push(quote!(rt::required("input", #name, args.input(#i)?)?)),
        }
    }
    let wanted = signature.outputs.iter().enumerate().filter(|(_, port)| port.optional).map(|(i, port)| {
        let (field, i) = (super::wanted(port), names::index(i));
        quote!(#field: args.wants(#i))
    });
    let attribute_infos = signature.attributes.iter().map(|attribute| {
        let var = match attribute.kind {
            AttributeKind::DType(var) | AttributeKind::Scalar(var) => Some(var),
            AttributeKind::Plain(_) => attribute.element_of,
        };
        let (name, dtype) = (&attribute.name, type_ref(var.map(TypeRef::Var)));
        quote!((#name, #dtype))
    });
    let is_element = |own: &&Attribute| own.element_of.is_some() || matches!(own.kind, AttributeKind::Scalar(_));
    let elements = signature.attributes.iter().filter(is_element).map(|own| &own.name);
    let defaults = signature.type_vars.iter().enumerate().map(|(var, own)| {
        let is_open = own.default.is_none() && own.is_open() && signature.is_required(var);
        type_ref((!is_open).then(|| unit.default_of(var)))
    });
    let variants = op.variants.iter().enumerate().filter(|(i, _)| unit.is_live(*i)).map(|(_, variant)| {
        let (id, requires) = (&variant.id, Emitter::new(op).guard(&variant.requires)?);
        Ok(quote!((#id, |caps| #requires)))
    });
    let (variants, domain) = (variants.collect::<Result<Vec<_>>>()?, &op.domain);
    let opsets = op.opsets.clone().map(|opsets| opsets.into_inner());
    let opsets = opsets.map_or(quote!(None), |(first, last)| quote!(Some(#first..=#last)));
    let kernels = unit.specialised.kernels.keys().copied().map(super::kernels::static_name);
    Ok(quote! {
        #[doc(hidden)]
        pub static DYNAMIC: rt::Op = rt::Op {
            info: &INFO,
            domain: #domain,
            opsets: #opsets,
            attributes: &[#(#attribute_infos),*],
            elements: &[#(#elements),*],
            type_defaults: &[#(#defaults),*],
            variants: &[#(#variants),*],
            kernels: &[#(&wgsl::#kernels),*],
            run: |gpu, args, targets| {
                let op = super::#builder { #(#attributes,)* #(#optional,)* #(#wanted,)* };
                let types = args.types()?;
                launch(&op, types, kernels(types), Some(gpu), targets, #(#required),*)
            },
        };
    })
}
