//! The values and the checked arithmetic that manifest expressions are compiled to.

mod arith;
mod list;

use std::fmt;

pub use arith::*;
pub use list::{Floats, Ints, List, MAX_LIST, Shapes, part};

use crate::element::{DType, Element};

/// The result of an expression.
pub type Eval<T> = Result<T, Fault>;

/// Why an expression has no value. It is `Copy`, as a guard may fail on every call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    message: &'static &'static str,
    values: [i64; 3],
}

impl Fault {
    /// Use [`fault!`](crate::fault). Each `{}` in `message` stands for one of `values`.
    pub const fn new<const N: usize>(message: &'static &'static str, values: [i64; N]) -> Self {
        const { assert!(N <= 3, "a fault holds at most three values") };
        let mut all = [0; 3];
        let mut i = 0;
        while i < N {
            all[i] = values[i];
            i += 1;
        }
        Self { message, values: all }
    }
}

/// A [`Fault`] with up to three `i64` values: `fault!("axis {} is outside rank {}", axis, rank)`.
#[doc(hidden)]
#[macro_export]
macro_rules! fault {
    ($message:literal $(, $value:expr)* $(,)?) => {
        $crate::__private::Fault::new(&$message, [$($value),*])
    };
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.message.split("{}");
        f.write_str(parts.next().unwrap_or_default())?;
        parts.zip(self.values).try_for_each(|(part, value)| write!(f, "{value}{part}"))
    }
}

/// Evaluates `expression`, so that its `?`s end only itself.
#[inline(always)]
pub fn attempt<T>(expression: impl FnOnce() -> Eval<T>) -> Eval<T> {
    expression()
}

/// A value where it lies, since `?` on the value itself would copy all of it.
#[inline(always)]
pub fn borrowed<T>(value: &Eval<T>) -> Eval<&T> {
    value.as_ref().map_err(|fault| *fault)
}

/// Evaluates a guard. One that fails is false.
#[inline(always)]
pub fn holds(guard: impl FnOnce() -> Eval<bool>) -> bool {
    guard().unwrap_or(false)
}

/// One element of any dtype, on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub dtype: DType,
    /// The element as it lies in a buffer, in the low bytes.
    pub bits: u64,
}

impl Default for Scalar {
    fn default() -> Self {
        Self { dtype: DType::F32, bits: 0 }
    }
}

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T::Stored>()].copy_from_slice(bytemuck::bytes_of(&value.to_stored()));
        Self { dtype: T::DTYPE, bits: u64::from_le_bytes(bytes) }
    }

    /// The exact value, unless the dtype is a float.
    pub fn integer(self) -> Option<i128> {
        match self.dtype {
            DType::F32 | DType::F16 => None,
            DType::I8 | DType::I16 | DType::I32 => Some((self.bits as i32).into()),
            DType::I64 => Some((self.bits as i64).into()),
            _ => Some(self.bits.into()),
        }
    }

    /// The nearest `f64`.
    pub fn float(self) -> f64 {
        match (self.integer(), self.dtype) {
            (Some(value), _) => value as f64,
            (None, DType::F16) => half::f16::from_bits(self.bits as u16).into(),
            (None, _) => f32::from_bits(self.bits as u32).into(),
        }
    }
}
