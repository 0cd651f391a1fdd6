//! JSON in which every key and value knows its place in its file.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::diagnostic::{Diagnostic, Result, Source, Span};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Json {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    List(Vec<Json>),
    Map(Vec<(Key, Json)>),
}

#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub text: String,
    pub span: Span,
    /// The object that the key was written in, which merging doesn't change.
    pub object: Span,
}

struct RawEntries;

impl<'de> Visitor<'de> for RawEntries {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

impl Json {
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        let raw = serde_json::from_str(&source.text).map_err(|error| {
            let before = source.text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let at = before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let hint = "JSON takes double quotes, and allows no comments and no trailing commas";
            source.span(at..at + 1).error(format!("this isn't JSON: {error}")).hint(hint)
        })?;
        Self::from_raw(source, raw, 0)
    }

    fn from_raw(source: &Arc<Source>, raw: &RawValue, depth: usize) -> Result<Self> {
        let text = raw.get();
        let start = text.as_ptr().addr() - source.text.as_ptr().addr();
        let span = source.span(start..start + text.len());
        if depth > MAX_DEPTH {
            return Err(source.span(start..start + 1).error(format!("the JSON is nested more than {MAX_DEPTH} deep")));
        }
        let invalid = |error: serde_json::Error| span.error(format!("this isn't JSON: {error}"));
        let child = |raw| Self::from_raw(source, raw, depth + 1);
        let kind = match text.as_bytes()[0] {
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool(text == "true"),
            b'"' => Kind::Str(serde_json::from_str(text).map_err(invalid)?),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
                Kind::List(items.into_iter().map(child).collect::<Result<_>>()?)
            }
            b'{' => {
                let mut seen = std::collections::HashSet::new();
                let entry = |(key, value)| {
                    let key = child(key)?;
                    let text = key.str()?.to_owned();
                    if !seen.insert(text.clone()) {
                        return Err(key.error(format!("`{text}` appears twice")).hint("remove one of the two"));
                    }
                    Ok((Key { text, span: key.span, object: span.clone() }, child(value)?))
                };
                let entries = serde_json::Deserializer::from_str(text).deserialize_map(RawEntries).map_err(invalid)?;
                Kind::Map(entries.into_iter().map(entry).collect::<Result<_>>()?)
            }
            _ => match text.parse() {
                Ok(int) => Kind::Int(int),
                Err(_) => Kind::Float(serde_json::from_str(text).map_err(invalid)?),
            },
        };
        Ok(Self { kind, span })
    }

    /// Another value at this one's place.
    pub fn with(&self, kind: Kind) -> Self {
        Self { kind, span: self.span.clone() }
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        // The first line is enough to point at an object.
        let text = &self.span.source.text[self.span.range.clone()];
        let start = self.span.range.start;
        self.span.source.span(start..start + text.find('\n').unwrap_or(text.len())).error(message)
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a bool",
            Kind::Int(_) | Kind::Float(_) => "a number",
            Kind::Str(_) => "a string",
            Kind::List(_) => "a list",
            Kind::Map(_) => "an object",
        };
        self.error(format!("expected {what}, found {found}")).hint(format!("write {what} here"))
    }

    pub fn str(&self) -> Result<&str> {
        if let Kind::Str(text) = &self.kind { Ok(text) } else { Err(self.expected("a string")) }
    }

    pub fn int(&self) -> Result<i64> {
        if let Kind::Int(int) = self.kind { Ok(int) } else { Err(self.expected("a whole number")) }
    }

    pub fn items(&self) -> Result<&[Json]> {
        if let Kind::List(items) = &self.kind { Ok(items) } else { Err(self.expected("a list")) }
    }

    pub fn entries(&self) -> Result<&[(Key, Json)]> {
        if let Kind::Map(entries) = &self.kind { Ok(entries) } else { Err(self.expected("an object")) }
    }

    pub fn one_or_many(&self) -> &[Json] {
        if let Kind::List(items) = &self.kind { items } else { std::slice::from_ref(self) }
    }

    /// The value of a string among `choices`.
    pub fn one_of<T: Clone>(&self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.str()?;
        let found = choices.iter().find(|(name, _)| *name == text).map(|(_, value)| value.clone());
        found.ok_or_else(|| self.error(format!("unknown {what} `{text}`")).suggest(text, choices.iter().map(|c| c.0)))
    }

    /// Checks that this is an object with no keys but the space-separated `known` ones.
    pub fn only_keys(&self, known: &str) -> Result<()> {
        let known = || known.split(' ').chain(["description", "provenance"]);
        match self.entries()?.iter().find(|(key, _)| !known().any(|name| name == key.text)) {
            Some((key, _)) => Err(key.span.error(format!("unknown key `{}`", key.text)).suggest(&key.text, known())),
            None => Ok(()),
        }
    }

    /// The value of a key. `null` counts as absent.
    pub fn get(&self, key: &str) -> Option<&Json> {
        let Kind::Map(entries) = &self.kind else { return None };
        entries.iter().find(|(own, value)| own.text == key && !matches!(value.kind, Kind::Null)).map(|entry| &entry.1)
    }

    pub fn require(&self, key: &str) -> Result<&Json> {
        self.entries()?;
        self.get(key).ok_or_else(|| self.error(format!("`{key}` is missing")).hint(format!("add \"{key}\" here")))
    }

    pub fn text(&self, key: &str) -> Result<Option<&str>> {
        self.get(key).map(Json::str).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        match self.get(key) {
            None => Ok(false),
            Some(Json { kind: Kind::Bool(value), .. }) => Ok(*value),
            Some(other) => Err(other.expected("true or false")),
        }
    }

    /// The items of a list that may be absent.
    pub fn list(&self, key: &str) -> Result<&[Json]> {
        self.get(key).map_or(Ok(&[]), Json::items)
    }

    /// The entries of an object that may be absent.
    pub fn map(&self, key: &str) -> Result<&[(Key, Json)]> {
        self.get(key).map_or(Ok(&[]), Json::entries)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        let Kind::Map(entries) = &mut self.kind else { return None };
        entries.iter_mut().find(|(own, _)| own.text == key).map(|(_, value)| value)
    }

    pub fn take(&mut self, key: &str) -> Option<Json> {
        let Kind::Map(entries) = &mut self.kind else { return None };
        Some(entries.remove(entries.iter().position(|(own, _)| own.text == key)?).1)
    }

    /// Lays `{key: value}` over this object.
    pub fn set(&mut self, key: &str, value: Json) {
        let key = Key { text: key.to_owned(), span: value.span.clone(), object: self.span.clone() };
        super::overlay(self, self.with(Kind::Map(vec![(key, value)])));
    }

    /// The items of a list or the values of an object.
    pub fn children_mut(&mut self) -> Vec<&mut Json> {
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().collect(),
            Kind::Map(entries) => entries.iter_mut().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }
}
