//! All that keeps a model from compiling, for one message.

use std::collections::BTreeMap;
use std::fmt;

use opkiln_codegen::catalog::Refusal;

/// Past this many, conflicts are only counted.
const MAX_CONFLICTS: usize = 20;

#[derive(Default)]
pub(crate) struct Problems {
    /// Each with the places where it comes up.
    unsupported: BTreeMap<String, Vec<String>>,
    /// Each with its place.
    pub(super) conflicts: Vec<String>,
}

impl Problems {
    pub(super) fn add(&mut self, refusal: Refusal, place: String) {
        match refusal {
            Refusal::Unsupported(what) => self.unsupported.entry(what).or_default().push(place),
            Refusal::Invalid(why) => self.conflicts.push(format!("{place}: {why}")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.unsupported.is_empty() && self.conflicts.is_empty()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.unsupported.is_empty() {
            writeln!(f, "Unsupported:")?;
        }
        for (what, places) in &self.unsupported {
            // A loop's body is walked more than once.
            let others = places.iter().collect::<std::collections::HashSet<_>>().len() - 1;
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            writeln!(f, "  {what}, at {}{others}", places[0])?;
        }
        if !self.conflicts.is_empty() {
            writeln!(f, "Conflicts:")?;
        }
        self.conflicts.iter().take(MAX_CONFLICTS).try_for_each(|conflict| writeln!(f, "  {conflict}"))?;
        match self.conflicts.len().saturating_sub(MAX_CONFLICTS) {
            0 => Ok(()),
            others => writeln!(f, "  and {others} more"),
        }
    }
}
