//! Gives buffers to what the ops of a capture made.
//!
//! A life runs from the first dispatch that binds a block to the last. That of a block which someone still holds when
//! the closure returns has no end. Blocks whose lives don't overlap get the same buffer, if they have one size, or if
//! the later one is a little smaller and its life ends.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use crate::Result;
use crate::gpu::trace::{Origin, Trace};
use crate::gpu::{Block, MAX_OVERSIZE};

struct Life {
    /// The last launch that binds the block.
    end: usize,
    /// Which of the shared buffers it has.
    place: Option<usize>,
}

/// Binds one block in the place of all that share a buffer with it, and places those that are left.
pub(super) fn allocate(trace: &mut Trace) -> Result<()> {
    let work = &mut trace.work;
    let mut lives = HashMap::<u64, Life>::default();
    for (i, launch) in work.launches.iter().enumerate() {
        for block in work.bound(launch).map(|bound| &bound.block).filter(|block| block.buffer().is_none()) {
            if let (lease, Origin::Op) = &trace.held[&block.id] {
                lives.insert(block.id, Life { end: if lease.is_sole() { i } else { usize::MAX }, place: None });
            }
        }
    }
    // The last block that fills a buffer stands for all in it, as only that one can outlive the capture.
    let mut places: Vec<Arc<Block>> = Vec::new();
    // By size.
    let mut free = BTreeSet::<(u64, usize)>::new();
    for (i, launch) in work.launches.iter().enumerate() {
        for block in work.bound(launch).map(|bound| &bound.block) {
            let Some(life) = lives.get_mut(&block.id).filter(|life| life.place.is_none()) else { continue };
            let largest = block.size * if life.end == usize::MAX { 1 } else { MAX_OVERSIZE };
            let found = free.extract_if((block.size, 0)..=(largest, usize::MAX), |_| true).next();
            let place = *life.place.insert(found.map_or(places.len(), |(_, place)| place));
            match places.get_mut(place) {
                Some(last) if last.size > block.size => {}
                Some(last) => *last = block.clone(),
                None => places.push(block.clone()),
            }
        }
        for block in work.bound(launch).map(|bound| &bound.block) {
            if let Some(life) = lives.get_mut(&block.id).filter(|life| life.end == i) {
                life.end = usize::MAX;
                free.extend(life.place.map(|place| (places[place].size, place)));
            }
        }
    }
    for bound in work.bounds_mut() {
        if let Some(place) = lives.get(&bound.block.id).and_then(|life| life.place) {
            bound.block = places[place].clone();
        }
    }
    work.launches.iter().try_for_each(|launch| {
        let placed = work.bound(launch).try_for_each(|bound| trace.gpu.place(&bound.block).map(drop));
        placed.map_err(|error| error.in_op(launch.label.op, ""))
    })
}
