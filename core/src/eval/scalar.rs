//! One element of a tensor, on the host.

use crate::host::float::Format;
use crate::{Class, DType};

/// One element of any dtype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub dtype: DType,
    /// The element as it lies in a buffer, in the low bytes.
    pub bits: u64,
}

impl Default for Scalar {
    #[inline]
    fn default() -> Self {
        Self { dtype: DType::F32, bits: 0 }
    }
}

impl Scalar {
    /// The exact value, unless the dtype is a float.
    #[inline]
    pub fn integer(self) -> Option<i128> {
        let unused = 64 - self.dtype.stored_bits();
        match self.dtype.class() {
            Class::Float => None,
            Class::Signed => Some((((self.bits << unused) as i64) >> unused).into()),
            Class::Unsigned | Class::Bool => Some(self.bits.into()),
        }
    }

    /// The nearest `f64`.
    pub fn float(self) -> f64 {
        match (self.integer(), self.dtype) {
            (Some(value), _) => value as f64,
            (None, DType::F32) => f32::from_bits(self.bits as u32).into(),
            (None, dtype) => Format::of(dtype).value(self.bits as u32),
        }
    }

    /// The element as a kernel sees it, which for a packed dtype is wider.
    #[inline]
    pub fn kernel_bits(self) -> u64 {
        if !self.dtype.is_packed() {
            return self.bits;
        }
        self.integer().map_or_else(|| (self.float() as f32).to_bits(), |value| value as u32).into()
    }
}
