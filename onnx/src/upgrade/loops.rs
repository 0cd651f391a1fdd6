//! Scan and SequenceMap, as Loops.
//!
//! Such a Loop has attributes of opkiln's own, which say how each list of its rounds' outputs is joined.

use super::Upgrader;
use super::rules::required;
use crate::error::{Result, refuse};
use crate::graph::Attribute::{self, Int, Ints};
use crate::graph::{Graph, Id, Node};

/// The axis along which each is stacked.
pub(crate) const AXES: &str = "opkiln.axes";
/// Whether the last round's comes first, for each.
pub(crate) const REVERSED: &str = "opkiln.reversed";
/// They stay sequences.
pub(crate) const SEQUENCES: &str = "opkiln.sequences";

fn take_body(node: &mut Node, inputs: usize) -> Result<Graph> {
    match node.take("body") {
        Some(Attribute::Graph(body)) if body.inputs.len() == inputs => Ok(body),
        _ => refuse!("{} needs a body with {inputs} inputs", node.op),
    }
}

/// The states, and then the tensors that are scanned.
fn scan_inputs(node: &Node, first: usize) -> Result<[Vec<Id>; 2]> {
    let mut states = (first..node.inputs.len()).map(|position| required(node, position)).collect::<Result<Vec<_>>>()?;
    match node.int("num_scan_inputs").filter(|count| (1..=states.len() as i64).contains(count)) {
        Some(count) => Ok([states.drain(..states.len() - count as usize).collect(), states]),
        None => refuse!("num_scan_inputs must be from 1 to the {} inputs", states.len()),
    }
}

impl Upgrader<'_> {
    /// A Loop of `count` rounds. `body` gets the round's number, and gives the next states and then the round's outputs.
    fn counted(
        &mut self,
        count: Id,
        states: [&[Id]; 2],
        body: impl FnOnce(&mut Self, Id) -> Result<Vec<Id>>,
    ) -> Result<Node> {
        let ([outside, inside], round, goes_on) = (states, self.fresh(), self.fresh());
        let body = self
            .subgraph(&[&[round, goes_on], inside].concat(), |own| Ok([vec![goes_on], body(own, round)?].concat()))?;
        let inputs = [Some(count), None].into_iter().chain(outside.iter().copied().map(Some)).collect();
        Ok(Node::new(&self.name, "Loop", inputs, Vec::new()).with("body", body))
    }

    /// The part of `tensor` at `index` along `axis`, without that axis. Unlike a Gather, it uploads no index.
    fn part(&mut self, tensor: Id, index: Id, axis: i64) -> Id {
        let (one, axis) = (self.ints(&[1]), self.ints(&[axis]));
        let start = self.add("Reshape", &[index, one], []);
        let end = self.add("Add", &[start, one], []);
        let slice = self.add("Slice", &[tensor, start, end, axis], []);
        self.add("Squeeze", &[slice, axis], [])
    }

    pub(super) fn scan(&mut self, mut node: Node) -> Result<()> {
        let [states, scanned] = scan_inputs(&node, 0)?;
        let body = take_body(&mut node, states.len() + scanned.len())?;
        let list = |name: &str| node.ints(name).unwrap_or_default().to_vec();
        let entry = |name: &str, i: usize| node.ints(name).and_then(|list| list.get(i)).copied().unwrap_or(0);
        let lengths: Vec<_> =
            scanned.iter().enumerate().map(|(i, x)| self.length(*x, entry("scan_input_axes", i))).collect();
        let count = self.internal("CommonLength", &lengths);
        let (inside, elements) = body.inputs.split_at(states.len());
        let looping = self.counted(count, [&states, inside], |own, round| {
            let one = own.int(1);
            let last = own.add("Sub", &[count, one], []);
            let backwards = own.add("Sub", &[last, round], []);
            for (i, (tensor, element)) in scanned.iter().zip(elements).enumerate() {
                let index = if entry("scan_input_directions", i) == 0 { round } else { backwards };
                let part = own.part(*tensor, index, entry("scan_input_axes", i));
                own.give(Some(*element), part);
            }
            own.nodes.extend(body.nodes);
            Ok(body.outputs)
        })?;
        let looping =
            looping.with(AXES, Ints(list("scan_output_axes"))).with(REVERSED, Ints(list("scan_output_directions")));
        self.keep(Node { outputs: node.outputs, ..looping })
    }

    /// In opset 8, every input had a batch axis first, and each entry of the batch could have a length of its own.
    pub(super) fn batched_scan(&mut self, node: Node) -> Result<()> {
        let [states, scanned] = scan_inputs(&node, 1)?;
        let (batch, longest) = (self.length(scanned[0], 0), self.length(scanned[0], 1));
        let looping = self.counted(batch, [&[], &[]], |own, entry| {
            let (zero, length) = (own.ints(&[0]), node.input(0).map(|lengths| own.part(lengths, entry, 0)));
            let length = length.map(|length| own.add("Unsqueeze", &[length, zero], []));
            let mut inputs: Vec<_> = states.iter().chain(&scanned).map(|tensor| own.part(*tensor, entry, 0)).collect();
            for tensor in &mut inputs[states.len()..] {
                *tensor = length.map_or(*tensor, |length| own.add("Slice", &[*tensor, zero, length], []));
            }
            let mut outputs: Vec<_> = node.outputs.iter().map(|_| own.fresh()).collect();
            let ports = |ids: &[Id]| ids.iter().copied().map(Some).collect();
            let directions = Ints(node.ints("directions").unwrap_or_default().to_vec());
            own.scan(
                Node { inputs: ports(&inputs), outputs: ports(&outputs), ..node.clone() }
                    .with("scan_input_directions", directions),
            )?;
            for (tensor, length) in outputs.iter_mut().skip(states.len()).zip(std::iter::from_fn(|| length)) {
                let missing = own.add("Sub", &[longest, length], []);
                let (pads, padded) = (own.add("Concat", &[zero, missing], [("axis", Int(0))]), own.fresh());
                own.nodes.push(Node::new(
                    &own.name,
                    "Pad",
                    vec![Some(*tensor), Some(pads), None, Some(zero)],
                    vec![Some(padded)],
                ));
                *tensor = padded;
            }
            Ok(outputs)
        })?;
        self.keep(Node { outputs: node.outputs, ..looping })
    }

    pub(super) fn sequence_map(&mut self, mut node: Node) -> Result<()> {
        let inputs =
            (0..node.inputs.len().max(1)).map(|position| required(&node, position)).collect::<Result<Vec<_>>>()?;
        let (body, count) = (take_body(&mut node, inputs.len())?, self.internal("SequenceLength", &inputs));
        let looping = self.counted(count, [&[], &[]], |own, round| {
            for (input, element) in inputs.iter().zip(&body.inputs) {
                let sample = own.internal("Sample", &[*input, round]);
                own.give(Some(*element), sample);
            }
            own.nodes.extend(body.nodes);
            Ok(body.outputs)
        })?;
        self.keep(Node { outputs: node.outputs, ..looping.with(SEQUENCES, Int(1)) })
    }
}
