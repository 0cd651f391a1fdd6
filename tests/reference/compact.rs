//! Compress and Unique.

use std::cmp::Ordering;

use opkiln::DType::I64;
use opkiln::conformance::{Array, Case};

use super::index::order;
use super::support::{Read, wrap};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    match case.op.as_str() {
        "Compress" => Some(compress(Slices::of(case, "input"), case.input("condition"))),
        "Unique" => Some(unique(Slices::of(case, "x"), case.flag("sorted", true))),
        _ => None,
    }
}

/// A tensor, seen as its slices along an axis, or without one as its elements.
struct Slices {
    x: Array,
    shape: Vec<usize>,
    axis: usize,
}

impl Slices {
    fn of(case: &Case, port: &str) -> Self {
        let x = case.input(port);
        match case.int("axis") {
            Some(axis) => Self { shape: x.shape().to_vec(), axis: wrap(axis, x.shape().len()), x },
            None => Self { shape: vec![x.len()], axis: 0, x },
        }
    }

    fn count(&self) -> usize {
        self.shape[self.axis]
    }

    /// Where element `i` of a slice is in the tensor.
    fn place(&self, slice: usize, i: usize) -> usize {
        let inner: usize = self.shape[self.axis + 1..].iter().product();
        (i / inner * self.count() + slice) * inner + i % inner
    }

    fn compare(&self, a: usize, b: usize) -> Ordering {
        let by_element = |i| order(self.x.at(self.place(a, i)), self.x.at(self.place(b, i)));
        (0..self.x.len() / self.count()).map(by_element).find(|found| found.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The slices that `picks` names, and then zeros, `room` in all.
    fn take(self, picks: Vec<usize>, room: usize) -> Array {
        let mut shape = self.shape.clone();
        shape[self.axis] = room;
        let inner: usize = shape[self.axis + 1..].iter().product();
        Array::from_fn(self.x.dtype(), &shape, move |i| {
            let within = i / inner / room * inner + i % inner;
            picks.get(i / inner % room).map_or(0.into(), |&slice| self.x.at(self.place(slice, within)))
        })
    }
}

fn compress(slices: Slices, condition: Array) -> Vec<Array> {
    let room = slices.count().min(condition.len());
    let picks: Vec<_> = (0..room).filter(|&i| condition.at(i).int() != 0).collect();
    let count = Array::new(I64, &[], [picks.len() as i64]);
    vec![slices.take(picks, room), count]
}

fn unique(slices: Slices, sorted: bool) -> Vec<Array> {
    let room = slices.count();
    let mut ascending: Vec<_> = (0..room).collect();
    ascending.sort_by(|&a, &b| slices.compare(a, b));
    let mut groups: Vec<_> = ascending.chunk_by(|&a, &b| slices.compare(a, b).is_eq()).collect();
    if !sorted {
        groups.sort_by_key(|group| group[0]);
    }
    let mut inverse = vec![0; room];
    for (slot, group) in groups.iter().enumerate() {
        group.iter().for_each(|&slice| inverse[slice] = slot);
    }
    let firsts: Vec<_> = groups.iter().map(|group| group[0]).collect();
    let counts = groups.iter().map(|group| group.len()).collect();
    let list = |values: Vec<usize>| Array::from_fn(I64, &[room], move |i| values.get(i).map_or(0, |&n| n as i64));
    let count = Array::new(I64, &[], [groups.len() as i64]);
    vec![slices.take(firsts.clone(), room), count, list(firsts), list(inverse), list(counts)]
}
