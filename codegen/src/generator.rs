//! The driver: finds the ops, and takes each through the stages, in parallel.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{env, thread};

use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::kernel::{Kiln, Validated};
use crate::library::Library;
use crate::model::Operator;
use crate::output::{Built, Generated};
use crate::read::SearchPath;
use crate::read::json::Json;
use crate::specialise::Specialised;
use crate::sweep::{self, Candidate};
use crate::{catalog, check, emit, read, specialise, summary};

/// Unoptimised, the recursive stages and naga need far more than a thread's default.
const STACK_BYTES: usize = 256 << 20;

/// Turns folders of ops into Rust.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Generator {
    ops: Vec<PathBuf>,
    absent: Vec<PathBuf>,
    templates: Vec<PathBuf>,
    runtime: Option<PathBuf>,
    calls: Vec<Call>,
    dynamic: bool,
    is_opkiln: bool,
    pub(crate) is_for_models: bool,
}

/// One op to build.
#[derive(Default)]
pub(crate) struct Job {
    pub folder: PathBuf,
    /// Other tunables, for a sweep.
    pub candidate: Option<(usize, Candidate)>,
    /// For compiled models, the only calls that it gets.
    pub calls: Option<Vec<catalog::Call>>,
    /// The op, if it was composed for them, and so has no manifest.
    pub composed: Option<Arc<Operator>>,
}

impl Generator {
    /// A generator with no ops yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the op in `folder`, or else every op in the folders below it. An op is a folder with a `manifest.json`.
    pub fn ops(mut self, folder: impl Into<PathBuf>) -> Self {
        self.ops.push(folder.into());
        self
    }

    /// Adds a folder of templates and skeletons. An op's own folder is searched first, and opkiln's last.
    pub fn templates(mut self, folder: impl Into<PathBuf>) -> Self {
        self.templates.push(folder.into());
        self
    }

    /// Names the folder of the `opkiln` crate, which has the shared templates.
    ///
    /// The build script of a crate that depends on `opkiln` finds it without this.
    pub fn runtime(mut self, folder: impl Into<PathBuf>) -> Self {
        self.runtime = Some(folder.into());
        self
    }

    /// Specialises an op for a call, so that its templates can print that call's shapes and attributes.
    ///
    /// Declare each call that the program will make. The op then refuses any other, with an error that lists these.
    ///
    /// ```no_run
    /// use opkiln_codegen::{Call, Generator};
    ///
    /// Generator::new()
    ///     .ops("ops")
    ///     .declare(Call::new("LeakyRelu").shape("x", [1, 64, 56, 56]).value("alpha", 0.1))
    ///     .declare(Call::new("LeakyRelu").shape("x", [1, 1000]))
    ///     .build()?;
    /// # Ok::<(), opkiln_codegen::Error>(())
    /// ```
    pub fn declare(mut self, call: Call) -> Self {
        self.calls.push(call);
        self
    }

    /// Also emits `DYNAMIC`, the ops for calls by name and for the case runner. It needs opkiln's feature `dynamic`.
    pub fn dynamic(mut self, dynamic: bool) -> Self {
        self.dynamic = dynamic;
        self
    }

    /// For opkiln's own ops: each must run on WebGPU's default limits, and its parent folder is its feature.
    #[doc(hidden)]
    pub fn for_opkiln(mut self) -> Self {
        self.is_opkiln = true;
        self
    }

    /// For opkiln's own ops: the one in `folder` isn't built, as its feature is off. Its users are told so.
    #[doc(hidden)]
    pub fn absent(mut self, folder: impl Into<PathBuf>) -> Self {
        self.absent.push(folder.into());
        self
    }

    pub(crate) fn for_models(self) -> Self {
        Self { is_for_models: true, ..self }
    }

    /// Generates into `$OUT_DIR/opkiln`, and has Cargo run the build script again when an input changes.
    pub fn build(&self) -> std::result::Result<(), Error> {
        let out = self.start_build()?;
        println!("cargo::rerun-if-env-changed=OPKILN_SWEEP");
        let generated = self.generate()?;
        // Cargo shows this with `-vv`.
        print!("{}", generated.report());
        generated.write(out)
    }

