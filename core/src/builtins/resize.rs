//! Resize's output shape, and its map from output pixels to input positions.
//!
//! The map is a ratio of integers on the host and a fixed-point line in the kernel, so that a position
//! that lies exactly on a pixel, or between two, is never rounded to the wrong side.

use super::shape::{numel, wrap_axis};
use crate::eval::{Eval, Floats, Ints, MAX_LIST, at};
use crate::fault;

// `coordinate_transformation_mode`. 0 is half_pixel.
const HALF_PIXEL_SYMMETRIC: i64 = 1;
const PYTORCH_HALF_PIXEL: i64 = 2;
const ALIGN_CORNERS: i64 = 3;
const ASYMMETRIC: i64 = 4;
const CROP: i64 = 5;

// `keep_aspect_ratio_policy`. 2 is not_smaller.
const STRETCH: i64 = 0;
const NOT_LARGER: i64 = 1;

// `nearest_mode`. 0 is floor, which is also how the interpolating modes split a position.
const CEIL: i64 = 1;
const ROUND_PREFER_FLOOR: i64 = 2;
const ROUND_PREFER_CEIL: i64 = 3;

/// Bounds every length and every end of a roi, which keeps the arithmetic below inside `i128`.
const LONGEST: i64 = i32::MAX as i64;

/// What a Resize does. `input` to `ends` have an entry for each axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ResizePlan {
    pub input: Ints,
    pub output: Ints,
    /// The scales, as ratios.
    pub numerators: Ints,
    pub denominators: Ints,
    /// The roi, in input pixels.
    pub starts: Floats,
    pub ends: Floats,
    pub transform: i64,
    /// The axes that change, ascending, and led by -1s to make at least two.
    pub axes: Ints,
    /// The same, with those that shrink most first, so that no stage is larger than both ends.
    pub order: Ints,
}

/// A positive `f32` as a ratio. One too small or too large for any length is clamped first.
fn ratio(scale: f64) -> (i64, i64) {
    let (mut numerator, mut denominator) = (scale.clamp(2f64.powi(-32), 2f64.powi(32)), 1);
    while numerator.fract() != 0.0 {
        (numerator, denominator) = (numerator * 2.0, denominator * 2);
    }
    (numerator as i64, denominator)
}

fn compare(a: (i64, i64), b: (i64, i64)) -> std::cmp::Ordering {
    (i128::from(a.0) * i128::from(b.1)).cmp(&(i128::from(b.0) * i128::from(a.1)))
}

/// The axes that the other lists refer to, counted from the front.
fn listed_axes(axes: &[i64], rank: i64) -> Eval<Ints> {
    if axes.is_empty() {
        return Ints::collect(0..rank);
    }
    let mut listed = Ints::default();
    for &axis in axes {
        let axis = wrap_axis(axis, rank)?;
        if listed.contains(&axis) {
            return Err(fault!("axis {} is listed twice", axis));
        }
        listed.push(axis)?;
    }
    Ok(listed)
}

