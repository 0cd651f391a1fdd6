//! Writes each `alias` out where it is used.
//!
//! To naga, an alias is a second type with the same layout. Its HLSL then defines a helper for each of the two under
//! one name, and DirectX 12's compilers refuse the kernel.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::tokens::{Token, is_declared, text_of, tokens};

/// Bounds what aliases of aliases can multiply to.
const MAX_TYPE_TOKENS: usize = 1024;
const MAX_DEPTH: usize = 32;

/// The text without its aliases. `None` if it has none, or if one is malformed, for naga to complain of.
pub(super) fn inline(text: &str) -> Option<String> {
    if !text.contains("alias") {
        return None;
    }
    let source = Source::new(text)?;
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    // An alias stays where a local hides a name in its type.
    let mut kept = HashSet::new();
    let mut scopes = Scopes::default();
    let mut at = 0;
    while let Some(token) = source.tokens.get(at) {
        if token.text == "alias"
            && let Some(alias) = source.aliases.get(source.text_of(at + 1)).filter(|alias| alias.start == at + 3)
        {
            at = alias.end + 1;
            continue;
        }
        scopes.step(&source.tokens, at);
        if token.is_word && source.is_use(at) && !scopes.hides(token.text) {
            let (written, names) = source.expand(token.text)?;
            if names.iter().any(|name| scopes.hides(name)) {
                kept.insert(token.text);
            } else {
                edits.push((token.start..token.end(), written));
            }
        }
        at += 1;
    }
    for (name, alias) in &source.aliases {
        let (written, _) = source.expand(name)?;
        let (start, end) = (source.tokens[alias.start - 3].start, source.tokens[alias.end].end());
        edits.push(match kept.contains(name) {
            true => (start..end, format!("alias {name} = {written};")),
            false => (start..end + usize::from(text[end..].starts_with('\n')), String::new()),
        });
    }
    edits.sort_by_key(|(range, _)| range.start);
    let (mut inlined, mut done) = (String::with_capacity(text.len()), 0);
    for (range, written) in edits {
        inlined.extend([text.get(done..range.start)?, &written]);
        done = range.end;
    }
    Some(inlined + &text[done..])
}

struct Source<'a> {
    tokens: Vec<Token<'a>>,
    /// The tokens of each one's type.
    aliases: BTreeMap<&'a str, Range<usize>>,
}

impl<'a> Source<'a> {
    fn new(text: &'a str) -> Option<Self> {
        let mut source = Self { tokens: tokens(text), aliases: BTreeMap::new() };
        let (mut depth, mut globals) = (0usize, HashSet::new());
        for (at, token) in source.tokens.iter().enumerate() {
            match token.text.as_bytes()[0] {
                b'{' => depth += 1,
                b'}' => depth = depth.checked_sub(1)?,
                _ if depth == 0 && token.text == "alias" && source.text_of(at + 2) == "=" => {
                    let end = at + source.tokens[at..].iter().position(|token| token.text == ";")?;
                    source.aliases.insert(source.text_of(at + 1), at + 3..end);
                }
                _ => {}
            }
            if depth == 0 && is_declared(&source.tokens, at) && !globals.insert(token.text) {
                return None;
            }
        }
        (!source.aliases.is_empty()).then_some(source)
    }

    fn text_of(&self, at: usize) -> &'a str {
        text_of(&self.tokens, at)
    }

    /// Whether a token is an alias's name, and not a member, an attribute, a builtin or what is being declared.
    fn is_use(&self, at: usize) -> bool {
        let before = |count: usize| self.text_of(at.wrapping_sub(count));
        self.aliases.contains_key(self.text_of(at))
            && !matches!(before(1), "." | "@")
            && [before(3), before(2), before(1)] != ["@", "builtin", "("]
            && self.text_of(at + 1) != ":"
            && !is_declared(&self.tokens, at)
    }

    /// An alias's type with no alias in it, and that type's tokens.
    fn expand(&self, name: &str) -> Option<(String, Vec<&'a str>)> {
        let mut expansion = Default::default();
        self.append(name, 0, &mut expansion).map(|()| expansion)
    }

    fn append(&self, name: &str, depth: usize, to: &mut (String, Vec<&'a str>)) -> Option<()> {
        let range = self.aliases.get(name).filter(|range| depth < MAX_DEPTH && !range.is_empty())?.clone();
        for at in range.clone() {
            let token = self.tokens[at];
            if at > range.start && self.tokens[at - 1].end() < token.start {
                to.0.push(' ');
            }
            if self.is_use(at) {
                self.append(token.text, depth + 1, to)?;
            } else {
                to.0 += token.text;
                to.1.push(token.text);
            }
        }
        (to.1.len() <= MAX_TYPE_TOKENS).then_some(())
    }
}

