//! How near a model's embeddings point to the expected ones.

use serde_json::json;

use crate::Result;
use crate::value::{Array, Numbers, Value};

/// A JSON line for `[…, tokens, size]`: the least cosine of any token, and of any sentence's mean over its tokens.
pub fn line(got: &Value, want: &Value) -> Result<String> {
    let (
        Value::Tensor(Array { shape, numbers: Numbers::Floats(got), .. }),
        Value::Tensor(Array { shape: wanted, numbers: Numbers::Floats(want), .. }),
    ) = (got, want)
    else {
        return Err("a cosine needs a tensor of floats".into());
    };
    let Some(&[tokens, size]) = shape.last_chunk().filter(|_| shape == wanted && !got.is_empty()) else {
        return Err(format!("there is no cosine of {shape:?} and {wanted:?}").into());
    };
    // A sum points where the mean does.
    let pooled = |all: &[f64]| -> Vec<f64> {
        let sentences = all.chunks(tokens * size);
        sentences.flat_map(|own| (0..size).map(|i| own[i..].iter().step_by(size).sum())).collect()
    };
    let [token, sentence] = [least(got, want, size), least(&pooled(got), &pooled(want), size)];
    Ok(json!({"token_cosine": token, "sentence_cosine": sentence}).to_string())
}

/// Of the rows of `size`. It is NaN if any is.
fn least(a: &[f64], b: &[f64], size: usize) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let cosines = a.chunks(size).zip(b.chunks(size)).map(|(a, b)| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt());
    cosines.fold(f64::INFINITY, |least, own| if own < least || own.is_nan() { own } else { least })
}
