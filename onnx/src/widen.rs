//! Runs a model's bfloat16 ops as `f32` ones, which can fuse.
//!
//! Left alone, each call would widen its inputs and round its results. Here a weight is widened once, at load, and a
//! result is rounded only where something needs the bfloat16 itself.

use opkiln_codegen::catalog::{Call, Catalog};
use opkiln_core::DType;

use crate::error::Result;
use crate::graph::ONNX;
use crate::program::{Op, Program, Type};
use crate::retype::{Retyper, retype};

pub(crate) fn widen(program: &mut Program, catalog: &Catalog) -> Result<()> {
    if catalog.find_own(ONNX, "Cast").is_some() {
        return Ok(());
    }
    retype(program, catalog, DType::F32, widened)
}

fn widened(retyper: &Retyper<'_>, op: &Op) -> Option<Call> {
    let tensors = op.tensors(retyper.vars);
    let (_, first) = tensors.iter().find(|(_, var)| retyper.vars[*var].ty == Type::Tensor(DType::BF16))?;
    // A view costs nothing in either dtype.
    op.call.widened().filter(|_| !op.is_view || retyper.is_from_twin(*first))
}
