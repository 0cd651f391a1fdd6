//! From a manifest's values and parsed expressions to typed ones.

use super::scope::Scope;
use super::{functions, types};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{Arith, Expr, Op, Type, Value};
use crate::read::json::{Json, Key, Kind};
use crate::read::syntax::{self, Ast, Form};

const MAX_DEPTH: usize = 128;

/// The names that stand only for their members.
pub(crate) const NAMESPACES: [&str; 16] = [
    "shapes",
    "ranks",
    "present",
    "values",
    "inPlace",
    "tensorDtypes",
    "logicalDtypes",
    "callerCodes",
    "dtypes",
    "attrs",
    "tunables",
    "repeat",
    "device",
    "device.limits",
    "device.features",
    "device.adapterInfo",
];

pub(super) struct Lowering<'a> {
    pub scope: &'a Scope<'a>,
    /// The `derive` entry that is being checked.
    pub defining: Option<&'a Key>,
}

/// Where an expression's text lies: at an offset in a JSON string.
#[derive(Clone, Copy)]
struct Place<'a>(&'a Span, usize);

impl Place<'_> {
    fn span(self, range: &std::ops::Range<usize>) -> Span {
        self.0.within_string(range.start + self.1..range.end + self.1)
    }
}

impl Lowering<'_> {
    /// A value of the manifest, in which strings are expressions.
    pub fn json(&self, json: &Json) -> Result<Expr> {
        literal(json, &|text, span| self.text(text, span, 0))
    }

    /// The expression `text`, which lies `offset` bytes into the JSON string at `span`.
    pub fn text(&self, text: &str, span: &Span, offset: usize) -> Result<Expr> {
        let place = Place(span, offset);
        let ast =
            syntax::parse(text).map_err(|error| place.span(&error.range).error(error.message).hint(error.hint))?;
        self.lower(&ast, place)
    }

    /// A part of the expression that is the JSON string at `span`.
    pub fn ast(&self, ast: &Ast, span: &Span) -> Result<Expr> {
        self.lower(ast, Place(span, 0))
    }

    pub fn path(&self, path: &str, span: &Span) -> Result<Expr> {
        self.scope.lookup(path, span, self.defining).unwrap_or_else(|| Err(self.unknown(path, span)))
    }

    fn unknown(&self, path: &str, span: &Span) -> Diagnostic {
        let paths = self.scope.paths();
        if NAMESPACES.contains(&path) {
            return span.error(format!("`{path}` is no value itself")).hint(format!("name a member, as in `{path}.x`"));
        }
        let error = span.error(format!("unknown name `{path}`"));
        match path.rsplit_once('.') {
            Some((namespace, member)) => {
                error.suggest(member, paths.iter().filter_map(|path| path.strip_prefix(namespace)?.strip_prefix('.')))
            }
            None => error.suggest(path, paths.into_iter().chain(NAMESPACES).filter(|path| !path.contains('.'))),
        }
    }

    /// The dotted path of a name, or of a member of a namespace.
    fn path_of(&self, ast: &Ast) -> Option<String> {
        let member = match (&ast.form, &ast.args[..]) {
            (Form::Name(name), _) => return Some(name.clone()),
            (Form::Member(name), _) => name.as_str(),
            (Form::Index, [_, Ast { form: Form::Literal(Value::Str(name)), .. }]) => name,
            _ => return None,
        };
        Some(format!("{}.{member}", self.namespace_of(&ast.args[0])?))
    }

    fn namespace_of(&self, ast: &Ast) -> Option<String> {
        self.path_of(ast).filter(|path| NAMESPACES.contains(&path.as_str()) && !self.scope.defines(path))
    }

    /// As [`Self::lower`], but an undeclared attribute or tunable is merely unset.
    fn lower_leniently(&self, ast: &Ast, place: Place<'_>) -> Result<Expr> {
        match self.path_of(ast).filter(|path| path.starts_with("tunables.") || path.starts_with("attrs.")) {
            Some(path) if !self.scope.defines(&path) => Ok(Expr::missing(format!("`{path}` is unset"))),
            _ => self.lower(ast, place),
        }
    }

    fn lower(&self, ast: &Ast, place: Place<'_>) -> Result<Expr> {
        let span = place.span(&ast.range);
        let expr = match self.path_of(ast) {
            Some(path) => self.path(&path, &span)?,
            None => self.lower_form(ast, place, &span)?,
        };
        if expr.depth > MAX_DEPTH {
            return Err(span.error(format!("with its names written out, this is nested more than {MAX_DEPTH} deep")));
        }
        Ok(expr)
    }

    fn lower_form(&self, ast: &Ast, place: Place<'_>, span: &Span) -> Result<Expr> {
        let arg = |i: usize| self.lower(&ast.args[i], place);
        let spanned = |i: usize| Ok::<_, Diagnostic>((arg(i)?, place.span(&ast.args[i].range)));
        let typed = |i: usize, ty: Type| types::coerce(arg(i)?, &ty, &place.span(&ast.args[i].range));
        let all = || (0..ast.args.len()).map(arg).collect::<Result<Vec<_>>>();
        match &ast.form {
            Form::Literal(value) => Ok(Expr::constant(value.clone())),
            Form::Name(name) => self.path(name, span),
            Form::List => types::list(all()?, span),
            Form::Dict => Ok(Expr::new(Op::Dict, Type::Literal, all()?)),
            Form::If => types::choice(typed(0, Type::Bool)?, arg(1)?, arg(2)?, span),
            Form::Unary("not") => Ok(typed(0, Type::Bool)?.negated()),
            Form::Unary(_) => types::arithmetic(Arith::Sub, &[(Expr::int(0), span.clone()), spanned(0)?]),
            Form::Binary(operator) => types::binary(operator, [spanned(0)?, spanned(1)?]),
            Form::Index => types::index(&arg(0)?, arg(1)?, span),
            Form::Slice => match arg(0)? {
                list if matches!(list.ty, Type::Ints | Type::Floats) => {
                    Ok(Expr::new(Op::Slice, list.ty.clone(), vec![list, typed(1, Type::Int)?, typed(2, Type::Int)?]))
                }
                other => Err(types::mismatch("a list of numbers", &other, span)),
            },
            Form::Keyword(_) => Err(span.error("only an op takes an argument by name").hint("give it by position")),
            Form::Member(name) => member(&arg(0)?, name, span),
            Form::Filter(name) => match (name.as_str(), ast.args.len()) {
                ("default", 2) => types::or_default(self.lower_leniently(&ast.args[0], place)?, arg(1)?, span),
                ("length", 1) => functions::call("len", &[spanned(0)?], span),
                _ => Err(span
                    .error(format!("unknown filter `{name}`"))
                    .hint("the filters are `default(x)` and `length`")),
            },
            Form::Call => {
                if let Some(test) = self.has(ast, place)? {
                    return Ok(test);
                }
                let Form::Name(name) = &ast.args[0].form else {
                    return Err(span.error("only functions can be called").hint("write `f(x)`, not `x.f()`"));
                };
                let args = (1..ast.args.len()).map(spanned).collect::<Result<Vec<_>>>()?;
                functions::call(name, &args, &place.span(&ast.args[0].range))
            }
        }
    }

    /// `has(namespace, 'name')` and `namespace.has('name')`.
    fn has(&self, call: &Ast, place: Place<'_>) -> Result<Option<Expr>> {
        let (namespace, name) = match (&call.args[0].form, &call.args[1..]) {
            (Form::Name(function), [namespace, name]) if function == "has" => (namespace, name),
            (Form::Member(method), [name]) if method == "has" => (&call.args[0].args[0], name),
            _ => return Ok(None),
        };
        let (Some(namespace), Form::Literal(Value::Str(member))) = (self.namespace_of(namespace), &name.form) else {
            return Ok(None);
        };
        let (path, span) = (format!("{namespace}.{member}"), place.span(&name.range));
        Ok(Some(match namespace.as_str() {
            "device.features" => self.path(&path, &span)?,
            _ if self.scope.defines(&path) => types::defined(&self.path(&path, &span)?).unwrap_or(Expr::bool(true)),
            _ => Expr::bool(false),
        }))
    }
}

