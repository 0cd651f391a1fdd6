//! How large a device is taken to be. wgpu doesn't say, so it is guessed from the adapter, or set by the caller.

use std::sync::Arc;

use opkiln_core::builtins::profile::Profile;

use crate::error::error;
use crate::{Gpu, Result};

const MAX_CORES: u32 = 1024;
/// A word in an adapter's name, and the cores that kernels were tuned with on that device.
const MEASURED: [(&str, u32); 2] = [("H100", 132), ("H200", 132)];
/// A mid-range graphics card.
const DISCRETE_CORES: u32 = 40;

/// The figures that ops choose tiles and splits by. They change speed and the order of float sums, and nothing else.
///
/// ```
/// let mut gpu = opkiln::Gpu::new()?;
/// let mut profile = gpu.device_profile();
/// profile.cores = 76;
/// gpu.set_device_profile(profile)?;
/// # Ok::<(), opkiln::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeviceProfile {
    /// NVIDIA's streaming multiprocessors, AMD's compute units, or Intel's or Apple's GPU cores: 1 to 1024.
    pub cores: u32,
}

/// The profile of an adapter.
pub(crate) fn guess(name: &str, is_discrete: bool) -> Profile {
    let names = |word: &str| name.as_bytes().windows(word.len()).any(|part| part == word.as_bytes());
    match MEASURED.iter().find(|(word, _)| names(word)) {
        Some((_, cores)) => Profile::with_cores(*cores),
        None if is_discrete => Profile::with_cores(DISCRETE_CORES),
        None => Profile::default(),
    }
}

impl Gpu {
    /// The profile in use. Unless you set one, it is a guess from the adapter's name and type.
    pub fn device_profile(&self) -> DeviceProfile {
        DeviceProfile { cores: self.caps().profile.cores as u32 }
    }

    /// Sets the profile. Do it first: it fails while a clone, a tensor or a plan shares this `Gpu`.
    pub fn set_device_profile(&mut self, profile: DeviceProfile) -> Result<()> {
        if !(1..=MAX_CORES).contains(&profile.cores) {
            return Err(error!(Invalid, "the profile has {} cores, and must have 1 to {MAX_CORES}", profile.cores));
        }
        // A call reads the figures more than once, so they must not change under it.
        let inner = Arc::get_mut(&mut self.0).ok_or_else(|| {
            error!(Invalid, "the profile can't change while a clone, a tensor or a plan shares the Gpu")
        })?;
        inner.caps.profile = Profile::with_cores(profile.cores);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measured_devices_get_the_figures_that_they_were_tuned_with() {
        let tuned = Profile { cores: 132, round_cores: 128, stage_latency: 400.0, store: 0.25, extra_pass: 4000.0 };
        for name in ["NVIDIA H200", "NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe", "NVIDIA GH200 480GB"] {
            assert_eq!((guess(name, true), guess(name, false)), (tuned, tuned), "{name}");
        }
        assert_eq!([guess("AMD Radeon RX 7600", true), guess("", false)].map(|profile| profile.cores), [40, 16]);
    }
}
