//! The `norm` ops.
