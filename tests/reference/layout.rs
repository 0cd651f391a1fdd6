//! The `layout` ops.

use opkiln::DType;
use opkiln::conformance::{Array, Attribute, Case, Number};

use super::support::{Read, broadcast, common_shape, ravel, unravel, wrap};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let input = || case.input("input");
    let lengths = |port: &str| Some(case.host_ints(port)?.iter().map(|&n| n as usize).collect::<Vec<_>>());
    Some(vec![match case.op.as_str() {
        "Identity" => input(),
        "Reshape" => reshape(input(), &case.host_ints("shape")?, case.flag("allowzero", false)),
        "Flatten" => {
            let x = input();
            let (rows, columns) = x.shape().split_at(wrap(case.int("axis").unwrap_or(1), x.shape().len()));
            reshaped(&x, &[rows.iter().product(), columns.iter().product()])
        }
        "Squeeze" => squeeze(input(), case.host_ints("axes")),
        "Unsqueeze" => unsqueeze(input(), &case.host_ints("axes")?),
        "Expand" => broadcast(&input(), &common_shape([input().shape(), &lengths("shape")?])),
        "Tile" => {
            let own = input().shape().to_vec();
            let shape: Vec<_> = own.iter().zip(lengths("repeats")?).map(|(n, times)| n * times).collect();
            picked(input(), &shape, move |at| at.iter().zip(&own).map(|(i, n)| i % n).collect())
        }
        "Transpose" => transpose(input(), case.ints("perm")),
        "Slice" => slice(case)?,
        "DepthToSpace" | "SpaceToDepth" => blocks(case)?,
        "Concat" => concat(case.variadic("inputs"), case.int("axis")?),
        "Split" => return split(case),
        "Pad" => pad(case)?,
        "Trilu" => trilu(input(), case.host_ints("k").map_or(0, |k| k[0].into()), case.flag("upper", true)),
        "ConstantOfShape" => match case.attr("value").cloned() {
            Some(Attribute::Tensor(value)) => Array::from_fn(value.dtype(), &lengths("shape")?, move |_| value.at(0)),
            _ => Array::from_fn(DType::F32, &lengths("shape")?, |_| 0),
        },
        "EyeLike" => {
            let (columns, k) = (input().shape()[1], i128::from(case.int("k").unwrap_or(0)));
            let dtype = case.dtype("dtype").unwrap_or(input().dtype());
            Array::from_fn(dtype, input().shape(), move |i| (i % columns) as i128 - (i / columns) as i128 == k)
        }
        "Range" => range(case),
        "CenterCropPad" => center_crop_pad(input(), &lengths("shape")?, case.ints("axes")),
        "ReverseSequence" => reverse_sequence(input(), lengths("sequence_lens")?, case.int("time_axis").unwrap_or(0)),
        _ => return None,
    }])
}

fn reshaped(x: &Array, shape: &[usize]) -> Array {
    let x = x.clone();
    Array::from_fn(x.dtype(), shape, move |index| x.at(index))
}

/// The array whose element at each position is the one of `x` at `source(position)`.
fn picked(x: Array, shape: &[usize], source: impl Fn(Vec<usize>) -> Vec<usize> + Send + Sync + 'static) -> Array {
    let out = shape.to_vec();
    Array::from_fn(x.dtype(), shape, move |index| x.at(ravel(&source(unravel(index, &out)), x.shape())))
}

fn reshape(x: Array, wanted: &[i64], allow_zero: bool) -> Array {
    let length =
        |(axis, &n): (usize, &i64)| if n == 0 && !allow_zero { x.shape()[axis] } else { n.unsigned_abs() as usize };
    let mut shape: Vec<usize> = wanted.iter().enumerate().map(length).collect();
    if let Some(free) = wanted.iter().position(|&n| n == -1) {
        shape[free] = x.len() / shape.iter().product::<usize>();
    }
    reshaped(&x, &shape)
}

fn squeeze(x: Array, axes: Option<Vec<i64>>) -> Array {
    let own = x.shape();
    let goes = |i: usize| axes.as_ref().map_or(own[i] == 1, |axes| axes.iter().any(|&axis| wrap(axis, own.len()) == i));
    reshaped(&x, &(0..own.len()).filter(|&i| !goes(i)).map(|i| own[i]).collect::<Vec<_>>())
}

