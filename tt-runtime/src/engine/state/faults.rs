//! The mistakes that a run has found so far.

use super::start::StatedLoad;
use crate::launch::PlacedKernel;
use crate::order::Thread;
use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::{Code, Diagnostic};

pub(crate) struct Fault {
    /// The kernel, by its address, and the line.
    pub place: (*const Function, Loc),
    /// As the first of `threads` met it.
    pub error: Diagnostic,
    pub threads: Vec<Thread>,
}

/// Something that could not be checked for lack of data.
pub(crate) struct Unchecked {
    pub reason: Diagnostic,
    /// A load whose value would help.
    pub load: Option<StatedLoad>,
}

impl From<Diagnostic> for Unchecked {
    fn from(reason: Diagnostic) -> Self {
        Self { reason, load: None }
    }
}

#[derive(Default)]
pub(crate) struct Faults {
    pub found: Vec<Fault>,
    pub undecided: Option<Unchecked>,
    /// Whether lack of data has hidden any access to memory.
    pub is_blind: bool,
    /// The first access to an unknown element, which was taken to reach all that it may.
    pub approximation: Option<Unchecked>,
}

impl Faults {
    pub fn add(&mut self, thread: Thread, kernel: &PlacedKernel, loc: Loc, error: Diagnostic) {
        let place = (std::ptr::from_ref(kernel.function()), loc);
        match self.found.iter_mut().find(|fault| fault.place == place && fault.error.code == error.code) {
            Some(fault) if fault.threads.contains(&thread) => {}
            Some(fault) => fault.threads.push(thread),
            None => self.found.push(Fault { place, error, threads: vec![thread] }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Whether there is no point in going on.
    #[inline]
    pub fn is_fatal(&self) -> bool {
        self.found.last().is_some_and(|fault| matches!(fault.error.code, Code::StepLimit | Code::OutOfMemory))
    }
}
