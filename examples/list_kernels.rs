//! Prints, as JSON, every kernel as a browser or a native device would get it, for CI to hand to other compilers.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let is_browser = match std::env::args().nth(1).as_deref() {
        Some("browser") => true,
        Some("native") => false,
        _ => return Err("usage: list_kernels browser|native".into()),
    };
    println!("{}", opkiln::__private::list_kernels(opkiln::dynamic::ops(), is_browser)?);
    Ok(())
}
