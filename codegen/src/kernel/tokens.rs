//! WGSL as tokens, for the rewrites that work on its text.

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub(super) fn text_of<'a>(tokens: &[Token<'a>], at: usize) -> &'a str {
    tokens.get(at).map_or("", |token| token.text)
}

/// Whether a token is the name that a keyword declares.
pub(super) fn is_declared(tokens: &[Token<'_>], at: usize) -> bool {
    let before = |count: usize| text_of(tokens, at.wrapping_sub(count));
    match before(1) {
        "alias" | "const" | "fn" | "let" | "override" | "struct" | "var" => tokens[at].text != "<",
        // `var<space>` or `var<space, access>`.
        ">" => [4, 6].into_iter().any(|count| before(count) == "var" && before(count - 1) == "<"),
        _ => false,
    }
}

/// Words, and every other character alone, without spaces and comments.
pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c == '_' || c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_whitespace());
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let (len, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => (block_comment(rest.as_bytes()), false),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        tokens.extend(is_token.then(|| Token { text: &rest[..len], start }));
        start += len;
    }
    tokens
}

/// The length of the comment that `bytes` start with. Such comments nest.
fn block_comment(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < bytes.len() {
        (at, depth) = match bytes[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}
