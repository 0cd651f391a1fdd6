//! Tensors from and to the bytes of ONNX's `raw_data`, where every element has its own width.

use opkiln_core::host::encoding::{Encoding, stored};

use super::RawTensor;
use crate::error::error;
use crate::{DType, Gpu, Result};

fn check_length(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<()> {
    let (given, width) = (bytes.len(), dtype.bits() as usize / 8);
    if width > 0 {
        if !given.is_multiple_of(width) {
            return Err(error!(Invalid, "{given} bytes aren't a whole number of {dtype} elements"));
        }
        return RawTensor::check_count(shape, given / width);
    }
    match dtype.raw_bytes(super::raw::count(shape)?) {
        wanted if wanted == given as u128 => Ok(()),
        wanted => Err(error!(Invalid, "{dtype}{shape:?} takes {wanted} bytes, and the data has {given}")),
    }
}

impl RawTensor {
    pub(crate) fn from_raw_data(gpu: &Gpu, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        check_length(dtype, shape, bytes)?;
        Self::check_fits(gpu, dtype, shape)?;
        Self::from_bytes(gpu, dtype, shape, &stored(bytes, Encoding::Raw, dtype))
    }

    pub(crate) fn write_raw_data(&self, bytes: &[u8]) -> Result<()> {
        check_length(self.dtype(), self.shape(), bytes)?;
        self.write(&stored(bytes, Encoding::Raw, self.dtype()))
    }

    pub(crate) fn raw_data(&self, block: bool) -> impl Future<Output = Result<Vec<u8>>> {
        let (width, stored) = (self.dtype().raw_bytes(1) as usize, self.dtype().stored_bytes());
        let narrow = move |bytes: &[u8]| bytes.chunks(stored).flat_map(|slot| &slot[..width]).copied().collect();
        self.download(block, move |bytes| if width == stored { bytes.to_vec() } else { narrow(bytes) })
    }
}
