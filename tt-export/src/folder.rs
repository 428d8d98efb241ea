//! Puts an export on disk without harm to anything else there.
//!
//! All new files are first written to a temporary folder, so a full disk changes nothing. They then take the place of
//! the old ones by renames, which are undone if one fails. While those go on, the ledger lists the old files and the
//! new, so that the next export can replace any mix that a killed process leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use fnv::FnvHasher;
use tt_runtime::{Code, Diagnostic, Error, Result};

/// Lists each file that the last export wrote, after a digest of its contents.
const LEDGER: &str = ".tt-export";
const LEDGER_TITLE: &str = "# The files that tt-export wrote here, and may replace.\n";
/// The ledger's last line while files are being replaced. The Python module does not load until it is gone.
const UNFINISHED: &str = "# unfinished\n";
/// How the name of the temporary folder starts.
const TEMPORARY: &str = ".tt-export-temporary-";

/// What is at a path.
#[derive(PartialEq)]
enum Found {
    Nothing,
    File(u64),
    /// A link or a folder, or something behind a link.
    Other,
}

/// The 64-bit FNV-1a hash of what is written to it.
#[derive(Default)]
struct Digest(FnvHasher);

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = FnvHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

fn digest_of_file(path: &Path) -> io::Result<u64> {
    let mut digest = Digest::default();
    io::copy(&mut File::open(path)?, &mut digest)?;
    Ok(digest.0.finish())
}

fn failed(path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot export to `{}`: {error}", path.display());
    Diagnostic::new(Code::ExportFolder, message).help("choose a folder that you can write to, and that has room").into()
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
        Ok(metadata) if metadata.is_file() => digest_of_file(&path).map(Found::File),
        Ok(_) => Ok(Found::Other),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Found::Nothing),
        Err(error) => Err(error),
    }
    .map_err(|error| failed(&path, &error))
}

fn read_ledger(folder: &Path) -> Result<Option<String>> {
    let path = folder.join(LEDGER);
    let bytes = match look(folder, LEDGER)? {
        Found::Nothing => return Ok(None),
        Found::File(_) => fs::read(&path).map_err(|error| failed(&path, &error))?,
        Found::Other => return Err(in_the_way(&path)),
    };
    match String::from_utf8(bytes) {
        Ok(text) if text.starts_with(LEDGER_TITLE) => Ok(Some(text)),
        _ => Err(in_the_way(&path)),
    }
}

fn ledger_lines(digests: &BTreeMap<&str, u64>) -> String {
    digests.iter().map(|(name, digest)| format!("{digest:016x} {name}\n")).collect()
}

/// The digest and name on each line of a ledger that names a file inside the folder.
fn entries(ledger: &str) -> impl Iterator<Item = (u64, &str)> {
    ledger.lines().filter_map(|line| {
        let (digest, name) = line.split_once(' ')?;
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        Some((u64::from_str_radix(digest, 16).ok()?, name)).filter(|_| is_inside)
    })
}

/// The files of the last export that are still as it left them, with their digests.
fn untouched<'a>(folder: &Path, ledger: &'a str) -> Result<BTreeMap<&'a str, u64>> {
    let mut files = BTreeMap::new();
    for (recorded, name) in entries(ledger) {
        if look(folder, name)? == Found::File(recorded) {
            files.insert(name, recorded);
        }
    }
    Ok(files)
}

/// A change on disk that can be undone.
enum Change {
    MadeFolder(PathBuf),
    Renamed { from: PathBuf, to: PathBuf },
}

/// The changes so far, in order.
#[derive(Default)]
struct Changes(Vec<Change>);

impl Changes {
    fn make_folder(&mut self, folder: &Path) -> Result<()> {
        let is_missing = |path: &&Path| *path != Path::new("") && !path.exists();
        let missing: Vec<_> = folder.ancestors().take_while(is_missing).collect();
        self.0.extend(missing.into_iter().rev().map(|path| Change::MadeFolder(path.into())));
        fs::create_dir_all(folder).map_err(|error| failed(folder, &error))
    }

    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)?;
        self.0.push(Change::Renamed { from: from.into(), to: to.into() });
        Ok(())
    }

    /// Stops at the first file that cannot be moved back, so that the ledger goes on calling the folder unfinished.
    fn undo(self) -> io::Result<()> {
        for change in self.0.into_iter().rev() {
            match change {
                Change::MadeFolder(path) => _ = fs::remove_dir(path),
                Change::Renamed { from, to } => fs::rename(to, from)?,
            }
        }
        Ok(())
    }
}

