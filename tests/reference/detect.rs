//! The `detect` ops. Where a rounding decides what is selected or sampled, they compute in `f32`, as ONNX Runtime does.

use opkiln::DType::I64;
use opkiln::conformance::{Array, Case};

use super::support::{Read, ravel, unravel};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "NonMaxSuppression" => non_max_suppression(case),
        "RoiAlign" => vec![roi_align(case)],
        "MaxRoiPool" => vec![max_roi_pool(case)],
        "DeformConv" => vec![deform_conv(case)],
        _ => return None,
    })
}

fn four(array: &Array, first: usize) -> [f32; 4] {
    std::array::from_fn(|i| array.at(first + i).float() as f32)
}

/// The least corner and then the greatest. A box that isn't finite has no area.
fn corners([a, b, c, d]: [f32; 4], centred: bool) -> [f32; 4] {
    match centred {
        _ if [a, b, c, d].iter().any(|x| !x.is_finite()) => [0.0; 4],
        true => [a - c / 2.0, b - d / 2.0, a + c / 2.0, b + d / 2.0],
        false => [a.min(c), b.min(d), a.max(c), b.max(d)],
    }
}

fn intersection_over_union(a: [f32; 4], b: [f32; 4]) -> f32 {
    let side = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
    let area = |own: [f32; 4]| (own[2] - own[0]) * (own[3] - own[1]);
    let shared = side(0) * side(1);
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}

fn non_max_suppression(case: &Case) -> Vec<Array> {
    let (boxes, scores) = (case.input("boxes"), case.input("scores"));
    let &[images, classes, length] = scores.shape() else { panic!("scores must have rank 3") };
    let most = case.host_ints("max_output_boxes_per_class").map_or(0, |most| most[0].clamp(0, length as i64) as usize);
    let threshold = |port| case.optional(port).map(|value| value.at(0).float() as f32);
    let (overlap, least) = (threshold("iou_threshold").unwrap_or(0.0), threshold("score_threshold"));
    let centred = case.flag("center_point_box", false);
    let mut rows = Vec::new();
    for (image, class) in (0..images * classes).map(|line| (line / classes, line % classes)) {
        let score = |i: usize| scores.at((image * classes + class) * length + i).float() as f32;
        let mut ranked: Vec<_> = (0..length).map(|i| (i, score(i))).collect();
        ranked.retain(|(_, score)| !score.is_nan() && least.is_none_or(|least| *score > least));
        ranked.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
        let mut selected = Vec::new();
        for (i, _) in ranked {
            let own = corners(four(&boxes, 4 * (image * length + i)), centred);
            if selected.len() < most && !selected.iter().any(|&other| intersection_over_union(own, other) > overlap) {
                selected.push(own);
                rows.extend([image, class, i].map(|n| n as i64));
            }
        }
    }
    let count = Array::new(I64, &[], [rows.len() as i64 / 3]);
    vec![Array::from_fn(I64, &[images * classes * most, 3], move |i| rows.get(i).copied().unwrap_or(0)), count]
}

fn greatest(values: impl Iterator<Item = f64>) -> Option<f64> {
    values.reduce(|a, b| if a.is_nan() || a > b { a } else { b })
}

/// The pixels on either side of a position, with their weights. More than a pixel outside, there are none.
fn neighbours(position: f64, length: usize) -> Option<[(usize, f64); 2]> {
    let inside = position.clamp(0.0, length as f64 - 1.0);
    let sides = [(inside as usize, 1.0 - inside.fract()), ((inside as usize + 1).min(length - 1), inside.fract())];
    (-1.0..=length as f64).contains(&position).then_some(sides)
}

fn roi_align(case: &Case) -> Array {
    let (x, rois, images) = (case.input("x"), case.input("rois"), case.input("batch_indices"));
    let bins = ["output_height", "output_width"].map(|name| case.int(name).unwrap_or(1) as usize);
    let (scale, ratio) = (case.float("spatial_scale").unwrap_or(1.0) as f32, case.int("sampling_ratio").unwrap_or(0));
    let half_pixel = case.text("coordinate_transformation_mode") != Some("output_half_pixel");
    let takes_max = case.text("mode") == Some("max");
    let shape = [images.len(), x.shape()[1], bins[0], bins[1]];
    Array::from_fn(x.dtype(), &shape, move |i| {
        let at = unravel(i, &shape);
        let region = four(&rois, 4 * at[0]).map(|corner| corner * scale - if half_pixel { 0.5 } else { 0.0 });
        let [rows, columns] = [0, 1].map(|axis| {
            let (start, length) = (region[1 - axis], region[3 - axis] - region[1 - axis]);
            let bin = if half_pixel { length } else { length.max(1.0) } / bins[axis] as f32;
            let count = if ratio > 0 { ratio } else { bin.ceil() as i64 };
            let share = |sample: i64| at[2 + axis] as f64 + (sample as f64 + 0.5) / count as f64;
            let position = |sample| f64::from(start) + share(sample) * f64::from(bin);
            (0..count).map(|sample| neighbours(position(sample), x.shape()[2 + axis])).collect::<Vec<_>>()
        });
        let pixel = |row, column| x.at(ravel(&[images.at(at[0]).int() as usize, at[1], row, column], x.shape()));
        let sample = |row: &Option<[(usize, f64); 2]>, column: &Option<[(usize, f64); 2]>| match row.zip(*column) {
            Some((row, column)) => [(0, 0), (0, 1), (1, 0), (1, 1)]
                .map(|(r, c)| row[r].1 * column[c].1 * pixel(row[r].0, column[c].0).float()),
            None => [0.0; 4],
        };
        let terms = rows.iter().flat_map(|row| columns.iter().flat_map(move |column| sample(row, column)));
        match takes_max {
            true => greatest(terms).unwrap_or(0.0),
            false => terms.sum::<f64>() / (rows.len() * columns.len()).max(1) as f64,
        }
    })
}

