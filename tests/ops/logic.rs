//! The `logic` ops.

use opkiln::DType::{Bool, F16, F32, I32};
use opkiln::ErrorKind;

use crate::harness::{ALL, FLOATS, NUMBERS, Rng, Trial, around};
use crate::math::{edges, mixed_shape, table};

#[test]
fn comparisons_see_nan_subnormals_and_all_bits() {
    for dtype in NUMBERS {
        for op in ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"] {
            table(op, edges(dtype)).check();
        }
    }
    table("Equal", edges(Bool)).check();
}

#[test]
fn bool_logic_broadcasts_at_any_rank() {
    let mut rng = Rng::new(1);
    for round in 0..54 {
        let shape = mixed_shape(&mut rng, round % 9);
        let (a, b) = (rng.broadcasting_to(&shape), rng.broadcasting_to(&shape));
        Trial::new(rng.pick(&["And", "Or", "Xor"]))
            .input("a", rng.array(Bool, &a))
            .input("b", rng.array(Bool, &b))
            .check();
        Trial::new("Not").input("a", rng.array(Bool, &shape)).check();
    }
}

#[test]
fn nan_and_each_infinity_are_told_apart() {
    for dtype in FLOATS {
        Trial::new("IsNaN").input("a", edges(dtype)).check();
        for (negative, positive) in [(true, true), (true, false), (false, true), (false, false)] {
            let is_inf = Trial::new("IsInf").attr("detect_negative", negative).attr("detect_positive", positive);
            is_inf.input("a", edges(dtype)).check();
        }
    }
}

fn choose(rng: &mut Rng, dtype: opkiln::DType, shapes: [&[usize]; 3]) -> Trial {
    Trial::new("Where")
        .input("condition", rng.array(Bool, shapes[0]))
        .input("if_true", rng.array(dtype, shapes[1]))
        .input("if_false", rng.array(dtype, shapes[2]))
}

#[test]
fn where_broadcasts_all_three() {
    let mut rng = Rng::new(2);
    for round in 0..180 {
        let shape = mixed_shape(&mut rng, round % 9);
        let shapes = [(); 3].map(|()| rng.broadcasting_to(&shape));
        choose(&mut rng, ALL[round % 11], shapes.each_ref().map(Vec::as_slice)).check();
    }
    choose(&mut rng, F32, [&[3, 1], &[0], &[]]).check();
}

#[test]
fn where_takes_a_scalar_in_any_place() {
    let mut rng = Rng::new(3);
    for (round, n) in around(&[4, 1024, 2048, 16384]).enumerate() {
        for scalars in 0..8 {
            let shapes = [1, 2, 4].map(|bit| [if scalars & bit == 0 { n } else { 1 }]);
            choose(&mut rng, [F32, F16][round % 2], shapes.each_ref().map(|shape| &shape[..])).check();
        }
    }
}

#[test]
fn where_passes_special_values_through() {
    for dtype in FLOATS {
        let condition = crate::math::column(edges(Bool));
        let other = Rng::new(4).array(dtype, &[]);
        Trial::new("Where")
            .input("condition", condition)
            .input("if_true", edges(dtype))
            .input("if_false", other)
            .check();
    }
}

#[test]
fn bad_operands_are_refused() {
    let mut rng = Rng::new(5);
    choose(&mut rng, F32, [&[3], &[1], &[4]]).fails(ErrorKind::Invalid, "lengths 3 and 4");
    table("And", edges(I32)).fails(ErrorKind::Unsupported, "int32");
    table("Less", edges(Bool)).fails(ErrorKind::Unsupported, "bool");
}
