//! Each op's function or method whose bounds have widened since the first release, called with the bounds that it had then.
#![allow(dead_code, deprecated, unused_imports)]

use opkiln::{Element, Float, Gpu, Number, Packed, Result, Storable, Tensor, ops};

fn main() {}

#[rustfmt::skip]
mod acos {
    use super::{*, ops::acos::*};
    fn run<T: Float>(op: &ops::Acos, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Acos::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Acos, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Acos::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Acos, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Acos::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::acos::<T>(a) }
}

#[rustfmt::skip]
mod acosh {
    use super::{*, ops::acosh::*};
    fn run<T: Float>(op: &ops::Acosh, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Acosh::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Acosh, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Acosh::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Acosh, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Acosh::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::acosh::<T>(a) }
}

#[rustfmt::skip]
mod asin {
    use super::{*, ops::asin::*};
    fn run<T: Float>(op: &ops::Asin, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Asin::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Asin, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Asin::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Asin, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Asin::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::asin::<T>(a) }
}

#[rustfmt::skip]
mod asinh {
    use super::{*, ops::asinh::*};
    fn run<T: Float>(op: &ops::Asinh, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Asinh::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Asinh, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Asinh::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Asinh, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Asinh::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::asinh::<T>(a) }
}

#[rustfmt::skip]
mod atan {
    use super::{*, ops::atan::*};
    fn run<T: Float>(op: &ops::Atan, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Atan::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Atan, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Atan::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Atan, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Atan::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::atan::<T>(a) }
}

#[rustfmt::skip]
mod atanh {
    use super::{*, ops::atanh::*};
    fn run<T: Float>(op: &ops::Atanh, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Atanh::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Atanh, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Atanh::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Atanh, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Atanh::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::atanh::<T>(a) }
}

#[rustfmt::skip]
mod attention {
    use super::{*, ops::attention::*};
    fn past_key<T: Float>(op: ops::Attention, past_key: &Tensor<T>) -> ops::Attention { ops::Attention::past_key::<T>(op, past_key) }
    fn past_value<T: Float>(op: ops::Attention, past_value: &Tensor<T>) -> ops::Attention { ops::Attention::past_value::<T>(op, past_value) }
    fn run<T: Float, V: Float>(op: &ops::Attention, query: &Tensor<T>, key: &Tensor<T>, value: &Tensor<V>) -> Result<Tensor<T>> { ops::Attention::run::<T, V>(op, query, key, value) }
    fn run_all<T: Float, V: Float>(op: &ops::Attention, query: &Tensor<T>, key: &Tensor<T>, value: &Tensor<V>) -> Result<Outputs<T, V>> { ops::Attention::run_all::<T, V>(op, query, key, value) }
    fn run_into<T: Float, V: Float>(op: &ops::Attention, query: &Tensor<T>, key: &Tensor<T>, value: &Tensor<V>, y: &Tensor<T>) -> Result<()> { ops::Attention::run_into::<T, V>(op, query, key, value, y) }
    fn function<T: Float, V: Float>(query: &Tensor<T>, key: &Tensor<T>, value: &Tensor<V>) -> Result<Tensor<T>> { ops::attention::<T, V>(query, key, value) }
}

#[rustfmt::skip]
mod average_pool {
    use super::{*, ops::average_pool::*};
    fn run<T: Float>(op: &ops::AveragePool, x: &Tensor<T>) -> Result<Tensor<T>> { ops::AveragePool::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::AveragePool, x: &Tensor<T>) -> Result<Outputs<T>> { ops::AveragePool::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::AveragePool, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::AveragePool::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>, kernel_shape: &[i64]) -> Result<Tensor<T>> { ops::average_pool::<T>(x, kernel_shape) }
}

#[rustfmt::skip]
mod batch_normalization {
    use super::{*, ops::batch_normalization::*};
    fn run<T: Float, T1: Float, T2: Float>(op: &ops::BatchNormalization, x: &Tensor<T>, scale: &Tensor<T1>, bias: &Tensor<T1>, mean: &Tensor<T2>, variance: &Tensor<T2>) -> Result<Tensor<T>> { ops::BatchNormalization::run::<T, T1, T2>(op, x, scale, bias, mean, variance) }
    fn run_all<T: Float, T1: Float, T2: Float>(op: &ops::BatchNormalization, x: &Tensor<T>, scale: &Tensor<T1>, bias: &Tensor<T1>, mean: &Tensor<T2>, variance: &Tensor<T2>) -> Result<Outputs<T, T2>> { ops::BatchNormalization::run_all::<T, T1, T2>(op, x, scale, bias, mean, variance) }
    fn run_into<T: Float, T1: Float, T2: Float>(op: &ops::BatchNormalization, x: &Tensor<T>, scale: &Tensor<T1>, bias: &Tensor<T1>, mean: &Tensor<T2>, variance: &Tensor<T2>, y: &Tensor<T>) -> Result<()> { ops::BatchNormalization::run_into::<T, T1, T2>(op, x, scale, bias, mean, variance, y) }
    fn function<T: Float, T1: Float, T2: Float>(x: &Tensor<T>, scale: &Tensor<T1>, bias: &Tensor<T1>, mean: &Tensor<T2>, variance: &Tensor<T2>) -> Result<Tensor<T>> { ops::batch_normalization::<T, T1, T2>(x, scale, bias, mean, variance) }
}

#[rustfmt::skip]
mod bit_cast {
    use super::{*, ops::bit_cast::*};
    fn run<T: Element, U: Element>(op: &ops::BitCast, input: &Tensor<T>) -> Result<Tensor<U>> where (T, U): Dtypes { ops::BitCast::run::<T, U>(op, input) }
    fn run_all<T: Element, U: Element>(op: &ops::BitCast, input: &Tensor<T>) -> Result<Outputs<U>> where (T, U): Dtypes { ops::BitCast::run_all::<T, U>(op, input) }
    fn run_into<T: Element, U: Element>(op: &ops::BitCast, input: &Tensor<T>, output: &Tensor<U>) -> Result<()> where (T, U): Dtypes { ops::BitCast::run_into::<T, U>(op, input, output) }
    fn function<T: Element, U: Element>(input: &Tensor<T>) -> Result<Tensor<U>> where (T, U): Dtypes { ops::bit_cast::<T, U>(input) }
}

#[rustfmt::skip]
mod cast {
    use super::{*, ops::cast::*};
    fn run<T: Element, U: Element>(op: &ops::Cast, a: &Tensor<T>) -> Result<Tensor<U>> { ops::Cast::run::<T, U>(op, a) }
    fn run_all<T: Element, U: Element>(op: &ops::Cast, a: &Tensor<T>) -> Result<Outputs<U>> { ops::Cast::run_all::<T, U>(op, a) }
    fn run_into<T: Element, U: Element>(op: &ops::Cast, a: &Tensor<T>, y: &Tensor<U>) -> Result<()> { ops::Cast::run_into::<T, U>(op, a, y) }
    fn function<T: Element, U: Element>(a: &Tensor<T>) -> Result<Tensor<U>> { ops::cast::<T, U>(a) }
}

