//! Plans an Einsum as calls of other ops, so that its products are MatMul's.

use opkiln_codegen::catalog::Refusal;
use opkiln_core::DType;
use opkiln_core::builtins::einsum::einsum_labels;
use opkiln_core::eval::Shapes;

use super::value::{Item, Value};
use super::{Placed, Placer, invalid, unsupported};
use crate::graph::{Attribute, Id, Node};
use crate::tensor::Elem;

const MAX_RANK: usize = 8;
/// How many operands are compared in the choice of the next two.
const COMPARED: usize = 8;
/// What that choice takes an open length to be.
const USUAL_LENGTH: f64 = 64.0;

#[derive(Clone)]
struct Operand {
    value: Value,
    labels: Vec<i64>,
    lengths: Vec<Item>,
}

impl Operand {
    fn has(&self, label: &i64) -> bool {
        self.labels.contains(label)
    }

    fn labels_where(&self, test: impl Fn(&i64) -> bool) -> Vec<i64> {
        self.labels.iter().copied().filter(test).collect()
    }

    fn axis(&self, label: &i64) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    /// One for a label that it lacks.
    fn lengths_at(&self, labels: &[i64]) -> Vec<Item> {
        labels.iter().map(|label| self.axis(label).map_or(Item::Int(1), |axis| self.lengths[axis])).collect()
    }

    fn is_ordered_as(&self, labels: &[i64]) -> bool {
        labels.iter().filter_map(|label| self.axis(label)).is_sorted()
    }
}

/// The labels of a product's batch, rows, sums and columns.
fn roles(a: &Operand, b: &Operand, kept: &[i64]) -> [Vec<i64>; 4] {
    [
        a.labels_where(|label| b.has(label) && kept.contains(label)),
        a.labels_where(|label| !b.has(label)),
        a.labels_where(|label| !kept.contains(label)),
        b.labels_where(|label| !a.has(label)),
    ]
}

/// How many Transposes the product takes, with `a` on the left.
fn transposes(a: &Operand, b: &Operand, kept: &[i64], output: &[i64]) -> usize {
    let [batch, rows, sums, columns] = &roles(a, b, kept).map(Vec::into_boxed_slice);
    let places = [batch, rows, columns].into_iter().flatten().filter_map(|own| output.iter().position(|at| at == own));
    let in_order = [
        a.is_ordered_as(&[&**batch, rows, sums].concat()),
        b.is_ordered_as(&[&**batch, sums, columns].concat()),
        places.is_sorted(),
    ];
    in_order.iter().filter(|is_in_order| !**is_in_order).count()
}

/// The two operands whose product is smallest, and the labels that it keeps for the others and the output.
fn next_pair(operands: &[Operand], output: &[i64]) -> Option<([usize; 2], Vec<i64>)> {
    let pair = |[i, j]: [usize; 2]| {
        let (a, b) = (&operands[i], &operands[j]);
        let is_kept = |label: &i64| {
            output.contains(label) || operands.iter().enumerate().any(|(k, own)| k != i && k != j && own.has(label))
        };
        let own = [a.labels_where(is_kept), b.labels_where(|label| is_kept(label) && !a.has(label))];
        let lengths = [a.lengths_at(&own[0]), b.lengths_at(&own[1])].concat();
        let size: f64 = lengths.iter().map(|length| length.int().map_or(USUAL_LENGTH, |known| known as f64)).product();
        (size, [i, j], own.concat())
    };
    let pairs = (0..operands.len().min(COMPARED)).flat_map(|j| (0..j).map(move |i| [i, j]));
    pairs.map(pair).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pair, kept)| (pair, kept))
}

fn list<T: Into<Item>>(items: impl IntoIterator<Item = T>) -> Value {
    let items: Vec<_> = items.into_iter().map(Into::into).collect();
    Value::host(Elem::I64, vec![items.len()], items)
}

struct Planner<'a, 'b> {
    placer: &'a mut Placer<'b>,
    node: &'a Node,
}

impl Placer<'_> {
    /// `None` leaves the node to the op of its name: a rank is unknown, or a product would have too many axes.
    pub(super) fn einsum(&mut self, node: &Node) -> Placed<Option<Value>> {
        let ([_], Some(equation)) = (&node.attributes[..], node.text("equation")) else { return Ok(None) };
        let mut operands = Vec::new();
        for position in 0..node.inputs.len() {
            let value = self.input(node, position)?;
            let Some(lengths) = self.lengths_of(&value)?.filter(|own| own.len() <= MAX_RANK) else { return Ok(None) };
            operands.push(Operand { value, labels: Vec::new(), lengths });
        }
        if operands.len() > 64 {
            return unsupported("an Einsum of more than 64 inputs");
        }
        let equation: Vec<_> = equation.bytes().map(i64::from).collect();
        let shapes: Vec<_> = operands.iter().map(|operand| &[1; MAX_RANK][..operand.lengths.len()]).collect();
        let labels = |operand: usize| {
            let labels = einsum_labels(&equation, Shapes::Lists(&shapes), operand as i64);
            labels.map(|labels| labels.to_vec()).map_err(|fault| Refusal::Invalid(fault.to_string()))
        };
        let output = labels(operands.len())?;
        for (i, operand) in operands.iter_mut().enumerate() {
            operand.labels = labels(i)?;
        }
        Planner { placer: self, node }.plan(operands, &output)
    }
}

