//! The `index` ops, and TensorScatter.

use opkiln::DType::{self, Bool, F16, F32, I8, I32, I64, U32, U64};
use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::Array;
use opkiln::dynamic::{self, AnyTensor, Args};
use opkiln::{Element, Gpu, Tensor};

use crate::harness::{ALL, NUMBERS, Rng, Trial, around};
use crate::layout::{WIDTHS, any_shape, either_end};

const REDUCTIONS: [&str; 5] = ["add", "mul", "max", "min", "mean"];

fn filled_shape(rng: &mut Rng, rank: usize) -> Vec<usize> {
    any_shape(rng, rank).into_iter().map(|n| n.max(1)).collect()
}

/// Indices of either dtype, from either end. They take turns among axes of `lengths`.
fn indices(rng: &mut Rng, shape: &[usize], lengths: &[usize]) -> Array {
    let (lengths, random) = (lengths.to_vec(), rng.array(U32, shape));
    Array::from_fn(rng.pick(&[I32, I64]), shape, move |i| {
        let length = lengths[i % lengths.len()] as i128;
        random.at(i).int() % (2 * length) - length
    })
}

/// A shape for the indices of GatherElements and ScatterElements.
fn within(rng: &mut Rng, shape: &[usize], axis: usize, length: usize) -> Vec<usize> {
    let shrunk = |(i, &n): (usize, &usize)| if i == axis { length } else { n - rng.below(2) * rng.below(n) };
    shape.iter().enumerate().map(shrunk).collect()
}

fn call(op: &str, data: Array, indices: Array) -> Trial {
    Trial::new(op).input("data", data).input("indices", indices)
}

#[test]
fn gathers_at_any_rank() {
    let mut rng = Rng::new(1);
    for round in 0..130 {
        let (rank, dtype) = (1 + round % 8, ALL[round % 11]);
        let (shape, axis) = (filled_shape(&mut rng, rank), rng.below(rank));
        let (data, named) = (rng.array(dtype, &shape), either_end(&mut rng, axis, rank));

        let picks = any_shape(&mut rng, (round % 3).min(9 - rank));
        call("Gather", data.clone(), indices(&mut rng, &picks, &shape[axis..=axis])).attr("axis", named).check();

        let picks = within(&mut rng, &shape, axis, round % 7);
        call("GatherElements", data.clone(), indices(&mut rng, &picks, &shape[axis..=axis]))
            .attr("axis", named)
            .check();

        let tuple = 1 + rng.below(rank - axis);
        let picks = [&shape[..axis], &any_shape(&mut rng, (round % 2).min(7 - axis)), &[tuple]].concat();
        let tuples = indices(&mut rng, &picks, &shape[axis..axis + tuple]);
        call("GatherND", data, tuples).attr("batch_dims", axis as i64).check();
    }
}

#[test]
fn gathers_around_every_boundary() {
    let mut rng = Rng::new(2);
    for n in around(&[4, 256, 1024, 4096]) {
        let dtype = rng.pick(&WIDTHS);
        call("Gather", rng.array(dtype, &[5, n]), indices(&mut rng, &[3], &[5])).check();
        call("Gather", rng.array(dtype, &[2, 9]), indices(&mut rng, &[n], &[9])).attr("axis", 1).check();
    }
}

/// Small floats, whose sums and products are exact, or any integers.
fn operands(rng: &mut Rng, dtype: DType, shape: &[usize], reduction: &str) -> Array {
    let random = rng.array(U32, shape);
    match (dtype.is_float(), reduction) {
        (true, "mul") => Array::from_fn(dtype, shape, move |i| match random.at(i).int() % 64 {
            0 => 2.0,
            1 => 0.5,
            other => (other % 2 * 2 - 1) as f64,
        }),
        (true, _) => Array::from_fn(dtype, shape, move |i| (random.at(i).int() % 33 - 16) as f64 / 4.0),
        // Odd factors keep a long product from wrapping to zero.
        (false, "mul") if dtype != Bool => {
            let any = rng.array(dtype, shape);
            Array::from_fn(dtype, shape, move |i| any.at(i).int() | 1)
        }
        _ => rng.array(dtype, shape),
    }
}

