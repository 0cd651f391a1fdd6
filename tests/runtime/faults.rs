//! Whom a fault is reported to.

use std::sync::Barrier;
use std::thread;

use opkiln::ErrorKind::Fault;
use opkiln::{Gpu, Tensor, ops};

use crate::{assert_error, gpu, words};

fn gather(gpu: &Gpu, index: i64) -> Tensor<u32> {
    ops::gather(&words(gpu, &[5, 6, 7]), &Tensor::scalar(gpu, index).unwrap()).unwrap()
}

#[test]
fn a_fault_has_the_index_and_the_bound() {
    let gpu = gpu();
    for index in [3, -4, 1 << 40, i64::MIN] {
        assert_error(gather(&gpu, index).to_vec(), Fault, &["Gather", &format!("it is {index}, and the bound is 3")]);
        gpu.check().unwrap();
    }
}

#[test]
fn the_next_reader_and_the_caller_are_told_once_and_nobody_else() {
    let gpu = gpu();
    let turn = Barrier::new(2);
    thread::scope(|scope| {
        let bystander = scope.spawn(|| {
            let good = gather(&gpu, 1);
            turn.wait();
            turn.wait();
            good.to_vec()
        });
        turn.wait();
        let bad = gather(&gpu, 9);
        let reader = scope.spawn(|| (gpu.check(), gpu.check())).join().unwrap();
        turn.wait();
        assert_eq!(bystander.join().unwrap().unwrap(), [6]);
        assert_error(reader.0, Fault, &["Gather", "out of range"]);
        reader.1.unwrap();
        assert_error(bad.to_vec(), Fault, &["Gather", "out of range"]);
        gpu.check().unwrap();
    });
}

#[test]
fn the_thread_that_runs_a_plan_is_told() {
    let gpu = gpu();
    let capture = || gpu.capture(|| Ok(gather(&gpu, 9))).unwrap();
    let plan = thread::scope(|scope| scope.spawn(capture).join().unwrap());
    plan.run().unwrap();
    assert_error(thread::scope(|scope| scope.spawn(|| gpu.check()).join().unwrap()), Fault, &["Gather"]);
    assert_error(plan.output().to_vec(), Fault, &["Gather"]);
}

#[test]
fn a_caller_is_told_however_the_reads_interleave() {
    let gpu = gpu();
    thread::scope(|scope| {
        let caller = scope.spawn(|| (0..200).for_each(|_| assert_error(gather(&gpu, 9).to_vec(), Fault, &["Gather"])));
        while !caller.is_finished() {
            drop(gpu.check());
        }
    });
}

#[test]
fn threads_that_have_ended_give_their_flags_back() {
    let gpu = gpu();
    for _ in 0..300 {
        thread::scope(|scope| drop(scope.spawn(|| gather(&gpu, 0)).join().unwrap()));
    }
    gpu.check().unwrap();
}
