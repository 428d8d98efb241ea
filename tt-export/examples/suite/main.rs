//! Exports the programs that hold the exporter and the model to TT-Metalium. `tools/metalium/compare` runs them.
//!
//! usage: suite FOLDER BOARD FIRST_SEED SEEDS
//!
//! The written programs cover data movement and control flow. Each seed adds a generated program of tile math, and
//! every tenth also one of scalar arithmetic.

mod generated;
#[cfg(test)]
mod snapshots;
mod written;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use tt_runtime::{Board, Device};

const USAGE: &str = "usage: suite FOLDER BOARD FIRST_SEED SEEDS";
const SEEDS_PER_SCALAR_PROGRAM: u64 = 10;
/// Always exported. In its program, a DST slot becomes a constant only late in the compiler's optimisation.
const ONCE_DISAGREED: u64 = 1036;

fn export_all(folder: &Path, board: Board, seeds: std::ops::Range<u64>) -> Result<(), Box<dyn Error>> {
    let device = Device::open(board)?;
    for (name, program) in written::PROGRAMS {
        program(&device).map_err(|error| format!("{name}: {error}"))?.write(folder.join(name))?;
    }
    for seed in seeds.chain([ONCE_DISAGREED]) {
        let scalars =
            seed.is_multiple_of(SEEDS_PER_SCALAR_PROGRAM).then(|| ("scalars", generated::scalars(&device, seed)));
        for (kind, program) in [("tiles", generated::tiles(&device, seed))].into_iter().chain(scalars) {
            let (text, export) = program.map_err(|error| format!("{kind}-{seed}: {error}"))?;
            let folder = folder.join(format!("{kind}-{seed:04}"));
            export.write(&folder)?;
            std::fs::write(folder.join(generated::FILE), text)?;
        }
    }
    Ok(())
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, board, first, count] = &arguments[..] else { return Err(USAGE.into()) };
    let [first, count] = [first, count].map(|number| number.parse::<u64>().map_err(|_| USAGE));
    export_all(Path::new(folder), board.parse()?, first?..first?.saturating_add(count?))
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
