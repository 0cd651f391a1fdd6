//! The ops whose results are sized by data. Each gives room for the most, and as its second output a count.

use super::Upgrader;
use crate::error::Result;
use crate::graph::Node;

/// Unique's `inverse_indices`, which has no spare room.
const WHOLE_OUTPUT: usize = 2;

impl Upgrader<'_> {
    /// Cuts each of the node's outputs to the count.
    pub(super) fn cut_to_count(&mut self, node: Node) -> Result<()> {
        let roomy: Vec<_> = node.outputs.iter().map(|output| output.map(|_| self.fresh())).collect();
        let count = self.fresh();
        let mut outputs = vec![roomy.first().copied().flatten(), Some(count)];
        outputs.extend(roomy.iter().skip(1));
        self.nodes.push(Node { outputs, ..node.clone() });
        let (zero, one) = (self.ints(&[0]), self.ints(&[1]));
        let count = self.add("Reshape", &[count, one], []);
        let first_axis = if &*node.op == "NonZero" { 1 } else { node.int("axis").unwrap_or(0) };
        for (position, mut value) in roomy.into_iter().enumerate().filter_map(|(i, value)| Some((i, value?))) {
            if position != WHOLE_OUTPUT {
                let axis = self.ints(&[if position == 0 { first_axis } else { 0 }]);
                value = self.add("Slice", &[value, zero, count, axis], []);
            }
            self.give(node.output(position), value);
        }
        Ok(())
    }
}
