//! Files as people save them.

use serde_json::Value;

use crate::{MANIFEST, TEMPLATE, assert_snapshot, generate, generate_edited};

#[test]
fn line_ends_marks_and_escapes_change_nothing() {
    let clean = generate("saved", MANIFEST, TEMPLATE).unwrap();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(generate("saved", windows(MANIFEST), windows(TEMPLATE)).unwrap(), clean);
    assert_eq!(generate("saved", MANIFEST.replace('\n', "").replace("  ", "\t"), TEMPLATE).unwrap(), clean);
    assert_eq!(generate_edited("saved", &[("é", "\\u00e9"), ("//", "\\/\\/")]).unwrap(), clean);
}

#[test]
fn sorted_keys_change_nothing() {
    // `derive` is the one object here whose order has a meaning and isn't alphabetical.
    let manifest = MANIFEST.replace("element\"", "unit\"");
    let sorted = serde_json::from_str::<Value>(&manifest).unwrap().to_string();
    assert!(sorted.starts_with("{\"attributes\""), "{sorted}");
    assert_eq!(generate("sorted", sorted, TEMPLATE).unwrap(), generate("sorted", MANIFEST, TEMPLATE).unwrap());
}

#[test]
fn an_accent_in_a_template_reaches_the_kernel() {
    let text = generate_edited("accent", &[("scales", "échelonne")]).unwrap();
    assert!(text.contains("// Each invocation échelonne 4 elements."), "{text}");
}

#[test]
fn what_is_not_json_gets_a_file_a_line_and_a_cause() {
    let edited = |old: &str, new: &str| MANIFEST.replacen(old, new, 1).into_bytes();
    let latin1 = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<_>>();
    let files = [
        ("empty", Vec::new()),
        ("cut short", MANIFEST.as_bytes()[..200].to_vec()),
        ("a comment", edited("\"inputs\"", "// What it takes\n  \"inputs\"")),
        ("single quotes", edited("\"Scale\"", "'Scale'")),
        ("curly quotes", edited("\"Scale\"", "“Scale”")),
        ("a missing comma", edited("\"Scale\",", "\"Scale\"")),
        ("a line break in a string", edited("by a factor", "by a\nfactor")),
        ("Python's True", edited("{\"dtype\": \"T\"}", "{\"dtype\": \"T\", \"optional\": True}")),
        ("text after the end", format!("{MANIFEST}}}").into_bytes()),
        ("Latin-1", latin1(MANIFEST)),
        ("UTF-16", format!("\u{feff}{MANIFEST}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    let message = |(name, file): &(&str, Vec<u8>)| {
        format!("#### {name}\n\n{}", generate("text", file, TEMPLATE).expect_err(name))
    };
    let template = generate("text", MANIFEST, latin1(&TEMPLATE.replace("let i", "let é"))).unwrap_err();
    assert_snapshot(
        "not-json",
        &format!("{}#### a template in Latin-1\n\n{template}", files.iter().map(message).collect::<String>()),
    );
}
