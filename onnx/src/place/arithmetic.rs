//! Elementwise ops on the host: folded where their operands are known, and else a statement for each element.

use opkiln_core::builtins::broadcast::broadcast_shape;
use opkiln_core::{DType, eval, host};

use super::convert::{MAX_KNOWN, MAX_OPEN};
use super::layout::{LAYOUT, dims, expand};
use super::value::{Host, Item, Value, count};
use super::{Placed, Placer};
use crate::graph::{Attribute, Node};
use crate::program::{Arg, Type};
use crate::tensor::Elem;

pub(super) const ELEMENTWISE: [&str; 32] = [
    "Abs",
    "Add",
    "And",
    "Ceil",
    "Clip",
    "Cos",
    "Div",
    "Equal",
    "Exp",
    "Floor",
    "Greater",
    "GreaterOrEqual",
    "Less",
    "LessOrEqual",
    "Log",
    "Max",
    "Min",
    "Mod",
    "Mul",
    "Neg",
    "Not",
    "Or",
    "Pow",
    "Reciprocal",
    "Relu",
    "Round",
    "Sign",
    "Sin",
    "Sqrt",
    "Sub",
    "Where",
    "Xor",
];

const U64: Elem = Elem::Of(DType::U64);

/// What a host function takes.
trait Operand: Sized {
    fn of(item: Item) -> Option<Self>;
}

impl Operand for i64 {
    fn of(item: Item) -> Option<Self> {
        item.int()
    }
}

impl Operand for f64 {
    fn of(item: Item) -> Option<Self> {
        if let Item::Float(value) = item { Some(value) } else { None }
    }
}

/// A function of the core's `host`: called now if its arguments are known, and else by the generated code.
macro_rules! compute {
    ($placer:expr, $function:ident($($arg:ident),*)) => {
        match ($(Operand::of($arg),)*) {
            ($(Some($arg),)*) => Item::from(host::$function($($arg),*)),
            _ => {
                let sample = Item::from(host::$function($({ let _ = $arg; 1u8.into() }),*));
                let ty = if sample.int().is_some() { Type::Int } else { Type::Float };
                $placer.helper(concat!("host::", stringify!($function)), [$(Arg::from($arg)),*], ty).into()
            }
        }
    };
}

