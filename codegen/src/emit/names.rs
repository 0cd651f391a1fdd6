//! Names and prose from a manifest, made safe for Rust.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use crate::dtype::DType;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static struct super trait \
    true try type typeof unsafe unsized use virtual where while yield";

fn ident(name: &str) -> Ident {
    let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
    let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "V" };
    let suffix = if KEYWORDS.split(' ').any(|keyword| keyword == name) { "_" } else { "" };
    format_ident!("{prefix}{name}{suffix}")
}

pub(crate) fn snake(name: &str) -> Ident {
    ident(&name.replace("NaN", "Nan").to_snake_case())
}

/// As [`snake`], with an underscore added to the `reserved` names, which are space-separated.
pub(super) fn snake_except(name: &str, reserved: &str) -> Ident {
    let name = snake(name);
    if reserved.split(' ').any(|word| name == word) { format_ident!("{name}_") } else { name }
}

pub(crate) fn camel(name: &str) -> Ident {
    ident(&name.to_upper_camel_case())
}

/// A type's name, which keeps its spelling if it starts with a capital, and hides none that generated code uses.
pub(crate) fn type_name(name: &str) -> Ident {
    let name = if name.starts_with(char::is_uppercase) && !name.contains('_') { ident(name) } else { camel(name) };
    if is_used_type(&name) { format_ident!("{name}_") } else { name }
}

pub(super) fn is_used_type(name: &Ident) -> bool {
    ["Outputs", "Kernels", "Dtypes", "Option", "Vec", "Default"].iter().any(|used| name == used)
}

pub(super) fn index(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

pub(super) fn dtype(dtype: DType) -> TokenStream {
    let variant = format_ident!("{}", dtype.variant);
    quote!(rt::DType::#variant)
}

pub(crate) fn element(dtype: DType) -> TokenStream {
    let path = match dtype.rust {
        "f16" | "bf16" => "rt::",
        rust if rust.starts_with("Packed") => "rt::",
        _ if dtype.row.is_packed() => "rt::small::",
        _ => "",
    };
    format!("{path}{}", dtype.rust).parse().unwrap_or_default()
}

/// Prose as Markdown that says just that. Only code spans keep a meaning, so nothing becomes a link or a doctest.
pub(crate) fn markdown(text: &str) -> String {
    let paragraph = |text: &str| {
        let text = text
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        let has_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
        let digits = text.chars().take_while(char::is_ascii_digit).count();
        let mut in_code = false;
        let mut escaped = String::new();
        for (i, c) in text.chars().enumerate() {
            let is_bullet = if i == 0 { "-+=".contains(c) } else { i == digits && ".)".contains(c) };
            let is_markup = is_bullet || "\\`*_[]<>#~|&".contains(c);
            if c == '`' && has_spans {
                in_code = !in_code;
            } else if is_markup && !in_code {
                escaped.push('\\');
            }
            // rustc refuses direction overrides in comments.
            escaped.extend(Some(c).filter(|c| !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')));
        }
        escaped
    };
    text.split("\n\n").map(paragraph).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Any text as a code span.
pub(super) fn code(text: &str) -> String {
    markdown(&format!("`{}`", text.replace(['`', '\n'], " ")))
}

/// Markdown as doc comments.
pub(super) fn doc(markdown: &str) -> TokenStream {
    let lines = markdown.trim().lines().map(|line| if line.is_empty() { String::new() } else { format!(" {line}") });
    quote!(#(#[doc = #lines])*)
}
