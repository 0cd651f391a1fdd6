//! FlexAttention, as Attention or else spelled out around its subgraphs.

use super::Upgrader;
use super::rules::required;
use crate::error::{Result, refuse};
use crate::graph::Attribute::{self, Int, Ints};
use crate::graph::{Id, Node};
use crate::tensor::Elem;

pub(super) const PREVIEW: &str = "ai.onnx.preview";

impl Upgrader<'_> {
    pub(super) fn flex_attention(&mut self, mut node: Node) -> Result<()> {
        let is_known = |name: &str| matches!(name, "scale" | "softmax_precision" | "score_mod" | "prob_mod");
        // Left as it is, the op refuses it by name.
        if node.inputs.len() != 3 || node.outputs.len() != 1 || !node.attributes.iter().all(|own| is_known(&own.0)) {
            return self.keep(node);
        }
        let (score_mod, prob_mod) = (node.take("score_mod"), node.take("prob_mod"));
        if score_mod.is_none() && prob_mod.is_none() {
            let plain = Node::new(&node.name, "Attention", node.inputs, node.outputs);
            return self.keep(Node { attributes: node.attributes, ..plain });
        }
        let (query, key, value) = (required(&node, 0)?, required(&node, 1)?, required(&node, 2)?);
        let precision = node.int("softmax_precision").unwrap_or(Elem::F32.code());
        let cast = |own: &mut Self, x: Id, to: i64| own.add("Cast", &[x], [("to", Int(to))]);
        let scale = match node.float("scale") {
            Some(scale) => self.float(scale),
            None => {
                let (size, one) = (self.length(query, 3), self.float(1.0));
                let size = cast(self, size, Elem::F32.code());
                let root = self.add("Sqrt", &[size], []);
                self.add("Div", &[one, root], [])
            }
        };
        let [key, value] = [key, value].map(|own| self.for_each_head(own, query));
        let key = self.add("Transpose", &[key], [("perm", Ints(vec![0, 1, 3, 2]))]);
        let (products, scale) = (self.add("MatMul", &[query, key], []), self.add("CastLike", &[scale, query], []));
        let scores = self.add("Mul", &[products, scale], []);
        let scores = cast(self, scores, precision);
        let scores = self.modified(scores, score_mod)?;
        let probabilities = self.add("Softmax", &[scores], [("axis", Int(-1))]);
        let (probabilities, value) = (self.modified(probabilities, prob_mod)?, cast(self, value, precision));
        let y = self.add("MatMul", &[probabilities, value], []);
        let y = self.add("CastLike", &[y, query], []);
        self.give(node.output(0), y);
        Ok(())
    }

    /// Keys or values, with each head repeated for the query heads that share it.
    fn for_each_head(&mut self, x: Id, query: Id) -> Id {
        let [batch, own_heads, tokens, size] = [0, 1, 2, 3].map(|axis| self.length(x, axis));
        let (heads, axis) = (self.length(query, 1), self.ints(&[2]));
        let (sharing, apart) = (self.add("Div", &[heads, own_heads], []), self.add("Unsqueeze", &[x, axis], []));
        let spread = self.add("Concat", &[batch, own_heads, sharing, tokens, size], [("axis", Int(0))]);
        let joined = self.add("Concat", &[batch, heads, tokens, size], [("axis", Int(0))]);
        let repeated = self.add("Expand", &[apart, spread], []);
        self.add("Reshape", &[repeated, joined], [("allowzero", Int(1))])
    }

    /// What a subgraph makes of `x`.
    fn modified(&mut self, x: Id, modifier: Option<Attribute>) -> Result<Id> {
        match modifier {
            None => Ok(x),
            Some(Attribute::Graph(graph)) if graph.inputs.len() == 1 && graph.outputs.len() == 1 => {
                self.give(Some(graph.inputs[0]), x);
                self.nodes.extend(graph.nodes);
                Ok(graph.outputs[0])
            }
            Some(_) => refuse!("score_mod and prob_mod must be graphs with one input and one output"),
        }
    }
}
