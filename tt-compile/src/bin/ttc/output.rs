//! Standard output and standard error. `println!` would panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use tt_compile::{Code, Error, Result};
use tt_runtime::Diagnostic;

/// Prints to standard output. A reader that has seen enough is no failure.
pub fn print(text: impl Display) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write!(out, "{text}").and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(error(Code::File, format!("cannot write to standard output: {cause}"), "check where it leads"))
        }
        _ => Ok(()),
    }
}

pub fn note(text: impl Display) {
    print_error(format_args!("note: {text}"));
}

pub fn print_error(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn error(code: Code, message: impl Into<String>, help: impl Into<String>) -> Error {
    Diagnostic::new(code, message).help(help).into()
}

pub fn unwritable(path: &Path, cause: impl Display) -> Error {
    let help = "check that the folder exists, may be written to and has room";
    error(Code::File, format!("cannot write `{}`: {cause}", path.display()), help)
}
