//! Attention.

use opkiln::DType::{self, Bool, F16, F32, I64};
use opkiln::ErrorKind::{Fault, Invalid};
use opkiln::conformance::Array;

use super::close;
use crate::harness::{FLOATS, INTS, Rng, Trial, around, can_take, on_matrices};

/// The sizes of a call.
#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    kv_heads: usize,
    group: usize,
    queries: usize,
    keys: usize,
    size: usize,
    value_size: usize,
}

const SMALL: Sizes = Sizes { batch: 2, kv_heads: 2, group: 2, queries: 3, keys: 7, size: 8, value_size: 8 };
/// Enough heads and rows for the tiled and cooperative variants.
const MANY: Sizes = Sizes { batch: 2, kv_heads: 32, group: 1, queries: 17, keys: 70, size: 8, value_size: 8 };
/// Enough keys to be split between workgroups.
const LONG: Sizes = Sizes { keys: 700, queries: 1, ..SMALL };
const ODD: Sizes = Sizes { size: 5, value_size: 3, keys: 70, ..SMALL };
const EACH_KERNEL: [Sizes; 4] = [SMALL, MANY, LONG, ODD];

impl Sizes {
    fn heads(self) -> usize {
        self.kv_heads * self.group
    }

    fn shapes(self) -> [[usize; 4]; 3] {
        [
            [self.batch, self.heads(), self.queries, self.size],
            [self.batch, self.kv_heads, self.keys, self.size],
            [self.batch, self.kv_heads, self.keys, self.value_size],
        ]
    }

    fn trial(self, rng: &mut Rng, dtype: DType) -> Trial {
        attention(self.shapes().map(|shape| rng.array(dtype, &shape)))
    }

    fn trial_by_token(self, rng: &mut Rng, dtype: DType) -> Trial {
        attention(self.shapes().map(|[batch, heads, tokens, size]| rng.array(dtype, &[batch, tokens, heads * size])))
            .attr("q_num_heads", self.heads() as i64)
            .attr("kv_num_heads", self.kv_heads as i64)
    }

    /// A call with each option drawn at random.
    fn with_any_options(self, rng: &mut Rng, dtype: DType) -> Trial {
        let cache = rng.below(3);
        let past = if cache == 1 { rng.below(self.keys + 1) } else { 0 };
        let new = Self { keys: self.keys - past, ..self };
        let mut trial = if rng.flip() { new.trial(rng, dtype) } else { new.trial_by_token(rng, dtype) };
        if cache == 1 {
            let [_, key, value] = Self { keys: past, ..self }.shapes().map(|shape| rng.array(dtype, &shape));
            trial = trial.input("past_key", key).input("past_value", value);
        } else if cache == 2 {
            trial = trial.input("nonpad_kv_seqlen", rng.uniform(I64, &[self.batch], 0, self.keys));
        }
        for port in ["present_key", "present_value"] {
            if cache != 2 && rng.below(3) < cache + 1 {
                trial = trial.want(port);
            }
        }
        for side in ["left_window_size", "right_window_size"] {
            if rng.below(3) == 0 {
                trial = trial.attr(side, rng.between(0, self.keys as i64));
            }
        }
        if rng.flip() {
            let mut shape = rng.broadcasting_to(&[self.batch, self.heads(), self.queries]);
            shape.push(self.keys - rng.below(2) * rng.below(self.keys + 1));
            let mask_dtype = rng.pick(&[Bool, F32, F16]);
            trial = trial.input("attn_mask", rng.array(mask_dtype, &shape));
        }
        trial.attr("is_causal", rng.flip()).attr("softcap", rng.pick(&[0.0, 0.0, 1.5]))
    }
}

fn attention([query, key, value]: [Array; 3]) -> Trial {
    let dtype = query.dtype();
    close(Trial::new("Attention").input("query", query).input("key", key).input("value", value), dtype)
}

