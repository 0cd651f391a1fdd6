//! ONNX operators for wgpu, with kernels that are generated and validated at build time.
//!
//! ```
//! use opkiln::{Gpu, Tensor, ops};
//!
//! let gpu = Gpu::new()?;
//! let x = Tensor::from_slice(&gpu, &[1.0f32, -2.5, 0.5, 4.0], [2, 2])?;
//! let bits: Tensor<u32> = ops::bit_cast(&x)?;
//! let flipped = ops::bitwise_not(&bits)?;
//! assert_eq!(flipped.to_vec()?[0], !1.0f32.to_bits());
//! # Ok::<(), opkiln::Error>(())
//! ```
//!
//! A dtype that an op doesn't take is a compile error, or for an optional input an [`Error`] from the call:
//!
//! ```compile_fail,E0277
//! # fn f(x: &opkiln::Tensor<f32>) {
//! opkiln::ops::bitwise_not(x);
//! # }
//! ```
//!
//! [`Gpu`] is a device and its queue of work, [`Tensor`] a handle on its memory, and [`ops`] has the
//! operators of the sets that you enable as Cargo features. A [`Plan`] replays a run of ops. The modules
//! `wgpu31` and `wgpu30` share a device, buffers and [textures](texture) with your own wgpu code.
#![cfg_attr(docsrs, feature(doc_cfg))]
#![deny(unsafe_code)]
#![warn(missing_docs)]
// In a browser, wgpu's objects stay on their thread.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

// Generated code names the runtime the same way here and in other crates.
extern crate self as opkiln;

#[cfg(not(any(feature = "wgpu31", feature = "wgpu30")))]
compile_error!("opkiln needs the feature `wgpu31` or `wgpu30`, to match the application's wgpu");

mod backend;
#[allow(missing_docs, reason = "public only for generated code")]
mod call;
#[cfg(feature = "conformance")]
pub mod conformance;
#[cfg(feature = "dynamic")]
pub mod dynamic;
mod element;
mod error;
mod gpu;
#[allow(missing_docs, reason = "public only for generated code")]
mod kernel;
#[allow(missing_docs, reason = "public only for generated code")]
mod model;
mod plan;
pub mod small;
mod tensor;
pub mod texture;

#[cfg(feature = "wgpu30")]
pub use backend::wgpu30;
#[cfg(feature = "wgpu31")]
pub use backend::wgpu31;
pub use element::{AnyFloat, Element, Float, Int, Number, Packed, Storable};
pub use error::{Error, ErrorKind, Result};
pub use gpu::profile::DeviceProfile;
pub use gpu::{Gpu, MemoryStats};
#[doc(no_inline)]
pub use half::{bf16, f16};
#[doc(inline)]
pub use opkiln_core::DType;
use opkiln_core::eval;
pub use plan::{Plan, Step};
pub use tensor::{MAX_RANK, Reading, Tensor};

/// The operators.
///
/// Each has a function, which takes its required inputs and attributes, and a builder, which has the rest.
/// Calls return at once: the work is queued, and takes effect in call order.
#[doc = include_str!("ops.md")]
pub mod ops {
    include!(concat!(env!("OUT_DIR"), "/opkiln/ops.rs"));
}

/// What generated code calls. It changes with the generator, and is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use opkiln_core::builtins::*;
    pub use opkiln_core::eval::*;

    pub use crate::call::{Call, OpInfo, Outputs, Port, Real, TypeRef, packed::*, support::*};
    #[cfg(feature = "conformance")]
    pub use crate::conformance::{listing::list_kernels, stand_in::stand_in};
    #[cfg(feature = "dynamic")]
    pub use crate::dynamic::{Op, lookup::required};
    pub use crate::element::scalar;
    pub use crate::gpu::caps::{Caps, Vendor};
    pub use crate::kernel::{Access, Kernel};
    pub use crate::tensor::RawTensor;
    pub use crate::tensor::convert::{Conversion, KERNEL as CONVERT, RoundMode};
    pub mod model {
        pub use crate::model::*;
    }
    pub use crate::{
        AnyFloat, DType, Element, Float, Gpu, Int, Number, Packed, Result, Storable, Tensor, bf16, f16, small,
    };
}
