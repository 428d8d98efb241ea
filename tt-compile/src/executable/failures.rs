//! The error of a launch, in the model's terms.

use tt_runtime::{Code, Diagnostic, Error};

use crate::binary::manifest::Step;
use crate::error::printable;
use crate::schedule::StepSummary;

impl Step {
    /// Its name, and the node that stands for it.
    pub(super) fn title(&self) -> String {
        match self.origins.last() {
            Some(origin) => printable(&format!("{} in {origin}", self.name)),
            None => printable(&self.name),
        }
    }
}

pub(super) fn explain(step: &Step, error: Error) -> Error {
    let mut summary = StepSummary::default();
    summary.origins.extend(step.origins.last().map(|origin| printable(origin).into()));
    summary.failure = step.failure.as_ref().map(|failure| (failure.code, printable(&failure.message)));
    summary.explain(without_kernel(error.diagnostics()[0].clone()).into())
}

/// What data can cause gets a fix that the model's user can apply. The engine's is for a kernel's author.
fn without_kernel(mut error: Diagnostic) -> Diagnostic {
    // A stored program has no lines.
    error.labels.retain(|label| label.location.line > 0);
    let (message, help) = match (error.code, stated_range(&error.message)) {
        (Code::OutOfBounds, Some((index, last))) => {
            // The kernel has added the length to a negative index, and reads it without a sign.
            let index = if index > i32::MAX.into() { "too far below 0".into() } else { index.to_string() };
            let message = format!("an index is out of range: it is {index}, and the axis has {} elements", last + 1);
            (message, "check the inputs that the indices come from, such as token ids")
        }
        (Code::NonFinite, _) => {
            (error.message, "look for an infinity or a NaN in the inputs, or for a sum that overflows")
        }
        (Code::DstFault, _) => (
            error.message,
            "Blackhole lacks this fault; to keep matrix products clear of it, compile with `--split-signs`",
        ),
        _ => return error,
    };
    Diagnostic::new(error.code, message).help(help)
}

/// The value and the last that is allowed, if the message is that of a `load_in`.
fn stated_range(message: &str) -> Option<(i64, i64)> {
    let (start, range) = message.split_once(", outside its stated range 0..=")?;
    let last: u32 = range.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
    Some((start.rsplit(' ').next()?.parse().ok()?, last.into()))
}
