//! Generates programs, correct and mutated, and holds the levels of checking to each other.
//!
//! `TT_PROGRAMS` says how many, and `TT_SEED` which is the first. A program depends on nothing but its seed.

mod bench;
mod generate;
mod handshakes;
mod protocols;
#[path = "../support/rustc.rs"]
mod rustc;
mod template;
mod tensors;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{env, thread};

use fastrand::Rng;
use tt_kernel_ir::program::Program;
use tt_kernel_parse::{Compiled, Coverage, compile};
use tt_runtime::{Board, Code, Device, Error, Verdict};

use self::bench::{Arguments, Bench};
use self::generate::{Meaning, generate};
use self::template::MUTATIONS;

const DEFAULT_PROGRAMS: u64 = 240;
const SHUFFLES: usize = 3;
/// The parser's record of source positions grows for as long as its thread lives.
const PROGRAMS_PER_THREAD: usize = 1000;

/// What the program showed, or how the levels disagree.
type Outcome = Result<Vec<String>, String>;

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

fn is_race(error: &Error) -> bool {
    matches!(error.code(), Code::DataRace | Code::SemaphoreRace)
}

fn is_about_buffers(error: &Error) -> bool {
    use Code::*;
    matches!(error.code(), WindowTooLarge | Starved | NeverFreed | WaitCycle | Unconsumed | CrossesEnd)
}

/// The program, what `cargo check` refuses it for, and whether its buffers are proved.
fn checked(text: &str) -> (Arc<Program>, Vec<tt_kernel_parse::Error>, bool) {
    let Compiled { program, errors, checked, .. } = compile("generated.rs", text).unwrap();
    (Arc::new(program.unwrap()), errors, checked.is_some_and(|checked| checked.buffers == Coverage::Proved))
}

fn compiled(text: &str) -> (Arc<Program>, Vec<tt_kernel_parse::Error>) {
    let (program, errors, _) = checked(text);
    (program, errors)
}

struct Case<'b> {
    bench: &'b Bench,
    random: Rng,
    meaning: Meaning,
    arguments: Arguments,
}

