//! naga's verdict on a kernel, and what the kernel asks of a device.

use naga::common::wgsl::TypeContext;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Handle, Module, TypeInner};

use super::prune::Features;
use crate::diagnostic::{Diagnostic, Excerpt, Span};
use crate::model::Pass;

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    /// 1 along an axis that an `override` sizes.
    pub workgroup_size: [u32; 3],
    pub size_is_overridden: bool,
    pub workgroup_bytes: u32,
    /// The constant `GRID_WIDTH`, if the shader has one.
    pub grid_width: Option<u32>,
    /// The size of one element of each binding, which is the least that can be bound.
    pub strides: Vec<u32>,
    /// A bit for each binding that is an array of a fixed length. Its stride is the whole array's size.
    pub fixed: u64,
}

pub(super) struct Fault {
    message: String,
    /// In the pruned text.
    pub offset: Option<usize>,
    notes: Vec<String>,
    /// The manifest's side of a disagreement.
    span: Option<Span>,
}

impl Fault {
    fn new(message: String, hint: &str) -> Self {
        Self { message, offset: None, notes: vec![format!("hint: {hint}")], span: None }
    }

    pub fn at(self, span: &Span) -> Diagnostic {
        let error = self.span.as_ref().unwrap_or(span).error(self.message);
        self.notes.into_iter().fold(error, Diagnostic::note)
    }
}

fn header(features: Features) -> String {
    let lines = [(features.f16, "enable f16;\n"), (features.matrices, "enable wgpu_cooperative_matrix;\n")];
    lines.into_iter().filter(|(used, _)| *used).map(|(_, line)| line).collect()
}

pub(super) fn validate(
    body: &str,
    features: Features,
    params: Option<&str>,
    pass: &Pass,
    declarations: &str,
    declares: bool,
) -> Result<Shape, Fault> {
    let header = header(features);
    let footer = params.map(|params| format!("var<immediate> {params}\n")).unwrap_or_default();
    let text = format!("{header}{body}{footer}");
    let invalid = |message: String, span: Option<naga::Span>| {
        let mut fault =
            Fault::new(format!("invalid WGSL: {message}"), "the fault is in the text that this template renders");
        if let Some(range) = span.and_then(|span| span.to_range()) {
            fault.offset = range.start.checked_sub(header.len());
            let Excerpt { text, range, lines, .. } = Excerpt::new(&text, range);
            let line = text.lines().next().unwrap_or_default();
            let indent = " ".repeat(text[..range.start].chars().count());
            let carets = "^".repeat(range.len().min(line.len().saturating_sub(range.start)).max(1));
            fault.notes.insert(0, format!("rendered line {}:\n{line}\n{indent}{carets}", lines + 1));
        }
        fault
    };
    let module = naga::front::wgsl::parse_str(&text).map_err(|error| {
        let labels = error.labels().map(|(_, label)| label).chain(error.notes()).filter(|label| !label.is_empty());
        invalid(
            [error.message()].into_iter().chain(labels).collect::<Vec<_>>().join("; "),
            error.labels().next().map(|label| label.0),
        )
    })?;

    let mut capabilities = Capabilities::IMMEDIATES;
    capabilities.set(Capabilities::SHADER_FLOAT16, features.f16);
    capabilities.set(Capabilities::SUBGROUP | Capabilities::SUBGROUP_BARRIER, features.subgroups);
    capabilities.set(Capabilities::COOPERATIVE_MATRIX, features.matrices);
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module).map_err(|error| {
        let causes = std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |cause| cause.source());
        invalid(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "), error.spans().last().map(|span| span.0))
    })?;

    let is_main = |entry: &naga::EntryPoint| entry.name == "main" && entry.stage == naga::ShaderStage::Compute;
    let Some(main) = module.entry_points.iter().position(is_main) else {
        return Err(Fault::new(
            "the shader has no entry point `main`".into(),
            "write `@compute @workgroup_size(...) fn main`",
        ));
    };
    check_bindings(&module, pass, (!declares).then_some(declarations), params.is_some())?;

    let size = |ty: Handle<naga::Type>| module.types[ty].inner.size(module.to_ctx());
    let used = module.global_variables.iter().filter(|(handle, _)| !info.get_entry_point(main)[*handle].is_empty());
    let shared = used.filter(|(_, variable)| variable.space == AddressSpace::WorkGroup);
    Ok(Shape {
        workgroup_size: module.entry_points[main].workgroup_size,
        size_is_overridden: module.entry_points[main].workgroup_size_overrides.is_some(),
        workgroup_bytes: shared
            .fold(0, |sum: u32, (_, variable)| sum.saturating_add(size(variable.ty).next_multiple_of(16))),
        grid_width: grid_width(&module)?,
        fixed: (0..pass.bindings.len().min(64))
            .filter(|number| bound(&module, *number).is_some_and(|variable| is_fixed(&module.types[variable.ty].inner)))
            .fold(0, |bits, number| bits | 1 << number),
        // With one to spare, for the params of a kernel whose pass has none.
        strides: (0..=pass.bindings.len())
            .map(|number| bound(&module, number).map_or(0, |variable| size(variable.ty)))
            .collect(),
    })
}

