//! Finds the edges in an image, in a browser. `page/index.html` calls this.

use opkiln::{Gpu, Tensor};
use wasm_bindgen::prelude::*;

#[path = "../../filter/edges.rs"]
mod edges;

#[wasm_bindgen]
pub struct Filter(Gpu);

#[wasm_bindgen]
impl Filter {
    /// Opens the browser's GPU.
    pub async fn open() -> Result<Filter, JsError> {
        Ok(Self(Gpu::request().await?))
    }

    /// RGBA8 pixels in, and RGBA8 pixels out.
    pub async fn edges(&self, pixels: &[u8], width: usize, height: usize) -> Result<Vec<u8>, JsError> {
        let frame = Tensor::from_bytes(&self.0, pixels, [height, width, 4])?;
        Ok(edges::edges(&frame)?.pack()?.read_bytes().await?)
    }
}
