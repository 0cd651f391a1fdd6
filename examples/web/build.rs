fn main() -> Result<(), opkiln_onnx::Error> {
    opkiln_onnx::Compiler::new().model("Outline", "../outline.onnx").build()
}
