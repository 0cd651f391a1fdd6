//! The `integer` ops, as Conv and MatMulInteger of their operands less the zero points.

use opkiln::DType::I32;
use opkiln::conformance::{Array, Case, Number};

use super::support::{Read, broadcast, zip};
use super::{conv, quant};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(vec![match case.op.as_str() {
        "ConvInteger" => conv_integer(case),
        "QLinearConv" => linear_conv(case),
        "QLinearMatMul" => linear_mat_mul(case),
        _ => return None,
    }])
}

fn reshaped(array: Array, shape: &[usize]) -> Array {
    Array::from_fn(array.dtype(), shape, move |index| array.at(index))
}

/// One value or a list, as an array that broadcasts with `after` more axes.
fn along(array: Array, after: usize) -> Array {
    let shape = if array.len() == 1 { Vec::new() } else { [vec![array.len()], vec![1; after]].concat() };
    reshaped(array, &shape)
}

fn conv_integer(case: &Case) -> Array {
    let centred = |port: &str| {
        let (operand, zero) = (case.input(port), case.optional(&format!("{port}_zero_point")));
        let zero = zero.unwrap_or(Array::new(I32, &[], [0]));
        let each = operand.len() / zero.len().max(1);
        let shape = operand.shape().to_vec();
        (port.to_owned(), Array::from_fn(I32, &shape, move |i| operand.at(i).int() - zero.at(i / each).int()))
    };
    let mut plain = Case::new("Conv");
    (plain.inputs, plain.attrs) = (vec![centred("x"), centred("w")], case.attrs.clone());
    conv::reference(&plain).unwrap().remove(0)
}

/// Each step is one of `f32`. The scales broadcast to the sums.
fn requantize(case: &Case, sums: Array, scales: [Array; 2]) -> Array {
    let (y_scale, zero) = (case.input("y_scale").at(0).float() as f32, case.input("y_zero_point"));
    let [left, right] = scales.map(|scale| broadcast(&scale, sums.shape()));
    let lowest = if zero.dtype().is_signed() { -128.0 } else { 0.0 };
    Array::from_fn(zero.dtype(), sums.clone().shape(), move |i| {
        let factor = left.at(i).float() as f32 * right.at(i).float() as f32 / y_scale;
        let steps = f64::from((sums.at(i).int() as f32 * factor).round_ties_even());
        if steps.is_nan() { lowest } else { (steps + zero.at(0).float()).clamp(lowest, lowest + 255.0) }
    })
}

fn linear_conv(case: &Case) -> Array {
    let sums = conv_integer(case);
    let axes = sums.shape().len() - 2;
    let bias = along(case.optional("bias").unwrap_or(Array::new(I32, &[], [0])), axes);
    let sums = zip(&sums, &bias, I32, |sum, bias| Number::Int(sum.int() + bias.int()).to(I32));
    requantize(case, sums, ["x_scale", "w_scale"].map(|port| along(case.input(port), axes)))
}

fn linear_mat_mul(case: &Case) -> Array {
    let mut plain = case.clone();
    plain.op = "MatMulInteger".into();
    let sums = quant::reference(&plain).unwrap().remove(0);
    // A vector's axis comes back for a while, so that the scales broadcast.
    let mut matrices = sums.shape().to_vec();
    if case.input("b").shape().len() == 1 {
        matrices.push(1);
    }
    if case.input("a").shape().len() == 1 {
        matrices.insert(matrices.len() - 1, 1);
    }
    let scales = [("a_scale", 1), ("b_scale", 0)].map(|(port, after)| match case.input(port) {
        scale if scale.len() == 1 || scale.shape().len() == 1 => along(scale, after),
        scale => scale,
    });
    reshaped(requantize(case, reshaped(sums.clone(), &matrices), scales), sums.shape())
}
