//! Finds the one op that several nodes spell out.
//!
//! Each node is first placed as it is. A rule then looks back from it, and may give the same value from a single call.
//! The nodes that it stands for are dropped later, if nothing else needs them.

mod activations;
mod attention;
mod decoding;
mod gates;
mod heads;
mod joins;
mod layouts;
mod norms;
mod padding;
mod projections;
mod rotary;
mod scores;
mod terms;
mod vectors;
mod views;
mod weights;
mod windows;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use opkiln_codegen::catalog::Partial;

pub(super) use scores::has_attention;

use super::Placer;
use super::value::{Item, OnGpu, Value};
use crate::graph::{Attribute, Graph, INTERNAL, Node};
use crate::program::{Life, Var};
use crate::tensor::Elem;

/// How one of ONNX's ops made a tensor.
struct Made {
    /// Only its op and attributes count.
    node: Node,
    inputs: Vec<Option<Value>>,
}

pub(super) struct History {
    /// How many nodes and outputs take each value, by its id. Those that take only its shape don't count.
    uses: Vec<u32>,
    made: HashMap<Var, Rc<Made>>,
    /// The tensors that several take. A rule that did their work again would save nothing.
    shared: HashSet<Var>,
    /// Each tensor that a rule gave in another way, with the result of the call that it made.
    replaced: Vec<(Var, Var)>,
}

impl History {
    pub fn new(graph: &Graph, values: usize) -> Self {
        let uses = graph.count_uses(values);
        Self { uses, made: HashMap::new(), shared: HashSet::new(), replaced: Vec::new() }
    }

    pub fn replaced(self) -> Vec<(Var, Var)> {
        self.replaced
    }

    /// Notes who takes the values that a node gave.
    pub fn note_uses(&mut self, node: &Node, values: &[Value]) {
        let is_shared = |(id, _): &(&Option<crate::graph::Id>, _)| id.is_some_and(|id| self.uses[id.0] > 1);
        let shared = node.outputs.iter().zip(values).filter(is_shared);
        self.shared.extend(shared.filter_map(|(_, value)| Some(value.on_gpu()?.var)));
    }
}

impl Made {
    fn input(&self, position: usize) -> Option<&Value> {
        self.inputs.get(position)?.as_ref()
    }

    /// The two operands, in both orders.
    fn either_way(&self) -> Option<[[&Value; 2]; 2]> {
        let (a, b) = (self.input(0)?, self.input(1)?);
        Some([[a, b], [b, a]])
    }
}

/// The lengths of a tensor whose rank is known.
fn dims(value: &Value) -> Option<Vec<Partial>> {
    let known = || value.known_shape().map(|shape| shape.into_iter().map(|own| Partial::Int(own as i64)).collect());
    value.on_gpu().map_or_else(known, |tensor| tensor.shape.list().map(<[_]>::to_vec))
}

/// Whether two values are one tensor on the GPU.
fn is_same(a: &Value, b: &Value) -> bool {
    a.on_gpu().zip(b.on_gpu()).is_some_and(|(a, b)| a.var == b.var)
}

