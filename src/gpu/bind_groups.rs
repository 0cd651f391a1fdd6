//! The cache of plain calls' bind groups.
//!
//! A bind group keeps its buffers alive, so it goes when one of them is freed. A full cache drops one entry, picked by
//! a hash: unlike the oldest, that leaves most of a loop in place that is a little too long for the cache.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;

use super::work::{Launch, Work};
use super::{Block, Gpu, lock};
use crate::Result;
use crate::backend::Handle;

const CAPACITY: usize = 8192;

/// The kernel's slot, and then the block, offset and size of each binding.
type Key = Arc<[u64]>;

#[derive(Default)]
pub(super) struct BindGroups {
    groups: HashMap<Key, Handle>,
    slots: Vec<Option<Key>>,
    free: Vec<u16>,
}

impl BindGroups {
    fn refers_to(&self, slot: u16, block: &Block) -> bool {
        let key = self.slots.get(usize::from(slot)).and_then(Option::as_ref);
        key.is_some_and(|key| key[1..].iter().step_by(3).any(|id| *id == block.id))
    }

    fn remove(&mut self, slot: u16) {
        if let Some(key) = self.slots[usize::from(slot)].take() {
            self.groups.remove(&key);
            self.free.push(slot);
        }
    }

    pub fn forget(&mut self, block: &Block) {
        for slot in std::mem::take(&mut *lock(&block.bind_groups)) {
            if self.refers_to(slot, block) {
                self.remove(slot);
            }
        }
    }

    fn insert<'a>(&mut self, key: &[u64], blocks: impl Iterator<Item = &'a Block>, group: Handle) {
        if self.groups.contains_key(key) {
            return;
        }
        if self.groups.len() == CAPACITY {
            self.remove((self.groups.hasher().hash_one(key) % CAPACITY as u64) as u16);
        }
        let (key, slot) = (Key::from(key), self.free.pop().unwrap_or(self.slots.len() as u16));
        self.slots.resize(self.slots.len().max(usize::from(slot) + 1), None);
        for block in blocks {
            let slots = &mut *lock(&block.bind_groups);
            // A block that outlives its bind groups drops their slots before its list grows.
            if slots.len() == slots.capacity() && slots.len() >= 16 {
                let mut seen = [false; CAPACITY];
                slots.retain(|own| {
                    self.refers_to(*own, block) && !std::mem::replace(&mut seen[usize::from(*own)], true)
                });
                slots.reserve(slots.len());
            }
            slots.push(slot);
        }
        self.slots[usize::from(slot)] = Some(key.clone());
        self.groups.insert(key, group);
    }
}

impl Gpu {
    /// A launch's pipeline, and its bind group for the batch.
    pub(crate) fn bind_group(&self, work: &Work, launch: &Launch) -> Result<[Handle; 2]> {
        let (pipeline, key) = (self.pipeline(launch.kernel, &launch.label)?, work.key(launch));
        if let Some(group) = lock(&self.0.bind_groups).groups.get(&key[..]) {
            return Ok([pipeline, group.clone()]);
        }
        let group = work.create_bind_group(launch, self, &pipeline, &self.0.ring)?;
        lock(&self.0.bind_groups).insert(&key, work.bound(launch).map(|bound| &*bound.block), group.clone());
        Ok([pipeline, group])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_keeps_most_of_a_loop_and_forgets_a_freed_block() {
        let (mut cache, weights) = (BindGroups::default(), Block::new(4));
        let blocks: Vec<_> = (0..CAPACITY + 500).map(|_| Block::new(4)).collect();
        let key = |block: &Block| [1, weights.id, 0, 4, block.id, 0, 4];
        let mut misses = 0;
        for _ in 0..20 {
            misses = blocks.iter().filter(|block| !cache.groups.contains_key(&key(block)[..])).count();
            for block in &blocks {
                cache.insert(&key(block), [&*weights, block].into_iter(), Handle::new(()));
            }
        }
        assert_eq!((cache.groups.len(), misses), (CAPACITY, 500));
        assert!(lock(&weights.bind_groups).len() <= 2 * CAPACITY);
        cache.forget(&blocks[CAPACITY + 499]);
        assert_eq!(cache.groups.len(), CAPACITY - 1);
        cache.forget(&weights);
        assert!(cache.groups.is_empty());
    }
}
