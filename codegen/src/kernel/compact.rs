//! WGSL without its comments and needless spaces, which are over a quarter of a model's kernels.

use super::tokens::{Token, tokens};

/// The same tokens, with one line for each top-level declaration.
pub(crate) fn compact(text: &str) -> String {
    let (tokens, mut compacted, mut depth) = (tokens(text), String::with_capacity(text.len()), 0);
    for (at, token) in tokens.iter().enumerate() {
        compacted += token.text;
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        if depth == 0 && matches!(token.text, "}" | ";") {
            compacted.push('\n');
        } else if tokens.get(at + 1).is_some_and(|next| next.start > token.end() && would_join(token, next)) {
            compacted.push(' ');
        }
    }
    compacted
}

fn would_join(first: &Token<'_>, second: &Token<'_>) -> bool {
    let is_operator = |token: &Token<'_>| "+-*/%&|^<>=!".contains(token.text);
    if first.is_word { second.is_word } else { is_operator(first) && is_operator(second) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_that_would_join_stay_apart() {
        let text = "const A : vec2<u32> = vec2( 1u );\nfn f(p: ptr<function, f32>) -> f32 {\n    \
                    if a >= b && c { a <<= 1; }\n    return 1.5e-3 - -x / *p;\n}\n";
        let expected = "const A:vec2<u32> =vec2(1u);\n\
                        fn f(p:ptr<function,f32>)->f32{if a>=b&&c{a<<=1;}return 1.5e-3- -x/ *p;}\n";
        assert_eq!(compact(text), expected);
    }

    #[test]
    fn a_comment_ends_where_wgsl_ends_it() {
        assert_eq!(compact("let/* a /* b */ // */x // }\n= 1 -/**/-y;"), "let x=1- -y;\n");
        for end in ['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}'] {
            assert_eq!(compact(&format!("// é{end}const é\u{200e}= 1;")), "const é=1;\n");
        }
    }
}
