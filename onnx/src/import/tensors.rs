//! Constants: where their elements lie, and that all of them are there.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use opkiln_core::DType;
use opkiln_core::host::encoding::{self, Encoding};
use prost::bytes::Bytes;

use super::{decode, name, proto, refuse_stand_ins};
use crate::error::{Error, MAX_FOLDED, Result, refuse};
use crate::graph::Files;
use crate::tensor::{Data, Elem, Number, Tensor};

const EXTERNAL: i32 = 1;

pub(super) struct Reader {
    pub files: Files,
    path: PathBuf,
    /// The number, the path and the length of each external file, by its name in the model.
    external: HashMap<Bytes, (usize, PathBuf, u64)>,
    /// By place, since a function's constants come up at every call.
    known: HashMap<*const u8, (Bytes, Rc<Tensor>)>,
    numbers: usize,
}

impl Reader {
    pub fn new(path: &Path, files: Files) -> Self {
        Self { files, path: path.to_owned(), external: HashMap::new(), known: HashMap::new(), numbers: 0 }
    }

    pub fn count_numbers(&mut self, count: usize) -> Result<()> {
        self.numbers = self.numbers.saturating_add(count);
        if self.numbers > MAX_FOLDED {
            refuse!(
                "attributes, ports and sparse tensors have more than {MAX_FOLDED} entries in all, which is the limit"
            );
        }
        Ok(())
    }

    pub fn initializer(&mut self, bytes: &Bytes, is_sparse: bool) -> Result<(Bytes, Rc<Tensor>)> {
        let (value, tensor) = self.tensor(bytes, is_sparse)?;
        self.files.checked.push(tensor.clone());
        Ok((value, tensor))
    }

    /// With its name, as the file has it.
    pub fn tensor(&mut self, bytes: &Bytes, is_sparse: bool) -> Result<(Bytes, Rc<Tensor>)> {
        if let Some(known) = self.known.get(&bytes.as_ptr()) {
            return Ok(known.clone());
        }
        let (value, tensor) = if is_sparse { self.sparse(bytes)? } else { self.dense(bytes)? };
        let tensor = Rc::new(tensor);
        self.files.checked.extend(matches!(tensor.data, Data::External(..)).then(|| tensor.clone()));
        Ok(self.known.entry(bytes.as_ptr()).or_insert((value, tensor)).clone())
    }

    fn dense(&mut self, bytes: &Bytes) -> Result<(Bytes, Tensor)> {
        let proto: proto::Tensor = decode(bytes)?;
        let (name, elem) = (name(&proto.name), Elem::from_code(proto.elem.into()));
        let mut read = || {
            let (shape, count) = shape_of(&proto.dims)?;
            // Nothing can use one of a dtype that opkiln lacks.
            let data = elem.bytes(count).map(|wanted| self.data(&proto, bytes, elem, wanted)).transpose()?;
            Ok(Tensor { name: name.clone(), elem, shape, data: data.unwrap_or(Data::Loose(Vec::new())) })
        };
        Ok((proto.name.clone(), read().map_err(|error: Error| error.within(format_args!("the tensor {name:?}")))?))
    }

    fn data(&mut self, proto: &proto::Tensor, bytes: &Bytes, elem: Elem, wanted: usize) -> Result<Data> {
        let data = match &proto.raw {
            _ if wanted == 0 => Data::Loose(Vec::new()),
            _ if proto.location == EXTERNAL => self.external(&proto.external, wanted as u64)?,
            Some(raw) if !raw.is_empty() => self.own(raw, Encoding::Raw),
            _ => self.typed(bytes, elem)?,
        };
        let found = match &data {
            Data::Own(_, bytes, Encoding::Varints) if bytes.last().is_some_and(|last| *last >= 128) => 0,
            Data::Own(_, bytes, Encoding::Varints) => {
                bytes.iter().filter(|byte| **byte < 128).count() * elem.width().unwrap_or(0)
            }
            Data::Own(_, bytes, _) => bytes.len(),
            Data::External(.., range) => (range.end - range.start) as usize,
            Data::Loose(bytes) => bytes.len(),
        };
        if found != wanted {
            refuse!("{elem} {:?} takes {wanted} bytes, and it has {found}: the file is corrupt", proto.dims);
        }
        Ok(data)
    }

    fn own(&self, part: &Bytes, encoding: Encoding) -> Data {
        Data::Own(part.as_ptr().addr().wrapping_sub(self.files.bytes.as_ptr().addr()) as u64, part.clone(), encoding)
    }

    fn typed(&self, bytes: &Bytes, elem: Elem) -> Result<Data> {
        let packed: proto::Packed = decode(bytes).unwrap_or_default();
        let (pieces, encoding) = match elem {
            Elem::F32 => (packed.floats, Encoding::Raw),
            Elem::Double => (packed.doubles, Encoding::Raw),
            Elem::I64 => (packed.signed, Encoding::Varints),
            Elem::Of(DType::U32 | DType::U64) => (packed.unsigned, Encoding::Varints),
            _ => (packed.narrow, Encoding::Varints),
        };
        if let [piece] = &pieces[..]
            && !piece.is_empty()
        {
            return Ok(self.own(piece, encoding));
        }
        let proto::Typed { floats, narrow, signed, doubles, unsigned } = decode(bytes)?;
        let floats =
            floats.iter().map(|value| value.to_bits().into()).chain(doubles.iter().map(|value| value.to_bits()));
        let ints = narrow.iter().map(|value| *value as u64).chain(signed.iter().map(|value| *value as u64));
        let raw = |bits: u64| bits.to_le_bytes().into_iter().take(elem.width().unwrap_or(0));
        Ok(Data::Loose(floats.chain(ints).chain(unsigned).flat_map(raw).collect()))
    }

