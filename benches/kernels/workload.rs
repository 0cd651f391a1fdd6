//! Reading bench.json files.

use std::error::Error;
use std::path::Path;

use minijinja::{Environment, Value as Jinja};
use opkiln::DType;
use opkiln::conformance::Case;
use opkiln::dynamic::{self, Op};
use serde_json::Value as Json;

pub struct Workload {
    pub set: String,
    pub op: &'static Op,
    pub case: Case,
    pub metrics: Vec<Metric>,
    /// What it is measured against, and the least ratio of speeds.
    pub target: Option<(String, f64)>,
}

pub enum Metric {
    Bytes(f64),
    Operations(f64),
}

impl Workload {
    /// `targets` names all that have one.
    pub fn answers_to(&self, id: &str) -> bool {
        [self.case.name.as_str(), self.op.label(), &self.set].contains(&id)
            || (id == "targets" && self.target.is_some())
    }
}

/// The workloads of the ops that were built.
pub fn read_all() -> Result<Vec<Workload>, Box<dyn Error>> {
    let sets = Path::new("ops").read_dir().map_err(|why| format!("run this where the folder ops is: {why}"))?;
    let sets = sets.collect::<Result<Vec<_>, _>>()?;
    let mut workloads = Vec::new();
    for op in dynamic::ops() {
        let files = sets.iter().map(|set| (set.file_name(), set.path().join(op.label()).join("bench.json")));
        for (set, file) in files.filter(|(_, file)| file.exists()) {
            let cases = Case::read_file(&file)?;
            let json: Json = serde_json::from_str(std::fs::read_to_string(&file)?.trim_start_matches('\u{feff}'))?;
            for (case, json) in cases.into_iter().zip(json["cases"].as_array().into_iter().flatten()) {
                let bench = &json["bench"];
                let metrics = bench["metrics"].as_array().into_iter().flatten().map(|own| metric(own, &json["vars"]));
                let metrics = metrics
                    .collect::<Result<_, _>>()
                    .map_err(|why| format!("{}: {}: {why}", file.display(), case.name))?;
                let target = bench["against"].as_str().map(str::to_owned).zip(bench["ratio"].as_f64());
                workloads.push(Workload { set: set.to_string_lossy().into(), op, case, metrics, target });
            }
        }
    }
    Ok(workloads)
}

fn metric(metric: &Json, vars: &Json) -> Result<Metric, Box<dyn Error>> {
    let value = match &metric["value"] {
        Json::String(expression) => {
            let mut environment = Environment::new();
            environment.add_function("dtypeBytes", |name: &str| DType::from_name(name).map(DType::stored_bytes));
            let var = |json: &Json| json.as_f64().map_or_else(|| Jinja::from(json.as_str()), Jinja::from);
            let args = Jinja::from_pairs(
                vars.as_object().into_iter().flatten().map(|(name, json)| (name.as_str(), var(json))),
            );
            environment.compile_expression(expression)?.eval(Jinja::from_pairs([("args", args)]))?.try_into()?
        }
        number => number.as_f64().ok_or("a metric needs a value")?,
    };
    match metric["type"].as_str() {
        Some("bandwidth") => Ok(Metric::Bytes(value)),
        Some("gflops") => Ok(Metric::Operations(value)),
        _ => Err("a metric's type is bandwidth or gflops".into()),
    }
}
