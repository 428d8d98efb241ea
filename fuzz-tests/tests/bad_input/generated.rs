//! Programs from the grammar in `grammar.txt`.

use std::collections::HashMap;
use std::sync::LazyLock;

use fastrand::Rng;

use crate::harness::fuzz;
use crate::{front_end, launches};

const INTEGERS: [&str; 10] = ["u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"];

static RULES: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let (mut rules, mut name) = (HashMap::<_, Vec<_>>::new(), "");
    for line in include_str!("grammar.txt").lines().filter(|line| !line.starts_with("//")) {
        match line.strip_prefix("  ") {
            Some(choices) => rules.entry(name).or_default().extend(choices.split('¦').map(str::trim)),
            None => name = line,
        }
    }
    rules
});

struct Generator {
    random: Rng,
    /// Of a thousand choices, how many leave the subset or have the wrong type.
    oddness: u32,
    /// The type of the kernel's variable `v_#`.
    variable: &'static str,
    text: String,
}

impl Generator {
    fn program(mut random: Rng, oddness: u32) -> String {
        let (variable, depth) = (random.choice(INTEGERS).unwrap(), random.u32(5..9));
        let mut generator = Self { random, oddness, variable, text: String::new() };
        generator.rule("program", variable, depth);
        generator.text
    }

    fn rule(&mut self, name: &str, integer: &str, depth: u32) {
        let odd = match name {
            _ if depth == 0 || self.random.u32(..1000) >= self.oddness => name.into(),
            "int" | "float" | "bool" | "count" | "index" | "depth" | "condition" | "range" | "core" => "odd".into(),
            "stmt" | "local" | "move" | "math" | "alone" | "jump" => "odd_stmt".into(),
            _ => format!("odd_{name}"),
        };
        let choices = RULES.get(odd.as_str()).unwrap_or(&RULES[name]);
        let mut rest = choices[if depth == 0 { 0 } else { self.random.usize(..choices.len()) }];
        let word = |text: &str| text.find(|char: char| !char.is_alphanumeric() && char != '_').unwrap_or(text.len());
        loop {
            let (text, after) = rest.split_once('$').unwrap_or((rest, ""));
            let variable = format!("v_{}", self.variable);
            let text = text.replace("v_#", &variable).replace("as #", &format!("as {}", self.variable));
            self.text += &text.replace('@', integer);
            let (inner, after) = after.split_at(word(after));
            if inner.is_empty() {
                return;
            }
            let typed = after.strip_prefix(':').filter(|ty| word(ty) > 0).map(|ty| ty.split_at(word(ty)));
            let (ty, after) = typed.unwrap_or((integer, after));
            let ty = if ty == "any" { self.random.choice(INTEGERS).unwrap() } else { ty };
            self.rule(inner, ty, depth.saturating_sub(1));
            rest = after;
        }
    }
}

#[test]
fn well_typed_programs_are_checked_run_and_exported() {
    fuzz("well typed", 60, |case| {
        let text = Generator::program(case.random(), 0);
        case.log(&text);
        let Ok(compiled) = tt_kernel_parse::compile("fuzz.rs", &text) else { panic!("this is not a program") };
        // What level 3 refuses is launched too, as it would be under `allow`.
        let is_lowered = compiled.errors.iter().all(|error| error.diagnostic.code >= tt_kernel_ir::Code::ReadInFlight);
        is_lowered && launches::try_out(case, compiled.program)
    });
}

#[test]
fn odd_programs_get_a_verdict() {
    fuzz("odd", 100, |case| {
        let text = Generator::program(case.random(), [20, 60, 200][case.seed as usize % 3]);
        case.log(&text);
        front_end::expand(&text).is_some()
    });
}
