//! The `quant` ops.

use opkiln::DType::{self, BF16, F16, F32, I32, U8};
use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, broadcast, common_shape, map, ravel, unravel, wrap};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "QuantizeLinear" => vec![quantize(case)],
        "DequantizeLinear" => vec![dequantize(case)],
        "DynamicQuantizeLinear" => dynamic_quantize(case.input("x")),
        "MatMulInteger" => vec![mat_mul_integer(case)],
        _ => return None,
    })
}

/// `f` of each element, its scale and its zero point.
fn scaled<N: Into<Number>>(
    case: &Case,
    dtype: DType,
    f: impl Fn(Number, Number, i128) -> N + Send + Sync + 'static,
) -> Array {
    let (x, scale, zero_point) = (case.input("x"), case.input("scale"), case.optional("zero_point"));
    let axis = wrap(case.int("axis").unwrap_or(1), x.shape().len());
    let block = case.int("block_size").unwrap_or(0) as usize;
    Array::from_fn(dtype, x.clone().shape(), move |index| {
        let mut at = unravel(index, x.shape());
        let which = match block {
            _ if scale.len() == 1 => 0,
            0 => at[axis],
            _ => {
                at[axis] /= block;
                ravel(&at, scale.shape())
            }
        };
        f(x.at(index), scale.at(which), zero_point.as_ref().map_or(0, |zero| zero.at(which).int()))
    })
}

fn saturate(quotient: f64, zero: i128, dtype: DType) -> f64 {
    let lowest = if dtype.is_signed() { -(2f64.powi(dtype.bits() as i32 - 1)) } else { 0.0 };
    let highest = lowest + 2f64.powi(dtype.bits() as i32) - 1.0;
    if quotient.is_nan() { lowest } else { (quotient.round_ties_even() + zero as f64).clamp(lowest, highest) }
}

fn quantize(case: &Case) -> Array {
    let dtype = case.optional("zero_point").map(|zero| zero.dtype()).or(case.dtype("output_dtype")).unwrap_or(U8);
    let precision = case.dtype("precision").unwrap_or(case.input("scale").dtype());
    let whole = precision == I32 && case.input("x").dtype() == I32;
    let precision = if matches!(precision, F16 | BF16) { precision } else { F32 };
    let round = move |x: Number| if whole { x.float() } else { x.to(precision).float() };
    scaled(case, dtype, move |x, scale, zero| saturate(round((round(x) / round(scale)).into()), zero, dtype))
}

fn dequantize(case: &Case) -> Array {
    let dtype = case.dtype("output_dtype").unwrap_or(case.input("scale").dtype());
    scaled(case, dtype, |x, scale, zero| (x.int() - zero) as f32 * scale.float() as f32)
}

fn dynamic_quantize(x: Array) -> Vec<Array> {
    let values = || x.iter().map(|value| value.float() as f32);
    let (low, high) = values().fold((0f32, 0f32), |(low, high), value| (low.min(value), high.max(value)));
    let scale = if low == high { 1.0 } else { (high - low) / 255.0 };
    let scale = if values().any(f32::is_nan) { f32::NAN } else { scale };
    let zero = saturate((-low / scale).into(), 0, U8) as i128;
    let y = map(x, U8, move |value| saturate((value.float() as f32 / scale).into(), zero, U8));
    vec![y, Array::new(F32, &[], [scale]), Array::new(U8, &[], [zero])]
}

fn mat_mul_integer(case: &Case) -> Array {
    let reshaped = |array: Array, shape: &[usize]| Array::from_fn(I32, shape, move |index| array.at(index));
    let (a, b) = (case.input("a"), case.input("b"));
    let (a_vector, b_vector) = (a.shape().len() == 1, b.shape().len() == 1);
    let a = if a_vector { reshaped(a.clone(), &[1, a.len()]) } else { a };
    let b = if b_vector { reshaped(b.clone(), &[b.len(), 1]) } else { b };
    let ((a_batch, &[m, k]), (b_batch, &[_, n])) =
        (a.shape().split_last_chunk().unwrap(), b.shape().split_last_chunk().unwrap());
    let batch = common_shape([a_batch, b_batch]);

    let centred = |operand: &Array, port: &str, matrix: [usize; 2]| {
        let shape = [&batch[..], &matrix].concat();
        let zero = match case.optional(port) {
            None => Array::new(I32, &[], [0]),
            Some(zero) if zero.len() == 1 => reshaped(zero, &[]),
            Some(zero) if port == "a_zero_point" && zero.shape().len() == 1 => reshaped(zero, &[m, 1]),
            Some(zero) => zero,
        };
        let (operand, zero) = (broadcast(operand, &shape), broadcast(&zero, &shape));
        Array::from_fn(I32, &shape, move |index| operand.at(index).int() - zero.at(index).int())
    };
    let (a, b) = (centred(&a, "a_zero_point", [m, k]), centred(&b, "b_zero_point", [k, n]));
    let shape: Vec<usize> =
        batch.iter().copied().chain((!a_vector).then_some(m)).chain((!b_vector).then_some(n)).collect();
    Array::from_fn(I32, &shape, move |index| {
        let (row, matrix) = (index / n, index / n / m);
        (0..k).map(|i| a.at(row * k + i).int() * b.at((matrix * k + i) * n + index % n).int()).sum::<i128>()
    })
}
