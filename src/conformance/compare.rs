//! Whether an output is what a case expects.

use super::{Array, Expected, Number};

impl Expected {
    fn accepts(&self, got: Number, want: Number) -> bool {
        let allowed = self.tolerance + self.rel_tolerance * want.float().abs();
        match (got, want) {
            (Number::Int(got), Number::Int(want)) => got.abs_diff(want) as f64 <= allowed,
            _ if want.float().is_nan() => got.float().is_nan(),
            _ if !want.float().is_finite() || !got.float().is_finite() => got.float() == want.float(),
            _ => (got.float() - want.float()).abs() <= allowed,
        }
    }

    /// Compares the elements at `indices`, or says how the two differ.
    pub(super) fn compare(
        &self,
        got: &Array,
        want: &Array,
        indices: &mut dyn Iterator<Item = usize>,
    ) -> Result<(), String> {
        let (dtype, shape) = (self.dtype.unwrap_or(want.dtype()), self.shape.as_deref().unwrap_or(want.shape()));
        if (got.dtype(), got.shape()) != (dtype, shape) {
            return Err(format!("got {got:?}, expected {dtype}{shape:?}"));
        }
        if (want.dtype(), want.shape()) != (dtype, shape) {
            return Err(format!("the reference gives {want:?}, and the case says {dtype}{shape:?}"));
        }
        let mut wrong = indices.map(|i| (i, got.at(i), want.at(i))).filter(|(_, got, want)| !self.accepts(*got, *want));
        let first: Vec<_> =
            wrong.by_ref().take(3).map(|(i, got, want)| format!("at {i} got {got}, expected {want}")).collect();
        if first.is_empty() {
            return Ok(());
        }
        Err(format!("{} of {} elements differ: {}", first.len() + wrong.count(), got.len(), first.join("; ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_values_match_only_themselves() {
        let loose = Expected { tolerance: 1e9, rel_tolerance: 1.0, ..Expected::default() };
        let accepts = |got: f64, want: f64| loose.accepts(got.into(), want.into());
        assert!(accepts(f64::NAN, f64::NAN) && accepts(f64::INFINITY, f64::INFINITY) && accepts(5.0, 1.0));
        assert!(!accepts(f64::NAN, 1.0) && !accepts(1.0, f64::NAN) && !accepts(1.0, f64::INFINITY));
        assert!(!accepts(f64::NEG_INFINITY, f64::INFINITY) && !accepts(f64::INFINITY, 1e300));
    }

    #[test]
    fn no_tolerance_means_every_bit_of_an_integer() {
        let exact = Expected::default();
        assert!(exact.accepts(0.0.into(), (-0.0).into()) && exact.accepts(u64::MAX.into(), u64::MAX.into()));
        assert!(!exact.accepts(u64::MAX.into(), (u64::MAX - 1).into()));
    }
}
