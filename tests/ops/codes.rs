//! Pack, Unpack and DequantizePacked.

use opkiln::DType::{BF16, F16, F32, I64, U8, U32};
use opkiln::ErrorKind::Invalid;
use opkiln::conformance::Array;
use reference::gguf::FORMATS;

use crate::harness::{Rng, Trial};

fn count(codes: i64) -> Array {
    Array::new(I64, &[], [codes])
}

#[test]
fn codes_of_any_radix_come_back() {
    let mut rng = Rng::new(1);
    for _ in 0..120 {
        let rank = 1 + rng.below(3);
        let (mut shape, axis) = (rng.shape(rank, 3), rng.below(rank));
        shape[axis] = rng.pick(&[0, 1, 7, 31, 32, 33, 90, 257]);
        let bits = rng.between(1, 8);
        let (radix, size) = rng.pick(&[(1 << bits, 0), (1 << bits, 0), (3, 5), (3, 39), (2, 62), (7, 11), (256, 7)]);
        let trial = |op| match Trial::new(op).attr("axis", axis as i64 - rank as i64) {
            trial if size == 0 => trial.attr("bits", bits),
            trial => trial.attr("radix", radix).attr("group_size", size),
        };
        let codes = rng.uniform(U8, &shape, 0, radix - 1);
        let pack = trial("Pack").attr("output_type", rng.pick(&[U8, U32])).input("x", codes.clone());
        pack.check();
        let [words, _] = pack.outputs();
        let unpack = trial("Unpack").input("x", words[0].clone()).input("count", count(shape[axis] as i64));
        unpack.check();
        assert!(unpack.outputs()[0][0].iter().eq(codes.iter()));
    }
}

#[test]
fn every_block_format_decodes_any_bytes() {
    let mut rng = Rng::new(2);
    for (name, elements, bytes) in FORMATS {
        for (dtype, rows) in [(F32, 37), (F16, 5), (BF16, 2), (F32, 0)] {
            let trial = Trial::new("DequantizePacked").attr("format", format!("gguf:{name}").as_str());
            // A GPU may flush an f32 scale that is subnormal, and the codes go to 128.
            let flushed = if name == "q8_k" { 128.0 * f64::from(f32::MIN_POSITIVE) } else { 0.0 };
            trial
                .attr("shape", vec![rows as i64, 2 * elements as i64])
                .attr("output_dtype", dtype)
                .input("x", rng.array(U8, &[2 * rows * bytes]))
                .tolerance(flushed, 0.0)
                .check();
        }
    }
}

#[test]
fn sizes_that_disagree_are_refused() {
    let bytes = |length| Array::random(U8, &[length], 1);
    let blocks = |shape: Vec<i64>| Trial::new("DequantizePacked").attr("format", "gguf:q4_0").attr("shape", shape);
    blocks(vec![2, 32]).input("x", bytes(35)).fails(Invalid, "takes 36 bytes, and x has 35");
    blocks(vec![32, 2]).input("x", bytes(36)).fails(Invalid, "a block 32 elements");
    let unpack = Trial::new("Unpack").attr("bits", 3).input("x", bytes(2));
    unpack.clone().input("count", count(6)).fails(Invalid, "6 codes take 3 words");
    unpack.input("count", count(-1)).fails(Invalid, "negative");
    let pack = Trial::new("Pack").input("x", bytes(2));
    pack.clone().fails(Invalid, "give either bits");
    pack.clone().attr("bits", 9).fails(Invalid, "bits is 9");
    pack.attr("radix", 3).attr("group_size", 40).fails(Invalid, "below 2^63");
}