#[rustfmt::skip]
mod cast_like {
    use super::{*, ops::cast_like::*};
    fn run<T: Element, U: Element>(op: &ops::CastLike, a: &Tensor<T>, like: &Tensor<U>) -> Result<Tensor<U>> { ops::CastLike::run::<T, U>(op, a, like) }
    fn run_all<T: Element, U: Element>(op: &ops::CastLike, a: &Tensor<T>, like: &Tensor<U>) -> Result<Outputs<U>> { ops::CastLike::run_all::<T, U>(op, a, like) }
    fn run_into<T: Element, U: Element>(op: &ops::CastLike, a: &Tensor<T>, like: &Tensor<U>, y: &Tensor<U>) -> Result<()> { ops::CastLike::run_into::<T, U>(op, a, like, y) }
    fn function<T: Element, U: Element>(a: &Tensor<T>, like: &Tensor<U>) -> Result<Tensor<U>> { ops::cast_like::<T, U>(a, like) }
}

#[rustfmt::skip]
mod ceil {
    use super::{*, ops::ceil::*};
    fn run<T: Float>(op: &ops::Ceil, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Ceil::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Ceil, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Ceil::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Ceil, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Ceil::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::ceil::<T>(a) }
}

#[rustfmt::skip]
mod celu {
    use super::{*, ops::celu::*};
    fn run<T: Float>(op: &ops::Celu, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Celu::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Celu, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Celu::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Celu, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Celu::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::celu::<T>(a) }
}

#[rustfmt::skip]
mod concat {
    use super::{*, ops::concat::*};
    fn run<T: Element>(op: &ops::Concat, inputs: &[&Tensor<T>]) -> Result<Tensor<T>> { ops::Concat::run::<T>(op, inputs) }
    fn run_all<T: Element>(op: &ops::Concat, inputs: &[&Tensor<T>]) -> Result<Outputs<T>> { ops::Concat::run_all::<T>(op, inputs) }
    fn run_into<T: Element>(op: &ops::Concat, inputs: &[&Tensor<T>], output: &Tensor<T>) -> Result<()> { ops::Concat::run_into::<T>(op, inputs, output) }
    fn function<T: Element>(inputs: &[&Tensor<T>], axis: i64) -> Result<Tensor<T>> { ops::concat::<T>(inputs, axis) }
}

#[rustfmt::skip]
mod constant_of_shape {
    use super::{*, ops::constant_of_shape::*};
    fn run<T: Element>(op: &ops::ConstantOfShape, gpu: &Gpu, shape: &[i64]) -> Result<Tensor<T>> { ops::ConstantOfShape::run::<T>(op, gpu, shape) }
    fn run_all<T: Element>(op: &ops::ConstantOfShape, gpu: &Gpu, shape: &[i64]) -> Result<Outputs<T>> { ops::ConstantOfShape::run_all::<T>(op, gpu, shape) }
    fn run_into<T: Element>(op: &ops::ConstantOfShape, gpu: &Gpu, shape: &[i64], output: &Tensor<T>) -> Result<()> { ops::ConstantOfShape::run_into::<T>(op, gpu, shape, output) }
    fn function<T: Element>(gpu: &Gpu, shape: &[i64]) -> Result<Tensor<T>> { ops::constant_of_shape::<T>(gpu, shape) }
}

#[rustfmt::skip]
mod conv {
    use super::{*, ops::conv::*};
    fn bias<T: Float>(op: ops::Conv, bias: &Tensor<T>) -> ops::Conv { ops::Conv::bias::<T>(op, bias) }
    fn run<T: Float>(op: &ops::Conv, x: &Tensor<T>, w: &Tensor<T>) -> Result<Tensor<T>> { ops::Conv::run::<T>(op, x, w) }
    fn run_all<T: Float>(op: &ops::Conv, x: &Tensor<T>, w: &Tensor<T>) -> Result<Outputs<T>> { ops::Conv::run_all::<T>(op, x, w) }
    fn run_into<T: Float>(op: &ops::Conv, x: &Tensor<T>, w: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Conv::run_into::<T>(op, x, w, y) }
    fn function<T: Float>(x: &Tensor<T>, w: &Tensor<T>) -> Result<Tensor<T>> { ops::conv::<T>(x, w) }
}

#[rustfmt::skip]
mod conv_transpose {
    use super::{*, ops::conv_transpose::*};
    fn bias<T: Float>(op: ops::ConvTranspose, bias: &Tensor<T>) -> ops::ConvTranspose { ops::ConvTranspose::bias::<T>(op, bias) }
    fn run<T: Float>(op: &ops::ConvTranspose, x: &Tensor<T>, w: &Tensor<T>) -> Result<Tensor<T>> { ops::ConvTranspose::run::<T>(op, x, w) }
    fn run_all<T: Float>(op: &ops::ConvTranspose, x: &Tensor<T>, w: &Tensor<T>) -> Result<Outputs<T>> { ops::ConvTranspose::run_all::<T>(op, x, w) }
    fn run_into<T: Float>(op: &ops::ConvTranspose, x: &Tensor<T>, w: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::ConvTranspose::run_into::<T>(op, x, w, y) }
    fn function<T: Float>(x: &Tensor<T>, w: &Tensor<T>) -> Result<Tensor<T>> { ops::conv_transpose::<T>(x, w) }
}

#[rustfmt::skip]
mod cos {
    use super::{*, ops::cos::*};
    fn run<T: Float>(op: &ops::Cos, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Cos::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Cos, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Cos::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Cos, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Cos::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::cos::<T>(a) }
}

#[rustfmt::skip]
mod cosh {
    use super::{*, ops::cosh::*};
    fn run<T: Float>(op: &ops::Cosh, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Cosh::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Cosh, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Cosh::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Cosh, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Cosh::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::cosh::<T>(a) }
}

#[rustfmt::skip]
mod depth_to_space {
    use super::{*, ops::depth_to_space::*};
    fn run<T: Element>(op: &ops::DepthToSpace, input: &Tensor<T>) -> Result<Tensor<T>> { ops::DepthToSpace::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::DepthToSpace, input: &Tensor<T>) -> Result<Outputs<T>> { ops::DepthToSpace::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::DepthToSpace, input: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::DepthToSpace::run_into::<T>(op, input, output) }
    fn function<T: Element>(input: &Tensor<T>, blocksize: i64) -> Result<Tensor<T>> { ops::depth_to_space::<T>(input, blocksize) }
}

#[rustfmt::skip]
mod dequantize_linear {
    use super::{*, ops::dequantize_linear::*};
    fn run<T: DtypeT, S: Float, U: Float>(op: &ops::DequantizeLinear, x: &Tensor<T>, scale: &Tensor<S>) -> Result<Tensor<U>> { ops::DequantizeLinear::run::<T, S, U>(op, x, scale) }
    fn run_all<T: DtypeT, S: Float, U: Float>(op: &ops::DequantizeLinear, x: &Tensor<T>, scale: &Tensor<S>) -> Result<Outputs<U>> { ops::DequantizeLinear::run_all::<T, S, U>(op, x, scale) }
    fn run_into<T: DtypeT, S: Float, U: Float>(op: &ops::DequantizeLinear, x: &Tensor<T>, scale: &Tensor<S>, y: &Tensor<U>) -> Result<()> { ops::DequantizeLinear::run_into::<T, S, U>(op, x, scale, y) }
    fn zero_point<T: Element>(op: ops::DequantizeLinear, zero_point: &Tensor<T>) -> ops::DequantizeLinear { ops::DequantizeLinear::zero_point::<T>(op, zero_point) }
    fn function<T: DtypeT, S: Float, U: Float>(x: &Tensor<T>, scale: &Tensor<S>) -> Result<Tensor<U>> { ops::dequantize_linear::<T, S, U>(x, scale) }
}