/// Checks Resize's arguments, and finds its output. An empty list stands for an absent one.
pub fn resize_plan(
    shape: &[i64],
    axes: &[i64],
    roi: &[f64],
    scales: &[f64],
    sizes: &[i64],
    policy: i64,
    transform: i64,
) -> Eval<ResizePlan> {
    let listed = listed_axes(axes, shape.len() as i64)?;
    let [count, scale_count, size_count] = [listed.len(), scales.len(), sizes.len()].map(|len| len as i64);
    if ![(count, 0), (0, count)].contains(&(scale_count, size_count)) {
        return Err(fault!("{} axes need as many scales or sizes, not {} and {}", count, scale_count, size_count));
    }
    if transform == CROP && roi.len() != 2 * listed.len() {
        return Err(fault!("roi has {} values, and {} axes need two each", roi.len() as i64, count));
    }
    if let Some(&size) = sizes.iter().chain(shape).find(|size| !(0..=LONGEST).contains(size)) {
        return Err(fault!("size {} is outside 0 to {}", size, LONGEST));
    }
    let stretches = listed.iter().zip(sizes).map(|(&axis, &size)| (size, shape[axis as usize]));
    let stretches = stretches.filter(|&(_, length)| length > 0);
    let common = match policy {
        STRETCH => None,
        NOT_LARGER => stretches.min_by(|&a, &b| compare(a, b)),
        _ => stretches.max_by(|&a, &b| compare(a, b)),
    };

    let mut plan = ResizePlan { input: Ints::of(shape)?, transform, ..ResizePlan::default() };
    let mut changed = Ints::default();
    for (axis, &length) in (0..).zip(shape) {
        let slot = listed.iter().position(|&listed| listed == axis);
        let times = |numerator: i64| i128::from(numerator) * i128::from(length);
        let ((numerator, denominator), output) = match (slot, common) {
            (None, _) => ((1, 1), length.into()),
            (Some(_), Some((p, q))) => ((p, q), (2 * times(p) + i128::from(q)) / (2 * i128::from(q))),
            (Some(slot), None) if scales.is_empty() => ((sizes[slot], length), sizes[slot].into()),
            (Some(slot), None) => {
                let scale = scales[slot] as f32;
                if !scale.is_finite() || scale <= 0.0 {
                    return Err(fault!("the scale of axis {} must be positive and finite", axis));
                }
                let (p, q) = ratio(scale.into());
                ((p, q), times(p) / i128::from(q))
            }
        };
        if output > LONGEST.into() {
            return Err(fault!("axis {} would be longer than {}", axis, LONGEST));
        }
        let output = output as i64;
        let region = slot.filter(|_| transform == CROP).map_or([0.0, 1.0], |at| [roi[at], roi[listed.len() + at]]);
        // Rounding to f32 puts 0.7 of the way along 11 pixels on pixel 7, as it does in ONNX.
        let [start, end] = region.map(|x| f64::from(x as f32 * (length - 1) as f32));
        if [start, end].iter().any(|x| x.is_nan() || x.abs() > f64::from(LONGEST as f32)) {
            return Err(fault!("the roi of axis {} must be finite, and within {} pixels", axis, LONGEST));
        }
        if output != length || numerator != denominator || region != [0.0, 1.0] {
            changed.push(axis)?;
        }
        plan.output.push(output)?;
        plan.numerators.push(numerator)?;
        plan.denominators.push(denominator)?;
        plan.starts.push(start)?;
        plan.ends.push(end)?;
    }
    if let Some(axis) = shape.iter().position(|&length| length == 0).filter(|_| !plan.output.contains(&0)) {
        return Err(fault!("axis {} is empty, and can't be resized to {}", axis as i64, plan.output[axis]));
    }

    let padding = || (changed.len()..2).map(|_| -1);
    plan.axes = Ints::collect(padding().chain(changed.iter().copied()))?;
    let mut order = [0; MAX_LIST];
    let order = &mut order[..changed.len()];
    order.copy_from_slice(&changed);
    let growth = |axis: i64| (plan.output[axis as usize], shape[axis as usize].max(1));
    order.sort_unstable_by(|&a, &b| compare(growth(a), growth(b)).then(a.cmp(&b)));
    plan.order = Ints::collect(order.iter().copied().chain(padding()))?;
    Ok(plan)
}

/// One axis of a Resize.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResizeAxis {
    pub input: i64,
    pub output: i64,
    /// The products of the axes before and after, once those ahead in the plan's order are resized.
    pub outer: i64,
    pub inner: i64,
    /// The position of output 0, then the step between outputs. Each is three words, lowest first,
    /// with 64 bits after the point, and is rounded up.
    pub line: Ints,
    /// The outputs that lie inside the input. Only a roi puts any outside.
    pub first: i64,
    pub end: i64,
    /// The scale, or 1 if that is less: how much an antialiasing filter is narrower in the output.
    pub shrink: f64,
}

