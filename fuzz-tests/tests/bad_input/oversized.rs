//! Input that is dangerous by its size: deep, long, or doubling at each step.

use crate::front_end::expand;
use crate::harness::fuzz;
use crate::launches;

/// `‹..›` is repeated, with `#` for the number of the repetition and `§` for the next. `¶` is their count.
/// What follows `¦` goes into the module.
const SHAPES: &[&str] = &[
    // Nesting and chains.
    "let x = ‹(›n‹)›;",
    "let x = ‹!›n;",
    "let x = ‹&›n;",
    "let x = n‹ + n›;",
    "let x = n‹.min(n)›;",
    "let x = n‹.clamp(1, n)›;",
    "let x = n‹.abs_diff(1).next_multiple_of(2)›;",
    "let x = n‹ as u32›;",
    "let x = ‹[›n‹]›;",
    "let x = ‹[›n‹; 2]›;",
    "let x = ‹[›n‹; 1]›;",
    "let x = ‹|a, b| ›n;",
    "let x = ‹break 'a |a, b| ›n;",
    "let x = ‹unseen(›n‹)›;",
    "‹f::<u8, u8> = ›n;",
    "assert!(n as ‹A<fn() -> u8, ›u8);",
    "assert!(n as ‹A<&u8, ›u8);",
    "assert!(‹<›u8);",
    "let x = ‹#[a] !›n;",
    "let x = {n}‹ + {n}›;",
    "let x = ‹if on {1} else {2} + ›n;",
    "let x = ‹match ›n‹ { _ => 1 }›;",
    "let x = ‹if ›on‹ { true } else { false }›;",
    "‹for _ in ›0..n‹ {}›",
    "‹for S {} in ›0..n‹ {}›",
    "‹return ›;",
    "‹n = ›n;",
    "let x: ‹A<u8, ›u8‹>›;",
    "let x: ‹A<fn() -> u8, ›u8‹>›;",
    "let x: ‹A<'a, ›u8‹>›;",
    "let x: ‹A<{1}, ›u8‹>›;",
    "let x: ‹A<&u8, ›u8‹>›;",
    "let x: ‹<›u8‹ as A>::B›;",
    "let x: ‹&›u8;",
    "let x: ‹fn() -> ›u8;",
    "let ‹&›x = n;",
    "let ‹(›x‹,)› = n;",
    "let ‹x @ ›_ = n;",
    "use ‹a::›b;",
    "‹if n == 1 { a.wait(0).pop(); } else ›{}",
    "‹if #[a] on {} else ›{}",
    "‹for _ in 0..n { let w = a.wait(0); w.pop(); ›‹}›",
    "‹for _ in 0..4 { ›a.wait(0).pop();‹}›",
    "‹for _ in 0..n { let dst = regs.acquire(); dst[0].fill(1.0); dst[0].exp(); dst.commit().release(); ›‹}›",
    "‹'b: { if n == # { break 'b; } for _ in 0..n { if on { continue; } ›a.wait(0).pop();‹} }›",
    "‹loop { if n > 1 { break; } ›‹}›",
    "‹match n { 0 => {} 1 => {} 2 => {} 3 => {} _ => ›{}‹}›",
    "‹match n { ALL_ARMS _ => ›{}‹}›",
    "‹assert!({ ›‹; true })›",
    "‹dprint!(\"{0} {0}\", { ›‹; 1 })›",
    "for _ in ‹(›0..n‹).rev()› {}",
    "for _ in ‹(›0..n‹).step_by(2).rev()› {}",
    "for _ in [n]‹.iter().enumerate()› {}",
    // Width.
    "match n { ‹# => {} › _ => {} }",
    "match n { 0‹ | §› => {} _ => {} }",
    "match [n; ¶] { [‹#, ›] => {} _ => {} }",
    "let t = (‹n, ›); if t == t || t < t { a.wait(0).pop(); }",
    "let x = [‹#, ›]; a.wait(x[n as usize]).pop();",
    "‹if n > 1 { a.reserve(1).push(); a.wait(1).pop(); }›",
    "‹if n > # { return; }›",
    "let x = ‹9›; let y = 0.‹9›e‹9›;",
    "dprint!(\"‹{n}›{:.‹9›}\", 1.0);",
    "let (mut x, mut y) = (n, n); *'b: { ‹if n == # { break 'b &mut x; }› &mut y } = 1;",
    "‹const C#: u32 = 1; let x = C#;›",
    "¦ #[reader] fn read(‹p#: u32, ›) { ‹if p# > 1 { return; }› }",
    "¦ ‹#[reader(when = core.x == #)] fn read#() {}›",
    "¦ ‹#[requires(n != §)]› #[reader] fn read(n: u32) {}",
    // Growth from one statement to the next.
    "let t = n; ‹let t = (t, t);›",
    "let t = n; ‹let t = (t,);›",
    "let t = n; ‹let t = [t];›",
    "let t = n; ‹let t = [t, t];›",
    "let t = n; ‹let t = &t;›",
    "let t = n; ‹let t = (&t, &t);›",
    "let t = (); ‹let t = (t, t);›",
    "let t = [n; 0]; ‹let t = [t; 2];›",
    "let t = 0..n; ‹let t = t.rev();› for _ in t {}",
    "let t = 0..n; ‹let t = t.step_by(2).rev();› for _ in t {}",
    "let t = n; ‹let t = t * t;› a.wait(t).pop();",
    "let t = &n; ‹let t = if on { t } else { t };› a.wait(*t).pop();",
    "let mut x = n; let t = &mut x; ‹let t = if on { &mut *t } else { &mut *t };› *t = 1;",
    "let mut x = n; let t = &mut x; ‹let t = if on { t } else { &mut x };› *t = 1;",
    "let t = a.wait(1); ‹let t = &t[1..];›",
    "let mut t = a.wait(0); loop { t = (‹t, ›); }",
    "let mut t = unseen(); loop { t = match n { ‹# => t.#, › }; }",
    "let mut t = a.wait(0); loop { t = match n { ‹# => (REST t), › }; }",
    // Items that name each other.
    "a.wait(C0).pop(); ¦ ‹const C#: u32 = C§ + C§;› const C¶: u32 = 0;",
    "a.wait(C0).pop(); ¦ ‹const C#: u32 = C§ + C0;› const C¶: u32 = C0;",
    "‹const C#: u32 = C§;› a.wait(C0).pop();",
    "f0(n); ¦ ‹#[device] fn f#(n: u32) -> u32 { f§(n) + f§(n) }›",
    "f0(n); ¦ ‹#[device] fn f#(n: u32) -> u32 { f§(f0(n)) }›",
    "f0(n); ¦ ‹#[device] fn f#<T>(n: T) { f§((n, n, n, n)) }›",
    "f(n); ¦ #[device] fn f(n: u32) -> u32 { ‹if n > 1 { ›f(n)‹ } else { 0 }› }",
    "f(n); ¦ #[device] fn f(n: u32) -> u32 { f(n)‹ + 1› }",
    "f(n); ¦ #[device] fn f(n: u32) -> u32 { match n { ‹# => 1, › _ => f(n) } }",
    "‹f(n);› ¦ #[device] fn f(n: u32) { ‹if n > 1 { dprint!(\"{n}\"); }› }",
    "¦ type A = (‹A, ›); #[reader] fn read(p: A) {}",
    "¦ type A = (‹B, ›); type B = (‹C, ›); type C = (‹u8, ›); #[reader] fn read(p: A) {}",
    "¦ ‹type A# = Shard<A§>;› type A¶ = A0; #[reader] fn read(p: A0) {}",
    // Lengths.
    "let x = [n; ¶000000];",
    "let x = [[[0; 0]; ¶000]; ¶000];",
    "let x = [[[n; ¶000]; ¶000]; 0];",
    "¦ #[reader] fn read(p: [u32; ¶00000], q: [[u8; ¶000]; ¶000]) { if p[0] > q[0][0] { return; } }",
    "¦ #[reader] fn read(p: [[[(); ¶000]; ¶000]; 0], q: [[[u8; 0]; ¶000]; ¶000]) { if p == q { return; } }",
];

