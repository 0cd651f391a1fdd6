//! What tells the runtime how an op takes packed dtypes.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::{Unit, names};
use crate::dtype::DType;
use crate::ir::Type;
use crate::model::{AttributeKind, Packing};

impl Unit<'_> {
    /// The packed dtypes of a variable: those for whose wider dtype an assignment was kept.
    pub(super) fn packed_of(&self, var: usize) -> Vec<DType> {
        let kept = self.dtypes_of(var);
        self.op.signature.type_vars[var].packed.iter().copied().filter(|own| kept.contains(&own.work())).collect()
    }

    /// All that a caller can give for a variable.
    pub(super) fn accepted(&self, var: usize) -> Vec<DType> {
        let plain = self.dtypes_of(var).into_iter().filter(|own| self.op.signature.type_vars[var].accepts(*own));
        plain.chain(self.packed_of(var)).collect()
    }

    pub(super) fn takes_packed(&self) -> bool {
        (0..self.op.signature.type_vars.len()).any(|var| !self.packed_of(var).is_empty())
    }
}

/// An `rt::Packing`, where the builder is `op`.
pub(super) fn packing(unit: &Unit<'_>) -> TokenStream {
    let signature = &unit.op.signature;
    let mask = |var: usize| unit.packed_of(var).iter().fold(0, |mask, dtype| mask | 1 << dtype.row as u32);
    let takes = (0..signature.type_vars.len()).map(mask).map(Literal::u64_unsuffixed);
    let way = match signature.packing {
        Packing::Converts | Packing::KeepsBits => quote!(Direct),
        _ if unit.op.variants.is_empty() => quote!(Viewed),
        _ => quote!(Widened),
    };
    let mut fields = match signature.packing {
        Packing::KeepsBits => quote!(keeps_bits: true,),
        Packing::Saturates => quote!(clamps: true,),
        Packing::Rounds | Packing::Converts => TokenStream::new(),
    };
    let attribute = |name: &str, ty: Type| {
        let is_read = matches!(signature.packing, Packing::Converts | Packing::Saturates);
        let mut attributes = signature.attributes.iter().filter(|own| is_read && own.default.is_some());
        attributes.find(|own| own.name == name && own.kind == AttributeKind::Plain(ty.clone()))
    };
    fields.extend(attribute("saturate", Type::Bool).map(|_| quote!(saturate: op.saturate,)));
    fields.extend(attribute("round_mode", Type::Str).map(|own| {
        let others = own.values.iter().map(ToString::to_string).filter(|mode| mode == "down" || mode == "nearest");
        let (kind, modes) = (super::enum_name(own), others.map(|mode| names::camel(&mode)));
        quote!(round_mode: match op.round_mode { #(#kind::#modes => rt::RoundMode::#modes,)* _ => rt::RoundMode::Up },)
    }));
    let conversion = match fields.is_empty() {
        true => quote!(rt::Conversion::PLAIN),
        false => quote!(rt::Conversion { #fields ..rt::Conversion::PLAIN }),
    };
    quote!(rt::Packing { takes: &[#(#takes),*], way: rt::Way::#way, conversion: #conversion })
}
