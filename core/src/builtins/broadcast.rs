//! NumPy's broadcasting.

use crate::eval::{Eval, Ints, MAX_LIST, mul};
use crate::fault;

/// The length of the axis that is `back` from the last, or 1 past the rank.
fn from_end(shape: &[i64], back: usize) -> i64 {
    shape.iter().rev().nth(back).copied().unwrap_or(1)
}

/// The shape that both broadcast to.
pub fn broadcast_shape(a: &[i64], b: &[i64]) -> Eval<Ints> {
    Ints::try_collect((0..a.len().max(b.len())).rev().map(|back| match (from_end(a, back), from_end(b, back)) {
        (1, other) | (other, 1) => Ok(other),
        (a, b) if a == b => Ok(a),
        (a, b) => Err(fault!("lengths {} and {} don't broadcast, on axis {}", a, b, -1 - back as i64)),
    }))
}

/// Whether `from` broadcasts to `to`.
pub fn broadcastable(from: &[i64], to: &[i64]) -> bool {
    broadcast_shape(from, to).is_ok_and(|shape| *shape == *to)
}

/// The shape of `numpy.matmul(a, b)`.
pub fn matmul_shape(a: &[i64], b: &[i64]) -> Eval<Ints> {
    let (Some(&columns), Some(&rows)) = (a.last(), b.get(b.len().saturating_sub(2))) else {
        return Err(fault!("a scalar has no matrix product"));
    };
    if columns != rows {
        return Err(fault!("the left side has {} columns, and the right side {} rows", columns, rows));
    }
    let mut shape = broadcast_shape(&a[..a.len().saturating_sub(2)], &b[..b.len().saturating_sub(2)])?;
    if a.len() > 1 {
        shape.push(from_end(a, 1))?;
    }
    if b.len() > 1 {
        shape.push(from_end(b, 0))?;
    }
    Ok(shape)
}

/// How to walk up to three operands along an output. Lists are innermost first, and never empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walk {
    pub dims: Ints,
    /// The strides of each operand: 0 along an axis that it is broadcast on.
    pub a: Ints,
    pub b: Ints,
    pub c: Ints,
}

/// Walks `out` in as few axes as the operands allow. Pass `[]` for an unused operand.
pub fn merge_broadcast(out: &[i64], a: &[i64], b: &[i64], c: &[i64]) -> Eval<Walk> {
    let (mut dims, mut strides) = ([1; MAX_LIST], [[0; MAX_LIST]; 3]);
    let (mut rank, mut seen, mut last_broadcast) = (0, [1; 3], None);
    for (back, &length) in out.iter().rev().take(MAX_LIST).enumerate().filter(|(_, length)| **length != 1) {
        let own = [from_end(a, back), from_end(b, back), from_end(c, back)];
        let steps: [i64; 3] = std::array::from_fn(|i| if own[i] == 1 { 0 } else { seen[i] });
        let broadcast = Some(steps.map(|step| step == 0));
        if broadcast != last_broadcast {
            (0..3).for_each(|i| strides[i][rank] = steps[i]);
            (rank, last_broadcast) = (rank + 1, broadcast);
        }
        dims[rank - 1] = mul(dims[rank - 1], length)?;
        for (seen, own) in seen.iter_mut().zip(own) {
            *seen = mul(*seen, own)?;
        }
    }
    let list = |items| Ints::Inline { len: rank.max(1) as u8, items };
    Ok(Walk { dims: list(dims), a: list(strides[0]), b: list(strides[1]), c: list(strides[2]) })
}

/// The runs of an output's axes that one operand follows, innermost first. There are four, and those to spare have a
/// length of 1. Element `i` of the output is at `i / spans[r] % lengths[r]` along run `r`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BroadcastRuns {
    pub spans: Ints,
    pub lengths: Ints,
    /// Whether neighbours in the output are neighbours in the operand, and not one element.
    pub adjacent: bool,
    /// Whether that holds for each four elements from a multiple of four.
    pub by_fours: bool,
}

