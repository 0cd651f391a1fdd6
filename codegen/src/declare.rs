//! A call that a build script declares, so that an op can be specialised for it.

use crate::ir;

/// The shapes and attributes that an op will be called with. See [`Generator::declare`](crate::Generator::declare).
///
/// As in a call, an attribute that is left out has its default, and an optional input that is left out is absent.
/// Whatever else is left out stays open, and any value of it is accepted: required inputs and attributes, dtypes, and
/// which optional outputs are asked for.
#[derive(Clone, Debug)]
#[must_use]
pub struct Call {
    pub(crate) op: String,
    pub(crate) shapes: Vec<(String, Vec<usize>)>,
    pub(crate) values: Vec<(String, ir::Value)>,
    pub(crate) dtypes: Vec<(String, String)>,
}

impl Call {
    /// A call of the op with this name, such as `Identity` or `com.microsoft.BiasAdd`.
    pub fn new(op: &str) -> Self {
        Self { op: op.to_owned(), shapes: Vec::new(), values: Vec::new(), dtypes: Vec::new() }
    }

    /// Sets the shape of an input, or of an output whose shape the caller gives. Repeat it to fill a variadic port.
    pub fn shape(mut self, port: &str, shape: impl AsRef<[usize]>) -> Self {
        self.shapes.push((port.to_owned(), shape.as_ref().to_vec()));
        self
    }

    /// Sets an attribute or a host input.
    pub fn value(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.push((name.to_owned(), value.into().0));
        self
    }

    /// Sets a type variable to a dtype, by its name in manifests, such as `float32`.
    pub fn dtype(mut self, variable: &str, dtype: &str) -> Self {
        self.dtypes.push((variable.to_owned(), dtype.to_owned()));
        self
    }
}

/// What [`Call::value`] takes: a number, a bool, a string or a list of numbers.
#[derive(Clone, Debug)]
pub struct Value(ir::Value);

macro_rules! value_from {
    ($($type:ty => |$value:ident| $convert:expr;)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                Self($convert)
            }
        }
    )*};
}

value_from! {
    bool => |value| ir::Value::Bool(value);
    i32 => |value| ir::Value::Int(value.into());
    i64 => |value| ir::Value::Int(value);
    f32 => |value| ir::Value::Float(value.into());
    f64 => |value| ir::Value::Float(value);
    &str => |text| ir::Value::text(text);
    &[i64] => |values| ir::Value::List(values.iter().map(|value| Value::from(*value).0).collect());
    &[f32] => |values| ir::Value::List(values.iter().map(|value| Value::from(*value).0).collect());
}

impl<const N: usize> From<[i64; N]> for Value {
    fn from(values: [i64; N]) -> Self {
        values[..].into()
    }
}

impl<const N: usize> From<[f32; N]> for Value {
    fn from(values: [f32; N]) -> Self {
        values[..].into()
    }
}
