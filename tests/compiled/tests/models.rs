use opkiln::{ErrorKind, Gpu, Result, Tensor};
use opkiln_compiled::*;

fn path(name: &str) -> String {
    format!("{}/{name}", env!("OUT_DIR"))
}

fn list(gpu: &Gpu, values: &[f32]) -> Tensor<f32> {
    Tensor::from_slice(gpu, values, [values.len()]).unwrap()
}

/// Inputs of `Dense`.
fn rows(gpu: &Gpu, batch: usize) -> [Tensor<f32>; 2] {
    [(&[1.0, -1.0][..], 2), (&[4.0], 1)]
        .map(|(row, width)| Tensor::from_slice(gpu, &row.repeat(batch), [batch, width]).unwrap())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, part: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(part), "{error}");
}

#[test]
fn one_build_serves_every_batch_in_a_plan_too() -> Result<()> {
    let gpu = Gpu::new()?;
    let model = Dense::from_bytes(&gpu, include_bytes!(concat!(env!("OUT_DIR"), "/Dense.onnx")))?;
    for batch in [0, 1, 3] {
        let [x, shift] = rows(&gpu, batch);
        let y = model.run(&x, &shift)?.y;
        assert_eq!((y.shape(), y.to_vec()?), (&[batch, 10][..], vec![6.0; batch * 10]));
        let plan = gpu.capture(|| model.run(&x, &shift))?;
        shift.write(&vec![-1.0; batch])?;
        plan.run()?;
        assert_eq!(plan.output().y.to_vec()?, vec![11.0; batch * 10]);
    }
    Ok(())
}

#[test]
fn a_step_names_the_nodes_of_its_call() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, [x, shift]) = (Dense::load(&gpu, path("Dense.onnx"))?, rows(&gpu, 3));
    let half = Halved::load(&gpu, path("Halved.onnx"))?;
    let plan = gpu.capture(|| Ok((model.run(&x, &shift)?, model.run(&x, &shift)?)))?;
    let nodes: Vec<_> = plan.steps().iter().map(|step| step.nodes()).collect();
    assert_eq!(nodes, [["times", "plus", "last"]; 2]);
    assert_eq!(gpu.explain(|| half.run(&x, &shift))?[0].nodes(), ["times"]);
    Ok(())
}

#[test]
fn in_f16_a_product_rounds_and_the_ports_stay() -> Result<()> {
    let gpu = Gpu::new()?;
    let x = Tensor::from_slice(&gpu, &[2049.0, 0.0], [1, 2])?;
    let shift = Tensor::from_slice(&gpu, &[0.125], [1, 1])?;
    assert_eq!(Halved::load(&gpu, path("Halved.onnx"))?.run(&x, &shift)?.y.to_vec()?[1], 2048.125);
    assert_eq!(Dense::load(&gpu, path("Dense.onnx"))?.run(&x, &shift)?.y.to_vec()?[1], 2049.125);
    Ok(())
}

#[test]
fn in_f16_a_device_without_f16_is_refused() -> Result<()> {
    let mut instance = wgpu::InstanceDescriptor::new_without_display_handle();
    instance.backends = wgpu::Backends::PRIMARY;
    let adapter = pollster::block_on(wgpu::Instance::new(instance).request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let gpu = opkiln::wgpu31::gpu(&device, &queue)?;
    let [x, shift] = rows(&gpu, 1);
    let error = Halved::load(&gpu, path("Halved.onnx")).and_then(|model| model.run(&x, &shift)).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("SHADER_F16"), "{error}");
    assert_eq!(Dense::load(&gpu, path("Dense.onnx"))?.run(&x, &shift)?.y.to_vec()?, [6.0; 10]);
    Ok(())
}

#[test]
fn a_wrong_shape_names_the_input_and_the_dim() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, [x, shift], [_, fewer]) = (Dense::load(&gpu, path("Dense.onnx"))?, rows(&gpu, 3), rows(&gpu, 1));
    assert_fails(
        model.run(&shift, &shift),
        "the input \"x\" has the shape [3, 1], and must be [batch, 2]: axis 1 is 1, not 2",
    );
    assert_fails(
        model.run(&x, &fewer),
        "the input \"shift\" has the shape [1, 1], and must be [batch, 1]: axis 0 is 1, and batch is 3",
    );
    assert_fails(model.run(&list(&gpu, &[1.0, 2.0]), &shift), "its rank is 1, not 2");
    Ok(())
}

