//! The bits of floats narrower than `f32`. The crate `half` would put its macros before the generator in every build.

use crate::DType;

/// What a float does with its highest codes. In the order of the constants in the runtime's `convert.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// Infinities and NaNs, as in IEEE 754.
    Ieee,
    /// The highest magnitude is NaN.
    NanOnTop,
    /// NaN has the place of −0, and the exponent's bias is one more.
    NanForMinusZero,
    /// Every code is a number.
    None,
    /// No sign, no fraction and no zero. The highest code is NaN.
    Powers,
}

#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub bits: u32,
    pub fraction_bits: u32,
    pub bias: i32,
    pub specials: Specials,
    /// The code of the highest finite value.
    pub highest: u32,
}

impl Format {
    /// Of a float dtype.
    pub const fn of(dtype: DType) -> Self {
        let (bits, fraction_bits) = (dtype.bits(), dtype.fraction_bits());
        let (all, bias) = (u32::MAX >> (33 - bits), (1 << (bits - fraction_bits - 2)) - 1);
        let (specials, bias, highest) = match dtype {
            DType::F8E4M3Fn => (Specials::NanOnTop, bias, all - 1),
            DType::F8E4M3Fnuz | DType::F8E5M2Fnuz => (Specials::NanForMinusZero, bias + 1, all),
            DType::F4E2M1 => (Specials::None, bias, all),
            DType::F8E8M0 => (Specials::Powers, 127, 254),
            _ => (Specials::Ieee, bias, all - (1 << fraction_bits)),
        };
        Self { bits, fraction_bits, bias, specials, highest }
    }

    pub fn value(self, code: u32) -> f64 {
        if self.specials == Specials::Powers {
            return if code > self.highest { f64::NAN } else { power(code as i32 - self.bias) };
        }
        let (sign, one) = (1 << (self.bits - 1), 1 << self.fraction_bits);
        let (size, exponent) = (code & (sign - 1), ((code & (sign - 1)) / one).max(1));
        let magnitude = match self.specials {
            Specials::NanForMinusZero if code == sign => f64::NAN,
            Specials::Ieee if size == self.highest + 1 => f64::INFINITY,
            _ if size > self.highest => f64::NAN,
            _ => {
                f64::from(size - (exponent - 1) * one) * power(exponent as i32 - self.bias - self.fraction_bits as i32)
            }
        };
        if code & sign != 0 { -magnitude } else { magnitude }
    }

    /// The code nearest to `value`, with ties to even. Past the range it is an infinity, else NaN, else the highest.
    /// Between two [`Powers`](Specials::Powers), it is the higher.
    pub fn code(self, value: f64) -> u32 {
        let (magnitude, top) = (value.abs(), 1 << (self.bits - 1));
        let exponent = (magnitude.to_bits() >> 52) as i32 - 1023;
        if self.specials == Specials::Powers {
            return (exponent + self.bias + i32::from(magnitude.to_bits() << 12 != 0)).clamp(0, 255) as u32;
        }
        // Subnormals have the least normal exponent's step.
        let exponent = exponent.clamp(1 - self.bias, self.bias + 2);
        let steps = (magnitude * power(self.fraction_bits as i32 - exponent)).round_ties_even() as u32;
        // The leading bit adds one to the exponent's field, and so does a fraction that rounds up.
        let size = (((exponent + self.bias - 1) as u32) << self.fraction_bits).saturating_add(steps);
        let sign = if value.is_sign_negative() { top } else { 0 };
        match self.specials {
            Specials::NanForMinusZero if value.is_nan() || size > self.highest => top,
            Specials::NanForMinusZero if size == 0 => 0,
            Specials::None if value.is_nan() => sign ^ top,
            Specials::None => sign | size.min(self.highest),
            Specials::Ieee if value.is_nan() => sign | (self.highest + 1) | 1 << (self.fraction_bits - 1),
            _ if value.is_nan() => sign | (self.highest + 1),
            _ => sign | size.min(self.highest + 1),
        }
    }
}

fn power(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_float_rounds_to_the_nearest_even() {
        let narrow = DType::ALL.iter().filter(|dtype| dtype.is_float() && dtype.bits() < 32 && dtype.is_signed());
        for format in narrow.copied().map(Format::of) {
            let sign = 1 << (format.bits - 1);
            for code in (0..format.highest).chain(sign + 1..sign + format.highest) {
                let (own, next) = (format.value(code), format.value(code + 1));
                assert_eq!(format.code(own), code, "{format:?}");
                assert_eq!(format.code((own + next) / 2.0), code + code % 2, "{format:?}");
                assert_eq!(format.code(own + (next - own) * 0.51), code + 1, "{format:?}");
            }
        }
    }

    #[test]
    fn the_ends_are_those_of_the_standards() {
        let ends = |dtype| [1, Format::of(dtype).highest].map(|code| Format::of(dtype).value(code));
        assert_eq!(ends(DType::F8E4M3Fn), [power(-9), 448.0]);
        assert_eq!(ends(DType::F8E4M3Fnuz), [power(-10), 240.0]);
        assert_eq!(ends(DType::F8E5M2), [power(-16), 57344.0]);
        assert_eq!(ends(DType::F8E5M2Fnuz), [power(-17), 57344.0]);
        assert_eq!(ends(DType::F8E8M0), [power(-126), power(127)]);
        assert_eq!(ends(DType::F4E2M1), [0.5, 6.0]);
        assert_eq!(ends(DType::BF16), [power(-133), 255.0 * power(120)]);
        let edges = [65519.9, 65520.0, 1e300, f64::NEG_INFINITY, f64::NAN, 1e-300];
        assert_eq!(edges.map(|edge| Format::of(DType::F16).code(edge)), [0x7bff, 0x7c00, 0x7c00, 0xfc00, 0x7e00, 0]);
    }
}
