//! The parser of expressions. It knows nothing of names or types.

use std::ops::Range;

use crate::ir::Value;

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Ast {
    pub form: Form,
    pub args: Vec<Ast>,
    pub range: Range<usize>,
    depth: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Literal(Value),
    Name(String),
    /// `args[0].name`
    Member(String),
    /// `args[0](args[1..])`
    Call,
    /// `name=args[0]`, in a call of a graph.
    Keyword(String),
    /// `args[0] | name(args[1..])`
    Filter(String),
    Index,
    /// `args[0][args[1]:args[2]]`
    Slice,
    List,
    /// Keys and values, alternating.
    Dict,
    /// `args[1] if args[0] else args[2]`
    If,
    Unary(&'static str),
    Binary(&'static str),
}

#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub range: Range<usize>,
    pub message: String,
    pub hint: &'static str,
}

type Parsed<T = Ast> = Result<T, SyntaxError>;

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Literal(Value),
    Name(String),
    Symbol(&'static str),
    End,
}

/// Longer symbols come first, so that they win.
const SYMBOLS: [&str; 23] = [
    "==", "!=", "<=", ">=", "//", "<", ">", "+", "-", "~", "*", "/", "%", "|", "(", ")", "[", "]", "{", "}", ",", ":",
    ".",
];
const KEYWORDS: [&str; 6] = ["if", "else", "or", "and", "not", "in"];
/// Binary operators, loosest first. Prefix `not` binds just looser than the comparisons.
const LEVELS: [&[&str]; 5] =
    [&["or"], &["and"], &["==", "!=", "<=", ">=", "<", ">", "in", "not"], &["+", "-", "~"], &["*", "//", "/", "%"]];
const COMPARISONS: usize = 2;

fn error<T>(range: Range<usize>, message: impl Into<String>, hint: &'static str) -> Parsed<T> {
    Err(SyntaxError { range, message: message.into(), hint })
}

fn tokenize(text: &str, has_keywords: bool) -> Parsed<Vec<(Token, Range<usize>)>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let (token, length) = if first.is_ascii_digit() {
            number(rest, start)?
        } else if first.is_ascii_alphabetic() || first == '_' {
            let word = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or(rest);
            let token = match (word, KEYWORDS.iter().find(|keyword| **keyword == word)) {
                ("true" | "True", _) => Token::Literal(Value::Bool(true)),
                ("false" | "False", _) => Token::Literal(Value::Bool(false)),
                (_, Some(keyword)) => Token::Symbol(keyword),
                _ => Token::Name(word.to_owned()),
            };
            (token, word.len())
        } else if first == '"' || first == '\'' {
            string(rest, first, start)?
        } else if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            (Token::Symbol(symbol), symbol.len())
        } else if first == '=' && has_keywords {
            (Token::Symbol("="), 1)
        } else {
            let hint = "expressions are Jinja: write `and`, `or`, `not`, `==` and `a if c else b`";
            return error(start..start + first.len_utf8(), format!("unexpected `{first}`"), hint);
        };
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, text.len()..text.len()));
    Ok(tokens)
}

fn number(rest: &str, start: usize) -> Parsed<(Token, usize)> {
    let mut previous = ' ';
    let continues = |c: &char| {
        let signs_exponent = matches!((std::mem::replace(&mut previous, *c), c), ('e' | 'E', '+' | '-'));
        c.is_ascii_alphanumeric() || *c == '.' || signs_exponent
    };
    let text = &rest[..rest.chars().take_while(continues).count()];
    let value = if text.bytes().all(|byte| byte.is_ascii_digit()) {
        text.parse().ok().map(Value::Int)
    } else {
        text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
    };
    match value {
        Some(value) => Ok((Token::Literal(value), text.len())),
        None => {
            error(start..start + text.len(), format!("`{text}` isn't a number"), "numbers are decimal, and fit 64 bits")
        }
    }
}

fn string(rest: &str, quote: char, start: usize) -> Parsed<(Token, usize)> {
    let mut value = String::new();
    let mut chars = rest.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => value.extend(chars.next().map(|(_, c)| if c == 'n' { '\n' } else { c })),
            _ if c == quote => return Ok((Token::Literal(Value::text(&value)), at + 1)),
            _ => value.push(c),
        }
    }
    error(start..start + rest.len(), "this string never ends", "add the closing quote")
}

pub(crate) fn parse(text: &str) -> Parsed {
    parse_with(text, false)
}

/// With `has_keywords`, an argument may have a name.
pub(crate) fn parse_with(text: &str, has_keywords: bool) -> Parsed {
    if text.len() > MAX_BYTES {
        let message = format!("the expression has {} bytes, and the limit is {MAX_BYTES}", text.len());
        return error(0..1, message, "name its parts in `derive`");
    }
    let mut parser = Parser { tokens: tokenize(text, has_keywords)?, next: 0, nesting: 0 };
    let ast = parser.conditional()?;
    if parser.peek() != &Token::End {
        return parser.expected("an operator or the end");
    }
    Ok(ast)
}

struct Parser {
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    nesting: usize,
}

impl Parser {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    fn start(&self) -> usize {
        self.tokens[self.next].1.start
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = self.peek() == &Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let hint = "a string in a manifest is an expression; a text literal needs quotes of its own";
        error(self.tokens[self.next].1.clone(), format!("expected {what}"), hint)
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { self.expected(&format!("`{symbol}`")) }
    }

