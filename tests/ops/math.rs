//! The `math` ops.

pub mod accuracy;

use opkiln::DType::{self, Bool, F16, F32, I8, I16, I32, I64, U8, U32, U64};
use opkiln::ErrorKind;
use opkiln::conformance::{Array, Number};

use crate::harness::{ALL, FLOATS, INTS, NUMBERS, Rng, Trial, around};

/// The values of `dtype` where arithmetic tends to break, as a row.
pub fn edges(dtype: DType) -> Array {
    let sizes: Vec<Number> = if dtype.is_float() {
        let small = [0.0, 1e-45, 1e-40, 1.2e-38, 6e-8, 1e-4, 0.1, 0.499_999_97, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0];
        let large =
            [44.0, 89.0, 300.0, 65504.0, 8_388_609.0, 2f64.powi(31), 2f64.powi(32), 2f64.powi(63), 2e19, 3.4e38];
        small.into_iter().chain(large).chain([f64::INFINITY, f64::NAN]).map(Number::from).collect()
    } else {
        let powers = [7, 8, 15, 16, 31, 32, 40, 63].into_iter().flat_map(|bit| [(1 << bit) - 1, 1 << bit]);
        [0i128, 1, 2, 3, 7, 641, 65519, 65520].into_iter().chain(powers).map(Number::from).collect()
    };
    let negated = |x| if let Number::Int(x) = x { Number::Int(-x) } else { Number::Float(-Number::float(x)) };
    Array::new(dtype, &[2 * sizes.len()], sizes.iter().flat_map(|&x| [x, negated(x)]))
}

/// The edges without f32's subnormals, which a driver's own arithmetic may read as zero.
pub fn normal_edges(dtype: DType) -> Array {
    let all = edges(dtype);
    Array::new(dtype, all.shape(), all.iter().map(|x| if x.float().abs() < 1e-38 { Number::Int(0) } else { x }))
}

pub fn column(row: Array) -> Array {
    Array::new(row.dtype(), &[row.len(), 1], row.iter())
}

/// `op` on every pair of the values.
pub fn table(op: &str, values: Array) -> Trial {
    Trial::new(op).input("a", column(values.clone())).input("b", values)
}

/// A shape of `rank` axes, whose rows are as often as not a whole number of vectors.
pub fn mixed_shape(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut shape = rng.shape(rank, 3);
    if let Some(last) = shape.last_mut() {
        *last *= rng.pick(&[1, 4]);
    }
    shape
}

/// Allows an f32 result the relative error given, and an f16 one step.
pub fn within(trial: Trial, dtype: DType, relative: f64) -> Trial {
    match dtype {
        F32 => trial.tolerance(1e-36, relative),
        F16 => trial.tolerance(6e-8, 1e-3),
        _ => trial,
    }
}

fn many(op: &str, inputs: impl IntoIterator<Item = Array>) -> Trial {
    inputs.into_iter().fold(Trial::new(op), |trial, input| trial.input("inputs", input))
}

#[test]
fn arithmetic_broadcasts_at_any_rank() {
    let mut rng = Rng::new(1);
    for round in 0..180 {
        let shape = mixed_shape(&mut rng, round % 9);
        let (dtype, a, b) = (rng.pick(&NUMBERS), rng.broadcasting_to(&shape), rng.broadcasting_to(&shape));
        Trial::new(rng.pick(&["Add", "Sub", "Mul"]))
            .input("a", rng.array(dtype, &a))
            .input("b", rng.array(dtype, &b))
            .check();
    }
}

#[test]
fn lengths_around_every_boundary() {
    let mut rng = Rng::new(2);
    for n in around(&[1, 4, 256, 512, 1024, 2048, 16384, 18432]) {
        for dtype in [F32, F16, I8, I64] {
            Trial::new("Neg").input("a", rng.array(dtype, &[n])).check();
        }
        for (a, b) in [(n, n), (n, 1), (1, n)] {
            Trial::new("Sub").input("a", rng.array(F16, &[a])).input("b", rng.array(F16, &[b])).check();
        }
        Trial::new("Cast").attr("to", F16).input("a", rng.array(F32, &[n])).check();
        many("Max", (0..4).map(|_| rng.array(F16, &[n]))).check();
    }
}

#[test]
fn an_empty_axis_broadcasts_against_one() {
    let mut rng = Rng::new(3);
    for (a, b) in [(&[3, 0][..], &[3, 1][..]), (&[1], &[0]), (&[0, 4], &[]), (&[2, 1, 4], &[0, 1])] {
        let (a, b) = (rng.array(F32, a), rng.array(F32, b));
        Trial::new("Add").input("a", a.clone()).input("b", b.clone()).check();
        many("Sum", [a.clone(), b, a]).check();
    }
}

