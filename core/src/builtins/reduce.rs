//! Shape logic of the reduce ops.
//!
//! A set of axes is a mask, with bit `i` for axis `i`.

use crate::builtins::profile::Profile;
use crate::builtins::shape::{numel, wrap_axis};
use crate::eval::{Eval, Ints, MAX_LIST, ceil_div, log2_ceil, mul, pow};
use crate::fault;

/// The mask of `axes`, each counted from either end. An empty list stands for `otherwise`.
pub fn reduce_mask(axes: &[i64], rank: i64, otherwise: i64) -> Eval<i64> {
    axes.iter().try_fold(if axes.is_empty() { otherwise } else { 0 }, |mask, &axis| {
        let bit = pow(2, wrap_axis(axis, rank)?)?;
        if mask & bit == 0 { Ok(mask | bit) } else { Err(fault!("axis {} is named twice", axis)) }
    })
}

/// The mask of the axes from `first` on.
pub fn reduce_mask_from(first: i64, rank: i64) -> Eval<i64> {
    Ok(pow(2, rank)? - pow(2, first.min(rank))?)
}

/// Each axis's length, and whether `mask` names it.
fn marked(shape: &[i64], mask: i64) -> impl DoubleEndedIterator<Item = (i64, bool)> {
    shape.iter().take(MAX_LIST).enumerate().map(move |(axis, &dim)| (dim, (mask >> axis) & 1 == 1))
}

/// `shape` with the axes of `mask` removed, or kept with a length of 1.
pub fn reduce_shape(shape: &[i64], mask: i64, keep: bool) -> Eval<Ints> {
    let axes = marked(shape, mask).filter(|&(_, reduced)| keep || !reduced);
    Ints::collect(axes.map(|(dim, reduced)| if reduced { 1 } else { dim }))
}

/// Where a reduction finds its elements. Neighbouring axes of one kind are merged, so up to rank 8 a list has at
/// most four entries. Lists are innermost first, and never empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReduceLayout {
    pub outputs: i64,
    /// The elements that each output folds.
    pub length: i64,
    /// How many outputs lie side by side in the input: 1 when the innermost axis is reduced.
    pub inner: i64,
    /// 4 when all else here counts vectors of four along the innermost axis, or else 1.
    pub width: i64,
    pub kept_dims: Ints,
    pub kept_strides: Ints,
    pub dims: Ints,
    pub strides: Ints,
    /// Whether the innermost axis is a kept one, so that a vector holds four outputs.
    pub columns: bool,
}

/// The layout of reducing the axes of `mask`, in vectors where they fit and are allowed.
pub fn reduce_layout(shape: &[i64], mask: i64, row_vectors: bool, column_vectors: bool) -> Eval<ReduceLayout> {
    let mut merged = [(1, true); MAX_LIST];
    let mut rank = 0;
    // An empty tensor is never read, so only its count of outputs matters.
    if shape.contains(&0) {
        merged[..2].copy_from_slice(&[(0, true), (numel(&reduce_shape(shape, mask, false)?)?, false)]);
        rank = 2;
    } else {
        for (dim, reduced) in marked(shape, mask).rev().filter(|&(dim, _)| dim != 1) {
            match merged[..rank].last_mut() {
                Some(last) if last.1 == reduced => last.0 = mul(last.0, dim)?,
                _ => {
                    merged[rank] = (dim, reduced);
                    rank += 1;
                }
            }
        }
    }
    let (run, columns) = (merged[0].0, !merged[0].1);
    let allowed = if columns { column_vectors } else { row_vectors };
    let width = if allowed && run > 0 && run % 4 == 0 { 4 } else { 1 };
    merged[0].0 /= width;

    let [mut kept, mut folded] = [(Ints::default(), Ints::default()); 2];
    let mut stride = 1;
    for &(dim, reduced) in &merged[..rank] {
        let (dims, strides) = if reduced { &mut folded } else { &mut kept };
        dims.push(dim)?;
        strides.push(stride)?;
        stride = mul(stride, dim)?;
    }
    for (dims, strides) in [&mut kept, &mut folded] {
        if dims.is_empty() {
            dims.push(1)?;
            strides.push(0)?;
        }
    }
    Ok(ReduceLayout {
        outputs: numel(&kept.0)?,
        length: numel(&folded.0)?,
        inner: if columns { merged[0].0 } else { 1 },
        width,
        kept_dims: kept.0,
        kept_strides: kept.1,
        dims: folded.0,
        strides: folded.1,
        columns,
    })
}

/// How workgroups of 256 invocations divide into teams, each of which serves one output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReduceTeams {
    /// A team has `2^lane_bits` members.
    pub lane_bits: i64,
    /// Its members are `2^step_bits` invocations apart, so that neighbours in between read neighbouring outputs.
    pub step_bits: i64,
    /// The workgroups that cover the outputs once.
    pub tiles: i64,
    /// Each output's elements are cut into `splits` parts of `chunk`, each with a team of its own.
    pub splits: i64,
    pub chunk: i64,
}