    fn too_deep<T>(&self) -> Parsed<T> {
        let message = format!("the expression is nested more than {MAX_DEPTH} deep");
        error(self.tokens[self.next].1.clone(), message, "name its parts in `derive`")
    }

    /// The node that began at `start` and ends with the last token taken.
    fn node(&self, start: usize, form: Form, args: Vec<Ast>) -> Parsed {
        let depth = args.iter().map(|arg| arg.depth + 1).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            return self.too_deep();
        }
        Ok(Ast { form, args, range: start..self.tokens[self.next - 1].1.end, depth })
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.nesting > MAX_DEPTH {
            return self.too_deep();
        }
        self.nesting += 1;
        let ast = parse(self);
        self.nesting -= 1;
        ast
    }

    fn conditional(&mut self) -> Parsed {
        self.nested(|parser| {
            let start = parser.start();
            let then = parser.binary(0)?;
            if !parser.eat("if") {
                return Ok(then);
            }
            let condition = parser.binary(0)?;
            parser.expect("else")?;
            let otherwise = parser.conditional()?;
            parser.node(start, Form::If, vec![condition, then, otherwise])
        })
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let start = self.start();
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        if level == COMPARISONS && self.eat("not") {
            let operand = self.nested(|parser| parser.binary(level))?;
            return self.node(start, Form::Unary("not"), vec![operand]);
        }
        let mut left = self.binary(level + 1)?;
        let mut previous: Option<Ast> = None;
        while let Some(mut operator) = operators.iter().copied().find(|operator| self.eat(operator)) {
            if operator == "not" {
                self.expect("in")?;
                operator = "not in";
            }
            let right = self.binary(level + 1)?;
            left = match previous {
                // `a < b < c` is `a < b and b < c`.
                Some(middle) => {
                    let link = self.node(middle.range.start, Form::Binary(operator), vec![middle, right.clone()])?;
                    if link.depth > 8 {
                        return error(link.range, "this chain of comparisons is too deep", "join the two with `and`");
                    }
                    self.node(start, Form::Binary("and"), vec![left, link])?
                }
                None => self.node(start, Form::Binary(operator), vec![left, right.clone()])?,
            };
            previous = (level == COMPARISONS).then_some(right);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let start = self.start();
        if self.eat("-") {
            let operand = self.nested(Self::unary)?;
            return self.node(start, Form::Unary("-"), vec![operand]);
        }
        let mut ast = self.primary()?;
        loop {
            let mut args = vec![ast];
            let form = if self.eat(".") {
                Form::Member(self.name()?)
            } else if self.eat("(") {
                self.separated(")", &mut args, false)?;
                Form::Call
            } else if self.eat("[") {
                self.subscript(&mut args)?
            } else if self.eat("|") {
                let name = self.name()?;
                if self.eat("(") {
                    self.separated(")", &mut args, false)?;
                }
                Form::Filter(name)
            } else {
                return Ok(args.remove(0));
            };
            ast = self.node(start, form, args)?;
        }
    }

    fn name(&mut self) -> Parsed<String> {
        let name = match self.peek() {
            Token::Name(name) => name.clone(),
            Token::Symbol(keyword) if KEYWORDS.contains(keyword) => (*keyword).to_owned(),
            _ => return self.expected("a name"),
        };
        self.next += 1;
        Ok(name)
    }

    fn subscript(&mut self, args: &mut Vec<Ast>) -> Parsed<Form> {
        let mut bound = |parser: &mut Self, before, default| -> Parsed<()> {
            let here = parser.tokens[parser.next].1.clone();
            let left_out = Ast { form: Form::Literal(Value::Int(default)), args: Vec::new(), range: here, depth: 0 };
            args.push(if parser.peek() == &Token::Symbol(before) { left_out } else { parser.conditional()? });
            Ok(())
        };
        bound(self, ":", 0)?;
        let form = if self.eat(":") { bound(self, "]", i64::MAX).map(|()| Form::Slice)? } else { Form::Index };
        self.expect("]")?;
        Ok(form)
    }

    fn separated(&mut self, close: &'static str, items: &mut Vec<Ast>, pairs: bool) -> Parsed<()> {
        while !self.eat(close) {
            items.push(self.argument()?);
            if pairs {
                self.expect(":")?;
                items.push(self.conditional()?);
            }
            if !self.eat(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn argument(&mut self) -> Parsed {
        if self.tokens.get(self.next + 1).is_none_or(|(token, _)| *token != Token::Symbol("=")) {
            return self.conditional();
        }
        let (start, name) = (self.start(), self.name()?);
        let value = self.expect("=").and_then(|()| self.conditional())?;
        self.node(start, Form::Keyword(name), vec![value])
    }

    fn primary(&mut self) -> Parsed {
        let start = self.start();
        let mut args = Vec::new();
        let form = match self.peek().clone() {
            Token::Literal(value) => Form::Literal(value),
            Token::Name(name) => Form::Name(name),
            Token::Symbol("(") => {
                self.next += 1;
                let inner = self.conditional()?;
                return self.expect(")").map(|()| inner);
            }
            Token::Symbol("[") => Form::List,
            Token::Symbol("{") => Form::Dict,
            _ => return self.expected("a value"),
        };
        self.next += 1;
        match form {
            Form::List => self.separated("]", &mut args, false)?,
            Form::Dict => self.separated("}", &mut args, true)?,
            _ => {}
        }
        self.node(start, form, args)
    }
}

#[cfg(test)]
mod tests;
