//! Shapes of the elementwise ops that take any number of inputs.

use super::broadcast::broadcast_shape;
use crate::eval::{Eval, Ints, Shapes};

/// The shape that all of `shapes` broadcast to.
pub fn elementwise_common_shape(shapes: Shapes<'_>) -> Eval<Ints> {
    shapes.iter().try_fold(Ints::default(), |common, shape| broadcast_shape(&common, &shape))
}

/// Whether each of `shapes` holds `count` elements, so that none is broadcast.
pub fn elementwise_all_hold(shapes: Shapes<'_>, count: i64) -> bool {
    shapes.iter().all(|shape| shape.iter().try_fold(1i64, |product, &dim| product.checked_mul(dim)) == Some(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_has_a_say() {
        assert_eq!(*elementwise_common_shape(Shapes::Lists(&[&[3], &[], &[2, 1], &[0, 1, 1]])).unwrap(), [0, 2, 3]);
        assert!(elementwise_common_shape(Shapes::Lists(&[&[3], &[1], &[2]])).is_err());
    }

    #[test]
    fn leading_ones_are_no_broadcast() {
        assert!(elementwise_all_hold(Shapes::Lists(&[&[2, 3], &[1, 2, 3]]), 6));
        assert!(!elementwise_all_hold(Shapes::Lists(&[&[2, 3], &[3]]), 6));
    }
}
