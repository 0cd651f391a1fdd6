//! Which of the caller's outputs share a buffer with another argument. One sort finds them, however many there are.

use smallvec::{SmallVec, smallvec};

use super::{OpInfo, Tensors};
use crate::Result;
use crate::error::error;

pub(super) type Find = fn(&OpInfo, Tensors<'_>, Tensors<'_>) -> Result<SmallVec<[bool; 16]>>;

/// For each target in order, whether it must be written through scratch: wgpu refuses a buffer that one dispatch
/// both reads and writes, even at ranges that lie apart. Targets that overlap are an error.
pub(super) fn indirect(info: &OpInfo, inputs: Tensors<'_>, targets: Tensors<'_>) -> Result<SmallVec<[bool; 16]>> {
    // The buffer, the start and the end of each argument, and its number if it is a target.
    let mut ranges = SmallVec::<[([u64; 3], Option<usize>); 16]>::new();
    ranges.extend(targets.iter().copied().flatten().enumerate().map(|(i, target)| (target.range(), Some(i))));
    let mut indirect = smallvec![false; ranges.len()];
    ranges.extend(inputs.iter().copied().flatten().map(|input| (input.range(), None)));
    ranges.sort_unstable();
    for sharers in ranges.chunk_by(|a, b| a.0[0] == b.0[0]) {
        let (first, mut covered) = (sharers.iter().map(|(_, target)| *target).min().flatten(), 0);
        for &([_, start, end], target) in sharers {
            let Some(target) = target else { continue };
            if start < covered.min(end) {
                let mut ports = info.outputs.iter().zip(targets).flat_map(|(port, own)| own.iter().map(move |_| port));
                let name = ports.nth(target).map_or("", |port| port.name);
                return Err(error!(Invalid, "the output {name} overlaps another output"));
            }
            covered = covered.max(end);
            indirect[target] = Some(target) != first;
        }
    }
    Ok(indirect)
}
