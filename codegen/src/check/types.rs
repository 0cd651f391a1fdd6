//! The typing rules: conversions, operators, choices and indexing.

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::fold::Facts;
use crate::ir::{Arith, Expr, Op, Type, Value};

pub(super) fn mismatch(wanted: impl std::fmt::Display, found: &Expr, span: &Span) -> Diagnostic {
    let wanted = wanted.to_string();
    let hint = match (&found.unnamed().op, &found.ty) {
        (Op::Missing(reason), _) => format!("{reason}; add `| default(...)`"),
        (_, Type::Ints) => "take one item with `[i]`, the product with `numel`, or the length with `len`".to_owned(),
        (_, Type::Str) => "`~` joins strings, and `==` compares them".to_owned(),
        _ => format!("write an expression that gives {wanted}"),
    };
    span.error(format!("expected {wanted}, found {}", found.ty)).hint(hint)
}

/// `expr` as a `ty`. A float becomes an int only if it is whole when it is evaluated.
pub(crate) fn coerce(expr: Expr, ty: &Type, span: &Span) -> Result<Expr> {
    let literal = expr.unnamed();
    match (&expr.ty, ty) {
        (from, to) if from == to => Ok(expr),
        (Type::Int | Type::Float | Type::Str | Type::Ints | Type::Floats | Type::Missing, Type::Bool) => {
            Ok(truth(&expr))
        }
        (Type::Bool, Type::Float) => Ok(expr.apply(Op::Convert, Type::Int).apply(Op::Convert, Type::Float)),
        (Type::Bool | Type::Float, Type::Int)
        | (Type::Int, Type::Float)
        | (Type::Ints, Type::Floats)
        | (Type::Floats, Type::Ints) => Ok(expr.apply(Op::Convert, ty.clone())),
        (Type::Literal, Type::Shapes | Type::Ints) if literal.op == Op::List => {
            let item = if *ty == Type::Shapes { Type::Ints } else { Type::Int };
            let items = literal.args.iter().map(|arg| coerce(arg.clone(), &item, span));
            Ok(Expr::new(Op::List, ty.clone(), items.collect::<Result<_>>()?))
        }
        _ => Err(mismatch(ty, &expr, span)),
    }
}

/// As in Jinja, zero and what is empty or unset are false.
fn truth(expr: &Expr) -> Expr {
    let (value, nothing) = match expr.ty {
        Type::Missing => return Expr::bool(false),
        Type::Int => (expr.clone(), Value::Int(0)),
        Type::Float => (expr.clone(), Value::Float(0.0)),
        Type::Str => (expr.clone(), Value::text("")),
        _ => (expr.apply(Op::Len, Type::Int), Value::Int(0)),
    };
    Expr::all(defined(expr).into_iter().chain([value.test(Op::Compare("!="), &Expr::constant(nothing))]))
}

/// The type that values of two types can both be.
fn common(a: &Type, b: &Type) -> Option<Type> {
    let width = |ty: &Type| [Type::Bool, Type::Int, Type::Float].iter().position(|number| number == ty);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Type::Missing, other) | (other, Type::Missing) => other.clone(),
        (Type::Ints, Type::Floats) | (Type::Floats, Type::Ints) => Type::Floats,
        (Type::Ints | Type::Floats, Type::Literal) | (Type::Literal, Type::Ints | Type::Floats) => Type::Literal,
        _ => if width(a)? > width(b)? { a } else { b }.clone(),
    })
}

/// `expr` as its common type with something else.
fn widen(expr: Expr, ty: &Type, span: &Span) -> Result<Expr> {
    if expr.ty == Type::Missing || *ty == Type::Literal { Ok(expr) } else { coerce(expr, ty, span) }
}

/// The arguments as ints, or as floats if one is.
pub(super) fn numbers(args: &[(Expr, Span)]) -> Result<Vec<Expr>> {
    let ty = if args.iter().any(|(arg, _)| arg.ty == Type::Float) { Type::Float } else { Type::Int };
    let number =
        |(arg, span): &(Expr, Span)| coerce(arg.clone(), &ty, span).map_err(|_| mismatch("a number", arg, span));
    args.iter().map(number).collect()
}

/// A float, rounded to an int by `Floor` or `Ceil`.
pub(super) fn rounded(value: &Expr, rounding: Arith) -> Expr {
    match value.ty {
        Type::Float => value.apply(Op::Arith(rounding), Type::Float).apply(Op::Convert, Type::Int),
        _ => value.clone(),
    }
}

