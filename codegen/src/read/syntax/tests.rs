use super::*;

struct Rng(u64);

impl Rng {
    fn below(&mut self, n: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % n
    }

    fn pick<'a>(&mut self, words: &'a str) -> &'a str {
        let words: Vec<_> = words.split(' ').collect();
        words[self.below(words.len())]
    }

    /// A random expression, with no parentheses but those of the grammar.
    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.pick("a b.c 1 2.5 'x' true").to_owned();
        }
        let [a, b, c] = [(); 3].map(|()| self.expression(depth - 1));
        match self.below(8) {
            0 => format!("({a} if ({b}) else {c})"),
            1 => format!("f({a}, [{b}], {{'k': {c}}})"),
            2 => format!("s[{a}:{b}] | default({c})"),
            3 => format!("(not {a})"),
            4 => format!("-{a}"),
            5 => format!("({a} {} {b})", self.pick("== < >= in")),
            _ => format!("{a} {} {b}", self.pick("or and + - ~ * / // %")),
        }
    }
}

/// The tree, with every operation in parentheses.
fn print(ast: &Ast) -> String {
    let args: Vec<_> = ast.args.iter().map(print).collect();
    match &ast.form {
        Form::Literal(Value::Str(text)) => format!("'{text}'"),
        Form::Literal(value) => value.to_string(),
        Form::Name(name) => name.clone(),
        Form::Member(name) => format!("{}.{name}", args[0]),
        Form::Call => format!("{}({})", args[0], args[1..].join(", ")),
        Form::Filter(name) => format!("({} | {name}({}))", args[0], args[1..].join(", ")),
        Form::Index => format!("{}[{}]", args[0], args[1]),
        Form::Slice => format!("{}[{}:{}]", args[0], args[1], args[2]),
        Form::List => format!("[{}]", args.join(", ")),
        Form::Dict => format!("{{{}}}", args.chunks(2).map(|pair| pair.join(": ")).collect::<Vec<_>>().join(", ")),
        Form::If => format!("({} if {} else {})", args[1], args[0], args[2]),
        Form::Unary(operator) => format!("({operator} {})", args[0]),
        Form::Binary(operator) => format!("({} {operator} {})", args[0], args[1]),
        Form::Keyword(name) => format!("{name}={}", args[0]),
    }
}

#[test]
fn precedence_is_jinjas() {
    for (text, tree) in [
        ("a if b or c else d if e else f", "(a if (b or c) else (d if e else f))"),
        ("a or b and not c == d", "(a or (b and (not (c == d))))"),
        ("a not in b + c ~ d * e % f", "(a not in ((b + c) ~ ((d * e) % f)))"),
        ("a - b - c // -d | default(1e-3)", "((a - b) - (c // (- (d | default(0.001)))))"),
        ("0 <= a < b", "((0 <= a) and (a < b))"),
        ("a.b[1][:2]", "a.b[1][0:2]"),
    ] {
        assert_eq!(print(&parse(text).unwrap()), tree);
    }
}

#[test]
fn a_printed_tree_parses_to_itself() {
    let mut rng = Rng(1);
    for round in 0..1500 {
        let text = rng.expression(round % 4);
        let tree = print(&parse(&text).unwrap_or_else(|error| panic!("{text}: {error:?}")));
        assert_eq!(print(&parse(&tree).unwrap()), tree, "{text}");
    }
}

#[test]
fn any_text_parses_or_gets_an_error_inside_it() {
    let mut rng = Rng(2);
    let pieces = "a 1 1e 9999999999999999999 1.5. ' \" \\ é \u{a0} ( ) [ ] { } , : . | - < = ! not in if else and \n";
    let mut errors = 0;
    for _ in 0..30_000 {
        let text: String = (0..rng.below(10)).map(|_| [rng.pick(pieces), &" "[..rng.below(2)]].concat()).collect();
        if let Err(error) = parse(&text) {
            assert!(text.get(error.range.clone()).is_some(), "{text:?}: {error:?}");
            errors += 1;
        }
    }
    assert!((15_000..29_900).contains(&errors), "{errors}");
}

#[test]
fn depth_and_length_are_limited() {
    for text in [
        "(".repeat(2000),
        "-".repeat(2000) + "1",
        "not ".repeat(900) + "a",
        "1+".repeat(2000) + "1",
        "a.".repeat(2000) + "a",
    ] {
        assert!(parse(&text).unwrap_err().message.contains("nested more than 64"), "{text}");
    }
    assert!(parse(&" ".repeat(5000)).unwrap_err().message.contains("4096"));
}
