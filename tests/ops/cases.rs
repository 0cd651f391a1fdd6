//! Every op's own test.json.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use opkiln::conformance::{Case, Outcome};
use opkiln::dynamic::{self, Op};

use crate::harness::RUNNERS;

/// A line for each op: its name, how many kernels its cases take, and how many it has.
const COVERAGE: &str = "tests/ops/kernels.txt";

pub fn case_file(op: &Op) -> PathBuf {
    let mut files = std::fs::read_dir("ops").unwrap().map(|set| set.unwrap().path().join(op.label()).join("test.json"));
    files.find(|file| file.exists()).unwrap_or_else(|| panic!("{op:?} has no test.json"))
}

/// `OPKILN_CASES` names ops and sets as `OPKILN_OPS` does, but needs no new build.
pub fn is_wanted(op: &Op) -> bool {
    let names = |list: String| case_file(op).iter().any(|part| list.split(',').any(|name| part == name));
    // Those with a bracket are copies that a sweep made.
    !op.name().contains('[') && std::env::var("OPKILN_CASES").map_or(true, names)
}

fn problems(op: &Op) -> Vec<String> {
    let cases = Case::read_file(case_file(op)).unwrap();
    assert!(!cases.is_empty(), "{op:?} has no cases");
    let mut problems = Vec::new();
    let mut untaken: BTreeSet<_> = RUNNERS.iter().flat_map(|runner| op.variants(runner.gpu())).collect();
    // An op with several stages leaves the variants of the ops that its graph calls to their cases.
    let stages: BTreeSet<_> = untaken.iter().map(|variant| variant.split_once('.').map(|(called, _)| called)).collect();
    if stages.len() > 1 {
        untaken.retain(|variant| !variant.contains('.'));
    }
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

/// Counted on the baseline, which is the same on every device. The test above checks what these kernels compute.
fn kernels_taken(op: &Op) -> usize {
    let (runner, mut taken) = (&RUNNERS[1], BTreeSet::new());
    for case in Case::read_file(case_file(op)).unwrap() {
        let args = runner.upload(&case).unwrap();
        taken.extend(runner.gpu().explain(|| op.run(runner.gpu(), &args)).unwrap().iter().map(|step| step.wgsl()));
    }
    taken.len()
}

/// `UPDATE_SNAPSHOTS=1` records the counts.
#[test]
fn the_cases_take_no_fewer_kernels_than_recorded() {
    let text = std::fs::read_to_string(COVERAGE).unwrap();
    let mut lines: BTreeMap<_, _> =
        text.lines().map(|line| line.split_once(' ').unwrap()).map(|(op, counts)| (op, counts.to_owned())).collect();
    let (mut fewer, mut sums) = (Vec::new(), [0, 0]);
    for op in dynamic::ops().iter().filter(|op| is_wanted(op)) {
        let (taken, all) = (kernels_taken(op), op.kernels.len());
        let recorded = lines.insert(op.label(), format!("{taken} of {all}"));
        // An op that isn't listed yet needs one, unless it has none.
        let least = recorded.map_or(all.min(1), |counts| counts.split(' ').next().unwrap().parse().unwrap());
        fewer.extend((taken < least).then(|| format!("{op:?}: the cases take {taken} of {all} kernels, not {least}")));
        sums = [sums[0] + taken, sums[1] + all];
    }
    println!("the cases take {} of {} kernels", sums[0], sums[1]);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        let text: String = lines.iter().map(|(op, counts)| format!("{op} {counts}\n")).collect();
        return std::fs::write(COVERAGE, text).unwrap();
    }
    assert!(fewer.is_empty(), "\n{}\nAdd cases or, if kernels went away, update {COVERAGE}", fewer.join("\n"));
}
