//! Stage 2: brings each node to the newest opset, and spells out the ops that have no manifest in those that have.
//!
//! A node that no rule covers keeps its version, and is checked against its manifest's `opsets` later.

mod counted;
mod decoder;
mod flex;
mod fused;
mod loops;
mod rules;

use std::collections::HashMap;
use std::rc::Rc;

use opkiln_codegen::catalog::Catalog;

pub(crate) use loops::{AXES, REVERSED, SEQUENCES};

use crate::error::Result;
use crate::graph::{Attribute, Graph, INTERNAL, Id, Imported, MICROSOFT, Name, Node, ONNX};
use crate::tensor::{Number, Tensor};

pub(crate) fn upgrade(model: &mut Imported, catalog: &Catalog) -> Result<()> {
    let (nodes, constants) = Default::default();
    Upgrader { catalog, names: &mut model.names, name: "".into(), nodes, constants }.graph(&mut model.graph)
}

struct Upgrader<'a> {
    catalog: &'a Catalog,
    names: &'a mut Vec<Name>,
    /// Of the node in hand. Those that replace it have it too.
    name: Name,
    nodes: Vec<Node>,
    constants: HashMap<Id, Rc<Tensor>>,
}

impl Upgrader<'_> {
    fn graph(&mut self, graph: &mut Graph) -> Result<()> {
        let outer = std::mem::take(&mut self.nodes);
        for mut node in std::mem::take(&mut graph.nodes) {
            for (_, attribute) in &mut node.attributes {
                if let Attribute::Graph(inner) = attribute {
                    self.graph(inner)?;
                }
            }
            self.name = node.name.clone();
            let upgraded = match (&*node.domain, &*node.op, node.version) {
                (domain, op, _) if self.catalog.find_own(domain, op).is_some() => self.keep(node),
                (ONNX, ..) => self.node(node),
                (flex::PREVIEW, "FlexAttention", 1) => self.flex_attention(node),
                (MICROSOFT, "MatMulNBitsQkv", 1) => self.quantised_qkv(&node),
                (MICROSOFT, "MatMulNBitsMlp", 1) => self.quantised_mlp(&node),
                (MICROSOFT, _, 1) => self.fused(node),
                _ => self.keep(node),
            };
            upgraded.map_err(|error| error.at_node(&self.name))?;
        }
        graph.nodes = std::mem::replace(&mut self.nodes, outer);
        Ok(())
    }

    fn fresh(&mut self) -> Id {
        self.names.push(self.name.clone());
        Id(self.names.len() - 1)
    }

    /// Adds a node, and gives its one output.
    fn add<const N: usize>(&mut self, op: &str, inputs: &[Id], attributes: [(&str, Attribute); N]) -> Id {
        let output = self.fresh();
        let node = Node::new(&self.name, op, inputs.iter().copied().map(Some).collect(), vec![Some(output)]);
        self.nodes.push(attributes.into_iter().fold(node, |node, (name, value)| node.with(name, value)));
        output
    }

    fn internal(&mut self, op: &str, inputs: &[Id]) -> Id {
        let output = self.add(op, inputs, []);
        self.nodes.iter_mut().next_back().into_iter().for_each(|node| node.domain = INTERNAL.into());
        output
    }

    /// Adds `node` as it is, but for a new output in the place of its own, and gives that.
    fn add_copy(&mut self, node: &Node, inputs: &[Option<Id>]) -> Id {
        let output = self.fresh();
        let copy = Node::new(&node.name, &node.op, inputs.to_vec(), vec![Some(output)]);
        self.nodes.push(Node { attributes: node.attributes.clone(), ..copy });
        output
    }

    fn give(&mut self, output: Option<Id>, value: Id) {
        self.nodes.push(Node::new(&self.name, "Identity", vec![Some(value)], vec![output]));
    }

    /// The nodes that `body` adds, as a graph with the outputs that it gives.
    fn subgraph(&mut self, inputs: &[Id], body: impl FnOnce(&mut Self) -> Result<Vec<Id>>) -> Result<Attribute> {
        let outer = std::mem::take(&mut self.nodes);
        let outputs = body(self)?;
        Ok(Attribute::Graph(Graph {
            inputs: inputs.to_vec(),
            outputs,
            nodes: std::mem::replace(&mut self.nodes, outer),
        }))
    }

    fn constant(&mut self, tensor: Tensor) -> Id {
        self.add("Constant", &[], [("value", Attribute::Tensor(tensor.into()))])
    }

    fn int(&mut self, value: i64) -> Id {
        self.constant(Tensor::of_ints(&self.name, &[value], &[]))
    }

    fn ints(&mut self, values: &[i64]) -> Id {
        self.constant(Tensor::of_ints(&self.name, values, &[values.len()]))
    }

    fn float(&mut self, value: f32) -> Id {
        self.constant(Tensor::of_floats(&self.name, &[value], &[]))
    }

    fn float_like(&mut self, value: f32, like: Id) -> Id {
        let value = self.float(value);
        self.add("CastLike", &[value, like], [])
    }

    /// The length of an axis, as a list of one.
    fn length(&mut self, tensor: Id, axis: i64) -> Id {
        let (shape, axis) = (self.add("Shape", &[tensor], []), self.ints(&[axis]));
        self.add("Gather", &[shape, axis], [])
    }

    /// Whether `value` is a short constant whose elements all pass.
    fn is_all(&self, value: Id, test: impl Fn(&Number) -> bool) -> bool {
        let numbers = self.constants.get(&value).filter(|tensor| tensor.count() <= 16).map(|tensor| tensor.numbers());
        matches!(numbers, Some(Ok(numbers)) if numbers.iter().all(test))
    }
}
