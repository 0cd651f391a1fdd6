fn main() -> Result<(), opkiln_onnx::Error> {
    opkiln_onnx::Compiler::new().model("Model", env!("MODEL")).build()
}
