//! Source files, places in them, and the messages that point there.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use codespan_reporting::diagnostic::{Diagnostic as Report, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// Reads a file. A byte-order mark and CRLF line ends make no difference to the text.
    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let name = path.display().to_string();
        let unreadable = |error| Diagnostic::new(format!("can't read {name}: {error}"));
        let size = path.metadata().map_err(unreadable)?.len();
        if size > MAX_FILE_BYTES {
            return Err(Diagnostic::new(format!("{name} has {size} bytes, and the limit is {MAX_FILE_BYTES}")));
        }
        let text = String::from_utf8(std::fs::read(path).map_err(unreadable)?).map_err(|error| {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
            Diagnostic::new(format!("{name} isn't UTF-8, at line {line}")).hint("save it as UTF-8")
        })?;
        Ok(Arc::new(Self { name, text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }))
    }

    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        Span { source: self.clone(), range: start..self.text.ceil_char_boundary(range.end).max(start) }
    }
}

#[derive(Clone)]
pub(crate) struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Span {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span: Some(self.clone()), ..Diagnostic::new(message) }
    }

    /// The span of `range` in the text that this JSON string decodes to.
    pub fn within_string(&self, range: Range<usize>) -> Span {
        let raw = &self.source.text[self.range.clone()];
        let locate = |offset: usize| {
            let (mut at, mut decoded) = (1, 0);
            while decoded < offset && at < raw.len() {
                let (width, bytes) = match raw.as_bytes()[at..] {
                    [b'\\', b'u', ..] => {
                        let unit = raw.get(at + 2..at + 6).and_then(|hex| u32::from_str_radix(hex, 16).ok());
                        // Each half of a surrogate pair stands for two of its four bytes.
                        (6, unit.and_then(char::from_u32).map_or(2, char::len_utf8))
                    }
                    [b'\\', ..] => (2, 1),
                    _ => (1, 1),
                };
                at += width;
                decoded += bytes;
            }
            self.range.start + at
        };
        self.source.span(locate(range.start)..locate(range.end))
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.range == other.range
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:?}", self.source.name, self.range)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Diagnostic {
    message: String,
    span: Option<Span>,
    notes: Vec<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, notes: Vec::new() }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn hint(self, hint: impl fmt::Display) -> Self {
        self.note(format!("hint: {hint}"))
    }

    /// Hints at the candidate that `name` is a misspelling of, or else lists them.
    pub fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        let candidates: Vec<String> = candidates.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let distance = |other: &&String| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
        match candidates.iter().min_by_key(distance) {
            Some(best) if distance(&best) <= name.len().div_ceil(4) => self.hint(format!("did you mean `{best}`?")),
            Some(_) => self.hint(format!("expected one of: {}", candidates.join(", "))),
            None => self.hint("there are none here"),
        }
    }

    fn render(&self) -> String {
        let source = self.span.as_ref().map(|span| &span.source);
        let file = source.map_or(SimpleFile::new("", ""), |source| SimpleFile::new(&source.name, &source.text));
        let report = Report::error()
            .with_message(&self.message)
            .with_labels_iter(self.span.iter().map(|span| Label::primary((), span.range.clone())))
            .with_notes(self.notes.clone());
        let config = term::Config { chars: term::Chars::ascii(), ..Default::default() };
        term::emit_into_string(&config, &file, &report).unwrap_or_else(|_| format!("error: {}\n", self.message))
    }
}

/// Everything that is wrong with a set of ops. `Debug` prints it as `Display` does, for `fn main`.
pub struct Error {
    messages: Vec<String>,
}

impl Error {
    pub(crate) fn new(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        let mut messages = Vec::new();
        // A fault in a skeleton comes up once for each op that extends it.
        for message in diagnostics.into_iter().map(|diagnostic| diagnostic.render()) {
            if !messages.contains(&message) {
                messages.push(message);
            }
        }
        Self { messages }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new([diagnostic])
    }
}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.messages.iter().try_for_each(|message| writeln!(f, "{}\n", message.trim_end()))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the ops can't be built\n\n{self}")
    }
}

impl std::error::Error for Error {}

/// All of the results, or all of the errors.
pub(crate) fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> std::result::Result<Vec<T>, Vec<Diagnostic>> {
    let mut errors = Vec::new();
    let values = results.into_iter().filter_map(|result| result.map_err(|error| errors.push(error)).ok()).collect();
    if errors.is_empty() { Ok(values) } else { Err(errors) }
}