/// The parameters and locals that are in scope at a token.
#[derive(Default)]
struct Scopes<'a> {
    braces: usize,
    parentheses: usize,
    /// Each with the depth of the block that it ends with.
    names: Vec<(&'a str, usize)>,
    /// Those whose declaration hasn't ended, which still sees the outer meaning.
    coming: Vec<(&'a str, usize)>,
}

impl<'a> Scopes<'a> {
    fn step(&mut self, tokens: &[Token<'a>], at: usize) {
        let Token { text: name, is_word, .. } = tokens[at];
        match name.as_bytes()[0] {
            b'(' => self.parentheses += 1,
            b')' => self.parentheses = self.parentheses.saturating_sub(1),
            b';' => self.names.append(&mut self.coming),
            b'{' => {
                self.braces += 1;
                self.names.append(&mut self.coming);
            }
            b'}' => {
                self.braces = self.braces.saturating_sub(1);
                self.names.retain(|(_, depth)| *depth <= self.braces);
            }
            _ if !is_word => {}
            // What parentheses declare, a parameter or a `for`'s variable, belongs to the block after them.
            _ if self.braces == 0 && self.parentheses > 0 && text_of(tokens, at + 1) == ":" => {
                self.coming.push((name, 1));
            }
            _ if self.braces > 0 && is_declared(tokens, at) => {
                self.coming.push((name, self.braces + usize::from(self.parentheses > 0)));
            }
            _ => {}
        }
    }

    fn hides(&self, name: &str) -> bool {
        self.names.iter().any(|(own, _)| *own == name)
    }
}

#[cfg(test)]
mod tests {
    use super::inline;

    #[test]
    fn uses_become_the_type_in_any_order() {
        let text =
            "fn f(x: Pair) -> T { return T(x[0]); } // T\nalias Pair = array<T, /* a /* b */ */ 2>;\nalias T = f32;\n";
        assert_eq!(inline(text).unwrap(), "fn f(x: array<f32, 2>) -> f32 { return f32(x[0]); } // T\n");
    }

    #[test]
    fn other_things_of_the_same_name_stay() {
        // `$` stands for a use of the alias.
        for body in [
            "struct S { @size(16) size: $ } fn f(s: S) -> $ { return s.size; }",
            "fn f(size: $, other: $) -> $ { return size; } fn g() -> $ { return $(); }",
            "fn f() { { let size = $(1); _ = size; } var x: $; }",
            "fn f() { { var<function> size: $ = $(); size++; } { const size = 1; _ = size; } _ = $(); }",
            "fn f() { for (var size = $(); size < 2; size++) { if true { } _ = size; } _ = $(); }",
            "fn f(@builtin(size) x: $) { _ = x > $(); }",
        ] {
            let text = format!("alias size = u32;\n{}", body.replace('$', "size"));
            assert_eq!(inline(&text).unwrap(), body.replace('$', "u32"));
        }
    }

    #[test]
    fn an_alias_stays_where_a_local_would_change_its_type() {
        let text = "alias T = f32; alias Row = array<T, N>; fn f() { var a: Row; const N = 3; var b: Row; }";
        let inlined = " alias Row = array<f32, N>; fn f() { var a: array<f32, N>; const N = 3; var b: Row; }";
        assert_eq!(inline(text).unwrap(), inlined);
    }

    #[test]
    fn malformed_aliases_are_left_for_naga() {
        let doubling: String = (1..30).map(|n| format!("alias T{n} = a<T{0}, T{0}>;", n - 1)).collect();
        for text in ["alias A = B; alias B = A;", "alias A = f32; fn A() {}", "alias A = ;", "alias A = f32", &doubling]
        {
            assert_eq!(inline(text), None, "{text}");
        }
    }
}