/// Output `o` lies at `(step * o + start) / unit` in the input. Gives those three.
fn position(plan: &ResizePlan, axis: usize) -> [i128; 3] {
    let [input, output, p, q] =
        [&plan.input, &plan.output, &plan.numerators, &plan.denominators].map(|list| i128::from(list[axis]));
    match plan.transform {
        PYTORCH_HALF_PIXEL | ALIGN_CORNERS if output == 1 => [0, 0, 1],
        ALIGN_CORNERS => [input - 1, 0, output - 1],
        ASYMMETRIC => [q, 0, p],
        HALF_PIXEL_SYMMETRIC => [2 * q, (1 - output) * q + (input - 1) * p, 2 * p],
        CROP => {
            let unit = 1 << 48;
            let [start, end] = [plan.starts[axis], plan.ends[axis]].map(|x| (x * unit as f64) as i128);
            if output == 1 {
                [0, start + end, 2 * unit]
            } else {
                [end - start, start * (output - 1), unit * (output - 1)]
            }
        }
        _ => [2 * q, q - p, 2 * p],
    }
}

/// `value / unit` with 64 bits after the point, rounded up.
fn fixed(value: i128, unit: i128) -> i128 {
    let (mut result, mut rest) = (value.div_euclid(unit), value.rem_euclid(unit));
    for _ in 0..2 {
        (result, rest) = ((result << 32) + (rest << 32) / unit, (rest << 32) % unit);
    }
    result + i128::from(rest != 0)
}

/// The `o` from 0 up to `count` with `0 <= step * o + start <= last`.
fn inside(step: i128, start: i128, last: i128, count: i64) -> [i64; 2] {
    let (step, start) = if step < 0 { (-step, last - start) } else { (step, start) };
    let range = match step {
        0 => [0, if (0..=last).contains(&start) { count.into() } else { 0 }],
        _ => [-start.div_euclid(step), (last - start).div_euclid(step) + 1],
    };
    range.map(|o| o.clamp(0, count.into()) as i64)
}

/// `axis` of a plan whose output isn't empty; -1 is an axis of length 1 that stays as it is.
///
/// The line is moved so that its whole part is the pixel that `rounding` picks.
pub fn resize_axis(plan: &ResizePlan, axis: i64, rounding: i64) -> Eval<ResizeAxis> {
    if axis < 0 {
        let (line, outer) = (Ints::of(&[0; 6])?, 1);
        let inner = numel(&plan.output)?;
        return Ok(ResizeAxis { input: 1, output: 1, outer, inner, line, first: 0, end: 1, shrink: 1.0 });
    }
    let (input, output) = (at(&plan.input, axis)?, at(&plan.output, axis)?);
    if input == 0 || output == 0 {
        return Err(fault!("axis {} is empty", axis));
    }
    let done = |other: usize| plan.order.iter().take_while(|&&next| next != axis).any(|&next| next == other as i64);
    let stage = Ints::collect((0..plan.input.len()).map(|i| if done(i) { plan.output[i] } else { plan.input[i] }))?;

    let axis = axis as usize;
    let [step, start, unit] = position(plan, axis);
    // Rounding up puts output `o` at most `o + 1` units too far, so `hair` takes it to just below its position.
    let (half, hair) = (1 << 63, i128::from(output) + 1);
    let shift = match rounding {
        CEIL => 2 * half - hair,
        ROUND_PREFER_FLOOR => half - hair,
        ROUND_PREFER_CEIL => half,
        _ => 0,
    };
    let words = |value: i128| [0, 32, 64].map(|bit| i64::from((value >> bit) as u32));
    let line = Ints::join(&words(fixed(start, unit) + shift), &words(fixed(step, unit)))?;
    let [first, end] =
        if plan.transform == CROP { inside(step, start, i128::from(input - 1) * unit, output) } else { [0, output] };
    let shrink = (plan.numerators[axis] as f64 / plan.denominators[axis] as f64).min(1.0);
    let (outer, inner) = (numel(&stage[..axis])?, numel(&stage[axis + 1..])?);
    Ok(ResizeAxis { input, output, outer, inner, line, first, end, shrink })
}

