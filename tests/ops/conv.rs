//! The `conv` ops.
