//! The `logic` ops.
