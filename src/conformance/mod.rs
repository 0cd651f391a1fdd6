//! Runs `test.json` files, on opkiln's ops or on your own.
//!
//! ```no_run
//! use opkiln::conformance::Runner;
//!
//! let runner = Runner::new(opkiln::Gpu::new()?, opkiln::dynamic::ops());
//! let report = runner.run_path("ops")?;
//! assert!(report.all_passed(), "{report}");
//! # Ok::<(), opkiln::Error>(())
//! ```
//!
//! docs/testing.md has the format.

mod array;
mod case;
mod compare;
mod file;
mod keys;
pub(crate) mod listing;
mod ports;
mod random;
mod report;
mod runner;
pub(crate) mod stand_in;
mod tensor;

pub use array::{Array, Number};
pub use case::{Attribute, Case, Expected};
pub use report::{Outcome, Report};
pub use runner::Runner;

/// What outputs hold before their kernel runs: NaN as an f32 and as two f16s, and no narrow integer's slot.
pub(crate) const POISON: u32 = 0x7fd5_7e5a;
