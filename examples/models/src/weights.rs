//! A model's weights by name: from a safetensors file, or random.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use opkiln::{Float, Gpu, Tensor, f16, ops};
use safetensors::{Dtype, SafeTensors, tensor::Metadata};

pub enum Weights {
    File(File),
    Random { state: u32 },
}

pub struct File {
    path: PathBuf,
    bytes: Vec<u8>,
    data_start: usize,
    index: Metadata,
    unused: BTreeSet<String>,
}

impl Weights {
    pub fn open(path: PathBuf) -> Result<Self> {
        let bytes = std::fs::read(&path).with_context(|| format!("can't read {}", path.display()))?;
        let (header, index) = SafeTensors::read_metadata(&bytes)
            .with_context(|| format!("{} is cut off, or isn't a safetensors file", path.display()))?;
        let unused = index.offset_keys().into_iter().collect();
        Ok(Self::File(File { path, bytes, data_start: size_of::<u64>() + header, index, unused }))
    }

    pub fn random() -> Self {
        Self::Random { state: 1 }
    }

    pub fn values(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        match self {
            Self::File(file) => file.values(name, shape),
            Self::Random { state } => Ok(random_values(state, shape)),
        }
    }

    pub fn tensor<T: Float>(&mut self, gpu: &Gpu, name: &str, shape: &[usize]) -> Result<Tensor<T>> {
        upload(gpu, &self.values(name, shape)?, shape)
    }

    /// Refuses a file with weights left over, such as a deeper model's, unless their names hold one of `spare`.
    pub fn finish(self, spare: &[&str]) -> Result<()> {
        if let Self::File(File { path, unused, .. }) = self
            && let Some(name) = unused.iter().find(|name| !spare.iter().any(|part| name.contains(part)))
        {
            bail!("{} is another model's: it has the extra tensor {name}", path.display());
        }
        Ok(())
    }
}

impl File {
    fn values(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let path = self.path.display();
        let info = self.index.info(name).with_context(|| format!("{path} is another model's: it lacks {name}"))?;
        ensure!(info.shape == shape, "{path} is another model's: {name} has shape {:?}, not {shape:?}", info.shape);
        self.unused.remove(name);
        let bytes = &self.bytes[self.data_start..][info.data_offsets.0..info.data_offsets.1];
        let halves = bytes.as_chunks().0.iter().map(|half| u16::from_le_bytes(*half));
        Ok(match info.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|word| f32::from_le_bytes(*word)).collect(),
            Dtype::F16 => halves.map(|bits| f16::from_bits(bits).to_f32()).collect(),
            Dtype::BF16 => halves.map(|bits| f32::from_bits(u32::from(bits) << 16)).collect(),
            other => bail!("{path}: {name} is {other}, not F32, F16 or BF16"),
        })
    }
}

/// Matrices are scaled to keep activations finite. Vectors are positive, as some are variances.
fn random_values(state: &mut u32, shape: &[usize]) -> Vec<f32> {
    let fan_in: usize = shape[1..].iter().product();
    let (middle, spread) = if shape.len() == 1 { (0.75, 0.25) } else { (0.0, (fan_in as f32).sqrt().recip()) };
    let mut draw = || {
        *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        middle + spread * (*state as i32 as f32 / i32::MAX as f32)
    };
    (0..shape[0] * fan_in).map(|_| draw()).collect()
}

/// Uploads `values`, and rounds them to `T` on the GPU.
pub fn upload<T: Float>(gpu: &Gpu, values: &[f32], shape: &[usize]) -> Result<Tensor<T>> {
    Ok(ops::cast(&Tensor::from_slice(gpu, values, shape)?)?)
}
