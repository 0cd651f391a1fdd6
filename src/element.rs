//! The types that a tensor can hold, and how each lies in a buffer.

use std::borrow::Cow;
use std::fmt;

use bytemuck::Pod;
use half::f16;

/// The type of a tensor's elements, as a value. It displays as ONNX's name, such as `float32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `f32`
    F32,
    /// [`f16`](struct@f16), which needs a device with `SHADER_F16`.
    F16,
    /// `i32`
    I32,
    /// `u32`
    U32,
    /// `bool`
    Bool,
    /// `i8`
    I8,
    /// `u8`
    U8,
    /// `i16`
    I16,
    /// `u16`
    U16,
    /// `i64`
    I64,
    /// `u64`
    U64,
    /// [`Packed<u8>`]
    PackedU8,
}

/// Each dtype with its name, ONNX code and logical bits, in the order of the enum.
const DTYPES: [(DType, &str, i64, u32); 12] = [
    (DType::F32, "float32", 1, 32),
    (DType::F16, "float16", 10, 16),
    (DType::I32, "int32", 6, 32),
    (DType::U32, "uint32", 12, 32),
    (DType::Bool, "bool", 9, 8),
    (DType::I8, "int8", 3, 8),
    (DType::U8, "uint8", 2, 8),
    (DType::I16, "int16", 5, 16),
    (DType::U16, "uint16", 4, 16),
    (DType::I64, "int64", 7, 64),
    (DType::U64, "uint64", 13, 64),
    (DType::PackedU8, "packed uint8", 2, 8),
];

impl DType {
    /// The dtype with ONNX's name, such as `float32`.
    pub fn from_name(name: &str) -> Option<Self> {
        DTYPES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// The dtype with a code of ONNX's `TensorProto.DataType`.
    pub fn from_onnx_code(code: i64) -> Option<Self> {
        DTYPES.iter().find(|row| row.2 == code).map(|row| row.0)
    }

    /// The code in ONNX's `TensorProto.DataType`.
    pub const fn onnx_code(self) -> i64 {
        DTYPES[self as usize].2
    }

    /// The width of the type in ONNX, where a bool has 8 bits.
    pub const fn bits(self) -> u32 {
        DTYPES[self as usize].3
    }

    /// The bytes that an element takes in a buffer. Bools and narrow integers take 4.
    pub const fn stored_bytes(self) -> usize {
        match self {
            Self::PackedU8 => 1,
            Self::F16 => 2,
            Self::I64 | Self::U64 => 8,
            _ => 4,
        }
    }

    /// Whether this is `F32` or `F16`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16)
    }

    /// Whether it has negative values.
    pub const fn is_signed(self) -> bool {
        self.is_float() || matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(DTYPES[*self as usize].1)
    }
}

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
    ($type:ty as $stored:ty, $dtype:ident, $wgsl:literal, [$lowest:expr, $highest:expr], $from:expr, $encode:expr; $($bound:ident)*) => {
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
            const WGSL: &'static str = $wgsl;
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
    ($type:ty, $dtype:ident, $wgsl:literal; $kind:ident) => {
        element!($type as $type, $dtype, $wgsl, [<$type>::MIN, <$type>::MAX], |stored| stored, as_they_are; Number $kind);
    };
    ($type:ty as $stored:ty, $dtype:ident, $wgsl:literal) => {
        element!($type as $stored, $dtype, $wgsl, [<$type>::MIN, <$type>::MAX], |stored| stored as $type, widened; Number Int);
    };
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

element!(f32, F32, "f32"; Float);
element!(f16, F16, "f16"; Float);
element!(i32, I32, "i32"; Int);
element!(u32, U32, "u32"; Int);
element!(i64, I64, "vec2<u32>"; Int);
element!(u64, U64, "vec2<u32>"; Int);
element!(i8 as i32, I8, "i32");
element!(u8 as u32, U8, "u32");
element!(i16 as i32, I16, "i32");
element!(u16 as u32, U16, "u32");
element!(bool as u32, Bool, "u32", [false, true], |stored| stored != 0, widened;);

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
