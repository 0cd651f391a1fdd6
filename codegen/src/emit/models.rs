//! What is different in ops that are generated for compiled models.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;

use super::Unit;
use super::expr::Emitter;
use crate::diagnostic::Result;
use crate::fold::Tree;

/// Every kernel that a call could take, so that they can be compiled ahead.
pub(super) fn pipelines(unit: &Unit<'_>) -> Result<TokenStream> {
    let (mut entries, mut listed) = (Vec::new(), Vec::new());
    for (variant, trees) in unit.op.variants.iter().zip(&unit.specialised.trees) {
        let requires = Emitter::new(unit.op).guard(&variant.requires)?;
        for (pass, tree) in variant.passes.iter().zip(trees) {
            let slots = tree.iter().flat_map(leaves).map(|slot| &unit.specialised.slots[slot]);
            for id in slots.flat_map(|slot| slot.kernels.iter().flatten()) {
                if !listed.contains(&(id, &variant.requires)) {
                    listed.push((id, &variant.requires));
                    let (op, variant, pass, kernel) =
                        (&unit.label, &variant.id, &pass.id, super::kernels::static_name(*id));
                    entries.push(quote!(rt::model::Pipeline([#op, #variant, #pass], &wgsl::#kernel, |caps| #requires)));
                }
            }
        }
    }
    Ok(quote!(pub const PIPELINES: &[rt::model::Pipeline] = &[#(#entries),*];))
}

fn leaves(tree: &Tree<usize>) -> Vec<usize> {
    match tree {
        Tree::Leaf(slot) => vec![*slot],
        Tree::Fork(_, arms) => arms.iter().flat_map(|(_, tree)| leaves(tree)).collect(),
    }
}

/// Keeps every public function out of its callers. A model has thousands of calls, and each copy costs build time.
pub(super) fn outlined(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is = |at: usize, word: &str| matches!(tokens.get(at), Some(TokenTree::Ident(own)) if own == word);
    let mut out = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) if group.stream().into_iter().count() == 1 && group.to_string() == "[inline]" => {
                // Its `#`.
                out.pop();
            }
            TokenTree::Group(group) => out.push(Group::new(group.delimiter(), outlined(group.stream())).into()),
            _ if is(at, "pub") && is(at + 1, "fn") => out.extend(quote!(#[inline(never)] pub)),
            other => out.push(other.clone()),
        }
    }
    out.into_iter().collect()
}
