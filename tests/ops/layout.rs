//! The `layout` ops.

use opkiln::DType::{F16, F32, I16, I32, I64, U8, U64};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::{Array, Number};
use opkiln::dynamic::{self, AnyTensor, Args};
use opkiln::{DType, ErrorKind, Tensor};

use crate::harness::{ALL, RUNNERS, Rng, Trial, around};

/// A dtype of each width.
pub const WIDTHS: [DType; 3] = [F16, F32, I64];

/// A small shape whose last axis often fills a wider unit, and which is sometimes empty.
pub fn any_shape(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut shape = rng.shape(rank, if rank > 4 { 2 } else { 4 });
    if let Some(last) = shape.last_mut() {
        *last *= rng.pick(&[1, 1, 2, 4, 8]);
    }
    if rank > 0 && rng.below(12) == 0 {
        shape[rng.below(rank)] = 0;
    }
    shape
}

/// `axis`, counted from either end.
pub fn either_end(rng: &mut Rng, axis: usize, rank: usize) -> i64 {
    axis as i64 - if rng.flip() { rank as i64 } else { 0 }
}

fn shuffled(rng: &mut Rng, n: usize) -> Vec<usize> {
    Array::permutation(I64, &[n], rng.seed()).iter().map(|x| x.int() as usize).collect()
}

fn signed(list: &[usize]) -> Vec<i64> {
    list.iter().map(|&n| n as i64).collect()
}

fn on(op: &str, input: Array) -> Trial {
    Trial::new(op).input("input", input)
}

fn scalar(dtype: DType, value: impl Into<Number>) -> Array {
    Array::new(dtype, &[], [value])
}

#[test]
fn views_at_any_rank() {
    let mut rng = Rng::new(1);
    for round in 0..45 {
        let (rank, dtype) = (round % 9, ALL[round % 11]);
        let shape = any_shape(&mut rng, rank);
        let x = rng.array(dtype, &shape);
        on("Identity", x.clone()).check();
        on("Flatten", x.clone()).attr("axis", rng.between(-(rank as i64), rank as i64)).check();
        on("Reshape", x.clone()).ints("shape", &[1, -1]).check();
        let reversed: Vec<i64> = signed(&shape).into_iter().rev().collect();
        on("Reshape", x.clone()).ints("shape", &reversed).attr("allowzero", true).check();
        on("Squeeze", x.clone()).check();
        let ones = (0..rank).filter(|&axis| shape[axis] == 1).step_by(2);
        let ones: Vec<i64> = ones.map(|axis| either_end(&mut rng, axis, rank)).collect();
        on("Squeeze", x.clone()).ints("axes", &ones).check();
        let new = shuffled(&mut rng, 8).into_iter().skip(rank);
        on("Unsqueeze", x).ints("axes", &new.map(|axis| either_end(&mut rng, axis, 8)).collect::<Vec<_>>()).check();
    }
}

#[test]
fn transpose_in_any_order() {
    let mut rng = Rng::new(2);
    for round in 0..150 {
        let shape = any_shape(&mut rng, round % 9);
        let transpose = on("Transpose", rng.array(ALL[round % 11], &shape));
        transpose.attr("perm", signed(&shuffled(&mut rng, shape.len()))).check();
    }
}

#[test]
fn transpose_around_every_tile() {
    let mut rng = Rng::new(3);
    for dtype in WIDTHS {
        for n in around(&[12, 32, 64]).chain([8, 16, 72]) {
            for shape in [[n, 33], [40, n]] {
                on("Transpose", rng.array(dtype, &shape)).check();
            }
        }
        for (shape, variant) in [([2, 40, 3, 32], "blocks"), ([2, 13, 3, 35], "tiles")] {
            for perm in [[0, 3, 2, 1], [3, 0, 2, 1], [2, 0, 3, 1], [3, 2, 0, 1]] {
                let taken = on("Transpose", rng.array(dtype, &shape)).attr("perm", perm.to_vec()).check();
                assert_eq!(taken, [Some(variant); 2]);
            }
        }
        // A short run that stays innermost moves as one element.
        for shape in [[16, 20, 2], [13, 17, 2], [16, 20, 4], [13, 17, 3]] {
            on("Transpose", rng.array(dtype, &shape)).attr("perm", vec![1, 0, 2]).check();
        }
    }
}

