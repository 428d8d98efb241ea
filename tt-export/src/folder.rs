//! Puts an export on disk without harm to anything else there.

use std::collections::BTreeMap;
use std::fs;
use std::hash::Hasher;
use std::io::{self, ErrorKind};
use std::path::{Component, Path};

use tt_runtime::{Code, Diagnostic, Error, Result};

/// Lists each file that the last export wrote, after a digest of its contents.
const LEDGER: &str = ".tt-export";
const LEDGER_TITLE: &str = "# The files that tt-export wrote here, and may replace.\n";

/// What is at a path.
#[derive(PartialEq)]
enum Found {
    Nothing,
    File(String),
    /// A link or a folder, or something behind a link.
    Other,
}

/// The 64-bit FNV-1a hash.
fn digest(bytes: &[u8]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(bytes);
    format!("{:016x}", hasher.finish())
}

fn failed(path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot export to `{}`: {error}", path.display());
    Diagnostic::new(Code::ExportFolder, message).help("choose a folder that you can write to").into()
}

fn in_the_way(path: &Path) -> Error {
    let message = format!("exporting would replace `{}`, which is not as an export left it", path.display());
    Diagnostic::new(Code::ExportFolder, message).help("move it away, or export to another folder").into()
}

fn look(folder: &Path, name: &str) -> Result<Found> {
    let path = folder.join(name);
    if Path::new(name).ancestors().skip(1).any(|parent| parent != Path::new("") && folder.join(parent).is_symlink()) {
        return Ok(Found::Other);
    }
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_file() => fs::read(&path).map(|bytes| Found::File(digest(&bytes))),
        Ok(_) => Ok(Found::Other),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Found::Nothing),
        Err(error) => Err(error),
    }
    .map_err(|error| failed(&path, &error))
}

/// The files of the last export that are still as it left them.
fn untouched(folder: &Path) -> Result<Vec<String>> {
    let path = folder.join(LEDGER);
    let text = match look(folder, LEDGER)? {
        Found::Nothing => return Ok(Vec::new()),
        Found::File(_) => fs::read_to_string(&path).unwrap_or_default(),
        Found::Other => String::new(),
    };
    let entries = text.strip_prefix(LEDGER_TITLE).ok_or_else(|| in_the_way(&path))?;
    let mut names = Vec::new();
    for (recorded, name) in entries.lines().filter_map(|line| line.split_once(' ')) {
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        if is_inside && look(folder, name)? == Found::File(recorded.into()) {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

pub(crate) fn write(folder: &Path, files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
    let (ours, mut ledger) = (untouched(folder)?, String::from(LEDGER_TITLE));
    for (name, contents) in files {
        let new = digest(contents);
        ledger += &format!("{new} {name}\n");
        if !ours.contains(name) && ![Found::Nothing, Found::File(new)].contains(&look(folder, name)?) {
            return Err(in_the_way(&folder.join(name)));
        }
    }
    for path in ours.iter().filter(|name| !files.contains_key(*name)).map(|name| folder.join(name)) {
        fs::remove_file(&path).map_err(|error| failed(&path, &error))?;
    }
    let files = files.iter().map(|(name, contents)| (name.as_str(), &contents[..]));
    for (name, contents) in files.chain([(LEDGER, ledger.as_bytes())]) {
        let path = folder.join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents));
        written.map_err(|error| failed(&path, &error))?;
    }
    Ok(())
}
