//! Upstream's ops give the right results, and take the variants that their manifests say.

#[path = "../../reference/activation.rs"]
mod activation;
#[path = "../../reference/bitwise.rs"]
mod bitwise;
#[path = "../../support/evaluator.rs"]
mod evaluator;
#[path = "../../reference/layout.rs"]
mod layout;
#[allow(dead_code, reason = "the activations need one function of it")]
#[path = "../../reference/math.rs"]
mod math;
#[path = "upstream/newer.rs"]
mod newer;
#[path = "../../reference/reduce.rs"]
mod reduce;
#[path = "../../reference/support.rs"]
mod support;

use opkiln::conformance::Runner;
use opkiln::{DType, Gpu, Tensor, f16};
use opkiln_upstream as ops;

const UPSTREAM: &str = "../../../shared/upstream";

fn both_modes() -> [Gpu; 2] {
    [Gpu::new().unwrap(), Gpu::baseline().unwrap()]
}

#[test]
fn bit_cast_passes_its_cases() {
    for gpu in both_modes() {
        let report = Runner::new(gpu, ops::DYNAMIC).reference(bitwise::reference).run_path(UPSTREAM).unwrap();
        assert_eq!(report.to_string(), "25 passed, 0 failed, 0 skipped");
    }
}

#[test]
fn cases_without_data_or_a_reference_are_skipped() {
    let report = Runner::new(Gpu::new().unwrap(), ops::DYNAMIC).run_path(UPSTREAM).unwrap();
    assert!(!report.all_passed() && report.to_string().ends_with("8 passed, 0 failed, 17 skipped"), "{report}");
}

#[test]
fn lengths_8_and_7_take_the_vector_and_the_scalar_variant() {
    let gpu = Gpu::new().unwrap();
    let variant = |len| gpu.explain(|| ops::bit_cast::<f32, u32>(&Tensor::zeros(&gpu, [len])?)).unwrap()[0].variant();
    assert_eq!([variant(8), variant(7)], ["slot32_vec4", "slot32"]);
}

#[test]
fn abs_and_bitwise_not_are_right_on_every_variant() {
    for gpu in both_modes() {
        for len in [0, 1, 3, 4, 5, 1024, 1031, (1 << 22) + 4] {
            let bytes: Vec<i8> = (0..len).map(|i: usize| (i * 29 + 128) as i8).collect();
            let x = Tensor::from_slice(&gpu, &bytes, [len]).unwrap();
            assert!(ops::abs(&x).unwrap().to_vec().unwrap().into_iter().eq(bytes.iter().map(|x| x.wrapping_abs())));
            let unsigned = ops::bitwise_not(&ops::bit_cast::<i8, u8>(&x).unwrap()).unwrap();
            assert!(unsigned.to_vec().unwrap().into_iter().eq(bytes.iter().map(|x| !*x as u8)));
        }
        let halves = Tensor::from_slice(&gpu, &[f16::NEG_ONE; 7], [7]).unwrap();
        assert_eq!(ops::abs(&halves).unwrap().to_vec().unwrap(), [f16::ONE; 7]);
    }
}

#[test]
fn selection_agrees_with_a_plain_evaluator() {
    let gpu = Gpu::baseline().unwrap();
    for (op, ports) in ops::DYNAMIC.iter().zip([["x", "y"], ["input", "output"], ["X", "Y"]]) {
        let manifest = std::fs::read_to_string(format!("{UPSTREAM}/{}/manifest.json", op.name())).unwrap();
        for dtype in [DType::I8, DType::U32] {
            evaluator::check_selection(&gpu, op, &serde_json::from_str(&manifest).unwrap(), ports, dtype);
        }
    }
}
