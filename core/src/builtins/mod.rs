//! The functions that manifests call: at build time where their arguments are known, and else at each call.
//!
//! Each `pub fn` is a builtin and each `pub struct` a record, and `table/mod.rs` lists them.
//! Builtins get unchecked input, so they use checked arithmetic, and they never allocate.

pub mod broadcast;
pub mod center;
pub mod conv;
pub mod conv_transpose;
pub mod einsum;
pub mod elementwise;
pub mod index;
pub mod layout;
pub mod linalg;
pub mod llm;
pub mod norm;
pub mod pool;
pub mod profile;
pub mod quant;
pub mod random;
pub mod recurrent;
pub mod reduce;
pub mod resize;
pub mod shape;
pub mod signal;
pub mod window;
