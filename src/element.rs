//! The types that a tensor can hold, and how each lies in a buffer.

use std::borrow::Cow;

use bytemuck::Pod;
use half::{bf16, f16};
use opkiln_core::host::encoding;

use crate::DType;
use crate::eval::Scalar;

/// A `u8`, `i8`, `bool`, `u16` or `i16` in its own width, as in a file or an RGBA8 frame. A plain one takes a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Packed<T>(pub T);

pub(crate) mod sealed {
    pub trait Sealed: Copy + std::fmt::Debug + PartialEq + Send + Sync + 'static {}
}

/// What a [`Tensor`](crate::Tensor) can hold: an [`Element`], a [`Packed`] one, or a [`small`](crate::small) one. It is sealed.
pub trait Storable: sealed::Sealed {
    #[doc(hidden)]
    const KIND: DType;
    /// The element as it lies in a buffer, in the low bits.
    #[doc(hidden)]
    fn to_field(self) -> u64;
    #[doc(hidden)]
    fn from_field(bits: u64) -> Self;
    #[doc(hidden)]
    fn encode(values: &[Self]) -> Cow<'_, [u8]> {
        encoding::from_fields(values.iter().map(|value| value.to_field()), Self::KIND.stored_bits()).into()
    }
    #[doc(hidden)]
    fn decode(bytes: &[u8], count: usize) -> Vec<Self> {
        (0..count).map(|i| Self::from_field(encoding::field(bytes, Self::KIND.stored_bits(), i))).collect()
    }
}

/// One of the twelve dtypes that ops compute with. It is sealed.
#[diagnostic::on_unimplemented(note = "ops compute with f32, f16, bf16, bool, and the integers of 8 to 64 bits")]
pub trait Element: Storable + PartialOrd + Default {
    /// The element as it lies in a buffer: a 32-bit slot for a bool or a narrow integer.
    type Stored: Pod;
    /// The type, as a value.
    const DTYPE: DType;
    /// The code in ONNX's `TensorProto.DataType`.
    const ONNX_CODE: i64 = Self::DTYPE.onnx_code();
    /// The WGSL type of [`Self::Stored`]. A 64-bit integer is two words, the low one first, and two `bf16` share a word.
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

/// A [`Float`] or [`bf16`](struct@bf16).
#[diagnostic::on_unimplemented(
    message = "this op takes floats, and `{Self}` isn't one",
    note = "`ops::cast` converts a tensor"
)]
pub trait AnyFloat: Number {}

#[diagnostic::do_not_recommend]
impl<T: Float> AnyFloat for T {}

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

            #[inline]
            fn to_field(self) -> u64 {
                let mut bytes = [0; 8];
                bytes[..size_of::<$stored>()].copy_from_slice(bytemuck::bytes_of(&self.to_stored()));
                u64::from_le_bytes(bytes)
            }

            #[inline]
            fn from_field(bits: u64) -> Self {
                Self::from_stored(bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<$stored>()]))
            }

            fn encode(values: &[Self]) -> Cow<'_, [u8]> {
                $encode(values)
            }

            fn decode(bytes: &[u8], _: usize) -> Vec<Self> {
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
pub fn scalar<T: Storable>(value: T) -> Scalar {
    Scalar { dtype: T::KIND, bits: value.to_field() }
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
element!(bf16 as bf16, BF16, [bf16::MIN, bf16::MAX], |stored| stored, as_they_are; Number AnyFloat);

/// Makes a type storable that is no [`Element`]. `$from` gets an integer's bits with its sign extended.
macro_rules! packed {
    ($type:ty, $dtype:ident, $to:expr, $from:expr) => {
        impl $crate::element::sealed::Sealed for $type {}
        impl $crate::Storable for $type {
            const KIND: DType = DType::$dtype;

            #[inline]
            fn to_field(self) -> u64 {
                let bits: u32 = $to(self);
                (bits & (u32::MAX >> (32 - Self::KIND.bits()))).into()
            }

            #[inline]
            fn from_field(bits: u64) -> Self {
                $from(opkiln_core::eval::Scalar { dtype: Self::KIND, bits }.integer().map_or(bits, |int| int as u64))
            }
        }
    };
}
pub(crate) use packed;

packed!(Packed<u8>, PackedU8, |own: Self| own.0.into(), |bits| Packed(bits as u8));
packed!(Packed<i8>, PackedI8, |own: Self| own.0 as u32, |bits| Packed(bits as i8));
packed!(Packed<u16>, PackedU16, |own: Self| own.0.into(), |bits| Packed(bits as u16));
packed!(Packed<i16>, PackedI16, |own: Self| own.0 as u32, |bits| Packed(bits as i16));
packed!(Packed<bool>, PackedBool, |own: Self| own.0.into(), |bits| Packed(bits != 0));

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
