//! The activations of the recurrent layers.

use crate::eval::{Eval, Floats};
use crate::fault;

/// The positions of the activations that take numbers, among the `values` in `recurrent/layer.json`.
const AFFINE: i64 = 3;
const LEAKY_RELU: i64 = 4;
const THRESHOLDED_RELU: i64 = 5;
const SCALED_TANH: i64 = 6;
const HARD_SIGMOID: i64 = 7;
const ELU: i64 = 8;
const LAST: i64 = 10;

/// A layer's activations, those of the first direction first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RecurrentActivations {
    /// Four bits for each, from the lowest up.
    pub kinds: i64,
    pub alphas: Floats,
    pub betas: Floats,
}

/// Hands `alphas` and `betas` out, in order, to the `chosen` activations that take one.
///
/// With none chosen, each of the two directions has the `usual` ones.
pub fn recurrent_activations(
    chosen: &[i64],
    usual: &[i64],
    alphas: &[f64],
    betas: &[f64],
) -> Eval<RecurrentActivations> {
    let lists = if chosen.is_empty() { [usual, usual] } else { [chosen, &[]] };
    let (mut alphas, mut betas) = (alphas.iter().copied(), betas.iter().copied());
    let mut all = RecurrentActivations::default();
    for (&kind, place) in lists.into_iter().flatten().zip(0..) {
        if !(0..=LAST).contains(&kind) || place == 6 {
            return Err(fault!("activation {} can't be of kind {}", place, kind));
        }
        let (alpha, beta) = match kind {
            AFFINE => (alphas.next().unwrap_or(1.0), betas.next().unwrap_or(0.0)),
            LEAKY_RELU => (alphas.next().unwrap_or(0.01), 0.0),
            THRESHOLDED_RELU | ELU => (alphas.next().unwrap_or(1.0), 0.0),
            HARD_SIGMOID => (alphas.next().unwrap_or(0.2), betas.next().unwrap_or(0.5)),
            SCALED_TANH => alphas.next().zip(betas.next()).ok_or(fault!(
                "activation {} is ScaledTanh, which needs an activation_alpha and an activation_beta",
                place
            ))?,
            _ => (0.0, 0.0),
        };
        all.kinds |= kind << (4 * place);
        all.alphas.push(alpha)?;
        all.betas.push(beta)?;
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_to_the_activations_that_take_them() {
        let all = recurrent_activations(&[0, ELU, AFFINE, HARD_SIGMOID], &[], &[2.0, 3.0], &[4.0]).unwrap();
        assert_eq!((all.kinds, &*all.alphas), (0x7380, &[0.0, 2.0, 3.0, 0.2][..]));
        assert_eq!(*all.betas, [0.0, 0.0, 4.0, 0.5]);
        assert_eq!(recurrent_activations(&[], &[0, 1, 1], &[], &[]).unwrap().kinds, 0x110110);
    }

    #[test]
    fn bad_lists_fail() {
        for chosen in [&[SCALED_TANH][..], &[11], &[-1], &[0; 7]] {
            assert!(recurrent_activations(chosen, &[], &[1.0], &[]).is_err());
        }
    }
}
