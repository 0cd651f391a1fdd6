//! Reading a case, and walking shapes.
#![allow(dead_code)]

use opkiln::DType;
use opkiln::conformance::{Array, Attribute, Case, Number};

pub trait Read {
    fn variadic(&self, port: &str) -> Vec<Array>;
    fn attr(&self, name: &str) -> Option<&Attribute>;

    fn optional(&self, port: &str) -> Option<Array> {
        self.variadic(port).pop()
    }

    fn input(&self, port: &str) -> Array {
        self.optional(port).unwrap_or_else(|| panic!("the case has no input {port}"))
    }

    /// A host input's integers.
    fn host_ints(&self, port: &str) -> Option<Vec<i64>> {
        Some(self.optional(port)?.iter().map(|x| x.int() as i64).collect())
    }

    fn int(&self, name: &str) -> Option<i64> {
        Some(self.ints(name)?[0])
    }

    fn flag(&self, name: &str, default: bool) -> bool {
        self.int(name).map_or(default, |value| value != 0)
    }

    fn ints(&self, name: &str) -> Option<Vec<i64>> {
        Some(self.numbers(name)?.iter().map(|x| x.int() as i64).collect())
    }

    /// A float attribute, at the `f32` precision that ONNX stores it in.
    fn float(&self, name: &str) -> Option<f64> {
        Some(self.numbers(name)?[0].to(DType::F32).float())
    }

    fn numbers(&self, name: &str) -> Option<Vec<Number>> {
        match self.attr(name)? {
            Attribute::Number(number) => Some(vec![*number]),
            Attribute::List(numbers) => Some(numbers.clone()),
            other => panic!("{name} is {other:?}"),
        }
    }

    fn text(&self, name: &str) -> Option<&str> {
        match self.attr(name)? {
            Attribute::Text(text) => Some(text),
            other => panic!("{name} is {other:?}"),
        }
    }

    fn dtype(&self, name: &str) -> Option<DType> {
        DType::from_onnx_code(self.int(name)?)
    }
}

impl Read for Case {
    fn variadic(&self, port: &str) -> Vec<Array> {
        self.inputs.iter().filter(|(name, _)| name == port).map(|(_, array)| array.clone()).collect()
    }

    fn attr(&self, name: &str) -> Option<&Attribute> {
        self.attrs.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }
}

/// `axis`, counted from the front.
pub fn wrap(axis: i64, rank: usize) -> usize {
    (if axis < 0 { axis + rank as i64 } else { axis }) as usize
}

/// The coordinates of a row-major index.
pub fn unravel(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, &dim) in coordinates.iter_mut().zip(shape).rev() {
        *coordinate = index % dim;
        index /= dim;
    }
    coordinates
}

/// The row-major index of coordinates.
pub fn ravel(coordinates: &[usize], shape: &[usize]) -> usize {
    coordinates.iter().zip(shape).fold(0, |index, (coordinate, dim)| index * dim + coordinate)
}

/// The shape that all of `shapes` broadcast to.
pub fn common_shape<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Vec<usize> {
    let mut common = Vec::new();
    for shape in shapes {
        while common.len() < shape.len() {
            common.insert(0, 1);
        }
        for (out, &dim) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *out == 1 {
                *out = dim;
            }
        }
    }
    common
}

/// `array`, broadcast to `shape`.
pub fn broadcast(array: &Array, shape: &[usize]) -> Array {
    if array.shape() == shape {
        return array.clone();
    }
    let (source, out) = (array.clone(), shape.to_vec());
    Array::from_fn(array.dtype(), shape, move |index| {
        let coordinates = unravel(index, &out);
        let own = &coordinates[out.len() - source.shape().len()..];
        source.at(own.iter().zip(source.shape()).fold(0, |at, (coordinate, dim)| at * dim + coordinate % dim))
    })
}

/// `f` of each element.
pub fn map<N: Into<Number>>(a: Array, dtype: DType, f: impl Fn(Number) -> N + Send + Sync + 'static) -> Array {
    Array::from_fn(dtype, a.clone().shape(), move |index| f(a.at(index)))
}

/// `f` of each pair of elements, after broadcasting.
pub fn zip<N: Into<Number>>(
    a: &Array,
    b: &Array,
    dtype: DType,
    f: impl Fn(Number, Number) -> N + Send + Sync + 'static,
) -> Array {
    let shape = common_shape([a.shape(), b.shape()]);
    let (a, b) = (broadcast(a, &shape), broadcast(b, &shape));
    Array::from_fn(dtype, &shape, move |index| f(a.at(index), b.at(index)))
}

/// The elements of `x`, in another shape.
pub fn viewed(x: &Array, shape: &[usize]) -> Array {
    let x = x.clone();
    Array::from_fn(x.dtype(), shape, move |index| x.at(index))
}

/// `x`, with its axes in this order.
pub fn permuted(x: &Array, order: &[usize]) -> Array {
    let shape: Vec<_> = order.iter().map(|axis| x.shape()[*axis]).collect();
    let strides: Vec<usize> = order.iter().map(|axis| x.shape()[axis + 1..].iter().product()).collect();
    let x = x.clone();
    Array::from_fn(x.dtype(), &shape.clone(), move |index| {
        x.at(unravel(index, &shape).iter().zip(&strides).map(|(coordinate, stride)| coordinate * stride).sum())
    })
}
