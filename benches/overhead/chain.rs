//! 1000 dependent tiny ops: as plain calls, through a plan, and as a hand-written pass with cached bind groups.

use opkiln::{Gpu, Tensor, ops, wgpu31};

use crate::by_hand::Kernel;
use crate::{Result, timing};

const LENGTH: usize = 1000;

/// Each step is `x = op(x, operand)` on 16 x 16 floats, starting from the operand.
pub struct Chain {
    pub id: &'static str,
    op: fn(&Tensor<f32>, &Tensor<f32>) -> opkiln::Result<Tensor<f32>>,
    /// The same op, as one workgroup with its sizes written in.
    wgsl: &'static str,
    /// The elements of the operand and of the last result, by row and column.
    operand: fn(usize, usize) -> f32,
    result: fn(usize, usize) -> f32,
}

pub const SUMS: Chain = Chain {
    id: "chain",
    op: ops::add,
    wgsl: "
@group(0) @binding(0) var<storage, read> a: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read> b: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> y: array<vec4<f32>>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    y[i] = a[i] + b[i];
}",
    operand: |_, _| 1.0,
    result: |_, _| (LENGTH + 1) as f32,
};

/// No peer can fuse these. Each product moves the columns along by one, so a lost step shows.
pub const PRODUCTS: Chain = Chain {
    id: "chain-matmul",
    op: ops::mat_mul,
    wgsl: "
@group(0) @binding(0) var<storage, read> a: array<f32, 256>;
@group(0) @binding(1) var<storage, read> b: array<f32, 256>;
@group(0) @binding(2) var<storage, read_write> y: array<f32, 256>;
fn four(i: u32, j: u32) -> f32 {
    return dot(vec4(a[i], a[i + 1], a[i + 2], a[i + 3]), vec4(b[j], b[j + 16], b[j + 32], b[j + 48]));
}
@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) at: u32) {
    let i = at & 240;
    let j = at & 15;
    y[at] = four(i, j) + four(i + 4, j + 64) + four(i + 8, j + 128) + four(i + 12, j + 192);
}",
    operand: |row, column| ((row + 1) % 16 == column).into(),
    result: |row, column| ((row + 1 + LENGTH) % 16 == column).into(),
};

fn matrix(element: fn(usize, usize) -> f32) -> [f32; 256] {
    std::array::from_fn(|index| element(index / 16, index % 16))
}

impl Chain {
    pub fn upload(&self, gpu: &Gpu) -> opkiln::Result<Tensor<f32>> {
        Tensor::from_slice(gpu, &matrix(self.operand), [16, 16])
    }

    pub fn call(&self, operand: &Tensor<f32>, steps: usize) -> opkiln::Result<Tensor<f32>> {
        (0..steps).try_fold(operand.clone(), |x, _| (self.op)(&x, operand))
    }

    /// The time of one step as a call, and through a plan. Each thousand ends in a wait.
    pub fn micros(&self, gpu: &Gpu) -> Result<[f64; 2]> {
        let operand = self.upload(gpu)?;
        let run = || self.call(&operand, LENGTH);
        let plan = gpu.capture(run)?;
        let calls = timing::micros(|runs| (0..runs).try_for_each(|_| run().and_then(|_| gpu.check())))?;
        let replays = timing::micros(|runs| (0..runs).try_for_each(|_| plan.run().and_then(|()| gpu.check())))?;
        self.check(&run()?.to_vec()?)?;
        self.check(&plan.output().to_vec()?)?;
        Ok([calls, replays].map(|micros| micros / LENGTH as f64))
    }

    pub fn micros_by_hand(&self, gpu: &Gpu) -> Result<f64> {
        let kernel = Kernel::new(wgpu31::device(gpu)?, self.wgsl);
        let [operand, odd, even] = [(); 3].map(|()| kernel.upload(&matrix(self.operand)));
        let first = kernel.bind(&[&operand, &operand, &odd]);
        let later = [kernel.bind(&[&odd, &operand, &even]), kernel.bind(&[&even, &operand, &odd])];
        let run = |_| {
            kernel.submit([&first].into_iter().chain(later.iter().cycle()).take(LENGTH), [1, 1]);
            kernel.wait()
        };
        let micros = timing::micros(|runs| (0..runs).try_for_each(run))?;
        self.check(&kernel.download(&even)?)?;
        Ok(micros / LENGTH as f64)
    }

    fn check(&self, values: &[f32]) -> Result<()> {
        if values == matrix(self.result) { Ok(()) } else { Err(format!("the result of {} is wrong", self.id).into()) }
    }
}
