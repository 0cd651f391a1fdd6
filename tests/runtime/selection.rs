#[path = "../support/evaluator.rs"]
mod evaluator;

use opkiln::{DType, dynamic};

#[test]
fn selection_agrees_with_a_plain_evaluator() {
    let manifest = serde_json::from_str(include_str!("../../ops/bitwise/BitCast/manifest.json")).unwrap();
    for dtype in [DType::I8, DType::U32, DType::I64] {
        evaluator::check_selection(
            &crate::gpu(),
            dynamic::op("BitCast").unwrap(),
            &manifest,
            ["input", "output"],
            dtype,
        );
    }
}
