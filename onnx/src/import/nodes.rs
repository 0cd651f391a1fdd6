//! Graphs, nodes and attributes, and the functions that nodes call.

use std::collections::HashMap;
use std::rc::Rc;

use prost::bytes::Bytes;

use super::tensors::Reader;
use super::{decode, domain, name, proto, sort, type_of};
use crate::error::{Error, MAX_NESTING, MAX_NODES, Result, refuse};
use crate::graph::{Attribute, Files, Graph, Id, Name, Node, ONNX};
use crate::tensor::{Data, Elem, Tensor};

/// By domain, name and overload.
type Functions = HashMap<(Name, Name, Name), Rc<proto::Function>>;

pub(super) struct Importer {
    reader: Reader,
    functions: Functions,
    names: Vec<Name>,
    nodes: usize,
    depth: usize,
}

/// The model's own graph, or one call of a function. Neither sees the other's names.
pub(super) struct Frame {
    opsets: HashMap<Name, i64>,
    /// The name of the node that made the call.
    caller: Option<Name>,
    attributes: Vec<(Name, Attribute)>,
    /// A graph's and those around it, outermost first.
    scopes: Vec<Scope>,
}

#[derive(Default)]
struct Scope {
    /// A function's input that its caller left out has no value.
    values: HashMap<Bytes, Option<Id>>,
    /// What the node in hand has read from this scope, in its subgraphs too.
    read: Vec<Id>,
}

impl Frame {
    pub fn new(opsets: HashMap<Name, i64>) -> Self {
        Self { opsets, caller: None, attributes: Vec::new(), scopes: Vec::new() }
    }

    fn find(&mut self, value: &Bytes) -> Result<Option<Id>> {
        if value.is_empty() {
            return Ok(None);
        }
        let Some(scope) = self.scopes.iter_mut().rfind(|scope| scope.values.contains_key(value)) else {
            refuse!("no node, input or initializer gives the value {:?}", name(value));
        };
        scope.read.extend(scope.values[value]);
        Ok(scope.values[value])
    }

    fn scope(&mut self) -> &mut Scope {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }
}

impl Importer {
    pub fn new(reader: Reader, functions: Functions) -> Self {
        Self { reader, functions, names: Vec::new(), nodes: 0, depth: 0 }
    }

    pub fn finish(self) -> (Vec<Name>, Files) {
        (self.names, self.reader.files)
    }

    fn count(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MAX_NODES {
            refuse!("the model has more than {MAX_NODES} nodes, with its functions written out, which is the limit");
        }
        Ok(())
    }

