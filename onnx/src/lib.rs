//! opkiln's model compiler: an .onnx file in, a typed Rust struct out.
//!
//! In a build script:
//!
//! ```no_run
//! fn main() -> Result<(), opkiln_onnx::Error> {
//!     opkiln_onnx::Compiler::new().model("MiniLm", "models/minilm.onnx").build()
//! }
//! ```
//!
//! and in the crate, which also depends on `opkiln`, with no op set enabled:
//!
//! ```text
//! include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));
//!
//! let model = MiniLm::load(&gpu, "models/minilm.onnx")?;
//! let hidden = model.run(&input_ids, &attention_mask, &token_type_ids)?.last_hidden_state;
//! ```
//!
//! docs/models.md in opkiln's repository is the guide. This package also has the command `opkiln-onnx`, which
//! inspects a model and prints its code.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

// Each model goes through import → upgrade → place (which infers too) → rewrite → allocate → emit.
mod allocate;
mod compiler;
#[allow(missing_docs, reason = "public only for opkiln's own tools")]
mod describe;
mod emit;
mod error;
mod fuse;
mod graph;
mod halve;
mod import;
mod model;
mod place;
mod program;
mod retype;
mod rewrite;
mod state;
mod tensor;
mod upgrade;
mod widen;

#[doc(hidden)]
pub use compiler::Compiled;
pub use compiler::Compiler;
#[doc(hidden)]
pub use describe::{Interface, PortInfo};
pub use error::Error;
pub use model::Model;