#[test]
fn slices_with_any_bounds_and_steps() {
    let mut rng = Rng::new(4);
    for round in 0..250 {
        let rank = round % 9;
        let shape = any_shape(&mut rng, rank);
        let [mut starts, mut ends, mut axes, mut steps] = [const { Vec::new() }; 4];
        for axis in shuffled(&mut rng, rank).into_iter().take(1 + round % 3) {
            let (n, step) = (shape[axis] as i64, rng.pick(&[1, 1, 1, 1, 2, 3, -1, -1, -2, i64::MAX, i64::MIN]));
            let (near, far) = (rng.between(-n - 2, n + 2), rng.between(-n - 2, n + 2));
            starts.push(rng.pick(&[near, near, n / 2, if step > 0 { i64::MIN } else { i64::MAX }]));
            ends.push(rng.pick(&[far, if step > 0 { i64::MAX } else { i64::MIN }]));
            axes.push(either_end(&mut rng, axis, rank));
            steps.push(step);
        }
        let slice = on("Slice", rng.array(ALL[round % 11], &shape)).ints("starts", &starts).ints("ends", &ends);
        if round % 5 == 0 { slice } else { slice.ints("axes", &axes).ints("steps", &steps) }.check();
    }
}

#[test]
fn rows_around_every_boundary() {
    let mut rng = Rng::new(5);
    for n in around(&[4, 8, 256, 1024, 2048, 4096]).chain([4100, 8200]) {
        for dtype in WIDTHS {
            on("Tile", rng.array(dtype, &[n])).ints("repeats", &[2]).check();
            Trial::new("ConstantOfShape").ints("shape", &[n as i64]).attr("value", rng.array(dtype, &[1])).check();
        }
    }
}

#[test]
fn more_rows_than_one_grid_axis_holds() {
    let gpu = RUNNERS[1].gpu();
    let run = |op: &str, args: Args| dynamic::op(op).unwrap().run(gpu, &args).unwrap().remove(0);
    let one = AnyTensor::from(Tensor::from_slice(gpu, &[77i32], [1]).unwrap());
    let rows = run("Expand", Args::new().input("input", &one).input("shape", vec![65537 * 256, 1, 1]));
    let kept = run("Trilu", Args::new().input("input", &rows));
    let end = run("Slice", Args::new().input("input", &kept).input("starts", vec![-999]).input("ends", vec![i64::MAX]));
    assert_eq!(end.typed::<i32>().unwrap().to_vec().unwrap(), [77; 999]);
}

#[test]
fn expand_and_tile_at_any_rank() {
    let mut rng = Rng::new(6);
    for round in 0..100 {
        let (shape, dtype) = (any_shape(&mut rng, round % 9), ALL[round % 11]);
        let (own, wanted) = (rng.broadcasting_to(&shape), rng.broadcasting_to(&shape));
        on("Expand", rng.array(dtype, &own)).ints("shape", &signed(&wanted)).check();
        let repeats: Vec<i64> = own.iter().map(|_| rng.pick(&[1, 1, 1, 1, 1, 2, 2, 3])).collect();
        on("Tile", rng.array(dtype, &own)).ints("repeats", &repeats).check();
    }
    on("Tile", rng.array(U8, &[2; 8])).ints("repeats", &[2; 8]).check();
    on("Tile", rng.array(F32, &[2, 3])).ints("repeats", &[0, 2]).check();
}

#[test]
fn blocks_in_both_modes() {
    let mut rng = Rng::new(7);
    for round in 0..44 {
        let (b, s, dtype) = (1 + rng.below(4), any_shape(&mut rng, 4), ALL[round % 11]);
        for (op, shape) in
            [("DepthToSpace", [s[0], s[1] * b * b, s[2], s[3]]), ("SpaceToDepth", [s[0], s[1], s[2] * b, s[3] * b])]
        {
            on(op, rng.array(dtype, &shape))
                .attr("blocksize", b as i64)
                .attr("mode", ["DCR", "CRD"][round % 2])
                .check();
        }
    }
}

