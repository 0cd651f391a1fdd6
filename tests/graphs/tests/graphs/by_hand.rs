//! The manifests in ops/.

use std::collections::BTreeSet;

use opkiln::dynamic::AnyTensor;
use opkiln::{ErrorKind, Float, Gpu, Result, Tensor, f16};
use opkiln_graphs as ops;
use opkiln_graphs::random::Rng;

use crate::{assert_close, devices, noise, tolerance};

fn tensors<T: Float, const N: usize>(gpu: &Gpu, shapes: [&[usize]; N]) -> [Tensor<T>; N] {
    let mut rng = Rng(7);
    shapes.map(|shape| noise(gpu, &mut rng, T::DTYPE, shape).typed().unwrap())
}

/// Compares the two, and gives the variant of each of the first's dispatches.
#[track_caller]
fn agree<T: Float>(fused: impl Fn() -> Result<Tensor<T>>, want: Tensor<T>) -> Result<Vec<&'static str>> {
    let variants: Vec<_> = want.gpu().explain(&fused)?.iter().map(|step| step.variant()).collect();
    let [got, want] = [fused()?, want].map(AnyTensor::from);
    assert_close(&got, &want, tolerance(T::DTYPE), &format!("{variants:?}"));
    Ok(variants)
}

fn products<T: Float + ops::mat_mul::DtypeT>(gpu: &Gpu) -> Result<BTreeSet<&'static str>> {
    let mut taken = BTreeSet::new();
    for [m, k, n] in [
        [3, 5, 7],
        [2, 64, 12],
        [3, 40, 5],
        [9, 64, 1],
        [1, 4096, 8],
        [40, 48, 72],
        [70, 65, 67],
        [5, 0, 4],
        [19, 132, 20],
    ] {
        for b in [&[n][..], &[m, n], &[m, 1], &[]] {
            let [x, w, b] = tensors::<T, 3>(gpu, [&[m, k], &[k, n], b]);
            taken.extend(agree(|| ops::dense(&x, &w, &b), ops::gelu(&ops::add(&ops::mat_mul(&x, &w)?, &b)?)?)?);
        }
    }
    Ok(taken)
}

#[test]
fn a_product_takes_its_bias_and_activation_along() -> Result<()> {
    for gpu in devices() {
        for taken in [products::<f32>(&gpu)?, products::<f16>(&gpu)?] {
            assert!(taken.len() >= 5 && taken.iter().all(|variant| variant.starts_with("MatMul.")), "{taken:?}");
        }
    }
    Ok(())
}

#[test]
fn shapes_that_rule_an_epilogue_out_get_a_second_dispatch() -> Result<()> {
    let gpu = Gpu::new()?;
    // The first widens the product, and the second follows two runs of its axes.
    for (x, b) in [(&[3, 5][..], &[2, 3, 4][..]), (&[2, 3, 5], &[2, 1, 4])] {
        let [x, w, b] = tensors::<f32, 3>(&gpu, [x, &[5, 4], b]);
        let taken = agree(|| ops::dense(&x, &w, &b), ops::gelu(&ops::add(&ops::mat_mul(&x, &w)?, &b)?)?)?;
        assert_eq!(taken, ["MatMul.direct", "Add.vec4"]);
    }
    Ok(())
}

fn windows<T: Float>(gpu: &Gpu) -> Result<BTreeSet<&'static str>> {
    let mut taken = BTreeSet::new();
    for (x, w, group) in [
        ([2, 4, 6, 8], [4, 1, 3, 3], 4),
        ([2, 4, 6, 7], [4, 1, 3, 3], 4),
        ([2, 3, 5, 5], [2, 3, 3, 3], 1),
        ([1, 64, 64, 64], [128, 2, 3, 3], 32),
        ([2, 16, 16, 16], [24, 16, 3, 3], 1),
    ] {
        for skip in [&[x[0], w[0], x[2], x[3]][..], &[w[0], 1, 1]] {
            let [x, w, bias, skip] = tensors::<T, 4>(gpu, [&x, &w, &[w[0]], skip]);
            let sum = ops::add(&ops::Conv::new().pads(&[1; 4]).group(group).bias(&bias).run(&x, &w)?, &skip)?;
            let fused = ops::Residual::new().pads(&[1; 4]).group(group).bias(&bias).slope(0.5);
            taken.extend(agree(|| fused.run(&x, &w, &skip), ops::LeakyRelu::new().alpha(0.5).run(&sum)?)?);
        }
    }
    for (x, skip) in [([2, 16, 4, 4], &[4][..]), ([2, 132, 2, 6], &[2, 16, 2, 6]), ([2, 40, 1, 1], &[16, 1, 1])] {
        let [x, w, skip] = tensors::<T, 3>(gpu, [&x, &[16, x[1], 1, 1], skip]);
        let want = ops::LeakyRelu::new().alpha(0.25).run(&ops::add(&ops::conv(&x, &w)?, &skip)?)?;
        taken.extend(agree(|| ops::residual(&x, &w, &skip), want)?);
    }
    Ok(taken)
}

#[test]
fn convolutions_take_an_epilogue_and_the_graphs_attributes() -> Result<()> {
    for gpu in devices() {
        for taken in [windows::<f32>(&gpu)?, windows::<f16>(&gpu)?] {
            assert!(taken.len() >= 5 && taken.iter().all(|variant| variant.starts_with("Conv.")), "{taken:?}");
        }
        for channels in [2, 32] {
            let [x, w, skip] = tensors::<f32, 3>(&gpu, [&[2, channels, 5, 6], &[channels, 8, 2, 2], &[8, 10, 12]]);
            let want = ops::relu(&ops::sub(&ops::ConvTranspose::new().strides(&[2, 2]).run(&x, &w)?, &skip)?)?;
            assert!(
                agree(|| ops::grown(&x, &w, &skip), want)?.iter().all(|variant| variant.starts_with("ConvTranspose."))
            );
        }
    }
    Ok(())
}

