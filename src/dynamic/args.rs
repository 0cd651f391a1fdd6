//! The arguments of a call by name.

use super::AnyTensor;
use crate::eval::Scalar;
use crate::{DType, Element, Storable, Tensor};

/// An input or an attribute: a tensor, a number, a string, a list of either, a dtype, or one [element](Self::element).
#[derive(Clone, Debug)]
pub struct Value(pub(crate) Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Tensor(AnyTensor),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Text(String),
    Texts(Vec<String>),
    Element(Scalar),
}

impl Value {
    /// One element with its dtype, as Range's bounds and ConstantOfShape's `value` are.
    pub fn element<T: Element>(value: T) -> Self {
        Self(Kind::Element(crate::element::scalar(value)))
    }
}

macro_rules! value_from {
    ($($type:ty => |$value:ident| $kind:expr;)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                Self($kind)
            }
        }
    )*};
}

value_from! {
    AnyTensor => |tensor| Kind::Tensor(tensor);
    &AnyTensor => |tensor| Kind::Tensor(tensor.clone());
    i64 => |value| Kind::Ints(vec![value]);
    i32 => |value| Kind::Ints(vec![value.into()]);
    bool => |value| Kind::Ints(vec![value.into()]);
    DType => |dtype| Kind::Ints(vec![dtype.onnx_code()]);
    f32 => |value| Kind::Floats(vec![value]);
    Vec<i64> => |values| Kind::Ints(values);
    &[i64] => |values| Kind::Ints(values.to_vec());
    Vec<f32> => |values| Kind::Floats(values);
    &[f32] => |values| Kind::Floats(values.to_vec());
    &str => |text| Kind::Text(text.to_owned());
    String => |text| Kind::Text(text);
    &[&str] => |texts| Kind::Texts(texts.iter().map(|text| text.to_string()).collect());
}

impl<const N: usize> From<[i64; N]> for Value {
    fn from(values: [i64; N]) -> Self {
        values.to_vec().into()
    }
}

impl<const N: usize> From<[f32; N]> for Value {
    fn from(values: [f32; N]) -> Self {
        values.to_vec().into()
    }
}

impl<T: Storable> From<&Tensor<T>> for Value {
    fn from(tensor: &Tensor<T>) -> Self {
        AnyTensor::from(tensor.clone()).into()
    }
}

/// The arguments of a call by name. Ports go by opkiln's name or by ONNX's.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Args {
    pub(super) inputs: Vec<(String, Value)>,
    pub(super) attributes: Vec<(String, Value)>,
    pub(super) outputs: Vec<(String, Option<AnyTensor>)>,
}

impl Args {
    /// No arguments yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an input: a tensor or, for a [host port](super::Port::is_host), numbers. Repeat it to fill a variadic port.
    pub fn input(mut self, port: &str, value: impl Into<Value>) -> Self {
        self.inputs.push((port.to_owned(), value.into()));
        self
    }

    /// Sets an attribute, with ONNX's name and values.
    pub fn attribute(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.attributes.push((name.to_owned(), value.into()));
        self
    }

    /// Asks for an optional output.
    pub fn output(mut self, port: &str) -> Self {
        self.outputs.push((port.to_owned(), None));
        self
    }

    /// Has an output written into `tensor`. If one output is given so, all must be.
    pub fn output_into(mut self, port: &str, tensor: &AnyTensor) -> Self {
        self.outputs.push((port.to_owned(), Some(tensor.clone())));
        self
    }
}
