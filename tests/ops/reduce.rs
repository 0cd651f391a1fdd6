//! The `reduce` ops.

use opkiln::DType::{self, Bool, F16, F32, I8, I32, I64, U8, U32, U64};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use crate::harness::{FLOATS, NUMBERS, Rng, Trial, around};

const WIDE: [DType; 6] = [F32, F16, I32, U32, I64, U64];
const ORDERED: [DType; 9] = [F32, F16, I32, U32, I64, U64, I8, U8, Bool];
const OPS: [(&str, &[DType]); 10] = [
    ("ReduceSum", &WIDE),
    ("ReduceSumSquare", &WIDE),
    ("ReduceL1", &WIDE),
    ("ReduceL2", &WIDE),
    ("ReduceMean", &WIDE),
    ("ReduceProd", &WIDE),
    ("ReduceLogSum", &FLOATS),
    ("ReduceLogSumExp", &FLOATS),
    ("ReduceMax", &ORDERED),
    ("ReduceMin", &ORDERED),
];

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn trial(op: &str, x: Array) -> Trial {
    let exact = ["Max", "Min", "MaxPool"].iter().any(|suffix| op.ends_with(suffix));
    let relative = if x.dtype() == F16 { 1e-3 } else { 2e-5 };
    let trial = Trial::new(op).input("x", x);
    if exact { trial } else { trial.tolerance(0.0, relative) }
}

fn scan(op: &str, x: Array, axis: i64) -> Trial {
    trial(op, x).input("axis", Array::new(I64, &[], [axis]))
}

/// Values whose sums don't cancel, so that a relative tolerance fits, and whose products stay in range and aren't 0.
fn operands(rng: &mut Rng, op: &str, dtype: DType, shape: &[usize]) -> Array {
    let random = rng.array(dtype, shape);
    match (dtype.is_float(), op) {
        (true, "ReduceProd" | "CumProd") => rng.uniform(dtype, shape, 0.97, 1.03),
        (true, "ReduceSum" | "ReduceMean" | "CumSum" | "GlobalAveragePool") => rng.uniform(dtype, shape, 0.125, 0.5),
        (true, "ReduceLogSum" | "ReduceLogSumExp") => rng.uniform(dtype, shape, 2.0, 9.0),
        (false, "ReduceProd" | "CumProd") => Array::from_fn(dtype, shape, move |i| random.at(i).int() | 1),
        _ => random,
    }
}

/// Rows of 8, each with some extraordinary values.
fn special_rows(dtype: DType) -> Array {
    let specials = [[NAN, 1.0], [INF, 1.0], [-INF, 1.0], [INF, -INF], [INF, INF], [INF, NAN], [0.0, INF], [-NAN, -INF]];
    let rows = specials.into_iter().flat_map(|[a, b]| [2.0, 2.0, a, 2.0, 2.0, b, 2.0, 2.0]);
    Array::new(dtype, &[10, 8], rows.chain([-INF; 8]).chain([0.0; 8]))
}

#[test]
fn any_set_of_axes_at_any_rank() {
    let mut rng = Rng::new(1);
    for (op, dtypes) in OPS {
        for round in 0..27 {
            let (rank, dtype) = (round % 9, dtypes[(round / 2) % dtypes.len()]);
            let mut shape = rng.shape(rank, 3);
            if let Some(last) = shape.last_mut() {
                *last *= rng.pick(&[1, 4]);
            }
            let rank = rank as i64;
            let mut chosen = |axis| rng.flip().then(|| axis - rank * rng.between(0, 1));
            let axes: Vec<i64> = (0..rank).rev().filter_map(&mut chosen).collect();
            trial(op, operands(&mut rng, op, dtype, &shape))
                .ints("axes", &axes)
                .attr("keepdims", rng.flip())
                .attr("noop_with_empty_axes", rng.flip())
                .check();
        }
    }
}

