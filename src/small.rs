//! Integers and floats of 2 to 8 bits. In a tensor they lie as in ONNX's `raw_data`, the first in a byte's low bits.
//!
//! They are storage. Cast, CastLike, BitCast, QuantizeLinear, DequantizeLinear and the ops that only move data take
//! them.

use opkiln_core::host::float::Format;

use crate::DType;
use crate::element::packed;

macro_rules! integers {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $inner);

        packed!($name, $name, |own: $name| own.0 as u32, |bits| $name(bits as $inner));
    )*};
}

macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// The field is its bits, and so `==` compares those.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u8);

        impl From<$name> for f32 {
            fn from(own: $name) -> f32 {
                Format::of(DType::$name).value(own.0.into()) as f32
            }
        }

        packed!($name, $name, |own: $name| own.0.into(), |bits| $name(bits as u8));
    )*};
}

integers! {
    /// −8 to 7. An upload wraps any other value.
    I4(i8);
    /// 0 to 15. An upload wraps any other value.
    U4(u8);
    /// −2 to 1. An upload wraps any other value.
    I2(i8);
    /// 0 to 3. An upload wraps any other value.
    U2(u8);
}

floats! {
    /// Up to ±448, with NaN and no infinity.
    F8E4M3Fn;
    /// Up to ±240, with one NaN, no infinity and no −0.
    F8E4M3Fnuz;
    /// Up to ±57,344, with NaNs and infinities.
    F8E5M2;
    /// Up to ±57,344, with one NaN, no infinity and no −0.
    F8E5M2Fnuz;
    /// The powers of two from 2⁻¹²⁷ to 2¹²⁷, and NaN.
    F8E8M0;
    /// ±0, 0.5, 1, 1.5, 2, 3, 4 and 6.
    F4E2M1;
}
