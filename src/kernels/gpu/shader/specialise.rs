//! Specialises plain WGSL for given constants. naga has no unroll hint, and a register tile stays
//! in registers only if every index into it is a constant. So, line by line:
//!
//! - `const NAME = …;` and `alias NAME = …;` take the given value or type, if there is one;
//! - an alias is replaced by its type wherever it stands. naga would write one HLSL helper for the
//!   alias and one for the type, under the same name, which FXC and DXC refuse;
//! - `p.name`, a parameter, becomes its value, if that is given as a size;
//! - `for (var i = 0; i < COUNT; i++) {` is unrolled, if `COUNT` is constant. `no_unroll(COUNT)`
//!   keeps the loop;
//! - `if CONDITION {`, with at most a plain `else`, keeps one branch, if the condition is constant.
//!
//! The result means what the source means with those constants. Blocks are found by indentation.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Specialisation {
    /// Booleans are 0 and 1.
    pub constants: BTreeMap<&'static str, i64>,
    pub aliases: BTreeMap<&'static str, &'static str>,
    pub sizes: BTreeMap<&'static str, usize>,
}

/// Fails if `given` names a constant or an alias that the source does not let it set.
pub fn specialise(source: &str, given: &Specialisation) -> Result<String, String> {
    let code = source
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with("//"));
    let (aliases, lines): (Vec<_>, Vec<_>) = code.partition(|line| line.starts_with("alias "));
    let mut aliases: BTreeMap<_, _> =
        aliases.iter().filter_map(|line| declared(line, "alias ")).collect();
    for (name, to) in &given.aliases {
        *aliases.get_mut(name).ok_or(format!("there is no alias {name} to set"))? = to;
    }
    let mut state =
        State { given, aliases, known: Vec::new(), set: Vec::new(), text: String::new() };
    state.block(&lines);
    match given.constants.iter().find(|(name, _)| !state.set.contains(name)) {
        Some((name, value)) => {
            Err(format!("there is no constant {name} that can be set to {value}"))
        }
        None => Ok(state.text),
    }
}

struct State<'a> {
    given: &'a Specialisation,
    aliases: BTreeMap<&'a str, &'a str>,
    known: Vec<(&'a str, i64)>,
    /// The given constants that were found.
    set: Vec<&'a str>,
    text: String,
}

impl<'a> State<'a> {
    fn block(&mut self, mut lines: &[&'a str]) {
        while let [line, rest @ ..] = lines {
            lines = rest;
            let code = line.trim_start();
            if let Some((name, written)) = declared(code, "const ") {
                self.constant(name, written, code == *line);
            } else if let Some((counter, count)) = self.unrollable(code) {
                let (body, _) = take_body(line, &mut lines);
                (0..count).for_each(|turn| self.scope(body, Some((counter, turn))));
            } else if let Some(holds) = between(code, "if ", " {").and_then(|c| self.evaluate(c)) {
                let (then, closing) = take_body(line, &mut lines);
                let otherwise = match closing {
                    "}" => &[],
                    "} else {" => take_body(line, &mut lines).0,
                    _ => panic!("a constant `if` takes only a plain `else`: {code}"),
                };
                self.scope(if holds != 0 { then } else { otherwise }, None);
            } else {
                self.line(code);
            }
        }
    }

    fn line(&mut self, code: &str) {
        let in_path = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
        for token in code.split_inclusive(|c| !in_path(c)) {
            let (path, after) = token.split_at(token.trim_end_matches(|c| !in_path(c)).len());
            match path.strip_prefix("p.").and_then(|name| self.given.sizes.get(name)) {
                Some(size) => self.text += &format!("{size}i{after}"),
                None => {
                    let resolved =
                        std::iter::successors(Some(path), |name| self.aliases.get(name).copied());
                    self.text.extend(resolved.last().into_iter().chain([after]));
                }
            }
        }
        self.text.push('\n');
    }

    fn constant(&mut self, name: &'a str, written: &str, global: bool) {
        let is_flag = matches!(written, "true" | "false");
        let settable =
            |&value: &i64| global && !written.contains('.') && (!is_flag || matches!(value, 0 | 1));
        let given = self.given.constants.get(name).copied().filter(settable);
        let text = match given {
            Some(value) if is_flag => (value != 0).to_string(),
            Some(value) => value.to_string(),
            None => written.to_owned(),
        };
        self.set.extend(given.map(|_| name));
        self.known.extend(given.or_else(|| self.evaluate(written)).map(|value| (name, value)));
        self.line(&format!("const {name} = {text};"));
    }

    /// Emits a block, or nothing if only constants are left of it.
    fn scope(&mut self, body: &[&'a str], counter: Option<(&'a str, i64)>) {
        let (known, start) = (self.known.len(), self.text.len());
        self.text.push_str("{\n");
        if let Some((name, turn)) = counter {
            self.known.push((name, turn));
            self.text += &format!("const {name} = {turn};\n");
        }
        self.block(body);
        self.known.truncate(known);
        if self.text[start..].lines().skip(1).all(|line| line.starts_with("const ")) {
            self.text.truncate(start);
        } else {
            self.text.push_str("}\n");
        }
    }

    fn unrollable(&self, code: &'a str) -> Option<(&'a str, i64)> {
        let (counter, rest) = code.strip_prefix("for (var ")?.split_once(" = 0; ")?;
        let count = between(rest, &format!("{counter} < "), &format!("; {counter}++) {{"))?;
        Some((counter, self.evaluate(count)?))
    }

    /// The value of an integer or boolean expression, if it is constant.
    fn evaluate(&self, expression: &str) -> Option<i64> {
        let mut rest = expression;
        let value = self.binary(&mut rest, 0)?;
        rest.trim().is_empty().then_some(value)
    }

    fn binary(&self, rest: &mut &str, level: usize) -> Option<i64> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand(rest) };
        let mut left = self.binary(rest, level + 1)?;
        while let Some((_, apply)) = operators.iter().find(|(symbol, _)| eat(rest, symbol)) {
            left = apply(left, self.binary(rest, level + 1)?);
        }
        Some(left)
    }

    fn operand(&self, rest: &mut &str) -> Option<i64> {
        if eat(rest, "!") {
            return Some((self.operand(rest)? == 0).into());
        }
        if eat(rest, "(") {
            let value = self.binary(rest, 0)?;
            return eat(rest, ")").then_some(value);
        }
        let text = rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        *rest = &text[end..];
        match &text[..end] {
            "true" => Some(1),
            "false" => Some(0),
            word => word.parse().ok().or_else(|| {
                self.known.iter().rev().find(|(name, _)| *name == word).map(|&(_, value)| value)
            }),
        }
    }
}

