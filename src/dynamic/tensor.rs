//! The dtype-erased tensor.

use std::fmt;

use crate::tensor::RawTensor;
use crate::{DType, Gpu, Result, Storable, Tensor};

/// A [`Tensor`] of any dtype.
#[derive(Clone)]
pub struct AnyTensor(pub(crate) RawTensor);

impl AnyTensor {
    /// Uploads little-endian elements of their natural width, as in ONNX's `raw_data` or a safetensors file.
    pub fn from_bytes(gpu: &Gpu, dtype: DType, bytes: &[u8], shape: impl AsRef<[usize]>) -> Result<Self> {
        RawTensor::from_raw_data(gpu, dtype, shape.as_ref(), bytes).map(Self)
    }

    /// A tensor of zeros.
    pub fn zeros(gpu: &Gpu, dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        RawTensor::zeros(gpu, dtype, shape.as_ref()).map(Self)
    }

    /// Replaces the contents, after the work so far, with bytes in the form that [`from_bytes`](Self::from_bytes) takes.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.0.write_raw_data(bytes)
    }

    /// Downloads the elements in the form that [`from_bytes`](Self::from_bytes) takes.
    #[cfg(not(target_family = "wasm"))]
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        pollster::block_on(self.0.raw_data(true))
    }

    /// As [`to_bytes`](Self::to_bytes), without blocking. This is the way in a browser.
    pub fn read_bytes(&self) -> impl Future<Output = Result<Vec<u8>>> {
        self.0.raw_data(false)
    }

    /// The same tensor with its type, or an error if it has another.
    pub fn typed<T: Storable>(&self) -> Result<Tensor<T>> {
        self.0.clone().typed()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The device that it is on.
    pub fn gpu(&self) -> &Gpu {
        self.0.gpu()
    }
}

impl<T: Storable> From<Tensor<T>> for AnyTensor {
    fn from(tensor: Tensor<T>) -> Self {
        Self(tensor.raw().clone())
    }
}

impl fmt::Debug for AnyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyTensor({:?})", self.0)
    }
}
