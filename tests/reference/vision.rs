//! The `vision` ops, but for Conv and the global pools.

mod resample;
mod spread;
mod window;

use opkiln::conformance::{Array, Case};

use super::support::unravel;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "AveragePool" => vec![window::average_pool(case)],
        "LpPool" => vec![window::lp_pool(case)],
        "MaxPool" => window::max_pool(case),
        "ConvTranspose" => vec![window::conv_transpose(case)],
        "Resize" => vec![resample::resize(case)],
        "GridSample" => vec![resample::grid_sample(case)],
        "AffineGrid" => vec![resample::affine_grid(case)],
        "Col2Im" => vec![spread::col2im(case)],
        "MaxUnpool" => vec![spread::max_unpool(case)],
        _ => return None,
    })
}

/// Every way to pick one item from each list, in row-major order.
fn combinations<T: Copy>(lists: &[Vec<T>]) -> impl Iterator<Item = Vec<T>> {
    let counts: Vec<usize> = lists.iter().map(Vec::len).collect();
    (0..counts.iter().product()).map(move |n| unravel(n, &counts).iter().zip(lists).map(|(&i, list)| list[i]).collect())
}
