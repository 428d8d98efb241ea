//! Random programs that only wait, pop, reserve and push, which hold the proof to the engine.
//!
//! Each side of a buffer draws its own way to count, and the depths and the order are drawn too. So the generator does not
//! know which programs are right. One that is proved must pass with any arguments, and one that is refused must fail with
//! its witness.

use std::sync::Arc;

use fastrand::Rng;
use tt_kernel::__private::{Placer, layout};
use tt_kernel::Coverage;
use tt_kernel_ir::program::Program;
use tt_kernel_parse::{Compiled, Witness, compile};
use tt_runtime::{Board, Code, Cores, Device, Verdict};

use crate::{Outcome, is_about_buffers};

const ROLES: [&str; 3] = ["reader", "compute", "writer"];
const NAMES: [&str; 4] = ["n", "m", "b", "flag"];
/// A witness with a greater product of its numbers is not launched.
const LARGEST_LAUNCH: u64 = 200_000;

/// Each line has ways to write one number. The last is nearly that number.
const TOTALS: [&[&str]; 10] = [
    &["n", "n / b * b + n % b", "n.min(m) + n.saturating_sub(m)", "n.min(1000)"],
    &["n", "n + u32::from(n == 777)"],
    &["n * m", "m * n", "n * m.min(300)"],
    &["n * b", "b * n", "n * b + n / 5000"],
    &["n.div_ceil(b)", "(n + b - 1) / b", "n / b + u32::from(n % b > 0)", "n / b"],
    &["n + m", "n.max(m) + n.min(m)", "n.max(1) + m"],
    &["n % b", "n - n / b * b", "n % 64 % b"],
    &["u32::from(flag) * n", "if flag { n } else { 0 }", "if flag || m > 90 { n } else { 0 }"],
    &["b", "b.min(70)"],
    &["2", "3"],
];
/// Ways to repeat a phase, in the same form.
const REPEATS: [&[&str]; 5] = [
    &["", ""],
    &["for _ in 0..m", "for _ in 1..=m", "for _ in (0..2 * m).step_by(2)", "for _ in (0..m).rev()", "for _ in 1..m"],
    &["if flag", "for _ in 0..u32::from(flag)", "if flag && n > 0"],
    &["for r in 0..m { if r % 3 == 0", "for _ in 0..m.div_ceil(3) {", "for _ in 0..m / 3 {"],
    &[
        "for r in 0..m { if r == 0 { continue; }",
        "for _ in 1..m {",
        "for r in 0..m { if r == 0 || r == 400 { continue; }",
    ],
];
const DEPTHS: [&str; 10] = ["b", "2 * b", "2 * b", "3 * b", "4", "12", "2 * b", "b + 1", "n.max(1) * b", "1"];
const REQUIREMENTS: [&str; 6] = ["n % b == 0", "12 % b == 0", "n > 0 && m > 0", "b <= 4", "n == m * b", "n <= 12"];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// One of the right ways, and now and then the wrong one.
fn one_way<'a>(random: &mut Rng, ways: &[&'a str]) -> &'a str {
    let (wrong, right) = ways.split_last().unwrap();
    if random.u8(..16) == 0 { wrong } else { pick(random, right) }
}

/// Moves `k` pages of a buffer, with `OPEN` and `CLOSE` for its methods.
fn window(random: &mut Rng, buffer: &str) -> String {
    let code = match random.u8(..12) {
        0 => "let mut w = X.OPEN(0); for i in 0..k { w.grow_to(i + 1); } w.CLOSE();",
        1 => "let mut w = X.OPEN(k); for _ in 0..k { w.CLOSE_first(1); } w.CLOSE();",
        2 => "for _ in 0..k { X.OPEN(1).CLOSE(); }",
        3 => "let mut w = X.OPEN(k); w.truncate(k / 2); w.CLOSE(); X.OPEN(k - k / 2).CLOSE();",
        _ => "X.OPEN(k).CLOSE();",
    };
    format!("{{ {} }}", code.replace('X', buffer))
}

