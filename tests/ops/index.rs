//! The `index` ops.
