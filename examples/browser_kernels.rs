//! Prints, as JSON, every kernel as a browser would get it. `.ci/browser` hands them to Chromium and to Dawn.

fn main() -> opkiln::Result<()> {
    println!("{}", opkiln::__private::browser_kernels(opkiln::dynamic::ops())?);
    Ok(())
}
