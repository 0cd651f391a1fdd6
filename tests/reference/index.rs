//! The `index` ops, and TensorScatter.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use opkiln::DType;
use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, ravel, unravel, wrap};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let (data, indices) = (|| case.input("data"), || case.input("indices"));
    let axis = || wrap(case.int("axis").unwrap_or(0), data().shape().len());
    Some(vec![match case.op.as_str() {
        "Gather" => gather(data(), indices(), axis()),
        "GatherElements" => {
            let (data, indices, axis) = (data(), indices(), axis());
            let shape = indices.shape().to_vec();
            Array::from_fn(data.dtype(), &shape, move |i| data.at(element_at(&data, &indices, axis, i)))
        }
        "GatherND" => {
            let (data, indices, batch) = (data(), indices(), case.int("batch_dims").unwrap_or(0) as usize);
            let shape = slices_shape(&data, &indices, batch);
            Array::from_fn(data.dtype(), &shape, move |i| data.at(slice_element_at(&data, &indices, batch, i)))
        }
        "ScatterElements" => {
            let (data, indices, axis) = (data(), indices(), axis());
            scatter(case, |i| element_at(&data, &indices, axis, i))
        }
        "ScatterND" => {
            let (data, indices) = (data(), indices());
            scatter(case, |i| slice_element_at(&data, &indices, 0, i))
        }
        "OneHot" => {
            one_hot(indices(), case.host_ints("depth")?[0], case.input("values"), case.int("axis").unwrap_or(-1))
        }
        "NonZero" => return Some(non_zero(case.input("x"))),
        "TopK" => return top_k(case),
        "TensorScatter" => tensor_scatter(case),
        _ => return None,
    }])
}

fn position(index: Number, length: usize) -> usize {
    wrap(index.int() as i64, length)
}

fn gather(data: Array, indices: Array, axis: usize) -> Array {
    let shape = [&data.shape()[..axis], indices.shape(), &data.shape()[axis + 1..]].concat();
    Array::from_fn(data.dtype(), &shape.clone(), move |i| {
        let mut at = unravel(i, &shape);
        let picks = axis..axis + indices.shape().len();
        let index = indices.at(ravel(&at[picks.clone()], indices.shape()));
        at.splice(picks, [position(index, data.shape()[axis])]);
        data.at(ravel(&at, data.shape()))
    })
}

fn non_zero(x: Array) -> Vec<Array> {
    let found: Vec<_> = (0..x.len()).filter(|&i| x.at(i).float() != 0.0).collect();
    let count = Array::new(DType::I64, &[], [found.len() as i64]);
    let y = Array::from_fn(DType::I64, &[x.shape().len(), x.len()], move |i| {
        found.get(i % x.len()).map_or(0, |&index| unravel(index, x.shape())[i / x.len()] as i64)
    });
    vec![y, count]
}

/// The element of `data` that element `i` of `indices` names.
fn element_at(data: &Array, indices: &Array, axis: usize, i: usize) -> usize {
    let mut at = unravel(i, indices.shape());
    at[axis] = position(indices.at(i), data.shape()[axis]);
    ravel(&at, data.shape())
}

fn slices_shape(data: &Array, indices: &Array, batch: usize) -> Vec<usize> {
    let (tuple, tuples) = indices.shape().split_last().unwrap();
    [tuples, &data.shape()[batch + tuple..]].concat()
}

/// The element of `data` that is element `i` of the slices that `indices` names.
fn slice_element_at(data: &Array, indices: &Array, batch: usize, i: usize) -> usize {
    let (&tuple, tuples) = indices.shape().split_last().unwrap();
    let mut at = unravel(i, &slices_shape(data, indices, batch));
    let first = ravel(&at[..tuples.len()], tuples) * tuple;
    at.splice(batch..tuples.len(), (0..tuple).map(|j| position(indices.at(first + j), data.shape()[batch + j])));
    ravel(&at, data.shape())
}

