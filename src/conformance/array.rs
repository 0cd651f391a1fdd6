//! Tensors on the host, as functions from an index to a number.
//!
//! Nothing is stored until it has to be, so a large result can be checked by sampling it.

use std::fmt;
use std::sync::Arc;

use opkiln_core::{Class, host};

use crate::DType;
use crate::eval::Scalar;

/// An element of any dtype, held exactly. Bools are 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer or a bool.
    Int(i128),
    /// A float.
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The integer, or a float's whole part.
    pub fn int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    /// The number as a `dtype`: rounded to the nearest float, or wrapped to an integer's width.
    pub fn to(self, dtype: DType) -> Self {
        let spare = 128 - dtype.bits();
        match (dtype, self) {
            (DType::F32, Self::Int(value)) => Self::Float((value as f32).into()),
            (DType::F32, Self::Float(value)) => Self::Float((value as f32).into()),
            _ if dtype.is_float() => Self::from_scalar(host::float_scalar(dtype, self.float())),
            _ if dtype.class() == Class::Bool => Self::Int((self.float() != 0.0).into()),
            _ if dtype.is_signed() => Self::Int((self.int() << spare) >> spare),
            _ => Self::Int((((self.int() as u128) << spare) >> spare) as i128),
        }
    }

    /// A number that is already a `dtype`, as it lies in a buffer.
    pub(crate) fn to_scalar(self, dtype: DType) -> Scalar {
        if dtype.is_float() {
            host::float_scalar(dtype, self.float())
        } else {
            host::int_scalar(dtype, self.int() as i64)
        }
    }

    pub(crate) fn from_scalar(scalar: Scalar) -> Self {
        scalar.integer().map_or_else(|| Self::Float(scalar.float()), Self::Int)
    }
}

macro_rules! number_from {
    ($variant:ident: $($type:ty),*) => {$(
        impl From<$type> for Number {
            fn from(value: $type) -> Self {
                Self::$variant(value as _)
            }
        }
    )*};
}
number_from!(Int: i128, i64, u64, i32, u32, usize, bool);
number_from!(Float: f64, f32);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// A tensor on the host. Cloning one is cheap.
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    shape: Arc<[usize]>,
    element: Arc<dyn Fn(usize) -> Number + Send + Sync>,
}

impl Array {
    /// The array whose element at each row-major index is `element(index)`, [as a](Number::to) `dtype`.
    pub fn from_fn<N: Into<Number>>(
        dtype: DType,
        shape: &[usize],
        element: impl Fn(usize) -> N + Send + Sync + 'static,
    ) -> Self {
        Self { dtype, shape: shape.into(), element: Arc::new(move |index| element(index).into().to(dtype)) }
    }

    /// The array of `values`.
    ///
    /// # Panics
    /// If `shape` has another number of elements.
    pub fn new<N: Into<Number>>(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = N>) -> Self {
        let values: Vec<Number> = values.into_iter().map(|value| value.into().to(dtype)).collect();
        assert_eq!(values.len(), shape.iter().product::<usize>(), "the values must fill {shape:?}");
        Self { dtype, shape: shape.into(), element: Arc::new(move |index| values[index]) }
    }

    /// The dtype.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at a row-major index.
    pub fn at(&self, index: usize) -> Number {
        (self.element)(index)
    }

    /// The elements, in row-major order.
    pub fn iter(&self) -> impl Iterator<Item = Number> {
        (0..self.len()).map(|index| self.at(index))
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}
