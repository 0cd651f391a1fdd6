//! Conversions to and from packed dtypes. One kernel serves every pair, as the two formats are its params.

use opkiln_core::Class;
use opkiln_core::host::float::Format;

use super::RawTensor;
use crate::DType;
use crate::gpu::work::{Label, Work};
use crate::kernel::{Access, Kernel};

const WORDS_PER_WORKGROUP: u64 = 1024;
pub static KERNEL: Kernel =
    Kernel::new(include_str!("convert.wgsl"), &[Access::Read(4), Access::Write(4), Access::Params(80)], [256, 1, 1], 0)
        .params("params: Params;");

/// The shader's kinds that follow those of the floats.
const SIGNED: u32 = 5;
const UNSIGNED: u32 = 6;
const BOOL: u32 = 7;

/// Which power of two a `float8e8m0` takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RoundMode {
    Up,
    Down,
    Nearest,
}

/// What becomes of a value that the other dtype doesn't hold.
#[derive(Clone, Copy)]
pub struct Conversion {
    /// Whether the bits move, and not the value.
    pub keeps_bits: bool,
    /// Whether an integer stops at the ends of the range. Otherwise it wraps.
    pub clamps: bool,
    /// The same for a float of 8 bits. Otherwise it overflows to an infinity or NaN.
    pub saturate: bool,
    pub round_mode: RoundMode,
}

impl Conversion {
    /// It undoes any widening.
    pub const PLAIN: Self = Self { keeps_bits: false, clamps: false, saturate: false, round_mode: RoundMode::Up };

    /// As the shader's `Format`.
    fn format(self, dtype: DType) -> [u32; 6] {
        let kind = match dtype.class() {
            Class::Float if !self.keeps_bits => {
                let Format { bits, fraction_bits, bias, specials, highest } = Format::of(dtype);
                return [specials as u32, bits, bits, fraction_bits, bias as u32, highest];
            }
            Class::Signed => SIGNED,
            Class::Float | Class::Unsigned => UNSIGNED,
            Class::Bool => BOOL,
        };
        [kind, dtype.bits(), dtype.stored_bits(), 0, 0, 0]
    }

    /// Adds the dispatch. The two tensors have as many elements, and are in different buffers.
    pub(crate) fn add_to(self, work: &mut Work, label: Label, from: &RawTensor, to: &RawTensor) {
        let (gpu, dtype, words) = (to.gpu(), to.dtype(), to.bytes().div_ceil(4));
        let last_mask = u32::MAX >> (8 * (to.bytes().wrapping_neg() % 4));
        let clamps = if dtype.is_float() { self.saturate && dtype.bits() == 8 } else { self.clamps };
        let power_bump = match self.round_mode {
            RoundMode::Up => (1 << 23) - 1,
            RoundMode::Down => 0,
            RoundMode::Nearest => 1 << 22,
        };
        work.bind(gpu, Some(from.bound().input()));
        work.bind(gpu, Some(to.bound()));
        work.param(0, [self.format(from.dtype()), self.format(dtype)]);
        work.param(48, [to.len() as u32, words as u32, last_mask, clamps.into(), power_bump]);
        work.launch(
            gpu,
            &KERNEL,
            label,
            KERNEL.fold(words.div_ceil(WORDS_PER_WORKGROUP) as i64).map(|size| size as u32),
        );
    }
}
