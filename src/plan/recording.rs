//! A capture's dispatches, bound once, and their replay.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use super::allocate::allocate;
use super::swap::Slot;
use super::{Encode, Step};
use crate::Result;
use crate::backend::{Command, CommandList, Handle, Usage};
use crate::gpu::trace::{Origin, Trace};
use crate::gpu::work::{Bound, Work};
use crate::gpu::{Block, Exposure, Gpu, Job, Lease};
use crate::tensor::transfer;

pub(super) struct Recording {
    pub gpu: Gpu,
    /// It marks the blocks that this plan was the last to write.
    number: u64,
    /// A command for each of `restored`, and then one for each step.
    pub list: CommandList,
    /// What was made in the capture with values that the plan both needs and overwrites.
    pub restored: Vec<Arc<Block>>,
    pub steps: Vec<Step>,
    /// Each range that the plan binds, once. It is an input if the plan needs what it holds before a run.
    pub bounds: Vec<Bound>,
    /// A lease for each of the capture's `bounds`, and then for the originals of `restored`.
    pub held: Vec<Lease>,
    traffic: u64,
    /// For swaps: a launch for each command, their params' buffer, and which of `bounds` are older than the capture.
    pub work: Box<Work>,
    pub uniforms: Handle,
    pub outside: Vec<usize>,
    /// By the captured block's id, from the first swap on.
    pub slots: Option<HashMap<u64, Slot>>,
}

impl Recording {
    pub fn new(mut trace: Trace) -> Result<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        allocate(&mut trace)?;
        let (gpu, mut bounds) = (trace.gpu.clone(), distinct(trace.work.bounds()));
        let mut held: Vec<_> = bounds.iter().map(|bound| Lease::new(&gpu, bound.block.clone())).collect();
        let outside = (0..bounds.len()).filter(|i| trace.held[&bounds[*i].block.id].1 == Origin::Outside).collect();
        let (mut work, mut restored) = (Box::<Work>::default(), Vec::new());
        for bound in bounds.iter().filter(|bound| bound.is_input && bound.is_output) {
            let original = match trace.held[&bound.block.id].1 {
                Origin::Outside | Origin::Op => continue,
                Origin::Zeros => None,
                Origin::Upload => {
                    let lease = held.push_mut(gpu.lease(bound.size)?);
                    let original = Bound::new(lease.block.clone(), 0, bound.size);
                    transfer::copy_now(&gpu, bound.clone(), original.clone())?;
                    Some(original)
                }
            };
            transfer::restore(&mut work, &gpu, original, bound.clone());
            bound.block.contents.set_writer(number);
            restored.push(bound.block.clone());
        }
        bounds.extend(work.bounds().iter().filter(|bound| bound.is_input).cloned());
        if !restored.is_empty() {
            // The application may record the plan into a pass that it submits before this batch.
            gpu.submit()?;
        }
        work.append(&trace.work);
        let ((list, uniforms), traffic) = (encode(&gpu, &work)?, work.bounds().iter().map(|bound| bound.size).sum());
        trace.is_kept = true;
        let steps = Step::all(&trace);
        Ok(Self { gpu, number, list, restored, steps, bounds, held, traffic, work, uniforms, outside, slots: None })
    }

    pub fn job(&self) -> Job<'_> {
        Job { bounds: &self.bounds, writer: self.number, traffic: self.traffic }
    }

    /// The commands that restore what nobody else has written since the last run.
    pub fn restorers(&self) -> impl Iterator<Item = &Command> {
        let is_due = |block: &Block| block.contents.writer() == self.number && !block.is_exposed();
        self.restored
            .iter()
            .zip(&self.list.commands)
            .filter(move |(block, _)| is_due(block))
            .map(|(_, command)| command)
    }

    fn commands(&self) -> impl Iterator<Item = &Command> {
        self.restorers().chain(&self.list.commands[self.restored.len()..])
    }

    pub fn check_can_run(&self, what: &str) -> Result<()> {
        self.gpu.refuse_in_trace(what).and_then(|()| self.gpu.refuse_in_others_trace())
    }

    pub fn run(&self) -> Result<()> {
        self.check_can_run("running a plan")?;
        self.gpu.replay(self.job(), self.commands(), &self.list.immediates)
    }

    pub fn lend(&self, encode: &mut Encode<'_>) -> Result<()> {
        self.gpu.bypass(self.job(), false, &mut |_| {
            self.held.iter().for_each(|lease| lease.block.expose(Exposure::Recorded));
            encode(&mut self.commands(), &self.list.immediates);
            Ok(())
        })
    }
}

fn distinct(bounds: &[Bound]) -> Vec<Bound> {
    let (mut distinct, mut places) = (Vec::<Bound>::new(), HashMap::default());
    for bound in bounds {
        let place = *places.entry((bound.block.id, bound.offset)).or_insert(distinct.len());
        match distinct.get_mut(place) {
            Some(first) => {
                first.is_input |= bound.is_input && !first.is_output;
                first.is_output |= bound.is_output;
            }
            None => distinct.push(bound.clone()),
        }
    }
    distinct
}

/// The plan has params and bind groups of its own.
fn encode(gpu: &Gpu, work: &Work) -> Result<(CommandList, Handle)> {
    let size = work.launches.iter().map(|launch| Work::uniform_bytes(launch, gpu)).sum::<usize>().max(4);
    let buffer = gpu.backend().create_buffer(size as u64, Usage::Uniform)?;
    let (mut list, mut uniforms, mut groups) = (CommandList::default(), Vec::new(), HashMap::default());
    for launch in &work.launches {
        let (pipeline, key) = (gpu.pipeline(launch.kernel, &launch.label)?, work.key(launch));
        if !groups.contains_key(&key) {
            groups.insert(key.clone(), work.create_bind_group(launch, gpu, &pipeline, &buffer)?);
        }
        work.encode(launch, gpu, [pipeline, groups[&key].clone()], &mut list, &mut uniforms);
    }
    uniforms.resize(size, 0);
    gpu.backend().write(&buffer, 0, &uniforms, false).map(|()| (list, buffer))
}
