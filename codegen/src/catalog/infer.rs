//! A manifest's expressions, evaluated on partly known values.
//!
//! What comes out holds for every run that the op accepts. A failure means that no run is accepted.

use std::collections::HashMap;

use opkiln_core::eval;

use super::call::Call;
use super::partial::Partial::{self, Bool, Dict, Int, List, Unknown};
use super::shapes;
use crate::fold;
use crate::ir::{Arith, Expr, Given, Op, Type};

pub(super) type Inferred = Result<Partial, String>;

pub(super) struct Inference<'a> {
    call: &'a Call,
    /// Of a variadic output.
    index: Partial,
    /// Whether a variadic input has as many tensors as the call lists.
    counts: bool,
    memo: HashMap<u64, Inferred>,
}

impl<'a> Inference<'a> {
    pub fn new(call: &'a Call, index: Partial) -> Self {
        Self { call, index, counts: true, memo: HashMap::new() }
    }

    /// A sequence is listed as two tensors, which is right for shapes, and not for the choice of a kernel.
    pub fn for_kernels(call: &'a Call) -> Self {
        Self { counts: false, ..Self::new(call, Unknown) }
    }

    pub fn value(&mut self, expr: &Expr) -> Inferred {
        let expr = expr.unnamed();
        if let Some(known) = self.memo.get(&expr.id) {
            return known.clone();
        }
        let inferred = self.node(expr);
        self.memo.insert(expr.id, inferred.clone());
        inferred
    }

    fn node(&mut self, expr: &Expr) -> Inferred {
        match &expr.op {
            Op::Const(value) => Ok(Partial::of(value)),
            Op::Missing(reason) => Err(reason.clone()),
            Op::Given(given, _) => self.given(given),
            Op::And | Op::Or => self.logic(&expr.args, expr.op == Op::Or),
            Op::If => match self.value(&expr.args[0])? {
                Bool(holds) => self.value(&expr.args[if holds { 1 } else { 2 }]),
                _ => match (self.value(&expr.args[1]), self.value(&expr.args[2])) {
                    (Ok(a), Ok(b)) => Ok(a.either(&b)),
                    (Ok(only), _) | (_, Ok(only)) => Ok(only),
                    (failed, _) => failed,
                },
            },
            op => {
                let args = expr.args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>, _>>()?;
                let Some(whole) = args.iter().map(Partial::whole).collect::<Option<Vec<_>>>() else {
                    return partly(op, &expr.ty, &args);
                };
                match fold::apply(op, &expr.ty, &whole) {
                    Ok(value) => Ok(Partial::of(&value)),
                    Err(fold::Unknown::Failed(reason)) => Err(reason),
                    Err(_) => Ok(Unknown),
                }
            }
        }
    }

    fn given(&self, given: &Given) -> Inferred {
        let (call, signature) = (self.call, &self.call.op.operator.signature);
        Ok(match *given {
            Given::TypeVar(var) => Partial::Text(call.types[var].name.to_owned()),
            Given::CallerCode(var) => Int(call.given[var].row.onnx_code()),
            Given::InputShape(i) if signature.inputs[i].variadic && !self.counts => Unknown,
            Given::InputShape(i) if signature.inputs[i].variadic => List(call.inputs[i].clone()),
            Given::InputShape(i) | Given::HostInput(i) => call.inputs[i].first().cloned().unwrap_or(Unknown),
            Given::InputPresent(i) => Bool(!call.inputs[i].is_empty()),
            Given::OutputWanted(i) => Bool(call.wanted[i]),
            Given::AttributeSet(i) => Bool(call.attributes[i].is_some()),
            Given::Attribute(i) => {
                let own = &signature.attributes[i];
                let value = call.attributes[i].as_ref().or(own.default.as_ref());
                Partial::of(value.ok_or_else(|| format!("the attribute {} isn't set", own.name))?)
            }
            Given::Index => self.index.clone(),
            _ => Unknown,
        })
    }

    /// `or` is settled by a true term and `and` by a false one.
    fn logic(&mut self, terms: &[Expr], settling: bool) -> Inferred {
        let mut is_open = false;
        for term in terms {
            match self.value(term) {
                Ok(Bool(value)) if value == settling => return Ok(Bool(settling)),
                Ok(Bool(_)) => {}
                Err(reason) if !is_open => return Err(reason),
                _ => is_open = true,
            }
        }
        Ok(if is_open { Unknown } else { Bool(!settling) })
    }
}

/// An operation, some of whose arguments aren't wholly known.
fn partly(op: &Op, ty: &Type, args: &[Partial]) -> Inferred {
    Ok(match (op, args) {
        (Op::List, items) => List(items.to_vec()),
        (Op::Len, [List(items)]) => Int(items.len() as i64),
        (Op::Index, [List(items), Int(index)]) => {
            eval::at(&Vec::from_iter(items), *index).map_err(|fault| fault.to_string())?.clone()
        }
        (Op::Slice, [List(items), Int(from), Int(to)]) => List(eval::part(items, *from, *to).to_vec()),
        (Op::Join, [List(a), List(b)]) if *ty != Type::Str => List([&a[..], b].concat()),
        (Op::Compare(operator @ ("==" | "!=")), [a, b]) => {
            a.equals(b).map_or(Unknown, |same| Bool(same == (*operator == "==")))
        }
        (Op::Arith(Arith::Add), [other, Int(0)] | [Int(0), other])
        | (Op::Arith(Arith::Mul), [other, Int(1)] | [Int(1), other]) => other.clone(),
        (Op::Convert, [List(items)]) => List(vec![Unknown; items.len()]),
        (Op::Call(builtin), args) => match (shapes::call(builtin, args)?, ty) {
            // Of a record, just the members that are named are known.
            (Dict(known), Type::Record(record)) => {
                let member = |(name, ..): &(String, _, _)| {
                    let name = Partial::Text(name.clone());
                    let value = known.iter().find(|(own, _)| *own == name).map_or(Unknown, |(_, value)| value.clone());
                    (name, value)
                };
                Dict(record.members.iter().map(member).collect())
            }
            (value, _) => value,
        },
        (Op::Member(position), [Dict(members)]) => members[*position].1.clone(),
        _ => Unknown,
    })
}
