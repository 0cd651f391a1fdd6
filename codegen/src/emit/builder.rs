//! An op's builder: its attributes, optional inputs and optional outputs, and the enums that they use.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, quote};

use super::bounds::{shared_bound, widest_bound};
use super::{Unit, names};
use crate::ir::{Type, Value};
use crate::model::{Attribute, AttributeKind, Port, TypeRef};

/// One field of the builder.
pub(super) struct Setting {
    pub field: Ident,
    /// As the parent of the op's module spells it.
    pub stored: TokenStream,
    /// The value before it is set. `None` for a required attribute.
    pub initial: Option<TokenStream>,
    pub generics: TokenStream,
    pub parameter: TokenStream,
    /// From the parameter to the stored value.
    pub store: TokenStream,
    doc: String,
}

/// How a host value is passed, how it is stored, and how to get from the one to the other.
pub(super) fn host_value(ty: &Type, name: &Ident) -> [TokenStream; 3] {
    match ty {
        Type::Bool => [quote!(bool), quote!(bool), quote!(#name)],
        Type::Float => [quote!(f32), quote!(f32), quote!(#name)],
        Type::Ints => [quote!(&[i64]), quote!(rt::Stored<i64>), quote!(#name.into())],
        Type::Floats => [quote!(&[f32]), quote!(rt::Stored<f32>), quote!(#name.into())],
        Type::Scalar => [quote!(impl rt::Storable), quote!(rt::Scalar), quote!(rt::scalar(#name))],
        _ => [quote!(i64), quote!(i64), quote!(#name)],
    }
}

impl Setting {
    fn new(field: Ident, [parameter, stored, store]: [TokenStream; 3], doc: String) -> Self {
        Self { field, stored, initial: None, generics: TokenStream::new(), parameter, store, doc }
    }

    fn optional(self) -> Self {
        let Self { stored, store, .. } = &self;
        Self { stored: quote!(Option<#stored>), store: quote!(Some(#store)), initial: Some(quote!(None)), ..self }
    }
}

fn described(description: &str, fallback: String) -> String {
    if description.is_empty() { fallback } else { names::markdown(description) }
}

/// As a `number` holds it: an integer exactly, and anything else as an `f32`.
fn number(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { (value as f32).into() }
}

pub(super) fn default_value(value: &Value, attribute: &Attribute) -> TokenStream {
    match value {
        Value::Bool(value) => quote!(#value),
        Value::Int(value) => Literal::i64_unsuffixed(*value).into_token_stream(),
        Value::Float(value) if attribute.is_number => Literal::f64_unsuffixed(number(*value)).into_token_stream(),
        Value::Float(value) => Literal::f32_unsuffixed(*value as f32).into_token_stream(),
        Value::List(items) => {
            let items = items.iter().map(|item| default_value(item, attribute));
            quote!(rt::Stored::from_slice(&[#(#items),*]))
        }
        text => {
            let (kind, variant) = (super::enum_name(attribute), names::camel(&text.to_string()));
            quote!(#kind::#variant)
        }
    }
}

pub(super) fn attribute_setting(attribute: &Attribute, unit: &Unit<'_>) -> Option<Setting> {
    let field = super::setting(&attribute.name);
    let types = match &attribute.kind {
        AttributeKind::DType(_) => return None,
        AttributeKind::Scalar(_) => host_value(&Type::Scalar, &field),
        AttributeKind::Plain(Type::Str) => {
            let (module, kind) = (&unit.module, super::enum_name(attribute));
            [quote!(super::#module::#kind), quote!(#module::#kind), quote!(#field)]
        }
        _ if !attribute.choices.is_empty() => {
            let (module, kind) = (&unit.module, super::enum_name(attribute));
            let store = quote!(#field.iter().map(|choice| *choice as i64).collect());
            [quote!(&[super::#module::#kind]), quote!(rt::Stored<i64>), store]
        }
        _ if attribute.is_text => {
            [quote!(&str), quote!(rt::Stored<i64>), quote!(#field.bytes().map(i64::from).collect())]
        }
        _ if attribute.is_number => [quote!(impl rt::Real), quote!(f64), quote!(rt::Real::real(#field))],
        AttributeKind::Plain(ty) => host_value(ty, &field),
    };
    let mut doc = described(&attribute.description, format!("The attribute `{}`.", attribute.name));
    doc.extend(attribute.default.iter().map(|value| format!("\n\nDefault: {}.", names::code(&value.to_string()))));
    let setting = Setting::new(field, types, doc);
    Some(match &attribute.default {
        Some(value) => Setting { initial: Some(default_value(value, attribute)), ..setting },
        None if attribute.required => setting,
        None => setting.optional(),
    })
}

fn input_setting(port: &Port, unit: &Unit<'_>) -> Setting {
    let field = super::setting(&port.name);
    let mut doc = described(&port.description, format!("The optional input `{}`.", port.name));
    if let Some(ty) = &port.host {
        return Setting::new(field.clone(), host_value(ty, &field), doc).optional();
    }
    let dtypes = match port.dtype {
        Some(TypeRef::Var(var)) => {
            doc += &format!(
                "\n\nIts dtype is the op's `{}`, which is checked when the op runs.",
                unit.op.signature.type_vars[var].name
            );
            unit.accepted(var)
        }
        Some(TypeRef::Fixed(dtype)) => vec![dtype],
        None => Vec::new(),
    };
    let (generics, element) = match dtypes[..] {
        [only] => (TokenStream::new(), names::element(only)),
        _ => {
            let bound = shared_bound(&dtypes).unwrap_or_else(|| widest_bound(&dtypes));
            (quote!(<T: #bound>), quote!(T))
        }
    };
    let types = [quote!(&rt::Tensor<#element>), quote!(rt::RawTensor), quote!(rt::raw(#field).clone())];
    Setting { generics, ..Setting::new(field, types, doc) }.optional()
}

pub(super) fn settings(unit: &Unit<'_>) -> Vec<Setting> {
    let signature = &unit.op.signature;
    let attributes = signature.attributes.iter().filter_map(|attribute| attribute_setting(attribute, unit));
    attributes
        .chain(signature.inputs.iter().filter(|port| port.optional).map(|port| input_setting(port, unit)))
        .collect()
}

/// The struct, which lies beside the op's module.
pub(super) fn definition(unit: &Unit<'_>) -> TokenStream {
    let builder = &unit.builder;
    let fields = settings(unit).into_iter().map(|Setting { field, stored, .. }| quote!(#field: #stored));
    let wanted = unit.optional_outputs().map(super::wanted);
    quote! {
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        #[must_use = "a builder does nothing until it is run"]
        pub struct #builder {
            #(#fields,)*
            #(#wanted: bool,)*
        }
    }
}

/// Its enums, its constructor and its setters.
pub(super) fn methods(unit: &Unit<'_>) -> TokenStream {
    let builder = &unit.builder;
    let settings = settings(unit);
    let is_enum = |own: &&Attribute| own.kind == AttributeKind::Plain(Type::Str) || !own.choices.is_empty();
    let enums = unit.op.signature.attributes.iter().filter(is_enum).map(enumeration);
    let required: Vec<_> = settings.iter().filter(|setting| setting.initial.is_none()).collect();
    let parameters = required.iter().map(|Setting { field, parameter, .. }| quote!(#field: #parameter));
    let initial = settings.iter().map(|Setting { field, initial, store, .. }| {
        let value = initial.as_ref().unwrap_or(store);
        quote!(#field: #value)
    });
    let listed: String = required
        .iter()
        .map(|setting| format!("\n- `{}`: {}", setting.field, setting.doc.replace("\n\n", " ")))
        .collect();
    let new_doc = names::doc(&format!("The op with its defaults.\n{listed}"));
    let setters = settings.iter().filter(|setting| setting.initial.is_some()).map(|setting| {
        let (Setting { field, generics, parameter, store, .. }, doc) = (setting, names::doc(&setting.doc));
        quote! {
            #doc
            #[inline]
            pub fn #field #generics(mut self, #field: #parameter) -> Self {
                self.#field = #store;
                self
            }
        }
    });
    let wanted: Vec<_> = unit.optional_outputs().map(super::wanted).collect();
    let docs = unit
        .optional_outputs()
        .map(|port| names::doc(&format!("Has [`run_all`](Self::run_all) compute the output `{}`.", port.name)));
    let default = required
        .is_empty()
        .then(|| quote!(impl Default for super::#builder { #[inline] fn default() -> Self { Self::new() } }));
    quote! {
        #(#enums)*
        impl super::#builder {
            #new_doc
            #[inline]
            pub fn new(#(#parameters),*) -> Self {
                Self { #(#initial,)* #(#wanted: false,)* }
            }
            #(#setters)*
            #(
                #docs
                #[inline]
                pub fn #wanted(mut self) -> Self {
                    self.#wanted = true;
                    self
                }
            )*
        }
        #default
    }
}

fn enumeration(attribute: &Attribute) -> TokenStream {
    let kind = super::enum_name(attribute);
    let doc =
        names::doc(&described(&attribute.description, format!("The values of the attribute `{}`.", attribute.name)));
    let variants = attribute.values.iter().chain(&attribute.choices).map(|value| {
        let (doc, variant) =
            (names::doc(&format!("The value {}.", names::code(&value.to_string()))), names::camel(&value.to_string()));
        quote!(#doc #variant)
    });
    quote! {
        #doc
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum #kind { #(#variants),* }
    }
}