#[test]
fn a_build_can_fix_a_dim_and_cut_the_model_short() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, [x, shift], [more, _]) = (Short::load(&gpu, path("Short.onnx"))?, rows(&gpu, 1), rows(&gpu, 2));
    assert_eq!(model.run(&x, &shift)?.product.to_vec()?, [-10.0; 10]);
    assert_eq!(gpu.explain(|| model.run(&x, &shift))?.len(), 1);
    assert_fails(model.run(&more, &shift), "axis 0 is 2, not 1");
    Ok(())
}

#[test]
fn loading_another_file_names_what_differs() -> Result<()> {
    let gpu = Gpu::new()?;
    assert_fails(Dense::load(&gpu, path("other-weights.onnx")), "the weight \"w\" has other values");
    assert_fails(
        Dense::load(&gpu, path("other-graph.onnx")),
        "other-graph.onnx isn't the file that was compiled: its graph differs",
    );
    assert_fails(Dense::load(&gpu, path("Own.onnx")), "bytes, and that had");
    assert_fails(Dense::load(&gpu, path("none.onnx")), "can't read");
    assert_fails(Dense::from_bytes(&gpu, b"version https://git-lfs.github.com/spec/v1"), "Git LFS pointer");
    Ok(())
}

#[test]
fn external_data_loads_from_the_folder_or_from_bytes() -> Result<()> {
    let gpu = Gpu::new()?;
    let [model, weights] = ["Outside.onnx", Outside::EXTERNAL_FILES[0]].map(|name| std::fs::read(path(name)).unwrap());
    for model in [Outside::load(&gpu, path("Outside.onnx"))?, Outside::from_bytes(&gpu, &model, &[&weights])?] {
        assert_eq!(model.run(&list(&gpu, &[1.0]))?.y.to_vec()?, (1..=20u8).map(f32::from).collect::<Vec<_>>());
    }
    assert_fails(Outside::from_bytes(&gpu, &model, &[]), "weights.bin");
    assert_fails(Outside::from_bytes(&gpu, &model, &[&weights[..79]]), "ends before the end of the weight \"w\"");
    assert_fails(Outside::from_bytes(&gpu, &model, &[&[0; 80]]), "weights.bin isn't the file that was compiled");
    Ok(())
}

#[test]
fn an_op_of_ones_own_serves_its_node() -> Result<()> {
    let gpu = Gpu::new()?;
    assert_eq!(Own::load(&gpu, path("Own.onnx"))?.run(&list(&gpu, &[1.0, -4.0]))?.y.to_vec()?, [-2.0, 8.0]);
    Ok(())
}

#[test]
fn a_seed_settles_the_runs_after_it() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, x) = (Noise::load(&gpu, path("Noise.onnx"))?, list(&gpu, &[0.0; 8]));
    let draw = |seed: Option<u64>| {
        seed.into_iter().for_each(|seed| model.set_seed(seed));
        model.run(&x).and_then(|noise| Ok([noise.a.to_vec()?, noise.b.to_vec()?]))
    };
    let (first, second) = (draw(Some(7))?, draw(None)?);
    assert!(first[0] != first[1] && first != second && first != draw(Some(8))?);
    assert_eq!([draw(Some(7))?, draw(None)?], [first, second]);
    Ok(())
}

#[test]
fn no_output_shares_its_memory() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, x) = (Same::load(&gpu, path("Same.onnx"))?, list(&gpu, &[1.0, 2.0]));
    let SameOutputs { a, b, c, w } = model.run(&x)?;
    [&a, &b, &w].iter().try_for_each(|output| output.write(&vec![0.0; output.len()]))?;
    assert_eq!(
        [x.to_vec()?, c.to_vec()?, model.run(&x)?.w.to_vec()?],
        [vec![1.0, 2.0], vec![-1.0, -2.0], vec![3.0; 20]]
    );
    Ok(())
}

#[test]
fn an_output_keeps_no_spare_memory() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, x) = (Own::load(&gpu, path("Own.onnx"))?, list(&gpu, &[1.0; 1024]));
    drop([list(&gpu, &[0.0; 4096]), list(&gpu, &[0.0; 4096])]);
    let (before, y) = (gpu.memory().in_use, model.run(&x)?.y);
    assert_eq!((gpu.memory().in_use - before, y.to_vec()?), (4096, vec![-2.0; 1024]));
    Ok(())
}

