//! The programs that hold the exporter and the model to TT-Metalium. `cargo xtask ttsim` runs them.
//!
//! The written programs cover data movement and control flow. Each seed adds a generated program of tile math, and
//! every tenth also one of scalar arithmetic. The racing programs set compute's threads against the data movers.

mod generated;
#[cfg(test)]
mod snapshots;
mod written;

use std::fs;
use std::path::Path;

use tt_examples::Result;
use tt_runtime::{Board, Device};

use self::generated::Generated;
use crate::examples::Wanted;

const SEEDS_PER_SCALAR_PROGRAM: u64 = 10;
/// Always exported. In its program, a DST slot becomes a constant only late in the compiler's optimisation.
const REGRESSION_SEED: u64 = 1036;

pub fn export_written(folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    export_listed(&[written::PROGRAMS, written::short_tiles::PROGRAMS].concat(), folder, board, wanted)
}

pub fn export_listed(programs: &[(&str, written::Program)], folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    let device = Device::open(board)?;
    for (name, program) in programs.iter().filter(|(name, _)| wanted(name)) {
        let export = program(&device).map_err(|error| format!("{name}: {error}"))?;
        export.write(folder.join(name))?;
    }
    Ok(())
}

pub fn export_generated(folder: &Path, board: Board, first_seed: u64, seeds: u64, wanted: Wanted<'_>) -> Result {
    let device = Device::open(board)?;
    let export_one = |kind: &str, seed: u64, generate: fn(&Device, u64) -> Generated| -> Result {
        let name = format!("{kind}-{seed:04}");
        if wanted(&name) {
            let (text, export) = generate(&device, seed).map_err(|error| format!("{name}: {error}"))?;
            export.write(folder.join(&name))?;
            fs::write(folder.join(&name).join(generated::FILE), text)?;
        }
        Ok(())
    };
    for seed in (first_seed..first_seed.saturating_add(seeds)).chain([REGRESSION_SEED]) {
        export_one("tiles", seed, generated::tiles)?;
        if seed.is_multiple_of(SEEDS_PER_SCALAR_PROGRAM) {
            export_one("scalars", seed, generated::scalars)?;
        }
    }
    Ok(())
}

/// Exports at least so many seeded vector functions, and the library.
pub fn export_vectors(folder: &Path, board: Board, first_seed: u64, functions: u64, wanted: Wanted<'_>) -> Result {
    let device = Device::open(board)?;
    let export_one = |name: String, generate: Box<dyn FnOnce() -> Generated + '_>| -> Result {
        if wanted(&name) {
            let (_, export) = generate().map_err(|error| format!("{name}: {error}"))?;
            export.write(folder.join(name))?;
        }
        Ok(())
    };
    let device = &device;
    for seed in first_seed..first_seed.saturating_add(functions.div_ceil(generated::FUNCTIONS_PER_PROGRAM)) {
        export_one(format!("seeded-{seed:04}"), Box::new(move || generated::vectors(device, seed)))?;
    }
    generated::library_programs(device).try_for_each(|(name, generate)| export_one(name, Box::new(generate)))
}

/// Finds the first `count` programs that are safe, and prints what became of all that were tried.
pub fn export_races(folder: &Path, board: Board, first_seed: u64, count: u64, wanted: Wanted<'_>) -> Result {
    let device = Device::open(board)?;
    let mut seeds = first_seed..u64::MAX;
    let mut tally = generated::Tally::default();
    for _ in 0..count {
        let (seed, race) = tally.next_safe(&device, &mut seeds)?;
        let name = format!("race-{seed:04}");
        if wanted(&name) {
            let export = race.export(&device).map_err(|error| format!("{name}: {error}\n{}", race.text))?;
            export.write(folder.join(&name))?;
            fs::write(folder.join(&name).join(generated::FILE), race.text)?;
        }
    }
    print!("{tally}");
    Ok(())
}
