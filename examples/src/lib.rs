//! What the examples share: their common options, their data, and the check of their results.

mod check;
mod matrix;
mod options;
mod outputs;
mod target;

use std::error::Error;
use std::fmt;
use std::process::ExitCode;

use clap::Parser;
use tt_runtime::Board;

pub use check::{BF16_ROUNDING, Expected, OPERAND_STEP, check, expect_mistake};
pub use matrix::{Dot, Matrix};
pub use options::{Options, size};
pub use outputs::Outputs;
pub use target::{Backend, Target};

/// The result of an example, or of one of its steps.
pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The error of an example that has already printed why it fails.
#[derive(Debug)]
pub struct Reported;

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it failed, as its output says")
    }
}

impl Error for Reported {}

/// Runs an example on the command line's arguments, and prints its error if it has one.
pub fn main<Cli: Parser>(run: fn(Cli) -> Result) -> ExitCode {
    // `--ir | head` should end quietly.
    sigpipe::reset();
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    if error.is::<tt_runtime::Error>() {
        eprintln!("{error}");
    } else if !error.is::<Reported>() {
        eprintln!("error: {error}");
    }
    ExitCode::FAILURE
}

/// Runs an example as if `arguments` had been typed.
pub fn run_with<Cli: Parser>(run: fn(Cli) -> Result, arguments: &str) -> Result {
    run(Cli::try_parse_from(["example"].into_iter().chain(arguments.split_whitespace()))?)
}

/// Runs an example with each line of arguments on a Wormhole and on a Blackhole, with poison in the padding.
///
/// # Panics
///
/// If a run fails.
pub fn test_on_both_chips<Cli: Parser>(run: fn(Cli) -> Result, lines: &[&str]) {
    for board in [Board::N150, Board::P100A] {
        for line in lines {
            let arguments = format!("{line} --board {board} --poison");
            run_with(run, &arguments).unwrap_or_else(|error| panic!("with `{arguments}`:\n{error}"));
        }
    }
}
