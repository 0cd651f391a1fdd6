//! A member's expressions and variants, in terms of the graph's own call.

use std::collections::{BTreeMap, HashMap};

use super::{Argument, Member, Operand, Place};
use crate::check::types;
use crate::ir::{Arith, DTypeFact, Expr, Given, Node, Op, Type, Value};
use crate::model::{
    AttributeKind, Binding, Check, Choice, Field, Grid, Group, Params, Part, Pass, Resource, Scratch, Source, Variant,
};

pub(super) struct Substitution<'a> {
    member: &'a Member,
    /// Its number in the graph.
    number: usize,
    done: HashMap<*const Node, Expr>,
}

/// Where a member's tensors are, among the graph's.
pub(super) struct Places<'a> {
    /// By member.
    pub made: &'a [Source],
    pub result: Source,
    pub first_scratch: usize,
}

impl Places<'_> {
    pub fn of(&self, place: Place) -> Source {
        match place {
            Place::Input(port) => Source::Input(port),
            Place::Made(member) => self.made[member],
        }
    }
}

impl<'a> Substitution<'a> {
    pub fn new(member: &'a Member, number: usize) -> Self {
        Self { member, number, done: HashMap::new() }
    }

    /// `expr` must be one of the callee's own, which outlive this.
    pub fn expr(&mut self, expr: &'a Expr) -> Expr {
        let key = std::ptr::from_ref::<Node>(expr);
        if let Some(done) = self.done.get(&key) {
            return done.clone();
        }
        let args: Vec<_> = expr.args.iter().map(|arg| self.expr(arg)).collect();
        let shapes = args.first().filter(|list| list.op == Op::List && list.ty == Type::Shapes);
        let new = match (&expr.op, shapes, args.get(1).map(|index| &index.op)) {
            (Op::Given(given, _), ..) => self.given(given, expr),
            // A list of shapes borrows them, so it can't be a local.
            (Op::Named(..), Some(list), _) => list.clone(),
            (Op::Len, Some(list), _) => Expr::int(list.args.len() as i64),
            (Op::Index, Some(list), Some(Op::Const(Value::Int(at)))) if let Some(shape) = nth(&list.args, *at) => shape,
            (op, ..) => Expr::new(op.clone(), expr.ty.clone(), args),
        };
        self.done.insert(key, new.clone());
        new
    }

    fn option(&mut self, expr: &'a Option<Expr>) -> Option<Expr> {
        expr.as_ref().map(|expr| self.expr(expr))
    }

    fn given(&self, given: &Given, own: &Expr) -> Expr {
        let Member { inputs, attributes, callee, .. } = self.member;
        let absent = || Expr::new(Op::Missing("the graph leaves it out".into()), own.ty.clone(), Vec::new());
        let is_set = |value: &Expr| types::defined(value).unwrap_or(Expr::bool(true));
        match *given {
            Given::TypeVar(var) => self.member.types[var].clone(),
            Given::CallerCode(var) => self.member.types[var].apply(Op::Fact(DTypeFact::OnnxCode), Type::Int),
            Given::InputShape(i) if own.ty == Type::Shapes => {
                Expr::new(Op::List, Type::Shapes, inputs[i].operands().iter().map(Operand::shape).cloned().collect())
            }
            Given::InputShape(i) => inputs[i].operands().first().map_or_else(absent, |own| own.shape().clone()),
            Given::InputPresent(i) => match (&inputs[i], inputs[i].operands().first()) {
                (Argument::Host(value), _) => is_set(value),
                (_, Some(Operand::Tensor(tensor))) => tensor.is_present.clone(),
                (_, number) => Expr::bool(number.is_some()),
            },
            Given::HostInput(i) => {
                if let Argument::Host(value) = &inputs[i] {
                    value.clone()
                } else {
                    absent()
                }
            }
            Given::OutputWanted(_) | Given::InPlace(_) => Expr::bool(false),
            Given::AttributeSet(i) => attributes[i].as_ref().map_or(Expr::bool(false), is_set),
            Given::Attribute(i) => {
                let attribute = &callee.op.signature.attributes[i];
                let default = match (&attribute.default, &attribute.kind) {
                    (Some(value), AttributeKind::Plain(ty)) => {
                        Some(Expr::new(Op::Const(value.clone()), ty.clone(), vec![]))
                    }
                    _ => None,
                };
                match (attributes[i].clone(), default) {
                    (Some(value), Some(default)) if let Some(is_set) = types::defined(&value) => {
                        is_set.choose(value, default)
                    }
                    (value, default) => value.or(default).unwrap_or_else(absent),
                }
            }
            // Equal expressions are computed once, and each member must draw its own.
            Given::Nonce => own.arith(Arith::Max, &Expr::int(i64::MIN + 1 + self.number as i64)),
            _ => own.clone(),
        }
    }

