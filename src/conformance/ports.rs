//! Fits a case to an op: upstream's files name ports as upstream's manifests do, and those aren't at hand.
//!
//! A name that fits no port, or more than one, is left as it is, for the call to refuse.

use std::collections::BTreeMap;

use super::keys::{Parsed, folded};
use super::tensor::exactly;
use super::{Array, Attribute, Case, Number};
use crate::call::TypeRef;
use crate::dynamic::{Op, Port, position};
use crate::error::error;
use crate::{DType, Result};

/// Names that say only that a port is the next one.
const GENERIC_INPUTS: [&str; 10] = ["a", "b", "c", "x", "y", "z", "input", "data", "in", "src"];
const GENERIC_OUTPUTS: [&str; 7] = ["c", "y", "z", "output", "out", "result", "dst"];
const SYNONYMS: [(&str, &str); 7] = [
    ("weight", "w"),
    ("weights", "w"),
    ("gamma", "scale"),
    ("beta", "bias"),
    ("weight", "scale"),
    ("idx", "indices"),
    ("index", "indices"),
];

/// The case with the op's own names for its ports, and each argument where the op takes it.
pub(super) fn fit(case: &Case, op: &Op) -> Result<Case> {
    let mut case = case.clone();
    let is_attribute = |name: &str| op.attributes.iter().any(|(own, _)| *own == name);
    for key in &case.strays {
        let homes = [
            (is_attribute(key), "attrs"),
            (position(op.inputs(), key).is_some(), "inputs"),
            (position(op.outputs(), key).is_some(), "outputs"),
        ];
        if let Some((_, home)) = homes.iter().find(|(is_there, _)| *is_there) {
            return Err(error!(Invalid, "\"{key}\" is misplaced: it belongs in \"{home}\", not in the case itself"));
        }
    }
    // What ONNX has made an input, an older opset had as an attribute.
    for (name, value) in std::mem::take(&mut case.attrs) {
        let is_host = position(op.inputs(), &name).is_some_and(|port| op.inputs()[port].is_host());
        match as_tensor(&value).filter(|_| is_host && !is_attribute(&name)) {
            Some(array) => case.inputs.push((name, array)),
            None => case.attrs.push((name, value)),
        }
    }
    rename(&mut case.inputs, op.inputs(), &GENERIC_INPUTS);
    rename(&mut case.outputs, op.outputs(), &GENERIC_OUTPUTS);
    for (port, expected) in &case.outputs {
        let name = format!("shape_of_{port}");
        let is_open = is_attribute(&name) && case.attrs.iter().all(|(own, _)| *own != name);
        case.attrs.extend(expected.shape.clone().filter(|_| is_open).map(|shape| (name, shape.into())));
    }
    for i in 0..case.attrs.len() {
        let (name, value) = &case.attrs[i];
        if let Some(element) = as_element(name, value, &case, op) {
            case.attrs[i].1 = element.map_err(|why| error!(Invalid, "{name}: {why}"))?.into();
        }
    }
    Ok(case)
}

/// The dtype that the case's tensors give a type variable.
fn dtype_of(var: TypeRef, case: &Case, op: &Op) -> Option<DType> {
    let is_of = |ports: &[Port], name: &str| position(ports, name).is_some_and(|port| ports[port].dtype == var);
    let input = case.inputs.iter().find(|(name, _)| is_of(op.inputs(), name)).map(|(_, array)| array.dtype());
    input.or_else(|| case.outputs.iter().filter(|(name, _)| is_of(op.outputs(), name)).find_map(|(_, own)| own.dtype))
}

/// A bare number as the tensor of one element that an attribute takes.
fn as_element(name: &str, value: &Attribute, case: &Case, op: &Op) -> Option<Parsed<Array>> {
    let (_, var) = op.attributes.iter().find(|(own, _)| *own == name && op.elements.contains(own))?;
    let number = match value {
        Attribute::Number(number) => *number,
        Attribute::List(numbers) if numbers.len() == 1 => numbers[0],
        _ => return None,
    };
    let dtype = dtype_of(*var, case, op).unwrap_or(DType::F32);
    Some(exactly(number, dtype).map(|number| Array::new(dtype, &[1], [number])))
}

