//! Shape logic of the quant ops.

use super::shape::{numel, wrap_axis};
use crate::eval::{Eval, Ints, ceil_div};
use crate::fault;

/// Which scale each element of a tensor takes. The tensor is seen as `[outer, length, inner]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantLayout {
    /// 0 for one scale, 1 for one for each of `length`, and 2 for `[outer, blocks, inner]` of them.
    pub granularity: i64,
    pub length: i64,
    pub inner: i64,
    pub block: i64,
    pub blocks: i64,
    /// Whether every four elements have scales that are `lane_step` apart, and none are left over.
    pub by_fours: bool,
    pub lane_step: i64,
}

/// Checks the shape of QuantizeLinear's or DequantizeLinear's scale against the tensor's.
pub fn quant_layout(x: &[i64], scale: &[i64], axis: i64, block: i64) -> Eval<QuantLayout> {
    if block < 0 {
        return Err(fault!("block_size {} is negative", block));
    }
    if numel(scale)? == 1 && (block == 0 || scale.len() <= 1) {
        let by_fours = numel(x)? % 4 == 0;
        return Ok(QuantLayout { granularity: 0, length: 1, inner: 1, block: 1, blocks: 1, by_fours, lane_step: 0 });
    }
    let (rank, scale_rank) = (x.len() as i64, scale.len() as i64);
    let axis = wrap_axis(axis, rank)? as usize;
    let (length, inner) = (x[axis], numel(&x[axis + 1..])?);
    if block == 0 {
        if scale_rank != 1 {
            return Err(fault!("the scale has rank {}, and without a block_size must have rank 0 or 1", scale_rank));
        }
        if scale[0] != length {
            return Err(fault!("there are {} scales for axis {}, of length {}", scale[0], axis as i64, length));
        }
        let by_fours = if inner == 1 { length % 4 == 0 } else { inner % 4 == 0 };
        let lane_step = (inner == 1).into();
        return Ok(QuantLayout { granularity: 1, length, inner, block: 1, blocks: length, by_fours, lane_step });
    }
    if scale_rank != rank {
        return Err(fault!("a blocked scale has rank {}, and x has rank {}", scale_rank, rank));
    }
    let blocks = ceil_div(length, block)?;
    for (at, (&have, &dim)) in scale.iter().zip(x).enumerate() {
        let want = if at == axis { blocks } else { dim };
        if have != want {
            return Err(fault!("axis {} of the blocked scale has length {}, and needs {}", at as i64, have, want));
        }
    }
    let block = block.min(length.max(1));
    let by_fours = if inner == 1 { length % 4 == 0 && block % 4 == 0 } else { inner % 4 == 0 };
    Ok(QuantLayout { granularity: 2, length, inner, block, blocks, by_fours, lane_step: (inner != 1).into() })
}

/// The bits of a number with `size` digits in base `radix`, which is how Pack joins codes.
pub fn quant_group_bits(radix: i64, size: i64) -> Eval<i64> {
    if !(2..=256).contains(&radix) {
        return Err(fault!("radix is {}, and must be from 2 to 256", radix));
    }
    match u32::try_from(size).ok().filter(|size| *size > 0).and_then(|size| radix.checked_pow(size)) {
        Some(values) => Ok(i64::from((values - 1).ilog2()) + 1),
        None => Err(fault!("group_size is {}: it must be positive, and {} to that power below 2^63", size, radix)),
    }
}

/// How far apart the zero points or scales of a product's operand lie: from matrix to matrix, and from line to line.
///
/// The lines are the rows of the `left` operand, and the columns of the right one.
pub fn quant_zero_point_strides(operand: &[i64], zero_point: &[i64], left: bool) -> Eval<Ints> {
    if numel(zero_point)? == 1 {
        return Ints::of(&[0, 0]);
    }
    let split = |shape: &[i64]| match *shape {
        [.., rows, columns] => {
            if left {
                (rows, columns)
            } else {
                (columns, rows)
            }
        }
        _ => (1, 1),
    };
    let lines = split(operand).0;
    let (given, along_k) = if let [given] = *zero_point { (given, 1) } else { split(zero_point) };
    if along_k != 1 {
        return Err(fault!("a scale or zero point has {} values along the summed axis, and must have 1", along_k));
    }
    if given != lines && given != 1 {
        return Err(fault!("a scale or zero point has {} values for {} rows or columns", given, lines));
    }
    let [batch, own] = [operand, zero_point].map(|shape| &shape[..shape.len().saturating_sub(2)]);
    let (matrices, sets) = (numel(batch)?, numel(own)?);
    if sets != 1 && (sets != matrices || !batch.ends_with(own)) {
        return Err(fault!(
            "a scale or zero point for {} matrices doesn't have the batch axes of its operand's {}",
            sets,
            matrices
        ));
    }
    Ints::of(&[if sets == 1 { 0 } else { given }, (given != 1).into()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_takes_the_bits_of_its_highest_value() {
        assert_eq!(
            [(2, 1), (8, 1), (3, 5), (3, 39), (2, 62)].map(|(r, g)| quant_group_bits(r, g)),
            [1, 3, 8, 62, 62].map(Ok)
        );
        assert!(
            [(1, 1), (257, 1), (3, 0), (2, 63), (3, 1 << 40)].iter().all(|(r, g)| quant_group_bits(*r, *g).is_err())
        );
    }

    #[test]
    fn granularity_follows_the_scale() {
        let layout = |scale: &[i64], axis, block| {
            quant_layout(&[3, 6, 8], scale, axis, block).map(|it| (it.granularity, it.by_fours, it.lane_step))
        };
        assert_eq!((layout(&[], 9, 0), layout(&[1], 1, 0)), (Ok((0, true, 0)), Ok((0, true, 0))));
        assert_eq!((layout(&[6], 1, 0), layout(&[8], -1, 0)), (Ok((1, true, 0)), Ok((1, true, 1))));
        assert_eq!((layout(&[3, 2, 8], 1, 4), layout(&[3, 6, 3], 2, 3)), (Ok((2, true, 1)), Ok((2, false, 0))));
        assert_eq!(layout(&[3, 6, 1], 2, i64::MAX), Ok((2, true, 0)));
        assert!(layout(&[5], 1, 0).is_err() && layout(&[3, 6, 8], 1, 0).is_err() && layout(&[3, 1, 8], 1, 4).is_err());
    }

    #[test]
    fn zero_points_are_per_tensor_or_per_line() {
        let strides = |zero_point: &[i64], left| {
            quant_zero_point_strides(&[2, 3, 4, 5], zero_point, left).map(|it| [it[0], it[1]])
        };
        assert_eq!(
            [strides(&[], true), strides(&[4], true), strides(&[1, 5], false)],
            [[0, 0], [0, 1], [0, 1]].map(Ok)
        );
        assert_eq!([strides(&[2, 3, 4, 1], true), strides(&[2, 3, 1, 1], false)], [[4, 1], [1, 0]].map(Ok));
        assert!(strides(&[5], true).is_err() && strides(&[4, 5], true).is_err() && strides(&[3, 4, 1], true).is_err());
    }
}