#[test]
fn integer_arithmetic_wraps_and_divides_by_zero() {
    let mut rng = Rng::new(4);
    for dtype in INTS {
        // Shifted, so that quotients come in every size.
        let bits = dtype.bits() as usize;
        let random = rng.array(dtype, &[67]);
        let random = Array::from_fn(dtype, &[67], move |i| random.at(i).int() >> (i % bits));
        for values in [edges(dtype), random] {
            for op in ["Add", "Sub", "Mul", "Div", "Mod"] {
                table(op, values.clone()).check();
            }
            table("Mod", values).attr("fmod", true).check();
        }
    }
}

#[test]
fn float_arithmetic_is_ieee() {
    for dtype in FLOATS {
        for op in ["Add", "Sub", "Mul"] {
            table(op, normal_edges(dtype)).tolerance(1.2e-38, 0.0).check();
        }
    }
    table("Div", edges(F32)).check();
    within(table("Div", edges(F16)), F16, 0.0).check();
}

#[test]
fn float_remainders_are_exact() {
    for dtype in FLOATS {
        table("Mod", edges(dtype)).attr("fmod", true).check();
        table("Mod", normal_edges(dtype)).tolerance(1.2e-38, 0.0).check();
    }
    let modulo = Trial::new("Mod").attr("fmod", true);
    let (a, b) = (accuracy::sweep(5), accuracy::sweep(6));
    let b = Array::from_fn(F32, a.shape(), move |i| b.at(i * 7919 % b.len()));
    modulo.clone().input("a", a).input("b", b).check();
    let multiples = Array::from_fn(F32, &[100, 100], |i| (i / 100 * (i % 100 + 1)) as f64 * 0.75);
    modulo.input("a", multiples).input("b", Array::from_fn(F32, &[100], |i| (i + 1) as f64 * 0.75)).check();
}

#[test]
fn signs_and_rounding_are_exact() {
    for dtype in NUMBERS {
        let mut ops = vec!["Abs", "Sign"];
        ops.extend(dtype.is_signed().then_some("Neg"));
        ops.extend(["Ceil", "Floor", "Round"].into_iter().filter(|_| dtype.is_float()));
        for op in ops {
            Trial::new(op).input("a", edges(dtype)).check();
        }
    }
    Trial::new("Round").input("a", Array::from_fn(F32, &[400], |i| i as f64 / 4.0 - 50.0)).check();
    for op in ["Sqrt", "Reciprocal"] {
        Trial::new(op).input("a", edges(F32)).check();
    }
}

#[test]
fn zeros_keep_their_sign_and_tiny_arguments_survive() {
    let tiny = Array::new(F32, &[4], [0.0, -0.0, 1e-42, -1e-20]);
    for op in ["Expm1", "Log1p", "Sin", "Tan", "Asin", "Atan", "Sinh", "Tanh", "Asinh", "Atanh"] {
        for outputs in Trial::new(op).input("a", tiny.clone()).outputs() {
            let bits = |array: &Array| array.iter().map(|x| x.float().to_bits()).collect::<Vec<_>>();
            assert_eq!(bits(&outputs[0]), bits(&tiny), "{op}");
        }
    }
}

#[test]
fn representable_powers_are_exact() {
    let (mut bases, mut exponents) = (Vec::new(), Vec::new());
    for odd in (1..4096u64).step_by(2) {
        for n in (1..16).take_while(|&n| odd.pow(n) < 1 << 24) {
            let (x, n, scale) = (odd as f64, f64::from(n), 2f64.powi(odd as i32 % 11 - 5));
            bases.extend([x, -x * scale, x * x, x * x * 4.0]);
            exponents.extend([n, n, n / 2.0, 0.5]);
        }
    }
    bases.extend([2.0; 277]);
    exponents.extend((-149..128).map(f64::from));
    let [a, b] = [bases, exponents].map(|values| Array::new(F32, &[values.len()], values));
    Trial::new("Pow").input("a", a).input("b", b).check();
}

#[test]
fn powers_of_every_pair_of_dtypes() {
    for (base, exponent) in [F32, F16, I32, I64].into_iter().flat_map(|base| NUMBERS.map(|exponent| (base, exponent))) {
        let pow = |a, b| Trial::new("Pow").input("a", column(a)).input("b", b);
        if !base.is_float() && exponent.is_float() {
            pow(edges(base), Array::new(exponent, &[7], [0.0, 0.5, 1.0, 3.0, 40.0, -1.0, -2.0])).check();
            pow(Array::new(base, &[5], [-4, 0, 1, 16, 81]), Array::new(exponent, &[3], [0.25, 1.5, -0.25])).check();
        } else {
            within(pow(edges(base), edges(exponent)), base, 5e-7).check();
        }
    }
}

#[test]
fn casts_between_all_dtypes() {
    let mut rng = Rng::new(7);
    for (from, to) in ALL.into_iter().flat_map(|from| ALL.map(|to| (from, to))) {
        let values: Vec<Number> = edges(from).iter().chain(rng.array(from, &[200]).iter()).collect();
        let input = Array::new(from, &[values.len()], values);
        Trial::new("Cast").attr("to", to).input("a", input.clone()).check();
        Trial::new("CastLike").input("a", input).input("like", rng.array(to, &[0])).check();
    }
}

