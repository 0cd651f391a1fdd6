//! Zeros that a Pad adds for a convolution, as models from TensorFlow have them.

use super::{Made, dims};
use crate::graph::Attribute;
use crate::place::Placer;
use crate::place::value::OnGpu;

impl Placer<'_> {
    /// A Conv of a Pad adds the zeros itself.
    pub(super) fn padding_conv(&mut self, made: &Made) -> Option<OnGpu> {
        let pad = self.made_by("Pad", made.input(0).filter(|_| &*made.node.op == "Conv")?)?;
        let (x, is_text) = (pad.input(0)?, |made: &Made, name, allowed: &[&str]| {
            made.node.attribute(name).is_none_or(|own| matches!(own, Attribute::Text(own) if allowed.contains(&&**own)))
        });
        let is_zeros = pad.input(2).is_none_or(|value| self.number(value, x) == Some(0.0)) && pad.input(3).is_none();
        if !(is_zeros && is_text(&pad, "mode", &["constant"]) && is_text(made, "auto_pad", &["NOTSET", "VALID"])) {
            return None;
        }
        let pads = self.known_ints(pad.input(1)?).filter(|pads| pads.iter().all(|own| (0..1 << 16).contains(own)))?;
        let ([0, 0, before @ ..], [0, 0, after @ ..]) = pads.split_at_checked(dims(x)?.len())? else { return None };
        let mut pads = [before, after].concat();
        for (pad, own) in pads.iter_mut().zip(made.node.ints("pads").unwrap_or_default()) {
            *pad = pad.checked_add(*own).filter(|_| *own >= 0)?;
        }
        let mut node = made.node.clone().with("auto_pad", Attribute::Text("NOTSET".into()));
        node.set("pads", Attribute::Ints(pads));
        let inputs: Vec<_> = [Some(x.clone())].into_iter().chain(made.inputs[1..].iter().cloned()).collect();
        let y = self.call_like(&node, &inputs)?;
        self.remember(y, node, inputs)
    }
}
