//! How a weight's elements lie in a model's file, and how they get from there to a buffer.

use std::borrow::Cow;

use crate::{Class, DType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// Little-endian, each in its dtype's own width.
    Raw,
    /// Seven bits to a byte, the lowest first. A set top bit means that more follow.
    Varints,
    /// Raw doubles, for an `f32` tensor.
    Doubles,
}

/// Elements of `width` bytes, as [`Encoding::Raw`] has them.
pub fn from_varints(bytes: &[u8], width: usize) -> Vec<u8> {
    let value = |bytes: &[u8]| bytes.iter().rev().fold(0u64, |value, byte| value << 7 | u64::from(byte & 127));
    let values = bytes.split_inclusive(|byte| *byte < 128).map(value);
    values.flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect()
}

/// One raw element of at most eight bytes, as it lies in a buffer.
pub fn stored_bits(element: &[u8], class: Class) -> u64 {
    let is_negative = class == Class::Signed && element.last().is_some_and(|top| *top >= 128);
    let mut bytes = [if is_negative { 255 } else { 0 }; 8];
    bytes[..element.len()].copy_from_slice(element);
    let bits = u64::from_le_bytes(bytes);
    if class == Class::Bool { (bits != 0).into() } else { bits }
}

/// The elements as they lie in a buffer.
pub fn stored(bytes: &[u8], encoding: Encoding, dtype: DType) -> Cow<'_, [u8]> {
    let width = dtype.bits() as usize / 8;
    let raw: Cow<'_, [u8]> = match encoding {
        Encoding::Raw => bytes.into(),
        Encoding::Varints => from_varints(bytes, width).into(),
        Encoding::Doubles => {
            bytes.as_chunks().0.iter().flat_map(|double| (f64::from_le_bytes(*double) as f32).to_le_bytes()).collect()
        }
    };
    if width == dtype.stored_bytes() {
        return raw;
    }
    raw.chunks_exact(width).flat_map(|element| (stored_bits(element, dtype.class()) as u32).to_le_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_elements_get_a_slot_each() {
        let minus_two = [254, 255, 255, 255, 255, 255, 255, 255, 255, 1];
        let varints = [&[5][..], &minus_two, &[172, 2]].concat();
        assert_eq!(*stored(&varints, Encoding::Varints, DType::I16), [5, 0, 0, 0, 254, 255, 255, 255, 44, 1, 0, 0]);
        assert_eq!(*stored(&[254, 7], Encoding::Raw, DType::U8), [254, 0, 0, 0, 7, 0, 0, 0]);
        assert_eq!(*stored(&[254, 7], Encoding::Raw, DType::PackedU8), [254, 7]);
        assert_eq!(*stored(&[2], Encoding::Raw, DType::Bool), [1, 0, 0, 0]);
        assert_eq!(*stored(&0.1f64.to_le_bytes(), Encoding::Doubles, DType::F32), 0.1f32.to_le_bytes());
    }
}