fn scatter(rng: &mut Rng, op: &str, dtype: DType, reduction: &str, shapes: [&[usize]; 2], indices: Array) -> Trial {
    let [data, updates] = shapes.map(|shape| operands(rng, dtype, shape, reduction));
    let error = if reduction == "mean" { 2f64.powi(if dtype == F16 { -10 } else { -23 }) } else { 0.0 };
    call(op, data, indices).input("updates", updates).attr("reduction", reduction).tolerance(0.0, error)
}

#[test]
fn scatters_fold_repeated_indices_in_every_dtype() {
    let mut rng = Rng::new(3);
    let pairs = ALL.into_iter().flat_map(|dtype| REDUCTIONS.map(|reduction| (dtype, reduction)));
    for (round, (dtype, reduction)) in pairs.filter(|&pair| pair != (Bool, "mean")).enumerate() {
        let rank = 1 + round % 8;
        let (shape, axis) = (filled_shape(&mut rng, rank), rng.below(rank));
        let picks = within(&mut rng, &shape, axis, 7);
        let places = indices(&mut rng, &picks, &shape[axis..=axis]);
        let elements = scatter(&mut rng, "ScatterElements", dtype, reduction, [&shape, &picks], places);
        elements.attr("axis", either_end(&mut rng, axis, rank)).check();

        let tuple = if rank == 8 { axis + 1 } else { rng.below(rank + 1) };
        let places = indices(&mut rng, &[9, tuple], &shape[..tuple]);
        scatter(&mut rng, "ScatterND", dtype, reduction, [&shape, &[&[9], &shape[tuple..]].concat()], places).check();
    }
}

#[test]
fn scatters_fold_long_runs() {
    let mut rng = Rng::new(4);
    for (round, n) in around(&[1, 64, 128, 1024, 2048]).chain([5000, 70000]).enumerate() {
        let (dtype, reduction) = ([F32, I64, F16, I8][round % 4], REDUCTIONS[round % 5]);
        let (dtype, length) = (if n > 5000 { F32 } else { dtype }, if n > 5000 { 1 } else { rng.pick(&[1, 3, 500]) });
        let places = indices(&mut rng, &[n, 1], &[length]);
        scatter(&mut rng, "ScatterND", dtype, reduction, [&[length, 2], &[n, 2]], places).check();
        let picks = [2, n.min(3000), 2];
        let places = indices(&mut rng, &picks, &[length]);
        scatter(&mut rng, "ScatterElements", dtype, reduction, [&[2, length, 3], &picks], places)
            .attr("axis", 1)
            .check();
    }
}

#[test]
fn scatters_replace_at_any_rank() {
    let mut rng = Rng::new(5);
    for round in 0..66 {
        let (rank, dtype) = (1 + round % 8, ALL[round % 11]);
        let (shape, axis) = (filled_shape(&mut rng, rank), rng.below(rank));
        let (length, count) = (shape[axis], rng.below(shape[axis] + 1));
        let picks = within(&mut rng, &shape, axis, count);
        let stride: usize = picks[axis + 1..].iter().product();
        let places = Array::from_fn(I32, &picks, move |i| ((i / stride + i % stride) % length) as i64 - length as i64);
        let elements = call("ScatterElements", rng.array(dtype, &shape), places).attr("axis", axis as i64);
        elements.input("updates", rng.array(dtype, &picks)).check();

        let order = Array::permutation(I64, &[shape[0]], rng.seed());
        let slices = [&[shape[0].div_ceil(2)], &shape[1..]].concat();
        let places = Array::from_fn(I64, &[slices[0], 1], move |i| order.at(i));
        call("ScatterND", rng.array(dtype, &shape), places).input("updates", rng.array(dtype, &slices)).check();
    }
}

#[test]
fn scatters_keep_special_floats() {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    for (dtype, large) in [(F32, 2f64.powi(127)), (F16, 32768.0)] {
        let data = Array::new(dtype, &[6], [nan, 1.0, inf, 1.0, large, 3.0]);
        let places = Array::new(I64, &[7, 1], [0, 1, 1, 2, 3, 4, 4]);
        let updates = Array::new(dtype, &[7], [1.0, nan, 2.0, -inf, -inf, large, large]);
        for reduction in REDUCTIONS {
            call("ScatterND", data.clone(), places.clone())
                .input("updates", updates.clone())
                .attr("reduction", reduction)
                .check();
        }
    }
}