#[test]
fn any_options_at_small_sizes() {
    let mut rng = Rng::new(1);
    for round in 0..120 {
        let [batch, kv_heads, group] = [0; 3].map(|_| 1 + rng.below(3));
        let unit = rng.pick(&[1, 4, 4]);
        let [size, value_size] = [0; 2].map(|_| unit * (1 + rng.below(9)));
        let sizes = Sizes { batch, kv_heads, group, queries: 1 + rng.below(9), keys: rng.below(40), size, value_size };
        sizes.with_any_options(&mut rng, FLOATS[round % 2]).check();
    }
}

#[test]
#[ignore = "slow on a software driver"]
fn tiles_at_ragged_sizes() {
    let mut rng = Rng::new(2);
    let heads = [(4, 32), (28, 36), (36, 4), (64, 64), (68, 20), (8, 128), (128, 68), (12, 132), (132, 8)];
    for (round, (rows, keys)) in around(&[18, 64, 128]).zip([129, 65, 127, 63, 64, 33, 1, 31, 66]).enumerate() {
        let ((size, value_size), group) = (heads[round], if rows % 3 == 0 { 3 } else { 1 });
        let kv_heads = 32usize.div_ceil(rows.div_ceil(64));
        let sizes = Sizes { batch: 2, kv_heads, group, queries: rows / group, keys, size, value_size };
        assert_eq!(sizes.trial(&mut rng, F16).attr("is_causal", round % 2 == 1).check()[1], Some("tiled"));
        sizes.with_any_options(&mut rng, FLOATS[round % 2]).check();
    }
    for round in 0..16 {
        MANY.with_any_options(&mut rng, FLOATS[round % 2]).check();
    }
}

#[test]
fn keys_split_between_tiles() {
    let mut rng = Rng::new(19);
    for (round, (queries, keys)) in around(&[34, 64, 128]).zip(around(&[256, 320, 1088])).enumerate() {
        let (size, value_size) = [(64, 64), (4, 36), (40, 128), (132, 68)][round % 4];
        let sizes = Sizes { batch: 1, kv_heads: 1, group: 1 + round % 2, queries, keys, size, value_size };
        let (variant, _) = sizes.trial(&mut rng, F32).attr("is_causal", round % 3 == 0).check_on_two_cores();
        assert_eq!(variant, Some("tiled_split"));
        for _ in 0..3 {
            sizes.with_any_options(&mut rng, F32).check_on_two_cores();
        }
    }
}

#[test]
fn matrices_around_every_tile() {
    let mut rng = Rng::new(15);
    let Some(variant) = on_matrices("Attention", "cooperative") else { return };
    let mut heads = vec![(8, 64), (64, 24), (40, 40)];
    if variant == "cooperative" {
        heads.extend([(36, 60), (100, 100), (128, 72), (80, 128), (256, 136), (160, 256)]);
    }
    for ((size, value_size), (queries, keys)) in
        heads.into_iter().zip(around(&[32, 64, 128]).zip(around(&[96, 64, 32])))
    {
        let sizes = Sizes { batch: 2, kv_heads: 8, group: 1, queries, keys, size, value_size };
        assert_eq!(sizes.trial(&mut rng, F16).attr("is_causal", keys % 2 == 1).check()[0], Some(variant));
        assert_eq!(sizes.with_any_options(&mut rng, F16).check()[0], Some(variant));
        // Scores rise, so that the sums are rescaled.
        let ramp = Array::from_fn(F32, &[queries, keys], move |i| (i % keys * (1 + i / keys)) as f64 / 64.0);
        sizes.trial(&mut rng, F16).input("attn_mask", ramp).check();
    }
    // Enough tiles for the tallest, or enough keys for the 8 x 8 variant to share out.
    let tall = Sizes { batch: 2, kv_heads: 88, group: 3, queries: 43, keys: 65, size: 72, value_size: 8 };
    let sizes = if variant == "cooperative" { tall } else { Sizes { queries: 9, ..LONG } };
    let ramp = Array::from_fn(F32, &[sizes.keys], |i| i as f64 / 2.0);
    assert_eq!(sizes.trial(&mut rng, F16).input("attn_mask", ramp).check()[0], Some(variant));
    sizes.with_any_options(&mut rng, F16).check();
}

