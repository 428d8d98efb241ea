//! Running other programs, and finding the files that they work on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use tt_examples::{Reported, Result};

pub fn in_repository(path: &str) -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is a folder of the repository");
    repository.join(path)
}

/// A Cargo command on the workspace, in release or, from a debug build, with the libraries that the tests built.
pub fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.arg(subcommand).arg("--manifest-path").arg(in_repository("Cargo.toml"));
    command.args(["--profile", if cfg!(debug_assertions) { "test" } else { "release" }]);
    command
}

/// Runs a program to its end. One that exits with an error has printed why, and so has the last line.
pub fn run(command: &mut Command) -> Result {
    let program = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {program}: {error}"))?;
    match status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(Reported.into()),
        None => Err(format!("{program} was stopped ({status})").into()),
    }
}

/// The folders in `folder`, in order of name. There are none if it does not exist.
pub fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(format!("cannot read {}: {error}", folder.display()).into()),
    };
    let mut folders = Vec::new();
    for entry in entries {
        folders.push(entry?.path());
    }
    folders.retain(|path| path.is_dir());
    folders.sort();
    Ok(folders)
}