fn is_fixed(ty: &TypeInner) -> bool {
    matches!(ty, TypeInner::Array { size: naga::ArraySize::Constant(_), .. })
}

fn grid_width(module: &Module) -> Result<Option<u32>, Fault> {
    let constant = module.constants.iter().find(|(_, constant)| constant.name.as_deref() == Some("GRID_WIDTH"));
    match constant.map(|(_, constant)| &module.global_expressions[constant.init]) {
        None => Ok(None),
        Some(naga::Expression::Literal(naga::Literal::U32(width @ 1..=65535))) => Ok(Some(*width)),
        Some(_) => Err(Fault::new("`GRID_WIDTH` must be a u32 from 1 to 65535".into(), "write it as `4096u`")),
    }
}

fn bound(module: &Module, number: usize) -> Option<&naga::GlobalVariable> {
    let binding = Some(naga::ResourceBinding { group: 0, binding: number as u32 });
    module.global_variables.iter().map(|(_, variable)| variable).find(|variable| variable.binding == binding)
}

/// The shader may declare no binding of its own. If it wrote the manifest's out, they must be `expected`.
fn check_bindings(module: &Module, pass: &Pass, expected: Option<&str>, has_footer: bool) -> Result<(), Fault> {
    let hint = "print `{{ env.wgsl.resourceDeclarations }}` in place of declarations of your own";
    let params = pass.params();
    for (_, variable) in module.global_variables.iter() {
        let is_ours = match &variable.binding {
            Some(naga::ResourceBinding { group, binding }) => {
                let is_params = params.is_some_and(|(number, ..)| number == *binding as usize);
                let is_first = bound(module, *binding as usize).is_some_and(|first| std::ptr::eq(first, variable));
                *group == 0
                    && (*binding as usize) < pass.bindings.len()
                    && is_first
                    && (expected.is_some() || !is_params)
            }
            None => variable.space != AddressSpace::Immediate || has_footer,
        };
        if !is_ours {
            let name = variable.name.as_deref().unwrap_or_default();
            return Err(Fault::new(format!("the shader binds `{name}`, which the manifest doesn't"), hint));
        }
    }
    let Some(expected) = expected else { return Ok(()) };
    let uniform = params.map(|(number, binding, params)| {
        format!("@group(0) @binding({number}) var<uniform> {}: {};", binding.name, params.struct_name)
    });
    let expected = naga::front::wgsl::parse_str(&format!("enable f16;\n{expected}{}", uniform.unwrap_or_default()))
        .map_err(|error| {
            Fault::new(format!("the manifest's bindings aren't WGSL: {error}"), "check each `elementType`")
        })?;
    for (number, binding) in pass.bindings.iter().enumerate() {
        let [ours, theirs] = [&expected, module]
            .map(|module| bound(module, number).map_or("nothing".into(), |variable| describe(module, variable)));
        if ours != theirs {
            let message = format!("binding {number} is `{ours}` in the manifest, and `{theirs}` in the shader");
            return Err(Fault { span: Some(binding.span.clone()), ..Fault::new(message, hint) });
        }
    }
    Ok(())
}

fn describe(module: &Module, variable: &naga::GlobalVariable) -> String {
    let space = match variable.space {
        AddressSpace::Storage { access } if access.contains(naga::StorageAccess::STORE) => "storage, read_write",
        AddressSpace::Storage { .. } => "storage, read",
        _ => "uniform",
    };
    format!("var<{space}> {}", describe_type(module, variable.ty))
}

fn describe_type(module: &Module, ty: Handle<naga::Type>) -> String {
    match &module.types[ty].inner {
        TypeInner::Struct { members, .. } => {
            let member = |member: &naga::StructMember| {
                format!(
                    "{}: {} at {}",
                    member.name.as_deref().unwrap_or_default(),
                    describe_type(module, member.ty),
                    member.offset
                )
            };
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        _ => module.to_ctx().type_to_string(ty),
    }
}
