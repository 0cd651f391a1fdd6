//! The generator on one small op, as it is and with each kind of fault.
//!
//! `UPDATE_SNAPSHOTS=1 cargo test -p opkiln-codegen` rewrites the snapshots.

use std::fs;
use std::path::Path;

use opkiln_codegen::Generator;

const MANIFEST: &str = include_str!("fixtures/Scale/manifest.json");
const TEMPLATE: &str = include_str!("fixtures/Scale/scale.wgsl.jinja");

/// The generated files as one text, or the error.
fn generate(test: &str, manifest: &str, template: &str) -> Result<String, String> {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("généré {test}"));
    let folder = root.join("Scale");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("manifest.json"), manifest).unwrap();
    fs::write(folder.join("scale.wgsl.jinja"), template).unwrap();
    match Generator::new().for_opkiln().runtime("..").ops(&folder).generate() {
        Ok(generated) => Ok(generated
            .files()
            .map(|(path, text)| format!("==== {path}\n{text}"))
            .collect::<String>()
            .replace(&format!("généré {test}"), "set")),
        Err(error) => Err(error.to_string().replace(&format!("{}/", root.display()), "")),
    }
}

/// With each `(old, new)` replaced in the one file that has it.
fn generate_edited(test: &str, edits: &[(&str, &str)]) -> Result<String, String> {
    let mut files = [MANIFEST.to_owned(), TEMPLATE.to_owned()];
    for (old, new) in edits {
        let file = files.iter_mut().find(|file| file.contains(old)).unwrap_or_else(|| panic!("no file has {old}"));
        *file = file.replacen(old, new, 1);
    }
    generate(test, &files[0], &files[1])
}

#[track_caller]
fn assert_snapshot(name: &str, actual: &str) {
    let path = format!("tests/snapshots/{name}.txt");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, actual).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == actual, "{path} differs from:\n{actual}");
}

#[test]
fn the_rust_is_as_in_the_snapshot() {
    let text = generate("clean", MANIFEST, TEMPLATE).unwrap();
    // Two dtypes, two widths and two modes.
    assert_eq!(text.matches("==== wgsl/").count(), 8);
    let rust = text.split("==== ").find(|file| file.starts_with("scale.op.rs")).unwrap();
    // Kernels are named by a hash, which a new Rust may compute differently.
    let unhashed = rust.split("wgsl::K").enumerate().map(|(i, part)| if i == 0 { part } else { &part[16..] });
    assert_snapshot("rust", &unhashed.collect::<Vec<_>>().join("wgsl::K…"));
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let clean = generate("saved", MANIFEST, TEMPLATE);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(generate("saved", &windows(MANIFEST), &windows(TEMPLATE)), clean);
    let reordered =
        [("\"name\": \"Scale\",", ""), ("\"variants\"", "\"name\": \"Scale\", \"variants\""), ("é", "\\u00e9")];
    assert_eq!(generate_edited("saved", &reordered), clean);
}

