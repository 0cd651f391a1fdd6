//! Mistakes in graphs. The crate tests/graphs runs sound ones.

use std::fs;
use std::path::Path;

use opkiln_codegen::Generator;

use crate::assert_snapshot;

const FAULTS: [&str; 19] = [
    r#""graph": {}"#,
    r#""graph": {"y": "rellu(x)"}"#,
    r#""graph": {"y": "relu(xx)"}"#,
    r#""graph": {"y": "relu(x, x)"}"#,
    r#""graph": {"y": "leakyRelu(x, alhpa=2)"}"#,
    r#""graph": {"y": "add(x, a=x)"}"#,
    r#""graph": {"y": "add(x)"}"#,
    r#""graph": {"y": "cast(x)"}"#,
    r#""graph": {"y": "x + whole"}"#,
    r#""graph": {"y": "whole * 0.5"}"#,
    r#""graph": {"y": "gelu(x, approximate='fast')"}"#,
    r#""graph": {"y": "matMul(x, 2)"}"#,
    r#""graph": {"y": "x + maybe"}"#,
    r#""graph": {"y": "reshape(x, whole)"}"#,
    r#""graph": {"y": "reshape(x, [-1])"}"#,
    r#""graph": {"y": "topK(x, 1)"}"#,
    r#""graph": {"y": "mine(x)"}"#,
    r#""outputs": {"y": {}}, "graph": {"y": "-x", "z": "-y"}"#,
    r#""outputs": {"y": {"dtype": "float32", "shape": []}}, "variants": [], "graph": {"z": "reshape(x, [-1])"}"#,
];

fn error(test: &str, rest: &str) -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
    let inputs =
        r#""x": {"dtype": "float32"}, "whole": {"dtype": "int32"}, "maybe": {"dtype": "float32", "optional": true}"#;
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("manifest.json"), format!("{{\"name\": \"Mine\", \"inputs\": {{{inputs}}},\n{rest}}}"))
        .unwrap();
    let error = Generator::new().runtime("..").ops(&folder).generate().expect_err(rest);
    error.to_string().replace(&format!("{}/", folder.display()), "")
}

#[test]
fn each_fault_is_named_where_it_is() {
    assert_snapshot("graphs", &FAULTS.map(|fault| error("graph faults", fault)).join("\n"));
}

#[test]
fn a_domain_picks_among_ops_of_one_name() {
    let call = |op: &str| error("domains", &format!(r#""graph": {{"y": "{op}(x, approximate='fast')"}}"#));
    assert!(call("com.microsoft.gelu").contains("Gelu has no `approximate`"));
    for op in ["gelu", "ai.onnx.Gelu"] {
        assert!(call(op).contains("approximate can't be"), "{}", call(op));
    }
    assert!(call("com.microsoft.relu").contains("there is no op `com.microsoft.relu`"));
}

#[test]
fn a_graph_has_a_limit() {
    let entries: String = (1..10_000).map(|i| format!(r#", "v{i}": "-v{}""#, i - 1)).collect();
    assert!(error("long graph", &format!(r#""graph": {{"v0": "-x"{entries}}}"#)).contains("at most 256 calls"));
}
