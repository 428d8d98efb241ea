//! The maintainers' tools. `cargo xtask --help` lists them.

mod bench;
mod calibrate;
mod conformance;
mod export_operations;
mod planner;
mod suite;

use std::process::ExitCode;

use tt_examples::Result;

/// Tools for the maintainers of tt-kernel
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Conformance(conformance::Cli),
    Calibrate(calibrate::Cli),
    Bench(bench::Cli),
    Planner(planner::Cli),
    ExportOperations(export_operations::Cli),
    ExportSuite(suite::Cli),
}

fn run(task: Task) -> Result {
    match task {
        Task::Conformance(cli) => conformance::run(cli),
        Task::Calibrate(cli) => calibrate::run(cli),
        Task::Bench(cli) => bench::run(cli),
        Task::Planner(cli) => planner::run(cli),
        Task::ExportOperations(cli) => export_operations::run(cli),
        Task::ExportSuite(cli) => suite::run(cli),
    }
}

fn main() -> ExitCode {
    tt_examples::main(run)
}
