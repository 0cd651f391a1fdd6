use opkiln::{ErrorKind, Gpu, Result, Tensor};
use opkiln_compiled::*;

fn path(name: &str) -> String {
    format!("{}/{name}.onnx", env!("OUT_DIR"))
}

#[test]
fn a_state_lasts_from_run_to_run_in_a_plan_too() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, x) = (Swapping::load(&gpu, path("Swapping"))?, Tensor::from_slice(&gpu, &[1.0, 10.0], [2])?);
    let state = model.new_state(2)?;
    assert_eq!(model.run(&x, &state)?.before.to_vec()?, [0.0, 0.0]);
    let plan = gpu.capture(|| model.run(&x, &state))?;
    (0..4).try_for_each(|_| plan.run())?;
    assert_eq!(plan.output().before.to_vec()?, [2.0, 20.0]);
    assert_eq!([state.a.to_vec()?, state.b.to_vec()?], [[2.0, 20.0], [3.0, 30.0]]);
    Ok(())
}

#[test]
fn a_state_that_would_change_its_shape_is_refused_and_stays_whole() -> Result<()> {
    let gpu = Gpu::new()?;
    let model = Swapping::load(&gpu, path("Swapping"))?;
    let state = model.new_state(1)?;
    state.b.write(&[5.0])?;
    let error = model.run(&Tensor::zeros(&gpu, [3])?, &state).unwrap_err().to_string();
    assert!(
        error.contains("keeps its shape [1], and its next value has the shape [3]") && error.contains("next_b"),
        "{error}"
    );
    assert_eq!([state.a.to_vec()?, state.b.to_vec()?], [[0.0], [5.0]]);
    Ok(())
}

/// Tokens whose elements are all their positions, and the last of those.
fn tokens(gpu: &Gpu, positions: std::ops::Range<u8>) -> Result<(Tensor<f32>, Tensor<i32>)> {
    let values: Vec<_> = positions.clone().flat_map(|position| [f32::from(position); 8]).collect();
    let last = Tensor::from_slice(gpu, &[i32::from(positions.end) - 1], [1])?;
    Ok((Tensor::from_slice(gpu, &values, [1, positions.len(), 8])?, last))
}

#[test]
fn a_cache_takes_prompts_and_steps_in_place_until_it_is_full() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, total) = (Averaging::load(&gpu, path("Averaging"))?, Tensor::zeros(&gpu, [])?);
    let state = model.new_state(24)?;
    for positions in [0..9, 9..12, 12..13, 13..23, 23..24] {
        let (x, last) = tokens(&gpu, positions.clone())?;
        let y = model.run(&x, &last, &total, &state)?.y.to_vec()?;
        let means = positions.flat_map(|position| [f32::from(position) / 2.0; 8]);
        assert!(y.iter().zip(means).all(|(got, mean)| (got - mean).abs() < 1e-5), "{y:?}");
    }
    let full = state.past_values.to_vec()?;
    for positions in [24..25, 15..25] {
        let (x, last) = tokens(&gpu, positions)?;
        let error = model.run(&x, &last, &total, &state)?.y.to_vec().unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains("cache"), "{error}");
        assert_eq!(state.past_values.to_vec()?, full);
    }
    let (x, last) = tokens(&gpu, 3..4)?;
    let steps = gpu.explain(|| model.run(&x, &last, &total, &state))?;
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| step.op())),
        ["Positions", "CachedProjection", "CachedAttention"]
    );
    Ok(())
}

#[test]
fn a_cache_is_written_even_if_no_output_needs_the_attention() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, (x, last)) = (Filling::load(&gpu, path("Filling"))?, tokens(&gpu, 1..2)?);
    let state = model.new_state(2)?;
    model.run(&x, &last, &Tensor::zeros(&gpu, [])?, &state)?;
    assert_eq!(state.past_values.to_vec()?, [[0.0; 8], [1.0; 8]].concat());
    Ok(())
}

#[test]
fn a_cache_of_bfloat16_is_updated_too() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, total) = (Rounding::load(&gpu, path("Rounding"))?, Tensor::zeros(&gpu, [])?);
    let state = model.new_state(4)?;
    for position in 0..4 {
        let (x, last) = tokens(&gpu, position..position + 1)?;
        assert_eq!(model.run(&x, &last, &total, &state)?.y.to_vec()?, [f32::from(position) / 2.0; 8]);
    }
    Ok(())
}
