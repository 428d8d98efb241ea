//! Weights that lie in other files. Those must be in the model's own folder, once all links are followed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use super::proto::Tensor;
use crate::error::printable;

/// Tied weights may share bytes. Without a limit, a small model could name one large stretch without end.
const MAX_READS_OF_A_FILE: u64 = 8;

pub(super) struct Folder<'a> {
    model: &'a Path,
    bytes_read: HashMap<PathBuf, u64>,
}

impl<'a> Folder<'a> {
    pub fn of(model: &'a Path) -> Self {
        Self { model, bytes_read: HashMap::new() }
    }

    /// The `len` bytes of an external tensor, or why they cannot be had.
    pub fn read(&mut self, tensor: &Tensor, len: u64) -> Result<Vec<u8>, String> {
        let entry =
            |key: &str| tensor.external.iter().find(|entry| entry.key.as_deref() == Some(key))?.value.as_deref();
        let number = |key: &str, default: u64| match entry(key) {
            Some(text) => text.parse().map_err(|_| format!("its {key} is `{}`", printable(text))),
            None => Ok(default),
        };
        let location = entry("location").ok_or("it is external, and names no file")?;
        let offset = number("offset", 0)?;
        let stated = number("length", len)?;
        if stated != len {
            return Err(format!("its type takes {len} bytes, and its length is {stated}"));
        }
        self.read_at(Path::new(location), offset, len)
            .map_err(|cause| format!("it cannot be read from `{}`: {cause}", printable(location)))
    }

    /// The files that have been read.
    pub fn into_files(self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.bytes_read.into_keys().collect();
        files.sort();
        files
    }

    fn read_at(&mut self, location: &Path, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let path = self.resolve(location)?;
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("that is no regular file"));
        }
        if offset.checked_add(len).is_none_or(|end| end > metadata.len()) {
            return Err(io::Error::other(format!(
                "it takes {len} bytes at {offset}, and the file has {}",
                metadata.len()
            )));
        }
        let mut file = File::open(&path)?;
        let total = self.bytes_read.entry(path).or_insert(0);
        *total += len;
        if *total > metadata.len().saturating_mul(MAX_READS_OF_A_FILE) {
            return Err(io::Error::other(format!("the weights name its bytes more than {MAX_READS_OF_A_FILE} times")));
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len as usize)?;
        file.seek(SeekFrom::Start(offset))?;
        file.take(len).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn resolve(&self, location: &Path) -> io::Result<PathBuf> {
        let outside = || io::Error::other("that lies outside the model's folder");
        if !location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(outside());
        }
        let folder = self.model.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let folder = folder.canonicalize()?;
        let path = folder.join(location).canonicalize()?;
        if path.starts_with(&folder) || self.is_blob_beside_model(&folder, &path)? { Ok(path) } else { Err(outside()) }
    }

    /// In the cache of Hugging Face's hub, each file under `X/snapshots` is a link into `X/blobs`, and so is the model.
    fn is_blob_beside_model(&self, folder: &Path, path: &Path) -> io::Result<bool> {
        let Some(blobs) = path.parent().filter(|parent| parent.ends_with("blobs")) else { return Ok(false) };
        Ok(folder.starts_with(blobs.with_file_name("snapshots")) && self.model.canonicalize()?.parent() == Some(blobs))
    }
}