#[test]
fn tiles_of_80_rows_save_a_wave() {
    let mut rng = Rng::new(17);
    if !can_take("Attention", "cooperative") {
        return;
    }
    for ((queries, keys), size) in
        [65, 79, 80, 129, 159, 160].into_iter().zip(around(&[32, 96])).zip([64, 36].repeat(3))
    {
        let kv_heads = 4 / usize::div_ceil(queries, 80);
        let sizes = Sizes { batch: 1, kv_heads, group: 1, queries, keys, size, value_size: 64 };
        let ramp = Array::from_fn(F32, &[keys], |i| i as f64 / 2.0);
        for trial in [sizes.trial(&mut rng, F16), sizes.trial_by_token(&mut rng, F16).input("attn_mask", ramp)] {
            let (_, tile) = trial.check_on_two_cores();
            assert!(tile.contains("80 rows"), "{tile}");
        }
    }
}

#[test]
fn short_keys_under_many_rows() {
    let mut rng = Rng::new(18);
    for (keys, size) in around(&[32, 64, 256]).zip([32, 64, 20].repeat(3)) {
        let sizes = Sizes { batch: 1, kv_heads: 12, group: 1, queries: 47, keys, size, value_size: size };
        assert_eq!(sizes.with_any_options(&mut rng, F32).check(), [Some("split"); 2]);
    }
}

#[test]
fn keys_split_between_matrices() {
    let mut rng = Rng::new(16);
    if !can_take("Attention", "cooperative_split") {
        return;
    }
    for (round, keys) in around(&[256, 640, 2176]).enumerate() {
        let (size, value_size) = [(64, 64), (128, 128), (8, 80), (96, 40), (256, 200)][round % 5];
        let sizes = Sizes { group: [1, 4, 16, 17][round % 4], keys, size, value_size, ..LONG };
        assert_eq!(sizes.trial(&mut rng, F16).check()[0], Some("cooperative_split"));
        for queries in 1..4 {
            Sizes { queries, ..sizes }.with_any_options(&mut rng, F16).check();
        }
    }
}

#[test]
fn odd_head_sizes_over_several_tiles() {
    let mut rng = Rng::new(3);
    for (n, size) in around(&[64, 128]).zip([1, 31, 33, 7, 65, 2]) {
        let sizes = Sizes { batch: 1, kv_heads: 1, group: 1, queries: n, keys: 192 - n, size, value_size: 67 - size };
        assert_eq!(sizes.with_any_options(&mut rng, FLOATS[n % 2]).check(), [Some("general"); 2]);
    }
}

#[test]
fn keys_split_between_workgroups() {
    let mut rng = Rng::new(4);
    for (keys, size) in around(&[128, 512, 2176]).zip([512, 260, 128, 36, 32, 4, 32, 64, 80]) {
        let sizes = Sizes { batch: 1, group: 1 + keys % 5, keys, size, value_size: rng.pick(&[size, 12]), ..LONG };
        let taken = sizes.trial(&mut rng, FLOATS[keys % 2]).check();
        assert!(matches!(taken, [Some("split" | "cooperative_split"), Some("split")]), "{taken:?}");
        Sizes { queries: 2, ..sizes }.with_any_options(&mut rng, FLOATS[1 - keys % 2]).check();
    }
    Sizes { size: 516, ..SMALL }.trial(&mut rng, F32).check();
}

#[test]
fn the_score_matrix_at_each_stage() {
    let mut rng = Rng::new(5);
    for round in 0..24 {
        let sizes = Sizes { keys: rng.pick(&[1, 63, 64, 65, 130]), ..rng.pick(&[SMALL, ODD]) };
        let trial = sizes.with_any_options(&mut rng, FLOATS[round / 4 % 2]);
        trial.attr("qk_matmul_output_mode", round as i64 % 4).want("qk_matmul_output").check();
    }
}

