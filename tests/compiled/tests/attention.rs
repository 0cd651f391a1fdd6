//! Attention as only models call it, in each of its kernels, against the nodes that it is recovered from.

use opkiln::{ErrorKind, Gpu, Result, Tensor};
use opkiln_compiled::*;

/// The batch, the queries and the keys: for one workgroup, for tiles and matrices, and for keys that are shared out.
const SIZES: [[usize; 3]; 3] = [[2, 3, 7], [16, 17, 70], [2, 1, 700]];

/// The mask hides every third key, and all of the first sample's.
fn inputs(gpu: &Gpu, [batch, queries, keys]: [usize; 3]) -> Result<[Tensor<f32>; 3]> {
    let tokens = |count: usize, step: f32| {
        let values: Vec<_> = (0..2 * batch * count).map(|i| (i as f32 * step).cos()).collect();
        Tensor::from_slice(gpu, &values, [batch, count, 2])
    };
    let mask: Vec<_> =
        (0..batch * keys).map(|i| if i < keys || i % 3 == 0 { f32::NEG_INFINITY } else { 0.0 }).collect();
    Ok([tokens(queries, 0.7)?, tokens(keys, 1.9)?, Tensor::from_slice(gpu, &mask, [batch, 1, 1, keys])?])
}

/// The first sample is NaN throughout if it `sees_nothing`, and nothing else is.
fn compare(got: &Tensor<f32>, want: &Tensor<f32>, tolerance: f32, sees_nothing: bool) -> Result<()> {
    let (shape, unseen) = (want.shape(), if sees_nothing { want.shape()[1..].iter().product() } else { 0 });
    assert_eq!(got.shape(), shape);
    for (i, (got, want)) in got.to_vec()?.into_iter().zip(want.to_vec()?).enumerate() {
        let agrees = if i < unseen { got.is_nan() && want.is_nan() } else { (got - want).abs() <= tolerance };
        assert!(agrees, "element {i} of {shape:?} is {got}, not {want}");
    }
    Ok(())
}

macro_rules! check {
    ($fused:ident, $half:ident, $plain:ident, $sizes:expr, $sees_nothing:expr) => {{
        let gpu = Gpu::new()?;
        let path = concat!(env!("OUT_DIR"), "/", stringify!($fused), ".onnx");
        let (fused, half, plain) = ($fused::load(&gpu, path)?, $half::load(&gpu, path)?, $plain::load(&gpu, path)?);
        for sizes in $sizes {
            let [x, memory, mask] = inputs(&gpu, sizes)?;
            let want = plain.run(&x, &memory, &mask)?.y;
            compare(&fused.run(&x, &memory, &mask)?.y, &want, 1e-5, $sees_nothing)?;
            compare(&half.run(&x, &memory, &mask)?.y, &want, 1e-2, $sees_nothing)?;
        }
        Ok(())
    }};
}

#[test]
fn joined_keys_and_values_under_an_added_mask() -> Result<()> {
    check!(Added, AddedHalf, AddedPlain, SIZES, true)
}

#[test]
fn tiles_that_share_their_keys() -> Result<()> {
    check!(Wide, WideHalf, WidePlain, [[2, 40, 300], [3, 130, 600]], false)
}

#[test]
fn a_safe_softmax_gives_zeros_where_it_sees_nothing() -> Result<()> {
    check!(Safe, SafeHalf, SafePlain, SIZES, false)
}

#[test]
fn an_empty_length_that_would_copy_another_is_refused() -> Result<()> {
    let (gpu, path) = (Gpu::new()?, concat!(env!("OUT_DIR"), "/Merged.onnx"));
    let (fused, plain) = (Merged::load(&gpu, path)?, MergedPlain::load(&gpu, path)?);
    let zeros = |batch: usize, tokens: usize| Tensor::<f32>::zeros(&gpu, [batch, 2, tokens, 4]);
    assert_eq!(fused.run(&zeros(0, 3)?)?.y.shape(), [0, 3, 4]);
    assert_eq!(plain.run(&zeros(3, 0)?)?.y.shape(), [0, 2, 4]);
    let error = fused.run(&zeros(3, 0)?).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("without_fusion"), "{error}");
    Ok(())
}

#[test]
fn three_joined_products_under_a_finite_fill() -> Result<()> {
    check!(Filled, FilledHalf, FilledPlain, [[2, 7, 7], [16, 70, 70]], false)
}

#[test]
fn heads_of_an_odd_size_under_an_infinite_fill() -> Result<()> {
    check!(Odd, OddHalf, OddPlain, [SIZES[0]], true)
}