#[test]
fn scattered_sums_repeat_bit_for_bit() {
    let mut rng = Rng::new(6);
    let add = call("ScatterElements", rng.array(F32, &[5]), indices(&mut rng, &[4000], &[5]));
    let add = add.input("updates", rng.array(F32, &[4000])).attr("reduction", "add");
    let runs: Vec<Vec<_>> = (0..3).flat_map(|_| add.outputs()).map(|outputs| outputs[0].iter().collect()).collect();
    assert!(runs.iter().all(|run| *run == runs[0]), "{runs:?}");
}

#[test]
fn an_index_out_of_range_is_a_fault() {
    let data = Array::random(I32, &[3], 1);
    let wide = [3, -4, 1 << 32, (1 << 32) + 1, -(1 << 32), (1 << 32) - 1, i64::MIN, i64::MAX].map(|index| (I64, index));
    for (dtype, index) in wide.into_iter().chain([(I32, 3), (I32, -4), (I32, i32::MIN.into())]) {
        let message = format!("out of range: it is {index}, and the bound is 3");
        for op in ["Gather", "GatherElements", "GatherND"] {
            call(op, data.clone(), Array::new(dtype, &[1], [index])).fails(Fault, &message);
        }
        for reduction in ["none", "add", "mul"] {
            for (op, shape) in [("ScatterElements", &[1][..]), ("ScatterND", &[1, 1])] {
                let scatter = call(op, data.clone(), Array::new(dtype, shape, [index])).attr("reduction", reduction);
                scatter.input("updates", Array::random(I32, &[1], 2)).fails(Fault, &message);
            }
        }
    }
    call("Gather", Array::random(F32, &[0, 4], 1), Array::new(I64, &[1], [0])).fails(Fault, "out of range");
}

fn upload<T: Element>(gpu: &Gpu, values: &[T], shape: &[usize]) -> AnyTensor {
    Tensor::from_slice(gpu, values, shape).unwrap().into()
}

/// Runs an op that meets a bad index, and reads its result once the fault has been reported.
fn despite_fault(gpu: &Gpu, op: &str, args: Args) -> Vec<i32> {
    let outputs = dynamic::op(op).unwrap().run(gpu, &args).unwrap();
    assert_eq!(gpu.check().unwrap_err().kind(), Fault);
    outputs[0].typed().unwrap().to_vec().unwrap()
}

#[test]
fn a_bad_index_spoils_only_its_own_element() {
    let gpu = Gpu::new().unwrap();
    let (data, updates) = (upload(&gpu, &[2, 3, 4], &[3]), upload(&gpu, &[10, 20], &[2]));
    let [list, tuples] = [&[2][..], &[2, 1]].map(|shape| upload(&gpu, &[1i64 << 32, -1], shape));
    let args = |indices| Args::new().input("data", &data).input("indices", indices);
    for (op, indices) in [("Gather", &list), ("GatherElements", &list), ("GatherND", &tuples)] {
        assert_eq!(despite_fault(&gpu, op, args(indices)), [0, 4]);
    }
    for (op, indices) in [("ScatterElements", &list), ("ScatterND", &tuples)] {
        for (reduction, last) in [("none", 20), ("add", 24), ("mul", 80)] {
            let args = args(indices).input("updates", &updates).attribute("reduction", reduction);
            assert_eq!(despite_fault(&gpu, op, args), [2, 3, last]);
        }
    }
}

#[test]
fn scatters_update_in_place() {
    let gpu = Gpu::new().unwrap();
    let (cache, update) = (upload(&gpu, &[1, 2, 3, 4, 5, 6], &[2, 3]), upload(&gpu, &[8, 9], &[2, 1]));
    let write = Args::new().input("past_cache", &cache).input("update", &update).attribute("axis", 1);
    let write = write.input("write_indices", upload(&gpu, &[2i64, 3], &[2])).output_into("present_cache", &cache);
    despite_fault(&gpu, "TensorScatter", write);
    let read = || cache.typed::<i32>().unwrap().to_vec().unwrap();
    assert_eq!(read(), [1, 2, 8, 4, 5, 6]);

    let fold = Args::new().input("data", &cache).input("indices", upload(&gpu, &[1, 1], &[2, 1]));
    let fold = fold.input("updates", &update).attribute("reduction", "mul").output_into("output", &cache);
    dynamic::op("ScatterElements").unwrap().run(&gpu, &fold).unwrap();
    assert_eq!(read(), [1, 2, 8, 288, 5, 6]);
}

