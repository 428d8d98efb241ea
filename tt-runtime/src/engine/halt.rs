//! The ways in which an effect can stop its task.

use tt_kernel_ir::ir::Bounded;
use tt_kernel_ir::{Code, Diagnostic, fault};

use crate::error::Error;

/// Why an effect did not complete.
pub(super) enum Halt {
    /// Earlier events come first. The effect has done nothing, and is tried again.
    Yield,
    /// Likewise, once what the task's status names has happened.
    Blocked,
    /// A mistake. The line of the effect is added to it.
    Fault(Box<Diagnostic>),
    /// An operand depends on data that this run lacks.
    Undecided,
}

pub(super) type Flow<T = ()> = Result<T, Halt>;

/// [`Halt::Undecided`] as a type of its own, which costs a result nothing.
pub(super) struct UnknownOperand;

impl From<UnknownOperand> for Halt {
    fn from(_: UnknownOperand) -> Self {
        Self::Undecided
    }
}

impl From<Diagnostic> for Halt {
    #[cold]
    fn from(error: Diagnostic) -> Self {
        Self::Fault(Box::new(error))
    }
}

impl From<Box<Diagnostic>> for Halt {
    #[inline(always)]
    fn from(error: Box<Diagnostic>) -> Self {
        Self::Fault(error)
    }
}

impl From<Error> for Halt {
    #[cold]
    fn from(error: Error) -> Self {
        error.diagnostics()[0].clone().into()
    }
}

#[cold]
pub(super) fn fail<T>(code: Code, message: impl Into<String>, help: impl Into<String>) -> Flow<T> {
    Err(Diagnostic::new(code, message).help(help).into())
}

/// An operand that reaches `index`, of only `len`. The check that lowering puts before its effect finds that first,
/// unless the program comes from a file and lacks it.
#[cold]
pub(super) fn past_end(what: &Bounded, index: u64, len: u32) -> Halt {
    fault::check_index(what, index.into(), len.into()).expect_err("the index is past the end").into()
}
