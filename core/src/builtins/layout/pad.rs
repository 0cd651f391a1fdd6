//! Pad's geometry. Modes are numbered: 0 constant, 1 reflect, 2 edge, 3 wrap.

use super::shapes::places;
use super::walk::widest_unit;
use crate::eval::{Eval, Ints, MAX_LIST, add, ceil_div, mul};
use crate::fault;

const CONSTANT: i64 = 0;
const REFLECT: i64 = 1;
const WRAP: i64 = 3;

/// What happens to each axis: `skipped` elements go, `kept` stay, and `before` are added in front of those.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PadAmounts {
    pub shape: Ints,
    pub skipped: Ints,
    pub kept: Ints,
    pub before: Ints,
}

/// Checks Pad's arguments, and spreads them over all axes.
pub fn layout_pad(shape: &[i64], pads: &[i64], axes: &[i64], mode: i64) -> Eval<PadAmounts> {
    if pads.len() != 2 * axes.len() {
        return Err(fault!(
            "pads has {} entries, but needs two for each of {} axes",
            pads.len() as i64,
            axes.len() as i64
        ));
    }
    let mut amounts = PadAmounts::default();
    for (axis, (&length, place)) in (0..).zip(shape.iter().zip(places(axes, shape.len())?)) {
        let (before, after) = place.map_or((0, 0), |i| (pads[i], pads[axes.len() + i]));
        let padded = add(add(length, before)?, after)?;
        let kept = add(add(length, before.min(0))?, after.min(0))?.max(0);
        let most = before.max(after);
        if padded < 0 {
            return Err(fault!("the pads leave axis {} with length {}", axis, padded));
        } else if mode != CONSTANT && most > 0 && kept == 0 {
            return Err(fault!("axis {} has no elements left to pad with", axis));
        } else if mode == REFLECT && most > 0 && most >= kept {
            return Err(fault!("can't reflect {} elements on axis {}, which has {}", most, axis, kept));
        }
        amounts.shape.push(padded)?;
        amounts.skipped.push(if kept == 0 { 0 } else { -before.min(0) })?;
        amounts.kept.push(kept)?;
        amounts.before.push(before.clamp(0, padded))?;
    }
    Ok(amounts)
}

/// Pad's axes, merged and innermost first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PadWalk {
    /// The bytes in a unit, which everything else counts.
    pub unit: i64,
    /// The first unit that is kept.
    pub offset: i64,
    pub dims: Ints,
    pub before: Ints,
    pub kept: Ints,
    pub strides: Ints,
}

#[derive(Clone, Copy)]
struct Axis {
    length: i64,
    padded: i64,
    before: i64,
    kept: i64,
    stride: i64,
}

impl Axis {
    /// Whether only an edge or a mirror would tell its elements from wider ones.
    fn can_regroup(self, mode: i64) -> bool {
        mode == CONSTANT || mode == WRAP || self.padded == self.kept
    }

    fn times(self, n: i64) -> Eval<Self> {
        let [length, padded, before, kept] = [self.length, self.padded, self.before, self.kept].map(|x| mul(x, n));
        Ok(Self { length: length?, padded: padded?, before: before?, kept: kept?, stride: self.stride })
    }
}

/// Merges each axis with an untouched one inside it, where the mode allows.
pub fn layout_pad_walk(shape: &[i64], amounts: &PadAmounts, mode: i64, width: i64) -> Eval<PadWalk> {
    let mut axes = [Axis { length: 1, padded: 1, before: 0, kept: 1, stride: 1 }; MAX_LIST + 1];
    let (mut last, mut stride, mut offset) = (0, 1, 0);
    for (i, &length) in shape.iter().enumerate().take(amounts.shape.len()).rev() {
        let axis = Axis { length, padded: amounts.shape[i], before: amounts.before[i], kept: amounts.kept[i], stride };
        let inside = axes[last];
        let untouched = inside.padded == inside.length && inside.kept == inside.length;
        if untouched && (inside.length == 1 || axis.can_regroup(mode)) {
            axes[last] = Axis { stride: inside.stride, ..axis.times(inside.length)? };
        } else {
            last += 1;
            axes[last] = axis;
        }
        offset = add(offset, mul(amounts.skipped[i], stride)?)?;
        stride = mul(stride, length)?;
    }
    let row = axes[0];
    let unit = match row.can_regroup(mode) {
        true => widest_unit(width, [row.length, row.padded, row.before, row.kept, offset]),
        false => width,
    };
    let lanes = ceil_div(unit, width)?.max(1);
    let outer = || axes[1..=last].iter();
    let list = |field: fn(&Axis) -> i64| Ints::collect([field(&row) / lanes].into_iter().chain(outer().map(field)));
    Ok(PadWalk {
        unit,
        offset: offset / lanes,
        dims: list(|axis| axis.padded)?,
        before: list(|axis| axis.before)?,
        kept: list(|axis| axis.kept)?,
        strides: Ints::collect([1].into_iter().chain(outer().map(|axis| axis.stride / lanes)))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(pads: &[i64], mode: i64) -> PadWalk {
        layout_pad_walk(&[2, 5, 8], &layout_pad(&[2, 5, 8], pads, &[1], mode).unwrap(), mode, 4).unwrap()
    }

    #[test]
    fn a_mirror_keeps_its_axis_apart() {
        let constant = walk(&[1, -2], CONSTANT);
        assert_eq!((constant.unit, &*constant.dims, &*constant.kept), (16, &[8, 2][..], &[6, 2][..]));
        let mirror = walk(&[-1, 2], REFLECT);
        assert_eq!((mirror.offset, &*mirror.dims, &*mirror.strides), (2, &[2, 6, 2][..], &[1, 2, 10][..]));
    }

    #[test]
    fn cropping_everything_leaves_only_a_constant() {
        assert_eq!(*layout_pad(&[3], &[-4, 2], &[0], CONSTANT).unwrap().shape, [1]);
        assert!(layout_pad(&[3], &[-4, 2], &[0], WRAP).is_err());
        assert!(layout_pad(&[3], &[i64::MIN, i64::MAX], &[0], CONSTANT).is_ok());
    }
}
