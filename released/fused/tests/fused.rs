use opkiln::conformance::Runner;
use opkiln::{ErrorKind, Gpu, Result, Tensor, ops};

#[test]
fn the_cases_pass() -> Result<()> {
    let report = Runner::new(Gpu::baseline()?, fused::DYNAMIC).run_path("ops")?;
    assert!(report.all_passed(), "{report}");
    Ok(())
}

fn waves(gpu: &Gpu, shape: &[usize], step: f32) -> Result<Tensor<f32>> {
    let values: Vec<_> = (0..shape.iter().product()).map(|i: usize| (i as f32 * step).sin() * 3.0).collect();
    Tensor::from_slice(gpu, &values, shape)
}

#[test]
fn a_plan_with_them_gives_what_the_built_in_ops_give() -> Result<()> {
    let gpu = Gpu::new()?;
    let (x, bias, scale) = (Tensor::zeros(&gpu, [5, 300])?, waves(&gpu, &[300], 0.7)?, waves(&gpu, &[300], 0.2)?);
    let plan = gpu.capture(|| {
        let hidden = fused::bias_gelu(&ops::neg(&x)?, &bias)?;
        fused::AddRmsNorm::new().epsilon(0.01).run(&hidden, &x, &scale)
    })?;
    assert_eq!(plan.steps().iter().map(|step| step.op()).collect::<Vec<_>>(), ["Neg", "BiasGelu", "AddRmsNorm"]);

    for step in [0.1, 1.3] {
        x.write(&waves(&gpu, x.shape(), step)?.to_vec()?)?;
        plan.run()?;
        let hidden = ops::gelu(&ops::sub(&bias, &x)?)?;
        let expected = ops::RMSNormalization::new().epsilon(0.01).run(&ops::add(&hidden, &x)?, &scale)?;
        for (got, expected) in plan.output().to_vec()?.into_iter().zip(expected.to_vec()?) {
            assert!((got - expected).abs() < 1e-5, "got {got}, expected {expected}");
        }
    }
    Ok(())
}

#[test]
fn a_wrong_shape_is_an_error_with_the_values() -> Result<()> {
    let gpu = Gpu::new()?;
    let (x, scale) = (Tensor::<f32>::zeros(&gpu, [2, 3])?, Tensor::zeros(&gpu, [4])?);
    let error = fused::add_rms_norm(&x, &x, &scale).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.to_string().starts_with("AddRmsNorm: the shape of scale is [4], not [3]"), "{error}");
    Ok(())
}
