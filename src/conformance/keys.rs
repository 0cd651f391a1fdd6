//! The keys of a case file, and what becomes of any other.
//!
//! A key that is ignored can make a wrong case pass. So one that looks like a slip is refused, and the rest are noted.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use serde_json::{Map, Value as Json};

/// A failure, which each caller prefixes with where it is.
pub(super) type Parsed<T> = Result<T, String>;

const MAX_QUOTE: usize = 120;
const MAX_WARNINGS: usize = 20;

/// A kind of object, and its keys.
#[derive(Clone, Copy)]
pub(super) struct Level(pub &'static str, pub &'static [&'static str]);

pub(super) const FILE: Level = Level("the file", &["op", "cases", "fixtureArrays", "tunableSpace"]);
pub(super) const CASE: Level = Level(
    "a case",
    &["name", "attrs", "inputs", "outputs", "tolerance", "relTolerance", "skipGpu", "bench", "vars", "preset"],
);
pub(super) const INPUT: Level =
    Level("an input", &["dtype", "shape", "data", "dist", "seed", "low", "high", "mean", "scale"]);
pub(super) const OUTPUT: Level =
    Level("an output", &["dtype", "shape", "data", "tolerance", "relTolerance", "allowNaN", "dist"]);
pub(super) const ATTRIBUTE: Level = Level("an attribute's tensor", &["dtype", "shape", "data"]);
pub(super) const LISTED: Level = Level("data of the kind values or cycle", &["kind", "values"]);
pub(super) const CONSTANT: Level = Level("data of the kind constant", &["kind", "value"]);
pub(super) const LINSPACE: Level = Level("data of the kind linspace", &["kind", "start", "end"]);
pub(super) const WAVES: Level = Level("data of the kind fillFloat32", &["kind", "sinStep", "cosStep", "scale"]);
pub(super) const BARE: Level = Level("data of the kind negativeInfinity", &["kind"]);
pub(super) const SKIP: Level = Level("skipGpu", &["category", "reason"]);
const LEVELS: [Level; 9] = [FILE, CASE, INPUT, OUTPUT, LISTED, CONSTANT, LINSPACE, WAVES, BARE];

/// Allowed on any object.
const NOTES: [&str; 3] = ["description", "provenance", "$schema"];
/// Keys that change no outcome, so it does no harm when one is out of place.
const LABELS: [&str; 3] = ["name", "preset", "vars"];
/// What other formats call our keys.
const SYNONYMS: [(&str, &str); 11] = [
    ("attributes", "attrs"),
    ("attribute", "attrs"),
    ("attribs", "attrs"),
    ("atol", "tolerance"),
    ("tol", "tolerance"),
    ("abstolerance", "tolerance"),
    ("rtol", "relTolerance"),
    ("relativetolerance", "relTolerance"),
    ("dims", "shape"),
    ("expected", "data"),
    ("distribution", "dist"),
];

/// At most `limit` bytes of something, without writing the rest out.
pub(super) fn clip(value: impl fmt::Display, limit: usize) -> String {
    struct Bounded(String, usize);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let end = text.floor_char_boundary(self.1 - self.0.len());
            self.0 += &text[..end];
            if end < text.len() { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut out = Bounded(String::new(), limit);
    if write!(out, "{value}").is_ok() { out.0 } else { out.0 + "…" }
}

/// A part of a file, for a message.
pub(super) fn brief(value: impl fmt::Display) -> String {
    clip(value, MAX_QUOTE)
}

pub(super) fn within<T>(place: impl fmt::Display, parsed: Parsed<T>) -> Parsed<T> {
    parsed.map_err(|why| format!("{}: {why}", brief(place)))
}

pub(super) fn expected(what: &str, found: &Json) -> String {
    format!("expected {what}, found {}", brief(found))
}

/// The value of a key, through `convert`, which takes `what`. `null` counts as absent.
pub(super) fn typed<'a, T>(
    object: &'a Json,
    key: &str,
    what: &str,
    convert: impl FnOnce(&'a Json) -> Option<T>,
) -> Parsed<Option<T>> {
    let json = Some(&object[key]).filter(|json| !json.is_null());
    json.map(|json| within(key, convert(json).ok_or_else(|| expected(what, json)))).transpose()
}

/// A name without its case and its separators.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase()).collect()
}

fn is_near(key: &str, known: &str) -> bool {
    let (key, own) = (folded(key), folded(known));
    let slips = [4, 8].iter().filter(|length| own.len() >= **length).count();
    SYNONYMS.contains(&(&key, known))
        || key.strip_suffix('s') == Some(&own)
        || (key.len().abs_diff(own.len()) <= slips && strsim::osa_distance(&key, &own) <= slips)
}

/// The keys of one file that were ignored.
#[derive(Default)]
pub(super) struct Unknown(BTreeSet<(&'static str, String)>);

impl Unknown {
    /// Checks that `json` is an object with no slip among its keys, and gives those that mean nothing.
    pub fn check<'a>(&mut self, json: &'a Json, Level(level, known): Level) -> Parsed<Vec<&'a str>> {
        let object: &Map<_, _> = json.as_object().ok_or_else(|| expected("an object", json))?;
        let strays = object.keys().map(String::as_str).filter(|key| !known.contains(key) && !NOTES.contains(key));
        let strays: Vec<_> = strays.collect();
        for key in &strays {
            let is_at =
                |other: &&Level| other.1.iter().any(|own| folded(own) == folded(key) || SYNONYMS.contains(&(key, own)));
            if let Some(meant) = known.iter().find(|known| is_near(key, known)) {
                return Err(format!("{level} has no key \"{}\": did you mean \"{meant}\"?", brief(key)));
            }
            if let Some(Level(home, _)) = LEVELS.iter().find(is_at).filter(|_| !LABELS.contains(key)) {
                return Err(format!("\"{}\" is misplaced: it belongs in {home}, not in {level}", brief(key)));
            }
            if self.0.len() < MAX_WARNINGS {
                self.0.insert((level, brief(key)));
            }
        }
        Ok(strays)
    }

    pub fn warnings(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(level, key)| format!("the key \"{key}\" of {level} is unknown, and ignored"))
    }
}