fn unsqueeze(x: Array, axes: &[i64]) -> Array {
    let mut shape = x.shape().to_vec();
    let mut axes: Vec<usize> = axes.iter().map(|&axis| wrap(axis, shape.len() + axes.len())).collect();
    axes.sort();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    reshaped(&x, &shape)
}

fn transpose(x: Array, perm: Option<Vec<i64>>) -> Array {
    let perm = perm.unwrap_or_else(|| (0..x.shape().len() as i64).rev().collect());
    let shape: Vec<usize> = perm.iter().map(|&axis| x.shape()[axis as usize]).collect();
    picked(x, &shape, move |at| {
        let mut source = at.clone();
        perm.iter().zip(at).for_each(|(&axis, i)| source[axis as usize] = i);
        source
    })
}

fn slice(case: &Case) -> Option<Array> {
    let x = case.input("input");
    let (starts, ends) = (case.host_ints("starts")?, case.host_ints("ends")?);
    let mut taken: Vec<Vec<usize>> = x.shape().iter().map(|&n| (0..n).collect()).collect();
    for i in 0..starts.len() {
        let axis = wrap(case.host_ints("axes").map_or(i as i64, |axes| axes[i]), taken.len());
        let step = case.host_ints("steps").map_or(1, |steps| steps[i]);
        let n = x.shape()[axis] as i64;
        let [start, end] = [starts[i], ends[i]].map(|bound| if bound < 0 { bound + n } else { bound });
        let every = step.unsigned_abs() as usize;
        taken[axis] = if step > 0 {
            (0..n).filter(|&j| start <= j && j < end).step_by(every).map(|j| j as usize).collect()
        } else {
            (0..n).rev().filter(|&j| end < j && j <= start.max(0)).step_by(every).map(|j| j as usize).collect()
        };
    }
    let shape: Vec<usize> = taken.iter().map(Vec::len).collect();
    Some(picked(x, &shape, move |at| at.iter().zip(&taken).map(|(&i, taken)| taken[i]).collect()))
}

fn blocks(case: &Case) -> Option<Array> {
    let (x, b, by_place) = (case.input("input"), case.int("blocksize")? as usize, case.text("mode") != Some("CRD"));
    let &[n, c, h, w] = x.shape() else { return None };
    Some(if case.op == "DepthToSpace" {
        let depth = c / (b * b);
        picked(x, &[n, depth, h * b, w * b], move |at| {
            let place = at[2] % b * b + at[3] % b;
            vec![at[0], if by_place { place * depth + at[1] } else { at[1] * b * b + place }, at[2] / b, at[3] / b]
        })
    } else {
        picked(x, &[n, c * b * b, h / b, w / b], move |at| {
            let (channel, place) = if by_place { (at[1] % c, at[1] / c) } else { (at[1] / (b * b), at[1] % (b * b)) };
            vec![at[0], channel, at[2] * b + place / b, at[3] * b + place % b]
        })
    })
}

fn concat(parts: Vec<Array>, axis: i64) -> Array {
    let mut shape = parts[0].shape().to_vec();
    let axis = wrap(axis, shape.len());
    shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
    Array::from_fn(parts[0].dtype(), &shape.clone(), move |index| {
        let (mut at, mut part) = (unravel(index, &shape), 0);
        while at[axis] >= parts[part].shape()[axis] {
            at[axis] -= parts[part].shape()[axis];
            part += 1;
        }
        parts[part].at(ravel(&at, parts[part].shape()))
    })
}

fn split(case: &Case) -> Option<Vec<Array>> {
    let x = case.input("input");
    let axis = wrap(case.int("axis").unwrap_or(0), x.shape().len());
    let total = x.shape()[axis];
    let equal = |count: i64| vec![total.div_ceil(count as usize) as i64; count as usize];
    let mut end = 0;
    let part = |length: i64| {
        let (start, mut shape) = (end, x.shape().to_vec());
        end = total.min(start + length as usize);
        shape[axis] = end - start;
        picked(x.clone(), &shape, move |mut at| {
            at[axis] += start;
            at
        })
    };
    Some(case.host_ints("split").or_else(|| case.int("num_outputs").map(equal))?.into_iter().map(part).collect())
}

