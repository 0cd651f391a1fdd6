//! Resize, GridSample and AffineGrid.

use opkiln::DType;
use opkiln::conformance::{Array, Case, Number};

use super::super::support::{Read, ravel, unravel, wrap};
use super::combinations;

/// A pixel along one axis, or `None` for a zero, and its weight.
type Tap = (Option<usize>, f64);

fn cubic(distance: f64, a: f64) -> f64 {
    match distance.abs() {
        d if d <= 1.0 => (a + 2.0) * d.powi(3) - (a + 3.0) * d.powi(2) + 1.0,
        d if d < 2.0 => a * d.powi(3) - 5.0 * a * d.powi(2) + 8.0 * a * d - 4.0 * a,
        _ => 0.0,
    }
}

fn saturate(value: f64, dtype: DType, round: fn(f64) -> f64) -> Number {
    let bits = if dtype == DType::Bool { 1 } else { dtype.bits() } - u32::from(dtype.is_signed());
    let lowest = if dtype.is_signed() { -1 << bits } else { 0 };
    if dtype.is_float() { value.into() } else { (round(value) as i128).clamp(lowest, (1 << bits) - 1).into() }
}

/// Each combination of the taps: its element, and its weight.
fn terms(x: &Array, taps: &[Vec<Tap>]) -> Vec<(Number, f64)> {
    let term = |taps: Vec<Tap>| {
        let at: Option<Vec<usize>> = taps.iter().map(|tap| tap.0).collect();
        (at.map_or(Number::Int(0), |at| x.at(ravel(&at, x.shape()))), taps.iter().map(|tap| tap.1).product())
    };
    combinations(taps).map(term).collect()
}

fn weighted_sum(terms: &[(Number, f64)]) -> f64 {
    terms.iter().map(|(value, weight)| value.float() * weight).sum()
}

/// An `f32` as an exact fraction. The tests' values have no bits below this denominator.
fn exact(value: f32) -> (i128, i128) {
    ((f64::from(value) * 2f64.powi(44)) as i128, 1 << 44)
}

struct Stretch {
    input: i128,
    output: i128,
    scale: (i128, i128),
    roi: [f32; 2],
}

impl Stretch {
    /// Where output `o` lies in the input, as a fraction.
    fn position(&self, transform: &str, o: i128) -> (i128, i128) {
        let Self { input, output, scale: (p, q), .. } = *self;
        let half_pixel = (2 * o + 1) * q - p;
        match transform {
            "align_corners" | "pytorch_half_pixel" if output == 1 => (0, 1),
            "align_corners" => (o * (input - 1), output - 1),
            "asymmetric" => (o * q, p),
            "half_pixel_symmetric" => (half_pixel + input * p - output * q, 2 * p),
            "tf_crop_and_resize" => {
                let [(start, unit), (end, _)] = self.roi.map(|x| exact(x * (input - 1) as f32));
                let (o, last) = if output == 1 { (1, 2) } else { (o, output - 1) };
                (start * (last - o) + end * o, unit * last)
            }
            _ => (half_pixel, 2 * p),
        }
    }

