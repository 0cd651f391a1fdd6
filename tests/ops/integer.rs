//! The `integer` ops.

use opkiln::DType::{self, F16, F32, I8, I32, U8};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use crate::harness::{Rng, Trial, around};
use crate::vision::list;

const CONVS: [&str; 2] = ["ConvInteger", "QLinearConv"];

/// With an output scale at which few sums of `k` products saturate.
fn requantized(rng: &mut Rng, trial: Trial, scale: DType, k: usize) -> Trial {
    let (dtype, step) = (rng.pick(&[U8, I8]), 0.02 * (k.max(1) as f64).sqrt());
    trial.input("y_scale", rng.uniform(scale, &[], step, 2.0 * step)).input("y_zero_point", rng.array(dtype, &[1]))
}

/// With random dtypes and kinds of zero point, scale and bias.
fn conv(rng: &mut Rng, op: &str, x: &[usize], w: &[usize]) -> Trial {
    let mut trial = Trial::new(op);
    for (port, shape) in [("x", x), ("w", w)] {
        let dtype = rng.pick(&[U8, I8]);
        let [zero, scale] =
            [(); 2].map(|()| if port == "w" && rng.flip() { vec![w[0]] } else { vec![1; rng.below(2)] });
        trial = trial.input(port, rng.array(dtype, shape));
        if op == "QLinearConv" || rng.below(4) > 0 {
            trial = trial.input(&format!("{port}_zero_point"), rng.array(dtype, &zero));
        }
        if op == "QLinearConv" {
            trial = trial.input(&format!("{port}_scale"), rng.uniform(F32, &scale, 0.005, 0.01));
        }
    }
    if op == "QLinearConv" && rng.flip() {
        trial = trial.input("bias", rng.uniform(I32, &w[..1], -20_000, 20_000));
    }
    if op == "QLinearConv" { requantized(rng, trial, F32, w[1..].iter().product()) } else { trial }
}

