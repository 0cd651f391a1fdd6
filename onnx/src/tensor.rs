//! A constant of a model. Its elements stay where they lie until something needs them.

use std::borrow::Cow;
use std::fmt;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use opkiln_core::DType;
use opkiln_core::host::encoding::{self, Encoding};
use prost::bytes::Bytes;

use crate::error::{Error, Result};
use crate::graph::Name;

/// One of ONNX's element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Elem {
    Of(DType),
    /// Only the host has these.
    Double,
    Other(i64),
}

pub(crate) struct Tensor {
    pub name: Name,
    pub elem: Elem,
    pub shape: Vec<usize>,
    pub data: Data,
}

pub(crate) enum Data {
    /// In the model's file, from this offset.
    Own(u64, Bytes, Encoding),
    /// Raw, in the external file of this number.
    External(usize, PathBuf, Range<u64>),
    /// Raw, and in no file.
    Loose(Vec<u8>),
}

/// An element, as the host computes with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Int(i64),
    Float(f64),
}

impl Elem {
    pub const I64: Self = Self::Of(DType::I64);
    pub const F32: Self = Self::Of(DType::F32);
    pub const BOOL: Self = Self::Of(DType::Bool);
    pub const STRING: Self = Self::Other(8);
    const DOUBLE_CODE: i64 = 11;

    pub fn from_code(code: i64) -> Self {
        match DType::from_onnx_code(code) {
            Some(dtype) => Self::Of(dtype),
            None if code == Self::DOUBLE_CODE => Self::Double,
            None => Self::Other(code),
        }
    }

    pub fn code(self) -> i64 {
        match self {
            Self::Of(dtype) => dtype.onnx_code(),
            Self::Double => Self::DOUBLE_CODE,
            Self::Other(code) => code,
        }
    }

    /// The bytes of a raw element, or 1 where several share a byte.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Of(dtype) => Some(dtype.bits().div_ceil(8) as usize),
            Self::Double => Some(8),
            Self::Other(_) => None,
        }
    }

    /// The bytes of `count` raw elements.
    pub fn bytes(self, count: usize) -> Option<usize> {
        if let Self::Of(dtype) = self { Some(dtype.raw_bytes(count) as usize) } else { Some(self.width()? * count) }
    }

    /// Whether it is storage that ONNX defines no arithmetic for.
    pub fn is_small(self) -> bool {
        matches!(self, Self::Of(dtype) if dtype.is_packed() && dtype != DType::BF16)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Double) || matches!(self, Self::Of(dtype) if dtype.is_float())
    }
}

impl fmt::Display for Elem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FROM_14: &str = "complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 \
            int4 float4e2m1 float8e8m0 uint2 int2 float6e2m3 float6e3m2";
        match *self {
            Self::Of(dtype) => dtype.fmt(f),
            Self::Double => f.write_str("float64"),
            Self::STRING => f.write_str("string"),
            Self::Other(code) => {
                match usize::try_from(code.saturating_sub(14)).ok().and_then(|i| FROM_14.split(' ').nth(i)) {
                    Some(name) => f.write_str(name),
                    None => write!(f, "number {code}"),
                }
            }
        }
    }
}

impl Tensor {
    pub fn of_ints(name: &Name, values: &[i64], shape: &[usize]) -> Self {
        let data = Data::Loose(values.iter().flat_map(|value| value.to_le_bytes()).collect());
        Self { name: name.clone(), elem: Elem::I64, shape: shape.to_vec(), data }
    }

    pub fn of_floats(name: &Name, values: &[f32], shape: &[usize]) -> Self {
        let data = Data::Loose(values.iter().flat_map(|value| value.to_le_bytes()).collect());
        Self { name: name.clone(), elem: Elem::F32, shape: shape.to_vec(), data }
    }

    /// Import has checked that this doesn't overflow.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes, as they lie.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        match &self.data {
            Data::Own(_, bytes, _) => Ok(Cow::Borrowed(bytes)),
            Data::Loose(bytes) => Ok(bytes.into()),
            Data::External(_, path, range) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                let mut read = || {
                    let mut file = std::fs::File::open(path)?;
                    file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes))
                };
                read().map_err(|cause| Error::new(format_args!("can't read {}: {cause}", path.display())))?;
                Ok(bytes.into())
            }
        }
    }

    pub fn encoding(&self) -> Encoding {
        match self.data {
            Data::Own(.., Encoding::Varints) => Encoding::Varints,
            _ if self.elem == Elem::Double => Encoding::Doubles,
            _ => Encoding::Raw,
        }
    }

    pub fn raw(&self) -> Result<Cow<'_, [u8]>> {
        let bytes = self.bytes()?;
        let width = self.elem.width().filter(|_| self.encoding() == Encoding::Varints);
        Ok(width.map(|width| encoding::from_varints(&bytes, width).into()).unwrap_or(bytes))
    }

    /// There are none of a dtype that opkiln lacks.
    pub fn numbers(&self) -> Result<Vec<Number>> {
        let raw = self.raw()?;
        let number = |i: usize| match self.elem {
            Elem::Of(dtype) => {
                let element = encoding::element(&raw, dtype, i);
                element.integer().map_or_else(|| Number::Float(element.float()), |value| Number::Int(value as i64))
            }
            _ => Number::Float(f64::from_bits(encoding::field(&raw, 64, i))),
        };
        Ok((0..self.elem.width().map_or(0, |_| self.count())).map(number).collect())
    }
}
