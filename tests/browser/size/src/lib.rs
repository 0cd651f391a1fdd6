use opkiln::{Gpu, Tensor};
use wasm_bindgen::prelude::*;

include!(concat!(env!("OUT_DIR"), "/opkiln/models.rs"));

/// The hidden states of some sentences of one length.
#[wasm_bindgen]
pub async fn embed(model: &[u8], ids: &[i64], mask: &[i64], types: &[i64], tokens: usize) -> Result<Vec<f32>, JsError> {
    let gpu = Gpu::request().await?;
    let [ids, mask, types] = [ids, mask, types].map(|all| Tensor::from_slice(&gpu, all, [all.len() / tokens, tokens]));
    Ok(MiniLm::from_bytes(&gpu, model)?.run(&ids?, &mask?, &types?)?.last_hidden_state.read().await?)
}
