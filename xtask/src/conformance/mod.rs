//! Runs recorded cases of tile arithmetic as kernels, and compares the bytes. `xtask/vectors/README.md` describes the cases.

mod case;
mod dispatch;
#[cfg(test)]
mod every_path;
mod judge;
mod kernels;
mod listing;
mod step;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use tt_examples::{Options, Result};
use tt_runtime::{Board, Device};

/// The cases that come with the repository.
const VECTORS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/vectors");

/// Runs tile operations on both chips, and compares them with what TT-Metalium computed
///
/// The last line is `N of M cases match`.
#[derive(clap::Parser)]
pub struct Cli {
    /// Holds wormhole.jsonl, blackhole.jsonl, inputs/ and the outputs as CHIP/NAME.bin [default: the repository's cases]
    folder: Option<PathBuf>,
    /// Only the cases whose names contain this text. The common options show the first on --board's chip
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(Cli { folder, only, options }: Cli) -> Result {
    let folder = folder.unwrap_or_else(|| VECTORS.into());
    let mut matching = 0;
    let mut total = 0;
    for board in [Board::N150, Board::P150] {
        let device = Device::open(board)?;
        let is_chosen = options.target.board.unwrap_or(Board::N150).arch() == board.arch();
        let mut shown = Some(&options).filter(|_| options.shows_launch() && is_chosen);
        for case in listing::read(&folder, board.arch())?.into_iter().filter(|case| case.name.contains(&only)) {
            let output =
                kernels::run(&device, &case, shown.take()).map_err(|error| format!("it does not run:\n{error}"));
            match output.and_then(|output| judge::compare(&case, &output)) {
                Ok(()) => matching += 1,
                Err(difference) => println!("{}: `{}` differs: {difference}", case.origin, case.name),
            }
            total += 1;
        }
    }
    if total == 0 {
        return Err(format!("no case has `{only}` in its name").into());
    }
    println!("{matching} of {total} cases match");
    if matching == total { Ok(()) } else { Err(tt_examples::Reported.into()) }
}
