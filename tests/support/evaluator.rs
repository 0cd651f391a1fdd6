//! A plain evaluator of manifests, for ops that map one tensor to another of its shape.
//!
//! It interprets the JSON at run time with minijinja's own expression engine, so it shares nothing with the generator.

use std::collections::BTreeMap;

use minijinja::{Environment, Value, context};
use opkiln::conformance::Array;
use opkiln::dynamic::{AnyTensor, Args, Op};
use opkiln::{DType, Gpu};
use serde_json::Value as Json;

fn environment() -> Environment<'static> {
    let dtype = |name: &str| DType::from_name(name).unwrap();
    let mut environment = Environment::new();
    environment.add_function("numel", |shape: Vec<i64>| shape.iter().product::<i64>());
    environment.add_function("ceilDiv", |a: f64, b: f64| (a / b).ceil() as i64);
    environment.add_function("min", |a: i64, b: i64| a.min(b));
    environment.add_function("f16Ok", |_: &str| true);
    environment.add_function("onnxDtypeCode", move |name: &str| dtype(name).onnx_code());
    environment.add_function("dtypeBytes", move |name: &str| dtype(name).stored_bytes());
    environment.add_function("dtypeBits", move |name: &str| dtype(name).bits());
    environment
}

fn select(manifest: &Json, ports: [&str; 2], dtype: DType, shape: &[usize]) -> Option<String> {
    let each = |keys: [&str; 2], value: Value| Value::from_pairs(keys.map(|key| (key, value.clone())));
    let tunables = manifest["tunables"].as_object().unwrap().iter();
    let tunables = tunables.map(|(name, value)| (name.as_str(), value.get("default").unwrap_or(value).as_i64()));
    let limits = context!(maxComputeInvocationsPerWorkgroup => 256, maxComputeWorkgroupSizeX => 256, maxComputeWorkgroupsPerDimension => 65535);
    let mut names = BTreeMap::from([
        ("shapes", each(ports, shape.to_vec().into())),
        ("ranks", each(ports, shape.len().into())),
        ("tensorDtypes", each(ports, dtype.to_string().into())),
        ("logicalDtypes", each(["T", "U"], dtype.to_string().into())),
        ("dtypes", each(["T", "U"], (if dtype.is_signed() { "i32" } else { "u32" }).into())),
        ("attrs", context!(to => dtype.onnx_code())),
        ("tunables", Value::from_pairs(tunables)),
        ("device", context!(limits)),
    ]);
    let environment = environment();
    let evaluate = |json: &Json, names: &BTreeMap<&str, Value>| {
        environment.compile_expression(json.as_str().unwrap()).unwrap().eval(Value::from_pairs(names.clone())).unwrap()
    };
    // serde_json sorts keys, so entries are evaluated again until all have seen what they depend on.
    let derive = manifest["derive"].as_object().unwrap();
    names.extend(derive.keys().map(|name| (name.as_str(), Value::from(1))));
    for (name, expression) in derive.iter().cycle().take(derive.len() * derive.len()) {
        names.insert(name, evaluate(expression, &names));
    }
    let holds = |when: &Json| {
        when.as_array()
            .map_or(std::slice::from_ref(when), Vec::as_slice)
            .iter()
            .all(|guard| guard.is_null() || evaluate(guard, &names).is_true())
    };
    let variants = manifest["variants"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|variant| holds(&manifest["when"]) && holds(&variant["when"]));
    let best = variants.min_by_key(|variant| -variant["priority"].as_i64().unwrap_or(0))?;
    (!shape.contains(&0)).then(|| best["id"].as_str().unwrap().to_owned())
}

/// Checks that the generated code takes the variant that the evaluator does, on seeded shapes.
pub fn check_selection(gpu: &Gpu, op: &Op, manifest: &Json, ports: [&str; 2], dtype: DType) {
    let mut taken = std::collections::BTreeSet::new();
    for seed in 0..120u64 {
        let longest = [0, 40_000, 9, 40][seed as usize % 4];
        let shape: Vec<_> = Array::uniform(DType::U32, &[seed as usize % 4], seed, 0, longest)
            .iter()
            .map(|dim| dim.int() as usize)
            .collect();
        let bytes = vec![0; shape.iter().product::<usize>() * dtype.bits() as usize / 8];
        let mut args = Args::new().input(ports[0], AnyTensor::from_bytes(gpu, dtype, &bytes, &shape).unwrap());
        if manifest["attributes"].get("to").is_some() {
            args = args.attribute("to", dtype);
        }
        let variant = gpu.explain(|| op.run(gpu, &args)).unwrap().first().map(|step| step.variant());
        assert_eq!(variant, select(manifest, ports, dtype, &shape).as_deref(), "{op:?} on {dtype}{shape:?}");
        taken.extend(variant);
    }
    assert!(taken.len() > 1, "{op:?} only ever took {taken:?}");
}
