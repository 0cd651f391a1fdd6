//! The start of `dispatch`, for an op whose caller gives it shapes: of its outputs, or in a build script.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::expr::Emitter;
use super::{Unit, names};
use crate::diagnostic::Result;
use crate::model::Declared;

/// The most declared calls that a message lists.
const MAX_LISTED: usize = 64;

/// Completes the builder with the shapes of the tensors that it runs into.
pub(super) fn given_shapes(unit: &Unit<'_>) -> Option<TokenStream> {
    let (signature, builder) = (&unit.op.signature, &unit.builder);
    let fields = signature.attributes.iter().filter_map(|attribute| {
        let (field, output) = (super::setting(&attribute.name), attribute.shape_of?);
        let (wanted, number) = (super::wanted(&signature.outputs[output]), names::index(output));
        let is_wanted = if signature.outputs[output].optional { quote!(op.#wanted) } else { quote!(true) };
        Some(quote!(#field: call.given_shape(#number, op.#field.as_deref(), #is_wanted)?,))
    });
    let fields: TokenStream = fields.collect();
    (!fields.is_empty()).then(|| quote!(let op = &super::#builder { #fields ..op.clone() };))
}

/// Finds which declared call this is, or refuses it.
pub(super) fn selection(unit: &Unit<'_>, emitter: &mut Emitter<'_>) -> Result<Option<TokenStream>> {
    let calls = &unit.op.declared;
    if calls.is_empty() {
        return Ok(None);
    }
    let conditions = calls.iter().map(|call| emitter.guard(&call.condition)).collect::<Result<Vec<_>>>()?;
    let mut listed: Vec<_> = calls.iter().take(MAX_LISTED).map(|call| call.text.clone()).collect();
    listed.extend((calls.len() > MAX_LISTED).then(|| format!("and {} more", calls.len() - MAX_LISTED)));
    let (local, numbers, listed) = (format_ident!("{}", Declared::LOCAL), (0..).map(names::index), listed.join(", "));
    let tests =
        conditions.iter().zip(numbers).map(|(condition, number)| quote!(if #condition { break 'found #number; }));
    let attributes =
        unit.op.signature.attributes.iter().filter(|own| super::builder::attribute_setting(own, unit).is_some());
    let hosts = unit.op.signature.inputs.iter().filter(|port| port.host.is_some());
    let (mut format, mut values) = ("the build declares only the calls {}, and not this one".to_owned(), Vec::new());
    let given = attributes.map(|own| (&own.name, true)).chain(hosts.map(|port| (&port.name, port.optional)));
    for (name, is_in_builder) in given {
        format += &format!("{} {name} = {{:?}}", if values.is_empty() { ", with" } else { "," });
        let field = super::setting(name);
        values.push(if is_in_builder { quote!(op.#field) } else { quote!(#field) });
    }
    Ok(Some(quote! {
        let #local: i64 = 'found: {
            #(#tests)*
            return Err(rt::unsupported(format_args!(#format, #listed #(, #values)*)));
        };
    }))
}
