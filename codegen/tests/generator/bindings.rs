//! A binding's `width` and `from`.

use crate::generate_edited;

const X: &str = r#"{"arg": "x", "elementType": "$element"}"#;
const Y: &str = r#"{"arg": "y", "elementType": "$element"}"#;
const SCRATCH: (&str, &str) =
    (r#""id": "only","#, r#""id": "only", "intermediates": [{"id": "spare", "dtype": "T", "shape": "[count]"}],"#);

fn kernels(text: &str) -> Vec<&str> {
    text.split("==== ").filter(|file| file.starts_with("wgsl/")).collect()
}

#[test]
fn a_width_stands_for_a_vector_type() {
    let edits = [(X, r#"{"arg": "x", "width": "lanes"}"#), (Y, r#"{"arg": "y", "width": "lanes"}"#)];
    assert_eq!(generate_edited("width", &edits).unwrap(), generate_edited("width", &[]).unwrap());
    let error = generate_edited("width", &[(X, r#"{"arg": "x", "width": 8}"#)]).unwrap_err();
    assert!(error.contains("a vector has 1 to 4 components"), "{error}");
}

#[test]
fn a_choice_of_tensors_costs_no_kernel() {
    let from = r#"{"name": "x", "width": "lanes", "buffer": "read-only-storage",
        "from": [{"when": "count > 9", "scratch": "spare"}, {"arg": "x"}]}"#;
    let (text, plain) =
        (generate_edited("from", &[SCRATCH, (X, from)]).unwrap(), generate_edited("from", &[]).unwrap());
    assert!(!kernels(&plain).is_empty());
    assert_eq!(kernels(&text), kernels(&plain));
    let code = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let choice = code.split_once("> 9").unwrap().1;
    assert!(choice.contains("{ call.bind_scratch(0, 0); } else { call.bind_input(0, 0); }"), "{text}");
}

#[test]
fn unsound_choices_are_refused() {
    let read = r#""buffer": "read-only-storage","#;
    for (keys, from, message) in [
        (read, "", "the last choice must always hold"),
        (read, r#"{"when": "count > 9", "arg": "x"}"#, "the last choice must always hold"),
        (read, r#"{"scratch": "spare"}, {"arg": "x"}"#, "`when` is missing"),
        (read, r#"{"when": "count > 9"}, {"arg": "x"}"#, "`arg` is missing"),
        (read, r#"{"when": "count > 9", "arg": "y"}, {"arg": "x"}"#, "`x` is bound again as `y`"),
        ("", r#"{"when": "count > 9", "scratch": "spare"}, {"arg": "x"}"#, "another element type or access"),
        (r#""arg": "x","#, r#"{"arg": "x"}"#, "unknown key `arg`"),
    ] {
        let binding = format!(r#"{{"name": "x", "width": "lanes", {keys} "from": [{from}]}}"#);
        let error = generate_edited("choices", &[SCRATCH, (X, &binding)]).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
