//! WGSL's `alias`, which no kernel keeps.

use crate::generate_edited;

const DECLARED: (&str, &str) = ("@compute", "alias Factor = {{ dtypes.T }};\nalias Unused = Factor;\n@compute");
const USED: (&str, &str) = ("{{ dtypes.T }}(", "Factor(");

#[test]
fn a_template_with_aliases_gives_the_kernels_of_one_without() {
    assert_eq!(generate_edited("aliases", &[USED, DECLARED]), generate_edited("aliases", &[]));
    assert!(generate_edited("aliases", &[USED]).is_err());
}

#[test]
fn a_fault_quotes_the_text_as_it_was_written() {
    let error = generate_edited("alias fault", &[USED, DECLARED, ("params.factor", "missing")]).unwrap_err();
    assert!(error.contains("scale.wgsl.jinja:11:") && error.contains("Factor(missing)"), "{error}");
}