#[rustfmt::skip]
mod elu {
    use super::{*, ops::elu::*};
    fn run<T: Float>(op: &ops::Elu, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Elu::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Elu, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Elu::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Elu, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Elu::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::elu::<T>(a) }
}

#[rustfmt::skip]
mod erf {
    use super::{*, ops::erf::*};
    fn run<T: Float>(op: &ops::Erf, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Erf::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Erf, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Erf::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Erf, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Erf::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::erf::<T>(a) }
}

#[rustfmt::skip]
mod exp {
    use super::{*, ops::exp::*};
    fn run<T: Float>(op: &ops::Exp, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Exp::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Exp, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Exp::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Exp, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Exp::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::exp::<T>(a) }
}

#[rustfmt::skip]
mod expand {
    use super::{*, ops::expand::*};
    fn run<T: Element>(op: &ops::Expand, input: &Tensor<T>, shape: &[i64]) -> Result<Tensor<T>> { ops::Expand::run::<T>(op, input, shape) }
    fn run_all<T: Element>(op: &ops::Expand, input: &Tensor<T>, shape: &[i64]) -> Result<Outputs<T>> { ops::Expand::run_all::<T>(op, input, shape) }
    fn run_into<T: Element>(op: &ops::Expand, input: &Tensor<T>, shape: &[i64], output: &Tensor<T>) -> Result<()> { ops::Expand::run_into::<T>(op, input, shape, output) }
    fn function<T: Element>(input: &Tensor<T>, shape: &[i64]) -> Result<Tensor<T>> { ops::expand::<T>(input, shape) }
}

#[rustfmt::skip]
mod expm1 {
    use super::{*, ops::expm1::*};
    fn run<T: Float>(op: &ops::Expm1, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Expm1::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Expm1, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Expm1::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Expm1, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Expm1::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::expm1::<T>(a) }
}

#[rustfmt::skip]
mod flatten {
    use super::{*, ops::flatten::*};
    fn run<T: Element>(op: &ops::Flatten, input: &Tensor<T>) -> Result<Tensor<T>> { ops::Flatten::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::Flatten, input: &Tensor<T>) -> Result<Outputs<T>> { ops::Flatten::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::Flatten, input: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::Flatten::run_into::<T>(op, input, output) }
    fn function<T: Element>(input: &Tensor<T>) -> Result<Tensor<T>> { ops::flatten::<T>(input) }
}

#[rustfmt::skip]
mod floor {
    use super::{*, ops::floor::*};
    fn run<T: Float>(op: &ops::Floor, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Floor::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Floor, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Floor::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Floor, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Floor::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::floor::<T>(a) }
}

#[rustfmt::skip]
mod gather {
    use super::{*, ops::gather::*};
    fn run<T: Element, I: DtypeI>(op: &ops::Gather, data: &Tensor<T>, indices: &Tensor<I>) -> Result<Tensor<T>> { ops::Gather::run::<T, I>(op, data, indices) }
    fn run_all<T: Element, I: DtypeI>(op: &ops::Gather, data: &Tensor<T>, indices: &Tensor<I>) -> Result<Outputs<T>> { ops::Gather::run_all::<T, I>(op, data, indices) }
    fn run_into<T: Element, I: DtypeI>(op: &ops::Gather, data: &Tensor<T>, indices: &Tensor<I>, output: &Tensor<T>) -> Result<()> { ops::Gather::run_into::<T, I>(op, data, indices, output) }
    fn function<T: Element, I: DtypeI>(data: &Tensor<T>, indices: &Tensor<I>) -> Result<Tensor<T>> { ops::gather::<T, I>(data, indices) }
}

#[rustfmt::skip]
mod gather_elements {
    use super::{*, ops::gather_elements::*};
    fn run<T: Element, I: DtypeI>(op: &ops::GatherElements, data: &Tensor<T>, indices: &Tensor<I>) -> Result<Tensor<T>> { ops::GatherElements::run::<T, I>(op, data, indices) }
    fn run_all<T: Element, I: DtypeI>(op: &ops::GatherElements, data: &Tensor<T>, indices: &Tensor<I>) -> Result<Outputs<T>> { ops::GatherElements::run_all::<T, I>(op, data, indices) }
    fn run_into<T: Element, I: DtypeI>(op: &ops::GatherElements, data: &Tensor<T>, indices: &Tensor<I>, output: &Tensor<T>) -> Result<()> { ops::GatherElements::run_into::<T, I>(op, data, indices, output) }
    fn function<T: Element, I: DtypeI>(data: &Tensor<T>, indices: &Tensor<I>) -> Result<Tensor<T>> { ops::gather_elements::<T, I>(data, indices) }
}

#[rustfmt::skip]
mod gather_nd {
    use super::{*, ops::gather_nd::*};
    fn run<T: Element, I: DtypeI>(op: &ops::GatherND, data: &Tensor<T>, indices: &Tensor<I>) -> Result<Tensor<T>> { ops::GatherND::run::<T, I>(op, data, indices) }
    fn run_all<T: Element, I: DtypeI>(op: &ops::GatherND, data: &Tensor<T>, indices: &Tensor<I>) -> Result<Outputs<T>> { ops::GatherND::run_all::<T, I>(op, data, indices) }
    fn run_into<T: Element, I: DtypeI>(op: &ops::GatherND, data: &Tensor<T>, indices: &Tensor<I>, output: &Tensor<T>) -> Result<()> { ops::GatherND::run_into::<T, I>(op, data, indices, output) }
    fn function<T: Element, I: DtypeI>(data: &Tensor<T>, indices: &Tensor<I>) -> Result<Tensor<T>> { ops::gather_nd::<T, I>(data, indices) }
}

