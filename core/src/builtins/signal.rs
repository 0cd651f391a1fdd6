//! How a Fourier transform is factored, and where a mel filter bank's bands lie.

use crate::eval::{Eval, Ints, MAX_LIST, add, mul, pow2_ceil};
use crate::fault;

/// The invocations of `signal/fft.wgsl.jinja`, and the values that each holds.
const THREADS: i64 = 256;
const HELD: i64 = 16;
/// The longest of several passes. A workgroup then has eight lines, which lie side by side in memory.
const LONGEST_PASS: i64 = 512;

/// A transform that one workgroup does in stages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SignalStages {
    /// Four bits for each, from the lowest up: its radix less one.
    pub radices: i64,
    /// The invocations that share a line.
    pub team: i64,
    /// The lines of a workgroup.
    pub lines: i64,
}

/// Factors `length` into radices of 16, 3, 5 and 7, after one of 2, 4 or 8. Fails where a workgroup can't take it.
pub fn signal_stages(length: i64) -> Eval<SignalStages> {
    let unfit = fault!("one workgroup can't transform a length of {}", length);
    if !(2..=THREADS * HELD).contains(&length) {
        return Err(unfit);
    }
    let (mut stages, mut rest, mut shift) = (SignalStages::default(), length, 0);
    let mut take = |radix: i64, rest: &mut i64| {
        let each = HELD / radix;
        stages.team = stages.team.max((length / radix + each - 1) / each);
        stages.radices |= (radix - 1) << shift;
        (*rest, shift) = (*rest / radix, shift + 4);
    };
    let first = 1 << (length.trailing_zeros() % 4);
    if first > 1 {
        take(first, &mut rest);
    }
    for radix in [16, 3, 5, 7] {
        while rest % radix == 0 {
            take(radix, &mut rest);
        }
    }
    if rest != 1 || stages.team > THREADS {
        return Err(unfit);
    }
    Ok(SignalStages { lines: THREADS / stages.team, ..stages })
}

/// A transform of any length, as passes that [`signal_stages`] takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SignalPlan {
    /// The product of the passes.
    pub size: i64,
    /// Whether the length has a prime factor above 7, and so is a convolution with a chirp (Bluestein).
    pub chirps: bool,
    pub passes: Ints,
}

/// Cuts a transform of `length` into passes. A length of one has none.
pub fn signal_plan(length: i64) -> Eval<SignalPlan> {
    if length < 1 {
        return Err(fault!("a transform can't have a length of {}", length));
    }
    let chirps = !is_smooth(length);
    let size = if chirps { pow2_ceil(mul(length, 2)?)? } else { length };
    if signal_stages(size).is_ok() {
        return Ok(SignalPlan { size, chirps, passes: Ints::of(&[size])? });
    }
    let (mut passes, mut rest) = (Ints::default(), size);
    while let Some(pass) = (2..=rest.min(LONGEST_PASS)).rev().find(|pass| rest % pass == 0) {
        passes.push(pass)?;
        rest /= pass;
    }
    Ok(SignalPlan { size, chirps, passes })
}

fn is_smooth(mut length: i64) -> bool {
    for prime in [2, 3, 5, 7] {
        while length % prime == 0 {
            length /= prime;
        }
    }
    length == 1
}

/// Sixteen of the bins at which the bands start, peak and end, from the `first` on. `bank` is
/// `[bands, dft_length, sample_rate]`.
///
/// Each is rounded down, so the kernel's f32 would put some a whole bin off.
pub fn signal_mel_edges(bank: &[i64], lower: f64, upper: f64, first: i64) -> Eval<Ints> {
    let &[bands, dft_length, sample_rate] = bank else {
        return Err(fault!("a filter bank has three numbers"));
    };
    let mel = |hertz: f64| 2595.0 * (1.0 + hertz / 700.0).log10();
    let step = (mel(upper) - mel(lower)) / (bands as f64 + 2.0);
    Ints::try_collect((0..MAX_LIST as i64).map(|i| {
        let edge = add(first, i)?.min(add(bands, 1)?);
        let hertz = 700.0 * (10f64.powf((mel(lower) + step * edge as f64) / 2595.0) - 1.0);
        Ok(((dft_length as f64 + 1.0) * hertz / sample_rate as f64) as i64)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_multiply_to_the_length_and_fit_a_workgroup() {
        for length in 2..5000 {
            let Ok(SignalStages { radices, team, lines }) = signal_stages(length) else {
                assert!(!is_smooth(length) || length > 3584, "{length}");
                continue;
            };
            assert_eq!((0..8).map(|stage| (radices >> (4 * stage) & 15) + 1).product::<i64>(), length);
            assert!(lines >= 1 && lines * team <= THREADS && lines * length <= THREADS * HELD);
        }
        assert_eq!(signal_stages(400), Ok(SignalStages { radices: 0x44f, team: 27, lines: 9 }));
    }

    #[test]
    fn passes_multiply_to_the_size() {
        for length in (1..9000).chain([1 << 25, 3i64.pow(15), 7i64.pow(8), 16_777_259]) {
            let SignalPlan { size, chirps, passes } = signal_plan(length).unwrap();
            assert!(if chirps { size >= 2 * length - 1 } else { size == length });
            assert!(passes.iter().product::<i64>() == size && passes.iter().all(|pass| signal_stages(*pass).is_ok()));
        }
        assert!(signal_plan(0).is_err() && signal_plan(i64::MAX).is_err());
    }

    #[test]
    fn edges_are_those_of_onnx() {
        let edges = signal_mel_edges(&[8, 16, 8192], 0.0, 4096.0, 0).unwrap();
        assert_eq!(edges[..11], [0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 6]);
    }
}