/// Runs `body` with blocks `k` that add up to `t`.
fn blocks(random: &mut Rng, body: &str) -> String {
    let step = pick(random, &["b", "b", "b", "2", "4"]);
    let code = match random.u8(..14) {
        0 => "for done in (0..t).step_by(S as usize) { let k = (t - done).min(S); BODY }",
        1 => "let mut done = 0; while done < t { let k = S.min(t - done); BODY done += k; }",
        2 => "let mut left = t; while left > 0 { let k = left.min(S); BODY left -= k; }",
        3 => "for i in 0..t.div_ceil(S) { let k = t.min(i * S + S) - i * S; BODY }",
        4 => "for _ in 0..t / S { let k = S; BODY } let k = t % S; BODY",
        5 => "let k = 1; let mut i = 0; loop { if i == t { break; } BODY i += 1; }",
        6 => "let k = 1; let mut i = 0; if t > 0 { loop { BODY i += 1; if i >= t { break; } } }",
        7 => "let k = 1; for i in 0..t + 5 { if i >= t { break; } BODY }",
        8 if random.bool() => "let k = t; BODY",
        _ => "let k = 1; for _ in 0..t { BODY }",
    };
    code.replace('S', &format!("({step} as u32)")).replace("BODY", body)
}

fn generate(random: &mut Rng) -> String {
    let mut buffers = Vec::new();
    let mut params = [const { String::new() }; 3];
    let mut phases = [const { Vec::new() }; 3];
    for _ in 0..random.usize(1..=3) {
        let producer = random.usize(..3);
        let consumer = (producer + if random.u8(..8) == 0 { 0 } else { random.usize(1..3) }) % 3;
        let first = buffers.len();
        let names: Vec<_> = (first..first + 1 + usize::from(random.u8(..3) == 0)).map(|at| format!("c{at}")).collect();
        let totals = TOTALS[random.usize(..TOTALS.len()).saturating_sub(random.usize(..3))];
        let repeats = REPEATS[random.usize(..2 * REPEATS.len()).saturating_sub(REPEATS.len())];
        for name in &names {
            buffers.push(format!("{name} = {}", pick(random, &DEPTHS)));
            if producer == consumer {
                params[producer] += &format!(", mut {name}: Local<Bf16>");
            } else {
                params[producer] += &format!(", mut {name}: Producer<Bf16>");
                params[consumer] += &format!(", mut {name}: Consumer<Bf16>");
            }
        }
        let mut body = |open, close| {
            let windows: String = names.iter().map(|name| window(random, name)).collect();
            windows.replace("OPEN", open).replace("CLOSE", close)
        };
        let (fill, drain) = (body("reserve", "push"), body("wait", "pop"));
        let sides = if producer == consumer {
            vec![(producer, fill + &drain)]
        } else {
            vec![(producer, fill), (consumer, drain)]
        };
        for (kernel, body) in sides {
            let repeat = one_way(random, repeats);
            let end = if repeat.contains('{') { "}" } else { "" };
            let phase =
                format!("{repeat} {{ let t: u32 = {}; {} }} {end}\n", one_way(random, totals), blocks(random, &body));
            // Kernels that take their phases in different orders can deadlock.
            let at = if random.u8(..8) == 0 { 0 } else { phases[kernel].len() };
            phases[kernel].insert(at, phase);
        }
    }
    let kernel = |at: usize| {
        let (role, params, phases) = (ROLES[at], &params[at], phases[at].concat());
        format!("#[{role}]\nfn {role}_kernel(n: u32, m: u32, b: u32, flag: bool{params}) {{\n{phases}}}\n")
    };
    let requires: String = REQUIREMENTS.iter().filter(|_| random.u8(..6) == 0).map(|it| format!(", {it}")).collect();
    format!(
        "#[tt_kernel::program(buffers({}))]\n#[requires(b > 0{requires})]\nmod generated {{\nuse tt_kernel::prelude::*;\n{}}}",
        buffers.join(", "),
        (0..3).map(kernel).collect::<String>()
    )
}

fn verify(device: &Device, program: &Arc<Program>, [n, m, b, flag]: [u32; 4]) -> Verdict {
    let placer = Placer::lowered(Arc::clone(program), Cores::grid(1, 1).into());
    let placer = placer.uniform("n", &layout(), &n).uniform("m", &layout(), &m).uniform("b", &layout(), &b);
    device.verify(placer.uniform("flag", &layout(), &(flag == 1)).finish().threads(1))
}

