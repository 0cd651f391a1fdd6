//! How a matrix product is spread over workgroups, and Gemm's scales for integers.

use super::profile::Profile;
use crate::eval::{Eval, ceil_div, mul, pow2_ceil};
use crate::fault;

/// A product, cut into tiles of outputs and into splits of the shared axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinalgTiling {
    /// The tiles along a row and along a column of one output matrix.
    pub across: i64,
    pub down: i64,
    pub splits: i64,
    /// The length of a split: a whole number of stages.
    pub depth: i64,
    pub workgroups: i64,
    /// A rough time in clock cycles, to compare tilings by.
    pub cost: f64,
}

/// Cuts the product `[batch, m, n, k]` into tiles `[m, n, k, speed]`, with the number of splits that costs least.
///
/// `speed` is the multiply-adds in a cycle that one of the GPU's `cores` reaches with this tile.
pub fn linalg_tiling(product: &[i64], tile: &[i64], cores: i64, profile: &Profile) -> Eval<LinalgTiling> {
    let Profile { stage_latency, store, extra_pass, .. } = *profile;
    let (&[batch, m, n, k], &[tile_m, tile_n, tile_k, speed]) = (product, tile) else {
        return Err(fault!("a product and a tile have four numbers each"));
    };
    let (across, down) = (ceil_div(n, tile_n)?, ceil_div(m, tile_m)?);
    let tiles = mul(batch, mul(across, down)?)?;
    let all_stages = ceil_div(k, tile_k)?.max(1);
    let area = tile_m as f64 * tile_n as f64;
    let stage = area * tile_k as f64 / speed as f64;
    let outputs_per_core = batch as f64 * m as f64 * n as f64 / cores as f64;

    let with_splits = |wanted: i64| -> Eval<_> {
        let stages = ceil_div(all_stages, wanted)?;
        let splits = ceil_div(all_stages, stages)?;
        let workgroups = mul(tiles, splits)?;
        let turns = ceil_div(workgroups, cores)? as f64;
        let mut cost = stages as f64 * (turns * stage).max(stage + stage_latency) + turns * area * store;
        if splits > 1 {
            cost += extra_pass + splits as f64 * (outputs_per_core * 3.0 * store + stage_latency / 8.0);
        }
        Ok(LinalgTiling { across, down, splits, depth: mul(stages, tile_k)?, workgroups, cost })
    };
    // The best numbers of splits give every core the same number of workgroups.
    let (mut best, mut tried) = (with_splits(1)?, 1);
    for turns in 1..5 {
        let wanted = (mul(turns, cores)? / tiles.max(1)).min(all_stages);
        if wanted > tried {
            let other = with_splits(wanted)?;
            (best, tried) = (if other.cost < best.cost { other } else { best }, wanted);
        }
    }
    Ok(best)
}

/// Sums that are shared out among invocations ("lanes"), and among workgroups ("splits") if they are few and long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinalgLanes {
    pub lanes: i64,
    pub splits: i64,
    /// The steps in a split.
    pub depth: i64,
    pub workgroups: i64,
}

/// Shares out `units` sums of `steps` steps each, for a kernel `[threads, unroll, rounds, fill]`.
///
/// A lane takes `unroll` steps in a round. While fewer than `fill` invocations have work, each gets a single
/// round, and after that `rounds` of them. At least `neighbours` units stay together in a workgroup.
pub fn linalg_lanes(units: i64, steps: i64, neighbours: i64, kernel: &[i64]) -> Eval<LinalgLanes> {
    let &[threads, unroll, rounds, fill] = kernel else {
        return Err(fault!("a kernel has four numbers"));
    };
    let all_rounds = ceil_div(steps, unroll)?.max(1);
    let busy = ceil_div(all_rounds, rounds)?.max(8).max(ceil_div(fill, units.max(1))?);
    let lanes = pow2_ceil(all_rounds.min(busy))?.min(ceil_div(threads, pow2_ceil(neighbours)?)?);
    let lane_rounds = ceil_div(all_rounds, lanes)?;
    // A split costs a second pass, which reads eight shares in the time of a round.
    let useful = if lane_rounds > 8 { (lane_rounds / 2).min(mul(lane_rounds, 8)?.isqrt()) } else { 1 };
    let wanted = useful.min(fill / mul(units, lanes)?.max(1)).max(1);
    let depth = mul(ceil_div(lane_rounds, wanted)?, mul(lanes, unroll)?)?;
    let splits = ceil_div(steps, depth)?.max(1);
    Ok(LinalgLanes { lanes, splits, depth, workgroups: mul(ceil_div(mul(units, lanes)?, threads)?, splits)? })
}

/// Gemm's scales as exact fractions: `alpha / 2^shift` and `beta / 2^shift`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LinalgScales {
    /// False if 62 bits don't hold both.
    pub exact: bool,
    pub alpha: i64,
    pub beta: i64,
    pub shift: i64,
}

/// Finds the least shift that makes both scales whole, at the `f32` precision of an ONNX attribute.
pub fn linalg_scales(alpha: f64, beta: f64) -> LinalgScales {
    let whole = |scale: f64, shift: i32| {
        let shifted = f64::from(scale as f32) * 2f64.powi(shift);
        (shifted.fract() == 0.0 && shifted.abs() < 2f64.powi(62)).then_some(shifted as i64)
    };
    let with_shift = |shift| {
        Some(LinalgScales { exact: true, alpha: whole(alpha, shift)?, beta: whole(beta, shift)?, shift: shift.into() })
    };
    (0..64).find_map(with_shift).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TILE: &[i64] = &[64, 64, 16, 64];
    const KERNEL: &[i64] = &[256, 4, 4, 131072];

    #[test]
    fn only_few_long_tiles_are_split() {
        let tiling = |product: [i64; 4]| linalg_tiling(&product, TILE, 128, &Profile::default()).unwrap();
        assert_eq!(tiling([1, 4096, 4096, 4096]).splits, 1);
        assert_eq!(tiling([1, 64, 64, 32]).splits, 1);
        assert_eq!((tiling([3, 65, 129, 0]).workgroups, tiling([0, 5, 5, 5]).workgroups), (18, 0));
        for k in [1000, 1537, 100_003] {
            let LinalgTiling { splits, depth, .. } = tiling([1, 100, 200, k]);
            assert!(splits > 1 && depth % 16 == 0 && (splits - 1) * depth < k && k <= splits * depth);
        }
        assert!(linalg_tiling(&[i64::MAX, 999, 999, 1], TILE, 128, &Profile::default()).is_err());
    }

    #[test]
    fn lanes_cover_every_step() {
        for (units, steps, neighbours) in [(1, 0, 1), (1, 1 << 24, 1), (192, 144, 1), (49152, 144, 1), (96, 5000, 16)] {
            let LinalgLanes { lanes, splits, depth, workgroups } =
                linalg_lanes(units, steps, neighbours, KERNEL).unwrap();
            assert!(lanes.count_ones() == 1 && lanes * neighbours <= 256 && workgroups * 256 >= units * lanes * splits);
            assert!((splits - 1) * depth < steps.max(1) && steps <= splits * depth);
        }
        assert!(linalg_lanes(1, 1 << 24, 1, KERNEL).unwrap().splits > 100);
    }

    #[test]
    fn scales_share_a_shift() {
        assert_eq!(linalg_scales(-0.75, 3.0), LinalgScales { exact: true, alpha: -3, beta: 12, shift: 2 });
        assert!(linalg_scales(0.1, 1e6).exact);
        assert!(!linalg_scales(1e-20, 1.0).exact && !linalg_scales(f64::NAN, 1.0).exact);
    }
}
