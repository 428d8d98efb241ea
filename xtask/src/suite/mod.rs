//! Exports the programs that hold the exporter and the model to TT-Metalium. `tools/metalium/compare` runs them.
//!
//! The written programs cover data movement and control flow. Each seed adds a generated program of tile math, and
//! every tenth also one of scalar arithmetic. `--races` adds programs that race compute's threads against the data movers.

mod generated;
#[cfg(test)]
mod snapshots;
mod written;

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::Parser;
use tt_runtime::{Board, Device};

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

/// Exports the first `count` programs that are safe, and prints what became of all that were tried.
fn export_races(folder: &Path, board: Board, first_seed: u64, count: u64) -> Result<(), Box<dyn Error>> {
    let device = Device::open(board)?;
    let mut seeds = first_seed..u64::MAX;
    let mut tally = generated::Tally::default();
    for _ in 0..count {
        let (seed, race) = tally.next_safe(&device, &mut seeds)?;
        let folder = folder.join(format!("race-{seed:04}"));
        race.export(&device).map_err(|error| format!("race-{seed}: {error}\n{}", race.text))?.write(&folder)?;
        std::fs::write(folder.join(generated::FILE), race.text)?;
    }
    print!("{tally}");
    Ok(())
}

/// Exports the programs that `tools/metalium/compare` runs
#[derive(Parser)]
pub struct Cli {
    /// Each program gets a folder of its own in this one
    folder: PathBuf,
    /// The card to export for
    board: Board,
    /// The seed of the first generated program
    first_seed: u64,
    /// How many seeds to use
    seeds: u64,
    /// How many safe programs to add that race compute's threads against the data movers
    #[arg(long, default_value_t = 0)]
    races: u64,
}

pub fn run(Cli { folder, board, first_seed, seeds, races }: Cli) -> Result<(), Box<dyn Error>> {
    export_all(&folder, board, first_seed..first_seed.saturating_add(seeds))?;
    export_races(&folder, board, first_seed, races)
}
