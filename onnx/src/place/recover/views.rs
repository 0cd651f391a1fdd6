//! Reshapes that merge or split the leading axes, which an exporter puts around a product of a fixed rank.

use opkiln_codegen::catalog::Partial;
use opkiln_core::DType;

use super::layouts::order_of;
use super::{Made, dims};
use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};

/// How many views are looked through.
const MAX_DEPTH: usize = 6;

/// The order of axes that swaps the last two.
pub(super) fn swapping_last(rank: usize) -> Vec<i64> {
    let rank = rank as i64;
    (0..rank - 2).chain([rank - 1, rank - 2]).collect()
}

impl Placer<'_> {
    /// The tensor that a move leaves as it is, or that a second Reshape restores, or a Cast back from f32.
    pub(super) fn unmoved(&mut self, made: &Made, y: &OnGpu) -> Option<OnGpu> {
        let (x, lengths) = (made.input(0)?, y.shape.list()?);
        if &*made.node.op == "Cast" {
            let narrow = self.maker(x).filter(|own| &*own.node.op == "Cast")?.input(0)?.on_gpu()?.clone();
            return ([narrow.dtype, x.on_gpu()?.dtype, y.dtype] == [DType::F16, DType::F32, DType::F16])
                .then_some(narrow);
        }
        let is_whole = match &*made.node.op {
            "Reshape" | "Expand" | "Tile" => true,
            "Slice" => made
                .input(4)
                .is_none_or(|steps| self.known_ints(steps).is_some_and(|own| own.iter().all(|step| *step > 0))),
            "Pad" => self.known_ints(made.input(1)?)?.iter().all(|pad| *pad == 0),
            _ => false,
        };
        let earlier = self.made_by("Reshape", x).filter(|_| &*made.node.op == "Reshape");
        let mut candidates = [Some(x), earlier.as_ref().and_then(|own| own.input(0))].into_iter().flatten();
        candidates.find(|own| is_whole && dims(own).as_deref() == Some(lengths))?.on_gpu().cloned()
    }

    /// A Reshape that splits a Gemm's rows comes before it, so that the ops after it can be its epilogue.
    pub(super) fn product_of_rows(&mut self, made: &Made, y: &OnGpu) -> Option<OnGpu> {
        let flat = made.input(0).filter(|_| &*made.node.op == "Reshape")?;
        let gemm = self.made_by("Gemm", flat).filter(|own| own.node.int("transA").unwrap_or(0) == 0)?;
        let (rows, (width, leading)) = (gemm.input(0)?, y.shape.list()?.split_last()?);
        let [count, depth] = <[_; 2]>::try_from(dims(rows)?).ok()?;
        let is_by_column = gemm.input(2).is_none_or(|bias| dims(bias).is_some_and(|own| own.len() <= 1));
        // One vector has rules of its own.
        let is_split = leading.len() > 1 && count != Partial::Int(1) && self.holds_as_many(leading, &[count]);
        if !(is_split && is_by_column && dims(flat)?.last() == Some(width)) {
            return None;
        }
        let mut inputs = gemm.inputs.clone();
        inputs[0] = Some(self.viewed_as(rows, [leading, &[depth]].concat())?);
        let product = self.call_like(&gemm.node, &inputs)?;
        self.remember(product, gemm.node.clone(), inputs)
    }

    /// Whether two lists of lengths are certain to have the same product.
    pub(super) fn holds_as_many(&mut self, a: &[Partial], b: &[Partial]) -> bool {
        let mut count =
            |own: &[Partial]| self.product_of_lengths(&own.iter().map(Item::of_length).collect::<Option<Vec<_>>>()?);
        a == b || count(a).is_some_and(|own| Some(own) == count(b))
    }

    /// What `value` is a view of, if that has the same last two axes.
    pub(super) fn same_matrices(&self, value: &Value, made: &Made) -> Option<Value> {
        let x = made.input(0).filter(|_| &*made.node.op == "Reshape")?;
        (dims(x)?.last_chunk::<2>()? == dims(value)?.last_chunk::<2>()?).then(|| x.clone())
    }

    /// `value`, behind all such views that nothing else takes.
    pub(super) fn matrices(&self, value: &Value) -> Value {
        let before = |own: &Value| self.same_matrices(own, &*self.sole_maker(own)?);
        std::iter::successors(Some(value.clone()), before).take(MAX_DEPTH).last().unwrap_or_else(|| value.clone())
    }

    /// The matrices of `value` under the axes `leading`, which hold as many. It is from as far back as they lie so.
    pub(super) fn under(&mut self, leading: &[Partial], value: &Value) -> Option<Value> {
        self.found_under(leading, value, MAX_DEPTH).or_else(|| self.viewed_under(leading, value))
    }

    /// The same by a Reshape.
    pub(super) fn viewed_under(&mut self, leading: &[Partial], value: &Value) -> Option<Value> {
        self.viewed_as(value, [leading, dims(value)?.last_chunk::<2>()?].concat())
    }

    /// `value` with other lengths, by a Reshape that later rules can undo.
    pub(super) fn viewed_as(&mut self, value: &Value, lengths: Vec<Partial>) -> Option<Value> {
        if dims(value)? == lengths {
            return Some(value.clone());
        }
        let (node, inputs) = self.reshaping(value.clone(), lengths.iter().map(Item::of_length).collect::<Option<_>>()?);
        let y = OnGpu { shape: Partial::List(lengths), ..self.call_like(&node, &inputs)? };
        self.remember(y, node, inputs).map(Value::Tensor)
    }

    fn found_under(&mut self, leading: &[Partial], value: &Value, depth: usize) -> Option<Value> {
        let (lengths, made) = (dims(value)?, self.maker(value).filter(|_| depth > 0));
        let earlier = made.as_ref().and_then(|made| self.same_matrices(value, made));
        if let Some(found) = earlier.and_then(|own| self.found_under(leading, &own, depth - 1)) {
            return Some(found);
        }
        if lengths.split_last_chunk::<2>()?.0 == leading {
            return Some(value.clone());
        }
        let swap = made.filter(|made| order_of(made) == Some(swapping_last(lengths.len())))?;
        let found = self.found_under(leading, swap.input(0)?, depth - 1)?;
        self.transposed(&found, &swapping_last(leading.len() + 2))
    }
}