#[test]
fn lengths_around_every_boundary() {
    let mut rng = Rng::new(2);
    for n in around(&[4, 8, 32, 128, 256, 512, 2048, 4096, 16384, 65536]).chain([65540]) {
        // Small whole numbers have exact sums in any order, so a missed or repeated element shows.
        let count = if n > 5000 { 1 } else { 3 };
        let whole = |rng: &mut Rng, shape: &[usize]| {
            let values = rng.uniform(I32, shape, 1, 9);
            Trial::new("ReduceSum").input("x", Array::from_fn(F32, shape, move |i| values.at(i)))
        };
        whole(&mut rng, &[count, n]).ints("axes", &[1]).check();
        if n < 5000 {
            whole(&mut rng, &[n, 3]).ints("axes", &[0]).check();
            whole(&mut rng, &[n, 8]).ints("axes", &[0]).check();
            whole(&mut rng, &[2, n]).ints("axes", &[0]).check();
        }
    }
}

#[test]
fn long_rows_are_split() {
    let mut rng = Rng::new(3);
    for (op, dtypes) in OPS {
        for (dtype, shape, axes) in
            [(F32, [600, 1, 128], [0, 1]), (dtypes[dtypes.len().min(5) - 1], [131, 2, 127], [0, 2])]
        {
            trial(op, operands(&mut rng, op, dtype, &shape)).ints("axes", &axes).check();
        }
    }
}

#[test]
fn many_outputs() {
    let mut rng = Rng::new(4);
    trial("ReduceSum", rng.array(I32, &[70001, 2])).ints("axes", &[1]).check();
    trial("ReduceMax", rng.array(F16, &[2, 70004])).ints("axes", &[0]).check();
}

#[test]
fn reductions_over_nothing() {
    let mut rng = Rng::new(5);
    for (op, dtypes) in OPS {
        for &dtype in dtypes {
            trial(op, rng.array(dtype, &[3, 0, 4])).ints("axes", &[1]).check();
        }
        trial(op, rng.array(F32, &[3, 0])).check();
        trial(op, rng.array(F32, &[3, 0])).ints("axes", &[0]).check();
    }
    trial("ArgMax", rng.array(F32, &[3, 0])).check();
    scan("CumSum", rng.array(F32, &[3, 0]), 1).check();
}

#[test]
fn nan_and_infinities() {
    for dtype in FLOATS {
        for (op, _) in OPS {
            trial(op, special_rows(dtype)).ints("axes", &[1]).check();
            trial(op, special_rows(dtype)).ints("axes", &[0]).check();
            trial(op, special_rows(dtype)).attr("noop_with_empty_axes", true).check();
        }
        for op in ["CumSum", "CumProd"] {
            scan(op, special_rows(dtype), 1).check();
        }
        for (op, last) in [("ArgMax", false), ("ArgMax", true), ("ArgMin", false), ("ArgMin", true)] {
            trial(op, special_rows(dtype)).attr("axis", 1).attr("select_last_index", last).check();
        }
    }
}

#[test]
fn intermediate_results_may_leave_the_range() {
    let row = |dtype, values: &[f64]| Array::new(dtype, &[values.len()], values.iter().copied());
    for size in [1e-30, 1e-19, 1e19, 1e30, 1e38] {
        trial("ReduceL2", row(F32, &[size, -2.0 * size, size, 0.0])).check();
    }
    trial("ReduceMean", row(F32, &[3e38, 3e38, 2e38])).check();
    trial("ReduceLogSumExp", row(F32, &[1000.0, 1001.0, -1e30])).check();
    trial("ReduceLogSumExp", row(F32, &[-1000.0, -1001.0])).check();
    trial("ReduceLogSum", row(F32, &[1.0, 2f64.powi(-16)])).check();
    trial("ReduceProd", row(F32, &[1e30, 1e30, -1e-35, 1e-20])).check();
    trial("ReduceProd", row(F32, &[0.0, 1.0, 1e30, 1e30])).check();
    scan("CumProd", row(F32, &[1e-30, 1e-30, 1e30, 1e30, 1e30, 1e30, 0.0, 1e30]), 0).check();
    for op in ["ReduceMean", "ReduceL2", "ReduceLogSum"] {
        trial(op, row(F16, &[30000.0; 4])).check();
    }
    // An f16 sum would stop at 2048.
    trial("ReduceSum", row(F16, &[1.0; 5000])).check();
    scan("CumSum", row(F16, &[1.0; 5000]), 0).check();
}

