//! The yardstick for memory-bound ops: a hand-written vec4 copy of 256 MiB, in plain wgpu.

use std::error::Error;

use opkiln::{Gpu, wgpu31};

use crate::by_hand::Kernel;

const WORDS: usize = 1 << 26;
/// Read and written.
pub const BYTES: usize = 2 * 4 * WORDS;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> input: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4<u32>>;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = id.y * 32768u * 256u + id.x;
    output[i] = input[i];
}";

pub fn micros(gpu: &Gpu) -> Result<f64, Box<dyn Error>> {
    let kernel = Kernel::new(wgpu31::device(gpu)?, SHADER);
    let words: Vec<u32> = (0..WORDS as u32).map(|i| (i ^ i >> 13).wrapping_mul(0x9e37_79b9).rotate_left(i)).collect();
    let (input, output) = (kernel.upload(&words), kernel.upload(&vec![0u32; WORDS]));
    let group = kernel.bind(&[&input, &output]);
    let micros = crate::timing::micros(|runs| {
        kernel.submit(std::iter::repeat_n(&group, runs), [32768, 2]);
        kernel.wait()
    })?;
    if kernel.download::<u32>(&output)? != words {
        return Err("the copy is wrong".into());
    }
    Ok(micros)
}
