//! Shapes as values, and the ops that move a host value's elements about.

use opkiln_core::builtins::broadcast::broadcast_shape;
use opkiln_core::builtins::layout::shapes;
use opkiln_core::builtins::{reduce, shape};
use opkiln_core::{DType, eval};

use super::convert::MAX_KNOWN;
use super::value::{Host, Item, Value, count, list_type, number_type, slice};
use super::{Placed, Placer};
use crate::graph::{Attribute, Node};
use crate::program::{Arg, Type};
use crate::tensor::Elem;

pub(super) const LAYOUT: [&str; 16] = [
    "Concat",
    "ConstantOfShape",
    "Expand",
    "Flatten",
    "Gather",
    "Range",
    "ReduceMax",
    "ReduceMin",
    "ReduceProd",
    "ReduceSum",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
];

pub(super) fn dims(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|length| *length as i64).collect()
}

/// No product of these overflows, even beside a zero.
fn extents(shape: &[i64], most: usize) -> Option<Vec<usize>> {
    let shape: Vec<usize> = shape.iter().map(|length| (*length).try_into().ok()).collect::<Option<_>>()?;
    let nonzero: Vec<_> = shape.iter().map(|length| (*length).max(1)).collect();
    (count(&shape) <= most && count(&nonzero) <= 1 << 32 && shape.len() <= 8).then_some(shape)
}

/// The elements that lie at `strides` from `offset`.
fn strided(host: &Host, shape: &[i64], strides: &[i64], offset: i64, most: usize) -> Option<Host> {
    let extents = extents(shape, most)?;
    let item = |index: i64| {
        let axes = shape.iter().zip(strides).rev();
        let (_, at) =
            axes.fold((index, offset), |(rest, at), (length, stride)| (rest / length, at + rest % length * stride));
        host.items.get(usize::try_from(at).ok()?).copied()
    };
    Some(Host { elem: host.elem, items: (0..count(&extents) as i64).map(item).collect::<Option<_>>()?, shape: extents })
}

/// `host`, broadcast to a shape that it is known to fit.
pub(super) fn expand(host: &Host, to: &[i64], most: usize) -> Option<Host> {
    let own = dims(&host.shape);
    let strides = shape::strides(&own).ok()?;
    let own = own.iter().zip(&*strides).map(|(length, stride)| if *length == 1 { 0 } else { *stride });
    let strides: Vec<_> = std::iter::repeat_n(0, to.len().checked_sub(own.len())?).chain(own).collect();
    strided(host, to, &strides, 0, most)
}

fn reshaped(host: &Host, shape: &[i64]) -> Option<Host> {
    Some(Host { elem: host.elem, shape: extents(shape, usize::MAX)?, items: host.items.clone() })
}

fn sliced(host: &Host, [starts, ends, axes, steps]: [&[i64]; 4]) -> Option<Host> {
    let window = shapes::layout_slice(&dims(&host.shape), starts, ends, axes, steps).ok()?;
    strided(host, &window.shape, &window.strides, window.offset, usize::MAX)
}

fn transposed(host: &Host, order: &[i64]) -> Option<Host> {
    let own = dims(&host.shape);
    if order.len() != own.len() || !shape::is_unique_int_list(order, 0, own.len() as i64) {
        return None;
    }
    let [shape, strides] = [&own[..], &shape::strides(&own).ok()?].map(|list| shapes::layout_permute(list, order));
    strided(host, &shape.ok()?, &strides.ok()?, 0, usize::MAX)
}

fn axis_of(host: &Host, axis: i64) -> Option<usize> {
    shape::wrap_axis(axis, host.shape.len() as i64).ok().map(|axis| axis as usize)
}

