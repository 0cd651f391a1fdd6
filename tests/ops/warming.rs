//! `warm_up_any_shape`, on a device that counts pipelines and compiles none.
#![cfg(unix)]

use std::collections::BTreeMap;

use opkiln::conformance::{Case, Runner};
use opkiln::dynamic::{self, AnyTensor, Args};
use opkiln::{Gpu, Result, Tensor};

/// `wc` takes each kernel's text, and nothing is ever dispatched.
fn counting_gpu(baseline: bool) -> Gpu {
    opkiln::__private::stand_in("wc".as_ref(), baseline).unwrap()
}

/// All that must stay the same from call to call.
fn kind(case: &Case) -> String {
    let mut inputs: Vec<_> = case.inputs.iter().map(|(port, array)| (port, array.dtype())).collect();
    inputs.dedup();
    let outputs: Vec<_> = case.outputs.iter().map(|(port, expected)| (port, expected.dtype)).collect();
    format!("{inputs:?} {outputs:?} {:?}", case.attrs)
}

#[test]
fn one_case_warms_all_that_differ_from_it_in_shape() {
    let mut checked = 0;
    for op in dynamic::ops().iter().filter(|op| crate::cases::is_wanted(op)) {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for case in Case::read_file(crate::cases::case_file(op)).unwrap() {
            kinds.entry(kind(&case)).or_default().push(case);
        }
        for cases in kinds.values().filter(|cases| cases.len() > 1) {
            let gpu = counting_gpu(false);
            let runner = Runner::sampling(gpu.clone(), &[op], 0);
            let args: Vec<_> = cases.iter().map(|case| runner.upload(case).unwrap()).collect();
            gpu.warm_up_any_shape(|| op.run(&gpu, &args[0])).unwrap();
            let count = gpu.pipeline_count();
            for (case, args) in cases.iter().zip(&args).skip(1) {
                gpu.warm_up(|| op.run(&gpu, args)).unwrap();
                assert_eq!(gpu.pipeline_count(), count, "{op:?}: {} after {}", case.name, cases[0].name);
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

fn zeros(gpu: &Gpu, shape: &[usize]) -> AnyTensor {
    Tensor::from_slice(gpu, &vec![0.0f32; shape.iter().product()], shape).unwrap().into()
}

fn call(gpu: &Gpu, op: &str, inputs: &[&AnyTensor]) -> Result<AnyTensor> {
    let op = dynamic::op(op)?;
    let args = op.inputs().iter().zip(inputs).fold(Args::new(), |args, (port, input)| args.input(port.name(), *input));
    Ok(op.run(gpu, &args)?.remove(0))
}

/// Much as an encoder's layer.
fn layer(gpu: &Gpu, tokens: usize, width: usize) -> Result<AnyTensor> {
    let scale = zeros(gpu, &[width]);
    let x = call(gpu, "MatMul", &[&zeros(gpu, &[1, 1, tokens, width]), &zeros(gpu, &[width, width])])?;
    let x = call(gpu, "Add", &[&x, &scale])?;
    let x = call(gpu, "LayerNormalization", &[&call(gpu, "Attention", &[&x, &x, &x])?, &scale])?;
    ["Transpose", "Softmax", "ReduceMean"].into_iter().try_fold(x, |x, op| call(gpu, op, &[&x]))
}

#[test]
fn an_empty_call_warms_a_layer_for_every_size() {
    for baseline in [false, true] {
        let (gpu, plain) = (counting_gpu(baseline), counting_gpu(baseline));
        gpu.warm_up_any_shape(|| layer(&gpu, 0, 8)).unwrap();
        plain.warm_up(|| layer(&plain, 128, 64)).unwrap();
        let counts = [gpu.pipeline_count(), plain.pipeline_count()];
        for (tokens, width) in [1, 3, 16, 128, 5001].into_iter().flat_map(|n| [1, 7, 32, 64, 100, 128].map(|w| (n, w)))
        {
            gpu.warm_up(|| layer(&gpu, tokens, width)).unwrap();
            plain.warm_up(|| layer(&plain, tokens, width)).unwrap();
            assert_eq!(gpu.pipeline_count(), counts[0], "at {tokens} by {width}");
        }
        assert!(plain.pipeline_count() > counts[1], "these sizes need more kernels than one of them does");
    }
}

#[test]
fn what_no_shape_can_reach_is_left_alone() {
    let gpu = counting_gpu(false);
    let (op, args) = (dynamic::op("Gelu").unwrap(), Args::new().input("X", zeros(&gpu, &[8])));
    gpu.warm_up_any_shape(|| op.run(&gpu, &args)).unwrap();
    let count = gpu.pipeline_count();
    gpu.warm_up(|| op.run(&gpu, &args.attribute("approximate", "tanh"))).unwrap();
    assert!(gpu.pipeline_count() > count);
}
