//! The `bitwise` ops.

use opkiln::conformance::{Array, Case, Number};
use opkiln::{DType, f16};

use super::support::{Read, map, zip};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let pairs = |f: fn(i128, i128, u32) -> i128| {
        let (a, b) = (case.input("a"), case.input("b"));
        let bits = a.dtype().bits();
        zip(&a, &b, a.dtype(), move |a, b| f(a.int(), b.int(), bits))
    };
    Some(vec![match case.op.as_str() {
        "BitwiseAnd" => pairs(|a, b, _| a & b),
        "BitwiseOr" => pairs(|a, b, _| a | b),
        "BitwiseXor" => pairs(|a, b, _| a ^ b),
        "BitwiseNot" => map(case.input("a"), case.input("a").dtype(), |a| !a.int()),
        "BitShift" if case.text("direction") == Some("LEFT") => pairs(|a, b, bits| a << amount(b, bits)),
        "BitShift" => pairs(|a, b, bits| a >> amount(b, bits)),
        "BitCast" => bit_cast(case.input("input"), case.dtype("to")?),
        _ => return None,
    }])
}

fn amount(shift: i128, bits: u32) -> u32 {
    u32::try_from(shift).map_or(bits, |shift| shift.min(bits))
}

fn bit_cast(input: Array, to: DType) -> Array {
    let from = input.dtype();
    map(input, to, move |x| {
        let bits = match from {
            DType::F32 => (x.float() as f32).to_bits().into(),
            DType::F16 => f16::from_f64(x.float()).to_bits().into(),
            _ => x.int(),
        };
        match to {
            DType::F32 => Number::from(f32::from_bits(bits as u32)),
            DType::F16 => Number::from(f16::from_bits(bits as u16).to_f64()),
            _ => Number::Int(bits),
        }
    })
}
