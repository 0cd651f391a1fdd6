//! Einsum, as an op. Compiled models plan theirs: see .ci/onnx.

use opkiln::DType::{self, F16, F32, I32, I64, U32, U64};
use opkiln::ErrorKind::{Invalid, Unsupported};

use crate::harness::{Rng, Trial, around};

fn einsum(rng: &mut Rng, dtype: DType, equation: &str, shapes: &[impl AsRef<[usize]>]) -> Trial {
    let trial = Trial::new("Einsum").attr("equation", equation);
    let trial = shapes.iter().fold(trial, |trial, shape| trial.input("inputs", rng.array(dtype, shape.as_ref())));
    trial.tolerance(1e-4, if dtype == F16 { 1e-3 } else { 1e-5 })
}

/// With `lengths` for the letters from `a` on.
fn lettered(rng: &mut Rng, dtype: DType, equation: &str, lengths: &[usize]) -> Trial {
    let shape = |term: &str| term.bytes().map(|letter| lengths[usize::from(letter - b'a')]).collect::<Vec<_>>();
    einsum(rng, dtype, equation, &equation.split("->").next().unwrap().split(',').map(shape).collect::<Vec<_>>())
}

#[test]
fn any_equation() {
    let mut rng = Rng::new(1);
    for round in 0..200 {
        let lengths = [(); 5].map(|_| rng.below(4) + usize::from(round % 8 != 0));
        let (wide, mut terms, mut shapes) = (rng.shape(round % 3, 3), Vec::new(), Vec::new());
        for _ in 0..1 + rng.below(4) {
            let letters: Vec<_> = (0..rng.below(4)).map(|_| rng.below(5)).collect();
            let broadcast = rng.below(12);
            let mut shape: Vec<_> = letters.iter().map(|i| if *i == broadcast { 1 } else { lengths[*i] }).collect();
            let mut term: String = letters.iter().map(|i| &"ijKbA"[*i..=*i]).collect();
            if rng.flip() {
                let at = rng.below(letters.len() + 1);
                term.insert_str(at, "...");
                shape.splice(at..at, rng.broadcasting_to(&wide));
            }
            terms.push(term);
            shapes.push(shape);
        }
        let mut equation = terms.join(", ");
        if round % 4 != 0 {
            let mut output: Vec<_> = ["i", "j", "K", "b", "A", "..."].into();
            output.retain(|label| equation.contains(label) && rng.flip());
            output.sort_by_cached_key(|_| rng.below(100));
            equation = format!("{equation} -> {}", output.concat());
        }
        einsum(&mut rng, [F32, F32, F16, I32, U32, I64, U64][round % 7], &equation, &shapes).check();
    }
}

#[test]
fn products_in_any_layout_take_the_tiles() {
    let mut rng = Rng::new(2);
    let equations = "dac,dcb->dab dac,dbc->dab dca,dcb->dba adc,bdc->dab adc,cbe->abde aec,cbd->ebad aac,cb->ab \
        acd,cdb->ab acd,bcd->ba dac,cb->adb daec,edcb->aebd";
    for equation in equations.split_whitespace() {
        for lengths in [[20, 16, 8, 4, 2], [17, 19, 5, 3, 2]] {
            let variants = lettered(&mut rng, F32, equation, &lengths).check();
            assert_eq!(variants, [Some("tiles_small"); 2], "{equation}");
        }
    }
    assert_eq!(lettered(&mut rng, F32, "acd,dcb->ab", &[20, 16, 3, 4]).check(), [Some("general"); 2]);
    // A batch of one broadcasts.
    einsum(&mut rng, F32, "...ik,...kj", &[&[3, 1, 20, 6][..], &[2, 6, 24]]).check();
}

#[test]
fn around_the_tiles() {
    let mut rng = Rng::new(3);
    for (side, depth) in around(&[64, 128]).zip(around(&[16, 8])) {
        lettered(&mut rng, F32, "ac,cb->ab", &[side, side, depth]).check();
    }
    for (side, depth) in around(&[128]).zip(around(&[32])) {
        let (variant, _) =
            lettered(&mut rng, F32, "dac,dcb->dab", &[128, side.min(128), depth, 4]).check_on_two_cores();
        assert_eq!(variant, Some("tiles_large"));
    }
    // The sums are split.
    lettered(&mut rng, F32, "ac,bc->ba", &[18, 17, 1500]).check();
}

#[test]
fn around_the_lanes_of_a_sum() {
    let mut rng = Rng::new(4);
    for length in around(&[16, 256, 2048]) {
        for equation in ["ab,ab->a", "ba,ba->a", "cab,bc->c"] {
            lettered(&mut rng, I32, equation, &[5, length, 3]).check();
        }
    }
}

#[test]
fn bad_input() {
    let mut rng = Rng::new(5);
    for (equation, message) in [
        ("ij", "1 terms, for 2 inputs"),
        ("ij,j", "input 1 has rank 2, and its term has 1 letters"),
        ("ij,j2", "more than letters and one ellipsis"),
        ("ij,......", "more than letters and one ellipsis"),
        ("ij,jk->iz", "letter 1 of the equation's output"),
        ("ij,jk->kik", "letter 2 of the equation's output"),
        ("ij,ik", "input 1 has a length of 3, where its label has 2"),
        ("ii,jk", "input 0 has a length of 2, where its label has 3"),
    ] {
        einsum(&mut rng, F32, equation, &[[2, 3], [3, 4]]).fails(Invalid, message);
    }
    lettered(&mut rng, F32, "a,a,a,a,a", &[2]).fails(Unsupported, "there are 5 inputs");
    lettered(&mut rng, F32, "a,b,c,d->", &[256; 4]).fails(Unsupported, "each sum has 4294967296 terms");
    lettered(&mut rng, F32, "abcde,fghi", &[2; 9]).refusal().expect("a tensor has eight axes at most");
}
