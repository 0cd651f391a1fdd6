//! Fills and copies that the runtime itself needs. They are dispatches, so they fit in a compute pass and in a plan.

use super::RawTensor;
use crate::error::error;
use crate::gpu::work::{Bound, Label, Work};
use crate::kernel::{Access, Kernel};
use crate::{DType, Gpu, Result};

const WORKGROUP_SIZE: u32 = 256;
pub(crate) static KERNEL: Kernel = Kernel::new(
    include_str!("transfer.wgsl"),
    &[Access::Read(4), Access::Write(4), Access::Params(16)],
    [WORKGROUP_SIZE, 1, 1],
    0,
)
.params("params: Params;");

/// In the order of the shader's `mode`.
#[derive(Clone, Copy)]
enum Mode {
    Fill,
    Copy,
    Pack,
    Unpack,
}

struct Transfer {
    mode: Mode,
    from: Option<Bound>,
    to: Bound,
    /// How much of `to` is written.
    bytes: u64,
    constant: u32,
}

impl Transfer {
    fn between(mode: Mode, from: &RawTensor, to: &RawTensor) -> Self {
        Self { mode, from: Some(from.bound()), to: to.bound(), bytes: to.bytes(), constant: 0 }
    }

    /// Of whole words. With nothing to copy, it fills with `constant`.
    fn words(from: Option<Bound>, to: Bound, constant: u32) -> Self {
        Self { mode: if from.is_some() { Mode::Copy } else { Mode::Fill }, from, bytes: to.size, to, constant }
    }

    fn add_to(self, work: &mut Work, gpu: &Gpu, op: &'static str) {
        let words = self.bytes.div_ceil(4) as u32;
        let last_mask = u32::MAX >> (8 * (self.bytes.wrapping_neg() % 4));
        work.bind(gpu, self.from.map(Bound::input));
        work.bind(gpu, Some(Bound { is_input: false, ..self.to }));
        work.param(0, [words, last_mask, self.mode as u32, self.constant]);
        let label = Label { op, variant: "transfer", pass: ["fill", "copy", "pack", "unpack"][self.mode as usize] };
        work.launch(gpu, &KERNEL, label, KERNEL.fold(words.div_ceil(WORKGROUP_SIZE).into()).map(|size| size as u32));
    }

    fn alone(self, gpu: &Gpu) -> Work {
        let mut work = Work::default();
        self.add_to(&mut work, gpu, "Tensor");
        work
    }
}

/// Like an upload, this happens now even during a capture.
pub(crate) fn fill(gpu: &Gpu, to: Bound, constant: u32) -> Result<()> {
    gpu.enqueue(&Transfer::words(None, to, constant).alone(gpu))
}

/// The two must be in different buffers.
pub(crate) fn copy(work: &mut Work, op: &'static str, from: &RawTensor, to: &RawTensor) {
    Transfer::between(Mode::Copy, from, to).add_to(work, from.gpu(), op);
}

/// As [`copy`], at once even during a capture.
pub(super) fn stage(from: &RawTensor, to: &RawTensor) -> Result<()> {
    from.gpu().enqueue(&Transfer::between(Mode::Copy, from, to).alone(from.gpu()))
}

pub(crate) fn copy_now(gpu: &Gpu, from: Bound, to: Bound) -> Result<()> {
    gpu.enqueue(&Transfer::words(Some(from), to, 0).alone(gpu))
}

/// Gives `to` the words of `original`, or else zeros.
pub(crate) fn restore(work: &mut Work, gpu: &Gpu, original: Option<Bound>, to: Bound) {
    Transfer::words(original, to, 0).add_to(work, gpu, "Tensor");
}

pub(crate) fn warm_up(gpu: &Gpu) -> Result<()> {
    gpu.pipeline(&KERNEL, &Label { op: "Tensor", variant: "transfer", pass: "copy" }).map(drop)
}

/// Has wgpu check that an imported buffer can be bound, so that one of another device fails here and not in a batch.
pub(super) fn probe(tensor: &RawTensor) -> Result<()> {
    let gpu = tensor.gpu();
    let work = Transfer::words(None, tensor.bound(), 0).alone(gpu);
    let checked = work.launches.iter().try_for_each(|launch| gpu.bind_group(&work, launch).map(drop));
    checked.map_err(|cause| error!(Invalid, "the buffer can't be bound on this device: {cause}"))
}

pub(super) fn unpack(packed: &RawTensor) -> Result<RawTensor> {
    let slots = RawTensor::intermediate(packed.gpu(), DType::U8, packed.shape())?;
    packed.gpu().commit(&Transfer::between(Mode::Unpack, packed, &slots).alone(packed.gpu())).map(|()| slots)
}

pub(super) fn pack(slots: &RawTensor, packed: &RawTensor) -> Result<()> {
    let gpu = slots.gpu();
    if packed.gpu() != gpu || slots.shape() != packed.shape() {
        return Err(error!(Invalid, "{slots:?} on {gpu:?} can't be packed into {packed:?} on {:?}", packed.gpu()));
    }
    if !slots.shares_buffer_with(packed) {
        return gpu.commit(&Transfer::between(Mode::Pack, slots, packed).alone(gpu));
    }
    let scratch = RawTensor::intermediate(gpu, DType::PackedU8, slots.shape())?;
    let mut work = Transfer::between(Mode::Pack, slots, &scratch).alone(gpu);
    copy(&mut work, "Tensor", &scratch, packed);
    gpu.commit(&work)
}
