//! Prints the graphs' kernels, as opkiln's example of this name does its own.

fn main() -> opkiln::Result<()> {
    // The ops that they call state their opsets.
    let graphs: Vec<_> = opkiln_graphs::DYNAMIC.iter().copied().filter(|op| op.opsets().is_none()).collect();
    println!("{}", opkiln::__private::list_kernels(&graphs, std::env::args().any(|arg| arg == "browser"))?);
    Ok(())
}