#[test]
fn the_mean_of_equal_values_is_exact() {
    for n in [3, 7, 41, 49, 1000] {
        Trial::new("ReduceMean").input("x", Array::from_fn(F32, &[64, n], move |i| i / n)).ints("axes", &[1]).check();
    }
}

#[test]
fn arg_extremes_of_every_dtype() {
    let mut rng = Rng::new(6);
    for dtype in NUMBERS {
        for round in 0..8 {
            let mut shape = rng.shape(1 + round, 3);
            *shape.last_mut().unwrap() *= rng.pick(&[1, 4, 5]);
            let axis = rng.between(-(shape.len() as i64), shape.len() as i64 - 1);
            trial(rng.pick(&["ArgMax", "ArgMin"]), rng.array(dtype, &shape))
                .attr("axis", axis)
                .attr("keepdims", rng.flip())
                .attr("select_last_index", rng.flip())
                .check();
        }
    }
    // These differ in one word only.
    let close =
        Array::new(I64, &[2, 3], [(1i64 << 40) + 1, (1 << 40) + (1 << 31), 1 << 40, -1 << 33, 1 << 33, -1 << 34]);
    trial("ArgMax", close.clone()).attr("axis", 1).check();
    trial("ArgMin", close).attr("axis", 1).check();
}

#[test]
fn ties_go_to_the_first_or_the_last() {
    let mut rng = Rng::new(7);
    for (shape, axis) in [([2, 1000], 1), ([2, 1001], 1), ([600, 128], 0), ([1, 70000], 1), ([1, 20001], 1)] {
        let few = rng.uniform(I32, &shape, -9, 9);
        let x = Array::from_fn(F32, &shape, move |i| few.at(i));
        for (op, last) in [("ArgMax", false), ("ArgMin", true)] {
            trial(op, x.clone()).attr("axis", axis).attr("select_last_index", last).check();
        }
    }
    for last in [false, true] {
        for op in ["ArgMax", "ArgMin"] {
            trial(op, Array::new(F32, &[4], [-0.0, 0.0, 0.0, -0.0])).attr("select_last_index", last).check();
            trial(op, Array::new(U32, &[3], [0; 3])).attr("select_last_index", last).check();
        }
    }
}

#[test]
fn scans_in_every_direction() {
    let mut rng = Rng::new(8);
    for op in ["CumSum", "CumProd"] {
        for round in 0..48 {
            let mut shape = rng.shape(1 + round % 8, 3);
            let axis = if rng.flip() { shape.len() - 1 } else { rng.below(shape.len()) };
            shape[axis] *= rng.pick(&[1, 4, 7, 12]);
            let axis = axis as i64 - shape.len() as i64 * rng.between(0, 1);
            let x = operands(&mut rng, op, WIDE[round % 6], &shape);
            scan(op, x, axis).attr("exclusive", rng.flip()).attr("reverse", rng.flip()).check();
        }
    }
}

#[test]
fn scans_around_every_boundary() {
    let mut rng = Rng::new(9);
    let rows = around(&[4, 16, 128, 1024, 4096, 16384]).chain([65540]).map(|n| ([1 + usize::from(n < 5000), n], 1));
    let columns = around(&[16, 128, 2048]).map(|n| ([n, if n > 1000 { 17 } else { 33 }], 0));
    for (shape, axis) in rows.chain(columns) {
        scan("CumSum", rng.array(I32, &shape), axis).attr("exclusive", rng.flip()).attr("reverse", rng.flip()).check();
    }
    scan("CumProd", operands(&mut rng, "CumProd", U64, &[20001]), 0).attr("reverse", true).check();
}

