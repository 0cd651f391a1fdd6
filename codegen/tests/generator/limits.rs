//! Past each limit in docs/manifest-format.md, the refusal is quick and names the limit.

use std::time::{Duration, Instant};

use crate::generate_edited;

/// Far above what any of these takes, and far below what it would take without its limit.
const QUICK: Duration = Duration::from_secs(20);

#[track_caller]
fn assert_refused(test: &str, edits: &[(&str, &str)], cause: &str) {
    let start = Instant::now();
    let message = generate_edited(test, edits).map(drop).unwrap_err();
    assert!(message.contains(cause), "{message:.600}");
    assert!(start.elapsed() < QUICK, "{:?}", start.elapsed());
}

/// `count` `derive` entries, each made from the one before, which is `$` in `step`.
fn chain(first: &str, step: &str, count: usize) -> String {
    let links = (1..=count).map(|i| format!("\"d{i}\": \"{}\", ", step.replace('$', &format!("d{}", i - 1))));
    format!("\"derive\": {{\"d0\": \"{first}\", {}", links.collect::<String>())
}

#[test]
fn files() {
    let padding = " ".repeat(1 << 20);
    assert_refused("files", &[("Café", &padding)], "bytes, and the limit is 1048576");
    assert_refused("files", &[("scales", &padding)], "bytes, and the limit is 1048576");
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_refused("files", &[("2.0", &nested)], "the JSON is nested more than 32 deep");
}

#[test]
fn expressions() {
    let count = "numel(shapes.x)";
    assert_refused("expressions", &[(count, &"1 + ".repeat(2000))], "has 8000 bytes, and the limit is 4096");
    for deep in [format!("{}1{}", "(".repeat(999), ")".repeat(999)), "-".repeat(999) + "1", "1+".repeat(999) + "1"] {
        assert_refused("expressions", &[(count, &deep)], "nested more than 64 deep");
    }
    assert_refused("expressions", &[("\"derive\": {", &chain(count, "$ + 1", 200))], "nested more than 128 deep");
}

#[test]
fn many_entries_take_time_in_proportion() {
    let entries = |step| chain("numel(shapes.x)", step, 30_000).replace(", ", ",\n");
    assert_refused("entries", &[("\"derive\": {", &entries("$ + 1"))], "nested more than 128 deep");
    assert_refused("entries", &[("\"derive\": {", &entries("x$"))], "unknown name `xd0`");

    // A tree, in which each entry is the sum of two others, so that all become locals.
    let entry = |i: usize| match i {
        ..8192 => format!("\"t{i}\": \"t{} + t{}\", ", 2 * i, 2 * i + 1),
        _ => format!("\"t{i}\": \"ranks.x + {i}\", "),
    };
    let tree = format!("\"derive\": {{{}", (1..16384).rev().map(entry).collect::<String>());
    let start = Instant::now();
    let text = generate_edited("entries", &[("\"derive\": {", &tree), ("\"attrs.factor\"", "\"float(t1)\"")]).unwrap();
    assert!(text.contains("let t16383 ") && start.elapsed() < QUICK, "{:?}", start.elapsed());
}

#[test]
fn a_value_that_doubles_at_each_step() {
    let doubled = chain("'x'", "$ ~ $", 50);
    assert_refused("doubles", &[("\"derive\": {", &doubled), ("{{ lanes }}", "{{ d50 }}")], "grows past 65536");
}

#[test]
fn an_expression_that_doubles_at_each_step_stays_small() {
    let doubled = chain("numel(shapes.x)", "$ + $", 50);
    let text =
        generate_edited("shared", &[("\"derive\": {", &doubled), ("\"attrs.factor\"", "\"float(d50)\"")]).unwrap();
    assert!(text.len() < 50_000, "{}", text.len());
}

#[test]
fn templates() {
    let refused = |body: &str, cause: &str| assert_refused("templates", &[("{{ lanes }}", body)], cause);
    refused(
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "more than 5000000 instructions",
    );
    refused("{% for a in range(9999) %}{{ 'x' * 999 }}{% endfor %}", "a kernel has at most 2097152 bytes");
    refused("{% include 'scale.wgsl.jinja' %}", "recursion limit");
    refused("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion limit");
}

#[test]
fn skeletons_and_dtypes() {
    let extends = ("\"name\":", "\"extends\": \"manifest.json\", \"name\":");
    assert_refused("skeletons", &[extends], "more than 8 deep");
    let variables = ("{\"T\":", "{\"A\": \"all\", \"B\": \"all\", \"C\": \"all\", \"D\": \"all\", \"T\":");
    assert_refused("skeletons", &[variables], "more than 4096 assignments");
}

#[test]
fn families() {
    let family = |axes: usize, id: &str| {
        let axes: Vec<_> = (0..axes).map(|i| format!("\"a{i}\": [0, 1]")).collect();
        format!(
            "\"variantFamilies\": [{{\"axes\": {{{}}}, \"variants\": [{{\"id\": \"{id}\"}}]}}], \"name\":",
            axes.join(", ")
        )
    };
    assert_refused("families", &[("\"name\":", &family(60, "x"))], "more than 4096 variants");
    assert_refused("families", &[("\"name\":", &family(11, &"x".repeat(500_000)))], "more than 16777216 bytes");
}