/// Whether an output's dtype follows from nothing but the case's word for it, so that it must be given a tensor.
pub(super) fn needs_targets(case: &Case, op: &Op) -> bool {
    let is_bound = |var: TypeRef| {
        case.inputs
            .iter()
            .any(|(name, _)| position(op.inputs(), name).is_some_and(|port| op.inputs()[port].dtype == var))
    };
    let is_open = |port: &Port| match port.dtype {
        TypeRef::Var(var) => {
            op.type_defaults[var] == TypeRef::None && op.attributes.iter().all(|own| own.1 != port.dtype)
        }
        _ => false,
    };
    op.outputs().iter().any(|port| is_open(port) && !is_bound(port.dtype))
}

fn as_tensor(attribute: &Attribute) -> Option<Array> {
    let (shape, numbers) = match attribute {
        Attribute::Number(number) => (vec![], vec![*number]),
        Attribute::List(numbers) => (vec![numbers.len()], numbers.clone()),
        Attribute::Tensor(array) => return Some(array.clone()),
        Attribute::Text(_) | Attribute::Texts(_) => return None,
    };
    let is_int = |number: &Number| matches!(number, Number::Int(int) if i64::try_from(*int).is_ok());
    Some(Array::new(if numbers.iter().all(is_int) { DType::I64 } else { DType::F32 }, &shape, numbers))
}

/// `x10` as `("x", Some(10))`, which sorts after `x2`.
fn numbered(name: &str) -> (String, Option<u64>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (folded(stem), name[stem.len()..].parse().ok())
}

fn is_spelling(name: &str, own: &str) -> bool {
    // Upstream marks some tensors' names with a `T`.
    [name, name.strip_suffix('T').unwrap_or(name)].iter().any(|name| folded(name) == folded(own))
}

/// Whether one name is the other cut short or drawn out, as `mask` is `attn_mask`.
fn is_related(name: &str, own: &str) -> bool {
    let (name, own) = (folded(name), folded(own));
    let is_end_of = |part: &str, whole: &str| part.len() >= 3 && (whole.starts_with(part) || whole.ends_with(part));
    is_end_of(&name, &own) || is_end_of(&own, &name) || SYNONYMS.contains(&(&name, &own))
}

fn rename<T>(given: &mut [(String, T)], ports: &[Port], generic: &[&str]) {
    let mut names =
        Matching { ports, found: given.iter().map(|(name, _)| (name.clone(), position(ports, name))).collect() };
    if names.open().next().is_some() {
        names.match_by(is_spelling);
        if let Some(port) = ports.iter().position(Port::is_variadic) {
            names.match_series(port, generic);
            given.sort_by_cached_key(|(name, _)| numbered(name));
        }
        names.match_in_order(generic);
        names.match_by(is_related);
    }
    for (name, _) in given {
        if let Some(port) = names.found[name.as_str()] {
            *name = ports[port].name().to_owned();
        }
    }
}

/// The names in a case, and the port of each that has one so far.
struct Matching<'a> {
    ports: &'a [Port],
    found: BTreeMap<String, Option<usize>>,
}

impl Matching<'_> {
    fn open(&mut self) -> impl Iterator<Item = (&String, &mut Option<usize>)> {
        self.found.iter_mut().filter(|(_, port)| port.is_none())
    }

    fn free(&self) -> Vec<usize> {
        (0..self.ports.len()).filter(|port| !self.found.values().any(|own| *own == Some(*port))).collect()
    }

    fn match_by(&mut self, fits: fn(&str, &str) -> bool) {
        let (ports, mut free) = (self.ports, self.free());
        for (name, found) in self.open() {
            let is_fit =
                |port: &usize| [ports[*port].name(), ports[*port].onnx_name()].iter().any(|own| fits(name, own));
            if let [port] = free.iter().copied().filter(is_fit).collect::<Vec<_>>()[..] {
                free.retain(|other| *other != port);
                *found = Some(port);
            }
        }
    }

    /// Upstream has no variadic ports, but `a`, `b`, `c` or `x0`, `x1`.
    fn match_series(&mut self, port: usize, generic: &[&str]) {
        for (name, found) in self.open() {
            if name.len() == 1 || numbered(name).1.is_some() || generic.contains(&folded(name).as_str()) {
                *found = Some(port);
            }
        }
    }

    fn match_in_order(&mut self, generic: &[&str]) {
        let ports = self.ports;
        let required = self.free().into_iter().filter(|port| !ports[*port].is_optional());
        let names = self.open().filter(|(name, _)| generic.iter().any(|own| is_spelling(name, own)));
        names.zip(required).for_each(|((_, found), port)| *found = Some(port));
    }
}