    /// Checks what a build script must have, has Cargo watch the inputs, and gives the folder to write to.
    pub(crate) fn start_build(&self) -> std::result::Result<PathBuf, Error> {
        let out = env::var_os("OUT_DIR")
            .ok_or_else(|| Diagnostic::new("OUT_DIR isn't set").hint("call `build` from a build script"))?;
        let own = env!("CARGO_PKG_VERSION");
        if let Some(theirs) = env::var("DEP_OPKILN_VERSION").ok().filter(|theirs| theirs != own) {
            let error = Diagnostic::new(format!("opkiln-codegen {own} can't generate code for opkiln {theirs}"));
            return Err(error.hint("depend on the same version of both").into());
        }
        let runtime = self.runtime_folder()?;
        let inputs =
            self.ops.iter().chain(&self.templates).cloned().chain(["templates", "ops"].map(|own| runtime.join(own)));
        inputs.for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
        Ok(Path::new(&out).join("opkiln"))
    }

    /// Generates in memory, for the command and for tests.
    #[doc(hidden)]
    pub fn generate(&self) -> std::result::Result<Generated, Error> {
        self.runtime_folder()?;
        self.run(&self.jobs()?)
    }

    pub(crate) fn run(&self, jobs: &[Job]) -> std::result::Result<Generated, Error> {
        let (runtime, library, validated) = (self.runtime_folder()?, Library::new(self)?, Validated::default());
        let results = in_parallel(jobs, |job| self.build_op(job, &library, &validated))?;
        let mut errors = Vec::new();
        let built: Vec<_> =
            results.into_iter().filter_map(|result| result.map_err(|batch| errors.extend(batch)).ok()).collect();
        if !errors.is_empty() {
            return Err(Error::new(errors));
        }
        if let Some(call) = self.calls.iter().find(|call| !built.iter().any(|op| answers_to(&op.name, &call.op))) {
            let error = Diagnostic::new(format!("a call of `{}` is declared, and there is no such op", call.op));
            return Err(error.suggest(&call.op, built.iter().filter_map(|op| op.name.rsplit('.').next())).into());
        }
        let absent = self.absent.iter().map(|folder| absent_op(folder, &runtime)).collect::<Result<Vec<_>>>()?;
        let files = emit::files(&built.iter().map(|op| &op.emitted).collect::<Vec<_>>(), &absent, self.options())?;
        Ok(Generated::new(files, built))
    }

    fn specialise_manifest(
        &self,
        job: &Job,
        library: &Library,
        validated: &Validated,
    ) -> std::result::Result<Specialised, Vec<Diagnostic>> {
        let (mut manifest, search) = library.read(&job.folder)?;
        if let Some((_, tunables)) = &job.candidate {
            tunables.apply(&mut manifest)?;
        }
        let calls: Vec<_> = self.calls.iter().filter(|call| is_named(&manifest, &call.op)).collect();
        let attempt = |default_limits| {
            let op = library.check(&manifest, &search, &calls, default_limits)?.into();
            let portable = self.is_opkiln && job.candidate.is_none();
            specialise::specialise(op, &mut Kiln::new(validated, self.is_opkiln), portable, job.calls.as_deref())
        };
        // Upstream's templates take the device's limits for plain numbers, which an `override` isn't.
        let wants_numbers = |error: &Diagnostic| {
            error.mentions("_OVERRIDE")
                || (!calls.is_empty() && (error.mentions("device") || error.mentions("build time")))
        };
        match attempt(false) {
            Err(errors) if !self.is_opkiln && errors.iter().any(wants_numbers) => attempt(true),
            result => result,
        }
        .map_err(|errors| check::parameters::explain(errors, &manifest, &search))
    }

    fn build_op(
        &self,
        job: &Job,
        library: &Library,
        validated: &Validated,
    ) -> std::result::Result<Built, Vec<Diagnostic>> {
        let start = Instant::now();
        let specialised = match job.composed.clone() {
            Some(op) => specialise::specialise(op, &mut Kiln::new(validated, true), false, job.calls.as_deref())?,
            None => self.specialise_manifest(job, library, validated)?,
        };
        let candidate = job.candidate.as_ref().map(|(number, tunables)| (*number, tunables.describe()));
        let set = job.folder.parent().map(name_of).unwrap_or_default();
        let candidate = candidate.as_ref().map(|(number, tunables)| (*number, tunables.as_str()));
        let name = format!("{}.{}", specialised.op.domain, specialised.op.name);
        // One of opkiln's that shares its name with one of ONNX's goes by its folder's, which has the domain.
        let is_ours = self.is_opkiln || job.folder.starts_with(self.runtime_folder()?.join("ops"));
        let label = if is_ours && name_of(&job.folder) == name { &name } else { &specialised.op.name };
        let emitted = emit::operator(&specialised, label, self.is_opkiln.then_some(set), candidate, self.options())?;
        Ok(Built { name, set: set.to_owned(), row: summary::row(&specialised), emitted, time: start.elapsed() })
    }

