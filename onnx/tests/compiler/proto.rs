//! Writes small models. Lists of names and dims are separated by spaces, and `_` is a name left out.
#![allow(dead_code, reason = "build scripts in tests/ share this")]

pub const F32: i64 = 1;
pub const I64: i64 = 7;
pub const BOOL: i64 = 9;
pub const F64: i64 = 11;

#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    fn varint(mut self, value: i64) -> Self {
        prost::encode_length_delimiter(value as usize, &mut self.0).unwrap();
        self
    }

    pub fn int(self, tag: i64, value: i64) -> Self {
        self.varint(tag << 3).varint(value)
    }

    pub fn bytes(self, tag: i64, bytes: impl AsRef<[u8]>) -> Self {
        let mut own = self.varint(tag << 3 | 2).varint(bytes.as_ref().len() as i64);
        own.0.extend(bytes.as_ref());
        own
    }

    pub fn all(self, tag: i64, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        items.into_iter().fold(self, |own, item| own.bytes(tag, item))
    }

    /// Of a node.
    pub fn with(self, name: &str, value: impl Attribute) -> Self {
        self.bytes(5, value.write(new().bytes(1, name)))
    }

    /// Of a node.
    pub fn domain(self, domain: &str) -> Self {
        self.bytes(7, domain)
    }

    /// Of a model.
    pub fn importing(self, domain: &str, version: i64) -> Self {
        self.bytes(8, new().bytes(1, domain).int(2, version))
    }

    /// Of a graph.
    pub fn holding(self, weights: impl IntoIterator<Item = Message>) -> Self {
        self.all(5, weights)
    }
}

pub fn new() -> Message {
    Message::default()
}

pub trait Attribute {
    fn write(self, attribute: Message) -> Message;
}

impl Attribute for i64 {
    fn write(self, attribute: Message) -> Message {
        attribute.int(3, self).int(20, 2)
    }
}

impl Attribute for &str {
    fn write(self, attribute: Message) -> Message {
        attribute.bytes(4, self).int(20, 3)
    }
}

impl<const N: usize> Attribute for [i64; N] {
    fn write(self, attribute: Message) -> Message {
        self.to_vec().write(attribute)
    }
}

impl Attribute for Vec<i64> {
    fn write(self, attribute: Message) -> Message {
        self.into_iter().fold(attribute, |own, value| own.int(8, value)).int(20, 7)
    }
}

/// A graph.
impl Attribute for Message {
    fn write(self, attribute: Message) -> Message {
        attribute.bytes(6, self).int(20, 5)
    }
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(' ').filter(|name| !name.is_empty()).map(|name| if name == "_" { "" } else { name })
}

/// It has no name, and so goes by its first output's.
pub fn node(op: &str, inputs: &str, outputs: &str) -> Message {
    new().all(1, names(inputs)).all(2, names(outputs)).bytes(4, op)
}

pub fn port(name: &str, dtype: i64, dims: &str) -> Message {
    let dim = |dim: &str| dim.parse().map_or(new().bytes(2, dim), |length| new().int(1, length));
    let tensor = new().int(1, dtype).bytes(2, new().all(1, names(dims).map(dim)));
    new().bytes(1, name).bytes(2, new().bytes(1, tensor))
}

/// One with no elements yet.
pub fn tensor(name: &str, dtype: i64, dims: &[i64]) -> Message {
    dims.iter().fold(new(), |own, dim| own.int(1, *dim)).int(2, dtype).bytes(8, name)
}

pub fn floats(name: &str, dims: &[i64], values: impl IntoIterator<Item = f32>) -> Message {
    tensor(name, F32, dims).bytes(9, values.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>())
}

pub fn ints(name: &str, dims: &[i64], values: impl IntoIterator<Item = i64>) -> Message {
    values.into_iter().fold(tensor(name, I64, dims), |own, value| own.int(7, value))
}

pub fn external(name: &str, dims: &[i64], location: &str) -> Message {
    tensor(name, F32, dims).bytes(13, new().bytes(1, "location").bytes(2, location)).int(14, 1)
}

/// Its outputs have no stated types.
pub fn graph(
    inputs: impl IntoIterator<Item = Message>,
    nodes: impl IntoIterator<Item = Message>,
    outputs: &str,
) -> Message {
    new().all(1, nodes).all(11, inputs).all(12, names(outputs).map(|name| new().bytes(1, name)))
}

pub fn function(
    domain: &str,
    name: &str,
    inputs: &str,
    nodes: impl IntoIterator<Item = Message>,
    outputs: &str,
) -> Message {
    new().bytes(1, name).all(4, names(inputs)).all(5, names(outputs)).all(7, nodes).bytes(10, domain)
}

pub fn model(opset: i64, graph: Message) -> Message {
    new().int(1, 10).bytes(7, graph).importing("", opset)
}
