//! RotaryEmbedding.

use opkiln::DType::{self, F32, I64};
use opkiln::ErrorKind::{Fault, Invalid};

use super::close;
use crate::harness::{FLOATS, Rng, Trial, around};

fn rotary(rng: &mut Rng, dtype: DType, x: &[usize], caches: &[usize]) -> Trial {
    let [x, cos, sin] = [x, caches, caches].map(|shape| rng.array(dtype, shape));
    close(Trial::new("RotaryEmbedding").input("x", x).input("cos_cache", cos).input("sin_cache", sin), dtype)
}

#[test]
fn any_layout_pairing_and_positions() {
    let mut rng = Rng::new(1);
    for round in 0..120 {
        let [batch, heads, tokens] = [0; 3].map(|_| if round % 20 == 19 { rng.below(2) } else { 1 + rng.below(4) });
        let (heads, unit, units) = (heads.max(1), rng.pick(&[1, 4]), 1 + rng.below(5));
        let (size, half) = (2 * unit * units, unit * (1 + rng.below(units)));
        let x = if rng.flip() { vec![batch, heads, tokens, size] } else { vec![batch, tokens, heads * size] };
        let (placed, dtype) = (rng.pick(&[1, batch]), FLOATS[round % 2]);
        let trial = if rng.flip() {
            rotary(&mut rng, dtype, &x, &[9, half]).input("position_ids", rng.uniform(I64, &[placed, tokens], -9, 8))
        } else {
            rotary(&mut rng, dtype, &x, &[placed, tokens, half])
        };
        let rotated = if 2 * half == size { 0 } else { 2 * half as i64 };
        trial
            .attr("num_heads", heads as i64)
            .attr("rotary_embedding_dim", rotated)
            .attr("interleaved", rng.flip())
            .check();
    }
}

#[test]
fn lengths_around_a_workgroup() {
    let mut rng = Rng::new(2);
    for tokens in around(&[128, 256]) {
        for half in [1, 4] {
            rotary(&mut rng, FLOATS[tokens % 2], &[1, 1, tokens, 2 * half], &[1, tokens, half]).check();
        }
    }
}

#[test]
fn bad_input_is_refused() {
    let mut rng = Rng::new(3);
    let shapes: [(&[usize], &[usize], &str); 6] = [
        (&[3, 8], &[1, 3, 4], "not 2"),
        (&[1, 3, 8], &[1, 3, 4], "num_heads"),
        (&[1, 2, 3, 7], &[1, 3, 3], "7 is odd"),
        (&[1, 2, 3, 8], &[3, 4], "rank 3 without"),
        (&[1, 2, 3, 8], &[1, 3, 8], "hold 8 angles"),
        (&[1, 2, 3, 8], &[1, 2, 4], "[1, 3] tokens"),
    ];
    for (x, caches, text) in shapes {
        rotary(&mut rng, F32, x, caches).fails(Invalid, text);
    }
    rotary(&mut rng, F32, &[1, 3, 8], &[1, 3, 4]).attr("num_heads", 3i64).fails(Invalid, "into 3 heads");
    let good = rotary(&mut rng, F32, &[1, 2, 1, 8], &[5, 4]);
    good.clone().attr("rotary_embedding_dim", 10i64).fails(Invalid, "is 10");
    for position in [5, -6, 1 << 32, -(1i64 << 32), -(1 << 32) + 1] {
        let message = format!("a position id is outside the caches: it is {position}, and the bound is 5");
        good.clone().input("position_ids", rng.uniform(I64, &[1, 1], position, position)).fails(Fault, &message);
    }
}