impl Case<'_> {
    /// Levels 4 and 5 agree with each other under every schedule. Returns the verdict and what a run gives.
    fn launch(&mut self, program: &Arc<Program>) -> Result<(Verdict, Result<Vec<u8>, Error>), String> {
        let (verdict, timed) =
            (self.bench.verify(program, self.arguments), self.bench.run(program, self.arguments, None));
        match (&verdict, &timed) {
            (Verdict::Safe(_), Err(error)) => return Err(format!("level 4 calls it safe, but a run fails:\n{error}")),
            (Verdict::Faulty(error), Ok(_)) => return Err(format!("it runs, but level 4 refuses it:\n{error}")),
            _ => {}
        }
        for _ in 0..SHUFFLES {
            let seed = self.random.u64(..);
            match (&timed, self.bench.run(program, self.arguments, Some(seed))) {
                (Ok(bytes), Ok(shuffled)) => ensure!(*bytes == shuffled, "shuffle({seed}) gives other bytes"),
                (Err(error), Err(shuffled)) => {
                    ensure!(
                        is_race(error) == is_race(&shuffled),
                        "a race depends on the schedule:\n{error}\n\n{shuffled}"
                    )
                }
                (Ok(_), Err(error)) => return Err(format!("only shuffle({seed}) fails:\n{error}")),
                (Err(error), Ok(_)) => {
                    return Err(format!("shuffle({seed}) passes, but the timed run fails:\n{error}"));
                }
            }
        }
        Ok((verdict, timed))
    }

    fn correct(&mut self, text: &str) -> Outcome {
        let (program, errors, is_proved) = checked(text);
        ensure!(errors.is_empty(), "a correct program is refused:\n{}", errors[0].diagnostic);
        let (verdict, result) = self.launch(&program)?;
        let bytes = result.map_err(|error| format!("a correct program fails:\n{error}"))?;
        ensure!(bytes == self.bench.expected(&self.meaning, self.arguments), "a correct program gives wrong values");
        let is_undecided = matches!(verdict, Verdict::Undecided(_));
        ensure!(is_undecided == self.meaning.inspects_data, "a correct program has the wrong verdict:\n{verdict}");
        let verdict = if is_undecided { "undecided" } else { "safe" };
        Ok(vec![format!("correct: {verdict}"), format!("correct: {}", if is_proved { "proved" } else { "sampled" })])
    }

    fn mutated(&mut self, text: &str, kind: &str) -> Outcome {
        let (program, errors, is_proved) = checked(text);
        let (level, code) = match errors.first() {
            Some(error @ tt_kernel_parse::Error { witness: Some(witness), diagnostic, .. }) => {
                self.arguments = self.arguments.with(witness);
                let Err(failure) = self.launch(&program)?.1 else {
                    return Err(format!("it runs with the witness {witness:?} of:\n{}", error.diagnostic));
                };
                ensure!(failure.code() != Code::Requirement, "the witness breaks a requirement:\n{failure}");
                let is_same = failure.diagnostics().iter().any(|found| found.code == diagnostic.code);
                (if is_same { "level 3, and the same code with its witness" } else { "level 3" }, diagnostic.code)
            }
            Some(error) => {
                // These arguments reach every line.
                let n = if self.meaning.whole_blocks { 12 } else { 7 };
                self.arguments = Arguments { n, block: 3, flag: true, width: 3, cores: None };
                ensure!(self.launch(&program)?.1.is_err(), "it runs, but level 2 refuses it:\n{}", error.diagnostic);
                ("level 2", error.diagnostic.code)
            }
            None => match self.launch(&program)? {
                (_, Ok(_)) => return Ok(vec!["mutated: harmless with these arguments".into()]),
                (_, Err(error)) if is_proved && is_about_buffers(&error) => {
                    return Err(format!("it is proved, but fails on its buffers:\n{error}"));
                }
                (_, Err(error)) if is_race(&error) => ("levels 4 and 5, as a race", error.code()),
                (_, Err(error)) => ("levels 4 and 5", error.code()),
            },
        };
        Ok(vec![format!("mutated: {level}"), format!("code {code}"), format!("mistake {kind}")])
    }
}

fn judge(seed: u64, benches: &[Bench; 2]) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let (template, meaning) = generate(&mut random);
    let (bench, arguments) = (&benches[random.usize(..2)], Arguments::random(&mut random, &meaning));
    let mut case = Case { bench, random, meaning, arguments };
    let (outcome, text) = if seed.is_multiple_of(4) {
        let text = template.correct();
        (case.correct(&text), text)
    } else {
        let (text, kind) = template.mutated(&mut case.random);
        (case.mutated(&text, kind), text)
    };
    outcome.map_err(|problem| format!("TT_SEED={seed}: {problem}\nwith {:?} in:\n{text}", case.arguments))
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Judges the seeds that the environment asks for, and returns how many there were and how often each outcome came.
fn tally(default_count: u64, judge: &(dyn Fn(u64) -> Outcome + Sync)) -> (u64, BTreeMap<String, u64>) {
    let first = setting("TT_SEED", 0);
    let count = setting("TT_PROGRAMS", default_count);
    let seeds: Vec<_> = (first..first + count).collect();
    let mut tally = BTreeMap::<String, u64>::new();
    let mut disagreements = 0;
    for seeds in seeds.chunks(PROGRAMS_PER_THREAD) {
        let judge_all = || {
            for outcome in seeds.iter().map(|seed| judge(*seed)) {
                match outcome {
                    Ok(categories) => categories.into_iter().for_each(|name| *tally.entry(name).or_default() += 1),
                    Err(problem) => {
                        eprintln!("{problem}\n");
                        disagreements += 1;
                    }
                }
            }
        };
        thread::scope(|scope| scope.spawn(judge_all).join().unwrap());
        println!("to seed {}: {disagreements} disagreements", seeds[seeds.len() - 1]);
    }
    tally.iter().for_each(|(name, count)| println!("{count:7}  {name}"));
    assert_eq!(disagreements, 0);
    (count, tally)
}

