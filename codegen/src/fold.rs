//! Evaluation at build time, which is where an expression gets its binding time.
//!
//! An *atom* is something with few values that only a call can settle: a dtype, an enum attribute, or a
//! bool that depends on shapes. Folding either finds a value or names an atom that it needs. The caller
//! then tries each value of that atom, so only the atoms that matter are ever enumerated.
//!
//! Arithmetic and builtins are the core's, which generated code calls too, so both give the same values and failures.

use std::cmp::Ordering;
use std::collections::HashMap;

use opkiln_core::eval::{self, Eval, Fault};
use opkiln_core::fault;

use crate::dtype::DType;
use crate::ir::{Arith, DTypeFact, Expr, Given, Op, Type, Value};

const MAX_VALUE_SIZE: usize = 1 << 16;

/// Why an expression has no value yet.
#[derive(Clone, Debug)]
pub(crate) enum Unknown {
    /// It depends on the device's limits, and on nothing else that is open.
    Device,
    Needs(Expr),
    /// It depends on a shape or on a numeric attribute.
    Late,
    Failed(String),
}

impl Unknown {
    /// Of several arguments, the highest one decides.
    fn rank(&self) -> u8 {
        match self {
            Self::Device => 0,
            Self::Needs(_) => 1,
            Self::Late => 2,
            Self::Failed(_) => 3,
        }
    }
}

pub(crate) type Folded<T = Value> = Result<T, Unknown>;

impl From<Fault> for Unknown {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault.to_string())
    }
}

/// The values of some atoms, and what follows from them.
#[derive(Clone, Default)]
pub(crate) struct Facts {
    decided: Vec<(u64, Value)>,
    memo: HashMap<u64, Folded>,
}

impl Facts {
    pub fn with(&self, atom: &Expr, value: &Value) -> Self {
        let decided: Vec<_> = self.decided.iter().cloned().chain([(atom.id, value.clone())]).collect();
        Self { memo: decided.iter().map(|(id, value)| (*id, Ok(value.clone()))).collect(), decided }
    }

    /// Whether a guard can't hold.
    pub fn refutes(&mut self, guard: &Expr) -> bool {
        matches!(self.fold(guard), Ok(Value::Bool(false)) | Err(Unknown::Failed(_)))
    }

    pub fn fold(&mut self, expr: &Expr) -> Folded {
        match &expr.op {
            Op::Const(value) => return Ok(value.clone()),
            // An atom that has a name goes by it.
            Op::Named(..) => {
                return match self.fold(&expr.args[0]) {
                    Err(Unknown::Needs(atom)) if atom == *expr => Err(Unknown::Needs(expr.clone())),
                    folded => folded,
                };
            }
            _ => {}
        }
        if let Some(folded) = self.memo.get(&expr.id) {
            return folded.clone();
        }
        let folded = match self.fold_node(expr) {
            Err(Unknown::Late | Unknown::Device) if expr.ty == Type::Bool => Err(Unknown::Needs(expr.clone())),
            Ok(value) if size(&value) > MAX_VALUE_SIZE => {
                Err(Unknown::Failed(format!("a string or a list grows past {MAX_VALUE_SIZE} bytes or items")))
            }
            folded => folded,
        };
        self.memo.insert(expr.id, folded.clone());
        folded
    }

    fn fold_node(&mut self, expr: &Expr) -> Folded {
        match &expr.op {
            Op::Missing(reason) => Err(Unknown::Failed(reason.clone())),
            Op::Given(_, values) if !values.is_empty() => Err(Unknown::Needs(expr.clone())),
            Op::Given(Given::Device(_), _) => Err(Unknown::Device),
            Op::Given(..) => Err(Unknown::Late),
            Op::And | Op::Or => match self.fold_logic(&expr.args, expr.op == Op::Or) {
                // What a constant settles is a constant in the generated code, whichever other term fails.
                Err(failed @ Unknown::Failed(_)) if !self.decided.is_empty() => {
                    Self::default().fold(expr).or(Err(failed))
                }
                folded => folded,
            },
            Op::If => match self.fold(&expr.args[0]) {
                Ok(condition) => self.fold(&expr.args[if condition == Value::Bool(true) { 1 } else { 2 }]),
                Err(failed @ Unknown::Failed(_)) => Err(failed),
                Err(open) => {
                    let late = expr.args[1..]
                        .iter()
                        .all(|arm| matches!(self.fold(arm), Err(Unknown::Late | Unknown::Failed(_))));
                    Err(if late { Unknown::Late } else { open })
                }
            },
            // Most calls are of a shape, and then their other arguments needn't be looked at.
            Op::Call(_) if expr.args.iter().any(|arg| matches!(self.fold(arg), Err(Unknown::Late))) => {
                Err(Unknown::Late)
            }
            op => {
                let args: Vec<Folded> = expr.args.iter().map(|arg| self.fold(arg)).collect();
                if let Some(unknown) =
                    args.iter().rev().filter_map(|arg| arg.as_ref().err()).max_by_key(|why| why.rank())
                {
                    return Err(unknown.clone());
                }
                let args: Vec<Value> = args.into_iter().flatten().collect();
                apply(op, &expr.ty, &args)
            }
        }
    }

