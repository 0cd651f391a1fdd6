//! A tensor whose dtype is a value. Everything that isn't generic is written for this.

use std::fmt;
use std::marker::PhantomData;

use super::{MAX_RANK, Tensor, transfer};
use crate::backend::Slice;
use crate::error::error;
use crate::eval::{Ints, MAX_LIST, Shaped};
use crate::gpu::work::Bound;
use crate::gpu::{Block, Lease};
use crate::{DType, Gpu, Result, Storable, plan};

#[derive(Clone)]
pub struct RawTensor {
    lease: Lease,
    offset: u64,
    layout: Layout,
}

/// A dtype and a shape that fit a device.
#[derive(Clone, Copy)]
struct Layout {
    dtype: DType,
    rank: u8,
    dims: [usize; MAX_RANK],
    len: usize,
}

/// The number of elements. The other axes of an empty tensor must not overflow either, as shape logic multiplies them.
fn count(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        return Err(error!(Unsupported, "a shape has rank {}, and the limit is {MAX_RANK}", shape.len()));
    }
    let product = shape.iter().try_fold(1i64, |product, &dim| product.checked_mul(dim.max(1).try_into().ok()?));
    let product = product.and_then(|product| usize::try_from(product).ok());
    let product = product.ok_or_else(|| error!(Invalid, "the element count of the shape {shape:?} overflows"))?;
    Ok(if shape.contains(&0) { 0 } else { product })
}

impl Layout {
    fn new(gpu: &Gpu, dtype: DType, shape: &[usize]) -> Result<Self> {
        let len = count(shape)?;
        if dtype == DType::F16 && !gpu.supports_f16() {
            return Err(error!(Unsupported, "float16 needs the device feature SHADER_F16, which this device lacks"));
        }
        // Kernels index elements with a u32, and round their grids up.
        let (bytes, limit) =
            (len as u128 * dtype.stored_bytes() as u128, gpu.max_tensor_bytes().min(u64::from(u32::MAX) - 3));
        if bytes > limit.into() {
            return Err(error!(
                Unsupported,
                "a tensor of {dtype}{shape:?} takes {bytes} bytes, and the device's limit is {limit}"
            ));
        }
        let mut dims = [0; MAX_RANK];
        dims[..shape.len()].copy_from_slice(shape);
        Ok(Self { dtype, rank: shape.len() as u8, dims, len })
    }

    fn bytes(&self) -> u64 {
        self.len as u64 * self.dtype.stored_bytes() as u64
    }
}

impl RawTensor {
    pub(crate) fn check_count(shape: &[usize], given: usize) -> Result<()> {
        match count(shape)? {
            wanted if wanted == given => Ok(()),
            wanted => Err(error!(Invalid, "the shape {shape:?} has {wanted} elements, and the data has {given}")),
        }
    }

    /// Refuses a tensor that the device can't hold, before anything is spent on its data.
    pub(crate) fn check_fits(gpu: &Gpu, dtype: DType, shape: &[usize]) -> Result<()> {
        Layout::new(gpu, dtype, shape).map(drop)
    }

    /// A tensor with a buffer that nothing else uses, not even a plan that is being captured.
    fn fresh(gpu: &Gpu, dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::new(gpu, dtype, shape)?;
        Ok(Self { lease: gpu.lease(layout.bytes())?, offset: 0, layout })
    }

    /// A tensor for a kernel to fill.
    pub(crate) fn intermediate(gpu: &Gpu, dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::new(gpu, dtype, shape)?;
        let tensor = Self { lease: plan::lease(gpu, layout.bytes())?, offset: 0, layout };
        #[cfg(feature = "conformance")]
        if gpu.poisons() {
            transfer::fill(gpu, tensor.with_slack(), crate::conformance::POISON)?;
        }
        Ok(tensor)
    }

    pub(crate) fn zeros(gpu: &Gpu, dtype: DType, shape: &[usize]) -> Result<Self> {
        let tensor = Self::fresh(gpu, dtype, shape)?;
        transfer::fill(gpu, tensor.bound(), 0).map(|()| tensor)
    }

    /// `bytes` are the elements as they are stored.
    pub(crate) fn from_bytes(gpu: &Gpu, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let tensor = Self::fresh(gpu, dtype, shape)?;
        tensor.upload(bytes).map(|()| tensor)
    }

    /// `buffer.size` is that of the whole buffer.
    pub(crate) fn import(gpu: &Gpu, buffer: Slice<'_>, dtype: DType, shape: &[usize]) -> Result<Self> {
        let (layout, Slice { offset, size, .. }) = (Layout::new(gpu, dtype, shape)?, buffer);
        let (alignment, bytes) = (gpu.caps().storage_alignment as u64, layout.bytes().next_multiple_of(4));
        if !offset.is_multiple_of(alignment) {
            return Err(error!(Invalid, "the offset {offset} isn't a multiple of the device's alignment, {alignment}"));
        }
        if offset.checked_add(bytes).is_none_or(|end| end > size) {
            return Err(error!(
                Invalid,
                "{dtype}{shape:?} takes {bytes} bytes from offset {offset}, and the buffer has {size}"
            ));
        }
        let tensor = Self { lease: Lease::new(gpu, Block::foreign(buffer.buffer.clone())), offset, layout };
        transfer::probe(&tensor).map(|()| tensor)
    }

