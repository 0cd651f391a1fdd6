//! DequantizePacked. Each format gives one element from its block's bytes.

use opkiln::DType::F32;
use opkiln::conformance::{Array, Case};
use opkiln::f16;

use super::support::Read;

/// Each format's name, and the elements and bytes of a block.
pub const FORMATS: [(&str, usize, usize); 20] = [
    ("q4_0", 32, 18),
    ("q4_1", 32, 20),
    ("q5_0", 32, 22),
    ("q5_1", 32, 24),
    ("q8_0", 32, 34),
    ("q8_1", 32, 36),
    ("q2_k", 256, 84),
    ("q3_k", 256, 110),
    ("q4_k", 256, 144),
    ("q5_k", 256, 176),
    ("q6_k", 256, 210),
    ("q8_k", 256, 292),
    ("iq4_nl", 32, 18),
    ("iq4_xs", 256, 136),
    ("tq1_0", 256, 54),
    ("tq2_0", 256, 66),
    ("mxfp4", 32, 17),
    ("nvfp4", 64, 36),
    ("q1_0", 128, 18),
    ("q2_0", 64, 18),
];
const LEVELS: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    if case.op != "DequantizePacked" {
        return None;
    }
    let (name, elements, bytes) =
        *FORMATS.iter().find(|own| case.text("format") == Some(&format!("gguf:{}", own.0)))?;
    let (x, shape): (_, Vec<_>) = (case.input("x"), case.ints("shape")?.iter().map(|dim| *dim as usize).collect());
    Some(vec![Array::from_fn(case.dtype("output_dtype").unwrap_or(F32), &shape, move |index| {
        element(name, &|at| x.at(index / elements * bytes + at).int() as u8, index % elements) as f32
    })])
}

fn float4(code: f64) -> f64 {
    [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][code as usize % 8] * if code < 8.0 { 1.0 } else { -1.0 }
}

fn element(format: &str, byte: &dyn Fn(usize) -> u8, i: usize) -> f64 {
    let half = |at| f16::from_le_bytes([byte(at), byte(at + 1)]).to_f64();
    let signed = |at| f64::from(byte(at) as i8);
    let part = |at, width: usize, which: usize| f64::from(byte(at) >> (width * which) & ((1 << width) - 1));
    // Of 32 elements in 16 bytes, and of 256 in 64.
    let nibble = |start: usize| part(start + i % 16, 4, i / 16 % 2);
    let crumb = |start: usize| part(start + i / 128 * 32 + i % 32, 2, i / 32 % 4);
    let fifth = |start: usize| 16.0 * part(start + i / 8, 1, i % 8);
    let (sixteen, eighth) = (i / 16, i / 32);
    let with_scales = |start: usize, high: f64| {
        let factor = |which: usize| match eighth {
            0..4 => part(4 + 4 * which + eighth, 6, 0),
            _ => part(8 + eighth, 4, which) + 16.0 * part(4 * which + eighth, 2, 3),
        };
        half(0) * factor(0) * (part(start + i / 64 * 32 + i % 32, 4, eighth % 2) + high) - half(2) * factor(1)
    };
    match format {
        "q4_0" => half(0) * (nibble(2) - 8.0),
        "q4_1" => half(0) * nibble(4) + half(2),
        "q5_0" => half(0) * (nibble(6) + fifth(2) - 16.0),
        "q5_1" => half(0) * (nibble(8) + fifth(4)) + half(2),
        "q8_0" => half(0) * signed(2 + i),
        "q8_1" => half(0) * signed(4 + i),
        "q2_k" => half(80) * part(sixteen, 4, 0) * crumb(16) - half(82) * part(sixteen, 4, 1),
        "q3_k" => {
            let scale = part(96 + sixteen % 8, 4, sixteen / 8) + 16.0 * part(104 + sixteen % 4, 2, sixteen / 4);
            half(108) * (scale - 32.0) * (crumb(32) + 4.0 * part(i % 32, 1, eighth) - 4.0)
        }
        "q4_k" => with_scales(16, 0.0),
        "q5_k" => with_scales(48, 16.0 * part(16 + i % 32, 1, eighth)),
        "q6_k" => {
            let code = part(i / 128 * 64 + i % 64, 4, i / 64 % 2) + 16.0 * crumb(128);
            half(208) * signed(192 + sixteen) * (code - 32.0)
        }
        "q8_k" => f64::from(f32::from_le_bytes([0, 1, 2, 3].map(byte))) * signed(4 + i),
        "iq4_nl" => half(0) * f64::from(LEVELS[nibble(2) as usize]),
        "iq4_xs" => {
            let scale = part(4 + eighth / 2, 4, eighth % 2) + 16.0 * part(2 + eighth / 4, 2, eighth % 4);
            half(0) * (scale - 32.0) * f64::from(LEVELS[nibble(8 + 16 * eighth) as usize])
        }
        "tq1_0" => {
            let (at, digit) = match i {
                0..160 => (i % 32, i / 32),
                160..240 => (32 + i % 16, (i - 160) / 16),
                _ => (48 + i % 4, (i - 240) / 4),
            };
            half(52) * ((f64::from(byte(at)) / 256.0 * 3f64.powi(digit as i32 + 1)).floor() % 3.0 - 1.0)
        }
        "tq2_0" => half(64) * (crumb(0) - 1.0),
        "mxfp4" => 2f64.powi(i32::from(byte(0)) - 127) * float4(nibble(1)),
        "nvfp4" => {
            let (exponent, fraction) = (i32::from(byte(sixteen) >> 3 & 15), part(sixteen, 3, 0) / 8.0);
            let scale = (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - 7);
            if byte(sixteen) == 127 { 0.0 } else { scale * float4(part(4 + 8 * sixteen + i % 8, 4, i / 8 % 2)) }
        }
        "q1_0" => half(0) * (2.0 * part(2 + i / 8, 1, i % 8) - 1.0),
        _ => half(0) * (part(2 + i / 4, 2, i % 4) - 1.0),
    }
}