const WORKGROUP_BITS: i64 = 8;
/// This many invocations reading neighbouring addresses make full use of a memory transaction.
const RUN_BITS: i64 = 5;
/// This many invocations fill a core twice.
const PLENTY: i64 = 4096;
/// The loads per invocation that make the merging within a team cheap by comparison.
const AMPLE_LOADS: i64 = 16;
/// Up to this many loads per invocation take less time than a second dispatch does.
const UNSPLIT_LOADS: i64 = 64;

/// Teams of `2^lane_bits` that don't split their `length` elements.
pub fn reduce_fixed_teams(outputs: i64, length: i64, inner: i64, lane_bits: i64) -> Eval<ReduceTeams> {
    let lane_bits = lane_bits.clamp(0, WORKGROUP_BITS);
    let step_bits = log2_ceil(inner).min(WORKGROUP_BITS - lane_bits);
    let tiles = ceil_div(outputs, 1 << (WORKGROUP_BITS - lane_bits))?;
    Ok(ReduceTeams { lane_bits, step_bits, tiles, splits: 1, chunk: length })
}

/// Teams whose members load `loads` elements at a time. Long rows that would leave most of `workgroups` idle are split.
pub fn reduce_teams(
    outputs: i64,
    length: i64,
    inner: i64,
    loads: i64,
    workgroups: i64,
    profile: &Profile,
) -> Eval<ReduceTeams> {
    let plenty = profile.round_cores * PLENTY;
    let side_bits = log2_ceil(inner).min(RUN_BITS);
    let mut lane_bits = log2_ceil(ceil_div(length, loads)?).min(WORKGROUP_BITS - side_bits);
    while lane_bits + side_bits > RUN_BITS && outputs > plenty >> lane_bits && length >> lane_bits < AMPLE_LOADS {
        lane_bits -= 1;
    }
    let mut teams = reduce_fixed_teams(outputs, length, inner, lane_bits)?;
    let each = ceil_div(length, 1 << lane_bits)?;
    if each > UNSPLIT_LOADS && (1..workgroups / 4).contains(&teams.tiles) {
        let share = ceil_div(each, workgroups / teams.tiles)?.max(AMPLE_LOADS);
        teams.chunk = mul(mul(ceil_div(share, loads)?, loads)?, 1 << lane_bits)?;
        teams.splits = ceil_div(length, teams.chunk)?;
    }
    Ok(teams)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks() {
        assert_eq!((reduce_mask(&[-1, 0], 3, 7), reduce_mask(&[], 3, 7)), (Ok(0b101), Ok(7)));
        assert_eq!(reduce_mask(&[2, -1], 3, 0).unwrap_err().to_string(), "axis -1 is named twice");
        assert_eq!(reduce_mask(&[0], 0, 0).unwrap_err().to_string(), "axis 0 is outside rank 0");
        assert_eq!((reduce_mask_from(1, 3), reduce_mask_from(2, 1)), (Ok(0b110), Ok(0)));
        assert_eq!(*reduce_shape(&[2, 3, 4], 0b101, true).unwrap(), [1, 3, 1]);
        assert_eq!(*reduce_shape(&[2, 3, 4], 0b101, false).unwrap(), [3]);
    }

    #[test]
    fn neighbours_merge_across_axes_of_one() {
        let rows = reduce_layout(&[5, 3, 2, 1, 6], 0b10101, true, false).unwrap();
        assert_eq!((rows.outputs, rows.length, rows.inner, rows.width), (3, 15, 1, 4));
        assert_eq!((&*rows.dims, &*rows.strides, &*rows.kept_strides), (&[3, 5][..], &[1, 9][..], &[3][..]));
        let columns = reduce_layout(&[5, 3, 8], 0b010, true, false).unwrap();
        assert_eq!((columns.outputs, columns.length, columns.inner, columns.width), (40, 3, 8, 1));
    }

    #[test]
    fn scalars_and_empty_tensors() {
        let scalar = reduce_layout(&[], 0, true, true).unwrap();
        assert_eq!((scalar.outputs, scalar.length, &*scalar.dims), (1, 1, &[1][..]));
        let empty = reduce_layout(&[2, 0, 1 << 40, 4], 0b0110, true, true).unwrap();
        assert_eq!((empty.outputs, empty.length, empty.width), (8, 0, 1));
    }

    #[test]
    fn only_few_long_rows_are_split() {
        let teams =
            |outputs, length, inner| reduce_teams(outputs, length, inner, 4, 2048, &Profile::with_cores(132)).unwrap();
        assert_eq!((teams(1, 12288, 1).splits, teams(8192, 1 << 16, 1).splits), (1, 1));
        assert_eq!((teams(1, 1 << 24, 1).splits, teams(1, 1 << 24, 1).chunk), (2048, 8192));
        let columns = teams(2048, 8192, 2048);
        assert_eq!((columns.lane_bits, columns.step_bits, columns.tiles, columns.splits), (3, 5, 64, 32));
        assert_eq!((teams(1000, 3, 1).lane_bits, teams(0, 0, 1).tiles), (0, 0));
    }
}
