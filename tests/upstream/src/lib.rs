//! Ten of upstream's manifests. Identity has its own templates, and the others have ours.
//!
//! BitCast takes the dtypes that its manifest's guards can accept:
//!
//! ```
//! fn cast(x: &opkiln::Tensor<i8>) -> opkiln::Result<opkiln::Tensor<u8>> {
//!     opkiln_upstream::bit_cast(x)
//! }
//! ```
//!
//! and no others:
//!
//! ```compile_fail,E0277
//! fn cast(x: &opkiln::Tensor<i8>) -> opkiln::Result<opkiln::Tensor<f32>> {
//!     opkiln_upstream::bit_cast(x)
//! }
//! ```

include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