    /// The taps of output `o`, unless it is extrapolated.
    fn taps(&self, case: &Case, o: usize) -> Option<Vec<Tap>> {
        let transform = case.text("coordinate_transformation_mode").unwrap_or("half_pixel");
        let (position, unit) = self.position(transform, o as i128);
        if transform == "tf_crop_and_resize" && !(0..=(self.input - 1) * unit).contains(&position) {
            return None;
        }
        let (floor, rest) = (position.div_euclid(unit), position.rem_euclid(unit));
        let clamped = |pixel: i128| Some(pixel.clamp(0, self.input - 1) as usize);
        let mode = case.text("mode").unwrap_or("nearest");
        if mode == "nearest" {
            let up = match case.text("nearest_mode").unwrap_or("round_prefer_floor") {
                "floor" => false,
                "ceil" => rest > 0,
                "round_prefer_ceil" => 2 * rest >= unit,
                _ => 2 * rest > unit,
            };
            return Some(vec![(clamped(floor + i128::from(up)), 1.0)]);
        }
        let scale = self.scale.0 as f64 / self.scale.1 as f64;
        let shrink = if case.flag("antialias", false) { scale.min(1.0) } else { 1.0 };
        let (a, exclude) = (case.float("cubic_coeff_a").unwrap_or(-0.75), case.flag("exclude_outside", false));
        let reach = (2.0 / shrink).ceil() as i128;
        let tap = |pixel: i128| {
            let distance = ((pixel * unit - position) as f64 / unit as f64 * shrink).abs();
            (clamped(pixel), if mode == "cubic" { cubic(distance, a) } else { (1.0 - distance).max(0.0) })
        };
        let pixels = (floor - reach..=floor + reach).filter(|pixel| !exclude || (0..self.input).contains(pixel));
        let taps: Vec<Tap> = pixels.map(tap).filter(|tap| tap.1 != 0.0).collect();
        let total: f64 = taps.iter().map(|tap| tap.1).sum();
        Some(taps.into_iter().map(|(pixel, weight)| (pixel, weight / total)).collect())
    }
}

fn stretches(case: &Case, shape: &[usize]) -> Vec<Stretch> {
    let floats = |port| case.optional(port).map_or(vec![], |list| list.iter().map(|x| x.float() as f32).collect());
    let (roi, scales, sizes) = (floats("roi"), floats("scales"), case.host_ints("sizes").unwrap_or_default());
    let axes = case.ints("axes").unwrap_or((0..shape.len() as i64).collect());
    let axes: Vec<usize> = axes.iter().map(|&axis| wrap(axis, shape.len())).collect();
    let mut ratios: Vec<(i128, i128)> = axes.iter().zip(&sizes).map(|(&i, &n)| (n.into(), shape[i] as i128)).collect();
    ratios.sort_by(|a, b| (a.0 as f64 / a.1 as f64).total_cmp(&(b.0 as f64 / b.1 as f64)));
    let common = match case.text("keep_aspect_ratio_policy") {
        Some("not_larger") => ratios.first(),
        Some("not_smaller") => ratios.last(),
        _ => None,
    };
    let stretch = |(axis, &length): (usize, &usize)| {
        let input = length as i128;
        let Some(i) = axes.iter().position(|&listed| listed == axis) else {
            return Stretch { input, output: input, scale: (1, 1), roi: [0.0, 1.0] };
        };
        let (scale, output) = match (common, scales.get(i).map(|&scale| exact(scale))) {
            (Some(&(p, q)), _) => ((p, q), ((input * p) as f64 / q as f64).round() as i128),
            (None, Some((p, q))) => ((p, q), input * p / q),
            (None, None) => ((sizes[i].into(), input), sizes[i].into()),
        };
        Stretch { input, output, scale, roi: if roi.is_empty() { [0.0, 1.0] } else { [roi[i], roi[axes.len() + i]] } }
    };
    shape.iter().enumerate().map(stretch).collect()
}

pub fn resize(case: &Case) -> Array {
    let x = case.input("x");
    let stretches = stretches(case, x.shape());
    let shape: Vec<usize> = stretches.iter().map(|axis| axis.output as usize).collect();
    let count = |axis: &Stretch| if shape.contains(&0) { 0 } else { axis.output as usize };
    let tables: Vec<Vec<_>> =
        stretches.iter().map(|axis| (0..count(axis)).map(|o| axis.taps(case, o)).collect()).collect();
    let (dtype, outside) = (x.dtype(), case.float("extrapolation_value").unwrap_or(0.0));
    Array::from_fn(dtype, &shape.clone(), move |index| {
        let taps: Option<Vec<_>> =
            unravel(index, &shape).iter().zip(&tables).map(|(&o, table)| table[o].clone()).collect();
        match taps.map(|taps| terms(&x, &taps)).as_deref() {
            None => saturate(outside, dtype, f64::round_ties_even),
            Some(&[(only, _)]) => only,
            Some(terms) => saturate(weighted_sum(terms), dtype, f64::round_ties_even),
        }
    })
}

