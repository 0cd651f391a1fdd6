//! The `experts` ops.

use opkiln::DType::{self, F4E2M1, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F32, I4, I32, U4, U8};
use opkiln::ErrorKind::{Invalid, Unsupported};
use opkiln::conformance::Array;
use opkiln::dynamic::{self, AnyTensor, Args};
use opkiln::{Packed, Tensor};

use crate::harness::{RUNNERS, Rng, Trial, around};

#[test]
fn a_table_stays_packed() {
    let gpu = RUNNERS[0].gpu();
    let table = Tensor::<Packed<u8>>::from_raw_data(gpu, &[0x98, 0xba, 0x76, 0x54], [2, 2]).unwrap();
    let (row, scales) = (Tensor::scalar(gpu, 1i32).unwrap(), Tensor::from_slice(gpu, &[1f32, 0.5], [2, 1]).unwrap());
    let args = Args::new().input("data", AnyTensor::from(table)).input("indices", AnyTensor::from(row));
    let args = args.input("scales", AnyTensor::from(scales));
    let gather = || dynamic::op("GatherBlockQuantized")?.run(gpu, &args);
    assert_eq!(gpu.explain(gather).unwrap().len(), 1);
    assert_eq!(gather().unwrap()[0].typed::<f32>().unwrap().to_vec().unwrap(), [-1.0, -0.5, -2.0, -1.5]);
}

#[test]
fn tables_of_nibbles_along_any_axes() {
    let (mut rng, shape) = (Rng::new(3), [17, 33, 20]);
    for (round, (axis, cut)) in [(0, 1), (0, 2), (1, 2), (2, 2), (2, 0)].into_iter().enumerate() {
        let (dtype, mut blocks) = ([I4, U4][round % 2], shape);
        blocks[cut] = usize::div_ceil(shape[cut], 16);
        let trial = Trial::new("GatherBlockQuantized").attr("gather_axis", axis as i64).attr("block_size", 16i64);
        let trial = trial.attr("quantize_axis", cut as i64).input("data", rng.array(dtype, &shape));
        let trial = trial.input("indices", rng.uniform(I32, &[3], -17, 16)).input("scales", rng.array(F32, &blocks));
        trial.clone().tolerance(0.0, 1e-6).check();
        trial.input("zero_points", rng.array(dtype, &blocks)).tolerance(0.0, 1e-6).check();
    }
}

#[test]
fn small_floats_are_decoded_over_their_whole_range() {
    let value = |i: usize| match i {
        0 => f64::NAN,
        1 => f64::INFINITY,
        2 => f64::NEG_INFINITY,
        _ => (if i.is_multiple_of(2) { 1.0 } else { -1.0 }) * ((i / 2) as f64 / 16.0 - 18.0).exp2(),
    };
    for dtype in [F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F4E2M1] {
        let trial = Trial::new("GatherBlockQuantized").input("data", Array::from_fn(dtype, &[1, 1104], value));
        let trial = trial.input("indices", Array::new(I32, &[], [0])).input("scales", Array::new(F32, &[1, 1], [1]));
        trial.attr("block_size", 0i64).check();
    }
}

fn mixture(rng: &mut Rng, dtype: DType, [tokens, experts, hidden, inner]: [usize; 4]) -> Trial {
    let trial = Trial::new(if dtype == U8 { "QMoE" } else { "MoE" }).input("x", rng.array(F32, &[tokens, hidden]));
    let mut trial = trial.input("router_probs", rng.array(F32, &[tokens, experts])).tolerance(2e-4, 1e-5);
    for (name, rows, length) in [("fc1", inner, hidden), ("fc2", hidden, inner)] {
        trial = trial.input(&format!("{name}_weights"), rng.array(dtype, &[experts, rows, length]));
        if dtype == U8 {
            trial = trial.input(&format!("{name}_scales"), rng.uniform(F32, &[experts, rows], 0.0, 0.01));
        }
    }
    trial
}

#[test]
fn mixtures_around_their_tiles() {
    let mut rng = Rng::new(1);
    for size in around(&[32, 64]) {
        assert_eq!(mixture(&mut rng, F32, [size, 1, size, 3]).check(), [Some("many"); 2]);
        assert_eq!(mixture(&mut rng, F32, [2, size, 3, size]).attr("k", 3i64).check(), [Some("few"); 2]);
    }
    // Two spans of picks are sorted apart.
    mixture(&mut rng, F32, [2100, 5, 3, 3]).attr("k", 2i64).check();
    for sizes in [[0, 2, 3, 3], [2, 2, 0, 3], [2, 2, 3, 0], [40, 2, 3, 0]] {
        mixture(&mut rng, F32, sizes).check();
    }
}

#[test]
fn bad_input_is_refused() {
    let mut rng = Rng::new(2);
    let floats = mixture(&mut rng, F32, [2, 3, 4, 8]);
    floats.clone().attr("k", 4i64).fails(Invalid, "k is 4, and there are 3 experts");
    floats.clone().attr("activation_type", "swiglu").fails(Invalid, "either a swiglu_fusion or");
    floats.clone().attr("activation_type", "swiglu").attr("swiglu_fusion", 1i64).fails(Invalid, "[3, 16, 4]");
    floats.attr("use_sparse_mixer", true).fails(Unsupported, "use_sparse_mixer");
    let bytes = mixture(&mut rng, U8, [2, 3, 4, 8]);
    bytes.clone().fails(Invalid, "fc1 has [3, 8, 8] weights");
    let bytes = bytes.attr("expert_weight_bits", 8i64);
    bytes.check();
    bytes.clone().attr("quant_type", "fp4").fails(Unsupported, "quant_type");
    bytes.clone().attr("fc3_expert_weight_bits", 3i64).fails(Unsupported, "[8, 8, 3] bits");
    bytes.input("fc1_zero_points", rng.array(U8, &[3, 4])).fails(Invalid, "must have [3, 8]");

    let table = Trial::new("GatherBlockQuantized").input("data", rng.array(U8, &[2, 16]));
    let table = table.input("indices", rng.uniform(I32, &[3], 0, 1)).input("scales", rng.array(F32, &[2, 1]));
    table.clone().attr("block_size", 16i64).fails(Invalid, "must have [2, 2]");
    table.clone().attr("block_size", 0i64).fails(Invalid, "block_size is 0");
    table.attr("bits", 3i64).fails(Invalid, "bits is 3");
}
