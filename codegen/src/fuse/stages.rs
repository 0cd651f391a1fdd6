//! From a graph's calls to an op's stages.

use super::chain::{Chain, builtin};
use super::group::{self, Candidate, Read};
use super::substitute::{Places, Substitution};
use super::{Graph, Member, Place, Role, Tensor, role};
use crate::check::device::feature;
use crate::diagnostic::Result;
use crate::ir::{Expr, Op};
use crate::model::{Choice, Operator, OutputShape, Scratch, Source, Stage, TypeRef, Variant};

const DEFAULT_MAX_KERNELS: usize = 4096;

/// The intermediate that holds a call's result.
pub(crate) fn result_id(number: usize) -> String {
    format!("result{number}")
}

impl Graph {
    /// Completes `op`, whose outputs are `outputs`. Each is the result of another call.
    pub fn finish(mut self, outputs: &[Tensor], mut op: Operator) -> Result<Operator> {
        let candidates: Vec<_> = (0..self.members.len()).map(|number| self.candidate(number, outputs)).collect();
        let mut groups = group::find(&candidates);
        groups.retain(|group| !self.members[group[0]].is_view());
        // The last of a group needs memory, and so may an anchor.
        let mut made = vec![Source::Nothing; self.members.len()];
        for group in &groups {
            let anchor = Some(group[0]).filter(|_| self.has_epilogue(group));
            for number in anchor.into_iter().chain(group.last().copied()) {
                let result = &self.members[number].result;
                made[number] = outputs.iter().position(|own| own.place == result.place).map_or_else(
                    || {
                        let (dtype, shape) = (self.name_of(result.dtype), result.shape.clone());
                        op.intermediates.push(Scratch { id: result_id(number), dtype, shape, count: Expr::int(1) });
                        Source::Scratch(op.intermediates.len() - 1)
                    },
                    Source::Output,
                );
            }
        }
        op.stages.clear();
        let mut first_scratch = op.intermediates.len();
        for group in &groups {
            let first = op.variants.len();
            self.add_group(
                group,
                &Places { made: &made, result: made[group[group.len() - 1]], first_scratch },
                &mut op,
            )?;
            first_scratch += op.variants[first..].iter().map(|variant| variant.scratch.len()).max().unwrap_or(0);
        }
        let result = |own: &Tensor| OutputShape { shape: own.shape.clone(), count: None, view: None, in_place: None };
        op.results = outputs.iter().map(result).collect();
        op.checks.append(&mut self.checks);
        op.when = Expr::all([op.when].into_iter().chain(self.guards));
        op.max_kernels = op.max_kernels.or(Some(DEFAULT_MAX_KERNELS));
        Ok(op)
    }

    fn candidate(&self, number: usize, outputs: &[Tensor]) -> Candidate {
        let (member, mut reads) = (&self.members[number], Vec::new());
        for (port, input) in member.inputs.iter().enumerate().filter(|_| !member.is_view()) {
            for (item, tensor) in
                input.operands().iter().enumerate().filter_map(|(item, own)| Some((item, own.tensor()?)))
            {
                let (id, whole) = match tensor.place {
                    Place::Made(maker) => (maker, self.members[maker].result.shape.clone()),
                    Place::Input(input) => {
                        (self.members.len() + input, Tensor::input(input, tensor.dtype, tensor.form).shape)
                    }
                };
                reads
                    .push(Read { tensor: id, can_join: member.callee.role.walks(port, item) && tensor.shape == whole });
            }
        }
        Candidate {
            kind: member.callee.role.kind(),
            likeness: self.name_of(member.result.dtype).id,
            reads,
            is_kept: outputs.iter().any(|own| own.place == Place::Made(number)),
        }
    }

    fn has_epilogue(&self, group: &[usize]) -> bool {
        group.len() > 1 && matches!(self.members[group[0]].callee.role, Role::Anchor { .. })
    }

    fn add_group(&self, group: &[usize], places: &Places<'_>, op: &mut Operator) -> Result<()> {
        let (first, last) = (&self.members[group[0]], &self.members[group[group.len() - 1]]);
        let is_there = |member: &Member| {
            Ok::<_, crate::diagnostic::Diagnostic>(
                builtin("numel", [&member.result.shape], &member.callee.op.span)?.test(Op::Compare(">"), &Expr::int(0)),
            )
        };
        if matches!(first.callee.role, Role::Step(_)) {
            let variants = Chain::new(self, group, None, places)?.variants(op.stages.len(), places.result)?;
            self.add_stage(group, is_there(last)?, variants.into(), places, op);
            return Ok(());
        }
        let (own, mut substitution) = (&first.callee.op.variants, Substitution::new(first, group[0]));
        let mut variants: Vec<_> = own.iter().map(|own| substitution.variant(own, op.stages.len(), places)).collect();
        if !self.has_epilogue(group) {
            self.add_stage(group, is_there(first)?, variants, places, op);
            return Ok(());
        }
        let (epilogue, spare) = (Chain::new(self, &group[1..], Some(group[0]), places)?, places.made[group[0]]);
        let fits = epilogue.fits_after(&first.result.shape)?;
        let passes = variants.iter_mut().flat_map(|variant| &mut variant.passes);
        for (pass, original) in passes.zip(own.iter().flat_map(|variant| &variant.passes)) {
            if role::takes_epilogue(original) {
                epilogue.follow(pass, places.result, &fits)?;
            }
            // Where none fits, as for integers, the result goes to the next stage.
            for binding in &mut pass.bindings {
                let is_result = |source: Source| source == places.result;
                binding.choices.iter_mut().filter(|own| is_result(own.source)).for_each(|own| own.source = spare);
                if binding.source().is_some_and(is_result) {
                    binding.choices.push(Choice { when: fits.negated(), source: spare, item: None });
                }
            }
        }
        if let Source::Scratch(number) = spare {
            op.intermediates[number].shape = fits.choose(Expr::list([Expr::int(0)]), first.result.shape.clone());
        }
        self.add_stage(group, is_there(first)?, variants, places, op);
        let variants = Chain::new(self, &group[1..], None, places)?.variants(op.stages.len(), places.result)?;
        self.add_stage(&group[1..], Expr::all([fits.negated(), is_there(last)?]), variants.into(), places, op);
        Ok(())
    }

    /// Its variants are named after its first op too.
    fn add_stage(
        &self,
        group: &[usize],
        is_needed: Expr,
        variants: Vec<Variant>,
        places: &Places<'_>,
        op: &mut Operator,
    ) {
        let named = |id: &String| format!("{}.{id}", self.members[group[0]].callee.op.name);
        // Where no port is f16, nothing else asks the device for it.
        let is_half = |tensor: &Tensor| matches!(tensor.dtype, TypeRef::Fixed(dtype) if dtype.wgsl == "f16");
        let stored = |tensor: &&Tensor| places.of(tensor.place) != Source::Nothing;
        let mut tensors = group.iter().flat_map(|number| self.members[*number].tensors()).filter(stored);
        let halves = tensors.any(is_half).then(|| feature("f16"));
        op.variants.extend(variants.into_iter().map(|variant| Variant {
            id: named(&variant.id),
            superseded_by: variant.superseded_by.iter().map(named).collect(),
            requires: Expr::all(variant.requires.args.iter().chain(&halves).cloned()),
            ..variant
        }));
        op.stages.push(Stage { is_needed, first_scratch: places.first_scratch });
    }
}

impl Member {
    fn is_view(&self) -> bool {
        self.callee.op.results[0].view.is_some()
    }

    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.inputs.iter().flat_map(|input| input.operands()).filter_map(|own| own.tensor()).chain([&self.result])
    }
}
