fn main() -> Result<(), opkiln_onnx::Error> {
    opkiln_onnx::Compiler::new().model("MiniLm", env!("MINILM")).build()
}