#[test]
#[ignore = "slow on a software driver"]
fn values_and_masks_of_other_dtypes() {
    let mut rng = Rng::new(6);
    let [query, key, value] = SMALL.shapes();
    for (dtype, other) in [(F32, F16), (F16, F32)] {
        attention([rng.array(dtype, &query), rng.array(dtype, &key), rng.array(other, &value)]).check();
    }
    for dtype in INTS {
        let mask = rng.uniform(dtype, &[3, 7], if dtype.is_signed() { -3 } else { 0 }, 3);
        SMALL.trial(&mut rng, F32).input("attn_mask", mask).check();
    }
    let far = Array::new(I64, &[7], [0, -(1i64 << 32), 1, -1, i64::MIN, -(1 << 33) + 2, 0]);
    SMALL.trial(&mut rng, F32).input("attn_mask", far).check();
}

#[test]
#[ignore = "slow on a software driver"]
fn rising_scores_rescale_what_was_summed() {
    let mut rng = Rng::new(7);
    for sizes in [Sizes { keys: 200, ..MANY }, Sizes { keys: 140, value_size: 128, ..MANY }, LONG, ODD] {
        // Each row has a slope of its own, so that some pass their old maximum by far while others don't.
        let keys = sizes.keys;
        let ramp = Array::from_fn(F32, &[sizes.queries, keys], move |i| (i % keys * (1 + i / keys)) as f64 / 64.0);
        sizes.trial(&mut rng, F16).input("attn_mask", ramp).check();
    }
}

#[test]
fn large_scores_neither_overflow_nor_lose_the_softmax() {
    let mut rng = Rng::new(8);
    for sizes in EACH_KERNEL {
        // The products pass f16's range, and are exact in f32.
        let [query, key, value] = sizes.shapes();
        let [query, key] = [query, key].map(|shape| {
            let steps = rng.uniform(I64, &shape, -4, 4);
            Array::from_fn(F16, &shape, move |i| steps.at(i).float() * 128.0)
        });
        let trial = attention([query, key, rng.array(F16, &value)]).attr("scale", 1.0);
        trial.check();
        trial.attr("softcap", 30.0).check();
    }
}

#[test]
fn rows_that_see_nothing_give_zeros() {
    let mut rng = Rng::new(9);
    for (sizes, dtype) in EACH_KERNEL.into_iter().flat_map(|sizes| FLOATS.map(|dtype| (sizes, dtype))) {
        let keys = sizes.keys;
        let hidden = move |i: usize| i < keys || i % keys < keys - 2;
        let mask = Array::from_fn(dtype, &[2, 1, 1, keys], move |i| if hidden(i) { f64::NEG_INFINITY } else { 0.0 });
        sizes.trial(&mut rng, dtype).input("attn_mask", mask).check();
        sizes.trial(&mut rng, dtype).ints("nonpad_kv_seqlen", &[0, 2]).attr("is_causal", true).check();
    }
}

#[test]
fn the_lowest_float_is_a_bias_like_any_other() {
    let mut rng = Rng::new(10);
    for sizes in EACH_KERNEL {
        let keys = sizes.keys;
        let mask = Array::from_fn(F32, &[2, 1, 1, keys], move |i| if i < keys + 3 { f32::MIN } else { 0.0 });
        sizes.trial(&mut rng, F16).input("attn_mask", mask).check();
    }
}

#[test]
fn padding_is_never_read_but_a_real_nan_shows() {
    let mut rng = Rng::new(11);
    for sizes in EACH_KERNEL {
        let [query, key, value] = sizes.shapes().map(|shape| rng.array(F16, &shape));
        let (keys, length) = (sizes.keys, sizes.keys - 3);
        let [key, value] = [key, value].map(|real| {
            let size = real.shape()[3];
            let element = move |real: &Array, i| if i / size % keys < length { real.at(i).float() } else { f64::NAN };
            Array::from_fn(F16, real.clone().shape(), move |i| element(&real, i))
        });
        let query =
            Array::from_fn(F16, query.clone().shape(), move |i| if i == 1 { f64::NAN } else { query.at(i).float() });
        attention([query, key, value]).ints("nonpad_kv_seqlen", &[length as i64; 2]).check();
    }
}

