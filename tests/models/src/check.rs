//! Runs model cases: folders with a model.onnx, and its inputs and outputs in test_data_set_N.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use opkiln::{ErrorKind, Gpu};
use serde_json::json;

use crate::built::{self, Built, Port, Run};
use crate::compare::Tolerance;
use crate::ports::{Input, Output};
use crate::value::Value;
use crate::{Result, cosine, find, open_gpu, speed};

const FLAGS: [&str; 8] =
    ["--baseline", "--captured", "--cosine", "--download", "--first-result", "--narrow-f64", "--time", "--verbose"];

pub fn run(args: &[String]) -> Result<ExitCode> {
    let (flags, paths): (Vec<_>, Vec<_>) = args.iter().map(String::as_str).partition(|arg| arg.starts_with("--"));
    if paths.is_empty() || flags.iter().any(|flag| !FLAGS.contains(flag)) {
        return Err(include_str!("../check.txt").into());
    }
    let models = paths.iter().map(|path| find::models(Path::new(path))).collect::<std::io::Result<Vec<_>>>()?.concat();
    if models.is_empty() {
        return Err("there is no model.onnx below those paths".into());
    }
    let (gpu, [mut passed, mut failed, mut skipped]) = (open_gpu(flags.contains(&"--baseline"))?, [0; 3]);
    for model in &models {
        let folder = model.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let check = || check(&gpu, model, folder, &flags);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(check))
            .unwrap_or_else(|_| Err("it panicked".into()))
        {
            Ok(()) => {
                passed += 1;
                flags.contains(&"--verbose").then(|| println!("ok   {}", folder.display()));
            }
            Err(error) if error.downcast_ref().is_some_and(|error| needs_f16(error, &gpu)) => {
                skipped += 1;
                println!("SKIP {}: {error}", folder.display());
            }
            Err(error) => {
                failed += 1;
                println!("FAIL {}: {}", folder.display(), error.to_string().replace('\n', "\n     "));
            }
        }
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn needs_f16(error: &opkiln::Error, gpu: &Gpu) -> bool {
    !gpu.supports_f16() && error.kind() == ErrorKind::Unsupported && error.to_string().contains("SHADER_F16")
}

fn check(gpu: &Gpu, model: &Path, folder: &Path, flags: &[&str]) -> Result<()> {
    let built = built::find(model)?;
    let mut sets = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    sets.retain(|set| set.file_name().is_some_and(|name| name.to_string_lossy().starts_with("test_data_set_")));
    sets.sort();
    if sets.is_empty() {
        return Err("it has no folder test_data_set_N".into());
    }
    let sets: Vec<_> = sets.into_iter().map(|set| DataSet { built, folder, set }).collect();
    if flags.contains(&"--first-result") {
        return sets[0].time_first_result(gpu, model);
    }
    let run = (built.load)(gpu, model)?;
    sets.iter().try_for_each(|set| set.check(gpu, &run, flags))
}

struct DataSet<'a> {
    built: &'a Built,
    folder: &'a Path,
    set: PathBuf,
}

impl DataSet<'_> {
    fn values(&self, side: &str, ports: &[Port]) -> Result<Vec<Value>> {
        let path = |i: usize| self.set.join(format!("{side}_{i}.pb"));
        if path(ports.len()).exists() {
            return Err(format!("the model has no port for {}", path(ports.len()).display()).into());
        }
        let narrows = option_env!("NARROW_F64").is_some_and(|flag| !flag.is_empty());
        ports.iter().enumerate().map(|(i, port)| Value::read(&path(i), port, narrows)).collect()
    }

    /// They are uploaded by the first run that takes them.
    fn inputs(&self, gpu: &Gpu) -> Result<Vec<Input>> {
        let inputs = self.values("input", self.built.inputs)?;
        for (value, port) in inputs.iter().zip(self.built.inputs) {
            if let Some(array) = value.arrays().iter().find(|array| array.dtype != port.dtype) {
                return Err(format!("the input {:?} can't be {array}", port.name).into());
            }
        }
        Ok(inputs.into_iter().map(|value| Input::new(gpu, value)).collect())
    }

    fn time_first_result(&self, gpu: &Gpu, model: &Path) -> Result<()> {
        let (inputs, start) = (self.inputs(gpu)?, Instant::now());
        let millis = || start.elapsed().as_secs_f64() * 1e3;
        let (run, load) = ((self.built.load)(gpu, model)?, millis());
        let outputs = run(&inputs)?;
        outputs.iter().try_for_each(|output| output.download().map(drop))?;
        let line = json!({"millis": millis(), "load_millis": load});
        self.compare(&outputs, &self.values("output", self.built.outputs)?, "")?;
        println!("{line}");
        Ok(())
    }

    fn check(&self, gpu: &Gpu, run: &Run, flags: &[&str]) -> Result<()> {
        let (inputs, expected) = (self.inputs(gpu)?, self.values("output", self.built.outputs)?);
        let outputs = run(&inputs)?;
        if flags.contains(&"--cosine") {
            println!("{}", cosine::line(&outputs[0].download()?, &expected[0])?);
        }
        self.compare(&outputs, &expected, "")?;
        drop(outputs);
        if flags.contains(&"--captured") && !self.built.reads_back {
            let plan = gpu.capture(|| run(&inputs))?;
            plan.run().and_then(|()| plan.run())?;
            self.compare(plan.output(), &expected, ", from a plan")?;
        }
        if flags.contains(&"--time") {
            println!("{}", speed::line(gpu, self.built.reads_back || flags.contains(&"--download"), &|| run(&inputs))?);
        }
        Ok(())
    }

    fn compare(&self, outputs: &[Box<dyn Output>], expected: &[Value], how: &str) -> Result<()> {
        for (i, ((output, want), port)) in outputs.iter().zip(expected).zip(self.built.outputs).enumerate() {
            let mut got = output.download()?;
            if let (Value::Tensor(array), None) = (&mut got, port.dtype) {
                array.shape = port.dims.unwrap_or_default().iter().flat_map(|dim| dim.parse()).collect();
            }
            let (set, compared) =
                (self.set.file_name().unwrap_or_default(), Tolerance::of(self.folder, i)?.compare(&got, want));
            compared.map_err(|why| format!("{}, the output {:?}{how}: {why}", set.display(), port.name))?;
        }
        Ok(())
    }
}