#[test]
fn concat_and_split_any_number_of_parts() {
    let mut rng = Rng::new(8);
    for round in 0..120 {
        let (rank, dtype, scale) = (1 + round % 8, ALL[round % 11], rng.pick(&[1, 1, 2, 8]));
        let (mut shape, axis) = (any_shape(&mut rng, rank), rng.below(rank));
        let count = if round % 30 == 0 { 70 } else { 1 + rng.below(9) };
        let lengths: Vec<usize> = (0..count).map(|_| rng.below(4) * scale).collect();
        let mut concat = Trial::new("Concat").attr("axis", either_end(&mut rng, axis, rank));
        for &length in &lengths {
            shape[axis] = length;
            concat = concat.input("inputs", rng.array(dtype, &shape));
        }
        concat.check();
        shape[axis] = lengths.iter().sum();
        let split = on("Split", rng.array(dtype, &shape)).attr("axis", either_end(&mut rng, axis, rank));
        split.clone().ints("split", &signed(&lengths)).check();
        split.attr("num_outputs", count as i64).check();
    }
}

#[test]
fn pad_in_every_mode() {
    let mut rng = Rng::new(9);
    for round in 0..300 {
        let (rank, dtype, mode) = (round % 9, ALL[round % 11], ["constant", "reflect", "edge", "wrap"][round % 4]);
        let shape = any_shape(&mut rng, rank);
        let [mut before, mut after, mut axes] = [const { Vec::new() }; 3];
        for axis in shuffled(&mut rng, rank).into_iter().take(1 + rng.below(3)) {
            let (n, scale) = (shape[axis] as i64, rng.pick(&[1, 1, 2, 4]));
            let (mut first, mut last) = (rng.between(-1, 3) * scale, rng.between(-1, 3) * scale);
            let kept = n + first.min(0) + last.min(0);
            if mode == "reflect" {
                (first, last) = (first.min(kept - 1), last.min(kept - 1));
            }
            let valid = n + first + last >= 0 && (kept > 0 || mode == "constant");
            before.push(if valid { first } else { 0 });
            after.push(if valid { last } else { 0 });
            axes.push(either_end(&mut rng, axis, rank));
        }
        let pad = on("Pad", rng.array(dtype, &shape)).attr("mode", mode).ints("pads", &[before, after].concat());
        if round % 7 == 0 { pad } else { pad.input("constant_value", rng.array(dtype, &[])) }
            .ints("axes", &axes)
            .check();
    }
    on("Pad", rng.array(F16, &[2; 8])).attr("mode", "edge").ints("pads", &[[1; 8], [0; 8]].concat()).check();
}

#[test]
fn triangles_and_diagonals() {
    let mut rng = Rng::new(10);
    for round in 0..88 {
        let (shape, dtype) = (any_shape(&mut rng, 2 + round % 7), ALL[round % 11]);
        let k = rng.pick(&[0, 1, -1, 2, -2, 5, 1 << 32, i64::MAX, i64::MIN]);
        on("Trilu", rng.array(dtype, &shape)).input("k", scalar(I64, k)).attr("upper", rng.flip()).check();
        let eye = on("EyeLike", rng.array(dtype, &shape[shape.len() - 2..])).attr("k", k);
        if rng.flip() { eye } else { eye.attr("dtype", rng.pick(&ALL)) }.check();
        Trial::new("ConstantOfShape").ints("shape", &signed(&shape[2..])).attr("value", rng.array(dtype, &[1])).check();
    }
}

fn range<N: Into<Number>>(dtype: DType, [start, limit, delta]: [N; 3]) -> Trial {
    let range = Trial::new("Range").input("start", scalar(dtype, start));
    range.input("limit", scalar(dtype, limit)).input("delta", scalar(dtype, delta))
}

