//! The `reduce` ops, and the global pools.

use std::sync::OnceLock;

use opkiln::DType;
use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, ravel, unravel, wrap};

/// A tensor, seen as the rows that some of its axes span.
#[derive(Clone)]
pub struct Rows {
    pub x: Array,
    /// The shape with 1 for each spanned axis, and the shape with 1 for each other axis.
    pub kept: Vec<usize>,
    spanned: Vec<usize>,
}

impl Rows {
    pub fn new(x: &Array, spans: impl Fn(usize) -> bool) -> Self {
        let shape = |wanted: bool| {
            x.shape().iter().enumerate().map(|(axis, &dim)| if spans(axis) == wanted { dim } else { 1 }).collect()
        };
        Self { x: x.clone(), kept: shape(false), spanned: shape(true) }
    }

    pub fn along(x: &Array, axis: i64) -> Self {
        Self::new(x, |other| other == wrap(axis, x.shape().len()))
    }

    pub fn row(&self, row: usize) -> Vec<Number> {
        let length: usize = self.spanned.iter().product();
        let offset = |index, shape: &[usize]| ravel(&unravel(index, shape), self.x.shape());
        (0..length).map(|position| self.x.at(offset(row, &self.kept) + offset(position, &self.spanned))).collect()
    }

    /// Each element of the result is one of `f` of its row, which is worked out once.
    pub fn map(self, dtype: DType, f: impl Fn(Vec<Number>) -> Vec<Number> + Send + Sync + 'static) -> Array {
        let done: Vec<OnceLock<Vec<Number>>> = vec![OnceLock::new(); self.kept.iter().product()];
        Array::from_fn(dtype, self.x.clone().shape(), move |index| {
            let coordinates = unravel(index, self.x.shape());
            let within = |shape: &[usize]| coordinates.iter().zip(shape).fold(0, |at, (c, dim)| at * dim + c % dim);
            let row = within(&self.kept);
            done[row].get_or_init(|| f(self.row(row)))[within(&self.spanned)]
        })
    }
}

pub fn floats(row: &[Number]) -> impl Iterator<Item = f64> + Clone {
    row.iter().map(|x| x.float())
}

/// The position of the greatest element or the least. NaN beats every number.
pub fn winner(row: &[Number], least: bool, last: bool) -> Option<usize> {
    let beats = |a: Number, b: Number| match (a, b) {
        (Number::Int(a), Number::Int(b)) => a != b && (a < b) == least,
        _ if a.float().is_nan() || b.float().is_nan() => !b.float().is_nan(),
        _ => a.float() != b.float() && (a.float() < b.float()) == least,
    };
    (0..row.len())
        .reduce(|best, i| if beats(row[i], row[best]) || (last && !beats(row[best], row[i])) { i } else { best })
}

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let op = case.op.as_str();
    if matches!(op, "CumSum" | "CumProd") {
        return Some(vec![scan(case)]);
    }
    if op == "LogCumSumExp" {
        return Some(vec![log_cum_sum_exp(&case.input("x"), case.int("axis").unwrap_or(0))]);
    }
    if !["Reduce", "Arg", "Global"].iter().any(|family| op.starts_with(family)) {
        return None;
    }
    let x = case.input("x");
    let (dtype, rank) = (x.dtype(), x.shape().len());
    let axes: Vec<usize> = match case.host_ints("axes").unwrap_or_default() {
        _ if op.starts_with("Global") => (2..rank).collect(),
        _ if op.starts_with("Arg") => vec![wrap(case.int("axis").unwrap_or(0), rank)],
        axes if axes.is_empty() && !case.flag("noop_with_empty_axes", false) => (0..rank).collect(),
        axes => axes.iter().map(|&axis| wrap(axis, rank)).collect(),
    };
    let rows = Rows::new(&x, |axis| axes.contains(&axis));
    let keep = case.flag("keepdims", true);
    let shape: Vec<usize> = (0..rank).filter(|axis| keep || !axes.contains(axis)).map(|axis| rows.kept[axis]).collect();
    let (op, last, p) = (op.to_owned(), case.flag("select_last_index", false), case.int("p").unwrap_or(2));
    Some(vec![Array::from_fn(if op.starts_with("Arg") { DType::I64 } else { dtype }, &shape, move |index| {
        let row = rows.row(index);
        match op.as_str() {
            "ArgMax" | "ArgMin" => winner(&row, op == "ArgMin", last).unwrap().into(),
            "ReduceMax" | "GlobalMaxPool" => winner(&row, false, false).map_or(bound(dtype, false), |at| row[at]),
            "ReduceMin" => winner(&row, true, false).map_or(bound(dtype, true), |at| row[at]),
            _ if dtype.is_float() => fold_floats(&op, &row, p as f64).into(),
            _ => Number::Int(fold_ints(&op, &row)),
        }
    })])
}

