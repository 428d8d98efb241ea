//! The maintainers' tools. `cargo xtask --help` lists them.
//!
//! The alias builds this crate without its feature `all-tasks`, since `bench`, `calibrate` and `conformance` need neither
//! tt-ops nor the parser. Such a build knows the arguments of every task, and hands the other tasks to a full one.

mod bench;
mod calibrate;
mod command;
mod conformance;
#[cfg(feature = "all-tasks")]
mod convolutions;
#[cfg(feature = "all-tasks")]
mod decoders;
mod examples;
#[cfg(feature = "all-tasks")]
mod live;
#[cfg(feature = "all-tasks")]
mod mesh;
#[cfg(feature = "all-tasks")]
mod mutants;
#[cfg(feature = "all-tasks")]
mod operations;
mod packets;
#[cfg(feature = "all-tasks")]
mod planner;
#[cfg(feature = "all-tasks")]
mod suite;
#[cfg(feature = "all-tasks")]
mod sweep;
mod tasks;
#[cfg(feature = "all-tasks")]
mod timed;
#[cfg(feature = "all-tasks")]
mod ttnn;
#[cfg(feature = "all-tasks")]
mod ttsim;

use std::process::{Command, ExitCode};

use tt_examples::Result;

use crate::tasks::Task;

fn run(task: Task) -> Result {
    match task {
        Task::Conformance(cli) => conformance::run(cli),
        Task::Calibrate(cli) => calibrate::run(cli),
        Task::Bench(cli) => bench::run(cli),
        Task::CheckExports => examples::check_exports(),
        Task::ExportExamples { folder, board } => examples::export(&folder, board, &|_| true),
        Task::RecordVectors { arguments } => {
            command::run(Command::new(command::in_repository("xtask/scripts/record_vectors.py")).args(arguments))
        }
        #[cfg(feature = "all-tasks")]
        Task::Mutants(cli) => mutants::run(&cli),
        #[cfg(feature = "all-tasks")]
        Task::Planner { shapes } => planner::run(&shapes),
        #[cfg(feature = "all-tasks")]
        Task::ExportOperations { folder, board } => Ok(operations::export(&folder, board, &|_| true)?),
        #[cfg(feature = "all-tasks")]
        Task::ExportSuite { folder, board, first_seed, seeds, races } => {
            suite::export_written(&folder, board, &|_| true)?;
            suite::export_generated(&folder, board, first_seed, seeds, &|_| true)?;
            suite::export_races(&folder, board, first_seed, races, &|_| true)
        }
        #[cfg(feature = "all-tasks")]
        Task::Ttsim(cli) => ttsim::run(&cli),
        #[cfg(feature = "all-tasks")]
        Task::Ttnn(cli) => ttnn::run(&cli),
        #[cfg(feature = "all-tasks")]
        Task::Convolutions { layers_only } => convolutions::run(layers_only),
        #[cfg(feature = "all-tasks")]
        Task::Decoders => decoders::run(),
        #[cfg(feature = "all-tasks")]
        Task::Sweep(cli) => sweep::run(&cli),
        #[cfg(not(feature = "all-tasks"))]
        Task::Mutants(_)
        | Task::Planner { .. }
        | Task::Convolutions { .. }
        | Task::Decoders
        | Task::ExportOperations { .. }
        | Task::ExportSuite { .. }
        | Task::Sweep(_)
        | Task::Ttnn(_)
        | Task::Ttsim(_) => {
            command::run(command::cargo("run").args(["--package", "xtask", "--"]).args(std::env::args_os().skip(1)))
        }
    }
}

fn main() -> ExitCode {
    tt_examples::main(run)
}