#[test]
fn casts_round_once_to_nearest_even() {
    // Halfway between each f16 and the next, and one f32 step to either side.
    let halves = accuracy::halves();
    let ties = Array::from_fn(F32, &[0x7bff * 3, 2], move |i| {
        let tie = ((halves.at(i / 6).float() + halves.at(i / 6 + 1).float()) / 2.0) as f32;
        [tie.next_down(), tie, tie.next_up()][i / 2 % 3] * [1.0, -1.0][i % 2]
    });
    Trial::new("Cast").attr("to", F16).input("a", ties).check();
    Trial::new("Cast").attr("to", F32).input("a", accuracy::halves()).check();
    for from in [I32, U32, I64, U64] {
        let ties = (0..40).flat_map(|shift| [1i128, 3].map(|odd| ((1 << 24) + odd) << shift));
        let near: Vec<i128> = ties.flat_map(|tie| [tie - 1, tie, tie + 1, -tie]).collect();
        Trial::new("Cast").attr("to", F32).input("a", Array::new(from, &[near.len()], near)).check();
    }
}

#[test]
fn clip_takes_either_bound_or_none() {
    let mut rng = Rng::new(8);
    for dtype in NUMBERS {
        let values = edges(dtype);
        for round in 0..16 {
            let mut clip = Trial::new("Clip").input("a", values.clone());
            for (port, _) in [("min", 1), ("max", 2)].into_iter().filter(|(_, bit)| round & bit != 0) {
                clip = clip.input(port, Array::new(dtype, &[1][..round / 8], [values.at(rng.below(values.len()))]));
            }
            clip.check();
        }
    }
    let clip = Trial::new("Clip").input("a", Array::new(F32, &[], [5.0]));
    clip.clone().input("min", Array::new(F32, &[], [3.0])).input("max", Array::new(F32, &[], [1.0])).check();
    clip.input("max", Array::new(F32, &[], [f64::NAN])).check();
}

#[test]
fn any_number_of_inputs_fold() {
    let mut rng = Rng::new(9);
    for round in 0..140 {
        let op = rng.pick(&["Max", "Min", "Sum", "Mean"]);
        let dtype = if matches!(op, "Max" | "Min") { rng.pick(&NUMBERS) } else { rng.pick(&FLOATS) };
        let (shape, alike) = (mixed_shape(&mut rng, round % 9), rng.flip());
        let inputs = (0..[1, 2, 3, 4, 6, 7, 20][round % 7]).map(|_| {
            let shape = if alike { shape.clone() } else { rng.broadcasting_to(&shape) };
            // Sums of whole numbers are exact in any order.
            let values = rng.array(if dtype.is_float() { I8 } else { dtype }, &shape);
            Array::new(dtype, &shape, values.iter())
        });
        many(op, inputs).check();
    }
}

#[test]
fn extremes_propagate_nan_and_see_all_bits() {
    for (op, dtype) in ["Max", "Min"].into_iter().flat_map(|op| NUMBERS.map(|dtype| (op, dtype))) {
        many(op, [column(edges(dtype)), edges(dtype)]).check();
        many(op, [edges(dtype), column(edges(dtype)), edges(dtype), edges(dtype)]).check();
    }
}

#[test]
fn f16_sums_accumulate_in_f32() {
    let constant = |value: f64| Array::new(F16, &[3], [value; 3]);
    many("Sum", [2048.0].into_iter().chain([1.0; 10]).map(constant)).check();
    many("Sum", [6e4, 6e4, 6e4, -6e4, -6e4].map(constant)).check();
    many("Mean", [6e4; 2].map(constant)).check();
    many("Mean", [6e4; 7].map(constant)).check();
}

#[test]
fn bad_operands_are_refused() {
    let mut rng = Rng::new(10);
    let add = Trial::new("Add").input("a", rng.array(F32, &[2, 3]));
    add.clone().input("b", rng.array(F32, &[2])).fails(ErrorKind::Invalid, "lengths 3 and 2");
    add.input("b", rng.array(I16, &[3])).fails(ErrorKind::Invalid, "int16");
    Trial::new("Neg").input("a", rng.array(U8, &[3])).fails(ErrorKind::Unsupported, "uint8");
    Trial::new("Exp").input("a", rng.array(Bool, &[3])).fails(ErrorKind::Unsupported, "bool");
    table("Mod", edges(I32)).attr("fmod", 2i64).fails(ErrorKind::Invalid, "fmod");
    let clip = Trial::new("Clip").input("a", rng.array(F32, &[3]));
    clip.clone().input("min", rng.array(F32, &[3])).fails(ErrorKind::Invalid, "min must hold one element");
    clip.input("max", rng.array(F32, &[0])).fails(ErrorKind::Invalid, "max must hold one element");
    many("Sum", [3, 1, 3, 2].map(|n| rng.array(F32, &[n]))).fails(ErrorKind::Invalid, "lengths 3 and 2");
    many("Max", []).fails(ErrorKind::Invalid, "inputs");
}
