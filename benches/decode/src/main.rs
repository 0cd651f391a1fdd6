//! decode FOLDER HEAD_SIZE CONTEXT TOKENS [--no-fusion] [--profile] [--soak]: times a language model.
//!
//! benches/peers/decoders.py runs it, and has the method.

#[path = "../../../examples/generate/src/decoder.rs"]
mod decoder;
mod stages;
#[path = "../../support/timing.rs"]
mod timing;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use opkiln::ops::text::Sample;
use opkiln::{Gpu, Plan, Tensor, f16};
use serde_json::json;

use decoder::{Decoder, Forward};

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

const PREFILL: usize = 512;
const SOAK_STEPS: usize = 10_000;
/// Every so manyth logit is printed, to be checked.
const STRIDE: usize = 97;

type Loader = fn(&Gpu, &Path, [usize; 2]) -> opkiln::Result<Box<dyn Forward<f16>>>;

macro_rules! loader {
    ($model:ident) => {
        |gpu, folder, [capacity, size]| {
            let model = $model::load(gpu, folder.join("model.onnx"))?;
            let state = model.new_state(1, capacity, size)?;
            Ok(Box::new(move |tokens: &_, length: &_| Ok(model.run(tokens, length, &state)?.logits)))
        }
    };
}

/// Each with its folder's name, and whether it is fused.
static MODELS: &[(&str, bool, Loader)] = include!(concat!(env!("OUT_DIR"), "/list.rs"));

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, args): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|own| own == flag);
    let [folder, size, context, count] = &args[..] else { return Err("see the head of src/main.rs".into()) };
    let (folder, [size, context, count]) = (Path::new(folder), [size.parse()?, context.parse()?, count.parse()?]);
    let is_wanted = |(name, fuses, _): &&(&str, bool, _)| folder.ends_with(name) && *fuses != has("--no-fusion");
    let (_, _, load) = MODELS.iter().find(is_wanted).ok_or("this program wasn't built for that model")?;
    let gpu = &Gpu::new()?;
    println!("{}", json!({"adapter": gpu.name()}));

    let forward = load(gpu, folder, [PREFILL.max(context + count), size])?;
    let ids = |count: usize| (0..count as u32).map(|i| i * 7 % 1000).collect::<Vec<_>>();
    let decoder = Decoder::new(gpu, Sample::new(), &forward)?;
    let step = decoder.step()?;
    decoder.feed(&ids(context))?;
    decoder.token.write(&[1])?;
    step.run()?;
    let logits: Vec<_> = step.output().to_vec()?.into_iter().step_by(STRIDE).map(f32::from).collect();
    println!("{}", json!({"logits": logits}));

    // The first token is the prompt's, so an answer has one more than it has steps.
    let answer = |decoder: &Decoder<f16>, step: &Plan<_>| {
        decoder.length.write(&[context as i64])?;
        decoder.tokens(step, count + 1).try_for_each(|token| token.map(drop))
    };
    let micros = timing::micros(|runs| (0..runs).try_for_each(|_| answer(&decoder, &step)))? / count as f64;
    println!("{}", json!({"task": "decode", "micros": micros, "dispatches": step.steps().len()}));
    let drawing = Decoder::new(gpu, Sample::new().temperature(0.8).top_k(40).top_p(0.9), &forward)?;
    let drawn = drawing.step()?;
    let micros = timing::micros(|runs| (0..runs).try_for_each(|_| answer(&drawing, &drawn)))? / count as f64;
    println!("{}", json!({"task": "draw", "micros": micros, "dispatches": drawn.steps().len()}));

    let rewind = || decoder.length.write(&[(context + count / 2) as i64 - 1]);
    println!("{}", stages::medians(&step, rewind)?);
    if has("--profile") {
        rewind().and_then(|()| profile(&step))?;
    }
    if has("--soak") {
        let before = (gpu.memory(), resident()?);
        (0..SOAK_STEPS.div_ceil(count)).try_for_each(|_| answer(&decoder, &step))?;
        println!("memory before {SOAK_STEPS} steps: {before:?}, and after: {:?}", (gpu.memory(), resident()?));
    }

    let prompt = Tensor::from_slice(gpu, &Vec::from_iter(ids(PREFILL).into_iter().map(i64::from)), [1, PREFILL])?;
    let length = Tensor::from_slice(gpu, &[PREFILL as i64], [1, 1])?;
    let prefill = gpu.capture(|| forward(&prompt, &length))?;
    let micros = timing::micros(|runs| (0..runs).try_for_each(|_| prefill.run()).and_then(|()| gpu.check()))?;
    println!("{}", json!({"task": "prefill", "micros": micros, "dispatches": prefill.steps().len()}));
    if has("--profile") {
        profile(&prefill)?;
    }
    Ok(())
}

/// The process's memory, as Linux gives it.
fn resident() -> std::io::Result<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    Ok(status.lines().filter(|line| line.starts_with("VmRSS")).flat_map(str::split_whitespace).collect())
}

/// Prints the GPU's time by kernel and grid.
fn profile<T>(plan: &Plan<T>) -> opkiln::Result<()> {
    let mut rows = BTreeMap::<_, (u32, f64)>::new();
    for (step, time) in plan.steps().iter().zip(plan.profile()?) {
        let (count, micros) = rows.entry(format!("{step:?}")).or_default();
        (*count, *micros) = (*count + 1, *micros + time.as_secs_f64() * 1e6);
    }
    rows.iter()
        .for_each(|(name, (count, micros))| println!("{count:4} × {:8.1} µs  {name}", micros / f64::from(*count)));
    Ok(())
}
