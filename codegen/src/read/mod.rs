//! Stage 1: a manifest of either dialect, with its skeletons, as one JSON tree in dialect 2.x.

mod dialect;
mod families;
pub(crate) mod json;
pub(crate) mod syntax;

use std::path::{Path, PathBuf};

use crate::diagnostic::{Result, Source};
use json::{Json, Kind};

const MAX_SKELETON_DEPTH: usize = 8;
const MAX_SKELETONS: usize = 64;

/// The folders in which an op's templates and skeletons are looked up, in order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct SearchPath(pub Vec<PathBuf>);

impl SearchPath {
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.0.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    /// opkiln's own templates alone, which are searched last.
    pub fn shared(&self) -> Self {
        Self(self.0.last().cloned().into_iter().collect())
    }

    /// Its folders, less those that hold nothing but JSON.
    pub fn with_templates(&self) -> Vec<&PathBuf> {
        let is_json = |entry: std::fs::DirEntry| entry.path().extension().is_some_and(|own| own == "json");
        let is_bare = |folder: &Path| folder.read_dir().is_ok_and(|mut all| all.all(|own| own.is_ok_and(is_json)));
        self.0.iter().filter(|folder| !is_bare(folder)).collect()
    }

    /// The file that a manifest's string names.
    pub fn require(&self, name: &Json, what: &str) -> Result<PathBuf> {
        let text = name.str()?;
        self.find(text).ok_or_else(|| {
            let folders: Vec<_> = self.0.iter().map(|folder| folder.display().to_string()).collect();
            name.error(format!("there is no {what} `{text}`")).hint(format!("put it in one of: {}", folders.join(", ")))
        })
    }
}

pub(crate) fn manifest(path: &Path, search: &SearchPath) -> Result<Json> {
    extended(path, search, 0, &mut 0)
}

fn extended(path: &Path, search: &SearchPath, depth: usize, count: &mut usize) -> Result<Json> {
    let mut own = Json::parse(&Source::read(path)?)?;
    own.entries()?;
    families::expand(&mut own)?;
    dialect::upgrade(&mut own)?;
    let Some(extends) = own.take("extends") else { return Ok(own) };
    let mut merged = own.with(Kind::Map(Vec::new()));
    for name in extends.one_or_many() {
        *count += 1;
        if depth == MAX_SKELETON_DEPTH || *count > MAX_SKELETONS {
            let limits = format!("more than {MAX_SKELETON_DEPTH} deep, or more than {MAX_SKELETONS} in all");
            return Err(name.error(format!("skeletons extend each other {limits}")).hint("does one extend itself?"));
        }
        overlay(&mut merged, extended(&search.require(name, "skeleton")?, search, depth + 1, count)?);
    }
    overlay(&mut merged, own);
    Ok(merged)
}

/// Lays `top` over `base`, by the rules for skeletons.
pub(crate) fn overlay(base: &mut Json, top: Json) {
    base.span = top.span;
    let (entries, additions) = match (&mut base.kind, top.kind) {
        (Kind::Map(entries), Kind::Map(additions)) => (entries, additions),
        (kind, replacement) => return *kind = replacement,
    };
    for (key, value) in additions {
        let Some(position) = entries.iter().position(|(own, _)| own.text == key.text) else {
            if !matches!(value.kind, Kind::Null) {
                entries.push((key, value));
            }
            continue;
        };
        let old = &mut entries[position].1;
        match (key.text.as_str(), &mut old.kind, &value.kind) {
            (_, _, Kind::Null) => {
                entries.remove(position);
                continue;
            }
            ("when", ..) => old.kind = Kind::List([old.one_or_many(), value.one_or_many()].concat()),
            ("variants" | "passes", Kind::List(items), Kind::List(additions)) => merge_by_id(items, additions),
            _ => overlay(old, value),
        }
        entries[position].0 = key;
    }
}

fn merge_by_id(items: &mut Vec<Json>, additions: &[Json]) {
    let id = |item: &Json| Some(item.get("id").or(item.get("use"))?.str().ok()?.to_owned());
    let inherited = items.len();
    for addition in additions {
        match items[..inherited].iter_mut().find(|item| id(item).is_some() && id(item) == id(addition)) {
            Some(item) => overlay(item, addition.clone()),
            None => items.push(addition.clone()),
        }
    }
}
