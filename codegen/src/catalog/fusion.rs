//! Several of a model's calls as one, of an op that is composed for them.
//!
//! That op has its anchor's ports and attributes, so layers that differ only in those share it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::group::Kind;
use super::{Call, Catalog, Op, Partial};
use crate::check::attribute_atom;
use crate::diagnostic::{Error, Result};
use crate::dtype::DType;
use crate::fuse::{Argument, Arguments, Callee, Form, Graph, Operand, Role, Tensor};
use crate::ir::{Expr, Given, Op as Operation, Type, digest};
use crate::model::{AttributeKind, Operator, Port, Signature, TypeRef};

pub(super) const DOMAIN: &str = "opkiln.composed";
/// How many of its members an op is named after.
const MAX_NAMED: usize = 4;

/// What a step is given.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Link {
    /// The result of an earlier member of the group.
    Made(usize),
    /// A tensor from outside it, by a number that tells it from the others.
    Tensor(u32),
    /// A constant of one element, which becomes a host input.
    Number,
}

/// A member's call, with a link for each tensor of each port if it is a step.
type Member<'a> = (&'a Call, Vec<Vec<Link>>);

/// An input that the anchor lacks.
#[derive(Hash)]
struct Extra {
    /// The first member, port and item that takes it.
    at: [usize; 3],
    dtype: DType,
    /// A tensor's, or else a number's rank.
    form: std::result::Result<Form, usize>,
}

/// The ops that have been composed.
#[derive(Default)]
pub(super) struct Composed {
    /// By what they are made of.
    ops: HashMap<u64, Arc<Op>>,
    /// How often each name has been asked for, by its module's.
    names: HashMap<String, usize>,
}

impl Composed {
    /// `stem`, with a number if another op has that.
    fn name(&mut self, stem: String) -> String {
        let count = self.names.entry(super::snake(&stem).to_string()).or_default();
        *count += 1;
        match *count {
            1 => stem,
            number => self.name(format!("{stem}{number}")),
        }
    }
}

impl Call {
    /// What it can be in a group.
    pub fn kind(&self) -> Kind {
        let signature = &self.op.operator.signature;
        let is_scalar = |port: &Port| port.host == Some(Type::Scalar);
        let has_scalars = signature.inputs.iter().any(is_scalar)
            || signature.attributes.iter().any(|own| matches!(own.kind, AttributeKind::Scalar(_)));
        let has_hosts = signature.inputs.iter().any(|port| port.host.is_some());
        match self.op.role.with_counts(|port| self.inputs[port].len()).kind() {
            _ if self.is_packed() => Kind::Other,
            _ if has_scalars || !self.wanted[0] || self.wanted[1..].contains(&true) => Kind::Other,
            Kind::Step { .. } if has_hosts => Kind::Other,
            Kind::Anchor { .. } if signature.inputs.iter().any(|port| port.variadic) => Kind::Other,
            Kind::Anchor { .. } if !self.dtype(signature.outputs[0].dtype).is_float() => Kind::Other,
            kind => kind,
        }
    }

    /// Whether it can take one of its tensors from an earlier step.
    pub fn can_join(&self, port: usize, item: usize) -> bool {
        self.op.role.walks(port, item)
    }

    /// Equal for results of one dtype that have their axes of length 1 in the same places. A chain that changes those
    /// widens its anchor's result, and so is no epilogue.
    pub fn likeness(&self) -> u64 {
        let ones = self
            .result_shape()
            .list()
            .map(|dims| dims.iter().map(|length| *length == Partial::Int(1)).collect::<Vec<_>>());
        digest((self.dtype(self.op.operator.signature.outputs[0].dtype), ones))
    }

    /// The same call with its two tensors swapped.
    pub fn swapped(&self) -> Self {
        let mut call = self.clone();
        call.inputs.iter_mut().for_each(|items| items.reverse());
        call.inputs.reverse();
        call
    }

    fn result_shape(&self) -> Partial {
        let outputs = self.clone().outputs(&[true]).ok();
        outputs.and_then(|all| all.into_iter().next()?).map_or(Partial::Unknown, |output| output.shape)
    }

    fn callee(&self) -> Callee {
        Callee { op: self.op.operator.clone(), role: self.op.role.clone() }
    }
}