/// The taps of one normalised coordinate. ONNX finds the position in `f32`.
fn grid_taps(coordinate: f32, size: usize, mode: &str, padding: &str, aligned: bool) -> Vec<Tap> {
    let (from_start, last) = (coordinate + 1.0, size as f64 - 1.0);
    let at = f64::from(if aligned { from_start / 2.0 * last as f32 } else { (from_start * size as f32 - 1.0) / 2.0 });
    let (low, high) = if aligned { (0.0, last) } else { (-0.5, last + 0.5) };
    let at = if padding == "border" && !(low..=high).contains(&at) { at.clamp(0.0, last) } else { at };
    let pad = |mut pixel: f64| {
        while padding == "reflection" && size > 1 && !(low..=high).contains(&pixel) {
            pixel = 2.0 * if pixel < low { low } else { high } - pixel;
        }
        (padding != "zeros" || (0.0..=last).contains(&pixel)).then_some(pixel.clamp(0.0, last) as usize)
    };
    let around = |offset: i32| at.floor() + f64::from(offset);
    match mode {
        "nearest" => vec![(pad(at.round_ties_even()), 1.0)],
        "cubic" => (-1..3).map(around).map(|pixel| (pad(pixel), cubic(pixel - at, -0.75))).collect(),
        _ => (0..2).map(around).map(|pixel| (pad(pixel), 1.0 - (pixel - at).abs())).collect(),
    }
}

pub fn grid_sample(case: &Case) -> Array {
    let (x, grid) = (case.input("x"), case.input("grid"));
    let mode = case.text("mode").unwrap_or("linear").to_owned();
    let (padding, aligned) =
        (case.text("padding_mode").unwrap_or("zeros").to_owned(), case.flag("align_corners", false));
    let axes = x.shape().len() - 2;
    let shape = [&x.shape()[..2], &grid.shape()[1..=axes]].concat();
    Array::from_fn(x.dtype(), &shape.clone(), move |index| {
        let at = unravel(index, &shape);
        let mut taps = vec![vec![(Some(at[0]), 1.0)], vec![(Some(at[1]), 1.0)]];
        for axis in 0..axes {
            let coordinate = grid.at(ravel(&[&at[..1], &at[2..], &[axes - 1 - axis]].concat(), grid.shape()));
            taps.push(grid_taps(coordinate.float() as f32, x.shape()[2 + axis], &mode, &padding, aligned));
        }
        match terms(&x, &taps)[..] {
            [(only, _)] => only,
            ref terms if x.dtype() == DType::Bool => weighted_sum(terms).into(),
            ref terms => saturate(weighted_sum(terms), x.dtype(), f64::trunc),
        }
    })
}

pub fn affine_grid(case: &Case) -> Array {
    let (theta, aligned) = (case.input("theta"), case.flag("align_corners", false));
    let size: Vec<_> = case.host_ints("size").unwrap().iter().map(|&n| n as usize).collect();
    let axes = size.len() - 2;
    let shape = [&size[..1], &size[2..], &[axes]].concat();
    Array::from_fn(theta.dtype(), &shape.clone(), move |i| {
        let at = unravel(i, &shape);
        let position = |axis: usize| match (at[axis] as f64, shape[axis] as f64) {
            (_, 1.0) => 0.0,
            (pixel, length) if aligned => 2.0 * pixel / (length - 1.0) - 1.0,
            (pixel, length) => (2.0 * pixel + 1.0) / length - 1.0,
        };
        let row = (at[0] * axes + at[axes + 1]) * (axes + 1);
        (1..=axes).rev().map(position).chain([1.0]).zip(row..).map(|(x, at)| x * theta.at(at).float()).sum::<f64>()
    })
}