pub(super) fn arithmetic(arith: Arith, args: &[(Expr, Span); 2]) -> Result<Expr> {
    let numbers = numbers(args)?;
    let float = |i: usize| coerce(numbers[i].clone(), &Type::Float, &args[i].1);
    let (a, b) = (&numbers[0], &numbers[1]);
    Ok(match (arith, &a.ty) {
        (Arith::Div, _) => float(0)?.arith(arith, &float(1)?),
        (Arith::FloorDiv, Type::Float) => rounded(&a.arith(Arith::Div, b), Arith::Floor),
        (Arith::CeilDiv, Type::Float) => rounded(&a.arith(Arith::Div, b), Arith::Ceil),
        (Arith::Rem, Type::Float) => {
            let times = a.arith(Arith::Div, b).apply(Op::Arith(Arith::Floor), Type::Float);
            a.arith(Arith::Sub, &times.arith(Arith::Mul, b))
        }
        _ => a.arith(arith, b),
    })
}

pub(super) fn binary(operator: &'static str, args: [(Expr, Span); 2]) -> Result<Expr> {
    let [(a, a_span), (b, b_span)] = args.clone();
    match operator {
        // As in Jinja, the value is one of the two.
        "and" | "or" if common(&a.ty, &b.ty).is_some_and(|ty| !matches!(ty, Type::Bool | Type::Missing)) => {
            let holds = coerce(a.clone(), &Type::Bool, &a_span)?;
            if operator == "and" { choice(holds, b, a, &b_span) } else { choice(holds, a, b, &b_span) }
        }
        "and" | "or" => {
            let op = if operator == "and" { Op::And } else { Op::Or };
            let (a, b) = (coerce(a, &Type::Bool, &a_span)?, coerce(b, &Type::Bool, &b_span)?);
            let earlier = if a.op == op { a.args.clone() } else { vec![a] };
            Ok(Expr::new(op, Type::Bool, [earlier, vec![b]].concat()))
        }
        "==" | "!=" => equality(operator, a, b, &b_span),
        "<" | "<=" | ">" | ">=" => Ok(Expr::new(Op::Compare(operator), Type::Bool, numbers(&args)?)),
        "in" => contains(b, a, &b_span),
        "not in" => Ok(contains(b, a, &b_span)?.negated()),
        "~" => Ok(Expr::new(Op::Join, Type::Str, vec![a, b])),
        "+" if matches!(a.ty, Type::Ints | Type::Floats | Type::Literal | Type::Str) => {
            let ty = common(&a.ty, &b.ty).ok_or_else(|| mismatch(&a.ty, &b, &b_span))?;
            Ok(Expr::new(Op::Join, ty.clone(), vec![widen(a, &ty, &a_span)?, widen(b, &ty, &b_span)?]))
        }
        "+" => arithmetic(Arith::Add, &args),
        "-" => arithmetic(Arith::Sub, &args),
        "*" => arithmetic(Arith::Mul, &args),
        "/" => arithmetic(Arith::Div, &args),
        "//" => arithmetic(Arith::FloorDiv, &args),
        _ => arithmetic(Arith::Rem, &args),
    }
}

pub(super) fn equality(operator: &'static str, a: Expr, b: Expr, span: &Span) -> Result<Expr> {
    let ty = common(&a.ty, &b.ty).filter(|ty| !matches!(ty, Type::Record(_) | Type::Shapes | Type::Missing));
    let ty =
        ty.ok_or_else(|| span.error(format!("can't compare {} with {}", a.ty, b.ty)).hint("compare like with like"))?;
    for (choice, other) in [(&a, &b), (&b, &a)] {
        // A misspelt enum value would be false forever, and say nothing.
        if let (Op::Given(crate::ir::Given::Attribute(_), values), Op::Const(Value::Str(text))) =
            (&choice.op, &other.op)
            && !values.contains(&Value::Str(text.clone()))
        {
            let error = span.error(format!("the attribute is never `{text}`"));
            return Err(error.suggest(text, values.iter().map(Value::to_string)));
        }
    }
    Ok(widen(a, &ty, span)?.test(Op::Compare(operator), &widen(b, &ty, span)?))
}

pub(crate) fn contains(whole: Expr, item: Expr, span: &Span) -> Result<Expr> {
    let literal = whole.unnamed();
    let item = match (&whole.ty, &item.ty) {
        (Type::Ints, _) => coerce(item, &Type::Int, span)?,
        (Type::Floats, _) => coerce(item, &Type::Float, span)?,
        (Type::Str | Type::Literal, Type::Str) => item,
        (Type::Literal, _) if matches!(literal.op, Op::List | Op::Dict) => {
            let members = literal.args.iter().step_by(if literal.op == Op::Dict { 2 } else { 1 });
            let tests = members.map(|member| equality("==", item.clone(), member.clone(), span));
            return Ok(Expr::any(tests.collect::<Result<Vec<_>>>()?));
        }
        _ => return Err(mismatch("a list or a dict", &whole, span)),
    };
    Ok(whole.test(Op::Contains, &item))
}

