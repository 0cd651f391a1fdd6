//! The `linalg` ops.
