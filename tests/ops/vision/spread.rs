//! Col2Im and MaxUnpool.

use opkiln::DType::{F16, F32, I32, I64, U32, U64};
use opkiln::ErrorKind::{Fault, Invalid, Unsupported};
use opkiln::conformance::Array;

use super::{close, list};
use crate::harness::{FLOATS, Rng, Trial, around};

fn col2im(input: Array, image: &[i64], block: &[i64]) -> Trial {
    let dtype = input.dtype();
    close(Trial::new("Col2Im").input("input", input).ints("image_shape", image).ints("block_shape", block), dtype)
}

#[test]
fn col2im_of_any_geometry() {
    let mut rng = Rng::new(1);
    for round in 0..90 {
        let (dtype, axes) = ([F32, F16, I32, U32, I64, U64][round % 6], 1 + rng.below(3));
        let longest = [6, 4, 2][axes - 1];
        let [block, strides, dilations] = [(); 3].map(|()| list(&mut rng, axes, 1, longest));
        let pads = list(&mut rng, 2 * axes, 0, 3);
        let least = |i: usize| (block[i] - 1) * dilations[i] + 1 - pads[i] - pads[axes + i];
        let image: Vec<_> = (0..axes).map(|i| least(i).max(0) + rng.between(0, longest * longest)).collect();
        let blocks: i64 = (0..axes).map(|i| (image[i] - least(i)) / strides[i] + 1).product();
        let rows = (1 + rng.below(3)) * block.iter().product::<i64>() as usize;
        let shape = [rng.pick(&[0, 1, 1, 1, 2]), rows, blocks as usize];
        let trial = col2im(rng.array(dtype, &shape), &image, &block);
        trial.attr("strides", strides).attr("dilations", dilations).attr("pads", pads).check();
    }
}

#[test]
fn col2im_in_runs_of_planes() {
    col2im(Rng::new(2).array(F32, &[3, 37 * 2, 16 * 16]), &[16, 17], &[1, 2]).check_on_two_cores();
}

fn unpool(x: Array, indices: Array, kernel: &[i64]) -> Trial {
    Trial::new("MaxUnpool").input("x", x).input("indices", indices).attr("kernel_shape", kernel.to_vec())
}

#[test]
fn max_unpool_of_any_geometry_with_repeated_indices() {
    let mut rng = Rng::new(3);
    for round in 0..36 {
        let axes = 1 + round % 3;
        let mut shape = rng.shape(axes + 2, 4);
        shape[0] -= usize::from(round % 4 == 0);
        let (kernel, strides) = (list(&mut rng, axes, 3, 4), list(&mut rng, axes, 1, 3));
        let count = shape.iter().product::<usize>() as i64;
        let indices = rng.uniform(I64, &shape, 0, (count - 1).max(0));
        let trial = unpool(rng.array(FLOATS[round % 2], &shape), indices, &kernel).attr("strides", strides);
        let larger: Vec<_> = shape.iter().map(|&n| n as i64 + rng.between(0, 2)).collect();
        let trial = trial.attr("pads", list(&mut rng, 2 * axes, 0, 1));
        if rng.flip() { trial.ints("output_shape", &larger) } else { trial }.check();
    }
}

#[test]
fn max_unpool_around_workgroups() {
    let mut rng = Rng::new(4);
    for size in around(&[2, 256, 1024, 2048]) {
        let shape = [1, 1, size];
        unpool(rng.array(F16, &shape), rng.uniform(I64, &shape, 0, size as i64 - 1), &[1]).check();
    }
}

#[test]
fn bad_arguments_are_named() {
    let input = |shape: &[usize]| Array::random(F32, shape, 1);
    col2im(input(&[4, 3]), &[4], &[2]).fails(Invalid, "needs rank 3");
    col2im(input(&[1, 4, 2]), &[4], &[2]).fails(Invalid, "the input has 2 blocks, and the image has room for [3]");
    col2im(input(&[1, 3, 3]), &[4], &[2]).fails(Invalid, "3 rows don't divide into blocks of 2");
    col2im(input(&[1, 1, 1]), &[1; 4], &[1; 4]).fails(Unsupported, "at most 3");

    let call = |index: i64, kernel: &[i64]| unpool(input(&[1, 1, 1]), Array::new(I64, &[1, 1, 1], [index]), kernel);
    for index in [2, -1, 1 << 32] {
        call(index, &[2]).fails(Fault, "an index is out of range");
    }
    call(0, &[2, 2]).fails(Invalid, "the kernel has 2 axes");
    call(0, &[0]).fails(Invalid, "must be positive");
    call(0, &[2]).ints("output_shape", &[2]).fails(Invalid, "output_shape has 1 entries");
    unpool(input(&[1, 1, 2]), Array::new(I64, &[1, 1, 1], [0]), &[2]).fails(Invalid, "indices");
}
