//! Reads that a loop polls, and what a wait for one waits for.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Instant;

use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::{Reading, Storable, Tensor, ops};

use crate::{assert_error, both_modes, gpu, words};

fn spin<T: Storable>(reading: &mut Reading<T>) -> opkiln::Result<Vec<T>> {
    loop {
        if let Some(values) = reading.poll()? {
            return Ok(values);
        }
    }
}

/// Flips `busy` some times, and then `marker` once.
fn step(busy: &Tensor<u32>, times: usize, marker: &Tensor<u32>) {
    let flip = |x| ops::BitwiseNot::new().run_into(x, x).unwrap();
    (0..times).for_each(|_| flip(busy));
    flip(marker);
}

#[test]
fn a_reading_gives_the_values_at_its_start_once() {
    fn shared(_: &(impl Send + Sync + 'static)) {}
    for gpu in both_modes() {
        let x = words(&gpu, &[1, 2]);
        let mut first = x.start_read().unwrap();
        x.write(&[3, 4]).unwrap();
        let second = ops::bitwise_not(&x).unwrap().start_read().unwrap();
        drop((x.start_read(), x));
        shared(&first);
        assert_eq!(second.wait().unwrap(), [!3, !4]);
        assert_eq!(spin(&mut first).unwrap(), [1, 2]);
        assert_error(first.poll(), Invalid, &["already"]);
        assert_error(first.wait(), Invalid, &["already"]);
        assert_eq!(words(&gpu, &[]).start_read().unwrap().wait().unwrap(), [0u32; 0]);
        assert_error(gpu.capture(|| words(&gpu, &[1]).start_read()), Invalid, &["capture"]);
    }
}

#[test]
fn a_reading_reports_the_faults_before_it_and_none_after() {
    let gpu = gpu();
    let x = words(&gpu, &[1, 2]);
    let before = x.start_read().unwrap();
    ops::gather(&x, &Tensor::from_slice(&gpu, &[5i32], [1]).unwrap()).unwrap();
    let mut after = x.start_read().unwrap();
    assert_eq!(before.wait().unwrap(), [1, 2]);
    assert_error(spin(&mut after), Fault, &["Gather"]);
}

#[test]
fn a_wait_ends_before_later_work_does() {
    let gpu = gpu();
    let marker = words(&gpu, &[0]);
    // For each round: whether the first step was still running before the wait, and the second after it.
    let (mut rounds, start) = (Vec::new(), Instant::now());
    while !rounds.contains(&[true; 2]) && (rounds.len() < 4 || start.elapsed().as_secs() < 5) {
        // A fast device needs larger dispatches for a step to outlast the encoding of the next.
        let count = (1 << (21 + rounds.len().min(7))).min(gpu.max_tensor_bytes() as usize / 4);
        let busy = Tensor::zeros(&gpu, [count]).unwrap();
        let [mut first, mut second] = [4, 32].map(|times| {
            step(&busy, times, &marker);
            marker.start_read().unwrap()
        });
        let early = first.poll().unwrap();
        let was_running = early.is_none();
        assert_eq!(early.unwrap_or_else(|| first.wait().unwrap()), [!0]);
        let late = second.poll().unwrap();
        rounds.push([was_running, late.is_none()]);
        assert_eq!(late.unwrap_or_else(|| second.wait().unwrap()), [0]);
    }
    // A software driver may finish one submission before it takes the next, and then nothing is waited for.
    let had_to_wait = rounds.iter().any(|[was_running, _]| *was_running);
    assert!(rounds.contains(&[had_to_wait, true]), "{rounds:?}");
}

#[test]
fn an_executor_does_not_spin_on_a_read() {
    let gpu = gpu();
    let (busy, marker) = (Tensor::zeros(&gpu, [1 << 22]).unwrap(), words(&gpu, &[0]));
    step(&busy, 4, &marker);
    let (mut read, mut polls, start) = (pin!(marker.read()), 0, Instant::now());
    let values = pollster::block_on(poll_fn(|context| {
        polls += 1;
        read.as_mut().poll(context)
    }));
    assert_eq!(values.unwrap(), [!0]);
    assert!(polls <= 200 + start.elapsed().as_millis(), "{polls} polls in {:?}", start.elapsed());
}
