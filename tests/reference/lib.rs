//! Plain CPU references, written from ONNX's specification and apart from the kernels.
//!
//! A reference gives every output of its op, optional ones too, in the manifest's order. Ports go by
//! the manifest's names, and attributes that the case leaves out are absent. Outputs are lazy, so
//! that one element of a large result is cheap. References assume a valid case. An op goes by the name of its folder,
//! such as `Gelu` or `com.microsoft.Gelu`.

pub mod activation;
mod attention;
mod bitwise;
mod chance;
mod codes;
mod compact;
mod conv;
mod decode;
mod det;
mod detect;
mod einsum;
mod experts;
mod fused;
pub mod gguf;
mod index;
mod integer;
mod layout;
mod linalg;
mod llm;
mod logic;
mod loss;
pub mod math;
mod norm;
mod quant;
pub mod random;
mod recurrent;
mod reduce;
mod sequence;
mod signal;
mod stateful;
mod support;
pub mod texture;
mod vision;

use opkiln::conformance::{Array, Attribute, Case};

/// The outputs that `case` must give, if its op has a reference.
pub fn reference(case: &Case) -> Option<Vec<Array>> {
    let sets = [
        activation::reference,
        attention::reference,
        bitwise::reference,
        chance::reference,
        codes::reference,
        compact::reference,
        conv::reference,
        decode::reference,
        det::reference,
        einsum::reference,
        detect::reference,
        experts::reference,
        fused::reference,
        gguf::reference,
        index::reference,
        integer::reference,
        layout::reference,
        linalg::reference,
        llm::reference,
        logic::reference,
        loss::reference,
        math::reference,
        norm::reference,
        quant::reference,
        random::reference,
        recurrent::reference,
        reduce::reference,
        sequence::reference,
        signal::reference,
        stateful::reference,
        vision::reference,
    ];
    sets.iter().find_map(|set| set(case))
}

/// The outputs of another op's reference.
fn standard<const I: usize, const A: usize>(
    op: &str,
    inputs: [(&str, Array); I],
    attrs: [(&str, Attribute); A],
) -> Vec<Array> {
    let mut case = Case::new(op);
    case.inputs = inputs.map(|(port, array)| (port.to_owned(), array)).into();
    case.attrs = attrs.map(|(name, value)| (name.to_owned(), value)).into();
    reference(&case).unwrap_or_else(|| panic!("{op} has no reference"))
}
