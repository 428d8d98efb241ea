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

/// Gives a mistake of arithmetic a fix that the caller of `operation` can apply. The engine's is for a kernel's author.
pub(crate) fn in_terms_of(operation: &str, error: Error) -> Error {
    let help = match (error.code(), operation) {
        (Code::NonFinite, "attention") => {
            "only the mask may hold an infinity, and only minus infinity; `max` finds NaN and infinity in a tensor's `abs`"
        }
        (Code::NonFinite, _) => {
            "look for it in the operands and the bias, or for a sum that overflows; `*` and `sum` carry such values"
        }
        (Code::DstFault, "matmul") => "use `Matmul::split_signs`, which never meets the fault",
        (Code::DstFault, "sum" | "mean") => "use `Precision::Full`, in which sums never meet the fault",
        (Code::DstFault, "layer_norm") => {
            "normalise an `f32` tensor with `Precision::Full`, which never meets the fault"
        }
        (Code::DstFault, _) => "build the operation on `Matmul::split_signs`, which never meets the fault",
        _ => return error,
    };
    let mut diagnostic = error.diagnostics()[0].clone().help(help);
    diagnostic.message = format!("in `{operation}`, {}", diagnostic.message);
    diagnostic.into()
}

/// A count or an index as a kernel takes it.
pub(crate) fn word(count: usize) -> Result<u32> {
    // Half the range, so that a kernel can add two of them.
    match i32::try_from(count) {
        Ok(count) => Ok(count.unsigned_abs()),
        Err(_) => bad_shape(format!("a kernel counts up to 2^31, and this needs {count}"), "work on the data in parts"),
    }
}