/// What an export has to do in a folder.
struct Plan<'a> {
    folder: &'a Path,
    /// The files to write, and their contents.
    new: Vec<(&'a str, &'a [u8])>,
    /// The files of the last export that go, whether or not a new one takes their place.
    old: BTreeSet<&'a str>,
    old_ledger: Option<&'a str>,
    unfinished_ledger: String,
    new_ledger: String,
}

impl<'a> Plan<'a> {
    fn new(
        folder: &'a Path,
        files: &'a BTreeMap<String, impl AsRef<[u8]>>,
        old_ledger: Option<&'a str>,
    ) -> Result<Self> {
        let ours = untouched(folder, old_ledger.unwrap_or_default())?;
        let digests: BTreeMap<_, _> =
            files.iter().map(|(name, contents)| (name.as_str(), digest(contents.as_ref()))).collect();
        let mut new = Vec::new();
        for (name, contents) in files {
            let name = name.as_str();
            let contents = contents.as_ref();
            let found = match ours.get(name) {
                Some(digest) => Found::File(*digest),
                None => look(folder, name)?,
            };
            if found == Found::File(digests[name]) {
                continue;
            } else if found != Found::Nothing && !ours.contains_key(name) {
                return Err(in_the_way(&folder.join(name)));
            }
            new.push((name, contents));
        }
        // A module of the first release does not read the ledger, so it goes before its kernels change.
        new.sort_by_key(|(name, _)| !name.ends_with(".py"));
        let old = ours.iter().filter(|(name, digest)| digests.get(*name) != Some(digest)).map(|(name, _)| *name);
        let new_ledger = format!("{LEDGER_TITLE}{}", ledger_lines(&digests));
        let unfinished_ledger = format!("{new_ledger}{}{UNFINISHED}", ledger_lines(&ours));
        Ok(Self { folder, new, old: old.collect(), old_ledger, unfinished_ledger, new_ledger })
    }

    /// Writes all that takes room on the disk.
    fn stage(&self, temporary: &Path) -> Result<()> {
        let stage = |staged: &str, name: &str, contents: &[u8]| {
            let written = File::create(temporary.join(staged)).and_then(|mut file| {
                file.write_all(contents)?;
                file.sync_all()
            });
            written.map_err(|error| failed(&self.folder.join(name), &error))
        };
        for (number, (name, contents)) in self.new.iter().enumerate() {
            stage(&format!("new-{number}"), name, contents)?;
        }
        if let Some(ledger) = self.old_ledger {
            stage("old-ledger", LEDGER, ledger.as_bytes())?;
        }
        stage("unfinished-ledger", LEDGER, self.unfinished_ledger.as_bytes())?;
        stage("new-ledger", LEDGER, self.new_ledger.as_bytes())
    }

    fn replace_files(&self, temporary: &Path, changes: &mut Changes) -> Result<()> {
        let mut left = self.old.clone();
        for (number, (name, _)) in self.new.iter().enumerate() {
            let path = self.folder.join(name);
            changes.make_folder(path.parent().unwrap_or(self.folder))?;
            if left.remove(name) {
                let aside = temporary.join(format!("replaced-{number}"));
                changes.rename(&path, &aside).map_err(|error| failed(&path, &error))?;
            }
            changes.rename(&temporary.join(format!("new-{number}")), &path).map_err(|error| failed(&path, &error))?;
        }
        for (number, name) in left.into_iter().enumerate() {
            let path = self.folder.join(name);
            let aside = temporary.join(format!("removed-{number}"));
            changes.rename(&path, &aside).map_err(|error| failed(&path, &error))?;
        }
        Ok(())
    }

    /// Makes the staged files the folder's, or else puts the old ones back.
    fn commit(&self, temporary: &Path) -> Result<()> {
        let ledger = self.folder.join(LEDGER);
        let set_ledger =
            |staged: &str| fs::rename(temporary.join(staged), &ledger).map_err(|error| failed(&ledger, &error));
        set_ledger("unfinished-ledger")?;
        let mut changes = Changes::default();
        let result = self.replace_files(temporary, &mut changes).and_then(|()| set_ledger("new-ledger"));
        if result.is_err() && changes.undo().is_ok() {
            match self.old_ledger {
                Some(_) => _ = set_ledger("old-ledger"),
                None => _ = fs::remove_file(&ledger),
            }
        }
        result
    }