/// The most elements that the tensor has between two of a plan's axes.
pub fn resize_stage(plan: &ResizePlan) -> Eval<i64> {
    plan.order.iter().skip(1).try_fold(0, |most, &axis| {
        let next = resize_axis(plan, axis, 0)?;
        Ok(most.max(numel(&[next.outer, next.input, next.inner])?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pixel that a kernel finds for output `o`.
    fn pixel(axis: &ResizeAxis, o: i64) -> i64 {
        let number = |words: &[i64]| words.iter().rev().fold(0, |all, &word| (all << 32) | i128::from(word));
        (((number(&axis.line[..3]) + number(&axis.line[3..]) * i128::from(o)) >> 64) as i32).into()
    }

    #[test]
    fn every_rounding_is_exact_on_long_axes() {
        for (input, output) in [(2, 82), (3, 1 << 30), (LONGEST, 7), (1_000_003, 2_000_006), (999_999_999, 666_666_666)]
        {
            let plan = resize_plan(&[input], &[], &[], &[], &[output], STRETCH, ASYMMETRIC).unwrap();
            let axes =
                [0, CEIL, ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL].map(|mode| resize_axis(&plan, 0, mode).unwrap());
            for o in (0..7).flat_map(|i| [i, output / 2 - 3 + i, output - 1 - i]) {
                let (floor, rest) = (o * input / output, o * input % output);
                let want = [false, rest > 0, 2 * rest > output, 2 * rest >= output].map(|up| floor + i64::from(up));
                assert_eq!(axes.each_ref().map(|axis| pixel(axis, o)), want, "{input} to {output}, at {o}");
            }
        }
    }

    #[test]
    fn shapes() {
        let output = |scales: &[f64], sizes: &[i64], policy| {
            resize_plan(&[3, 10, 4], &[-1, 1], &[], scales, sizes, policy, 0).unwrap().output
        };
        assert_eq!(*output(&[1e-40, 0.7], &[], STRETCH), [3, 6, 0]);
        assert_eq!(*output(&[], &[1, 5], STRETCH), [3, 5, 1]);
        assert_eq!((&*output(&[], &[1, 5], NOT_LARGER), &*output(&[], &[1, 5], 2)), (&[3, 3, 1][..], &[3, 5, 2][..]));
    }

    #[test]
    fn shrinking_axes_go_first() {
        let plan = resize_plan(&[2, 3, 8, 5], &[], &[], &[], &[6, 3, 2, 4], STRETCH, 0).unwrap();
        assert_eq!((&*plan.axes, &*plan.order, resize_stage(&plan)), (&[0, 2, 3][..], &[2, 3, 0][..], Ok(60)));
        let plan = resize_plan(&[2, 3], &[], &[], &[1.0, 2.0], &[], STRETCH, 0).unwrap();
        assert_eq!((&*plan.axes, &*plan.order, resize_stage(&plan)), (&[-1, 1][..], &[1, -1][..], Ok(12)));
    }

    #[test]
    fn a_roi_may_run_backwards_and_outside() {
        let range = |roi: &[f64]| {
            let axis = resize_axis(&resize_plan(&[5], &[], roi, &[], &[7], STRETCH, CROP).unwrap(), 0, 0).unwrap();
            axis.first..axis.end
        };
        assert_eq!([range(&[-0.25, 1.25]), range(&[1.5, 0.0]), range(&[0.5, 0.5])], [1..6, 2..7, 0..7]);
        assert!(range(&[2.0, 3.0]).is_empty());
    }
}