    /// `or` is settled by a true term and `and` by a false one, even while earlier terms are open.
    fn fold_logic(&mut self, terms: &[Expr], settling: bool) -> Folded {
        let mut open = None;
        for term in terms {
            match self.fold(term) {
                Ok(Value::Bool(value)) if value == settling => return Ok(Value::Bool(settling)),
                Ok(_) => {}
                Err(Unknown::Failed(reason)) if open.is_none() => return Err(Unknown::Failed(reason)),
                Err(unknown) => open = open.or(Some(unknown)),
            }
        }
        open.map_or(Ok(Value::Bool(!settling)), Err)
    }

    /// An expression of the device's limits, with everything else folded into it.
    pub fn residue(&mut self, expr: &Expr) -> Expr {
        match (self.fold(expr), &expr.op) {
            (Ok(value), _) => Expr::new(Op::Const(value), expr.ty.clone(), Vec::new()),
            (_, Op::Named(..)) => self.residue(&expr.args[0]),
            (_, Op::If) => {
                let taken = if self.refutes(&expr.args[0]) { 2 } else { 1 };
                self.residue(&expr.args[taken])
            }
            (_, op) => Expr::new(op.clone(), expr.ty.clone(), expr.args.iter().map(|arg| self.residue(arg)).collect()),
        }
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::Str(text) => text.len(),
        Value::List(items) => 1 + items.iter().map(size).sum::<usize>(),
        Value::Dict(pairs) => 1 + pairs.iter().map(|(key, value)| size(key) + size(value)).sum::<usize>(),
        _ => 1,
    }
}

pub(crate) fn dtype_fact(fact: DTypeFact, name: &str) -> Option<Value> {
    let dtype = DType::named(name)?.row;
    Some(match fact {
        DTypeFact::Bytes => Value::Int(dtype.stored_bytes() as i64),
        DTypeFact::Bits => Value::Int(dtype.bits().into()),
        DTypeFact::FractionBits => Value::Int(dtype.fraction_bits().into()),
        DTypeFact::Wgsl => Value::text(dtype.wgsl()),
        DTypeFact::Slot => Value::text(dtype.slot().name()),
        DTypeFact::IsFloat => Value::Bool(dtype.is_float()),
        DTypeFact::IsSigned => Value::Bool(dtype.is_signed()),
        DTypeFact::OnnxCode => Value::Int(dtype.onnx_code()),
    })
}

pub(crate) fn apply(op: &Op, ty: &Type, args: &[Value]) -> Folded {
    use Value::{Bool, Dict, Float, Int, List, Str};
    let undefined = || Unknown::Failed(format!("{op:?} has no value for {}", List(args.to_vec())).to_lowercase());
    Ok(match (op, args) {
        (Op::Not, [Bool(value)]) => Bool(!value),
        (Op::Compare(operator), [a, b]) => Bool(compare(operator, a, b)),
        (Op::Arith(arith), [Int(a), ..]) => Int(int_arith(*arith, *a, if let [_, Int(b)] = args { *b } else { 0 })?),
        (Op::Arith(arith), [Float(a), ..]) => {
            Float(float_arith(*arith, *a, if let [_, Float(b)] = args { *b } else { 0.0 })?)
        }
        (Op::Convert, [value]) => convert(value, ty)?,
        (Op::Join, [List(a), List(b)]) if *ty != Type::Str => List([&a[..], b].concat()),
        (Op::Join, [a, b]) => Value::text(&format!("{a}{b}")),
        (Op::List, items) => List(items.to_vec()),
        (Op::Dict, items) => Dict(items.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect()),
        (Op::Len, [List(items)]) => Int(items.len() as i64),
        (Op::Index, [List(items), Int(index)]) => eval::at(&Vec::from_iter(items), *index)?.clone(),
        (Op::Slice, [List(items), Int(from), Int(to)]) => List(eval::part(items, *from, *to).to_vec()),
        (Op::Contains, [List(items), item]) => Bool(items.contains(item)),
        (Op::Contains, [Dict(pairs), item]) => Bool(pairs.iter().any(|(key, _)| key == item)),
        (Op::Contains, [Str(text), Str(part)]) => Bool(text.contains(&**part)),
        (Op::Fact(fact), [Str(name)]) => dtype_fact(*fact, name).ok_or_else(undefined)?,
        (Op::Call(builtin), args) => builtin.call(args)?,
        (Op::Member(position), [Dict(members)]) => members.get(*position).ok_or_else(undefined)?.1.clone(),
        _ => return Err(undefined()),
    })
}