#[test]
fn ranges_are_rounded_once() {
    let mut rng = Rng::new(11);
    for dtype in [F32, F16] {
        for bounds in [
            [-1.0, 1.0, 0.1],
            [0.0, 4100.0, 1.0],
            [5.0, -3.0, -0.003],
            [1.0, 0.0, 1.0],
            [-1e-6, 1e-4, 2e-7],
            [7.0, 8.0, 6e4],
        ] {
            range(dtype, bounds).check();
        }
        for _ in 0..20 {
            let [start, limit] = [0; 2].map(|_| rng.array(F32, &[]).at(0).float() * rng.pick(&[0.01, 1.0, 900.0]));
            range(dtype, [start, limit, (limit - start) / rng.between(1, 300) as f64]).check();
        }
    }
    for bounds in [[-3e38, 3e38, 1e37], [1e-30, 9.0, 1.0], [-1e-44, 3e-38, 1e-40], [16777210.0, 16777230.0, 0.5]] {
        range(F32, bounds).check();
    }
    range(I16, [32767, -32768, -300]).check();
    range(I32, [i32::MIN, i32::MAX, 1 << 22]).check();
    range(I64, [i64::MIN, i64::MAX, (1 << 55) + 1]).check();
    range(I64, [3, 3, -1]).check();
}

#[test]
fn bad_shapes_are_refused() {
    let x = |op: &str, shape: &[usize]| on(op, Array::random(F32, shape, 1));
    let slice = x("Slice", &[4, 4]).ints("starts", &[0, 0]);
    let concat = Trial::new("Concat").input("inputs", Array::random(F32, &[2, 3], 1));
    let refusals = [
        (x("Reshape", &[2, 3]).ints("shape", &[4, 2]), "6 elements"),
        (x("Reshape", &[2, 3]).ints("shape", &[-1, -1]), "only one"),
        (x("Reshape", &[0, 3]).ints("shape", &[0, -1]).attr("allowzero", true), "beside a length of 0"),
        (x("Flatten", &[2, 3]).attr("axis", 3), "axis 3"),
        (x("Squeeze", &[1, 3]).ints("axes", &[1]), "length 3"),
        (x("Unsqueeze", &[3]).ints("axes", &[0, -3]), "named twice"),
        (x("Unsqueeze", &[3]).ints("axes", &[2]), "axis 2"),
        (x("Expand", &[3]).ints("shape", &[2]), "lengths 3 and 2"),
        (x("Expand", &[1]).ints("shape", &[-1]), "-1 is negative"),
        (x("Tile", &[2, 3]).ints("repeats", &[2]), "1 entries"),
        (x("Tile", &[0]).ints("repeats", &[-2]), "-2 times"),
        (x("Transpose", &[2, 3]).attr("perm", vec![0, 0]), "permutation"),
        (x("Transpose", &[2, 3]).attr("perm", vec![0]), "permutation"),
        (slice.clone().ints("ends", &[1]), "1 ends"),
        (slice.clone().ints("ends", &[1, 1]).ints("steps", &[1, 0]), "step on axis 1"),
        (slice.ints("ends", &[1, 1]).ints("axes", &[0, 2]), "axis 2"),
        (x("DepthToSpace", &[1, 6, 2, 2]).attr("blocksize", 2), "6 channels"),
        (x("SpaceToDepth", &[1, 1, 4, 3]).attr("blocksize", 2), "4 by 3"),
        (x("SpaceToDepth", &[1, 1, 4, 4]).attr("blocksize", 0), "blocksize 0"),
        (x("SpaceToDepth", &[1, 4, 4]).attr("blocksize", 2), "rank"),
        (concat.clone().attr("axis", 2), "axis 2"),
        (concat.clone().input("inputs", Array::random(F32, &[2, 4], 1)).attr("axis", 0), "length 4 on axis 1"),
        (concat.input("inputs", Array::random(F32, &[0], 1)).attr("axis", 0), "rank 1"),
        (x("Split", &[5]), "either"),
        (x("Split", &[5]).ints("split", &[5]).attr("num_outputs", 1), "either"),
        (x("Split", &[5]).ints("split", &[2, 2]), "add up"),
        (x("Split", &[5]).ints("split", &[6, -1]), "-1"),
        (x("Split", &[5]).attr("num_outputs", 0), "not 0"),
        (x("Pad", &[3]).ints("pads", &[1]), "1 entries"),
        (x("Pad", &[3]).ints("pads", &[-2, -2]), "length -1"),
        (x("Pad", &[3]).ints("pads", &[3, 0]).attr("mode", "reflect"), "reflect 3"),
        (x("Pad", &[0]).ints("pads", &[1, 0]).attr("mode", "edge"), "no elements"),
        (x("Pad", &[3]).ints("pads", &[1, 0]).input("constant_value", Array::random(F32, &[2], 1)), "one element"),
        (x("Trilu", &[3]), "2 axes"),
        (x("EyeLike", &[2, 2, 2]), "rank"),
        (Trial::new("ConstantOfShape").ints("shape", &[-2, -2]), "-2 is negative"),
        (range(I32, [0, 5, 0]), "delta is 0"),
        (range(F32, [0.0, f64::INFINITY, 1.0]), "finite"),
        (range(F16, [0, 5, 1]).attr("stash_type", 7), "stash_type 7"),
    ];
    for (trial, text) in refusals {
        trial.fails(Invalid, text);
    }
    range(U64, [0, 5, 1]).fails(ErrorKind::Unsupported, "uint64");
    x("Split", &[5]).attr("num_outputs", i64::MAX).fails(ErrorKind::Unsupported, "65536");
}

