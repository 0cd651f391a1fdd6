//! What is certain of a result's open lengths, beyond what its op's own shapes say.
//!
//! A rewrite can only see that two lengths are equal if they are one variable. Exporters take a length through a Range,
//! a Slice of a table or a Reshape that merges axes, so each of those gives back the variables that went into it.

use opkiln_codegen::catalog::Partial;

use super::arithmetic::ELEMENTWISE;
use super::convert::MAX_RANK;
use super::value::{Item, Value};
use super::{Placed, Placer};
use crate::graph::Node;
use crate::program::{Effect, Step};
use crate::tensor::Elem;

fn partial(item: &Item) -> Partial {
    if let Item::Var(var) = item { Partial::Open(var.0) } else { item.int().map_or(Partial::Unknown, Partial::Int) }
}

impl Placer<'_> {
    /// Gives the first result of one of ONNX's ops the variables that its lengths are certain to equal.
    pub(super) fn settle_lengths(&mut self, node: &Node, inputs: &[Option<Value>], values: &mut [Value]) -> Placed<()> {
        let Some(Value::Tensor(y)) = values.first_mut() else { return Ok(()) };
        let Some(dims) = y.shape.list().filter(|dims| dims.iter().any(|own| own.int().is_none())) else {
            return Ok(());
        };
        let (mut dims, mut shapes, mut lists) = (dims.to_vec(), Vec::new(), Vec::new());
        for input in inputs.iter().flatten() {
            let Some(lengths) = self.lengths_of(input)? else { return Ok(()) };
            shapes.push(lengths);
        }
        for input in inputs {
            let ints = input.as_ref().filter(|own| matches!(own.elem(), Ok(Elem::I64)));
            lists.push(ints.map(|own| self.as_host(own, MAX_RANK)).transpose()?.flatten());
        }
        let list = |position: usize| Some(&lists.get(position)?.as_ref()?.items[..]);
        match (&*node.op, inputs, list(1)) {
            ("Reshape", [Some(x), _], Some(asked)) => {
                let Some(lengths) = self.regrouped(node, &shapes[0], asked, &dims) else { return Ok(()) };
                dims = lengths.iter().map(partial).collect();
                let mut call = self.standard_call("Reshape", &[("allowzero", 1)])?;
                self.add_input(&mut call, 0, x)?;
                self.add_input(&mut call, 1, &Value::host(Elem::I64, vec![lengths.len()], lengths))?;
                *y = self.finish(call, &[true])?[0].on_gpu().unwrap_or(y).clone();
            }
            ("Expand", _, Some(asked)) => self.settle_broadcast(&mut dims, &[shapes.swap_remove(0), asked.to_vec()], 0),
            ("MatMul", ..) if shapes.iter().all(|own| own.len() >= 2) => self.settle_broadcast(&mut dims, &shapes, 2),
            (op, ..) if ELEMENTWISE.contains(&op) => self.settle_broadcast(&mut dims, &shapes, 0),
            _ => _ = self.settle_axes(node, &shapes, [0, 1, 2, 3, 4].map(list), &mut dims),
        }
        y.shape = Partial::List(dims);
        Ok(())
    }

    /// For all axes but the `last` few.
    fn settle_broadcast(&mut self, dims: &mut [Partial], shapes: &[Vec<Item>], last: usize) {
        for (back, length) in dims.iter_mut().rev().enumerate().skip(last) {
            let operands: Vec<_> = shapes.iter().filter_map(|own| own.iter().rev().nth(back)).map(partial).collect();
            *length = self.lengths.broadcast(length, &operands);
        }
    }

    /// For the ops that make or change an axis. `lists` has those of the first inputs that are short lists on the host.
    fn settle_axes(
        &mut self,
        node: &Node,
        shapes: &[Vec<Item>],
        lists: [Option<&[Item]>; 5],
        dims: &mut [Partial],
    ) -> Option<()> {
        let (first, rank) = (shapes.first()?, dims.len() as i64);
        let wrapped = |axis: i64| axis.rem_euclid(rank) as usize;
        match (&*node.op, lists) {
            ("Range", [Some([start]), Some([limit]), Some([Item::Int(1)]), ..]) => {
                dims[0] = partial(&self.lengths.distance(*start, *limit)?);
            }
            ("Flatten", _) => {
                let (rows, columns) = first.split_at_checked(node.int("axis").unwrap_or(1).try_into().ok()?)?;
                dims[0] = partial(&self.product_of_lengths(rows)?);
                dims[1] = partial(&self.product_of_lengths(columns)?);
            }
            ("Tile", [_, Some(repeats), ..]) => {
                for (dim, (length, times)) in dims.iter_mut().zip(first.iter().zip(repeats)) {
                    *dim = partial(&self.product_of_lengths(&[*length, *times])?);
                }
            }
            ("Concat", _) => {
                let (axis, [a, b]) = (wrapped(node.int("axis")?), shapes) else { return None };
                dims[axis] = partial(&self.sum_of_lengths([*a.get(axis)?, *b.get(axis)?])?);
            }
            ("Slice", [_, Some([Item::Int(0)]), Some([Item::Var(end)]), Some([Item::Int(axis)]), steps]) => {
                let (axis, is_plain) = (wrapped(*axis), shapes.len() == 4 || steps == Some(&[Item::Int(1)]));
                if let (Item::Int(1..), Partial::Open(rows), true) = (first.get(axis)?, &dims[axis], is_plain) {
                    self.lengths.cut(*rows, *end);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// The lengths that a Reshape gives, if it only regroups its input's, and its op hasn't `inferred` them already.
    ///
    /// Without `allowzero`, a length that turns out to be 0 stands for the input's on that axis. No exporter means that,
    /// and it would hide every attention that TorchScript wrote. So a model with attention refuses such a run.
    fn regrouped(&mut self, node: &Node, old: &[Item], asked: &[Item], inferred: &[Partial]) -> Option<Vec<Item>> {
        let (copies, mut lengths) = (node.int("allowzero").unwrap_or(0) == 0, asked.to_vec());
        for (axis, length) in lengths.iter_mut().enumerate().filter(|(_, own)| copies && **own == Item::Int(0)) {
            *length = *old.get(axis)?;
        }
        let (rest, mut others) = (lengths.iter().position(|own| *own == Item::Int(-1)), lengths.clone());
        rest.into_iter().for_each(|axis| _ = others.remove(axis));
        match (rest, self.quotient_of_lengths(old, &others)?) {
            (Some(axis), left) => lengths[axis] = left,
            (None, Item::Int(1)) => {}
            _ => return None,
        }
        let is_doubtful = |(own, other): &(&Item, &Item)| copies && !self.lengths.vanishes_with(**other, **own);
        let doubtful: Vec<_> = asked.iter().zip(old).filter(is_doubtful).collect();
        let is_certain = doubtful.is_empty() || (self.has_attention && asked.len() > 2);
        if !is_certain || lengths.iter().map(partial).eq(inferred.iter().cloned()) {
            return None;
        }
        for (own, other) in doubtful {
            self.step(Step::Helper("literal", Vec::new(), vec![(*own).into(), (*other).into()], Effect::Stays), &[]);
        }
        Some(lengths)
    }
}
