//! A file's text, and errors that point into it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use tt_runtime::{Code, Error, Location, Result};

use super::Span;
use crate::error::{error, printable};

const MAX_BYTES: u64 = 1 << 29;
/// A longer line is not shown in an error.
const MAX_SHOWN: usize = 200;
const BYTECODE_MAGIC: &[u8] = b"ML\xefR";

pub(in crate::ttir) struct Source {
    file: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let file = printable(&path.to_string_lossy());
        let unreadable = |cause: std::io::Error| {
            error(Code::File, format!("cannot read `{file}`: {cause}"), "give the path of a `.mlir` file")
        };
        let foreign = |what: &str| {
            error(Code::BadModel, format!("`{file}` is {what}"), "give TTIR as text, the way `ttmlir-opt` prints it")
        };
        // A pipe might never open, and a device might never end.
        let metadata = std::fs::metadata(path).map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(foreign("no ordinary file"));
        }
        if metadata.len() > MAX_BYTES {
            let message = format!("`{file}` has {} bytes, and the limit is {} MiB", metadata.len(), MAX_BYTES >> 20);
            return Err(error(Code::ModelLimit, message, "make the weights arguments of the function"));
        }

        let mut reader = File::open(path).map_err(unreadable)?.take(metadata.len());
        let mut bytes = Vec::new();
        reader.by_ref().take(4096).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.starts_with(BYTECODE_MAGIC) {
            return Err(foreign("MLIR's bytecode"));
        }
        if bytes.contains(&0) {
            return Err(foreign("not UTF-8 text"));
        }
        bytes.reserve_exact(reader.limit() as usize);
        reader.read_to_end(&mut bytes).map_err(unreadable)?;
        let mut text = String::from_utf8(bytes).map_err(|_| foreign("not UTF-8 text"))?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(Self { file, text })
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// The text contradicts itself or MLIR's syntax.
    pub fn invalid(&self, span: Span, message: impl Into<String>) -> Error {
        self.point(span, error(Code::BadModel, message, "correct the text, or export the model again"))
    }

    pub fn unsupported(&self, span: Span, message: impl Into<String>) -> Error {
        let help = "the page \"TTIR\" of the reference lists what the compiler takes";
        self.point(span, error(Code::UnsupportedModel, message, help))
    }

    pub fn past_limit(&self, span: Span, message: impl Into<String>) -> Error {
        self.point(span, error(Code::ModelLimit, message, "check the model's text, or compile it in parts"))
    }

    /// The same error with a place, unless it has one.
    pub fn point(&self, span: Span, error: Error) -> Error {
        let diagnostic = error.diagnostics()[0].clone();
        if diagnostic.labels.is_empty() { diagnostic.label(&self.location(span), "").into() } else { error }
    }

    fn location(&self, span: Span) -> Location {
        let before = &self.text[..span.start];
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        let line_end = self.text[span.start..].find('\n').map_or(self.text.len(), |len| span.start + len);
        let line = self.text[line_start..line_end].trim_end();

        let mut location = Location::default();
        location.file = self.file.as_str().into();
        location.line = before.matches('\n').count() as u32 + 1;
        location.column = before[line_start..].chars().count() as u32 + 1;
        location.width = self.text[span.start..span.end.min(line_end)].trim_end().chars().count() as u32;
        if line.len() <= MAX_SHOWN {
            location.text = printable(&line.replace('\t', " ")).into();
        }
        location
    }
}
