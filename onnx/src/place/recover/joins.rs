//! Products of one input as one product, of their weights side by side.
//!
//! That saves dispatches only where what takes the results can read each in place, so it is for such a rule to ask.

use opkiln_codegen::catalog::Partial;

use super::{Made, dims, is_same};
use crate::graph::{Attribute, Node};
use crate::place::Placer;
use crate::place::value::{Item, Value};

/// How many ops are followed back.
const MAX_DEPTH: usize = 8;

impl Placer<'_> {
    /// `parts`, joined along their last axis, if it can be computed in their place with no copy.
    pub(super) fn joined(&mut self, parts: &[&Value]) -> Option<Value> {
        let shapes = parts.iter().map(|part| dims(part)).collect::<Option<Vec<_>>>()?;
        let (_, leading) = shapes.first()?.split_last()?;
        let width = |shape: &Vec<Partial>| if let [last] = shape.strip_prefix(leading)? { last.int() } else { None };
        let widths = shapes.iter().map(width).collect::<Option<Vec<_>>>()?;
        let outer = self.node.clone();
        let whole = self.side_by_side(&parts.iter().copied().cloned().collect::<Vec<_>>(), &widths, MAX_DEPTH);
        self.node = outer;
        whole.filter(|whole| dims(whole).and_then(|own| width(&own)) == Some(widths.iter().sum()))
    }

    /// What broadcasts as `parts` would if each were widened to its width, and they were then joined.
    fn side_by_side(&mut self, parts: &[Value], widths: &[i64], depth: usize) -> Option<Value> {
        if parts.iter().all(|part| self.is_fixed(part)) {
            return self.joined_rows(parts, widths);
        }
        if parts.iter().all(|part| is_same(part, &parts[0])) {
            return dims(&parts[0])?.last().is_none_or(|last| *last == Partial::Int(1)).then(|| parts[0].clone());
        }
        // A part that something else takes would be computed twice.
        let makers = parts.iter().map(|part| self.sole_maker(part)).collect::<Option<Vec<_>>>()?;
        let (makers, depth) = (makers.iter().map(|made| &**made).collect::<Vec<_>>(), depth.checked_sub(1)?);
        let (node, inputs) = match makers.iter().find(|made| self.with_constant(made).is_some()) {
            Some(made) => (&made.node, self.joined_with_constants(&made.node, parts, &makers, widths, depth)?),
            None => (&makers[0].node, self.joined_inputs(&makers, widths, depth)?),
        };
        self.node = node.name.clone();
        let whole = self.call_like(node, &inputs)?;
        let replaced = parts.iter().zip(&makers).filter(|(_, made)| made.node.op == node.op);
        self.history.as_mut()?.replaced.extend(replaced.filter_map(|(part, _)| Some((part.on_gpu()?.var, whole.var))));
        Some(Value::Tensor(whole))
    }

    /// The other operand, and the constant, of an Add or a Mul that has one.
    fn with_constant<'a>(&self, made: &'a Made) -> Option<[&'a Value; 2]> {
        let orders = made.either_way().filter(|_| matches!(&*made.node.op, "Add" | "Mul"))?;
        orders.into_iter().find(|[_, constant]| self.is_fixed(constant))
    }

    /// The operands of `node`, a bias or a scale that some parts have. The others get one that changes nothing.
    fn joined_with_constants(
        &mut self,
        node: &Node,
        parts: &[Value],
        makers: &[&Made],
        widths: &[i64],
        depth: usize,
    ) -> Option<Vec<Option<Value>>> {
        let elem = parts[0].elem().ok().filter(|elem| elem.is_float())?;
        let neutral = Value::number(elem, Item::Float(if &*node.op == "Add" { -0.0 } else { 1.0 }));
        let operands = |(part, made): (&Value, &&Made)| {
            let own = self.with_constant(made).filter(|_| made.node.op == node.op);
            own.unwrap_or([part, &neutral]).map(Value::clone).into()
        };
        let (others, constants): (Vec<_>, Vec<_>) = parts.iter().zip(makers).map(operands).unzip();
        Some(vec![Some(self.side_by_side(&others, widths, depth)?), Some(self.joined_rows(&constants, widths)?)])
    }

    /// The inputs of the one op that made every part.
    fn joined_inputs(&mut self, makers: &[&Made], widths: &[i64], depth: usize) -> Option<Vec<Option<Value>>> {
        let first = makers[0];
        if makers.iter().any(|made| made.node.op != first.node.op || made.node.int("to") != first.node.int("to")) {
            return None;
        }
        let input = |position: usize| {
            let given: Vec<_> = makers.iter().filter_map(|made| made.input(position).cloned()).collect();
            Some(match (&*first.node.op, position) {
                _ if given.is_empty() => None,
                _ if given.len() < makers.len() => return None,
                ("MatMul" | "MatMulInteger", 0 | 2) => {
                    Some(given.iter().all(|own| is_same(own, &given[0])).then(|| given[0].clone())?)
                }
                ("MatMul" | "MatMulInteger", 1) => Some(self.joined_matrices(&given, widths)?),
                ("MatMulInteger", _) => Some(self.joined_rows(&given, widths)?),
                ("Add" | "Cast" | "Mul", _) => Some(self.side_by_side(&given, widths, depth)?),
                _ => return None,
            })
        };
        (0..makers.iter().map(|made| made.inputs.len()).max()?).map(input).collect()
    }

    fn joined_matrices(&mut self, matrices: &[Value], widths: &[i64]) -> Option<Value> {
        let fits = |(matrix, width): (&Value, &i64)| {
            self.is_fixed(matrix) && matches!(matrix.known_shape().as_deref(), Some([_, own]) if *own as i64 == *width)
        };
        matrices.iter().zip(widths).all(fits).then(|| self.concatenated(matrices.iter().cloned()))?
    }

    /// Constants with one value, or one for each column, as one list.
    fn joined_rows(&mut self, rows: &[Value], widths: &[i64]) -> Option<Value> {
        let listed = |(row, width): (&Value, &i64)| {
            let shape = row.known_shape().filter(|_| self.is_fixed(row))?;
            match shape.split_last().unwrap_or((&1, &[])) {
                (_, leading) if leading.iter().any(|length| *length != 1) => None,
                (last, []) if *last as i64 == *width && shape.len() == 1 => Some(row.clone()),
                (last, _) if *last as i64 == *width => self.compute("Reshape", [row, &Self::ints([-1])]),
                (1, _) => {
                    let one = self.compute("Reshape", [row, &Self::ints([1])])?;
                    self.compute("Expand", [&one, &Self::ints([*width])])
                }
                _ => None,
            }
        };
        let lists = rows.iter().zip(widths).map(listed).collect::<Option<Vec<_>>>()?;
        self.concatenated(lists)
    }

    fn concatenated(&mut self, parts: impl IntoIterator<Item = Value>) -> Option<Value> {
        let inputs: Vec<_> = parts.into_iter().map(Some).collect();
        self.call_like(&self.node_of("Concat", [("axis", Attribute::Int(-1))]), &inputs).map(Value::Tensor)
    }
}
