//! What the compiler made of a model, for people and for tools.

use std::collections::{BTreeMap, HashSet};

use opkiln_core::DType;

use crate::emit;
use crate::graph::{self, Dim, Port};
use crate::model::Lowered;
use crate::program::{Block, Input, Program, Type};
use crate::tensor::Elem;

/// A model's `run`, for a tool that calls it without knowing it.
#[derive(Debug)]
pub struct Interface {
    pub inputs: Vec<PortInfo>,
    pub outputs: Vec<PortInfo>,
    pub reads_back: bool,
}

#[derive(Clone, Debug)]
pub struct PortInfo {
    /// In the model.
    pub name: String,
    /// In Rust.
    pub ident: String,
    /// `None` for doubles.
    pub dtype: Option<DType>,
    /// Each a number, a name or `?`. `None` if the rank is unknown.
    pub dims: Option<Vec<String>>,
    pub is_sequence: bool,
    pub is_optional: bool,
    /// Whether `ident` is a field of the state.
    pub is_state: bool,
}

pub(crate) fn interface(program: &Program) -> Interface {
    let info = |(port, ident): (&Port, proc_macro2::Ident)| {
        let mut ty = port.ty.clone();
        let held = if let graph::Type::Optional(held) = &port.ty { held } else { &port.ty };
        let (elem, dims) = ty.tensor_mut().map_or((Elem::Double, None), |(elem, dims)| (*elem, dims.take()));
        PortInfo {
            name: port.name.to_string(),
            ident: ident.to_string(),
            dtype: if let Elem::Of(dtype) = elem { Some(dtype) } else { None },
            dims: dims.map(|dims| dims.iter().map(Dim::to_string).collect()),
            is_sequence: matches!(held, graph::Type::Sequence(_)),
            is_optional: matches!(port.ty, graph::Type::Optional(_)),
            is_state: false,
        }
    };
    let [inputs, outputs] = emit::port_names(program);
    let input = |(input, ident): (&Input, _)| PortInfo { is_state: input.next.is_some(), ..info((&input.port, ident)) };
    let inputs: Vec<_> = program.inputs.iter().zip(inputs).map(input).collect();
    let mut outputs: Vec<_> = program.outputs.iter().map(|output| &output.port).zip(outputs).map(info).collect();
    let states = program.inputs.iter().zip(&inputs).filter_map(|(input, info)| Some((input.next?, info)));
    for (position, info) in states.collect::<BTreeMap<_, _>>() {
        outputs.insert(position, info.clone());
    }
    Interface { inputs, outputs, reads_back: !program.run.reads().is_empty() }
}

pub(crate) fn report(Lowered { imported, program, problems }: &Lowered) -> String {
    let line = |port: &Port, ty: Option<&Type>| {
        format!(
            "  {:?}: {}{}\n",
            port.name,
            port.ty,
            if let Some(Type::Ints | Type::Floats) = ty { ", on the host" } else { "" }
        )
    };
    let input = |port: &Port| {
        let own = program.inputs.iter().find(|input| input.port.id == port.id);
        line(own.map_or(port, |input| &input.port), own.map(|input| &program.vars[input.var].ty))
    };
    let output = |port: &Port| {
        let own = program.outputs.iter().find(|output| output.port.id == port.id);
        line(own.map_or(port, |output| &output.port), own.map(|output| &output.ty))
    };
    let opsets: Vec<_> = imported.opsets.iter().map(|(domain, version)| format!("{domain} {version}")).collect();
    let mut text = format!("Opsets: {}\n", opsets.join(", "));
    let (state, inputs): (Vec<_>, Vec<_>) =
        imported.inputs.iter().partition(|port| imported.states.contains_key(&port.id));
    let stored: HashSet<_> = imported.states.values().copied().collect();
    let outputs = imported.outputs.iter().enumerate().filter(|(position, _)| !stored.contains(position));
    text += &format!("Inputs:\n{}", inputs.into_iter().map(input).collect::<String>());
    text += &format!("Outputs:\n{}", outputs.map(|(_, port)| output(port)).collect::<String>());
    if !state.is_empty() {
        text += &format!("State:\n{}", state.into_iter().map(input).collect::<String>());
    }
    let reads: Vec<_> = program.run.reads().iter().map(|node| format!("  for the node {node:?}\n")).collect();
    if problems.is_empty() {
        let [run, load] = [&program.run, &program.load].map(count_calls);
        text += &format!("Calls: {run}\nCalls at load: {load}\n{}Unsupported: nothing\n", fused(program));
    }
    let scope = if problems.is_empty() { "" } else { ", as far as it compiles" };
    text += &format!(
        "{problems}Reads back{scope}: {}\n",
        if reads.is_empty() { "nothing".into() } else { reads.len().to_string() }
    );
    text + &reads.concat()
}

/// The calls that stand for several nodes.
fn fused(program: &Program) -> String {
    let mut lines = Vec::new();
    program.run.visit(&mut |statement| {
        let (op, nodes) = (statement.op().map(|op| op.call.op().name()), program.nodes(statement));
        lines.extend(op.filter(|_| nodes.len() > 1).map(|op| format!("  {op}: {nodes:?}\n")));
    });
    format!("Calls of several nodes: {}\n{}", lines.len(), lines.concat())
}

fn count_calls(block: &Block) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    block.calls().into_iter().for_each(|call| *counts.entry(call.op().name()).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(op, count)| format!("{op} {count}")).collect();
    if counts.is_empty() { "none".into() } else { counts.join(", ") }
}