impl Planner<'_, '_> {
    fn plan(&mut self, given: Vec<Operand>, output: &[i64]) -> Placed<Option<Value>> {
        let (elem, mut operands) = (given[0].value.elem()?, Vec::new());
        // MatMul and ReduceSum lack these. The cast back wraps, as each step would have.
        let is_narrow = matches!(elem, Elem::Of(DType::I8 | DType::U8 | DType::I16 | DType::U16));
        for mut operand in given {
            if is_narrow && operand.value.elem()? == elem {
                operand.value =
                    self.call("Cast", &[&operand.value], [("to", Attribute::Int(DType::I32.onnx_code()))])?;
            }
            let operand = self.diagonals(operand)?;
            // An axis of length one broadcasts, so it is as if it weren't there.
            let labels = operand.labels_where(|label| operand.lengths_at(&[*label]) != [Item::Int(1)]);
            let lengths = operand.lengths_at(&labels);
            operands.push(Operand { value: self.arranged(&operand, &labels, &lengths)?, labels, lengths });
        }
        while let Some(([i, j], kept)) = next_pair(&operands, output) {
            let (b, a) = (operands.remove(j), operands.remove(i));
            let Some(product) = self.product(a, b, &kept, output)? else { return Ok(None) };
            operands.insert(0, product);
        }
        let last = self.summed(operands.remove(0), |label| output.contains(label))?;
        let value = self.arranged(&last, output, &last.lengths_at(output))?;
        Ok(Some(if is_narrow { self.call("Cast", &[&value], [("to", Attribute::Int(elem.code()))])? } else { value }))
    }

    /// Places a node in the Einsum's stead.
    fn call<const N: usize>(
        &mut self,
        op: &str,
        inputs: &[&Value],
        attributes: [(&str, Attribute); N],
    ) -> Placed<Value> {
        let (placer, first) = (&mut *self.placer, self.node.outputs.iter().take(1).copied());
        let ids = (placer.values.len()..).take(inputs.len()).map(|id| Some(Id(id))).collect();
        placer.values.extend(inputs.iter().copied().cloned());
        placer.demands.resize(placer.values.len(), Default::default());
        let node = Node::new(&self.node.name, op, ids, first.collect());
        let node = attributes.into_iter().fold(node, |node, (name, value)| node.with(name, value));
        Ok(placer.node(&node)?.into_iter().next().unwrap_or(Value::Poison))
    }

    fn lengths(&mut self, value: &Value) -> Placed<Vec<Item>> {
        self.placer.lengths_of(value)?.map_or_else(|| invalid("one of its steps has no rank"), Ok)
    }

    fn fold(&mut self, op: &str, first: i64, lengths: &[Item]) -> Placed<Item> {
        let apply = |all: Item, length: &Item| match (op, all) {
            ("Mul", Item::Int(1)) => Some(*length),
            _ => self.placer.apply(op, Elem::I64, &[all, *length]),
        };
        lengths.iter().try_fold(Item::Int(first), apply).map_or_else(|| invalid("its lengths overflow"), Ok)
    }

    fn reshaped(&mut self, value: Value, lengths: &[Item]) -> Placed<Value> {
        if self.lengths(&value)? == lengths {
            return Ok(value);
        }
        self.call("Reshape", &[&value, &list(lengths.iter().copied())], [("allowzero", Attribute::Int(1))])
    }

    fn transposed(&mut self, value: &Value, order: impl Iterator<Item = usize>) -> Placed<Value> {
        let order: Vec<_> = order.map(|axis| axis as i64).collect();
        if order.is_sorted() {
            Ok(value.clone())
        } else {
            self.call("Transpose", &[value], [("perm", Attribute::Ints(order))])
        }
    }

    /// The operand, with its axes in the order of `labels`, under the shape `lengths`.
    fn arranged(&mut self, operand: &Operand, labels: &[i64], lengths: &[Item]) -> Placed<Value> {
        let value = self.transposed(&operand.value, labels.iter().filter_map(|label| operand.axis(label)))?;
        self.reshaped(value, lengths)
    }