/// Small arguments, which may be 0, and then a large `n` and a large `m`.
fn arguments(random: &mut Rng, nth: u32) -> [u32; 4] {
    let b = if random.u8(..8) == 0 { random.u32(5..80) } else { random.u32(1..=4) };
    let (n, m) = match nth {
        0 => ([777, 1001, 5003][random.usize(..3)] / b.min(1 + b / 5), random.u32(1..3)),
        1 => (random.u32(1..3), random.u32(401..500) / b.min(1 + b / 5)),
        _ => (random.u32(0..14), random.u32(0..5)),
    };
    let n = [n, n, n / b * b, m * b][random.usize(..4)];
    if n * m * b > 30_000 { [n, 1, b.min(4), 1] } else { [n, m, b, random.u32(..2)] }
}

fn arguments_of(witness: &Witness) -> [u32; 4] {
    NAMES.map(|name| witness.values.iter().find(|(known, _)| known == name).map_or(1, |(_, words)| words[0] as u32))
}

pub fn judge(seed: u64, device: &Device) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let text = generate(&mut random);
    let fail = |problem: String| Err(format!("TT_SEED={seed}: {problem}\nin:\n{text}"));
    let Compiled { program, errors, checked, .. } = compile("generated.rs", &text).unwrap();
    let program = Arc::new(program.unwrap());
    if let Some(error) = errors.first() {
        let arguments = error.witness.as_ref().map_or([12, 4, 3, 1], arguments_of);
        if arguments.iter().map(|number| u64::from(*number.max(&1))).product::<u64>() > LARGEST_LAUNCH {
            return Ok(vec!["refused: with a witness too large to launch".into()]);
        }
        let size = if arguments.iter().any(|number| *number > 60) { "large" } else { "small" };
        // A program that names no board is for all of them, and a witness may need the larger L1 of Blackhole.
        let verdict = match verify(device, &program, arguments) {
            Verdict::Faulty(failure) if failure.code() == Code::L1Budget => {
                verify(&Device::open(Board::P150).unwrap(), &program, arguments)
            }
            verdict => verdict,
        };
        return match verdict {
            Verdict::Faulty(failure) if is_about_buffers(&failure) => {
                Ok(vec![format!("refused: with a {size} witness")])
            }
            // Level 2 has no witness, and these arguments need not reach its line.
            _ if error.witness.is_none() => Ok(vec!["refused: at level 2".into()]),
            verdict => fail(format!("{}\nbut with {arguments:?} the launch says: {verdict}", error.text())),
        };
    }
    let is_proved = matches!(checked.unwrap().buffers, Coverage::Proved | Coverage::NothingToCheck);
    let mut outcomes = vec![if is_proved { "proved" } else { "sampled" }.to_owned()];
    for nth in 0..10 {
        let arguments = arguments(&mut random, nth);
        match verify(device, &program, arguments) {
            Verdict::Safe(_) if is_proved && nth < 2 => {
                outcomes.push("proved, and launched with large arguments".into())
            }
            Verdict::Safe(_) => {}
            Verdict::Faulty(failure) if matches!(failure.code(), Code::Requirement | Code::L1Budget) => {}
            verdict if is_proved => {
                return fail(format!("it is proved, but with {arguments:?} the launch says: {verdict}"));
            }
            _ => return Ok(vec!["sampled, and failed at a launch".into()]),
        }
    }
    Ok(outcomes)
}

#[test]
fn a_witness_may_fit_only_the_larger_chip() {
    let device = Device::open(Board::N150).unwrap();
    assert_eq!(judge(25_431, &device), Ok(vec!["refused: with a large witness".into()]));
}

#[test]
fn generated_protocols_are_rust() {
    let module = |seed| {
        let text = generate(&mut Rng::with_seed(seed));
        let is_accepted = compile("generated.rs", &text).unwrap().errors.is_empty();
        is_accepted.then(|| format!("mod seed_{seed} {{ {text} }}"))
    };
    assert_eq!(crate::rustc::errors(&(0..40).filter_map(module).take(6).collect::<String>()), [""; 0]);
}
