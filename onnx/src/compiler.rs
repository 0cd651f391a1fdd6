//! The driver: takes each model through the stages, and then generates the ops that they call.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use opkiln_codegen::Generator;
use opkiln_codegen::catalog::Catalog;
use proc_macro2::Ident;

use crate::error::{Error, Result, refuse};
use crate::model::{Lowered, Model};
use crate::{describe, emit};

/// Unoptimised, the stages recurse through far more than a thread's default.
const STACK_BYTES: usize = 256 << 20;
/// What a model's module uses, and so can't be the model's name.
const USED_NAMES: [&str; 10] = ["Option", "Some", "None", "Ok", "Vec", "Self", "Default", "AsRef", "FILE", "PIPELINES"];

/// Turns .onnx files into Rust.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Compiler {
    models: Vec<Model>,
    generator: Generator,
}

/// Generated Rust and WGSL, in memory.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Compiled {
    /// By relative path. `models.rs` includes the others.
    pub files: BTreeMap<String, String>,
    /// For each model, in order. One that failed has no code.
    pub models: Vec<Result<describe::Interface>>,
    /// The files that were read.
    pub sources: Vec<PathBuf>,
}

impl Compiler {
    /// A compiler with no models yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the file at `path`, which becomes the struct `name`.
    pub fn model(self, name: &str, path: impl AsRef<Path>) -> Self {
        self.with(Model::new(name, path))
    }

    /// Adds a model that has options.
    pub fn with(mut self, model: Model) -> Self {
        self.models.push(model);
        self
    }

    /// Adds your own ops: the one in `folder`, or else those below it. Each serves the nodes of its domain and name.
    pub fn ops(self, folder: impl Into<PathBuf>) -> Self {
        Self { generator: self.generator.ops(folder), ..self }
    }

    /// Adds a folder of templates and skeletons for your own ops.
    pub fn templates(self, folder: impl Into<PathBuf>) -> Self {
        Self { generator: self.generator.templates(folder), ..self }
    }

    /// Names the folder of the `opkiln` crate. The build script of a crate that depends on it finds it without this.
    pub fn runtime(self, folder: impl Into<PathBuf>) -> Self {
        Self { generator: self.generator.runtime(folder), ..self }
    }

    /// Generates `$OUT_DIR/opkiln/models.rs`, and has Cargo run the build script again when an input changes.
    pub fn build(&self) -> Result<()> {
        let errors: Vec<_> =
            self.build_each()?.models.into_iter().filter_map(|model| Some(model.err()?.to_string())).collect();
        if errors.is_empty() { Ok(()) } else { Err(Error::new(errors.join("\n\n"))) }
    }

    /// As [`build`](Self::build), but that a model which fails is only left out.
    #[doc(hidden)]
    pub fn build_each(&self) -> Result<Compiled> {
        let folder = self.with_catalog(|catalog| Ok(catalog.start_build()?))?;
        let compiled = self.compile()?;
        compiled.sources.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
        let write = |(path, text): (&String, &String)| {
            let path = folder.join(path);
            if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
                return io::Result::Ok(());
            }
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text))
        };
        let written = compiled.files.iter().try_for_each(write);
        written.map_err(|cause| Error::new(format_args!("can't write to {}: {cause}", folder.display())))?;
        Ok(compiled)
    }

    /// Compiles in memory, for the command and for tests.
    #[doc(hidden)]
    pub fn compile(&self) -> Result<Compiled> {
        self.compile_with(true)
    }

    /// Without `kernels`, the ops are left out, which is much quicker.
    #[doc(hidden)]
    pub fn compile_with(&self, kernels: bool) -> Result<Compiled> {
        let names = self.names()?;
        self.with_catalog(|catalog| {
            let (mut compiled, mut calls, mut built) = (Compiled::default(), Vec::new(), Vec::new());
            for (model, name) in self.models.iter().zip(&names) {
                let name = Ident::new(name, proc_macro2::Span::call_site());
                compiled.sources.push(model.path.clone());
                let mut compile = || {
                    let Lowered { imported, program, problems } = model.lower(catalog)?;
                    compiled.sources.extend(imported.files.external.iter().map(|file| model.path.with_file_name(file)));
                    if !problems.is_empty() {
                        refuse!("opkiln can't compile it.\n{problems}");
                    }
                    let file = model.path.file_name().unwrap_or_default().to_string_lossy();
                    let rust = emit::module(&name, &file, &imported, &program)?;
                    compiled.files.insert(format!("models/{name}.rs"), rust);
                    calls.extend(program.calls().into_iter().cloned());
                    Ok(describe::interface(&program))
                };
                let interface = compile().map_err(|error| error.within(model.path.display()));
                built.extend(interface.is_ok().then_some((name, model.has_state())));
                compiled.models.push(interface);
            }
            compiled.files.insert("models.rs".into(), emit::root(&built)?);
            if kernels {
                let ops = catalog.generate(&calls)?;
                compiled.files.extend(ops.files().map(|(path, text)| (format!("models/ops/{path}"), text.to_owned())));
            }
            Ok(compiled)
        })
    }

    /// What `opkiln-onnx inspect` prints for each model.
    #[doc(hidden)]
    pub fn inspect(&self) -> Result<String> {
        self.with_catalog(|catalog| {
            let report = |model: &Model| model.lower(catalog).map_err(|error| error.within(model.path.display()));
            self.models.iter().map(|model| Ok(describe::report(&report(model)?))).collect()
        })
    }

    fn names(&self) -> Result<Vec<&str>> {
        let mut taken = std::collections::HashSet::new();
        for model @ Model { name, .. } in &self.models {
            let is_word =
                name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(|c| c.is_ascii_alphanumeric());
            if !is_word || USED_NAMES.contains(&name.as_str()) {
                refuse!(
                    "{name:?} can't be a model's name: use ASCII letters and digits, start with a capital, and avoid Rust's own types"
                );
            }
            // They are the names of files too.
            let suffixes = ["", "Outputs"].into_iter().chain(model.has_state().then_some("State"));
            if let Some(own) = suffixes.map(|own| format!("{name}{own}")).find(|own| !taken.insert(own.to_lowercase()))
            {
                refuse!("two models would both have a type named {own}");
            }
        }
        Ok(self.models.iter().map(|model| model.name.as_str()).collect())
    }

    fn with_catalog<T: Send>(&self, work: impl FnOnce(&Catalog) -> Result<T> + Send) -> Result<T> {
        let work = || work(&Catalog::new(self.generator.clone())?);
        thread::scope(|scope| {
            let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let worker = worker.map_err(|cause| Error::new(format_args!("can't start a thread: {cause}")))?;
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