    fn enter(&mut self, frame: &mut Frame) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            refuse!(
                "subgraphs and functions nest more than {MAX_NESTING} deep, which is the limit: does one call itself?"
            );
        }
        frame.scopes.push(Scope::default());
        Ok(())
    }

    fn leave(&mut self, frame: &mut Frame) {
        self.depth -= 1;
        frame.scopes.pop();
    }

    fn define(&mut self, value: &Bytes, frame: &mut Frame) -> Result<Option<Id>> {
        if value.is_empty() {
            return Ok(None);
        }
        let id = Id(self.names.len());
        self.names.push(name(value));
        if frame.scope().values.insert(value.clone(), Some(id)).is_some() {
            refuse!("the value {:?} is given twice", name(value));
        }
        Ok(Some(id))
    }

    /// The graph, and those of its inputs that have no initializer.
    pub fn graph(
        &mut self,
        graph: &proto::Graph,
        outputs: &[proto::Port],
        frame: &mut Frame,
    ) -> Result<(Graph, Vec<proto::Port>)> {
        self.enter(frame)?;
        self.count(graph.initializers.len() + graph.sparse_initializers.len() + graph.inputs.len() + outputs.len())?;
        let mut nodes = Vec::new();
        let dense = graph.initializers.iter().map(|bytes| (bytes, false));
        for (bytes, is_sparse) in dense.chain(graph.sparse_initializers.iter().map(|bytes| (bytes, true))) {
            let (value, tensor) = self.reader.initializer(bytes, is_sparse)?;
            nodes.push(Node::constant(tensor, self.define(&value, frame)?));
        }
        let mut ports = graph.inputs.iter().map(decode::<proto::Port>).collect::<Result<Vec<_>>>()?;
        ports.retain(|port| !frame.scope().values.contains_key(&port.name));
        let named = |id: Option<Id>| id.ok_or_else(|| Error::new("an input or an output of a graph has no name"));
        let inputs = ports.iter().map(|port| named(self.define(&port.name, frame)?)).collect::<Result<_>>()?;
        nodes.extend(self.nodes(&graph.nodes, frame)?);
        let outputs = outputs.iter().map(|port| named(frame.find(&port.name)?)).collect::<Result<_>>()?;
        self.leave(frame);
        Ok((Graph { inputs, outputs, nodes }, ports))
    }

    fn nodes(&mut self, nodes: &[Bytes], frame: &mut Frame) -> Result<Vec<Node>> {
        self.count(nodes.len())?;
        let protos = nodes.iter().map(decode::<proto::Node>).collect::<Result<Vec<_>>>()?;
        let (mut outputs, mut producers) = (Vec::new(), HashMap::new());
        for (i, node) in protos.iter().enumerate() {
            self.reader.count_numbers(node.inputs.len() + node.outputs.len() + node.attributes.len())?;
            let ids = node.outputs.iter().map(|value| self.define(value, frame)).collect::<Result<Vec<_>>>()?;
            producers.extend(ids.iter().flatten().map(|id| (*id, i)));
            outputs.push(ids);
        }
        let (mut groups, mut needs) = (Vec::new(), Vec::new());
        for (node, outputs) in protos.iter().zip(outputs) {
            let name = node_name(node, frame);
            let group = self.node(node, name.clone(), outputs, frame);
            groups.push(group.map_err(|error| error.at_node(&name))?);
            needs.push(frame.scope().read.drain(..).filter_map(|id| producers.get(&id).copied()).collect());
        }
        let order = sort::order(&needs).map_err(|cycle| {
            let names: Vec<_> = cycle.iter().take(8).map(|i| node_name(&protos[*i], frame)).collect();
            Error::new(format_args!("the graph has a cycle of {} nodes, through {names:?}", cycle.len()))
        })?;
        Ok(order.into_iter().flat_map(|i| std::mem::take(&mut groups[i])).collect())
    }

    /// The node, or those of the function that it calls.
    fn node(
        &mut self,
        proto: &proto::Node,
        name: Name,
        outputs: Vec<Option<Id>>,
        frame: &mut Frame,
    ) -> Result<Vec<Node>> {
        let inputs = proto.inputs.iter().map(|value| frame.find(value)).collect::<Result<_>>()?;
        let (domain, op) = (domain(&proto.domain), super::name(&proto.op));
        let attributes = self.attributes(&proto.attributes, frame)?;
        let mut node = Node { name, version: 0, domain: domain.clone(), op: op.clone(), inputs, outputs, attributes };
        if let Some(function) = self.functions.get(&(domain, op, super::name(&proto.overload))).cloned() {
            return self.call(node, &function, &frame.opsets);
        }
        let Some(version) = frame.opsets.get(&node.domain) else {
            refuse!("the model imports no opset of the domain {:?}", node.domain);
        };
        node.version = *version;
        Ok(vec![if (&*node.domain, &*node.op) == (ONNX, "Constant") { constant(node)? } else { node }])
    }

    fn call(&mut self, node: Node, function: &proto::Function, opsets: &HashMap<Name, i64>) -> Result<Vec<Node>> {
        if node.inputs.len() > function.inputs.len() || node.outputs.len() > function.outputs.len() {
            refuse!("it has more inputs or outputs than the function {}", node.full_op());
        }
        self.reader
            .count_numbers(opsets.len() + function.opsets.len() + function.inputs.len() + function.defaults.len())?;
        let mut frame = Frame { caller: Some(node.name.clone()), ..Frame::new(opsets.clone()) };
        frame.opsets.extend(function.opsets.iter().map(|opset| (domain(&opset.domain), opset.version)));
        self.enter(&mut frame)?;
        let defaults = self.attributes(&function.defaults, &mut frame)?;
        let given = node.inputs.iter().copied().chain(std::iter::repeat(None));
        frame.scope().values.extend(function.inputs.iter().cloned().zip(given));
        frame.attributes = node.attributes.into_iter().chain(defaults).collect();
        let mut nodes = self.nodes(&function.nodes, &mut frame)?;
        for (value, output) in function.outputs.iter().zip(node.outputs).filter(|(_, output)| output.is_some()) {
            self.count(1)?;
            nodes.push(Node::new(&node.name, "Identity", vec![frame.find(value)?], vec![output]));
        }
        self.leave(&mut frame);
        Ok(nodes)
    }

    fn attributes(&mut self, attributes: &[Bytes], frame: &mut Frame) -> Result<Vec<(Name, Attribute)>> {
        let mut all = Vec::new();
        for bytes in attributes {
            let attribute: proto::Attribute = decode(bytes)?;
            let (own, reference) = (name(&attribute.name), name(&attribute.reference));
            let value = match &*reference {
                "" => Some(self.attribute(attribute, frame)?),
                _ => frame.attributes.iter().find(|(own, _)| *own == reference).map(|(_, value)| value.clone()),
            };
            match &value {
                Some(Attribute::Graph(copy)) if !reference.is_empty() => self.count(copy.count_nodes())?,
                Some(Attribute::Ints(values)) => self.reader.count_numbers(values.len())?,
                Some(Attribute::Floats(values)) => self.reader.count_numbers(values.len())?,
                _ => {}
            }
            all.extend(value.map(|value| (own, value)));
        }
        Ok(all)
    }

    /// A writer may leave out a field that has its default, and the oldest leave out the kind.
    fn attribute(&mut self, own: proto::Attribute, frame: &mut Frame) -> Result<Attribute> {
        Ok(match own {
            proto::Attribute { tensor: Some(bytes), .. } => Attribute::Tensor(self.reader.tensor(&bytes, false)?.1),
            proto::Attribute { sparse: Some(bytes), .. } => Attribute::Tensor(self.reader.tensor(&bytes, true)?.1),
            proto::Attribute { graph: Some(bytes), .. } => {
                let graph: proto::Graph = decode(&bytes)?;
                let outputs = graph.outputs.iter().map(decode).collect::<Result<Vec<_>>>()?;
                Attribute::Graph(self.graph(&graph, &outputs, frame)?.0)
            }
            proto::Attribute { ty: Some(ty), .. } => Attribute::Type(type_of(Some(&ty))),
            _ if own.kind == 1 || (own.kind == 0 && own.float.is_some()) => Attribute::Float(own.float.unwrap_or(0.0)),
            _ if own.kind == 2 || (own.kind == 0 && own.int.is_some()) => Attribute::Int(own.int.unwrap_or(0)),
            _ if own.kind == 3 || (own.kind == 0 && own.text.is_some()) => {
                Attribute::Text(name(&own.text.unwrap_or_default()))
            }
            _ if own.kind == 6 || !own.floats.is_empty() => Attribute::Floats(own.floats),
            _ if own.kind == 7 || !own.ints.is_empty() => Attribute::Ints(own.ints),
            // A longer list is a vocabulary, which no op takes.
            _ if (own.kind == 8 || !own.texts.is_empty()) && own.texts.len() <= opkiln_core::eval::MAX_LIST => {
                Attribute::Texts(own.texts.iter().map(|text| name(text)).collect())
            }
            _ => Attribute::Other,
        })
    }
}

