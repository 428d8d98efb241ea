//! Building errors.

use tt_runtime::{Code, Diagnostic, Error};

/// An error with a cause and its fix.
pub(crate) fn error(code: Code, message: impl Into<String>, help: impl Into<String>) -> Error {
    Diagnostic::new(code, message).help(help).into()
}

/// The same error, as one of the node that `origin` names.
pub(crate) fn in_node(origin: &str, error: Error) -> Error {
    if origin.is_empty() {
        return error;
    }
    let mut diagnostic = error.diagnostics()[0].clone();
    let start = format!("in {origin}: ");
    if !diagnostic.message.starts_with(&start) {
        diagnostic.message.insert_str(0, &start);
    }
    diagnostic.into()
}

/// Text from a model, short enough for a message and with nothing that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    const MAX_LEN: usize = 200;
    let kept = text.chars().take(MAX_LEN).map(|letter| if letter.is_control() { '?' } else { letter });
    kept.chain(text.chars().nth(MAX_LEN).map(|_| '…')).collect()
}
