//! Each kind of mistake in an op, and its message.

use crate::{MANIFEST, TEMPLATE, assert_snapshot, generate, generate_edited};

#[test]
fn faults_get_these_messages() {
    let declarations = "{{ env.wgsl.resourceDeclarations }}";
    let by_hand = |x: &str, count: &str| {
        format!(
            "struct P {{ count: {count}, factor: f32 }}\n@group(0) @binding(0) var<storage, {x}> x: array<{{{{ element }}}}>;\n\
             @group(0) @binding(1) var<storage, read_write> y: array<{{{{ element }}}}>;\n@group(0) @binding(2) var<uniform> params: P;"
        )
    };
    generate_edited("faults", &[(declarations, &by_hand("read", "u32"))]).unwrap();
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
        (
            "two errors at once",
            &[("count % 4 == 0", "count in 4"), ("\"count\": \"numel", "\"u\": \"dtypes.U\", \"count\": \"numel")],
        ),
        ("a cycle", &[("\"shape\": \"shapes.x\"", "\"shape\": \"[count]\""), ("numel(shapes.x)", "numel(shapes.y)")]),
        ("a name used too early", &[cap, ("device.limits.maxComputeWorkgroupSizeX", "count")]),
        ("a missing template", &[("scale.wgsl", "scales.wgsl")]),
        ("a shape read by a template", &[("if i < params.count", "if i < {{ count }}u")]),
        ("an undefined name in a template", &[("{{ lanes }}", "{{ lane }}")]),
        ("a branch on the device", &[cap, ("{{ lanes }}", "{% if cap > 64 %}many{% endif %}")]),
        ("bad Jinja", &[("{{ lanes }}", "{% if lanes %}")]),
        ("bad WGSL", &[("let i = group_index", "let i = groop_index")]),
        ("WGSL that is bad for one dtype", &[("{{ dtypes.T }}(", "f32(")]),
        ("a binding that disagrees", &[(declarations, &writable)]),
        ("params that disagree", &[(declarations, &signed), ("< params.count", "< u32(params.count)")]),
        ("an index with no fault", &[("\"elementType\"", "\"reportsIndex\": true, \"elementType\"")]),
        ("a binding that the manifest lacks", &[(declarations, &extra)]),
        (
            "a workgroup size that disagrees",
            &[("@workgroup_size({{ tunables.WORKGROUP_SIZE }})", "@workgroup_size(32)")],
        ),
        ("a feature that isn't required", &[("+ thread;", "+ subgroupAdd(thread);")]),
        ("nothing for default limits", &[("{\"default\": 64}", "{\"default\": 512}")]),
        ("too many kernels", &[("\"name\":", "\"maxKernels\": 7, \"name\":")]),
        ("a name with an accent", &[("\"factor\": {", "\"facteur_é\": {")]),
        ("names that are one in Rust", &[("\"factor\": {", "\"X\": {}, \"factor\": {")]),
        ("values that are one in Rust", &[("\"negated\"]", "\"negated\", \"PLAIN\"]")]),
        ("a misspelt variant", &[("\"id\": \"only\",", "\"id\": \"only\", \"supersededBy\": \"other\",")]),
        ("a pair the wrong way round", &[("\"params\":", "\"viewAlias\": [[\"y\", \"x\"]], \"params\":")]),
        ("a grid with no axis left", &[("{\"threads\":", "{\"x\": 1, \"y\": 1, \"z\": 1, \"threads\":")]),
        ("a storage that is too narrow", &[("{\"dtype\": \"T\"}", "{\"dtype\": \"int64\", \"storage\": \"int8\"}")]),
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
    let (mut tried, mut refused) = (0, 0);
    for quotes in strings.chunks(2) {
        for piece in pieces {
            let damaged = [&MANIFEST[..quotes[0]], piece, &MANIFEST[quotes[1] + 1..]].concat();
            tried += 1;
            refused += usize::from(generate("damage", &damaged, TEMPLATE).is_err());
        }
    }
    // Some damage is harmless, such as another description.
    assert!(refused > 600 && refused < tried, "{refused} of {tried}");
}

#[test]
fn a_message_quotes_a_bounded_part_of_a_long_line() {
    let long = "é".repeat(100_000);
    let manifest = MANIFEST.replace('\n', " ").replace("Café", &long).replace("\"dispatch\"", "\"dispach\"");
    let message = generate("long", &manifest, TEMPLATE).unwrap_err();
    let column = manifest.split("\"dispach").next().unwrap().chars().count() + 1;
    assert!(message.len() < 1000 && message.contains(&format!("manifest.json:1:{column}\n")), "{message:.1000}");
    let (quote, carets) = message.lines().zip(message.lines().skip(1)).find(|(_, next)| next.contains('^')).unwrap();
    assert_eq!(quote.chars().skip(carets.find('^').unwrap()).take(9).collect::<String>(), "\"dispach\"");

    let (key, wgsl) = (format!("\"{long}\": 1, \"name\":"), format!("/* {long} */ let i = groop_index"));
    for edit in
        [("\"name\":", key.as_str()), ("let i = group_index", &wgsl), ("{{ lanes }}", &format!("{long}{{{{ lane }}}}"))]
    {
        let message = generate_edited("long", &[edit]).unwrap_err();
        assert!(message.len() < 2500 && message.contains("éé"), "{message:.3000}");
    }
}
