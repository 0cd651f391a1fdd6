//! Values on their way between the host and the GPU.

use opkiln_core::host;

use crate::element::scalar;
use crate::error::error;
use crate::eval::{self, Scalar};
use crate::gpu::work::Work;
use crate::tensor::{RawTensor, transfer};
use crate::{DType, Gpu, Packed, Result, Storable, Tensor};

/// How the host holds an element: an integer or a bool as an `i64`, and a float as an `f64`.
pub trait Number: Copy {
    fn to_scalar(self, dtype: DType) -> Scalar;
    fn from_scalar(scalar: Scalar) -> Self;
}

impl Number for i64 {
    fn to_scalar(self, dtype: DType) -> Scalar {
        host::int_scalar(dtype, self)
    }

    fn from_scalar(scalar: Scalar) -> Self {
        scalar.integer().unwrap_or_default() as i64
    }
}

impl Number for f64 {
    fn to_scalar(self, dtype: DType) -> Scalar {
        host::float_scalar(dtype, self)
    }

    fn from_scalar(scalar: Scalar) -> Self {
        scalar.float()
    }
}

pub fn element<T: Storable>(number: impl Number) -> T {
    T::from_field(number.to_scalar(T::KIND).bits)
}

pub fn numbers<N: Number, T: Storable>(elements: &[T]) -> Vec<N> {
    elements.iter().map(|element| N::from_scalar(scalar(*element))).collect()
}

#[inline(never)]
pub fn upload<T: Storable, N: Number>(gpu: &Gpu, numbers: &[N], shape: &[usize]) -> Result<Tensor<T>> {
    Tensor::from_slice(gpu, &numbers.iter().map(|number| element(*number)).collect::<Vec<T>>(), shape)
}

pub fn upload_list<T: Storable, N: Number>(gpu: &Gpu, numbers: &[N]) -> Result<Tensor<T>> {
    upload(gpu, numbers, &[numbers.len()])
}

/// Waits for a tensor's values. Unless it `blocks`, it does so as a future.
pub async fn read<T: Storable, N: Number>(tensor: &Tensor<T>, blocks: bool) -> Result<Vec<N>> {
    Ok(numbers(&tensor.raw().elements::<T>(blocks).await?))
}

/// A tensor with memory of its own, so that writing to an output changes nothing else.
pub fn copy<T: Storable>(tensor: &Tensor<T>) -> Result<Tensor<T>> {
    let (copy, mut work) = (RawTensor::intermediate(tensor.gpu(), T::KIND, tensor.shape())?, Work::default());
    transfer::copy(&mut work, "Tensor", tensor.raw(), &copy);
    tensor.gpu().commit(&work)?;
    copy.typed()
}

/// An output, which the caller may keep for long.
pub trait Fit: Sized {
    /// In no more memory than it needs.
    fn fit(self) -> Result<Self> {
        Ok(self)
    }
}

impl Fit for f64 {}

impl<T: Storable> Fit for Tensor<T> {
    fn fit(self) -> Result<Self> {
        if self.raw().has_oversize_buffer() { copy(&self) } else { Ok(self) }
    }
}

impl<T: Fit> Fit for Vec<T> {
    fn fit(self) -> Result<Self> {
        self.into_iter().map(T::fit).collect()
    }
}

impl<T: Fit> Fit for Option<T> {
    fn fit(self) -> Result<Self> {
        self.map(T::fit).transpose()
    }
}

pub fn copy_given<T: Storable>(optional: &Option<Tensor<T>>) -> Result<Option<Tensor<T>>> {
    optional.as_ref().map(copy).transpose()
}

pub fn packed(tensor: &Tensor<u8>) -> Result<Tensor<Packed<u8>>> {
    tensor.pack()
}

/// The length of an axis that the tensor is known to have.
#[inline(never)]
pub fn dim<T: Storable>(tensor: &Tensor<T>, axis: usize) -> i64 {
    tensor.shape()[axis] as i64
}

pub fn dims<T: Storable>(tensor: &Tensor<T>) -> Vec<i64> {
    tensor.raw().dims().to_vec()
}

pub fn size<T: Storable>(tensor: &Tensor<T>) -> i64 {
    tensor.len() as i64
}

pub fn length<T>(list: &[T]) -> i64 {
    list.len() as i64
}

/// A negative index counts from the end.
pub fn item<N: Number>(list: &[N], index: i64) -> Result<N> {
    Ok(eval::at(list, index)?)
}

/// Checks a length for Reshape, where ONNX would take a 0 to mean `old`, and the model was compiled for the length itself.
pub fn literal(length: i64, old: i64) -> Result<()> {
    if length == 0 && old != 0 {
        let why = "which a model with attention can do only when it is compiled `without_fusion`";
        return Err(error!(Unsupported, "a Reshape would take an empty length to mean its input's {old}, {why}"));
    }
    Ok(())
}

pub fn only<N: Number>(list: &[N]) -> Result<N> {
    match list {
        [number] => Ok(*number),
        _ => Err(error!(Invalid, "one value is needed, and the tensor has {}", list.len())),
    }
}

pub fn part<N: Number>(list: &[N], from: i64, to: i64) -> Vec<N> {
    eval::part(list, from, to).to_vec()
}

pub fn joined<N: Number>(lists: &[&[N]]) -> Vec<N> {
    lists.concat()
}

pub fn singles(numbers: &[f64]) -> Vec<f32> {
    numbers.iter().map(|number| *number as f32).collect()
}

/// What an optional holds.
pub fn given<T>(optional: Option<T>) -> Result<T> {
    optional.ok_or_else(|| error!(Invalid, "an optional that must hold a value is empty"))
}

pub fn is_given<T>(optional: &Option<T>) -> i64 {
    optional.is_some().into()
}