fn bound(dtype: DType, highest: bool) -> Number {
    let lowest = if dtype.is_signed() { -(1 << (dtype.bits() - 1)) } else { 0 };
    match (dtype.is_float(), highest) {
        (true, true) => f64::INFINITY.into(),
        (true, false) => f64::NEG_INFINITY.into(),
        (false, true) => Number::Int(lowest + (1 << dtype.bits()) - 1),
        (false, false) => Number::Int(lowest),
    }
}

fn fold_floats(op: &str, row: &[Number], p: f64) -> f64 {
    let sum = |f: &dyn Fn(f64) -> f64| floats(row).map(f).sum::<f64>();
    match op {
        "ReduceSum" => sum(&|x| x),
        "ReduceSumSquare" => sum(&|x| x * x),
        "ReduceL1" => sum(&f64::abs),
        "ReduceL2" => sum(&|x| x * x).sqrt(),
        "ReduceMean" | "GlobalAveragePool" => sum(&|x| x) / row.len() as f64,
        "ReduceProd" => floats(row).product(),
        "ReduceLogSum" => sum(&|x| x).ln(),
        "ReduceLogSumExp" => {
            let shift = floats(row).filter(|x| x.is_finite()).reduce(f64::max).unwrap_or(0.0);
            sum(&|x| (x - shift).exp()).ln() + shift
        }
        "GlobalLpPool" => sum(&|x| x.abs().powf(p)).powf(1.0 / p),
        _ => unreachable!("{op}"),
    }
}

fn fold_ints(op: &str, row: &[Number]) -> i128 {
    let sum = |f: fn(i128) -> i128| row.iter().map(|x| f(x.int())).fold(0, i128::wrapping_add);
    match op {
        "ReduceSum" => sum(|x| x),
        "ReduceSumSquare" => sum(|x| x.wrapping_mul(x)),
        "ReduceL1" => sum(i128::abs),
        "ReduceL2" => (sum(|x| x.wrapping_mul(x)) as u128).isqrt() as i128,
        "ReduceMean" => sum(|x| x).checked_div(row.len() as i128).unwrap_or(0),
        "ReduceProd" => row.iter().map(|x| x.int()).fold(1, i128::wrapping_mul),
        _ => unreachable!("{op}"),
    }
}

fn scan(case: &Case) -> Array {
    let (x, product) = (case.input("x"), case.op == "CumProd");
    let (exclusive, reverse) = (case.flag("exclusive", false), case.flag("reverse", false));
    Rows::along(&x, case.host_ints("axis").unwrap()[0]).map(x.dtype(), move |mut row| {
        let mut running = Number::from(i32::from(product));
        for step in 0..row.len() {
            let at = if reverse { row.len() - 1 - step } else { step };
            let next = match row[at] {
                Number::Int(x) if product => Number::Int(running.int().wrapping_mul(x)),
                Number::Int(x) => Number::Int(running.int() + x),
                Number::Float(x) if product => Number::Float(running.float() * x),
                Number::Float(x) => Number::Float(running.float() + x),
            };
            row[at] = if exclusive { running } else { next };
            running = next;
        }
        row
    })
}

fn log_cum_sum_exp(x: &Array, axis: i64) -> Array {
    Rows::along(x, axis).map(x.dtype(), |row| {
        let step = |running: &mut f64, x: f64| {
            *running = match running.max(x) {
                _ if running.is_nan() || x.is_nan() => f64::NAN,
                high if high.is_infinite() => high,
                high => high + (running.min(x) - high).exp().ln_1p(),
            };
            Some(Number::Float(*running))
        };
        floats(&row).scan(f64::NEG_INFINITY, step).collect()
    })
}
