//! A model's weights, taken from its files at the places that the build found, and checked against it.

use std::borrow::Cow;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use opkiln_core::host::encoding::Encoding;
use opkiln_core::host::encoding::stored;

use crate::error::error;
use crate::tensor::RawTensor;
use crate::{DType, Gpu, Result, Storable, Tensor};

/// The model's own file, as it was compiled.
pub struct File {
    pub bytes: u64,
    /// Of all that lies between the weights.
    pub checksum: u32,
    /// The files of its external data, from its folder.
    pub external: &'static [&'static str],
    /// In the order in which they lie in the files.
    pub weights: &'static [Weight],
}

pub struct Weight {
    pub name: &'static str,
    pub place: Place,
    pub encoding: Encoding,
    pub shape: &'static [usize],
    /// One that isn't is only checked: it is unused, or folded into the code.
    pub is_uploaded: bool,
}

pub enum Place {
    /// The file, where 0 is the model's own; the bytes in it; and their checksum.
    File(usize, Range<u64>, u32),
    /// It isn't in one piece in any file.
    Code(&'static [u8]),
}

enum Source<'a> {
    Bytes(&'a [u8], &'a [&'a [u8]]),
    /// With the file that was read last.
    Path(PathBuf, Option<(usize, std::fs::File)>),
}

/// The files, while a model loads.
pub struct Weights<'a> {
    gpu: &'a Gpu,
    compiled: &'static File,
    source: Source<'a>,
}

impl<'a> Weights<'a> {
    pub fn open(gpu: &'a Gpu, compiled: &'static File, path: &Path) -> Result<Self> {
        Self { gpu, compiled, source: Source::Path(path.to_owned(), None) }.checked()
    }

    pub fn from_bytes(
        gpu: &'a Gpu,
        compiled: &'static File,
        model: &'a [u8],
        external: &'a [&'a [u8]],
    ) -> Result<Self> {
        if external.len() != compiled.external.len() {
            let (given, wanted) = (external.len(), compiled.external);
            return Err(error!(Invalid, "the model's external data is in {wanted:?}, and {given} files are given"));
        }
        Self { gpu, compiled, source: Source::Bytes(model, external) }.checked()
    }

    /// Checks all but the weights that will be uploaded.
    fn checked(mut self) -> Result<Self> {
        let (compiled, bytes) = (self.compiled, self.length(0)?);
        if bytes != compiled.bytes {
            let is_pointer = self.read(0, 0..bytes.min(64))?.starts_with(b"version https://git-lfs");
            let what = if is_pointer { "it is a Git LFS pointer of" } else { "it has" };
            return Err(self.differs(0, format_args!("{what} {bytes} bytes, and that had {}", compiled.bytes)));
        }
        let (mut graph, mut start) = (crc32fast::Hasher::new(), 0);
        for weight in compiled.weights {
            if let Place::File(0, range, _) = &weight.place {
                graph.update(&self.read(0, start..range.start)?);
                start = range.end;
            }
        }
        graph.update(&self.read(0, start..bytes)?);
        if graph.finalize() != compiled.checksum {
            return Err(self.differs(0, format_args!("its graph differs")));
        }
        for weight in compiled.weights.iter().filter(|weight| !weight.is_uploaded) {
            self.bytes(weight)?;
        }
        Ok(self)
    }

    fn name(&self, file: usize) -> String {
        match (&self.source, file.checked_sub(1).map(|i| self.compiled.external[i])) {
            (Source::Path(path, _), None) => path.display().to_string(),
            (Source::Path(path, _), Some(external)) => path.with_file_name(external).display().to_string(),
            (Source::Bytes(..), external) => external.unwrap_or("the model").to_owned(),
        }
    }

    fn differs(&self, file: usize, how: std::fmt::Arguments<'_>) -> crate::Error {
        error!(Invalid, "{} isn't the file that was compiled: {how}", self.name(file))
    }

    /// `bytes` of the file's bytes if they are in memory, or else `disk` of the file.
    fn with<T>(
        &mut self,
        file: usize,
        bytes: impl FnOnce(&'a [u8]) -> T,
        disk: impl FnOnce(&mut std::fs::File) -> io::Result<T>,
    ) -> Result<T> {
        let (path, last) = match &mut self.source {
            Source::Bytes(model, external) => return Ok(bytes(file.checked_sub(1).map_or(model, |i| external[i]))),
            Source::Path(path, last) => (path, last),
        };
        let path = file.checked_sub(1).map_or(path.clone(), |i| path.with_file_name(self.compiled.external[i]));
        let opened =
            last.take().filter(|(own, _)| *own == file).map_or_else(|| std::fs::File::open(&path), |own| Ok(own.1));
        let done = opened.and_then(|opened| disk(&mut last.insert((file, opened)).1));
        done.map_err(|cause| error!(Invalid, "can't read {}: {cause}", path.display()))
    }

    fn length(&mut self, file: usize) -> Result<u64> {
        self.with(file, |bytes| bytes.len() as u64, |file| Ok(file.metadata()?.len()))
    }

    /// A range that the file is known to have.
    fn read(&mut self, file: usize, Range { start, end }: Range<u64>) -> Result<Cow<'a, [u8]>> {
        let from_disk = |file: &mut std::fs::File| {
            let mut bytes = vec![0; (end - start) as usize];
            file.seek(io::SeekFrom::Start(start))?;
            file.read_exact(&mut bytes).map(|()| bytes.into())
        };
        self.with(file, |bytes| bytes[start as usize..end as usize].into(), from_disk)
    }

    fn bytes(&mut self, weight: &Weight) -> Result<Cow<'a, [u8]>> {
        let (file, range, checksum) = match &weight.place {
            Place::Code(bytes) => return Ok(Cow::Borrowed(bytes)),
            Place::File(file, range, checksum) => (*file, range.clone(), *checksum),
        };
        if self.length(file)? < range.end {
            return Err(self.differs(file, format_args!("it ends before the end of the weight {:?}", weight.name)));
        }
        let bytes = self.read(file, range)?;
        if crc32fast::hash(&bytes) != checksum {
            return Err(self.differs(file, format_args!("the weight {:?} has other values", weight.name)));
        }
        Ok(bytes)
    }

    fn raw(&mut self, index: usize, dtype: DType) -> Result<RawTensor> {
        let weight = &self.compiled.weights[index];
        let name = |error: crate::Error| error.with_context(format_args!(", for the weight {:?}", weight.name));
        RawTensor::check_fits(self.gpu, dtype, weight.shape).map_err(name)?;
        let bytes = self.bytes(weight)?;
        RawTensor::from_bytes(self.gpu, dtype, weight.shape, &stored(&bytes, weight.encoding, dtype)).map_err(name)
    }

    #[inline(never)]
    pub fn upload<T: Storable>(&mut self, index: usize) -> Result<Tensor<T>> {
        self.raw(index, T::KIND)?.typed()
    }

    pub fn keep<T: Storable>(&mut self, indices: &[usize]) -> Result<Kept<T>> {
        Ok(Kept(indices.iter().map(|index| self.upload(*index)).collect::<Result<_>>()?))
    }
}

/// The tensors of one dtype that a model holds: weights, and then what it computed from weights as it loaded.
pub struct Kept<T: Storable>(Vec<Tensor<T>>);

impl<T: Storable> Kept<T> {
    #[inline(never)]
    pub fn get(&self, index: usize) -> &Tensor<T> {
        &self.0[index]
    }

    #[inline(never)]
    pub fn push(&mut self, tensor: Tensor<T>) {
        self.0.push(tensor);
    }
}
