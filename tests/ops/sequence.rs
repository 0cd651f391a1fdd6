//! The `sequence` ops.

mod causal_conv;
mod grouped_mat_mul;
mod linear_attention;

use opkiln::DType::{F16, F32};
use opkiln::ErrorKind::{Invalid, Unsupported};

use crate::harness::{FLOATS, Rng, Trial};

#[test]
fn simplified_norms_of_any_axes_and_dtypes() {
    let mut rng = Rng::new(1);
    let shapes: [(&[usize], i64); 7] =
        [(&[3, 64], -1), (&[2, 3, 5], 1), (&[2, 68], 1), (&[2, 259], -1), (&[2, 8196], 1), (&[0, 4], 1), (&[4, 3], 0)];
    for (round, (shape, axis)) in shapes.into_iter().enumerate() {
        let (dtype, scale) = (FLOATS[round % 2], FLOATS[round / 4]);
        let row = &shape[axis.rem_euclid(shape.len() as i64) as usize..];
        let trial = Trial::new("SimplifiedLayerNormalization").input("x", rng.array(dtype, shape)).attr("axis", axis);
        let trial = trial.input("scale", rng.array(scale, row)).tolerance(1e-6, if scale == F16 { 1e-3 } else { 1e-5 });
        trial.check();
        trial.clone().attr("epsilon", 0.5).want("inv_std_var").check();
        trial.attr("stash_type", 10).want("inv_std_var").fails(Unsupported, "needs stash_type 1");
    }
}

fn flex(rng: &mut Rng, query: &[usize], key: &[usize], value: &[usize]) -> Trial {
    let trial = Trial::new("FlexAttention").input("query", rng.array(F32, query)).input("key", rng.array(F32, key));
    trial.input("value", rng.array(F32, value)).tolerance(1e-5, 1e-5)
}

#[test]
fn flex_attention_shares_heads_and_takes_any_scale() {
    let mut rng = Rng::new(2);
    for (queries, keys, scale) in [(0, 3, 1.0), (1, 65, -0.5), (17, 1, 0.0), (5, 9, 2.0)] {
        flex(&mut rng, &[2, 6, queries, 8], &[2, 2, keys, 8], &[2, 2, keys, 4]).attr("scale", scale).check();
    }
    flex(&mut rng, &[1, 2, 4], &[1, 2, 4], &[1, 2, 4]).fails(Invalid, "rank");
    flex(&mut rng, &[1, 3, 2, 4], &[1, 2, 2, 4], &[1, 2, 2, 4]).fails(Invalid, "the 3 query heads");
    flex(&mut rng, &[1; 4], &[1; 4], &[1; 4]).attr("softmax_precision", 6).fails(Invalid, "softmax_precision is 6");
}
