//! Which calls share a kernel.

use std::collections::HashSet;

/// The storage buffers of a kernel, on WebGPU's default limits.
pub(super) const MAX_BINDINGS: usize = 8;
/// These bound a kernel's length and its params.
const MAX_STEPS: usize = 24;
const MAX_BYTES: u32 = 576;

pub struct Candidate {
    pub kind: Kind,
    /// An anchor joins only a chain whose result has the same. It must differ where their dtypes do.
    pub likeness: u64,
    pub reads: Vec<Read>,
    /// Whether something other than a candidate needs its result.
    pub is_kept: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// An elementwise op, with so many bytes of params.
    Step {
        bytes: u32,
    },
    /// An op whose epilogue may bind so many tensors.
    Anchor {
        room: usize,
    },
    Other,
}

#[derive(Clone, Copy)]
pub struct Read {
    /// The number of the candidate that makes it, or any higher one.
    pub tensor: usize,
    /// Whether the reader could take it element by element.
    pub can_join: bool,
}

#[derive(Default)]
struct Group {
    anchor: Option<usize>,
    /// Last first.
    steps: Vec<usize>,
    /// The tensors that the steps load, and how many more they load in some other shape.
    tensors: HashSet<usize>,
    others: usize,
    room: usize,
    bytes: u32,
}

/// Every candidate, in a group. Candidates come after those that they read, and so do groups.
///
/// A group has its anchor first, if it has one. Nothing outside it needs any result but its last member's.
pub fn find(candidates: &[Candidate]) -> Vec<Vec<usize>> {
    // For each candidate, the group of each of its readers, or `None` for one that it can't join.
    let mut readers = vec![Vec::new(); candidates.len()];
    let mut groups = Vec::<Group>::new();
    for (i, candidate) in candidates.iter().enumerate().rev() {
        let wanted = readers[i].first().copied().flatten().filter(|_| !candidate.is_kept);
        let wanted = wanted.filter(|group| readers[i].iter().all(|own| *own == Some(*group)));
        let number = wanted.filter(|group: &usize| groups[*group].admit(i, candidates)).unwrap_or_else(|| {
            let group = groups.push_mut(Group { room: MAX_BINDINGS - 1, ..Group::default() });
            match candidate.kind {
                Kind::Step { bytes } => group.add_step(i, candidate, bytes),
                _ => group.anchor = Some(i),
            }
            groups.len() - 1
        });
        for read in candidate.reads.iter().filter(|read| read.tensor < i) {
            readers[read.tensor].push((read.can_join && matches!(candidate.kind, Kind::Step { .. })).then_some(number));
        }
    }
    groups
        .into_iter()
        .rev()
        .map(|group| group.anchor.into_iter().chain(group.steps.into_iter().rev()).collect())
        .collect()
}

impl Group {
    /// Takes in a candidate that only its steps read, if there is room.
    fn admit(&mut self, i: usize, candidates: &[Candidate]) -> bool {
        let (candidate, bound) = (&candidates[i], self.tensors.len() - 1 + self.others);
        match candidate.kind {
            Kind::Step { bytes } => {
                let is_new = |read: &&Read| !read.can_join || !self.tensors.contains(&read.tensor);
                let more = candidate.reads.iter().filter(is_new).count();
                let fits = bound + more <= self.room && self.steps.len() < MAX_STEPS && self.bytes + bytes <= MAX_BYTES;
                if !fits {
                    return false;
                }
                self.add_step(i, candidate, bytes);
            }
            Kind::Anchor { room } => {
                // Where the shapes rule an epilogue out, the chain loads the anchor's result too.
                let room = room.min(MAX_BINDINGS - 2);
                if self.anchor.is_some() || bound > room || candidate.likeness != candidates[self.steps[0]].likeness {
                    return false;
                }
                (self.anchor, self.room) = (Some(i), room);
            }
            Kind::Other => return false,
        }
        self.tensors.remove(&i)
    }

    fn add_step(&mut self, i: usize, candidate: &Candidate, bytes: u32) {
        self.tensors.extend(candidate.reads.iter().filter(|read| read.can_join).map(|read| read.tensor));
        self.others += candidate.reads.iter().filter(|read| !read.can_join).count();
        self.bytes += bytes;
        self.steps.push(i);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Kind = Kind::Step { bytes: 0 };
    const ANCHOR: Kind = Kind::Anchor { room: 1 };

    fn groups(calls: &[(Kind, &[usize])], kept: usize) -> Vec<Vec<usize>> {
        let candidate = |(i, (kind, reads)): (usize, &(Kind, &[usize]))| Candidate {
            kind: *kind,
            likeness: 0,
            reads: reads.iter().map(|tensor| Read { tensor: *tensor, can_join: true }).collect(),
            is_kept: i == kept,
        };
        find(&calls.iter().enumerate().map(candidate).collect::<Vec<_>>())
    }

    #[test]
    fn a_result_joins_only_the_one_group_that_reads_it() {
        let diamond = [(ANCHOR, &[90][..]), (STEP, &[0]), (STEP, &[0, 1])];
        assert_eq!(groups(&diamond, 2), [[0, 1, 2]]);
        assert_eq!(groups(&diamond, 1), [[0], [1], [2]]);
        assert_eq!(groups(&[(STEP, &[90]), (ANCHOR, &[0]), (STEP, &[0, 1])], 2), [&[0][..], &[1, 2]]);
    }

    #[test]
    fn a_group_has_one_anchor_and_binds_what_fits() {
        assert_eq!(groups(&[(ANCHOR, &[90]), (ANCHOR, &[90]), (STEP, &[0, 1])], 2), [&[0][..], &[1, 2]]);
        assert_eq!(groups(&[(ANCHOR, &[90]), (STEP, &[0, 91]), (STEP, &[1, 92])], 2), [&[0][..], &[1, 2]]);
        let reads: Vec<_> = (0..9).map(|i: usize| [i.checked_sub(1).unwrap_or(90), 91 + i]).collect();
        let sum: Vec<_> = reads.iter().map(|reads| (STEP, &reads[..])).collect();
        assert_eq!(groups(&sum, 8), [&[0, 1, 2][..], &[3, 4, 5, 6, 7, 8]]);
    }
}