pub(super) fn choice(condition: Expr, then: Expr, otherwise: Expr, span: &Span) -> Result<Expr> {
    let Some(ty) = common(&then.ty, &otherwise.ty) else {
        let message = format!("this is {} or {}, depending on the condition", then.ty, otherwise.ty);
        return Err(span.error(message).hint("give both the same type"));
    };
    let (then, otherwise) = (widen(then, &ty, span)?, widen(otherwise, &ty, span)?);
    Ok(Expr::new(Op::If, ty, vec![condition, then, otherwise]))
}

pub(super) fn list(items: Vec<Expr>, span: &Span) -> Result<Expr> {
    let element = items.iter().try_fold(Type::Missing, |ty, item| common(&ty, &item.ty));
    let (ty, element) = match element {
        Some(Type::Float) => (Type::Floats, Type::Float),
        Some(Type::Int | Type::Missing) => (Type::Ints, Type::Int),
        _ => (Type::Literal, Type::Literal),
    };
    Ok(Expr::new(Op::List, ty, items.into_iter().map(|item| widen(item, &element, span)).collect::<Result<_>>()?))
}

pub(crate) fn index(whole: &Expr, key: Expr, span: &Span) -> Result<Expr> {
    let element = match &whole.ty {
        Type::Ints => Type::Int,
        Type::Floats => Type::Float,
        Type::Shapes => Type::Ints,
        Type::Missing => return Ok(whole.clone()),
        Type::Literal => return index_literal(whole.unnamed(), &key, span),
        _ => return Err(mismatch("a list or a dict", whole, span)),
    };
    Ok(Expr::new(Op::Index, element, vec![whole.clone(), coerce(key, &Type::Int, span)?]))
}

/// A literal doesn't exist at run time, so indexing one is a choice among its members.
fn index_literal(literal: &Expr, key: &Expr, span: &Span) -> Result<Expr> {
    let args = &literal.args;
    let members: Vec<(Expr, &Expr)> = match literal.op {
        Op::If => {
            return choice(
                args[0].clone(),
                index(&args[1], key.clone(), span)?,
                index(&args[2], key.clone(), span)?,
                span,
            );
        }
        Op::Dict => args.chunks(2).map(|pair| (pair[0].clone(), &pair[1])).collect(),
        Op::List => (0..).map(Expr::int).zip(args).collect(),
        _ => return Err(span.error("only a literal dict or list can be indexed").hint("write its members out")),
    };
    if let Ok(mut known) = Facts::default().fold(key) {
        if let (Op::List, Value::Int(position @ ..0)) = (&literal.op, &mut known) {
            *position += args.len() as i64;
        }
        let found = members.iter().find(|(own, _)| matches!(&own.op, Op::Const(own) if *own == known));
        return Ok(found
            .map_or_else(|| Expr::missing(format!("there is no member `{known}`")), |(_, member)| (*member).clone()));
    }
    members.into_iter().rev().try_fold(Expr::missing("there is no such member".into()), |rest, (own, member)| {
        choice(equality("==", key.clone(), own, span)?, member.clone(), rest, span)
    })
}

/// The condition under which `expr` has a value, if it may lack one.
pub(crate) fn defined(expr: &Expr) -> Option<Expr> {
    let args = &expr.args;
    match expr.op {
        Op::Missing(_) => Some(Expr::bool(false)),
        Op::Named(..) | Op::Len | Op::Slice | Op::Convert | Op::Member(_) => defined(&args[0]),
        Op::If => match (defined(&args[1]), defined(&args[2])) {
            (None, None) => None,
            (None, Some(_)) if args[2].ty == Type::Missing => Some(args[0].clone()),
            (then, otherwise) => {
                let arms = [then, otherwise].map(|arm| arm.unwrap_or(Expr::bool(true)));
                Some(Expr::new(Op::If, Type::Bool, [&args[..1], &arms].concat()))
            }
        },
        Op::Index => {
            let len = args[0].apply(Op::Len, Type::Int);
            let from_end = args[1].test(Op::Compare(">="), &Expr::int(0).arith(Arith::Sub, &len));
            Some(Expr::all(defined(&args[0]).into_iter().chain([args[1].test(Op::Compare("<"), &len), from_end])))
        }
        _ => None,
    }
}

/// `value | default(fallback)`
pub(crate) fn or_default(value: Expr, fallback: Expr, span: &Span) -> Result<Expr> {
    match defined(&value) {
        None => Ok(value),
        Some(_) if value.ty == Type::Missing => Ok(fallback),
        Some(condition) if value.op == Op::If && condition == value.args[0] => {
            choice(condition, value.args[1].clone(), fallback, span)
        }
        Some(condition) => choice(condition, value, fallback, span),
    }
}
