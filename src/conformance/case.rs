//! A case: one call of an op, and what it must give.

use std::path::Path;

use super::{Array, Number, file};
use crate::{DType, Result};

/// One call of an op, and what it must give.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The op's name, with or without its domain.
    pub op: String,
    /// The case's name.
    pub name: String,
    /// The attributes, by name.
    pub attrs: Vec<(String, Attribute)>,
    /// The inputs, by port. A variadic port comes once for each tensor.
    pub inputs: Vec<(String, Array)>,
    /// The outputs, likewise.
    pub outputs: Vec<(String, Expected)>,
    /// Why it can't be judged.
    pub(super) skip: Option<String>,
    /// Its keys that mean nothing to the format. One that names an argument of the op is misplaced.
    pub(super) strays: Vec<String>,
}

/// An attribute's value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attribute {
    /// A number, a bool or a dtype's code.
    Number(Number),
    /// A list of numbers.
    List(Vec<Number>),
    /// A string.
    Text(String),
    /// A tensor of one element.
    Tensor(Array),
    /// A list of strings.
    Texts(Vec<String>),
}

/// What an output must be. Whatever is `None` comes from the reference.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Expected {
    /// The dtype.
    pub dtype: Option<DType>,
    /// The shape.
    pub shape: Option<Vec<usize>>,
    /// The values.
    pub values: Option<Array>,
    /// The error that any element may have.
    pub tolerance: f64,
    /// The further error that an element may have, as a share of its expected size.
    pub rel_tolerance: f64,
}

impl<N: Into<Number>> From<N> for Attribute {
    fn from(number: N) -> Self {
        Self::Number(number.into())
    }
}

impl<N: Into<Number>> From<Vec<N>> for Attribute {
    fn from(numbers: Vec<N>) -> Self {
        Self::List(numbers.into_iter().map(Into::into).collect())
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<DType> for Attribute {
    fn from(dtype: DType) -> Self {
        dtype.onnx_code().into()
    }
}

impl From<Array> for Attribute {
    fn from(array: Array) -> Self {
        Self::Tensor(array)
    }
}

impl Case {
    /// A case of `op` with nothing in it yet.
    pub fn new(op: &str) -> Self {
        let (name, attrs, inputs, outputs, strays) = Default::default();
        Self { op: op.to_owned(), name, attrs, inputs, outputs, skip: None, strays }
    }

    /// The cases of a test.json or a bench.json. If the file names no `op`, its folder does.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        file::read(path.as_ref())?.cases.into_iter().map(|(_, case)| case).collect()
    }
}
