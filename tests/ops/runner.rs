//! The case runner itself: files with slips in them, and files as upstream writes them.

use std::path::Path;

use opkiln::conformance::{Outcome, Report};
use serde_json::{Value as Json, json};

use crate::harness::RUNNERS;

/// Writes the files into a folder of the test's own, and runs that.
fn run_files(test: &str, files: &[(&str, Json)]) -> Report {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runner").join(test);
    for (path, json) in files {
        std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        std::fs::write(root.join(path), json.to_string()).unwrap();
    }
    RUNNERS[0].run_path(root).unwrap()
}

fn run(test: &str, op: &str, case: Json) -> Report {
    run_files(test, &[("test.json", json!({"op": op, "cases": [case]}))])
}

fn tensor(dtype: &str, shape: &[usize], values: Json) -> Json {
    json!({"dtype": dtype, "shape": shape, "data": {"kind": "values", "values": values}})
}

fn ints(values: &[i32]) -> Json {
    tensor("int32", &[values.len()], json!(values))
}

/// A sound file of Neg, with `value` put at a path of keys.
fn with(path: &str, value: Json) -> Json {
    let case = json!({"name": "n", "inputs": {"a": ints(&[1, 2])}, "outputs": {"y": ints(&[-1, -2])}});
    let mut file = json!({"op": "Neg", "cases": [case]});
    *path.split('/').fold(&mut file, |json, key| if key == "0" { &mut json[0] } else { &mut json[key] }) = value;
    file
}

#[track_caller]
fn assert_refused(test: &str, file: Json, parts: &[&str]) {
    let report = run_files(test, &[("test.json", file)]).to_string();
    let is_named = parts.iter().all(|part| report.contains(part));
    assert!(is_named && report.ends_with("0 passed, 1 failed, 0 skipped") && report.len() < 3000, "{report:.3000}");
}

#[test]
fn a_near_miss_of_a_key_is_refused() {
    for (path, meant) in [
        ("Op", "op"),
        ("fixture_arrays", "fixtureArrays"),
        ("cases/0/attributes", "attrs"),
        ("cases/0/atrs", "attrs"),
        ("cases/0/output", "outputs"),
        ("cases/0/inputs/a/sed", "seed"),
        ("cases/0/outputs/y/Data", "data"),
        ("cases/0/outputs/y/tolernace", "tolerance"),
        ("cases/0/outputs/y/rtol", "relTolerance"),
        ("cases/0/outputs/y/data/valeus", "values"),
    ] {
        let key = path.rsplit('/').next().unwrap();
        assert_refused("near", with(path, json!({})), &[&format!("\"{key}\": did you mean \"{meant}\"")]);
    }
}

#[test]
fn a_misplaced_key_is_refused() {
    for path in [
        "tolerance",
        "cases/0/op",
        "cases/0/data",
        "cases/0/y",
        "cases/0/inputs/a/tolerance",
        "cases/0/outputs/y/values",
        "cases/0/outputs/y/seed",
        "cases/0/outputs/y/data/start",
    ] {
        let key = path.rsplit('/').next().unwrap();
        assert_refused("misplaced", with(path, json!(1)), &[&format!("\"{key}\" is misplaced")]);
    }
    let case = json!({"axis": 9, "inputs": {"inputs": [ints(&[1])]}, "outputs": {"output": {}}});
    assert_refused("misplaced", json!({"op": "Concat", "cases": [case]}), &["\"axis\" is misplaced", "\"attrs\""]);
}

#[test]
fn a_value_of_the_wrong_type_is_refused() {
    for (path, value) in [
        ("op", json!(7)),
        ("cases/0/name", json!(7)),
        ("cases/0/attrs", json!([])),
        ("cases/0/tolerance", json!("loose")),
        ("cases/0/skipGpu", json!(7)),
        ("cases/0/inputs/a/seed", json!("7")),
        ("cases/0/inputs/a/data", json!([1, 2])),
        ("cases/0/outputs/y", json!(555)),
        ("cases/0/outputs/y/tolerance", json!(true)),
        ("cases/0/outputs/y/relTolerance", json!(-1)),
        ("cases/0/outputs/y/allowNaN", json!("yes")),
        ("cases/0/outputs/y/dist", json!("normal")),
    ] {
        let key = path.rsplit('/').next().unwrap();
        assert_refused("types", with(path, value.clone()), &[&format!("{key}: expected"), &format!("found {value}")]);
    }
    let random = json!({"dtype": "int32", "shape": [2], "dist": 7});
    assert_refused("types", with("cases/0/inputs/a", random), &["a: dist: expected a string"]);
}

#[test]
fn a_huge_shape_is_refused() {
    let huge = |dist| json!({"dtype": "int32", "shape": [4_000_000_000u64], "dist": dist});
    assert_refused("huge", with("cases/0/inputs/a", huge("permutation")), &["a: the shape [4000000000]", "67108864"]);
    assert_refused("huge", with("cases/0/inputs/a", huge("uniform")), &["a: ", "[4000000000]", "limit"]);
    let case = json!({"inputs": {"input": ints(&[1]), "shape": huge("uniform")}, "outputs": {"output": {}}});
    assert_refused("huge", json!({"op": "Reshape", "cases": [case]}), &["shape is", "[4000000000]", "65536"]);
}

