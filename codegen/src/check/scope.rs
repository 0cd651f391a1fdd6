//! Names, and what they stand for.
//!
//! A definition is checked when it is first used, so `derive` entries and output shapes can refer to each
//! other, and a cycle shows as a definition that is met while it is being checked.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::lower::Lowering;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{Expr, Level, Op, Type};
use crate::read::json::{Json, Key};

const MAX_CHAIN: usize = 128;
/// Of one `derive`. Each costs a search of the file and of the names.
const MAX_ERRORS: usize = 20;

/// A step is checked only where it is read, and templates don't see it. So a skeleton can gain one without breaking an
/// op that replaces the entry which reads it.
fn is_step(name: &str) -> bool {
    name.starts_with('_')
}

enum Definition<'a> {
    Done(Expr),
    Derive(&'a Key, &'a Json),
    /// The shape of the named output.
    Shape(&'a str, &'a Json),
    /// The length of the list at another path.
    Rank(String),
}

pub(super) struct Scope<'a> {
    parent: Option<&'a Scope<'a>>,
    level: Level,
    /// By dotted path, such as `shapes.x`.
    definitions: BTreeMap<String, Definition<'a>>,
    checked: RefCell<BTreeMap<String, Result<Expr>>>,
    /// The paths that are being checked, outermost first.
    chain: RefCell<Vec<String>>,
}

impl<'a> Scope<'a> {
    pub fn root() -> Self {
        let (definitions, checked, chain) = Default::default();
        Self { parent: None, level: Level::Op, definitions, checked, chain }
    }

    pub fn child(&'a self, level: Level) -> Self {
        Self { parent: Some(self), level, ..Self::root() }
    }

    /// Defines `path`, unless it is taken.
    pub fn define(&mut self, path: String, value: Expr) {
        self.definitions.entry(path).or_insert(Definition::Done(value));
    }

    pub fn define_shape(&mut self, alias: &str, output: &'a str, shape: &'a Json) {
        let path = format!("shapes.{alias}");
        self.definitions.entry(format!("ranks.{alias}")).or_insert(Definition::Rank(path.clone()));
        self.definitions.entry(path).or_insert(Definition::Shape(output, shape));
    }

    /// Defines a tunable: as its `default`, or else as an expression of the device's profile.
    pub fn define_tunable(&mut self, key: &'a Key, tunable: &'a Json) -> Result<()> {
        tunable.only_keys("default fromDevice")?;
        let path = format!("tunables.{}", key.text);
        let definition = match (tunable.get("default"), tunable.get("fromDevice")) {
            (Some(value), _) => Definition::Done(super::lower::data(value)?),
            (None, Some(value)) => Definition::Derive(key, value),
            (None, None) => Definition::Done(Expr::missing(format!("`{path}` is unset"))),
        };
        self.definitions.insert(path, definition);
        Ok(())
    }

    /// Defines and checks the `derive` entries of `owner`.
    pub fn derive(&mut self, owner: &'a Json) -> std::result::Result<(), Vec<Diagnostic>> {
        let entries = || owner.map("derive").map(|entries| entries.iter());
        for (key, value) in entries()? {
            super::identifier(key.text.strip_prefix('_').unwrap_or(&key.text), &key.span)?;
            self.definitions.insert(key.text.clone(), Definition::Derive(key, value));
        }
        let mut errors = Vec::new();
        for (key, _) in entries()?.filter(|(key, _)| !is_step(&key.text)) {
            match self.resolve(&key.text, &key.span) {
                Err(_) if errors.len() == MAX_ERRORS => break,
                // An entry fails with the error of the one that it reads.
                Err(error) if !errors.contains(&error) => errors.push(error),
                _ => {}
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    pub fn lowering(&self) -> Lowering<'_> {
        Lowering { scope: self, defining: None }
    }

    /// Checks a value of the manifest, as a `ty`.
    pub fn typed(&self, json: &Json, ty: &Type) -> Result<Expr> {
        super::types::coerce(self.lowering().json(json)?, ty, &json.span)
    }

    /// The guards under `key`: one, a list, or none.
    pub fn guards(&self, owner: &Json, key: &str) -> Result<Vec<Expr>> {
        owner.get(key).into_iter().flat_map(Json::one_or_many).map(|guard| self.typed(guard, &Type::Bool)).collect()
    }

    /// What `path` stands for at `span`, inside the `derive` entry `defining`, if in one.
    pub fn lookup(&self, path: &str, span: &Span, defining: Option<&Key>) -> Option<Result<Expr>> {
        let outer = || self.parent?.lookup(path, span, None);
        match (self.definitions.get(path), defining) {
            (None, _) => outer(),
            (Some(Definition::Derive(key, _)), Some(own))
                if key.object == own.object && key.span.range.start >= own.span.range.start =>
            {
                let hint = format!("a `derive` entry sees earlier ones: move `{path}` above `{}`", own.text);
                let too_late = span.error(format!("`{path}` is used before it is defined")).hint(hint);
                // Checking it all the same tells a cycle from a matter of order.
                outer().or_else(|| Some(self.resolve(path, span).and(Err(too_late))))
            }
            _ => Some(self.resolve(path, span)),
        }
    }

    fn resolve(&self, path: &str, span: &Span) -> Result<Expr> {
        if let Some(checked) = self.checked.borrow().get(path) {
            return checked.clone();
        }
        let chain = self.chain.borrow().clone();
        if let Some(start) = chain.iter().position(|link| link == path) {
            let hint = format!("break the cycle {} -> {path}", chain[start..].join(" -> "));
            return Err(span.error(format!("`{path}` depends on itself")).hint(hint));
        }
        if chain.len() > MAX_CHAIN {
            return Err(span.error(format!("names refer to each other more than {MAX_CHAIN} deep")));
        }
        self.chain.borrow_mut().push(path.to_owned());
        let checked = match &self.definitions[path] {
            Definition::Done(value) => Ok(value.clone()),
            Definition::Derive(key, value) => {
                Lowering { scope: self, defining: Some(key) }.json(value).map(|value| value.named(path, self.level))
            }
            Definition::Shape(output, shape) => {
                self.typed(shape, &Type::Ints).map(|shape| shape.named(&format!("{output}_shape"), self.level))
            }
            Definition::Rank(shape) => self.resolve(shape, span).map(|shape| shape.apply(Op::Len, Type::Int)),
        };
        self.chain.borrow_mut().pop();
        self.checked.borrow_mut().insert(path.to_owned(), checked.clone());
        checked
    }

    pub fn defines(&self, path: &str) -> bool {
        self.definitions.contains_key(path) || self.parent.is_some_and(|parent| parent.defines(path))
    }

    /// Every path in sight.
    pub fn paths(&self) -> Vec<&str> {
        let mut paths = self.parent.map(Scope::paths).unwrap_or_default();
        paths.extend(self.definitions.keys().map(String::as_str));
        paths
    }

    /// Everything in sight, for a template.
    pub fn flatten(&self, span: &Span) -> Result<BTreeMap<String, Expr>> {
        let mut all = self.parent.map_or(Ok(BTreeMap::new()), |parent| parent.flatten(span))?;
        for path in self.definitions.keys().filter(|path| !is_step(path)) {
            all.insert(path.clone(), self.resolve(path, span)?);
        }
        Ok(all)
    }
}
