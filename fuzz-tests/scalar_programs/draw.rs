//! Draws the body of a function `(a: u32, b: u32) -> Option<u32>` that rustc accepts and that never panics.
//!
//! A form is Rust with holes. `$u` is a hole for an expression of the type with the letter `u`, `@u` for a variable of
//! it, and `$;` for a statement. `#u` declares a variable, which is in scope until the next `|>` or the form's end.
//! Holes between `<|` and `|>` are in a closure, and do not jump.
//!
//! Any expression may change any variable, so the order of evaluation matters. To keep the borrow checker content,
//! every type is `Copy`, and a form that borrows a value while it fills another hole borrows a copy in braces.

use fastrand::Rng;

/// A type: its letter, its name, the forms that have no hole for an expression, and the others.
struct Type {
    letter: char,
    name: &'static str,
    leaves: &'static [&'static str],
    forms: &'static [&'static str],
}

const TYPES: [Type; 6] = [
    Type {
        letter: 'u',
        name: "u32",
        leaves: &["@u", "@u", "7u32", "@p.x", "@p.bump()", "@s.weight()", "@a[1]", "total(&@a)"],
        forms: &[
            "($u ^ $u)",
            "($u % 5)",
            "u32::wrapping_add($u, $u)",
            "($b as u32)",
            "$o.unwrap_or($u)",
            "$o.unwrap_or_else(|| <| $u |>)",
            "$o.map_or($u, <| |#u: u32| $u |>)",
            "scaled($p, $u)",
            "scaled($s, $u)",
            "({ $p }).scaled($u)",
            "twice($u, <| |#u: u32| $u |>)",
            "twice($u, <| move |#u: u32| $u |>)",
            "twice($u, <| |#u: u32| { if $b { return $u; } $u } |>)",
            "total(&({ $a })[$u as usize % 4..])",
            "({ $a })[$u as usize % 3]",
            "std::mem::replace(&mut @u, 4)",
        ],
    },
    Type {
        letter: 'b',
        name: "bool",
        leaves: &["(@u % 2 == 0)", "@o.is_some()", "(@u < @u)", "@b"],
        forms: &[
            "($b && $b)",
            "($b || $b)",
            "($u < $u)",
            "(({ $o }) < $o)",
            "(({ $p }) == $p)",
            "(({ $s }) >= $s)",
            "matches!($s, Shape::Square(0..=9) | Shape::Line { from: Point { near: None, .. }, .. })",
            "$o.is_some_and(<| |#u: u32| $b |>)",
        ],
    },
    Type {
        letter: 'o',
        name: "Option<u32>",
        leaves: &["@o", "None::<u32>", "@p.near", "@o.take()", "half(@u)"],
        forms: &[
            "Some($u)",
            "half($u)",
            "u32::checked_sub($u, $u)",
            "$o.or($o)",
            "$o.map(<| |#u: u32| $u |>)",
            "$o.and_then(<| |#u: u32| $o |>)",
            "$b.then(|| <| $u |>)",
            "({ $a }).get($u as usize % 5).copied()",
        ],
    },
    Type {
        letter: 'p',
        name: "Point",
        leaves: &["@p", "Point::new(@u)"],
        forms: &["(Point { near: $o, x: $u })", "(Point { x: $u, ..$p })", "$p.moved($u)"],
    },
    Type {
        letter: 's',
        name: "Shape",
        leaves: &["@s", "@s", "Shape::Empty"],
        forms: &["Shape::Square($u)", "(Shape::Line { from: $p, steps: $a })"],
    },
    Type { letter: 'a', name: "[u32; 3]", leaves: &["@a"], forms: &["[$u, $u, $u]", "[$u; 3]"] },
];

/// The forms of every type, whose letter stands for `?`.
const ANY: [&str; 8] = [
    "(if $b { $? } else { $? })",
    "({ $; $? })",
    "(match $o { None => $?, Some(#u) => $? })",
    "(match $s { Shape::Empty => $?, Shape::Square(#u) => $?, |> Shape::Line { from: #p, .. } => $? })",
    "(match $s { Shape::Square(#u) | Shape::Line { steps: [_, .., #=], .. } if #= > 6 => $?, |> _ => $? })",
    "(match $a { [#u, ..] if #= > 6 => $?, |> [_, 3, _] => $?, [.., #u] => $? })",
    "(match ($o, $p) { (Some(1..), #p) => $?, |> (_, Point { near: Some(#u), .. }) => $?, |> _ => $? })",
    "({ let #? = $!; $; #= })",
];

const STATEMENTS: [&str; 20] = [
    "@u ^= $u;",
    "@b = $b;",
    "@o = $o;",
    "@p = $p;",
    "@s = $s;",
    "@a = $a;",
    "@p.near = $o;",
    "*@p.x_mut() = $u;",
    "@a[@u as usize % 3] = $u;",
    "($a)[@u as usize % 3] = @u;",
    "($p).x ^= 3;",
    "($o).take();",
    "if $b { $; } else { $; }",
    "if let Some(#u) = $! && $b { $; }",
    "for #u in 0..2u32 { $; }",
    "for item in &mut @a[1..] { *item ^= 6; }",
    "if let Shape::Square(side) = &mut @s { *side /= 2; }",
    "if let Shape::Line { from, .. } = &mut @s { from.bump(); }",
    "{ let mut left = $o; while let Some(#u) = left.take() { $; } }",
    "{ let mut step = <| move |#u: u32| $u |>; $; @u = step(1) ^ step(2); }",
];

