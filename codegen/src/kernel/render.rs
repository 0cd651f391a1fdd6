//! Runs a template, and turns what goes wrong into a message that points into it.

use std::io;
use std::sync::{Arc, Mutex};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Value as Jinja, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};

use super::context::{self, Context, Log, Read, Reading};
use super::upstream::{self, Manner};
use super::{NARROW_TEMPLATE, Stop};
use crate::diagnostic::{Diagnostic, Source, Span};
use crate::fold::{Facts, dtype_fact};
use crate::ir::{DTYPE_FACTS, digest};
use crate::model::Pass;
use crate::read::SearchPath;

const MAX_BYTES: usize = 2 << 20;
const MAX_INSTRUCTIONS: u64 = 5_000_000;

pub(super) struct Renderer {
    environment: Environment<'static>,
    search: SearchPath,
    manner: Arc<Manner>,
    /// The same for any two that find the same templates.
    pub templates: u64,
}

pub(super) struct Rendered {
    pub text: String,
    pub reads: Vec<Reading>,
    /// Whether the template printed the generator's declarations.
    pub declares: bool,
}

struct Limited(Vec<u8>);

impl io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_BYTES {
            return Err(io::Error::other(format!("a kernel has at most {MAX_BYTES} bytes")));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Renderer {
    pub fn new(search: &SearchPath) -> Self {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        environment.set_syntax(syntax.unwrap_or_default());
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(MAX_INSTRUCTIONS));
        environment.set_debug(false);
        let manner = Arc::<Manner>::default();
        let shared = manner.clone();
        environment.set_formatter(move |out, state, value| match value.kind() {
            ValueKind::Number if shared.is_upstream() && !value.is_integer() => {
                let int = f64::try_from(value.clone()).ok().and_then(upstream::as_int);
                minijinja::escape_formatter(out, state, &int.map_or(value.clone(), Jinja::from))
            }
            // Jinja capitalises them, and WGSL doesn't.
            ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
            _ => minijinja::escape_formatter(out, state, value),
        });
        for (name, fact, _) in DTYPE_FACTS {
            environment.add_function(name, move |dtype: &str| -> Result<Jinja, Error> {
                let unknown = || Error::new(ErrorKind::InvalidOperation, format!("`{dtype}` isn't a dtype"));
                Ok(context::jinja(&dtype_fact(fact, dtype).ok_or_else(unknown)?))
            });
        }
        let folders = search.clone();
        environment.set_loader(move |name: &str| match folders.find(name).map(|path| Source::read(&path)) {
            _ if name == NARROW_TEMPLATE => Ok(Some(include_str!("narrow.wgsl.jinja").to_owned())),
            Some(Err(error)) => Err(Error::new(ErrorKind::InvalidOperation, error.message().to_owned())),
            source => Ok(source.and_then(Result::ok).map(|source| source.text.clone())),
        });
        Self { environment, search: search.clone(), manner, templates: digest(search.with_templates()) }
    }

    pub fn read_as_upstream(&self, as_upstream: bool) {
        self.manner.set_upstream(as_upstream);
    }

    fn context(&self, pass: &Pass, declarations: &str, facts: &Facts) -> Arc<Context> {
        let log = Mutex::new(Log { facts: facts.clone(), ..Log::default() });
        Arc::new(Context {
            names: pass.names.clone(),
            declarations: declarations.to_owned(),
            manner: self.manner.clone(),
            span: pass.span.clone(),
            log,
        })
    }

