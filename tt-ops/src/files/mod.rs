//! Tensors to and from files.

mod checkpoint;
pub(crate) mod npy;
mod safetensors;
mod shard;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use tt_runtime::__private::save_file;
use tt_runtime::{Code, Error, Result};

pub use self::safetensors::SafeTensors;
use crate::error::{error, out_of_host_memory};

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::OutOfMemory => out_of_host_memory(&format!("`{}`", path.display())),
        _ => unreadable(path, cause, CHECK_PATH),
    })
}

/// Replaces a file, or leaves it as it is. An [`Error`] that `write` wraps in its own comes back as it was.
fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    save_file(path, write).map_err(|cause| cause.downcast().unwrap_or_else(|cause| unwritable(path, cause)))
}

fn unreadable(path: &Path, cause: impl Display, help: &str) -> Error {
    error(Code::File, format!("cannot read `{}`: {cause}", path.display()), help)
}

fn unwritable(path: &Path, cause: impl Display) -> Error {
    let help = "check that the folder exists, may be written to and has room";
    error(Code::File, format!("cannot write `{}`: {cause}", path.display()), help)
}

const CHECK_PATH: &str = "check the path and its permissions";
const FETCH_AGAIN: &str = "the file is cut short, damaged or of another kind; write or download it again";
const SAVE_SUPPORTED: &str = "save it as floats of 16, 32 or 64 bits, or as integers other than unsigned 64-bit ones";
