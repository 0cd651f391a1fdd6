//! The `math` ops.
