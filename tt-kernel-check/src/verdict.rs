//! How far the checks got with a program in which they found no mistake.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};

use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::{Code, Diagnostic};

use crate::Finding;

/// How far the compile-time checks got with a program. Every launch is checked in full, whatever this says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checked {
    /// Its circular buffers: totals, depths, wrapping and deadlocks.
    pub buffers: Coverage,
    /// Its semaphores, and its transfers between cores.
    pub semaphores: Coverage,
    /// What its pages hold and where they go: indices, garbage, and outputs that are written in full.
    pub tensors: Coverage,
}

/// How far the checks got with one part of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// The program has no such part.
    NothingToCheck,
    /// It is right for all arguments that meet the `#[requires]`.
    Proved,
    /// It is right for the arguments that were tried. The text says why that is all.
    Sampled(Cow<'static, str>),
    /// It could not be checked, for the reason in the text.
    LeftToLaunch(Cow<'static, str>),
}

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::NothingToCheck => f.write_str("nothing to check"),
            Self::Proved => f.write_str("proved"),
            Self::Sampled(why) => write!(f, "sampled: {why}"),
            Self::LeftToLaunch(why) => write!(f, "left to the launch: {why}"),
        }
    }
}

impl Display for Checked {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "buffers: {}\nsemaphores: {}\ntensors: {}", self.buffers, self.semaphores, self.tensors)
    }
}

/// What keeps a check from going on, and the line to blame.
#[derive(Clone, Debug)]
pub(crate) struct Obstacle(Box<Finding>);

impl From<Finding> for Obstacle {
    /// The finding's message is the reason.
    fn from(finding: Finding) -> Self {
        Self(Box::new(Finding { witness: None, ..finding }))
    }
}

impl Obstacle {
    /// `reason` is a clause in the user's words, such as "`send` takes a count from loaded data".
    pub(crate) fn new(function: &Function, loc: Loc, reason: impl Into<String>, help: impl Into<String>) -> Self {
        Finding::new(function, loc, Diagnostic::new(Code::Unchecked, reason).help(help)).into()
    }

    /// The reason with its place, for a [`Coverage`].
    pub(crate) fn text(&self) -> Cow<'static, str> {
        let Diagnostic { message, labels, .. } = &self.0.diagnostic;
        format!("{message}, at {}", labels[0].location).into()
    }

    /// A warning or an error that says `what`, and then the reason.
    pub(crate) fn finding(&self, code: Code, what: &str) -> Finding {
        let mut finding = Finding::clone(&self.0);
        finding.diagnostic.code = code;
        finding.diagnostic.message.insert_str(0, &format!("{what}: "));
        finding
    }
}

/// What a search by samples has achieved, if it has found no mistake.
#[derive(Clone, Debug)]
pub(crate) enum Achieved {
    NothingToCheck,
    /// Some samples ran to their end. The text says which, as in "on grids of up to 3x2 cores".
    Sampled(String),
    /// A sample has made a mistake that the program allows.
    Allowed(Code),
    Blocked(Obstacle),
}