impl Placer<'_> {
    /// Remembers how a node made its one output, and replaces that where a rule applies.
    pub(super) fn recover(&mut self, node: &Node, inputs: Vec<Option<Value>>, outputs: &mut [Value]) {
        if &*node.op == "Split" {
            self.remember_parts(node, &inputs, outputs);
            return;
        }
        let (Some(history), [Value::Tensor(y), others @ ..]) = (&mut self.history, &mut *outputs) else { return };
        if others.iter().any(|other| other.on_gpu().is_some()) || self.vars[y.var].life != Life::Run {
            return;
        }
        let (made, y) = (Rc::new(Made { node: node.clone(), inputs }), y.clone());
        let is_repeat = history.made.insert(y.var, made.clone()).is_some();
        let (call, found) = y.dtype.is_float().then(|| self.rewritten(&made, &y)).flatten().unzip();
        if let Some(history) = &mut self.history {
            history.shared.extend(is_repeat.then_some(found.as_ref().unwrap_or(&y).var));
            history.replaced.extend(call.map(|call| (y.var, call)));
        }
        outputs[0] = Value::Tensor(found.unwrap_or(y));
    }

    /// The result of the call that a rule makes for `y`, and `y` as it follows from that.
    fn rewritten(&mut self, made: &Made, y: &OnGpu) -> Option<(Var, OnGpu)> {
        if let Some(same) = self.unmoved(made, y) {
            return Some((same.var, same));
        }
        let found = self.norm(made).or_else(|| self.weighted_norm(made)).or_else(|| self.distributed_norm(made));
        let found = found.or_else(|| self.activation(y)).or_else(|| self.folded_into_weights(made));
        let found = found.or_else(|| self.unflattened(made)).or_else(|| self.joined_transposes(made));
        let found = found.or_else(|| self.needless_transpose(made)).or_else(|| self.sliced_product(made, y));
        let found = found.or_else(|| self.added_before_view(made, y)).or_else(|| self.product_of_rows(made, y));
        let found = found.or_else(|| self.padding_conv(made));
        let found = found.or_else(|| self.transposing_product(made)).map(|own| (own.var, own));
        found
            .or_else(|| self.excited(made))
            .or_else(|| self.rotary(made))
            .or_else(|| self.attention(made))
            .or_else(|| self.gated_projection(made))
    }

    /// How `value` was made, even if others take it too.
    fn maker(&self, value: &Value) -> Option<Rc<Made>> {
        self.history.as_ref()?.made.get(&value.on_gpu()?.var).cloned()
    }

    /// How `value` was made, if nothing else takes it.
    fn sole_maker(&self, value: &Value) -> Option<Rc<Made>> {
        let is_shared = self.history.as_ref()?.shared.contains(&value.on_gpu()?.var);
        self.maker(value).filter(|_| !is_shared)
    }

    fn made_by(&self, op: &str, value: &Value) -> Option<Rc<Made>> {
        self.sole_maker(value).filter(|made| *made.node.op == *op)
    }

    /// Calls one of opkiln's ops, unless a user's has its name or it refuses.
    fn call_like(&mut self, node: &Node, inputs: &[Option<Value>]) -> Option<OnGpu> {
        let (domain, name) = (&node.domain, &node.op);
        let op = self.catalog.find(domain, name).ok()?.filter(|_| self.catalog.find_own(domain, name).is_none())?;
        let mut call = self.call(op, node).ok()?;
        for (position, value) in inputs.iter().enumerate() {
            value.iter().try_for_each(|value| self.add_input(&mut call, position, value)).ok()?;
        }
        self.finish(call, &[true]).ok()?.first()?.on_gpu().cloned()
    }

    fn node_of<const N: usize>(&self, op: &str, attributes: [(&str, Attribute); N]) -> Node {
        let node = Node::new(&self.node, op, Vec::new(), Vec::new());
        attributes.into_iter().fold(node, |node, (name, value)| node.with(name, value))
    }

    /// A node of one of the ops that only models have.
    fn internal<const N: usize>(&self, op: &str, attributes: [(&str, Attribute); N]) -> Node {
        Node { domain: INTERNAL.into(), ..self.node_of(op, attributes) }
    }

    fn compute<const N: usize>(&mut self, op: &str, inputs: [&Value; N]) -> Option<Value> {
        self.call_like(&self.node_of(op, []), &inputs.map(|value| Some(value.clone()))).map(Value::Tensor)
    }

    /// Whether the load has it.
    fn is_fixed(&self, value: &Value) -> bool {
        match value {
            Value::Constant(_) => true,
            Value::Host(host) => host.items.iter().all(|item| item.is_known()),
            other => other.on_gpu().is_some_and(|tensor| self.vars[tensor.var].life == Life::Load),
        }
    }

    /// The integers of a short list that the build knows.
    fn known_ints(&mut self, value: &Value) -> Option<Vec<i64>> {
        self.as_host(value, 8).ok()??.items.iter().map(|item| item.int()).collect()
    }

    /// A list of integers, for a host input.
    fn ints(values: impl IntoIterator<Item = i64>) -> Value {
        let items: Vec<_> = values.into_iter().map(Item::Int).collect();
        Value::host(Elem::I64, vec![items.len()], items)
    }

    /// Has later rules take `y` as made by `node`.
    fn remember(&mut self, y: OnGpu, node: Node, inputs: Vec<Option<Value>>) -> Option<OnGpu> {
        self.history.as_mut()?.made.insert(y.var, Made { node, inputs }.into());
        Some(y)
    }
}
