//! Every op's own test.json.

use std::collections::BTreeSet;

use opkiln::conformance::{Case, Outcome};
use opkiln::dynamic;

use crate::harness::RUNNERS;

#[test]
fn every_case_passes_and_every_variant_is_taken() {
    let sets: Vec<_> = std::fs::read_dir("ops").unwrap().map(|set| set.unwrap().path()).collect();
    let mut problems = Vec::new();
    assert!(!dynamic::ops().is_empty());
    // The others are copies that a sweep made.
    for op in dynamic::ops().iter().filter(|op| !op.name().contains('[')) {
        let file = sets.iter().map(|set| set.join(op.name()).join("test.json")).find(|file| file.exists());
        let cases = Case::read_file(file.unwrap_or_else(|| panic!("{op:?} has no test.json"))).unwrap();
        assert!(!cases.is_empty(), "{op:?} has no cases");
        let mut untaken: BTreeSet<_> = RUNNERS.iter().flat_map(|runner| op.variants(runner.gpu())).collect();
        for (runner, mode) in RUNNERS.iter().zip(["native", "baseline"]) {
            for case in &cases {
                match runner.run(case) {
                    Outcome::Passed { variant } => drop(variant.map(|variant| untaken.remove(variant))),
                    outcome => problems.push(format!("{op:?} {} ({mode}): {outcome}", case.name)),
                }
            }
        }
        problems.extend(untaken.iter().map(|variant| format!("{op:?}: no case passed on the variant {variant}")));
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}