fn joined(parts: &[&Host], axis: i64, most: usize) -> Option<Host> {
    let (first, shapes): (_, Vec<_>) = (parts.first()?, parts.iter().map(|part| dims(&part.shape)).collect());
    let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
    let shape = opkiln_core::builtins::layout::parts::layout_concat_shape(eval::Shapes::Lists(&shapes), axis).ok()?;
    let (shape, axis) = (extents(&shape, most)?, axis_of(first, axis)?);
    let rows = if count(&shape) == 0 { 0 } else { count(&shape[..axis]) };
    let row = |row| {
        parts
            .iter()
            .flat_map(move |part| part.items.iter().skip(row * (part.items.len() / rows)).take(part.items.len() / rows))
    };
    let items = (0..rows).flat_map(row).copied().collect();
    parts.iter().all(|part| part.elem == first.elem).then_some(Host { elem: first.elem, shape, items })
}

fn ints(host: &Host) -> Option<Vec<i64>> {
    host.items.iter().map(|item| item.int()).collect()
}

fn gathered(host: &Host, indices: &Host, axis: i64, most: usize) -> Option<Host> {
    let axis = axis_of(host, axis)?;
    let shape = extents(&dims(&[&host.shape[..axis], &indices.shape, &host.shape[axis + 1..]].concat()), most)?;
    let (length, inner) = (host.shape[axis], count(&host.shape[axis + 1..]));
    let places =
        ints(indices)?.into_iter().map(|index| shape::wrap_axis(index, length as i64).ok().map(|place| place as usize));
    let places = places.collect::<Option<Vec<_>>>()?;
    let rows = host.items.chunks((length * inner).max(1));
    let items = rows.flat_map(|row| places.iter().flat_map(|place| &row[place * inner..][..inner])).copied().collect();
    Some(Host { elem: host.elem, shape, items })
}

fn split(host: &Host, node: &Node, lengths: Option<Vec<i64>>) -> Option<Vec<Host>> {
    let axis = node.int("axis").unwrap_or(0);
    let (whole, parts) = (host.shape[axis_of(host, axis)?] as i64, node.outputs.len() as i64);
    let lengths =
        lengths.or_else(|| (whole % parts.max(1) == 0).then(|| vec![whole / parts.max(1); parts as usize]))?;
    let mut end = 0;
    let part = |length: &i64| {
        let start = end;
        end = Some(*length).filter(|length| (0..=whole).contains(length))? + start;
        sliced(host, [&[start], &[end], &[axis], &[1]])
    };
    lengths.iter().map(part).collect::<Option<_>>().filter(|_| end == whole)
}

fn range(bounds: [&Host; 3], most: usize) -> Option<Host> {
    let elem = bounds[0].elem;
    let items: Vec<_> = match bounds
        .map(|host| if let ([item], true) = (&host.items[..], host.elem == elem) { Some(*item) } else { None })
    {
        [Some(Item::Int(start)), Some(Item::Int(limit)), Some(Item::Int(delta))] if delta != 0 => {
            let steps = std::iter::successors(Some(start), |at| at.checked_add(delta));
            steps
                .take_while(|at| if delta > 0 { *at < limit } else { *at > limit })
                .take(most + 1)
                .map(Item::Int)
                .collect()
        }
        // The op rounds narrower floats in a way of its own.
        [Some(Item::Float(start)), Some(Item::Float(limit)), Some(Item::Float(delta))] if elem == Elem::Double => {
            let steps = Some(((limit - start) / delta).ceil()).filter(|steps| steps.is_finite())?;
            (0..(steps as usize).min(most + 1)).map(|i| Item::Float(start + i as f64 * delta)).collect()
        }
        _ => return None,
    };
    (items.len() <= most).then(|| Host { elem, shape: vec![items.len()], items })
}

