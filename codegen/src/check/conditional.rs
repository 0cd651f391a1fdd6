//! A binding whose tensor a call chooses. All its tensors look alike to the shader, so the choice costs no kernel.

use super::scope::Scope;
use crate::diagnostic::Result;
use crate::ir::Expr;
use crate::model::{Binding, Choice, Resource, Signature, Source};
use crate::read::json::Json;
use crate::read::overlay;

/// The binding `json`, which has a `from`. `plain` checks a binding that has none.
pub(super) fn binding(
    json: &Json,
    scope: &Scope<'_>,
    signature: &Signature,
    plain: &dyn Fn(&Json) -> Result<Binding>,
) -> Result<Binding> {
    json.only_keys("from name elementType width buffer length")?;
    let mut shared = json.clone();
    shared.take("from");
    let checked = |choice: &Json| {
        choice.only_keys("when arg scratch item")?;
        choice.get("scratch").map_or_else(|| choice.require("arg"), Ok)?;
        let mut whole = shared.clone();
        overlay(&mut whole, choice.clone());
        whole.take("when");
        let binding = plain(&whole)?;
        let port = match binding.source() {
            Some(Source::Input(i)) => Some(&signature.inputs[i]),
            Some(Source::Output(i)) => Some(&signature.outputs[i]),
            _ => None,
        };
        if port.is_some_and(|port| port.storage.is_some()) {
            return Err(choice.error("a port with a `storage` can't be a choice").hint("give it a pass of its own"));
        }
        Ok(binding)
    };
    let from = json.require("from")?;
    let Some((last, earlier)) = from.items()?.split_last().filter(|(last, _)| last.get("when").is_none()) else {
        return Err(from.error("the last choice must always hold").hint("end the list with one that has no `when`"));
    };
    let mut binding = Binding { port_name: None, ..checked(last)? };
    for choice in earlier {
        choice.require("when")?;
        let when = Expr::all(scope.guards(choice, "when")?);
        match (checked(choice)?.resource, &binding.resource) {
            (
                Resource::Tensor { source, item, element_type, writable },
                Resource::Tensor { element_type: last_type, writable: last_writable, .. },
            ) if element_type == *last_type && writable == *last_writable => {
                binding.choices.push(Choice { when, source, item });
            }
            _ => {
                let error = choice.error("this choice has another element type or access than the last one");
                return Err(error.hint("give the binding an `elementType` and a `buffer`"));
            }
        }
    }
    Ok(binding)
}
