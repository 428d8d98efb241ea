//! Holds the predicted time against measurements from real cards.
//!
//! Each row of the file names a workload and its parameters. It becomes a program in the DSL, which `verify` times.

mod parameters;
mod rows;
mod score;
#[cfg(test)]
mod tests;
mod workloads;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use parameters::Parameters;
use rows::Row;
use score::Comparison;
use tt_examples::{Outputs, Result};
use workloads::Extras;
use workloads::streaming::Operation;

// The published measurements. `README.md` beside the files says how to read them.
const SILICON: &[u8] = include_bytes!("../../measurements/silicon.csv");
const CONGESTION: &[u8] = include_bytes!("../../measurements/congestion.csv");
const ELEMENTWISE: &[u8] = include_bytes!("../../measurements/elementwise.csv");
const OPERATIONS: &[u8] = include_bytes!("../../measurements/ttnn-ops.csv");

/// All published rows, but of TT-NN's operations only those that stream: the others do not say how they are tiled.
fn published_rows() -> Result<Vec<Row>> {
    let streams =
        |row: &Row| Parameters::parse(&row.arch, &row.parameters).is_ok_and(|row| Operation::of(&row).is_ok());
    let mut rows = Vec::new();
    for file in [SILICON, CONGESTION, ELEMENTWISE] {
        rows.extend(rows::parse(file)?);
    }
    rows.extend(rows::parse(OPERATIONS)?.into_iter().filter(streams));
    Ok(rows)
}

/// Prints the predicted time of each workload in a file beside the time measured on a card
///
/// A `*` marks every fourth row of a file: no constant is fitted to those of the published ones. The last line is `N of M rows modeled, median error X%, 90th percentile Y%`.
#[derive(clap::Parser)]
pub struct Cli {
    /// A CSV file with the columns arch, workload, parameters, metric, value and unit, or with those of ttnn-ops.csv [default: the published measurements]
    file: Option<PathBuf>,
    /// Only the rows whose arch, workload or parameters contain this text; --export, --trace and --report show the first
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Also print the report of each row's launch
    #[arg(long)]
    explain: bool,
    /// Write a row's program for TT-Metalium, to time it on a card. It has no data, and so no `run.py`
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

/// Compares the rows on all of the host's threads.
fn compare_all(rows: &[Row]) -> Vec<std::result::Result<Comparison, String>> {
    let next = AtomicUsize::new(0);
    let outcomes: Vec<_> = rows.iter().map(|_| OnceLock::new()).collect();
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(row) = rows.get(index) else { return };
            outcomes[index].get_or_init(|| Comparison::of(row, Extras::default()).map_err(|error| error.to_string()));
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    outcomes.into_iter().map(|outcome| outcome.into_inner().expect("a thread took each row")).collect()
}

pub fn run(Cli { file, only, explain, export, outputs }: Cli) -> Result {
    let mut rows = match &file {
        Some(path) => {
            let rows = fs::read(path).map_err(Into::into).and_then(|bytes| rows::parse(&bytes));
            rows.map_err(|error| format!("{}: {error}", path.display()))?
        }
        None => published_rows()?,
    };
    if let Some(text) = only {
        rows.retain(|row| row.to_string().contains(&text));
    }
    if (outputs.any() || export.is_some())
        && let Some(first) = rows.iter().find(|row| Comparison::of(row, Extras::default()).is_ok())
    {
        let extras = Extras { trace: outputs.any(), export: export.as_deref() };
        outputs.write(&Comparison::of(first, extras)?.report)?;
    }
    score::print(&rows, &compare_all(&rows), explain)
}
