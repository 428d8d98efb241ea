//! Holds the model and the exporter to TT-Metalium, on Tenstorrent's simulator.
//!
//! For each chip, the chosen cases are exported to `target/ttsim/CHIP/GROUP/NAME`, each with its inputs and the model's
//! outputs. Then `tools/metalium/batch.py` runs them all and compares. The `live` cases run from Rust instead.
//!
//! The `mesh` cases need the simulator's builds of several chips, and a batch for each way to cable them.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tt_examples::{Reported, Result};
use tt_runtime::Board;

use crate::command::{self, in_repository};
use crate::examples::{self, Wanted};
use crate::operations::WIDE_CASES;
use crate::tasks::{Chip, Ttsim};
use crate::{live, mesh, operations, suite};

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
    ("operations", |_, folder, board, wanted| {
        let can_run = |name: &str| board == Chip::Blackhole.board() || WIDE_CASES.iter().all(|(wide, _)| *wide != name);
        Ok(operations::export(folder, board, &|name| wanted(name) && can_run(name))?)
    }),
    ("mlir", |_, folder, board, wanted| export_through_mlir(folder, board, wanted)),
];

const PACKAGE: &str = "package/minilm";

/// The written programs that need what no example does, such as waits between compute's threads or for a field.
const WRITTEN_THROUGH_MLIR: [&str; 5] = ["scan", "bypass", "kept", "semaphore-fields", "linked-loopback"];

pub fn run(cli: &Ttsim) -> Result {
    let chips = cli.chip.map_or(Chip::ALL.to_vec(), |chip| vec![chip]);
    let (mesh_cases, other_cases): (Vec<_>, Vec<_>) = cli.cases.iter().cloned().partition(|case| is_mesh_case(case));
    let is_wanted = |cases: &[String]| cli.cases.is_empty() || !cases.is_empty();
    // Before any work, so that a missing library does not show only after the first chip's long run.
    let mut parts: Vec<(RunPart, Ttsim, Chip, PathBuf)> = Vec::new();
    for chip in chips {
        if is_wanted(&other_cases) {
            parts.push((run_on_one_chip, Ttsim { cases: other_cases.clone(), ..*cli }, chip, library(chip, "")?));
        }
        let has = |case: &String| mesh::systems(chip).iter().any(|system| overlaps(case, &mesh_prefix(system)));
        let cases: Vec<_> = mesh_cases.iter().filter(|case| has(case)).cloned().collect();
        if is_wanted(&cases) {
            parts.push((run_on_meshes, Ttsim { cases, ..*cli }, chip, library(chip, chip.mesh_build())?));
        }
    }
    if let Some(case) = mesh_cases.iter().find(|case| !parts.iter().any(|(_, part, ..)| part.cases.contains(case))) {
        return Err(unknown_case(case, "chosen chips"));
    }

    let mut all_agree = true;
    for (run_part, cli, chip, library) in parts {
        all_agree &= run_part(&cli, chip, &library)?;
    }
    if all_agree { Ok(()) } else { Err(Reported.into()) }
}

/// Runs the chosen cases with a library of the simulator, and returns whether all agree.
type RunPart = fn(&Ttsim, Chip, &Path) -> Result<bool>;

fn run_on_one_chip(cli: &Ttsim, chip: Chip, library: &Path) -> Result<bool> {
    let folder = in_repository("target/ttsim").join(chip.name());
    let exports = export(cli, &folder, chip.board())?;
    set_up()?;
    let mut all_agree = true;
    if live_cases().any(|name| is_chosen(cli, &name)) {
        all_agree &= live::run(chip, library, &|name| is_chosen(cli, &format!("live/{name}")))?;
    }
    if is_chosen(cli, PACKAGE) && chip.unpacks_to_dst() {
        all_agree &= live::test_package(chip, library, &folder.join(PACKAGE)).is_ok();
    }
    Ok(run_batch(chip.name(), &exports, library)? && all_agree)
}

fn run_on_meshes(cli: &Ttsim, chip: Chip, library: &Path) -> Result<bool> {
    let root = in_repository("target/ttsim").join(format!("{}-mesh", chip.name()));
    empty(&root)?;
    let mut names = Vec::new();
    let mut batches = Vec::new();
    for system in mesh::systems(chip) {
        let prefix = mesh_prefix(system);
        let folder = root.join(system.name);
        let may_be_chosen = |name: &str| {
            cli.cases.is_empty() || cli.cases.iter().any(|case| overlaps(case, &format!("{prefix}{name}")))
        };
        system.export(&folder, &may_be_chosen)?;
        let mut exports = Vec::new();
        for export in command::subfolders(&folder)? {
            let name = format!("{prefix}{}", export.strip_prefix(&folder)?.display());
            exports.extend(is_chosen(cli, &name).then_some(export));
            names.push(name);
        }
        names.extend(mesh::live_names().map(|name| format!("{prefix}{name}")));
        batches.push((system, prefix, exports));
    }
    if let Some(case) = cli.cases.iter().find(|case| !names.iter().any(|name| name.starts_with(*case))) {
        return Err(unknown_case(case, chip.name()));
    }
    set_up()?;
    let mut all_agree = true;
    for (system, prefix, exports) in batches {
        all_agree &= run_batch(system.simulated, &exports, library)?;
        all_agree &= system.run_live(library, &|name| is_chosen(cli, &format!("{prefix}{name}")))?;
    }
    Ok(all_agree)
}

fn is_mesh_case(case: &str) -> bool {
    case.starts_with("mesh")
}

fn mesh_prefix(system: &mesh::System) -> String {
    format!("mesh/{}/", system.name)
}

/// Whether either starts with the other.
fn overlaps(a: &str, b: &str) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

fn unknown_case(case: &str, place: &str) -> Box<dyn Error> {
    format!("no case starts with `{case}` on the {place}; `cargo xtask ttsim --help` lists them").into()
}

/// It comes before a batch, which would count the installation against its time limit.
fn set_up() -> Result {
    command::run(&mut Command::new(in_repository("tt-export/simulator/setup")))
}

/// Whether all these exports agree with the model.
fn run_batch(simulated: &str, exports: &[PathBuf], library: &Path) -> Result<bool> {
    if exports.is_empty() {
        return Ok(true);
    }
    let mut batch = python("tools/metalium/batch.py");
    match command::run(batch.arg(simulated).args(exports).env("TTSIM_LIB", library)) {
        Err(error) if error.is::<Reported>() => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn empty(folder: &Path) -> Result {
    if folder.exists() {
        fs::remove_dir_all(folder).map_err(|error| format!("cannot empty {}: {error}", folder.display()))?;
    }
    Ok(())
}

/// `build` is the end of the name of a build of several chips, or nothing.
fn library(chip: Chip, build: &str) -> Result<PathBuf> {
    let chip = format!("{}{build}", chip.name());
    let variable = format!("TTSIM_{}", chip.to_uppercase());
    let Some(path) = env::var_os(&variable).map(PathBuf::from) else {
        return Err(
            format!("set {variable} to the libttsim.so for {chip}, or choose other cases or the other chip").into()
        );
    };
    if !path.is_file() {
        return Err(format!("{variable} names `{}`, which is not a file", path.display()).into());
    }
    Ok(path)
}

/// Exports the chosen cases in place of what `folder` held, and returns their folders.
fn export(cli: &Ttsim, folder: &Path, board: Board) -> Result<Vec<PathBuf>> {
    empty(folder)?;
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
        return Err(unknown_case(case, &board.to_string()));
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