#[test]
fn every_run_gives_the_same_bits() {
    let mut rng = Rng::new(10);
    let x = rng.array(F32, &[600, 128]);
    let columns = trial("ReduceSum", x.clone()).ints("axes", &[0]);
    for trial in [trial("ReduceSum", x), columns, scan("CumSum", rng.array(F32, &[20001]), 0)] {
        let run = || trial.outputs().map(|outputs| outputs[0].iter().collect::<Vec<_>>());
        assert!(run() == run());
    }
}

#[test]
fn global_pools() {
    let mut rng = Rng::new(11);
    for dtype in FLOATS {
        for shape in [&[2, 3][..], &[2, 3, 7, 7], &[1, 2, 4, 3, 8], &[2, 2, 0], &[0, 2, 3], &[1, 1, 20001]] {
            for op in ["GlobalAveragePool", "GlobalMaxPool"] {
                trial(op, operands(&mut rng, op, dtype, shape)).check();
            }
            trial("GlobalLpPool", rng.array(dtype, shape)).attr("p", rng.pick(&[1, 2, 3, 7])).check();
        }
        let specials = special_rows(dtype);
        trial("GlobalLpPool", Array::from_fn(dtype, &[1, 10, 8], move |i| specials.at(i))).check();
    }
    trial("GlobalLpPool", Array::new(F32, &[1, 2, 2], [1e30, -2e30, 1e-30, 3e-30])).attr("p", 4).check();
    trial("GlobalLpPool", rng.array(F32, &[1, 1, 2])).attr("p", 0).fails(Invalid, "p must be at least 1, but is 0");
    trial("GlobalMaxPool", rng.array(F32, &[4])).fails(Invalid, "has rank 1");
}

#[test]
fn bad_axes_are_refused() {
    let mut rng = Rng::new(12);
    let x = rng.array(F32, &[2, 3]);
    trial("ReduceSum", x.clone()).ints("axes", &[2]).fails(Invalid, "axis 2 is outside rank 2");
    trial("ReduceMax", x.clone()).ints("axes", &[0, i64::MIN]).fails(Invalid, "is outside rank 2");
    trial("ReduceMean", x.clone()).ints("axes", &[1, -1]).fails(Invalid, "axis -1 is named twice");
    trial("ArgMax", x.clone()).attr("axis", -3).fails(Invalid, "axis -3 is outside rank 2");
    trial("ArgMin", rng.array(F32, &[])).fails(Invalid, "axis 0 is outside rank 0");
    trial("ArgMax", rng.array(F32, &[0, 2])).fails(Invalid, "axis 0 is empty");
    scan("CumSum", x, 2).fails(Invalid, "axis 2 is outside rank 2");
    trial("ReduceLogSum", rng.array(I32, &[2])).fails(opkiln::ErrorKind::Unsupported, "int32");
}

#[test]
fn log_cum_sum_exp_along_any_axis() {
    let mut rng = Rng::new(40);
    let scan = |x: Array, axis: i64| {
        let relative = if x.dtype() == F16 { 1e-3 } else { 1e-6 };
        Trial::new("LogCumSumExp").input("x", x).attr("axis", axis).tolerance(1e-5, relative)
    };
    for (round, length) in around(&[1, 4, 256, 1024]).chain([20_001, 70_000]).enumerate() {
        let (dtype, reach) = (FLOATS[round % 2], rng.pick(&[1.0, 1000.0]));
        scan(rng.uniform(dtype, &[2, length], -reach, reach), -1).check();
        scan(rng.uniform(dtype, &[length, 3], -reach, reach), 0).check();
    }
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    let rows =
        [[-infinity, -infinity, 1.0, -infinity], [0.0, infinity, infinity, nan], [nan, infinity, -infinity, 0.0]];
    for axis in [0, 1] {
        scan(Array::new(F32, &[3, 4], rows.concat()), axis).check();
    }
    scan(rng.array(F32, &[]), 0).fails(Invalid, "axis 0 is outside rank 0");
}
