fn main() -> Result<(), opkiln_codegen::Error> {
    opkiln_codegen::Generator::new().ops("ops").dynamic(true).build()
}
