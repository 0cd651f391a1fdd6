//! Every op's own test.json.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use opkiln::conformance::{Case, Outcome};
use opkiln::dynamic::{self, Op};

use crate::harness::RUNNERS;

fn case_file(op: &Op) -> PathBuf {
    let mut files = std::fs::read_dir("ops").unwrap().map(|set| set.unwrap().path().join(op.name()).join("test.json"));
    files.find(|file| file.exists()).unwrap_or_else(|| panic!("{op:?} has no test.json"))
}

/// `OPKILN_CASES` names ops and sets as `OPKILN_OPS` does, but needs no new build.
fn is_wanted(op: &Op) -> bool {
    let names = |list: String| case_file(op).iter().any(|part| list.split(',').any(|name| part == name));
    // Those with a bracket are copies that a sweep made.
    !op.name().contains('[') && std::env::var("OPKILN_CASES").map_or(true, names)
}

fn problems(op: &Op) -> Vec<String> {
    let cases = Case::read_file(case_file(op)).unwrap();
    assert!(!cases.is_empty(), "{op:?} has no cases");
    let mut problems = Vec::new();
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
    problems
}

#[test]
fn every_case_passes_and_every_variant_is_taken() {
    let ops: Vec<_> = dynamic::ops().iter().filter(|op| is_wanted(op)).collect();
    assert!(!ops.is_empty());
    let waiting = Mutex::new(ops.into_iter());
    let work = || std::iter::from_fn(|| waiting.lock().unwrap().next()).flat_map(|op| problems(op)).collect::<Vec<_>>();
    let problems: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn every_op_states_its_opsets() {
    for op in dynamic::ops() {
        let newest = if op.domain() == "ai.onnx" { 29 } else { 1 };
        assert_eq!(op.opsets().map(|opsets| *opsets.end()), Some(newest), "{op:?}");
        // Before 13, these flatten their input.
        if ["Softmax", "LogSoftmax", "Hardmax"].contains(&op.name()) {
            assert_eq!(op.opsets(), Some(13..=29));
        }
    }
}