fn scatter(case: &Case, place: impl Fn(usize) -> usize) -> Array {
    let (data, reduction) = (case.input("data"), case.text("reduction").unwrap_or("none").to_owned());
    let mut groups: HashMap<usize, Vec<Number>> = HashMap::new();
    for (i, update) in case.input("updates").iter().enumerate() {
        groups.entry(place(i)).or_insert_with_key(|&at| vec![data.at(at)]).push(update);
    }
    Array::from_fn(data.dtype(), data.clone().shape(), move |at| {
        let Some(group) = groups.get(&at) else { return data.at(at) };
        let (floats, ints) = (group.iter().map(|x| x.float()), group.iter().map(|x| x.int()));
        match (reduction.as_str(), data.dtype().is_float()) {
            ("add", true) => floats.sum::<f64>().into(),
            ("add", false) => ints.sum::<i128>().into(),
            ("mul", true) => floats.product::<f64>().into(),
            ("mul", false) => ints.fold(1, i128::wrapping_mul).into(),
            ("mean", true) => (floats.sum::<f64>() / group.len() as f64).into(),
            ("mean", false) => ints.sum::<i128>().div_euclid(group.len() as i128).into(),
            ("max" | "min", _) if floats.clone().any(f64::is_nan) => f64::NAN.into(),
            ("max", _) => *group.iter().max_by(|a, b| order(**a, **b)).unwrap(),
            ("min", _) => *group.iter().min_by(|a, b| order(**a, **b)).unwrap(),
            _ => group[group.len() - 1],
        }
    })
}

/// NaN is above every number.
pub fn order(a: Number, b: Number) -> Ordering {
    match (a, b) {
        (Number::Float(a), Number::Float(b)) => a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
        _ => a.int().cmp(&b.int()),
    }
}

fn one_hot(indices: Array, depth: i64, values: Array, axis: i64) -> Array {
    let mut shape = indices.shape().to_vec();
    let axis = wrap(axis, shape.len() + 1);
    shape.insert(axis, depth as usize);
    Array::from_fn(values.dtype(), &shape.clone(), move |i| {
        let mut at = unravel(i, &shape);
        let place = at.remove(axis) as i128;
        let index = indices.at(ravel(&at, indices.shape()));
        values.at(usize::from(!index.float().is_nan() && [place, place - i128::from(depth)].contains(&index.int())))
    })
}

fn top_k(case: &Case) -> Option<Vec<Array>> {
    let (x, k, largest) = (case.input("x"), case.host_ints("k")?[0] as usize, case.flag("largest", true));
    let (dtype, mut shape) = (x.dtype(), x.shape().to_vec());
    let axis = wrap(case.int("axis").unwrap_or(-1), shape.len());
    let (length, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    shape[axis] = k;
    let lines = vec![OnceLock::new(); shape[..axis].iter().product::<usize>() * stride];
    let result = Arc::new(move |i: usize| -> (Number, usize) {
        let (outer, rank, inner) = (i / stride / k, i / stride % k, i % stride);
        let line = lines[outer * stride + inner].get_or_init(|| {
            let mut line: Vec<_> = (0..length).map(|j| (x.at((outer * length + j) * stride + inner), j)).collect();
            line.sort_by(|a, b| if largest { order(b.0, a.0) } else { order(a.0, b.0) });
            line[..k].to_vec()
        });
        line[rank]
    });
    let again = result.clone();
    Some(vec![
        Array::from_fn(dtype, &shape, move |i| result(i).0),
        Array::from_fn(DType::I64, &shape, move |i| again(i).1),
    ])
}

fn tensor_scatter(case: &Case) -> Array {
    let (cache, update, starts) = (case.input("past_cache"), case.input("update"), case.optional("write_indices"));
    let axis = wrap(case.int("axis").unwrap_or(-2), cache.shape().len());
    Array::from_fn(cache.dtype(), cache.clone().shape(), move |i| {
        let mut at = unravel(i, cache.shape());
        let start = starts.as_ref().map_or(0, |starts| starts.at(at[0]).int());
        // A valid linear write never wraps, so one rule serves both modes.
        at[axis] = (at[axis] as i128 - start).rem_euclid(cache.shape()[axis] as i128) as usize;
        if at[axis] < update.shape()[axis] { update.at(ravel(&at, update.shape())) } else { cache.at(i) }
    })
}