    pub fn check(&mut self, check: &'a Check) -> Check {
        let part = |part: &'a Part| match part {
            Part::Text(text) => Part::Text(text.clone()),
            Part::Value(value, source) => Part::Value(self.expr(value), source.clone()),
        };
        let message = check.message.iter().map(part).collect();
        Check { condition: self.expr(&check.condition), message, is_limit: check.is_limit }
    }

    pub fn names(&mut self, pass: &'a Pass) -> BTreeMap<String, Expr> {
        pass.names.iter().map(|(name, value)| (name.clone(), self.expr(value))).collect()
    }

    pub fn field(&mut self, field: &'a Field) -> Field {
        Field { value: self.expr(&field.value), ..field.clone() }
    }

    pub fn variant(&mut self, variant: &'a Variant, stage: usize, places: &Places<'_>) -> Variant {
        let scratch = |own: &'a Scratch| Scratch {
            id: own.id.clone(),
            dtype: self.expr(&own.dtype),
            shape: self.expr(&own.shape),
            count: self.expr(&own.count),
        };
        Variant {
            scratch: variant.scratch.iter().map(scratch).collect(),
            id: variant.id.clone(),
            stage,
            requires: self.expr(&variant.requires),
            when: self.expr(&variant.when),
            demote_when: self.option(&variant.demote_when),
            superseded_by: variant.superseded_by.clone(),
            passes: variant.passes.iter().map(|pass| self.pass(pass, places)).collect(),
        }
    }

    fn pass(&mut self, pass: &'a Pass, places: &Places<'_>) -> Pass {
        Pass {
            when: self.option(&pass.when),
            repeat: self.option(&pass.repeat),
            groups: pass.groups.iter().map(|own| Group { count: self.expr(&own.count), ..own.clone() }).collect(),
            bindings: pass.bindings.iter().map(|own| self.binding(own, places)).collect(),
            grid: match &pass.grid {
                Grid::Exact(sizes) => Grid::Exact(sizes.each_ref().map(|size| self.expr(size))),
                Grid::Folded(count) => Grid::Folded(self.expr(count)),
                Grid::Pinned(count, pins) => {
                    Grid::Pinned(self.expr(count), pins.each_ref().map(|pin| self.option(pin)))
                }
            },
            turns: self.option(&pass.turns),
            workgroup_size: pass.workgroup_size.as_ref().map(|(size, span)| (self.expr(size), span.clone())),
            ..Pass::new(&pass.id, &pass.shader, &pass.search, &pass.span, self.names(pass))
        }
    }

    fn binding(&mut self, binding: &'a Binding, places: &Places<'_>) -> Binding {
        let mut choices = Vec::new();
        for choice in &binding.choices {
            let (when, (source, item)) = (self.expr(&choice.when), self.tensor(choice.source, &choice.item, places));
            choices.extend(
                self.items(choice.source, &choice.item, places)
                    .into_iter()
                    .map(|own| Choice { when: Expr::all([when.clone(), own.when.clone()]), ..own }),
            );
            choices.push(Choice { when, source, item });
        }
        let resource = match &binding.resource {
            Resource::Tensor { source, item, element_type, writable } => {
                choices.extend(self.items(*source, item, places));
                let (source, item) = self.tensor(*source, item, places);
                Resource::Tensor { source, item, element_type: self.expr(element_type), writable: *writable }
            }
            Resource::Fault { message, reports_index } => {
                Resource::Fault { message: message.clone(), reports_index: *reports_index }
            }
            Resource::Params(params) => Resource::Params(Params::new(
                &params.struct_name,
                params.fields.iter().map(|own| self.field(own)).collect(),
            )),
        };
        Binding {
            port_name: binding.port_name.clone(),
            length: self.option(&binding.length),
            stand_in: binding
                .stand_in
                .as_ref()
                .map(|(scratch, when)| (places.first_scratch + scratch, self.expr(when))),
            choices,
            ..Binding::new(binding.name.clone(), binding.span.clone(), resource)
        }
    }

    /// What stands for one of the callee's tensors. For an item of an input, it is what [`Self::items`] leaves.
    fn tensor(&mut self, source: Source, item: &'a Option<Expr>, places: &Places<'_>) -> (Source, Option<Expr>) {
        match source {
            Source::Input(port) if item.is_none() => {
                let tensor = self.member.inputs[port].operands().first().and_then(Operand::tensor);
                (tensor.map_or(Source::Nothing, |own| places.of(own.place)), None)
            }
            Source::Output(0) => (places.result, self.option(item)),
            Source::Scratch(scratch) => (Source::Scratch(places.first_scratch + scratch), self.option(item)),
            _ => (Source::Nothing, None),
        }
    }

    /// The tensors of a variadic input lie apart in a graph, so an item is a choice among them.
    fn items(&mut self, source: Source, item: &'a Option<Expr>, places: &Places<'_>) -> Vec<Choice> {
        let (Source::Input(port), Some(item)) = (source, self.option(item)) else { return Vec::new() };
        let tensors = self.member.inputs[port].operands().iter().filter_map(Operand::tensor);
        let choice = |(i, own): (i64, &super::Tensor)| Choice {
            when: item.equals(&Expr::int(i)),
            source: places.of(own.place),
            item: None,
        };
        (0..).zip(tensors).map(choice).collect()
    }
}

fn nth(items: &[Expr], at: i64) -> Option<Expr> {
    opkiln_core::eval::at(&Vec::from_iter(items), at).ok().cloned()
}
