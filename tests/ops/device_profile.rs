//! The device's profile changes how work is cut, and never a result.

use opkiln::conformance::{Case, Outcome, Runner};
use opkiln::{ErrorKind, Gpu, Tensor, dynamic, ops};

use crate::harness::with_cores;

#[test]
fn more_cores_split_a_product_that_one_core_does_not() {
    let dispatches = |cores| {
        let gpu = with_cores(Gpu::new().unwrap(), cores);
        let [a, b] = [[256, 2048], [2048, 256]].map(|shape| Tensor::<f32>::zeros(&gpu, shape).unwrap());
        gpu.explain(|| ops::mat_mul(&a, &b)).unwrap().len()
    };
    assert_eq!([1, 132].map(dispatches), [1, 2]);
}

#[test]
fn the_least_and_the_most_cores_give_the_same_results() {
    for cores in [1, 1024] {
        let runner =
            Runner::new(with_cores(Gpu::new().unwrap(), cores), dynamic::ops()).reference(reference::reference);
        for op in ["linalg/MatMul", "reduce/ReduceSum", "reduce/CumSum", "index/TopK", "quant/DynamicQuantizeLinear"] {
            for case in Case::read_file(format!("ops/{op}/test.json")).unwrap() {
                let outcome = runner.run(&case);
                assert!(matches!(outcome, Outcome::Passed { .. }), "{op} {} on {cores} cores: {outcome}", case.name);
            }
        }
    }
}

#[test]
fn a_profile_is_set_in_range_and_before_the_gpu_is_shared() {
    let mut gpu = Gpu::new().unwrap();
    let (guessed, mut profile) = (gpu.device_profile(), gpu.device_profile());
    profile.cores = 0;
    assert!(gpu.set_device_profile(profile.clone()).unwrap_err().to_string().contains("has 0 cores"));
    profile.cores = 7;
    let tensor = Tensor::<f32>::zeros(&gpu, [1]).unwrap();
    assert_eq!(gpu.set_device_profile(profile.clone()).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(gpu.device_profile(), guessed);
    drop(tensor);
    gpu.set_device_profile(profile.clone()).unwrap();
    assert_eq!(gpu.device_profile(), profile);
}
