#[path = "../../../onnx/tests/compiler/proto.rs"]
mod proto;

use proto::*;

/// The model adds weights to its input, and gives as many of the sums as the greatest one's index.
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let nodes = [node("Add", "x w", "sums"), node("ArgMax", "sums", "at"), node("Slice", "sums zero at", "y")];
    let weights = [floats("w", &[20], (0..20u8).map(f32::from)), ints("zero", &[1], [0])];
    let path = std::path::Path::new(&std::env::var("OUT_DIR")?).join("model.onnx");
    std::fs::write(&path, model(21, graph([port("x", F32, "20")], nodes, "y").holding(weights)))?;
    Ok(opkiln_onnx::Compiler::new().model("UpToBest", path).build()?)
}