type Operator = (&'static str, fn(i64, i64) -> i64);

/// From the loosest binding to the tightest.
const OPERATORS: [&[Operator]; 5] = [
    &[("||", |a, b| (a != 0 || b != 0).into())],
    &[("&&", |a, b| (a != 0 && b != 0).into())],
    &[
        ("==", |a, b| (a == b).into()),
        ("!=", |a, b| (a != b).into()),
        (">=", |a, b| (a >= b).into()),
        (">", |a, b| (a > b).into()),
        ("<", |a, b| (a < b).into()),
    ],
    &[("+", |a, b| a + b), ("-", |a, b| a - b)],
    &[("*", |a, b| a * b), ("/", |a, b| a / b)],
];

fn eat(rest: &mut &str, symbol: &str) -> bool {
    rest.trim_start().strip_prefix(symbol).map(|after| *rest = after).is_some()
}

/// The name and the value in `KEYWORD NAME = VALUE;`.
fn declared<'t>(line: &'t str, keyword: &str) -> Option<(&'t str, &'t str)> {
    between(line, keyword, ";")?.split_once(" = ")
}

fn between<'t>(text: &'t str, prefix: &str, suffix: &str) -> Option<&'t str> {
    text.strip_prefix(prefix)?.strip_suffix(suffix)
}

/// Takes the lines of the block that `opening` began, and the line that closes it.
fn take_body<'l, 'a>(opening: &str, lines: &mut &'l [&'a str]) -> (&'l [&'a str], &'a str) {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let end = lines.iter().position(|line| indent(line) <= indent(opening)).expect("blocks close");
    let (body, closing) = (&lines[..end], lines[end].trim());
    *lines = &lines[end + 1..];
    (body, closing)
}

#[cfg(test)]
mod tests {
    use super::{Specialisation, specialise};

    #[test]
    fn unrolls_and_prunes_what_is_constant_and_nothing_else() {
        let source = "const N = 1;\nconst ON = false;\nconst M = (N - 1) * 2 + 1;
for (var i = 0; i < M; i++) {
    if ON && i > 1 {
        a(i);
    }
}
if !ON {
    b();
} else {
    for (var j = 0; j < p.n; j++) {
        if j == N {
            c();
        }
    }
}";
        let given =
            Specialisation { constants: [("N", 2), ("ON", 1)].into(), ..Specialisation::default() };
        let text = specialise(source, &given).unwrap().replace('\n', " ");
        let expected = "const N = 2; const ON = true; const M = (N - 1) * 2 + 1; { const i = 2; { a(i); } } \
                        { for (var j = 0; j < p.n; j++) { if j == N { c(); } } } ";
        assert_eq!(text, expected);
    }

    #[test]
    fn replaces_aliases_and_whole_parameters() {
        let (aliases, sizes) = ([("X", "f16")].into(), [("rows", 3), ("a.b", 5)].into());
        let source = "g(X(), Y(), XY);\nalias V = vec4f;\nalias X = V;\nalias Y = V;\nf(p.rows, p.rows_left, step.rows) * p.a.b;";
        assert_eq!(
            specialise(source, &Specialisation { aliases, sizes, ..Specialisation::default() })
                .unwrap(),
            "g(f16(), vec4f(), XY);\nf(3i, p.rows_left, step.rows) * 5i;\n"
        );
    }

    #[test]
    fn keeps_a_loop_that_is_marked() {
        let source = "for (var i = 0; i < no_unroll(2); i++) {\n    a(i);\n}\n";
        assert!(specialise(source, &Specialisation::default()).unwrap().starts_with("for "));
    }

    #[test]
    fn refuses_what_it_cannot_set() {
        let source = "const ON = false;\nconst RATE = 0.5;\nconst TYPED: u32 = 1;\n{\n    const LOCAL = 1;\n}";
        for name in ["MISSING", "ON", "RATE", "TYPED", "LOCAL"] {
            let given =
                Specialisation { constants: [(name, 2)].into(), ..Specialisation::default() };
            assert!(specialise(source, &given).unwrap_err().contains(name));
        }
        let given = Specialisation { aliases: [("X", "f16")].into(), ..Specialisation::default() };
        assert!(specialise(source, &given).unwrap_err().contains("alias X"));
    }
}
