//! A model's state: inputs whose next values are some of its outputs.

use std::collections::{HashMap, HashSet};

use opkiln_codegen::catalog::Catalog;

use crate::error::{Result, refuse};
use crate::graph::{Attribute, Id, Imported, MICROSOFT, Node, Port, Type};

/// GroupQueryAttention's inputs for the past keys and values, with its outputs for their next values.
const CACHES: [(usize, usize); 2] = [(3, 1), (4, 2)];
const TOTAL_LENGTH: usize = 6;
/// What gives that length a meaning beside the cache's size: position ids and a bias.
const BY_TOTAL_LENGTH: [usize; 2] = [9, 10];

/// What `*` stands for in `name`, if that fits the pattern. A pattern with no `*` fits only itself.
pub(crate) fn fit<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((before, after)) => name.strip_prefix(before)?.strip_suffix(after),
        None => (pattern == name).then_some(""),
    }
}

/// Pairs the inputs and the outputs that fit each pair of patterns.
pub(crate) fn declare(model: &mut Imported, patterns: &[[String; 2]]) -> Result<()> {
    let names = |ports: &[Port]| ports.iter().take(8).map(|port| port.name.clone()).collect::<Vec<_>>();
    let outputs: HashMap<_, _> = model.outputs.iter().enumerate().map(|(i, port)| (&*port.name, i)).collect();
    let mut taken = HashSet::new();
    for [from, to] in patterns {
        let fitting: Vec<_> = model.inputs.iter().filter_map(|port| Some((port, fit(from, &port.name)?))).collect();
        if fitting.is_empty() {
            refuse!("no input fits the state {from:?}: the first are {:?}", names(&model.inputs));
        }
        for (input, part) in fitting {
            let (name, next) = (&input.name, to.replacen('*', part, 1));
            let Some(&output) = outputs.get(&*next) else {
                refuse!("the state {name:?} has no output {next:?}: the first are {:?}", names(&model.outputs));
            };
            if !matches!(&input.ty, Type::Tensor(_, Some(_))) {
                refuse!("the state {name:?} is {}, and must be a tensor of a known rank", input.ty);
            }
            if !taken.insert(output) || model.states.insert(input.id, output).is_some() {
                refuse!("{name:?} or {next:?} is declared as state twice");
            }
        }
    }
    Ok(())
}

/// Finds the attention nodes that can add to their caches where those lie, as nothing else needs either value.
pub(crate) fn update_in_place(model: &mut Imported, catalog: &Catalog) {
    let uses = model.graph.count_uses(model.names.len());
    let is_sole = |node: &Node, (past, present): (usize, usize)| {
        let (past, present) = (node.input(past)?, node.output(present)?);
        Some(model.outputs[*model.states.get(&past)?].id == present && uses[past.0] == 1 && uses[present.0] == 1)
    };
    for mut node in std::mem::take(&mut model.graph.nodes) {
        let is_attention = (&*node.domain, &*node.op) == (MICROSOFT, "GroupQueryAttention")
            && catalog.find_own(&node.domain, &node.op).is_none();
        let is_apart = |past: usize| node.inputs.iter().filter(|own| **own == node.input(past)).count() == 1;
        let is_in_place =
            is_attention && CACHES.into_iter().all(|cache| is_sole(&node, cache) == Some(true) && is_apart(cache.0));
        if let Some(y) = node.output(0).filter(|_| is_in_place && node.outputs.iter().skip(3).all(Option::is_none)) {
            model.in_place.insert(y);
            // The lengths are on the GPU, so one plan can serve every step.
            if node.input(TOTAL_LENGTH).is_some() && BY_TOTAL_LENGTH.iter().all(|own| node.input(*own).is_none()) {
                let capacity = Some(Id(model.names.len()));
                model.names.push(node.name.clone());
                let axis = Node::new(&node.name, "Shape", vec![node.input(CACHES[0].0)], vec![capacity]);
                model.graph.nodes.push(axis.with("start", Attribute::Int(2)).with("end", Attribute::Int(3)));
                node.inputs[TOTAL_LENGTH] = capacity;
            }
        }
        model.graph.nodes.push(node);
    }
}
