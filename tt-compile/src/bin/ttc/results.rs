//! The folder of a run's results.
//!
//! It holds either all the results of the last run, or none. A hidden list names the files that `ttc` wrote, with their
//! sizes and times, and only those are ever deleted. Any other file that would pass for a result gets a new name.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use tt_compile::{Array, Result};
use tt_runtime::__private::save_file;

use crate::output::{note, unwritable};

const LIST: &str = ".ttc-results";

pub struct Results<'a> {
    folder: &'a Path,
}

impl<'a> Results<'a> {
    /// Removes an earlier run's results. Those among `inputs` stay until the new ones are there to take their place.
    pub fn clear(folder: &'a Path, inputs: &[&Path]) -> Result<Self> {
        if folder.exists() && !folder.is_dir() {
            return Err(unwritable(folder, "it is no folder"));
        }
        let results = Self { folder };
        results.remove_listed(inputs)?;
        Ok(results)
    }

    pub fn create_folder(&self) -> Result<()> {
        fs::create_dir_all(self.folder).map_err(|cause| unwritable(self.folder, cause))
    }

    pub fn write(&self, arrays: &[Array]) -> Result<()> {
        self.create_folder()?;
        // The earlier files may be this run's inputs, so they stay until nothing is left that is likely to fail.
        let staging = tempfile::Builder::new().prefix(".ttc-").tempdir_in(self.folder);
        let staging = staging.map_err(|cause| unwritable(self.folder, cause))?;
        let mut list = String::new();
        for (index, array) in arrays.iter().enumerate() {
            let path = staging.path().join(name(index));
            array.save_npy(&path)?;
            list += &stamp(&path).map_err(|cause| unwritable(&path, cause))?;
            list.push('\n');
        }
        self.remove_listed(&[])?;
        let paths = (0..).map(|index| (index, self.folder.join(name(index))));
        for (_, path) in paths.take_while(|(index, path)| *index < arrays.len() || is_taken(path)) {
            move_aside(&path)?;
        }
        let list_path = self.folder.join(LIST);
        save_file(&list_path, |out| out.write_all(list.as_bytes())).map_err(|cause| unwritable(&list_path, cause))?;
        for index in (0..arrays.len()).rev() {
            let path = self.folder.join(name(index));
            if let Err(cause) = fs::rename(staging.path().join(name(index)), &path) {
                self.remove_listed(&[])?;
                return Err(unwritable(&path, cause));
            }
        }
        Ok(())
    }

    fn remove_listed(&self, spared: &[&Path]) -> Result<()> {
        let list_path = self.folder.join(LIST);
        let list = match fs::read(&list_path) {
            Ok(list) => list,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(cause) => return Err(unwritable(&list_path, cause)),
        };
        let spared: Vec<PathBuf> = spared.iter().filter_map(|path| path.canonicalize().ok()).collect();
        for (index, line) in String::from_utf8_lossy(&list).lines().enumerate() {
            let path = self.folder.join(name(index));
            let is_spared = path.canonicalize().is_ok_and(|path| spared.contains(&path));
            if !is_spared && stamp(&path).is_ok_and(|stamp| stamp == line) {
                fs::remove_file(&path).map_err(|cause| unwritable(&path, cause))?;
            }
        }
        Ok(())
    }
}

fn name(index: usize) -> String {
    format!("{index}.npy")
}

/// What tells a file from a later one of the same name.
fn stamp(path: &Path) -> io::Result<String> {
    let metadata = fs::symlink_metadata(path)?;
    let time = metadata.modified()?.duration_since(UNIX_EPOCH).map_err(io::Error::other)?;
    Ok(format!("{} {}", metadata.len(), time.as_nanos()))
}

fn is_taken(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

fn move_aside(path: &Path) -> Result<()> {
    if !is_taken(path) {
        return Ok(());
    }
    let mut names = (1u64..).map(|number| path.with_extension(format!("npy.old{number}")));
    let free = names.find(|path| !is_taken(path)).expect("a folder has only so many files");
    fs::rename(path, &free).map_err(|cause| unwritable(path, cause))?;
    note(format_args!("`{}` is no result of `ttc`, and is now `{}`", path.display(), free.display()));
    Ok(())
}
