//! The `fused` ops.

use opkiln::conformance::{Array, Case};

use super::activation::function;
use super::support::{Read, map};

pub fn reference(case: &Case) -> Option<Vec<Array>> {
    Some(match case.op.as_str() {
        "com.microsoft.Gelu" => {
            let (a, gelu) = (case.input("a"), function("Gelu", case)?);
            vec![map(a.clone(), a.dtype(), move |a| gelu(a.float()))]
        }
        _ => return None,
    })
}
