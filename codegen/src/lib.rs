//! opkiln's generator: op manifests and WGSL templates in, typed Rust dispatch functions out.
//!
//! In a build script:
//!
//! ```no_run
//! fn main() -> Result<(), opkiln_codegen::Error> {
//!     opkiln_codegen::Generator::new().ops("ops").build()
//! }
//! ```
//!
//! and in the crate, which also depends on `opkiln`:
//!
//! ```text
//! pub mod ops {
//!     include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
//! }
//! ```
//!
//! Each op goes through read → check → specialise → render → validate → emit, a module for each.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod builtins;
mod check;
mod diagnostic;
mod dtype;
mod emit;
mod fold;
mod generator;
mod ir;
mod kernel;
mod model;
mod output;
mod read;
mod specialise;
mod summary;
mod sweep;

pub use diagnostic::Error;
pub use generator::Generator;
pub use output::Generated;
