//! The figures of a device that no API reports, and that decide how finely work is cut.

/// Manifests read it as `device.profile`, and a builtin whose last parameter is one gets it unasked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    /// The workgroups that run side by side without sharing arithmetic units.
    pub cores: i64,
    /// `cores`, rounded down to a power of two.
    pub round_cores: i64,
    /// The cycles that a stage of a product waits for memory, when its core has nothing else to do.
    pub stage_latency: f64,
    /// The cycles that a core takes to store one output.
    pub store: f64,
    /// The cycles that one more dispatch takes to start.
    pub extra_pass: f64,
}

impl Profile {
    /// The cycle counts were fitted on an H200, and stand for other devices until those are measured.
    #[inline]
    pub const fn with_cores(cores: u32) -> Self {
        let round_cores = 1 << (cores | 1).ilog2();
        Self { cores: cores as i64, round_cores, stage_latency: 400.0, store: 0.25, extra_pass: 4000.0 }
    }
}

/// A GPU built into a laptop's processor.
impl Default for Profile {
    #[inline]
    fn default() -> Self {
        Self::with_cores(16)
    }
}
