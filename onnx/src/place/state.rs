//! How a run updates the model's state.

use super::value::{OnGpu, Value};
use super::{Placed, Placer, invalid, unsupported};
use crate::error::Result;
use crate::graph::{Node, Port};
use crate::program::{Action, Arg, Effect, Input, Life, Step, Var};

impl Placer<'_> {
    /// A GroupQueryAttention that adds to its caches where they lie. Their next values are then the caches themselves.
    pub(super) fn cached_attention(&mut self, node: &Node, inputs: &[Option<Value>]) -> Placed<Vec<Value>> {
        let y = match self.fused_attention(node, inputs) {
            Some(y) => y,
            None => self.over_caches(node, inputs)?,
        };
        self.write("updated", [y.var]);
        Ok([Value::Tensor(y)].into_iter().chain(inputs[3..5].iter().flatten().cloned()).collect())
    }

    pub(super) fn over_caches(&mut self, node: &Node, inputs: &[Option<Value>]) -> Placed<OnGpu> {
        let Some(op) = self.catalog.find(&node.domain, &node.op).map_err(crate::Error::from)? else {
            return unsupported(format_args!("the op {}", node.full_op()));
        };
        let mut call = self.call(op, node)?;
        call.is_in_place = true;
        let outputs = self.on_gpu(node, call, inputs)?;
        self.upload(&outputs[0])
    }

    /// Gives each state its next value, after all else has read the old one.
    pub(super) fn store_state(&mut self, outputs: &[Port], inputs: &[Input]) -> Result<()> {
        let mut stores = Vec::new();
        for (input, port) in inputs.iter().filter_map(|input| Some((input, &outputs[input.next?]))) {
            (self.node, self.hint) = (port.name.clone(), port.name.clone());
            let next = self.next_value(input, port);
            let next = self.note(next, || format!("the output {:?}", port.name))?;
            stores.extend(next.filter(|next| *next != input.var).map(|next| (port, [input.var, next])));
        }
        for helper in ["check_next", "store"] {
            for (port, pair) in &stores {
                self.node = port.name.clone();
                self.write(helper, *pair);
            }
        }
        Ok(())
    }

    /// It is the state itself, or else shares its memory with no state.
    fn next_value(&mut self, state: &Input, port: &Port) -> Placed<Var> {
        let next = self.upload(&self.value(port.id)?)?;
        let ty = self.vars[state.var].ty.clone();
        if self.vars[next.var].ty != ty {
            return invalid(format_args!("it is {}, and its state is {}", next.dtype, state.port.ty));
        }
        if next.var == state.var || next.origin.is_some() {
            return Ok(next.var);
        }
        let copy = self.var(ty, Life::Run);
        self.add(vec![copy], Action::Step(Step::Helper("copy", Vec::new(), vec![Arg::Var(next.var)], Effect::CanFail)));
        Ok(copy)
    }

    fn write<const N: usize>(&mut self, helper: &'static str, tensors: [Var; N]) {
        self.add(
            Vec::new(),
            Action::Step(Step::Helper(helper, Vec::new(), tensors.map(Arg::Var).into(), Effect::Stays)),
        );
    }
}
