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
//! docs/adding-an-op.md in opkiln's repository is the tutorial, and docs/manifest-format.md the reference.
//! This package also has `manifest.schema.json`, for editors, and the command `opkiln-codegen`, which checks
//! a folder of ops and prints their WGSL and Rust.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

// Each op goes through read → check → specialise → kernel (render, validate) → emit. A graph is composed in `fuse`.
mod builtins;
#[doc(hidden)]
#[allow(missing_docs, reason = "public only for opkiln-onnx")]
pub mod catalog;
mod check;
mod declare;
mod diagnostic;
mod dtype;
mod emit;
mod fold;
mod fuse;
mod generator;
mod ir;
mod kernel;
mod library;
mod model;
mod output;
mod read;
mod specialise;
mod summary;
mod sweep;

pub use declare::{Call, Value};
pub use diagnostic::Error;
pub use generator::Generator;
#[doc(hidden)]
pub use output::Generated;
