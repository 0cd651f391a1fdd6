//! The `layout` ops.
