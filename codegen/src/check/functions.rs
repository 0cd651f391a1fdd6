//! Calls: of the language's own functions, and of the core's builtins.

use super::types::{arithmetic, choice, coerce, contains, mismatch, numbers, rounded};
use crate::builtins::{BUILTINS, PROFILE};
use crate::diagnostic::{Result, Span};
use crate::dtype;
use crate::ir::{Arith, DTYPE_FACTS, Expr, Given, Op, Type};

/// Each function of the language, and how it is called.
const USAGE: [&str; 17] = [
    "min(a, b, ...)",
    "max(a, b, ...)",
    "abs(x)",
    "pow(a, b)",
    "sqrt(x)",
    "floor(x)",
    "ceil(x)",
    "ceilDiv(a, b)",
    "pow2ceil(x)",
    "log2ceil(x)",
    "float(x)",
    "len(list)",
    "pick([[condition, value], ...], default)",
    "has(list, item)",
    "f16Ok(dtype)",
    "vectorType(wgslType, width)",
    "wordType(bytes)",
];

/// The WGSL type that moves so many bytes without looking at them.
const WORDS: [(i64, &str); 4] = [(2, "f16"), (4, "u32"), (8, "vec2<u32>"), (16, "vec4<u32>")];

pub(crate) fn call(name: &str, args: &[(Expr, Span)], span: &Span) -> Result<Expr> {
    let typed = |i: usize, ty: &Type| coerce(args[i].0.clone(), ty, &args[i].1);
    let number = || Ok(numbers(args)?.remove(0));
    let miscount = |usage: String| span.error(format!("`{name}` doesn't take {} arguments", args.len())).hint(usage);
    if let Some((_, fact, ty)) = DTYPE_FACTS.iter().find(|(own, ..)| *own == name) {
        let [_] = args else { return Err(miscount(format!("write `{name}(dtype)`"))) };
        return Ok(typed(0, &Type::Str)?.apply(Op::Fact(*fact), ty.clone()));
    }
    match (name, args) {
        ("min" | "max", [_, _, ..]) => {
            let arith = if name == "min" { Arith::Min } else { Arith::Max };
            let numbers = numbers(args)?;
            Ok(numbers[1..].iter().fold(numbers[0].clone(), |best, next| best.arith(arith, next)))
        }
        ("pow", [a, b]) => arithmetic(Arith::Pow, &[a.clone(), b.clone()]),
        ("ceilDiv", [a, b]) => arithmetic(Arith::CeilDiv, &[a.clone(), b.clone()]),
        ("abs", [_]) => number().map(|x: Expr| x.apply(Op::Arith(Arith::Abs), x.ty.clone())),
        ("sqrt", [_]) => Ok(typed(0, &Type::Float)?.apply(Op::Arith(Arith::Sqrt), Type::Float)),
        ("floor", [_]) => Ok(rounded(&number()?, Arith::Floor)),
        ("ceil", [_]) => Ok(rounded(&number()?, Arith::Ceil)),
        ("pow2ceil", [_]) => Ok(rounded(&number()?, Arith::Ceil).apply(Op::Arith(Arith::Pow2Ceil), Type::Int)),
        ("log2ceil", [_]) => Ok(rounded(&number()?, Arith::Ceil).apply(Op::Arith(Arith::Log2Ceil), Type::Int)),
        ("float", [_]) => typed(0, &Type::Float),
        ("len", [(list, span)]) => match list.ty {
            Type::Ints | Type::Floats | Type::Shapes | Type::Literal => Ok(list.apply(Op::Len, Type::Int)),
            _ => Err(mismatch("a list", list, span)),
        },
        ("has", [(whole, span), (item, _)]) => contains(whole.clone(), item.clone(), span),
        ("pick", [(pairs, span), (default, _)]) => pick(pairs.unnamed(), default, span),
        ("vectorType", [_, _]) => Ok(vector_type(typed(0, &Type::Str)?, &typed(1, &Type::Int)?)),
        ("wordType", [_]) => {
            let bytes = typed(0, &Type::Int)?;
            let none = Expr::missing("a word has 2, 4, 8 or 16 bytes".into());
            WORDS.iter().try_fold(none, |rest, (size, word)| {
                choice(bytes.test(Op::Compare("=="), &Expr::int(*size)), Expr::text(word), rest, span)
            })
        }
        ("f16Ok", [_]) => {
            let wgsl = typed(0, &Type::Str)?.apply(Op::Fact(crate::ir::DTypeFact::Wgsl), Type::Str);
            Ok(Expr::any([
                wgsl.test(Op::Compare("!="), &Expr::text("f16")),
                Expr::given(Given::Device("f16"), Type::Bool),
            ]))
        }
        _ => {
            let function = |usage: &'static str| usage.split('(').next().unwrap_or(usage);
            if let Some(usage) = USAGE.into_iter().find(|usage| function(usage) == name) {
                return Err(miscount(format!("write `{usage}`")));
            }
            let Some(builtin) = BUILTINS.get(name) else {
                let known = USAGE.map(function).into_iter().chain(DTYPE_FACTS.map(|fact| fact.0));
                let known = known.map(str::to_owned).chain(BUILTINS.keys().cloned());
                return Err(span.error(format!("unknown function `{name}`")).suggest(name, known));
            };
            let profile = (builtin.params.last() == Some(&PROFILE)).then(super::device::profile);
            let params = &builtin.params[..builtin.params.len() - usize::from(profile.is_some())];
            if params.len() != args.len() {
                let params: Vec<_> = params.iter().map(Type::to_string).collect();
                return Err(miscount(format!("it takes {}", params.join(", "))));
            }
            let args = params.iter().enumerate().map(|(i, ty)| typed(i, ty)).chain(profile.map(Ok));
            Ok(Expr::new(Op::Call(builtin.clone()), builtin.result.clone(), args.collect::<Result<_>>()?))
        }
    }
}

/// The WGSL type of `width` values of type `scalar`.
pub(crate) fn vector_type(scalar: Expr, width: &Expr) -> Expr {
    let parts = [width.clone(), Expr::text("<"), scalar.clone(), Expr::text(">")];
    let vector =
        parts.into_iter().fold(Expr::text("vec"), |text, part| Expr::new(Op::Join, Type::Str, vec![text, part]));
    let fits = Expr::new(Op::List, Type::Ints, [2, 3, 4].map(Expr::int).into()).test(Op::Contains, width);
    let vector = vector.only_if(&fits, "a vector has 1 to 4 components".into());
    Expr::new(Op::If, Type::Str, vec![width.test(Op::Compare("=="), &Expr::int(1)), scalar, vector])
}

/// `slotDtype` as a dict, of the dtypes that it changes.
pub(super) fn slot_types() -> Expr {
    let narrow = dtype::ALL.iter().filter(|dtype| dtype.row.slot() != dtype.row);
    Expr::new(
        Op::Dict,
        Type::Literal,
        narrow.flat_map(|dtype| [dtype.name, dtype.row.slot().name()].map(Expr::text)).collect(),
    )
}

fn pick(pairs: &Expr, default: &Expr, span: &Span) -> Result<Expr> {
    let malformed = || span.error("`pick` takes a literal list of pairs").hint("write `[[condition, value], ...]`");
    if pairs.op != Op::List {
        return Err(malformed());
    }
    pairs.args.iter().rev().try_fold(default.clone(), |rest, pair| {
        let (Op::List, [condition, value]) = (&pair.unnamed().op, &pair.unnamed().args[..]) else {
            return Err(malformed());
        };
        // Beside a number in a list, the condition was made a number too.
        let mut condition = condition;
        while condition.op == Op::Convert {
            condition = &condition.args[0];
        }
        choice(coerce(condition.clone(), &Type::Bool, span)?, value.clone(), rest, span)
    })
}
