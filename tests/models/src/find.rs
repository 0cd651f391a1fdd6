//! Finds models. The build script and the program must agree on this.

use std::io;
use std::path::{Path, PathBuf};

/// `path` if it is a file, and else every model.onnx below it, in order.
pub fn models(path: &Path) -> io::Result<Vec<PathBuf>> {
    let named = |cause: io::Error| io::Error::other(format!("can't read {}: {cause}", path.display()));
    if !path.metadata().map_err(named)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = path.read_dir().map_err(named)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| entry.is_dir() || entry.ends_with("model.onnx"));
    entries.sort();
    Ok(entries.iter().map(|entry| models(entry)).collect::<io::Result<Vec<_>>>()?.concat())
}

/// What tells a model from the others, wherever its folder has been moved to.
pub fn key(model: &Path) -> String {
    let folder = std::path::absolute(model)
        .ok()
        .and_then(|path| Some(path.parent()?.canonicalize().ok()?.file_name()?.to_owned()));
    let checksum = crc32fast::hash(&std::fs::read(model).unwrap_or_default());
    format!("{} {checksum:08x}", folder.unwrap_or_default().display())
}