#[test]
fn center_crop_pad_on_any_axes() {
    let mut rng = Rng::new(40);
    for round in 0..99 {
        let shape = any_shape(&mut rng, round % 6);
        let (rank, has_axes) = (shape.len() as i64, rng.flip());
        let trial = Trial::new("CenterCropPad").input("input", rng.array(ALL[round % 11], &shape));
        let mut axes: Vec<_> = (0..rank).filter(|_| !has_axes || rng.flip()).collect();
        axes.iter_mut().for_each(|axis| *axis -= rng.pick(&[0, rank]));
        axes.reverse();
        let lengths: Vec<_> = axes.iter().map(|_| rng.pick(&[0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 8, 12])).collect();
        if has_axes { trial.attr("axes", axes) } else { trial }.ints("shape", &lengths).check();
    }
    let call = |lengths: &[i64]| {
        Trial::new("CenterCropPad").input("input", Array::random(F32, &[3, 3], 1)).ints("shape", lengths)
    };
    call(&[2]).fails(Invalid, "shape has 1 entries for 2 axes");
    call(&[2, -1]).fails(Invalid, "length -1 of axis 1 is negative");
    call(&[2, 2]).attr("axes", vec![0, -2]).fails(Invalid, "named twice");
}

#[test]
fn reverse_sequence_in_either_order_of_axes() {
    let mut rng = Rng::new(41);
    let reverse = |x: Array, time: i64| {
        Trial::new("ReverseSequence").input("input", x).attr("time_axis", time).attr("batch_axis", 1 - time)
    };
    for round in 0..66 {
        let (shape, time) = (any_shape(&mut rng, 2 + round % 3), rng.below(2));
        let lengths = rng.uniform(I64, &[shape[1 - time]], 0, shape[time] as i64);
        reverse(rng.array(ALL[round % 11], &shape), time as i64).input("sequence_lens", lengths).check();
    }
    let call = |time, lengths: &[i64]| reverse(Array::random(F32, &[3, 2], 1), time).ints("sequence_lens", lengths);
    for length in [4, -1, 1 << 32] {
        call(0, &[3, length]).fails(ErrorKind::Fault, "a length in sequence_lens is out of range");
    }
    call(1, &[1, 1]).fails(Invalid, "there are 3 sequences");
    call(2, &[1, 1]).fails(Invalid, "must be 0 and 1");
}
