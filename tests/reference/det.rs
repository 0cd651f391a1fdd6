//! Det, by rotations that make a matrix triangular. Each has a determinant of one, and none needs a pivot.

use opkiln::conformance::{Array, Case};

use super::support::Read;

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let x = (case.op == "Det").then(|| case.input("x"))?;
    let (batch, side) = (x.shape()[..x.shape().len() - 2].to_vec(), x.shape()[x.shape().len() - 1]);
    Some(vec![Array::from_fn(x.dtype(), &batch, move |index| {
        let mut matrix: Vec<_> = (0..side * side).map(|at| x.at(index * side * side + at).float()).collect();
        for (top, row) in (0..side).flat_map(|top| (top + 1..side).map(move |row| (top, row))) {
            let (sin, cos) = matrix[row * side + top].atan2(matrix[top * side + top]).sin_cos();
            for column in top..side {
                let (upper, lower) = (matrix[top * side + column], matrix[row * side + column]);
                matrix[top * side + column] = cos * upper + sin * lower;
                matrix[row * side + column] = cos * lower - sin * upper;
            }
        }
        matrix.iter().step_by(side + 1).product::<f64>()
    })])
}