pub(crate) fn member(whole: &Expr, name: &str, span: &Span) -> Result<Expr> {
    match &whole.ty {
        Type::Record(record) => match record.members.iter().position(|(own, ..)| own == name) {
            Some(position) => Ok(whole.apply(Op::Member(position), record.members[position].2.clone())),
            None => {
                let error = span.error(format!("{} has no member `{name}`", whole.ty));
                Err(error.suggest(name, record.members.iter().map(|member| &member.0)))
            }
        },
        Type::Ints | Type::Floats | Type::Shapes if name == "length" => Ok(whole.apply(Op::Len, Type::Int)),
        Type::Literal => types::index(whole, Expr::text(name), span),
        _ => Err(types::mismatch("a record or a dict", whole, span)),
    }
}

/// A JSON value as an expression, where `string` says what a string means.
pub(super) fn literal(json: &Json, string: &dyn Fn(&str, &Span) -> Result<Expr>) -> Result<Expr> {
    match &json.kind {
        Kind::Null => Ok(Expr::missing("the value is null".into())),
        Kind::Bool(value) => Ok(Expr::bool(*value)),
        Kind::Int(value) => Ok(Expr::int(*value)),
        Kind::Float(value) => Ok(Expr::constant(Value::Float(*value))),
        Kind::Str(text) => string(text, &json.span),
        Kind::List(items) => {
            types::list(items.iter().map(|item| literal(item, string)).collect::<Result<_>>()?, &json.span)
        }
        Kind::Map(entries) => {
            let items = entries.iter().flat_map(|(key, value)| [Ok(Expr::text(&key.text)), literal(value, string)]);
            Ok(Expr::new(Op::Dict, Type::Literal, items.collect::<Result<_>>()?))
        }
    }
}

/// A JSON value in which strings are text.
pub(super) fn data(json: &Json) -> Result<Expr> {
    literal(json, &|text, _| Ok(Expr::text(text)))
}
