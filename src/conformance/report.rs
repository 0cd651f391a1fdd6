//! What came of some cases.

use std::fmt;

/// What came of one case.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every output was right.
    Passed {
        /// The variant that it took, unless nothing had to run.
        variant: Option<&'static str>,
    },
    /// It failed, for this reason.
    Failed(String),
    /// It couldn't be judged, for this reason. That doesn't count as passing.
    Skipped(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed { variant } => write!(f, "passed on {}", variant.unwrap_or("no kernel")),
            Self::Failed(reason) => write!(f, "FAILED: {reason}"),
            Self::Skipped(reason) => write!(f, "SKIPPED: {reason}"),
        }
    }
}

/// The outcomes of many cases. It displays any warnings, the cases that didn't pass (with `{:#}`, all), and the counts.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The op, the name and the outcome of each case.
    pub(super) cases: Vec<(String, String, Outcome)>,
    pub(super) warnings: Vec<String>,
}

impl Report {
    /// Whether there were cases, and every one passed.
    pub fn all_passed(&self) -> bool {
        !self.cases.is_empty() && self.cases.iter().all(|(.., outcome)| matches!(outcome, Outcome::Passed { .. }))
    }

    /// The op's name, the case's name and the outcome of each case.
    pub fn cases(&self) -> impl Iterator<Item = (&str, &str, &Outcome)> {
        self.cases.iter().map(|(op, name, outcome)| (op.as_str(), name.as_str(), outcome))
    }

    /// Adds the cases of another report.
    pub fn merge(&mut self, other: Self) {
        self.cases.extend(other.cases);
        self.warnings.extend(other.warnings);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        let mut counts = [0; 3];
        for (op, name, outcome) in &self.cases {
            let kind = match outcome {
                Outcome::Passed { .. } => 0,
                Outcome::Failed(_) => 1,
                Outcome::Skipped(_) => 2,
            };
            counts[kind] += 1;
            if kind > 0 || f.alternate() {
                writeln!(f, "{op} {name}: {outcome}")?;
            }
        }
        write!(f, "{} passed, {} failed, {} skipped", counts[0], counts[1], counts[2])
    }
}
