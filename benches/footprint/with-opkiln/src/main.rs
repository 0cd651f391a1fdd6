use opkiln::{Gpu, Tensor, ops};

fn main() -> opkiln::Result<()> {
    let x = Tensor::from_slice(&Gpu::new()?, &[1u32, 2, 3, 4], [4])?;
    println!("{:?}", ops::bitwise_not(&x)?.to_vec()?);
    Ok(())
}