impl Placer<'_> {
    pub(super) fn layout(&mut self, node: &Node, inputs: &[Option<&Host>], most: usize) -> Option<Vec<Host>> {
        let (x, input) = ((*inputs.first()?)?, |position: usize| *inputs.get(position)?);
        let (own, axis) = (dims(&x.shape), node.int("axis"));
        // `None` if it is given and unknown.
        let optional = |position: usize| input(position).map_or(Some(None), |host| ints(host).map(Some));
        let output = match &*node.op {
            "Reshape" => {
                let allows_zero = node.int("allowzero").is_some_and(|allows| allows != 0);
                reshaped(x, &shapes::layout_reshape(&own, &optional(1)??, allows_zero).ok()?)
            }
            "Squeeze" => match optional(1)? {
                Some(axes) => reshaped(x, &shapes::layout_squeeze(&own, &axes).ok()?),
                None => reshaped(x, &shapes::layout_squeeze_all(&own).ok()?),
            },
            "Unsqueeze" => reshaped(x, &shapes::layout_unsqueeze(&own, &optional(1)??).ok()?),
            "Flatten" => {
                let (rows, columns) = x.shape.split_at_checked(axis.unwrap_or(1).try_into().ok()?)?;
                reshaped(x, &dims(&[count(rows), count(columns)]))
            }
            "Expand" => expand(x, &broadcast_shape(&own, &shapes::layout_shape(&optional(1)??).ok()?).ok()?, most),
            "Transpose" => {
                transposed(x, &node.ints("perm").map_or_else(|| (0..own.len() as i64).rev().collect(), <[_]>::to_vec))
            }
            "Slice" => {
                let (starts, ends) = (optional(1)??, optional(2)??);
                let axes = optional(3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
                sliced(x, [&starts, &ends, &axes, &optional(4)?.unwrap_or(vec![1; starts.len()])])
            }
            "Concat" => joined(&inputs.iter().copied().collect::<Option<Vec<_>>>()?, axis?, most),
            "Gather" => gathered(x, input(1)?, axis.unwrap_or(0), most),
            "Split" => return split(x, node, optional(1)?),
            "Range" => range([x, input(1)?, input(2)?], most),
            "ConstantOfShape" => {
                let (elem, item) = match node.attribute("value") {
                    Some(Attribute::Tensor(one)) if one.count() == 1 => {
                        (one.elem, (*one.numbers().ok()?.first()?).into())
                    }
                    Some(_) => return None,
                    None => (Elem::F32, Item::Float(0.0)),
                };
                expand(&Host { elem, shape: Vec::new(), items: vec![item] }, &ints(x)?, most)
            }
            _ => self.reduced(node, x, &optional(1)?.unwrap_or_default()),
        };
        Some(vec![output?])
    }

    fn reduced(&mut self, node: &Node, x: &Host, axes: &[i64]) -> Option<Host> {
        let (own, rank) = (dims(&x.shape), x.shape.len() as i64);
        let (op, empty) = match &*node.op {
            _ if [Elem::BOOL, Elem::Of(DType::U64)].contains(&x.elem) => return None,
            "ReduceSum" => ("Add", Some(0)),
            "ReduceProd" => ("Mul", Some(1)),
            "ReduceMax" => ("Max", None),
            _ => ("Min", None),
        };
        let all = if node.int("noop_with_empty_axes").unwrap_or(0) != 0 {
            0
        } else {
            reduce::reduce_mask_from(0, rank).ok()?
        };
        let mask = reduce::reduce_mask(axes, rank, all).ok()?;
        let shape = reduce::reduce_shape(&own, mask, node.int("keepdims") != Some(0)).ok()?;
        let (shape, mut order) = (extents(&shape, MAX_KNOWN)?, Vec::from_iter(0..rank));
        order.sort_by_key(|axis| mask >> axis & 1);
        let (rows, length) = (transposed(x, &order)?.items, x.items.len().checked_div(count(&shape)).unwrap_or(0));
        let item = |row: usize| {
            let folded = match &rows[row * length..][..length] {
                [] => self.cast_item(Item::Int(empty?), Elem::I64, x.elem),
                [first, rest @ ..] => rest.iter().try_fold(*first, |all, item| self.apply(op, x.elem, &[all, *item])),
            };
            Some(self.fit(folded?, x.elem))
        };
        Some(Host { elem: x.elem, items: (0..count(&shape)).map(item).collect::<Option<_>>()?, shape })
    }

    /// A tensor's lengths, if its rank is known.
    pub(super) fn lengths_of(&mut self, value: &Value) -> Placed<Option<Vec<Item>>> {
        value.elem()?;
        Ok(match value {
            Value::List(_, list) => Some(vec![self.length("length", [Arg::Var(*list)]).into()]),
            Value::Tensor(tensor) => tensor.shape.list().and_then(|dims| dims.iter().map(Item::of_length).collect()),
            other => other.known_shape().map(|shape| dims(&shape).into_iter().map(Item::Int).collect()),
        })
    }

    pub(super) fn shape(&mut self, node: &Node) -> Placed<Value> {
        let (value, start, end) =
            (self.input(node, 0)?, node.int("start").unwrap_or(0), node.int("end").unwrap_or(i64::MAX));
        if let Some(lengths) = self.lengths_of(&value)? {
            let part = eval::part(&lengths, start, end);
            return Ok(Value::host(Elem::I64, vec![part.len()], part.to_vec()));
        }
        let tensor = self.upload(&value)?;
        let all = self.helper("dims", [Arg::Var(tensor.var)], Type::Ints);
        Ok(Value::List(Elem::I64, self.helper("part", [Arg::Var(all), Arg::Int(start), Arg::Int(end)], Type::Ints)))
    }

    pub(super) fn size(&mut self, node: &Node) -> Placed<Value> {
        let value = self.input(node, 0)?;
        let product = |lengths: Vec<Item>, own: &mut Self| {
            lengths.iter().try_fold(Item::Int(1), |all, length| own.apply("Mul", Elem::I64, &[all, *length]))
        };
        if let Some(size) = self.lengths_of(&value)?.and_then(|lengths| product(lengths, self)) {
            return Ok(Value::number(Elem::I64, size));
        }
        let tensor = self.upload(&value)?;
        Ok(Value::number(Elem::I64, self.length("size", [Arg::Var(tensor.var)]).into()))
    }

    /// What a shape of unknown rank usually goes through.
    pub(super) fn of_lists(&mut self, node: &Node, inputs: &[Option<Value>]) -> Placed<Option<Value>> {
        let Some(elem) =
            inputs.iter().find_map(|value| if let Some(Value::List(elem, _)) = value { Some(*elem) } else { None })
        else {
            return Ok(None);
        };
        let mut hosts = Vec::new();
        for value in inputs {
            hosts
                .push(value.as_ref().map(|value| self.as_host(value, super::convert::MAX_OPEN)).transpose()?.flatten());
        }
        let one = |position: usize| {
            hosts
                .get(position)?
                .as_ref()
                .filter(|host| host.items.len() == 1 && !host.elem.is_float())
                .map(|host| host.items[0])
        };
        let is_absent_or = |position: usize, wanted: &[i64]| {
            node.input(position).is_none() || wanted.iter().any(|own| one(position) == Some(Item::Int(*own)))
        };
        let is_first_axis = matches!(node.int("axis"), None | Some(0 | -1));
        Ok(match (&*node.op, &inputs[0]) {
            ("Gather", Some(Value::List(_, list))) if is_first_axis => {
                hosts.get(1).cloned().flatten().filter(|own| !own.elem.is_float()).map(|indices| {
                    let item = |index: &Item| {
                        self.try_helper("item", [Arg::Var(*list), (*index).into()], number_type(elem)).into()
                    };
                    Value::host(elem, indices.shape.clone(), indices.items.iter().map(item).collect())
                })
            }
            ("Slice", Some(Value::List(_, list))) if is_absent_or(3, &[0, -1]) && is_absent_or(4, &[1]) => {
                one(1).zip(one(2)).map(|(from, to)| {
                    Value::List(elem, self.helper("part", [Arg::Var(*list), from.into(), to.into()], list_type(elem)))
                })
            }
            ("Concat", _) if is_first_axis => {
                let part = |(value, host): (&Option<Value>, &Option<std::rc::Rc<Host>>)| match (value, host) {
                    (Some(Value::List(own, list)), _) if *own == elem => Some(Arg::Var(*list)),
                    (_, Some(host)) if host.elem == elem && host.shape.len() == 1 => Some(slice(&host.items)),
                    _ => None,
                };
                let parts = inputs.iter().zip(&hosts).map(part).collect::<Option<_>>();
                parts.map(|parts| Value::List(elem, self.helper("joined", [Arg::Slice(parts)], list_type(elem))))
            }
            _ => None,
        })
    }
}
