//! Case files: finding them, and reading their cases.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::Case;
use super::keys::{self, Parsed, brief, expected, typed, within};
use super::tensor::{Reader, foreign_dtype, tolerances};
use crate::Result;
use crate::error::error;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Where upstream keeps an op's files, below the folder that is named after it.
const UPSTREAM_FOLDER: &str = "build/webgpu";

pub(super) struct File {
    pub op: String,
    /// By name. A case that can't be read fails alone.
    pub cases: Vec<(String, Result<Case>)>,
    pub warnings: Vec<String>,
}

/// In a folder, every JSON file is taken for cases, except manifests, benchmarks and what upstream has beside them.
pub(super) fn find(path: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        let is_other =
            |name: &std::ffi::OsStr| name == "manifest.json" || name == "for-models.json" || name == "bench.json";
        let is_cases =
            path.extension().is_some_and(|extension| extension == "json") && !path.file_name().is_some_and(is_other);
        return Ok(Vec::from_iter((depth == 0 || is_cases).then(|| path.to_owned())));
    }
    let is_upstreams = path.canonicalize().is_ok_and(|path| path.ends_with(UPSTREAM_FOLDER));
    let upstreams = if is_upstreams { path.join("test.json") } else { path.join(UPSTREAM_FOLDER).join("test.json") };
    if upstreams.is_file() {
        return Ok(vec![upstreams]);
    }
    let entries =
        path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
    let mut children = entries.map_err(|why| error!(Invalid, "{}: {why}", path.display()))?;
    children.sort();
    Ok(children.iter().map(|child| find(child, depth + 1)).collect::<Result<Vec<_>>>()?.concat())
}

/// The name of the op's folder.
fn op_of(file: &Path) -> Option<String> {
    let folder = std::path::absolute(file).ok()?.parent()?.to_owned();
    let folder = if folder.file_name().is_some() { folder } else { folder.canonicalize().ok()? };
    let folder = if folder.ends_with(UPSTREAM_FOLDER) { folder.ancestors().nth(2)? } else { &folder };
    Some(folder.file_name()?.to_str()?.to_owned())
}

pub(super) fn read(path: &Path) -> Result<File> {
    let bad = |why: &dyn std::fmt::Display| error!(Invalid, "{}: {why}", path.display());
    let size = path.metadata().map_err(|why| bad(&why))?.len();
    if size > MAX_FILE_BYTES {
        return Err(error!(Unsupported, "{} has {size} bytes, and the limit is {MAX_FILE_BYTES}", path.display()));
    }
    parse(path, &std::fs::read(path).map_err(|why| bad(&why))?)
}

pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<File> {
    let bad = |why: &dyn std::fmt::Display| error!(Invalid, "{}: {why}", path.display());
    let file: Json = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
        .map_err(|why| bad(&format_args!("this isn't JSON: {why}")))?;
    let mut reader = Reader::new(&file["fixtureArrays"]);
    let mut header = || -> Parsed<_> {
        reader.unknown.check(&file, keys::FILE)?;
        typed(&file, "fixtureArrays", "an object", Json::as_object)?;
        let cases = typed(&file, "cases", "a list", Json::as_array)?.ok_or("there is no list of \"cases\"")?;
        Ok((typed(&file, "op", "a string", Json::as_str)?, cases))
    };
    let (op, cases) = header().map_err(|why| bad(&why))?;
    let op = op.map(brief).or_else(|| op_of(path)).unwrap_or_default();
    let cases = cases.iter().enumerate().map(|(i, json)| {
        let name = json["name"].as_str().map_or_else(|| format!("#{}", i + 1), str::to_owned);
        let case =
            within(format_args!("case {name}"), case(Case { name: name.clone(), ..Case::new(&op) }, json, &mut reader));
        (keys::clip(name, 200), case.map_err(|why| bad(&why)))
    });
    let cases = cases.collect();
    let warnings = reader.unknown.warnings().map(|warning| format!("{}: {warning}", path.display())).collect();
    Ok(File { op, cases, warnings })
}

fn case<'a>(mut case: Case, json: &'a Json, reader: &mut Reader<'a>) -> Parsed<Case> {
    case.strays = reader.unknown.check(json, keys::CASE)?.into_iter().map(brief).collect();
    typed(json, "name", "a string", Json::as_str)?;
    let (inputs, outputs) = (ports(json, "inputs")?, ports(json, "outputs")?);
    let foreign = inputs.iter().chain(&outputs).find_map(|(port, tensor)| Some((port, foreign_dtype(tensor)?)));
    let foreign = foreign.map(|(port, dtype)| format!("{} is {}, which opkiln lacks", brief(port), brief(dtype)));
    case.skip = within("skipGpu", skip_reason(&json["skipGpu"], reader))?.or(foreign);
    if case.skip.is_some() {
        return Ok(case);
    }
    reader.saw_waves = false;
    for (key, value) in entries(json, "attrs")? {
        case.attrs.push((key.clone(), within(key, reader.attribute(value))?));
    }
    for (port, tensor) in inputs {
        // Inputs with no seed of their own still differ from each other.
        let array = reader.input(tensor, 0x5eed + case.inputs.len() as u64);
        case.inputs.push((port.clone(), within(port, array)?));
    }
    let tolerances = tolerances(json, [0.0; 2])?;
    for (port, tensor) in outputs {
        case.outputs.push((port.clone(), within(port, reader.output(tensor, tolerances))?));
    }
    if reader.saw_waves && case.outputs.iter().any(|(_, expected)| expected.values.is_some()) {
        case.skip = Some("its stored outputs come from fillFloat32, whose formula isn't published".into());
    }
    Ok(case)
}

fn skip_reason(json: &Json, reader: &mut Reader<'_>) -> Parsed<Option<String>> {
    let parts = match json {
        Json::Null | Json::Bool(false) => return Ok(None),
        Json::Bool(true) => [None, None],
        Json::String(reason) => [None, Some(reason.as_str())],
        Json::Object(_) => {
            reader.unknown.check(json, keys::SKIP)?;
            [typed(json, "category", "a string", Json::as_str)?, typed(json, "reason", "a string", Json::as_str)?]
        }
        _ => return Err(expected("an object", json)),
    };
    let parts: Vec<_> = ["the file says skipGpu"].into_iter().chain(parts.into_iter().flatten()).collect();
    Ok(Some(keys::clip(parts.join(": "), 400)))
}

fn entries<'a>(json: &'a Json, key: &str) -> Parsed<impl Iterator<Item = (&'a String, &'a Json)> + use<'a>> {
    let object = typed(json, key, "an object", Json::as_object)?;
    Ok(object.into_iter().flatten().filter(|(_, value)| !value.is_null()))
}

fn ports<'a>(json: &'a Json, key: &str) -> Parsed<Vec<(&'a String, &'a Json)>> {
    let tensors = |json: &'a Json| json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    Ok(entries(json, key)?.flat_map(|(port, json)| tensors(json).iter().map(move |tensor| (port, tensor))).collect())
}
