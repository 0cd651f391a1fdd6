//! Moves that undo each other, or that a product can make as it reads.

use super::views::swapping_last;
use super::{Made, dims};
use crate::graph::{Attribute, Node};
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};
use crate::tensor::Elem;

impl Placer<'_> {
    /// Before opset 13, Softmax and its kin flatten their input. That changes nothing if only the last axis is a row.
    pub(super) fn unflattened(&mut self, made: &Made) -> Option<OnGpu> {
        let rows = self.sole_maker(made.input(0).filter(|_| &*made.node.op == "Reshape")?)?;
        let flat = self.made_by("Flatten", rows.input(0)?)?;
        let (x, axis) = (flat.input(0)?, flat.node.int("axis").unwrap_or(1));
        let dims = x.on_gpu()?.shape.list()?.iter().map(Item::of_length).collect::<Option<Vec<_>>>()?;
        let is_by_row =
            matches!(&*rows.node.op, "Softmax" | "LogSoftmax" | "Hardmax") && rows.node.int("axis") == Some(-1);
        let is_restored =
            self.as_host(made.input(1)?, dims.len()).ok()??.items == dims && made.node.int("allowzero") == Some(1);
        if !(is_by_row && is_restored && axis + 1 == dims.len() as i64) {
            return None;
        }
        let inputs = vec![Some(x.clone())];
        let y = self.call_like(&rows.node, &inputs)?;
        self.remember(y, rows.node.clone(), inputs)
    }

    /// A Transpose of a Transpose is one, or none.
    pub(super) fn joined_transposes(&mut self, made: &Made) -> Option<OnGpu> {
        let (inner, order) = (made.input(0)?, order_of(made)?);
        self.made_by("Transpose", inner)?;
        self.transposed(inner, &order)?.on_gpu().cloned()
    }

    /// A Transpose that moves only axes of length 1 is a view. Later rules still take it as a Transpose.
    pub(super) fn needless_transpose(&mut self, made: &Made) -> Option<OnGpu> {
        let (x, order) = (made.input(0)?, order_of(made)?);
        let lengths = dims(x)?.iter().map(Item::of_length).collect::<Option<Vec<_>>>()?;
        if !order.iter().filter(|axis| lengths[**axis as usize] != Item::Int(1)).is_sorted() {
            return None;
        }
        let (node, inputs) = self.reshaping(x.clone(), order.iter().map(|axis| lengths[*axis as usize]).collect());
        let y = self.call_like(&node, &inputs)?;
        self.remember(y, made.node.clone(), made.inputs.clone())
    }

    /// The node and the inputs that give `x` these lengths.
    pub(super) fn reshaping(&self, x: Value, lengths: Vec<Item>) -> (Node, Vec<Option<Value>>) {
        let shape = Value::host(Elem::I64, vec![lengths.len()], lengths);
        (self.node_of("Reshape", [("allowzero", Attribute::Int(1))]), vec![Some(x), Some(shape)])
    }

    /// A product by one matrix is a Gemm, which can read either side with its last two axes swapped.
    pub(super) fn transposing_product(&mut self, made: &Made) -> Option<OnGpu> {
        let mut node = match &*made.node.op {
            "Gemm" => made.node.clone(),
            "MatMul" if dims(made.input(1)?)?.len() == 2 => self.node_of("Gemm", []),
            _ => return None,
        };
        let (mut inputs, mut is_better) = (made.inputs.clone(), false);
        for (input, flag) in inputs.iter_mut().zip(["transA", "transB"]) {
            let Some(transpose) = self.sole_maker(input.as_ref()?) else { continue };
            if order_of(&transpose).is_some_and(|order| order == swapping_last(order.len())) {
                node.set(flag, Attribute::Int((node.int(flag).unwrap_or(0) == 0).into()));
                (*input, is_better) = (transpose.input(0).cloned(), true);
            }
        }
        is_better.then(|| self.call_like(&node, &inputs))?
    }

    /// What `value` is a Transpose of, and the order of axes that makes `value` with its own in `order` from that.
    pub(super) fn untransposed(&self, value: &Value, order: &[i64]) -> (Value, Vec<i64>) {
        let inner = self.maker(value).and_then(|made| Some((made.input(0)?.clone(), order_of(&made)?)));
        inner.map_or((value.clone(), order.to_vec()), |(x, first)| {
            (x, order.iter().map(|axis| first[*axis as usize]).collect())
        })
    }

    /// `value`, with its axes in `order`.
    pub(super) fn transposed(&mut self, value: &Value, order: &[i64]) -> Option<Value> {
        let (x, order) = self.untransposed(value, order);
        if order.is_sorted() && x.on_gpu().is_some() {
            return Some(x);
        }
        let (node, inputs) = (self.node_of("Transpose", [("perm", Attribute::Ints(order))]), vec![Some(x)]);
        let made = Made { node, inputs };
        let y = self.needless_transpose(&made).or_else(|| self.call_like(&made.node, &made.inputs))?;
        self.remember(y, made.node, made.inputs).map(Value::Tensor)
    }
}

/// A Transpose's order of axes, if its input's rank is known.
pub(super) fn order_of(made: &Made) -> Option<Vec<i64>> {
    let rank = made.input(0)?.on_gpu().filter(|_| &*made.node.op == "Transpose")?.shape.list()?.len() as i64;
    let order = match made.node.attribute("perm") {
        Some(Attribute::Ints(order)) => order.to_vec(),
        _ => (0..rank).rev().collect(),
    };
    (order.len() as i64 == rank && (0..rank).all(|axis| order.contains(&axis))).then_some(order)
}
