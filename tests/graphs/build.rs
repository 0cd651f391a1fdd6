#[allow(dead_code)]
#[path = "src/random.rs"]
mod random;

use std::path::{Path, PathBuf};
use std::{env, fs};

const CALLED: &str = "math/Add math/Sub math/Mul math/Neg math/Abs math/Max math/Clip math/Cast math/Floor math/Tanh \
    logic/Less logic/Where activation/Relu activation/LeakyRelu activation/Gelu linalg/MatMul vision/Conv \
    vision/ConvTranspose norm/Softmax norm/LayerNormalization reduce/ReduceSum layout/Transpose layout/Concat";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=OPKILN_SEED");
    let first = env::var("OPKILN_SEED").map_or(Ok(0), |seed| seed.parse::<u64>())? * random::COUNT;
    println!("cargo::rustc-env=FIRST_SEED={first}");
    let mut generator = opkiln_codegen::Generator::new().dynamic(true).ops("ops");
    for seed in first..first + random::COUNT {
        let folder = PathBuf::from(env::var("OUT_DIR")?).join(format!("random/{seed}"));
        let (path, manifest) = (folder.join("manifest.json"), random::Graph::new(seed).manifest());
        // Writing it anew would have Cargo run this script at every build.
        if fs::read_to_string(&path).ok().as_ref() != Some(&manifest) {
            fs::create_dir_all(&folder).and_then(|()| fs::write(path, manifest))?;
        }
        generator = generator.ops(folder);
    }
    // So that the other back ends' compilers get the kernels that only models have, too.
    generator = generator.ops("../../templates/for-models");
    Ok(CALLED
        .split_whitespace()
        .fold(generator, |generator, op| generator.ops(Path::new("../../ops").join(op)))
        .build()?)
}
