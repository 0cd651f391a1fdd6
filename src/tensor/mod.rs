//! Tensors: typed handles on the device's memory.

#[allow(missing_docs, reason = "public only for generated code")]
pub(crate) mod convert;
#[allow(missing_docs, reason = "public only for generated code")]
mod raw;
mod raw_data;
mod reading;
mod shorthand;
pub(crate) mod transfer;

use std::fmt;
use std::marker::PhantomData;

pub use raw::RawTensor;
pub use reading::Reading;

use crate::{DType, Element, Gpu, Packed, Result, Storable};

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = 8;

/// A contiguous, row-major tensor on a [`Gpu`].
///
/// It is a cheap handle: clones, and views such as Reshape's, share the memory, and see each other's
/// writes. Dropping the last one while work on it is pending is fine.
pub struct Tensor<T: Storable> {
    raw: RawTensor,
    element: PhantomData<T>,
}

impl<T: Storable> Tensor<T> {
    /// Uploads `values` as a tensor of `shape`. A scalar's shape is `[]`.
    pub fn from_slice(gpu: &Gpu, values: &[T], shape: impl AsRef<[usize]>) -> Result<Self> {
        RawTensor::check_count(shape.as_ref(), values.len())?;
        RawTensor::check_fits(gpu, T::KIND, shape.as_ref())?;
        RawTensor::from_bytes(gpu, T::KIND, shape.as_ref(), &T::encode(values))?.typed()
    }

    /// A tensor of zeros.
    pub fn zeros(gpu: &Gpu, shape: impl AsRef<[usize]>) -> Result<Self> {
        RawTensor::zeros(gpu, T::KIND, shape.as_ref())?.typed()
    }

    /// Replaces the contents, after the work so far. This is how a [`Plan`](crate::Plan) gets new input.
    pub fn write(&self, values: &[T]) -> Result<()> {
        RawTensor::check_count(self.shape(), values.len())?;
        self.raw.write(&T::encode(values))
    }

    /// Waits for the work so far, and downloads the elements.
    ///
    /// It also reports any fault that the GPU has met since the last read.
    #[cfg(not(target_family = "wasm"))]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        pollster::block_on(self.raw.elements(true))
    }

    /// As [`to_vec`](Self::to_vec), without blocking. This is the way in a browser.
    ///
    /// The read is submitted now, so it gives the values that the tensor holds at this call, whenever it is awaited.
    /// Outside a browser nothing can wake the future, so it asks to be polled again. From the 65th time on, each poll
    /// waits up to a millisecond for the device. A frame loop has [`start_read`](Self::start_read), which never waits.
    pub fn read(&self) -> impl Future<Output = Result<Vec<T>>> {
        self.raw.elements(false)
    }

    /// Submits a read now, and gives what to poll or to wait for later. It needs no executor and no thread.
    ///
    /// ```
    /// # use opkiln::{Gpu, Tensor, ops};
    /// # let gpu = Gpu::new()?;
    /// let x = Tensor::from_slice(&gpu, &[1u32, 2], [2])?;
    /// let mut reading = x.start_read()?;
    /// let values = loop {
    ///     // Draw a frame.
    ///     if let Some(values) = reading.poll()? {
    ///         break values;
    ///     }
    /// };
    /// assert_eq!(values, [1, 2]);
    /// # Ok::<(), opkiln::Error>(())
    /// ```
    pub fn start_read(&self) -> Result<Reading<T>> {
        Reading::start(&self.raw)
    }

    /// Uploads little-endian elements of their own width, as in ONNX's `raw_data` or a safetensors file.
    ///
    /// Elements of 2 or 4 bits share bytes across rows too, the first in the low bits.
    pub fn from_raw_data(gpu: &Gpu, bytes: &[u8], shape: impl AsRef<[usize]>) -> Result<Self> {
        RawTensor::from_raw_data(gpu, T::KIND, shape.as_ref(), bytes)?.typed()
    }

    /// As [`write`](Self::write), from the bytes that [`from_raw_data`](Self::from_raw_data) takes.
    pub fn write_raw_data(&self, bytes: &[u8]) -> Result<()> {
        self.raw.write_raw_data(bytes)
    }

    /// As [`to_vec`](Self::to_vec), as the bytes that [`from_raw_data`](Self::from_raw_data) takes.
    #[cfg(not(target_family = "wasm"))]
    pub fn to_raw_data(&self) -> Result<Vec<u8>> {
        pollster::block_on(self.raw.raw_data(true))
    }

    /// As [`read`](Self::read), as the bytes that [`from_raw_data`](Self::from_raw_data) takes.
    pub fn read_raw_data(&self) -> impl Future<Output = Result<Vec<u8>>> {
        self.raw.raw_data(false)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.raw.shape()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether an axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `T`, as a value.
    pub fn dtype(&self) -> DType {
        T::KIND
    }

    /// The device that it is on.
    pub fn gpu(&self) -> &Gpu {
        self.raw.gpu()
    }

    pub(crate) fn raw(&self) -> &RawTensor {
        &self.raw
    }
}

impl<T: Element> Tensor<T> {
    /// Uploads one value, as a tensor with no axes.
    pub fn scalar(gpu: &Gpu, value: T) -> Result<Self> {
        Self::from_slice(gpu, &[value], [])
    }
}

impl Tensor<Packed<u8>> {
    /// Uploads bytes as they are, four to a word.
    pub fn from_bytes(gpu: &Gpu, bytes: &[u8], shape: impl AsRef<[usize]>) -> Result<Self> {
        RawTensor::check_count(shape.as_ref(), bytes.len())?;
        RawTensor::from_bytes(gpu, DType::PackedU8, shape.as_ref(), bytes)?.typed()
    }

    /// As [`to_vec`](Self::to_vec), as plain bytes.
    #[cfg(not(target_family = "wasm"))]
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        pollster::block_on(self.raw.download(true, <[u8]>::to_vec))
    }

    /// As [`read`](Self::read), as plain bytes.
    pub fn read_bytes(&self) -> impl Future<Output = Result<Vec<u8>>> {
        self.raw.download(false, <[u8]>::to_vec)
    }

    /// Spreads the bytes to a slot each, on the GPU, so that ops can take them.
    pub fn unpack(&self) -> Result<Tensor<u8>> {
        transfer::unpack(&self.raw)?.typed()
    }
}

impl Tensor<u8> {
    /// Packs the bytes four to a word, on the GPU.
    pub fn pack(&self) -> Result<Tensor<Packed<u8>>> {
        let packed = RawTensor::intermediate(self.gpu(), DType::PackedU8, self.shape())?.typed()?;
        self.pack_into(&packed).map(|()| packed)
    }

    /// As [`pack`](Self::pack), into a tensor of the same shape, such as one over a frame's buffer.
    pub fn pack_into(&self, packed: &Tensor<Packed<u8>>) -> Result<()> {
        transfer::pack(&self.raw, &packed.raw)
    }
}

impl<T: Storable> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        Self { raw: self.raw.clone(), element: PhantomData }
    }
}

impl<T: Storable> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({:?})", self.raw)
    }
}
