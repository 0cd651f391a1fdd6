//! Shape logic of the norm ops.

/// Whether `weights` has one value for each element of a row of shape `row`, and the same ones for every row.
pub fn norm_spans(weights: &[i64], row: &[i64]) -> bool {
    let leading_ones = |shape: &[i64]| shape.iter().take_while(|&&dim| dim == 1).count();
    weights[leading_ones(weights)..] == row[leading_ones(row)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_leading_ones_may_differ() {
        assert!(norm_spans(&[1, 1, 3, 4], &[3, 4]) && norm_spans(&[4], &[1, 4]) && norm_spans(&[], &[1]));
        assert!(!norm_spans(&[4], &[3, 4]) && !norm_spans(&[2, 4], &[4]) && !norm_spans(&[3, 1], &[3, 4]));
    }
}
