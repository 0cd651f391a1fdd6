//! The signatures of the runtime's builtins, read from their Rust source so that the two can't drift.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use heck::ToLowerCamelCase;
use quote::ToTokens;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::ir::Type;

#[derive(Debug, PartialEq, Hash)]
pub(crate) struct Builtin {
    /// The modules under `builtins`, and then the function.
    pub path: Vec<String>,
    pub params: Vec<Type>,
    pub result: Type,
    pub fallible: bool,
}

#[derive(Debug, PartialEq, Hash)]
pub(crate) struct Record {
    pub name: String,
    /// Each member's name in expressions, its name in Rust, and its type.
    pub members: Vec<(String, String, Type)>,
}

/// The builtins by the name that expressions call them.
pub(crate) type Builtins = BTreeMap<String, Arc<Builtin>>;

#[derive(Default)]
struct Items {
    functions: Vec<(Vec<String>, syn::Signature)>,
    structs: BTreeMap<String, syn::Fields>,
}

pub(crate) fn read(folder: &Path) -> Result<Builtins> {
    let mut items = Items::default();
    items.read_module(folder, &[])?;
    let mut builtins = Builtins::new();
    for (path, signature) in &items.functions {
        let unusable = |why: String| Diagnostic::new(format!("the builtin `{}` {why}", path.join("::")));
        let typed = |text: &str| {
            items.type_named(text, 0).ok_or_else(|| {
                unusable(format!("has the type `{text}`, which expressions lack")).hint("make a helper `pub(crate)`")
            })
        };
        let params = signature.inputs.iter().map(|input| match input {
            syn::FnArg::Typed(input) => typed(&spelling(&input.ty)),
            syn::FnArg::Receiver(_) => typed("self"),
        });
        let result = spelling(&signature.output).replace("->", "");
        let inner = result.strip_prefix("Eval<").and_then(|rest| rest.strip_suffix('>'));
        let builtin = Builtin {
            path: path.clone(),
            params: params.collect::<Result<_>>()?,
            result: typed(inner.unwrap_or(&result))?,
            fallible: inner.is_some(),
        };
        if let Some(other) = builtins.insert(signature.ident.to_string().to_lower_camel_case(), builtin.into()) {
            return Err(unusable(format!("has the name of `{}`", other.path.join("::"))));
        }
    }
    Ok(builtins)
}

fn spelling(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

fn is_public(visibility: &syn::Visibility) -> bool {
    matches!(visibility, syn::Visibility::Public(_))
}

impl Items {
    fn read_module(&mut self, stem: &Path, path: &[String]) -> Result<()> {
        let file = Some(stem.with_extension("rs")).filter(|file| file.exists()).unwrap_or(stem.join("mod.rs"));
        let source = Source::read(&file)?;
        // Parsing is slow in an unoptimised build script, and the unit tests at the end don't matter.
        let text = source.text.split("\n#[cfg(test)]\nmod tests {").next().unwrap_or_default();
        let file = syn::parse_file(text).map_err(|error| Diagnostic::new(format!("{}: {error}", source.name)))?;
        let child = |name: &syn::Ident| [path, &[name.to_string()]].concat();
        for item in file.items {
            match item {
                syn::Item::Mod(item) if is_public(&item.vis) => {
                    self.read_module(&stem.join(item.ident.to_string()), &child(&item.ident))?;
                }
                syn::Item::Fn(item) if is_public(&item.vis) => self.functions.push((child(&item.sig.ident), item.sig)),
                syn::Item::Struct(item) if is_public(&item.vis) => {
                    let earlier = self.structs.insert(item.ident.to_string(), item.fields);
                    if earlier.is_some() {
                        return Err(Diagnostic::new(format!("two records are named `{}`", item.ident)));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn type_named(&self, name: &str, depth: usize) -> Option<Type> {
        Some(match name.trim_start_matches('&') {
            "bool" => Type::Bool,
            "i64" => Type::Int,
            "f64" => Type::Float,
            "Ints" | "[i64]" => Type::Ints,
            "Floats" | "[f64]" => Type::Floats,
            "Shapes" | "Shapes<'_>" => Type::Shapes,
            "Scalar" => Type::Scalar,
            name => {
                let fields = self.structs.get(name).filter(|_| depth < 8)?.iter().filter(|field| is_public(&field.vis));
                let members = fields.map(|field| {
                    let rust = field.ident.as_ref()?.to_string();
                    Some((rust.to_lower_camel_case(), rust, self.type_named(&spelling(&field.ty), depth + 1)?))
                });
                Type::Record(Arc::new(Record { name: name.to_owned(), members: members.collect::<Option<_>>()? }))
            }
        })
    }
}
