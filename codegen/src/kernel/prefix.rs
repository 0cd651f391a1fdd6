//! Keeps a step's WGSL apart from the rest of a fused kernel, as all of it shares one namespace.

use std::collections::HashSet;

use super::tokens::{is_declared, text_of, tokens};

/// `text`, with `prefix` before each name that it declares at the top level, and before each of its params.
pub(super) fn prefixed(text: &str, prefix: &str) -> String {
    let tokens = tokens(text);
    let (mut depth, mut in_struct) = (0usize, false);
    let (mut names, mut members) = (HashSet::new(), HashSet::new());
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "{" => depth += 1,
            "}" => (depth, in_struct) = (depth.saturating_sub(1), false),
            "struct" => in_struct = true,
            _ if in_struct && text_of(&tokens, at + 1) == ":" => _ = members.insert(at),
            name if depth == 0 && is_declared(&tokens, at) => _ = names.insert(name),
            _ => {}
        }
    }
    let (mut out, mut done) = (String::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        let before = |count: usize| text_of(&tokens, at.wrapping_sub(count));
        let place = match before(1) {
            "." if before(2) == "params" => token.start,
            "." | "@" => continue,
            _ if names.contains(token.text) && !members.contains(&at) => token.start,
            _ if token.text.starts_with("params_") && text_of(&tokens, at + 1) == "(" => token.start + "params_".len(),
            _ => continue,
        };
        out.extend([&text[done..place], prefix]);
        done = place;
    }
    out + &text[done..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn members_and_outside_names_stay() {
        // `$` stands for the prefix.
        let text = "const $x = 1; struct $S { x: u32, y: $S } fn $f($x: $S) -> u32 { let z = $x.x + params.$x; \
            return params_$list(z) + opaque_zero() + $f($S()); } // f";
        assert_eq!(super::prefixed(&text.replace('$', ""), "step0_"), text.replace('$', "step0_"));
    }
}
