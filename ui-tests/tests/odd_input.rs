//! The front end answers whatever it is given: it does not panic, hang or overflow its stack.

use tt_kernel_check::compile;
use tt_kernel_ir::Code;
use ui_tests::Case;

/// What rustc gives the thread that runs macros.
const MACRO_STACK: usize = 8 << 20;

/// The codes of what is wrong with `text`, or `None` if it does not parse.
fn verdict(text: String) -> Option<Vec<Code>> {
    let shown: String = text.chars().take(2000).collect();
    let check = move || {
        compile("odd.rs", &text).ok().map(|done| done.errors.iter().map(|error| error.diagnostic.code).collect())
    };
    let codes = std::thread::Builder::new().stack_size(MACRO_STACK).spawn(check).unwrap().join();

    codes.unwrap_or_else(|_| panic!("panicked on\n{shown}"))
}

fn kernel(body: &str) -> String {
    format!("#[program(buffers(a = 2))] mod odd {{ #[compute] fn work(mut a: Local<Bf16>, n: u32) {{ {body} }} }}")
}

/// Words, and the single characters between them.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |char: char| char.is_alphanumeric() || char == '_';
    let runs = text.as_bytes().chunk_by(|a, b| is_word(char::from(*a)) && is_word(char::from(*b)));
    runs.map(|run| std::str::from_utf8(run).unwrap()).collect()
}

#[test]
fn mutated_cases_get_a_verdict() {
    let as_program = |text: String| match text.contains("tt_kernel::program") {
        true => text,
        false => format!("#[program(buffers(a = 4))]\nmod case {{\n{text}}}"),
    };
    let cases = Case::all().unwrap().into_iter().filter(|case| !case.name.contains("declarations"));
    let seeds: Vec<_> = cases.flat_map(|case| [case.wrong, case.right]).map(as_program).collect();
    let extremes =
        ["0", "1", "4294967295", "18446744073709551615", "-1", "true", "1.5", "()", "[]", "return", "break", "_"];
    let rounds = std::env::var("MUTANTS").map_or(500, |rounds| rounds.parse().unwrap());
    let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..rounds {
        let [seed, donor] = [(); 2].map(|()| &seeds[random.usize(..seeds.len())]);
        let (mut lines, donated): (Vec<_>, Vec<_>) =
            (seed.lines().collect(), donor.lines().filter(|line| line.ends_with(';')).collect());
        let at = random.usize(2..lines.len());
        match (random.u8(..4), random.choice(donated)) {
            (0, _) => _ = lines.remove(at),
            (1, Some(line)) => lines.insert(at, line),
            _ => {}
        }
        let text = lines.join("\n");
        let mut pieces = pieces(&text);
        let words: Vec<_> = (0..pieces.len()).filter(|at| pieces[*at].starts_with(char::is_alphanumeric)).collect();
        for _ in 0..random.u8(..3) {
            let [to, from] = [(); 2].map(|()| words[random.usize(words.len() / 4..words.len())]);
            pieces[to] = if random.bool() { pieces[from] } else { extremes[random.usize(..extremes.len())] };
        }
        parsed += usize::from(verdict(pieces.concat()).is_some());
    }
    assert!(parsed > rounds / 4, "only {parsed} mutants parsed");
}

#[test]
fn deep_nesting_is_checked_or_refused() {
    let shapes = [
        ("let x = ", "(", "n", ")", ";"),
        ("let x = ", "!", "n", "", ";"),
        ("let x = ", "&", "n", "", ";"),
        ("let x = ", "", "n", " + n", ";"),
        ("let x = ", "", "n", ".min(n)", ";"),
        ("let x = ", "", "n", " as u32", ";"),
        ("let x = ", "[", "n", "]", ";"),
        ("", "return ", "", "", ";"),
        ("", "n = ", "n", "", ";"),
        ("let x: ", "A<u8, ", "u8", ">", ";"),
        ("let x: ", "&", "u8", "", ";"),
        ("let x: ", "fn() -> ", "u8", "", ";"),
        ("let ", "&", "x", "", " = n;"),
        ("let ", "(", "x", ",)", " = n;"),
        ("", "if n == 1 { a.wait(0).pop(); } else ", "{}", "", ""),
        ("", "for _ in 0..n { let w = a.wait(0); w.pop(); ", "", "}", ""),
        ("", "for _ in 0..4 { ", "a.wait(0).pop();", "}", ""),
        ("", "loop { if n > 1 { break; } ", "", "}", ""),
        ("", "match n { 0 => {} 1 => {} 2 => {} 3 => {} _ => ", "{}", "}", ""),
        ("", "assert!({ ", "", "; true })", ""),
    ];
    for (before, open, core, close, after) in shapes {
        let nested =
            |depth| verdict(kernel(&format!("{before}{}{core}{}{after}", open.repeat(depth), close.repeat(depth))));
        assert!(nested(3).is_some(), "{open}{close} is refused when shallow");
        for depth in [30, 90, 150, 380, 760] {
            nested(depth);
        }
        assert!(nested(5000).is_none(), "{open}{close} is accepted however deep");
    }
}

#[test]
fn long_kernels_and_endless_definitions_end() {
    let long = "if n > 1 { a.reserve(1).push(); a.wait(1).pop(); }\n".repeat(400);
    assert_eq!(verdict(kernel(&long)), Some(Vec::new()));
    assert_eq!(verdict(kernel("const A: u32 = B + B; const B: u32 = A + A; a.wait(A).pop();")), Some(Vec::new()));
    assert_eq!(verdict(kernel("let mut t = a.wait(0); loop { t = (t,); }")), Some(vec![Code::LeftOpen]));
    assert_eq!(verdict(kernel("loop {}")), Some(Vec::new()));
}
