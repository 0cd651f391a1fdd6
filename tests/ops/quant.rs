//! The `quant` ops. Every result must be exact.

use opkiln::DType::{self, F16, F32, I8, I16, I32, U8, U16};
use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::conformance::{Array, Number};

use crate::harness::{FLOATS, Rng, Trial, around};

const QUANTISED: [DType; 4] = [U8, I8, U16, I16];

fn scalar(dtype: DType, value: impl Into<Number>) -> Array {
    Array::new(dtype, &[], [value])
}

/// A call of random granularity, and the shapes of its input and its scale.
fn random_layout(rng: &mut Rng, op: &str) -> (Trial, Vec<usize>, Vec<usize>) {
    let rank = rng.below(9);
    let mut shape = rng.shape(rank, if rank > 4 { 2 } else { 5 });
    if rank == 0 || rng.below(4) == 0 {
        return (Trial::new(op), shape, vec![1; rng.below(2)]);
    }
    shape[rank - 1] *= rng.pick(&[1, 4]);
    let axis = if rng.flip() { rank - 1 } else { rng.below(rank) };
    let block = rng.pick(&[0, 0, 0, 1, 3, 4, 8]);
    let mut scale = vec![shape[axis]];
    if block > 0 {
        scale.clone_from(&shape);
        scale[axis] = shape[axis].div_ceil(block);
    }
    let trial = Trial::new(op).attr("axis", axis as i64 - rng.pick(&[0, rank as i64]));
    (trial.attr("block_size", block as i64), shape, scale)
}

#[test]
fn quantize_at_any_granularity() {
    let mut rng = Rng::new(1);
    for _ in 0..240 {
        let (trial, shape, scales) = random_layout(&mut rng, "QuantizeLinear");
        let (from, by, to) = (rng.pick(&[F32, F16, I32]), rng.pick(&[F32, F16, I32]), rng.pick(&QUANTISED));
        let reach = if to.bits() == 8 { 600 } else { 60_000 };
        let trial =
            trial.input("x", rng.uniform(from, &shape, -reach, reach)).attr("precision", rng.pick(&[0, 0, 1, 10, 16]));
        let trial = trial.input("scale", rng.uniform(by, &scales, 1, 8));
        match rng.below(4) {
            0 => trial.check(),
            1 => trial.attr("output_dtype", to).check(),
            _ => trial.input("zero_point", rng.array(to, &scales)).check(),
        };
    }
}

#[test]
fn dequantize_at_any_granularity() {
    let mut rng = Rng::new(2);
    for _ in 0..160 {
        let (mut trial, shape, scales) = random_layout(&mut rng, "DequantizeLinear");
        let (from, by) = (rng.pick(&[U8, I8, U16, I16, I32]), rng.pick(&FLOATS));
        if rng.flip() {
            trial = trial.attr("output_dtype", rng.pick(&FLOATS));
        }
        if rng.below(4) > 0 {
            trial = trial.input("zero_point", rng.array(from, &scales));
        }
        trial.input("x", rng.array(from, &shape)).input("scale", rng.array(by, &scales)).check();
    }
}

#[test]
fn quotients_at_and_beside_ties_round_as_ieee_division_does() {
    let mut rng = Rng::new(3);
    for (high, step) in [(1e-37, 1), (1.0, 1), (1.0, 211), (1e36, 1)] {
        let scales = rng.uniform(F32, &[48], high / 20.0, high);
        let row_scales = scales.clone();
        let x = Array::from_fn(F32, &[48, 1000], move |i| {
            let tie = (f64::from((i as i32 / 5 % 200 - 100) * step) + 0.5) * row_scales.at(i / 1000).float();
            f32::from_bits((tie as f32).to_bits() + i as u32 % 5 - 2)
        });
        Trial::new("QuantizeLinear")
            .attr("axis", 0)
            .attr("output_dtype", I16)
            .input("x", x)
            .input("scale", scales)
            .check();
    }
    let every_half = Array::from_fn(F16, &[1 << 16], |bits| opkiln::f16::from_bits(bits as u16).to_f64());
    for scale in [0.0123, 0.3, 3.0] {
        let quantize = Trial::new("QuantizeLinear").attr("output_dtype", I16).input("x", every_half.clone());
        quantize.input("scale", scalar(F16, scale)).check();
    }
    let wide = Array::new(I32, &[5], [50_000_001, 50_000_000, 49_999_999, i32::MIN, i32::MAX]);
    for scale in [100_000_000, -1, i32::MIN, 0] {
        Trial::new("QuantizeLinear")
            .attr("output_dtype", I8)
            .input("x", wide.clone())
            .input("scale", scalar(I32, scale))
            .check();
    }
}

#[test]
fn quantize_saturates_whatever_the_operands() {
    let values = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e38, -3e38, 1e10, -2.5, 1e-42, 0.0];
    for dtype in QUANTISED {
        let quantize = Trial::new("QuantizeLinear").input("x", Array::from_fn(F32, &[9, 9], move |i| values[i / 9]));
        quantize
            .input("scale", Array::new(F32, &[9], values))
            .input("zero_point", Array::new(dtype, &[9], [7; 9]))
            .check();
    }
}

#[test]
fn dequantize_goes_below_the_zero_point() {
    for (dtype, zero) in [(U8, 255), (I8, 127), (U16, 65_535), (I32, i32::MAX)] {
        let dequantize = Trial::new("DequantizeLinear").input("x", Array::new(dtype, &[3], [0, -128, i32::MIN]));
        dequantize.input("scale", scalar(F32, 0.5)).input("zero_point", scalar(dtype, zero)).check();
    }
}