    fn external(&mut self, entries: &[proto::Entry], wanted: u64) -> Result<Data> {
        let entry = |key: &str| entries.iter().find(|entry| entry.key == key.as_bytes()).map(|entry| &entry.value);
        let number = |key: &str| {
            let parse = |text: &Bytes| {
                name(text).parse::<u64>().map_err(|_| Error::new(format_args!("its {key} is {:?}", name(text))))
            };
            entry(key).map(parse).transpose()
        };
        let location = entry("location").cloned().unwrap_or_default();
        if !self.external.contains_key(&location) {
            let text = String::from_utf8_lossy(&location).into_owned();
            let (path, length) = self
                .locate(&text)
                .map_err(|error| error.within(format_args!("its external data {:?}", name(&location))))?;
            self.external.insert(location.clone(), (self.files.external.len(), path, length));
            self.files.external.push(text);
        }
        let (file, path, length) = self.external[&location].clone();
        let start = number("offset")?.unwrap_or(0);
        let end = start.saturating_add(number("length")?.unwrap_or(wanted));
        if end > length {
            refuse!("it ends at byte {end} of {}, which has {length}: that file is cut off", path.display());
        }
        Ok(Data::External(file, path, start..end))
    }

    fn locate(&self, location: &str) -> Result<(PathBuf, u64)> {
        let is_plain =
            Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        // What is a plain name here can leave the folder on another system.
        if !is_plain
            || location.contains(':')
            || location.starts_with('\\')
            || location.split(['/', '\\']).any(|part| part == "..")
        {
            refuse!("it lies outside the model's folder");
        }
        let path = self.path.with_file_name(location);
        let unreadable = |cause| Error::new(format_args!("can't read {}: {cause}", path.display()));
        let target = path.canonicalize().map_err(unreadable)?;
        // A download cache links the model and its data alike into one other folder.
        let folders =
            [self.path.with_file_name(".").canonicalize(), self.path.canonicalize().map(|own| own.with_file_name(""))];
        if !folders.iter().flatten().any(|folder| target.starts_with(folder)) {
            refuse!("it links to {}, outside the model's folder", target.display());
        }
        let metadata = target.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            refuse!("it is not a file");
        }
        let mut start = Vec::new();
        std::fs::File::open(&target).and_then(|file| file.take(64).read_to_end(&mut start)).map_err(unreadable)?;
        refuse_stand_ins(&start)?;
        Ok((path, metadata.len()))
    }

    fn sparse(&mut self, bytes: &Bytes) -> Result<(Bytes, Tensor)> {
        let proto: proto::Sparse = decode(bytes)?;
        let ((value, values), (_, indices)) = (self.dense(&proto.values)?, self.dense(&proto.indices)?);
        let (shape, count) = shape_of(&proto.dims)?;
        self.count_numbers(count)?;
        let width = values.elem.width().unwrap_or(0);
        // An index is one number, or one for each axis.
        let lengths = if indices.shape.len() == 2 { &shape[..] } else { &[count] };
        let place = |index: &[Number]| {
            index.iter().zip(lengths).try_fold(0, |place, (at, length)| match at {
                Number::Int(at) if (0..*length as i64).contains(at) => Some(place * length + *at as usize),
                _ => None,
            })
        };
        let places: Option<Vec<_>> = indices.numbers()?.chunks(lengths.len().max(1)).map(place).collect();
        let Some(places) = places.filter(|places| places.len() == values.count() && (count > 0 || places.is_empty()))
        else {
            refuse!("the indices of the sparse tensor {:?} don't fit it", values.name);
        };
        let (raw, mut dense) = (values.raw()?, vec![0; values.elem.bytes(count).unwrap_or(0)]);
        for (i, place) in places.into_iter().enumerate() {
            match values.elem {
                Elem::Of(dtype) if dtype.bits() < 8 => {
                    let (bit, field) = (place * dtype.bits() as usize, encoding::field(&raw, dtype.bits(), i));
                    dense[bit / 8] |= (field as u8) << (bit % 8);
                }
                _ => dense[place * width..][..width].copy_from_slice(&raw[i * width..][..width]),
            }
        }
        Ok((value, Tensor { shape, data: Data::Loose(dense), name: values.name, elem: values.elem }))
    }
}

/// With the count of its elements. No product of its lengths overflows, even as bytes.
fn shape_of(dims: &[i64]) -> Result<(Vec<usize>, usize)> {
    let shape: Option<Vec<usize>> = dims.iter().map(|dim| (*dim).try_into().ok()).collect();
    let fits = |shape: &Vec<usize>| {
        shape.iter().try_fold(16usize, |product, dim| product.checked_mul((*dim).max(1))).is_some()
    };
    let Some(shape) = shape.filter(fits) else {
        refuse!("its shape is {:?}: the file is corrupt", &dims[..dims.len().min(16)])
    };
    Ok((shape.clone(), shape.iter().product()))
}
