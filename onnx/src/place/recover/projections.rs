//! A product by fixed weights, after an RMS norm or not, as the kernels for a few rows take it.

use std::rc::Rc;

use opkiln_core::DType;

use super::{Made, dims, is_same};
use crate::graph::Attribute::{Float, Int};
use crate::graph::Node;
use crate::place::Placer;
use crate::place::value::Value;

/// The kernels read the weights again for each row. That pays while they read at most so many in all.
const MAX_READ: usize = 1 << 23;
const MAX_ROWS: usize = 8;

pub(super) struct Projection {
    /// What is multiplied.
    pub input: Value,
    /// The RMS norm that made that, if the kernels can do it.
    norm: Option<Rc<Made>>,
    /// A MatMulNBits, or a Gemm with `transB`.
    node: Node,
    pub depth: usize,
    pub columns: usize,
    /// A matrix with a row for each column; or codes, scales and zero points. Then the bias.
    pub weights: [Option<Value>; 5],
}

impl Projection {
    /// The input of the norm, or else of the product.
    pub fn x(&self) -> &Value {
        self.norm.as_ref().and_then(|norm| norm.input(0)).unwrap_or(&self.input)
    }

    /// The first inputs of the ops that extend decode/project.json.
    pub fn inputs(&self) -> Vec<Option<Value>> {
        let scale = self.norm.as_ref().and_then(|norm| norm.input(1));
        [Some(self.x().clone()), scale.cloned()].into_iter().chain(self.weights.clone()).collect()
    }

    /// Gives such an op's node the attributes of the norm and the weights.
    pub fn describe(&self, node: Node) -> Node {
        let epsilon = self.norm.as_ref().and_then(|norm| norm.node.float("epsilon")).unwrap_or(1e-5);
        node.with("depth", Int(self.depth as i64))
            .with("epsilon", Float(epsilon))
            .with("bits", Int(self.node.int("bits").unwrap_or(4)))
    }

    /// Whether it has zero points or a bias.
    pub fn is_full(&self) -> bool {
        self.weights[3..].iter().any(Option::is_some)
    }

    pub fn most_rows(&self) -> usize {
        (MAX_READ / (self.depth * self.columns)).clamp(1, MAX_ROWS)
    }

    /// Whether the two have one input, and weights of one kind.
    pub fn is_like(&self, other: &Self) -> bool {
        let kind = |own: &Self| {
            (own.weights.each_ref().map(Option::is_some), own.node.int("bits").unwrap_or(4), own.node.int("block_size"))
        };
        is_same(&self.input, &other.input) && self.depth == other.depth && kind(self) == kind(other)
    }
}