/// Statements that may leave the function.
const JUMPS: [&str; 3] = [
    "@u = $o.or($o).or($o)?;",
    "{ let Some(#u) = $!.or(half(2 * (a % 7))).filter(|n| *n != 3) else { return None }; $; }",
    "if $u % 7 == 3 { return $o; }",
];

struct Draw {
    rng: Rng,
    /// The type's letter and the name of each variable in scope.
    variables: Vec<(char, String)>,
    declared: u32,
    in_closure: bool,
}

impl Draw {
    fn pick(&mut self, forms: &[&'static str]) -> &'static str {
        forms[self.rng.usize(..forms.len())]
    }

    fn expression(&mut self, letter: char, depth: u32) -> String {
        let ty = TYPES.iter().find(|ty| ty.letter == letter).expect("the forms use the letters of the types");
        let form = match (depth, self.rng.u32(..6)) {
            (0, _) | (_, 0) => self.pick(ty.leaves).to_owned(),
            (_, 1 | 2) => self.pick(&ANY).replace('?', &letter.to_string()),
            _ => self.pick(ty.forms).to_owned(),
        };
        self.fill(&form, depth.saturating_sub(1))
    }

    fn statement(&mut self, depth: u32) -> String {
        let form = match depth {
            0 => self.pick(&STATEMENTS[..9]),
            _ if !self.in_closure && self.rng.u32(..8) == 0 => self.pick(&JUMPS),
            _ => self.pick(&STATEMENTS),
        };
        self.fill(form, depth.saturating_sub(1))
    }

    fn variable(&mut self, letter: char) -> String {
        let fitting: Vec<_> = self.variables.iter().filter(|(ty, _)| *ty == letter).collect();
        fitting[self.rng.usize(..fitting.len())].1.clone()
    }

    /// Fills the holes of a form. `#=` names the last variable again, and `$!` is its value, drawn without it.
    fn fill(&mut self, form: &str, depth: u32) -> String {
        let (outer, was_in_closure) = (self.variables.len(), self.in_closure);
        let mut text = String::new();
        let mut letters = form.chars().peekable();
        while let Some(letter) = letters.next() {
            let filled = match (letter, letters.peek().copied()) {
                ('$', Some(';')) => self.statement(depth),
                ('$', Some('!')) => self.value_of_last(text.contains("Some("), depth),
                ('$', Some(ty)) => self.expression(ty, depth),
                ('@', Some(ty)) => self.variable(ty),
                ('#', Some('=')) => self.last_again(&text),
                ('#', Some(ty)) => self.declare(ty),
                ('<', Some('|')) => {
                    self.in_closure = true;
                    String::new()
                }
                ('|', Some('>')) => {
                    self.variables.truncate(outer);
                    self.in_closure = was_in_closure;
                    String::new()
                }
                _ => {
                    text.push(letter);
                    continue;
                }
            };
            letters.next();
            text += &filled;
        }
        self.variables.truncate(outer);
        text
    }

    fn declare(&mut self, letter: char) -> String {
        self.declared += 1;
        self.variables.push((letter, format!("v{}", self.declared)));
        format!("mut v{}", self.declared)
    }

    /// The last variable: as a binding in the second pattern of a `|`, and otherwise as a value.
    fn last_again(&self, before: &str) -> String {
        let (_, name) = self.variables.last().expect("the form has declared a variable");
        if before.ends_with(".., ") { format!("mut {name}") } else { name.clone() }
    }

    fn value_of_last(&mut self, in_option: bool, depth: u32) -> String {
        let last = self.variables.pop().expect("the form has declared a variable");
        let value = self.expression(if in_option { 'o' } else { last.0 }, depth);
        self.variables.push(last);
        value
    }
}

/// The body of the program with this seed. Its result depends on every variable.
pub fn body(seed: u64) -> String {
    let starts = ["a", "a < b", "half(b)", "Point::new(b)", "Shape::Square(a)", "[b, 3, a]"];
    let mut draw = Draw { rng: Rng::with_seed(seed), variables: Vec::new(), declared: 0, in_closure: false };
    let mut lines = Vec::new();
    for (ty, start) in TYPES.iter().zip(starts) {
        lines.push(format!("let {}: {} = {start};", draw.declare(ty.letter), ty.name));
    }
    lines.extend((0..8).map(|_| draw.statement(4)));
    lines.push("Some(total(&[v1, v2 as u32, v3.unwrap_or(1), v4.weight(), v5.weight(), total(&v6)]))".into());
    format!("{{\n{}\n}}", lines.join("\n"))
}
