//! Arithmetic that is the same however an exporter has grouped it.

use opkiln_core::DType;

use crate::place::Placer;
use crate::place::value::{Item, OnGpu, Value};

/// How far back a formula is followed.
const MAX_DEPTH: usize = 6;

/// The coefficients of 1, x, x² and x³.
pub(super) type Polynomial = [f64; 4];

/// Whether coefficients differ by no more than two roundings to the dtype.
pub(super) fn is_near(got: &[f64], want: &[f64], dtype: DType) -> bool {
    let step = if dtype == DType::F32 { f32::EPSILON.into() } else { 1.0 / 1024.0 };
    got.iter().zip(want).all(|(got, want)| (got - want).abs() <= step * want.abs())
}

fn times(a: Polynomial, b: Polynomial) -> Option<Polynomial> {
    let term = |degree: usize| (0..4).filter_map(|i| Some(a[i] * b.get(degree.checked_sub(i)?)?)).sum::<f64>();
    (4..7).all(|degree| term(degree) == 0.0).then(|| std::array::from_fn(term))
}

impl Placer<'_> {
    /// A constant of one element that gives `beside` no more axes.
    pub(super) fn number(&mut self, value: &Value, beside: &Value) -> Option<f64> {
        let rank = beside.on_gpu()?.shape.list().map_or(0, <[_]>::len);
        match self.as_host(value, 1).ok()?.filter(|host| host.shape.len() <= rank)?.items[..] {
            [Item::Float(number)] => Some(number),
            [Item::Int(number)] => Some(number as f64),
            _ => None,
        }
    }

    /// `value` as a constant times some factors, which are added to `factors`.
    pub(super) fn factors(&mut self, value: &Value, factors: &mut Vec<Value>, depth: usize) -> f64 {
        let made = self.sole_maker(value).filter(|_| depth < MAX_DEPTH);
        if let Some((op, [[a, b], _])) = made.as_ref().and_then(|made| Some((&*made.node.op, made.either_way()?))) {
            match (op, self.number(a, b), self.number(b, a)) {
                ("Mul", Some(number), _) => return number * self.factors(b, factors, depth + 1),
                ("Mul", _, Some(number)) => return number * self.factors(a, factors, depth + 1),
                ("Div", _, Some(number)) => return self.factors(a, factors, depth + 1) / number,
                ("Mul", ..) => return self.factors(a, factors, depth + 1) * self.factors(b, factors, depth + 1),
                _ => {}
            }
        }
        factors.push(value.clone());
        1.0
    }

    /// `value` as a polynomial of `x`, with the shape of `x`.
    pub(super) fn polynomial(&mut self, value: &Value, x: &OnGpu) -> Option<Polynomial> {
        self.expand(value, x, 0)
    }

    fn expand(&mut self, value: &Value, x: &OnGpu, depth: usize) -> Option<Polynomial> {
        match value.on_gpu() {
            Some(own) if own.var == x.var => return Some([0.0, 1.0, 0.0, 0.0]),
            Some(_) => {}
            None => return Some([self.number(value, &Value::Tensor(x.clone()))?, 0.0, 0.0, 0.0]),
        }
        let made = self.sole_maker(value).filter(|_| depth < MAX_DEPTH)?;
        let a = self.expand(made.input(0)?, x, depth + 1)?;
        if &*made.node.op == "Neg" {
            return Some(a.map(|own| -own));
        }
        let b = self.expand(made.input(1)?, x, depth + 1)?;
        match (&*made.node.op, b) {
            ("Add", _) => Some(std::array::from_fn(|i| a[i] + b[i])),
            ("Mul", _) => times(a, b),
            ("Div", [divisor, 0.0, 0.0, 0.0]) => Some(a.map(|own| own / divisor)),
            ("Pow", [2.0, 0.0, 0.0, 0.0]) => times(a, a),
            ("Pow", [3.0, 0.0, 0.0, 0.0]) => times(times(a, a)?, a),
            _ => None,
        }
    }

    /// `value` as a sum of another and a constant.
    pub(super) fn offset(&mut self, value: &Value) -> Option<(Value, f64)> {
        let sum = self.made_by("Add", value)?;
        sum.either_way()?.into_iter().find_map(|[other, constant]| Some((other.clone(), self.number(constant, other)?)))
    }
}