fn max_roi_pool(case: &Case) -> Array {
    let (x, rois, bins) = (case.input("x"), case.input("rois"), case.ints("pooled_shape").unwrap());
    let scale = case.float("spatial_scale").unwrap_or(1.0) as f32;
    let shape = [rois.shape()[0], x.shape()[1], bins[0] as usize, bins[1] as usize];
    Array::from_fn(x.dtype(), &shape, move |i| {
        let at = unravel(i, &shape);
        let region = four(&rois, 5 * at[0] + 1).map(|corner| (corner * scale).round());
        let [rows, columns] = [0, 1].map(|axis| {
            let bin = (region[3 - axis] - region[1 - axis] + 1.0).max(1.0) / bins[axis] as f32;
            let edge = |offset: f32| (region[1 - axis] + offset).clamp(0.0, x.shape()[2 + axis] as f32) as usize;
            edge((at[2 + axis] as f32 * bin).floor())..edge(((at[2 + axis] + 1) as f32 * bin).ceil())
        });
        let pixel = |row, column| x.at(ravel(&[rois.at(5 * at[0]).int() as usize, at[1], row, column], x.shape()));
        greatest(rows.flat_map(|row| columns.clone().map(move |column| pixel(row, column).float()))).unwrap_or(0.0)
    })
}

/// Linear interpolation in one plane of `x`, among zeros.
fn interpolate(x: &Array, plane: usize, position: &[f64]) -> f64 {
    let corner = |sides: usize| {
        let (mut index, mut weight) = (plane, 1.0);
        for (axis, (position, &length)) in position.iter().zip(&x.shape()[2..]).enumerate() {
            let pixel = position.floor() + (sides >> axis & 1) as f64;
            if pixel < 0.0 || pixel >= length as f64 {
                return 0.0;
            }
            (index, weight) = (index * length + pixel as usize, weight * (1.0 - (position - pixel).abs()));
        }
        weight * x.at(index).float()
    };
    if position.iter().any(|own| own.is_nan()) { f64::NAN } else { (0..1 << position.len()).map(corner).sum() }
}

fn deform_conv(case: &Case) -> Array {
    let (x, w, offset) = (case.input("x"), case.input("w"), case.input("offset"));
    let (bias, mask, axes) = (case.optional("bias"), case.optional("mask"), x.shape().len() - 2);
    let [groups, offset_groups] = ["group", "offset_group"].map(|name| case.int(name).unwrap_or(1) as usize);
    let [strides, dilations, pads] = [("strides", 1), ("dilations", 1), ("pads", 0)]
        .map(|(name, default)| case.ints(name).unwrap_or(vec![default; axes]));
    let shape = [&[x.shape()[0], w.shape()[0]], &offset.shape()[2..]].concat();
    let [pixels, taps] = [&shape[2..], &w.shape()[2..]].map(|dims| dims.iter().product::<usize>());
    Array::from_fn(x.dtype(), &shape.clone(), move |i| {
        let at = unravel(i, &shape);
        let (image, filter, depth) = (at[0], at[1], w.shape()[1]);
        let mut sum = bias.as_ref().map_or(0.0, |bias| bias.at(filter).float());
        for term in 0..depth * taps {
            let channel = filter / (shape[1] / groups) * depth + term / taps;
            let field = (image * offset_groups + channel / (x.shape()[1] / offset_groups)) * taps + term % taps;
            let tap = unravel(term % taps, &w.shape()[2..]);
            let along = |axis: usize| {
                let fixed = at[2 + axis] as i64 * strides[axis] + tap[axis] as i64 * dilations[axis] - pads[axis];
                fixed as f64 + offset.at((field * axes + axis) * pixels + i % pixels).float()
            };
            let sample = interpolate(&x, image * x.shape()[1] + channel, &(0..axes).map(along).collect::<Vec<_>>());
            let factor = mask.as_ref().map_or(1.0, |mask| mask.at(field * pixels + i % pixels).float());
            sum += w.at(filter * depth * taps + term).float() * factor * sample;
        }
        sum
    })
}