    pub fn render(&self, pass: &Pass, declarations: &str, facts: &Facts) -> Result<Rendered, Stop> {
        let context = self.context(pass, declarations, facts);
        let mut out = Limited(Vec::new());
        let template = self.environment.get_template(&pass.shader);
        let result = template.and_then(|template| template.render_captured_to(context.root(), &mut out).map(drop));
        let log = std::mem::take(&mut *context.log());
        if let Some(atom) = log.needs {
            return Err(Stop::Needs(atom));
        }
        if result.as_ref().is_err_and(|error| self.manner.learn(innermost(error))) {
            return self.render(pass, declarations, facts);
        }
        if let Some(path) = log.unprinted.first() {
            let span = result.err().and_then(|error| self.span_of(&error)).unwrap_or(pass.span.clone());
            let error = span.error(format!("the template computes with `{path}`, which only the device settles"));
            return Err(error
                .hint("it is an `override`: print it, and do the arithmetic in the manifest or in WGSL")
                .into());
        }
        result.map_err(|error| self.explain(&error, &log, pass))?;
        Ok(Rendered { text: String::from_utf8_lossy(&out.0).into_owned(), reads: log.reads, declares: log.declares })
    }

    /// The place in a template that wrote the byte at `offset` of its output.
    pub fn origin(&self, pass: &Pass, declarations: &str, facts: &Facts, offset: usize) -> Option<Span> {
        let template = self.environment.get_template(&pass.shader).ok()?;
        let (text, spans) = template.render_with_spans(self.context(pass, declarations, facts).root()).ok()?;
        let span = spans.iter().find(|span| span.output_range().contains(&offset))?;
        let source = self.source(span.name())?;
        let (range, output) = (span.source_range(), span.output_range());
        let verbatim = source.text.get(range.clone())?.find(&text[output.clone()]);
        let at = verbatim.map(|start| range.start + start + offset - output.start);
        Some(source.span(at.map_or(range, |at| at..at + 1)))
    }

    fn source(&self, name: &str) -> Option<Arc<Source>> {
        Source::read(&self.search.find(name)?).ok()
    }

    fn span_of(&self, error: &Error) -> Option<Span> {
        let error = innermost(error);
        let source = self.source(error.name()?)?;
        let line = || {
            let mut lines = source.text.split_inclusive('\n');
            let start: usize = lines.by_ref().take(error.line()?.checked_sub(1)?).map(str::len).sum();
            Some(start..start + lines.next()?.trim_end().len())
        };
        Some(source.span(error.range().or_else(line)?))
    }

    fn explain(&self, error: &Error, log: &Log, pass: &Pass) -> Diagnostic {
        let span = self.span_of(error).unwrap_or(pass.span.clone());
        let error = innermost(error);
        let was_refused = error.detail() == Some(context::REFUSED);
        match (&log.refused, error.kind()) {
            (Some((path, Read::Failed(reason))), _) if was_refused => span
                .error(format!("`{path}` has no value here: {reason}"))
                .hint("test for that first, or guard the variant"),
            (Some((path, _)), _) if was_refused => span
                .error(format!("the template reads `{path}`, which is known only when the op is called"))
                .hint("move it into `params`, so that the kernel doesn't depend on it")
                .hint("or list the op's shapes and attributes in the build script, with `Generator::declare`"),
            (_, ErrorKind::UndefinedError) => {
                let text = &span.source.text[span.range.clone()];
                let mut unknown =
                    log.reads.iter().rev().filter(|(path, read)| *read == Read::Undefined && text.contains(path));
                match unknown.next() {
                    Some((path, _)) => {
                        let alike = pass.names.keys().filter(|name| name.contains('.') == path.contains('.'));
                        span.error(format!("`{path}` is undefined")).suggest(path, alike)
                    }
                    None => span.error("this is undefined").hint("define it in `derive`, or add `| default(...)`"),
                }
            }
            (_, ErrorKind::OutOfFuel) => span
                .error(format!("the template runs for more than {MAX_INSTRUCTIONS} instructions"))
                .hint("loop in WGSL instead"),
            (_, kind) => {
                let cause = std::error::Error::source(error).map(ToString::to_string);
                let detail = cause.or(error.detail().map(str::to_owned)).map(|detail| format!(": {detail}"));
                span.error(format!("{kind}{}", detail.unwrap_or_default()))
                    .hint("templates are Jinja, as minijinja reads it")
            }
        }
    }
}

/// An error in an included template comes wrapped in one for the `include`.
fn innermost(error: &Error) -> &Error {
    std::error::Error::source(error).and_then(|source| source.downcast_ref()).map_or(error, innermost)
}
