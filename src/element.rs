//! The types that a tensor can hold, and how each lies in a buffer.

use std::borrow::Cow;

use bytemuck::Pod;
use half::f16;

use crate::DType;
use crate::eval::Scalar;

/// A byte that lies four to a word, as in a file or an RGBA8 frame. A plain `u8` takes a word to itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Packed<T>(pub T);

mod sealed {
    pub trait Sealed: Copy + std::fmt::Debug + PartialEq + Send + Sync + 'static {}
}

/// What a [`Tensor`](crate::Tensor) can hold: an [`Element`], or [`Packed<u8>`]. It is sealed.
pub trait Storable: sealed::Sealed {
    #[doc(hidden)]
    const KIND: DType;
    #[doc(hidden)]
    fn encode(values: &[Self]) -> Cow<'_, [u8]>;
    #[doc(hidden)]
    fn decode(bytes: &[u8]) -> Vec<Self>;
}

/// One of the eleven dtypes that ops compute with. It is sealed.
#[diagnostic::on_unimplemented(note = "tensors hold f32, f16, bool, and the integers of 8 to 64 bits")]
pub trait Element: Storable + PartialOrd + Default {
    /// The element as it lies in a buffer: a 32-bit slot for a bool or a narrow integer.
    type Stored: Pod;
    /// The type, as a value.
    const DTYPE: DType;
    /// The code in ONNX's `TensorProto.DataType`.
    const ONNX_CODE: i64 = Self::DTYPE.onnx_code();
    /// The WGSL type of [`Self::Stored`]. A 64-bit integer is two words, the low one first.
    const WGSL: &'static str;
    /// The highest finite value.
    const HIGHEST: Self;
    /// The lowest finite value.
    const LOWEST: Self;

    /// The element as it lies in a buffer.
    fn to_stored(self) -> Self::Stored;

    /// The element that a buffer's slot holds.
    fn from_stored(stored: Self::Stored) -> Self;

    /// Stored elements as a buffer's bytes.
    fn as_bytes(stored: &[Self::Stored]) -> &[u8] {
        bytemuck::cast_slice(stored)
    }
}

/// Every [`Element`] but `bool`.
#[diagnostic::on_unimplemented(
    message = "this op takes numbers, and `{Self}` isn't one",
    note = "`ops::cast` converts a tensor"
)]
pub trait Number: Element {}

/// `f32` and [`f16`](struct@f16).
#[diagnostic::on_unimplemented(
    message = "this op takes floats, and `{Self}` isn't one",
    note = "`ops::cast` converts a tensor"
)]
pub trait Float: Number {}

/// The integers of 8 to 64 bits, signed or not.
#[diagnostic::on_unimplemented(
    message = "this op takes integers, and `{Self}` isn't one",
    note = "`ops::cast` converts a tensor's values, and `ops::bit_cast` keeps its bits"
)]
pub trait Int: Number {}

macro_rules! element {
    ($type:ty as $stored:ty, $dtype:ident, [$lowest:expr, $highest:expr], $from:expr, $encode:expr; $($bound:ident)*) => {
        const _: () = assert!(size_of::<$stored>() == DType::$dtype.stored_bytes());
        impl sealed::Sealed for $type {}
        impl Storable for $type {
            const KIND: DType = DType::$dtype;

            fn encode(values: &[Self]) -> Cow<'_, [u8]> {
                $encode(values)
            }

            fn decode(bytes: &[u8]) -> Vec<Self> {
                let slots = bytes.chunks_exact(size_of::<$stored>());
                slots.map(|slot| Self::from_stored(bytemuck::pod_read_unaligned(slot))).collect()
            }
        }
        impl Element for $type {
            type Stored = $stored;
            const DTYPE: DType = DType::$dtype;
            const WGSL: &'static str = DType::$dtype.wgsl();
            const HIGHEST: Self = $highest;
            const LOWEST: Self = $lowest;

            #[inline]
            fn to_stored(self) -> $stored {
                self.into()
            }

            #[inline]
            fn from_stored(stored: $stored) -> Self {
                $from(stored)
            }
        }
        $(impl $bound for $type {})*
    };
    ($type:ty, $dtype:ident; $kind:ident) => {
        element!($type as $type, $dtype, [<$type>::MIN, <$type>::MAX], |stored| stored, as_they_are; Number $kind);
    };
    ($type:ty as $stored:ty, $dtype:ident) => {
        element!($type as $stored, $dtype, [<$type>::MIN, <$type>::MAX], |stored| stored as $type, widened; Number Int);
    };
}

/// An element, with its dtype as a value.
pub fn scalar<T: Element>(value: T) -> Scalar {
    let mut bytes = [0; 8];
    bytes[..size_of::<T::Stored>()].copy_from_slice(bytemuck::bytes_of(&value.to_stored()));
    Scalar { dtype: T::DTYPE, bits: u64::from_le_bytes(bytes) }
}

fn as_they_are<T: Pod>(values: &[T]) -> Cow<'_, [u8]> {
    bytemuck::cast_slice(values).into()
}

fn widened<T: Element>(values: &[T]) -> Cow<'_, [u8]> {
    let mut bytes = vec![0; values.len() * size_of::<T::Stored>()];
    for (slot, value) in bytes.chunks_exact_mut(size_of::<T::Stored>()).zip(values) {
        slot.copy_from_slice(bytemuck::bytes_of(&value.to_stored()));
    }
    bytes.into()
}

element!(f32, F32; Float);
element!(f16, F16; Float);
element!(i32, I32; Int);
element!(u32, U32; Int);
element!(i64, I64; Int);
element!(u64, U64; Int);
element!(i8 as i32, I8);
element!(u8 as u32, U8);
element!(i16 as i32, I16);
element!(u16 as u32, U16);
element!(bool as u32, Bool, [false, true], |stored| stored != 0, widened;);

impl sealed::Sealed for Packed<u8> {}

impl Storable for Packed<u8> {
    const KIND: DType = DType::PackedU8;

    fn encode(values: &[Self]) -> Cow<'_, [u8]> {
        values.iter().map(|byte| byte.0).collect()
    }

    fn decode(bytes: &[u8]) -> Vec<Self> {
        bytes.iter().copied().map(Packed).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scalar_has_its_element_s_value() {
        for half in (0..=u16::MAX).map(f16::from_bits) {
            let (found, wanted) = (scalar(half).float(), f64::from(half));
            assert!(found.to_bits() == wanted.to_bits() || (found.is_nan() && wanted.is_nan()), "{half}");
        }
        let integers = [scalar(-3i8), scalar(i32::MIN), scalar(i64::MIN), scalar(u32::MAX), scalar(true)];
        let wanted = [-3, i32::MIN.into(), i64::MIN.into(), u32::MAX.into(), 1];
        assert_eq!(integers.map(Scalar::integer), wanted.map(Some));
    }
}