impl Placer<'_> {
    /// The node's outputs, if the host is the place for it. Whatever is wrong with it is left for the op to name.
    pub(super) fn on_host(&mut self, node: &Node, inputs: &[Option<Value>]) -> Placed<Option<Vec<Value>>> {
        let is_elementwise = ELEMENTWISE.contains(&&*node.op);
        if !is_elementwise && !LAYOUT.contains(&&*node.op) {
            return Ok(None);
        }
        if let Some(value) = self.of_lists(node, inputs)? {
            return Ok(Some(vec![value]));
        }
        let Some((hosts, most)) = self.operands(node, inputs)? else { return Ok(None) };
        let hosts: Vec<_> = hosts.iter().map(Option::as_deref).collect();
        let outputs = if is_elementwise {
            self.elementwise(node, &hosts, most).map(|one| vec![one])
        } else {
            self.layout(node, &hosts, most)
        };
        let outputs = outputs.filter(|outputs| outputs.len() == node.outputs.len());
        self.folded += outputs.iter().flatten().map(|host| host.items.len()).sum::<usize>();
        Ok(outputs.map(|outputs| outputs.into_iter().map(|host| Value::Host(host.into())).collect()))
    }

    /// A node's inputs on the host, and the most elements that its output may have there.
    ///
    /// What only decides a shape is computed there even if that takes a read, as one would follow anyway. What is
    /// data stays on the GPU unless it is tiny, or weights would end up in the code.
    #[expect(clippy::type_complexity)]
    fn operands(
        &mut self,
        node: &Node,
        inputs: &[Option<Value>],
    ) -> Placed<Option<(Vec<Option<std::rc::Rc<Host>>>, usize)>> {
        let (demand, given) = (self.demand(node), || inputs.iter().flatten());
        let has_doubles = given().any(|value| matches!(value.elem(), Ok(Elem::Double))) && !self.narrows;
        let most = if demand.on_host() || has_doubles { MAX_KNOWN } else { MAX_OPEN };
        let mut reads = usize::from(demand.on_host() && !demand.on_gpu());
        for value in given() {
            let count = value.known_shape().map_or(usize::MAX, |shape| count(&shape));
            let fits = match value {
                Value::Tensor(tensor) if demand.on_host() && count <= MAX_OPEN => {
                    self.is_read(tensor) || std::mem::take(&mut reads) > 0
                }
                Value::Constant(tensor) => count <= most && tensor.elem.width().is_some(),
                other => matches!(other, Value::Host(_)),
            };
            if !fits {
                return Ok(None);
            }
        }
        let mut hosts = Vec::new();
        for value in inputs {
            let value = value.as_ref().map(|value| self.read(value)).transpose()?;
            hosts.push(if let Some(Value::Host(host)) = value { Some(host) } else { None });
        }
        let is_known = hosts.iter().flatten().all(|host| host.items.iter().all(|item| item.is_known()));
        Ok(Some((hosts, if is_known { most } else { MAX_OPEN })))
    }

    fn elementwise(&mut self, node: &Node, inputs: &[Option<&Host>], most: usize) -> Option<Host> {
        let (op, given) = (&*node.op, || inputs.iter().flatten());
        let elem = (*inputs.get(usize::from(op == "Where"))?)?.elem;
        let expected = |position: usize, own: Elem| match (op, position) {
            ("Where", 0) => own == Elem::BOOL,
            ("Pow", 1) => own != U64,
            _ => own == elem,
        };
        let is_logic = matches!(op, "And" | "Or" | "Xor" | "Not");
        let is_sound =
            inputs.iter().enumerate().all(|(i, host)| host.map_or(op == "Clip", |host| expected(i, host.elem)));
        if !is_sound
            || elem == U64
            || (elem.is_small() && op != "Where")
            || (is_logic != (elem == Elem::BOOL) && !matches!(op, "Where" | "Equal"))
        {
            return None;
        }
        let shape = given()
            .try_fold(Vec::new(), |shape, host| Some(broadcast_shape(&shape, &dims(&host.shape)).ok()?.to_vec()))?;
        let operands: Vec<_> = inputs.iter().map(|host| host.and_then(|host| expand(host, &shape, most))).collect();
        if operands.iter().flatten().count() != given().count() {
            return None;
        }
        let first = operands.first()?.as_ref()?;
        let is_test = matches!(op, "Equal" | "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual");
        let item = |i: usize| {
            let mut items: Vec<_> = operands.iter().map(|host| Some(host.as_ref()?.items[i])).collect();
            let item = match op {
                "Clip" if items.len() <= 3 => {
                    ["Max", "Min"].iter().zip(&items[1..]).try_fold(items[0]?, |item, (op, bound)| {
                        bound.map_or(Some(item), |bound| self.apply(op, elem, &[item, bound]))
                    })
                }
                "Min" | "Max" => {
                    items[1..].iter().try_fold(items[0]?, |item, other| self.apply(op, elem, &[item, (*other)?]))
                }
                _ => {
                    if let ("Pow", [_, Some(exponent)], true) = (op, &mut items[..], elem.is_float()) {
                        *exponent = self.cast_item(*exponent, inputs[1]?.elem, Elem::Double)?;
                    }
                    let op = if op == "Mod" && node.int("fmod").is_some_and(|fmod| fmod != 0) { "Fmod" } else { op };
                    self.apply(op, elem, &items.into_iter().collect::<Option<Vec<_>>>()?)
                }
            };
            item.map(|item| if is_test || op == "Where" { item } else { self.fit(item, elem) })
        };
        let items = (0..first.items.len()).map(item).collect::<Option<_>>()?;
        Some(Host { elem: if is_test { Elem::BOOL } else { elem }, shape: first.shape.clone(), items })
    }

    /// One element, not yet brought back to its dtype.
    pub(super) fn apply(&mut self, op: &str, elem: Elem, items: &[Item]) -> Option<Item> {
        match (op, items) {
            ("Greater", &[a, b]) => self.apply("Less", elem, &[b, a]),
            ("GreaterOrEqual", &[a, b]) => self.apply("LessOrEqual", elem, &[b, a]),
            ("Where", &[Item::Int(condition), a, b]) => Some(if condition != 0 { a } else { b }),
            _ if elem.is_float() => self.of_floats(op, items),
            _ => self.of_ints(op, items),
        }
    }

    fn of_ints(&mut self, op: &str, items: &[Item]) -> Option<Item> {
        use Item::{Int, Var};
        let (zero, one) = (Int(0), Int(1));
        Some(match (op, items) {
            ("Add", &[same, Int(0)] | &[Int(0), same]) | ("Sub", &[same, Int(0)]) => same,
            ("Mul", &[same, Int(1)] | &[Int(1), same]) | ("Div", &[same, Int(1)]) => same,
            ("Equal", &[a, b]) if a == b => one,
            // As in PyTorch's test for a -1 before an Expand.
            ("Equal", &[Var(length), Int(..0)] | &[Int(..0), Var(length)]) if self.lengths.contains(length) => zero,
            ("Pow", &[Int(a), Int(b)]) => Int(eval::pow(a, b).ok()?),
            ("Add", &[a, b]) if let Some(sum) = self.sum_of_lengths([a, b]) => sum,
            ("Mul", _) if let Some(product) = self.product_of_lengths(items) => product,
            ("Div", &[a, b @ Int(1..)]) if let Some(quotient) = self.quotient_of_lengths(&[a], &[b]) => quotient,
            ("Add", &[a, b]) => compute!(self, add(a, b)),
            ("Sub", &[a, b]) => compute!(self, sub(a, b)),
            ("Mul", &[a, b]) => compute!(self, mul(a, b)),
            ("Div", &[a, b]) => compute!(self, div(a, b)),
            ("Mod", &[a, b]) => compute!(self, modulo(a, b)),
            ("Fmod", &[a, b]) => compute!(self, rem(a, b)),
            ("Min", &[a, b]) => compute!(self, min(a, b)),
            ("Max", &[a, b]) => compute!(self, max(a, b)),
            ("Relu", &[a]) => compute!(self, max(a, zero)),
            ("Neg", &[a]) => compute!(self, sub(zero, a)),
            ("Abs", &[a]) => compute!(self, abs(a)),
            ("Sign", &[a]) => compute!(self, sign(a)),
            ("Equal", &[a, b]) => compute!(self, equal(a, b)),
            ("Less", &[a, b]) => compute!(self, less(a, b)),
            ("LessOrEqual", &[a, b]) => compute!(self, less_or_equal(a, b)),
            ("And", &[a, b]) => compute!(self, and(a, b)),
            ("Or", &[a, b]) => compute!(self, or(a, b)),
            ("Xor", &[a, b]) => compute!(self, xor(a, b)),
            ("Not", &[a]) => compute!(self, xor(a, one)),
            ("Where", &[condition, a, b]) => compute!(self, select(condition, a, b)),
            _ => return None,
        })
    }

    fn of_floats(&mut self, op: &str, items: &[Item]) -> Option<Item> {
        let (zero, one) = (Item::Float(0.0), Item::Float(1.0));
        Some(match (op, items) {
            ("Add", &[a, b]) => compute!(self, float_add(a, b)),
            ("Sub", &[a, b]) => compute!(self, float_sub(a, b)),
            ("Mul", &[a, b]) => compute!(self, float_mul(a, b)),
            ("Div", &[a, b]) => compute!(self, float_div(a, b)),
            ("Reciprocal", &[a]) => compute!(self, float_div(one, a)),
            ("Fmod", &[a, b]) => compute!(self, float_rem(a, b)),
            ("Pow", &[a, b]) => compute!(self, pow(a, b)),
            ("Min", &[a, b]) => compute!(self, float_min(a, b)),
            ("Max", &[a, b]) => compute!(self, float_max(a, b)),
            ("Relu", &[a]) => compute!(self, float_max(a, zero)),
            ("Neg", &[a]) => compute!(self, float_neg(a)),
            ("Abs", &[a]) => compute!(self, float_abs(a)),
            ("Sign", &[a]) => compute!(self, float_sign(a)),
            ("Sqrt", &[a]) => compute!(self, sqrt(a)),
            ("Exp", &[a]) => compute!(self, exp(a)),
            ("Log", &[a]) => compute!(self, log(a)),
            ("Sin", &[a]) => compute!(self, sin(a)),
            ("Cos", &[a]) => compute!(self, cos(a)),
            ("Floor", &[a]) => compute!(self, floor(a)),
            ("Ceil", &[a]) => compute!(self, ceil(a)),
            ("Round", &[a]) => compute!(self, round(a)),
            ("Equal", &[a, b]) => compute!(self, float_equal(a, b)),
            ("Less", &[a, b]) => compute!(self, float_less(a, b)),
            ("LessOrEqual", &[a, b]) => compute!(self, float_less_or_equal(a, b)),
            ("Where", &[condition, a, b]) => compute!(self, float_select(condition, a, b)),
            _ => return None,
        })
    }

    /// Rounds a float to its dtype, or wraps an integer.
    pub(super) fn fit(&mut self, item: Item, elem: Elem) -> Item {
        match elem {
            Elem::F32 => compute!(self, round_to_f32(item)),
            Elem::Of(DType::F16) => compute!(self, round_to_f16(item)),
            Elem::Of(DType::BF16) => compute!(self, round_to_bf16(item)),
            Elem::Of(dtype) if dtype.bits() < 64 && dtype != DType::Bool => {
                let (bits, is_signed) = (Item::Int(dtype.bits().into()), Item::Int(dtype.is_signed().into()));
                compute!(self, wrap(item, bits, is_signed))
            }
            _ => item,
        }
    }

    pub(super) fn cast_item(&mut self, item: Item, from: Elem, to: Elem) -> Option<Item> {
        let item = match (from.is_float(), to) {
            _ if from == to => return Some(item),
            // Only the op knows what these make of a value that they don't hold.
            _ if to.is_small() && (to.is_float() || from.is_float()) => return None,
            (_, Elem::BOOL) => {
                let zero = if from.is_float() { Item::Float(0.0) } else { Item::Int(0) };
                let is_zero = self.apply("Equal", from, &[item, zero])?;
                self.of_ints("Not", &[is_zero])?
            }
            (false, _) if !to.is_float() => item,
            _ if from == U64 || to == U64 => return None,
            (false, Elem::F32) => return Some(compute!(self, to_f32(item))),
            (false, _) => compute!(self, to_f64(item)),
            (true, Elem::Of(dtype)) if !dtype.is_float() => {
                let whole = compute!(self, to_int(item));
                let range = if dtype.is_signed() || dtype.bits() < 32 {
                    [i32::MIN.into(), i32::MAX.into()]
                } else {
                    [0, u32::MAX.into()]
                };
                let [low, high] = range.map(Item::Int);
                let above = if dtype.bits() < 64 { compute!(self, max(whole, low)) } else { return Some(whole) };
                compute!(self, min(above, high))
            }
            (true, _) => item,
        };
        Some(self.fit(item, to))
    }

    pub(super) fn cast(&mut self, node: &Node, to: Elem) -> Placed<Value> {
        if let Elem::Other(_) = to {
            self.dtype(to)?;
        }
        let value = self.input(node, 0)?;
        let from = value.elem()?;
        match &value {
            _ if from == to => return Ok(value),
            Value::List(_, list) if !from.is_float() && to == Elem::I64 => return Ok(Value::List(to, *list)),
            _ => {}
        }
        let inputs = [Some(value.clone())];
        if let Some((hosts, _)) = self.operands(node, &inputs)?
            && let Some(host) = &hosts[0]
            && let Some(items) = host.items.iter().map(|item| self.cast_item(*item, from, to)).collect()
        {
            return Ok(Value::host(to, host.shape.clone(), items));
        }
        // Uploading doubles is this very cast.
        let tensor = if (from, to) == (Elem::Double, Elem::F32) {
            self.upload_as(&value, DType::F32)
        } else {
            self.upload(&value)
        };
        let (tensor, to) = (tensor?, self.dtype(to)?);
        if tensor.dtype == to {
            return Ok(Value::Tensor(tensor));
        }
        let mut plain =
            Node::new(&node.name, "Cast", Vec::new(), Vec::new()).with("to", Attribute::Int(to.onnx_code()));
        let rounding = node.attributes.iter().filter(|(name, _)| matches!(&**name, "saturate" | "round_mode"));
        plain.attributes.extend(rounding.filter(|_| Elem::Of(to).is_small()).cloned());
        let (mut cast, x) = (self.standard_node(&plain)?, Value::Tensor(tensor));
        self.add_input(&mut cast, 0, &x)?;
        let mut values = self.finish(cast, &[true])?;
        self.recover(&plain, vec![Some(x)], &mut values);
        Ok(values.remove(0))
    }
}
