//! Sequences, which are `Vec`s of tensors.

use crate::error::error;
use crate::eval::Ints;
use crate::tensor::RawTensor;
use crate::{Gpu, Result, Storable, Tensor};
use opkiln_core::builtins::{layout::shapes, shape};

/// The most parts of a tensor, as for Split.
const MAX_PARTS: i64 = 1 << 16;

/// A negative position counts from the end. `room` is 1 where the end itself is one.
fn place(length: usize, position: i64, room: usize) -> Result<usize> {
    let place = usize::try_from(if position < 0 { position + length as i64 } else { position }).ok();
    let outside = || error!(Invalid, "position {position} is outside a sequence of {length}");
    place.filter(|place| *place < length + room).ok_or_else(outside)
}

pub fn element_at<T: Storable>(sequence: &[Tensor<T>], position: i64) -> Result<Tensor<T>> {
    Ok(sequence[place(sequence.len(), position, 0)?].clone())
}

pub fn pushed<T: Storable>(mut sequence: Vec<Tensor<T>>, tensor: Tensor<T>) -> Vec<Tensor<T>> {
    sequence.push(tensor);
    sequence
}

pub fn inserted<T: Storable>(mut sequence: Vec<Tensor<T>>, tensor: Tensor<T>, position: i64) -> Result<Vec<Tensor<T>>> {
    sequence.insert(place(sequence.len(), position, 1)?, tensor);
    Ok(sequence)
}

pub fn erased<T: Storable>(mut sequence: Vec<Tensor<T>>, position: i64) -> Result<Vec<Tensor<T>>> {
    sequence.remove(place(sequence.len(), position, 0)?);
    Ok(sequence)
}

pub fn reversed<T: Storable>(mut sequence: Vec<Tensor<T>>) -> Vec<Tensor<T>> {
    sequence.reverse();
    sequence
}

pub fn copies<T: Storable>(sequence: &[Tensor<T>]) -> Result<Vec<Tensor<T>>> {
    sequence.iter().map(super::copy).collect()
}

pub fn copies_given<T: Storable>(optional: &Option<Vec<Tensor<T>>>) -> Result<Option<Vec<Tensor<T>>>> {
    optional.as_deref().map(copies).transpose()
}

pub fn borrowed<T: Storable>(sequence: &[Tensor<T>]) -> Vec<&Tensor<T>> {
    sequence.iter().collect()
}

pub fn exactly<T: Storable, const N: usize>(sequence: Vec<Tensor<T>>) -> Result<[Tensor<T>; N]> {
    sequence
        .try_into()
        .map_err(|all: Vec<_>| error!(Invalid, "there are {} outputs, and the node lists {N}", all.len()))
}

fn extents(shape: Ints) -> Vec<usize> {
    shape.iter().map(|length| *length as usize).collect()
}

fn views<T: Storable>(sequence: &[Tensor<T>], shape: impl Fn(&[i64]) -> Result<Ints>) -> Result<Vec<Tensor<T>>> {
    sequence.iter().map(Tensor::raw).map(|raw| raw.view(&extents(shape(&raw.dims())?))?.typed()).collect()
}

pub fn squeezed<T: Storable>(sequence: &[Tensor<T>], axis: i64) -> Result<Vec<Tensor<T>>> {
    views(sequence, |shape| Ok(shapes::layout_squeeze(shape, &[axis])?))
}

pub fn unsqueezed<T: Storable>(sequence: &[Tensor<T>], axis: i64) -> Result<Vec<Tensor<T>>> {
    views(sequence, |shape| Ok(shapes::layout_unsqueeze(shape, &[axis])?))
}

/// What a loop has collected, or after no rounds an empty tensor of `shape`, so that there is something to join.
pub fn or_empty<T: Storable>(gpu: &Gpu, sequence: Vec<Tensor<T>>, shape: &[i64]) -> Result<Vec<Tensor<T>>> {
    if !sequence.is_empty() {
        return Ok(sequence);
    }
    Ok(vec![RawTensor::intermediate(gpu, T::KIND, &extents(Ints::of(shape)?))?.typed()?])
}

/// The lengths that cut an axis into parts of `each`, the last one shorter.
pub fn equal_parts<T: Storable>(tensor: &Tensor<T>, axis: i64, each: i64) -> Result<Vec<i64>> {
    let dims = tensor.raw().dims();
    let length = dims[shape::wrap_axis(axis, dims.len() as i64)? as usize];
    if each <= 0 || length / each > MAX_PARTS {
        return Err(error!(Invalid, "an axis of {length} can't be cut into 1 to {MAX_PARTS} parts of {each}"));
    }
    Ok((0..length).step_by(each as usize).map(|start| each.min(length - start)).collect())
}

/// The one length that a loop's inputs must all have.
pub fn common_length(lengths: &[i64]) -> Result<i64> {
    match lengths {
        [first, rest @ ..] if rest.iter().all(|other| other == first) => Ok(*first),
        _ => Err(error!(Invalid, "the inputs must have one length, and have {lengths:?}")),
    }
}
