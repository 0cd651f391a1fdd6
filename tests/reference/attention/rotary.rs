//! Rotary embeddings.

use opkiln::DType::F16;
use opkiln::conformance::{Array, Case, Number};

use super::index;
use crate::llm::{by_head, dims, get, grid, in_rank};
use crate::support::Read;

/// Turns the pairs of each head from column `first` on. `position` takes a sample, a token and a pair.
pub fn rotated(
    case: &Case,
    x: Array,
    first: usize,
    scale: f64,
    position: impl Fn(usize, usize, usize) -> usize + Send + Sync + 'static,
) -> Array {
    let (cos, sin) = (case.input("cos_cache"), case.input("sin_cache"));
    let (half, interleaved) = (cos.shape()[1], case.flag("interleaved", case.flag("rotary_interleaved", false)));
    grid(x.dtype(), dims(&x), move |[b, h, t, column]| {
        let Some(c) = column.checked_sub(first).filter(|c| *c < 2 * half) else { return get(&x, [b, h, t, column]) };
        let pair = if interleaved { c / 2 } else { c % half };
        let columns = if interleaved { [2 * pair, 2 * pair + 1] } else { [pair, pair + half] };
        let [real, imaginary] = columns.map(|c| get(&x, [b, h, t, first + c]));
        let at = position(b, t, pair).min(cos.shape()[0] - 1) * half + pair;
        let (cos, sin) = (cos.at(at).float(), sin.at(at).float());
        scale * if c == columns[0] { cos * real - sin * imaginary } else { sin * real + cos * imaginary }
    })
}

pub fn positioned(case: &Case) -> Array {
    let (x, ids) = (case.input("x"), case.input("position_ids"));
    let whole_heads = (x.shape()[2] / 2 / case.input("cos_cache").shape()[1]) as i64;
    let heads = by_head(x.clone(), case.int("num_heads").filter(|heads| *heads > 0).or(Some(whole_heads)));
    let ([batch, _, tokens, _], alternates) = (dims(&heads), case.flag("mrope_layout", false));
    let sections = case.ints("mrope_section");
    let scale = sections.as_ref().and(case.float("scale")).unwrap_or(1.0);
    let position = move |b: usize, t: usize, pair: usize| {
        let stream = match sections.as_deref() {
            None if ids.shape().len() < 2 => return index(&ids, 0) + t,
            None => 0,
            Some(sizes) if alternates => pair % 3 * usize::from((pair as i64) < 3 * sizes[pair % 3]),
            Some(sizes) => (0..3).find(|stream| (pair as i64) < sizes[..=*stream].iter().sum()).unwrap(),
        };
        index(&ids, (stream * batch + b) * tokens + t)
    };
    in_rank(rotated(case, heads, 0, scale, position), x.shape().len())
}

pub fn gemma(case: &Case) -> Vec<Array> {
    let turned = |[x, partner]: [Array; 2]| {
        let angles = case.input("emb");
        let [_, _, tokens, size] = dims(&x);
        grid(F16, dims(&x), move |at @ [b, _, t, c]| {
            let angle = angles.at((b * tokens + t) * size + c).float();
            let [cos, sin] = [angle.cos(), angle.sin()].map(|own| Number::from(own).to(F16).float());
            get(&x, at) * cos + get(&partner, at) * sin
        })
    };
    [["q", "q_rot"], ["k", "k_rot"]].map(|ports| turned(ports.map(|port| case.input(port)))).into()
}
