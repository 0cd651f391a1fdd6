//! A skeleton's parameters and private steps, and libraries that are included twice.

use crate::{assert_snapshot, generate_edited};

const EXTENDS: (&str, &str) = ("\"name\":", "\"extends\": \"limited.json\", \"name\":");
const LONGEST: (&str, &str) = ("\"derive\": {", "\"derive\": {\"longest\": 99, ");
const GRID: &str = "{% include \"common/grid.wgsl.jinja\" %}";

#[test]
fn one_error_lists_the_missing_parameters() {
    assert_snapshot("parameters", &generate_edited("parameters", &[EXTENDS]).unwrap_err());
    for (edit, name) in [
        (("{{ lanes }}", "{{ sign }}"), "`sign`"),
        ((GRID, "{% include sign %}"), "`sign`"),
        (("\"bindings\": [", "\"bindings\": [\"extra\", "), "`bindings.extra`"),
        (("common/grid.wgsl", "extra.wgsl"), "`extra.wgsl.jinja`"),
    ] {
        let error = generate_edited("parameters", &[EXTENDS, LONGEST, edit]).unwrap_err();
        assert!(error.contains("lacks parameters") && error.contains(name) && !error.contains("`longest`"), "{error}");
    }
}

#[test]
fn a_parameter_that_nothing_reads_is_not_needed() {
    let replaced = ("\"derive\": {", "\"derive\": {\"fits\": \"ranks.x < 3\", ");
    assert!(generate_edited("unread", &[EXTENDS, replaced]).unwrap().contains("x is too long"));
    let error = generate_edited("unread", &[EXTENDS, replaced, ("if count %", "if cuont %")]).unwrap_err();
    assert!(error.contains("unknown name `cuont`") && !error.contains("parameters"), "{error}");
}

#[test]
fn templates_do_not_see_private_steps() {
    let error = generate_edited("private", &[EXTENDS, LONGEST, ("{{ lanes }}", "{{ _most }}")]).unwrap_err();
    assert!(error.contains("`_most` is undefined"), "{error}");
}

#[test]
fn a_library_counts_once() {
    let twice = format!("{GRID}\n{GRID}");
    assert_eq!(generate_edited("twice", &[(GRID, &twice)]).unwrap(), generate_edited("twice", &[]).unwrap());
}
