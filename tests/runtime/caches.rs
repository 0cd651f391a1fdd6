//! `run_in_place`, which updates the cache of an op whose outputs are optional.

use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::Array;
use opkiln::ops::microsoft::{GroupQueryAttention, MultiHeadAttention};
use opkiln::{DType, Gpu, Tensor};

fn tensor(gpu: &Gpu, values: &[f32], shape: &[usize]) -> Tensor<f32> {
    Tensor::from_slice(gpu, values, shape).unwrap()
}

fn noise(seed: u64, count: usize) -> Vec<f32> {
    Array::random(DType::F32, &[count], seed).iter().map(|x| x.float() as f32).collect()
}

#[track_caller]
fn assert_near(got: &[f32], want: &[f32]) {
    assert!(got.len() == want.len() && got.iter().zip(want).all(|(a, b)| (a - b).abs() < 1e-4), "{got:?}\n{want:?}");
}

#[test]
fn a_cache_in_place_gives_what_one_call_does_until_it_is_full() {
    let gpu = Gpu::baseline().unwrap();
    let (qkv, [cos, sin]) = (noise(3, 9 * 64), [0, 1].map(|seed| tensor(&gpu, &noise(seed, 40), &[10, 4])));
    let op = GroupQueryAttention::new(4, 2).do_rotary(true).cos_cache(&cos).sin_cache(&sin);
    let last = |count: usize| Tensor::from_slice(&gpu, &[count as i32 - 1], [1]).unwrap();
    let part = |first: usize, end: usize| tensor(&gpu, &qkv[first * 64..end * 64], &[1, end - first, 64]);
    let whole = op.clone().with_present_key().run_all(&part(0, 9), &last(9), 9).unwrap();

    // What the cache holds past its tokens is never read.
    let [keys, values] = [0, 1].map(|_| tensor(&gpu, &[f32::NAN; 144], &[1, 2, 9, 8]));
    let (op, mut outputs) = (op.past_key(&keys).past_value(&values), Vec::new());
    for (first, end) in [(0, 4), (4, 7), (7, 8), (8, 9)] {
        outputs.extend(op.run_in_place(&part(first, end), &last(end), 9).unwrap().to_vec().unwrap());
    }
    assert_near(&outputs, &whole.output.to_vec().unwrap());
    let full = whole.present_key.unwrap().to_vec().unwrap();
    assert_eq!(keys.to_vec().unwrap(), full);
    let steps = gpu.explain(|| op.run_in_place(&part(8, 9), &last(9), 9)).unwrap();
    assert_eq!(steps.len(), 3, "nothing is copied");

    let error = op.run_in_place(&part(8, 9), &last(10), 10).unwrap_err();
    assert!(error.kind() == Invalid && error.to_string().contains("10 tokens don't fit a cache of 9"), "{error}");
    let error = op.run_in_place(&part(8, 9), &last(10), 9).unwrap().to_vec().unwrap_err();
    assert!(error.kind() == Fault && error.to_string().contains("doesn't fit the cache"), "{error}");
    assert_eq!(keys.to_vec().unwrap(), full);
}

#[test]
fn a_shared_buffer_in_place_gives_what_one_call_does() {
    let (gpu, qkv) = (Gpu::baseline().unwrap(), noise(4, 5 * 24));
    let part = |first: usize, end: usize| tensor(&gpu, &qkv[first * 24..end * 24], &[1, end - first, 2, 3, 4]);
    let op = MultiHeadAttention::new(2).unidirectional(true);
    let [keys, values] = [0, 1].map(|_| tensor(&gpu, &[f32::NAN; 40], &[1, 2, 5, 4]));
    let cached = |past: usize| op.clone().past_key(&keys).past_value(&values).past_sequence_length(past as i64);
    let step = |(first, end)| cached(first).run_in_place(&part(first, end)).unwrap().to_vec().unwrap();
    assert_near(&[(0, 3), (3, 4), (4, 5)].map(step).concat(), &op.run(&part(0, 5)).unwrap().to_vec().unwrap());
    assert!(cached(5).run_in_place(&part(4, 5)).unwrap_err().to_string().contains("don't fit a cache of 5"));
}
