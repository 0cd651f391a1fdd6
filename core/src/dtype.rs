//! The table of dtypes. All that the runtime, the generator and manifests know of one comes from its row.

use std::fmt;

/// What a dtype's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Float,
    Signed,
    Unsigned,
    Bool,
}

/// Each column becomes a `match` of its own, so a program links only the columns that it reads.
macro_rules! dtypes {
    ($(#[$doc:meta] $variant:ident: $name:literal, $code:literal, $class:ident, $bits:literal in $stored:literal as $work:ident, $fraction:literal, $rust:literal, $wgsl:literal;)*) => {
        /// The type of a tensor's elements, as a value. It displays as ONNX's name, such as `float32`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[$doc] $variant,)*
        }

        impl DType {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            column!(#[doc(hidden)] name: &'static str, $($variant => $name),*);
            column!(
                /// The code in ONNX's `TensorProto.DataType`.
                onnx_code: i64, $($variant => $code),*
            );
            column!(#[doc(hidden)] class: Class, $($variant => Class::$class),*);
            column!(
                /// The width of the type in ONNX, where a bool has 8 bits.
                bits: u32, $($variant => $bits),*
            );
            column!(#[doc(hidden)] stored_bits: u32, $($variant => $stored),*);
            column!(#[doc(hidden)] seen_as: Self, $($variant => Self::$work),*);
            column!(#[doc(hidden)] fraction_bits: u32, $($variant => $fraction),*);
            column!(#[doc(hidden)] variant: &'static str, $($variant => stringify!($variant)),*);
            column!(#[doc(hidden)] rust: &'static str, $($variant => $rust),*);
            column!(#[doc(hidden)] wgsl: &'static str, $($variant => $wgsl),*);
        }
    };
}

macro_rules! column {
    (#[$doc:meta] $name:ident: $type:ty, $($variant:ident => $value:expr),*) => {
        #[$doc]
        #[inline]
        pub const fn $name(self) -> $type {
            match self {
                $(Self::$variant => $value,)*
            }
        }
    };
}

// ONNX's name and code; the class; its bits, and those that it takes in a buffer; the dtype of its slot, or for a packed
// one that which it is widened to; the bits of a float's fraction; the types in Rust and in WGSL. A new row goes last,
// as the variants' numbers are public.
dtypes! {
    /// `f32`
    F32:      "float32",       1, Float,    32 in 32 as F32, 23, "f32",        "f32";
    /// `f16`, which needs a device with `SHADER_F16`.
    F16:      "float16",      10, Float,    16 in 16 as F16, 10, "f16",        "f16";
    /// `i32`
    I32:      "int32",         6, Signed,   32 in 32 as I32,  0, "i32",        "i32";
    /// `u32`
    U32:      "uint32",       12, Unsigned, 32 in 32 as U32,  0, "u32",        "u32";
    /// `bool`
    Bool:     "bool",          9, Bool,      8 in 32 as U32,  0, "bool",       "u32";
    /// `i8`
    I8:       "int8",          3, Signed,    8 in 32 as I32,  0, "i8",         "i32";
    /// `u8`
    U8:       "uint8",         2, Unsigned,  8 in 32 as U32,  0, "u8",         "u32";
    /// `i16`
    I16:      "int16",         5, Signed,   16 in 32 as I32,  0, "i16",        "i32";
    /// `u16`
    U16:      "uint16",        4, Unsigned, 16 in 32 as U32,  0, "u16",        "u32";
    /// `i64`
    I64:      "int64",         7, Signed,   64 in 64 as I64,  0, "i64",        "vec2<u32>";
    /// `u64`
    U64:      "uint64",       13, Unsigned, 64 in 64 as U64,  0, "u64",        "vec2<u32>";
    /// `Packed<u8>`
    PackedU8: "packed uint8",  2, Unsigned,  8 in  8 as U8,   0, "Packed<u8>", "u32";
    /// `bf16`, which every device can hold. Ops compute it in `f32`.
    BF16:       "bfloat16",       16, Float,    16 in 16 as F32,  7, "bf16",         "u32";
    /// `Packed<i8>`
    PackedI8:   "packed int8",     3, Signed,    8 in  8 as I8,   0, "Packed<i8>",   "u32";
    /// `Packed<bool>`
    PackedBool: "packed bool",     9, Bool,      8 in  8 as Bool, 0, "Packed<bool>", "u32";
    /// `Packed<i16>`
    PackedI16:  "packed int16",    5, Signed,   16 in 16 as I16,  0, "Packed<i16>",  "u32";
    /// `Packed<u16>`
    PackedU16:  "packed uint16",   4, Unsigned, 16 in 16 as U16,  0, "Packed<u16>",  "u32";
    /// `small::I4`
    I4:         "int4",           22, Signed,    4 in  4 as I8,   0, "I4",           "u32";
    /// `small::U4`
    U4:         "uint4",          21, Unsigned,  4 in  4 as U8,   0, "U4",           "u32";
    /// `small::I2`
    I2:         "int2",           26, Signed,    2 in  2 as I8,   0, "I2",           "u32";
    /// `small::U2`
    U2:         "uint2",          25, Unsigned,  2 in  2 as U8,   0, "U2",           "u32";
    /// `small::F8E4M3Fn`
    F8E4M3Fn:   "float8e4m3fn",   17, Float,     8 in  8 as F32,  3, "F8E4M3Fn",     "u32";
    /// `small::F8E4M3Fnuz`
    F8E4M3Fnuz: "float8e4m3fnuz", 18, Float,     8 in  8 as F32,  3, "F8E4M3Fnuz",   "u32";
    /// `small::F8E5M2`
    F8E5M2:     "float8e5m2",     19, Float,     8 in  8 as F32,  2, "F8E5M2",       "u32";
    /// `small::F8E5M2Fnuz`
    F8E5M2Fnuz: "float8e5m2fnuz", 20, Float,     8 in  8 as F32,  2, "F8E5M2Fnuz",   "u32";
    /// `small::F8E8M0`
    F8E8M0:     "float8e8m0",     24, Float,     8 in  8 as F32,  0, "F8E8M0",       "u32";
    /// `small::F4E2M1`
    F4E2M1:     "float4e2m1",     23, Float,     4 in  4 as F32,  1, "F4E2M1",       "u32";
}

impl DType {
    /// The dtype with ONNX's name, such as `float32`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name)
    }

    /// The dtype with a code of ONNX's `TensorProto.DataType`.
    pub fn from_onnx_code(code: i64) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.onnx_code() == code)
    }

    /// The bytes that an element takes in a buffer. Bools and narrow integers take 4, and one of a few bits counts as 1.
    #[inline]
    pub const fn stored_bytes(self) -> usize {
        self.stored_bits().div_ceil(8) as usize
    }

    /// Whether its values are floats.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float)
    }

    /// Whether it has negative values.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self.class(), Class::Float | Class::Signed) && !matches!(self, Self::F8E8M0)
    }

    /// Whether several elements share a word, and WGSL has no type for one.
    #[doc(hidden)]
    #[inline]
    pub const fn is_packed(self) -> bool {
        self.stored_bits() < self.seen_as().stored_bits()
    }

    /// The dtype that an op computes with in its place.
    #[doc(hidden)]
    #[inline]
    pub const fn work(self) -> Self {
        if self.is_packed() { self.seen_as() } else { self }
    }

    /// The dtype that a kernel sees in a buffer.
    #[doc(hidden)]
    #[inline]
    pub const fn slot(self) -> Self {
        if self.is_packed() { Self::U32 } else { self.seen_as() }
    }

    /// The bytes that `count` elements take in ONNX's `raw_data`.
    #[doc(hidden)]
    #[inline]
    pub const fn raw_bytes(self, count: usize) -> u128 {
        (count as u128 * self.bits() as u128).div_ceil(8)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_agrees_with_its_slot() {
        for &dtype in DType::ALL {
            let slot = dtype.slot();
            assert_eq!((slot.slot(), slot.wgsl()), (slot, dtype.wgsl()));
            assert!(dtype.is_packed() || slot.is_signed() == dtype.is_signed());
            assert_eq!((dtype.work().class(), dtype.work().is_packed()), (dtype.class(), false));
            assert_eq!(dtype.stored_bits(), if dtype.is_packed() { dtype.bits() } else { slot.bits() });
            assert_eq!(DType::from_name(dtype.name()), Some(dtype));
            assert_eq!(DType::from_onnx_code(dtype.onnx_code()) == Some(dtype), !dtype.name().starts_with("packed"));
        }
    }
}