fn one_hot(indices: Array, depth: i64, values: Array) -> Trial {
    Trial::new("OneHot").input("indices", indices).ints("depth", &[depth]).input("values", values)
}

#[test]
fn one_hot_from_any_dtype() {
    let mut rng = Rng::new(7);
    for round in 0..110 {
        let (rank, from, depth) = (round % 8, NUMBERS[round % 10], rng.between(1, 9));
        let shape = any_shape(&mut rng, rank);
        let hot = one_hot(rng.uniform(from, &shape, -11, 11), depth, rng.array(ALL[round % 11], &[2]));
        hot.attr("axis", rng.between(-(rank as i64) - 1, rank as i64)).check();
    }
    let floats = [f64::NAN, f64::INFINITY, -f64::INFINITY, -0.5, 2.9, -3.9, 4294967296.0];
    let ints = [1 << 32, -(1 << 32), (1 << 32) - 1, -1, i64::MIN];
    let arrays = [F32, F16].map(|dtype| Array::new(dtype, &[7], floats));
    for indices in arrays.into_iter().chain([I64, U64, U32].map(|dtype| Array::new(dtype, &[5], ints))) {
        one_hot(indices, 3, Array::new(F32, &[2], [0, 1])).check();
    }
}

fn top_k(x: Array, k: usize) -> Trial {
    Trial::new("TopK").input("x", x).ints("k", &[k as i64])
}

#[test]
fn top_k_on_any_axis() {
    let mut rng = Rng::new(8);
    for round in 0..80 {
        let rank = 1 + round % 8;
        let (mut shape, axis) = (rng.shape(rank, 2), rng.below(rank));
        shape[axis] = rng.pick(&[0, 1, 2, 9, 64, 65, 300]);
        let k = rng.pick(&[shape[axis], shape[axis] / 2, shape[axis].min(3)]);
        let top = top_k(rng.array(NUMBERS[round % 10], &shape), k).attr("largest", rng.flip());
        top.attr("axis", either_end(&mut rng, axis, rank)).check();
    }
}

#[test]
fn top_k_around_every_boundary() {
    let mut rng = Rng::new(9);
    for n in around(&[256, 1024, 2048, 8192]).chain([16500]) {
        for k in [1, rng.pick(&[32, 33, 50]), rng.pick(&[255, 256]), 257, n] {
            let dtype = rng.pick(&WIDTHS);
            top_k(rng.array(dtype, &[n]), k.min(n)).attr("largest", rng.flip()).check();
        }
    }
    for k in [7, 300] {
        top_k(rng.array(F32, &[2, 8200, 2]), k).attr("axis", 1).check();
    }
    assert_eq!(top_k(rng.array(F16, &[128256]), 50).check(), [Some("select_split"); 2]);
}

#[test]
fn top_k_orders_ties_zeros_and_nan() {
    let special = [f64::NAN, 0.0, -0.0, f64::INFINITY, -f64::NAN, 1e-7, -1e-7, -f64::INFINITY, 1e-40];
    for (n, k) in [(9, 9), (70, 60), (600, 600), (9000, 100)] {
        for (dtype, largest) in [(F32, true), (F32, false), (F16, true), (F16, false)] {
            top_k(Array::from_fn(dtype, &[n], move |i| special[i % 9]), k).attr("largest", largest).check();
        }
        top_k(Array::from_fn(U64, &[n], |_| u64::MAX), k).attr("largest", false).check();
    }
}

/// When a few invocations hold all the best elements, more clear the first bar than the pool holds.
#[test]
fn top_k_of_periodic_and_sorted_lines() {
    for (n, k) in [(2048, 32), (8000, 50), (8000, 256), (40000, 200)] {
        top_k(Array::from_fn(I32, &[n], |i| i % 256 * 1000 + i / 256), k).check();
        top_k(Array::from_fn(I32, &[n], |i| i), k).check();
    }
}

