//! MatMul and Gemm.

use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, broadcast, common_shape};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(vec![match case.op.as_str() {
        "MatMul" => mat_mul(case.input("a"), case.input("b")),
        "Gemm" => gemm(case),
        _ => return None,
    }])
}

/// An operand whose elements are each read many times. Only a huge one, which is sampled, stays lazy.
pub enum Operand {
    Floats(Vec<f64>),
    Lazy(Array),
}

impl Operand {
    pub fn new(array: &Array) -> Self {
        if array.dtype().is_float() && array.len() <= 1 << 21 {
            Self::Floats(array.iter().map(Number::float).collect())
        } else {
            Self::Lazy(array.clone())
        }
    }
}

/// The sum of the products of the elements at each pair of indices. Integers wrap to their dtype.
pub fn dot(a: &Operand, b: &Operand, pairs: impl Iterator<Item = (usize, usize)>) -> Number {
    let float = |operand: &Operand, index: usize| match operand {
        Operand::Floats(values) => values[index],
        Operand::Lazy(array) => array.at(index).float(),
    };
    match (a, b) {
        (Operand::Lazy(a), Operand::Lazy(b)) if !a.dtype().is_float() => {
            let products = pairs.map(|(i, j)| a.at(i).int().wrapping_mul(b.at(j).int()));
            Number::Int(products.fold(0, i128::wrapping_add)).to(a.dtype())
        }
        _ => Number::Float(pairs.map(|(i, j)| float(a, i) * float(b, j)).sum()),
    }
}

/// The axes before a matrix, and its rows and columns. A vector is one row.
fn matrices(shape: &[usize]) -> (&[usize], usize, usize) {
    match shape {
        [leading @ .., rows, columns] => (leading, *rows, *columns),
        _ => (&[], 1, shape[0]),
    }
}

fn mat_mul(a: Array, b: Array) -> Array {
    let (a_batch, m, k) = matrices(a.shape());
    let (b_batch, _, columns) = matrices(b.shape());
    let n = if b.shape().len() == 1 { 1 } else { columns };
    let batch = common_shape([a_batch, b_batch]);
    let numbers = |own: &[usize]| -> Vec<usize> {
        let numbered = Array::from_fn(opkiln::DType::U64, own, |index| index);
        broadcast(&numbered, &batch).iter().map(|number| number.int() as usize).collect()
    };
    let (a_matrix, b_matrix) = (numbers(a_batch), numbers(b_batch));
    let mut shape = batch.clone();
    shape.extend((a.shape().len() > 1).then_some(m));
    shape.extend((b.shape().len() > 1).then_some(n));
    let (left, right) = (Operand::new(&a), Operand::new(&b));
    Array::from_fn(a.dtype(), &shape, move |index| {
        let (matrix, row, column) = (index / (m * n), index / n % m, index % n);
        let (a_row, b_rows) = (a_matrix[matrix] * m + row, b_matrix[matrix] * k);
        dot(&left, &right, (0..k).map(|i| (a_row * k + i, (b_rows + i) * n + column)))
    })
}

fn gemm(case: &Case) -> Array {
    let (a, b) = (case.input("a"), case.input("b"));
    let (trans_a, trans_b) = (case.flag("transA", false) && a.shape().len() > 1, case.flag("transB", false));
    let (alpha, beta) = (case.float("alpha").unwrap_or(1.0), case.float("beta").unwrap_or(1.0));
    let (leading, rows, columns) = matrices(a.shape());
    let (m, k) = if trans_a { (columns, rows) } else { (rows, columns) };
    let n = b.shape()[usize::from(!trans_b)];
    let mut shape = leading.to_vec();
    shape.extend((a.shape().len() > 1).then_some(m));
    shape.push(n);
    let c = case.optional("c").filter(|_| beta != 0.0).map(|c| broadcast(&c, &shape));
    let (left, right) = (Operand::new(&a), Operand::new(&b));
    Array::from_fn(a.dtype(), &shape, move |index| {
        let (matrix, row, column) = (index / (m * n), index / n % m, index % n);
        let a_at = |i| matrix * m * k + if trans_a { i * m + row } else { row * k + i };
        let b_at = |i| if trans_b { column * k + i } else { i * n + column };
        let addend = c.as_ref().map_or(Number::Int(0), |c| c.at(index));
        match dot(&left, &right, (0..k).map(|i| (a_at(i), b_at(i)))) {
            Number::Float(sum) => Number::Float(alpha * sum + beta * addend.float()),
            Number::Int(sum) => {
                // Exact for scales from 2^-12 to 2^24, and for rounder ones below that.
                let unit = 2f64.powi(36);
                Number::Int((sum * (alpha * unit) as i128 + addend.int() * (beta * unit) as i128) / unit as i128)
            }
        }
    })
}
