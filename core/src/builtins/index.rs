//! Shape logic of the index ops.

use super::layout::walk::{StridedWalk, layout_walk};
use super::shape::{strides, with_dim, wrap_axis};
use crate::eval::Eval;

/// Whether every position of `indices` is one of `data`, apart from its coordinate on `axis`.
pub fn index_fits(indices: &[i64], data: &[i64], axis: i64) -> Eval<bool> {
    let axis = wrap_axis(axis, data.len() as i64)? as usize;
    Ok(indices.len() == data.len() && (0..data.len()).all(|i| i == axis || indices[i] <= data[i]))
}

/// Walks `data` element by element along the positions of `indices`, standing still on `axis`.
pub fn index_elements_walk(indices: &[i64], data: &[i64], axis: i64) -> Eval<StridedWalk> {
    layout_walk(indices, &with_dim(&strides(data)?, axis, 0)?, 0, 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_may_be_longer_only_on_the_axis() {
        assert_eq!(index_fits(&[2, 9], &[3, 4], -1), Ok(true));
        assert_eq!((index_fits(&[2, 9], &[3, 4], 0), index_fits(&[2], &[3, 4], 0)), (Ok(false), Ok(false)));
    }

    #[test]
    fn whole_inner_axes_merge() {
        let walk = index_elements_walk(&[2, 9, 4, 8], &[3, 5, 4, 8], 1).unwrap();
        assert_eq!(
            (walk.columns, walk.column_stride, &*walk.dims, &*walk.strides),
            (32, 1, &[9, 2][..], &[0, 160][..])
        );
    }
}
