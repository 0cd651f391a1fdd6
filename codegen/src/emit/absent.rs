//! What stands for opkiln's ops whose set isn't enabled, so that a user of one is told the feature.

use proc_macro2::TokenStream;
use quote::quote;

use super::names;

pub(crate) struct Absent {
    pub domain: String,
    pub name: String,
    /// What calls by name know it as.
    pub label: String,
    pub feature: String,
}

impl Absent {
    /// Items that are always configured out. rustc remembers those, and names their feature where a path isn't found.
    pub(super) fn stubs(&self) -> TokenStream {
        let (module, builder) = (names::snake_except(&self.name, "rt wgsl"), names::type_name(&self.name));
        let feature = &self.feature;
        quote! {
            #[cfg(feature = #feature)] pub fn #module() {}
            #[cfg(feature = #feature)] pub struct #builder;
            #[cfg(feature = #feature)] pub mod #module {}
        }
    }
}

/// The same for calls by name.
pub(super) fn list(ops: &[Absent]) -> TokenStream {
    let entries = ops.iter().map(|Absent { domain, label, feature, .. }| quote!((#domain, #label, #feature)));
    quote! {
        /// The domain, the name and the feature of each op that isn't enabled.
        pub(crate) static ABSENT: &[(&str, &str, &str)] = &[#(#entries),*];
    }
}
