//! Gelu, Swish and HardSwish: a constant, times x, times a gate that depends on x alone.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::terms::is_near;
use crate::graph::Attribute::{Float, Text};
use crate::graph::Node;
use crate::place::Placer;
use crate::place::value::{OnGpu, Value};

impl Placer<'_> {
    pub(super) fn activation(&mut self, y: &OnGpu) -> Option<OnGpu> {
        let mut factors = Vec::new();
        let constant = self.factors(&Value::Tensor(y.clone()), &mut factors, 0);
        let [a, b] = &factors[..] else { return None };
        let (node, x) = [(a, b), (b, a)].into_iter().find_map(|(x, gate)| Some((self.gated(constant, x, gate)?, x)))?;
        let inputs = vec![Some(x.clone())];
        let y = self.call_like(&node, &inputs)?;
        self.remember(y, node, inputs)
    }

    /// `value` as a constant plus a function, and the sign of that function's argument.
    fn shifted_gate(&mut self, value: &Value) -> (Value, f64, f64) {
        // TensorFlow's Gelu has erfc(−u), which is exported as 1 − erf(−u).
        if let Some([[constant, erf], _]) = self.made_by("Sub", value).as_ref().and_then(|made| made.either_way())
            && self.made_by("Erf", erf).is_some()
            && let Some(offset) = self.number(constant, erf)
        {
            return (erf.clone(), offset, -1.0);
        }
        self.offset(value).map_or((value.clone(), 0.0, 1.0), |(gate, offset)| (gate, offset, 1.0))
    }

    /// The op that gives `constant` × `x` × `gate`.
    fn gated(&mut self, constant: f64, x: &Value, gate: &Value) -> Option<Node> {
        let (gate, offset, sign) = self.shifted_gate(gate);
        let (gate, tensor) = (self.sole_maker(&gate)?, x.on_gpu()?);
        let inner = self.polynomial(gate.input(0)?, tensor)?.map(|own| sign * own);
        let is = |want: [f64; 2], polynomial: [f64; 4]| {
            is_near(&[constant, offset], &want, tensor.dtype) && is_near(&inner, &polynomial, tensor.dtype)
        };
        let root = (2.0 / PI).sqrt();
        match &*gate.node.op {
            "Erf" if is([0.5, 1.0], [0.0, FRAC_1_SQRT_2, 0.0, 0.0]) => Some(self.node_of("Gelu", [])),
            "Tanh" if is([0.5, 1.0], [0.0, root, 0.0, 0.044715 * root]) => {
                Some(self.node_of("Gelu", [("approximate", Text("tanh".into()))]))
            }
            "Sigmoid" if is([1.0, 0.0], [0.0, inner[1], 0.0, 0.0]) => {
                Some(self.node_of("Swish", [("alpha", Float(inner[1] as f32))]))
            }
            "HardSigmoid" if is([1.0, 0.0], [0.0, 1.0, 0.0, 0.0]) => {
                let line = [gate.node.float("alpha")?, gate.node.float("beta").unwrap_or(0.5)].map(f64::from);
                is_near(&line, &[1.0 / 6.0, 0.5], tensor.dtype).then(|| self.node_of("HardSwish", []))
            }
            "Clip" if is([1.0 / 6.0, 0.0], [3.0, 1.0, 0.0, 0.0]) => {
                let bounds = [self.number(gate.input(1)?, x)?, self.number(gate.input(2)?, x)?];
                (bounds == [0.0, 6.0]).then(|| self.node_of("HardSwish", []))
            }
            _ => None,
        }
    }
}
