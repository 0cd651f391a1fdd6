//! Tensors whose dtype is a value, and calls by op name: for inference engines.
//!
//! ```
//! use opkiln::dynamic::{self, AnyTensor, Args};
//! use opkiln::{Gpu, Tensor};
//!
//! let gpu = Gpu::new()?;
//! let x = AnyTensor::from(Tensor::from_slice(&gpu, &[1u8, 3], [2])?);
//! let args = Args::new().input("X", &x).input("Y", &x).attribute("direction", "LEFT");
//! let outputs = dynamic::op("BitShift")?.run(&gpu, &args)?;
//! assert_eq!(outputs[0].typed::<u8>()?.to_vec()?, [2, 24]);
//! # Ok::<(), opkiln::Error>(())
//! ```
//!
//! Calling by name links every enabled op.

mod args;
pub(crate) mod lookup;
mod tensor;

use std::fmt;
use std::ops::RangeInclusive;

#[cfg(feature = "conformance")]
pub(crate) use args::Kind;
pub use args::{Args, Value};
pub use tensor::AnyTensor;

pub use crate::call::Port;
use crate::call::{OpInfo, Outputs, TypeRef};
use crate::error::error;
use crate::gpu::caps::Caps;
use crate::kernel::Kernel;
use crate::tensor::RawTensor;
use crate::{DType, Gpu, Result};
use lookup::Lookup;

type Run = fn(&Gpu, &Lookup<'_>, &[&[&RawTensor]]) -> Result<Outputs>;
type Variant = (&'static str, fn(&Caps) -> bool);

/// An op that can be called by name.
pub struct Op {
    #[doc(hidden)]
    pub info: &'static OpInfo,
    #[doc(hidden)]
    pub domain: &'static str,
    #[doc(hidden)]
    pub opsets: Option<RangeInclusive<i64>>,
    /// Each with the type variable that it binds.
    #[doc(hidden)]
    pub attributes: &'static [(&'static str, TypeRef)],
    /// The attributes that bind theirs by being an element, and not by naming a dtype.
    #[doc(hidden)]
    pub elements: &'static [&'static str],
    #[doc(hidden)]
    pub type_defaults: &'static [TypeRef],
    #[doc(hidden)]
    pub variants: &'static [Variant],
    #[doc(hidden)]
    pub kernels: &'static [&'static Kernel],
    #[doc(hidden)]
    pub run: Run,
}

/// Every op of the enabled sets.
pub fn ops() -> &'static [&'static Op] {
    crate::ops::DYNAMIC
}

/// The op with this name, such as `Add`, `ai.onnx.Add` or `com.microsoft.MatMulNBits`.
///
/// Where two domains have an op of one name, such as `Gelu`, the name alone means ONNX's.
pub fn op(name: &str) -> Result<&'static Op> {
    let found = ops().iter().copied().find(|op| op.answers_to(name));
    found.ok_or_else(|| {
        let absent = crate::ops::ABSENT.iter().find(|(domain, own, _)| is_named(domain, own, name));
        let hint = absent.map(|(.., feature)| format!(": enable opkiln's feature `{feature}`"));
        error!(Unsupported, "there is no op {name} in the enabled sets{}", hint.unwrap_or_default())
    })
}

/// Whether `name` is an op's label, or its name with its domain.
fn is_named(domain: &str, label: &str, name: &str) -> bool {
    name == label || without(domain, name) == Some(without(domain, label).unwrap_or(label))
}

fn without<'a>(domain: &str, name: &'a str) -> Option<&'a str> {
    name.strip_prefix(domain)?.strip_prefix('.')
}

impl Op {
    /// The name, without the domain.
    pub fn name(&self) -> &'static str {
        without(self.domain, self.label()).unwrap_or(self.label())
    }

    /// Its shortest name, which errors and its folder have: with the domain only if ONNX has an op of that name too.
    #[doc(hidden)]
    pub fn label(&self) -> &'static str {
        self.info.name
    }

    /// The domain, such as `ai.onnx`.
    pub fn domain(&self) -> &'static str {
        self.domain
    }

    /// The opsets in which a node of this name means what the op computes. All of opkiln's own ops state theirs.
    ///
    /// A node of an older opset can differ without any error: before 13, Softmax flattens its input at `axis`.
    ///
    /// ```
    /// assert_eq!(opkiln::dynamic::op("BitShift")?.opsets(), Some(11..=29));
    /// # Ok::<(), opkiln::Error>(())
    /// ```
    pub fn opsets(&self) -> Option<RangeInclusive<i64>> {
        self.opsets.clone()
    }

    pub(crate) fn answers_to(&self, name: &str) -> bool {
        is_named(self.domain, self.label(), name)
    }

    /// The inputs, in the order of the op's arguments. That isn't always ONNX's, so match them by [`Port::onnx_name`].
    pub fn inputs(&self) -> &'static [Port] {
        self.info.inputs
    }

    /// The outputs, in the order in which [`run`](Self::run) gives them.
    pub fn outputs(&self) -> &'static [Port] {
        self.info.outputs
    }

    /// The variants whose requirements `gpu` meets.
    pub fn variants(&self, gpu: &Gpu) -> Vec<&'static str> {
        self.variants.iter().filter(|(_, runs)| runs(gpu.caps())).map(|(id, _)| *id).collect()
    }

    /// Runs the op. It gives the required outputs and the ones that `args` ask for, in the order of the ports.
    pub fn run(&self, gpu: &Gpu, args: &Args) -> Result<Vec<AnyTensor>> {
        Ok(self.call(gpu, args)?.0.into_iter().map(|(_, tensor)| AnyTensor(tensor)).collect())
    }

    pub(crate) fn call(&self, gpu: &Gpu, args: &Args) -> Result<Outputs> {
        let call = || {
            let lookup = Lookup::new(self, args)?;
            let targets = lookup.targets()?;
            (self.run)(gpu, &lookup, &targets.iter().map(Vec::as_slice).collect::<Vec<_>>())
        };
        call().map_err(|error| error.in_op(self.label(), ""))
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.domain, self.name())
    }
}

impl Port {
    /// opkiln's name for it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// ONNX's name for it.
    pub fn onnx_name(&self) -> &'static str {
        self.onnx
    }

    /// Whether a call can leave it out.
    pub fn is_optional(&self) -> bool {
        self.optional
    }

    /// Whether it holds a list of tensors.
    pub fn is_variadic(&self) -> bool {
        self.variadic
    }

    /// Whether it takes a [`Value`] on the host, and no tensor.
    pub fn is_host(&self) -> bool {
        self.host
    }

    /// Whether it takes bytes that are [packed](crate::Packed).
    pub fn is_packed(&self) -> bool {
        self.raw || self.dtype == TypeRef::Fixed(DType::PackedU8)
    }
}

/// The port that a name means. opkiln's names win over ONNX's.
pub(crate) fn position(ports: &[Port], name: &str) -> Option<usize> {
    ports.iter().position(|port| port.name == name).or_else(|| ports.iter().position(|port| port.onnx == name))
}
