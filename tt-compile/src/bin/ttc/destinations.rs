//! The files that a command is asked to write. They are checked before the work, so that none takes the place of a file
//! that the command needs, and a mistake in a path costs no wait.

use std::path::{Path, PathBuf};

use tt_compile::{Code, Result};

use crate::output::{error, unwritable};

/// Each path as it is given, and with its links followed.
pub struct Destinations<'a>(Vec<(&'a Path, PathBuf)>);

impl<'a> Destinations<'a> {
    /// Fails if one has the name of a source model, has no folder, or is another of them.
    pub fn new(paths: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let mut files: Vec<(&Path, PathBuf)> = Vec::new();
        for path in paths {
            if tt_compile::is_source(path) {
                let message = format!("`{}` is the name of a source model, which `ttc` never writes", path.display());
                return Err(error(Code::File, message, "give it another extension"));
            }
            let Some(file) = resolve(path)? else { continue };
            if files.iter().any(|(_, other)| *other == file) {
                let message = format!("`{}` would be written twice", path.display());
                return Err(error(Code::File, message, "give each option a file of its own"));
            }
            files.push((path, file));
        }
        Ok(Self(files))
    }

    /// Fails if one is among the files that are `read`.
    pub fn spare<'r>(&self, read: impl IntoIterator<Item = &'r Path>) -> Result<()> {
        for file in read.into_iter().flat_map(Path::canonicalize) {
            if let Some((path, _)) = self.0.iter().find(|(_, written)| *written == file) {
                let message = format!("`{}` is read, and would be overwritten", path.display());
                return Err(error(Code::File, message, "write to another file"));
            }
        }
        Ok(())
    }
}

/// `None` for a device or a pipe, where nothing is lost by writing.
fn resolve(path: &Path) -> Result<Option<PathBuf>> {
    let resolved = match (path.metadata(), path.parent().zip(path.file_name())) {
        (Ok(found), _) if found.is_dir() => return Err(unwritable(path, "it is a folder")),
        (Ok(found), _) if !found.is_file() => return Ok(None),
        (Ok(_), _) => path.canonicalize(),
        (Err(cause), Some((folder, name))) if cause.kind() == std::io::ErrorKind::NotFound => {
            Path::new(".").join(folder).canonicalize().map(|folder| folder.join(name))
        }
        (Err(cause), _) => Err(cause),
    };
    resolved.map(Some).map_err(|cause| unwritable(path, cause))
}
