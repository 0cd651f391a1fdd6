//! The kernels as `static`s, and the table of them that each dtype assignment uses.
//!
//! Nothing names all kernels, so the linker keeps only those of the ops and dtypes that a program calls.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::expr::Emitter;
use super::{Unit, names};
use crate::diagnostic::Result;
use crate::kernel::{Access, Features, Kernel};
use crate::model::Operator;

pub(super) fn static_name(id: u64) -> Ident {
    format_ident!("K{id:016X}")
}

pub(super) fn file_name(id: u64) -> String {
    format!("wgsl/{id:016X}.wgsl")
}

pub(super) fn definition(kernel: &Kernel, op: &Operator) -> Result<TokenStream> {
    let (name, file) = (static_name(kernel.id), file_name(kernel.id));
    let number = |value: u32| Literal::u32_unsuffixed(value);
    let bindings = kernel.bindings.iter().zip(&kernel.shape.strides).map(|(access, stride)| {
        let stride = number(*stride);
        match access {
            Access::Read => quote!(Read(#stride)),
            Access::Write => quote!(Write(#stride)),
            Access::Params => {
                let size = number(kernel.params_size);
                quote!(Params(#size))
            }
        }
    });
    let (size, bytes) = (kernel.shape.workgroup_size.map(number), number(kernel.shape.workgroup_bytes));
    let mut value = quote!(Kernel::new(include_str!(#file), &[#(#bindings),*], [#(#size),*], #bytes));
    value.extend(kernel.params_variable.iter().map(|variable| quote!(.params(#variable))));
    value.extend(kernel.shape.grid_width.map(number).map(|width| quote!(.grid_width(#width))));
    let Features { f16, subgroups, matrices } = kernel.features;
    let features = [(f16, quote!(.f16())), (subgroups, quote!(.subgroups())), (matrices, quote!(.matrices()))];
    value.extend(features.into_iter().filter(|(used, _)| *used).map(|(_, call)| call));
    if !kernel.overrides.is_empty() {
        let overrides = kernel.overrides.iter().map(|(name, value)| {
            let value = Emitter::new(op).value(value)?;
            Ok(quote!((#name, |caps| Ok(#value))))
        });
        let overrides = overrides.collect::<Result<Vec<_>>>()?;
        value.extend(quote!(.overrides(&[#(#overrides),*])));
    }
    Ok(quote!(pub static #name: Kernel = #value;))
}

pub(super) fn tables(unit: &Unit<'_>) -> TokenStream {
    let specialised = unit.specialised;
    let fields = &unit.slots;
    let mut tables: Vec<(Vec<Option<u64>>, Ident, Vec<TokenStream>)> = Vec::new();
    for (a, assignment) in specialised.assignments.iter().enumerate() {
        let kernels: Vec<_> = specialised.slots.iter().map(|slot| slot.kernels[a]).collect();
        let dtypes = assignment.iter().copied().map(names::dtype);
        let pattern = quote!([#(#dtypes),*]);
        match tables.iter_mut().find(|table| table.0 == kernels) {
            Some(table) => table.2.push(pattern),
            None => {
                let suffix: String =
                    assignment.iter().map(|dtype| format!("_{}", dtype.variant.to_uppercase())).collect();
                tables.push((kernels, format_ident!("KERNELS{suffix}"), vec![pattern]));
            }
        }
    }
    let fixed_fields: Vec<_> = (0..fields.len()).filter_map(|slot| unit.fixed_field(slot)).collect();
    let statics = tables.iter().map(|(kernels, name, _)| {
        let fixed =
            kernels.iter().map(|id| Literal::u64_unsuffixed(id.map_or(0, |id| specialised.kernels[&id].shape.fixed)));
        let kernels =
            kernels.iter().map(|id| id.map(static_name).map_or(quote!(None), |name| quote!(Some(&wgsl::#name))));
        quote!(static #name: Kernels = Kernels { #(#fields: #kernels,)* #(#fixed_fields: #fixed,)* };)
    });
    let arms = tables.iter().map(|(_, name, patterns)| quote!(#(#patterns)|* => Some(&#name),));
    let count = names::index(unit.op.signature.type_vars.len());
    let seen = if unit.takes_packed() { quote!(rt::working(types)) } else { quote!(types) };
    let refused = unit.op.signature.type_vars.iter().enumerate().flat_map(|(var, own)| {
        let (var, dtypes) = (names::index(var), own.stand_ins.iter().copied().map(names::dtype));
        dtypes.map(move |dtype| {
            quote!(if matches!(types[#var], #dtype) {
                return None;
            })
        })
    });
    quote! {
        /// The kernels of one assignment of dtypes, by variant and pass.
        struct Kernels {
            #(#fields: Option<&'static rt::Kernel>,)*
            #(#fixed_fields: u64,)*
        }
        #(#statics)*
        /// Inlined into a typed call, this folds to one table, and no other is linked.
        #[inline(always)]
        fn kernels(types: [rt::DType; #count]) -> Option<&'static Kernels> {
            #(#refused)*
            match #seen {
                #(#arms)*
                _ => None,
            }
        }
    }
}
