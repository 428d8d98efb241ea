//! Holds the model and the exporter to TT-Metalium, on Tenstorrent's simulator.
//!
//! For each chip, the chosen cases are exported to `target/ttsim/CHIP/GROUP/NAME`, each with its inputs and the model's
//! outputs. Then `tools/metalium/batch.py` runs them all and compares. The `live` cases run from Rust instead.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tt_examples::{Reported, Result};
use tt_runtime::Board;

use crate::command::{self, in_repository};
use crate::examples::{self, Wanted};
use crate::tasks::{Chip, Ttsim};
use crate::{live, operations, suite};

/// Exports the wanted cases of a group, each to a folder of its name.
type ExportGroup = fn(&Ttsim, &Path, Board, Wanted<'_>) -> Result;

const GROUPS: [(&str, ExportGroup); 9] = [
    ("examples", |_, folder, board, wanted| examples::export(folder, board, wanted)),
    ("dynamic", |_, folder, board, wanted| examples::export_dynamic(folder, board, wanted)),
    ("written", |_, folder, board, wanted| suite::export_written(folder, board, wanted)),
    ("ports", |_, folder, board, wanted| suite::export_listed(tt_ports::PORTS, folder, board, wanted)),
    ("generated", |cli, folder, board, wanted| {
        suite::export_generated(folder, board, cli.first_seed, cli.seeds, wanted)
    }),
    ("races", |cli, folder, board, wanted| suite::export_races(folder, board, cli.first_seed, cli.races, wanted)),
    ("vectors", |cli, folder, board, wanted| {
        suite::export_vectors(folder, board, cli.first_seed, cli.functions, wanted)
    }),
    ("operations", |_, folder, board, wanted| Ok(operations::export(folder, board, wanted)?)),
    ("mlir", |_, folder, board, wanted| export_through_mlir(folder, board, wanted)),
];

const PACKAGE: &str = "package/minilm";

/// The written programs that need what no example does, such as waits between compute's threads or for a field.
const WRITTEN_THROUGH_MLIR: [&str; 5] = ["scan", "bypass", "kept", "semaphore-fields", "linked-loopback"];

pub fn run(cli: &Ttsim) -> Result {
    let chips = cli.chip.map_or(Chip::ALL.to_vec(), |chip| vec![chip]);
    // Before any work, so that a missing library does not show only after the first chip's long run.
    let libraries = chips.iter().map(|chip| library(*chip)).collect::<Result<Vec<_>>>()?;

    let mut all_agree = true;
    for (chip, library) in chips.into_iter().zip(libraries) {
        let folder = in_repository("target/ttsim").join(chip.name());
        let exports = export(cli, &folder, chip.board())?;
        // Here, since the batch would count the installation against its time limit.
        command::run(&mut Command::new(in_repository("tt-export/simulator/setup")))?;
        if live_cases().any(|name| is_chosen(cli, &name)) {
            all_agree &= live::run(chip, &library, &|name| is_chosen(cli, &format!("live/{name}")))?;
        }
        if is_chosen(cli, PACKAGE) && chip.unpacks_to_dst() {
            all_agree &= live::test_package(chip, &library, &folder.join(PACKAGE)).is_ok();
        }
        if exports.is_empty() {
            continue;
        }
        let mut batch = python("tools/metalium/batch.py");
        batch.arg(chip.name()).args(exports).env("TTSIM_LIB", library);
        match command::run(&mut batch) {
            Err(error) if error.is::<Reported>() => all_agree = false,
            outcome => outcome?,
        }
    }
    if all_agree { Ok(()) } else { Err(Reported.into()) }
}

fn library(chip: Chip) -> Result<PathBuf> {
    let chip = chip.name();
    let variable = format!("TTSIM_{}", chip.to_uppercase());
    let Some(path) = env::var_os(&variable).map(PathBuf::from) else {
        return Err(
            format!("set {variable} to the libttsim.so for {chip}, or choose the other chip with --chip").into()
        );
    };
    if !path.is_file() {
        return Err(format!("{variable} names `{}`, which is not a file", path.display()).into());
    }
    Ok(path)
}

/// Exports the chosen cases in place of what `folder` held, and returns their folders.
fn export(cli: &Ttsim, folder: &Path, board: Board) -> Result<Vec<PathBuf>> {
    if folder.exists() {
        fs::remove_dir_all(folder).map_err(|error| format!("cannot empty {}: {error}", folder.display()))?;
    }
    // A case that is longer than `name` may be one of its parts: a program of a group, or a launch of an operation.
    let may_be_chosen = |name: &str| is_chosen(cli, name) || cli.cases.iter().any(|case| case.starts_with(name));
    let mut names = Vec::new();
    for (group, export_group) in GROUPS {
        if !may_be_chosen(&format!("{group}/")) {
            continue;
        }
        let folder = folder.join(group);
        export_group(cli, &folder, board, &|name| may_be_chosen(&format!("{group}/{name}")))?;
        for export in command::subfolders(&folder)? {
            names.push(format!("{group}/{}", export.strip_prefix(&folder)?.display()));
        }
    }
    let is_known = |case: &str| {
        names.iter().cloned().chain(live_cases()).chain([PACKAGE.into()]).any(|name| name.starts_with(case))
    };
    if let Some(case) = cli.cases.iter().find(|case| !is_known(case)) {
        return Err(
            format!("no case starts with `{case}` on the {board}; `cargo xtask ttsim --help` lists them").into()
        );
    }
    Ok(names.iter().filter(|name| is_chosen(cli, name)).map(|name| folder.join(name)).collect())
}

fn live_cases() -> impl Iterator<Item = String> {
    live::names().map(|name| format!("live/{name}"))
}

fn is_chosen(cli: &Ttsim, name: &str) -> bool {
    cli.cases.is_empty() || cli.cases.iter().any(|case| name.starts_with(case))
}

/// Exports programs, and puts the C++ that tt-lang makes of their MLIR in the place of their own.
fn export_through_mlir(folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    examples::export(folder, board, &|name| examples::has_mlir(name) && wanted(name))?;
    suite::export_written(folder, board, &|name| WRITTEN_THROUGH_MLIR.contains(&name) && wanted(name))?;
    if command::subfolders(folder)?.is_empty() {
        return Ok(());
    }
    let translated = tempfile::tempdir()?;
    command::run(Command::new(in_repository("tools/mlir/check")).arg("--cpp").args([translated.path(), folder]))?;
    command::run(python("tools/mlir/port.py").args([folder, translated.path()]))
}

fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg("-B").arg(in_repository(script));
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exported(cases: &[&str]) -> Result<Vec<String>> {
        let cases = cases.iter().map(ToString::to_string).collect();
        let cli = Ttsim { cases, chip: None, first_seed: 0, seeds: 150, races: 100, functions: 500 };
        let work = tempfile::tempdir()?;
        let exports = export(&cli, work.path(), Board::N150)?;
        assert!(exports.iter().all(|export| export.join("run.py").is_file()));
        Ok(exports.iter().map(|export| export.strip_prefix(work.path()).unwrap().display().to_string()).collect())
    }

    #[test]
    fn cases_are_chosen_by_the_start_of_their_names() {
        let chosen =
            exported(&["written/multicast", "generated/tiles-0003", "vectors/seeded-0002", "operations/sum-0"])
                .unwrap();
        let expected = [
            "written/multicast-noc0",
            "written/multicast-noc1",
            "generated/tiles-0003",
            "vectors/seeded-0002",
            "operations/sum-0",
        ];
        assert_eq!(chosen, expected);
    }

    #[test]
    fn a_name_that_chooses_nothing_is_an_error() {
        for case in ["ring", "written/rings", "mlir/none"] {
            let error = exported(&["written/ring", case]).unwrap_err().to_string();
            assert!(error.starts_with(&format!("no case starts with `{case}`")), "{error}");
        }
    }
}
