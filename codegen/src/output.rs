//! What the generator made, and writing it out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use crate::diagnostic::{Diagnostic, Error};
use crate::emit::Emitted;
use crate::summary;

pub(crate) struct Built {
    /// With its domain.
    pub name: String,
    /// The folder that the op's folder is in.
    pub set: String,
    pub row: String,
    pub emitted: Emitted,
    pub time: Duration,
}

/// Generated Rust and WGSL, in memory.
pub struct Generated {
    files: BTreeMap<String, String>,
    sets: BTreeMap<String, Vec<Built>>,
}

impl Generated {
    pub(crate) fn new(files: BTreeMap<String, String>, ops: Vec<Built>) -> Self {
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for op in ops {
            sets.entry(op.set.clone()).or_default().push(op);
        }
        Self { files, sets }
    }

    /// Each file's relative path and text, in a fixed order. `ops.rs` includes the others.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    /// Writes the files that differ from those in `folder`.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let folder = folder.as_ref();
        let write = || -> io::Result<()> {
            fs::create_dir_all(folder.join("wgsl"))?;
            let mut changed = self
                .files()
                .filter(|(path, text)| !fs::read(folder.join(path)).is_ok_and(|old| old == text.as_bytes()));
            changed.try_for_each(|(path, text)| fs::write(folder.join(path), text))
        };
        Ok(write().map_err(|error| Diagnostic::new(format!("can't write to {}: {error}", folder.display())))?)
    }

    /// The kernels, the WGSL and the time of each op and each set.
    pub fn report(&self) -> String {
        let line = |name: &str, ops: &[Built]| {
            let kernels: BTreeMap<_, _> = ops.iter().flat_map(|op| &op.emitted.kernels).collect();
            let bytes: usize = kernels.values().map(|(_, wgsl)| wgsl.len()).sum();
            let seconds = ops.iter().map(|op| op.time).sum::<Duration>().as_secs_f64();
            format!("{name:32} {:5} kernels {:6} kB of WGSL {seconds:6.2} s\n", kernels.len(), bytes.div_ceil(1000))
        };
        let set = |(set, ops): (&String, &Vec<Built>)| {
            let each = ops.iter().map(|op| line(&format!("  {}", op.emitted.module), std::slice::from_ref(op)));
            line(set, ops) + &each.collect::<String>()
        };
        self.sets.iter().map(set).collect()
    }

    /// A Markdown section for each set, with a row for each op.
    pub fn markdown(&self) -> String {
        let section = |(set, ops): (&String, &Vec<Built>)| {
            let kernels: BTreeSet<_> = ops.iter().flat_map(|op| op.emitted.kernels.keys()).collect();
            let rows: String = ops.iter().map(|op| op.row.as_str()).collect();
            format!("\n## `{set}`\n\n{} ops, {} kernels.\n\n{}{rows}", ops.len(), kernels.len(), summary::HEAD)
        };
        self.sets.iter().map(section).collect()
    }
}

impl std::fmt::Debug for Generated {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.files.keys()).finish()
    }
}
