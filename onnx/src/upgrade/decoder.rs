//! The `com.microsoft` ops that join a decoder's norm to its neighbours.
//!
//! Spelled out, the residual's sum is the epilogue of the product before it, and the norm goes into those after it.

use super::Upgrader;
use super::rules::required;
use crate::error::{Result, refuse};
use crate::graph::Attribute::{Float, Int, Text};
use crate::graph::{Id, MICROSOFT, Node};

const OF_WEIGHTS: [&str; 4] = ["K", "bits", "block_size", "accuracy_level"];

impl Upgrader<'_> {
    pub(super) fn skip_norm(&mut self, node: Node) -> Result<()> {
        let is_whole = node.inputs.len() <= 4 && node.outputs.len() <= 4 && (0..3).all(|i| node.input(i).is_some());
        let is_plain = node.attributes.iter().all(|own| matches!(own, (name, Float(_)) if &**name == "epsilon"));
        // Its own op gives the statistics, or says what is wrong.
        if !is_whole || !is_plain || node.output(1).or(node.output(2)).is_some() {
            return self.keep(node);
        }
        let sum = [node.input(3), node.input(1)]
            .into_iter()
            .flatten()
            .fold(required(&node, 0)?, |sum, term| self.add("Add", &[sum, term], []));
        let normal = self.normed(sum, node.input(2), node.float("epsilon").unwrap_or(1e-12));
        self.give(node.output(0), normal);
        self.give(node.output(3), sum);
        Ok(())
    }

    pub(super) fn quantised_qkv(&mut self, node: &Node) -> Result<()> {
        required(node, 2)?;
        let x = self.before_products(node, 3, 1e-6, &["Nq", "Nkv"])?;
        for (i, columns) in ["Nq", "Nkv", "Nkv"].into_iter().enumerate() {
            let y = self.quantised_product(node, x, 3 + 3 * i, columns)?;
            self.give(node.output(i), y);
        }
        Ok(())
    }

    pub(super) fn quantised_mlp(&mut self, node: &Node) -> Result<()> {
        let x = self.before_products(node, 1, 1e-5, &["N", "activation"])?;
        let gate = self.quantised_product(node, x, 3, "N")?;
        let gate = match node.text("activation").unwrap_or_default() {
            "silu" | "swish" => self.add("Swish", &[gate], []),
            "gelu" => self.add("Gelu", &[gate], []),
            "gelu_tanh" => self.add("Gelu", &[gate], [("approximate", Text("tanh".into()))]),
            "relu" => self.add("Relu", &[gate], []),
            other => refuse!("the activation is {other:?}, not silu, gelu, gelu_tanh or relu"),
        };
        let up = self.quantised_product(node, x, 6, "N")?;
        let y = self.add("Mul", &[gate, up], []);
        self.give(node.output(0), y);
        Ok(())
    }

    /// The norm of the first input and the skip, whose sum is the output `sum_at`. The node may have `own` attributes too.
    fn before_products(&mut self, node: &Node, sum_at: usize, epsilon: f32, own: &[&str]) -> Result<Id> {
        let is_known = |name: &str| name == "epsilon" || OF_WEIGHTS.contains(&name) || own.contains(&name);
        if let Some((name, _)) = node.attributes.iter().find(|(name, _)| !is_known(name)) {
            refuse!("{} has no attribute `{name}`", node.op);
        }
        if node.outputs.len() > sum_at + 1 || (node.input(1).is_some() && node.input(2).is_none()) {
            refuse!("{} has at most {} outputs, and takes a skip only with a norm", node.op, sum_at + 1);
        }
        let x = required(node, 0)?;
        let sum = node.input(1).map_or(x, |skip| self.add("Add", &[x, skip], []));
        self.give(node.output(sum_at), sum);
        Ok(self.normed(sum, node.input(2), node.float("epsilon").unwrap_or(epsilon)))
    }

    fn normed(&mut self, x: Id, scale: Option<Id>, epsilon: f32) -> Id {
        scale.map_or(x, |scale| self.add("RMSNormalization", &[x, scale], [("epsilon", Float(epsilon))]))
    }

    /// By the codes, the scales and the bias from the input `first` on.
    fn quantised_product(&mut self, node: &Node, x: Id, first: usize, columns: &str) -> Result<Id> {
        let Some(count) = node.int(columns) else { refuse!("the attribute `{columns}` is missing") };
        let (codes, scales, y) = (required(node, first)?, required(node, first + 1)?, self.fresh());
        let inputs = vec![Some(x), Some(codes), Some(scales), None, None, node.input(first + 2)];
        let attributes = node.attributes.iter().filter(|(name, _)| OF_WEIGHTS.contains(&&**name)).cloned().collect();
        let product = Node::new(&node.name, "MatMulNBits", inputs, vec![Some(y)]);
        self.nodes.push(Node { domain: MICROSOFT.into(), version: 1, attributes, ..product }.with("N", Int(count)));
        Ok(y)
    }
}