fn compare(operator: &str, a: &Value, b: &Value) -> bool {
    let order = match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.partial_cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        _ => (a == b).then_some(Ordering::Equal),
    };
    match order {
        Some(Ordering::Less) => matches!(operator, "<" | "<=" | "!="),
        Some(Ordering::Equal) => matches!(operator, "==" | "<=" | ">="),
        Some(Ordering::Greater) => matches!(operator, ">" | ">=" | "!="),
        None => operator == "!=",
    }
}

fn convert(value: &Value, ty: &Type) -> Eval<Value> {
    Ok(match (value, ty) {
        (Value::Bool(value), Type::Int) => Value::Int((*value).into()),
        (Value::Int(value), Type::Float) => Value::Float(eval::float(*value)),
        (Value::Float(value), Type::Int) => Value::Int(eval::whole(*value)?),
        (Value::List(items), Type::Floats | Type::Ints) => {
            let element = if *ty == Type::Floats { Type::Float } else { Type::Int };
            Value::List(items.iter().map(|item| convert(item, &element)).collect::<Eval<_>>()?)
        }
        _ => return Err(fault!("a value has another type than its expression")),
    })
}

fn int_arith(arith: Arith, a: i64, b: i64) -> Eval<i64> {
    match arith {
        Arith::Add => eval::add(a, b),
        Arith::Sub => eval::sub(a, b),
        Arith::Mul => eval::mul(a, b),
        Arith::FloorDiv => eval::floor_div(a, b),
        Arith::CeilDiv => eval::ceil_div(a, b),
        Arith::Rem => eval::rem(a, b),
        Arith::Min => Ok(a.min(b)),
        Arith::Max => Ok(a.max(b)),
        Arith::Pow => eval::pow(a, b),
        Arith::Abs => eval::abs(a),
        Arith::Pow2Ceil => eval::pow2_ceil(a),
        Arith::Log2Ceil => Ok(eval::log2_ceil(a)),
        Arith::Div | Arith::Sqrt | Arith::Floor | Arith::Ceil => Err(fault!("this arithmetic is for floats")),
    }
}

fn float_arith(arith: Arith, a: f64, b: f64) -> Eval<f64> {
    Ok(match arith {
        Arith::Add => a + b,
        Arith::Sub => a - b,
        Arith::Mul => a * b,
        Arith::Div => eval::div(a, b)?,
        Arith::Min => a.min(b),
        Arith::Max => a.max(b),
        Arith::Pow => a.powf(b),
        Arith::Abs => a.abs(),
        Arith::Sqrt => a.sqrt(),
        Arith::Floor => a.floor(),
        Arith::Ceil => a.ceil(),
        Arith::FloorDiv | Arith::CeilDiv | Arith::Rem | Arith::Pow2Ceil | Arith::Log2Ceil => {
            return Err(fault!("this arithmetic is for ints"));
        }
    })
}

/// A decision on atoms, which becomes nested `match`es.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Tree<Leaf> {
    Leaf(Leaf),
    /// An atom, and the subtree for each group of its values.
    Fork(Expr, Vec<(Vec<Value>, Tree<Leaf>)>),
}

impl<Leaf: PartialEq> Tree<Leaf> {
    /// Joins the arms that agree. A fork with one arm left is that arm; with none, it is `None`.
    pub fn fork(atom: Expr, arms: Vec<(Value, Self)>) -> Option<Self> {
        let mut groups: Vec<(Vec<Value>, Self)> = Vec::new();
        for (value, tree) in arms {
            match groups.iter_mut().find(|(_, other)| *other == tree) {
                Some((values, _)) => values.push(value),
                None => groups.push((vec![value], tree)),
            }
        }
        if groups.len() > 1 { Some(Self::Fork(atom, groups)) } else { groups.pop().map(|(_, tree)| tree) }
    }
}