#[test]
fn faults_get_these_messages() {
    let declarations = "{{ env.wgsl.resourceDeclarations }}";
    let by_hand = |x: &str, count: &str| {
        format!(
            "struct P {{ count: {count}, factor: f32 }}\n@group(0) @binding(0) var<storage, {x}> x: array<{{{{ element }}}}>;\n\
             @group(0) @binding(1) var<storage, read_write> y: array<{{{{ element }}}}>;\n@group(0) @binding(2) var<uniform> params: P;"
        )
    };
    assert!(generate_edited("faults", &[(declarations, &by_hand("read", "u32"))]).is_ok());
    let (writable, signed) = (by_hand("read_write", "u32"), by_hand("read", "i32"));
    let extra = format!("{declarations}@group(0) @binding(7) var<storage> z: u32;");
    let cap = ("\"count\": \"numel", "\"cap\": \"device.limits.maxComputeWorkgroupSizeX\", \"count\": \"numel");
    let faults: &[(&str, &[(&str, &str)])] = &[
        ("not JSON", &[("\"float16\"]", "\"float16\",]")]),
        ("a repeated key", &[("\"id\": \"only\",", "\"id\": \"only\", \"id\": \"twice\",")]),
        ("a misspelt key", &[("\"dispatch\"", "\"dispach\"")]),
        ("a misspelt name", &[("if count %", "if cuont %")]),
        ("a misspelt port", &[("numel(shapes.x)", "numel(shapes.z)")]),
        ("a misspelt function", &[("numel(", "numle(")]),
        ("a misspelt dtype", &[("float16", "flaot16")]),
        ("a misspelt enum value", &[("lanes == 4", "attrs.mode == \\\"negatd\\\"")]),
        ("bad syntax", &[("count % 4 == 0", "count % 4 = 0")]),
        ("a type error", &[("count % 4 == 0", "shapes.x % 4 == 0")]),
        ("two errors at once", &[("count % 4 == 0", "count"), ("'vec4<' ~ dtypes.T", "'vec4<' ~ dtypes.U")]),
        ("a cycle", &[("\"shape\": \"shapes.x\"", "\"shape\": \"[count]\""), ("numel(shapes.x)", "numel(shapes.y)")]),
        ("a name used too early", &[cap, ("device.limits.maxComputeWorkgroupSizeX", "count")]),
        ("a missing template", &[("scale.wgsl", "scales.wgsl")]),
        ("a shape read by a template", &[("if i < params.count", "if i < {{ count }}u")]),
        ("an undefined name in a template", &[("{{ lanes }}", "{{ lane }}")]),
        ("a branch on the device", &[cap, ("{{ lanes }}", "{% if cap > 64 %}many{% endif %}")]),
        ("bad Jinja", &[("{{ lanes }}", "{% if lanes %}")]),
        (
            "an endless template",
            &[("{{ lanes }}", "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}")],
        ),
        ("a huge kernel", &[("{{ lanes }}", "{% for a in range(9999) %}{{ 'x' * 999 }}{% endfor %}")]),
        ("bad WGSL", &[("let i = group_index", "let i = groop_index")]),
        ("WGSL that is bad for one dtype", &[("{{ dtypes.T }}(", "f32(")]),
        ("a binding that disagrees", &[(declarations, &writable)]),
        ("params that disagree", &[(declarations, &signed), ("< params.count", "< u32(params.count)")]),
        ("a binding that the manifest lacks", &[(declarations, &extra)]),
        (
            "a workgroup size that disagrees",
            &[("@workgroup_size({{ tunables.WORKGROUP_SIZE }})", "@workgroup_size(32)")],
        ),
        ("a feature that isn't required", &[("+ thread;", "+ subgroupAdd(thread);")]),
        ("nothing for default limits", &[("{\"default\": 64}", "{\"default\": 512}")]),
        ("too many kernels", &[("\"name\":", "\"maxKernels\": 7, \"name\":")]),
        ("a later format", &[("\"name\":", "\"formatVersion\": 2, \"name\":")]),
    ];
    let message =
        |(name, edits): &(&str, &[_])| format!("#### {name}\n\n{}", generate_edited("faults", edits).expect_err(name));
    assert_snapshot("faults", &faults.iter().map(message).collect::<String>());
}

#[test]
fn no_damage_to_a_manifest_makes_it_panic() {
    let pieces = [
        "null",
        "0",
        "-1",
        "1e99",
        "true",
        "[]",
        "{}",
        "\"\"",
        "\"x\"",
        "\"T\"",
        "\"'é'\"",
        "\"[1][2]\"",
        "\"1 // 0\"",
        "\"self\"",
        "\"$\"",
    ];
    let strings: Vec<_> = MANIFEST.match_indices('"').map(|(at, _)| at).collect();
    let mut refused = 0;
    for (i, quotes) in strings.chunks(2).enumerate() {
        for piece in pieces.iter().skip(i % 3).step_by(3) {
            let damaged = [&MANIFEST[..quotes[0]], piece, &MANIFEST[quotes[1] + 1..]].concat();
            refused += usize::from(generate("damage", &damaged, TEMPLATE).is_err());
        }
    }
    assert!(refused > 200, "{refused}");
}
