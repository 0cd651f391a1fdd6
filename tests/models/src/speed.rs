//! Times a model by the method of benches/peers.

use opkiln::__private::model::traffic;
use opkiln::Gpu;
use serde_json::json;

use crate::ports::Output;
use crate::{Result, timing};

/// A JSON line. With `downloads`, each run ends in the download of the first output. Otherwise a plan is timed.
pub fn line(gpu: &Gpu, downloads: bool, run: &dyn Fn() -> opkiln::Result<Vec<Box<dyn Output>>>) -> Result<String> {
    let before = traffic(gpu)?;
    run()?;
    let dispatches = traffic(gpu)?[0] - before[0];
    let micros = if downloads {
        timing::micros(|runs| (0..runs).try_for_each(|_| run()?[0].download().map(drop)))?
    } else {
        let plan = gpu.capture(run)?;
        timing::micros(|runs| (0..runs).try_for_each(|_| plan.run()).and_then(|()| gpu.check()))?
    };
    Ok(json!({"micros": micros, "dispatches": dispatches}).to_string())
}
