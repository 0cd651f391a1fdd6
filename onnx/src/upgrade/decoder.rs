//! The `com.microsoft` ops that join a decoder's norm to the products after it, spelled out.

use super::Upgrader;
use super::rules::required;
use crate::error::{Result, refuse};
use crate::graph::Attribute::{Float, Int, Text};
use crate::graph::{Id, MICROSOFT, Node};

const OF_WEIGHTS: [&str; 4] = ["K", "bits", "block_size", "accuracy_level"];

impl Upgrader<'_> {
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
        let (x, epsilon) = (required(node, 0)?, Float(node.float("epsilon").unwrap_or(epsilon)));
        if node.input(1).is_none() {
            self.give(node.output(sum_at), x);
            return Ok(node
                .input(2)
                .map_or(x, |scale| self.add("RMSNormalization", &[x, scale], [("epsilon", epsilon)])));
        }
        let normal = self.fresh();
        let outputs = vec![Some(normal), None, None, node.output(sum_at)];
        let norm = Node::new(&node.name, "SkipSimplifiedLayerNormalization", node.inputs[..3].to_vec(), outputs);
        self.nodes.push(Node { domain: MICROSOFT.into(), version: 1, ..norm }.with("epsilon", epsilon));
        Ok(normal)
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