impl Catalog {
    /// The one call for a group, whose anchor is first if it has one.
    ///
    /// Its ports are the anchor's, and then one for each member, port and item of the list that comes with it.
    pub fn fuse(&self, members: &[Member<'_>]) -> std::result::Result<(Call, Vec<[usize; 3]>), Error> {
        let anchor = Some(members[0].0).filter(|call| !matches!(call.op.role, Role::Step(_)));
        let (extras, links) = extras(members);
        let steps = members.iter().skip(usize::from(anchor.is_some())).map(|(call, _)| call.identity());
        let key =
            digest((anchor.map(|call| (&call.op.folder, &call.types)), steps.collect::<Vec<_>>(), &extras, &links));
        let mut composed = self.composed.borrow_mut();
        if !composed.ops.contains_key(&key) {
            let name = composed.name(members.iter().take(MAX_NAMED).map(|(call, _)| call.op.name()).collect());
            let folder = Path::new(DOMAIN).join(&name);
            composed.ops.insert(key, Op::new(compose(name, anchor, members, &extras, &links)?, &folder)?);
        }
        let mut call = Call::new(composed.ops[&key].clone());
        let inputs = extras.iter().map(|Extra { at: [member, port, item], form, .. }| {
            vec![if form.is_ok() { members[*member].0.input(*port, *item).1 } else { Partial::Unknown }]
        });
        call.inputs = anchor.iter().flat_map(|call| call.inputs.clone()).chain(inputs).collect();
        if let Some(anchor) = anchor {
            let own = anchor.op.operator.signature.attributes.iter().zip(&anchor.attributes);
            call.attributes = own.filter(|(own, _)| is_plain(&own.kind)).map(|(_, value)| value.clone()).collect();
        }
        Ok((call, extras.iter().map(|extra| extra.at).collect()))
    }
}

fn is_plain(kind: &AttributeKind) -> bool {
    matches!(kind, AttributeKind::Plain(_))
}

/// The inputs that the steps bring, and the links with each of those as a `Tensor` of its place in that list.
fn extras(members: &[Member<'_>]) -> (Vec<Extra>, Vec<Vec<Vec<Link>>>) {
    let shape = members[members.len() - 1].0.result_shape();
    let (mut extras, mut sources, mut links) = (Vec::new(), Vec::new(), Vec::new());
    for (member, (call, own)) in members.iter().enumerate() {
        for (port, items) in links.push_mut(own.clone()).iter_mut().enumerate() {
            for (item, link) in items.iter_mut().enumerate().filter(|(_, link)| !matches!(link, Link::Made(_))) {
                let known = sources.iter().position(|own| own == link && *own != Link::Number);
                if known.is_none() {
                    let (dtype, own) = call.input(port, item);
                    let form = if *link == Link::Number {
                        Err(own.list().map_or(0, <[_]>::len))
                    } else {
                        Ok(form(&own, &shape))
                    };
                    extras.push(Extra { at: [member, port, item], dtype: DType::of(dtype), form });
                    sources.push(*link);
                }
                *link = Link::Tensor(known.unwrap_or(extras.len() - 1) as u32);
            }
        }
    }
    (extras, links)
}

/// How `own` lies along `whole`, where no length turns out to be 1 that may be more.
fn form(own: &Partial, whole: &Partial) -> Form {
    let (Some(own), Some(whole)) = (own.list(), whole.list()) else { return Form::Unknown };
    let is_one = |length: &Partial| *length == Partial::Int(1);
    if own.iter().filter(|length| !is_one(length)).count() == whole.iter().filter(|length| !is_one(length)).count() {
        return Form::Whole;
    }
    let back = whole.iter().rev().take_while(|length| is_one(length)).count();
    if own.iter().rev().nth(back).is_none_or(is_one) { Form::Splat } else { Form::Vector }
}

fn compose(
    name: String,
    anchor: Option<&Call>,
    members: &[Member<'_>],
    extras: &[Extra],
    links: &[Vec<Vec<Link>>],
) -> Result<Operator> {
    let fixed = |call: &Call, port: &Port| {
        let settled = |dtype| TypeRef::Fixed(DType::of(call.dtype(Some(dtype))));
        // Packed bytes keep the name that their port has for them.
        let dtype = port.dtype.map(|dtype| if let TypeRef::Var(_) = dtype { settled(dtype) } else { dtype });
        Port { dtype, position: None, storage: None, ..port.clone() }
    };
    let last = members[members.len() - 1].0;
    let output =
        Port { name: "result".into(), onnx: "result".into(), ..fixed(last, &last.op.operator.signature.outputs[0]) };
    let mut signature = Signature { outputs: vec![output.clone()], ..Signature::default() };
    if let Some(call) = anchor {
        let own = &call.op.operator.signature;
        signature.inputs = own.inputs.iter().map(|port| fixed(call, port)).collect();
        signature.attributes = own.attributes.iter().filter(|own| is_plain(&own.kind)).cloned().collect();
    }
    let mut operands = Vec::new();
    for (number, Extra { dtype, form, .. }) in extras.iter().enumerate() {
        let (port, name, dtype) = (signature.inputs.len(), format!("operand{number}"), TypeRef::Fixed(*dtype));
        let (host, operand) = match *form {
            Ok(form) => (None, Operand::Tensor(Tensor::input(port, dtype, form))),
            Err(rank) => (
                Some(Type::Float),
                Operand::Number(Expr::given(Given::HostInput(port), Type::Float), Expr::list(vec![Expr::int(1); rank])),
            ),
        };
        signature.inputs.push(Port {
            onnx: name.clone(),
            name,
            dtype: Some(dtype).filter(|_| host.is_none()),
            host,
            ..output.clone()
        });
        operands.push(operand);
    }
    let (mut graph, mut results) = (Graph::new(&signature), Vec::<Tensor>::new());
    for ((call, _), links) in members.iter().zip(links) {
        let (own, span) = (&call.op.operator.signature, &call.op.operator.span);
        let mut arguments =
            if results.is_empty() && anchor.is_some() { forwarded(own, &signature) } else { Arguments::none(own) };
        arguments.types = call.types.iter().map(|dtype| Some(TypeRef::Fixed(*dtype))).collect();
        for (input, links) in arguments.inputs.iter_mut().zip(links).filter(|(_, links)| !links.is_empty()) {
            let operand = |link: &Link| match *link {
                Link::Made(member) => Operand::Tensor(results[member].clone()),
                Link::Tensor(extra) => operands[extra as usize].clone(),
                Link::Number => unreachable!("`extras` numbers them as tensors"),
            };
            *input = Argument::Operands(links.iter().map(operand).collect());
        }
        if !results.is_empty() || anchor.is_none() {
            for ((argument, attribute), value) in
                arguments.attributes.iter_mut().zip(&own.attributes).zip(&call.attributes)
            {
                if let (AttributeKind::Plain(ty), Some(value)) = (&attribute.kind, value) {
                    *argument = Some(Expr::new(Operation::Const(value.clone()), ty.clone(), Vec::new()));
                }
            }
        }
        results.push(graph.call(&call.callee(), arguments, span)?);
    }
    graph.finish(
        &results[results.len() - 1..],
        Operator::new(name, DOMAIN, members[0].0.op.operator.span.clone(), signature),
    )
}

/// Hands an anchor what the composed op is given.
fn forwarded(own: &Signature, composed: &Signature) -> Arguments {
    let mut arguments = Arguments::none(own);
    let if_set = |value: Expr, is_optional: bool, is_set: Given| {
        if is_optional { value.only_if(&Expr::given(is_set, Type::Bool), "it isn't given".into()) } else { value }
    };
    for (i, (input, port)) in arguments.inputs.iter_mut().zip(&composed.inputs).enumerate() {
        *input = match (&port.host, port.dtype) {
            (None, Some(dtype)) => Argument::Operands(vec![Operand::Tensor(Tensor::of_port(i, port, dtype))]),
            (host, _) => {
                let value = Expr::given(Given::HostInput(i), host.clone().unwrap_or(Type::Missing));
                Argument::Host(if_set(value, port.optional, Given::InputPresent(i)))
            }
        };
    }
    let plain = arguments.attributes.iter_mut().zip(&own.attributes).filter(|(_, own)| is_plain(&own.kind));
    for (i, (argument, attribute)) in plain.enumerate() {
        let AttributeKind::Plain(ty) = &attribute.kind else { continue };
        let is_optional = !attribute.required && attribute.default.is_none();
        *argument = Some(if_set(attribute_atom(attribute, i, ty), is_optional, Given::AttributeSet(i)));
    }
    arguments
}
