//! Which of an op's kernels a model's calls may take. What is known of their shapes and attributes rules most out.

use std::collections::HashSet;

use super::infer::Inference;
use super::{Call, Partial};
use crate::dtype::DType;
use crate::ir::{Expr, Value, digest};

/// Past this many different calls of an op, their inputs are forgotten.
const MAX_CALLS: usize = 256;

pub(crate) struct Prospects<'a>(Vec<(&'a [DType], Inference<'a>)>);

impl<'a> Prospects<'a> {
    pub fn new(calls: &'a [Call]) -> Self {
        Self(
            calls
                .iter()
                .filter(|call| call.has_kernels())
                .map(|call| (&call.types[..], Inference::for_kernels(call)))
                .collect(),
        )
    }

    /// Whether a call with these dtypes may pass `guard`, with each atom as it is `decided`.
    pub fn allow(&mut self, dtypes: &[DType], guard: &Expr, decided: &[(Expr, Value)]) -> bool {
        self.0.iter_mut().filter(|(own, _)| *own == dtypes).any(|(_, inference)| {
            let mut may_be = |expr, value: &Value| {
                inference.value(expr).ok().and_then(|own| own.whole()).is_none_or(|own| own == *value)
            };
            may_be(guard, &Value::Bool(true)) && decided.iter().all(|(atom, value)| may_be(atom, value))
        })
    }
}

/// One of each kind of call.
pub(super) fn distinct(calls: &[&Call]) -> Vec<Call> {
    let kinds = |blur: &dyn Fn(&mut Partial, &mut Vec<u32>)| {
        let mut seen = HashSet::new();
        let blurred = calls.iter().map(|call| {
            let (mut call, mut open) = (Call::clone(call), Vec::new());
            call.inputs.iter_mut().flatten().for_each(|input| blur(input, &mut open));
            call
        });
        blurred.filter(|call| seen.insert(digest((call.identity(), format!("{:?}", call.inputs))))).collect::<Vec<_>>()
    };
    Some(kinds(&renumber))
        .filter(|kinds| kinds.len() <= MAX_CALLS)
        .unwrap_or_else(|| kinds(&|input, _| *input = Partial::Unknown))
}

/// Numbers the open values in the order in which they come.
fn renumber(value: &mut Partial, seen: &mut Vec<u32>) {
    match value {
        Partial::List(items) => items.iter_mut().for_each(|item| renumber(item, seen)),
        Partial::Open(number) => {
            let place = seen.iter().position(|own| own == number).unwrap_or(seen.len());
            seen.extend((place == seen.len()).then_some(*number));
            *number = place as u32;
        }
        _ => {}
    }
}
