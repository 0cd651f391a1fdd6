//! Type variables as type parameters, with bounds that admit just the dtypes that an op accepts.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{Unit, names};
use crate::dtype::{self, DType};
use crate::model::TypeRef;

pub(super) struct Generics {
    /// Each type parameter, and the type variable that it is.
    pub params: Vec<(usize, Ident)>,
    /// `<T: Bound, ...>`
    pub declaration: TokenStream,
    pub where_clause: TokenStream,
    /// The traits of this op's own.
    pub traits: TokenStream,
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}

impl Unit<'_> {
    /// The dtypes that a variable has in the assignments that were kept.
    pub(super) fn dtypes_of(&self, var: usize) -> Vec<DType> {
        distinct(self.specialised.assignments.iter().map(|assignment| assignment[var]))
    }
}

/// The runtime's trait for just these dtypes, if it has one.
pub(super) fn shared_bound(dtypes: &[DType]) -> Option<TokenStream> {
    let (_, name, _) = dtype::GROUPS.iter().find(|(.., group)| dtype::same_set(group, dtypes))?;
    let name = format_ident!("{name}");
    Some(quote!(rt::#name))
}

pub(super) fn generics(unit: &Unit<'_>) -> Generics {
    let (op, module) = (unit.op, &unit.module);
    let vars = op.signature.type_vars.iter().enumerate();
    let params: Vec<_> = vars
        .filter(|(var, _)| op.signature.is_parameter(*var))
        .map(|(var, own)| (var, names::type_name(&own.name)))
        .collect();
    let mut traits = TokenStream::new();
    let mut declared = Vec::new();
    for (var, param) in &params {
        let dtypes = unit.dtypes_of(*var);
        let bound = shared_bound(&dtypes).unwrap_or_else(|| {
            let name = format_ident!("Dtype{param}");
            traits.extend(own_trait(unit, &name, &op.signature.type_vars[*var].name, &dtypes));
            quote!(super::#module::#name)
        });
        declared.push(quote!(#param: #bound));
    }

    let project = |assignment: &Vec<DType>| params.iter().map(|(var, _)| assignment[*var]).collect::<Vec<_>>();
    let combinations = distinct(unit.specialised.assignments.iter().map(project));
    let mut where_clause = TokenStream::new();
    if combinations.len() < params.iter().map(|(var, _)| unit.dtypes_of(*var).len()).product() {
        let idents: Vec<_> = params.iter().map(|(_, ident)| ident).collect();
        let tuple = format!("({})", idents.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        let message = format!("{} doesn't accept the dtypes `{{Self}}` as {tuple}", op.name);
        let note = format!("the implementations of `{module}::Dtypes` list the combinations that it accepts");
        let doc = names::doc(&format!("The combinations `{tuple}` that {} accepts.", op.name));
        let impls = combinations.iter().map(|dtypes| {
            let elements = dtypes.iter().copied().map(names::element);
            quote!(impl Dtypes for (#(#elements),*) {})
        });
        traits.extend(quote! {
            #doc
            #[diagnostic::on_unimplemented(message = #message, note = #note)]
            pub trait Dtypes {}
            #(#impls)*
        });
        where_clause = quote!(where (#(#idents),*): super::#module::Dtypes);
    }
    Generics { params, declaration: quote!(<#(#declared),*>), where_clause, traits }
}

fn own_trait(unit: &Unit<'_>, name: &Ident, var: &str, dtypes: &[DType]) -> TokenStream {
    let list = dtypes.iter().map(|dtype| dtype.rust).collect::<Vec<_>>().join(", ");
    let message = format!("{} doesn't accept `{{Self}}` as its {var}", unit.op.name);
    let note = format!("it accepts {list}");
    let doc = names::doc(&format!("The dtypes that {} accepts as `{var}`: {list}.", unit.op.name));
    // So that code which is generic over `Float` can call the op. Only the crate that owns `Float` may write this.
    let blanket = unit.options.is_opkiln && dtypes.iter().filter(|dtype| dtype.is_float()).count() == 2;
    let listed = dtypes.iter().copied().filter(|dtype| !(blanket && dtype.is_float())).map(names::element);
    let blanket = blanket.then(|| quote!(#[diagnostic::do_not_recommend] impl<T: rt::Float> #name for T {}));
    quote! {
        #doc
        #[diagnostic::on_unimplemented(message = #message, note = #note)]
        pub trait #name: rt::Element {}
        #blanket
        #(impl #name for #listed {})*
    }
}

impl Generics {
    pub fn param(&self, var: usize) -> Option<&Ident> {
        self.params.iter().find(|(own, _)| *own == var).map(|(_, ident)| ident)
    }

    /// The element type of a required port, or of an optional output.
    pub fn element(&self, dtype: TypeRef, unit: &Unit<'_>) -> TokenStream {
        match dtype {
            TypeRef::Fixed(dtype) => names::element(dtype),
            TypeRef::Var(var) => match (self.param(var), unit.default_of(var)) {
                (Some(param), _) => quote!(#param),
                (None, default) => self.element(default, unit),
            },
        }
    }
}
