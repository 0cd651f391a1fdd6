//! Binding another tensor or texture in the place of one that a plan was captured with.
//!
//! Only the dispatches that bind it get new bind groups. A swap that fails leaves the plan as it was.

use foldhash::{HashMap, HashSet};

use super::Plan;
use super::recording::Recording;
use crate::error::error;
use crate::gpu::Lease;
use crate::gpu::work::Bound;
use crate::texture::Texture;
use crate::{Result, Storable, Tensor};

/// A tensor or a plane from before the capture.
pub(super) struct Slot {
    /// While this is held, no other tensor can have the block's id.
    _captured: Lease,
    /// Its place in the recording's `bounds` and `held`.
    place: usize,
    /// Each launch that binds it, with the binding's place among the work's.
    uses: Vec<(usize, usize)>,
}

/// The id of a captured block, and the block and the offset that are to stand for it.
type Swap<'a> = (u64, &'a Lease, u64);

impl<T> Plan<T> {
    /// Has later runs use `other` wherever the capture used `captured` or a view of it, with no copy.
    ///
    /// `captured` was made before the capture, and goes on naming that place: swap it for itself to go back. `other` has
    /// its shape. If the plan writes either, `other` can't be something that it also uses elsewhere.
    /// [`output`](Self::output) stays what the closure returned.
    pub fn swap_tensor<E: Storable>(&mut self, captured: &Tensor<E>, other: &Tensor<E>) -> Result<()> {
        if captured.shape() != other.shape() {
            return Err(error!(Invalid, "{other:?} can't take the place of {captured:?}, as their shapes differ"));
        }
        let (id, other) = (captured.raw().lease().block.id, other.raw());
        if other.len() == 0 { Ok(()) } else { self.recording.swap(&[(id, other.lease(), other.bound().offset)]) }
    }

    /// As [`swap_tensor`](Self::swap_tensor), for a texture of the same size and format, such as a swap chain's next.
    pub fn swap_texture(&mut self, captured: &Texture, other: &Texture) -> Result<()> {
        if (captured.size, captured.format) != (other.size, other.format) {
            return Err(error!(Invalid, "{other:?} can't take the place of {captured:?}: they must be alike"));
        }
        let swaps = [0, 1].map(|plane| (captured.planes[plane].block.id, &other.planes[plane], 0));
        let recording = &mut self.recording;
        for (_, binding) in recording.slot(swaps[0].0)?.uses.clone() {
            other.check_usage(recording.work.bounds()[binding].is_output)?;
        }
        recording.swap(&swaps)
    }
}

impl Recording {
    fn slot(&mut self, id: u64) -> Result<&Slot> {
        // The first swap finds the work as it was captured.
        let slots = self.slots.get_or_insert_with(|| {
            let slot = |&place: &usize| {
                (self.bounds[place].block.id, Slot { _captured: self.held[place].clone(), place, uses: Vec::new() })
            };
            let mut slots: HashMap<_, _> = self.outside.iter().map(slot).collect();
            for (launch, bindings) in self.work.launches.iter().map(|launch| launch.bound.clone()).enumerate() {
                for binding in bindings {
                    if let Some(slot) = slots.get_mut(&self.work.bounds()[binding].block.id) {
                        slot.uses.push((launch, binding));
                    }
                }
            }
            slots
        });
        slots.get(&id).ok_or_else(|| {
            error!(Invalid, "a swap must name a tensor or a texture that the capture used, and that was made before it")
        })
    }

    fn swap(&mut self, swaps: &[Swap<'_>]) -> Result<()> {
        let (mut places, mut uses, mut before) = (Vec::new(), Vec::new(), Vec::new());
        for &(id, lease, offset) in swaps {
            if lease.gpu != self.gpu {
                return Err(error!(Invalid, "a plan on {:?} can't use another device, {:?}", self.gpu, lease.gpu));
            }
            let slot = self.slot(id)?;
            places.push(slot.place);
            uses.extend(slot.uses.iter().map(|&(launch, binding)| (launch, binding, lease, offset)));
        }
        for &(_, binding, lease, offset) in &uses {
            let bound = &mut self.work.bounds_mut()[binding];
            before.push((binding, std::mem::replace(bound, Bound { block: lease.block.clone(), offset, ..*bound })));
        }
        let mut own: Vec<_> = uses.iter().map(|&(launch, binding, ..)| (launch, binding)).collect();
        own.sort_unstable();
        if let Err(error) = self.check_apart(&own).and_then(|()| self.bind_again(&own)) {
            before.into_iter().rev().for_each(|(binding, bound)| self.work.bounds_mut()[binding] = bound);
            return Err(error);
        }
        for (place, &(_, lease, offset)) in places.into_iter().zip(swaps) {
            (self.bounds[place].block, self.bounds[place].offset) = (lease.block.clone(), offset);
            self.held[place] = lease.clone();
        }
        Ok(())
    }

    /// Ops chose their kernels for tensors that were apart, and wgpu refuses a dispatch that reads what it writes.
    fn check_apart(&self, own: &[(usize, usize)]) -> Result<()> {
        let (bounds, swapped): (_, HashSet<_>) =
            (self.work.bounds(), own.iter().map(|(_, binding)| *binding).collect());
        let mut ranges = HashSet::default();
        for &(launch, binding) in own {
            let bound = &bounds[binding];
            let clashes = |i: &usize| {
                let other = &bounds[*i];
                other.block.identity() == bound.block.identity()
                    && (bound.is_output || other.is_output)
                    && !swapped.contains(i)
            };
            let overlaps = |i: &usize| {
                bounds[*i].offset < bound.offset + bound.size && bound.offset < bounds[*i].offset + bounds[*i].size
            };
            let is_new = ranges.insert((bound.block.identity(), bound.offset, bound.size, bound.is_output));
            let near = self.work.launches[launch].bound.clone();
            if near.chain((0..if is_new { bounds.len() } else { 0 }).filter(overlaps)).any(|i| clashes(&i)) {
                return Err(error!(Invalid, "after this swap the plan would write memory that it also uses elsewhere"));
            }
        }
        Ok(())
    }

    fn bind_again(&mut self, own: &[(usize, usize)]) -> Result<()> {
        let group = |number: usize| {
            let (launch, pipeline) = (&self.work.launches[number], &self.list.commands[number].pipeline);
            Ok((number, self.work.create_bind_group(launch, &self.gpu, pipeline, &self.uniforms)?))
        };
        let groups = own.chunk_by(|a, b| a.0 == b.0).map(|same| group(same[0].0)).collect::<Result<Vec<_>>>()?;
        groups.into_iter().for_each(|(number, group)| self.list.commands[number].bind_group = group);
        Ok(())
    }
}
