//! The candidates in an op's `tunableSpace`.

use std::path::Path;

use crate::diagnostic::{Result, Source};
use crate::read::json::{Json, Key, Kind};

const MAX_CANDIDATES: usize = 64;

/// Values for some tunables.
#[derive(Clone)]
pub(crate) struct Candidate(Vec<(Key, Json)>);

pub(crate) fn candidates(folder: &Path) -> Result<Vec<Candidate>> {
    let bench = Json::parse(&Source::read(&folder.join("bench.json"))?)?;
    let space = bench.require("tunableSpace")?;
    if let Kind::List(listed) = &space.kind {
        return listed.iter().map(|candidate| Ok(Candidate(candidate.entries()?.to_vec()))).collect();
    }
    let mut all = vec![Vec::new()];
    for (key, values) in space.entries()? {
        let values = values.items()?;
        if all.len() * values.len() > MAX_CANDIDATES {
            return Err(space
                .error(format!("this makes more than {MAX_CANDIDATES} candidates"))
                .hint("list them instead"));
        }
        let extend = |partial: &Vec<_>, value: &Json| [&partial[..], &[(key.clone(), value.clone())]].concat();
        all = all.iter().flat_map(|partial| values.iter().map(|value| extend(partial, value))).collect();
    }
    Ok(all.into_iter().map(Candidate).collect())
}

impl Candidate {
    pub fn apply(&self, manifest: &mut Json) -> Result<()> {
        let names: Vec<_> = manifest.map("tunables")?.iter().map(|(key, _)| key.text.clone()).collect();
        for (key, value) in &self.0 {
            let tunable = manifest.get_mut("tunables").and_then(|tunables| tunables.get_mut(&key.text));
            let unknown = || key.span.error(format!("unknown tunable `{}`", key.text)).suggest(&key.text, &names);
            tunable.ok_or_else(unknown)?.set("default", value.clone());
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let written = |value: &Json| value.span.source.text[value.span.range.clone()].replace([' ', '\n', '"'], "");
        self.0.iter().map(|(key, value)| format!("{}={}", key.text, written(value))).collect::<Vec<_>>().join(",")
    }
}
