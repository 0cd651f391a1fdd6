//! The `detect` ops.

mod deform_conv;
mod regions;
mod suppression;
