//! AffineGrid.

use opkiln::DType::F32;
use opkiln::ErrorKind::Invalid;

use super::{close, list};
use crate::harness::{FLOATS, Rng, Trial, around};

#[test]
fn planes_and_volumes_of_any_size() {
    let mut rng = Rng::new(1);
    for (round, width) in around(&[1, 4, 16, 64, 256]).chain(1..10).enumerate() {
        let (dtype, axes, images) = (rng.pick(&FLOATS), 2 + round % 2, rng.pick(&[0, 1, 1, 2, 3]));
        let size = [vec![images as i64], list(&mut rng, axes, 1, 4), vec![width as i64]].concat();
        let trial = Trial::new("AffineGrid").input("theta", rng.array(dtype, &[images, axes, axes + 1]));
        close(trial.ints("size", &size).attr("align_corners", rng.flip()), dtype).check();
    }
}

#[test]
fn bad_arguments_are_named() {
    let call =
        |size: &[i64]| Trial::new("AffineGrid").input("theta", Rng::new(2).array(F32, &[2, 2, 3])).ints("size", size);
    call(&[2, 1, 4]).fails(Invalid, "size has 3 entries");
    call(&[1, 1, 4, 4]).fails(Invalid, "needs [1, 2, 3]");
    call(&[2, 1, 4, 4, 4]).fails(Invalid, "needs [2, 3, 4]");
    call(&[2, 1, -4, 4]).fails(Invalid, "-4");
}