impl Placer<'_> {
    /// How `value` was made, if that was by such a product.
    pub(super) fn projection(&mut self, value: &Value) -> Option<Projection> {
        let made = self
            .maker(value)
            .filter(|_| matches!(value.on_gpu().map(|own| own.dtype), Some(DType::F32 | DType::F16)))?;
        if &*made.node.op != "Add" {
            return self.bare_projection(&made);
        }
        let [product, bias] = made.either_way()?.into_iter().find(|[_, bias]| self.is_fixed(bias))?;
        let mut own = self.bare_projection(&*self.sole_maker(product)?)?;
        (bias.known_shape()? == [own.columns] && own.weights[4].replace(bias.clone()).is_none()).then_some(own)
    }

    fn bare_projection(&mut self, made: &Made) -> Option<Projection> {
        let (input, shape) = (made.input(0)?.clone(), made.input(1)?.known_shape()?);
        if !made.inputs[1..].iter().flatten().all(|own| self.is_fixed(own)) || dims(&input)?.len() < 2 {
            return None;
        }
        let given = |position: usize| made.input(position).cloned();
        let (node, depth, columns, weights) = match (&*made.node.op, &shape[..]) {
            ("MatMulNBits", &[columns, _, bytes]) => {
                let (depth, bits) = (usize::try_from(made.node.int("K")?).ok()?, made.node.int("bits").unwrap_or(4));
                let has_floats = made.input(3).is_some_and(|own| own.elem().is_ok_and(|elem| elem.is_float()));
                let fits = matches!(bits, 4 | 8) && bytes % 16 == 0 && depth.is_multiple_of(128 / bits as usize);
                (fits && !has_floats && made.input(4).is_none()).then_some(())?;
                (made.node.clone(), depth, columns, [None, given(1), given(2), given(3), given(5)])
            }
            ("MatMul", &[depth, columns]) if self.decodes && depth % 8 == 0 => {
                let node = Node { name: made.node.name.clone(), ..self.node_of("Gemm", [("transB", Int(1))]) };
                (node, depth, columns, [Some(self.compute("Transpose", [made.input(1)?])?), None, None, None, None])
            }
            _ => return None,
        };
        let norm = self.maker(&input).filter(|norm| is_over_rows(norm, depth));
        (depth.min(columns) > 0).then_some(Projection { input, norm, node, depth, columns, weights })
    }

    /// Several products of one input as one, with their columns side by side.
    pub(super) fn joined_projection(&mut self, mut parts: Vec<Projection>) -> Option<Projection> {
        if parts.iter().any(|part| !part.is_like(&parts[0])) {
            return None;
        }
        let mut weights = parts[0].weights.clone();
        for (i, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| weight.is_some() && parts.len() > 1) {
            // Scales and zero points may have either of two shapes.
            let flat = |own: &mut Self, part: &Value| {
                if i < 2 { Some(part.clone()) } else { own.compute("Reshape", [part, &Self::ints([-1])]) }
            };
            let all: Vec<_> =
                parts.iter().map(|part| flat(self, part.weights[i].as_ref()?).map(Some)).collect::<Option<_>>()?;
            *weight = Some(Value::Tensor(self.call_like(&self.node_of("Concat", [("axis", Int(0))]), &all)?));
        }
        let (columns, mut first) = (parts.iter().map(|part| part.columns).sum(), parts.swap_remove(0));
        if first.node.attribute("N").is_some() {
            first.node.set("N", Int(columns as i64));
        }
        Some(Projection { columns, weights, ..first })
    }

    /// What the product takes, by a call of the norm itself.
    pub(super) fn normed(&mut self, projection: &Projection) -> Option<Value> {
        let Some(norm) = &projection.norm else { return Some(projection.input.clone()) };
        self.call_again(&norm.node, &norm.inputs)
    }

    /// The product, by the op that serves any number of rows.
    pub(super) fn projected(&mut self, projection: &Projection, input: &Value) -> Option<Value> {
        let (input, [matrix, codes, scales, zero_points, bias]) = (Some(input.clone()), projection.weights.clone());
        let inputs = if matrix.is_some() {
            vec![input, matrix, bias]
        } else {
            vec![input, codes, scales, zero_points, None, bias]
        };
        self.call_again(&projection.node, &inputs)
    }

    /// A call that is named after its own node.
    pub(super) fn call_again(&mut self, node: &Node, inputs: &[Option<Value>]) -> Option<Value> {
        let outer = std::mem::replace(&mut self.node, node.name.clone());
        let y = self.call_like(node, inputs);
        self.node = outer;
        y.map(Value::Tensor)
    }
}

/// Whether it is an RMS norm of rows of this length, with a scale of their dtype for each element.
fn is_over_rows(norm: &Made, depth: usize) -> bool {
    let (Some(x), Some(scale)) = (norm.input(0), norm.input(1)) else { return false };
    let last = dims(x).map_or(-1, |dims| dims.len() as i64 - 1);
    matches!(&*norm.node.op, "RMSNormalization" | "SimplifiedLayerNormalization")
        && [-1, last].contains(&norm.node.int("axis").unwrap_or(-1))
        && scale.known_shape().is_some_and(|shape| shape == [depth])
        && x.elem().ok() == scale.elem().ok()
}