    fn options(&self) -> emit::Options {
        emit::Options { dynamic: self.dynamic, is_opkiln: self.is_opkiln, for_models: self.is_for_models }
    }

    /// No template of another crate's takes the place of one that opkiln's own ops use.
    pub(crate) fn search_path(&self, folder: &Path, runtime: &Path) -> SearchPath {
        let own = self.templates.iter().filter(|_| {
            !folder.starts_with(runtime.join("ops")) || self.ops.iter().any(|root| folder.starts_with(root))
        });
        SearchPath([folder.to_owned()].into_iter().chain(own.cloned()).chain([runtime.join("templates")]).collect())
    }

    pub(crate) fn runtime_folder(&self) -> Result<PathBuf> {
        self.runtime.clone().or_else(|| env::var_os("DEP_OPKILN_ROOT").map(PathBuf::from)).ok_or_else(|| {
            Diagnostic::new("can't find the opkiln crate")
                .hint("add it to `[dependencies]`, or name its folder with `runtime`")
        })
    }

    pub(crate) fn own_folders(&self) -> Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for root in &self.ops {
            let folders = op_folders(root, 0)?;
            if folders.is_empty() {
                let error = Diagnostic::new(format!("there is no manifest.json in or below {}", root.display()));
                return Err(error.hint("an op is a folder with a manifest.json"));
            }
            all.extend(folders);
        }
        Ok(all)
    }

    fn jobs(&self) -> Result<Vec<Job>> {
        let swept = env::var("OPKILN_SWEEP").unwrap_or_default();
        let mut jobs = Vec::new();
        for folder in self.own_folders()? {
            let is_swept = swept.split(',').any(|name| name == name_of(&folder));
            let candidates = if is_swept { sweep::candidates(&folder)? } else { Vec::new() };
            let candidates = [None].into_iter().chain(candidates.into_iter().enumerate().map(Some));
            jobs.extend(candidates.map(|candidate| Job { folder: folder.clone(), candidate, ..Job::default() }));
        }
        Ok(jobs)
    }
}

fn absent_op(folder: &Path, runtime: &Path) -> Result<emit::Absent> {
    let search = SearchPath(vec![folder.to_owned(), runtime.join("templates")]);
    let manifest = read::manifest(&folder.join("manifest.json"), &search)?;
    Ok(emit::Absent {
        domain: manifest.text("domain")?.unwrap_or("ai.onnx").to_owned(),
        name: manifest.require("name")?.str()?.to_owned(),
        label: name_of(folder).to_owned(),
        feature: folder.parent().map(name_of).unwrap_or_default().to_owned(),
    })
}

/// Whether `name` is `<domain>.<op>`, or just the op.
fn answers_to(full_name: &str, name: &str) -> bool {
    full_name == name || full_name.rsplit('.').next() == Some(name)
}

fn is_named(manifest: &Json, name: &str) -> bool {
    let text = |key| manifest.text(key).ok().flatten().filter(|text| !text.is_empty());
    answers_to(&format!("{}.{}", text("domain").unwrap_or("ai.onnx"), text("name").unwrap_or_default()), name)
}

pub(crate) fn name_of(folder: &Path) -> &str {
    folder.file_name().and_then(|name| name.to_str()).unwrap_or("?")
}

/// In the order of their paths, so that the output is the same on every machine.
pub(crate) fn op_folders(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if folder.join("manifest.json").exists() {
        return Ok(vec![folder.to_owned()]);
    }
    let unreadable = |error| Diagnostic::new(format!("can't read {}: {error}", folder.display()));
    let entries = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
    let mut children = entries.map_err(unreadable)?;
    children.retain(|child| child.is_dir() && depth < 8);
    children.sort();
    Ok(children.iter().map(|child| op_folders(child, depth + 1)).collect::<Result<Vec<_>>>()?.concat())
}

/// `work` of each job, in the jobs' order.
fn in_parallel<T: Send>(jobs: &[Job], work: impl Fn(&Job) -> T + Sync) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|i| *i < jobs.len());
    let worker = || std::iter::from_fn(take).map(|i| (i, work(&jobs[i]))).collect::<Vec<_>>();
    let threads = thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        let workers: std::io::Result<Vec<_>> = (0..threads).map(spawn).collect();
        let mut results = Vec::new();
        for worker in workers.map_err(|error| Diagnostic::new(format!("can't start a thread: {error}")))? {
            results.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.sort_by_key(|(i, _)| *i);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    })
}
