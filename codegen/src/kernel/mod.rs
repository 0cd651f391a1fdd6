//! Stages 4 and 5: from a pass and some facts to a validated kernel.

mod aliases;
mod compact;
mod context;
mod declarations;
mod opaque;
mod prefix;
mod prune;
mod render;
mod tokens;
mod upstream;
mod validate;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::check::device::feature;
use crate::diagnostic::{Diagnostic, Span};
use crate::fold::{Facts, Unknown};
use crate::ir::{Expr, Value, digest};
use crate::model::{Pass, Resource};
use crate::read::SearchPath;
pub(crate) use compact::compact;
use context::{Read, Reading};
pub(crate) use prune::Features;
use render::Renderer;
pub(crate) use validate::Shape;

/// The name of the one template that the generator brings itself.
pub(crate) const NARROW_TEMPLATE: &str = "opkiln:narrow";

pub(crate) struct Kernel {
    /// A hash of everything else, so that equal kernels are stored once.
    pub id: u64,
    /// Without `enable` lines or, if the generator declared them, the variable of the params.
    pub wgsl: String,
    pub features: Features,
    /// The declaration of the params after their address space, such as `params: Params;`.
    pub params_variable: Option<String>,
    pub params_size: u32,
    pub bindings: Vec<Access>,
    /// Each `override`, and its value in terms of the device.
    pub overrides: Vec<(String, Expr)>,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
    Params,
}

impl Kernel {
    /// Whether it fits WebGPU's default limits.
    pub fn is_portable(&self) -> bool {
        let size = self.shape.workgroup_size;
        !self.features.subgroups
            && !self.features.matrices
            && self.shape.workgroup_bytes <= 16384
            && size.iter().fold(1u32, |product, n| product.saturating_mul(*n)) <= 256
            && size[2] <= 64
            && self.bindings.iter().filter(|access| **access != Access::Params).count() <= 8
    }
}

/// Why there is no kernel yet.
pub(crate) enum Stop {
    Needs(Expr),
    Error(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

pub(crate) struct Request<'a> {
    pub pass: &'a Pass,
    pub facts: &'a mut Facts,
    /// What holds whenever the kernel runs.
    pub guard: &'a Expr,
    pub has_f16: bool,
}

/// What all ops share, so that one with another's kernels doesn't make them again.
#[derive(Default)]
pub(crate) struct Validated {
    /// What naga found for each text so far.
    shapes: Mutex<HashMap<u64, Shape>>,
    /// By template and declarations.
    kernels: Mutex<Renders<Arc<Kernel>>>,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What each render read, and what came of it. A template is a function of what it reads, so a match saves a render.
type Renders<T> = HashMap<u64, Vec<(Vec<Reading>, T)>>;

/// Makes one op's kernels.
pub(crate) struct Kiln<'a> {
    /// A graph's ops each have their own folder.
    renderers: HashMap<SearchPath, Renderer>,
    validated: &'a Validated,
    /// By op and place in the chain.
    steps: Renders<Arc<str>>,
    /// Which of the two forms of the declarations to try first: the one that last worked.
    plain_first: bool,
}

impl<'a> Kiln<'a> {
    /// `plain_first` only saves time, for ops whose templates are known to go by their ports' names.
    pub fn new(validated: &'a Validated, plain_first: bool) -> Self {
        let (renderers, steps) = Default::default();
        Self { renderers, validated, steps, plain_first }
    }

    fn renderer(&mut self, pass: &Pass, as_upstream: bool) -> &Renderer {
        let renderer = self.renderers.entry(pass.search.clone()).or_insert_with(|| Renderer::new(&pass.search));
        renderer.read_as_upstream(as_upstream);
        renderer
    }

    /// The function of a fused step, and all that it calls.
    fn step(&mut self, step: &Pass, number: usize, facts: &mut Facts) -> Result<Arc<str>, Stop> {
        let key = digest((&step.search, number));
        if let Some(text) = recall(&self.steps, key, step, facts)? {
            return Ok(text);
        }
        let rendered = self.renderer(step, false).render(step, "", facts)?;
        let text = Arc::<str>::from(prefix::prefixed(&prune::prune(&rendered.text).text, &format!("step{number}_")));
        self.steps.entry(key).or_default().push((rendered.reads, text.clone()));
        Ok(text)
    }

