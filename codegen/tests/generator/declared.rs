//! Declared calls: the kernels that they give, and each way to get one wrong. tests/format runs such ops.

use opkiln_codegen::Call;

use crate::{MANIFEST, TEMPLATE, generate_for};

/// With a template that prints the input's size.
fn generate(test: &str, calls: impl IntoIterator<Item = Call>) -> Result<String, String> {
    generate_for(test, MANIFEST, TEMPLATE.replace("params.count", "{{ count // lanes }}u"), Vec::from_iter(calls))
}

fn scale(shape: &[usize]) -> Call {
    Call::new("Scale").shape("x", shape)
}

#[test]
fn each_call_gets_just_the_kernels_that_it_needs() {
    // The second has the first's size, the fourth has nothing to do, and the last has one dtype.
    let calls = [scale(&[2, 4]), scale(&[8]), scale(&[3]), scale(&[0]), scale(&[5]).dtype("T", "float32")];
    let text = generate("declared", calls).unwrap();
    let counts = ["fn main(", "i < 2u", "i < 3u", "i < 5u"].map(|part| text.matches(part).count());
    assert_eq!(counts, [5, 2, 2, 1]);
}

#[test]
fn what_is_left_open_still_cant_be_printed() {
    for calls in [vec![], vec![Call::new("Scale").value("factor", 3)]] {
        let message = generate("open", calls).unwrap_err();
        assert!(message.contains("reads `count`") && message.contains("`Generator::declare`"), "{message}");
    }
}

#[test]
fn a_wrong_declaration_is_named() {
    let sound = || scale(&[4]);
    for (call, cause) in [
        (Call::new("Scael"), "there is no such op"),
        (sound().shape("y", [4]), "`y` takes no shape from a call"),
        (sound().shape("x", [4]), "`x` is given more than once"),
        (sound().value("facter", 1), "did you mean `factor`?"),
        (sound().value("factor", "big"), "`factor` is big, and must be a float"),
        (sound().value("mode", "odd"), "must be one of [plain, negated]"),
        (sound().dtype("T", "int32"), "`T` can't be `int32`"),
        (scale(&[1; 5]), "Scale doesn't accept the declared call (x: [1, 1, 1, 1, 1], factor: 2, mode: plain)"),
    ] {
        let message = generate("wrong", [sound(), call]).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    let message = generate("wrong", (0..1025).map(|n| scale(&[n]))).unwrap_err();
    assert!(message.contains("1025 declared calls, and the limit is 1024"), "{message}");
}
