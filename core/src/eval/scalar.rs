//! One element of a tensor, on the host.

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
            (None, DType::F16) => from_half(self.bits as u16),
            (None, _) => f32::from_bits(self.bits as u32).into(),
        }
    }
}

/// The value of an IEEE 754 binary16. The crate `half` would put its macros before the generator in every build.
fn from_half(bits: u16) -> f64 {
    const LEAST: f64 = 1.0 / (1 << 24) as f64;
    let (exponent, fraction) = ((bits >> 10) & 31, u64::from(bits & 1023));
    let magnitude = match (exponent, fraction) {
        (0, _) => fraction as f64 * LEAST,
        (31, 0) => f64::INFINITY,
        (31, _) => f64::NAN,
        _ => ((1024 + fraction) << (exponent - 1)) as f64 * LEAST,
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
