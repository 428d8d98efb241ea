//! The error of every fallible call in this crate.

use std::fmt;

use tt_kernel_ir::{Code, Diagnostic};

/// The result of a call that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One or more mistakes, each with a stable code, its cause and its fix.
///
/// `Debug` prints the same text as `Display`, so an error returned from `main` or unwrapped in a test reads well.
///
/// ```
/// use tt_runtime::{Board, Code};
///
/// let error = "n151".parse::<Board>().unwrap_err();
/// assert_eq!(error.code(), Code::Board);
/// assert!(error.to_string().starts_with("error[TT0603]: there is no board named `n151`"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<[Diagnostic]>);

impl Error {
    /// The code of the first mistake.
    pub fn code(&self) -> Code {
        self.0[0].code
    }

    /// The mistakes, the main one first. There is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }

    /// Adds further mistakes after those already here.
    #[must_use]
    pub(crate) fn and(self, others: impl IntoIterator<Item = Diagnostic>) -> Self {
        Self(self.0.into_iter().chain(others).collect())
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(Box::new([diagnostic]))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0[0])?;
        self.0[1..].iter().try_for_each(|diagnostic| write!(f, "\n\n{diagnostic}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Fails with a cause and its fix.
pub(crate) fn refuse<T>(code: Code, message: impl Into<String>, help: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(code, message).help(help).into())
}