#[test]
fn lengths_around_every_boundary() {
    let mut rng = Rng::new(4);
    for n in around(&[1, 4, 256, 1024, 4096, 16384, 20480]) {
        Trial::new("QuantizeLinear").input("x", rng.array(F16, &[n])).input("scale", scalar(F32, 0.01)).check();
        Trial::new("DequantizeLinear").input("x", rng.array(I8, &[n])).input("scale", scalar(F16, 0.01)).check();
        // The last element sets one end of the range.
        let (x, last) = (rng.array(F32, &[n]), rng.pick(&[-9.0, 9.0]));
        let x = Array::from_fn(F32, &[n], move |i| if i + 1 == n { last } else { x.at(i).float() });
        Trial::new("DynamicQuantizeLinear").input("x", x).check();
    }
}

#[test]
fn dynamic_ranges_always_hold_zero() {
    let mut rng = Rng::new(5);
    for (low, high) in [(0.0, 0.0), (1.0, 2.0), (-2.0, -1.0), (-1e38, 1e38), (-1e-40, 3e-40)] {
        for shape in [&[][..], &[2, 1, 3, 1, 2, 1, 2, 3]] {
            Trial::new("DynamicQuantizeLinear").input("x", rng.uniform(F32, shape, low, high)).check();
        }
    }
    for wild in [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        Trial::new("DynamicQuantizeLinear").input("x", Array::new(F32, &[3], [-1.0, wild, 2.0])).check();
    }
}

/// A product of random dtypes, with random kinds of zero point.
fn product(rng: &mut Rng, a: &[usize], b: &[usize]) -> Trial {
    let mut trial = Trial::new("MatMulInteger");
    for (port, shape, summed) in [("a", a, 1), ("b", b, 2)] {
        let (dtype, rank) = (rng.pick(&[U8, I8]), shape.len());
        trial = trial.input(port, rng.array(dtype, shape));
        let zero = match rng.below(if rank == 1 { 2 } else { 4 }) {
            0 => continue,
            1 => vec![1; rng.below(2)],
            2 => vec![shape[rank + summed - 3]],
            _ => (0..rank).map(|axis| if axis == rank - summed { 1 } else { shape[axis] }).collect(),
        };
        trial = trial.input(&format!("{port}_zero_point"), rng.array(dtype, &zero));
    }
    trial
}

#[test]
fn products_broadcast_and_take_vectors() {
    let mut rng = Rng::new(6);
    for round in 0..120 {
        let batch = rng.shape(round % 7, 2);
        let (m, k, n) = (rng.below(4), rng.pick(&[0, 1, 7, 8, 9, 33, 65, 257]), 1 + rng.below(5));
        let a = if rng.below(5) == 0 { vec![k] } else { [rng.broadcasting_to(&batch), vec![m, k]].concat() };
        let b = if rng.below(5) == 0 { vec![k] } else { [rng.broadcasting_to(&batch), vec![k, n]].concat() };
        product(&mut rng, &a, &b).check();
    }
}

#[test]
fn products_around_the_tiles() {
    let mut rng = Rng::new(7);
    for (m, k, n) in [(63, 127, 65), (64, 128, 64), (65, 129, 63)] {
        assert_eq!(product(&mut rng, &[2, 1, m, k], &[3, k, n]).check(), [Some("tiled"); 2]);
    }
}

#[test]
fn sums_wrap_at_32_bits() {
    let full = |shape: &[usize]| Array::from_fn(U8, shape, |_| 255);
    Trial::new("MatMulInteger").input("a", full(&[2, 40_000])).input("b", full(&[40_000, 2])).check();
}

#[test]
fn bad_scales_are_refused() {
    let mut rng = Rng::new(8);
    for (op, dtype) in [("QuantizeLinear", F32), ("DequantizeLinear", U8)] {
        let x = rng.array(dtype, &[2, 6]);
        let call =
            |scale: &[usize]| Trial::new(op).input("x", x.clone()).input("scale", Array::from_fn(F32, scale, |_| 1));
        call(&[2]).fails(Invalid, "2 scales for axis 1");
        call(&[6]).attr("axis", 2).fails(Invalid, "axis 2");
        call(&[2, 3]).fails(Invalid, "block_size");
        call(&[2, 3]).attr("block_size", 3).fails(Invalid, "length 3, and needs 2");
        call(&[3]).attr("block_size", 2).fails(Invalid, "rank 1");
        call(&[]).attr("block_size", -1).fails(Invalid, "negative");
        call(&[6]).input("zero_point", rng.array(U8, &[])).fails(Invalid, "zero point");
    }
    let quantize = Trial::new("QuantizeLinear").input("x", rng.array(F32, &[3])).input("scale", scalar(F32, 1));
    quantize.clone().attr("precision", 11).fails(Unsupported, "precision 11");
    quantize.attr("output_dtype", I8).input("zero_point", scalar(U8, 0)).fails(Invalid, "int8");
}

#[test]
fn bad_products_are_refused() {
    let mut rng = Rng::new(9);
    let a = Trial::new("MatMulInteger").input("a", rng.array(U8, &[2, 3, 4]));
    a.clone().input("b", rng.array(I8, &[5, 6])).fails(Invalid, "4 columns");
    a.clone().input("b", rng.array(I8, &[3, 4, 6])).fails(Invalid, "broadcast");
    let call = a.input("b", rng.array(I8, &[4, 6]));
    call.clone().input("a_zero_point", rng.array(U8, &[4])).fails(Invalid, "4 values for 3");
    call.clone().input("b_zero_point", rng.array(I8, &[4, 6])).fails(Invalid, "summed axis");
    call.input("b_zero_point", rng.array(I8, &[2, 1, 6])).fails(Invalid, "batch axes");
}