#[test]
fn empty_tensors() {
    let mut rng = Rng::new(12);
    let empties = [
        Sizes { batch: 0, ..SMALL },
        Sizes { queries: 0, ..SMALL },
        Sizes { keys: 0, ..SMALL },
        Sizes { keys: 0, ..MANY },
        Sizes { value_size: 0, ..SMALL },
    ];
    for sizes in empties {
        sizes.trial(&mut rng, F16).want("present_key").want("present_value").check();
        sizes.trial_by_token(&mut rng, F32).want("qk_matmul_output").check();
    }
}

#[test]
#[ignore = "slow on a software driver"]
fn more_workgroups_than_one_dimension_holds() {
    let sizes = Sizes { batch: 65537, kv_heads: 1, group: 1, queries: 1, keys: 2, size: 4, value_size: 4 };
    let mut rng = Rng::new(13);
    assert_eq!(sizes.trial(&mut rng, F32).check(), [Some("split"); 2]);
    assert_eq!(Sizes { size: 1, value_size: 3, ..sizes }.trial(&mut rng, F32).check(), [Some("general"); 2]);
    let native = Some(if can_take("Attention", "cooperative") { "cooperative" } else { "tiled" });
    assert_eq!(Sizes { queries: 17, ..sizes }.trial(&mut rng, F16).check(), [native, Some("tiled")]);
}

#[test]
fn bad_input_is_refused() {
    let mut rng = Rng::new(14);
    let shapes: [([&[usize]; 3], &str); 7] = [
        ([&[2, 8], &[2, 8], &[2, 8]], "not 2, 2 and 2"),
        ([&[1, 2, 8], &[1, 2, 8], &[1, 2, 8]], "need q_num_heads"),
        ([&[1, 3, 2, 8], &[1, 2, 2, 8], &[1, 2, 2, 8]], "3 query heads"),
        ([&[1, 2, 2, 8], &[1, 2, 2, 8], &[1, 1, 2, 8]], "has 1 heads, but 2"),
        ([&[1, 2, 2, 8], &[2, 2, 2, 8], &[2, 2, 2, 8]], "sizes 1, 2 and 2"),
        ([&[1, 2, 2, 8], &[1, 2, 2, 4], &[1, 2, 2, 8]], "8 and 4"),
        ([&[1, 2, 2, 8], &[1, 2, 2, 8], &[1, 2, 3, 8]], "2 keys but 3 values"),
    ];
    for (shapes, text) in shapes {
        attention(shapes.map(|shape| rng.array(F32, shape))).fails(Invalid, text);
    }
    let good = SMALL.trial(&mut rng, F32);
    for (name, value, text) in [
        ("left_window_size", -2i64, "is -2"),
        ("right_window_size", -5, "is -5"),
        ("qk_matmul_output_mode", 4, "is 4"),
        ("softmax_precision", 6, "is 6"),
        ("q_num_heads", 2, "has 4 heads, but 2"),
        ("kv_num_heads", 0, "0 KV heads"),
    ] {
        good.clone().attr(name, value).fails(Invalid, text);
    }
    good.clone().attr("softcap", -1.0).fails(Invalid, "softcap is -1");
    good.clone().input("attn_mask", rng.array(Bool, &[2, 7])).fails(Invalid, "length 2");
    good.clone().input("attn_mask", rng.array(Bool, &[8])).fails(Invalid, "covers 8 keys");
    good.clone().ints("nonpad_kv_seqlen", &[1]).fails(Invalid, "shape [2]");
    let past = good.clone().input("past_key", rng.array(F32, &[2, 2, 5, 8]));
    past.fails(Invalid, "together");
    past.clone().input("past_value", rng.array(F32, &[2, 2, 4, 8])).fails(Invalid, "[2, 2, 5, 8]");
    past.input("past_value", rng.array(F32, &[2, 2, 5, 8]))
        .ints("nonpad_kv_seqlen", &[1, 1])
        .fails(Invalid, "combined");
    for length in [8, -1, 1 << 32] {
        let message = format!("nonpad_kv_seqlen is negative, or more than the number of keys: it is {length}, and");
        good.clone().ints("nonpad_kv_seqlen", &[3, length]).fails(Fault, &format!("{message} the bound is 7"));
    }
}
