//! NonMaxSuppression. Every result must be exact.

use opkiln::DType::{self, F32, I32};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;

use crate::harness::{FLOATS, Rng, Trial, around};

fn suppress(boxes: Array, scores: Array, most: i64, overlap: f64) -> Trial {
    let trial = Trial::new("NonMaxSuppression").input("boxes", boxes).input("scores", scores);
    trial.ints("max_output_boxes_per_class", &[most]).input("iou_threshold", Array::new(F32, &[], [overlap]))
}

/// Boxes with sides of up to 12, flipped or not, scattered over a square.
fn scattered(rng: &mut Rng, dtype: DType, images: usize, count: usize, side: f64) -> Array {
    let (corners, sides) =
        (rng.uniform(F32, &[images, count, 4], 0.0, side), rng.uniform(F32, &[images, count, 4], -12, 12));
    Array::from_fn(dtype, &[images, count, 4], move |i| {
        corners.at(i & !2).float() + sides.at(i).float() * (i & 2) as f64 / 2.0
    })
}

#[test]
fn any_batch_format_and_thresholds() {
    let mut rng = Rng::new(1);
    for round in 0..40 {
        let [images, classes, count] = [3, 4, 60].map(|most| rng.below(most) + usize::from(round % 5 > 0));
        let dtype = FLOATS[round % 2];
        // Whole numbers give equal scores, boxes with no area, and ratios at the very threshold.
        let whole = |array: Array| Array::from_fn(dtype, array.clone().shape(), move |i| array.at(i));
        let boxes = whole(rng.uniform(I32, &[images, count, 4], -1, 5));
        let scores = whole(rng.uniform(I32, &[images, classes, count], -5, 5));
        let (most, overlap) =
            (rng.pick(&[-1, 0, 1, 5, 20, i64::MAX]), rng.pick(&[0.0, 0.2, 0.25, 1.0 / 3.0, 0.5, 1.0]));
        let trial = suppress(boxes, scores, most, overlap).attr("center_point_box", rng.flip());
        let least = Array::new(F32, &[], [rng.between(-3, 3)]);
        if rng.flip() { trial.input("score_threshold", least) } else { trial }.check();
    }
}

#[test]
fn around_tiles_and_rounds() {
    let mut rng = Rng::new(2);
    for (round, count) in around(&[32, 256, 1024, 2048]).chain([3500]).enumerate() {
        let (side, most) = [(20.0, i64::MAX), (200.0, i64::MAX), (60.0, 300), (900.0, 257)][round % 4];
        let boxes = scattered(&mut rng, F32, 1, count, side);
        suppress(boxes, rng.array(F32, &[1, 2, count]), most, rng.pick(&[0.1, 0.45])).check();
    }
}

#[test]
fn more_lines_than_a_workgroup() {
    let mut rng = Rng::new(3);
    suppress(scattered(&mut rng, F32, 3, 9, 8.0), rng.array(F32, &[3, 87, 9]), 6, 0.1).check();
}

#[test]
fn a_chain_in_which_each_box_decides_the_next() {
    let boxes = Array::from_fn(F32, &[1, 1100, 4], |i| [0, i / 4, 1, i / 4 + 2][i % 4] as f64);
    let trial = suppress(boxes, Array::from_fn(F32, &[1, 1, 1100], |i| -(i as f64)), 1100, 0.3);
    for outputs in trial.outputs() {
        let selected = outputs[0].iter().skip(2).step_by(3).map(|index| index.int());
        assert!(selected.take(outputs[1].at(0).int() as usize).eq((0..1100).step_by(2)));
    }
}

#[test]
fn scores_and_boxes_that_are_not_finite() {
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    for dtype in FLOATS {
        let corners = [1.0, nan, 1.0, infinity, 1.0, 1.0];
        let boxes = Array::from_fn(dtype, &[1, 6, 4], move |i| if i % 4 < 2 { 0.0 } else { corners[i / 4] });
        let scores = [[nan, 1.0, -0.0, infinity, 0.0, -infinity], [-infinity, nan, nan, -infinity, -nan, nan]];
        suppress(boxes, Array::new(dtype, &[1, 2, 6], scores.concat()), 6, 0.5).check();
    }
}

#[test]
fn bad_arguments_are_named() {
    let call = |boxes: &[usize], scores: &[usize], overlap| {
        suppress(Array::random(F32, boxes, 1), Array::random(F32, scores, 2), 1, overlap)
    };
    call(&[1, 2, 5], &[1, 1, 2], 0.5).fails(Invalid, "must be (batch, boxes, 4)");
    call(&[1, 2, 4], &[1, 2], 0.5).fails(Invalid, "must be (batch, classes, boxes)");
    call(&[1, 2, 4], &[2, 1, 2], 0.5).fails(Invalid, "scores has a batch of 2, and boxes of 1");
    call(&[1, 2, 4], &[1, 1, 3], 0.5).fails(Invalid, "scores for 3 boxes, and 2 boxes");
    call(&[1, 2, 4], &[1, 1, 2], 1.5).fails(Invalid, "iou_threshold 1.5 is outside 0 to 1");
    let nan = Array::new(F32, &[], [f64::NAN]);
    call(&[1, 2, 4], &[1, 1, 2], 0.5).input("score_threshold", nan).fails(Invalid, "score_threshold is NaN");
}
