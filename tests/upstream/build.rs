fn main() -> Result<(), opkiln_codegen::Error> {
    opkiln_codegen::Generator::new().ops("../../../shared/upstream").templates("templates").dynamic(true).build()
}
