//! Building errors.

use tt_runtime::{Code, Diagnostic, Error, Result};

/// An error with a cause and its fix.
pub(crate) fn error(code: Code, message: impl Into<String>, help: impl Into<String>) -> Error {
    Diagnostic::new(code, message).help(help).into()
}

/// Fails because of a shape, an axis or a size.
pub(crate) fn bad_shape<T>(message: impl Into<String>, help: impl Into<String>) -> Result<T> {
    Err(error(Code::Shape, message, help))
}

/// Fails because of a number format.
pub(crate) fn bad_format<T>(message: impl Into<String>, help: impl Into<String>) -> Result<T> {
    Err(error(Code::FormatMismatch, message, help))
}

/// Fails where the host would abort for want of memory. `what` is what the memory is for.
pub(crate) fn out_of_host_memory(what: &str) -> Error {
    error(Code::OutOfMemory, format!("the host has too little memory for {what}"), "work on the data in parts")
}

/// A count or an index as a kernel takes it.
pub(crate) fn word(count: usize) -> Result<u32> {
    // Half the range, so that a kernel can add two of them.
    match i32::try_from(count) {
        Ok(count) => Ok(count.unsigned_abs()),
        Err(_) => bad_shape(format!("a kernel counts up to 2^31, and this needs {count}"), "work on the data in parts"),
    }
}
