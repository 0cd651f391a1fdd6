//! Source files, places in them, and the messages that point there.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use codespan_reporting::diagnostic::{Diagnostic as Report, Label};
use codespan_reporting::files::{self, Files, SimpleFile};
use codespan_reporting::term;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The most bytes of a line of a file that a message quotes.
const MAX_QUOTE: usize = 200;
/// The most bytes of a line of the message itself, which may hold names and values from a file.
const MAX_LINE: usize = 800;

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

#[derive(Clone, Debug, PartialEq)]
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

    /// The text that it points at.
    pub fn place(&self) -> Option<&str> {
        self.span.as_ref().and_then(|span| span.source.text.get(span.range.clone()))
    }

    /// Whether the message or a note holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.notes.iter().chain([&self.message]).any(|own| own.contains(text))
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
        let excerpt = self.span.as_ref().map_or_else(Excerpt::default, Excerpt::of);
        let file = Quoted(SimpleFile::new(excerpt.name, &excerpt.text), &excerpt);
        let report = Report::error()
            .with_message(bounded(&self.message))
            .with_labels_iter(self.span.iter().map(|_| Label::primary((), excerpt.range.clone())))
            .with_notes_iter(self.notes.iter().map(|note| bounded(note)));
        let config = term::Config { chars: term::Chars::ascii(), ..Default::default() };
        term::emit_into_string(&config, &file, &report).unwrap_or_else(|_| format!("error: {}\n", report.message))
    }
}

/// `text` without the middle of any line that is too long.
fn bounded(text: &str) -> String {
    let line = |line: &str| match line.len() {
        ..=MAX_LINE => line.to_owned(),
        len => {
            let (head, tail) = (line.floor_char_boundary(MAX_LINE / 2), line.ceil_char_boundary(len - MAX_LINE / 2));
            format!("{}…{}", &line[..head], &line[tail..])
        }
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The lines that a range lies on or, if one is too long, the part around its start.
#[derive(Default)]
pub(crate) struct Excerpt<'a> {
    name: &'a str,
    pub text: String,
    /// In `text`.
    pub range: Range<usize>,
    /// How many lines, and how many characters of the first, are left out before it.
    pub lines: usize,
    columns: usize,
}

impl<'a> Excerpt<'a> {
    fn of(span: &'a Span) -> Self {
        Self { name: &span.source.name, ..Self::new(&span.source.text, span.range.clone()) }
    }

    pub fn new(text: &str, range: Range<usize>) -> Self {
        let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |at| from + at);
        let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
        let (lines, whole) = (text[..start].matches('\n').count(), &text[start..line_end(range.end)]);
        if whole.lines().all(|line| line.len() <= MAX_QUOTE) {
            return Self {
                text: whole.into(),
                range: range.start - start..range.end - start,
                lines,
                ..Self::default()
            };
        }
        let end = line_end(range.start);
        let from = text.ceil_char_boundary(range.start.saturating_sub(MAX_QUOTE / 3)).max(start);
        let to = text.floor_char_boundary(from + MAX_QUOTE).min(end);
        let [head, tail] = [from > start, to < end].map(|is_cut| if is_cut { "…" } else { "" });
        let place = |at: usize| head.len() + at.min(to) - from;
        Self {
            text: format!("{head}{}{tail}", &text[from..to]),
            range: place(range.start)..place(range.end),
            lines,
            // The mark takes the place of one.
            columns: text[start..from].chars().count().saturating_sub(1),
            name: "",
        }
    }
}

/// An excerpt as a file whose lines and columns are numbered as in the whole.
struct Quoted<'a>(SimpleFile<&'a str, &'a String>, &'a Excerpt<'a>);

type Found<T> = std::result::Result<T, files::Error>;

impl<'a> Files<'a> for Quoted<'a> {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Found<&'a str> {
        Ok(self.1.name)
    }

    fn source(&'a self, (): ()) -> Found<&'a str> {
        Ok(&self.1.text)
    }

    fn line_index(&'a self, (): (), byte: usize) -> Found<usize> {
        self.0.line_index((), byte)
    }

    fn line_range(&'a self, (): (), line: usize) -> Found<Range<usize>> {
        self.0.line_range((), line)
    }

    fn line_number(&'a self, (): (), line: usize) -> Found<usize> {
        Ok(self.1.lines + line + 1)
    }

    fn column_number(&'a self, (): (), line: usize, byte: usize) -> Found<usize> {
        Ok(self.1.columns + self.0.column_number((), line, byte)?)
    }
}

/// Everything that is wrong with a set of ops. `Debug` prints it as `Display` does, for `fn main`.
pub struct Error {
    messages: Vec<String>,
}

impl Error {
    pub(crate) fn new(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        // A fault in a skeleton comes up once for each op that extends it.
        let mut seen = std::collections::HashSet::new();
        let messages = diagnostics.into_iter().map(|diagnostic| diagnostic.render());
        Self { messages: messages.filter(|message| seen.insert(message.clone())).collect() }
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