#[test]
fn convolutions_of_any_geometry() {
    let mut rng = Rng::new(1);
    for round in 0..90 {
        let (axes, images, groups) = (1 + round % 3, rng.pick(&[0, 1, 1, 2, 3]), 1 + rng.below(3));
        let (depth, filters) = (rng.pick(&[0, 1, 1, 2, 9, 33]), groups * (1 + rng.below(3)));
        let kernel = rng.shape(axes, [9, 5, 2][axes - 1]);
        let (strides, dilations) = (list(&mut rng, axes, 1, 3), list(&mut rng, axes, 1, 2));
        let image: Vec<_> = (0..axes).map(|i| (kernel[i] - 1) * dilations[i] as usize + 1 + rng.below(4)).collect();
        let (x, w) = ([&[images, groups * depth], &image[..]].concat(), [&[filters, depth], &kernel[..]].concat());
        let trial = conv(&mut rng, CONVS[round % 2], &x, &w).attr("group", groups as i64);
        let trial = trial.attr("strides", strides).attr("dilations", dilations);
        match rng.pick(&["NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]) {
            "NOTSET" => trial.attr("pads", list(&mut rng, 2 * axes, 0, 3)).check(),
            other => trial.attr("auto_pad", other).check(),
        };
    }
}

#[test]
fn convolutions_around_the_tiles() {
    let mut rng = Rng::new(2);
    let shapes: [(&[usize], &[usize]); 4] = [
        (&[2, 100, 126], &[126, 50, 3]),
        (&[2, 28, 16, 8], &[128, 14, 3, 4]),
        (&[2, 26, 10, 13, 1], &[130, 13, 2, 3, 2]),
        (&[2, 128, 16, 8], &[130, 64, 1, 2]),
    ];
    for (round, (x, w)) in shapes.into_iter().enumerate() {
        let mut strides = vec![1; x.len() - 2];
        strides[0] = 2;
        let trial = conv(&mut rng, CONVS[round % 2], x, w).attr("group", 2).attr("auto_pad", "SAME_LOWER");
        let trial = trial.attr("strides", strides).attr("dilations", list(&mut rng, x.len() - 2, 1, 2));
        assert_eq!(trial.check(), [Some("tiled"); 2]);
    }
    let (variant, tile) = conv(&mut rng, CONVS[0], &[1, 43, 131], &[129, 43, 3]).check_on_two_cores();
    assert!(variant == Some("tiled") && tile.contains("128 x 128"), "{tile}");
}

fn product(rng: &mut Rng, a: &[usize], b: &[usize]) -> Trial {
    let (mut trial, scale) = (Trial::new("QLinearMatMul"), rng.pick(&[F32, F16]));
    for (port, shape, summed) in [("a", a, 1), ("b", b, 2)] {
        let (dtype, rank) = (rng.pick(&[U8, I8]), shape.len());
        let lines = match rng.below(if rank == 1 { 1 } else { 3 }) {
            0 => vec![1; rng.below(2)],
            1 => vec![shape[rank + summed - 3]],
            _ => (0..rank).map(|axis| if axis == rank - summed { 1 } else { shape[axis] }).collect(),
        };
        trial =
            trial.input(port, rng.array(dtype, shape)).input(&format!("{port}_zero_point"), rng.array(dtype, &lines));
        trial = trial.input(&format!("{port}_scale"), rng.uniform(scale, &lines, 0.005, 0.01));
    }
    requantized(rng, trial, scale, a[a.len() - 1])
}

#[test]
fn products_broadcast_and_scale_by_row_and_column() {
    let mut rng = Rng::new(3);
    for round in 0..80 {
        let batch = rng.shape(round % 4, 3);
        let (m, k, n) = (rng.below(4), rng.pick(&[0, 1, 7, 9, 65]), 1 + rng.below(5));
        let a = if rng.below(5) == 0 { vec![k] } else { [rng.broadcasting_to(&batch), vec![m, k]].concat() };
        let b = if rng.below(5) == 0 { vec![k] } else { [rng.broadcasting_to(&batch), vec![k, n]].concat() };
        product(&mut rng, &a, &b).check();
    }
    for side in around(&[64]) {
        assert_eq!(product(&mut rng, &[2, side, 270], &[270, side]).check(), [Some("tiled"); 2]);
    }
}

#[test]
fn ties_go_to_even_before_the_zero_point_and_odd_scales_saturate() {
    let one = |dtype, value: f64| Array::new(dtype, &[], [value]);
    let cases = [(2.0, [1, 1, 3, -1, 65]), (0.0, [-128, 127, 127, -128, 127]), (-0.5, [1, -1, -5, 7, -128])];
    for (y_scale, expected) in cases {
        let trial = Trial::new("QLinearMatMul").input("a", Array::new(I8, &[5, 1], [0, 1, 3, -3, 127]));
        let trial = trial.input("b", Array::new(U8, &[1], [1])).input("y_scale", one(F32, y_scale));
        let zeros = [("a_zero_point", I8, 0.0), ("b_zero_point", U8, 0.0), ("y_zero_point", I8, 1.0)];
        let inputs = zeros.into_iter().chain([("a_scale", F32, 1.0), ("b_scale", F32, 1.0)]);
        for outputs in inputs.fold(trial, |trial, (port, dtype, value)| trial.input(port, one(dtype, value))).outputs()
        {
            assert_eq!(outputs[0].iter().map(|value| value.int()).collect::<Vec<_>>(), expected);
        }
    }
}

#[test]
fn bad_arguments_are_named() {
    let call = |op: &str, ports: &[(&str, DType, &[usize])], odd: &str| {
        let array = |port, dtype, shape| Array::random(dtype, if port == odd { &[5] } else { shape }, 1);
        ports.iter().fold(Trial::new(op), |trial, &(port, dtype, shape)| trial.input(port, array(port, dtype, shape)))
    };
    let ports: [(&str, DType, &[usize]); 9] = [
        ("x", U8, &[1, 2, 4]),
        ("w", I8, &[3, 2, 2]),
        ("x_zero_point", U8, &[]),
        ("w_zero_point", I8, &[3]),
        ("x_scale", F32, &[]),
        ("w_scale", F32, &[3]),
        ("bias", I32, &[3]),
        ("y_scale", F32, &[]),
        ("y_zero_point", U8, &[]),
    ];
    call(CONVS[0], &ports[..4], "").attr("group", 2).fails(Invalid, "x has 2 channels");
    for (port, ..) in &ports[2..] {
        call(CONVS[1], &ports, port).fails(Invalid, &format!("{port} has shape [5]"));
    }
    let operands: [(&str, DType, &[usize]); 2] = [("a", U8, &[2, 4]), ("b", U8, &[4, 3])];
    let steps = [("a_scale", F32), ("b_scale", F32), ("a_zero_point", U8), ("b_zero_point", U8)];
    let ports = [&operands[..], &steps.map(|(port, dtype)| (port, dtype, &[][..])), &ports[7..]].concat();
    call("QLinearMatMul", &ports, "b_scale").fails(Invalid, "5 values for 3 rows or columns");
}