#[test]
fn a_model_that_reads_back_can_wait_and_cant_be_captured() -> Result<()> {
    fn sent<T: Send>(value: T) -> T {
        value
    }
    let gpu = Gpu::new()?;
    let (model, x) = (Repeating::load(&gpu, path("Repeating.onnx"))?, list(&gpu, &[1.0, 0.0, 5.0]));
    assert_eq!(model.run(&x)?.y.to_vec()?, [5.0; 2]);
    assert_eq!(pollster::block_on(sent(model.run_async(&x)))?.y.to_vec()?, [5.0; 2]);
    assert_fails(gpu.capture(|| model.run(&x)), "at the node \"y\"");
    Ok(())
}

#[test]
fn a_loop_ends_by_its_count_or_its_condition() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, x) = (Doubling::load(&gpu, path("Doubling.onnx"))?, list(&gpu, &[5.0, 10.0]));
    let run = |rounds| model.run(&x, rounds).and_then(|own| Ok([own.last.to_vec()?, own.sums.to_vec()?]));
    assert_eq!(run(0)?, [vec![5.0, 10.0], vec![]]);
    assert_eq!(run(2)?, [vec![20.0, 40.0], vec![30.0, 60.0]]);
    assert_eq!(run(50)?, [vec![40.0, 80.0], vec![30.0, 60.0, 120.0]]);
    Ok(())
}

#[test]
fn a_function_has_its_own_attributes_and_opset() -> Result<()> {
    let gpu = Gpu::new()?;
    let x = Tensor::from_slice(&gpu, &[1.0, 2.0, 3.0, 4.0], [2, 2])?;
    let outputs = Calling::load(&gpu, path("Calling.onnx"))?.run(&x)?;
    assert_eq!([outputs.thrice.to_vec()?, outputs.even.to_vec()?], [[3.0, 6.0, 9.0, 12.0], [0.25; 4]]);
    Ok(())
}

#[test]
fn doubles_are_exact_on_the_host() -> Result<()> {
    let gpu = Gpu::new()?;
    let outputs = Exact::load(&gpu, path("Exact.onnx"))?.run(&list(&gpu, &[0.0]))?;
    assert_eq!((outputs.sum, outputs.whole.to_vec()?), (vec![16_777_217.0], vec![16_777_217]));
    Ok(())
}

#[test]
fn any_names_stay_text() -> Result<()> {
    let gpu = Gpu::new()?;
    let (model, [a, b]) =
        (Awkward::load(&gpu, path("Awkward.onnx"))?, [&[5.0, 1.0][..], &[1.0, 2.0, 3.0]].map(|own| list(&gpu, own)));
    let outputs = model.run(&a, &list(&gpu, &[2.0]), &list(&gpu, &[-1.0]))?;
    assert_eq!([outputs.self_.to_vec()?, outputs.self_1.to_vec()?], [vec![-3.0, 1.0], vec![1.0]]);
    assert_fails(model.run(&a, &b, &a), "panic!()");
    Ok(())
}

#[test]
fn pipelines_compile_ahead_on_the_callers_threads() -> Result<()> {
    let gpu = &Gpu::new()?;
    std::thread::scope(|scope| {
        let share =
            |first| (first..Dense::PIPELINES).step_by(2).try_for_each(|index| Dense::compile_pipeline(gpu, index));
        [0, 1].map(|first| scope.spawn(move || share(first))).into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    let (model, compiled) = (Dense::load(gpu, path("Dense.onnx"))?, gpu.pipeline_count());
    for batch in [1, 2, 7, 300] {
        let [x, shift] = rows(gpu, batch);
        model.run(&x, &shift)?.y.to_vec()?;
    }
    assert_eq!(gpu.pipeline_count(), compiled);
    assert_fails(Dense::compile_pipeline(gpu, Dense::PIPELINES), "there is no pipeline");
    Ok(())
}

#[test]
fn a_steady_frame_has_a_phase_in_every_bin_and_silence_stays_zero() -> Result<()> {
    let gpu = Gpu::new()?;
    let x = Tensor::from_slice(&gpu, &[[-0.5; 16], [0.0; 16]].concat(), [1, 32, 1])?;
    let y = Framing::load(&gpu, path("Framing.onnx"))?.run(&x)?.y.to_vec()?;
    let (steady, silent) = y.split_at(18);
    assert!(steady[0] == -8.0 && steady[1] > 0.0 && steady[1..].iter().all(|own| own.abs() < 1e-10), "{steady:?}");
    assert!(steady.chunks(2).all(|bin| (bin[1] / bin[0]).is_finite()), "{steady:?}");
    assert_eq!(silent, [0.0; 18]);
    Ok(())
}