/// How `operand` lies along `out`, which it broadcasts to.
pub fn broadcast_runs(out: &[i64], operand: &[i64]) -> Eval<BroadcastRuns> {
    let (mut spans, mut lengths) = ([1; 4], [1; 4]);
    let (mut runs, mut passed, mut is_in_run) = (0, 1, false);
    for (back, &length) in out.iter().rev().enumerate().filter(|(_, length)| **length != 1) {
        let follows = from_end(operand, back) != 1;
        if follows && !is_in_run {
            *spans.get_mut(runs).ok_or(fault!("a tensor has more than {} axes", 8))? = passed;
            runs += 1;
        }
        if follows {
            lengths[runs - 1] = mul(lengths[runs - 1], length)?;
        }
        (passed, is_in_run) = (mul(passed, length)?, follows);
    }
    let adjacent = runs > 0 && spans[0] == 1;
    let by_fours = runs == 0 || if adjacent { lengths[0] } else { spans[0] } % 4 == 0;
    Ok(BroadcastRuns { spans: Ints::of(&spans)?, lengths: Ints::of(&lengths)?, adjacent, by_fours })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operand_follows_runs_of_axes() {
        let runs = broadcast_runs(&[2, 3, 1, 4, 5, 6], &[2, 1, 1, 4, 5, 1]).unwrap();
        assert_eq!((&*runs.spans, &*runs.lengths), (&[6, 360, 1, 1][..], &[20, 2, 1, 1][..]));
        let flags = |out: &[i64], own: &[i64]| broadcast_runs(out, own).map(|runs| (runs.adjacent, runs.by_fours));
        assert_eq!([flags(&[3, 4], &[4]), flags(&[4, 3], &[3])], [Ok((true, true)), Ok((true, false))]);
        assert_eq!([flags(&[3, 4], &[3, 1]), flags(&[4, 3], &[4, 1])], [Ok((false, true)), Ok((false, false))]);
        assert_eq!(flags(&[4, 3], &[1]), Ok((false, true)));
        assert!(flags(&[2; 9], &[2, 1, 2, 1, 2, 1, 2, 1, 2]).is_err());
    }

    #[test]
    fn shapes_broadcast_from_the_end() {
        assert_eq!(*broadcast_shape(&[3, 1, 0], &[4, 1]).unwrap(), [3, 4, 0]);
        assert_eq!(
            broadcast_shape(&[2, 3], &[4]).unwrap_err().to_string(),
            "lengths 3 and 4 don't broadcast, on axis -1"
        );
        assert!(broadcastable(&[1, 3], &[2, 3]) && !broadcastable(&[2, 3], &[1, 3]) && !broadcastable(&[1, 3], &[3]));
    }

    #[test]
    fn vectors_lose_their_matmul_axis() {
        assert_eq!(*matmul_shape(&[5, 1, 2, 3], &[4, 3, 6]).unwrap(), [5, 4, 2, 6]);
        assert_eq!(*matmul_shape(&[3], &[4, 3, 6]).unwrap(), [4, 6]);
        assert!(matmul_shape(&[3], &[3]).unwrap().is_empty());
        assert!(matmul_shape(&[2, 3], &[4, 2]).is_err() && matmul_shape(&[], &[1]).is_err());
    }

    #[test]
    fn neighbours_merge_when_every_operand_agrees() {
        let walk = merge_broadcast(&[2, 3, 1, 4, 5], &[2, 3, 1, 4, 5], &[4, 5], &[]).unwrap();
        assert_eq!((&*walk.dims, &*walk.a, &*walk.b, &*walk.c), (&[20, 6][..], &[1, 20][..], &[1, 0][..], &[0, 0][..]));
        assert_eq!(*merge_broadcast(&[], &[], &[], &[]).unwrap().dims, [1]);
    }
}
