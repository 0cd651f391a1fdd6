//! The functions that manifests call at run time.
//!
//! The generator reads this folder: each `pub fn` is a builtin, and each `pub struct` a record.
//! Builtins get unchecked input, so they use checked arithmetic, and they never allocate.

pub mod broadcast;
pub mod shape;

pub mod elementwise;

pub mod layout;

pub mod index;

pub mod reduce;

pub mod norm;

pub mod linalg;

pub mod conv;

pub mod conv_transpose;
pub mod pool;

pub mod resize;

pub mod llm;

pub mod quant;
