//! The `logic` ops.

use opkiln::DType::Bool;
use opkiln::conformance::{Array, Case, Number};

use super::math::less;
use super::support::{Read, broadcast, common_shape, map, zip};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let pairs = |f: fn(Number, Number) -> bool| zip(&case.input("a"), &case.input("b"), Bool, f);
    Some(vec![match case.op.as_str() {
        "And" => pairs(|a, b| a.int() + b.int() == 2),
        "Or" => pairs(|a, b| a.int() + b.int() > 0),
        "Xor" => pairs(|a, b| a.int() + b.int() == 1),
        "Equal" => pairs(|a, b| a == b),
        "Greater" => pairs(|a, b| less(b, a)),
        "GreaterOrEqual" => pairs(|a, b| less(b, a) || a == b),
        "Less" => pairs(less),
        "LessOrEqual" => pairs(|a, b| less(a, b) || a == b),
        "Not" => map(case.input("a"), Bool, |a| a.int() == 0),
        "IsNaN" => map(case.input("a"), Bool, |a| a.float().is_nan()),
        "IsInf" => {
            let (negative, positive) = (case.flag("detect_negative", true), case.flag("detect_positive", true));
            map(case.input("a"), Bool, move |a| {
                (negative && a.float() == f64::NEG_INFINITY) || (positive && a.float() == f64::INFINITY)
            })
        }
        "Where" => {
            let inputs = ["condition", "if_true", "if_false"].map(|port| case.input(port));
            let shape = common_shape(inputs.iter().map(Array::shape));
            let [condition, yes, no] = inputs.each_ref().map(|input| broadcast(input, &shape));
            Array::from_fn(yes.dtype(), &shape, move |i| if condition.at(i).int() == 1 { yes.at(i) } else { no.at(i) })
        }
        _ => return None,
    }])
}