    /// Two axes of one label become one, which has every (n + 1)th of their n² elements.
    fn diagonals(&mut self, mut operand: Operand) -> Placed<Operand> {
        let repeat = |own: &Operand| {
            (0..own.labels.len()).find_map(|j| own.axis(&own.labels[j]).filter(|i| *i < j).zip(Some(j)))
        };
        while let Some((i, j)) = repeat(&operand) {
            let (label, side, mut others) =
                (operand.labels[i], operand.lengths[i], Vec::from_iter(0..operand.labels.len()));
            if let (Item::Int(one), Item::Int(other)) = (side, operand.lengths[j])
                && one != other
            {
                return invalid(format_args!("a diagonal has sides of {one} and {other}"));
            }
            others.retain(|axis| ![i, j].contains(axis));
            let value = self.transposed(&operand.value, others.iter().copied().chain([i, j]))?;
            let lengths: Vec<_> = others.iter().map(|axis| operand.lengths[*axis]).collect();
            let (square, step) = (self.fold("Mul", 1, &[side, side])?, self.fold("Add", 1, &[side])?);
            let flat = self.reshaped(value, &[&lengths[..], &[square]].concat())?;
            let value = self.call("Slice", &[&flat, &list([0]), &list([square]), &list([-1]), &list([step])], [])?;
            let labels = others.iter().map(|axis| operand.labels[*axis]).chain([label]).collect();
            operand = Operand { value, labels, lengths: [lengths, vec![side]].concat() };
        }
        Ok(operand)
    }

    fn summed(&mut self, operand: Operand, is_kept: impl Fn(&i64) -> bool) -> Placed<Operand> {
        let axes: Vec<_> =
            operand.labels.iter().zip(0..).filter(|(label, _)| !is_kept(label)).map(|own| own.1).collect();
        if axes.is_empty() {
            return Ok(operand);
        }
        let value = self.call("ReduceSum", &[&operand.value, &list::<i64>(axes)], [("keepdims", Attribute::Int(0))])?;
        let labels = operand.labels_where(is_kept);
        Ok(Operand { value, lengths: operand.lengths_at(&labels), labels })
    }

    /// Merged into one, axes that disagree could go unnoticed. Expand checks them, and broadcasts them.
    fn agreeing(&mut self, own: Operand, other: &Operand, sums: &[i64]) -> Placed<Operand> {
        if sums.len() < 2 || own.lengths_at(sums) == other.lengths_at(sums) {
            return Ok(own);
        }
        let length = |label: &i64| if sums.contains(label) { other.lengths_at(&[*label])[0] } else { Item::Int(1) };
        let value = self.call("Expand", &[&own.value, &list(own.labels.iter().map(length))], [])?;
        Ok(Operand { lengths: self.lengths(&value)?, value, labels: own.labels })
    }

    fn product(&mut self, a: Operand, b: Operand, kept: &[i64], output: &[i64]) -> Placed<Option<Operand>> {
        let a = self.summed(a, |label| kept.contains(label) || b.has(label))?;
        let b = self.summed(b, |label| kept.contains(label) || a.has(label))?;
        let (a, b) = if transposes(&b, &a, kept, output) < transposes(&a, &b, kept, output) { (b, a) } else { (a, b) };
        let [batch, rows, sums, columns] = roles(&a, &b, kept);
        if kept.len() > MAX_RANK || (!sums.is_empty() && batch.len() + 2 > MAX_RANK) {
            return Ok(None);
        }
        if sums.is_empty() {
            let mut labels = kept.to_vec();
            labels.sort_by_key(|label| output.iter().position(|own| own == label));
            let left = self.arranged(&a, &labels, &a.lengths_at(&labels))?;
            let right = self.arranged(&b, &labels, &b.lengths_at(&labels))?;
            let value = self.call("Mul", &[&left, &right], [])?;
            return Ok(Some(Operand { lengths: self.lengths(&value)?, value, labels }));
        }
        let a = self.agreeing(a, &b, &sums)?;
        let b = self.agreeing(b, &a, &sums)?;
        // With no batch, MatMul takes the rows' axes as they are, and what follows it can be fused.
        let row_runs = if batch.is_empty() && !rows.is_empty() { rows.chunks(1).collect() } else { vec![&rows[..]] };
        let left = self.matrices(&a, &batch, &[row_runs, vec![&sums]].concat())?;
        let right = self.matrices(&b, &batch, &[&sums, &columns])?;
        let value = self.call("MatMul", &[&left, &right], [])?;
        let lengths = [&self.lengths(&value)?[..batch.len()], &a.lengths_at(&rows), &b.lengths_at(&columns)].concat();
        Ok(Some(Operand { value: self.reshaped(value, &lengths)?, labels: [batch, rows, columns].concat(), lengths }))
    }

    /// The operand, with an axis for each label of the batch, and then one for each run of labels.
    fn matrices(&mut self, operand: &Operand, batch: &[i64], runs: &[&[i64]]) -> Placed<Value> {
        let mut lengths = operand.lengths_at(batch);
        for run in runs {
            lengths.push(self.fold("Mul", 1, &operand.lengths_at(run))?);
        }
        self.arranged(operand, &[batch, &runs.concat()].concat(), &lengths)
    }
}
