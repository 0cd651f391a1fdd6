//! The `vision` ops.