    pub(crate) fn export(&self) -> Result<Slice<'_>> {
        self.lease.block.share();
        self.gpu().flush().map(|()| self.slice())
    }

    /// The same memory under another shape.
    pub(crate) fn view(&self, shape: &[usize]) -> Result<Self> {
        let layout = Layout::new(self.gpu(), self.dtype(), shape)?;
        if layout.len != self.len() {
            return Err(error!(
                Invalid,
                "the shape {shape:?} has {} elements, and the input has {}",
                layout.len,
                self.len()
            ));
        }
        Ok(Self { layout, ..self.clone() })
    }

    pub(crate) fn typed<T: Storable>(self) -> Result<Tensor<T>> {
        if self.dtype() != T::KIND {
            return Err(error!(Invalid, "the tensor is {}, not {}", self.dtype(), T::KIND));
        }
        Ok(Tensor { raw: self, element: PhantomData })
    }

    /// Whether the buffer is the application's, which may lack the usages for copying, and own the bytes that follow.
    fn is_imported(&self) -> bool {
        self.lease.block.size == 0
    }

    fn upload(&self, bytes: &[u8]) -> Result<()> {
        let (words, rest) = bytes.split_at(bytes.len() & !3);
        if !words.is_empty() {
            self.gpu().upload(&self.lease.block, self.offset, words)?;
        }
        if !rest.is_empty() {
            let last: [u8; 4] = std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0));
            self.gpu().upload(&self.lease.block, self.offset + words.len() as u64, &last)?;
        }
        Ok(())
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        plan::refuse_in_capture(self.gpu(), "a write")?;
        if !self.is_imported() {
            return self.upload(bytes);
        }
        transfer::copy_now(&Self::from_bytes(self.gpu(), self.dtype(), self.shape(), bytes)?, self)?;
        // As any other write, this one comes before whatever the application submits next.
        self.gpu().flush()
    }

    pub(crate) async fn download<T>(&self, block: bool, decode: impl FnOnce(&[u8]) -> T) -> Result<T> {
        plan::refuse_in_capture(self.gpu(), "a read")?;
        let staged = if self.is_imported() { Some(Self::fresh(self.gpu(), self.dtype(), self.shape())?) } else { None };
        staged.iter().try_for_each(|staged| transfer::copy_now(self, staged))?;
        let source = staged.as_ref().unwrap_or(self).slice();
        self.gpu().download(Some(source), block, |bytes| decode(&bytes[..self.bytes() as usize])).await
    }

    fn slice(&self) -> Slice<'_> {
        Slice { buffer: &self.lease.block.buffer, offset: self.offset, size: self.bytes().next_multiple_of(4) }
    }

    pub(crate) fn bound(&self) -> Bound {
        Bound { block: self.lease.block.clone(), offset: self.offset, size: self.slice().size }
    }

    /// The tensor and some of the unused bytes after it.
    #[cfg(feature = "conformance")]
    pub(crate) fn with_slack(&self) -> Bound {
        let size = self.lease.block.size.min(self.gpu().max_tensor_bytes()).min(self.slice().size + 256);
        Bound { size, ..self.bound() }
    }

    pub(crate) fn shares_buffer_with(&self, other: &Self) -> bool {
        self.lease.block.is_buffer_of(&other.lease.block, self.gpu())
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let ends_after_start = |a: &Self, b: &Self| a.offset + a.bytes() > b.offset && a.len() > 0;
        self.shares_buffer_with(other) && ends_after_start(self, other) && ends_after_start(other, self)
    }

    /// Whether the two are the same bytes.
    pub(crate) fn coincides_with(&self, other: &Self) -> bool {
        self.shares_buffer_with(other) && (self.offset, self.bytes()) == (other.offset, other.bytes())
    }

    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.layout.dims[..self.layout.rank.into()]
    }

    /// The shape, for expressions.
    pub(crate) fn dims(&self) -> Ints {
        let items: [i64; MAX_LIST] = std::array::from_fn(|i| self.layout.dims.get(i).map_or(0, |dim| *dim as i64));
        Ints::Inline { len: self.layout.rank, items }
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.len
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.layout.bytes()
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.lease.gpu
    }
}

impl Shaped for RawTensor {
    fn dims(&self) -> Ints {
        self.dims()
    }
}

impl fmt::Debug for RawTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype(), self.shape())
    }
}
