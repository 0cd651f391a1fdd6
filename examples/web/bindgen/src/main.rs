//! What `wasm-bindgen --target web --remove-name-section WASM --out-dir FOLDER` does.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wasm, folder] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: bindgen WASM FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(wasm).web(true)?.omit_default_module_path(false).remove_name_section(true);
    Ok(bindgen.generate(folder)?)
}
