//! A pass's `dispatch`.

use super::scope::Scope;
use super::types;
use crate::diagnostic::Result;
use crate::ir::{Arith, Expr, Type};
use crate::model::Grid;
use crate::read::json::{Json, Kind};

/// The most workgroups along a dimension that every device allows.
const GRID_WIDTH: i64 = 65535;

pub(super) fn check(dispatch: &Json, scope: &Scope<'_>) -> Result<Grid> {
    let int = |json: &Json| scope.typed(json, &Type::Int);
    let sizes = |[x, y, z]: [Option<&Json>; 3]| -> Result<_> {
        Ok([x.map(int).transpose()?, y.map(int).transpose()?, z.map(int).transpose()?])
    };
    let exact = |sizes: [Option<Expr>; 3]| Ok(Grid::Exact(sizes.map(|size| size.unwrap_or(Expr::int(1)))));
    let workgroups = |threads: &Json| {
        let size = dispatch.require("workgroupSize")?;
        let args = [(scope.lowering().json(threads)?, threads.span.clone()), (int(size)?, size.span.clone())];
        types::arithmetic(Arith::CeilDiv, &args)
    };
    let pins = sizes(["x", "y", "z"].map(|key| dispatch.get(key)))?;
    let pinned = pins.iter().flatten().count();
    let counts = ["workgroups", "threads", "gridStride"].into_iter().filter_map(|key| Some((key, dispatch.get(key)?)));
    let count = match (&counts.collect::<Vec<_>>()[..], pinned) {
        ([], 1..) => return exact(pins),
        ([("workgroups", Json { kind: Kind::List(list), .. })], 0) if list.len() <= 3 => {
            return exact(sizes([0, 1, 2].map(|i| list.get(i)))?);
        }
        ([("workgroups", groups)], ..3) => int(groups)?,
        ([("threads", threads)], ..3) => workgroups(threads)?,
        ([(_, threads)], ..3) => workgroups(threads)?.arith(Arith::Min, &Expr::int(GRID_WIDTH)),
        _ => {
            let hint =
                "give `x`, `y` and `z`, or one of `workgroups`, `threads` and `gridStride` with up to two of them";
            return Err(dispatch.error("a dispatch takes exactly one form of grid").hint(hint));
        }
    };
    Ok(if pinned == 0 { Grid::Folded(count) } else { Grid::Pinned(count, pins) })
}
