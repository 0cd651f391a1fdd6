//! The `bitwise` ops.

use opkiln::DType::{I8, I32, U32};
use opkiln::ErrorKind;
use opkiln::conformance::Array;

use crate::harness::{ALL, INTS, Rng, Trial, around};

#[test]
fn logic_broadcasts_at_any_rank() {
    let mut rng = Rng::new(1);
    for round in 0..180 {
        let mut shape = rng.shape(round % 9, 3);
        if let Some(last) = shape.last_mut() {
            *last *= rng.pick(&[1, 4]);
        }
        let (dtype, a, b) = (rng.pick(&INTS), rng.broadcasting_to(&shape), rng.broadcasting_to(&shape));
        Trial::new(rng.pick(&["BitwiseAnd", "BitwiseOr", "BitwiseXor"]))
            .input("a", rng.array(dtype, &a))
            .input("b", rng.array(dtype, &b))
            .check();
    }
}

#[test]
fn lengths_around_every_boundary() {
    let mut rng = Rng::new(2);
    for n in around(&[1, 4, 256, 512, 1024, 16384, 17408]) {
        for dtype in INTS {
            Trial::new("BitwiseNot").input("a", rng.array(dtype, &[n])).check();
        }
        for (a, b) in [(n, n), (n, 1), (1, n)] {
            Trial::new("BitwiseXor").input("a", rng.array(I8, &[a])).input("b", rng.array(I8, &[b])).check();
        }
    }
}

#[test]
fn shifts_by_every_amount() {
    let mut rng = Rng::new(3);
    for dtype in INTS {
        for direction in ["LEFT", "RIGHT"] {
            let amounts = Array::new(dtype, &[72], (-2..68).chain([1 << 32, 1i64 << 40 | 1]));
            let shift = Trial::new("BitShift").attr("direction", direction);
            shift.clone().input("a", rng.array(dtype, &[9, 1])).input("b", amounts).check();
            shift.input("a", rng.array(dtype, &[7])).input("b", rng.uniform(dtype, &[7], 0, 9)).check();
        }
    }
}

#[test]
fn bit_cast_between_all_dtypes_of_a_width() {
    let mut rng = Rng::new(4);
    for (from, to) in ALL.into_iter().flat_map(|from| ALL.map(|to| (from, to))) {
        let cast = Trial::new("BitCast").attr("to", to);
        if from.bits() != to.bits() {
            cast.input("input", rng.array(from, &[4])).fails(ErrorKind::Invalid, "same width");
            continue;
        }
        for n in [1, 7, 8, 513, 16387] {
            cast.clone().input("input", rng.array(from, &[n])).check();
        }
    }
}

#[test]
fn bad_operands_are_refused() {
    let mut rng = Rng::new(5);
    let and = Trial::new("BitwiseAnd").input("a", rng.array(I32, &[2, 3]));
    and.clone().input("b", rng.array(I32, &[4])).fails(ErrorKind::Invalid, "lengths 3 and 4");
    and.clone().input("b", rng.array(U32, &[3])).fails(ErrorKind::Invalid, "uint32");
    and.fails(ErrorKind::Invalid, "input b");
}
