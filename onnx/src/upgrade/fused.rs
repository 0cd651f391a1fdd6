//! The `com.microsoft` ops that are a few standard ones, spelled out so that they fuse with their neighbours.
//!
//! A node that no rule is sure of stays as it is, and its own op then runs it or says what is wrong.

use super::Upgrader;
use crate::error::Result;
use crate::graph::Attribute::{self, Float, Floats, Int, Text};
use crate::graph::{Id, Node};

const WINDOW: [&str; 6] = ["auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"];

/// Nodes that give a value, or `None` if the node must stay.
type Spelled = Option<Id>;

/// Those of a node's attributes that a rule hasn't used yet.
struct Rest(Node);

impl Rest {
    fn float(&mut self, name: &str) -> Option<f32> {
        self.0.float(name).inspect(|_| drop(self.0.take(name)))
    }

    fn int(&mut self, name: &str) -> Option<i64> {
        self.0.int(name).inspect(|_| drop(self.0.take(name)))
    }

    fn text(&mut self, name: &str) -> Option<String> {
        self.0.text(name).map(str::to_owned).inspect(|_| drop(self.0.take(name)))
    }
}

impl Upgrader<'_> {
    pub(super) fn fused(&mut self, node: Node) -> Result<()> {
        let (first, mut rest) = (self.nodes.len(), Rest(node.clone()));
        match self.spelled(&mut rest) {
            Some(y) if node.outputs.len() == 1 && rest.0.attributes.is_empty() => self.give(node.output(0), y),
            _ => {
                self.nodes.truncate(first);
                self.nodes.push(node);
            }
        }
        Ok(())
    }

    fn spelled(&mut self, rest: &mut Rest) -> Spelled {
        let (op, inputs) = (rest.0.op.clone(), rest.0.inputs.clone());
        let input = |position: usize| *inputs.get(position)?;
        let tanh = || [("approximate", Text("tanh".into()))];
        Some(match (&*op, inputs.len()) {
            ("Gelu", 1) => self.add("Gelu", &[input(0)?], []),
            ("QuickGelu", 1) => {
                self.add("Swish", &[input(0)?], [("alpha", Float(rest.float("alpha").unwrap_or(1.702)))])
            }
            ("BiasGelu", 2) => {
                let sum = self.add("Add", &[input(0)?, input(1)?], []);
                self.add("Gelu", &[sum], [])
            }
            ("FastGelu", ..=2) => {
                let sum = self.plus(input(0)?, input(1));
                self.add("Gelu", &[sum], tanh())
            }
            ("BiasAdd", 3) => {
                let sum = self.add("Add", &[input(0)?, input(1)?], []);
                self.add("Add", &[sum, input(2)?], [])
            }
            ("GemmFastGelu", ..=3) => {
                let product = self.add("MatMul", &[input(0)?, input(1)?], []);
                let sum = self.plus(product, input(2));
                self.add("Gelu", &[sum], tanh())
            }
            // Its own op reads a transposed operand where it lies.
            ("FusedMatMul" | "TransposeMatMul", 2) => {
                let flags = ["transA", "transB", "transBatchA", "transBatchB"];
                flags.iter().all(|name| rest.int(name).unwrap_or(0) == 0).then_some(())?;
                let product = self.add("MatMul", &[input(0)?, input(1)?], []);
                rest.float("alpha").filter(|alpha| *alpha != 1.0).map_or(product, |alpha| self.times(product, alpha))
            }
            ("FusedGemm", ..=3) => {
                let product = self.standard("Gemm", &inputs, rest, &["alpha", "beta", "transA", "transB"]);
                let [alpha, beta, gamma] =
                    ["alpha", "beta", "gamma"].map(|own| rest.float(&format!("activation_{own}")));
                match rest.text("activation").as_deref() {
                    Some("Clip" | "HardSwish") => return None,
                    Some("Selu") => self.add("Selu", &[product], [("alpha", Float(alpha?)), ("gamma", Float(gamma?))]),
                    activation => self.activated(product, activation, [alpha, beta])?,
                }
            }
            ("FusedConv", ..=4) => {
                let filtered = self.standard("Conv", &inputs[..inputs.len().min(3)], rest, &WINDOW);
                let (sum, activation) = (self.plus(filtered, input(3)), rest.text("activation"));
                let constants = match (activation.as_deref(), rest.0.take("activation_params")) {
                    (None | Some("Relu" | "Sigmoid" | "Tanh" | "HardSwish"), _) => [None; 2],
                    (Some("LeakyRelu"), Some(Floats(own))) if own.len() == 1 => [Some(own[0]), None],
                    (Some("Clip" | "HardSigmoid"), Some(Floats(own))) => <[f32; 2]>::try_from(own).ok()?.map(Some),
                    _ => return None,
                };
                self.activated(sum, activation.as_deref(), constants)?
            }
            ("QLinearConv", _) if rest.int("channels_last").unwrap_or(0) == 0 => {
                self.standard("QLinearConv", &inputs, rest, &WINDOW)
            }
            ("GroupNorm", 3) if rest.int("channels_last") == Some(0) => {
                let (x, groups) = (input(0)?, ("num_groups", Int(rest.int("groups")?)));
                let [scale, bias] = [input(1)?, input(2)?].map(|own| self.add("CastLike", &[own, x], []));
                let epsilon = ("epsilon", Float(rest.float("epsilon").unwrap_or(1e-5)));
                let normal = self.add("GroupNormalization", &[x, scale, bias], [groups, epsilon]);
                match rest.int("activation")? {
                    0 => normal,
                    1 => self.add("Swish", &[normal], []),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// A node of ONNX's op, which takes over some attributes.
    fn standard(&mut self, op: &str, inputs: &[Option<Id>], rest: &mut Rest, names: &[&str]) -> Id {
        let taken = |name: &&str| Some(((*name).into(), rest.0.take(name)?));
        let attributes: Vec<(_, Attribute)> = names.iter().filter_map(taken).collect();
        self.add_copy(&Node { attributes, ..Node::new(&self.name, op, Vec::new(), Vec::new()) }, inputs)
    }

    fn plus(&mut self, x: Id, addend: Option<Id>) -> Id {
        addend.map_or(x, |addend| self.add("Add", &[x, addend], []))
    }

    fn times(&mut self, x: Id, factor: f32) -> Id {
        let factor = self.float_like(factor, x);
        self.add("Mul", &[x, factor], [])
    }

    fn activated(&mut self, x: Id, activation: Option<&str>, [alpha, beta]: [Option<f32>; 2]) -> Spelled {
        let Some(op) = activation else { return Some(x) };
        Some(match op {
            "Relu" | "Sigmoid" | "Tanh" | "HardSwish" | "Softplus" | "Softsign" => self.add(op, &[x], []),
            "LeakyRelu" | "Elu" | "Celu" | "ThresholdedRelu" => self.add(op, &[x], [("alpha", Float(alpha?))]),
            "HardSigmoid" => self.add(op, &[x], [("alpha", Float(alpha?)), ("beta", Float(beta?))]),
            "Clip" => {
                let [low, high] = [alpha?, beta?].map(|bound| self.float_like(bound, x));
                self.add(op, &[x, low, high], [])
            }
            "ScaledTanh" | "ParametricSoftplus" => {
                let inner = self.times(x, beta?);
                let bent = self.add(if op == "ScaledTanh" { "Tanh" } else { "Softplus" }, &[inner], []);
                self.times(bent, alpha?)
            }
            _ => return None,
        })
    }
}