#[test]
fn any_other_key_gets_a_warning() {
    for path in ["author", "cases/0/comment", "cases/0/inputs/a/note", "cases/0/outputs/y/name"] {
        let report = run_files("unknown", &[("test.json", with(path, json!("words")))]);
        let warning = format!("the key \"{}\"", path.rsplit('/').next().unwrap());
        assert!(report.all_passed() && report.to_string().contains(&warning), "{report}");
    }
}

#[test]
fn messages_quote_a_bounded_part() {
    let long = "é".repeat(100_000);
    for path in ["cases/0/inputs/a/dtype", "cases/0/inputs/a/shape", "cases/0/inputs/a/data/kind", "cases/0/outputs/y"]
    {
        assert_refused("long", with(path, json!(long)), &["éé…"]);
    }
    assert_refused("long", with(&format!("cases/0/attrs/{long}"), json!(1)), &["éé…"]);
}

#[test]
fn upstreams_layout_and_keys_are_read() {
    let floats = |data| json!({"dtype": "float32", "shape": [2], "data": data});
    let fixture = floats(json!({"kind": "values", "values": {"$ref": "#/fixtureArrays/pair"}}));
    let waves = floats(json!({"kind": "fillFloat32", "sinStep": 0.5, "cosStep": 0.25, "scale": 3}));
    let near = tensor("float32", &[2], json!([-1.25, -2]));
    let mut strict = near.clone();
    strict["tolerance"] = json!(0);
    let infinite = floats(json!({"kind": "constant", "value": "Infinity"}));
    let cases = json!([
        {"inputs": {"x": fixture}, "outputs": {"y": near}, "tolerance": 0.5},
        {"inputs": {"x": floats(json!({"kind": "negativeInfinity"}))}, "outputs": {"y": infinite}},
        {"inputs": {"x": waves}, "outputs": {"y": {}}},
        {"inputs": {"x": fixture}, "outputs": {"y": strict}, "tolerance": 0.5},
        {"inputs": {"x": floats(json!({"kind": "values", "values": {"$ref": "#/fixtureArrays/gone"}}))}},
        {"inputs": {"x": waves}, "outputs": {"y": near}},
        {"skipGpu": {"category": "todo", "reason": "too odd"}},
        {"inputs": {"x": tensor("float64", &[], json!([1]))}, "outputs": {"y": {}}},
    ]);
    let file = json!({"fixtureArrays": {"pair": [1, 2]}, "cases": cases});
    let files = [("ai.onnx.Neg/build/webgpu/test.json", file), ("ai.onnx.Neg/build/webgpu/metadata.json", json!({}))];
    let report = run_files("layout", &files);
    let outcomes: Vec<_> = report.cases().map(|(.., outcome)| outcome.to_string()).collect();
    let wanted =
        ["passed", "passed", "passed", "expected -1.25", "no #/fixtureArrays/gone", "published", "too odd", "float64"];
    assert!(outcomes.iter().zip(wanted).all(|(outcome, wanted)| outcome.contains(wanted)), "{report:#}");
    assert!(report.to_string().ends_with("3 passed, 2 failed, 3 skipped"), "{report}");
}

#[test]
fn upstreams_port_names_find_their_ports() {
    let (bools, longs) =
        (tensor("bool", &[2], json!([1, 0])), |values: &[i64]| tensor("int64", &[values.len()], json!(values)));
    let [one, two, three] = [1, 2, 3].map(|value| ints(&[value]));
    let trials = [
        ("Neg", json!({}), json!({"input": one}), json!({"output": ints(&[-1])})),
        ("Sub", json!({}), json!({"x": one, "y": three}), json!({"c": ints(&[-2])})),
        ("Where", json!({}), json!({"condition": bools, "x": one, "y": two}), json!({"output": ints(&[1, 2])})),
        ("Where", json!({}), json!({"cond": bools, "yT": one, "xT": two}), json!({"out": ints(&[2, 1])})),
        ("CastLike", json!({}), json!({"x": one, "targetType": longs(&[0])}), json!({"y": longs(&[1])})),
        ("Concat", json!({"axis": 0}), json!({"a": one, "b": two, "c": three}), json!({"y": ints(&[1, 2, 3])})),
        ("Concat", json!({"axis": 0}), json!({"x10": one, "x2": two}), json!({"y": ints(&[2, 1])})),
        ("Split", json!({"split": [1, 2]}), json!({"x": ints(&[1, 2, 3])}), json!({"y0": one, "y1": ints(&[2, 3])})),
        ("Reshape", json!({}), json!({"x": one, "shape": longs(&[1])}), json!({"y": one})),
    ];
    for (op, attrs, inputs, outputs) in trials {
        let report = run("ports", op, json!({"attrs": attrs, "inputs": inputs, "outputs": outputs}));
        assert!(report.all_passed(), "{inputs}: {report}");
    }
    for inputs in [json!({"zebra": one}), json!({"a": one, "x": two})] {
        let report = run("ports", "Neg", json!({"inputs": inputs, "outputs": {"y": {}}}));
        let is_refused = |outcome: &Outcome| outcome.to_string().contains("there is no input");
        assert!(report.cases().all(|(.., outcome)| is_refused(outcome)), "{report}");
    }
}
