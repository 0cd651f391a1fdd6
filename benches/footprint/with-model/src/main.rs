use opkiln::{Gpu, Tensor};

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

fn main() -> opkiln::Result<()> {
    let gpu = Gpu::new()?;
    let (model, ids) = (Model::load(&gpu, env!("MODEL"))?, Tensor::from_slice(&gpu, &[1i64; 4], [1, 4])?);
    #[cfg(not(feature = "piper"))]
    let output = model.run(&ids, &ids, &ids)?.last_hidden_state;
    #[cfg(feature = "piper")]
    let output = model
        .run(&ids, &Tensor::from_slice(&gpu, &[4], [1])?, &Tensor::from_slice(&gpu, &[0.0, 1.0, 0.0], [3])?)?
        .output;
    println!("{}", output.to_vec()?.len());
    Ok(())
}