fn tensor_scatter(dtype: DType, cache: &[usize], update: &[usize]) -> Trial {
    let scatter = Trial::new("TensorScatter").input("past_cache", Array::random(dtype, cache, 1));
    scatter.input("update", Array::random(dtype, update, 2))
}

#[test]
fn tensor_scatter_on_any_axis() {
    let mut rng = Rng::new(10);
    for round in 0..88 {
        let rank = 2 + round % 7;
        let (cache, axis) = (any_shape(&mut rng, rank), 1 + rng.below(rank - 1));
        let mut update = cache.clone();
        update[axis] = (1 + rng.below(4)).min(cache[axis]) * usize::from(round % 13 != 0);
        let scatter = tensor_scatter(ALL[round % 11], &cache, &update).attr("axis", either_end(&mut rng, axis, rank));
        match round % 4 {
            0 => scatter,
            1 => scatter.input("write_indices", rng.uniform(I64, &cache[..1], 0, cache[axis] - update[axis])),
            2 => scatter.input("write_indices", rng.uniform(I64, &cache[..1], -9, 9)).attr("mode", "circular"),
            _ => scatter.input("write_indices", rng.array(I64, &cache[..1])).attr("mode", "circular"),
        }
        .check();
    }
    for start in [3, -1, 1 << 32] {
        let message = format!("out of range: it is {start}, and the bound is 3");
        tensor_scatter(F32, &[1, 4, 2], &[1, 2, 2]).ints("write_indices", &[start]).fails(Fault, &message);
    }
    tensor_scatter(F32, &[4, 2], &[1, 2]).fails(Invalid, "batch axis");
    tensor_scatter(F32, &[1, 4, 2], &[1, 5, 2]).fails(Invalid, "5 positions");
    tensor_scatter(F32, &[1, 4, 2], &[1, 1, 3]).fails(Invalid, "only on axis 1");
    tensor_scatter(F32, &[1, 4, 2], &[1, 1, 2]).ints("write_indices", &[0, 0]).fails(Invalid, "batch is 1");
}

#[test]
fn bad_shapes_are_refused() {
    let floats = |shape: &[usize]| Array::random(F32, shape, 1);
    let on = |op: &str, data: &[usize], indices: &[usize]| call(op, floats(data), Array::from_fn(I64, indices, |_| 0));
    let bools = call("ScatterND", Array::random(Bool, &[2], 1), Array::new(I64, &[1], [0]));
    let refusals = [
        (on("Gather", &[2, 3], &[1]).attr("axis", -3), "axis -3"),
        (on("Gather", &[], &[1]), "rank 0"),
        (on("GatherElements", &[2, 3], &[2]), "rank"),
        (on("GatherElements", &[2, 3], &[2, 4]), "no longer"),
        (on("GatherND", &[2, 3], &[1, 3]), "3 indices"),
        (on("GatherND", &[2, 3], &[3, 1]).attr("batch_dims", 1), "must be equal"),
        (on("GatherND", &[2, 3], &[2, 1]).attr("batch_dims", 2), "batch_dims 2"),
        (on("ScatterElements", &[2, 3], &[1, 3]).input("updates", floats(&[1, 2])), "updates has shape"),
        (on("ScatterND", &[2, 3], &[4, 1]).input("updates", floats(&[4])), "updates has shape"),
        (on("ScatterND", &[2], &[1, 2]).input("updates", floats(&[1])), "2 indices"),
        (bools.input("updates", Array::random(Bool, &[], 1)).attr("reduction", "mean"), "no mean"),
        (one_hot(floats(&[2]), -1, floats(&[2])), "depth -1"),
        (one_hot(floats(&[2]), 3, floats(&[3])), "values"),
        (one_hot(floats(&[2]), 3, floats(&[2])).attr("axis", 2), "axis 2"),
        (top_k(floats(&[3]), 4), "k is 4"),
        (top_k(floats(&[3]), 1).attr("axis", 1), "axis 1"),
    ];
    for (trial, text) in refusals {
        trial.fails(Invalid, text);
    }
}
