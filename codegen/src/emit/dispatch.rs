//! The function that checks a call, picks its variant and lists its dispatches.
//!
//! It is not generic: all dtypes share it, and each brings its own table of kernels.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::expr::{Emitter, plain};
use super::{Unit, declared, names};
use crate::diagnostic::Result;
use crate::fold::Tree;
use crate::ir::{Expr, Level, Value};
use crate::model::{AttributeKind, Binding, Check, Grid, Part, Pass, Resource, Source, Variant};

pub(super) fn function(unit: &Unit<'_>) -> Result<TokenStream> {
    let op = unit.op;
    let mut emitter = Emitter::new(op);
    let scalars = scalar_checks(unit);
    let (given_shapes, declared) = (declared::given_shapes(unit), declared::selection(unit, &mut emitter)?);
    let checks = op.checks.iter().map(|own| check(own, &mut emitter)).collect::<Result<TokenStream>>()?;
    let when = match emitter.known(&op.when) {
        Some(Value::Bool(true)) => None,
        _ => {
            let when = emitter.guard(&op.when)?.operand();
            Some(quote!(if !#when { return Err(rt::unsupported(format_args!("the op's guard rules this call out"))); }))
        }
    };
    let outputs = (0..op.results.len()).map(|i| output(i, unit, &mut emitter)).collect::<Result<TokenStream>>()?;
    let locals = emitter.pending(Level::Op);
    let variants = match op.stages.len() {
        1 => choice(0, &quote!(return Ok(())), unit, &mut emitter)?,
        _ => stages(unit, &mut emitter)?,
    };
    let selection = if op.variants.is_empty() {
        quote!(Ok(()))
    } else {
        quote! {
            if call.warms_any_shape() {
                self::warm(op, call, types, kernels)?;
            }
            if call.has_nothing_to_do() {
                return Ok(());
            }
            let kernels = kernels.ok_or_else(|| rt::unsupported_dtypes(&types))?;
            #variants
        }
    };
    let builder = &unit.builder;
    let count = names::index(op.signature.type_vars.len());
    let hosts = unit.required_inputs().filter(|port| port.host.is_some()).map(super::erased_parameter);
    Ok(quote! {
        /// Checks a call, picks its variant, and lists the dispatches.
        #[inline]
        fn dispatch(
            op: &super::#builder,
            call: &mut rt::Call<'_>,
            types: [rt::DType; #count],
            kernels: Option<&'static Kernels>,
            #(#hosts),*
        ) -> rt::Result<()> {
            let caps = call.caps();
            #scalars
            #given_shapes
            #declared
            #locals
            #checks
            #when
            #outputs
            #selection
        }
    })
}

/// A scalar's type is checked at run time when the builder holds it.
fn scalar_checks(unit: &Unit<'_>) -> TokenStream {
    let signature = &unit.op.signature;
    let attributes = signature.attributes.iter().filter_map(|attribute| match attribute.kind {
        AttributeKind::Scalar(var) => Some((&attribute.name, crate::model::TypeRef::Var(var), true)),
        _ => None,
    });
    let inputs = signature
        .inputs
        .iter()
        .filter(|port| port.host.is_some())
        .filter_map(|port| Some((&port.name, port.dtype?, port.optional)));
    let check = |(name, dtype, in_builder): (&String, _, bool)| {
        let (field, dtype) = match dtype {
            crate::model::TypeRef::Var(var) => (super::setting(name), quote!(call.given(#var))),
            fixed => (super::setting(name), super::runtime_dtype(fixed)),
        };
        let scalar = if in_builder {
            quote!(op.#field)
        } else {
            names::snake_except(name, super::RESERVED_ARGUMENTS).into_token_stream()
        };
        quote!(rt::check_scalar(#name, #scalar.into(), #dtype)?;)
    };
    attributes.chain(inputs).map(check).collect()
}

fn check(check: &Check, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    if emitter.known(&check.condition) == Some(Value::Bool(true)) {
        return Ok(TokenStream::new());
    }
    let condition = emitter.value(&check.condition)?.operand();
    let (mut format, mut values) = (String::new(), Vec::new());
    for part in &check.message {
        match part {
            Part::Text(text) => format += &text.replace('{', "{{").replace('}', "}}"),
            Part::Value(value, _) => {
                format += "{:?}";
                values.push(emitter.printed(value)?);
            }
        }
    }
    let error = if check.is_limit { quote!(unsupported) } else { quote!(invalid) };
    Ok(quote!(if !#condition { return Err(rt::#error(format_args!(#format #(, #values)*))); }))
}

fn output(i: usize, unit: &Unit<'_>, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    let (port, result, number) = (&unit.op.signature.outputs[i], &unit.op.results[i], names::index(i));
    let shape = emitter.argument(&result.shape)?;
    let mut code = match (result.view.map(names::index), result.in_place.map(names::index)) {
        (Some(input), _) => quote!(call.view(#number, #shape, #input)?;),
        (_, Some(input)) => quote!(call.output_over(#number, #shape, #input)?;),
        _ => quote!(call.output(#number, #shape)?;),
    };
    if let Some(count) = &result.count {
        let count = emitter.value(count)?;
        code = quote!(for index in rt::counter(#count)? { #code });
    }
    let wanted = super::wanted(port);
    Ok(if port.optional { quote!(if op.#wanted { #code }) } else { code })
}

/// A graph's intermediate tensors, and then each stage that is needed.
fn stages(unit: &Unit<'_>, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    let mut code = TokenStream::new();
    for own in &unit.op.intermediates {
        let (dtype, shape) = (emitter.dtype(&own.dtype)?, emitter.argument(&own.shape)?);
        code.extend([emitter.pending(Level::Op), quote!(call.intermediate(#dtype, #shape)?;)]);
    }
    for (number, stage) in unit.op.stages.iter().enumerate() {
        let (is_needed, locals) = (emitter.value(&stage.is_needed)?, emitter.pending(Level::Op));
        let variants = emitter.in_block(|emitter| choice(number, &quote!(break 'stage), unit, emitter))?;
        let first_scratch = names::index(stage.first_scratch);
        code.extend(quote! {
            #locals
            if #is_needed {
                'stage: {
                    call.start_stage(#first_scratch);
                    #variants;
                }
            }
        });
    }
    Ok(quote!(#code Ok(())))
}

/// Tries a stage's variants, and does `leave` at the first that fits.
fn choice(stage: usize, leave: &TokenStream, unit: &Unit<'_>, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    let demotes = unit.op.variants_of(stage).any(|(_, variant)| variant.demote_when.is_some());
    let variants = unit.op.variants_of(stage).map(|(i, _)| variant(i, demotes, leave, unit, emitter));
    let mut variants = variants.collect::<Result<TokenStream>>()?;
    if demotes {
        variants = quote!(for last_resort in [false, true] { #variants });
    }
    let end = (unit.op.stages.len() > 1).then(|| quote!(return));
    Ok(quote!(#variants #end Err(call.no_variant())))
}

fn variant(
    i: usize,
    demotes: bool,
    leave: &TokenStream,
    unit: &Unit<'_>,
    emitter: &mut Emitter<'_>,
) -> Result<TokenStream> {
    let Variant { id, stage, requires, when, demote_when, superseded_by, scratch, passes } = &unit.op.variants[i];
    if !unit.is_live(i) {
        return Ok(TokenStream::new());
    }
    let guard = Expr::all(requires.args.iter().chain(&when.args).cloned());
    let mut guards = Vec::new();
    if demotes {
        guards.push(match demote_when {
            Some(demote) => emitter.guard(demote)?.operand().into_iter().chain(quote!(== last_resort)).collect(),
            None => quote!(!last_resort),
        });
    }
    for (_, other) in unit.op.variants_of(*stage).filter(|(_, other)| superseded_by.contains(&other.id)) {
        let fits = emitter.guard(&Expr::all([other.requires.clone(), other.when.clone()]))?.operand();
        let is_demoted = other.demote_when.as_ref().map(|demote| emitter.guard(demote)).transpose()?;
        let is_demoted = is_demoted.map(|code| code.operand()).into_iter();
        guards.push(quote!((!#fits #(|| #is_demoted)*)));
    }
    if emitter.known(&guard) != Some(Value::Bool(true)) {
        let guard = emitter.guard(&guard)?;
        guards.push(if guards.is_empty() { guard.into_token_stream() } else { guard.operand() });
    }
    let mut body = TokenStream::new();
    for scratch in scratch {
        let (dtype, shape, count) =
            (emitter.dtype(&scratch.dtype)?, emitter.argument(&scratch.shape)?, emitter.value(&scratch.count)?);
        body.extend(quote!(call.scratch(#dtype, #shape, #count)?;));
    }
    let live = passes.iter().zip(&unit.specialised.trees[i]).filter_map(|(pass, tree)| Some((pass, tree.as_ref()?)));
    body.extend(rounds(&live.collect::<Vec<_>>(), 0, unit, emitter)?);
    let locals = emitter.close(Level::Variant);
    let guard = (!guards.is_empty()).then(|| quote!(if #(#guards)&&*));
    // The op's own locals wait for the first variant that needs them, so a call that ends sooner doesn't pay for them.
    let shared = emitter.pending(Level::Op);
    Ok(quote! {
        #shared
        #guard {
            call.try_variant(&#id);
            #locals
            #body
            if call.variant_fits() {
                #leave;
            }
        }
    })
}

/// Passes that share `depth` groups, each in the loops of its further groups.
fn rounds(
    passes: &[(&Pass, &Tree<usize>)],
    depth: usize,
    unit: &Unit<'_>,
    emitter: &mut Emitter<'_>,
) -> Result<TokenStream> {
    let group = |pass: &Pass| pass.groups.get(depth).map(|group| group.first);
    let mut code = TokenStream::new();
    for run in passes.chunk_by(|a, b| group(a.0).is_some() && group(a.0) == group(b.0)) {
        code.extend(match run[0].0.groups.get(depth) {
            None => pass(run[0].0, run[0].1, unit, emitter)?,
            Some(group) => {
                let (local, count) = (format_ident!("{}", group.local), emitter.value(&group.count)?);
                let body = rounds(run, depth + 1, unit, emitter)?;
                quote!(for #local in rt::counter(#count)? { #body })
            }
        });
    }
    Ok(code)
}

fn pass(pass: &Pass, tree: &Tree<usize>, unit: &Unit<'_>, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    let kernel = emitter.tree(tree, &|_, slot| {
        let field = &unit.slots[*slot];
        plain(quote!(kernels.#field))
    })?;
    let mut bindings = TokenStream::new();
    for (number, own) in pass.bindings.iter().enumerate() {
        bindings.extend(binding(own, unit, emitter)?);
        if let Some(length) = &own.length {
            let fixed = emitter.tree(tree, &|_, slot| {
                let field = unit.fixed_field(*slot);
                plain(quote!(kernels.#field))
            })?;
            let (name, number, length) = (&own.name, names::index(number), emitter.value(length)?);
            bindings.extend(quote!(call.cut_binding(#name, #kernel, #fixed, #number, #length)?;));
        }
    }
    let (launch, grid) = match &pass.grid {
        Grid::Exact(sizes) => {
            let sizes = sizes.iter().map(|size| emitter.value(size)).collect::<Result<Vec<_>>>()?;
            (quote!(launch), quote!([#(#sizes),*]))
        }
        Grid::Folded(count) => {
            let count = emitter.value(count)?;
            (quote!(launch_folded), quote!(#count))
        }
        Grid::Pinned(count, pins) => {
            let count = emitter.value(count)?;
            let pin = |pin: &Option<Expr>| {
                pin.as_ref().map_or(Ok(quote!(None)), |size| emitter.value(size).map(|size| quote!(Some(#size))))
            };
            let pins = pins.iter().map(pin).collect::<Result<Vec<_>>>()?;
            (quote!(launch_pinned), quote!(#count, [#(#pins),*]))
        }
    };
    let turns = pass.turns.as_ref().map(|turns| emitter.value(turns)).transpose()?.into_iter();
    let (id, locals) = (&pass.id, emitter.close(Level::Pass));
    let mut code = quote! {{
        #locals
        #bindings
        #(if caps.cuts_loops { call.count_turns(#turns); })*
        call.#launch(&#id, #kernel, #grid)?;
    }};
    if !pass.aliases.is_empty() {
        let pairs = pass.aliases.iter().map(|(input, output)| [input, output].map(|port| names::index(*port)));
        let pairs = pairs.map(|[input, output]| quote!((#input, #output)));
        code = quote!({ if !call.passes_over(&[#(#pairs),*]) #code });
    }
    if let Some(repeat) = &pass.repeat {
        let repeat = emitter.value(repeat)?;
        code = quote!(for index in rt::counter(#repeat)? #code);
        code = if pass.when.is_some() { quote!({ #code }) } else { code };
    }
    if let Some(when) = &pass.when {
        let when = emitter.value(when)?;
        code = quote!(if #when #code);
    }
    Ok(code)
}

fn binding(binding: &Binding, unit: &Unit<'_>, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    match &binding.resource {
        Resource::Tensor { source, item, .. } => {
            let stand_in = binding.stand_in.iter().map(|(scratch, when)| (when, Source::Scratch(*scratch), None));
            let choices = binding.choices.iter().map(|choice| (&choice.when, choice.source, choice.item.as_ref()));
            let mut earlier = TokenStream::new();
            for (when, source, item) in stand_in.chain(choices) {
                if emitter.known(when) == Some(Value::Bool(false)) {
                    continue;
                }
                let (when, bind) = (emitter.value(when)?, tensor(source, item, emitter)?);
                earlier.extend(quote!(if #when { #bind } else));
            }
            let bind = tensor(*source, item.as_ref(), emitter)?;
            Ok(if earlier.is_empty() { bind } else { quote!(#earlier { #bind }) })
        }
        Resource::Fault { message, .. } => Ok(quote!(call.bind_fault(&#message)?;)),
        Resource::Params(params) => unit.openings.statements(&params.fields, emitter),
    }
}

fn tensor(source: Source, item: Option<&Expr>, emitter: &mut Emitter<'_>) -> Result<TokenStream> {
    let (function, number) = match source {
        Source::Input(i) => (quote!(bind_input), i),
        Source::Output(i) => (quote!(bind_output), i),
        Source::Scratch(i) => (quote!(bind_scratch), i),
        Source::Nothing => return Ok(quote!(call.bind_nothing();)),
    };
    let (number, item) = (names::index(number), emitter.value(item.unwrap_or(&Expr::int(0)))?);
    Ok(quote!(call.#function(#number, #item);))
}
