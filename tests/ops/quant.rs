//! The `quant` ops.
