//! WGSL as tokens, for the rewrites that work on its text.

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    pub is_word: bool,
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
    match before(1).as_bytes() {
        b"alias" | b"const" | b"fn" | b"let" | b"override" | b"struct" | b"var" => tokens[at].text != "<",
        // `var<space>` or `var<space, access>`.
        b">" => [4, 6].into_iter().any(|count| before(count) == "var" && before(count - 1) == "<"),
        _ => false,
    }
}

/// Words, and every other character alone, without spaces and comments.
///
/// It goes by bytes, since build scripts aren't optimised and every kernel passes through here.
pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let bytes = text.as_bytes();
    // The length of the character at a place, if it can be part of a word.
    let letter = |at: usize| match bytes[at] {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => 1,
        0x80.. => text[at..].chars().next().filter(|c| !is_blank(*c)).map_or(0, char::len_utf8),
        _ => 0,
    };
    let (mut tokens, mut at) = (Vec::new(), 0);
    while at < bytes.len() {
        let start = at;
        match bytes[at] {
            b' ' | b'\t'..=b'\r' => at += 1,
            b'/' if let Some(length) = comment(&bytes[at..]) => at += length,
            0x80.. if letter(at) == 0 => at = text.ceil_char_boundary(at + 1),
            _ => {
                while at < bytes.len()
                    && let length @ 1.. = letter(at)
                {
                    at += length;
                }
                let is_word = at > start;
                at += usize::from(!is_word);
                tokens.push(Token { text: &text[start..at], start, is_word });
            }
        }
    }
    tokens
}

/// WGSL counts the two marks of direction as blank.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200e}' | '\u{200f}')
}

/// The length of the comment that `bytes` start with, if they do.
pub(super) fn comment(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'/', b'/', ..] => Some(line(bytes)),
        [b'/', b'*', ..] => Some(block_comment(bytes)),
        _ => None,
    }
}

/// The length of the first line. Beyond ASCII, WGSL's lines end at U+0085, U+2028 and U+2029.
fn line(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    loop {
        match rest {
            [] | [b'\n'..=b'\r', ..] | [0xc2, 0x85, ..] | [0xe2, 0x80, 0xa8 | 0xa9, ..] => {
                return bytes.len() - rest.len();
            }
            [_, after @ ..] => rest = after,
        }
    }
}

/// Such comments nest.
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
