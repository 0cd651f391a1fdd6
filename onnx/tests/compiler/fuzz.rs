//! No file makes the compiler panic.
//!
//! `FUZZ_ROUNDS` sets how many batches of mutants are tried, and `FUZZ_MODELS` a folder of model cases to start from.

use std::fs;
use std::path::Path;

use opkiln_onnx::Model;

use crate::proto::*;
use crate::{compiler, folder};

const BATCH: usize = 400;
const NUMBERS: [i64; 14] = [0, 1, 2, 3, 7, 9, 11, -1, -2, 65, 1 << 31, 1 << 40, i64::MAX, i64::MIN];
const WORDS: &str = "Add Cast Concat ConstantOfShape Conv Expand Gather If Loop NonZero Pad Range Reshape Resize Scan \
    SequenceAt Shape Slice Split SplitToSequence Squeeze Tile TopK Transpose Unsqueeze axis axes body";

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound.max(1)
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

/// A field's tag, and its value unless it is a number. Its bytes are all of it.
type Field<'a> = (i64, Option<&'a [u8]>, &'a [u8]);

/// `None` unless the bytes can be a message.
fn fields(mut bytes: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut all = Vec::new();
    while !bytes.is_empty() {
        let (start, key) =
            (bytes, prost::decode_length_delimiter(&mut bytes).ok().filter(|key| (8..256).contains(key))?);
        let value = match key & 7 {
            0 => prost::decode_length_delimiter(&mut bytes).map(|_| None).ok()?,
            2 => prost::decode_length_delimiter(&mut bytes).ok().map(|length| bytes.split_off(..length))?.map(Some)?,
            5 => bytes.split_off(..4).map(|_| None)?,
            _ => return None,
        };
        all.push((key as i64 >> 3, value, &start[..start.len() - bytes.len()]));
    }
    Some(all)
}

/// Changes one field at some depth, and keeps the lengths around it right.
fn mutate(bytes: &[u8], words: &[&[u8]], random: &mut Random) -> Vec<u8> {
    let Some(fields) = fields(bytes).filter(|all| !all.is_empty()) else {
        return match random.below(4) {
            0 if bytes.len().is_multiple_of(8) => {
                bytes.chunks(8).flat_map(|_| random.pick(&NUMBERS).to_le_bytes()).collect()
            }
            _ => random.pick(words).to_vec(),
        };
    };
    // A larger field has more in it to change.
    let at = (0..2).map(|_| random.below(fields.len())).max_by_key(|at| fields[*at].2.len()).unwrap();
    let changed = match (fields[at], random.below(12)) {
        (_, 0) => Vec::new(),
        ((.., whole), 1) => whole.repeat(2),
        ((tag, Some(inner), _), _) => new().bytes(tag, mutate(inner, words, random)).0,
        ((tag, None, _), _) => new().int(tag, *random.pick(&NUMBERS)).0,
    };
    fields.iter().enumerate().flat_map(|(i, (.., whole))| if i == at { &changed[..] } else { whole }).copied().collect()
}

fn texts<'a>(bytes: &'a [u8], all: &mut Vec<&'a [u8]>) {
    match fields(bytes) {
        Some(fields) => fields.into_iter().filter_map(|(_, value, _)| value).for_each(|inner| texts(inner, all)),
        None => all.extend((bytes.len() < 40).then_some(bytes)),
    }
}

fn own_models() -> Vec<Vec<u8>> {
    let x = || port("x", F32, "n 4 6");
    let weights =
        || [ints("a", &[1], [1]), ints("b", &[2], [0, -1]), ints("k", &[], [2]), floats("w", &[4, 4, 3], [1.0; 48])];
    let shapes = vec![
        node("Shape", "x", "s"),
        node("Slice", "s a s", "t"),
        node("Gather", "s b", "u"),
        node("Unsqueeze", "k a", "v"),
        node("Range", "k k k", "r"),
        node("Concat", "a u r", "j").with("axis", 0),
        node("Conv", "x w", "c").with("pads", [1, 1]).with("strides", [1]),
        node("Reshape", "c j", "d"),
        node("Split", "d", "e y").with("axis", 1).with("num_outputs", 2),
    ];
    let body = graph(
        [port("i", I64, ""), port("on", BOOL, ""), port("z", F32, "")],
        [node("Concat", "z x", "more").with("axis", 0), node("ReduceSum", "z a", "part")],
        "on more part",
    );
    let control = vec![
        node("Loop", "k _ x", "l parts").with("body", body),
        node("SplitToSequence", "parts k", "q"),
        node("SequenceAt", "q a", "m"),
        node("NonZero", "m", "found"),
        node("Size", "found", "c"),
        node("If", "c", "y").with("then_branch", graph([], [], "l")).with("else_branch", graph([], [], "m")),
    ];
    let step = graph([port("z", F32, ""), port("e", F32, "")], [node("Add", "z e", "f")], "f f");
    let old = vec![
        node("Scan", "w x", "last all").with("num_scan_inputs", 1).with("body", step),
        node("Pad", "x", "p").with("pads", [0, 1, 2, 0, 1, 2]),
        node("Softmax", "p", "m"),
        node("Slice", "m", "t").with("starts", [1]).with("ends", [3]).with("axes", [1]),
        node("Transpose", "t", "y").with("perm", [2, 0, 1]),
    ];
    let models = [(21, shapes, "y"), (21, control, "y"), (9, old, "y")].into_iter();
    models.map(|(opset, nodes, outputs)| model(opset, graph([x()], nodes, outputs).holding(weights())).0).collect()
}

fn models_in(folder: &Path) -> Vec<Vec<u8>> {
    folder.read_dir().unwrap().filter_map(|entry| fs::read(entry.unwrap().path().join("model.onnx")).ok()).collect()
}

#[test]
fn no_mutant_makes_the_compiler_panic() {
    let seeds = std::env::var_os("FUZZ_MODELS").map_or_else(own_models, |folder| models_in(folder.as_ref()));
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(5, |rounds| rounds.parse().unwrap());
    let (folder, mut random, mut compiled) = (folder(), Random(rounds as u64), 0);
    for _ in 0..rounds {
        let mutant = |i: usize| {
            let (seed, mut words) = (random.pick(&seeds), Vec::new());
            texts(seed, &mut words);
            words.extend(WORDS.split_whitespace().map(str::as_bytes));
            let mut bytes = (0..=random.below(3)).fold(seed.clone(), |own, _| mutate(&own, &words, &mut random));
            if random.below(8) == 0 && !bytes.is_empty() {
                let at = random.below(bytes.len());
                bytes[at] = random.below(256) as u8;
            }
            let path = folder.join(format!("{i}.onnx"));
            fs::write(&path, bytes).unwrap();
            Model::new(&format!("M{i}"), path)
        };
        let results =
            (0..BATCH).map(mutant).fold(compiler(), |all, one| all.with(one)).compile_with(false).unwrap().models;
        compiled += results.iter().flatten().count();
        for error in results.into_iter().filter_map(Result::err) {
            assert!(!error.to_string().contains("generated Rust"), "{error}");
        }
    }
    assert!(compiled > rounds * BATCH / 20, "only {compiled} mutants got through every stage");
}