#[test]
fn norms_take_an_epilogue() -> Result<()> {
    for (gpu, width) in devices().iter().flat_map(|gpu| [8, 7, 9000, 9001].map(|width| (gpu, width))) {
        let [x, scale, gate] = tensors::<f32, 3>(gpu, [&[3, width], &[width], &[3, width]]);
        let want = ops::mul(&ops::tanh(&ops::layer_normalization(&x, &scale)?)?, &gate)?;
        let taken = agree(|| ops::normed(&x, &scale, &gate), want)?;
        assert!(taken.iter().all(|variant| variant.starts_with("LayerNormalization.")), "{taken:?}");
    }
    Ok(())
}

#[test]
fn a_chain_is_one_dispatch_and_can_overwrite_an_input() -> Result<()> {
    let gpu = Gpu::new()?;
    for (shape, variant) in [([5, 2052], "Mul.vec4"), ([5, 2051], "Mul.general")] {
        let [a, b, c] = tensors::<f32, 3>(&gpu, [&shape, &[5, 1], &shape[1..]]);
        let t = ops::tanh(&ops::sub(&ops::abs(&ops::add(&ops::mul(&a, &b)?, &c)?)?, &a)?)?;
        let want = ops::max(&[&ops::add(&ops::relu(&ops::add(&t, &t)?)?, &t)?, &ops::neg(&b)?])?;
        assert_eq!(agree(|| ops::ten(&a, &b, &c), want.clone())?, [variant]);
        let half = Tensor::from_slice(&gpu, &[0.5f32], [])?;
        let mut t = ops::sub(&ops::mul(&ops::add(&ops::mul(&a, &b)?, &c)?, &a)?, &half)?;
        for term in [&b, &c] {
            t = ops::add(&ops::mul(&t, &a)?, term)?;
        }
        assert_eq!(agree(|| ops::horner(&a, &b, &c), ops::sub(&ops::relu(&t)?, &a)?)?, [variant]);
        ops::Ten::new().run_into(&a, &b, &c, &a)?;
        assert_eq!(a.to_vec()?, want.to_vec()?);
    }
    Ok(())
}

#[test]
fn stages_pass_tensors_on_in_a_plan_too() -> Result<()> {
    let gpu = Gpu::new()?;
    let (q, k) = (Tensor::from_slice(&gpu, &[2.0f32; 8], [2, 1, 4])?, Tensor::from_slice(&gpu, &[1.0f32; 8], [2, 4])?);
    let plan = gpu.capture(|| ops::scores(&q, &k))?;
    q.write(&[1.0, 1.0, 1.0, 1.0, 3.0, 3.0, 3.0, 3.0])?;
    plan.run()?;
    let (scores, flat) = plan.output();
    assert_eq!((scores.shape(), scores.to_vec()?), (&[2, 2][..], vec![2.0, 2.0, 6.0, 6.0]));
    assert_eq!(flat.to_vec()?, [0.5, 0.5, 0.5, 0.5, -2.0, -2.0, -6.0, -6.0]);
    Ok(())
}

#[test]
fn a_cast_rounds() -> Result<()> {
    let x = Tensor::from_slice(&Gpu::new()?, &[683.0, 0.5, 30000.0], [3])?;
    assert_eq!(ops::rounded(&x)?.to_vec()?, [2048.0 - 683.0, 1.0, f32::INFINITY]);
    Ok(())
}

#[test]
fn numbers_take_the_dtype_and_an_own_op_joins_the_chain() -> Result<()> {
    let gpu = Gpu::new()?;
    let bytes = Tensor::from_slice(&gpu, &[1i8, 20], [2])?;
    assert_eq!((ops::affine(&bytes)?.to_vec()?, gpu.explain(|| ops::affine(&bytes))?.len()), (vec![96, -103], 1));
    assert_eq!(ops::affine(&Tensor::from_slice(&gpu, &[0.5f32], [])?)?.to_vec()?, [94.5]);
    assert_eq!(ops::Affine::new().factor(-1).run(&Tensor::from_slice(&gpu, &[94u32], [1])?)?.to_vec()?, [u32::MAX]);
    assert_eq!(
        ops::Affine::new().factor(1 << 40).run(&Tensor::from_slice(&gpu, &[-1i64], [1])?)?.to_vec()?,
        [93 - (1 << 40)]
    );
    Ok(())
}

#[test]
fn one_graph_serves_floats_and_integers() -> Result<()> {
    let gpu = Gpu::new()?;
    let floats = Tensor::from_slice(&gpu, &[1.0f32, 2.0, 3.0, 4.0], [2, 2])?;
    let ints = Tensor::from_slice(&gpu, &[1, 2, 3, 4], [2, 2])?;
    assert_eq!((ops::total(&floats)?.to_vec()?, gpu.explain(|| ops::total(&floats))?.len()), (vec![0.0, 19.0], 2));
    assert_eq!((ops::total(&ints)?.to_vec()?, gpu.explain(|| ops::total(&ints))?.len()), (vec![0, 19], 4));
    Ok(())
}

#[test]
fn an_error_names_the_graph_and_the_call_in_it() -> Result<()> {
    let [x, w, skip] = tensors::<f32, 3>(&Gpu::new()?, [&[1, 3, 4, 4], &[2, 2, 1, 1], &[]]);
    let error = ops::residual(&x, &w, &skip).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(["Residual", "in Conv, x has 3 channels"].iter().all(|part| error.to_string().contains(part)), "{error}");
    Ok(())
}