    fn carry_out(&self) -> Result<()> {
        remove_temporary_folders(self.folder).map_err(|error| failed(self.folder, &error))?;
        let temporary = tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(self.folder);
        let temporary = temporary.map_err(|error| failed(self.folder, &error.kind().into()))?;
        self.stage(temporary.path())?;
        self.commit(temporary.path())?;
        for (_, name) in entries(self.old_ledger.unwrap_or_default()) {
            if let Some((parent, _)) = name.split_once('/') {
                // This fails unless the folder is now empty.
                _ = fs::remove_dir(self.folder.join(parent));
            }
        }
        Ok(())
    }
}

/// Removes what an export that was killed has left.
fn remove_temporary_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder.join("."))? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY.as_bytes()) && entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

pub(crate) fn write(folder: &Path, files: &BTreeMap<String, impl AsRef<[u8]>>) -> Result<()> {
    let old_ledger = read_ledger(folder)?;
    let plan = Plan::new(folder, files, old_ledger.as_deref())?;
    let mut made = Changes::default();
    let result = made.make_folder(folder).and_then(|()| plan.carry_out());
    if result.is_err() {
        _ = made.undo();
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(entries: &[(&str, &str)]) -> BTreeMap<String, Vec<u8>> {
        entries.iter().map(|(name, text)| (name.to_string(), text.as_bytes().into())).collect()
    }

    /// Every file under `folder`, and every folder with nothing for its contents.
    fn listing(folder: &Path) -> BTreeMap<String, Vec<u8>> {
        let mut found = BTreeMap::new();
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_dir() {
                found.extend(
                    listing(&entry.path()).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)),
                );
            }
            found.insert(name, fs::read(entry.path()).unwrap_or_default());
        }
        found
    }

    const OLD: &[(&str, &str)] = &[("a_op.py", "old"), ("gone/b", "old"), ("kernels/c", "old"), ("same", "same")];
    const NEW: &[(&str, &str)] = &[("a_op.py", "new"), ("data/d", "new"), ("kernels/c", "new"), ("same", "same")];

    #[test]
    fn a_rename_that_fails_is_undone_with_all_before_it() {
        for lost in ["unfinished-ledger", "new-0", "new-1", "new-2", "new-ledger"] {
            let folder = tempfile::tempdir().unwrap();
            write(folder.path(), &files(OLD)).unwrap();
            let before = listing(folder.path());
            let new = files(NEW);
            let ledger = read_ledger(folder.path()).unwrap();
            let plan = Plan::new(folder.path(), &new, ledger.as_deref()).unwrap();
            let temporary = tempfile::tempdir().unwrap();
            plan.stage(temporary.path()).unwrap();
            fs::remove_file(temporary.path().join(lost)).unwrap();
            assert!(plan.commit(temporary.path()).is_err());
            assert_eq!(listing(folder.path()), before, "without {lost}");
        }
    }

    #[test]
    fn any_export_can_follow_one_that_was_killed() {
        let third = files(&[("a_op.py", "third"), ("kernels/c", "third")]);
        let fresh = tempfile::tempdir().unwrap();
        write(fresh.path(), &third).unwrap();
        for killed_at in ["new-0", "new-1", "new-2", "new-ledger"] {
            let folder = tempfile::tempdir().unwrap();
            write(folder.path(), &files(OLD)).unwrap();
            let new = files(NEW);
            let ledger = read_ledger(folder.path()).unwrap();
            let plan = Plan::new(folder.path(), &new, ledger.as_deref()).unwrap();
            let temporary = folder.path().join(format!("{TEMPORARY}killed"));
            fs::create_dir(&temporary).unwrap();
            plan.stage(&temporary).unwrap();
            fs::remove_file(temporary.join(killed_at)).unwrap();
            fs::rename(temporary.join("unfinished-ledger"), folder.path().join(LEDGER)).unwrap();
            _ = plan.replace_files(&temporary, &mut Changes::default());

            write(folder.path(), &third).unwrap();
            assert_eq!(listing(folder.path()), listing(fresh.path()), "killed at {killed_at}");
        }
    }
}
