//! Short forms of what most programs need beside their ops.

use opkiln_core::host;

use super::{RawTensor, Tensor};
use crate::error::error;
use crate::eval::Scalar;
use crate::{Number, Result, Storable};

impl<T: Storable> Tensor<T> {
    /// A view of the same memory under another shape, such as another tensor's [`shape`](Self::shape).
    ///
    /// It needs no op set. Every length is meant as it stands: ONNX's 0 and -1 are for `ops::reshape`.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.raw.view(shape.as_ref())?.typed()
    }

    /// `ops::cast`, naming only its target: `x.cast::<f16>()`. It needs the Cargo feature `math`.
    #[cfg(has_cast)]
    pub fn cast<U: Storable>(&self) -> Result<Tensor<U>> {
        crate::ops::cast(self)
    }
}

impl<T: Number> Tensor<T> {
    /// A number as an operand: a tensor with no axes, of this one's dtype and on its device.
    ///
    /// A tiny dispatch fills it, so unlike an upload it never ends a batch, and in a plan it costs nothing. A float dtype
    /// rounds `value`, and an integer one must hold it exactly.
    ///
    /// ```
    /// # use opkiln::{Float, Result, Tensor, ops};
    /// fn halve<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> {
    ///     ops::mul(x, &x.scalar_like(0.5)?)
    /// }
    /// ```
    pub fn scalar_like(&self, value: impl Into<f64>) -> Result<Self> {
        let (value, dtype) = (value.into(), T::KIND);
        let scalar = if dtype.is_float() {
            host::float_scalar(dtype, value)
        } else {
            let field = T::from_field(value as i128 as u64).to_field();
            let is_exact = |scalar: &Scalar| value.fract() == 0.0 && scalar.integer() == Some(value as i128);
            let exact = Some(Scalar { dtype, bits: field }).filter(is_exact);
            exact.ok_or_else(|| error!(Invalid, "{value} is no {dtype}"))?
        };
        RawTensor::constant(self.gpu(), scalar)?.typed()
    }
}
