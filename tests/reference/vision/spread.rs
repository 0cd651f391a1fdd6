//! Col2Im and MaxUnpool, which spread elements over images.

use std::collections::HashMap;

use opkiln::conformance::{Array, Case, Number};

use super::super::support::{Read, ravel, unravel};

fn entry(case: &Case, name: &str, at: usize, default: i64) -> i64 {
    case.ints(name).map_or(default, |list| list[at])
}

pub fn col2im(case: &Case) -> Array {
    let input = case.input("input");
    let lengths = |port| case.host_ints(port).unwrap().iter().map(|&n| n as usize).collect::<Vec<_>>();
    let (image, block) = (lengths("image_shape"), lengths("block_shape"));
    let geometry = |axis: usize| {
        let [stride, dilation] = ["strides", "dilations"].map(|name| entry(case, name, axis, 1));
        let [before, after] = [axis, image.len() + axis].map(|at| entry(case, "pads", at, 0));
        let span = (block[axis] as i64 - 1) * dilation + 1;
        [stride, dilation, before, (image[axis] as i64 + before + after - span) / stride + 1]
    };
    let axes: Vec<_> = (0..image.len()).map(geometry).collect();
    let [taps, pixels] = [&block, &image].map(|dims| dims.iter().product::<usize>());
    let shape = [&[input.shape()[0], input.shape()[1] / taps][..], &image].concat();
    Array::from_fn(input.dtype(), &shape, move |i| {
        let pixel = unravel(i % pixels, &image);
        // The block, if any, that has this pixel as that element.
        let term = |tap: usize| {
            let mut column = 0;
            for ((&at, within), [stride, dilation, before, count]) in pixel.iter().zip(unravel(tap, &block)).zip(&axes)
            {
                let start = at as i64 + before - within as i64 * dilation;
                if start % stride != 0 || !(0..*count).contains(&(start / stride)) {
                    return None;
                }
                column = column * count + start / stride;
            }
            Some(input.at(ravel(&[i / pixels, tap, column as usize], &[0, taps, input.shape()[2]])))
        };
        (0..taps).filter_map(term).fold(Number::Int(0), |sum, term| match term {
            Number::Int(term) => Number::Int(sum.int() + term),
            Number::Float(term) => Number::Float(sum.float() + term),
        })
    })
}

pub fn max_unpool(case: &Case) -> Array {
    let (x, kernel) = (case.input("x"), case.ints("kernel_shape").unwrap());
    let span = |axis: usize| {
        let pads = entry(case, "pads", axis, 0) + entry(case, "pads", kernel.len() + axis, 0);
        ((x.shape()[2 + axis] as i64 - 1) * entry(case, "strides", axis, 1) + kernel[axis] - pads) as usize
    };
    let shape: Vec<_> = match case.host_ints("output_shape") {
        Some(shape) => shape.iter().map(|&n| n as usize).collect(),
        None => x.shape()[..2].iter().copied().chain((0..kernel.len()).map(span)).collect(),
    };
    let sources: HashMap<_, _> = case.input("indices").iter().map(|index| index.int() as usize).zip(0..).collect();
    Array::from_fn(x.dtype(), &shape, move |i| sources.get(&i).map_or(0.into(), |&source| x.at(source)))
}
