//! Values on the host, and the .pb files that hold them.

use std::path::Path;

use opkiln::__private::Scalar;
use opkiln::__private::model::host::encoding::{element, from_fields};
use opkiln::DType;
use prost::Message;

use crate::Result;
use crate::built::Port;

/// ONNX's code for doubles.
const DOUBLE: i32 = 11;

pub enum Value {
    Tensor(Array),
    Sequence(Vec<Array>),
    /// An empty optional.
    Nothing,
}

pub struct Array {
    /// `None` for doubles.
    pub dtype: Option<DType>,
    pub shape: Vec<usize>,
    pub numbers: Numbers,
}

pub enum Numbers {
    /// A `u64` has its own bits.
    Ints(Vec<i64>),
    Floats(Vec<f64>),
}

#[derive(Message)]
struct TensorProto {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    code: i32,
    #[prost(float, repeated, tag = "4")]
    floats: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    narrow: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    signed: Vec<i64>,
    #[prost(bytes = "vec", tag = "9")]
    raw: Vec<u8>,
    #[prost(double, repeated, tag = "10")]
    doubles: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    unsigned: Vec<u64>,
}

#[derive(Message)]
struct SequenceProto {
    #[prost(message, repeated, tag = "3")]
    tensors: Vec<TensorProto>,
}

#[derive(Message)]
struct OptionalProto {
    #[prost(message, optional, tag = "3")]
    tensor: Option<TensorProto>,
    #[prost(message, optional, tag = "5")]
    sequence: Option<SequenceProto>,
}

impl Value {
    /// With `narrows`, doubles count as `f32` where the port is.
    pub fn read(path: &Path, port: &Port, narrows: bool) -> Result<Self> {
        let read = || Self::decode(&std::fs::read(path)?, port, narrows);
        Ok(read().map_err(|cause| format!("can't read {}: {cause}", path.display()))?)
    }

    pub fn decode(bytes: &[u8], port: &Port, narrows: bool) -> Result<Self> {
        let held = match (port.is_optional, port.is_sequence) {
            (true, _) => OptionalProto::decode(bytes)?,
            (_, true) => OptionalProto { tensor: None, sequence: Some(SequenceProto::decode(bytes)?) },
            _ => OptionalProto { tensor: Some(TensorProto::decode(bytes)?), sequence: None },
        };
        let array = |proto| Array::of(proto, narrows && port.dtype == Some(DType::F32));
        Ok(match (held.tensor, held.sequence) {
            (Some(tensor), _) => Self::Tensor(array(tensor)?),
            (_, Some(sequence)) => Self::Sequence(sequence.tensors.into_iter().map(array).collect::<Result<_>>()?),
            _ => Self::Nothing,
        })
    }

    pub fn arrays(&self) -> &[Array] {
        match self {
            Self::Tensor(array) => std::slice::from_ref(array),
            Self::Sequence(arrays) => arrays,
            Self::Nothing => &[],
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tensor(array) => array.fmt(f),
            Self::Sequence(arrays) => write!(f, "a sequence of {}", arrays.len()),
            Self::Nothing => f.write_str("nothing"),
        }
    }
}

impl std::fmt::Display for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}", self.dtype.map_or("float64", DType::name), self.shape)
    }
}

impl Array {
    fn of(proto: TensorProto, narrows: bool) -> Result<Self> {
        let TensorProto { dims, code, floats, narrow, signed, raw, doubles, unsigned } = proto;
        let shape = dims.into_iter().map(usize::try_from).collect::<std::result::Result<Vec<_>, _>>()?;
        let dtype = DType::from_onnx_code(code.into());
        let wanted = shape.iter().try_fold(1usize, |product, length| product.checked_mul(*length));
        let numbers = match dtype {
            Some(dtype) => {
                // A typed field has a number for each element, or for each byte where elements share one.
                let typed =
                    floats.iter().map(|value| value.to_bits().into()).chain(narrow.iter().map(|own| *own as u64));
                let typed: Vec<_> = typed.chain(signed.iter().map(|own| *own as u64)).chain(unsigned).collect();
                let raw = [raw, from_fields(typed.into_iter(), dtype.bits().max(8))].concat();
                let held = raw.len() * 8 / dtype.bits() as usize;
                let count = wanted.filter(|count| dtype.raw_bytes(*count) == raw.len() as u128).unwrap_or(held);
                let elements = (0..count).map(|i| element(&raw, dtype, i));
                if dtype.is_float() {
                    Numbers::Floats(elements.map(Scalar::float).collect())
                } else {
                    Numbers::Ints(elements.filter_map(Scalar::integer).map(|value| value as i64).collect())
                }
            }
            None if code == DOUBLE => {
                Numbers::Floats(raw.as_chunks().0.iter().copied().map(f64::from_le_bytes).chain(doubles).collect())
            }
            None => return Err(format!("opkiln lacks the dtype with the code {code}").into()),
        };
        let count = match &numbers {
            Numbers::Ints(all) => all.len(),
            Numbers::Floats(all) => all.len(),
        };
        if wanted != Some(count) {
            return Err(format!("it has {count} elements for the shape {shape:?}").into());
        }
        Ok(Self { dtype: dtype.or(narrows.then_some(DType::F32)), shape, numbers })
    }
}