/// The first two are tried by default, and the rest as `FUZZ_CASES` grows.
const COUNTS: [usize; 7] = [2, 24, 12, 90, 300, 760, 5000];

fn program(shape: &str, count: usize) -> String {
    let mut pieces = shape.split('‹');
    let mut text = pieces.next().unwrap().to_owned();
    for (repeated, rest) in pieces.map(|piece| piece.split_once('›').unwrap()) {
        let repeated = repeated.replace("#[", "@[");
        text.extend((0..count).map(|at| {
            let numbered = repeated.replace('#', &at.to_string()).replace('§', &(at + 1).to_string());
            numbered.replace("@[", "#[").replace("REST", &"0, ".repeat(at % 12))
        }));
        text += rest;
    }
    let arms: String = (0..90).map(|at| format!("{at} => {{}} ")).collect();
    let text = text.replace('¶', &count.to_string()).replace("ALL_ARMS", &arms);
    let (body, items) = text.split_once('¦').unwrap_or((&text, ""));
    let kernel = format!("#[compute] fn work(mut regs: DstRegs, mut a: Local<Bf16>, n: u32, on: bool) {{ {body} }}");
    format!("#[program(buffers(a = 2))] mod odd {{ {kernel} {items} }}").replace(';', ";\n").replace("#[", "\n#[")
}

#[test]
fn every_size_gets_a_verdict() {
    fuzz("oversized", 2 * SHAPES.len() as u64, |case| {
        let Some(&count) = COUNTS.get(case.seed as usize / SHAPES.len()) else { return true };
        let shape = SHAPES[case.seed as usize % SHAPES.len()];
        case.log(format!("{count} times: {shape}"));
        let text = program(shape, count);
        if expand(&text).expect("it is Rust").is_empty() {
            launches::try_out(case, tt_kernel_parse::compile("fuzz.rs", &text).unwrap().program);
        }
        true
    });
}

