//! The `activation` ops.