fn pad(case: &Case) -> Option<Array> {
    let (x, pads) = (case.input("input"), case.host_ints("pads")?);
    let mut sources: Vec<Vec<Option<usize>>> = x.shape().iter().map(|&n| (0..n).map(Some).collect()).collect();
    for i in 0..pads.len() / 2 {
        let axis = wrap(case.host_ints("axes").map_or(i as i64, |axes| axes[i]), sources.len());
        let (n, before, after) = (x.shape()[axis] as i64, pads[i], pads[i + pads.len() / 2]);
        let (first, last) = ((-before).max(0), n - 1 + after.min(0));
        let source = |j: i64| match case.text("mode") {
            _ if (first..=last).contains(&j) => Some(j),
            Some("edge") => Some(j.clamp(first, last)),
            Some("reflect") => Some(2 * j.clamp(first, last) - j),
            Some("wrap") => Some(first + (j - first).rem_euclid(last + 1 - first)),
            _ => None,
        };
        sources[axis] = (-before..n + after).map(|j| source(j).map(|j| j as usize)).collect();
    }
    let filler = case.optional("constant_value").map_or(Number::Int(0), |value| value.at(0));
    let shape: Vec<usize> = sources.iter().map(Vec::len).collect();
    Some(Array::from_fn(x.dtype(), &shape.clone(), move |index| {
        let at: Option<Vec<usize>> = unravel(index, &shape).iter().zip(&sources).map(|(&i, axis)| axis[i]).collect();
        at.map_or(filler, |at| x.at(ravel(&at, x.shape())))
    }))
}

fn trilu(x: Array, k: i128, upper: bool) -> Array {
    Array::from_fn(x.dtype(), x.clone().shape(), move |index| {
        let at = unravel(index, x.shape());
        let diagonal = at[at.len() - 1] as i128 - at[at.len() - 2] as i128;
        let kept = if upper { diagonal >= k } else { diagonal <= k };
        if kept { x.at(index) } else { Number::Int(0) }
    })
}

fn range(case: &Case) -> Array {
    let dtype = case.input("start").dtype();
    let [start, limit, delta] = ["start", "limit", "delta"].map(|port| case.input(port).at(0));
    if dtype.is_float() {
        let count = ((limit.float() - start.float()) / delta.float()).ceil() as usize;
        return Array::from_fn(dtype, &[count], move |i| start.float() + i as f64 * delta.float());
    }
    let count = (limit.int() - start.int() + delta.int() - delta.int().signum()) / delta.int();
    Array::from_fn(dtype, &[count.max(0) as usize], move |i| start.int() + i as i128 * delta.int())
}

fn center_crop_pad(x: Array, lengths: &[usize], axes: Option<Vec<i64>>) -> Array {
    let mut shape = x.shape().to_vec();
    for (i, &length) in lengths.iter().enumerate() {
        shape[axes.as_ref().map_or(i, |axes| wrap(axes[i], x.shape().len()))] = length;
    }
    Array::from_fn(x.dtype(), &shape.clone(), move |i| {
        let source = |(axis, at): (usize, usize)| match (x.shape()[axis], shape[axis]) {
            (old, new) if old >= new => Some(at + (old - new) / 2),
            (old, new) => at.checked_sub((new - old) / 2).filter(|&at| at < old),
        };
        let source: Option<Vec<_>> = unravel(i, &shape).into_iter().enumerate().map(source).collect();
        source.map_or(0.into(), |source| x.at(ravel(&source, x.shape())))
    })
}

fn reverse_sequence(x: Array, lengths: Vec<usize>, time_axis: i64) -> Array {
    let (shape, time) = (x.shape().to_vec(), time_axis as usize);
    picked(x, &shape, move |mut at| {
        at[time] = lengths[at[1 - time]].checked_sub(at[time] + 1).unwrap_or(at[time]);
        at
    })
}
