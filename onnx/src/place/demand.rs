//! Where each value is wanted, found from the outputs back. It steers choices, and no result depends on it.

use std::ops::{BitOr, BitOrAssign};

use opkiln_codegen::catalog::{Catalog, Takes};

use super::arithmetic::ELEMENTWISE;
use super::layout::LAYOUT;
use crate::error::Result;
use crate::graph::{Graph, INTERNAL, Id, Imported, Node, ONNX};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Demand(u8);

impl Demand {
    /// Its shape or its dtype, and not its elements.
    const SHAPE: Self = Self(1);
    const HOST: Self = Self(2);
    const GPU: Self = Self(4);
    /// By an op that the host could compute, if the value is short enough.
    const COMPUTED: Self = Self(8);

    pub fn of(values: &[Option<Id>], demands: &[Self]) -> Self {
        values.iter().flatten().fold(Self::default(), |all, id| all | demands[id.0])
    }

    pub fn is_none(self) -> bool {
        self.0 == 0
    }

    /// Whether it decides a shape or a branch.
    pub fn on_host(self) -> bool {
        self.0 & Self::HOST.0 != 0
    }

    /// Whether the host wants it as it is, and nothing else does.
    pub fn is_only_an_argument(self) -> bool {
        self.0 & !Self::SHAPE.0 == Self::HOST.0
    }

    pub fn on_gpu(self) -> bool {
        self.0 & Self::GPU.0 != 0
    }
}

impl BitOr for Demand {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Demand {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

pub(super) fn find(model: &Imported, catalog: &Catalog) -> Result<Vec<Demand>> {
    let mut search = Search { catalog, demands: vec![Demand::default(); model.names.len()] };
    search.graph(&model.graph, |_| Demand::GPU)?;
    Ok(search.demands)
}

struct Search<'a> {
    catalog: &'a Catalog,
    demands: Vec<Demand>,
}

impl Search<'_> {
    /// `output` gives the demand on each of its outputs.
    fn graph(&mut self, graph: &Graph, output: impl Fn(usize) -> Demand) -> Result<()> {
        graph.outputs.iter().enumerate().for_each(|(i, id)| self.demands[id.0] |= output(i));
        for node in graph.nodes.iter().rev() {
            let demand = Demand::of(&node.outputs, &self.demands);
            if !demand.is_none() {
                self.node(node, demand)?;
            }
        }
        Ok(())
    }

    fn node(&mut self, node: &Node, demand: Demand) -> Result<()> {
        let outputs: Vec<_> = node.outputs.chunks(1).map(|output| Demand::of(output, &self.demands)).collect();
        let output = |i: usize| outputs.get(i).copied().unwrap_or_default();
        let op = if [ONNX, INTERNAL].contains(&&*node.domain) { &*node.op } else { "" };
        for graph in node.graphs() {
            let carried = node.inputs.len().saturating_sub(2);
            self.graph(graph, |i| match (op, i) {
                ("If", _) => output(i),
                ("Loop", 0) => Demand::HOST,
                ("Loop", _) if i <= carried => output(i - 1) | Demand::SHAPE,
                _ => Demand::GPU,
            })?;
        }
        let manifest = self.catalog.find(&node.domain, &node.op)?;
        for (position, id) in node.inputs.iter().enumerate().filter_map(|(position, id)| Some((position, (*id)?))) {
            let takes = manifest.as_ref().and_then(|op| op.port(position, None)).map(|(_, takes)| takes);
            let wanted = match (op, position, takes) {
                (.., Some(Takes::Int | Takes::Ints | Takes::Float | Takes::Floats | Takes::Scalar)) => Demand::HOST,
                ("If" | "CommonLength", ..) | ("Loop", 0 | 1, _) | ("SequenceInsert", 2, _) => Demand::HOST,
                ("SequenceAt" | "SequenceErase" | "SplitToSequence" | "Sample", 1, _) => Demand::HOST,
                ("Loop", ..) => {
                    let inside = node.graph("body").and_then(|body| body.inputs.get(position)).copied();
                    Demand::of(&[inside], &self.demands) | output(position - 2) | Demand::SHAPE
                }
                ("Shape" | "Size", ..) | ("CastLike", 1, _) => Demand::SHAPE,
                ("Identity" | "Cast" | "CastLike", ..) => demand,
                _ if ELEMENTWISE.contains(&op) || LAYOUT.contains(&op) => demand | Demand::COMPUTED,
                _ => Demand::GPU,
            };
            self.demands[id.0] |= wanted;
        }
        Ok(())
    }
}