    /// A template doesn't say whether it was written for upstream's loader or for ours, so each way is tried.
    pub fn kernel(&mut self, mut request: Request<'_>) -> Result<Arc<Kernel>, Stop> {
        let pass = request.pass;
        let steps = pass.steps.iter().enumerate().map(|(number, step)| self.step(step, number, request.facts));
        let (steps, mut forms) = (steps.collect::<Result<Vec<_>, _>>()?.concat(), Vec::new());
        for is_plain in [self.plain_first, !self.plain_first] {
            forms.push((is_plain, declarations::write(pass, request.facts, is_plain)? + &steps));
        }
        forms.dedup_by(|a, b| a.1 == b.1);
        let mut errors = Vec::new();
        for as_upstream in [false, true] {
            self.renderer(pass, as_upstream);
            for (is_plain, declarations) in &forms {
                match self.attempt(declarations, as_upstream, &mut request) {
                    Ok(kernel) => {
                        self.plain_first = *is_plain;
                        check_epilogue(&kernel, &mut request)?;
                        check_features(&kernel, &mut request)?;
                        check_workgroup_size(&kernel, &mut request)?;
                        return Ok(kernel);
                    }
                    Err(Stop::Error(error)) => errors.push((is_of_the_way(&error, pass, *is_plain), error)),
                    Err(needs) => return Err(needs),
                }
            }
        }
        let telling = errors.iter().position(|(is_of_the_way, _)| !is_of_the_way).unwrap_or(0);
        Err(errors.swap_remove(telling).1.into())
    }

    fn attempt(
        &mut self,
        declarations: &str,
        as_upstream: bool,
        request: &mut Request<'_>,
    ) -> Result<Arc<Kernel>, Stop> {
        let templates = self.renderers[&request.pass.search].templates;
        let key = digest((templates, &request.pass.shader, declarations, as_upstream));
        if let Some(kernel) = recall(&locked(&self.validated.kernels), key, request.pass, request.facts)? {
            return Ok(kernel);
        }
        let (reads, kernel) = self.fire(declarations, request)?;
        locked(&self.validated.kernels).entry(key).or_default().push((reads, kernel.clone()));
        Ok(kernel)
    }

    fn fire(&self, declarations: &str, request: &mut Request<'_>) -> Result<(Vec<Reading>, Arc<Kernel>), Stop> {
        let (pass, renderer) = (request.pass, &self.renderers[&request.pass.search]);
        let rendered = renderer.render(pass, declarations, request.facts)?;
        let mut pruned = prune::prune(&rendered.text);
        let mut overrides: Vec<(String, Expr)> = Vec::new();
        for (path, read) in &rendered.reads {
            if let Read::Device(value) = read {
                let name = context::override_name(path);
                pruned.text += &format!("override {name}: u32;\n");
                overrides.push((name, value.clone()));
            }
        }
        let opaque::Block { variable: params_variable, size: params_size, is_added } =
            opaque::supply(&mut pruned, pass, rendered.declares);
        let bindings: Vec<_> = pass
            .bindings
            .iter()
            .map(|binding| match binding.resource {
                Resource::Tensor { writable: false, .. } => Access::Read,
                Resource::Tensor { .. } | Resource::Fault { .. } => Access::Write,
                Resource::Params(_) => Access::Params,
            })
            .chain(is_added.then_some(Access::Params))
            .collect();
        let check = |text: String| {
            let text_id = digest((&text, declarations, &bindings, rendered.declares));
            let cache = || locked(&self.validated.shapes);
            let known = cache().get(&text_id).cloned();
            let params = params_variable.as_deref();
            let shape = match known {
                Some(shape) => shape,
                None => validate::validate(&text, pruned.features, params, pass, declarations, rendered.declares)?,
            };
            cache().insert(text_id, shape.clone());
            Ok::<_, validate::Fault>((text, text_id, shape))
        };
        // A fault is looked for again in the text as it was rendered, which leads back to the template.
        let (wgsl, text_id, shape) = match aliases::inline(&pruned.text).map(check) {
            Some(Ok(checked)) => checked,
            _ => check(pruned.text.clone()).map_err(|fault| {
                let at = fault.offset.and_then(|offset| pruned.original_offset(offset));
                let origin = at.and_then(|at| renderer.origin(pass, declarations, request.facts, at));
                fault.at(origin.as_ref().unwrap_or(&pass.span))
            })?,
        };
        let id = digest((text_id, overrides.iter().map(|(_, value)| value.id).collect::<Vec<_>>()));
        let kernel =
            Kernel { id, wgsl, features: pruned.features, params_variable, params_size, bindings, overrides, shape };
        Ok((rendered.reads, Arc::new(kernel)))
    }
}

fn recall<T: Clone>(renders: &Renders<T>, key: u64, pass: &Pass, facts: &mut Facts) -> Result<Option<T>, Stop> {
    'renders: for (reads, result) in renders.get(&key).into_iter().flatten() {
        for (path, earlier) in reads {
            match context::read(&pass.names, path, facts) {
                Ok(now) if now == *earlier => {}
                Err(atom) => return Err(Stop::Needs(atom)),
                Ok(_) => continue 'renders,
            }
        }
        return Ok(Some(result.clone()));
    }
    Ok(None)
}

