//! How a weight's elements lie in a model's file, and how they get from there to a buffer.

use std::borrow::Cow;

use crate::eval::Scalar;
use crate::{Class, DType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// Little-endian, each in its dtype's own width. Those of a few bits share a byte, the first in the low bits.
    Raw,
    /// Seven bits to a byte, the lowest first. A set top bit means that more follow. Elements that share a byte
    /// share a number.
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

/// The bits of element `i`, where each takes `width` of them: 2, 4, or whole bytes.
#[inline]
pub fn field(bytes: &[u8], width: u32, i: usize) -> u64 {
    let width = width as usize;
    if width < 8 {
        return u64::from(bytes[i / (8 / width)] >> (i % (8 / width) * width)) & ((1 << width) - 1);
    }
    stored_bits(&bytes[i * (width / 8)..][..width / 8], Class::Unsigned)
}

/// The bytes in which [`field`] finds these, each cut to `width` bits.
pub fn from_fields(fields: impl ExactSizeIterator<Item = u64>, width: u32) -> Vec<u8> {
    let width = width as usize;
    if width >= 8 {
        return fields.flat_map(|field| field.to_le_bytes().into_iter().take(width / 8)).collect();
    }
    let mut bytes = vec![0; fields.len().div_ceil(8 / width)];
    for (i, field) in fields.enumerate() {
        bytes[i / (8 / width)] |= (field as u8 & ((1 << width) - 1)) << (i % (8 / width) * width);
    }
    bytes
}

/// Element `i` of raw data.
pub fn element(raw: &[u8], dtype: DType, i: usize) -> Scalar {
    let (bits, unused) = (field(raw, dtype.bits(), i), 64 - dtype.bits());
    match dtype.class() {
        Class::Signed => super::int_scalar(dtype, (bits << unused) as i64 >> unused),
        Class::Bool => Scalar { dtype, bits: (bits != 0).into() },
        _ => Scalar { dtype, bits },
    }
}

/// The elements as they lie in a buffer.
pub fn stored(bytes: &[u8], encoding: Encoding, dtype: DType) -> Cow<'_, [u8]> {
    let width = dtype.bits().div_ceil(8) as usize;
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
    fn elements_of_a_few_bits_start_in_the_low_ones() {
        let bytes = from_fields([1, -2i64 as u64, 7].into_iter(), 4);
        assert_eq!(bytes, [0xe1, 0x07]);
        assert_eq!([0, 1, 2].map(|i| element(&bytes, DType::I4, i).integer()), [1, -2, 7].map(Some));
        assert_eq!([0, 1, 2, 3].map(|i| field(&bytes, 2, i)), [1, 0, 2, 3]);
        assert_eq!(*stored(&[0xe1, 1, 7], Encoding::Varints, DType::I4), bytes);
    }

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
