//! Reads the workloads file.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;

/// A matrix of 256 MiB, as in tests/graphs/examples/speed.rs.
const GRAPH_SIDE: usize = 8192;

#[derive(Deserialize, Default)]
pub struct Workload {
    pub id: String,
    pub op: String,
    pub dtype: String,
    shapes: Vec<Vec<usize>>,
    #[serde(default)]
    attrs: HashMap<String, Value>,
    #[serde(default)]
    note: String,
    #[serde(default)]
    pub against: String,
}

impl Workload {
    /// The shape of an input, with leading ones up to rank `D`.
    pub fn shape<const D: usize>(&self, input: usize) -> [usize; D] {
        let given = &self.shapes[input];
        assert!(given.len() <= D, "{given:?} has more than {D} axes");
        let mut shape = [1; D];
        shape[D - given.len()..].copy_from_slice(given);
        shape
    }

    pub fn rank(&self) -> usize {
        self.shapes[0].len()
    }

    pub fn attr<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let value = self.attrs.get(name)?;
        Some(T::deserialize(value).unwrap_or_else(|error| panic!("attribute {name}: {error}")))
    }

    /// The number after `prefix` in a note such as `axis 1` or `k = 50`.
    pub fn noted(&self, prefix: &str) -> Option<usize> {
        self.note.strip_prefix(prefix)?.trim().parse().ok()
    }
}

/// The file's workloads, then the two chains, and the graphs `Ten` and `Horner` of tests/graphs.
pub fn load(path: &Path) -> Result<Vec<Workload>> {
    #[derive(Deserialize)]
    struct File {
        workloads: Vec<Workload>,
    }

    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let mut workloads = serde_json::from_str::<File>(&text)?.workloads;
    for (id, op) in [("chain", "Chain"), ("chain-matmul", "ChainMatMul")] {
        let (dtype, shapes) = ("float32".into(), vec![vec![256], vec![256]]);
        workloads.push(Workload { id: id.into(), op: op.into(), dtype, shapes, ..Workload::default() });
    }
    // Asking for a replay, as the peers' workloads do, gives burn the better of both ways.
    for (id, op) in [("ten-ops", "TenOps"), ("horner", "Horner")] {
        let (dtype, against) = ("float32".into(), "peers".into());
        let shapes = vec![vec![GRAPH_SIDE; 2], vec![GRAPH_SIDE], vec![GRAPH_SIDE, 1]];
        workloads.push(Workload { id: id.into(), op: op.into(), dtype, shapes, against, ..Workload::default() });
    }
    Ok(workloads)
}