/// A node with no name goes by its first output's.
fn node_name(node: &proto::Node, frame: &Frame) -> Name {
    let own = [&node.name].into_iter().chain(&node.outputs).find(|name| !name.is_empty()).unwrap_or(&node.op);
    match &frame.caller {
        Some(caller) => name(format!("{caller}/{}", name(own)).as_bytes()),
        None => name(own),
    }
}

/// A Constant, with its value as a tensor whichever way the file gives it.
fn constant(node: Node) -> Result<Node> {
    let [(_, value)] = &node.attributes[..] else { refuse!("a Constant has one attribute, its value") };
    let tensor = match value {
        Attribute::Tensor(tensor) => tensor.clone(),
        Attribute::Int(value) => Tensor::of_ints(&node.name, &[*value], &[]).into(),
        Attribute::Ints(values) => Tensor::of_ints(&node.name, values, &[values.len()]).into(),
        Attribute::Float(value) => Tensor::of_floats(&node.name, &[*value], &[]).into(),
        Attribute::Floats(values) => Tensor::of_floats(&node.name, values, &[values.len()]).into(),
        _ => Tensor { name: node.name.clone(), elem: Elem::STRING, shape: Vec::new(), data: Data::Loose(Vec::new()) }
            .into(),
    };
    Ok(Node { name: node.name.clone(), ..Node::constant(tensor, node.output(0)) })
}