#[test]
fn the_proof_agrees_with_the_engine() {
    let device = Device::open(Board::N150).unwrap();
    let (count, tally) = tally(DEFAULT_PROGRAMS, &|seed| protocols::judge(seed, &device));
    let outcomes = [
        ("proved", 8),
        ("proved, and launched with large arguments", 8),
        ("refused: with a small witness", 8),
        ("refused: with a large witness", 240),
    ];
    for (name, one_in) in outcomes.into_iter().filter(|_| count >= DEFAULT_PROGRAMS) {
        assert!(tally.get(name).is_some_and(|found| *found >= count / one_in), "too few of `{name}`");
    }
}

#[test]
fn the_check_of_tensors_agrees_with_the_engine() {
    const PROGRAMS: u64 = 120;
    let devices = [Board::N150, Board::P150].map(|board| Device::open(board).unwrap());
    let (count, tally) = tally(PROGRAMS, &|seed| tensors::judge(seed, &devices));
    let codes = [Code::PageOutOfRange, Code::OutputUnwritten, Code::Unwritten, Code::PaddingDependence];
    let wanted = codes.map(|code| format!("refused with {code}, as its witness is"));
    for name in wanted.into_iter().chain(["accepted".into()]).filter(|_| count >= PROGRAMS) {
        assert!(tally.get(&name).is_some_and(|found| *found >= count / 60), "too few of `{name}`");
    }
}

#[test]
fn the_levels_agree() {
    let benches = [Board::N150, Board::P150].map(Bench::new);
    let (count, tally) = tally(DEFAULT_PROGRAMS, &|seed| judge(seed, &benches));

    // Agreement means little unless programs end in every way.
    let outcomes = [
        "correct: safe",
        "correct: proved",
        "correct: undecided",
        "mutated: harmless with these arguments",
        "mutated: level 2",
        "mutated: level 3, and the same code with its witness",
        "mutated: levels 4 and 5",
        "mutated: levels 4 and 5, as a race",
    ];
    let codes = [Code::Starved, Code::CrossesEnd, Code::SemaphoreDeadlock, Code::DataRace, Code::SemaphoreRace];
    let wanted = outcomes.map(String::from).into_iter().chain(codes.map(|code| format!("code {code}")));
    for name in wanted.chain(MUTATIONS.map(|kind| format!("mistake {kind}"))).filter(|_| count >= DEFAULT_PROGRAMS) {
        assert!(tally.get(&name).is_some_and(|found| *found >= count / DEFAULT_PROGRAMS), "too few of `{name}`");
    }
}

/// A wait that had missed its value went unreported behind the read of unwritten memory that it led to.
#[test]
fn a_lost_race_is_reported_before_its_consequences() {
    let benches = [Board::N150, Board::P150].map(Bench::new);
    for seed in [413, 738] {
        judge(seed, &benches).unwrap_or_else(|problem| panic!("{problem}"));
    }
}

/// A sender stopped at its own overlapping multicasts, before or after the race that they had with a receiver.
#[test]
fn overlapping_writes_of_one_kernel_are_a_race_under_every_schedule() {
    let benches = [Board::N150, Board::P150].map(Bench::new);
    for seed in [9945, 12_907] {
        judge(seed, &benches).unwrap_or_else(|problem| panic!("{problem}"));
    }
}

/// The other tests never ask rustc, so the generator could drift into something that is not Rust.
#[test]
fn generated_programs_are_rust() {
    let module = |seed| format!("mod seed_{seed} {{ {} }}", generate(&mut Rng::with_seed(seed)).0.correct());
    assert_eq!(rustc::errors(&(0..12).map(module).collect::<String>()), [""; 0]);
}
