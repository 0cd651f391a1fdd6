//! A tensor whose dtype is a value. Everything that isn't generic is written for this.

use std::fmt;
use std::marker::PhantomData;

use super::{MAX_RANK, Tensor, transfer};
use crate::backend::Slice;
use crate::error::error;
use crate::eval::{Ints, MAX_LIST, Scalar, Shaped};
use crate::gpu::mapping::Wait;
use crate::gpu::readback::Read;
use crate::gpu::trace::Origin;
use crate::gpu::work::Bound;
use crate::gpu::{Block, Exposure, Gap, Lease};
use crate::{DType, Gpu, Result, Storable};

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
pub(super) fn count(shape: &[usize]) -> Result<usize> {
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
        let (bytes, limit) = (
            (len as u128 * u128::from(dtype.stored_bits())).div_ceil(8),
            gpu.max_tensor_bytes().min(u64::from(u32::MAX) - 3),
        );
        if bytes > limit.into() {
            return Err(error!(
                Unsupported,
                "a tensor of {dtype}{shape:?} takes {bytes} bytes, and the device's limit is {limit}"
            ));
        }
        if len > u32::MAX as usize - 3 {
            return Err(error!(
                Unsupported,
                "a tensor of {dtype}{shape:?} has {len} elements, and the limit is 2^32 - 4"
            ));
        }
        let mut dims = [0; MAX_RANK];
        dims[..shape.len()].copy_from_slice(shape);
        Ok(Self { dtype, rank: shape.len() as u8, dims, len })
    }

    fn bytes(&self) -> u64 {
        (self.len as u64 * u64::from(self.dtype.stored_bits())).div_ceil(8)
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
        let tensor = Self { lease: gpu.lease_for_op(layout.bytes())?, offset: 0, layout };
        #[cfg(feature = "conformance")]
        if gpu.poisons() && gpu.purpose().is_none() {
            transfer::fill(gpu, tensor.with_slack(), crate::conformance::POISON)?;
        }
        Ok(tensor)
    }

    pub(crate) fn zeros(gpu: &Gpu, dtype: DType, shape: &[usize]) -> Result<Self> {
        let tensor = Self::fresh(gpu, dtype, shape)?;
        gpu.note_made(&tensor.lease, Origin::Zeros);
        transfer::fill(gpu, tensor.bound(), 0).map(|()| tensor)
    }

    /// One element, with no upload.
    pub(super) fn constant(gpu: &Gpu, Scalar { dtype, bits }: Scalar) -> Result<Self> {
        let tensor = Self::fresh(gpu, dtype, &[])?;
        gpu.note_made(&tensor.lease, Origin::Upload);
        if tensor.bytes() > 4 {
            transfer::fill(gpu, tensor.bound(), (bits >> 32) as u32)?;
        }
        transfer::fill(gpu, Bound { size: 4, ..tensor.bound() }, bits as u32).map(|()| tensor)
    }

    /// `bytes` are the elements as they are stored.
    pub(crate) fn from_bytes(gpu: &Gpu, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let tensor = Self::fresh(gpu, dtype, shape)?;
        gpu.note_made(&tensor.lease, Origin::Upload);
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
        let block = Block::unpooled(buffer.buffer.clone(), gpu.backend());
        block.expose(Exposure::Held);
        let tensor = Self { lease: Lease::new(gpu, block), offset, layout };
        transfer::probe(&tensor).map(|()| tensor)
    }

    pub(crate) fn export(&self) -> Result<Slice<'_>> {
        let (gpu, block) = (self.gpu(), &self.lease.block);
        if self.len() == 0 {
            return Err(error!(Invalid, "an empty tensor has no range of a buffer"));
        }
        gpu.submit()?;
        match block.contents.batch() {
            Err(Gap::Captured | Gap::Traced | Gap::Abandoned) => {
                transfer::fill(gpu, self.bound(), 0).and_then(|()| gpu.submit())?
            }
            _ => gpu.check_filled(block)?,
        }
        block.expose(Exposure::Held);
        Ok(Slice { buffer: gpu.place(block)?, offset: self.offset, size: self.bound().size })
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

    pub(crate) fn has_oversize_buffer(&self) -> bool {
        self.lease.block.size > self.gpu().size_class(self.bytes())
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
        self.gpu().refuse_in_trace("a write")?;
        if !self.is_imported() {
            return self.upload(bytes);
        }
        transfer::stage(&Self::from_bytes(self.gpu(), self.dtype(), self.shape(), bytes)?, self)?;
        // As any other write, this one comes before whatever the application submits next.
        self.gpu().submit().and_then(|()| self.gpu().check_filled(&self.lease.block))
    }

    pub(super) fn start_read(&self) -> Result<Read> {
        self.gpu().refuse_in_trace("a read")?;
        let staged = if self.is_imported() { Some(Self::fresh(self.gpu(), self.dtype(), self.shape())?) } else { None };
        staged.iter().try_for_each(|staged| transfer::stage(self, staged))?;
        self.gpu().read(Some(staged.as_ref().unwrap_or(self).bound()))
    }

    /// `decode` of the bytes that the tensor holds now.
    pub(crate) fn download<T: Default + Send>(
        &self,
        block: bool,
        decode: impl Fn(&[u8]) -> T + Send + Sync,
    ) -> impl Future<Output = Result<T>> {
        let (read, len) = (self.start_read(), self.bytes() as usize);
        async move { read?.finish(Wait::fully_if(block), |bytes| decode(&bytes[..len])).await }
    }

    pub(crate) fn elements<T: Storable>(&self, block: bool) -> impl Future<Output = Result<Vec<T>>> {
        let count = self.len();
        self.download(block, move |bytes| T::decode(bytes, count))
    }

    pub(crate) fn lease(&self) -> &Lease {
        &self.lease
    }

    pub(crate) fn bound(&self) -> Bound {
        Bound::new(self.lease.block.clone(), self.offset, self.bytes().next_multiple_of(4))
    }

    /// The tensor and some of the unused bytes after it.
    #[cfg(feature = "conformance")]
    pub(crate) fn with_slack(&self) -> Bound {
        let size = self.lease.block.size.min(self.gpu().max_tensor_bytes()).min(self.bound().size + 256);
        Bound { size, ..self.bound() }
    }

    pub(crate) fn shares_buffer_with(&self, other: &Self) -> bool {
        self.lease.block.identity() == other.lease.block.identity()
    }

    /// The buffer's identity, and the start and the end of the tensor in it.
    pub(crate) fn range(&self) -> [u64; 3] {
        [self.lease.block.identity(), self.offset, self.offset + self.bytes()]
    }

    /// Whether the two are the same bytes.
    pub(crate) fn coincides_with(&self, other: &Self) -> bool {
        self.range() == other.range()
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
