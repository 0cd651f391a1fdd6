//! Type variables as type parameters, with bounds that admit just the dtypes that an op accepts.

use std::collections::HashSet;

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
    let (packed, plain): (Vec<_>, Vec<_>) = dtypes.iter().partition(|dtype| dtype.row.is_packed());
    let (_, name, _) = dtype::GROUPS.iter().find(|(.., group)| dtype::same_set(group, &plain))?;
    let name = match (*name, &packed[..]) {
        ("Element", all) if all.len() == dtype::packed().count() => "Storable",
        ("Float", [dtype::BFLOAT16]) => "AnyFloat",
        ("Element" | "Number", [dtype::BFLOAT16]) | ("Int", []) => name,
        _ => return None,
    };
    let name = format_ident!("{name}");
    Some(quote!(rt::#name))
}

fn is_element(dtype: &DType) -> bool {
    !dtype.row.is_packed() || *dtype == dtype::BFLOAT16
}

/// A trait that these dtypes have, among others.
pub(super) fn widest_bound(dtypes: &[DType]) -> TokenStream {
    if dtypes.iter().all(is_element) { quote!(rt::Element) } else { quote!(rt::Storable) }
}

/// The dtypes that a call can give for `vars` together.
fn combinations(unit: &Unit<'_>, vars: &[usize]) -> Vec<Vec<DType>> {
    let accepted: Vec<_> = vars.iter().map(|var| unit.accepted(*var)).collect();
    let project = |assignment: &Vec<DType>| vars.iter().map(|var| assignment[*var]).collect::<Vec<_>>();
    let kept: HashSet<_> = unit.specialised.assignments.iter().map(project).collect();
    let mut all = accepted.iter().fold(vec![Vec::new()], |all, dtypes| {
        all.iter().flat_map(|start| dtypes.iter().map(|dtype| [&start[..], &[*dtype]].concat())).collect()
    });
    all.retain(|dtypes| {
        let work = || dtypes.iter().map(|dtype| dtype.work()).collect::<Vec<_>>();
        unit.op.signature.takes_directly(dtypes).unwrap_or_else(|| kept.contains(&work()))
    });
    all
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
        let dtypes = unit.accepted(*var);
        let bound = shared_bound(&dtypes).unwrap_or_else(|| {
            let (var, mut name) = (&op.signature.type_vars[*var].name, format_ident!("Dtype{param}"));
            let elements: Vec<_> = dtypes.iter().copied().filter(is_element).collect();
            // So that code which is generic over `Float` can call the op. Only the crate that owns it may write this.
            let has_floats = unit.options.is_opkiln && dtype::ALL[..2].iter().all(|float| dtypes.contains(float));
            let floats = has_floats.then(|| (quote!(rt::AnyFloat), [&dtype::ALL[..2], &[dtype::BFLOAT16]].concat()));
            traits.extend(own_trait(unit, &name, var, &elements, floats));
            // Code that is generic over the first trait may count on an `Element`, so the others get one more.
            if elements.len() < dtypes.len() {
                let first = std::mem::replace(&mut name, format_ident!("Storable{param}"));
                traits.extend(own_trait(unit, &name, var, &dtypes, Some((quote!(#first), elements))));
            }
            quote!(super::#module::#name)
        });
        declared.push(quote!(#param: #bound));
    }

    let combinations = combinations(unit, &params.iter().map(|(var, _)| *var).collect::<Vec<_>>());
    let mut where_clause = TokenStream::new();
    if combinations.len() < params.iter().map(|(var, _)| unit.accepted(*var).len()).product() {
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

/// `blanket` is a trait that implies it, and the dtypes that have that.
fn own_trait(
    unit: &Unit<'_>,
    name: &Ident,
    var: &str,
    dtypes: &[DType],
    blanket: Option<(TokenStream, Vec<DType>)>,
) -> TokenStream {
    let list = dtypes.iter().map(|dtype| dtype.rust).collect::<Vec<_>>().join(", ");
    let message = format!("{} doesn't accept `{{Self}}` as its {var}", unit.op.name);
    let note = format!("it accepts {list}");
    let as_code = dtypes.iter().map(|dtype| names::code(dtype.rust)).collect::<Vec<_>>().join(", ");
    let doc = names::doc(&format!("The dtypes that {} accepts as `{var}`: {as_code}.", unit.op.name));
    let (blanket, implied) = blanket.unzip();
    let listed = dtypes.iter().filter(|dtype| implied.as_ref().is_none_or(|implied| !implied.contains(dtype)));
    let (listed, bound) = (listed.copied().map(names::element), widest_bound(dtypes));
    let blanket = blanket.map(|other| quote!(#[diagnostic::do_not_recommend] impl<T: #other> #name for T {}));
    quote! {
        #doc
        #[diagnostic::on_unimplemented(message = #message, note = #note)]
        pub trait #name: #bound {}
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