#[rustfmt::skip]
mod ge_glu {
    use super::{*, ops::ge_glu::*};
    fn run<T: Float>(op: &ops::GeGLU, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> { ops::GeGLU::run::<T>(op, a, b) }
    fn run_all<T: Float>(op: &ops::GeGLU, a: &Tensor<T>, b: &Tensor<T>) -> Result<Outputs<T>> { ops::GeGLU::run_all::<T>(op, a, b) }
    fn run_into<T: Float>(op: &ops::GeGLU, a: &Tensor<T>, b: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::GeGLU::run_into::<T>(op, a, b, y) }
    fn function<T: Float>(a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> { ops::ge_glu::<T>(a, b) }
}

#[rustfmt::skip]
mod gelu {
    use super::{*, ops::gelu::*};
    fn run<T: Float>(op: &ops::Gelu, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Gelu::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Gelu, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Gelu::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Gelu, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Gelu::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::gelu::<T>(a) }
}

#[rustfmt::skip]
mod global_average_pool {
    use super::{*, ops::global_average_pool::*};
    fn run<T: Float>(op: &ops::GlobalAveragePool, x: &Tensor<T>) -> Result<Tensor<T>> { ops::GlobalAveragePool::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::GlobalAveragePool, x: &Tensor<T>) -> Result<Outputs<T>> { ops::GlobalAveragePool::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::GlobalAveragePool, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::GlobalAveragePool::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::global_average_pool::<T>(x) }
}

#[rustfmt::skip]
mod global_lp_pool {
    use super::{*, ops::global_lp_pool::*};
    fn run<T: Float>(op: &ops::GlobalLpPool, x: &Tensor<T>) -> Result<Tensor<T>> { ops::GlobalLpPool::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::GlobalLpPool, x: &Tensor<T>) -> Result<Outputs<T>> { ops::GlobalLpPool::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::GlobalLpPool, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::GlobalLpPool::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::global_lp_pool::<T>(x) }
}

#[rustfmt::skip]
mod global_max_pool {
    use super::{*, ops::global_max_pool::*};
    fn run<T: Float>(op: &ops::GlobalMaxPool, x: &Tensor<T>) -> Result<Tensor<T>> { ops::GlobalMaxPool::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::GlobalMaxPool, x: &Tensor<T>) -> Result<Outputs<T>> { ops::GlobalMaxPool::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::GlobalMaxPool, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::GlobalMaxPool::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::global_max_pool::<T>(x) }
}

#[rustfmt::skip]
mod grid_sample {
    use super::{*, ops::grid_sample::*};
    fn run<T: Element, G: Float>(op: &ops::GridSample, x: &Tensor<T>, grid: &Tensor<G>) -> Result<Tensor<T>> { ops::GridSample::run::<T, G>(op, x, grid) }
    fn run_all<T: Element, G: Float>(op: &ops::GridSample, x: &Tensor<T>, grid: &Tensor<G>) -> Result<Outputs<T>> { ops::GridSample::run_all::<T, G>(op, x, grid) }
    fn run_into<T: Element, G: Float>(op: &ops::GridSample, x: &Tensor<T>, grid: &Tensor<G>, y: &Tensor<T>) -> Result<()> { ops::GridSample::run_into::<T, G>(op, x, grid, y) }
    fn function<T: Element, G: Float>(x: &Tensor<T>, grid: &Tensor<G>) -> Result<Tensor<T>> { ops::grid_sample::<T, G>(x, grid) }
}

#[rustfmt::skip]
mod group_normalization {
    use super::{*, ops::group_normalization::*};
    fn run<T: Float>(op: &ops::GroupNormalization, x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>) -> Result<Tensor<T>> { ops::GroupNormalization::run::<T>(op, x, scale, bias) }
    fn run_all<T: Float>(op: &ops::GroupNormalization, x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>) -> Result<Outputs<T>> { ops::GroupNormalization::run_all::<T>(op, x, scale, bias) }
    fn run_into<T: Float>(op: &ops::GroupNormalization, x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::GroupNormalization::run_into::<T>(op, x, scale, bias, y) }
    fn function<T: Float>(x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>, num_groups: i64) -> Result<Tensor<T>> { ops::group_normalization::<T>(x, scale, bias, num_groups) }
}

#[rustfmt::skip]
mod hard_sigmoid {
    use super::{*, ops::hard_sigmoid::*};
    fn run<T: Float>(op: &ops::HardSigmoid, a: &Tensor<T>) -> Result<Tensor<T>> { ops::HardSigmoid::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::HardSigmoid, a: &Tensor<T>) -> Result<Outputs<T>> { ops::HardSigmoid::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::HardSigmoid, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::HardSigmoid::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::hard_sigmoid::<T>(a) }
}

#[rustfmt::skip]
mod hard_swish {
    use super::{*, ops::hard_swish::*};
    fn run<T: Float>(op: &ops::HardSwish, a: &Tensor<T>) -> Result<Tensor<T>> { ops::HardSwish::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::HardSwish, a: &Tensor<T>) -> Result<Outputs<T>> { ops::HardSwish::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::HardSwish, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::HardSwish::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::hard_swish::<T>(a) }
}

#[rustfmt::skip]
mod hardmax {
    use super::{*, ops::hardmax::*};
    fn run<T: Float>(op: &ops::Hardmax, x: &Tensor<T>) -> Result<Tensor<T>> { ops::Hardmax::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::Hardmax, x: &Tensor<T>) -> Result<Outputs<T>> { ops::Hardmax::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::Hardmax, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Hardmax::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::hardmax::<T>(x) }
}

#[rustfmt::skip]
mod identity {
    use super::{*, ops::identity::*};
    fn run<T: Element>(op: &ops::Identity, input: &Tensor<T>) -> Result<Tensor<T>> { ops::Identity::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::Identity, input: &Tensor<T>) -> Result<Outputs<T>> { ops::Identity::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::Identity, input: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::Identity::run_into::<T>(op, input, output) }
    fn function<T: Element>(input: &Tensor<T>) -> Result<Tensor<T>> { ops::identity::<T>(input) }
}

#[rustfmt::skip]
mod instance_normalization {
    use super::{*, ops::instance_normalization::*};
    fn run<T: Float>(op: &ops::InstanceNormalization, x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>) -> Result<Tensor<T>> { ops::InstanceNormalization::run::<T>(op, x, scale, bias) }
    fn run_all<T: Float>(op: &ops::InstanceNormalization, x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>) -> Result<Outputs<T>> { ops::InstanceNormalization::run_all::<T>(op, x, scale, bias) }
    fn run_into<T: Float>(op: &ops::InstanceNormalization, x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::InstanceNormalization::run_into::<T>(op, x, scale, bias, y) }
    fn function<T: Float>(x: &Tensor<T>, scale: &Tensor<T>, bias: &Tensor<T>) -> Result<Tensor<T>> { ops::instance_normalization::<T>(x, scale, bias) }
}

#[rustfmt::skip]
mod is_inf {
    use super::{*, ops::is_inf::*};
    fn run<T: Float>(op: &ops::IsInf, a: &Tensor<T>) -> Result<Tensor<bool>> { ops::IsInf::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::IsInf, a: &Tensor<T>) -> Result<Outputs> { ops::IsInf::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::IsInf, a: &Tensor<T>, y: &Tensor<bool>) -> Result<()> { ops::IsInf::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<bool>> { ops::is_inf::<T>(a) }
}

#[rustfmt::skip]
mod is_nan {
    use super::{*, ops::is_nan::*};
    fn run<T: Float>(op: &ops::IsNaN, a: &Tensor<T>) -> Result<Tensor<bool>> { ops::IsNaN::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::IsNaN, a: &Tensor<T>) -> Result<Outputs> { ops::IsNaN::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::IsNaN, a: &Tensor<T>, y: &Tensor<bool>) -> Result<()> { ops::IsNaN::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<bool>> { ops::is_nan::<T>(a) }
}

#[rustfmt::skip]
mod lrn {
    use super::{*, ops::lrn::*};
    fn run<T: Float>(op: &ops::LRN, x: &Tensor<T>) -> Result<Tensor<T>> { ops::LRN::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::LRN, x: &Tensor<T>) -> Result<Outputs<T>> { ops::LRN::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::LRN, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::LRN::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>, size: i64) -> Result<Tensor<T>> { ops::lrn::<T>(x, size) }
}

#[rustfmt::skip]
mod layer_normalization {
    use super::{*, ops::layer_normalization::*};
    fn bias<T: Float>(op: ops::LayerNormalization, bias: &Tensor<T>) -> ops::LayerNormalization { ops::LayerNormalization::bias::<T>(op, bias) }
    fn run<T: Float>(op: &ops::LayerNormalization, x: &Tensor<T>, scale: &Tensor<T>) -> Result<Tensor<T>> { ops::LayerNormalization::run::<T>(op, x, scale) }
    fn run_all<T: Float>(op: &ops::LayerNormalization, x: &Tensor<T>, scale: &Tensor<T>) -> Result<Outputs<T>> { ops::LayerNormalization::run_all::<T>(op, x, scale) }
    fn run_into<T: Float>(op: &ops::LayerNormalization, x: &Tensor<T>, scale: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::LayerNormalization::run_into::<T>(op, x, scale, y) }
    fn function<T: Float>(x: &Tensor<T>, scale: &Tensor<T>) -> Result<Tensor<T>> { ops::layer_normalization::<T>(x, scale) }
}

#[rustfmt::skip]
mod leaky_relu {
    use super::{*, ops::leaky_relu::*};
    fn run<T: Float>(op: &ops::LeakyRelu, a: &Tensor<T>) -> Result<Tensor<T>> { ops::LeakyRelu::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::LeakyRelu, a: &Tensor<T>) -> Result<Outputs<T>> { ops::LeakyRelu::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::LeakyRelu, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::LeakyRelu::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::leaky_relu::<T>(a) }
}

#[rustfmt::skip]
mod log {
    use super::{*, ops::log::*};
    fn run<T: Float>(op: &ops::Log, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Log::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Log, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Log::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Log, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Log::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::log::<T>(a) }
}

#[rustfmt::skip]
mod log1p {
    use super::{*, ops::log1p::*};
    fn run<T: Float>(op: &ops::Log1p, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Log1p::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Log1p, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Log1p::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Log1p, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Log1p::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::log1p::<T>(a) }
}

#[rustfmt::skip]
mod log_softmax {
    use super::{*, ops::log_softmax::*};
    fn run<T: Float>(op: &ops::LogSoftmax, x: &Tensor<T>) -> Result<Tensor<T>> { ops::LogSoftmax::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::LogSoftmax, x: &Tensor<T>) -> Result<Outputs<T>> { ops::LogSoftmax::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::LogSoftmax, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::LogSoftmax::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::log_softmax::<T>(x) }
}

#[rustfmt::skip]
mod lp_normalization {
    use super::{*, ops::lp_normalization::*};
    fn run<T: Float>(op: &ops::LpNormalization, x: &Tensor<T>) -> Result<Tensor<T>> { ops::LpNormalization::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::LpNormalization, x: &Tensor<T>) -> Result<Outputs<T>> { ops::LpNormalization::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::LpNormalization, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::LpNormalization::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::lp_normalization::<T>(x) }
}

#[rustfmt::skip]
mod lp_pool {
    use super::{*, ops::lp_pool::*};
    fn run<T: Float>(op: &ops::LpPool, x: &Tensor<T>) -> Result<Tensor<T>> { ops::LpPool::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::LpPool, x: &Tensor<T>) -> Result<Outputs<T>> { ops::LpPool::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::LpPool, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::LpPool::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>, kernel_shape: &[i64]) -> Result<Tensor<T>> { ops::lp_pool::<T>(x, kernel_shape) }
}

#[rustfmt::skip]
mod mean {
    use super::{*, ops::mean::*};
    fn run<T: Float>(op: &ops::Mean, inputs: &[&Tensor<T>]) -> Result<Tensor<T>> { ops::Mean::run::<T>(op, inputs) }
    fn run_all<T: Float>(op: &ops::Mean, inputs: &[&Tensor<T>]) -> Result<Outputs<T>> { ops::Mean::run_all::<T>(op, inputs) }
    fn run_into<T: Float>(op: &ops::Mean, inputs: &[&Tensor<T>], y: &Tensor<T>) -> Result<()> { ops::Mean::run_into::<T>(op, inputs, y) }
    fn function<T: Float>(inputs: &[&Tensor<T>]) -> Result<Tensor<T>> { ops::mean::<T>(inputs) }
}

#[rustfmt::skip]
mod mean_variance_normalization {
    use super::{*, ops::mean_variance_normalization::*};
    fn run<T: Float>(op: &ops::MeanVarianceNormalization, x: &Tensor<T>) -> Result<Tensor<T>> { ops::MeanVarianceNormalization::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::MeanVarianceNormalization, x: &Tensor<T>) -> Result<Outputs<T>> { ops::MeanVarianceNormalization::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::MeanVarianceNormalization, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::MeanVarianceNormalization::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::mean_variance_normalization::<T>(x) }
}

#[rustfmt::skip]
mod mish {
    use super::{*, ops::mish::*};
    fn run<T: Float>(op: &ops::Mish, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Mish::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Mish, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Mish::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Mish, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Mish::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::mish::<T>(a) }
}

#[rustfmt::skip]
mod one_hot {
    use super::{*, ops::one_hot::*};
    fn run<T: Element, I: Number>(op: &ops::OneHot, indices: &Tensor<I>, depth: i64, values: &Tensor<T>) -> Result<Tensor<T>> { ops::OneHot::run::<T, I>(op, indices, depth, values) }
    fn run_all<T: Element, I: Number>(op: &ops::OneHot, indices: &Tensor<I>, depth: i64, values: &Tensor<T>) -> Result<Outputs<T>> { ops::OneHot::run_all::<T, I>(op, indices, depth, values) }
    fn run_into<T: Element, I: Number>(op: &ops::OneHot, indices: &Tensor<I>, depth: i64, values: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::OneHot::run_into::<T, I>(op, indices, depth, values, output) }
    fn function<T: Element, I: Number>(indices: &Tensor<I>, depth: i64, values: &Tensor<T>) -> Result<Tensor<T>> { ops::one_hot::<T, I>(indices, depth, values) }
}

#[rustfmt::skip]
mod pad {
    use super::{*, ops::pad::*};
    fn constant_value<T: Element>(op: ops::Pad, constant_value: &Tensor<T>) -> ops::Pad { ops::Pad::constant_value::<T>(op, constant_value) }
    fn run<T: Element>(op: &ops::Pad, input: &Tensor<T>, pads: &[i64]) -> Result<Tensor<T>> { ops::Pad::run::<T>(op, input, pads) }
    fn run_all<T: Element>(op: &ops::Pad, input: &Tensor<T>, pads: &[i64]) -> Result<Outputs<T>> { ops::Pad::run_all::<T>(op, input, pads) }
    fn run_into<T: Element>(op: &ops::Pad, input: &Tensor<T>, pads: &[i64], output: &Tensor<T>) -> Result<()> { ops::Pad::run_into::<T>(op, input, pads, output) }
    fn function<T: Element>(input: &Tensor<T>, pads: &[i64]) -> Result<Tensor<T>> { ops::pad::<T>(input, pads) }
}

#[rustfmt::skip]
mod quantize_linear {
    use super::{*, ops::quantize_linear::*};
    fn run<T: DtypeT, S: DtypeS, U: DtypeU>(op: &ops::QuantizeLinear, x: &Tensor<T>, scale: &Tensor<S>) -> Result<Tensor<U>> { ops::QuantizeLinear::run::<T, S, U>(op, x, scale) }
    fn run_all<T: DtypeT, S: DtypeS, U: DtypeU>(op: &ops::QuantizeLinear, x: &Tensor<T>, scale: &Tensor<S>) -> Result<Outputs<U>> { ops::QuantizeLinear::run_all::<T, S, U>(op, x, scale) }
    fn run_into<T: DtypeT, S: DtypeS, U: DtypeU>(op: &ops::QuantizeLinear, x: &Tensor<T>, scale: &Tensor<S>, y: &Tensor<U>) -> Result<()> { ops::QuantizeLinear::run_into::<T, S, U>(op, x, scale, y) }
    fn zero_point<T: Element>(op: ops::QuantizeLinear, zero_point: &Tensor<T>) -> ops::QuantizeLinear { ops::QuantizeLinear::zero_point::<T>(op, zero_point) }
    fn function<T: DtypeT, S: DtypeS, U: DtypeU>(x: &Tensor<T>, scale: &Tensor<S>) -> Result<Tensor<U>> { ops::quantize_linear::<T, S, U>(x, scale) }
}

#[rustfmt::skip]
mod rms_normalization {
    use super::{*, ops::rms_normalization::*};
    fn run<T: Float, V: Float>(op: &ops::RMSNormalization, x: &Tensor<T>, scale: &Tensor<V>) -> Result<Tensor<V>> { ops::RMSNormalization::run::<T, V>(op, x, scale) }
    fn run_all<T: Float, V: Float>(op: &ops::RMSNormalization, x: &Tensor<T>, scale: &Tensor<V>) -> Result<Outputs<V>> { ops::RMSNormalization::run_all::<T, V>(op, x, scale) }
    fn run_into<T: Float, V: Float>(op: &ops::RMSNormalization, x: &Tensor<T>, scale: &Tensor<V>, y: &Tensor<V>) -> Result<()> { ops::RMSNormalization::run_into::<T, V>(op, x, scale, y) }
    fn function<T: Float, V: Float>(x: &Tensor<T>, scale: &Tensor<V>) -> Result<Tensor<V>> { ops::rms_normalization::<T, V>(x, scale) }
}

#[rustfmt::skip]
mod reciprocal {
    use super::{*, ops::reciprocal::*};
    fn run<T: Float>(op: &ops::Reciprocal, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Reciprocal::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Reciprocal, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Reciprocal::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Reciprocal, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Reciprocal::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::reciprocal::<T>(a) }
}

#[rustfmt::skip]
mod reduce_log_sum {
    use super::{*, ops::reduce_log_sum::*};
    fn run<T: Float>(op: &ops::ReduceLogSum, x: &Tensor<T>) -> Result<Tensor<T>> { ops::ReduceLogSum::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::ReduceLogSum, x: &Tensor<T>) -> Result<Outputs<T>> { ops::ReduceLogSum::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::ReduceLogSum, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::ReduceLogSum::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::reduce_log_sum::<T>(x) }
}

#[rustfmt::skip]
mod reduce_log_sum_exp {
    use super::{*, ops::reduce_log_sum_exp::*};
    fn run<T: Float>(op: &ops::ReduceLogSumExp, x: &Tensor<T>) -> Result<Tensor<T>> { ops::ReduceLogSumExp::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::ReduceLogSumExp, x: &Tensor<T>) -> Result<Outputs<T>> { ops::ReduceLogSumExp::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::ReduceLogSumExp, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::ReduceLogSumExp::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::reduce_log_sum_exp::<T>(x) }
}

#[rustfmt::skip]
mod reshape {
    use super::{*, ops::reshape::*};
    fn run<T: Element>(op: &ops::Reshape, input: &Tensor<T>, shape: &[i64]) -> Result<Tensor<T>> { ops::Reshape::run::<T>(op, input, shape) }
    fn run_all<T: Element>(op: &ops::Reshape, input: &Tensor<T>, shape: &[i64]) -> Result<Outputs<T>> { ops::Reshape::run_all::<T>(op, input, shape) }
    fn run_into<T: Element>(op: &ops::Reshape, input: &Tensor<T>, shape: &[i64], output: &Tensor<T>) -> Result<()> { ops::Reshape::run_into::<T>(op, input, shape, output) }
    fn function<T: Element>(input: &Tensor<T>, shape: &[i64]) -> Result<Tensor<T>> { ops::reshape::<T>(input, shape) }
}

#[rustfmt::skip]
mod rotary_embedding {
    use super::{*, ops::rotary_embedding::*};
    fn run<T: Float>(op: &ops::RotaryEmbedding, x: &Tensor<T>, cos_cache: &Tensor<T>, sin_cache: &Tensor<T>) -> Result<Tensor<T>> { ops::RotaryEmbedding::run::<T>(op, x, cos_cache, sin_cache) }
    fn run_all<T: Float>(op: &ops::RotaryEmbedding, x: &Tensor<T>, cos_cache: &Tensor<T>, sin_cache: &Tensor<T>) -> Result<Outputs<T>> { ops::RotaryEmbedding::run_all::<T>(op, x, cos_cache, sin_cache) }
    fn run_into<T: Float>(op: &ops::RotaryEmbedding, x: &Tensor<T>, cos_cache: &Tensor<T>, sin_cache: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::RotaryEmbedding::run_into::<T>(op, x, cos_cache, sin_cache, y) }
    fn function<T: Float>(x: &Tensor<T>, cos_cache: &Tensor<T>, sin_cache: &Tensor<T>) -> Result<Tensor<T>> { ops::rotary_embedding::<T>(x, cos_cache, sin_cache) }
}

#[rustfmt::skip]
mod round {
    use super::{*, ops::round::*};
    fn run<T: Float>(op: &ops::Round, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Round::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Round, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Round::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Round, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Round::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::round::<T>(a) }
}

#[rustfmt::skip]
mod selu {
    use super::{*, ops::selu::*};
    fn run<T: Float>(op: &ops::Selu, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Selu::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Selu, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Selu::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Selu, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Selu::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::selu::<T>(a) }
}

#[rustfmt::skip]
mod sigmoid {
    use super::{*, ops::sigmoid::*};
    fn run<T: Float>(op: &ops::Sigmoid, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Sigmoid::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Sigmoid, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Sigmoid::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Sigmoid, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Sigmoid::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::sigmoid::<T>(a) }
}

#[rustfmt::skip]
mod sin {
    use super::{*, ops::sin::*};
    fn run<T: Float>(op: &ops::Sin, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Sin::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Sin, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Sin::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Sin, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Sin::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::sin::<T>(a) }
}

#[rustfmt::skip]
mod sinh {
    use super::{*, ops::sinh::*};
    fn run<T: Float>(op: &ops::Sinh, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Sinh::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Sinh, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Sinh::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Sinh, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Sinh::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::sinh::<T>(a) }
}

#[rustfmt::skip]
mod slice {
    use super::{*, ops::slice::*};
    fn run<T: Element>(op: &ops::Slice, input: &Tensor<T>, starts: &[i64], ends: &[i64]) -> Result<Tensor<T>> { ops::Slice::run::<T>(op, input, starts, ends) }
    fn run_all<T: Element>(op: &ops::Slice, input: &Tensor<T>, starts: &[i64], ends: &[i64]) -> Result<Outputs<T>> { ops::Slice::run_all::<T>(op, input, starts, ends) }
    fn run_into<T: Element>(op: &ops::Slice, input: &Tensor<T>, starts: &[i64], ends: &[i64], output: &Tensor<T>) -> Result<()> { ops::Slice::run_into::<T>(op, input, starts, ends, output) }
    fn function<T: Element>(input: &Tensor<T>, starts: &[i64], ends: &[i64]) -> Result<Tensor<T>> { ops::slice::<T>(input, starts, ends) }
}

#[rustfmt::skip]
mod softmax {
    use super::{*, ops::softmax::*};
    fn run<T: Float>(op: &ops::Softmax, x: &Tensor<T>) -> Result<Tensor<T>> { ops::Softmax::run::<T>(op, x) }
    fn run_all<T: Float>(op: &ops::Softmax, x: &Tensor<T>) -> Result<Outputs<T>> { ops::Softmax::run_all::<T>(op, x) }
    fn run_into<T: Float>(op: &ops::Softmax, x: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Softmax::run_into::<T>(op, x, y) }
    fn function<T: Float>(x: &Tensor<T>) -> Result<Tensor<T>> { ops::softmax::<T>(x) }
}

#[rustfmt::skip]
mod softplus {
    use super::{*, ops::softplus::*};
    fn run<T: Float>(op: &ops::Softplus, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Softplus::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Softplus, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Softplus::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Softplus, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Softplus::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::softplus::<T>(a) }
}

#[rustfmt::skip]
mod softsign {
    use super::{*, ops::softsign::*};
    fn run<T: Float>(op: &ops::Softsign, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Softsign::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Softsign, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Softsign::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Softsign, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Softsign::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::softsign::<T>(a) }
}

#[rustfmt::skip]
mod space_to_depth {
    use super::{*, ops::space_to_depth::*};
    fn run<T: Element>(op: &ops::SpaceToDepth, input: &Tensor<T>) -> Result<Tensor<T>> { ops::SpaceToDepth::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::SpaceToDepth, input: &Tensor<T>) -> Result<Outputs<T>> { ops::SpaceToDepth::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::SpaceToDepth, input: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::SpaceToDepth::run_into::<T>(op, input, output) }
    fn function<T: Element>(input: &Tensor<T>, blocksize: i64) -> Result<Tensor<T>> { ops::space_to_depth::<T>(input, blocksize) }
}

#[rustfmt::skip]
mod split {
    use super::{*, ops::split::*};
    fn run<T: Element>(op: &ops::Split, input: &Tensor<T>) -> Result<Vec<Tensor<T>>> { ops::Split::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::Split, input: &Tensor<T>) -> Result<Outputs<T>> { ops::Split::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::Split, input: &Tensor<T>, outputs_: &[&Tensor<T>]) -> Result<()> { ops::Split::run_into::<T>(op, input, outputs_) }
    fn function<T: Element>(input: &Tensor<T>) -> Result<Vec<Tensor<T>>> { ops::split::<T>(input) }
}

#[rustfmt::skip]
mod sqrt {
    use super::{*, ops::sqrt::*};
    fn run<T: Float>(op: &ops::Sqrt, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Sqrt::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Sqrt, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Sqrt::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Sqrt, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Sqrt::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::sqrt::<T>(a) }
}

#[rustfmt::skip]
mod squeeze {
    use super::{*, ops::squeeze::*};
    fn run<T: Element>(op: &ops::Squeeze, input: &Tensor<T>) -> Result<Tensor<T>> { ops::Squeeze::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::Squeeze, input: &Tensor<T>) -> Result<Outputs<T>> { ops::Squeeze::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::Squeeze, input: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::Squeeze::run_into::<T>(op, input, output) }
    fn function<T: Element>(input: &Tensor<T>) -> Result<Tensor<T>> { ops::squeeze::<T>(input) }
}

#[rustfmt::skip]
mod sum {
    use super::{*, ops::sum::*};
    fn run<T: Float>(op: &ops::Sum, inputs: &[&Tensor<T>]) -> Result<Tensor<T>> { ops::Sum::run::<T>(op, inputs) }
    fn run_all<T: Float>(op: &ops::Sum, inputs: &[&Tensor<T>]) -> Result<Outputs<T>> { ops::Sum::run_all::<T>(op, inputs) }
    fn run_into<T: Float>(op: &ops::Sum, inputs: &[&Tensor<T>], y: &Tensor<T>) -> Result<()> { ops::Sum::run_into::<T>(op, inputs, y) }
    fn function<T: Float>(inputs: &[&Tensor<T>]) -> Result<Tensor<T>> { ops::sum::<T>(inputs) }
}

#[rustfmt::skip]
mod swi_glu {
    use super::{*, ops::swi_glu::*};
    fn run<T: Float>(op: &ops::SwiGLU, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> { ops::SwiGLU::run::<T>(op, a, b) }
    fn run_all<T: Float>(op: &ops::SwiGLU, a: &Tensor<T>, b: &Tensor<T>) -> Result<Outputs<T>> { ops::SwiGLU::run_all::<T>(op, a, b) }
    fn run_into<T: Float>(op: &ops::SwiGLU, a: &Tensor<T>, b: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::SwiGLU::run_into::<T>(op, a, b, y) }
    fn function<T: Float>(a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> { ops::swi_glu::<T>(a, b) }
}

#[rustfmt::skip]
mod swish {
    use super::{*, ops::swish::*};
    fn run<T: Float>(op: &ops::Swish, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Swish::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Swish, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Swish::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Swish, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Swish::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::swish::<T>(a) }
}

#[rustfmt::skip]
mod tan {
    use super::{*, ops::tan::*};
    fn run<T: Float>(op: &ops::Tan, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Tan::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Tan, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Tan::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Tan, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Tan::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::tan::<T>(a) }
}

#[rustfmt::skip]
mod tanh {
    use super::{*, ops::tanh::*};
    fn run<T: Float>(op: &ops::Tanh, a: &Tensor<T>) -> Result<Tensor<T>> { ops::Tanh::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::Tanh, a: &Tensor<T>) -> Result<Outputs<T>> { ops::Tanh::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::Tanh, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Tanh::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::tanh::<T>(a) }
}

#[rustfmt::skip]
mod tensor_scatter {
    use super::{*, ops::tensor_scatter::*};
    fn run<T: Element>(op: &ops::TensorScatter, past_cache: &Tensor<T>, update: &Tensor<T>) -> Result<Tensor<T>> { ops::TensorScatter::run::<T>(op, past_cache, update) }
    fn run_all<T: Element>(op: &ops::TensorScatter, past_cache: &Tensor<T>, update: &Tensor<T>) -> Result<Outputs<T>> { ops::TensorScatter::run_all::<T>(op, past_cache, update) }
    fn run_into<T: Element>(op: &ops::TensorScatter, past_cache: &Tensor<T>, update: &Tensor<T>, present_cache: &Tensor<T>) -> Result<()> { ops::TensorScatter::run_into::<T>(op, past_cache, update, present_cache) }
    fn function<T: Element>(past_cache: &Tensor<T>, update: &Tensor<T>) -> Result<Tensor<T>> { ops::tensor_scatter::<T>(past_cache, update) }
}

#[rustfmt::skip]
mod thresholded_relu {
    use super::{*, ops::thresholded_relu::*};
    fn run<T: Float>(op: &ops::ThresholdedRelu, a: &Tensor<T>) -> Result<Tensor<T>> { ops::ThresholdedRelu::run::<T>(op, a) }
    fn run_all<T: Float>(op: &ops::ThresholdedRelu, a: &Tensor<T>) -> Result<Outputs<T>> { ops::ThresholdedRelu::run_all::<T>(op, a) }
    fn run_into<T: Float>(op: &ops::ThresholdedRelu, a: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::ThresholdedRelu::run_into::<T>(op, a, y) }
    fn function<T: Float>(a: &Tensor<T>) -> Result<Tensor<T>> { ops::thresholded_relu::<T>(a) }
}

#[rustfmt::skip]
mod tile {
    use super::{*, ops::tile::*};
    fn run<T: Element>(op: &ops::Tile, input: &Tensor<T>, repeats: &[i64]) -> Result<Tensor<T>> { ops::Tile::run::<T>(op, input, repeats) }
    fn run_all<T: Element>(op: &ops::Tile, input: &Tensor<T>, repeats: &[i64]) -> Result<Outputs<T>> { ops::Tile::run_all::<T>(op, input, repeats) }
    fn run_into<T: Element>(op: &ops::Tile, input: &Tensor<T>, repeats: &[i64], output: &Tensor<T>) -> Result<()> { ops::Tile::run_into::<T>(op, input, repeats, output) }
    fn function<T: Element>(input: &Tensor<T>, repeats: &[i64]) -> Result<Tensor<T>> { ops::tile::<T>(input, repeats) }
}

#[rustfmt::skip]
mod transpose {
    use super::{*, ops::transpose::*};
    fn run<T: Element>(op: &ops::Transpose, input: &Tensor<T>) -> Result<Tensor<T>> { ops::Transpose::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::Transpose, input: &Tensor<T>) -> Result<Outputs<T>> { ops::Transpose::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::Transpose, input: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::Transpose::run_into::<T>(op, input, output) }
    fn function<T: Element>(input: &Tensor<T>) -> Result<Tensor<T>> { ops::transpose::<T>(input) }
}

#[rustfmt::skip]
mod trilu {
    use super::{*, ops::trilu::*};
    fn run<T: Element>(op: &ops::Trilu, input: &Tensor<T>) -> Result<Tensor<T>> { ops::Trilu::run::<T>(op, input) }
    fn run_all<T: Element>(op: &ops::Trilu, input: &Tensor<T>) -> Result<Outputs<T>> { ops::Trilu::run_all::<T>(op, input) }
    fn run_into<T: Element>(op: &ops::Trilu, input: &Tensor<T>, output: &Tensor<T>) -> Result<()> { ops::Trilu::run_into::<T>(op, input, output) }
    fn function<T: Element>(input: &Tensor<T>) -> Result<Tensor<T>> { ops::trilu::<T>(input) }
}

#[rustfmt::skip]
mod unsqueeze {
    use super::{*, ops::unsqueeze::*};
    fn run<T: Element>(op: &ops::Unsqueeze, input: &Tensor<T>, axes: &[i64]) -> Result<Tensor<T>> { ops::Unsqueeze::run::<T>(op, input, axes) }
    fn run_all<T: Element>(op: &ops::Unsqueeze, input: &Tensor<T>, axes: &[i64]) -> Result<Outputs<T>> { ops::Unsqueeze::run_all::<T>(op, input, axes) }
    fn run_into<T: Element>(op: &ops::Unsqueeze, input: &Tensor<T>, axes: &[i64], output: &Tensor<T>) -> Result<()> { ops::Unsqueeze::run_into::<T>(op, input, axes, output) }
    fn function<T: Element>(input: &Tensor<T>, axes: &[i64]) -> Result<Tensor<T>> { ops::unsqueeze::<T>(input, axes) }
}

#[rustfmt::skip]
mod where_ {
    use super::{*, ops::where_::*};
    fn run<T: Element>(op: &ops::Where, condition: &Tensor<bool>, if_true: &Tensor<T>, if_false: &Tensor<T>) -> Result<Tensor<T>> { ops::Where::run::<T>(op, condition, if_true, if_false) }
    fn run_all<T: Element>(op: &ops::Where, condition: &Tensor<bool>, if_true: &Tensor<T>, if_false: &Tensor<T>) -> Result<Outputs<T>> { ops::Where::run_all::<T>(op, condition, if_true, if_false) }
    fn run_into<T: Element>(op: &ops::Where, condition: &Tensor<bool>, if_true: &Tensor<T>, if_false: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::Where::run_into::<T>(op, condition, if_true, if_false, y) }
    fn function<T: Element>(condition: &Tensor<bool>, if_true: &Tensor<T>, if_false: &Tensor<T>) -> Result<Tensor<T>> { ops::where_::<T>(condition, if_true, if_false) }
}

#[rustfmt::skip]
mod mat_mul_n_bits {
    use super::{*, ops::microsoft::mat_mul_n_bits::*};
    fn bias<T: Float>(op: ops::microsoft::MatMulNBits, bias: &Tensor<T>) -> ops::microsoft::MatMulNBits { ops::microsoft::MatMulNBits::bias::<T>(op, bias) }
    fn float_zero_points<T: Float>(op: ops::microsoft::MatMulNBits, float_zero_points: &Tensor<T>) -> ops::microsoft::MatMulNBits { ops::microsoft::MatMulNBits::float_zero_points::<T>(op, float_zero_points) }
    fn run<T: Float>(op: &ops::microsoft::MatMulNBits, a: &Tensor<T>, b: &Tensor<Packed<u8>>, scales: &Tensor<T>) -> Result<Tensor<T>> { ops::microsoft::MatMulNBits::run::<T>(op, a, b, scales) }
    fn run_all<T: Float>(op: &ops::microsoft::MatMulNBits, a: &Tensor<T>, b: &Tensor<Packed<u8>>, scales: &Tensor<T>) -> Result<Outputs<T>> { ops::microsoft::MatMulNBits::run_all::<T>(op, a, b, scales) }
    fn run_into<T: Float>(op: &ops::microsoft::MatMulNBits, a: &Tensor<T>, b: &Tensor<Packed<u8>>, scales: &Tensor<T>, y: &Tensor<T>) -> Result<()> { ops::microsoft::MatMulNBits::run_into::<T>(op, a, b, scales, y) }
    fn function<T: Float>(a: &Tensor<T>, b: &Tensor<Packed<u8>>, scales: &Tensor<T>, k: i64, n: i64, block_size: i64) -> Result<Tensor<T>> { ops::microsoft::mat_mul_n_bits::<T>(a, b, scales, k, n, block_size) }
}
