//! Runs a model on random inputs, and prints what that takes.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use opkiln::__private::model::traffic;
use opkiln::Gpu;

use crate::built::{self, Port};
use crate::ports::Input;
use crate::value::{Array, Numbers, Value};
use crate::{Result, open_gpu};

const USAGE: &str = include_str!("../try.txt");

/// Each by its flag and its name.
type Settings<'a> = BTreeMap<(&'a str, &'a str), Vec<f64>>;

pub fn run(args: &[String]) -> Result<ExitCode> {
    let (mut args, mut settings, mut model, mut is_baseline) = (args.iter(), Settings::new(), None, false);
    let mut profiles = false;
    while let Some(arg) = args.next() {
        match arg.as_str() {
            flag @ ("--dim" | "--shape" | "--fill") => {
                let (name, values) = args.next().and_then(|setting| setting.rsplit_once('=')).ok_or(USAGE)?;
                let number = |text: &str| {
                    text.parse().ok().filter(|own: &f64| flag == "--fill" || (*own >= 0.0 && own.fract() == 0.0))
                };
                let values = values.split_terminator(',').map(number).collect::<Option<Vec<_>>>();
                let values =
                    values.filter(|all| flag == "--shape" || all.len() == 1 || (flag == "--fill" && !all.is_empty()));
                settings.insert((flag, name), values.ok_or(USAGE)?);
            }
            "--baseline" => is_baseline = true,
            "--profile" => profiles = true,
            path if !path.starts_with("--") && model.is_none() => model = Some(Path::new(path)),
            _ => return Err(USAGE.into()),
        }
    }
    let (model, gpu) = (model.ok_or(USAGE)?, open_gpu(is_baseline)?);
    let built = built::find(model)?;
    for (flag, name) in settings.keys() {
        let names =
            |port: &Port| if *flag == "--dim" { port.dims.unwrap_or_default().to_vec() } else { vec![port.name] };
        let mut names: Vec<_> = built
            .inputs
            .iter()
            .flat_map(names)
            .filter(|own| *flag != "--dim" || own.parse::<usize>().is_err())
            .collect();
        if !names.contains(name) {
            names.sort();
            names.dedup();
            return Err(format!("{flag} takes one of {names:?}, not {name:?}").into());
        }
    }
    let mut inputs = Vec::new();
    for port in built.inputs {
        let value = random(port, &mut settings, &gpu)?;
        println!("input       {:?}: {value}", port.name);
        inputs.push(Input::new(&gpu, value));
    }

    let (run, loading) = timed(&gpu, || (built.load)(&gpu, model))?;
    let weights = gpu.memory().in_use;
    let (outputs, first) = timed(&gpu, || run(&inputs))?;
    for (port, output) in built.outputs.iter().zip(outputs) {
        println!("output      {:?}: {}", port.name, output.download()?);
    }
    gpu.trim();
    let (held, before) = (gpu.memory().in_use, traffic(&gpu)?);
    run(&inputs)?;
    let (memory, after) = (gpu.memory(), traffic(&gpu)?);
    println!("dispatches  {}, and {} reads", after[0] - before[0], after[1] - before[1]);
    let [weights, live, buffers] =
        [weights, memory.peak - held, memory.in_use + memory.idle - held].map(|bytes| bytes as f64 / 1e6);
    println!(
        "memory      {weights:.2} MB of weights; {buffers:.2} MB for activations, of which {live:.2} are in use at once"
    );
    println!("load        {loading:.1?}");
    println!("first run   {first:.1?}, which compiles the pipelines");
    println!("run         {:.3?}", median(&gpu, || run(&inputs).map(drop))?);
    if !built.reads_back {
        let before = gpu.memory().in_use;
        let plan = gpu.capture(|| run(&inputs))?;
        let megabytes = (gpu.memory().in_use - before) as f64 / 1e6;
        println!("as a plan   {:.3?}, in {megabytes:.2} MB", median(&gpu, || plan.run())?);
        for (step, time) in plan.steps().iter().zip(if profiles { plan.profile()? } else { Vec::new() }) {
            println!("{time:>10.1?}  {step:?} {:?}", step.nodes());
        }
    } else if profiles {
        return Err("only a plan can be profiled, and this model reads back".into());
    }
    Ok(ExitCode::SUCCESS)
}

/// Until the GPU has finished.
fn timed<T>(gpu: &Gpu, work: impl FnOnce() -> opkiln::Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    let result = work()?;
    gpu.check()?;
    Ok((result, start.elapsed()))
}

/// Of the runs that fit in a second.
fn median(gpu: &Gpu, work: impl Fn() -> opkiln::Result<()>) -> Result<Duration> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || start.elapsed() < Duration::from_secs(1) {
        times.push(timed(gpu, &work)?.1);
    }
    times.sort();
    Ok(times[times.len() / 2])
}

fn random(port: &'static Port, settings: &mut Settings<'_>, gpu: &Gpu) -> Result<Value> {
    let whole =
        settings.get(&("--shape", port.name)).map(|shape| shape.iter().map(|length| *length as usize).collect());
    let mut length = |(axis, dim): (usize, &&'static str)| {
        let default = if axis == 0 { 1.0 } else { 64.0 };
        dim.parse().unwrap_or_else(
            |_| if *dim == "?" { default } else { settings.entry(("--dim", dim)).or_insert(vec![default])[0] } as usize,
        )
    };
    let shape: Option<Vec<usize>> = whole.or_else(|| Some(port.dims?.iter().enumerate().map(&mut length).collect()));
    let shape = shape.ok_or_else(|| format!("the input {:?} has no stated shape: give it with --shape", port.name))?;
    let count = shape.iter().try_fold(1usize, |product, length| product.checked_mul(*length));
    let count = count.filter(|count| *count as u64 <= gpu.max_tensor_bytes() / 2);
    let count =
        count.ok_or_else(|| format!("the input {:?} would be {shape:?}, which the device can't hold", port.name))?;
    // The golden ratio's multiples are spread evenly, and the first is past a half.
    let noise = (1..).map(|i: u32| (f64::from(i) * 0.618_033_988_749_895).fract());
    let is_float = port.dtype.is_none_or(|dtype| dtype.is_float());
    let values: Vec<f64> = match settings.get(&("--fill", port.name)) {
        Some(given) => given.iter().copied().cycle().take(count).collect(),
        None => noise.map(|own| if is_float { 2.0 * own - 1.0 } else { own.round() }).take(count).collect(),
    };
    let numbers = if is_float {
        Numbers::Floats(values)
    } else {
        Numbers::Ints(values.into_iter().map(|own| own as i64).collect())
    };
    let array = Array { dtype: port.dtype, shape, numbers };
    Ok(if port.is_sequence { Value::Sequence(vec![array]) } else { Value::Tensor(array) })
}
