//! Einsum, as a sum over every value of the labels that the output lacks.

use std::collections::BTreeMap;

use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, unravel};

/// A term's labels. The axes of its ellipsis get digits, the last of which is always 9.
fn labels(term: &str, rank: usize) -> Vec<char> {
    let letters = term.replace("...", "").len();
    term.replace("...", &"0123456789"[10 - (rank - letters)..]).chars().collect()
}

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    if case.op != "Einsum" {
        return None;
    }
    let (equation, inputs) = (case.text("equation").unwrap().replace(' ', ""), case.variadic("inputs"));
    let mut sides = equation.split("->");
    let terms = sides.next().unwrap().split(',').zip(&inputs);
    let terms: Vec<_> = terms.map(|(term, input)| labels(term, input.shape().len())).collect();
    let mut lengths = BTreeMap::new();
    for (label, dim) in terms.iter().zip(&inputs).flat_map(|(term, input)| term.iter().zip(input.shape())) {
        let length = lengths.entry(*label).or_insert(1);
        *length = if *dim == 1 { *length } else { *dim };
    }
    let ellipsis: String = lengths.keys().filter(|label| label.is_ascii_digit()).collect();
    let is_single = |label: &char| label.is_ascii_digit() || equation.matches(*label).count() == 1;
    let output: Vec<_> = match sides.next() {
        Some(term) => term.replace("...", &ellipsis).chars().collect(),
        None => lengths.keys().copied().filter(is_single).collect(),
    };
    let summed: Vec<_> = lengths.keys().copied().filter(|label| !output.contains(label)).collect();
    let [shape, sums] = [&output, &summed].map(|own| own.iter().map(|label| lengths[label]).collect::<Vec<_>>());
    let place = |label: &char| output.iter().chain(&summed).position(|own| own == label).unwrap();
    let places: Vec<Vec<_>> = terms.iter().map(|term| term.iter().map(place).collect()).collect();
    let (dtype, whole) = (inputs[0].dtype(), [&shape[..], &sums].concat());
    let count: usize = sums.iter().product();
    Some(vec![Array::from_fn(dtype, &shape, move |index| {
        let (mut float, mut int) = (0.0, 0i128);
        for term in 0..count {
            let at = unravel(index * count + term, &whole);
            let factors = inputs.iter().zip(&places).map(|(input, places)| {
                input.at(places.iter().zip(input.shape()).fold(0, |index, (place, dim)| index * dim + at[*place] % dim))
            });
            match dtype.is_float() {
                true => float += factors.map(Number::float).product::<f64>(),
                false => int = int.wrapping_add(factors.map(Number::int).fold(1, i128::wrapping_mul)),
            }
        }
        if dtype.is_float() { Number::Float(float) } else { Number::Int(int).to(dtype) }
    })])
}
