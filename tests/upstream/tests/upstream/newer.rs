//! The seven manifests that need declared calls, `viewAlias`, `length`, `storage` or a shape from the caller.

use std::collections::BTreeSet;

use opkiln::conformance::{Array, Attribute, Case, Expected, Outcome, Runner};
use opkiln::{DType, ErrorKind, Gpu, Tensor};
use opkiln_upstream as ops;

use crate::support::{Read, broadcast};
use crate::{activation, both_modes, layout, reduce};

use DType::{Bool, F16, F32, I8, I32, I64};

include!("../../calls.rs");

/// opkiln's references, which know some ports by other names.
fn reference(case: &Case) -> Option<Vec<Array>> {
    let renamed = |name: &str| {
        let mut case = case.clone();
        case.inputs[0].0 = name.into();
        case
    };
    match case.op.as_str() {
        "BiasAdd" => {
            let (x, skip) = (case.input("X"), case.input("skip"));
            let bias = broadcast(&case.input("bias"), x.shape());
            let (dtype, shape) = (x.dtype(), x.shape().to_vec());
            Some(vec![Array::from_fn(dtype, &shape, move |i| {
                x.at(i).float() + bias.at(i).float() + skip.at(i).float()
            })])
        }
        "LeakyRelu" => activation::reference(&renamed("a")),
        "GlobalMaxPool" => reduce::reference(case),
        _ => layout::reference(&renamed("input")),
    }
}

/// Whole numbers, so that sums are exact in f16 too.
fn input(name: &str, dtype: DType, shape: &[usize]) -> (String, Array) {
    let values = Array::uniform(I32, shape, name.len() as u64, -100, 100);
    (name.into(), Array::from_fn(dtype, shape, move |i| values.at(i)))
}

fn case(op: &str, inputs: Vec<(String, Array)>, attrs: &[(&str, Attribute)]) -> Case {
    let mut case = Case::new(op);
    case.inputs = inputs;
    case.attrs = attrs.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
    case.outputs.push(("y".into(), Expected::default()));
    case
}

/// In both modes every case passes, and every variant is taken.
fn check(cases: &[Case]) {
    for gpu in both_modes() {
        let runner = Runner::new(gpu, ops::DYNAMIC).reference(reference);
        let mut untaken = BTreeSet::from_iter(runner.op(&cases[0].op).unwrap().variants(runner.gpu()));
        for case in cases {
            match runner.run(case) {
                Outcome::Passed { variant } => drop(variant.map(|variant| untaken.remove(variant))),
                outcome => panic!("{case:?}: {outcome}"),
            }
        }
        assert!(untaken.is_empty(), "{untaken:?}");
    }
}

#[test]
fn identity_runs_with_its_own_templates() {
    let each = |shape| [F32, F16, I8].map(|dtype| case("Identity", vec![input("input", dtype, shape)], &[]));
    check(&SHAPES.map(each).concat());
}

#[test]
fn flatten() {
    let each = |(shape, axis): (&[usize], i64)| {
        [F16, I64].map(|dtype| case("Flatten", vec![input("input", dtype, shape)], &[("axis", axis.into())]))
    };
    check(&[(&[2, 3, 4][..], -1), (&[3, 5], 0), (&[1031], 1), (&[0, 2], 1)].map(each).concat());
}

#[test]
fn leaky_relu() {
    let mut cases = vec![case("LeakyRelu", vec![input("x", F32, &[4])], &[])];
    for shape in SHAPES {
        let pairs = ALPHAS.into_iter().zip([F32, F16]);
        cases.extend(
            pairs.map(|(alpha, dtype)| case("LeakyRelu", vec![input("x", dtype, shape)], &[("alpha", alpha.into())])),
        );
    }
    check(&cases);
}

#[test]
fn bias_add() {
    let each = |shape: [usize; 3]| {
        let inputs =
            |dtype| vec![input("X", dtype, &shape), input("bias", dtype, &shape[2..]), input("skip", dtype, &shape)];
        [F32, F16].map(|dtype| case("com.microsoft.BiasAdd", inputs(dtype), &[]))
    };
    check(&ROWS.map(each).concat());
}

#[test]
fn global_max_pool() {
    let each = |shape: &[usize]| {
        [F32, F16].map(|dtype| {
            let mut case = case("GlobalMaxPool", vec![input("x", dtype, shape)], &[]);
            case.outputs[0].1.shape = Some([&shape[..2], &vec![1; shape.len() - 2]].concat());
            case
        })
    };
    check(&[&[2, 3, 5][..], &[1, 2, 8, 8], &[2, 1, 33, 31]].map(each).concat());
}

#[test]
fn space_to_depth() {
    let each = |(shape, size): ([usize; 4], i64)| {
        [F16, Bool]
            .map(|dtype| case("SpaceToDepth", vec![input("input", dtype, &shape)], &[("blocksize", size.into())]))
    };
    check(&BLOCKS.map(each).concat());
}

#[test]
fn trilu() {
    let mut cases = Vec::new();
    for ((shape, upper), dtype) in MATRICES.into_iter().zip([F16, I32, F32]) {
        for k in [None, Some(-1), Some(2), Some(i32::MIN)] {
            let mut inputs = vec![input("input", dtype, shape)];
            inputs.extend(k.map(|k| ("k".into(), Array::new(I64, &[], [k]))));
            cases.push(case("Trilu", inputs, &[("upper", upper.into())]));
        }
    }
    check(&cases);
}

#[test]
fn a_call_that_isnt_declared_lists_those_that_are() {
    let gpu = Gpu::new().unwrap();
    let zeros = |shape: &[usize]| Tensor::<f32>::zeros(&gpu, shape).unwrap();
    let error = ops::identity(&zeros(&[4, 2])).unwrap_err();
    let listed = SHAPES.map(|shape| format!("(x: {shape:?})")).join(", ");
    let parts = ["Identity", &listed, "x: float32[4, 2]"];
    assert!(
        error.kind() == ErrorKind::Unsupported && parts.iter().all(|part| error.to_string().contains(part)),
        "{error}"
    );

    let error = ops::LeakyRelu::new().alpha(0.5).run(&zeros(&[2, 4])).unwrap_err().to_string();
    assert!(error.contains("(x: [2, 4], alpha: 0.1)") && error.contains("alpha = 0.5"), "{error}");
}

#[test]
fn identity_into_its_own_input_dispatches_nothing() {
    let gpu = Gpu::new().unwrap();
    let x = Tensor::from_slice(&gpu, &[1, 2, 3], [3]).unwrap();
    assert!(gpu.explain(|| ops::Identity::new().run_into(&x, &x)).unwrap().is_empty());
    assert_eq!(gpu.explain(|| ops::identity(&x)).unwrap().len(), 1);
}
