//! What opkiln's runtime and its generator share: dtypes, checked arithmetic and shape logic.
//!
//! Depend on `opkiln`, which re-exports [`DType`]. The rest of this crate can change in any release.
#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod builtins;
mod dtype;
#[doc(hidden)]
pub mod eval;
#[doc(hidden)]
pub mod host;
#[cfg(any(feature = "table", test))]
#[doc(hidden)]
pub mod table;

#[doc(hidden)]
pub use dtype::Class;
pub use dtype::DType;
