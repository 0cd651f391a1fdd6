//! Expressions as Rust.
//!
//! A named value becomes a local of its own level. One that can fail holds an `Eval`, so that it fails
//! only what uses it. Strings never reach run time: whatever depends on one is enumerated into a `match`.

use std::collections::HashMap;

use proc_macro2::{Ident, Literal, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};

use super::names;
use crate::diagnostic::Result;
use crate::dtype::DType;
use crate::fold::{Facts, Tree, Unknown};
use crate::ir::{Arith, DTypeFact, Expr, Given, Level, Op, Type, Value, digest};
use crate::model::Operator;

/// The names that the code around expressions uses.
const RESERVED: &str = "call caps kernels types index op rt kernel last_resort";
const MAX_ARMS: usize = 4096;

#[derive(Clone)]
struct Local {
    name: Ident,
    fallible: bool,
    level: Level,
}

/// Tokens, and whether they need parentheses as an operand.
pub(super) struct Code {
    tokens: TokenStream,
    compound: bool,
}

impl Code {
    pub fn operand(self) -> TokenStream {
        let tokens = self.tokens;
        if self.compound { quote!((#tokens)) } else { tokens }
    }

    /// As an `Eval`, with no more `?`s than it needs: they are most of rustc's time.
    fn attempt(&self) -> TokenStream {
        unwrapped(&self.tokens).filter(|_| !self.compound).unwrap_or_else(|| quote!(Ok(#self)))
    }
}

impl ToTokens for Code {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}

fn atom(tokens: TokenStream) -> Code {
    Code { tokens, compound: false }
}

fn compound(tokens: TokenStream) -> Code {
    Code { tokens, compound: true }
}

pub(super) struct Emitter<'a> {
    op: &'a Operator,
    facts: Facts,
    locals: HashMap<(u64, Level), Local>,
    /// Every name that a local has had: at which level, and for which value last.
    taken: HashMap<String, (Level, u64)>,
    statements: HashMap<Level, TokenStream>,
    /// Whether the code so far holds a `?` or a `return`.
    fallible: bool,
    arms: usize,
}

impl<'a> Emitter<'a> {
    pub fn new(op: &'a Operator) -> Self {
        let hosts =
            op.signature.inputs.iter().filter(|port| port.host.is_some()).map(|port| super::argument(port).to_string());
        let taken = RESERVED.split(' ').map(str::to_owned).chain(hosts).map(|name| (name, (Level::Op, 0))).collect();
        let (facts, locals, statements) = Default::default();
        Self { op, facts, locals, taken, statements, fallible: false, arms: 0 }
    }

    /// Ends a level, and gives the `let`s that must open it.
    pub fn close(&mut self, level: Level) -> TokenStream {
        self.locals.retain(|_, local| local.level != level);
        self.pending(level)
    }

    /// The `let`s that a level has gained since they were last asked for. Its locals stay in scope.
    pub fn pending(&mut self, level: Level) -> TokenStream {
        self.statements.remove(&level).unwrap_or_default()
    }

    /// Runs `write` for a block, outside which its locals are unknown.
    pub fn in_block<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.clone();
        let code = write(self);
        self.locals = outer;
        code
    }

    /// A call of a closure that runs `statements`, which use only the op's own values. Equal ones share it.
    pub fn shared(&mut self, statements: TokenStream) -> TokenStream {
        let key = (digest(statements.to_string()), Level::Op);
        if !self.locals.contains_key(&key) {
            let name = (1..).map(|n| format!("set_params_{n}")).find(|name| !self.taken.contains_key(name));
            let name = format_ident!("{}", name.unwrap_or_default());
            self.taken.insert(name.to_string(), (Level::Op, key.0));
            let closure = quote!(let #name = |call: &mut rt::Call<'_>| -> rt::Eval<()> { #statements Ok(()) };);
            self.statements.entry(Level::Op).or_default().extend(closure);
            self.locals.insert(key, Local { name, fallible: true, level: Level::Op });
        }
        let name = &self.locals[&key].name;
        quote!(#name(call)?;)
    }

    pub fn known(&mut self, expr: &Expr) -> Option<Value> {
        self.facts.fold(expr).ok()
    }

    /// A guard, which is false where it fails.
    pub fn guard(&mut self, guard: &Expr) -> Result<Code> {
        let (code, fallible) = self.isolated(guard)?;
        let attempt = code.attempt();
        Ok(if fallible { atom(quote!(rt::holds(|| #attempt))) } else { code })
    }

    fn isolated(&mut self, expr: &Expr) -> Result<(Code, bool)> {
        let outer = std::mem::replace(&mut self.fallible, false);
        let code = self.value(expr);
        Ok((code?, std::mem::replace(&mut self.fallible, outer)))
    }

    fn checked(&mut self, call: TokenStream) -> Code {
        self.fallible = true;
        atom(quote!(#call?))
    }

    fn fail(&mut self, reason: &str) -> Code {
        self.fallible = true;
        compound(quote!(return Err(rt::Fault::new(&#reason, []).into())))
    }

    /// A failure with a type, so that it can stand wherever a value can.
    fn fail_as(&mut self, ty: &Type, reason: &str) -> Code {
        match rust_type(ty) {
            Some(ty) => self.checked(quote!(rt::failed::<#ty>(&#reason))),
            None => self.fail(reason),
        }
    }

    /// A value as a function takes it.
    pub fn argument(&mut self, expr: &Expr) -> Result<TokenStream> {
        Ok(match (&expr.op, &expr.ty) {
            (Op::List, Type::Ints | Type::Floats) => {
                let items = self.values(&expr.args)?;
                quote!(&[#(#items),*])
            }
            (Op::Slice, Type::Ints | Type::Floats) if self.known(expr).is_none() => {
                let args = self.arguments(&expr.args)?;
                quote!(rt::part(#(#args),*))
            }
            (_, Type::Ints | Type::Floats | Type::Record(_)) => {
                let operand = self.value(expr)?.operand();
                quote!(&#operand)
            }
            _ => self.value(expr)?.tokens,
        })
    }

    fn values(&mut self, exprs: &[Expr]) -> Result<Vec<Code>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    fn arguments(&mut self, exprs: &[Expr]) -> Result<Vec<TokenStream>> {
        exprs.iter().map(|expr| self.argument(expr)).collect()
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Code> {
        match self.facts.fold(expr) {
            Ok(value) => return Ok(self.literal(&value, &expr.ty)),
            Err(Unknown::Failed(reason)) => return Ok(self.fail_as(&expr.ty, &reason)),
            Err(_) => {}
        }
        let args = &expr.args[..];
        let list = list_type(&expr.ty);
        Ok(match &expr.op {
            Op::Missing(reason) => self.fail(reason),
            Op::Given(given, _) => self.given(given, &expr.ty),
            Op::Named(name, level) => match self.local(name, *level, &args[0])? {
                Local { name, fallible: true, .. } => self.checked(quote!(#name)),
                Local { name, .. } => atom(quote!(#name)),
            },
            Op::If => self.choice(args)?,
            Op::Fact(fact)
                if expr.ty != Type::Str && matches!(args[0].unnamed().op, Op::Given(Given::TypeVar(_), _)) =>
            {
                let dtype = self.dtype(&args[0])?;
                match fact {
                    DTypeFact::Bytes => compound(quote!(#dtype.stored_bytes() as i64)),
                    DTypeFact::Bits => atom(quote!(i64::from(#dtype.bits()))),
                    DTypeFact::FractionBits => atom(quote!(i64::from(#dtype.fraction_bits()))),
                    DTypeFact::IsFloat => atom(quote!(#dtype.is_float())),
                    DTypeFact::IsSigned => atom(quote!(#dtype.is_signed())),
                    _ => atom(quote!(#dtype.onnx_code())),
                }
            }
            _ if args.iter().any(|arg| arg.ty == Type::Missing) => self.fail_as(&expr.ty, "a value is unset"),
            _ if is_enumerated(expr) => {
                self.enumerated(expr, &expr.ty, &|emitter, value| emitter.literal(value, &expr.ty))?
            }
            Op::Not => {
                let operand = self.value(&args[0])?.operand();
                compound(quote!(!#operand))
            }
            Op::And | Op::Or => self.logic(expr)?,
            Op::Compare(operator) => {
                let operator: TokenStream = operator.parse().unwrap_or_default();
                let (a, b) = (self.value(&args[0])?.operand(), self.value(&args[1])?.operand());
                compound(quote!(#a #operator #b))
            }
            Op::Arith(arith) => self.arith(*arith, expr)?,
            Op::Convert => self.convert(&args[0], &expr.ty)?,
            Op::List if expr.ty == Type::Shapes => {
                let shapes = self.arguments(args)?;
                atom(quote!(rt::Shapes::Lists(&[#(#shapes),*])))
            }
            Op::List => {
                let items = self.argument(expr)?;
                self.checked(quote!(#list::of(#items)))
            }
            Op::Join | Op::Slice => {
                let function = if expr.op == Op::Join { quote!(join) } else { quote!(slice) };
                let args = self.arguments(args)?;
                self.checked(quote!(#list::#function(#(#args),*)))
            }
            Op::Len => {
                let list = self.value(&args[0])?.operand();
                compound(quote!(#list.len() as i64))
            }
            Op::Index => {
                let function = if args[0].ty == Type::Shapes {
                    quote!(rt::Shapes::at)
                } else {
                    let item = rust_type(&expr.ty);
                    quote!(rt::at::<#item>)
                };
                let args = self.arguments(args)?;
                self.checked(quote!(#function(#(#args),*)))
            }
            Op::Contains => {
                let (list, item) = (self.argument(&args[0])?, self.value(&args[1])?.operand());
                let ty = rust_type(&args[1].ty);
                atom(quote!(<[#ty]>::contains(#list, &#item)))
            }
            Op::Call(builtin) if builtin.path().eq(["shape", "numel"]) && Self::is_of_a_tensor(&args[0]) => {
                let dims = self.argument(&args[0])?;
                atom(quote!(rt::elements(#dims)))
            }
            Op::Call(builtin) => {
                let path = builtin.path().map(|segment| format_ident!("{segment}"));
                let args = self.arguments(args)?;
                let call = quote!(rt::#(#path)::*(#(#args),*));
                if builtin.fallible { self.checked(call) } else { atom(call) }
            }
            Op::Member(position) => {
                let Type::Record(own) = &args[0].ty else { return Err(self.not_enumerable()) };
                let name = format_ident!("{}", own.members[*position].1);
                let record = match &args[0].op {
                    Op::Named(own, level) => match self.local(own, *level, &args[0].args[0])? {
                        Local { name, fallible: true, .. } => {
                            self.fallible = true;
                            quote!(rt::borrowed!(#name))
                        }
                        Local { name, .. } => quote!(#name),
                    },
                    _ => self.value(&args[0])?.operand(),
                };
                atom(quote!(#record.#name))
            }
            Op::Const(_) | Op::Dict | Op::Fact(_) => return Err(self.not_enumerable()),
        })
    }

    /// Whether a list is some of an input tensor's dims, whose product is known to fit.
    fn is_of_a_tensor(list: &Expr) -> bool {
        let list = list.unnamed();
        match list.op {
            Op::Given(Given::InputShape(_), _) => true,
            Op::Slice => Self::is_of_a_tensor(&list.args[0]),
            _ => false,
        }
    }

    fn literal(&mut self, value: &Value, ty: &Type) -> Code {
        match value {
            Value::Bool(value) => atom(quote!(#value)),
            Value::Int(value) => {
                let literal = if i32::try_from(*value).is_ok() {
                    Literal::i64_unsuffixed(*value)
                } else {
                    Literal::i64_suffixed(*value)
                };
                Code { tokens: quote!(#literal), compound: *value < 0 }
            }
            Value::Float(value) if !value.is_finite() => atom(match *value {
                f64::INFINITY => quote!(f64::INFINITY),
                f64::NEG_INFINITY => quote!(f64::NEG_INFINITY),
                _ => quote!(f64::NAN),
            }),
            Value::Float(value) => {
                Code { tokens: Literal::f64_unsuffixed(*value).into_token_stream(), compound: value.is_sign_negative() }
            }
            Value::List(items) if matches!(ty, Type::Ints | Type::Floats) => {
                let (list, items) =
                    (list_type(ty), items.iter().map(|item| self.literal(item, ty)).collect::<Vec<_>>());
                atom(quote!(#list::Borrowed(&[#(#items),*])))
            }
            Value::List(items) if *ty == Type::Shapes => {
                let items: Vec<_> = items.iter().map(|item| self.literal(item, &Type::Ints)).collect();
                atom(quote!(rt::Shapes::Lists(&[#(&#items),*])))
            }
            Value::Scalar(scalar) => {
                let (dtype, bits) = (names::dtype(DType::of(scalar.dtype)), scalar.bits);
                compound(quote!(rt::Scalar { dtype: #dtype, bits: #bits }))
            }
            Value::Dict(pairs) if let Type::Record(record) = ty => {
                let path = rust_type(ty);
                let members = record.members.iter().zip(pairs).map(|((_, name, ty), (_, value))| {
                    let (name, value) = (format_ident!("{name}"), self.literal(value, ty));
                    quote!(#name: #value)
                });
                compound(quote!(#path { #(#members),* }))
            }
            text => atom(text.to_string().into_token_stream()),
        }
    }

    fn given(&mut self, given: &Given, ty: &Type) -> Code {
        self.fallible |= *ty == Type::Floats;
        let signature = &self.op.signature;
        let stored = |field: TokenStream, optional: bool, by_reference: bool| {
            let field = match (optional, by_reference) {
                (true, true) => quote!(#field.as_deref().unwrap_or_default()),
                (true, false) => quote!(#field.unwrap_or_default()),
                (false, true) => quote!(&#field),
                (false, false) => field,
            };
            match ty {
                Type::Ints => quote!(rt::List::Borrowed(#field)),
                Type::Floats => quote!(rt::widen(#field)?),
                Type::Float => quote!(f64::from(#field)),
                _ => field,
            }
        };
        let is_list = matches!(ty, Type::Ints | Type::Floats);
        let attribute = |i: usize| super::setting(&signature.attributes[i].name);
        let position = |i: &usize| names::index(*i);
        atom(match given {
            Given::TypeVar(var) => {
                position(var).into_token_stream().into_iter().map(|var| quote!(types[#var])).collect()
            }
            Given::InputShape(i) => {
                let (function, i) = (if *ty == Type::Shapes { quote!(shapes) } else { quote!(shape) }, position(i));
                quote!(call.#function(#i))
            }
            Given::InputPresent(i) => {
                let field = super::setting(&signature.inputs[*i].name);
                quote!(op.#field.is_some())
            }
            Given::HostInput(i) if signature.inputs[*i].optional => {
                let field = super::setting(&signature.inputs[*i].name);
                stored(quote!(op.#field), true, is_list)
            }
            Given::HostInput(i) => stored(super::argument(&signature.inputs[*i]).into_token_stream(), false, false),
            Given::OutputWanted(i) => {
                let field = super::wanted(&signature.outputs[*i]);
                quote!(op.#field)
            }
            Given::InPlace(i) => {
                let (output, input) = (position(i), self.op.results[*i].in_place.as_ref().map(position));
                quote!(call.is_in_place(#output, #input))
            }
            Given::Attribute(i) => {
                let (field, own) = (attribute(*i), &signature.attributes[*i]);
                let optional = !own.required && own.default.is_none();
                match own.values.first() {
                    Some(first) if optional && *ty == Type::Str => {
                        let first = self.pattern(given, first);
                        quote!(op.#field.unwrap_or(#first))
                    }
                    _ => stored(quote!(op.#field), optional, is_list),
                }
            }
            Given::AttributeSet(i) => {
                let field = attribute(*i);
                quote!(op.#field.is_some())
            }
            Given::Index => quote!(index),
            Given::Local(name) => format_ident!("{name}").into_token_stream(),
            Given::Device(field) => {
                let field = format_ident!("{field}");
                quote!(caps.#field)
            }
            Given::CallerCode(var) => {
                let var = names::index(*var);
                quote!(call.given(#var).onnx_code())
            }
            Given::Nonce => quote!(call.nonce()),
            Given::Profile => quote!(caps.profile),
            Given::MatrixConfig(sizes, from_f16, to_f16) => {
                let sizes = sizes.map(Literal::i64_unsuffixed);
                quote!(caps.multiplies([#(#sizes),*], #from_f16, #to_f16))
            }
        })
    }

    /// The pattern that matches one value of something enumerated.
    fn pattern(&self, given: &Given, value: &Value) -> TokenStream {
        match (given, value) {
            (Given::TypeVar(_), Value::Str(name)) => DType::named(name).map(names::dtype).unwrap_or_default(),
            (Given::Attribute(i), Value::Str(name)) => {
                let (kind, variant) = (super::enum_name(&self.op.signature.attributes[*i]), names::camel(name));
                quote!(#kind::#variant)
            }
            (_, Value::Str(name)) => {
                let variant = names::camel(if name.is_empty() { "other" } else { name });
                quote!(rt::Vendor::#variant)
            }
            (_, other) => other.to_string().parse().unwrap_or_default(),
        }
    }

    fn local(&mut self, name: &str, level: Level, value: &Expr) -> Result<Local> {
        if let Op::Named(name, level) = &value.op {
            return self.local(name, *level, &value.args[0]);
        }
        if !self.locals.contains_key(&(value.id, level)) {
            let (code, fallible) = self.isolated(value)?;
            let stem = names::snake(name).to_string();
            // A name that another level has used could be shadowed by it.
            let is_free = |name: &String| {
                self.taken.get(name).is_none_or(|&(other, id)| {
                    other == level
                        && level != Level::Op
                        && self.locals.get(&(id, level)).is_none_or(|local| local.name != name)
                })
            };
            let name =
                [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}_{n}"))).find(is_free).unwrap_or(stem);
            self.taken.insert(name.clone(), (level, value.id));
            let name = format_ident!("{name}");
            let ty = match value.ty {
                Type::Int => quote!(i64),
                Type::Float => quote!(f64),
                _ => quote!(_),
            };
            self.statements.entry(level).or_default().extend(match (fallible, &value.ty) {
                (true, _) => {
                    let attempt = code.attempt();
                    quote!(let #name = rt::attempt::<#ty>(|| #attempt);)
                }
                (false, Type::Int | Type::Float) => quote!(let #name: #ty = #code;),
                (false, _) => quote!(let #name = #code;),
            });
            self.locals.insert((value.id, level), Local { name, fallible, level });
        }
        Ok(self.locals[&(value.id, level)].clone())
    }

    fn choice(&mut self, args: &[Expr]) -> Result<Code> {
        if let Some(condition) = self.known(&args[0]) {
            return self.value(&args[if condition == Value::Bool(true) { 1 } else { 2 }]);
        }
        let (condition, then, otherwise) = (self.value(&args[0])?, self.value(&args[1])?, self.value(&args[2])?);
        let chains = matches!(otherwise.tokens.clone().into_iter().next(), Some(proc_macro2::TokenTree::Ident(word)) if word == "if");
        let otherwise = if chains { otherwise.tokens } else { quote!({ #otherwise }) };
        Ok(compound(quote!(if #condition { #then } else #otherwise)))
    }

    fn logic(&mut self, expr: &Expr) -> Result<Code> {
        // Terms that are known can't settle it, or it would be known too.
        let open: Vec<_> = expr.args.iter().filter(|term| self.known(term).is_none()).collect();
        let mut terms = open.iter().map(|term| self.value(term)).collect::<Result<Vec<_>>>()?;
        if terms.len() == 1 {
            return Ok(terms.remove(0));
        }
        let binds_tighter = |term: &Expr| matches!(term.op, Op::Compare(_) | Op::Not) && !is_enumerated(term);
        let terms = terms
            .into_iter()
            .zip(open)
            .map(|(code, term)| if binds_tighter(term) { code.tokens } else { code.operand() });
        Ok(compound(if expr.op == Op::And { quote!(#(#terms)&&*) } else { quote!(#(#terms)||*) }))
    }

    fn arith(&mut self, arith: Arith, expr: &Expr) -> Result<Code> {
        let mut args = self.values(&expr.args)?;
        if matches!(arith, Arith::Min | Arith::Max) && args[0].tokens.to_string() == args[1].tokens.to_string() {
            return Ok(args.remove(0));
        }
        let function = names::snake(&format!("{arith:?}"));
        let right = expr.args.get(1).and_then(|right| self.known(right));
        let by_positive = matches!(right, Some(Value::Int(1..)));
        Ok(match (&expr.ty, arith) {
            // What can't fail has no `?`, and nor then have the locals that hold it.
            (Type::Int, Arith::Add | Arith::Sub) if right == Some(Value::Int(0)) => args.remove(0),
            (Type::Int, Arith::Mul) if right == Some(Value::Int(1)) => args.remove(0),
            (Type::Int, Arith::FloorDiv) if by_positive => atom(quote!(i64::div_euclid(#(#args),*))),
            (Type::Int, Arith::Rem) if by_positive => atom(quote!(i64::rem_euclid(#(#args),*))),
            (Type::Int, Arith::CeilDiv) if by_positive => atom(quote!(rt::ceil_div_positive(#(#args),*))),
            (Type::Int, Arith::Min | Arith::Max) => atom(quote!(i64::#function(#(#args),*))),
            (Type::Int, Arith::Log2Ceil) => atom(quote!(rt::#function(#(#args),*))),
            (Type::Int, _) | (_, Arith::Div) => self.checked(quote!(rt::#function(#(#args),*))),
            (_, Arith::Pow) => atom(quote!(f64::powf(#(#args),*))),
            (_, Arith::Add | Arith::Sub | Arith::Mul) => {
                let mut operands = args.into_iter().map(Code::operand);
                let (a, b) = (operands.next(), operands.next());
                compound(match arith {
                    Arith::Add => quote!(#a + #b),
                    Arith::Sub => quote!(#a - #b),
                    _ => quote!(#a * #b),
                })
            }
            _ => atom(quote!(f64::#function(#(#args),*))),
        })
    }

    fn convert(&mut self, from: &Expr, to: &Type) -> Result<Code> {
        let value = self.argument(from)?;
        Ok(match (&from.ty, to) {
            (Type::Bool, _) => atom(quote!(i64::from(#value))),
            (Type::Int, _) => atom(quote!(rt::float(#value))),
            (Type::Float, _) => self.checked(quote!(rt::whole(#value))),
            (_, Type::Floats) => self.checked(quote!(rt::floats(#value))),
            _ => self.checked(quote!(rt::wholes(#value))),
        })
    }

    /// A `match` that gives `leaf`, a `ty`, of each value that `expr` can have.
    fn enumerated(&mut self, expr: &Expr, ty: &Type, leaf: &dyn Fn(&mut Self, &Value) -> Code) -> Result<Code> {
        self.arms = 0;
        let tree = self.explore(expr, &mut Facts::default())?;
        self.tree(&tree, &|emitter, folded| match folded {
            Ok(value) => leaf(emitter, value),
            Err(reason) => emitter.fail_as(ty, reason),
        })
    }

    /// The runtime's `DType` for an expression that names one.
    pub fn dtype(&mut self, name: &Expr) -> Result<Code> {
        if let Op::Given(given @ Given::TypeVar(_), _) = &name.unnamed().op {
            return Ok(self.given(given, &name.ty));
        }
        self.enumerated(name, &Type::Missing, &|emitter, name| match DType::named(&name.to_string()) {
            Some(dtype) => atom(names::dtype(dtype)),
            None => emitter.fail(&format!("{name} isn't a dtype")),
        })
    }

    /// A value for a message, with the format that prints it.
    pub fn printed(&mut self, expr: &Expr) -> Result<TokenStream> {
        let outer = std::mem::replace(&mut self.fallible, false);
        let code = match expr.ty {
            Type::Str | Type::Literal | Type::Missing => self.enumerated(expr, &Type::Str, &|_, value| {
                let text = value.to_string();
                atom(quote!(rt::Text(#text)))
            }),
            _ => self.value(expr),
        }?;
        Ok(if std::mem::replace(&mut self.fallible, outer) {
            quote!(rt::Shown(rt::attempt(|| Ok(#code))))
        } else {
            code.tokens
        })
    }

    fn not_enumerable(&self) -> crate::diagnostic::Diagnostic {
        let error = self
            .op
            .span
            .error(format!("in {}, a string or a dict depends on a shape or a number of the call", self.op.name));
        error.hint("they don't exist at run time, so each must be one of a few literals")
    }

    fn explore(&mut self, expr: &Expr, facts: &mut Facts) -> Result<Tree<std::result::Result<Value, String>>> {
        self.arms += 1;
        match facts.fold(expr) {
            Ok(value) => Ok(Tree::Leaf(Ok(value))),
            Err(Unknown::Failed(reason)) => Ok(Tree::Leaf(Err(reason))),
            Err(Unknown::Needs(atom))
                if self.arms < MAX_ARMS && (atom != *expr || matches!(atom.unnamed().op, Op::Given(..))) =>
            {
                let arms = atom
                    .domain()
                    .into_iter()
                    .map(|value| Ok((value.clone(), self.explore(expr, &mut facts.with(&atom, &value))?)));
                let arms = arms.collect::<Result<_>>()?;
                Tree::fork(atom, arms).ok_or_else(|| self.not_enumerable())
            }
            Err(_) => Err(self.not_enumerable()),
        }
    }

    /// Nested `match`es and `if`s. The arm with the most values takes whatever is left.
    pub fn tree<Leaf>(&mut self, tree: &Tree<Leaf>, leaf: &dyn Fn(&mut Self, &Leaf) -> Code) -> Result<Code> {
        let (subject, arms) = match tree {
            Tree::Leaf(value) => return Ok(leaf(self, value)),
            Tree::Fork(subject, arms) => (subject, arms),
        };
        let bodies = arms.iter().map(|(_, tree)| self.tree(tree, leaf)).collect::<Result<Vec<_>>>()?;
        let scrutinee = self.value(subject)?;
        let (Op::Given(given, _), false) = (&subject.unnamed().op, subject.ty == Type::Bool) else {
            let (then, otherwise) = (&bodies[0], &bodies[1]);
            return Ok(compound(quote!(if #scrutinee { #then } else { #otherwise })));
        };
        let mut arms: Vec<_> = arms.iter().map(|(values, _)| values).zip(&bodies).collect();
        arms.sort_by_key(|(values, _)| values.len());
        let bodies = arms.iter().map(|(_, body)| body);
        let patterns = arms.iter().map(|(values, _)| {
            let patterns = values.iter().map(|value| self.pattern(given, value));
            quote!(#(#patterns)|*)
        });
        let patterns = patterns.take(arms.len() - 1).chain([quote!(_)]);
        Ok(compound(quote!(match #scrutinee { #(#patterns => #bodies,)* })))
    }
}

/// Of a name or a call with a `?`, that name or call. `value` is no comparison.
pub(super) fn unwrapped(value: &TokenStream) -> Option<TokenStream> {
    let mut tokens: Vec<_> = value.clone().into_iter().collect();
    let is = |token: &TokenTree, any: &str| matches!(token, TokenTree::Punct(own) if any.contains(own.as_char()));
    tokens.pop().filter(|last| is(last, "?"))?;
    let path = if let [path @ .., TokenTree::Group(_)] = &tokens[..] { path } else { &tokens };
    path.iter()
        .all(|token| matches!(token, TokenTree::Ident(_)) || is(token, ":<>"))
        .then(|| tokens.iter().cloned().collect())
}

pub(super) fn plain(tokens: TokenStream) -> Code {
    atom(tokens)
}

/// Whether it reads something that exists only at build time.
fn is_enumerated(expr: &Expr) -> bool {
    expr.args.iter().any(|arg| matches!(arg.ty, Type::Str | Type::Literal))
}

/// The type at run time. A string's is the one that it has in a message.
fn rust_type(ty: &Type) -> Option<TokenStream> {
    Some(match ty {
        Type::Bool => quote!(bool),
        Type::Int => quote!(i64),
        Type::Float => quote!(f64),
        Type::Str => quote!(rt::Text),
        Type::Ints | Type::Floats => list_type(ty),
        Type::Shapes => quote!(rt::Shapes),
        Type::Scalar => quote!(rt::Scalar),
        Type::Record(record) => {
            let path = record.path.iter().map(|segment| format_ident!("{segment}"));
            quote!(rt::#(#path)::*)
        }
        Type::Literal | Type::Missing => return None,
    })
}

fn list_type(ty: &Type) -> TokenStream {
    if *ty == Type::Floats { quote!(rt::Floats) } else { quote!(rt::Ints) }
}

#[cfg(test)]
mod random;
#[cfg(test)]
mod tests;
