//! The word behind `opaque_zero()`.

use crate::generate_edited;

const CALL: (&str, &str) = ("y[i] = x[i]", "y[i + opaque_zero()] = x[i]");
const PARAMS: &str = r#""params": {"count": "count // lanes", "factor": "attrs.factor"},"#;

fn squeezed(test: &str, edits: &[(&str, &str)]) -> String {
    generate_edited(test, edits).unwrap().split_whitespace().collect()
}

#[test]
fn it_is_the_last_of_the_params() {
    let text = squeezed("opaque", &[CALL]);
    assert!(text.contains("factor:f32,opaque_zero:u32,}") && text.contains("returnparams.opaque_zero;"), "{text}");
    assert!(text.contains("Params(12)"), "{text}");
}

#[test]
fn it_takes_padding_where_there_is_some() {
    let list = ("\"params\": {", "\"params\": {\"dims\": \"shapes.x\", ");
    assert!(squeezed("opaque padded", &[CALL, list]).contains("Params(48)"));
    let full = ("\"params\": {", "\"params\": {\"dims\": \"shapes.x\", \"a\": 1, \"b\": 2, ");
    assert!(squeezed("opaque full", &[CALL, full]).contains("Params(64)"));
}

#[test]
fn a_pass_with_no_params_gains_them() {
    let text = squeezed("opaque bare", &[CALL, (PARAMS, ""), ("params.count", "4u"), ("params.factor", "2.0")]);
    assert!(text.contains("Params(4)") && text.contains("returnopaque_params.opaque_zero;"), "{text}");
}

#[test]
fn a_fault_after_it_keeps_its_place() {
    let error = generate_edited("opaque fault", &[CALL, ("params.count", "missing")]).unwrap_err();
    assert!(error.contains("scale.wgsl.jinja:8:12"), "{error}");
}
