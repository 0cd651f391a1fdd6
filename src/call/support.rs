//! Small things that generated code calls.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use crate::error::error;
use crate::eval::{MAX_LIST, Scalar};
use crate::tensor::RawTensor;
use crate::{DType, Error, ErrorKind, MAX_RANK, Result, Storable, Tensor};

/// The most outputs, scratch tensors or repeats of a pass in one call.
const MAX_COUNT: i64 = 1 << 16;

/// A list in a builder.
pub type Stored<T> = SmallVec<[T; MAX_LIST]>;

#[inline]
pub fn raw<T: Storable>(tensor: &Tensor<T>) -> &RawTensor {
    tensor.raw()
}

pub fn raws<'a, T: Storable>(tensors: &[&'a Tensor<T>]) -> SmallVec<[&'a RawTensor; 16]> {
    tensors.iter().map(|tensor| tensor.raw()).collect()
}

pub fn invalid(message: fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

pub fn unsupported(message: fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

pub fn unsupported_dtypes(types: &[DType]) -> Error {
    let names: Vec<_> = types.iter().map(DType::to_string).collect();
    error!(Unsupported, "the op doesn't take {}", names.join(" with "))
}

pub fn check_scalar(name: &str, scalar: Option<Scalar>, dtype: DType) -> Result<()> {
    match scalar {
        Some(scalar) if scalar.dtype != dtype => {
            Err(error!(Invalid, "{name} is {}, and must be {dtype} here", scalar.dtype))
        }
        _ => Ok(()),
    }
}

pub fn counter(count: i64) -> Result<Range<i64>> {
    if count > MAX_COUNT {
        return Err(error!(Unsupported, "the call has {count} parts, and the limit is {MAX_COUNT}"));
    }
    Ok(0..count)
}

pub(super) fn extents(name: &str, shape: &[i64]) -> Result<SmallVec<[usize; MAX_RANK]>> {
    let extent =
        |dim: &i64| usize::try_from(*dim).map_err(|_| error!(Invalid, "{name} would have the shape {shape:?}"));
    shape.iter().map(extent).collect()
}
