//! `opaque_zero()`, a zero that no shader compiler can see. With it, templates hide floats from fast math.
//!
//! It reads one more word at the end of the params. The runtime clears params before it sets their fields, so the
//! word costs a call nothing. A kernel that never reaches the function stays as it was rendered.

use super::prune::Pruned;
use crate::model::{Field, Pass};

const NAME: &str = "opaque_zero";

/// A kernel's params, as the runtime must declare and fill them.
pub(super) struct Block {
    /// Such as `params: Params;`. `None` if the template declares it.
    pub variable: Option<String>,
    pub size: u32,
    /// Whether the pass has no params, so that these are one more binding.
    pub is_added: bool,
}

/// Defines the function if `kernel` calls it, and gives the params that the kernel then has.
pub(super) fn supply(kernel: &mut Pruned, pass: &Pass, declares: bool) -> Block {
    let params = pass.params().map(|(_, binding, params)| (binding.name.as_str(), params));
    let mut block = Block {
        variable: params.filter(|_| declares).map(|(name, params)| format!("{name}: {};", params.struct_name)),
        size: params.map_or(0, |(_, params)| params.size),
        is_added: false,
    };
    if !kernel.text.contains(&format!("{NAME}()")) || kernel.text.contains(&format!("fn {NAME}(")) {
        return block;
    }
    let body = match params {
        // The template wrote its bindings out, so there is no room for a word. The variable at least keeps NaN and
        // infinity out of const-expressions, where browsers refuse them.
        _ if !declares => "var zero = 0u;\n    return zero;".to_owned(),
        Some((name, params)) => {
            let start = kernel.text.find(&format!("struct {} {{\n", params.struct_name)).unwrap_or_default();
            let end = start + kernel.text[start..].find('}').unwrap_or_default();
            kernel.insert(end, &format!("    {NAME}: u32,\n"));
            let used = params.fields.last().map_or(0, |last| last.offset + last.bytes());
            let alignment = params.fields.iter().map(Field::alignment).max().unwrap_or(4);
            block.size = (used + 4).next_multiple_of(alignment);
            format!("return {name}.{NAME};")
        }
        None => {
            kernel.text += &format!("struct OpaqueParams {{\n    {NAME}: u32,\n}}\n");
            block = Block { variable: Some("opaque_params: OpaqueParams;".into()), size: 4, is_added: true };
            format!("return opaque_params.{NAME};")
        }
    };
    kernel.text += &format!("fn {NAME}() -> u32 {{\n    {body}\n}}\n");
    block
}