/// Whether an error seems to come only from the way in which the template was read, and to hide the real one.
fn is_of_the_way(error: &Diagnostic, pass: &Pass, is_plain: bool) -> bool {
    let unused = pass
        .bindings
        .iter()
        .filter_map(|own| own.port_name.as_ref().map(|port| if is_plain { &own.name } else { port }));
    unused
        .map(|name| format!("`{name}`"))
        .chain([".0u".into(), "unknown function".into()])
        .any(|sign| error.mentions(&sign))
}

/// The value of something that must be settled before a kernel is made.
fn settled(value: &Expr, facts: &mut Facts, what: &str, span: &Span) -> Result<Value, Stop> {
    facts.fold(value).map_err(|unknown| match unknown {
        Unknown::Needs(atom) => Stop::Needs(atom),
        Unknown::Failed(reason) => {
            span.error(format!("{what} has no value: {reason}")).hint("guard this variant with `when`").into()
        }
        _ => span
            .error(format!("{what} isn't known at build time"))
            .hint("make it a choice among literals, or list the op's calls with `Generator::declare`")
            .into(),
    })
}

fn check_epilogue(kernel: &Kernel, Request { pass, facts, .. }: &mut Request<'_>) -> Result<(), Stop> {
    if pass.names.get("_finishes").is_none_or(|own| facts.refutes(own)) || kernel.wgsl.contains("fn fused_chain(") {
        return Ok(());
    }
    let error = pass.span.error("the template includes fuse/epilogue.wgsl.jinja, and never finishes a value");
    Err(error.hint("store each through a macro of fuse/finish.jinja").into())
}

fn check_features(kernel: &Kernel, request: &mut Request<'_>) -> Result<(), Stop> {
    let Features { f16, subgroups, matrices } = kernel.features;
    let uses = [
        (f16 && !request.has_f16, "f16", "shader-f16"),
        (matrices, "matrices", "subgroup-matrix"),
        (subgroups, "subgroups", "subgroups"),
    ];
    for (_, field, name) in uses.into_iter().filter(|(used, ..)| *used) {
        let has = feature(field);
        let is_given = request.facts.fold(&has).is_ok_and(|value| value == Value::Bool(true));
        if !is_given && !request.facts.with(&has, &Value::Bool(false)).refutes(request.guard) {
            let error = request.pass.span.error(format!("the shader uses `{name}`, which its variant doesn't require"));
            return Err(error.hint(format!("add \"requires\": {{\"features\": [\"{name}\"]}}")).into());
        }
    }
    Ok(())
}

fn check_workgroup_size(kernel: &Kernel, request: &mut Request<'_>) -> Result<(), Stop> {
    let Some((size, span)) = &request.pass.workgroup_size else { return Ok(()) };
    let actual = kernel.shape.workgroup_size.iter().fold(1i64, |product, n| product.saturating_mul((*n).into()));
    let wanted = match request.facts.fold(size) {
        Err(Unknown::Device) if kernel.shape.size_is_overridden => return Ok(()),
        _ => settled(size, request.facts, "the workgroup size", span)?,
    };
    if wanted != Value::Int(actual) {
        let error = span.error(format!("the manifest's workgroup size is {wanted}, and the shader's is {actual}"));
        return Err(error.hint("print the same value in `@workgroup_size`").into());
    }
    Ok(())
}
