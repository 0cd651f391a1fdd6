//! The ops that a graph can call: a generator's own, and then opkiln's, whichever features are on.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::emit::names::snake;
use crate::fuse::Callee;
use crate::generator::{name_of, op_folders};
use crate::model::Operator;
use crate::read::SearchPath;
use crate::read::json::Json;
use crate::{Generator, check, read};

/// What one of opkiln's ops has only in compiled models, and so keeps out of the API. It is laid over the manifest.
const FOR_MODELS: &str = "for-models.json";

pub(crate) struct Library {
    generator: Generator,
    runtime: PathBuf,
    /// Each op's name and folder. Only a graph needs them.
    ops: OnceLock<Result<Vec<(String, PathBuf)>>>,
}

impl Library {
    pub fn new(generator: &Generator) -> Result<Self> {
        Ok(Self { generator: generator.clone(), runtime: generator.runtime_folder()?, ops: OnceLock::new() })
    }

    /// The manifest in `folder`, and where its templates are.
    pub fn read(&self, folder: &Path) -> Result<(Json, SearchPath)> {
        let search = self.generator.search_path(folder, &self.runtime);
        let (mut manifest, extra) = (read::manifest(&folder.join("manifest.json"), &search)?, folder.join(FOR_MODELS));
        if self.generator.is_for_models && folder.starts_with(self.runtime.join("ops")) && extra.is_file() {
            read::overlay(&mut manifest, read::manifest(&extra, &search)?);
        }
        Ok((manifest, search))
    }

    /// Checks a manifest of either kind.
    pub fn check(
        &self,
        manifest: &Json,
        search: &SearchPath,
        calls: &[&Call],
        default_limits: bool,
    ) -> std::result::Result<Operator, Vec<Diagnostic>> {
        match manifest.get("graph") {
            Some(_) => check::graph(manifest, search, calls, default_limits, self),
            None => check::operator(manifest, search, calls, default_limits),
        }
    }

    fn list(&self) -> Result<Vec<(String, PathBuf)>> {
        // One that can't be read is reported when it is built.
        let named = |folder: PathBuf| Some((self.read(&folder).ok()?.0.text("name").ok()??.to_owned(), folder));
        let shared = op_folders(&self.runtime.join("ops"), 0)?.into_iter();
        let own = self.generator.own_folders()?.into_iter().filter_map(named);
        Ok(own.chain(shared.map(|folder| (name_of(&folder).to_owned(), folder))).collect())
    }

    /// The op that `name` stands for, in any case or style, with or without its domain.
    pub fn find(&self, name: &str, span: &Span) -> std::result::Result<Callee, Vec<Diagnostic>> {
        let ops = self.ops.get_or_init(|| self.list()).as_ref().map_err(Clone::clone)?;
        let (domain, wanted) = split(name);
        let mut error = None;
        // A bare name never means an op that is listed with its domain.
        let is_wanted = |own: &str| snake(split(own).1) == snake(wanted) && (domain.is_some() || !own.contains('.'));
        for (_, folder) in ops.iter().filter(|(own, _)| is_wanted(own)) {
            let (manifest, search) = self.read(folder)?;
            let own = manifest.text("domain")?.filter(|own| !own.is_empty()).unwrap_or("ai.onnx");
            if domain.is_some_and(|domain| domain != own) {
                continue;
            }
            if manifest.get("graph").is_none() {
                return Ok(Callee::new(check::operator(&manifest, &search, &[], false)?)?);
            }
            error = Some(span.error(format!("`{name}` is a graph, and no graph can call one")).hint("write it out"));
        }
        let names = ops.iter().map(|(own, _)| heck::AsLowerCamelCase(split(own).1).to_string());
        Err(error.unwrap_or_else(|| span.error(format!("there is no op `{name}`")).suggest(name, names)).into())
    }
}

/// A name's domain, if it has one, and the rest.
fn split(name: &str) -> (Option<&str>, &str) {
    name.rsplit_once('.').map_or((None, name), |(domain, rest)| (Some(domain), rest))
}
