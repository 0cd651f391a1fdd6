//! Pack and Unpack, bit by bit.

use opkiln::DType::U8;
use opkiln::conformance::{Array, Case};

use super::support::{Read, ravel, unravel, wrap};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(vec![match case.op.as_str() {
        "Pack" => pack(case),
        "Unpack" => unpack(case),
        _ => return None,
    }])
}

/// The radix, the codes of a group, and its bits.
fn groups(case: &Case) -> (i128, usize, usize) {
    let radix = i128::from(case.int("bits").map_or_else(|| case.int("radix").unwrap(), |bits| 1 << bits));
    let size = case.int("group_size").unwrap_or(1) as usize;
    (radix, size, (0..).find(|bits| 1 << bits >= radix.pow(size as u32)).unwrap())
}

/// Rows of another length. `f` gets a place in one, and the input's row, which goes on with zeros.
fn by_rows(
    case: &Case,
    dtype: opkiln::DType,
    length: impl Fn(usize) -> usize,
    f: impl Fn(usize, &dyn Fn(usize) -> i128) -> i128 + Send + Sync + 'static,
) -> Array {
    let x = case.input("x");
    let (axis, mut shape) = (wrap(case.int("axis").unwrap_or(-1), x.shape().len()), x.shape().to_vec());
    shape[axis] = length(shape[axis]);
    Array::from_fn(dtype, &shape.clone(), move |index| {
        let at = unravel(index, &shape);
        f(at[axis], &|along| {
            let mut at = at.clone();
            at[axis] = along;
            if along < x.shape()[axis] { x.at(ravel(&at, x.shape())).int() } else { 0 }
        })
    })
}

fn pack(case: &Case) -> Array {
    let ((radix, size, bits), dtype) = (groups(case), case.dtype("output_type").unwrap_or(U8));
    let width = dtype.bits() as usize;
    let words = |codes: usize| (codes.div_ceil(size) * bits).div_ceil(width);
    by_rows(case, dtype, words, move |word, code| {
        let group = |n: usize| (0..size).map(|j| code(n * size + j).min(radix - 1) * radix.pow(j as u32)).sum::<i128>();
        let bit = |at: usize| group(at / bits) >> (at % bits) & 1;
        (0..width).map(|k| bit(word * width + k) << k).sum()
    })
}

fn unpack(case: &Case) -> Array {
    let ((radix, size, bits), width) = (groups(case), case.input("x").dtype().bits() as usize);
    let count = case.host_ints("count").unwrap()[0] as usize;
    by_rows(
        case,
        U8,
        |_| count,
        move |code, word| {
            let bit = |at: usize| word(at / width) >> (at % width) & 1;
            let group: i128 = (0..bits).map(|k| bit(code / size * bits + k) << k).sum();
            group / radix.pow((code % size) as u32) % radix
        },
    )
}
