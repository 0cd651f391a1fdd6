//! What a sound op becomes. The crate in tests/awkward also compiles and runs ops with awkward names and text.

use crate::{MANIFEST, TEMPLATE, assert_snapshot, generate};

#[test]
fn the_rust_is_as_in_the_snapshot() {
    let text = generate("rust", MANIFEST, TEMPLATE).unwrap();
    let rust = text.split("==== ").find(|file| file.starts_with("scale.op.rs")).unwrap();
    // Kernels are named by a hash, which a new Rust may compute differently.
    let unhashed = rust.split("wgsl::K").enumerate().map(|(i, part)| if i == 0 { part } else { &part[16..] });
    assert_snapshot("rust", &unhashed.collect::<Vec<_>>().join("wgsl::K…"));
}

#[test]
fn there_is_a_kernel_for_each_dtype_width_and_mode() {
    let text = generate("wgsl", MANIFEST, TEMPLATE).unwrap();
    let files = text.split("==== ").filter(|file| file.starts_with("wgsl/"));
    let mut kernels: Vec<_> = files.map(|file| file.split_once('\n').unwrap().1).collect();
    kernels.sort();
    assert_eq!(kernels.len(), 2 * 2 * 2);
    assert_snapshot("wgsl", &[kernels[0], kernels[7]].join("\n"));
}