/// A shape, a count, and words of its first error. No words means no error.
const VERDICTS: &[(&str, usize, &str)] = &[
    ("let x = ‹(›n‹)›;", 80, ""),
    ("let x = ‹(›n‹)›;", 5000, TOO_DEEP),
    ("let x = n‹ + n›;", 90, ""),
    ("let x = n‹ + n›;", 100, "nested more than 96 deep"),
    ("let x = n‹ + n›;", 5000, TOO_DEEP),
    ("let x = ‹|a, b| ›n;", 760, TOO_DEEP),
    ("let x = ‹#[a] !›n;", 5000, TOO_DEEP),
    ("‹for S {} in ›0..n‹ {}›", 760, TOO_DEEP),
    ("‹f::<u8, u8> = ›n;", 5000, TOO_DEEP),
    ("assert!(n as ‹A<fn() -> u8, ›u8);", 5000, TOO_DEEP),
    ("let x = [‹1 << 2 | n, n <= 1 || on, ›];", 300, ""),
    ("match n { ‹# => n < 2 || on, › _ => on };", 90, ""),
    ("‹#[doc = \"a\"]› let x = n;", 1000, ""),
    ("‹match n { ALL_ARMS _ => ›{}‹}›", 12, "nests more than 200 deep"),
    ("match [n; ¶] { [‹#, ›] => {} _ => {} }", 1000, ""),
    ("let t = (‹n, ›); let x = t == t;", 5000, "at most 256 parts"),
    ("let t = n; ‹let t = (t, t);›", 60, "at most 256 parts"),
    ("let t = n; ‹let t = [t];›", 300, "nested 16 deep"),
    ("let t = [n; 0]; ‹let t = [t; 2];›", 60, "at most 1024 elements"),
    ("let mut x = n; let t = &mut x; ‹let t = if on { &mut *t } else { &mut *t };› *t = 1;", 60, "too many operations"),
    ("let (mut x, mut y) = (n, n); *'b: { ‹if on { break 'b &mut x; }› &mut y } = 1;", 760, "too many operations"),
    ("‹f(n);› ¦ #[device] fn f(n: u32) { ‹_ = n + n;› }", 200, "more than 100000 expressions"),
    ("let mut t = unseen(); loop { t = match n { ‹# => t.#, › }; }", 12, "too many different values"),
    ("‹const C#: u32 = 1;›", 65, "more than 64 `const`"),
    ("‹dprint!(\"{0} {0}\", { ›‹; 1 })›", 24, ""),
    ("¦ #[reader] fn read(‹p#: u32, ›) { ‹if p# > 1 { return; }› }", 300, ""),
    ("‹if n > 1 { a.reserve(1).push(); a.wait(1).pop(); }›", 400, ""),
    ("const A: u32 = B + B; const B: u32 = A + A; a.wait(A).pop();", 0, ""),
    ("let mut t = a.wait(0); loop { t = (t,); }", 0, "TT0201"),
    ("loop {}", 0, ""),
    ("‹;›", 3, ""),
    ("¦ #[reader(when = if r#if { true } else { false })] fn read(r#if: bool) {}", 0, ""),
    ("¦ #[reader] fn read(n: impl Copy + use<>) {}", 0, "`impl Trait`"),
    // An expression that starts with a block is more than that block.
    ("¦ #[reader(when = match n { 1 => 2, _ => 3 } == n)] fn read(n: u32) {}", 0, ""),
    ("const K: u32 = if true { 2 } else { 1 } * 2; a.reserve(K).push();", 0, "reserves 4 pages"),
];

#[test]
fn a_size_that_is_no_u32_is_left_to_rustc() {
    for size in ["-1", "18446744073709551615"] {
        let kernel = "#[reader] fn read(r: Scratch<Row<U32>>) {}";
        let text = format!("#[program(buffers(r(depth = {size}, width = {size})))] mod odd {{ {kernel} }}");
        assert!(expand(&text).unwrap().is_empty(), "{size}");
    }
}

const TOO_DEEP: &str = "too long or too deeply nested";

#[test]
fn each_limit_is_named_and_lets_through_what_is_within_it() {
    fuzz("limits", VERDICTS.len() as u64, |case| {
        let Some(&(shape, count, expected)) = VERDICTS.get(case.seed as usize) else { return true };
        case.log(format!("{count} times: {shape}"));
        let first = expand(&program(shape, count)).expect("it is Rust").first().map(tt_kernel_parse::Error::text);
        assert!(
            first.as_ref().map_or(expected.is_empty(), |text| !expected.is_empty() && text.contains(expected)),
            "{first:?}"
        );
        true
    });
}
