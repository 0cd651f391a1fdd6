//! A model once it is imported: sorted nodes, with no functions left, whose values are numbered across all subgraphs.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use crate::tensor::{Elem, Tensor};

pub(crate) const ONNX: &str = "ai.onnx";
pub(crate) const MICROSOFT: &str = "com.microsoft";
/// Of the nodes that upgrades add for their own ends.
pub(crate) const INTERNAL: &str = "opkiln";
pub(crate) const NEWEST_OPSET: i64 = 29;

/// Text from a model, on one line and of a bounded length.
pub(crate) type Name = Rc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(pub usize);

pub(crate) struct Imported {
    pub graph: Graph,
    /// By [`Id`].
    pub names: Vec<Name>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// Each input that is state, with the place among `outputs` of its next value.
    pub states: HashMap<Id, usize>,
    /// The first outputs of the nodes that update their state where it lies.
    pub in_place: HashSet<Id>,
    pub opsets: Vec<(Name, i64)>,
    pub doc: String,
    pub files: Files,
}

/// Where the weights lie.
pub(crate) struct Files {
    pub bytes: prost::bytes::Bytes,
    /// As the model names them.
    pub external: Vec<String>,
    /// The constants that a load checks by name, used or not: initializers, and all that is external.
    pub checked: Vec<Rc<Tensor>>,
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    pub nodes: Vec<Node>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub name: Name,
    pub domain: Name,
    pub op: Name,
    /// The opset that gives the node its meaning.
    pub version: i64,
    pub inputs: Vec<Option<Id>>,
    pub outputs: Vec<Option<Id>>,
    pub attributes: Vec<(Name, Attribute)>,
}

#[derive(Clone)]
pub(crate) enum Attribute {
    Int(i64),
    Float(f32),
    Text(Name),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<Name>),
    Tensor(Rc<Tensor>),
    Graph(Graph),
    Type(Type),
    /// Of a kind that no op takes.
    Other,
}

#[derive(Clone)]
pub(crate) struct Port {
    pub name: Name,
    pub id: Id,
    pub ty: Type,
    pub doc: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// With its dims, if the rank is stated.
    Tensor(Elem, Option<Vec<Dim>>),
    Sequence(Box<Type>),
    Optional(Box<Type>),
    /// Unstated, or of a kind that opkiln lacks.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Dim {
    Fixed(usize),
    Named(Name),
    Any,
}

impl Node {
    pub fn new(name: &Name, op: &str, inputs: Vec<Option<Id>>, outputs: Vec<Option<Id>>) -> Self {
        let (name, domain, op) = (name.clone(), ONNX.into(), op.into());
        Self { name, domain, op, version: NEWEST_OPSET, inputs, outputs, attributes: Vec::new() }
    }

    pub fn constant(tensor: Rc<Tensor>, output: Option<Id>) -> Self {
        Self::new(&tensor.name, "Constant", Vec::new(), vec![output]).with("value", Attribute::Tensor(tensor))
    }

    pub fn with(mut self, name: &str, value: Attribute) -> Self {
        self.set(name, value);
        self
    }

    pub fn set(&mut self, name: &str, value: Attribute) {
        self.take(name);
        self.attributes.push((name.into(), value));
    }

    pub fn take(&mut self, name: &str) -> Option<Attribute> {
        Some(self.attributes.remove(self.attributes.iter().position(|(own, _)| **own == *name)?).1)
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(own, _)| **own == *name).map(|(_, value)| value)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        if let Attribute::Int(value) = self.attribute(name)? { Some(*value) } else { None }
    }

    pub fn float(&self, name: &str) -> Option<f32> {
        if let Attribute::Float(value) = self.attribute(name)? { Some(*value) } else { None }
    }

    pub fn ints(&self, name: &str) -> Option<&[i64]> {
        if let Attribute::Ints(values) = self.attribute(name)? { Some(values) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        if let Attribute::Text(text) = self.attribute(name)? { Some(text) } else { None }
    }

    pub fn graph(&self, name: &str) -> Option<&Graph> {
        if let Attribute::Graph(graph) = self.attribute(name)? { Some(graph) } else { None }
    }

    pub fn graphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().filter_map(|(_, own)| if let Attribute::Graph(graph) = own { Some(graph) } else { None })
    }

    pub fn input(&self, position: usize) -> Option<Id> {
        *self.inputs.get(position)?
    }

    pub fn output(&self, position: usize) -> Option<Id> {
        *self.outputs.get(position)?
    }

    /// The op, with its domain unless that is ONNX's own.
    pub fn full_op(&self) -> String {
        if &*self.domain == ONNX { self.op.to_string() } else { format!("{}.{}", self.domain, self.op) }
    }
}

impl Graph {
    /// How many nodes and outputs take each of the model's values. Those that take only its shape don't count.
    pub fn count_uses(&self, values: usize) -> Vec<u32> {
        fn count(graph: &Graph, uses: &mut [u32]) {
            for node in graph.nodes.iter().filter(|node| !matches!(&*node.op, "Shape" | "Size")) {
                let distinct: HashSet<_> = node.inputs.iter().flatten().collect();
                distinct.into_iter().for_each(|id| uses[id.0] += 1);
                node.graphs().for_each(|inner| count(inner, uses));
            }
            graph.outputs.iter().for_each(|id| uses[id.0] += 1);
        }
        let mut uses = vec![0; values];
        count(self, &mut uses);
        uses
    }

    /// With those of subgraphs.
    pub fn count_nodes(&self) -> usize {
        self.nodes.iter().map(|node| 1 + node.graphs().map(Self::count_nodes).sum::<usize>()).sum()
    }
}

impl Type {
    /// The tensor type that it is, or holds.
    pub fn tensor_mut(&mut self) -> Option<(&mut Elem, &mut Option<Vec<Dim>>)> {
        match self {
            Self::Tensor(elem, dims) => Some((elem, dims)),
            Self::Sequence(inner) | Self::Optional(inner) => inner.tensor_mut(),
            Self::Other => None,
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(length) => length.fmt(f),
            Self::Named(name) => name.fmt(f),
            Self::Any => f.write_str("?"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(elem, Some(dims)) => {
                write!(f, "{elem} [{}]", dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Tensor(elem, None) => write!(f, "{elem} of any shape"),
            Self::Sequence(inner) => write!(f, "a sequence of {inner}"),
            Self::Optional(inner) => write!(f, "optionally {inner}"),
            Self::Other => f.write_str("no type that opkiln has"),
        }
    }
}
