//! The `reduce` ops.

use opkiln::conformance::{Array, Case};

pub fn reference(_: &Case) -> Option<Vec<Array>> {
    None
}
