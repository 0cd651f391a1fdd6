//! The dtype-erased tensor.

use std::fmt;

use crate::error::error;
use crate::tensor::RawTensor;
use crate::{DType, Gpu, Result, Storable, Tensor};

/// A [`Tensor`] of any dtype.
#[derive(Clone)]
pub struct AnyTensor(pub(crate) RawTensor);

impl AnyTensor {
    /// Uploads little-endian elements of their natural width, as in ONNX's `raw_data` or a safetensors file.
    pub fn from_bytes(gpu: &Gpu, dtype: DType, bytes: &[u8], shape: impl AsRef<[usize]>) -> Result<Self> {
        let (width, shape) = (dtype.bits() as usize / 8, shape.as_ref());
        if !bytes.len().is_multiple_of(width) {
            return Err(error!(Invalid, "{} bytes aren't a whole number of {dtype} elements", bytes.len()));
        }
        RawTensor::check_count(shape, bytes.len() / width)?;
        if width == dtype.stored_bytes() {
            return RawTensor::from_bytes(gpu, dtype, shape, bytes).map(Self);
        }
        let slot = |element: &[u8]| match (dtype, element) {
            (DType::Bool, [byte]) => i32::from(*byte != 0),
            (DType::I8, [byte]) => (*byte as i8).into(),
            (DType::I16, [low, high]) => i16::from_le_bytes([*low, *high]).into(),
            _ => element.iter().rev().fold(0, |slot, byte| slot << 8 | i32::from(*byte)),
        };
        let slots: Vec<i32> = bytes.chunks(width).map(slot).collect();
        RawTensor::from_bytes(gpu, dtype, shape, bytemuck::cast_slice(&slots)).map(Self)
    }

    /// Downloads the elements in the form that [`from_bytes`](Self::from_bytes) takes.
    #[cfg(not(target_family = "wasm"))]
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        pollster::block_on(self.download(true))
    }

    /// As [`to_bytes`](Self::to_bytes), without blocking. This is the way in a browser.
    pub fn read_bytes(&self) -> impl Future<Output = Result<Vec<u8>>> {
        self.download(false)
    }

    fn download(&self, block: bool) -> impl Future<Output = Result<Vec<u8>>> {
        let (width, stored) = (self.dtype().bits() as usize / 8, self.dtype().stored_bytes());
        let narrow = move |bytes: &[u8]| bytes.chunks(stored).flat_map(|slot| &slot[..width]).copied().collect();
        self.0.download(block, move |bytes| if width == stored { bytes.to_vec() } else { narrow(bytes) })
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
