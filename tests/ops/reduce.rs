//! The `reduce` ops.
